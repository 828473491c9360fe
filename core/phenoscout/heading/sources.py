"""Gathers the series of a job from camera folders, or from mosaics and plots."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from phenoscout.errors import PictureError, SettingError, require_choice
from phenoscout.heading.cache import Cache
from phenoscout.heading.folders import Clock, is_video, read_folders
from phenoscout.heading.mosaics import read_mosaics
from phenoscout.heading.regions import read_regions, split_into_regions
from phenoscout.heading.series import Series
from phenoscout.heading.stations import Stations
from phenoscout.outputs import StrPath
from phenoscout.progress import ProgressCallback


@dataclass(frozen=True)
class Sources:
    """Sources are a job's pictures, with the options for reading them.

    `paths` are all folders and videos, or all mosaics.
    """

    paths: Sequence[Path]
    each_subfolder: bool
    clock: Clock
    dates: str | Sequence[str] | None
    bands: str | Sequence[str] | None
    regions: StrPath | None = None

    def __post_init__(self) -> None:
        if self.clock.source:
            require_choice("`time_source`", self.clock.source, ("exif", "name"))
        for path in self.paths:
            if not path.exists():
                raise PictureError(f"There is no file or folder {path}. Check the path.")
        if self.are_mosaics and any(
            p.is_dir() or is_video(p) or p.suffix.lower() in (".jpg", ".jpeg") for p in self.paths
        ):
            raise SettingError("Give one folder of pictures for each camera, or else only orthomosaics.")
        if (self.dates or self.bands) and not self.are_mosaics:
            raise SettingError("`dates` and `bands` are for orthomosaics. Leave them out.")
        if self.regions and (self.are_mosaics or not self.paths):
            raise SettingError("`regions` is for folders of pictures. Mosaics take `cameras`.")

    @property
    def are_mosaics(self) -> bool:
        """Return whether the paths are mosaics. Files other than videos are."""
        return any(path.is_file() and not is_video(path) for path in self.paths)

    def read(
        self,
        stack: ExitStack,
        stations: Stations,
        resolution_mm: float,
        cache: Cache,
        progress: ProgressCallback,
    ) -> tuple[list[Series], float]:
        """Return the series, and the pixel size of mosaics or else 0.

        Mosaics stay open until `stack` is closed.
        """
        if self.are_mosaics:
            return read_mosaics(stack, self.paths, self.dates, stations, self.bands, resolution_mm)
        regions = read_regions(Path(self.regions)) if self.regions else []
        all_series = read_folders(self.paths, self.each_subfolder, self.clock, cache, progress)
        return split_into_regions(all_series, regions, cache, progress) if regions else all_series, 0.0
