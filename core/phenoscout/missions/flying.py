"""The options of a mission are checked, and photo points become one file for each battery."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely

from phenoscout.errors import FlightWarning, GeoreferenceError, SettingError, require_range, warn
from phenoscout.ground import WGS84, Frame, reprojected
from phenoscout.missions.drones import PRESETS, DroneName
from phenoscout.missions.route import Airspace, Sortie, sorties
from phenoscout.missions.terrain import Modelled, Places, Terrain
from phenoscout.missions.waypoints import Mission, Waypoint, write_litchi, write_qgc
from phenoscout.missions.wpml import write_kmz
from phenoscout.raster.dsm import HeightUnit
from phenoscout.vector.layers import Source, read_features

LOWEST_M = 8
UNFLOWN = (
    "No drone has flown such a mission. Check it on the controller, and against your law, before you fly."
)
_USUAL_CEILING_M = 120
_FURTHEST_M = 2000
_FASTEST = 15
_MOST_STOPS = {"litchi": 99, "qgc": 200}
_MOST_DJI_STOPS = 500
_SUFFIXES = {"litchi": ".csv", "qgc": ".plan"}
_TO_SET = {
    "litchi": "A table can't hold Litchi's settings. Choose straight lines, autofocus, and return to home "
    "at {safe_m:.0f} m, both at the end and on a lost signal. Some drones fly on without a signal.",
    "qgc": "A plan can't hold the drone's failsafe. Set it to return on a lost link, at {safe_m:.0f} m, and "
    "set the camera to autofocus.",
}
_TWO_NUMBERS = re.compile(r"\s*(-?\d+\.\d+)\s*[,; ]\s*(-?\d+\.\d+)\s*")


@dataclass(frozen=True, kw_only=True)
class Flying:
    """These are the options of `plan_flight` for a mission. `take_off` is a layer, or two numbers as text."""

    drone: DroneName
    folder: Path
    take_off: Source | None
    dem: Path | None
    dem_unit: HeightUnit | None
    obstacle_height_m: float
    speed: float
    battery_minutes: float

    def __post_init__(self) -> None:
        require_range("`obstacle_height_m`", self.obstacle_height_m, 0, 300)
        require_range("In a mission, `speed`", self.speed, 1, _FASTEST)
        if self.dem and not self.take_off:
            raise SettingError("A drone's heights are over the place where it takes off. Give `take_off_at`.")

    def paths(self, stem: str, count: int) -> list[Path]:
        """Return the file of each battery. DJI Pilot 2 refuses names with dots or underscores."""
        name = re.sub(r"[\W_]+", "-", stem).strip("-") or "plan"
        suffix = _SUFFIXES.get(self.drone, ".kmz")
        return [self.folder / f"{name}-{number}{suffix}" for number in range(1, count + 1)]

    def left_over(self, stem: str, count: int) -> list[Path]:
        """Return the further batteries' files of an earlier plan with this name."""
        paths = self.paths(stem, count + 1)
        while paths[-1].exists():
            paths = self.paths(stem, len(paths) + 1)
        return paths[count:-1]

    def missions(
        self, points_m: Places, open_m: shapely.Geometry, frame: Frame, crs: pyproj.CRS, height_m: float
    ) -> tuple[list[Mission], list[str]]:
        """Return the missions at `height_m` over the ground, and what their pilot must know."""
        take_off = self._take_off_m(frame, crs, open_m)
        terrain = Terrain()
        level_m = 0.0
        if self.dem and take_off:
            terrain = Modelled(self.dem, self.dem_unit, frame, crs, open_m, take_off)
            level_m = terrain.take_off_level_m
        airspace = Airspace(open_m, terrain, height_m, self.obstacle_height_m)
        if (top_m := airspace.safe_m - terrain.lowest_m) > _USUAL_CEILING_M:
            warn(
                f"On its way out and home the drone is up to {top_m:.0f} m over the ground. Many countries "
                f"allow {_USUAL_CEILING_M} m. If nothing there is so tall, lower `obstacle_height_m`.",
                FlightWarning,
            )
        most_stops = _MOST_STOPS.get(self.drone, _MOST_DJI_STOPS)
        flown = sorties(
            airspace,
            points_m,
            take_off,
            self.speed,
            battery_s=60 * self.battery_minutes,
            most_stops=most_stops,
        )
        home = reprojected(frame.to_map(take_off or shapely.Point(points_m[0])), crs, WGS84)
        start = round(home.x, 8), round(home.y, 8), round(level_m, 2)
        missions = [self._mission(sortie, frame, crs, airspace.safe_m, start) for sortie in flown]
        return missions, self._notes(airspace)

    def write(self, paths: Sequence[Path], missions: Sequence[Mission]) -> None:
        """Write each mission in the format of the drone's app."""
        for path, mission in zip(paths, missions, strict=True):
            if self.drone in PRESETS:
                write_kmz(path, mission, PRESETS[self.drone])
            elif self.drone == "litchi":
                write_litchi(path, mission)
            else:
                write_qgc(path, mission)

    def _mission(
        self, sortie: Sortie, frame: Frame, crs: pyproj.CRS, safe_m: float, home: tuple[float, float, float]
    ) -> Mission:
        places_m = np.array([(stop.x, stop.y) for stop in sortie.stops])
        degrees = shapely.get_coordinates(reprojected(frame.to_map(shapely.points(places_m)), crs, WGS84))
        waypoints = [
            Waypoint(lon, lat, round(stop.height_m, 2), stop.photo)
            for (lon, lat), stop in zip(degrees.round(8).tolist(), sortie.stops, strict=True)
        ]
        route_m = float(np.hypot(*np.diff(places_m, axis=0).T).sum())
        return Mission(waypoints, self.speed, round(safe_m, 2), home, route_m, sortie.seconds)

    def _notes(self, airspace: Airspace) -> list[str]:
        ground = "Level ground is assumed, as high as the take-off point. On a slope, give `dem`."
        if self.dem:
            ground = (
                "The heights follow the terrain, and hold only if the drone takes off at the given point."
            )
        way = (
            f"It flies out and home in a straight line at {airspace.safe_m:.0f} m, which clears obstacles of "
            f"up to {self.obstacle_height_m:g} m. In the field it avoids only those that you gave."
        )
        to_set = _TO_SET.get(self.drone, "A lost link brings it home.").format(safe_m=airspace.safe_m)
        return [ground, way, to_set, UNFLOWN]

    def _take_off_m(self, frame: Frame, crs: pyproj.CRS, open_m: shapely.Geometry) -> shapely.Point | None:
        """Return the take-off point. Of two numbers either may be the latitude, as only one is near."""
        if not self.take_off:
            return None
        if numbers := _TWO_NUMBERS.fullmatch(str(self.take_off.path)):
            place = np.array(numbers.groups(), float)
            points = reprojected(shapely.points([place, place[::-1]]), WGS84, crs)
        else:
            points = read_features(self.take_off, "point").to_crs(crs, "the field").shapes
        points_m = frame.to_metres(shapely.get_parts(points[shapely.is_valid(points)]))
        near = points_m[shapely.dwithin(points_m, open_m, _FURTHEST_M)]
        if len(near) != 1:
            raise GeoreferenceError(
                f"`take_off_at` must be one point within {_FURTHEST_M:,} m of the field, not {len(near)}."
            )
        return near[0]
