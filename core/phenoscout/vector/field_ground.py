"""Holds a field's boundary, with the ground that is excluded from it and that which is always sprayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import (
    AmbiguousInputWarning,
    GeoreferenceError,
    LayerError,
    SettingError,
    SkippedInputWarning,
    require_range,
    warn,
)
from phenoscout.ground import Frame, polygons_of, reprojected, simple_parts
from phenoscout.vector.enclosures import enclosed
from phenoscout.vector.layers import Source, read_features

_FAR_M = 2000
_KEPT_AROUND_M = 300
"""Of an exclusion, the part this near to the field is kept, since a later map's field may be larger."""
_ARC_STEPS = 16
_NOTHING = shapely.Polygon()


class FarFromField(GeoreferenceError):
    """A layer has nothing near the field."""


@dataclass(frozen=True)
class Ground:
    """This is a field in `crs`, with the ground that is `excluded` and the shapes to spray `always`."""

    crs: pyproj.CRS
    field: shapely.Geometry
    excluded: shapely.Geometry = _NOTHING
    always: shapely.Geometry = _NOTHING

    @classmethod
    def from_record(cls, record: Mapping[str, str]) -> "Ground":
        """Return the ground that `to_record` stored."""
        shapes = (shapely.from_wkb(record[name]) for name in ("field", "excluded", "always"))
        return cls(pyproj.CRS(record["crs"]), *shapes)

    def to_record(self) -> dict[str, str]:
        """Return the ground as text for a map's record, where no edit of the map's layer can change it."""
        return {
            "crs": self.crs.to_wkt(),
            "field": self.field.wkb_hex,
            "excluded": self.excluded.wkb_hex,
            "always": self.always.wkb_hex,
        }

    @property
    def area_m2(self) -> float:
        """Return the area of the whole field."""
        return float(Frame(self.crs, self.field).to_metres(self.field).area)

    def to_crs(self, crs: pyproj.CRS) -> "Ground":
        """Return the same ground in another CRS."""
        if crs == self.crs:
            return self
        if crs.is_engineering or self.crs.is_engineering:
            raise GeoreferenceError(
                "Only one of the earlier map and this flight has a place. "
                "Give `field` and `drop_exclusions=True`."
            )
        shapes = reprojected(np.array([self.field, self.excluded, self.always]), self.crs, crs)
        return Ground(crs, *shapes)

    def excluding(self, sources: Sequence[Source], buffer_m: float) -> "Ground":
        """Return the ground with these layers excluded too, and all that is within `buffer_m` of them."""
        require_range("`exclude_buffer_m`", buffer_m, 0, 1000)
        if buffer_m and not sources:
            raise SettingError("`exclude_buffer_m` is kept from the layers of this run. Give `exclude`.")
        frame = Frame(self.crs, self.field)
        outline = frame.to_metres(self.field)
        zones = [self.excluded]
        for source in sources:
            parts = self._parts_near(source, frame)
            if not buffer_m and not shapely.area(parts).all():
                raise LayerError(
                    f"{source.path} has lines or points, which have no width. "
                    "Give one with `exclude_buffer_m`."
                )
            zone = _zone(source, parts, buffer_m, outline)
            if not zone.intersects(outline):
                warn(
                    f"Nothing in {source.path} reaches into the field, so it excludes no ground.",
                    SkippedInputWarning,
                )
            zones.append(frame.to_map(polygons_of(zone & outline.envelope.buffer(_KEPT_AROUND_M))))
        return replace(self, excluded=shapely.union_all(zones))

    def excluding_shapes(self, source: Source, shapes: NDArray[np.object_], buffer_m: float) -> "Ground":
        """Return the ground less what these shapes of `source` and their buffer take of the field."""
        frame = Frame(self.crs, self.field)
        outline = frame.to_metres(self.field)
        parts = simple_parts(frame.to_metres(shapes))
        zone = _zone(
            source, parts[shapely.dwithin(parts, outline, buffer_m + _KEPT_AROUND_M)], buffer_m, outline
        )
        near = polygons_of(zone & outline.buffer(1)) if zone.intersects(outline) else _NOTHING
        return replace(self, excluded=self.excluded | frame.to_map(near))

    def always_spraying(self, source: Source | None) -> "Ground":
        """Return the ground with this layer's shapes added to those that are always sprayed."""
        if source is None:
            return self
        frame = Frame(self.crs, self.field)
        parts = self._parts_near(source, frame)
        parts = parts[shapely.intersects(parts, frame.to_metres(self.field))]
        if not len(parts):
            warn(
                f"Nothing in {source.path} reaches into the field, so it adds no ground.", SkippedInputWarning
            )
        parts = np.append(parts, simple_parts(_inside_lines(source, parts, 0, frame.to_metres(self.field))))
        always = shapely.GeometryCollection([*simple_parts(self.always), *frame.to_map(parts)])
        return replace(self, always=always)

    def _parts_near(self, source: Source, frame: Frame) -> NDArray[np.object_]:
        """Return a layer's single shapes in the frame's metres, and refuse a layer far from the field."""
        features = read_features(source, "any", with_columns=False).whole()
        shapes = frame.to_metres(features.to_crs(self.crs, "the field").shapes)
        parts = simple_parts(shapes[shapely.dwithin(shapes, frame.to_metres(self.field), _FAR_M)])
        if not len(parts):
            raise FarFromField(*source.misplaced("the field").args)
        return parts


def _zone(
    source: Source, parts: NDArray[np.object_], buffer_m: float, field: shapely.Geometry
) -> shapely.Geometry:
    """Return the ground within `buffer_m` of the parts, and inside those that are closed lines."""
    # A buffer's arcs are chords: widen it so that they, too, keep the full distance.
    reach_m = buffer_m / np.cos(np.pi / 4 / _ARC_STEPS)
    parts = np.append(parts, simple_parts(_inside_lines(source, parts, reach_m, field)))
    return shapely.union_all(shapely.buffer(parts, reach_m, quad_segs=_ARC_STEPS))


def _inside_lines(
    source: Source, parts: NDArray[np.object_], reach_m: float, field: shapely.Geometry
) -> shapely.Geometry:
    """Return the ground that a layer's lines enclose, and say how much of the field that is."""
    inside = enclosed(parts, reach_m, field)
    if area_m2 := (inside & field).area:
        warn(
            f"Lines of {source.path} enclose {area_m2:,.0f} m², which `{source.keyword}` takes in too.",
            AmbiguousInputWarning,
        )
    return inside
