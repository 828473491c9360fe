"""The pattern is what a source would read in each cell if it could look at all of it without error.

That reading is its signal: the share of leaves that a camera flags or a scout counts, or any other value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import hypot, log2, sqrt

import numpy as np
import scipy
from scipy.special import expit, ndtr

from phenoscout.incidence.levels import SHARES, Interval, binomial_likelihood, spread_over
from phenoscout.incidence.posterior import Prior
from phenoscout.incidence.quadtree import Quadtree, Table, normalised
from phenoscout.incidence.shares import Indices, Mask, Numbers

DRAWS = 2048
_STATES = np.linspace(-10, 4.5, 56)
"""These are the logits of a share above the field's background. Values use the same steps."""
_TREES = 32
"""The posterior is averaged over this many trees, each shifted, so that the edges of squares don't show."""
_USUAL_STEP = 3
_USUAL_PATCH_M = 20
_USUAL_SMOOTHNESS = 1.3
_PRIOR_SPREADS = (0.8, 0.25, 0.3, 0.15)
"""Until the sites show otherwise, a field has steep, narrow foci, as the real epidemic of Göttingen has."""
_FOCUS_CHANCE = 0.055
"""In a field that has disease, a focus starts this often in a patch of clean ground."""
_FOCUS_LOGIT = (-3.5, 1.2)
"""These are the mean and the standard deviation of the state in which it starts."""
_REACH = 1.5
_POINT_M = 2
_LEAST_CHANCE = 1e-9
_SIZES_AN_OCTAVE = 8


@dataclass(frozen=True)
class Grid:
    """A grid has square cells of `side_m`, each with a row, a column and its open area."""

    rows: Indices
    columns: Indices
    side_m: float
    areas: Numbers

    @property
    def centres_m(self) -> Numbers:
        """Return where each cell lies."""
        return np.asarray(np.column_stack([self.columns, self.rows]) * self.side_m, float)

    @property
    def weights(self) -> Numbers:
        """Return each cell's share of the field. In a field that is wholly excluded, all count alike."""
        areas = self.areas if self.areas.any() else np.ones(len(self.areas))
        return np.asarray(areas / areas.sum())

    def distances_m(self, cells: Indices) -> Numbers:
        """Return how far each cell is from the nearest of these, which is infinite if there are none."""
        return np.asarray(scipy.spatial.KDTree(self.centres_m[cells]).query(self.centres_m)[0])

    def covered_by(self, cells: Indices) -> Mask:
        """Return which cells are about as near to one of these as they would be if all were evenly spread."""
        return self.distances_m(cells) <= _REACH * self.side_m * sqrt(len(self.rows) / len(set(cells)))


@dataclass(frozen=True)
class Sites:
    """Each site lies in one of the `cells`, and has a `likelihood` for each level of the signal.

    It shows a square of about `side_m`, which may differ from the rest of a larger cell.
    """

    cells: Indices
    likelihood: Table
    side_m: float


@dataclass(frozen=True)
class Scale:
    """A scale has the `levels` of a signal. `states` gives the signal of each state, from one parameter.

    If it `starts_clean`, its lowest states are ground with nothing above the background.
    """

    levels: Numbers
    states: Callable[[float], Numbers]
    starts_clean: bool = False

    @classmethod
    def of_shares(cls, mean_share: float) -> "Scale":
        """Return the scale on which foci rise from an even background, such as a camera's false alarms."""

        def states(background: float) -> Numbers:
            floor = min(mean_share * np.exp(min(background - 0.7, 3)), 0.9)
            return np.asarray(floor + (1 - floor) * expit(_STATES))

        return cls(SHARES, states, starts_clean=True)

    @classmethod
    def of_values(cls, values: Numbers) -> "Scale":
        """Return a scale that reaches a little beyond these values. It may be finer at either end."""
        margin = 0.15 * np.ptp(values) or 1e-6 * max(abs(values[0]), 1)
        levels = np.linspace(values.min() - margin, values.max() + margin, len(SHARES))

        def states(bend: float) -> Numbers:
            rises = np.exp(np.clip(2 * bend, -8, 8) * np.linspace(0, 1, len(_STATES))).cumsum()
            return np.asarray(np.interp(rises, rises[[0, -1]], levels[[0, -1]]))

        return cls(levels, states)


