"""Gathers the frames of one camera's time-lapse videos."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from phenoscout.cameras.videos import Timing, read_extent, read_frame
from phenoscout.heading.series import Frame
from phenoscout.heading.windows import ScaledPicture
from phenoscout.outputs import file_key


def video_frames(videos: Sequence[Path], folder: Path, timing: Timing) -> list[Frame]:
    """Return the frames of videos that follow each other in this order, with names from `folder` on."""
    frames: list[Frame] = []
    after = None
    sides_px = read_extent(videos[0])[1]
    for path in videos:
        count, own_sides_px = read_extent(path)
        times = timing.times(path, after)
        name = path.relative_to(folder).as_posix()
        key = file_key(path)
        for number, time in zip(range(count), times, strict=False):
            read = partial(_shot, path.absolute(), number, sides_px)
            skipped = None if own_sides_px == sides_px else "other_shape"
            frames.append(
                Frame(f"{name}, frame {number + 1}", time, skipped, key=f"{key} {number}", read=read)
            )
        after = next(times)
    return frames


def _shot(path: Path, number: int, sides_px: tuple[int, int], scale: float) -> ScaledPicture:
    return ScaledPicture(read_frame(path, number, scale), sides_px)
