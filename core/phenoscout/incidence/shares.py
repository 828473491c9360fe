"""A share of leaves has a sampling error."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int_]

USUAL_LEAVES = 100
"""A scout picks this many leaves at a point. So did one whose count doesn't say."""
Z_95 = 1.959964
Z_95_ONE_SIDED = 1.644854
_TOLD_APART_PCT = (2, 5)


def ratio(part: Numbers, whole: Numbers) -> Numbers:
    """Divide `part` by `whole`, with NaN where `whole` isn't positive."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def wilson_pct(diseased: Numbers, leaves: Numbers, z: float = Z_95) -> tuple[Numbers, Numbers]:
    """Return Wilson's (1927) score interval of incidence, which by default is the 95 % interval.

    It keeps a width when no leaf or every leaf is diseased.
    """
    spread = z * np.sqrt(ratio(diseased * (leaves - diseased), leaves) + z**2 / 4)
    centre = diseased + z**2 / 2
    low = (centre - spread) / (leaves + z**2)
    high = (centre + spread) / (leaves + z**2)
    return 100 * low.round(12).clip(0, 1), 100 * high.round(12).clip(0, 1)


def needs_more_leaves(diseased: Numbers, leaves: Numbers) -> Mask:
    """Return which counts are neither surely under 2 % nor surely over 5 %."""
    low_pct, high_pct = wilson_pct(diseased, leaves, Z_95_ONE_SIDED)
    return ~((high_pct < _TOLD_APART_PCT[0]) | (low_pct > _TOLD_APART_PCT[1]))