@dataclass(frozen=True)
class Tally:
    """In each of the `cells`, so many of the `leaves` on a square of `side_m` were `diseased`.

    A cell may come more than once. By default the square is that from which a scout picks one count.
    """

    cells: Indices
    diseased: Numbers
    leaves: Numbers
    side_m: float = 4

    @property
    def likelihood(self) -> Table:
        """Return the likelihood of each count at each of the `SHARES`."""
        return binomial_likelihood(self.diseased, self.leaves)


@dataclass(frozen=True)
class Pattern:
    """A pattern has the `chances` of each level of the signal in each cell.

    `mean_errors` are draws of the error in the field's mean signal. `left_out` is the signal that the other
    cells' sites predict for each cell. A cell `is_covered` if some site speaks for it in the field's mean.
    """

    grid: Grid
    scale: Scale
    chances: Table
    mean_errors: Numbers
    left_out: Numbers
    is_covered: Mask
    sites: tuple[Sites, ...] = ()

    @classmethod
    def exact(cls, grid: Grid, values: Numbers) -> "Pattern":
        """Return the pattern of values that have no error. A cell with NaN may be like any of the others."""
        is_known = np.isfinite(values)
        scale = Scale.of_values(values[is_known])
        chances = spread_over(np.nan_to_num(values), scale.levels)
        chances[~is_known] = chances[is_known].mean(axis=0)
        return cls(grid, scale, chances, np.zeros(DRAWS), values, is_known)

    @classmethod
    def fitted(cls, grid: Grid, scale: Scale, *sites: Sites) -> "Pattern":
        """Return the pattern that these sites show. How rough it is at each distance is learned from them."""
        model = _Model(grid, scale, sites)
        weights = grid.weights.astype(np.float32)[:, None]
        chances = np.zeros((len(weights), len(scale.levels)), np.float32)
        left_out = np.zeros(len(weights))
        means = []
        rng = np.random.default_rng(0)
        drawn = model.prior.draws(
            _TREES,
            model.evidence,
        )
        for parameters, (down, across) in zip(drawn, _shifts(model.depth), strict=True):
            states = scale.states(parameters[0])
            logs = np.zeros((len(weights), len(states)), np.float32)
            logs[model.cells] = model.log_likelihood(parameters)
            terms = weights * (states - states[0]).astype(np.float32)
            tree = Quadtree(grid.rows + down, grid.columns + across)
            found = tree.posterior(logs, model.steps(parameters), terms)
            chances += found.chances @ (spread_over(states, scale.levels) / _TREES)
            left_out += normalised(found.left_out)[0] @ states.astype(np.float32) / _TREES
            means.append(states[0] + found.sums(DRAWS // _TREES, rng))
        errors = rng.permutation(np.concatenate(means)) - weights[:, 0] @ chances @ scale.levels
        is_covered = np.any([grid.covered_by(part.cells) for part in sites], axis=0)
        return cls(grid, scale, chances, errors, left_out, is_covered, sites)

    @classmethod
    def of_tally(cls, grid: Grid, tally: Tally) -> "Pattern":
        """Return the share of leaves that is flagged, or counted as diseased, in each cell."""
        scale = Scale.of_shares((tally.diseased.sum() + 0.5) / (tally.leaves.sum() + 1))
        return cls.fitted(grid, scale, Sites(tally.cells, tally.likelihood, tally.side_m))

    @classmethod
    def of_points(cls, grid: Grid, cells: Indices, values: Numbers) -> "Pattern":
        """Return the pattern of any value that was measured at one point in each of these cells."""
        scale = Scale.of_values(values)
        return cls.fitted(grid, scale, Sites(cells, spread_over(values, scale.levels), _POINT_M))

    def given(self, more: Sites) -> "Pattern":
        """Return the pattern with more sites. They can't change values that are exact."""
        if self.sites:
            return Pattern.fitted(self.grid, self.scale, *self.sites, more)
        return replace(self, is_covered=self.is_covered | self.grid.covered_by(more.cells))

    @property
    def shares(self) -> Numbers:
        """Return the share of the field that has each level."""
        return np.asarray(self.grid.weights.astype(np.float32) @ self.chances, float)

    @property
    def interval(self) -> Interval:
        """Return the signal of each cell."""
        return Interval.of(self.chances, self.scale.levels)


class _Model:
    """This is the quadtree's model of some sites, of which only the `cells` have any.

    Its parameters are that of the scale; the logarithms of the largest step and of the side of the squares
    that take it; and the smoothness, by which smaller squares take smaller steps.
    """

    def __init__(self, grid: Grid, scale: Scale, sites: Sequence[Sites]) -> None:
        self._side_m = grid.side_m
        self._scale = scale
        self._sites = sites
        self.cells, rows = np.unique(np.concatenate([part.cells for part in sites]), return_inverse=True)
        self._by_cell = scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))))
        self._tree = Quadtree(grid.rows[self.cells], grid.columns[self.cells])
        self.depth = int(max(grid.rows.max(), grid.columns.max(), 1)).bit_length()
        patch_m = min(_USUAL_PATCH_M, grid.side_m * 2**self.depth / 4)
        self.prior = Prior((0, np.log(_USUAL_STEP), np.log(patch_m), _USUAL_SMOOTHNESS), _PRIOR_SPREADS)

    def steps(self, parameters: Numbers) -> list[Table]:
        """Return the steps of the tree, from that to a cell upwards."""
        sides_m = self._side_m * 2.0 ** np.arange(self.depth + 1)
        return list(map(self._step, _step_sizes(parameters, sides_m), sides_m))

    def _step(self, size: float, side_m: float) -> Table:
        """Return the chance of going from each state to each other, in a step to squares of this side."""
        rung = round(_SIZES_AN_OCTAVE * log2(max(size, 0.02)))
        if not (self._scale.starts_clean and size):
            return _walk(rung)
        return _walk(rung, _FOCUS_CHANCE * min(side_m / _USUAL_PATCH_M, 2) ** 2)

    def log_likelihood(self, parameters: Numbers) -> Table:
        """Return the log-likelihood of each state in each of the `cells`."""
        onto = spread_over(self._scale.states(parameters[0]), self._scale.levels).T
        factors = []
        for part in self._sites:
            halvings = np.arange(1, log2(max(self._side_m / part.side_m, 1)) + 0.5, dtype=np.float64)
            within = hypot(*_step_sizes(parameters, self._side_m * 0.5**halvings))
            factors.append(part.likelihood @ (onto @ self._step(within, self._side_m / 2).T))
        return np.asarray(self._by_cell @ np.log(np.vstack(factors) + np.float32(1e-30)))

    def evidence(self, rows: Numbers) -> Numbers:
        """Return the log-likelihood of each row of parameters."""
        return np.array([self._tree.log_evidence(self.log_likelihood(row), self.steps(row)) for row in rows])


