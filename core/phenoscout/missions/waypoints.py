"""A mission is a list of waypoints in WGS 84. It is written here for Litchi and for QGroundControl."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

SETTLING_S = 1
_LITCHI_ACTIONS = 15
_LITCHI_STAY, _LITCHI_PHOTO, _LITCHI_TILT = 0, 1, 5
_WAYPOINT, _RETURN, _TAKE_OFF, _SPEED, _MOUNT, _CAPTURE, _DELAY = 16, 20, 22, 178, 205, 2000, 93
"""These are MAVLink's commands."""
_NO_PLACE, _OVER_HOME = 2, 3
"""These are MAVLink's frames."""


@dataclass(frozen=True)
class Waypoint:
    """A waypoint's height is over the take-off point. It has the number of its `photo`, or None."""

    lon: float
    lat: float
    height_m: float
    photo: int | None


@dataclass(frozen=True)
class Mission:
    """A mission is flown at `speed`. It goes out and comes home at `safe_m`.

    `home` has the take-off point's longitude, latitude and level, as far as they are known.
    """

    waypoints: list[Waypoint]
    speed: float
    safe_m: float
    home: tuple[float, float, float]
    route_m: float
    seconds: float


def write_litchi(path: Path, mission: Mission) -> None:
    """Write the table that Litchi's Mission Hub imports."""
    rows = []
    for waypoint in mission.waypoints:
        shot = [(_LITCHI_TILT, -90), (_LITCHI_STAY, 1000 * SETTLING_S), (_LITCHI_PHOTO, 0)]
        actions = shot if waypoint.photo else []
        row: dict[str, float] = {
            "latitude": waypoint.lat,
            "longitude": waypoint.lon,
            "altitude(m)": waypoint.height_m,
            **dict.fromkeys(("heading(deg)", "curvesize(m)", "rotationdir", "gimbalmode"), 0),
            "gimbalpitchangle": 0,
        }
        for number, (kind, value) in enumerate(actions + [(-1, 0)] * (_LITCHI_ACTIONS - len(actions)), 1):
            row |= {f"actiontype{number}": kind, f"actionparam{number}": value}
        row |= {"altitudemode": 0, "speed(m/s)": mission.speed}
        row |= dict.fromkeys(("poi_latitude", "poi_longitude", "poi_altitude(m)", "poi_altitudemode"), 0)
        rows.append(row | {"photo_timeinterval": -1, "photo_distinterval": -1})
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def write_qgc(path: Path, mission: Mission) -> None:
    """Write QGroundControl's plan for a multicopter."""
    lon, lat, level_m = mission.home
    steps: list[tuple[int, int, list[float | None]]] = [
        (_TAKE_OFF, _OVER_HOME, [0, 0, 0, None, lat, lon, mission.safe_m]),
        (_SPEED, _NO_PLACE, [1, mission.speed, -1, 0, 0, 0, 0]),
        (_MOUNT, _NO_PLACE, [-90, 0, 0, 0, 0, 0, 2]),
    ]
    for waypoint in mission.waypoints:
        place = [waypoint.lat, waypoint.lon, waypoint.height_m]
        steps.append((_WAYPOINT, _OVER_HOME, [SETTLING_S, 0, 0, None, *place]))
        if waypoint.photo:
            # Without the delay, the drone would fly on while the camera focuses.
            steps.append((_CAPTURE, _NO_PLACE, [0, 0, 1, 0, 0, 0, 0]))
            steps.append((_DELAY, _NO_PLACE, [SETTLING_S, -1, -1, -1, 0, 0, 0]))
    steps.append((_RETURN, _NO_PLACE, [0] * 7))
    items = []
    for number, (command, frame, params) in enumerate(steps, 1):
        item = {"type": "SimpleItem", "autoContinue": True, "doJumpId": number}
        item |= {"command": command, "frame": frame, "params": params}
        if frame == _OVER_HOME:
            item |= {"Altitude": params[-1], "AltitudeMode": 1, "AMSLAltAboveTerrain": None}
        items.append(item)
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "Phenoscout",
        "geoFence": {"version": 2, "circles": [], "polygons": []},
        "rallyPoints": {"version": 2, "points": []},
        "mission": {
            "version": 2,
            "firmwareType": 0,
            "vehicleType": 2,
            "globalPlanAltitudeMode": 1,
            "cruiseSpeed": mission.speed,
            "hoverSpeed": mission.speed,
            "plannedHomePosition": [lat, lon, level_m],
            "items": items,
        },
    }
    path.write_text(json.dumps(plan, indent=1), encoding="utf-8")
