"""Each rate's zones are exported for a terminal: in WGS 84, with rate 0 all round the field."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import NDArray

from phenoscout.errors import SprayMapWarning, warn
from phenoscout.ground import ROUNDING_M, WGS84, Frame, dissolved, metres_per_unit, polygons_of, reprojected
from phenoscout.incidence.shares import Numbers
from phenoscout.layout import SLIVER_M2
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.isoxml import DEGREE_DIGITS, Names, Task
from phenoscout.vector.shapefile import write_shapefile

_COLLAR_M = 50
"""Rate 0 reaches this far around the field.

That is wider than half of any boom, so no nozzle is ever off the map while the sprayer is in the field.
"""
_LONGEST_EDGE_M = 20
_MIN_SQUARES = 200
"""A grid aims for at least this many squares along a square field, so that the edge costs little."""
MAX_SQUARES = 2000
"""A grid has at most this many squares along a square field, so that the file stays small."""


@dataclass(frozen=True)
class RateGrid:
    """A grid of rates in WGS 84 has its southernmost row first. Each square covers `square_m2`."""

    rates_l_ha: Numbers
    transform: Affine
    square_m2: float

    @property
    def sprayed_m2(self) -> float:
        """Return the area of the squares that are sprayed."""
        return float(np.count_nonzero(self.rates_l_ha) * self.square_m2)

    @property
    def litres(self) -> float:
        """Return the tank mix that the grid takes."""
        return float(self.rates_l_ha.sum() * self.square_m2 / 1e4)

    def north_first(self) -> "RateGrid":
        """Return the same grid with its northernmost row first, as pictures have it."""
        flip = Affine(1, 0, 0, 0, -1, len(self.rates_l_ha))
        return RateGrid(self.rates_l_ha[::-1], self.transform @ flip, self.square_m2)


@dataclass(frozen=True)
class Zones:
    """Zones say where to spray, and how much. All shapes are in the metres of `frame`.

    `by_rate` has the ground of each rate above 0, all of which lies in `allowed`.
    """

    frame: Frame
    crs: pyproj.CRS
    field: shapely.Geometry
    allowed: shapely.Geometry
    by_rate: dict[float, shapely.Geometry]
    cell_m: float

    @classmethod
    def of(
        cls, ground: Ground, frame: Frame, shapes: NDArray[np.object_], rates_l_ha: Numbers, cell_m: float
    ) -> "Zones":
        """Merge the shapes of each rate, and cut them to the field less its exclusions."""
        field = polygons_of(frame.to_metres(ground.field))
        allowed = polygons_of(field - frame.to_metres(ground.excluded))
        by_rate: dict[float, shapely.Geometry] = {}
        free = allowed
        for rate in np.unique(rates_l_ha[rates_l_ha > 0]).tolist():
            zone = polygons_of(dissolved(shapes[rates_l_ha == rate]) & free)
            if zone.area > SLIVER_M2:
                by_rate[rate] = zone
                free = polygons_of(free - zone)
        return cls(frame, ground.crs, field, allowed, by_rate, cell_m)

    @property
    def rates_ha(self) -> dict[float, float]:
        """Return the hectares of each rate."""
        return {rate: zone.area / 1e4 for rate, zone in self.by_rate.items()}

    def scaled(self, factor: float) -> "Zones":
        """Return the same zones with every rate multiplied, as for a sprayer that carries less water."""
        zones: dict[float, list[shapely.Geometry]] = {}
        for rate, zone in self.by_rate.items():
            zones.setdefault(round(rate * factor, 2), []).append(zone)
        return replace(self, by_rate={rate: shapely.union_all(parts) for rate, parts in zones.items()})

    def to_shapefile(
        self, paths: Mapping[str, Path], texts: Mapping[str, str | None], text_bytes: int
    ) -> int:
        """Write the zones as polygons without holes, since some terminals fill holes in, and count them.

        Every polygon has the `texts`, cut to `text_bytes`.
        """
        around = shapely.buffer(self.field.envelope, _COLLAR_M, join_style="mitre")
        unsprayed = around - shapely.union_all(list(self.by_rate.values()))
        rows = [
            (part, {"rate_l_ha": rate, **texts})
            for rate, zone in (*self.by_rate.items(), (0.0, unsprayed))
            for part in self.in_degrees(np.array(_without_holes(zone), object))
        ]
        write_shapefile(paths, {"rate_l_ha": "float:10.2", **dict.fromkeys(texts, f"str:{text_bytes}")}, rows)
        return len(rows)

    def as_task(self, grid: RateGrid, *, name: str, note: str, names: Names) -> Task:
        """Return the task of spraying this grid of the zones."""
        return Task(
            name=name,
            note=note,
            names=names,
            litres=grid.litres,
            field=self.in_degrees(self.field),
            field_m2=self.field.area,
            rates_l_ha=grid.rates_l_ha,
            transform=grid.transform,
        )

    def as_grid(self, max_squares: int = MAX_SQUARES) -> RateGrid:
        """Return a north-up grid, with at most about `max_squares` along a square field.

        A square gets the rate at its centre, or 0 if any part of it lies outside the field or is excluded.
        """
        west, south, east, north = self.in_degrees(self.field).bounds
        degree_m = np.linalg.norm(metres_per_unit(WGS84, west, south), axis=0)
        side_m = np.sqrt(np.prod(degree_m * (east - west, north - south)))
        step_m = min(self.cell_m / 4, 1, side_m / _MIN_SQUARES)
        step_m = max(step_m, side_m / max_squares, 0.02)
        step_x, step_y = (round(float(step_m / metres), DEGREE_DIGITS) for metres in degree_m)
        west = round(west - step_x, DEGREE_DIGITS)
        south = round(south - step_y, DEGREE_DIGITS)
        size = ceil((north - south) / step_y) + 1, ceil((east - west) / step_x) + 1
        transform = Affine(step_x, 0, west, 0, step_y, south)

        rates_l_ha = np.zeros(size)
        for rate, zone in self.by_rate.items():
            rates_l_ha[rasterise_mask(self.in_degrees(zone), size, transform)] = rate
        forbidden = shapely.buffer(self.field.envelope, _COLLAR_M + 4 * step_m) - self.allowed
        rates_l_ha[
            rasterise_mask(self.in_degrees(forbidden.buffer(ROUNDING_M)), size, transform, touched=True)
        ] = 0
        grid = RateGrid(rates_l_ha, transform, float(np.prod(degree_m * (step_x, step_y))))
        wanted_m2 = 1e4 * sum(self.rates_ha.values())
        if grid.sprayed_m2 < 0.9 * wanted_m2:
            warn(
                f"The sprayer's grid covers {grid.sprayed_m2:,.0f} of the map's {wanted_m2:,.0f} m²: its "
                f"squares of {step_m:.2g} m get rate 0 wherever they touch excluded ground or the field's "
                "edge.",
                SprayMapWarning,
            )
        return grid

    def in_degrees(self, shapes: shapely.Geometry) -> shapely.Geometry:
        """Convert a shape, or an array of them, to WGS 84."""
        # A long edge that is straight in one CRS is bent in another.
        on_map = self.frame.to_map(shapely.segmentize(shapes, _LONGEST_EDGE_M))
        return reprojected(on_map, self.crs, WGS84)


def _without_holes(zone: shapely.Geometry) -> list[shapely.Polygon]:
    """Cut each polygon through one of its holes, until none is left."""
    plain = []
    waiting = list(polygons_of(zone).geoms)
    while waiting:
        polygon = waiting.pop()
        holes = shapely.polygons(shapely.get_rings(polygon)[1:])
        holes = holes[shapely.area(holes) > SLIVER_M2]
        if not len(holes):
            plain.append(shapely.Polygon(polygon.exterior))
            continue
        cut = np.sort(shapely.get_x(shapely.point_on_surface(holes)))[len(holes) // 2]
        left, bottom, right, top = polygon.bounds
        for half in (
            shapely.box(left - 1, bottom - 1, cut, top + 1),
            shapely.box(cut, bottom - 1, right + 1, top + 1),
        ):
            waiting += polygons_of(polygon & half).geoms
    return [polygon for polygon in plain if polygon.area > SLIVER_M2]
