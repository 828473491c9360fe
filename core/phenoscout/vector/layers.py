"""Reads vector layers as users have them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import fiona
import numpy as np
import pyproj
import shapely
from fiona.errors import FionaError
from numpy.typing import NDArray
from shapely.geometry import shape

from phenoscout.errors import GeoreferenceError, LayerError, SettingError, listed
from phenoscout.ground import is_on_earth, parse_crs, polygons_of, reprojected
from phenoscout.vector.tables import Table

Kind = Literal["polygon", "point", "any"]

_GEOMETRY_TYPES = {"polygon": ("Polygon",), "point": ("Point",), "any": ("Polygon", "Line", "Point", "Curve")}
_MOST_FEATURES = 500_000
_MIXED_TYPES = ("Unknown", "Collection", "Surface")


@dataclass(frozen=True)
class Source:
    """A user's layer. Messages send the user to `option`-layer and `option`-crs, which set the other two."""

    path: Path
    option: str
    layer: str | None = None
    crs: str | None = None

    def misplaced(self, other: str) -> GeoreferenceError:
        """The error for a layer that isn't where `other` is."""
        return GeoreferenceError(
            f"{self.path} lies somewhere else than {other}. Check that they are of one field, "
            f"or name the layer's true CRS with {self.option}-crs."
        )


def sources(
    paths: Sequence[Path], option: str, layers: str | Sequence[str] | None, crss: str | Sequence[str] | None
) -> list[Source]:
    """For a repeated option. One file, layer name or CRS serves all; several are paired in order."""
    names, systems = ([given] if isinstance(given, str) else list(given or [""]) for given in (layers, crss))
    count = max(len(paths), len(names), len(systems))
    if paths and {len(paths), len(names), len(systems)} - {1, count}:
        raise SettingError(f"Give {option}-layer and {option}-crs once for all, or once for each {option}.")
    return [
        Source(
            paths[n % len(paths)], option, names[n % len(names)] or None, systems[n % len(systems)] or None
        )
        for n in range(count if paths else 0)
    ]


@dataclass(frozen=True)
class Features:
    """Valid, flat shapes with their attributes. A feature without a shape has an empty one."""

    source: Source
    crs: pyproj.CRS
    shapes: NDArray[np.object_]
    fields: dict[str, str]
    rows: list[dict[str, Any]]
    feature_ids: list[int]

    def whole(self) -> "Features":
        """For a use in which a lost shape would go unnoticed. A Shapefile that was cut short loses some."""
        if lost := [n for n, shape in zip(self.feature_ids, self.shapes, strict=True) if shape.is_empty]:
            raise LayerError(
                f"These features of {self.source.path} have no shape that {self.source.option} can use: "
                f"{listed(lost)}. If the file is damaged, copy it again; else draw or delete them."
            )
        return self

    def with_feature_ids(self, name: str) -> "Features":
        """With the file's own key, which GIS programs show as fid, as a field."""
        rows = [row | {name: number} for row, number in zip(self.rows, self.feature_ids, strict=True)]
        return replace(self, fields=self.fields | {name: "int64"}, rows=rows)

    def as_table(self) -> Table:
        """The attributes as text, to be read like a spreadsheet's."""
        columns = {
            n: ["" if row[n] is None else str(row[n]).strip() for row in self.rows] for n in self.fields
        }
        return Table(self.source.path, columns, {name: name for name in columns}, self.feature_ids)

    def to_crs(self, crs: pyproj.CRS, other: str) -> "Features":
        """The same features in the CRS of `other`."""
        if crs == self.crs:
            return self
        if self.crs.is_engineering or crs.is_engineering:
            raise self.source.misplaced(other)
        moved = reprojected(self.shapes, self.crs, crs)
        if not np.isfinite(shapely.get_coordinates(moved)).all():
            raise self.source.misplaced(other)
        return replace(self, crs=crs, shapes=_valid(moved))


