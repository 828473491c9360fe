"""The scout is sent to few places, and to those that tell most."""

import numpy as np

from phenoscout.incidence.levels import Interval
from phenoscout.incidence.pattern import Grid
from phenoscout.incidence.shares import Indices, Mask, Numbers

_AIMS = (4, 0, 1.5, 0.5, 0)
"""In turn, the counts go where incidence is so many times the threshold.

Diseased ground tells how many leaves the camera misses, and clean ground how many it flags falsely.
"""
_CROWDING = 0.1
_VAGUENESS = 0.25


def aims_for(estimate_pct: Interval, threshold_pct: float) -> Numbers:
    """Return how badly each cell suits each of the aims. A count tells more where the signal is sure."""
    low, median, high = np.sqrt(np.array([estimate_pct.low, estimate_pct.median, estimate_pct.high]) / 100)
    aims = np.sqrt(np.array(_AIMS)[:, None] * threshold_pct / 100)
    return np.asarray(np.abs(median - aims) + _VAGUENESS * (high - low))


def aims_in_doubt(estimate_pct: Interval, threshold_pct: float) -> Numbers:
    """Return the same for a later round. It goes to ground that is sprayed, but probably needn't be."""
    is_clearable = (estimate_pct.median < threshold_pct / 2) & (estimate_pct.high >= threshold_pct)
    return np.where(is_clearable, 0, _CROWDING / 2)[None]


def aims_over(values: Numbers) -> Numbers:
    """Return the same for values of which nothing is known yet. The counts then span their range."""
    aims = np.nanquantile(values, [0.01, 0.99, 0.5, 0.1, 0.9])[:, None]
    return np.asarray(0.3 * np.abs(values - aims) / (np.ptp(aims) or 1))


def cells_to_count(grid: Grid, misfits: Numbers, count: int, is_counted: Mask) -> Indices:
    """Choose up to `count` open cells that suit the aims in turn, and keep apart from all other counts.

    A cell whose misfit is NaN is unknown, and is chosen only to keep apart.
    """
    centres_m = grid.centres_m
    is_free = (grid.areas > 0) & ~is_counted
    apart_m = np.sqrt(grid.side_m**2 * len(centres_m) / (count + is_counted.sum() + 1))
    nearest_m = np.minimum(grid.distances_m(np.flatnonzero(is_counted)), apart_m)
    # A sliver at the field's edge has few plants, and they aren't typical.
    costs = np.nan_to_num(misfits, nan=0.5) + (grid.areas < grid.areas.max() / 2)
    chosen = []
    for turn in range(min(count, int(is_free.sum()))):
        cost = costs[turn % len(costs)] + _CROWDING * np.square(1 - nearest_m / apart_m)
        chosen.append(cell := np.where(is_free, cost.round(6), np.inf).argmin())
        is_free[cell] = False
        nearest_m = np.minimum(nearest_m, np.hypot(*(centres_m - centres_m[cell]).T))
    return np.array(chosen, int)
