"""A mission is written for DJI Pilot 2, as a KMZ with a template and its waylines.

The names of the elements are those of DJI's WPML, in the repository dji-sdk/Cloud-API-Doc.
"""

import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring  # nosec B405
from zipfile import ZIP_DEFLATED, ZipFile

from phenoscout.missions.drones import Dji
from phenoscout.missions.waypoints import SETTLING_S, Mission, Waypoint

Tree = Mapping[str, Any]
"""A tree maps each element's name to its text, to a tree, or to a list of trees for a repeated element."""

_NAMESPACES = {"xmlns": "http://www.opengis.net/kml/2.2", "xmlns:wpml": "http://www.dji.com/wpmz/1.0.6"}
_OF_KML = ("Document", "Folder", "Placemark", "Point", "coordinates")
_STOPPING = "toPointAndStopWithDiscontinuityCurvature"
_TURN = {"waypointTurnMode": _STOPPING, "waypointTurnDampingDist": 0}
_HEADING = {
    "waypointHeadingMode": "fixed",
    "waypointHeadingAngle": 0,
    "waypointPoiPoint": "0.000000,0.000000,0.000000",
    "waypointHeadingPathMode": "followBadArc",
    "waypointHeadingPoiIndex": 0,
}
_MAIN_GIMBAL = {"payloadPositionIndex": 0}
_LOOKING_DOWN = {
    "gimbalHeadingYawBase": "north",
    "gimbalRotateMode": "absoluteAngle",
    "gimbalPitchRotateEnable": 1,
    "gimbalPitchRotateAngle": -90,
    **{f"gimbal{axis}Rotate{what}": 0 for axis in ("Roll", "Yaw") for what in ("Enable", "Angle")},
    "gimbalRotateTimeEnable": 0,
    "gimbalRotateTime": 0,
}
_FOCUSING = {
    **dict.fromkeys(("focusX", "focusY"), 0.25),
    **dict.fromkeys(("focusRegionWidth", "focusRegionHeight"), 0.5),
    **dict.fromkeys(("isPointFocus", "isInfiniteFocus"), 0),
}
_ORIENTED_ZEROS = """gimbalRollRotateAngle gimbalYawRotateAngle focusX focusY focusRegionWidth
    focusRegionHeight aircraftHeading accurateFrameValid targetAngle imageWidth imageHeight AFPos gimbalPort
    orientedFileSize orientedCameraApertue orientedCameraLuminance orientedCameraISO"""
"""These describe a sample photo that the drone is to repeat, and there is none."""


