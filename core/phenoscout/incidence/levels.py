"""A distribution is held as the chance of each of some fixed levels, and is summed up in an interval."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlog1py, xlogy

from phenoscout.incidence.quadtree import Table
from phenoscout.incidence.shares import Mask, Numbers

SHARES = np.linspace(0, 1, 128) ** 3
"""These are the levels of a share of leaves. They lie closest where the thresholds are."""
_PROBABILITIES = np.array([0.025, 0.05, 0.5, 0.95, 0.975])
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Interval:
    """This holds the median of each estimate, and its 95 % interval from `low` to `high`.

    `at_least` and `at_most` are its one-sided 95 % bounds.
    """

    low: Numbers
    at_least: Numbers
    median: Numbers
    at_most: Numbers
    high: Numbers

    @classmethod
    def exact(cls, values: Numbers) -> "Interval":
        """Return the interval of values that have no error."""
        return cls(*[values] * 5)

    @classmethod
    def of(cls, chances: Table, levels: Numbers, onto: Table | None = None) -> "Interval":
        """Sum up each row of `chances`, after multiplying it by `onto` if that is given."""
        edges = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
        parts = []
        for rows in np.array_split(chances, len(chances) // _ROWS_AT_ONCE + 1):
            own = rows if onto is None else rows @ onto
            sums = own.cumsum(axis=1)
            wanted = _PROBABILITIES[:, None] * sums[:, -1]
            at = np.array([(sums >= part[:, None]).argmax(axis=1) for part in wanted.astype(np.float32)])
            row = np.arange(len(own))
            short = ((sums[row, at] - wanted) / own[row, at]).clip(0, 1)
            parts.append(edges[at + 1] - short * np.diff(edges)[at])
        return cls(*np.hstack(parts))

    def only(self, is_known: Mask) -> "Interval":
        """Return the interval with NaN for all that isn't known."""
        return Interval(*np.where(is_known, self._ends, np.nan))

    def times(self, factor: float) -> "Interval":
        """Return the interval in another unit. A negative factor swaps its ends."""
        return Interval(*np.sort(factor * self._ends, axis=0))

    def plus(self, other: "Interval") -> "Interval":
        """Add another, independent percentage. The distances to the ends add as squares (Zou 2008)."""
        distances = np.hypot(self._ends - self.median, other._ends - other.median)
        signs = np.sign(_PROBABILITIES - 0.5)[:, None]
        return Interval(*(self.median + other.median + signs * distances).clip(0, 100))

    @property
    def _ends(self) -> Numbers:
        return np.array([self.low, self.at_least, self.median, self.at_most, self.high])


def spread_over(values: Numbers, levels: Numbers) -> Table:
    """Return a row for each row of `values`, which shares each of them between its two nearest levels."""
    places = np.interp(values, levels, np.arange(len(levels))).reshape(len(values), -1)
    lower = np.minimum(places.astype(int), len(levels) - 2)
    upper_share = (places - lower).ravel()
    at = (lower + len(levels) * np.arange(len(values))[:, None]).ravel()
    size = len(values) * len(levels)
    sums = np.bincount(at, 1 - upper_share, size) + np.bincount(at + 1, upper_share, size)
    return (sums / places.shape[1]).reshape(len(values), -1).astype(np.float32)


def binomial_likelihood(diseased: Numbers, leaves: Numbers) -> Table:
    """Return the likelihood of each count at each of the `SHARES`. The numbers needn't be whole."""
    pairs, which = np.unique(np.column_stack([diseased, leaves - diseased]), axis=0, return_inverse=True)
    logs = xlogy(pairs[:, :1], SHARES) + xlog1py(pairs[:, 1:].clip(0), -SHARES)
    relative = np.maximum(logs - logs.max(axis=1, keepdims=True), -40)
    return np.asarray(np.exp(relative).astype(np.float32)[which.ravel()])
