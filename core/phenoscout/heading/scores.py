"""Computes precision, recall and F1, by patch or by box."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenoscout.label_formats.boxes import Boxes, overlap_areas

MIN_INTERSECTION_RATIO = 0.5
"""A window is right if at least this share of it lies on one true box."""


@dataclass(frozen=True)
class Scores:
    """Scores hold precision, recall and F1, with the counts behind them.

    `right` of the `detections` are flowers, and `found` of the `flowers` were detected.
    """

    right: int
    detections: int
    found: int
    flowers: int
    precision: float | None
    recall: float | None
    f1: float | None

    @property
    def mistakes(self) -> int:
        """Return the number of false detections and missed flowers."""
        return self.detections - self.right + self.flowers - self.found


def score_patches(truth: Sequence[bool], detected: NDArray[np.bool_]) -> Scores:
    """Score the patches that were detected against the truth. Each patch counts once."""
    hits = int((np.array(truth, bool) & detected).sum())
    return _scores(hits, int(detected.sum()), hits, sum(truth))


def score_boxes(pictures: Iterable[tuple[Boxes, Boxes]]) -> Scores:
    """Score detections, given each picture's true boxes and detected windows.

    A window is right if half of it lies on one box (Desai et al. 2019, Eq. 1). The paper doesn't say how it
    takes recall: here a box is found if it makes a window right.
    """
    totals = np.zeros(4, int)
    for true, windows in pictures:
        areas = (windows[:, 2:] - windows[:, :2]).prod(axis=1, keepdims=True)
        hits = overlap_areas(windows, true) / areas >= MIN_INTERSECTION_RATIO
        totals += (hits.any(axis=1).sum(), len(windows), hits.any(axis=0).sum(), len(true))
    return _scores(*totals.tolist())


def _scores(right: int, detections: int, found: int, flowers: int) -> Scores:
    precision = right / detections if detections else None
    recall = found / flowers if flowers else None
    f1 = 0.0 if flowers else None
    if precision and recall:
        f1 = 2 * precision * recall / (precision + recall)
    return Scores(right, detections, found, flowers, precision, recall, f1)
