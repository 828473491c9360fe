"""An estimate gives the incidence of each cell and of the field. Counts and a review each narrow it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaln, expit, logit, ndtri, softmax

from phenoscout.incidence.levels import SHARES, Interval, binomial_likelihood, spread_over
from phenoscout.incidence.links import Camera, Direct, Link
from phenoscout.incidence.pattern import DRAWS, Grid, Pattern, Sites, Tally
from phenoscout.incidence.posterior import Evidence
from phenoscout.incidence.quadtree import Table
from phenoscout.incidence.shares import USUAL_LEAVES, Numbers

_NEARLY = 1e-6
_LEAST_COVERED = 0.8


@dataclass(frozen=True)
class Estimate:
    """An estimate is a pattern, its link to incidence, and draws of the link's `parameters`.

    Those follow from the link's prior and the `evidence`. If there are counts, `left_out_pct` is what the
    link predicts for each of them without it.
    """

    pattern: Pattern
    link: Link
    parameters: Numbers
    evidence: tuple[Evidence, ...] = ()
    left_out_pct: Numbers | None = None

    @classmethod
    def of(cls, pattern: Pattern, link: Link) -> "Estimate":
        """Return what a pattern says of incidence with nothing but the link's prior."""
        return cls(pattern, link, link.prior.draws(DRAWS))

    @classmethod
    def of_counts(cls, grid: Grid, counts: Tally) -> "Estimate":
        """Return what a scout's counts say by themselves."""
        pattern = Pattern.of_tally(grid, counts)
        return replace(cls.of(pattern, Direct()), left_out_pct=100 * pattern.left_out[counts.cells])

    def given(self, more: Evidence) -> "Estimate":
        """Return the estimate with more evidence on its link, such as a review's."""
        evidence = (*self.evidence, more)
        return replace(self, parameters=self.link.prior.draws(DRAWS, *evidence), evidence=evidence)

    def with_counts(self, counts: Tally) -> "Estimate":
        """Return the estimate with a scout's counts. They tell of the link, and of the ground around them."""
        linked = self.given(lambda parameters: self._fit(parameters, counts)[1].sum(axis=1))
        expected, fits = self._fit(linked.parameters, counts)
        sites = Sites(counts.cells, counts.likelihood @ linked._chances_by_signal.T, counts.side_m)
        left_out_pct = 100 * (expected * softmax(-fits, axis=0)).sum(axis=0)
        return replace(linked, pattern=self.pattern.given(sites), left_out_pct=left_out_pct)

    @property
    def covers_field(self) -> bool:
        """Return whether the sites are spread widely enough to speak for the whole field."""
        return bool(self.pattern.grid.weights @ self.pattern.is_covered >= _LEAST_COVERED)

    @property
    def leaf_worth(self) -> float:
        """Return what a further counted leaf tells of the field's mean, where one from anywhere would tell 1.

        The first counts tell of the link. Later ones tell less where each cell's incidence is itself unsure.
        """
        if self.left_out_pct is None:
            return 1
        mean = float(np.clip(self.field_pct.mean() / 100, 0.01, 0.99))
        unsure = self.pattern.grid.weights @ np.square((self.cells_pct.high - self.cells_pct.low) / 400)
        alike = max(float(unsure - np.var(self.field_pct / 100)), 0) / (mean * (1 - mean))
        return float(1 / (1 + USUAL_LEAVES * alike))

    @cached_property
    def cells_pct(self) -> Interval:
        """Return the incidence of each cell."""
        return Interval.of(self.pattern.chances, 100 * SHARES, self._chances_by_signal)

    @cached_property
    def field_pct(self) -> Numbers:
        """Return draws of the whole field's incidence."""
        signal = self.pattern.scale.levels + self.pattern.mean_errors[:, None]
        return np.asarray(
            100 * (self.link.incidence(self.parameters, signal) @ self.pattern.shares).clip(0, 1)
        )

    @cached_property
    def _chances_by_signal(self) -> Table:
        return _chances_by_signal(self.link, self.parameters, self.pattern.scale.levels)

    def _fit(self, parameters: Numbers, counts: Tally) -> tuple[Numbers, Numbers]:
        """Return the share that each row of parameters expects of each count, and its log-likelihood."""
        chances = self.pattern.chances[counts.cells]
        is_used = chances.max(axis=0) > 1e-5
        chances = chances[:, is_used].T
        usual = self.link.incidence(parameters, self.pattern.scale.levels[is_used]).clip(_NEARLY, 1 - _NEARLY)
        scattered = np.square(usual * (1 - usual)) * np.expm1(np.square(_scatter(parameters, usual)))
        mean = (usual @ chances).clip(_NEARLY, 1 - _NEARLY)
        variance = (usual * usual + scattered) @ chances - mean**2
        # The count is beta-binomial, with this mean and variance.
        size = (mean * (1 - mean) / variance.clip(1e-12) - 1).clip(0.5, 1e5)
        sick = size * mean
        healthy = size - sick
        after = betaln(sick + counts.diseased, healthy + counts.leaves - counts.diseased)
        return mean, after - betaln(sick, healthy)


def each_by_itself(diseased: Numbers, leaves: Numbers, camera: Camera, evidence: Evidence) -> Interval:
    """Return the incidence of plots that share a camera, but say nothing of each other, as in a trial."""
    edges = np.concatenate([[0], (SHARES[1:] + SHARES[:-1]) / 2, [1]])
    jeffreys = np.diff(np.arcsin(np.sqrt(edges))).astype(np.float32)
    by_signal = _chances_by_signal(camera, camera.prior.draws(DRAWS, evidence), SHARES)
    return Interval.of(binomial_likelihood(diseased, leaves) * jeffreys, 100 * SHARES, by_signal)


def _chances_by_signal(link: Link, parameters: Numbers, levels: Numbers) -> Table:
    """Return the chance of each incidence, with a row for each level of the signal."""
    usual = link.incidence(parameters, levels).clip(0, 1)
    scatter = _scatter(parameters, usual)
    steps = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)[:, None]
    # The last term keeps the mean where it was.
    return spread_over(expit(logit(usual) + scatter * steps - scatter**2 * (0.5 - usual)).T, SHARES)


def _scatter(parameters: Numbers, usual: Numbers) -> Numbers:
    """Return how much the logit differs between cells of this `usual` incidence.

    Under about 1 % it differs more, since no picture shows so little disease come and go.
    """
    scatter = np.exp(np.minimum(parameters[:, -1:], 1))
    return np.asarray(np.sqrt(scatter**2 + np.minimum(5 * scatter, 0.5) ** 2 / (1 + 100 * usual)))
