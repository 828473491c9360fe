"""A route stays low only over the open field. It goes round an obstacle, or else climbs over it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import shapely
from scipy.sparse.csgraph import dijkstra

from phenoscout.errors import SettingError
from phenoscout.missions.terrain import Places, Terrain

CLEARANCE_M = 5.0
"""Points keep this far from the field's edge and from obstacles."""
_LEG_CLEARANCE_M = 4.0
_DETOUR_M = 150
"""A way round an obstacle is looked for this far from the straight one."""
_MOST_CORNERS = 200
_OVER_OBSTACLES_M = 10
_PROFILE_STEP_M = 2
_CLIMB_M_S = 3
STOP_S = 5
"""Braking, settling, the photo and speeding up again take about this long at each point."""


@dataclass(frozen=True)
class Stop:
    """A stop is a place in the frame's metres, and a height over the take-off point.

    It has the number of the `photo` that is taken there, or None on the way.
    """

    x: float
    y: float
    height_m: float
    photo: int | None = None


@dataclass(frozen=True)
class Airspace:
    """This is the `open_m` ground that a drone may fly low over, at `height_m` above the `terrain`."""

    open_m: shapely.Geometry
    terrain: Terrain
    height_m: float
    obstacle_height_m: float

    @property
    def safe_m(self) -> float:
        """Return the height over the take-off point at which the drone clears everything."""
        return self.terrain.highest_m + max(self.obstacle_height_m + _OVER_OBSTACLES_M, self.height_m)

    def photo_stops(self, points_m: Places) -> list[Stop]:
        """Return a stop at each point, with the numbers from 1."""
        heights_m = self.terrain.heights_m(points_m) + self.height_m
        return [Stop(x, y, float(heights_m[n]), n + 1) for n, (x, y) in enumerate(points_m.tolist())]

    def above(self, x: float, y: float) -> Stop:
        """Return the stop at the safe height over a place."""
        return Stop(x, y, self.safe_m)

    def between(self, start: Stop, end: Stop) -> list[Stop]:
        """Return the stops on the way from one photo to the next."""
        corners = self._way_round(shapely.LineString([(start.x, start.y), (end.x, end.y)]))
        if corners is None:
            return [self.above(start.x, start.y), self.above(end.x, end.y)]
        return [stop for leg in pairwise(corners) for stop in self._along(*leg)][:-1]

    @cached_property
    def _free(self) -> shapely.Geometry:
        free = self.open_m.buffer(-_LEG_CLEARANCE_M)
        shapely.prepare(free)
        return free

    @cached_property
    def _corners(self) -> Places:
        """Return the places at which a shortest way may bend."""
        inner = self.open_m.buffer(-CLEARANCE_M, quad_segs=2).simplify(0.4)
        return np.asarray(np.unique(shapely.get_coordinates(inner), axis=0))

    def _way_round(self, straight: shapely.LineString) -> Places | None:
        """Return the corners of the shortest low way between a line's ends, or None if there is none near."""
        ends = shapely.get_coordinates(straight)
        if self._free.covers(straight):
            return np.asarray(ends)
        distances_m = shapely.distance(shapely.points(self._corners), straight)
        nearest = np.argsort(distances_m)[: min((distances_m < _DETOUR_M).sum(), _MOST_CORNERS)]
        places = np.vstack([ends, self._corners[nearest]])
        first, second = np.triu_indices(len(places), 1)
        legs = shapely.linestrings(np.stack([places[first], places[second]], axis=1))
        lengths_m = np.zeros((len(places), len(places)))
        lengths_m[first, second] = shapely.length(legs) * shapely.covers(self._free, legs)
        _, next_towards_end = dijkstra(lengths_m, directed=False, indices=1, return_predecessors=True)
        way = [0]
        while way[-1] > 1 or len(way) == 1:
            way.append(next_towards_end[way[-1]])
        return places[way] if way[-1] == 1 else None

    def _along(self, start: Places, end: Places) -> Iterator[Stop]:
        """Yield the stops of a straight leg, up to its end, so that it follows any ridge or hollow."""
        length_m = float(np.hypot(*(end - start)))
        shares = np.linspace(0, 1, int(length_m // _PROFILE_STEP_M) + 2)
        heights_m = self.terrain.heights_m(start + shares[:, None] * (end - start)) + self.height_m
        # Stretching the distances makes the tolerance one of height alone, however steep the leg.
        profile = shapely.LineString(np.column_stack([1e6 * shares, heights_m]))
        for stretched, height_m in profile.simplify(min(self.height_m / 8, 1)).coords[1:]:
            x, y = (start + stretched / 1e6 * (end - start)).tolist()
            yield Stop(x, y, height_m)


def seconds_of(stops: Sequence[Stop], speed: float) -> float:
    """Return the time to fly from the first stop to the last."""
    steps = np.diff([(stop.x, stop.y, stop.height_m) for stop in stops], axis=0)
    return float((np.hypot(*steps.T[:2]) / speed + np.abs(steps[:, 2]) / _CLIMB_M_S + STOP_S).sum())


@dataclass(frozen=True)
class Sortie:
    """A sortie is what one battery flies. Its `stops` begin and end at the safe height."""

    stops: list[Stop]
    seconds: float


def sorties(
    airspace: Airspace,
    points_m: Places,
    take_off: shapely.Point | None,
    speed: float,
    *,
    battery_s: float,
    most_stops: int,
) -> list[Sortie]:
    """Fly the points in order, and come home whenever the next would be too much for the battery."""
    photos = airspace.photo_stops(points_m)
    home = Stop(take_off.x, take_off.y, 0) if take_off else Stop(photos[0].x, photos[0].y, 0)

    def whole(low: list[Stop]) -> Sortie:
        ends = [airspace.above(stop.x, stop.y) for stop in (home, low[0], low[-1], home)]
        path = [*ends[:2], *low, *ends[2:]]
        # With no take-off point given, the drone's own return finds it.
        stops = path[1:] if take_off else path[1:-1]
        return Sortie(_without_repeats(stops), seconds_of([home, *path, home], speed))

    def fits(low: list[Stop]) -> bool:
        sortie = whole(low)
        return sortie.seconds <= battery_s and len(sortie.stops) <= most_stops

    flown: list[list[Stop]] = []
    for photo in photos:
        longer = [*flown[-1], *airspace.between(flown[-1][-1], photo), photo] if flown else None
        if longer and fits(longer):
            flown[-1] = longer
        elif fits([photo]):
            flown.append([photo])
        else:
            raise SettingError(
                f"One battery of {battery_s / 60:g} minutes doesn't reach point {photo.photo} and come back. "
                "Take off nearer, or give a higher `speed` or `battery_minutes`."
            )
    return [whole(low) for low in flown]


def _without_repeats(stops: Sequence[Stop]) -> list[Stop]:
    """Drop a stop on the way that is within a metre of a neighbour, since the apps refuse those."""
    kept = [stops[0]]
    for stop in stops[1:]:
        last = kept[-1]
        if np.linalg.norm([stop.x - last.x, stop.y - last.y, stop.height_m - last.height_m]) >= 1:
            kept.append(stop)
        elif stop.photo:
            kept[-1:] = [last, stop] if last.photo else [stop]
    return kept
