"""A linear mixed model is fitted by restricted maximum likelihood (REML). These are functions of arrays.

The fixed effects are absorbed first, so the work grows with the levels of the random terms, and not with the
plots. As in lme4, each random effect is in units of its own size, so that a variance may be 0.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from phenoscout.errors import DesignError
from phenoscout.incidence.shares import Numbers

Codes = NDArray[np.int_]
"""Each plot's level of a factor, counted from 0. A plot that has no part in the factor has -1."""

_TINY = 1e-8
_LEAST_RATIO = 1e-5
"""A variance under this share of the error's is taken to be 0, which the optimiser only approaches."""
_MOST_RATIO = 1e7
"""A variance of this many times the error's leaves no error to speak of."""
_SETTLED = 1e-2
"""The optimiser may stop for want of precision. It has settled all the same if its slopes are under this."""


def indicators(*terms: Codes) -> sparse.csc_array:
    """Return a column for each level of these terms, which is 1 for the level's plots."""
    parts = []
    for codes in terms:
        plots = np.flatnonzero(codes >= 0)
        shape = (len(codes), codes.max() + 1)
        parts.append(sparse.csc_array((np.ones(len(plots)), (plots, codes[plots])), shape))
    return sparse.hstack(parts, "csc")


def departures(codes: Codes) -> sparse.csc_array:
    """Return columns for the effects of a factor's levels, such that those effects sum to 0."""
    count = codes.max()
    return indicators(codes) @ sparse.csc_array(np.vstack([-np.ones(count), np.eye(count)]))


class ErrorContrasts:
    """This is what the fixed effects leave of the data. REML estimates the variances from that alone.

    A column of `fixed` that only repeats others is dropped.
    """

    def __init__(self, *fixed: sparse.csc_array) -> None:
        columns = sparse.hstack(fixed, "csc")
        products = (columns.T @ columns).toarray()
        kept = _independent(products)
        self.fixed = columns[:, kept]
        self.inverse: Numbers = _inverse(products[np.ix_(kept, kept)])
        self.df = columns.shape[0] - len(kept)

    def of(self, columns: Numbers) -> Numbers:
        """Return the part of each column that the fixed effects can't explain."""
        return np.asarray(columns - self.fixed @ (self.inverse @ (self.fixed.T @ columns)))

    def products(self, terms: Iterable[Codes]) -> Numbers:
        """Return the cross products of what the fixed effects leave of these terms' levels."""
        levels = indicators(*terms)
        shared = levels.T @ self.fixed
        return np.asarray((levels.T @ levels).toarray() - shared @ (shared @ self.inverse).T)

    def absorb(self, term: Codes) -> bool:
        """Return whether the fixed effects already explain any difference between a term's levels."""
        return bool(np.diag(self.products([term])).max() < _TINY)

    def df_beside(self, terms: Iterable[Codes]) -> int:
        """Return the number of error contrasts that none of these terms has a part in."""
        return int(self.df - len(_independent(self.products(terms))))

    def tell_apart(self, terms: Mapping[str, Codes]) -> bool:
        """Return whether the variances of these terms, and that of the error, can each be estimated."""
        products = self.products(terms.values())
        starts = _starts(terms.values())
        traces = np.add.reduceat(np.diag(products), starts)
        gram = np.block([[self.df, traces], [traces[:, None], _squares_by_term(products, starts)]])
        sizes = np.sqrt(np.diag(gram))
        return bool(sizes.min() > 1e-6 and np.linalg.eigvalsh(gram / np.outer(sizes, sizes))[0] > _TINY)


class KnownError(NamedTuple):
    """Values that are means of plots are known to have this `variance`, from so many degrees of freedom."""

    variance: float = 0
    df: float = 0


