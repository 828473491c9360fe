"""A time-lapse video is read frame by frame. Its times come from its start and its interval."""

import datetime
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from phenoscout.cameras.pictures import Pixels, resized
from phenoscout.cameras.times import time_in_name
from phenoscout.errors import PictureError, SettingError, require_range

SUFFIXES = (".avi", ".mp4", ".mov", ".mkv")
MAX_FRAMES = 100_000
_DAY_MINUTES = 24 * 60


@dataclass(frozen=True)
class Timing:
    """This says when a video's frames were taken: from `start`, at an interval, within some `hours`."""

    start: str | None = None
    interval_minutes: float | None = None
    hours: str | None = None

    def __post_init__(self) -> None:
        if self.interval_minutes is not None:
            require_range("`interval_minutes`", self.interval_minutes, 0.1, 7 * _DAY_MINUTES)
        self._daily_hours()

    def times(self, video: Path, after: datetime.datetime | None) -> Iterator[datetime.datetime]:
        """Yield the times of a video's frames. Unless its name has a time, it goes on `after` another."""
        named, has_hour = time_in_name(video.name) or (None, False)
        time = named if has_hour and (after or not self.start) else after or self._given_start()
        if not (time and self.interval_minutes):
            start = "" if time else ", and the first frame's time as `video_start='2026-08-01T08:00'`"
            raise SettingError(
                f"{video} doesn't say when its frames were taken. Give `interval_minutes`{start}."
            )
        opens, closes = self._daily_hours()
        while True:
            yield time
            midnight = datetime.datetime.combine(time.date(), datetime.time())
            time += datetime.timedelta(minutes=self.interval_minutes)
            if self.hours and time > midnight + closes:
                time = midnight + datetime.timedelta(1) + opens

    def _given_start(self) -> datetime.datetime | None:
        if not self.start:
            return None
        time, has_hour = time_in_name(self.start) or (None, False)
        if not has_hour:
            raise SettingError(
                f"`video_start` must be a day and a time, as in 2026-08-01T08:00, not '{self.start}'."
            )
        return time

    def _daily_hours(self) -> tuple[datetime.timedelta, datetime.timedelta]:
        found = re.fullmatch(
            r"(\d\d?)(?::([0-5]\d))?\s*-\s*(\d\d?)(?::([0-5]\d))?", (self.hours or "0-24").strip()
        )
        minutes = [60 * int(found[n]) + int(found[n + 1] or 0) for n in (1, 3)] if found else [1, 0]
        if not minutes[0] <= minutes[1] <= _DAY_MINUTES:
            raise SettingError(
                f"`video_hours` must be each day's first and last time, as in 8-16:30, not '{self.hours}'."
            )
        return datetime.timedelta(minutes=minutes[0]), datetime.timedelta(minutes=minutes[1])


def read_extent(path: Path) -> tuple[int, tuple[int, int]]:
    """Return a video's number of frames, and their long and short side."""
    with _opened(path) as video:
        properties = (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        count, *sides = (int(video.get(name)) for name in properties)
    if min(count, *sides) < 1:
        raise PictureError(f"{path} has no frames, or is cut short. Copy it again.")
    if count > MAX_FRAMES:
        raise PictureError(
            f"{path} has {count:,} frames, over the limit of {MAX_FRAMES:,}. Cut it into parts."
        )
    return count, (max(sides), min(sides))


def read_frame(path: Path, number: int, scale: float) -> Pixels:
    """Read one frame of a video, counted from 0, at `scale` times its size."""
    with _opened(path) as video:
        video.set(cv2.CAP_PROP_POS_FRAMES, number)
        is_read, frame = video.read()
    if not is_read:
        raise PictureError(f"Frame {number + 1} of {path} is damaged or missing.")
    pixels = np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)
    return resized(pixels, *(max(round(side * scale), 1) for side in pixels.shape[1::-1]))


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise PictureError(f"{path} is not a video, or is damaged. Copy it again.")
        yield video
    finally:
        video.release()
