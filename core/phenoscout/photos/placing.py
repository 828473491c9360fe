"""Each photo gets its place and its pixel size from its tags, or else the reason why it can't be used."""

import datetime
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
import shapely

from phenoscout.cameras.optics import AGREEMENT, Optics, focal_px
from phenoscout.crops.crop import Crop
from phenoscout.errors import (
    HeightWarning,
    PictureError,
    SettingError,
    SkippedInputWarning,
    TableError,
    listed,
    require_range,
    warn,
)
from phenoscout.ground import WGS84, reprojected
from phenoscout.leaves.quality import COARSEST_DETAIL_MM
from phenoscout.photos.photo import Photo
from phenoscout.raster.dsm import Dsm, HeightUnit
from phenoscout.raster.file import RasterFile
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.points import read_points
from phenoscout.vector.tables import TABLE_SUFFIXES

MAX_TILT_DEG = 15
_MIN_HEIGHT_M = 0.2
_FAR_FINER = 1.3
_MIN_SIDE_PX = 128
_NAME_COLUMNS = ("picture", "photo", "file", "filename", "image", "name")


@dataclass(frozen=True, kw_only=True)
class Rig:
    """These options say what the photos' tags don't, under the names that `measure_photos` gives them."""

    crop: Crop
    height_m: float | None
    crop_height_m: float | None = None
    focal_length_mm: float | None = None
    pixel_size_mm: float | None = None
    places: Source | None = None
    dem: Path | None = None
    dem_unit: HeightUnit | None = None
    take_off_m: float | None = None

    def __post_init__(self) -> None:
        for option, value, least, most in (
            ("`height_m`", self.height_m, _MIN_HEIGHT_M, 500),
            ("`crop_height_m`", self.crop_height_m, 0, 10),
            ("`focal_length_mm`", self.focal_length_mm, 8, 2000),
            ("`pixel_size_mm`", self.pixel_size_mm, 0.05, 100),
            ("`take_off_m`", self.take_off_m, -1500, 30_000),
        ):
            if value is not None:
                require_range(option, value, least, most)
        if sum(map(bool, (self.height_m, self.pixel_size_mm, self.dem))) > 1:
            raise SettingError(
                "Each of `height_m`, `dem` and `pixel_size_mm` sets the scale. Give one of them."
            )
        if self.take_off_m is not None and not self.dem:
            raise SettingError("`take_off_m` is a level in the terrain model. Give `dem`.")

    def place(self, folder: Path, paths: Sequence[Path]) -> list[Photo]:
        """Read every photo's tags, and place and scale it."""
        photos = [Photo.read(number, path, folder) for number, path in enumerate(paths, 1)]
        column, listed_heights_m = _take_places(photos, self.places) if self.places else (None, {})
        ground_m = (
            self._ground_above_take_off_m(photos) if self.dem else dict.fromkeys(range(len(photos) + 1), 0.0)
        )
        for photo in photos:
            if optics := photo.optics:
                self._scale(photo, optics, listed_heights_m.get(photo.number), ground_m.get(photo.number))
        by_table = [photo for photo in photos if photo.number in listed_heights_m and photo.pixel_mm]
        if by_table and not self.pixel_size_mm and all("too_high" in photo.flags for photo in by_table):
            raise TableError(
                f"The column '{column}' of `places` puts the camera {min(listed_heights_m.values()):g} m or "
                "more above the crop, from where no photo counts. If it is an altitude, rename it, and give "
                "`height_m`."
            )
        return photos

    def _scale(self, photo: Photo, optics: Optics, listed_m: float | None, ground_m: float | None) -> None:
        """Give a photo its height, its pixel size, and the flags that follow from its tags."""
        lens_px = optics.focal_px
        if self.focal_length_mm:
            lens_px = focal_px(self.focal_length_mm, optics.columns, optics.rows)
        stated_m = None
        if self.pixel_size_mm:
            stated_m = lens_px and lens_px * self.pixel_size_mm / 1000
        elif given_m := listed_m or self.height_m:
            stated_m = given_m - (self.crop_height_m or 0)
        recorded_m = None
        if optics.height_m is not None and ground_m is not None:
            crop_m = self.crop.height_m if self.crop_height_m is None else self.crop_height_m
            recorded_m = optics.height_m - ground_m - crop_m
        # A scale that is too fine hides the spots, so of a laser and another source the higher counts.
        heights_m = [recorded_m if stated_m is None else stated_m, optics.range_m]
        possible_m = [height for height in heights_m if height and height >= _MIN_HEIGHT_M]
        photo.height_m = max(possible_m, default=None)
        photo.pixel_mm = self.pixel_size_mm
        if photo.height_m and lens_px and not (self.pixel_size_mm and photo.height_m == stated_m):
            photo.pixel_mm = 1000 * photo.height_m / lens_px
        doubts = {
            "laser": possible_m and max(possible_m) > AGREEMENT * min(possible_m),
            "record": stated_m and not optics.range_m and (recorded_m or 0) > _FAR_FINER * stated_m,
            "lens": optics.is_lens_in_doubt and not (self.focal_length_mm or self.pixel_size_mm),
        }
        photo.doubts = [doubt for doubt, is_raised in doubts.items() if is_raised]
        faults = {
            "untagged": photo.degrees is None,
            "no_height": not (photo.pixel_mm or photo.height_m),
            "no_lens": not (photo.pixel_mm or lens_px),
            "oblique": (optics.tilt_deg or 0) > MAX_TILT_DEG,
            "too_high": (photo.pixel_mm or 0) > COARSEST_DETAIL_MM,
            "too_small": min(optics.columns, optics.rows) < _MIN_SIDE_PX,
            "no_colour": not optics.has_colour,
        }
        photo.flags = [fault for fault, is_raised in faults.items() if is_raised]

    def _ground_above_take_off_m(self, photos: Sequence[Photo]) -> dict[int, float]:
        """Return the ground's height over the take-off point, for each photo on the terrain model."""
        placed = sorted(
            (p for p in photos if p.degrees), key=lambda photo: photo.time or datetime.datetime.max
        )
        if not (placed and self.dem):
            return {}
        with closing(RasterFile(self.dem)) as file:
            grid = file.grid
            terrain = Dsm(file, grid, self.dem_unit)
            points = reprojected(np.array([photo.degrees for photo in placed]), WGS84, grid.crs)
            levels_m = {
                photo.number: terrain.height_at(point) for photo, point in zip(placed, points, strict=True)
            }
        known_m = {number: level for number, level in levels_m.items() if np.isfinite(level)}
        if not known_m:
            raise PictureError(
                f"{self.dem} covers none of the photos. Give the field's terrain, and check its CRS."
            )
        if self.take_off_m is not None:
            return {number: level - self.take_off_m for number, level in known_m.items()}
        take_off_m = next(iter(known_m.values()))
        warn(
            f"The drone is taken to have started at {take_off_m:.1f} m, the level under its first photo. "
            "If it didn't, give its level in the terrain model as `take_off_m`.",
            HeightWarning,
        )
        return {number: level - take_off_m for number, level in known_m.items()}


