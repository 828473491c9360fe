"""The points of a flight's rounds have numbers that never change, so a count on paper keeps its place."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely

from phenoscout.incidence.shares import Indices, Numbers
from phenoscout.spray.ground import Cells
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.walking import walking_order


@dataclass(frozen=True)
class Rounds:
    """These give the place of each number so far. The latest round starts at the number `first`."""

    points: Mapping[str, shapely.Point]
    first: int = 1

    @classmethod
    def of(cls, earlier: SprayMap | None, crs: pyproj.CRS) -> "Rounds":
        """Return the rounds of an earlier map of this flight."""
        if not earlier or earlier.crs != crs:
            return cls({})
        before = {number: shapely.Point(xy) for number, xy in earlier.record["points"].items()}
        latest = shapely.point_on_surface(earlier.features.shapes[earlier.round_rows])
        first = earlier.first_point
        return cls(before | {str(number): point for number, point in enumerate(latest, first)}, first)

    def number(
        self, cells: Cells, field: shapely.Geometry, chosen: Indices
    ) -> tuple[Numbers, dict[str, object]]:
        """Number the `chosen` cells along a walk. Return each cell's number or NaN, and what a map records.

        A round through the same cells as the latest keeps its numbers, and any other gets new ones.
        """
        frame = cells.layout.frame
        chosen = np.sort(chosen)
        walk = chosen[walking_order(shapely.centroid(cells.open[chosen]), frame.to_metres(field))]
        latest = np.array(
            [point for number, point in self.points.items() if int(number) >= self.first], object
        )
        first = self.first if np.array_equal(cells.at(latest), walk) else self.first + len(latest)
        numbers = np.full(len(cells.open), np.nan)
        numbers[walk] = first + np.arange(len(walk))
        before = {number: point.coords[0] for number, point in self.points.items() if int(number) < first}
        return numbers, {"first_point": first, "points": before}