def write_kmz(path: Path, mission: Mission, drone: Dji) -> None:
    """Write a mission whose heights are over the take-off point, and that comes home if the link is lost."""
    config = {
        "flyToWaylineMode": "safely",
        "finishAction": "goHome",
        "exitOnRCLost": "executeLostAction",
        "executeRCLostAction": "goBack",
        "takeOffSecurityHeight": mission.safe_m,
        "globalTransitionalSpeed": mission.speed,
        "globalRTHHeight": mission.safe_m,
        "droneInfo": {"droneEnumValue": drone.drone_code, "droneSubEnumValue": drone.sub_code},
        "payloadInfo": {"payloadEnumValue": drone.payload_code, "payloadSubEnumValue": 0, **_MAIN_GIMBAL},
    }
    planned = []
    executed = []
    groups = 0
    for index, waypoint in enumerate(mission.waypoints):
        place = {"Point": {"coordinates": f"{waypoint.lon:.8f},{waypoint.lat:.8f}"}, "index": index}
        ending = {
            "useStraightLine": 1,
            "actionGroup": [_shot(drone, waypoint, index, groups)] if waypoint.photo else [],
            "isRisky": 0,
        }
        groups += bool(waypoint.photo)
        planned.append(place | _as_planned(waypoint) | ending)
        executed.append(place | _as_executed(waypoint, mission.speed) | ending)
    template = {
        "templateType": "waypoint",
        "templateId": 0,
        "waylineCoordinateSysParam": {
            "coordinateMode": "WGS84",
            "heightMode": "relativeToStartPoint",
            "positioningType": "GPS",
        },
        "autoFlightSpeed": mission.speed,
        "globalHeight": mission.safe_m,
        "caliFlightEnable": 0,
        "gimbalPitchMode": "manual",
        "globalWaypointHeadingParam": _HEADING,
        "globalWaypointTurnMode": _STOPPING,
        "globalUseStraightLine": 1,
        "Placemark": planned,
        "payloadParam": {**_MAIN_GIMBAL, "imageFormat": drone.stored},
    }
    wayline = {
        "templateId": 0,
        "executeHeightMode": "relativeToStartPoint",
        "waylineId": 0,
        "distance": round(mission.route_m, 1),
        "duration": round(mission.seconds, 1),
        "autoFlightSpeed": mission.speed,
        "Placemark": executed,
    }
    made = dict.fromkeys(("createTime", "updateTime"), time.time_ns() // 10**6)
    with ZipFile(path, "w", ZIP_DEFLATED) as kmz:
        kmz.writestr("wpmz/template.kml", _as_xml({**made, "missionConfig": config, "Folder": template}))
        kmz.writestr("wpmz/waylines.wpml", _as_xml({"missionConfig": config, "Folder": wayline}))


def _as_planned(waypoint: Waypoint) -> dict[str, Any]:
    return {
        **dict.fromkeys(("ellipsoidHeight", "height"), waypoint.height_m),
        "useGlobalHeight": 0,
        **dict.fromkeys(("useGlobalSpeed", "useGlobalHeadingParam", "useGlobalTurnParam"), 1),
    }


def _as_executed(waypoint: Waypoint, speed: float) -> dict[str, Any]:
    return {
        "executeHeight": waypoint.height_m,
        "waypointSpeed": speed,
        "waypointHeadingParam": _HEADING | {"waypointHeadingAngleEnable": 0},
        "waypointTurnParam": _TURN,
        "waypointGimbalHeadingParam": {"waypointGimbalPitchAngle": 0, "waypointGimbalYawAngle": 0},
        "waypointWorkType": 0,
    }


def _shot(drone: Dji, waypoint: Waypoint, index: int, number: int) -> Tree:
    """Return the actions that look down, settle, focus and take one photo."""
    storing = {**_MAIN_GIMBAL, "useGlobalPayloadLensIndex": 0, "payloadLensIndex": drone.stored}
    suffix = f"P{waypoint.photo}"
    actions: dict[str, Tree] = {"gimbalRotate": _LOOKING_DOWN | _MAIN_GIMBAL}
    photo: dict[str, Tree] = {"takePhoto": {"fileSuffix": suffix, **storing}}
    if len(drone.lenses) > 1:
        actions["zoom"] = {"focalLength": drone.lens.asked_mm, **_MAIN_GIMBAL}
        name = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(waypoint)))
        oriented = {
            "gimbalPitchRotateAngle": -90,
            "focalLength": drone.lens.asked_mm,
            **dict.fromkeys(_ORIENTED_ZEROS.split(), 0),
            **dict.fromkeys(("actionUUID", "orientedFilePath"), name),
            "orientedCameraType": drone.payload_code,
            "orientedFileMD5": "",
            "orientedFileSuffix": suffix,
            "orientedCameraShutterTime": 0.001,
            "orientedPhotoMode": "normalPhoto",
        }
        photo = {"orientedShoot": oriented | storing}
    actions |= {"hover": {"hoverTime": SETTLING_S}, "focus": _FOCUSING | _MAIN_GIMBAL, **photo}
    return {
        "actionGroupId": number,
        "actionGroupStartIndex": index,
        "actionGroupEndIndex": index,
        "actionGroupMode": "sequence",
        "actionTrigger": {"actionTriggerType": "reachPoint"},
        "action": [
            {"actionId": own, "actionActuatorFunc": function, "actionActuatorFuncParam": parameters}
            for own, (function, parameters) in enumerate(actions.items())
        ],
    }


def _as_xml(document: Tree) -> bytes:
    root = Element("kml", _NAMESPACES)
    _grow(root, {"Document": document})
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _grow(parent: Element, tree: Tree) -> None:
    for name, content in tree.items():
        for one in content if isinstance(content, list) else [content]:
            element = SubElement(parent, name if name in _OF_KML else f"wpml:{name}")
            if isinstance(one, Mapping):
                _grow(element, one)
            else:
                element.text = str(one)
