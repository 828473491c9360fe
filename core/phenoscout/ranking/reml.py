"""A linear mixed model is fitted by restricted maximum likelihood (REML). These are functions of arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from phenoscout.incidence.shares import Numbers

Codes = NDArray[np.int_]
"""Each plot's level of a factor, counted from 0. A plot that has no part in the factor has -1."""

_TINY = 1e-8
_LEAST_RATIO = 1e-5
"""A variance under this share of the error's is taken to be 0, which the optimiser only approaches."""


def indicators(codes: Codes) -> Numbers:
    """Return a column for each level, which is 1 for its plots."""
    return np.asarray(codes[:, None] == np.arange(codes.max() + 1), float)


class ErrorContrasts:
    """This is what the fixed effects leave of the data. REML estimates the variances from that alone."""

    def __init__(self, fixed: Numbers) -> None:
        basis, triangle, _ = linalg.qr(fixed, mode="economic", pivoting=True)
        self._basis = basis[:, np.abs(np.diag(triangle)) > _TINY]
        self.df = len(fixed) - self._basis.shape[1]

    def of(self, columns: Numbers) -> Numbers:
        """Return the part of each column that the fixed effects can't explain."""
        return np.asarray(columns - self._basis @ (self._basis.T @ columns))

    def absorb(self, term: Codes) -> bool:
        """Return whether the fixed effects already explain any difference between a term's levels."""
        return bool(np.abs(self.of(indicators(term))).max() < _TINY)

    def df_beside(self, terms: Iterable[Codes]) -> int:
        """Return the number of error contrasts that none of these terms has a part in."""
        joined = self.of(np.hstack([indicators(codes) for codes in terms]))
        return int(self.df - (np.linalg.eigvalsh(joined.T @ joined) > _TINY).sum())

    def tell_apart(self, terms: Mapping[str, Codes]) -> bool:
        """Return whether the variances of these terms, and that of the error, can each be estimated."""
        parts = [self.of(indicators(codes)) for codes in terms.values()]
        traces = [np.square(part).sum() for part in parts]
        products = [[np.square(first.T @ second).sum() for second in parts] for first in parts]
        gram = np.array([[self.df, *traces], *([a, *b] for a, b in zip(traces, products, strict=True))])
        sizes = np.sqrt(np.diag(gram))
        return bool(sizes.min() > _TINY and np.linalg.eigvalsh(gram / np.outer(sizes, sizes))[0] > _TINY)


@dataclass(frozen=True)
class Variances:
    """These are the variances of the random `terms`, and of the `error`.

    The fit `is_exact` if it leaves no error at all, so that `error` is only a stand-in.
    """

    terms: dict[str, float]
    error: float
    is_exact: bool


def estimate_variances(values: Numbers, contrasts: ErrorContrasts, terms: Mapping[str, Codes]) -> Variances:
    """Estimate the variances with statsmodels.

    It is given the error contrasts, turned so that only a few of them depend on the random terms. That has
    the same likelihood as the plots, and takes a small part of the time.
    """
    spread = float(values.std())
    left = contrasts.of((values - values.mean()) / spread)
    if not terms:
        error = float(left @ left) / contrasts.df
        return Variances({}, spread**2 * max(error, _TINY), error < _TINY)
    parts = [contrasts.of(indicators(codes)) for codes in terms.values()]
    joined = np.hstack(parts)
    squares, axes = np.linalg.eigh(joined.T @ joined)
    is_kept = squares > _TINY
    lengths = np.sqrt(squares[is_kept])
    axes = axes[:, is_kept].T
    shared = axes @ (joined.T @ left) / lengths
    ends = np.cumsum([part.shape[1] for part in parts])
    designs = np.split(lengths[:, None] * axes, ends[:-1], axis=1)
    pure_df = contrasts.df - len(shared)
    pure_error = float(left @ left - shared @ shared) / max(pure_df, 1)
    pure = np.full(pure_df, np.sqrt(max(pure_error, _TINY)))

    from phenoscout.ranking.likelihood import maximise  # statsmodels is slow to load.

    ratios, error = maximise(shared, dict(zip(terms, designs, strict=True)), pure)
    error *= spread**2
    found = {name: error * r if r > _LEAST_RATIO else 0.0 for name, r in zip(terms, ratios, strict=True)}
    return Variances(found, error, pure_df > 0 and pure_error < _TINY)


class MixedFit:
    """A fit holds the fixed effects and their covariance, the random effects and the residuals.

    They follow from the variances by generalised least squares (Searle, Casella and McCulloch 1992).
    """

    def __init__(
        self, values: Numbers, fixed: Numbers, terms: Mapping[str, Codes], variances: Variances
    ) -> None:
        self._sizes = np.array([variances.terms[name] for name in terms if variances.terms[name]])
        self._parts = [indicators(codes) for name, codes in terms.items() if variances.terms[name]]
        self._error = variances.error
        covariance = variances.error * np.eye(len(values))
        for size, part in zip(self._sizes, self._parts, strict=True):
            covariance += size * part @ part.T
        projection = linalg.inv(covariance, overwrite_a=True)
        weighted = fixed.T @ projection
        self.covariance: Numbers = linalg.inv(weighted @ fixed)
        self._estimator = self.covariance @ weighted
        projection -= weighted.T @ self._estimator
        self.effects: Numbers = self._estimator @ values
        scores = projection @ values
        self.residuals: Numbers = variances.error * scores
        self.random_effects: Numbers = values - fixed @ self.effects - self.residuals
        # A variety's only plot has no residual of its own.
        leverage = np.diag(projection)
        self.standardised: Numbers = scores / np.sqrt(
            np.where(leverage * self._error > _TINY, leverage, np.nan)
        )
        self._information = self._information_of(projection)

    def degrees_of_freedom(self, contrasts: Numbers) -> float:
        """Return Satterthwaite's (1946) degrees of freedom for the mean variance of these contrasts."""
        weights = contrasts @ self._estimator
        slopes = np.array([np.square(weights).sum(), *(np.square(weights @ z).sum() for z in self._parts)])
        shares = slopes * [self._error, *self._sizes]
        return float(2 * shares.sum() ** 2 / (shares @ np.linalg.solve(self._information, shares)))

    def wald_f(self, contrasts: Numbers) -> float:
        """Return the F statistic for the hypothesis that all these contrasts are 0."""
        differences = contrasts @ self.effects
        covariance = contrasts @ self.covariance @ contrasts.T
        return float(differences @ np.linalg.solve(covariance, differences) / len(contrasts))

    def _information_of(self, projection: Numbers) -> Numbers:
        """Return the expected information of the variances' logarithms, with the error's first."""
        projected = [projection @ part for part in self._parts]
        with_error = [np.square(columns).sum() for columns in projected]
        rows = [[np.vdot(projection, projection), *with_error]]
        for part, first in zip(self._parts, with_error, strict=True):
            rows.append([first, *(np.square(part.T @ columns).sum() for columns in projected)])
        sizes = [self._error, *self._sizes]
        return np.asarray(np.array(rows) * np.outer(sizes, sizes) / 2)
