"""Reads vector layers as users have them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import GeoreferenceError, LayerError, SettingError, SkippedInputWarning, listed, warn
from phenoscout.ground import is_on_earth, parse_crs, polygons_of_each, reprojected, simple_parts
from phenoscout.outputs import StrPath
from phenoscout.vector.datasets import layers_in
from phenoscout.vector.reading import Columns, StoredLayer
from phenoscout.vector.tables import Table, table_of

Kind = Literal["polygon", "point", "any"]

MAX_FEATURES = 500_000
_DIMENSIONS = {"polygon": (2,), "point": (0,), "any": (0, 1, 2)}
_TYPE_DIMENSIONS = {"Point": 0, "Line": 1, "Polygon": 2}
_OUTLINES = {"verdict": "prescription", "boundary": "round"}
"""Each of these layers is only the field's outline, beside the layer that our file stands for."""


@dataclass(frozen=True)
class Source:
    """A source names a user's layer, and the keyword that it was given with.

    Messages send the user to that keyword with _layer and _crs, which set `layer` and `crs`.
    """

    path: Path
    keyword: str
    layer: str | None = None
    crs: str | None = None

    @classmethod
    def of(cls, path: StrPath | None, keyword: str, layer: str | None, crs: str | None) -> "Source | None":
        """Return the source that an option names, or None if the option was left out."""
        return cls(Path(path), keyword, layer, crs) if path else None

    def misplaced(self, other: str) -> GeoreferenceError:
        """Return the error for a layer that isn't where `other` is."""
        return GeoreferenceError(
            f"{self.path} lies somewhere else than {other}. Check that they are of one field, "
            f"or name the layer's true CRS with `{self.keyword}_crs`."
        )


def sources(
    paths: Sequence[Path], keyword: str, layers: str | Sequence[str] | None, crss: str | Sequence[str] | None
) -> list[Source]:
    """Return the sources of a repeated option.

    One file, layer name or CRS serves all; several are paired in order.
    """
    if not paths:
        return []
    names = [layers] if isinstance(layers, str) else list(layers or [""])
    systems = [crss] if isinstance(crss, str) else list(crss or [""])
    lengths = {len(paths), len(names), len(systems)}
    count = max(lengths)
    if lengths - {1, count}:
        raise SettingError(
            f"Give `{keyword}_layer` and `{keyword}_crs` once for all, or once for each `{keyword}`."
        )
    return [
        Source(
            paths[n % len(paths)],
            keyword,
            layer=names[n % len(names)] or None,
            crs=systems[n % len(systems)] or None,
        )
        for n in range(count)
    ]


@dataclass(frozen=True)
class Features:
    """This holds a layer's valid 2D shapes and their attributes.

    A feature without a shape has an empty one.
    """

    source: Source
    crs: pyproj.CRS
    shapes: NDArray[np.object_]
    fields: dict[str, str]
    rows: list[dict[str, Any]]
    feature_ids: list[int]

    def whole(self) -> "Features":
        """Return the features, or refuse them if any has no shape.

        This is for uses in which a lost shape would go unnoticed. A Shapefile that was cut short loses
        some.
        """
        if lost := [n for n, shape in zip(self.feature_ids, self.shapes, strict=True) if shape.is_empty]:
            raise LayerError(
                f"These features of {self.source.path} have no shape that `{self.source.keyword}` can use: "
                f"{listed(lost)}. If the file is damaged, copy it again; else draw or delete them."
            )
        return self

    def with_feature_ids(self, name: str) -> "Features":
        """Return the features with the file's own key, the fid of GIS programs, as the field `name`."""
        rows = [row | {name: number} for row, number in zip(self.rows, self.feature_ids, strict=True)]
        return replace(self, fields=self.fields | {name: "int64"}, rows=rows)

    def as_table(self) -> Table:
        """Return the attributes as text, to be read like a spreadsheet's."""
        return table_of(self.source.path, self.rows, self.feature_ids)

    def to_crs(self, crs: pyproj.CRS, other: str) -> "Features":
        """Reproject the features to `crs`. `other` is what messages call the data that is in that CRS."""
        if crs == self.crs:
            return self
        if self.crs.is_engineering or crs.is_engineering:
            raise self.source.misplaced(other)
        moved = reprojected(self.shapes, self.crs, crs)
        if not np.isfinite(shapely.get_coordinates(moved)).all():
            raise self.source.misplaced(other)
        return replace(self, crs=crs, shapes=_valid(moved))


