"""The plan job lays photo points over a field, and works out how to fly them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput
from phenoscout.cameras.optics import focal_px, read_optics
from phenoscout.crops.crop import Crop
from phenoscout.errors import (
    FlightWarning,
    GeoreferenceError,
    LayerError,
    PictureError,
    SettingError,
    require_choice,
    require_range,
    warn,
)
from phenoscout.ground import WGS84, Frame, reprojected
from phenoscout.layout import photo_points, square_cells
from phenoscout.leaves.quality import COARSEST_DETAIL_MM, GOOD_JPEG_PIXEL_MM
from phenoscout.missions.drones import PRESETS, DroneName
from phenoscout.missions.flying import LOWEST_M, Flying
from phenoscout.missions.route import CLEARANCE_M, STOP_S
from phenoscout.missions.waypoints import Mission
from phenoscout.outputs import StrPath, as_paths, check_outputs, require_suffix, staged
from phenoscout.photos.job import MAX_PHOTOS
from phenoscout.plots.photo_points import MAX_REACH_M
from phenoscout.raster.dsm import HeightUnit
from phenoscout.urls import as_path
from phenoscout.vector.boundaries import read_boundary, read_field
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source, sources
from phenoscout.vector.records import describe_file
from phenoscout.vector.schema import Layer
from phenoscout.vector.spreadsheets import write_tables
from phenoscout.vector.styles import rule_style, with_labels
from phenoscout.vector.waypoints import Waypoint, write_kml

NOT_A_MISSION = "These points have no height, and are no mission. For one, give `drone` and `mission`."
SCOUTING_POINTS = 25
_USUAL_LENS_MM = 24
_USUAL_WIDTH_PX = 5280
_LOW_M = 10
_CLOSEST_SCOUTING_M = 10
_BLUR_PX = 0.5
_HOVER_DRIFT_M_S = 0.3
_PLAN = Layer(
    "plan",
    "Point",
    {"point": "int", "lon": "float", "lat": "float"},
    with_labels(rule_style([("Photo point", "TRUE", "255,200,0,255")], points=True), '"point"'),
    "These points have no height, and are no mission.",
)


@dataclass(frozen=True)
class FlightPlan:
    """A plan says where and how to take the photos.

    `height_m` is above the crop. The shutter must be no slower than `shutter_s` when hovering, or than
    `moving_shutter_s` at full speed. A round focus narrower than `missed_focus_m` can lie between the points.
    `missions` has a file for each battery.
    """

    files: list[Path]
    photos: int
    camera: str
    height_m: float
    pixel_mm: float
    shutter_s: float
    moving_shutter_s: float
    route_m: float
    minutes: float
    batteries: int
    missed_focus_m: float
    limits: list[str]
    missions: list[Path]


@public
def plan_flight(
    output: StrPath,
    *,
    field: LayerInput,
    spacing_m: float = 20,
    scouting: bool = False,
    drone: DroneName | None = None,
    mission: StrPath | None = None,
    take_off_at: LayerInput | None = None,
    dem: StrPath | None = None,
    obstacle_height_m: float = 70,
    fly_low: bool = False,
    battery_minutes: float = 25,
    crop: StrPath | None = None,
    photo: StrPath | None = None,
    focal_length_mm: float | None = None,
    image_width_px: int | None = None,
    pixel_size_mm: float = GOOD_JPEG_PIXEL_MM,
    speed: float = 5,
    direction_deg: float | None = None,
    exclude: LayerInput | Sequence[LayerInput] | None = None,
    exclude_buffer_m: float = 0.0,
    field_name: str | None = None,
    field_layer: str | None = None,
    field_crs: str | None = None,
    take_off_at_layer: str | None = None,
    take_off_at_crs: str | None = None,
    dem_unit: HeightUnit | None = None,
    exclude_layer: str | Sequence[str] | None = None,
    exclude_crs: str | Sequence[str] | None = None,
    overwrite: bool = False,
) -> FlightPlan:
    """Lay photo points over a field in flying order, and write the mission that a drone flies to take them.

    It writes the layer `plan`, and beside it a KML and a CSV file of the same name, which have no heights.

    Args:
        output: The GeoPackage to write.
        field: The field's boundary.
        spacing_m: The distance between photos.
        scouting: Take only about 25 photos, which give the field's verdict but no map.
        drone: The drone: DJI's Mavic 3E, Mavic 3M, Matrice 30 or Matrice 4E, or any that Litchi or
            QGroundControl flies.
        mission: The folder for the drone's missions, one for each battery.
        take_off_at: The take-off point, as a layer or as its latitude and longitude.
        dem: A terrain model, which the heights then follow. Without one, the ground is taken to be level.
        obstacle_height_m: The height of the tallest obstacle in and around the field.
        fly_low: Allow a mission under 8 m above the crop.
        battery_minutes: The minutes that one battery may fly, with its reserve left over.
        crop: The file of another crop than sugar beet, with its height.
        photo: Any photo from the camera, at the size and zoom that you will use.
        focal_length_mm: Or the lens, as its equivalent on 35 mm film. The default is 24.
        image_width_px: And the long side of its photos. The default is 5280, as at 20 megapixels.
        pixel_size_mm: The side of a pixel on the leaves. JPEG needs the default, and raw photos 2.5.
        speed: The speed between the points, in metres a second.
        direction_deg: The direction of the lines, from true north. The default is the field's long side.
        exclude: Obstacles, such as pylons and lines. A mission goes round them, or climbs over them.
        exclude_buffer_m: No point lies within this distance of `exclude` either.
        field_name: Which field to fly, if `field` has several.
        field_layer: Which layer of `field` to read, if the file has several.
        field_crs: The true CRS of `field`.
        take_off_at_layer: Which layer of `take_off_at` to read, if the file has several.
        take_off_at_crs: The true CRS of `take_off_at`.
        dem_unit: The unit of the heights in `dem`.
        exclude_layer: Which layer to read. Give it once for all, or once for each `exclude`.
        exclude_crs: The true CRS. Give it once for all, or once for each `exclude`.
        overwrite: Replace existing outputs, once the new ones are whole.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> field = phenoscout.read_layer("farm/truth.gpkg", "field")
        >>> plan = phenoscout.plan_flight("mine.gpkg", field=field, focal_length_mm=70)
        >>> plan.photos, round(plan.height_m, 1)
        (12, 10.7)
        >>> plan = phenoscout.plan_flight("north.gpkg", field=field, drone="m3e", mission="missions")
        >>> plan.missions[0].name, round(plan.height_m, 1)
        ('north-1.kmz', 18.7)
    """
    output = Path(output)
    require_suffix(output, ".gpkg")
    require_range("`spacing_m`", spacing_m, 2, 1000)
    require_range("`pixel_size_mm`", pixel_size_mm, 0.1, COARSEST_DETAIL_MM)
    require_range("`speed`", speed, 0.1, 30)
    require_range("`battery_minutes`", battery_minutes, 2, 120)
    if bool(drone) != bool(mission) or (not drone and (dem or take_off_at)):
        raise SettingError("A mission needs both `drone` and the folder to write it to, `mission`.")
    flying = None
    if drone and mission:
        require_choice("`drone`", drone, get_args(DroneName))
        flying = Flying(
            drone=drone,
            folder=Path(mission),
            take_off=Source.of(take_off_at, "take_off_at", take_off_at_layer, take_off_at_crs),
            dem=as_path(dem) if dem else None,
            dem_unit=dem_unit,
            obstacle_height_m=obstacle_height_m,
            speed=speed,
            battery_minutes=battery_minutes,
        )
    lens_px, camera = _camera(drone, photo, focal_length_mm, image_width_px)
    height_m = lens_px * pixel_size_mm / 1000
    if flying and height_m < LOWEST_M and not fly_low:
        raise SettingError(
            f"This camera must fly {height_m:.1f} m above the crop, where a slope, a wire or a wrong height "
            "ends the flight. Use a longer lens, or allow it with `fly_low=True`."
        )

    source = Source(Path(field), "field", field_layer, field_crs)
    boundary = read_field(source, field_name) if flying or field_name else read_boundary(source)
    if boundary.crs.is_engineering:
        raise GeoreferenceError(f"{field} has no place on Earth, so no drone could find its points.")
    excluded = sources(as_paths(exclude), "exclude", exclude_layer, exclude_crs)
    ground = Ground(boundary.crs, boundary.shapes[0]).excluding(excluded, exclude_buffer_m)
    if scouting:
        spacing_m = max(sqrt(ground.area_m2 / SCOUTING_POINTS), _CLOSEST_SCOUTING_M)
    frame, points_m = _lay_points(ground, spacing_m, direction_deg, is_flown=bool(flying))
    route_m = float(shapely.distance(points_m, np.roll(points_m, 1)).sum())
    minutes = (route_m / speed + STOP_S * len(points_m)) / 60
    missions: list[Mission] = []
    limits = [NOT_A_MISSION]
    if flying:
        open_m = frame.to_metres(ground.field - ground.excluded)
        over_ground_m = height_m + Crop.read(crop).height_m
        places_m = shapely.get_coordinates(points_m)
        missions, limits = flying.missions(places_m, open_m, frame, ground.crs, over_ground_m)
        route_m = sum(own.route_m for own in missions)
        minutes = sum(own.seconds for own in missions) / 60
    if dem:
        limits.insert(1, f"To measure its photos, give `height_m={height_m:.1f}`.")

    files = [output, output.with_suffix(".kml"), output.with_suffix(".csv")]
    flown = flying.paths(output.stem, len(missions)) if flying else []
    left_over = flying.left_over(output.stem, len(missions)) if flying else []
    inputs = [Path(field), *as_paths(exclude), *as_paths(photo), *as_paths(dem)]
    check_outputs(left_over, overwrite=overwrite)
    with staged([*files, *flown], inputs=[*inputs, *as_paths(take_off_at)], overwrite=overwrite) as drafts:
        settings = {"spacing_m": spacing_m, "pixel_size_mm": pixel_size_mm, "camera": camera}
        record = {
            "inputs": [describe_file(path) for path in inputs],
            "field_name": field_name,
            "settings": settings | {"height_m": height_m},
        }
        _write_points([drafts[path] for path in files], frame.to_map(points_m), ground.crs, record)
        if flying:
            flying.write([drafts[path] for path in flown], missions)
    for path in left_over:
        path.unlink()

    _warn_of_risks(height_m, 0 if scouting else spacing_m, pixel_size_mm)
    blur_m = _BLUR_PX * pixel_size_mm / 1000
    return FlightPlan(
        files=files,
        photos=len(points_m),
        camera=camera,
        height_m=height_m,
        pixel_mm=pixel_size_mm,
        shutter_s=blur_m / _HOVER_DRIFT_M_S,
        moving_shutter_s=blur_m / speed,
        route_m=route_m,
        minutes=minutes,
        batteries=len(missions) or ceil(minutes / battery_minutes),
        missed_focus_m=sqrt(2) * spacing_m,
        limits=limits,
        missions=flown,
    )


def _lay_points(
    ground: Ground, spacing_m: float, direction_deg: float | None, *, is_flown: bool
) -> tuple[Frame, NDArray[np.object_]]:
    """Return a frame, and the points in its metres. Those of a mission keep clear, and go part by part."""
    area_m2 = ground.area_m2
    if area_m2 / spacing_m**2 > MAX_PHOTOS:
        raise SettingError(
            f"{area_m2 / 1e4:,.1f} ha would need over the limit of {MAX_PHOTOS:,} photos. Give a larger "
            "`spacing_m`."
        )
    layout = square_cells(ground.field, ground.crs, spacing_m, direction_deg)
    open_m = layout.frame.to_metres(ground.field - ground.excluded)
    allowed_m = open_m.buffer(-CLEARANCE_M) if is_flown else open_m
    points_m = photo_points(layout, allowed_m, spacing_m)
    if not len(points_m):
        raise LayerError(
            "No point fits into `field`, clear of its edge and exclusions. Give a smaller `spacing_m`."
        )
    if is_flown:
        part = shapely.STRtree(shapely.get_parts(allowed_m)).nearest(points_m)
        points_m = points_m[np.argsort(part, kind="stable")]
    return layout.frame, points_m


def _write_points(
    drafts: Sequence[Path], points: NDArray[np.object_], crs: pyproj.CRS, record: Mapping[str, Any]
) -> None:
    """Write the points as a GeoPackage, as KML and as CSV."""
    degrees = shapely.get_coordinates(reprojected(points, crs, WGS84)).round(8).tolist()
    rows = [
        (point, {"point": number, "lon": lon, "lat": lat})
        for number, (point, (lon, lat)) in enumerate(zip(points, degrees, strict=True), 1)
    ]
    package = GeoPackage(drafts[0], crs, [_PLAN])
    package.append(_PLAN, rows)
    package.record("plan", record)
    waypoints = [Waypoint(str(number), lon, lat, "") for number, (lon, lat) in enumerate(degrees, 1)]
    write_kml(drafts[1], "Photo points, to be checked before flying", waypoints)
    write_tables([drafts[2]], [(_PLAN, rows)], crs)


def _camera(
    drone: DroneName | None, photo: StrPath | None, focal_length_mm: float | None, width_px: int | None
) -> tuple[float, str]:
    """Return the focal length in pixels, and the camera in words."""
    if preset := PRESETS.get(drone or ""):
        if photo or focal_length_mm or width_px:
            raise SettingError(
                f"The {preset.name}'s cameras are known. Leave out `photo`, `focal_length_mm` and "
                "`image_width_px`."
            )
        return preset.lens.focal_px, f"The {preset.name}'s {preset.lens.name} camera"
    if focal_length_mm is not None:
        require_range("`focal_length_mm`", focal_length_mm, 8, 2000)
    if width_px is not None:
        require_range("`image_width_px`", width_px, 500, 20_000)
    if not photo:
        lens_mm = focal_length_mm or _USUAL_LENS_MM
        columns = width_px or _USUAL_WIDTH_PX
        assumed = "" if focal_length_mm and width_px else " (assumed; give a photo of yours)"
        return focal_px(
            lens_mm, columns, 3 * columns // 4
        ), f"{lens_mm:g} mm lens, {columns:,} pixels wide{assumed}"
    if width_px:
        raise SettingError("`photo` has its own width. Leave out `image_width_px`.")
    optics = read_optics(Path(photo))
    per_mm = focal_px(1, optics.columns, optics.rows)
    if not (lens_px := focal_length_mm * per_mm if focal_length_mm else optics.focal_px):
        raise PictureError(f"{photo} doesn't record its lens. Give `focal_length_mm` too.")
    return lens_px, f"{lens_px / per_mm:.0f} mm lens, {max(optics.columns, optics.rows):,} pixels wide"


def _warn_of_risks(height_m: float, spacing_m: float, pixel_mm: float) -> None:
    if height_m < _LOW_M:
        warn(
            f"{height_m:.1f} m above the crop is low. Wires, poles and rising ground are in the way, a slope "
            f"of {height_m / 4:.1f} m changes the pixel size by a quarter, and the downwash may blur the "
            f"leaves. A lens {_LOW_M / height_m:.1f} times as long would let you fly at {_LOW_M} m.",
            FlightWarning,
        )
    if spacing_m / sqrt(2) > MAX_REACH_M:
        warn(
            f"Ground over {MAX_REACH_M} m from a photo is unknown on the spray map, and is sprayed. "
            f"Keep `spacing_m` under {MAX_REACH_M * sqrt(2):.0f}.",
            FlightWarning,
        )
    if pixel_mm > 1.25 * GOOD_JPEG_PIXEL_MM:
        warn(
            f"Through JPEG, pixels of {pixel_mm:g} mm hide young spots. Shoot raw, and export TIFF.",
            FlightWarning,
        )
