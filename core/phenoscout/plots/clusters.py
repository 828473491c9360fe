"""How much a scouted sample is worth. Leaves of one quadrat are alike, so they count for fewer."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from phenoscout.plots.incidence import Numbers, ratio

LEAST_LIKENESS = 0.2
"""The correlation within a quadrat is taken to be at least this: a sample that missed a focus looks even."""


class Quadrats:
    """Gathers the leaves of each shape by their quadrat."""

    def __init__(self) -> None:
        self._leaves = [np.zeros((4, 0))]

    def add(
        self, shape: NDArray[np.int_], quadrat: Numbers, weight: Numbers, diseased: NDArray[np.bool_]
    ) -> None:
        """Each has a value for every leaf."""
        self._leaves.append(np.array([shape, quadrat, weight, diseased], float))

    def worth(self, seen_share: Numbers) -> tuple[Numbers, Numbers]:
        """For each shape its quadrats, and the number of independent leaves that would tell as much.

        That is Korn and Graubard's (1998) effective sample size, from the variance of a ratio between
        clusters. As `seen_share` nears 1 it becomes the count itself, as in a full survey.
        """
        shape, quadrat, weight, diseased = np.hstack(self._leaves)
        (owners, _), cluster = np.unique([shape, quadrat], axis=1, return_inverse=True)
        sizes, sick = (np.bincount(cluster, values).astype(float) for values in (weight, weight * diseased))

        def total(values: Numbers) -> Numbers:
            return np.bincount(owners.astype(int), values, len(seen_share)).astype(float)

        count = total(np.ones(len(sizes)))
        leaves = total(np.bincount(cluster).astype(float))
        mass = total(sizes)
        share = ratio(total(sick), mass)
        freedom = np.maximum(count - 1, 1)
        spread = total((sick - share[owners.astype(int)] * sizes) ** 2) * count / freedom
        seen_effect = np.nan_to_num(ratio(leaves * spread, mass**2 * share * (1 - share)))
        # Kish's effect of clusters, by the size of the one that the average leaf is in.
        least_effect = 1 + LEAST_LIKENESS * (leaves * ratio(total(sizes**2), mass**2) - 1)
        doubt = (stdtrit(freedom, 0.975) / stdtrit(np.maximum(leaves - 1, 1), 0.975)) ** 2
        effect = np.maximum(np.maximum(seen_effect * doubt, least_effect), 1)
        return count, leaves / (1 + (effect - 1) * (1 - seen_share))
