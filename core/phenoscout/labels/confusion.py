"""Scores pixel classes by a confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.labels.options import KINDS

Confusion = NDArray[np.int64]
"""A confusion matrix counts pixels by labelled class (rows) and found class, in `PixelClass` order."""


@dataclass(frozen=True)
class ClassScores:
    """These are one class's number of labelled pixels and its rates. None means unknown."""

    pixels: int
    recall: float | None
    precision: float | None
    iou: float | None


@dataclass(frozen=True)
class PixelScores:
    """These are a pixel model's confusion matrix and the rates of each class.

    `severity_r2` compares found with labelled severity over the areas that have labelled tissue. It needs
    labels that cover whole leaves.
    """

    confusion: list[list[int]]
    classes: dict[str, ClassScores]
    severity_r2: float | None


def confusion_of(true: NDArray[np.integer], found: NDArray[np.integer]) -> Confusion:
    """Return the confusion matrix of two class maps, leaving out pixels with no label (-1)."""
    count = len(PixelClass)
    known = true >= 0
    cells = true[known].astype(np.int64) * count + found[known]
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def score_pixels(areas: Sequence[Confusion]) -> PixelScores:
    """Score the pixels of all the areas together, from each area's confusion matrix."""
    each = np.array(areas)
    total = each.sum(axis=0)
    classes = {}
    for code, kind in enumerate(KINDS["pixels"]):
        both = int(total[code, code])
        true = int(total[code].sum())
        found = int(total[:, code].sum())
        classes[kind] = ClassScores(
            pixels=true,
            recall=_rate(both, true),
            precision=_rate(both, found),
            iou=_rate(both, true + found - both),
        )
    return PixelScores(total.tolist(), classes, _severity_r2(each))


def _severity_r2(confusions: NDArray[np.int64]) -> float | None:
    """Return the R² of found against labelled severity, if at least three areas are partly diseased."""
    # The axes are labelled or found, area, and class.
    counts = np.array([confusions.sum(axis=2), confusions.sum(axis=1)])
    tissue = counts[..., [PixelClass.HEALTHY, PixelClass.DISEASED]]
    has_tissue = (tissue.sum(axis=2) > 0).all(axis=0)
    tissue = tissue[:, has_tissue]
    severity = tissue[..., 1] / tissue.sum(axis=2)
    is_partly_diseased = (severity[0] > 0) & (severity[0] < 1)
    if is_partly_diseased.sum() < 3 or not severity.std(axis=1).all():
        return None
    return float(np.corrcoef(severity)[0, 1] ** 2)


def _rate(count: int, total: int) -> float | None:
    return count / total if total else None
