"""Gathers the dated pictures of each camera or plot from folders into a series."""

import datetime
import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from phenoscout.cameras.pictures import Header, files_under, read_header, read_pixels
from phenoscout.cameras.times import TimeSource, settle_times
from phenoscout.errors import AmbiguousInputWarning, PictureError, listed, warn
from phenoscout.heading.cache import Cache
from phenoscout.heading.windows import ScaledPicture
from phenoscout.outputs import file_key
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.vector.tables import id_key

_FIRST_FRAMES = 25
"""The commonest size among this many first frames is the camera's. Later frames can't change it."""
_LARGEST_THUMBNAIL = 0.75
"""A thumbnail's long side is at most this share of its original's."""
_MAX_SHRUNK = 2
"""A warning is given if pictures are shrunk by more than this factor."""


def _no_picture(scale: float) -> ScaledPicture:
    raise PictureError("A row of a table of counts has no picture.")


@dataclass
class Frame:
    """A frame is one picture of a series, or one row of a table of counts.

    `key` stands for its pixels in the cache, and `read` returns them at a scale. `skipped` is the reason
    why it can't be used, if there is one.
    """

    name: str
    time: datetime.datetime | None = None
    skipped: str | None = None
    rescaled: bool = False
    count: float | None = None
    windows: int | None = None
    key: str = ""
    read: Callable[[float], ScaledPicture] = field(default=_no_picture)
    path: Path | None = None


@dataclass
class Series:
    """A series holds the frames of one camera or plot.

    `place` is the median longitude and latitude in the pictures' EXIF. The series of one `plot` in a camera's
    frames has its `region`, any window and stride of its own, and `flags` if the camera moved.
    """

    name: str
    frames: list[Frame] = field(default_factory=list)
    place: tuple[float, float] | None = None
    other_files: int = 0
    plot: str | None = None
    region: shapely.Geometry | None = None
    sizes_px: tuple[int | None, int | None] = (None, None)
    flags: Sequence[str] = ()

    @property
    def label(self) -> str:
        """Return what messages and charts call the series."""
        return f"{self.name}: {self.plot}" if self.plot else self.name

    @property
    def usable(self) -> list[tuple[datetime.datetime, Frame]]:
        """Return (time, frame) for each frame that has a time and is not skipped, earliest first."""
        timed = [(frame.time, frame) for frame in self.frames if frame.time and not frame.skipped]
        return sorted(timed, key=lambda pair: pair[0])


_Dated = tuple[datetime.datetime, Frame, Path, Header]


def chart_names(all_series: Sequence[Series]) -> list[str]:
    """Return the name of the chart of all series, and then that of each one's."""
    safe = (re.sub(r"\W+", "-", series.label).strip("-")[:40] for series in all_series)
    return ["all", *(f"{number}-{name}" for number, name in enumerate(safe, 1))]


def read_folders(
    folders: Sequence[Path],
    each_subfolder: bool,
    source: TimeSource | None,
    cache: Cache,
    progress: ProgressCallback,
) -> list[Series]:
    """Read a series from each folder, or from each of their subfolders, and name it after its folder."""
    for folder in folders:
        if not folder.is_dir():
            raise PictureError(f"{folder} is not a folder. Give one folder of pictures for each camera.")
    if each_subfolder:
        parents = folders
        folders = [sub for top in parents for sub in sorted(top.glob("[!.]*")) if sub.is_dir()]
        if not folders:
            raise PictureError(f"{listed(parents)} has no subfolders. Leave out `each_subfolder=True`.")
    names = [Path(os.path.abspath(folder)).name for folder in folders]  # noqa: PTH100 (links keep their name)
    if repeated := [name for name, count in Counter(map(id_key, names)).items() if count > 1]:
        raise PictureError(f"Two folders are called {listed(repeated)}. Give each its camera's own name.")
    return [_read(name, folder, source, cache, progress) for name, folder in zip(names, folders, strict=True)]


