"""The lines of a season's charts are smoothed by LOESS. No figure in a table comes from them."""

import numpy as np

from phenoscout.incidence.shares import Numbers

LOESS_DATES = 5


def smoothed(x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Return a LOESS curve through the values, or with few dates each date's mean.

    The curve is locally linear with a span of 0.75, and is clipped to the range of the values.
    """
    days, group, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(days) >= LOESS_DATES:
        steps = np.linspace(days[0], days[-1], 80)
        fitted = _loess(x, y, steps)
        if np.isfinite(fitted).all():
            return steps, fitted.clip(y.min(), y.max())
    return days, np.bincount(group, y) / counts


def _loess(x: Numbers, y: Numbers, steps: Numbers) -> Numbers:
    """Return Cleveland's (1979) local lines at `steps`, or NaN where fewer than two dates are near."""
    offsets = x - steps[:, None]
    radii = np.sort(np.abs(offsets))[:, int(0.75 * len(x)) - 1, None]
    with np.errstate(all="ignore"):
        weights = (1 - (np.abs(offsets) / radii).clip(max=1) ** 3) ** 3
        weights /= weights.sum(axis=1, keepdims=True)
        centres = (weights * offsets).sum(axis=1)
        centred = offsets - centres[:, None]
        variances = (weights * centred**2).sum(axis=1)
        slopes = (weights * centred) @ y / np.where(variances > 1e-9, variances, np.nan)
    return np.asarray(weights @ y - slopes * centres)
