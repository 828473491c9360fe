"""The prescription is exported for a sprayer's terminal: in WGS 84, with rate 0 all round the field."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import NDArray

from phenoscout.errors import SprayMapWarning, warn
from phenoscout.ground import WGS84, metres_per_unit, polygons_of, reprojected
from phenoscout.layout import SLIVER_M2
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.spray.ground import Cells
from phenoscout.vector.isoxml import DEGREE_DIGITS, Task, write_task
from phenoscout.vector.shapefile import write_shapefile

_COLLAR_M = 50
"""Rate 0 reaches this far around the field.

That is wider than half of any boom, so no nozzle is ever off the map while the sprayer is in the field.
"""
_LONGEST_EDGE_M = 20
_MIN_SQUARES = 200
"""The ISOXML grid aims for at least this many squares along a square field, so that the edge costs little."""
_MAX_SQUARES = 2000
"""The ISOXML grid has at most this many squares along a square field, so that the file stays small."""
_ROUNDING_M = 1e-4


@dataclass(frozen=True)
class Application:
    """An application says where to spray, and how much."""

    cells: Cells
    crs: pyproj.CRS
    sprayed: NDArray[np.bool_]
    rate_l_ha: float
    name: str
    note: str

    def to_shapefile(self, paths: dict[str, Path]) -> None:
        """Write the zones of each rate as polygons without holes, since some terminals fill holes in."""
        spray = shapely.union_all(self.cells.open[self.sprayed])
        around = shapely.buffer(self.cells.field.envelope, _COLLAR_M, join_style="mitre")
        rows = [
            (self._in_degrees(part), {"rate_l_ha": rate, "note": self.note})
            for zone, rate in ((spray, self.rate_l_ha), (around - spray, 0.0))
            for part in _without_holes(zone)
        ]
        write_shapefile(paths, {"rate_l_ha": "float:12.2", "note": "str:254"}, rows)

    def to_isoxml(self, task_file: Path, grid_file: Path, cell_m: float) -> float:
        """Write a north-up grid, and return the square metres that it sprays.

        A grid cell is sprayed if its centre is, and no part of it lies outside the field or is excluded.
        """
        field = self._in_degrees(self.cells.field)
        west, south, east, north = field.bounds
        degree_m = np.linalg.norm(metres_per_unit(WGS84, west, south), axis=0)
        side_m = np.sqrt(np.prod(degree_m * (east - west, north - south)))
        step_m = min(cell_m / 4, 1, side_m / _MIN_SQUARES)
        step_m = max(step_m, side_m / _MAX_SQUARES, 0.02)
        step_x, step_y = (round(float(step_m / metres), DEGREE_DIGITS) for metres in degree_m)
        west = round(west - step_x, DEGREE_DIGITS)
        south = round(south - step_y, DEGREE_DIGITS)
        size = ceil((north - south) / step_y) + 1, ceil((east - west) / step_x) + 1
        transform = Affine(step_x, 0, west, 0, step_y, south)

        allowed = self.cells.field - shapely.union_all(self.cells.excluded)
        forbidden = shapely.buffer(self.cells.field.envelope, _COLLAR_M + 4 * step_m) - allowed
        spray = rasterise_mask(
            self._in_degrees(shapely.union_all(self.cells.open[self.sprayed])), size, transform
        )
        spray &= rasterise_mask(field, size, transform)
        spray &= ~rasterise_mask(
            self._in_degrees(forbidden.buffer(_ROUNDING_M)), size, transform, touched=True
        )
        grid_m2 = float(spray.sum() * np.prod(degree_m * (step_x, step_y)))
        wanted_m2 = shapely.area(self.cells.open[self.sprayed]).sum()
        if grid_m2 < 0.9 * wanted_m2:
            warn(
                f"The ISOXML grid sprays {grid_m2:,.0f} of the map's {wanted_m2:,.0f} m²: its squares of "
                f"{step_m:.2g} m get rate 0 wherever they touch excluded ground or the field's edge.",
                SprayMapWarning,
            )
        task = Task(
            name=self.name,
            note=self.note,
            field=field,
            field_m2=self.cells.field.area,
            rates_l_ha=np.where(spray, self.rate_l_ha, 0),
            transform=transform,
        )
        write_task(task_file, grid_file, task)
        return grid_m2

    def _in_degrees(self, shape: shapely.Geometry) -> shapely.Geometry:
        # A long edge that is straight in one CRS is bent in another.
        on_map = self.cells.layout.frame.to_map(shapely.segmentize(shape, _LONGEST_EDGE_M))
        return reprojected(on_map, self.crs, WGS84)


def _without_holes(zone: shapely.Geometry) -> list[shapely.Polygon]:
    """Cut each polygon through one of its holes, until none is left."""
    plain = []
    waiting = list(polygons_of(zone).geoms)
    while waiting:
        polygon = waiting.pop()
        holes = [ring for ring in polygon.interiors if shapely.Polygon(ring).area > SLIVER_M2]
        if not holes:
            plain.append(shapely.Polygon(polygon.exterior))
            continue
        cut = shapely.Polygon(holes[len(holes) // 2]).point_on_surface().x
        left, bottom, right, top = polygon.bounds
        for half in (
            shapely.box(left - 1, bottom - 1, cut, top + 1),
            shapely.box(cut, bottom - 1, right + 1, top + 1),
        ):
            waiting += polygons_of(polygon & half).geoms
    return [polygon for polygon in plain if polygon.area > SLIVER_M2]