def _read(
    name: str, folder: Path, source: TimeSource | None, cache: Cache, progress: ProgressCallback
) -> Series:
    """Read one camera's series from its pictures' headers, and mark the frames that can't be used."""
    paths, others = files_under(folder)
    series = Series(name, other_files=len(others))
    readable = []
    for done, path in enumerate(paths):
        if done % 50 == 0:
            progress(Progress(f"Reading the times of {name}", done, len(paths)))
        frame = Frame(path.relative_to(folder).as_posix())
        series.frames.append(frame)
        try:
            frame.key = file_key(path)
            header = cache.get_or_compute(["header", frame.key], lambda path=path: asdict(read_header(path)))  # type: ignore[misc]
            readable.append((frame, path, Header(**header)))
        except (PictureError, OSError):
            frame.skipped = "damaged"
    names = [frame.name for frame, _, _ in readable]
    taken = [header.taken for _, _, header in readable]
    times = settle_times(name, names, taken, source)
    for (frame, _, _), time in zip(readable, times, strict=True):
        if isinstance(time, str):
            frame.skipped = time
        else:
            frame.time = time
    dated = [(frame.time, frame, path, header) for frame, path, header in readable if frame.time]
    dated.sort(key=lambda row: row[0])
    _skip_thumbnails(dated)
    _skip_copies(dated)
    dated = [(time, frame, path, header) for time, frame, path, header in dated if not frame.skipped]
    if not dated:
        return series
    first_sides = Counter((header.long_px, header.short_px) for *_, header in dated[:_FIRST_FRAMES])
    sides = first_sides.most_common(1)[0][0]
    if larger := sum(header.long_px > _MAX_SHRUNK * sides[0] for *_, header in dated):
        warn(
            f"{name}: {larger:,} pictures are shrunk to the {sides[0]} pixels of its first ones. "
            "If those are thumbnails, move them away.",
            AmbiguousInputWarning,
        )
    for _, frame, path, header in dated:
        scale = sides[0] / header.long_px
        if abs(scale * header.short_px / sides[1] - 1) > 0.02 or scale > 3:
            frame.skipped = "other_shape"
        frame.rescaled = scale != 1 and not frame.skipped
        frame.key = f"{frame.key} {sides}"
        frame.path = path.absolute()
        frame.read = partial(_shot, path.absolute(), sides, scale)
    places = [(header.longitude, header.latitude) for *_, header in dated if header.longitude is not None]
    if places:
        series.place = tuple(np.median(np.array(places), axis=0).tolist())
    return series


def _skip_thumbnails(dated: Sequence[_Dated]) -> None:
    """Mark thumbnails as skipped.

    A size is that of thumbnails if at least half of its pictures have the name or time of a much larger
    one.
    """
    largest: dict[object, int] = defaultdict(int)
    for time, _, path, header in dated:
        for key in (time, (time.date(), path.stem)):
            largest[key] = max(largest[key], header.long_px)
    by_size: dict[tuple[int, int], list[tuple[Frame, bool]]] = defaultdict(list)
    for time, frame, path, header in dated:
        repeats = header.long_px <= _LARGEST_THUMBNAIL * max(largest[time], largest[time.date(), path.stem])
        by_size[header.long_px, header.short_px].append((frame, repeats))
    for frames in by_size.values():
        if 2 * sum(repeats for _, repeats in frames) >= len(frames):
            for frame, _ in frames:
                frame.skipped = "thumbnail"


def _skip_copies(dated: Sequence[_Dated]) -> None:
    """Mark copies of other files as skipped.

    Files of one time and size may still be different pictures, so their bytes are compared.
    """
    seen: dict[object, list[Path]] = defaultdict(list)
    for time, frame, path, _ in dated:
        try:
            alike = seen[time, path.stat().st_size]
            is_copy = any(filecmp.cmp(path, other, shallow=False) for other in alike)
        except OSError:
            frame.skipped = "damaged"
            continue
        if is_copy:
            frame.skipped = frame.skipped or "duplicate"
        else:
            alike.append(path)


def _shot(path: Path, sides_px: tuple[int, int], own_scale: float, scale: float) -> ScaledPicture:
    return ScaledPicture(read_pixels(path, own_scale * scale), sides_px)
