"""Leaves of one quadrat are alike, so a scouted sample has a smaller effective size than its count."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from phenoscout.incidence.shares import Numbers, ratio

MIN_INTRACLASS_CORRELATION = 0.2
"""The correlation within a quadrat is at least this, because a sample that missed a focus looks even."""


class Quadrats:
    """This gathers the scouted leaves of each shape by their quadrat."""

    def __init__(self) -> None:
        self._leaves = [np.zeros((4, 0))]

    def add(
        self, shape: NDArray[np.int_], quadrat: Numbers, weight: Numbers, diseased: NDArray[np.bool_]
    ) -> None:
        """Add some leaves. Each argument has one value for every leaf."""
        self._leaves.append(np.array([shape, quadrat, weight, diseased], float))

    def worth(self, seen_share: Numbers) -> tuple[Numbers, Numbers]:
        """Return each shape's number of quadrats, and its effective sample size.

        That is the number of independent leaves that would tell as much (Korn and Graubard 1998), from the
        variance of a ratio between clusters. As `seen_share` nears 1 it becomes the count itself, as in a
        full survey.
        """
        shape, quadrat, weight, diseased = np.hstack(self._leaves)
        (owners, _), cluster = np.unique([shape, quadrat], axis=1, return_inverse=True)
        sizes = np.bincount(cluster, weight).astype(float)
        sick = np.bincount(cluster, weight * diseased).astype(float)

        def total(values: Numbers) -> Numbers:
            return np.bincount(owners.astype(int), values, len(seen_share)).astype(float)

        count = total(np.ones(len(sizes)))
        leaves = total(np.bincount(cluster).astype(float))
        total_weight = total(sizes)
        share = ratio(total(sick), total_weight)
        degrees_of_freedom = np.maximum(count - 1, 1)
        residuals = sick - share[owners.astype(int)] * sizes
        variance = total(residuals**2) * count / degrees_of_freedom
        observed_effect = np.nan_to_num(ratio(leaves * variance, total_weight**2 * share * (1 - share)))
        # Kish's design effect, by the size of the cluster that the average leaf is in.
        cluster_size = leaves * ratio(total(sizes**2), total_weight**2)
        min_effect = 1 + MIN_INTRACLASS_CORRELATION * (cluster_size - 1)
        t_correction = (stdtrit(degrees_of_freedom, 0.975) / stdtrit(np.maximum(leaves - 1, 1), 0.975)) ** 2
        design_effect = np.maximum(np.maximum(observed_effect * t_correction, min_effect), 1)
        return count, leaves / (1 + (design_effect - 1) * (1 - seen_share))
