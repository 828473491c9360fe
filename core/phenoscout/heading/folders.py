"""Gathers the dated pictures of each camera or plot from folders into a series."""

import datetime
import filecmp
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from phenoscout.cameras import videos
from phenoscout.cameras.pictures import Header, files_under, read_header, read_pixels
from phenoscout.cameras.times import TimeSource, hours_from_utc, one_season, settle_times, unix_time
from phenoscout.errors import AmbiguousInputWarning, DateWarning, PictureError, listed, warn
from phenoscout.heading.cache import Cache
from phenoscout.heading.series import Frame, Series
from phenoscout.heading.video_series import video_frames
from phenoscout.heading.windows import ScaledPicture
from phenoscout.outputs import file_key
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.vector.tables import id_key, natural_order

_FIRST_FRAMES = 25
"""The commonest size among this many first frames is the camera's. Later frames can't change it."""
_DAYLIGHT_FRAMES = 96
_CLEAR_ZONES = range(-8, 13)
_LARGEST_THUMBNAIL = 0.75
"""A thumbnail's long side is at most this share of its original's."""
_MAX_SHRUNK = 2
"""A warning is given if pictures are shrunk by more than this factor."""


_Dated = tuple[datetime.datetime, Frame, Path, Header]


@dataclass(frozen=True)
class Clock:
    """This says where the frames' times come from, and whether those of `all_seasons` are kept."""

    source: TimeSource | None = None
    video: videos.Timing = field(default_factory=videos.Timing)
    all_seasons: bool = False


def is_video(path: Path) -> bool:
    """Return whether a path is that of a video."""
    return path.suffix.lower() in videos.SUFFIXES and path.is_file()


def read_folders(
    folders: Sequence[Path], each_subfolder: bool, clock: Clock, cache: Cache, progress: ProgressCallback
) -> list[Series]:
    """Read a series from each folder or video, or from each subfolder, and name it after that."""
    for folder in folders:
        if not (folder.is_dir() or is_video(folder)):
            raise PictureError(f"{folder} is not a folder. Give one folder of pictures for each camera.")
    if each_subfolder:
        parents = folders
        folders = [sub for top in parents for sub in sorted(top.glob("[!.]*")) if sub.is_dir()]
        if not folders:
            raise PictureError(f"{listed(parents)} has no subfolders. Leave out `each_subfolder=True`.")
    whole = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (links keep their name)
    names = [path.stem if is_video(path) else path.name for path in whole]
    if repeated := [name for name, count in Counter(map(id_key, names)).items() if count > 1]:
        raise PictureError(f"Two folders are called {listed(repeated)}. Give each its camera's own name.")
    return [_read(name, folder, clock, cache, progress) for name, folder in zip(names, folders, strict=True)]


def _read(name: str, folder: Path, clock: Clock, cache: Cache, progress: ProgressCallback) -> Series:
    """Read one camera's series from its pictures' headers, and mark the frames that can't be used.

    Videos are read only where there are no pictures.
    """
    paths, others = ([], [folder]) if is_video(folder) else files_under(folder)
    if not paths and (films := sorted(filter(is_video, others), key=lambda path: natural_order(str(path)))):
        frames = video_frames(films, folder.parent if is_video(folder) else folder, clock.video)
        return Series(name, frames, other_files=len(others) - len(films), is_timed_by_count=True)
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
    times = settle_times(name, names, taken, clock.source, _hours_from_utc(name, readable, clock, cache))
    if not clock.all_seasons:
        times = one_season(name, times)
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


def _hours_from_utc(
    name: str, readable: Sequence[tuple[Frame, Path, Header]], clock: Clock, cache: Cache
) -> int:
    """Return the camera's time zone, from the daylight in the pictures that only a Unix time dates."""
    untagged = [
        (frame, path) for frame, path, header in readable if clock.source == "name" or not header.taken
    ]
    stamped = [(time, frame, path) for frame, path in untagged if (time := unix_time(frame.name))]
    stamped.sort(key=lambda row: row[0].time())
    daylight = []
    for time, frame, path in stamped[:: len(stamped) // _DAYLIGHT_FRAMES + 1]:
        with suppress(PictureError):
            chroma = cache.get_or_compute(["chroma", frame.key], partial(_chroma, path))
            daylight.append((time, chroma))
    hours = hours_from_utc(daylight)
    if hours not in _CLEAR_ZONES:
        warn(
            f"{name}: its Unix times are taken to be of UTC{hours:+d}. That is near the date line, so every "
            "day may be one off. Check a frame's time, or name the pictures as 201308220804.jpg.",
            DateWarning,
        )
    return hours


def _chroma(path: Path) -> float:
    """Return how much colour a picture has. One by night has little, also with infrared light."""
    return float(np.ptp(read_pixels(path, 0.125), axis=2).mean())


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
