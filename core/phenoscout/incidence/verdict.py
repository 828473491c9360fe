"""The verdict says whether the whole field is over the threshold, or how many leaves would tell."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax, xlog1py, xlogy

from phenoscout.incidence.shares import Mask, Numbers

Advice = Literal["spray", "wait", "count"]

CERTAINTY = 0.975
"""This is the certainty that goes with one end of a 95 % interval."""
NEAR_ENOUGH = 0.8
"""A field that is surely at this share of the threshold, and may be over it, is sprayed.

No count could tell it from the threshold, and it gets there in two or three days.
"""
FEWEST_LEAVES = 500
_LEAVES = (FEWEST_LEAVES, 700, 1000, 1500, 2000)
_SETTLED = 2 / 3
"""The leaves that are asked for would settle the verdict this often."""
_TRIALS = 100


@dataclass(frozen=True)
class Verdict:
    """A verdict has the field's incidence with its 95 % interval, and what to do at this threshold.

    If that is to `count`, `leaves_to_count` would probably settle it.
    """

    di_pct: float | None
    di_low_pct: float | None
    di_high_pct: float | None
    threshold_pct: float | None
    verdict: Advice
    leaves_to_count: int | None = None

    @classmethod
    def of(
        cls, draws_pct: Numbers, threshold_pct: float, *, is_covered: bool = True, leaf_worth: float = 1
    ) -> "Verdict":
        """Judge draws of a field's incidence. Unless the points cover the field, it is never told to wait.

        Each leaf that is counted from now on tells as much as `leaf_worth` leaves from all over the field.
        """
        median, low, high = np.quantile(draws_pct, [0.5, 0.025, 0.975]).tolist()
        may_wait, must_spray = _is_sure(np.full(len(draws_pct), 1 / len(draws_pct)), draws_pct, threshold_pct)
        if may_wait and is_covered:
            return cls(median, low, high, threshold_pct, "wait")
        if must_spray and not may_wait:
            return cls(median, low, high, threshold_pct, "spray")
        return cls(
            median, low, high, threshold_pct, "count", _leaves_to_settle(draws_pct, threshold_pct, leaf_worth)
        )

    @classmethod
    def unknown(cls, threshold_pct: float | None) -> "Verdict":
        """Return the verdict on a field whose incidence nothing tells."""
        return cls(None, None, None, threshold_pct, "count", FEWEST_LEAVES)

    def __str__(self) -> str:
        if self.di_pct is None:
            return f"Nothing tells how much of the field is diseased: count {self.leaves_to_count:,} leaves"
        figures = f"{self.di_pct:.1f} % ({self.di_low_pct:.1f} to {self.di_high_pct:.1f})"
        how_many = f" {self.leaves_to_count:,} leaves" if self.leaves_to_count else ""
        return f"{figures}, threshold {self.threshold_pct:g} %: {self.verdict}{how_many}"


def _is_sure(weights: Numbers, draws_pct: Numbers, threshold_pct: float) -> tuple[Mask, Mask]:
    """Return, for each row of weights, whether the field is surely under the threshold, or surely near it."""
    under = weights @ (draws_pct < threshold_pct)
    near = weights @ (draws_pct >= NEAR_ENOUGH * threshold_pct)
    return under >= CERTAINTY, near >= CERTAINTY


def _leaves_to_settle(draws_pct: Numbers, threshold_pct: float, leaf_worth: float) -> int:
    """Return the fewest leaves that would probably settle the verdict, by trying counts on the draws."""
    shares = (draws_pct / 100).clip(1e-6, 1 - 1e-6)
    truths = np.quantile(shares, (np.arange(_TRIALS) + 0.5) / _TRIALS)
    for leaves in _LEAVES:
        worth = round(leaves * leaf_worth)
        diseased = np.random.default_rng(0).binomial(worth, truths)[:, None]
        weights = softmax(xlogy(diseased, shares) + xlog1py(worth - diseased, -shares), axis=1)
        if np.logical_or(*_is_sure(weights, draws_pct, threshold_pct)).mean() >= _SETTLED:
            break
    return leaves
