"""Missions, read back by GDAL, litchi-wp and plain XML. No drone has flown them."""

import json
import zipfile
from itertools import pairwise

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from litchi_wp.enums import ActionType, AltitudeMode
from litchi_wp.waypoint import Waypoint
from lxml import etree

import phenoscout
from phenoscout.errors import FlightWarning, GeoreferenceError, OutputError, SettingError
from phenoscout.ground import WGS84, reprojected
from tests import farm, garden
from tests.farm import box
from tests.test_cli import run

FIELD = box(0, 0, 200, 120)
TAKE_OFF = shapely.Point(-30, 10)
CAMERA = {"focal_length_mm": 120, "image_width_px": 4000}
DJI = {"m3e": (77, 66, 18.7), "m3m": (77, 68, 3.7), "m30": (67, 52, 44.4), "m4e": (99, 88, 19.9)}
REQUIRED = {
    "missionConfig": "flyToWaylineMode finishAction exitOnRCLost executeRCLostAction takeOffSecurityHeight "
    "globalTransitionalSpeed globalRTHHeight droneInfo payloadInfo",
    "droneInfo": "droneEnumValue droneSubEnumValue",
    "payloadInfo": "payloadEnumValue payloadPositionIndex",
    "payloadParam": "payloadPositionIndex imageFormat",
    "waylineCoordinateSysParam": "coordinateMode heightMode",
    "waypointHeadingParam": "waypointHeadingMode waypointHeadingPathMode",
    "globalWaypointHeadingParam": "waypointHeadingMode waypointHeadingPathMode",
    "waypointTurnParam": "waypointTurnMode",
    "actionGroup": "actionGroupId actionGroupStartIndex actionGroupEndIndex actionGroupMode actionTrigger",
    "action": "actionId actionActuatorFunc",
    "takePhoto": "payloadPositionIndex fileSuffix payloadLensIndex useGlobalPayloadLensIndex",
    "focus": "payloadPositionIndex isPointFocus focusX focusY focusRegionWidth focusRegionHeight "
    "isInfiniteFocus",
    "zoom": "payloadPositionIndex focalLength",
    "hover": "hoverTime",
    "gimbalRotate": "payloadPositionIndex gimbalHeadingYawBase gimbalRotateMode gimbalPitchRotateEnable "
    "gimbalPitchRotateAngle gimbalRollRotateEnable gimbalRollRotateAngle gimbalYawRotateEnable "
    "gimbalYawRotateAngle gimbalRotateTimeEnable gimbalRotateTime",
    "orientedShoot": "gimbalPitchRotateAngle gimbalYawRotateAngle focusX focusY focusRegionWidth "
    "focusRegionHeight focalLength aircraftHeading accurateFrameValid payloadPositionIndex payloadLensIndex "
    "useGlobalPayloadLensIndex targetAngle actionUUID imageWidth imageHeight AFPos gimbalPort "
    "orientedCameraType orientedFilePath orientedFileMD5 orientedFileSize orientedFileSuffix "
    "orientedCameraApertue orientedCameraLuminance orientedCameraShutterTime orientedCameraISO "
    "orientedPhotoMode",
}
"""DJI's specification requires these children of each element or action."""
IN_EACH_FILE = {
    "template.kml": {
        "Folder": "templateType templateId autoFlightSpeed globalWaypointTurnMode gimbalPitchMode "
        "globalHeight",
        "Placemark": "Point index useGlobalHeight ellipsoidHeight height useGlobalSpeed "
        "useGlobalHeadingParam useGlobalTurnParam",
    },
    "waylines.wpml": {
        "Folder": "templateId waylineId autoFlightSpeed executeHeightMode",
        "Placemark": "Point index executeHeight waypointSpeed waypointHeadingParam waypointTurnParam",
    },
}


def layer(*shapes):
    return geopandas.GeoSeries(shapes, crs=farm.CRS)


def plan(folder, drone="m3e", field=FIELD, **options):
    options = ({} if drone in DJI else CAMERA) | options
    return phenoscout.plan_flight(
        folder / "north_1.gpkg", field=layer(field), drone=drone, mission=folder / "missions", **options
    )