class Likelihood:
    """This finds the `variances` of the random terms, and that of the `error`, that are most likely.

    `effects` has the best linear unbiased prediction (BLUP) of each term's levels.
    `deviance` is minus twice the likelihood's logarithm. It compares models with the same fixed effects.
    The fit `is_exact` if it leaves no error at all, so that `error` is only a stand-in.
    An error that would be less than what is `known` of it is pooled with that, and gains its `df`.
    """

    def __init__(
        self, values: Numbers, contrasts: ErrorContrasts, terms: Mapping[str, Codes], known: KnownError
    ) -> None:
        left = contrasts.of(values)
        least = _TINY * values.var()
        self._own_df = contrasts.df
        self._known = known
        self._total = max(float(left @ left), least * contrasts.df)
        self._take_error_from(self._total)
        self.effects = {name: np.zeros(codes.max() + 1) for name, codes in terms.items()}
        ratios = np.zeros(len(terms))
        if terms and self._total > least * contrasts.df:
            self._products = contrasts.products(terms.values())
            self._sums = indicators(*terms.values()).T @ left
            self._starts = _starts(terms.values())
            self._sizes = np.diff(self._starts, append=len(self._sums))
            ratios = self._most_likely_ratios()
            del self._products
        self.is_exact = bool(self.error <= 2 * least or (ratios > _MOST_RATIO / 10).any())
        self.variances = {
            name: float(self.error * ratio) if ratio > _LEAST_RATIO else 0.0
            for name, ratio in zip(terms, ratios, strict=True)
        }

    def _take_error_from(self, squares: float) -> None:
        """Set the error, its degrees of freedom and its part of the deviance, from a sum of squares."""
        known = self._known if squares < self._own_df * self._known.variance else KnownError(1, 0)
        self.df: float = self._own_df + known.df
        self.error: float = (squares + known.df * known.variance) / self.df
        self.deviance: float = float(self.df * np.log(self.error) - known.df * np.log(known.variance))

    def _most_likely_ratios(self) -> Numbers:
        """Return each term's variance as a share of the error's.

        The search is over the logarithm of the variance of a level's mean. In those units the likelihood
        curves alike in every direction, and a variance of 0 is within reach.
        """
        noise = self._sizes / np.add.reduceat(np.diag(self._products), self._starts)
        units = np.sqrt(self._sizes)

        def steps_of(ratios: Numbers | float) -> Numbers:
            return np.asarray(units * np.log1p(ratios / noise))

        def ratios_of(steps: Numbers) -> Numbers:
            return np.asarray(noise * np.expm1(steps / units))

        def objective(steps: Numbers) -> tuple[float, Numbers]:
            ratios = ratios_of(steps)
            slopes = self._slopes_at(ratios)
            return self.deviance, slopes * (ratios + noise) / units

        bounds = optimize.Bounds(steps_of(_TINY), steps_of(_MOST_RATIO))
        found = optimize.minimize(
            objective, steps_of(noise), jac=True, bounds=bounds, options={"ftol": 1e-13, "gtol": 1e-5}
        )
        ratios = ratios_of(found.x)
        unsettled = np.abs(found.x - np.clip(found.x - objective(found.x)[1], bounds.lb, bounds.ub))
        if unsettled.max() > _SETTLED and ratios.max() < _MOST_RATIO / 10:
            raise DesignError(
                "The model can't be fitted: its variances don't settle. Check the design's columns."
            )
        return ratios

    def _slopes_at(self, ratios: Numbers) -> Numbers:
        """Set the deviance and the effects to those at these ratios, and return the deviance's slopes."""
        scales = np.sqrt(np.repeat(ratios, self._sizes))
        root = linalg.cholesky(_equations(self._products, scales).T, overwrite_a=True, check_finite=False)
        effects = linalg.cho_solve((root, False), scales * self._sums, check_finite=False)
        self.effects = dict(zip(self.effects, np.split(scales * effects, self._starts[1:]), strict=True))
        self._take_error_from(
            max(float(self._total - (scales * self._sums) @ effects), _TINY**2 * self._total)
        )
        self.deviance += float(2 * np.log(np.diag(root)).sum())
        inverse = linalg.lapack.dtrtri(root, overwrite_c=True)[0]
        slopes = 1 - np.einsum("ij,ij->i", inverse, inverse) - effects**2 / self.error
        return np.asarray(np.add.reduceat(slopes, self._starts) / ratios)


