"""A few unknown parameters are drawn from their posterior, by adaptive importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import logsumexp, softmax, stdtrit

from phenoscout.incidence.shares import Numbers

Evidence = Callable[[Numbers], Numbers]
"""Evidence gives the log-likelihood of each row of parameters."""

_DEGREES_OF_FREEDOM = 4
"""Tails this heavy let the data overrule a prior that is wrong."""
_ENOUGH = 1 / 5
"""The sampling ends when the draws are worth this share of one round's."""
_MOST_ROUNDS = 10
_TEMPERINGS = 0.7 ** np.arange(40)


@dataclass(frozen=True)
class Prior:
    """A prior gives each parameter a Student's t distribution, with a `centre` and a `spread`."""

    centre: tuple[float, ...]
    spread: tuple[float, ...]

    def draws(self, size: int, *evidence: Evidence) -> Numbers:
        """Return `size` equally likely rows of parameters, given the evidence. The result is repeatable.

        Each round draws from a proposal that is fitted to the earlier ones (Cornuet et al. 2012).
        """
        rng = np.random.default_rng(0)
        dimensions = len(self.centre)
        even = scipy.stats.qmc.Sobol(dimensions, seed=rng).random(size)
        tried = stdtrit(_DEGREES_OF_FREEDOM, even)

        def log_likelihood(standard: Numbers) -> Numbers:
            rows = self.centre + standard * self.spread
            return sum((part(rows) for part in evidence), np.zeros(size))

        likelihoods = log_likelihood(tried)
        proposals = [_log_prior]
        while True:
            densities = logsumexp([density(tried) for density in proposals], axis=0)
            log_weights = _log_prior(tried) + likelihoods - densities
            if _worth(log_weights) >= _ENOUGH * size or len(proposals) == _MOST_ROUNDS:
                break
            # Flattened weights keep the proposal from collapsing onto one lucky draw.
            flattening = next(t for t in _TEMPERINGS if _worth(t * log_weights) >= _ENOUGH * size or t < 1e-6)
            weights = softmax(flattening * log_weights)
            spread = np.atleast_2d(np.cov(tried.T, aweights=weights)) + 1e-6 * np.eye(dimensions)
            proposal = scipy.stats.multivariate_t(weights @ tried, spread, _DEGREES_OF_FREEDOM, seed=rng)
            new = proposal.rvs(size).reshape(size, dimensions)
            proposals.append(proposal.logpdf)
            tried = np.vstack([tried, new])
            likelihoods = np.append(likelihoods, log_likelihood(new))
        chosen = np.searchsorted(softmax(log_weights).cumsum(), (np.arange(size) + 0.5) / size)
        return np.asarray(self.centre + tried[rng.permutation(chosen)] * self.spread)


def _log_prior(standard: Numbers) -> Numbers:
    return np.asarray(scipy.stats.t.logpdf(standard, _DEGREES_OF_FREEDOM).sum(axis=1))


def _worth(log_weights: Numbers) -> float:
    """Return the effective sample size of weighted draws."""
    return float(1 / np.square(softmax(log_weights)).sum())