def xml_of(kmz, name):
    return etree.fromstring(zipfile.Path(kmz, f"wpmz/{name}").read_bytes())


def name_of(element):
    return etree.QName(element).localname


def read_back(path):
    """Each waypoint's east, north and height, and its number of photos."""
    if path.suffix == ".kmz":
        (kml := path.with_suffix(".kml")).write_bytes(etree.tostring(root := xml_of(path, "waylines.wpml")))
        degrees = pyogrio.read_dataframe(kml).get_coordinates().to_numpy()
        kml.unlink()
        marks = root.findall(".//{*}Placemark")
        heights = [float(mark.findtext("{*}executeHeight")) for mark in marks]
        actions = [[own.text for own in mark.iterfind(".//{*}actionActuatorFunc")] for mark in marks]
        photos = [own.count("takePhoto") + own.count("orientedShoot") for own in actions]
    elif path.suffix == ".csv":
        marks = Waypoint.from_file(str(path))
        assert {mark.altitude.mode for mark in marks} == {AltitudeMode.MSL}  # Its name for "over take-off".
        degrees = [(mark.lon, mark.lat) for mark in marks]
        heights = [mark.altitude.value for mark in marks]
        photos = [[own.type for own in mark.actions].count(ActionType.TAKE_PHOTO) for mark in marks]
    else:
        items = json.loads(path.read_text())["mission"]["items"]
        assert (items[0]["command"], items[-1]["command"]) == (22, 20)
        marks = [(item, after) for item, after in pairwise(items) if item["command"] == 16]
        assert {item["frame"] for item, _ in marks} == {3}
        degrees = [item["params"][5:3:-1] for item, _ in marks]
        heights = [item["params"][6] for item, _ in marks]
        photos = [after["params"][2] * (after["command"] == 2000) for _, after in marks]
    places = shapely.get_coordinates(reprojected(shapely.points(degrees), WGS84, farm.CRS))
    return np.column_stack([places, heights, photos])


def flown_through(stops):
    """The east, north and height of every half metre of a mission."""
    legs = pairwise(stops[:, :3])
    return np.vstack([np.linspace(a, b, 2 + int(2 * np.linalg.norm(b - a))) for a, b in legs])


def terrain(path, level_m, pixel_m=30, crs=farm.CRS):
    x, y = np.meshgrid(
        np.arange(-300, 500, pixel_m) + pixel_m / 2, np.arange(400, -300, -pixel_m) - pixel_m / 2
    )
    transform = Affine(pixel_m, 0, -300, 0, -pixel_m, 400)
    return garden.write(path, level_m(x, y)[None].astype(np.float32), crs=crs.to_wkt(), transform=transform)


@pytest.mark.filterwarnings("ignore::phenoscout.errors.FlightWarning")
@pytest.mark.parametrize("drone", DJI)
def test_a_dji_mission_has_what_the_specification_requires_and_comes_home(tmp_path, drone):
    summary = plan(tmp_path, drone, fly_low=True)
    assert ([path.name for path in summary.missions], round(summary.height_m, 1)) == (
        ["north-1-1.kmz"],
        DJI[drone][2],
    )
    for name, own in IN_EACH_FILE.items():
        root = xml_of(summary.missions[0], name)
        for element in root.iter():
            kind = name_of(element)
            if kind == "actionActuatorFuncParam":
                kind = element.getprevious().text
                assert kind in REQUIRED
            assert set((REQUIRED | own).get(kind, "").split()) <= set(map(name_of, element)), kind
        texts = {name_of(element): element.text for element in root.iter()}
        assert (int(texts["droneEnumValue"]), int(texts["payloadEnumValue"])) == DJI[drone][:2]
        assert (texts["executeRCLostAction"], texts["gimbalPitchRotateAngle"]) == ("goBack", "-90")
        assert texts.get("heightMode", texts.get("executeHeightMode")) == "relativeToStartPoint"
        assert float(texts["globalRTHHeight"]) == float(texts["takeOffSecurityHeight"]) == 80
        numbers = [int(index.text) for index in root.iterfind(".//{*}index")]
        assert numbers == list(range(62))


