"""A rising curve from the incidence seen from above to the incidence counted on the ground."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from phenoscout.errors import TableError
from phenoscout.plots.incidence import Numbers

LEAST_COUNTS = 10
_SUGGESTED_COUNTS = 20


@dataclass(frozen=True)
class Calibration:
    """The knots of the curve, and mean absolute errors in points of incidence.

    `cv_error` and `cv_bias` come from leaving out one count at a time; `raw_error` is without the curve.
    """

    seen_pct: list[float]
    counted_pct: list[float]
    counts: int
    cv_error: float
    cv_bias: float
    raw_error: float

    def __call__(self, seen_pct: Numbers) -> Numbers:
        return np.asarray(np.interp(seen_pct, self.seen_pct, self.counted_pct))


def calibrate(seen_pct: Numbers, counted_pct: Numbers) -> Calibration:
    """Fit the curve. One that predicts no better than the counts' own mean is refused."""
    if (count := len(seen_pct)) < LEAST_COUNTS:
        raise TableError(
            f"Only {count} counts lie in cells with enough leaves, and --calibrate needs {LEAST_COUNTS}. "
            "Count the cells marked to_count in a map made without it."
        )
    errors = np.array([
        np.interp(seen_pct[out], *_knots(np.delete(seen_pct, out), np.delete(counted_pct, out)))
        for out in range(count)
    ]) - counted_pct  # fmt: skip
    cv_error = float(np.abs(errors).mean())
    mean_error = np.abs(counted_pct - counted_pct.mean()).mean() * count / (count - 1)
    if cv_error >= 0.9 * mean_error:
        raise TableError(
            f"The map says next to nothing about the counts: the curve misses them by {cv_error:.1f} points, "
            f"and their own mean by {mean_error:.1f}. Check that they belong to these cells, and that they "
            "span healthy to diseased ground."
        )
    seen, counted = _knots(seen_pct, counted_pct)
    raw_error = float(np.abs(seen_pct - counted_pct).mean())
    return Calibration(seen.tolist(), counted.tolist(), count, cv_error, float(errors.mean()), raw_error)


def cells_to_count(seen_pct: Numbers) -> NDArray[np.bool_]:
    """Cells that span the range, closer together at the low end where the thresholds lie. NaN is unknown."""
    chosen, roots = np.zeros(len(seen_pct), bool), np.sqrt(seen_pct)
    known = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(roots)))
    if len(known):
        for wanted in np.linspace(roots[known].min(), roots[known].max(), min(_SUGGESTED_COUNTS, len(known))):
            free = known[~chosen[known]]
            chosen[free[np.abs(roots[free] - wanted).argmin()]] = True
    return chosen


def _knots(seen_pct: Numbers, counted_pct: Numbers) -> tuple[Numbers, Numbers]:
    """Centred isotonic regression (Oron and Flournoy 2017): a knot in the middle of each level step.

    Beyond the counts the curve errs towards spraying: it is level below them, and rises to 100 % above.
    """
    seen, group, weights = np.unique(seen_pct, return_inverse=True, return_counts=True)
    fit = scipy.optimize.isotonic_regression(np.bincount(group, counted_pct) / weights, weights=weights)
    starts = fit.blocks[:-1]
    x, y = np.add.reduceat(seen * weights, starts) / fit.weights, fit.x[starts]
    return (np.append(x, 100), np.append(y, 100)) if x[-1] < 100 else (x, y)
