"""Reads what a photo's tags say of its lens, height and direction."""

from dataclasses import dataclass
from math import acos, cos, degrees, hypot, radians
from pathlib import Path

from phenoscout.cameras.pictures import opened
from phenoscout.cameras.tags import Tags

AGREEMENT = 1.15
"""Two sources of a photo's scale agree if they are within this factor of each other."""
_FILM_DIAGONAL_MM = 43.27
_WIDEST_SENSOR = 1.55
"""A picture that is wider than this for its height, such as 16:9, was cut from a sensor of 4:3."""
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_SENSOR_WIDTHS_MM = (4.8, 6.17, 6.4, 7.5, 13.2, 17.3, 22.3, 23.5, 35.9, 43.8)
_GREY_MODES = ("1", "L", "LA", "I", "F")
_ZOOM_IS_IN_THE_LENS = {"apple": True, "dji": False}
"""This says whether a maker's focal length includes the digital zoom."""


@dataclass(frozen=True)
class Optics:
    """These are a photo's size as it is stored, and what its tags say, with None where they don't.

    `focal_px` is the focal length in pixels. `height_m` is above the take-off point, and `range_m` is a
    laser's distance to what the photo shows. `tilt_deg` is the angle from straight down, and `yaw_deg` the
    bearing of the photo's top edge. With `is_lens_in_doubt`, the tags allow for a longer lens too.
    """

    columns: int
    rows: int
    has_colour: bool
    focal_px: float | None
    is_lens_in_doubt: bool
    height_m: float | None
    range_m: float | None
    tilt_deg: float | None
    yaw_deg: float | None


def focal_px(equivalent_mm: float, columns: int, rows: int) -> float:
    """Convert a focal length on 35 mm film to pixels. The equivalence is by the sensor's diagonal."""
    long_px = max(columns, rows)
    short_px = min(columns, rows) if long_px < _WIDEST_SENSOR * min(columns, rows) else 0.75 * long_px
    return equivalent_mm * hypot(long_px, short_px) / _FILM_DIAGONAL_MM


def read_optics(path: Path) -> Optics:
    """Read a photo's tags, without decoding its pixels."""
    with opened(path) as image:
        tags = Tags(image)
        is_grey = image.mode.partition(";")[0] in _GREY_MODES
        columns, rows = image.size
    best_px, *others_px = _focal_lengths_px(tags, columns, rows) or [0.0]
    shortest_px = min([best_px, *others_px])
    do_agree = max([best_px, *others_px]) <= AGREEMENT * shortest_px
    tilt_deg, yaw_deg = _direction_deg(tags)
    is_laser_sure = tags.text("LRFStatus") in ("", "normal")
    return Optics(
        columns=columns,
        rows=rows,
        has_colour=not (is_grey or "infrared" in tags.text("ImageSource")),
        # The shortest lens gives the coarsest pixels, which never pass for better than they are.
        focal_px=(best_px if do_agree else shortest_px) or None,
        is_lens_in_doubt=not do_agree,
        height_m=tags.number("RelativeAltitude", "AboveGroundAltitude"),
        range_m=tags.number("LRFTargetDistance", "AltimeterCalculatedAGL") if is_laser_sure else None,
        tilt_deg=tilt_deg,
        yaw_deg=yaw_deg,
    )


def _direction_deg(tags: Tags) -> tuple[float | None, float | None]:
    """Return the camera's tilt and yaw."""
    if any(tags.number(f"Gimbal{angle}Degree") for angle in ("Pitch", "Roll", "Yaw")):
        pitch_deg = tags.number("GimbalPitchDegree")
        yaw_deg = tags.number("GimbalYawDegree", "FlightYawDegree")
    else:
        # DJI's Mini 2 and 3 write 0 for every angle of the gimbal. These others are Parrot's and Skydio's.
        pitch_deg = tags.number("CameraPitchDegree", "CameraOrientationNED/Pitch")
        yaw_deg = tags.number("CameraYawDegree", "CameraOrientationNED/Yaw", "Yaw", "FlightYawDegree")
    if pitch_deg is not None:
        return abs(pitch_deg + 90), yaw_deg
    # In Pix4D's tags, which senseFly, Wingtra and older Autels write, 0 is straight down.
    if (pitch_deg := tags.number("Pitch")) is not None:
        return degrees(acos(cos(radians(pitch_deg)) * cos(radians(tags.number("Roll") or 0)))), yaw_deg
    return None, yaw_deg


def _focal_lengths_px(tags: Tags, columns: int, rows: int) -> list[float]:
    """Return each focal length that the tags allow, the best first, for the size that the file now has."""
    long_px = max(columns, rows)
    lengths = []
    calibrated_px = tags.number("CalibratedFocalLength")
    if calibrated_px and (centre_px := tags.number("CalibratedOpticalCenterX")):
        lengths.append(calibrated_px * long_px / (2 * centre_px))
    if equivalent_mm := tags.number("FocalLengthIn35mmFilm"):
        lengths.append(focal_px(equivalent_mm, columns, rows))
    elif (length_mm := tags.number("FocalLength")) and (sensor_mm := _sensor_width_mm(tags, long_px)):
        lengths.append(length_mm * long_px / sensor_mm)
    lengths = [length for length in lengths if length > 0]
    zoomed = [length * max(tags.number("DigitalZoomRatio") or 1, 1) for length in lengths]
    is_included = _ZOOM_IS_IN_THE_LENS.get(tags.text("Make"))
    if is_included is None:
        return lengths + zoomed
    return lengths if is_included else zoomed


def _sensor_width_mm(tags: Tags, long_px: int) -> float | None:
    """Return the sensor's width, from its resolution.

    An editor that shrinks a photo may rewrite its size and leave its resolution. So in an edited photo the
    width must be that of a real sensor.
    """
    per_unit = tags.number("FocalPlaneXResolution")
    unit_mm = _MM_PER_RESOLUTION_UNIT.get(int(tags.number("FocalPlaneResolutionUnit") or 2))
    if not (per_unit and unit_mm):
        return None
    taken_px = max(tags.number("ExifImageWidth") or long_px, tags.number("ExifImageHeight") or 0)
    width_mm = taken_px / per_unit * unit_mm
    is_real = any(abs(width_mm / usual_mm - 1) < 0.03 for usual_mm in _SENSOR_WIDTHS_MM)
    may_be_shrunk = tags.text("Software") and taken_px == long_px
    return width_mm if is_real or not may_be_shrunk else None
