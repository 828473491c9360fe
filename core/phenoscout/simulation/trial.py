"""The plots of a simulated field, and a variety trial like that of Barreto et al. (2023) on them."""

from functools import cache
from itertools import product

import numpy as np

PLOT_MM = (1000, 1500)
VARIETIES = "ABCDE"
"""From the most susceptible to the least."""
TREATMENTS = {"untreated": 1.0, "fungicide": 0.3}
_VARIETY_STEP = 1.3
_ENTRIES = list(product(VARIETIES, TREATMENTS))


def entry(plot_id: int) -> tuple[str, str, int]:
    """A plot's variety, treatment and block. Every ten plots are a block, shuffled alike for any seed."""
    block, place = divmod(plot_id - 1, len(_ENTRIES))
    variety, treatment = _ENTRIES[int(np.random.default_rng(block).permutation(len(_ENTRIES))[place])]
    return variety, treatment, block + 1


@cache
def susceptibility(plot_id: int) -> float:
    """A plot's severity as a share of the untreated variety A's. Blocks differ by about a tenth."""
    variety, treatment, block = entry(plot_id)
    block_effect = np.random.default_rng([1, block]).lognormal(0, 0.1)
    return float(_VARIETY_STEP ** -VARIETIES.index(variety) * TREATMENTS[treatment] * block_effect)