@pytest.mark.parametrize("drone", ["m3e", "m4e"])
@pytest.mark.parametrize("name", IN_EACH_FILE)
def test_a_dji_mission_has_the_structure_of_a_real_one(tmp_path, data, drone, name):
    def paths(root):
        return {"/".join(map(name_of, [*reversed(list(own.iterancestors())), own])) for own in root.iter()}

    ours = xml_of(plan(tmp_path, drone).missions[0], name)
    real = etree.parse(data / "missions" / drone / name).getroot()
    assert ours.nsmap == real.nsmap
    lacking = {path.rpartition("/")[2] for path in paths(real) - paths(ours) if "/payloadParam/" not in path}
    # The real templates give one waypoint its own speed and heading. The others are optional.
    own_heading = {"waypointSpeed", *(name_of(one) for one in real.find(".//{*}waypointHeadingParam").iter())}
    optional = {"takeOffRefPoint", "waylineAvoidLimitAreaMode", "realTimeFollowSurfaceByFov"}
    assert lacking <= optional | (own_heading if name == "template.kml" else set())


def test_litchis_table_has_the_columns_of_a_real_one(tmp_path, data):
    ours, real = (
        path.read_text().splitlines()[0]
        for path in (plan(tmp_path, "litchi").missions[0], data / "missions/litchi.csv")
    )
    assert ours == real


@pytest.mark.parametrize("drone", ["m3e", "litchi", "qgc"])
def test_on_a_slope_each_point_is_photographed_once_from_its_height(tmp_path, drone):
    dem = terrain(tmp_path / "dem.tif", lambda x, y: 250 + 0.08 * x + 0.06 * y)
    options = {"dem": dem, "take_off_at": layer(TAKE_OFF), "battery_minutes": 6}
    summary = plan(tmp_path, drone, **options)
    missions = [read_back(path) for path in summary.missions]
    assert len(missions) == summary.batteries > 2
    stops = np.vstack(missions)
    x, y, height_m, photos = stops[stops[:, 3] > 0].T
    wanted = phenoscout.read_layer(summary.files[0]).get_coordinates().to_numpy()
    assert (np.column_stack([x, y]), set(photos)) == (pytest.approx(wanted, abs=0.01), {1})
    assert height_m - (0.08 * (x + 30) + 0.06 * (y - 10)) - 0.4 == pytest.approx(summary.height_m, abs=0.05)
    for stops in missions:
        assert stops[[0, -1], 2].min() > 70 + 0.08 * 230 + 0.06 * 110
        assert stops[-1, :2] == pytest.approx(TAKE_OFF.coords[0], abs=0.01)
        path = np.vstack([[-30, 10, 0], [-30, 10, stops[0, 2]], stops[:, :3], [-30, 10, 0]])
        across, up = np.hypot(*np.diff(path[:, :2], axis=0).T).sum(), np.abs(np.diff(path[:, 2])).sum()
        assert across / 5 + up / 3 + 5 * stops[:, 3].sum() < 6 * 60
    assert f"`height_m={summary.height_m:.1f}`" in summary.limits[1]


def test_a_leg_follows_a_ridge_between_two_points(tmp_path):
    def level_m(x, _):
        return 100 + 15 * np.exp(-np.square((x - 100) / 8))

    dem = terrain(tmp_path / "dem.tif", level_m, pixel_m=1)
    (path,) = plan(tmp_path, dem=dem, take_off_at=layer(TAKE_OFF), spacing_m=40).missions
    x, y, height_m = flown_through(read_back(path)).T
    assert (height_m + 100 - level_m(x, y)).min() > 18.7 + 0.4 - 1.2


PYLON = box(45, 25, 55, 35)


