"""Counts the flowering windows of each frame. One bad frame never ends a run."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.cameras.boxes import Boxes
from phenoscout.errors import PictureError, WorkerError
from phenoscout.heading.cache import Cache
from phenoscout.heading.series import Frame, Series
from phenoscout.heading.windows import Shot, Sliding
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.workers import WorkerContext, Workers

SKIPS = {
    "damaged": "damaged or half written",
    "no_time": "with no time in EXIF or the name (such as 201308220804.jpg)",
    "clock_reset": "from a reset clock",
    "times_differ": "whose EXIF and name give different days (see --time-source)",
    "other_season": "months away from the rest",
    "duplicate": "repeated",
    "thumbnail": "that are thumbnails",
    "other_shape": "of another shape, or far smaller",
    "night": "dark, or without colour",
    "blank": "blank",
    "too_small": "smaller than the window (see --window)",
    "not_covered": "in which the plot is not wholly shown",
    "no_count": "with no count",
}
_DARK = 45
_GREY = 3
_FLAT = 4
"""Of 255: the brightest hundredth of a night frame, the colour of an infrared one, the spread of fog."""


@dataclass(frozen=True)
class Counter:
    """A model, with a camera's settings."""

    model: FlowerModel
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

    def question(self, frame: Frame) -> list[object]:
        """All that a frame's answer depends on."""
        return [
            "count",
            frame.key,
            self.model.fingerprint,
            self.model.engine,
            self.sliding.window_px,
            self.sliding.stride_px,
            self.threshold,
        ]

    def answer(self, frame: Frame) -> dict[str, Any]:
        """The count and a hash of the pixels that were counted, or why there is none."""
        try:
            shot = self.shoot(frame)
        except PictureError:
            return {"skipped": "damaged"}
        if reason := unfit(shot):
            return {"skipped": reason}
        boxes, windows = self.detect(shot)
        if not windows:
            return {"skipped": "too_small"}
        return {
            "count": len(boxes),
            "windows": windows,
            "digest": hashlib.sha256(shot.pixels.tobytes()).hexdigest(),
        }


def count_frames(
    counted: Sequence[tuple[Series, Counter]],
    model_path: Path | None,
    cache: Cache,
    workers: Workers,
    progress: ProgressCallback,
) -> int:
    """Fill in each frame's count, or why it has none. Return how many usable ones were in the cache."""
    work = [
        (time, frame, counter, series.name) for series, counter in counted for time, frame in series.usable
    ]
    # In the order of time, so that the plots of one mosaic are read together.
    work.sort(key=lambda row: row[0])
    known = [cache.recall(counter.question(frame)) for _, frame, counter, _ in work]
    model = counted[0][1].model
    context = WorkerContext(model, partial(_load, model_path and model_path.absolute(), model.fingerprint))
    tasks = (
        (f, c.sliding, c.threshold) for (_, f, c, _), answer in zip(work, known, strict=True) if not answer
    )
    fresh = workers.map(_answer, context, tasks)
    cached = 0
    last_digests: dict[str, str] = {}
    for done, ((_, frame, counter, name), stored) in enumerate(zip(work, known, strict=True)):
        progress(Progress("Counting", done, len(work)))
        answer = stored or next(fresh)
        # A file that is locked or still being copied may be fine next time.
        if not stored and answer.get("skipped") != "damaged":
            cache.store(counter.question(frame), answer)
        frame.count, frame.windows, frame.skipped = map(answer.get, ("count", "windows", "skipped"))
        if digest := answer.get("digest"):
            # A camera that hangs saves its last picture again and again.
            frame.skipped = "duplicate" if last_digests.get(name) == digest else None
            last_digests[name] = digest
        cached += bool(stored) and not frame.skipped
    return cached


def _load(path: Path | None, fingerprint: str, stack: ExitStack, threads: int) -> FlowerModel:
    if (model := FlowerModel(path or starter_path("flowers"), threads=threads)).fingerprint != fingerprint:
        raise WorkerError("A worker has another flower model than this machine. Make them alike.")
    return model


def _answer(model: FlowerModel, task: tuple[Frame, Sliding, float]) -> dict[str, Any]:
    frame, sliding, threshold = task
    if frame.path and not frame.path.parent.is_dir():
        raise WorkerError(f"{frame.path.parent} can't be reached. Workers must see it at the same path.")
    return Counter(model, sliding, threshold).answer(frame)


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