def read_features(source: Source, kind: Kind = "polygon") -> Features:
    """Every feature of the one layer that holds this kind of shape, or of the layer that was named."""
    path = source.path
    with _reading(path) as address, fiona.open(address, layer=_choose_layer(address, source, kind)) as layer:
        if len(layer) > _MOST_FEATURES:
            raise LayerError(
                f"{path} has {len(layer):,} features, and the limit is {_MOST_FEATURES:,}. "
                "Export those of one field."
            )
        stated, fields, features = source.crs or layer.crs_wkt, layer.schema["properties"], list(layer)
    shapes = _mended([shape(f.geometry) if f.geometry else shapely.Polygon() for f in features], kind)
    if shapely.is_empty(shapes).all():
        raise _no_shapes(source, kind)
    if not stated:
        raise GeoreferenceError(f"{path} has no CRS. Name it, as in {source.option}-crs EPSG:32632.")
    crs, corner = parse_crs(stated).to_2d(), shapely.total_bounds(shapes)[:2]
    if not is_on_earth(crs, *corner):
        raise GeoreferenceError(
            f"{path} has coordinates ({corner[0]:.0f}, {corner[1]:.0f}) that can't be in {crs.name}. "
            f"Name its true CRS with {source.option}-crs."
        )
    rows = [dict(feature.properties) for feature in features]
    return Features(source, crs, shapes, dict(fields), rows, [int(feature.id) for feature in features])


def read_area(source: Source, crs: pyproj.CRS, other: str) -> shapely.Geometry:
    """All the polygons of a layer as one shape, in the CRS of `other`."""
    return shapely.union_all(read_features(source).whole().to_crs(crs, other).shapes)


def layer_sizes(path: Path) -> dict[str, int]:
    """The number of features in each layer that has shapes."""
    sizes = {}
    with _reading(path) as address:
        for name in fiona.listlayers(address):
            with fiona.open(address, layer=name) as layer:
                if layer.schema["geometry"] != "None":
                    sizes[name] = len(layer)
    return sizes


@contextmanager
def _reading(path: Path) -> Iterator[str | Path]:
    """Yields what GDAL calls the file."""
    if not path.exists():
        raise LayerError(f"There is no file {path}. Check the path.")
    zipped = path.suffix.lower() == ".zip"
    try:
        yield f"zip://{path.absolute()}" if zipped else path.absolute()
    except FionaError as error:
        cure = "Unzip it" if zipped else "Save it as a GeoPackage"
        raise LayerError(f"{path} is not a vector layer, or is damaged. {cure}.") from error


def _valid(shapes: NDArray[np.object_]) -> NDArray[np.object_]:
    """Ground that a shape covers twice stays covered. The default method would make a hole of it."""
    return np.asarray(shapely.make_valid(shapes, method="structure"))


def _mended(shapes: Iterable[shapely.Geometry], kind: Kind) -> NDArray[np.object_]:
    valid = _valid(shapely.force_2d(np.array(shapes, object)))
    return np.array([polygons_of(one) for one in valid], object) if kind == "polygon" else np.asarray(valid)


def _choose_layer(address: str | Path, source: Source, kind: Kind) -> str:
    names = []
    for name in fiona.listlayers(address):
        with fiona.open(address, layer=name) as features:
            if any(word in features.schema["geometry"] for word in _GEOMETRY_TYPES[kind] + _MIXED_TYPES):
                names.append(str(name))
    if not names:
        raise _no_shapes(source, kind)
    if source.layer in names or (source.layer is None and len(names) == 1):
        return source.layer or names[0]
    raise LayerError(
        f"{source.path} has the layers {', '.join(names)}. Choose one with {source.option}-layer."
    )


def _no_shapes(source: Source, kind: Kind) -> LayerError:
    wanted = "shapes" if kind == "any" else f"{kind}s"
    return LayerError(f"{source.path} holds no {wanted}, and {source.option} needs some. Draw them in a GIS.")
