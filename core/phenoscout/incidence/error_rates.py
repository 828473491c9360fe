"""A reviewer's verdicts give the model's false alarms and misses, which are evidence on its link."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenoscout.incidence.links import Camera
from phenoscout.incidence.posterior import Evidence
from phenoscout.incidence.shares import Numbers, ratio

VERDICTS = ("diseased", "healthy", "not_a_leaf", "unsure")
_PRIOR_LEAVES = np.array([0.25, 0.25, 0.02])
"""The Dirichlet prior gives each stratum so much of a diseased leaf, a healthy one and one that is none."""
_DRAWS = 1000
_NEARLY = 1e-4


@dataclass(frozen=True)
class Rate:
    """A rate in percent has a 95 % interval."""

    pct: float
    low_pct: float
    high_pct: float

    @classmethod
    def of(cls, shares: Numbers) -> "Rate":
        """Return the rate whose value is the first of the `shares`, and whose draws are the others."""
        value = 100 * float(shares[0])
        low, high = 100 * np.quantile(shares[1:], [0.025, 0.975])
        return cls(value, float(min(low, value)), float(max(high, value)))

    def __str__(self) -> str:
        return f"{self.pct:.1f} % ({self.low_pct:.1f} to {self.high_pct:.1f})"


class ErrorRates:
    """These are the rates of a flight, from a stratified sample of its outlines.

    Each stratum has a share of all outlines, is flagged by the model or not, and has a count of each of the
    `VERDICTS`. Each rate is an array: its estimate, and then draws from its posterior. An unsure leaf is half
    diseased in the estimate, and anything in the draws. An estimate that the verdicts don't give is NaN.
    """

    def __init__(self, shares: Numbers, is_flagged: NDArray[np.bool_], counts: NDArray[np.int_]) -> None:
        rng = np.random.default_rng(0)
        sick_of_unsure = np.append(0.5, rng.random(_DRAWS))[:, None, None]
        leaves = counts[:, :3] + counts[:, 3:] * (sick_of_unsure * (1, -1, 0) + (0, 1, 0))
        leaves[1:] = rng.gamma(leaves[1:] + _PRIOR_LEAVES)
        joint = shares[:, None] * leaves / leaves.sum(axis=2, keepdims=True)
        diseased, healthy, self.not_leaves = joint.sum(axis=1).T
        found, alarms, _ = joint[:, is_flagged].sum(axis=1).T
        self.false_alarms = ratio(alarms, healthy)
        self.misses = 1 - ratio(found, diseased)
        self.incidence = ratio(diseased, diseased + healthy)
        self._flagged = float(shares[is_flagged].sum())
        self._groups = [_pooled(shares[group], counts[group]) for group in (is_flagged, ~is_flagged)]

    def evidence(self, camera: Camera) -> Evidence:
        """Return what the verdicts say of this camera, by the diseased share of each kind of leaf."""
        flagged = np.clip(self._flagged, _NEARLY, 1 - _NEARLY)

        def log_likelihood(parameters: Numbers) -> Numbers:
            diseased, found = (column[:, 0] for column in camera.in_view(parameters, np.array([flagged])))
            # Outlines that are no leaf thin out the diseased ones that the camera misses.
            missed = (diseased - found) * (1 - self.not_leaves[0])
            chances = np.clip([found / flagged, missed / (1 - flagged)], _NEARLY, 1 - _NEARLY)
            sick, healthy = np.transpose(self._groups)
            return np.asarray(sick @ np.log(chances) + healthy @ np.log1p(-chances))

        return log_likelihood


def _pooled(shares: Numbers, counts: NDArray[np.int_]) -> tuple[float, float]:
    """Return the diseased and the other leaves of a simple sample that would tell as much as these strata."""
    if not len(shares):
        return 0, 0
    weights = shares / shares.sum()
    diseased = float(weights @ ((counts[:, 0] + counts[:, 3] / 2) / counts.sum(axis=1)))
    # This is Kish's effective sample size, to which an unsure leaf adds nothing.
    leaves = 1 / float(np.sum(weights**2 / counts[:, :3].sum(axis=1).clip(0.5)))
    return diseased * leaves, (1 - diseased) * leaves