def _step_sizes(parameters: Numbers, sides_m: Numbers) -> Numbers:
    """Return how much squares of each side differ from the square that they are quarters of.

    That grows with the side up to the size of the disease's patches, and then fades.
    """
    log_step, log_patch_m, smoothness = parameters[1:]
    octaves = np.log(sides_m) - log_patch_m
    power = np.where(octaves < 0, max(smoothness, 0.1), -0.5)
    return np.asarray(np.exp(np.minimum(log_step + power * octaves, 3)))


@lru_cache(1024)
def _walk(rung: int, focus_chance: float | None = None) -> Table:
    """Return the chances of a normal step.

    With a `focus_chance`, the first state is a field that is even all over, and no step enters or leaves it.
    The second is clean ground, which only a focus leaves.
    """
    edges = (_STATES[1:] + _STATES[:-1]) / 2
    below = ndtr((edges - _STATES[:, None]) / 2 ** (rung / _SIZES_AN_OCTAVE))
    if focus_chance is not None:
        below[1] = 1 - focus_chance * ndtr((_FOCUS_LOGIT[0] - edges) / _FOCUS_LOGIT[1])
        below[1:, 0] = 0
        below[0] = 1
    return np.asarray(np.diff(below, prepend=0, append=1) + _LEAST_CHANCE, np.float32)


def _shifts(depth: int) -> Indices:
    """Return shifts of the tree, in cells, that are evenly spread modulo every power of two."""
    even = scipy.stats.qmc.Sobol(2, seed=0).random(_TREES)
    bits = (even[..., None] * 2 ** np.arange(1, depth + 1)).astype(int) % 2
    return np.asarray(bits @ 2 ** np.arange(depth))
