"""Scores of pixel classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.labels.options import KINDS

Confusion = NDArray[np.int64]
"""Pixels, with a row for each labelled class and a column for each found one, in `PixelClass` order."""


@dataclass(frozen=True)
class ClassScores:
    """One class's labelled pixels and rates. None is unknown."""

    pixels: int
    recall: float | None
    precision: float | None
    iou: float | None


@dataclass(frozen=True)
class PixelScores:
    """`severity_r2` is over areas that have labelled tissue, and needs labels that cover whole leaves."""

    confusion: list[list[int]]
    classes: dict[str, ClassScores]
    severity_r2: float | None


def confusion_of(true: NDArray[np.integer], found: NDArray[np.integer]) -> Confusion:
    """Pixels with no label (-1) are left out."""
    count = len(PixelClass)
    known = true >= 0
    cells = true[known].astype(np.int64) * count + found[known]
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def score_pixels(areas: Sequence[Confusion]) -> PixelScores:
    """Rates over all the areas' pixels together."""
    each = np.array(areas)
    total = each.sum(axis=0)
    classes = {
        kind: ClassScores(true, _rate(both, true), _rate(both, found), _rate(both, true + found - both))
        for kind, both, true, found in zip(
            KINDS["pixels"],
            *(sums.tolist() for sums in (total.diagonal(), total.sum(1), total.sum(0))),
            strict=True,
        )
    }
    tissue = np.array([each.sum(axis=2), each.sum(axis=1)])[..., [PixelClass.HEALTHY, PixelClass.DISEASED]]
    tissue = tissue[:, (tissue.sum(axis=2) > 0).all(axis=0)]
    severity = tissue[..., 1] / tissue.sum(axis=2)
    mixed = ((severity[0] > 0) & (severity[0] < 1)).sum() >= 3 and severity.std(axis=1).all()
    return PixelScores(total.tolist(), classes, float(np.corrcoef(severity)[0, 1] ** 2) if mixed else None)


def _rate(count: int, total: int) -> float | None:
    return count / total if total else None
