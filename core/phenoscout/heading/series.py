"""A series holds the frames of one camera or plot."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import PictureError
from phenoscout.heading.windows import ScaledPicture


def _no_picture(scale: float) -> ScaledPicture:
    raise PictureError("A row of a table of counts has no picture.")


@dataclass
class Frame:
    """A frame is one picture of a series, or one row of a table of counts.

    `key` stands for its pixels in the cache, and `read` returns them at a scale. `skipped` is the reason
    why it can't be used, if there is one. Of panicles it keeps the `traces`, and which one `is_false`.
    `views` has its share of each of the model's views.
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
    traces: NDArray[np.float16] | None = None
    is_false: NDArray[np.bool_] | None = None
    views: Sequence[float] = ()


@dataclass
class Series:
    """A series holds the frames of one camera or plot.

    `place` is the median longitude and latitude in the pictures' EXIF. The series of one `plot` in a camera's
    frames has its `region`, any window and stride of its own, and `flags` if the camera moved. The times of
    one that `is_timed_by_count` follow from its frames' numbers.
    """

    name: str
    frames: list[Frame] = field(default_factory=list)
    place: tuple[float, float] | None = None
    other_files: int = 0
    plot: str | None = None
    region: shapely.Geometry | None = None
    sizes_px: tuple[int | None, int | None] = (None, None)
    flags: Sequence[str] = ()
    is_timed_by_count: bool = False

    @property
    def label(self) -> str:
        """Return what messages and charts call the series."""
        return f"{self.name}: {self.plot}" if self.plot else self.name

    @property
    def usable(self) -> list[tuple[datetime.datetime, Frame]]:
        """Return (time, frame) for each frame that has a time and is not skipped, earliest first."""
        timed = [(frame.time, frame) for frame in self.frames if frame.time and not frame.skipped]
        return sorted(timed, key=lambda pair: pair[0])


def chart_names(all_series: Sequence[Series]) -> list[str]:
    """Return the name of the chart of all series, and then that of each one's."""
    safe = (re.sub(r"\W+", "-", series.label).strip("-")[:40] for series in all_series)
    return ["all", *(f"{number}-{name}" for number, name in enumerate(safe, 1))]
