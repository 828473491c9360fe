"""Simulates a flight of spot photos over a field with foci, as a drone's camera would save them."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from PIL import ExifTags, Image

from phenoscout.cameras.optics import focal_px
from phenoscout.classes import PixelClass
from phenoscout.errors import require_range
from phenoscout.ground import WGS84, reprojected
from phenoscout.layout import photo_points, square_cells
from phenoscout.simulation.camera import GAMMA, Camera
from phenoscout.simulation.field import Field
from phenoscout.simulation.texture import Floats, noise

PIXEL_MM = 1.0
GPS_ERROR_M = 2.0
"""This is the root mean square distance from a photo's true place to that in its tags."""
HEIGHT_ERROR = 0.15
"""A photo's recorded height is off by up to this share."""
MAX_PHOTOS = 5000
DAY = datetime.datetime(2026, 7, 28, 9)
_DRAWN_MM = 0.8
_CAMERA_WHITE = 0.45
_CAMERA_JPEG = 92
_SEVERITIES_PCT = (0, 0.5, 3)
"""The pool's canopy is drawn healthy, with young spots, and with many."""
_BACKGROUND_PCT = 1
_BACKGROUND_WAVE_M = 150
_CROP_HEIGHT_M = 0.4
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" '
    'drone-dji:RelativeAltitude="{:+.2f}" '
    'drone-dji:GimbalPitchDegree="{:+.2f}" drone-dji:GimbalYawDegree="{:+.2f}"/></rdf:RDF></x:xmpmeta>'
)