class MixedFit:
    """A fit holds the fixed `effects` with their `covariance`, and the `random_sums` and `residuals`."""

    def __init__(
        self, values: Numbers, contrasts: ErrorContrasts, terms: Mapping[str, Codes], known: KnownError
    ) -> None:
        found = Likelihood(values, contrasts, terms, known)
        self.error = found.error
        self.variances = found.variances
        self.has_error = not found.is_exact
        self._contrasts = contrasts
        self._df = found.df
        # A term without levels stands first, so that a model with no random term is no special case.
        active = [np.full(len(values), -1), *(terms[name] for name in terms if found.variances[name])]
        sizes = [codes.max() + 1 for codes in active]
        scales = np.sqrt(np.repeat([0, *filter(None, found.variances.values())], sizes) / found.error)
        self._starts = _starts(active[1:])
        self._levels = indicators(*active) * scales
        self._inverse = _inverse(_equations(contrasts.products(active), scales))
        self.random_sums: Numbers = self._levels @ (self._inverse @ (self._levels.T @ contrasts.of(values)))
        self.effects: Numbers = contrasts.inverse @ (contrasts.fixed.T @ (values - self.random_sums))
        self.residuals: Numbers = contrasts.of(values - self.random_sums)
        shared = ((self._levels.T @ contrasts.fixed) @ contrasts.inverse).T
        self._weights = shared @ self._inverse
        self.covariance: Numbers = found.error * (contrasts.inverse + self._weights @ shared.T)
        self._information = self._information_of_variances()

    def standardised_residuals(self) -> Numbers:
        """Return each residual in its own standard errors. A variety's only plot has none, and gets NaN."""
        fixed = self._contrasts.fixed
        explained = _quadratic_forms(fixed, self.covariance / self.error, fixed)
        explained += _quadratic_forms(self._levels, self._inverse, self._levels)
        explained -= 2 * _quadratic_forms(fixed, self._weights, self._levels)
        left = np.where(self.has_error & (1 - explained > _TINY), 1 - explained, np.nan)
        return np.asarray(self.residuals / np.sqrt(self.error * left))

    def degrees_of_freedom(self, contrasts: Numbers) -> float:
        """Return Satterthwaite's (1946) degrees of freedom for the mean variance of these contrasts."""
        total = np.vdot(contrasts @ self.covariance, contrasts) / self.error
        of_terms = np.add.reduceat(np.square(contrasts @ self._weights).sum(axis=0), self._starts)
        shares = np.append(total - of_terms.sum(), of_terms)
        return float(2 * total**2 / (shares @ np.linalg.solve(self._information, shares)))

    def wald_f(self, contrasts: Numbers) -> float:
        """Return the F statistic for the hypothesis that all these contrasts are 0."""
        differences = contrasts @ self.effects
        covariance = contrasts @ self.covariance @ contrasts.T
        return float(differences @ np.linalg.solve(covariance, differences) / len(contrasts))

    def _information_of_variances(self) -> Numbers:
        """Return the expected information of the variances' logarithms, with the error's first."""
        explained = np.eye(len(self._inverse)) - self._inverse
        among = _squares_by_term(explained, self._starts)
        with_error = np.add.reduceat(np.diag(explained), self._starts) - among.sum(axis=0)
        of_error = self._df - 2 * with_error.sum() - among.sum()
        return np.asarray(np.block([[of_error, with_error], [with_error[:, None], among]]) / 2)


def _starts(terms: Iterable[Codes]) -> Codes:
    """Return the number of each term's first column among the `indicators` of all."""
    return np.cumsum([0, *(codes.max() + 1 for codes in terms)])[:-1]


def _equations(products: Numbers, scales: Numbers) -> Numbers:
    """Return the left side of the random effects' equations."""
    equations = products * scales
    equations *= scales[:, None]
    equations[np.diag_indices_from(equations)] += 1
    return equations


def _squares_by_term(matrix: Numbers, starts: Sequence[int] | Codes) -> Numbers:
    """Return the sum of squares of each block of a matrix whose rows and columns go by term."""
    return np.add.reduceat(np.add.reduceat(np.square(matrix), starts, axis=1), starts, axis=0)


def _quadratic_forms(left: sparse.csc_array, middle: Numbers, right: sparse.csc_array) -> Numbers:
    """Return the diagonal of `left @ middle @ right.T`."""
    return np.asarray(right.multiply(left @ middle).sum(axis=1))


def _independent(products: Numbers) -> Codes:
    """Return the numbers of as many columns as are independent, given their cross products."""
    _, order, rank, _ = linalg.lapack.dpstrf(products, tol=1e-6)
    return np.sort(order[:rank] - 1)


def _inverse(matrix: Numbers) -> Numbers:
    return np.asarray(linalg.inv(matrix, overwrite_a=True, check_finite=False)) if matrix.size else matrix
