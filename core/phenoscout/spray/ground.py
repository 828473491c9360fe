"""The field is cut into cells, and the ground that must never be sprayed is taken out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.ground import polygons_of, simple_parts
from phenoscout.incidence.pattern import Grid
from phenoscout.incidence.shares import Indices
from phenoscout.layout import SLIVER_M2, Layout, clipped, square_cells
from phenoscout.vector.field_ground import Ground

_OFF_FIELD_M = 5
"""A point may lie this far outside the field, by the error of its GPS, and still be of this crop."""
_TOUCH_M = 1e-3
"""A polygon must reach this far into a cell to count as lying in it."""


@dataclass(frozen=True)
class Cells:
    """These are a field's cells, each with an `open` part that may be sprayed and an `excluded` one.

    All shapes are in the metres of the layout's frame. `always` marks the cells that are always sprayed.
    """

    layout: Layout
    side_m: float
    open: NDArray[np.object_]
    excluded: NDArray[np.object_]
    always: NDArray[np.bool_]

    @cached_property
    def grid(self) -> Grid:
        """Return the cells as the estimate needs them. Only their open parts count for the field."""
        return Grid(self.layout.rows, self.layout.columns, self.side_m, shapely.area(self.open))

    def at(self, points: NDArray[np.object_]) -> Indices:
        """Return the cell of each point, which is given on the map, or -1 if it isn't in the field."""
        cells = np.full(len(points), -1)
        placed = np.flatnonzero(shapely.is_valid(points) & ~shapely.is_empty(points))
        points_m = self.layout.frame.to_metres(points[placed])
        tree = shapely.STRtree(self.layout.shapes)
        point, cell = tree.query_nearest(points_m, max_distance=_OFF_FIELD_M, all_matches=False)
        cells[placed[point]] = cell
        return cells

    @cached_property
    def centres(self) -> NDArray[np.float64]:
        """Return the x and y of each whole cell's centre."""
        return np.asarray(shapely.get_coordinates(shapely.centroid(self.layout.shapes)))


def cut_cells(ground: Ground, cell_m: float, direction_deg: float | None) -> Cells:
    """Cut the field into cells, and take the exclusions out of them.

    Exclusions don't change the cells' numbers.
    """
    layout = square_cells(ground.field, ground.crs, cell_m, direction_deg)
    zone = layout.frame.to_metres(ground.excluded)
    excluded = clipped(layout.shapes, zone)
    open_parts = layout.shapes.copy()
    for index in np.flatnonzero(shapely.area(excluded)):
        rest = polygons_of(layout.shapes[index] - zone)
        open_parts[index] = rest if rest.area > SLIVER_M2 else shapely.Polygon()
    wanted = simple_parts(layout.frame.to_metres(ground.always))
    wanted = np.where(shapely.area(wanted) > 0, shapely.buffer(wanted, -_TOUCH_M), wanted)
    _, touched = shapely.STRtree(open_parts).query(wanted, "intersects")
    return Cells(layout, cell_m, open_parts, excluded, np.isin(np.arange(len(open_parts)), touched))