@dataclass(frozen=True, kw_only=True)
class Farm:
    """A farm has round foci on a low background. Places are metres from its south-west corner.

    Incidence is `peak_pct` at the centre of a focus, and a tenth of that at its radius.
    """

    width_m: float
    length_m: float
    peak_pct: float
    focus_radius_m: float
    foci: int
    seed: int

    def __post_init__(self) -> None:
        require_range("`width_m`", self.width_m, 5, 2000)
        require_range("`length_m`", self.length_m, 5, 2000)

    @cached_property
    def centres_and_radii_m(self) -> NDArray[np.float64]:
        """Return the x, y and radius of each focus. Those after the first differ in size by up to 43 %."""
        rng = np.random.default_rng([self.seed, 6])
        shares = np.vstack([rng.uniform(0.2, 0.8, 2), rng.random((self.foci - 1, 2))])
        radii_m = self.focus_radius_m * np.append(1, rng.uniform(4 / 7, 10 / 7, self.foci - 1))
        return np.column_stack([shares * (self.width_m, self.length_m), radii_m])

    def incidence_pct(self, places_m: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the true share of diseased leaves at each place."""
        x, y = places_m.T.astype(np.float32)
        spared = 1 - bool(self.peak_pct) * _BACKGROUND_PCT / 100 * np.exp(
            0.5 * noise(x, y, _BACKGROUND_WAVE_M, self.seed)
        )
        for *centre, radius_m in self.centres_and_radii_m:
            spared = spared * (
                1 - self.peak_pct / 100 * 10 ** -np.square(np.hypot(*(places_m - centre).T) / radius_m)
            )
        return np.asarray(100 * (1 - spared), float)

    def photo_places_m(
        self, crs: pyproj.CRS, corner: tuple[float, float], spacing_m: float
    ) -> NDArray[np.float64]:
        """Return the true place of each photo in flying order, for the field with this corner on the map."""
        require_range("`photos_m`", spacing_m, 2, 1000)
        require_range("The number of photos", self.width_m * self.length_m / spacing_m**2, 0, MAX_PHOTOS)
        outline = shapely.box(*corner, corner[0] + self.width_m, corner[1] + self.length_m)
        layout = square_cells(outline, crs, spacing_m, None)
        points = layout.frame.to_map(photo_points(layout, layout.frame.to_metres(outline), spacing_m))
        return np.asarray(shapely.get_coordinates(points) - corner)


class Pool:
    """A pool is one square of canopy, drawn at each level of disease, from which every photo is put together.

    Drawing is slow, and this gives each photo its own leaves, and its own draw of which are diseased.
    """

    def __init__(self, canopy: Field, side_px: int) -> None:
        self.side_px = side_px
        drawn_px = round(side_px * PIXEL_MM / _DRAWN_MM)
        self._pictures = []
        self._has_spots = []
        for severity_pct in _SEVERITIES_PCT:
            # The window lies inside a larger field, so that plants reach in from all round.
            even = replace(canopy, width_m=10, length_m=10, severity_pct=severity_pct, focus_radius_m=10_000)
            canvas = even.draw(2000, 2000, (drawn_px, drawn_px), _DRAWN_MM)
            light, glint = canvas.illumination()
            scene = canvas.reflectance * light[..., None] + glint[..., None]
            small = cv2.resize(scene, (side_px, side_px), interpolation=cv2.INTER_AREA)
            self._pictures.append((np.maximum(small, 0) / _CAMERA_WHITE) ** np.float32(1 / GAMMA))
            ids, numbered = np.unique(canvas.leaf_ids, return_inverse=True)
            self._has_spots.append(
                (ids > 0) & (np.bincount(numbered[canvas.classes == PixelClass.DISEASED], None, len(ids)) > 0)
            )
        self._leaves = cv2.resize(
            numbered.astype(np.int32), (side_px, side_px), interpolation=cv2.INTER_NEAREST_EXACT
        )

    def scene(self, incidence_pct: float, side_px: int, rng: np.random.Generator) -> Floats:
        """Return a random window, turned at random, in which each leaf is diseased with this chance."""
        top, left = rng.integers(0, self.side_px - side_px + 1, 2)
        window = np.s_[top : top + side_px, left : left + side_px]
        is_diseased, is_far_on = rng.random((2, len(self._has_spots[0]))) < incidence_pct / 100
        # A leaf whose young spots all lie hidden takes the next level, so that it shows some.
        levels = is_diseased * np.where(is_far_on | ~self._has_spots[1], 2, 1)
        scene = np.choose(
            levels[self._leaves[window]][..., None], [picture[window] for picture in self._pictures]
        )
        return np.ascontiguousarray(np.rot90(scene[:: rng.choice([-1, 1])], int(rng.integers(4))))


def tagged_places(
    places: NDArray[np.float64], crs: pyproj.CRS, rng: np.random.Generator
) -> Iterator[shapely.Point]:
    """Yield the place in WGS 84 that a GPS would give for each of these on the map."""
    yield from reprojected(
        shapely.points(places + rng.normal(0, GPS_ERROR_M / np.sqrt(2), places.shape)), crs, WGS84
    )


def save_photo(
    path: Path,
    pixels: NDArray[np.uint8],
    place: shapely.Point,
    number: int,
    pixel_mm: float,
    tilt_deg: float = 0,
    start: datetime.datetime = DAY,
) -> None:
    """Save a JPEG with halved colour, and with a DJI drone's tags for this pixel size."""
    rows, columns = pixels.shape[:2]
    # The lens is the one that gives a pixel of 1 mm from about 10 m.
    lens_mm = round(10_000 / focal_px(1, columns, rows))
    exif = Image.Exif()
    shot = exif.get_ifd(ExifTags.IFD.Exif)
    shot[ExifTags.Base.FocalLengthIn35mmFilm] = lens_mm
    shot[ExifTags.Base.DateTimeOriginal] = (
        f"{start + datetime.timedelta(seconds=9 * number):%Y:%m:%d %H:%M:%S}"
    )
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    for tag, angle, sides in (
        (ExifTags.GPS.GPSLatitude, place.y, "NS"),
        (ExifTags.GPS.GPSLongitude, place.x, "EW"),
    ):
        minutes, seconds = divmod(3600 * abs(angle), 60)
        gps[tag] = (*divmod(minutes, 60), round(seconds, 5))
        gps[tag - 1] = sides[angle < 0]
    height_m = focal_px(lens_mm, columns, rows) * pixel_mm / 1000 + _CROP_HEIGHT_M
    xmp = _XMP.format(height_m, tilt_deg - 90, 0).encode()
    Image.fromarray(pixels).save(path, "JPEG", quality=_CAMERA_JPEG, subsampling=2, exif=exif, xmp=xmp)


def as_taken(scene: Floats, camera: Camera | None, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return a scene as a sensor gives it, with a little noise and any other faults of the `camera`."""
    picture = (camera or Camera(noise=0.004)).photograph(scene, rng)
    return np.asarray((255 * picture + 0.5).clip(0, 255), np.uint8)