def _take_places(photos: Sequence[Photo], source: Source) -> tuple[str | None, dict[int, float]]:
    """Put each photo where a table or layer says. Return its column of heights, and those by number."""
    is_table = source.path.suffix.lower() in TABLE_SUFFIXES
    features = read_points(source, *_NAME_COLUMNS) if is_table else read_features(source, "point")
    table = features.as_table()
    names = table.columns[table.require(*_NAME_COLUMNS)]
    height_column = table.find("height_m", "height")
    heights_m = table.numbers(height_column, _MIN_HEIGHT_M, 500) if height_column else [None] * len(names)
    by_name: dict[str, list[Photo]] = {}
    for photo in photos:
        for key in {photo.name, photo.path.name, photo.path.stem}:
            by_name.setdefault(key.casefold(), []).append(photo)
    listed_m = {}
    rows_of: dict[int, int] = {}
    unmatched = []
    points = shapely.centroid(features.to_crs(WGS84, "the Earth").shapes)
    for row, (name, point, height_m) in enumerate(zip(names, points, heights_m, strict=True)):
        path = PureWindowsPath(name.casefold())
        found = by_name.get(path.as_posix()) or by_name.get(path.name, [])
        if len(found) > 1:
            raise table.error(row, f"{len(found)} photos are called {name}. Name it with its subfolder")
        if not found:
            unmatched.append(name)
            continue
        if rows_of.setdefault(found[0].number, row) != row:
            raise table.error(row, f"{name} is listed twice")
        if not point.is_empty:
            found[0].degrees = point
        if height_m:
            listed_m[found[0].number] = height_m
    if not rows_of:
        raise TableError(f"{source.path} names none of the photos. It has {listed(names, 3)}.")
    if unmatched:
        warn(
            f"{source.path} names photos that aren't in the folder: {listed(unmatched)}.", SkippedInputWarning
        )
    return height_column, listed_m
