"""Counts the flowers of each frame. One bad frame never ends a run."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.errors import PictureError, WorkerError
from phenoscout.heading.cache import Cache
from phenoscout.heading.detection import Detections, detect
from phenoscout.heading.own_false_alarms import TRACE, traces_of
from phenoscout.heading.series import Frame, Series
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.workers import WorkerContext, Workers

SKIP_REASONS = {
    "damaged": "damaged or half written",
    "no_time": "with no time in EXIF or the name (such as 201308220804.jpg)",
    "clock_reset": "from a reset clock",
    "times_differ": "whose EXIF and name give different days (see `time_source`)",
    "other_season": "months away from the rest",
    "duplicate": "repeated",
    "thumbnail": "of a thumbnail's size",
    "other_shape": "of another shape, or far smaller",
    "night": "dark, or without colour",
    "blank": "blank",
    "too_small": "smaller than the window (see `window_px`)",
    "not_covered": "in which the plot is not wholly shown",
    "no_count": "with no count",
}
"""Each reason for skipping a frame has these words, which follow a number of frames in a message."""
_MIN_IN_VIEW = 0.5
_DARK = 45
"""A frame is dark if the 99th percentile of its brightness is under this, of 255."""
_GREY = 3
"""A frame has no colour, as in infrared, if the 90th percentile of its chroma is under this, of 255."""
_FLAT = 4
"""A frame is blank, as in fog, if the standard deviation of its brightness is under this, of 255."""


@dataclass(frozen=True)
class FlowerCounter:
    """A counter applies a flower model to frames, with one camera's window, stride and threshold."""

    model: FlowerModel
    sliding: SlidingWindow
    threshold: float

    def read(self, frame: Frame) -> ScaledPicture:
        """Read a frame, no larger than the model needs it."""
        return frame.read(self.sliding.scale_for(self.model.side_px))

    def detect(self, shot: ScaledPicture) -> Detections:
        """Return what counts as a flower in a picture."""
        return detect(self.model, shot, self.sliding, self.threshold)

    def cache_key(self, frame: Frame) -> list[object]:
        """Return a frame's key in the cache, which holds all that its count depends on."""
        return [
            "count",
            frame.key,
            self.model.fingerprint,
            self.model.engine,
            self.sliding.window_px,
            self.sliding.stride_px,
            self.sliding.finds_panicles,
            self.threshold,
        ]

    def count(self, frame: Frame) -> dict[str, Any]:
        """Return a frame's count, its windows, a hash of its pixels and its panicles, or why it has none."""
        try:
            shot = self.read(frame)
        except PictureError:
            return {"skipped": "damaged"}
        if reason := skip_reason(shot):
            return {"skipped": reason}
        found = self.detect(shot)
        windows = found.windows
        wanted = len(self.sliding.boxes_in(shot.region)) if shot.region else windows
        if not wanted:
            return {"skipped": "too_small"}
        if windows < _MIN_IN_VIEW * wanted:
            return {"skipped": "not_covered"}
        outcome = {
            # The part of a region that has slipped out of view is taken to be like the rest.
            "count": len(found.boxes) * wanted / windows,
            "windows": wanted,
            "digest": hashlib.sha256(shot.pixels.tobytes()).hexdigest(),
        }
        if self.sliding.finds_panicles:
            outcome["traces"] = base64.b64encode(traces_of(found, self.sliding.window_px).tobytes()).decode()
            outcome["views"] = found.views if self.model.card.settings.get("judges_views") else []
        return outcome


def count_frames(
    counted: Sequence[tuple[Series, FlowerCounter]],
    model_path: Path | None,
    cache: Cache,
    workers: Workers,
    progress: ProgressCallback,
) -> set[tuple[str, str]]:
    """Fill in each frame's count, or why it has none.

    Return the camera and the name of each usable one that was in the cache.
    """
    work = [(time, frame, counter, series) for series, counter in counted for time, frame in series.usable]
    # In the order of time, so that the plots of one mosaic are read together.
    work.sort(key=lambda row: row[0])
    known = [cache.get(counter.cache_key(frame)) for _, frame, counter, _ in work]
    model = counted[0][1].model
    absolute_path = model_path.absolute() if model_path else None
    context = WorkerContext(model, partial(_load_model, absolute_path, model.fingerprint))
    tasks = (
        (frame, counter.sliding, counter.threshold)
        for (_, frame, counter, _), stored in zip(work, known, strict=True)
        if not stored
    )
    fresh = workers.map(_count_frame, context, tasks)
    cached = set()
    last_digests: dict[str, str] = {}
    for done, ((_, frame, counter, series), stored) in enumerate(zip(work, known, strict=True)):
        progress(Progress("Counting", done, len(work)))
        outcome = stored or next(fresh)
        # A file that is locked or still being copied may be fine next time.
        if not stored and outcome.get("skipped") != "damaged":
            cache.store(counter.cache_key(frame), outcome)
        frame.count = outcome.get("count")
        frame.windows = outcome.get("windows")
        frame.skipped = outcome.get("skipped")
        if "traces" in outcome:
            frame.traces = np.frombuffer(base64.b64decode(outcome["traces"]), np.float16).reshape(-1, TRACE)
            frame.views = outcome["views"]
        if digest := outcome.get("digest"):
            # A camera that hangs saves its last picture again and again.
            frame.skipped = "duplicate" if last_digests.get(series.label) == digest else None
            last_digests[series.label] = digest
        if stored and not frame.skipped:
            cached.add((series.name, frame.name))
    return cached


def _load_model(path: Path | None, fingerprint: str, stack: ExitStack, threads: int) -> FlowerModel:
    """Load the flower model in a worker, and refuse one that differs from the job's."""
    model = FlowerModel(path or starter_path("flowers"), threads=threads)
    if model.fingerprint != fingerprint:
        raise WorkerError("A worker has another flower model than this machine. Make them alike.")
    return model


def _count_frame(model: FlowerModel, task: tuple[Frame, SlidingWindow, float]) -> dict[str, Any]:
    """Count one frame in a worker."""
    frame, sliding, threshold = task
    if frame.path and not frame.path.parent.is_dir():
        raise WorkerError(f"{frame.path.parent} can't be reached. Workers must see it at the same path.")
    return FlowerCounter(model, sliding, threshold).count(frame)


def skip_reason(shot: ScaledPicture) -> str | None:
    """Return the reason why no flower could be seen in a picture, or None if it is fit to count.

    An unfit picture must not count as a picture without flowers.
    """
    if shot.inside is not None:
        return None if shot.inside.any() else "not_covered"
    sample = shot.pixels[::4, ::4].reshape(-1, 3)
    brightest = sample.max(axis=1)
    if np.percentile(brightest, 99) < _DARK:
        return "night"
    if brightest.std() < _FLAT:
        return "blank"
    chroma = brightest - sample.min(axis=1)
    return "night" if np.percentile(chroma, 90) < _GREY else None
