"""A Markov model on a quadtree gives exact posteriors for any likelihood, in linear time.

Each square has one of a few dozen states, and each of its quarters takes a random step from that state.
One pass up and one pass down are all the inference that it needs (Laferté, Pérez and Heitz 2000).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenoscout.incidence.shares import Indices, Numbers

Table = NDArray[np.float32]
"""A table has a row for each cell or square, and a column for each state."""

_LEAST = np.float32(1e-12)
"""No state is less likely than this share of the likeliest, as smaller numbers are slow to multiply."""
_FIRST_STATE = 0.25
"""The whole is in the first state this often, and else in any."""


class Posterior(NamedTuple):
    """This gives the chance of each state in each cell, with the cell's own likelihood and `left_out`.

    `top` is the chance of each state of the whole. Given that state, the weighted sum over the cells has the
    mean `total` and the `variance`.
    """

    chances: Table
    left_out: Table
    top: Table
    total: Table
    variance: Table

    def sums(self, count: int, rng: np.random.Generator) -> Numbers:
        """Draw the weighted sum, as a gamma variable in each state of the whole."""
        states = np.searchsorted(self.top.cumsum(), rng.uniform(0, 0.9999, count))
        mean = self.total[states].astype(float) + 1e-15
        scale = self.variance[states] / mean + 1e-18
        return np.asarray(rng.gamma(mean / scale, scale))


class Quadtree:
    """This tree gathers cells into ever larger squares. `steps[n]` leads to those 2**n cells wide."""

    def __init__(self, rows: Indices, columns: Indices) -> None:
        self._parents: list[Indices] = []
        self._quarters: list[Indices] = []
        while len(rows) > 1:
            keys = rows // 2 * (columns.max() + 1) + columns // 2
            _, first, parents = np.unique(keys, return_index=True, return_inverse=True)
            quarters = np.full((4, len(first)), len(rows))
            quarters[rows % 2 * 2 + columns % 2, parents] = np.arange(len(rows))
            self._parents.append(parents)
            self._quarters.append(quarters)
            rows = rows[first] // 2
            columns = columns[first] // 2

    def log_evidence(self, log_likelihood: Table, steps: Sequence[Table]) -> float:
        """Return the log-likelihood of all the cells together."""
        likelihood, total = _unlogged(log_likelihood)
        for quarters, step in zip(self._quarters, steps, strict=False):
            likelihood, sums = normalised(likelihood)
            total += float(np.log(sums).sum())
            likelihood = _gathered(likelihood @ step.T, quarters, np.multiply)
        return total + float(np.log(likelihood[0] @ _first_chances(likelihood)))

    def posterior(self, log_likelihood: Table, steps: Sequence[Table], terms: Table) -> Posterior:
        """Return the posterior. `terms` has what each cell adds to a sum in each state."""
        passed = []
        total = terms
        variance = np.zeros_like(terms)
        below, _ = normalised(_unlogged(log_likelihood)[0])
        for quarters, step in zip(self._quarters, steps, strict=False):
            message = below @ step.T
            passed.append((below, message, step))
            mean = (below * total) @ step.T / message
            variance = (below * (variance + total * total)) @ step.T / message - mean * mean
            total, variance = (_gathered(part, quarters, np.add) for part in (mean, variance))
            below, _ = normalised(_gathered(message, quarters, np.multiply))
        left_out = _first_chances(below)[None]
        chances = top = normalised(below * left_out)[0]
        for parents, (own, message, step) in zip(reversed(self._parents), reversed(passed), strict=True):
            left_out = (chances[parents] / message) @ step
            chances = left_out * own
        return Posterior(chances, left_out, top[0], total[0], variance[0].clip(0))


def normalised(table: Table) -> tuple[Table, Table]:
    """Return the table with rows that add up to 1, and what they added up to."""
    sums = table @ np.ones(table.shape[1], np.float32) + np.float32(1e-37)
    return np.maximum(table / sums[:, None], _LEAST), sums


def _first_chances(table: Table) -> Table:
    """Return the chance of each of the table's states for the whole, before anything is seen."""
    chances = np.full(table.shape[1], (1 - _FIRST_STATE) / table.shape[1], np.float32)
    chances[0] += _FIRST_STATE
    return chances


def _unlogged(logs: Table) -> tuple[Table, float]:
    """Return likelihoods whose largest in each row is 1, and the logarithm of all that was divided out."""
    largest = logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs - largest, np.log(_LEAST))), float(largest.sum(dtype=float))


def _gathered(table: Table, quarters: Indices, operation: np.ufunc) -> Table:
    """Combine the rows of each square's quarters. A quarter that is missing changes nothing."""
    padded = np.vstack([table, np.full((1, table.shape[1]), operation.identity, np.float32)])
    return np.asarray(operation.reduce(padded.take(quarters, axis=0)))