def read_features(
    source: Source, kind: Kind = "polygon", *, with_columns: bool = True, parts_apart: bool = False
) -> Features:
    """Read every feature of the one layer that holds this kind of shape, or of the layer that was named.

    With `parts_apart`, each part of a multipolygon is a feature, so that none is merged into another.
    """
    path = source.path
    with layers_in(path) as layers:
        layer = _choose_layer(layers, source, kind)
        raw = _read(layer, with_columns=with_columns)
    stated = source.crs or layer.stated_crs
    if not stated:
        raise GeoreferenceError(f"{path} has no CRS. Name it, as in `{source.keyword}_crs='EPSG:32632'`.")
    parts: list[tuple[int, shapely.Geometry]] = []
    for row, shape in enumerate(_finite_shapes(raw, source)):
        if parts_apart and not shape.is_empty:
            parts.extend((row, part) for part in simple_parts(shape))
        else:
            parts.append((row, shape))
    if kind == "polygon":
        parts = _without_points_and_lines(parts, raw, source, drop=parts_apart)
    shapes = _valid(np.array([part for _, part in parts], object))
    if kind == "polygon":
        shapes = polygons_of_each(shapes)
    if shapely.is_empty(shapes).all():
        raise _no_shapes(source, kind)
    crs = parse_crs(stated).to_2d()
    corner = shapely.total_bounds(shapes)[:2]
    if not is_on_earth(crs, *corner):
        raise GeoreferenceError(
            f"{path} has coordinates ({corner[0]:.0f}, {corner[1]:.0f}) that can't be in {crs.name}. "
            f"Name its true CRS with `{source.keyword}_crs`."
        )
    stored = raw.rows()
    rows = [dict(stored[row][1]) for row, _ in parts]
    feature_ids = [raw.feature_ids[row] for row, _ in parts]
    return Features(source, crs, shapes, raw.fields, rows, feature_ids)


def layer_sizes(path: Path) -> dict[str, int]:
    """Return the number of features in each layer that has shapes."""
    with layers_in(path) as layers:
        return {name: entry.count for name, entry in layers.items()}


def _read(layer: StoredLayer, *, with_columns: bool) -> Columns:
    if layer.count > MAX_FEATURES:
        raise LayerError(
            f"{layer.path} has {layer.count:,} features, and the limit is {MAX_FEATURES:,}. "
            "Export those of one field."
        )
    return layer.read(None if with_columns else [])


def _finite_shapes(raw: Columns, source: Source) -> NDArray[np.object_]:
    """Return the shapes, with an empty one where there is none, and refuse coordinates that aren't finite."""
    shapes = np.where(shapely.is_missing(raw.shapes), shapely.Polygon(), raw.shapes)
    coordinates, rows = shapely.get_coordinates(shapes, return_index=True)
    broken = np.unique(rows[~np.isfinite(coordinates).all(axis=1)])
    if broken.size:
        raise LayerError(
            f"These features of {source.path} have coordinates that are not numbers: "
            f"{listed(raw.feature_ids[row] for row in broken)}. Draw them again."
        )
    return np.asarray(shapes)


def _without_points_and_lines(
    parts: list[tuple[int, shapely.Geometry]], raw: Columns, source: Source, *, drop: bool
) -> list[tuple[int, shapely.Geometry]]:
    """Warn of points and lines among polygons, such as a pin on a field in KML.

    Their features are removed with `drop`, and otherwise stay.
    """
    has_point_or_line = [
        not isinstance(shape, shapely.Polygon | shapely.MultiPolygon)
        and bool((shapely.get_dimensions(simple_parts(shape)) < 2).any())
        for _, shape in parts
    ]
    if any(has_point_or_line) and not all(shapely.get_dimensions([shape for _, shape in parts]) < 2):
        ids = dict.fromkeys(
            raw.feature_ids[row]
            for (row, _), flagged in zip(parts, has_point_or_line, strict=True)
            if flagged
        )
        warn(
            f"`{source.keyword}` takes only polygons, so the points and lines in {source.path} are left out: "
            f"features {listed(ids)}.",
            SkippedInputWarning,
        )
    return [part for part, flagged in zip(parts, has_point_or_line, strict=True) if not (flagged and drop)]


def _valid(shapes: NDArray[np.object_]) -> NDArray[np.object_]:
    """Make shapes valid, so that ground which a shape covers twice stays covered.

    Shapely's default method would make a hole of it.
    """
    return np.asarray(shapely.make_valid(shapes, method="structure"))


def _choose_layer(layers: Mapping[str, StoredLayer], source: Source, kind: Kind) -> StoredLayer:
    """Return the layer that was named, or else the only one that may hold this kind of shape."""
    if source.layer is not None and source.layer in layers:
        return layers[source.layer]
    names = [name for name, entry in layers.items() if _may_hold(entry, kind, is_alone=len(layers) == 1)]
    if not names:
        raise _no_shapes(source, kind)
    names = [name for name in names if _OUTLINES.get(name) not in names]
    if source.layer is None and len(names) == 1:
        return layers[names[0]]
    raise LayerError(
        f"{source.path} has the layers {listed(names)}. Choose one with `{source.keyword}_layer`."
    )


def _may_hold(entry: StoredLayer, kind: Kind, *, is_alone: bool) -> bool:
    """Return whether a layer may hold this kind of shape.

    One of several layers that doesn't state its kind, such as a folder of KML, is read to find out.
    """
    stated = [dimension for word, dimension in _TYPE_DIMENSIONS.items() if word in str(entry.geometry_type)]
    if not stated and is_alone:
        return True
    held = stated or shapely.get_dimensions(_read(entry, with_columns=False).shapes)
    return bool(np.isin(held, _DIMENSIONS[kind]).any())


def _no_shapes(source: Source, kind: Kind) -> LayerError:
    wanted = "shapes" if kind == "any" else f"{kind}s"
    return LayerError(f"{source.path} holds no {wanted}. Draw some in a GIS, or check its filter.")
