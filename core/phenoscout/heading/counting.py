"""Counts the flowering windows of each frame. One bad frame never ends a run."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from phenoscout.cameras.boxes import Boxes
from phenoscout.errors import PictureError
from phenoscout.heading.cache import Cache
from phenoscout.heading.series import Frame
from phenoscout.heading.windows import Shot, Sliding

if TYPE_CHECKING:
    from phenoscout.models.flower_model import FlowerModel

SKIPS = {
    "damaged": "damaged or half written",
    "no_time": "with no time in EXIF or the name (such as 201308220804.jpg)",
    "clock_reset": "from a reset clock",
    "times_differ": "whose EXIF and name give different days (see --time-source)",
    "other_season": "months away from the rest",
    "duplicate": "repeated",
    "other_shape": "of another shape, or far smaller",
    "night": "dark, or without colour",
    "blank": "blank",
    "too_small": "smaller than the window (see --window)",
    "not_covered": "in which the plot is not wholly shown",
    "no_count": "with no count",
}
_DARK, _GREY, _FLAT = 45, 3, 4
"""Of 255: the brightest hundredth of a night frame, the colour of an infrared one, the spread of fog."""


@dataclass(frozen=True)
class Counter:
    """A model, with a camera's settings."""

    model: "FlowerModel"
    sliding: Sliding
    threshold: float

    def shoot(self, frame: Frame) -> Shot:
        """The frame, no larger than the model needs it."""
        assert frame.read
        return frame.read(self.sliding.scale_for(self.model.side_px))

    def detect(self, shot: Shot) -> tuple[Boxes, int]:
        """The flowering windows, and the number of all."""
        boxes, windows = shot.windows(self.sliding)
        return boxes[self.model.chances(windows) >= self.threshold], len(boxes)

    def count(self, frame: Frame, cache: Cache) -> str | None:
        """Fill in the frame's count, or why it has none. Return a hash of the pixels that were counted."""
        settings = (self.model.fingerprint, self.sliding.window_px, self.sliding.stride_px, self.threshold)
        try:
            answer = cache.remember(["count", frame.key, *settings], partial(self._answer, frame))
        except PictureError:
            # Not remembered: a file that is locked or still being copied may be fine next time.
            answer = {"skipped": "damaged"}
        frame.count, frame.windows, frame.skipped = map(answer.get, ("count", "windows", "skipped"))
        return answer.get("digest")  # type: ignore[no-any-return]

    def _answer(self, frame: Frame) -> dict[str, Any]:
        if reason := unfit(shot := self.shoot(frame)):
            return {"skipped": reason}
        boxes, windows = self.detect(shot)
        digest = hashlib.sha256(shot.pixels.tobytes()).hexdigest()
        return (
            {"count": len(boxes), "windows": windows, "digest": digest}
            if windows
            else {"skipped": "too_small"}
        )


def unfit(shot: Shot) -> str | None:
    """Why no flower could be seen in a picture. It must not count as a picture without flowers."""
    if shot.inside is not None:
        return None if shot.inside.any() else "not_covered"
    sample = shot.pixels[::4, ::4].reshape(-1, 3)
    brightest = sample.max(axis=1)
    if np.percentile(brightest, 99) < _DARK:
        return "night"
    if brightest.std() < _FLAT:
        return "blank"
    return "night" if np.percentile(brightest - sample.min(axis=1), 90) < _GREY else None