@pytest.mark.parametrize(
    ("field", "obstacle", "is_given", "climbs"),
    [
        (FIELD, shapely.Point(60, 50).buffer(3), True, 0),
        (FIELD, shapely.LineString([(90, -50), (110, 170)]).buffer(4), True, 1),
        (FIELD - PYLON, PYLON, False, 0),
        (FIELD - box(95, 30, 105, 120), box(95, 30, 105, 120), False, 0),
    ],
    ids=["a mast between two points", "a line across", "a hole in the boundary", "a hedge that reaches in"],
)
def test_no_leg_crosses_an_obstacle_low(tmp_path, field, obstacle, is_given, climbs):
    summary = plan(tmp_path, field=field, exclude=layer(obstacle) if is_given else None, battery_minutes=40)
    (stops,) = map(read_back, summary.missions)
    path = flown_through(stops)
    low = shapely.points(path[path[:, 2] < 79.9, :2])
    assert shapely.distance(low, obstacle | FIELD.boundary).min() > 3.9
    assert ((stops[:, 2] == 80).sum(), stops[:, 3].sum()) == (2 + 2 * climbs, summary.photos)
    assert summary.photos >= 55


def test_litchi_gets_no_more_waypoints_than_it_takes(tmp_path):
    summary = plan(tmp_path, "litchi", spacing_m=12, battery_minutes=100)
    assert [len(read_back(path)) for path in summary.missions] == [99, summary.photos - 97 + 2]


def test_a_scouting_flight_takes_a_few_minutes_and_spreads_its_points(tmp_path):
    summary = plan(tmp_path, field=box(0, 0, 400, 250), scouting=True)
    points = phenoscout.read_layer(summary.files[0]).union_all()
    assert (20 <= summary.photos <= 30, summary.batteries, summary.minutes < 11) == (True, 1, True)
    assert points.buffer(50).contains(box(0, 0, 400, 250))


@pytest.mark.parametrize("order", [1, -1])
def test_the_take_off_point_may_be_typed_in_either_order_and_level_ground_is_named(tmp_path, order):
    field = farm.write_layer(tmp_path / "f.gpkg", [FIELD])
    typed = ", ".join(f"{angle:.7f}" for angle in reprojected(TAKE_OFF, farm.CRS, WGS84).coords[0][::order])
    options = ["--drone", "m4e", "--mission", tmp_path, "--take-off-at", typed]
    result = run("plan", "--field", field, *options, "-o", tmp_path / "p.gpkg")
    assert "Level ground is assumed, as high as the take-off point. On a slope, give --dem." in result.stdout
    assert read_back(tmp_path / "p-1.kmz")[-1, :2] == pytest.approx(TAKE_OFF.coords[0], abs=0.02)


def test_a_shorter_plan_leaves_no_battery_of_the_earlier_one(tmp_path):
    assert len(plan(tmp_path, battery_minutes=5).missions) > 2
    with pytest.raises(OutputError, match="exists"):
        plan(tmp_path)
    assert plan(tmp_path, overwrite=True).missions == list((tmp_path / "missions").iterdir())


def test_a_height_over_the_usual_ceiling_is_warned_of(tmp_path):
    with pytest.warns(FlightWarning, match="up to 160 m over the ground"):
        plan(tmp_path, obstacle_height_m=150)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"drone": "m3m"}, SettingError, "3.7 m above the crop.*`fly_low=True`"),
        ({"focal_length_mm": 24}, SettingError, "cameras are known"),
        ({"dem": "whole"}, SettingError, "Give `take_off_at`"),
        ({"dem": "holed", "take_off_at": layer(TAKE_OFF)}, GeoreferenceError, "lacks some of the ground"),
        ({"dem": "whole", "take_off_at": layer(shapely.Point(-900, 0))}, GeoreferenceError, "lacks some"),
        ({"take_off_at": "48.1, 11.5"}, GeoreferenceError, "one point within 2,000 m"),
        ({"take_off_at": layer(shapely.Point(-1900, 0)), "speed": 2}, SettingError, "doesn't reach point 1"),
    ],
)
def test_an_unsafe_mission_is_refused(tmp_path, options, error, words):
    if kind := options.get("dem"):
        hole = (60, 90) if kind == "holed" else (0, 0)
        dem = terrain(tmp_path / "dem.tif", lambda x, _: np.where((x > hole[0]) & (x < hole[1]), np.nan, 9))
        options = options | {"dem": dem}
    with pytest.raises(error, match=words):
        plan(tmp_path, **options)
    assert not (tmp_path / "missions").exists()
