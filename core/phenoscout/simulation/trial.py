"""Lays out a variety trial, like that of Barreto et al. (2023), on the plots of a simulated field."""

from functools import cache
from itertools import product

import numpy as np

PLOT_MM = (1000, 1500)
"""A plot measures this much across and along the rows."""
VARIETIES = "ABCDE"
"""The varieties run from the most susceptible to the least."""
TREATMENTS = {"untreated": 1.0, "fungicide": 0.3}
"""Each treatment scales the severity by this factor."""
_VARIETY_STEP = 1.3
_ENTRIES = list(product(VARIETIES, TREATMENTS))


def entry(plot_id: int) -> tuple[str, str, int]:
    """Return a plot's variety, treatment and block.

    Every ten plots are a block, which is shuffled alike for any seed.
    """
    block, place = divmod(plot_id - 1, len(_ENTRIES))
    order = np.random.default_rng(block).permutation(len(_ENTRIES))
    variety, treatment = _ENTRIES[int(order[place])]
    return variety, treatment, block + 1


@cache
def susceptibility(plot_id: int) -> float:
    """Return a plot's severity as a share of the untreated variety A's. Blocks differ by about a tenth."""
    variety, treatment, block = entry(plot_id)
    block_effect = np.random.default_rng([1, block]).lognormal(0, 0.1)
    return float(_VARIETY_STEP ** -VARIETIES.index(variety) * TREATMENTS[treatment] * block_effect)
