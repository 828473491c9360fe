"""A camera's frames from before heading show what the model mistakes for flowers there.

A detection is dropped if things like it were about as common in those frames as they are later. Flowers are
not, so they are safe even from false alarms that resemble them, as long as they outnumber those.
"""

import datetime
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from phenoscout.heading.detection import Detections
from phenoscout.heading.series import Frame, Series
from phenoscout.models.architectures import DENSE_FEATURES
from phenoscout.models.engines import Floats

_LOOKS = 48
"""A detection's looks are this many fixed mixtures of the network's features."""
TRACE = 3 + _LOOKS
_ALIKE = 0.16
"""Looks that differ by this much count as alike with a weight of 0.6. They have a length of about 1."""
_ELSEWHERE = 0.25
"""To lie a window or more apart counts like this further difference in looks."""
_LEAST_RATIO = 0.4
"""A kind of detection is false if an early frame has this share of a later frame's number of them."""
_LEAST_SEEN = 0.5
_MOST_FRAMES = 200


def traces_of(found: Detections, window_px: int) -> NDArray[np.float16]:
    """Return a row for each panicle, with its chance, its place in windows from the corner, and its looks."""
    if found.features is None:
        return np.zeros((0, TRACE), np.float16)
    directions = found.features / (np.linalg.norm(found.features, axis=1, keepdims=True) + 1e-9)
    return np.column_stack([found.chances, found.boxes[:, :2] / window_px, directions @ _mixtures()]).astype(
        np.float16
    )


def drop_false_alarms(series: Series, until: datetime.date) -> None:
    """Mark the panicles of a series that are like those up to a day without flowers, and count the rest."""
    frames = [(time.date() <= until, frame) for time, frame in series.usable if frame.traces is not None]
    early, later = ([frame for is_early, frame in frames if is_early == kind] for kind in (True, False))
    if not (early and later and any(frame.count for frame in early)):
        return
    early, later = (own[:: -(-len(own) // _MOST_FRAMES)] for own in (early, later))
    known = [np.concatenate([_points(frame) for frame in own]) for own in (early, later)]
    taught = {id(frame) for frame in early}
    for _, frame in frames:
        points = _points(frame)
        if not (len(points) and frame.count):
            continue
        before, after = (_likeness(points, own) for own in known)
        # A frame is no evidence against itself, or the early ones would seem cleaner than later ones are.
        if id(frame) in taught:
            before -= _likeness(points, points)
        frame.is_false = (before >= _LEAST_SEEN) & (before / len(early) >= _LEAST_RATIO * after / len(later))
        frame.count *= float(np.mean(~frame.is_false))


def median_chance(frames: Sequence[Frame]) -> float:
    """Return the median chance of the panicles that count in these frames, or 0 if there are none."""
    chances = [
        frame.traces[slice(None) if frame.is_false is None else ~frame.is_false, 0]
        for frame in frames
        if frame.traces is not None
    ]
    counted = np.concatenate([[], *chances])
    return float(np.median(counted)) if counted.size else 0.0


def _points(frame: Frame) -> Floats:
    return (
        np.zeros((0, TRACE - 1), np.float32)
        if frame.traces is None
        else frame.traces[:, 1:].astype(np.float32)
    )


def _likeness(points: Floats, others: Floats) -> NDArray[np.float64]:
    """Return how many of the others each point is like."""
    apart = np.minimum(cdist(points[:, :2], others[:, :2], "sqeuclidean"), 1)
    squares = cdist(points[:, 2:], others[:, 2:], "sqeuclidean") + _ELSEWHERE**2 * apart
    return np.asarray(np.exp(-0.5 * squares / _ALIKE**2).sum(axis=1))


@cache
def _mixtures() -> NDArray[np.float64]:
    """Return mixtures that keep distances. They are of the old generator, whose numbers never change."""
    return np.random.RandomState(0).normal(0, _LOOKS**-0.5, (DENSE_FEATURES, _LOOKS))
