"""The plan job lays photo points over a field, and works out how to fly them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import shapely

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput
from phenoscout.cameras.optics import focal_px, read_optics
from phenoscout.errors import (
    FlightWarning,
    GeoreferenceError,
    LayerError,
    PictureError,
    SettingError,
    require_range,
    warn,
)
from phenoscout.ground import WGS84, reprojected
from phenoscout.layout import photo_points, square_cells
from phenoscout.leaves.quality import COARSEST_DETAIL_MM, GOOD_JPEG_PIXEL_MM
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.photos.job import MAX_PHOTOS
from phenoscout.plots.photo_points import MAX_REACH_M
from phenoscout.vector.boundaries import read_boundary
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source, sources
from phenoscout.vector.records import describe_file
from phenoscout.vector.schema import Layer
from phenoscout.vector.spreadsheets import write_tables
from phenoscout.vector.styles import rule_style, with_labels
from phenoscout.vector.waypoints import Waypoint, write_kml

NOT_A_MISSION = (
    "These points have no height, and are no mission. Plan that in your drone's own app, and check it for "
    "obstacles, terrain and your law before you fly."
)
_USUAL_LENS_MM = 24
_USUAL_WIDTH_PX = 5280
_LOW_M = 10
_BLUR_PX = 0.5
_HOVER_DRIFT_M_S = 0.3
_STOP_S = 5
"""Braking, settling, the photo and speeding up again take about this long at each point."""
_BATTERY_MINUTES = 25
_PLAN = Layer(
    "plan",
    "Point",
    {"point": "int", "lon": "float", "lat": "float"},
    with_labels(rule_style([("Photo point", "TRUE", "255,200,0,255")], points=True), '"point"'),
    NOT_A_MISSION,
)


@dataclass(frozen=True)
class FlightPlan:
    """A plan says where and how to take the photos.

    `height_m` is above the crop. The shutter must be no slower than `shutter_s` when hovering, or than
    `moving_shutter_s` at full speed. A round focus narrower than `missed_focus_m` can lie between the points.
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


@public
def plan_flight(
    output: StrPath,
    *,
    field: LayerInput,
    spacing_m: float = 20,
    photo: StrPath | None = None,
    focal_length_mm: float | None = None,
    image_width_px: int | None = None,
    pixel_size_mm: float = GOOD_JPEG_PIXEL_MM,
    speed: float = 5,
    direction_deg: float | None = None,
    exclude: LayerInput | Sequence[LayerInput] | None = None,
    exclude_buffer_m: float = 0.0,
    field_layer: str | None = None,
    field_crs: str | None = None,
    exclude_layer: str | Sequence[str] | None = None,
    exclude_crs: str | Sequence[str] | None = None,
    overwrite: bool = False,
) -> FlightPlan:
    """Lay photo points over a field in flying order, and say how high and how long to fly.

    It writes the layer `plan`, and beside it a KML and a CSV file of the same name. They are no mission.

    Args:
        output: The GeoPackage to write.
        field: The field's boundary.
        spacing_m: The distance between photos.
        photo: Any photo from the camera, at the size and zoom that you will use.
        focal_length_mm: Or the lens, as its equivalent on 35 mm film. The default is 24.
        image_width_px: And the long side of its photos. The default is 5280, as at 20 megapixels.
        pixel_size_mm: The side of a pixel on the leaves. JPEG needs the default, and raw photos 2.5.
        speed: The speed between the points, in metres a second.
        direction_deg: The direction of the lines, from true north. The default is the field's long side.
        exclude: Ground that gets no point, such as under a pylon. The route may still cross it.
        exclude_buffer_m: No point lies within this distance of `exclude` either.
        field_layer: Which layer of `field` to read, if the file has several.
        field_crs: The true CRS of `field`.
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
    """
    output = Path(output)
    require_suffix(output, ".gpkg")
    require_range("`spacing_m`", spacing_m, 2, 1000)
    require_range("`pixel_size_mm`", pixel_size_mm, 0.1, COARSEST_DETAIL_MM)
    require_range("`speed`", speed, 0.1, 30)
    lens_px, camera = _camera(photo, focal_length_mm, image_width_px)
    files = [output, output.with_suffix(".kml"), output.with_suffix(".csv")]
    inputs = [Path(field), *as_paths(exclude), *as_paths(photo)]
    with staged(files, inputs=inputs, overwrite=overwrite) as drafts:
        boundary = read_boundary(Source(Path(field), "field", field_layer, field_crs))
        if boundary.crs.is_engineering:
            raise GeoreferenceError(f"{field} has no place on Earth, so no drone could find its points.")
        excluded = sources(as_paths(exclude), "exclude", exclude_layer, exclude_crs)
        ground = Ground(boundary.crs, boundary.shapes[0]).excluding(excluded, exclude_buffer_m)
        area_m2 = ground.area_m2
        if area_m2 / spacing_m**2 > MAX_PHOTOS:
            raise SettingError(
                f"{area_m2 / 1e4:,.1f} ha would need over the limit of {MAX_PHOTOS:,} photos. Give a larger "
                "`spacing_m`."
            )
        layout = square_cells(ground.field, ground.crs, spacing_m, direction_deg)
        points_m = photo_points(layout, layout.frame.to_metres(ground.field - ground.excluded), spacing_m)
        if not len(points_m):
            raise LayerError(
                f"No point fits into {field}, clear of its edge and exclusions. Give a smaller `spacing_m`."
            )
        points = layout.frame.to_map(points_m)
        degrees = shapely.get_coordinates(reprojected(points, ground.crs, WGS84)).round(8).tolist()
        rows = [
            (point, {"point": number, "lon": lon, "lat": lat})
            for number, (point, (lon, lat)) in enumerate(zip(points, degrees, strict=True), 1)
        ]
        height_m = lens_px * pixel_size_mm / 1000
        package = GeoPackage(drafts[output], ground.crs, [_PLAN])
        package.append(_PLAN, rows)
        settings = {
            "spacing_m": spacing_m,
            "pixel_size_mm": pixel_size_mm,
            "camera": camera,
            "height_m": height_m,
        }
        package.record("plan", {"inputs": [describe_file(path) for path in inputs], "settings": settings})
        waypoints = [Waypoint(str(number), lon, lat, "") for number, (lon, lat) in enumerate(degrees, 1)]
        write_kml(drafts[files[1]], "Photo points, to be checked before flying", waypoints)
        write_tables([drafts[files[2]]], [(_PLAN, rows)], ground.crs)

    _warn_of_risks(height_m, spacing_m, pixel_size_mm)
    route_m = float(shapely.distance(points_m, np.roll(points_m, 1)).sum())
    minutes = (route_m / speed + _STOP_S * len(rows)) / 60
    blur_m = _BLUR_PX * pixel_size_mm / 1000
    return FlightPlan(
        files=files,
        photos=len(rows),
        camera=camera,
        height_m=height_m,
        pixel_mm=pixel_size_mm,
        shutter_s=blur_m / _HOVER_DRIFT_M_S,
        moving_shutter_s=blur_m / speed,
        route_m=route_m,
        minutes=minutes,
        batteries=ceil(minutes / _BATTERY_MINUTES),
        missed_focus_m=sqrt(2) * spacing_m,
        limits=[NOT_A_MISSION],
    )


def _camera(photo: StrPath | None, focal_length_mm: float | None, width_px: int | None) -> tuple[float, str]:
    """Return the focal length in pixels, and the camera in words."""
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
