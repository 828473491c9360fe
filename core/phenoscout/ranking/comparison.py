"""The varieties of one table are compared: their means, ranks, letter groups and standing to the checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert
from scipy.special import fdtrc, stdtrit

from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.genetics import genetic_effects
from phenoscout.ranking.model import Model
from phenoscout.ranking.reml import MixedFit
from phenoscout.ranking.trial import Best, Trial

ALPHA = 0.05
FITTED_FIELDS = {
    "rank": "int", "adjusted_mean": "float", "se": "float", "vs_checks": "float", "vs_checks_se": "float",
    "pct_of_checks": "float", "blup": "float", "letters": "str", "near_best": "bool",
}  # fmt: skip


@dataclass
class Comparison:
    """A comparison has the `FITTED_FIELDS` of each variety that apply, in `rows`.

    The other figures are on the model's scale. `difference_variance` is the mean over all pairs.
    """

    means: dict[str, float]
    rows: dict[str, dict[str, Any]]
    difference_variance: float | None = None
    error_df: float | None = None
    lsd: float | None = None
    genetics: dict[str, float] = field(default_factory=dict)


def f_test(term: str, fit: MixedFit, contrasts: Numbers) -> dict[str, Any]:
    """Test whether all these contrasts of the fixed effects are 0."""
    return tested(term, fit.wald_f(contrasts), len(contrasts), fit.degrees_of_freedom(contrasts))


def tested(term: str, f_value: float, df: int, error_df: float) -> dict[str, Any]:
    """Return a row of `Statistics.tests`."""
    return {
        "term": term,
        "f": f_value,
        "df": df,
        "error_df": error_df,
        "p": float(fdtrc(df, error_df, f_value)),
    }


def mean_weights(fit: MixedFit, groups: Sequence[Sequence[int]]) -> Numbers:
    """Return a row for each group of entries, which takes their mean from the fixed effects."""
    weights = np.zeros((len(groups), len(fit.effects)))
    for row, entries in enumerate(groups):
        weights[row, entries] = 1 / len(entries)
    return weights


def compare(
    trial: Trial, model: Model, fit: MixedFit, members: Mapping[str, Sequence[int]], best: Best
) -> Comparison:
    """Compare varieties, each of which stands for the mean of its `members` among the model's entries."""
    weights = mean_weights(fit, list(members.values()))
    means = weights @ fit.effects
    covariance = weights @ fit.covariance @ weights.T
    scores = means * (-1 if best == "high" else 1)
    is_check = np.array([variety in trial.checks for variety in members])
    columns = _in_own_units(trial, means, covariance if fit.has_error else None, is_check)
    # Varieties whose means are equal share a rank.
    columns["rank"] = 1 + np.searchsorted(np.sort(scores), scores - 1e-9 * np.abs(scores).max())
    comparison = Comparison(dict(zip(members, means.tolist(), strict=True)), {})
    if fit.has_error and len(members) > 1:
        test = f_test("variety", fit, helmert(len(members)) @ weights)
        variances = np.add.outer(*[np.diag(covariance)] * 2) - 2 * covariance
        t_value = stdtrit(test["error_df"], 1 - ALPHA / 2)
        comparison.error_df = test["error_df"]
        comparison.difference_variance = _mean_of_pairs(variances)
        comparison.lsd = float(t_value * np.sqrt(comparison.difference_variance))
        # Fisher's protection: no pair differs unless the test of all of them finds a difference.
        alike = (np.subtract.outer(means, means) ** 2 <= t_value**2 * variances) | (test["p"] > ALPHA)
        np.fill_diagonal(alike, True)
        order = np.argsort(scores, kind="stable")
        columns["near_best"] = alike[order[0]]
        if letters := letter_groups(alike[np.ix_(order, order)]):
            columns["letters"] = np.array(letters)[np.argsort(order)]
        if genetic := genetic_effects(trial, model, members):
            variance, effects = genetic
            error = _mean_of_pairs(variances[np.ix_(~is_check, ~is_check)]) / 2
            comparison.genetics = {"variance": variance, "heritability": variance / (variance + error)}
            predicted = trial.scale.back(effects + np.mean(means[~is_check] - effects))
            columns["blup"] = np.full(len(members), None)
            columns["blup"][~is_check] = predicted.tolist()
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    comparison.rows = {
        name: dict(zip(columns, row, strict=True)) for name, row in zip(members, cells, strict=True)
    }
    return comparison


def letter_groups(alike: NDArray[np.bool_]) -> list[str] | None:
    """Return letters such that two varieties share one exactly if they are `alike`.

    Return None if the alphabet, in small letters and capitals, doesn't suffice.
    """
    unshown = alike.copy()
    groups: list[NDArray[np.bool_]] = []
    while unshown.any():
        if len(groups) == len(ascii_letters):
            return None
        first, second = np.unravel_index(np.argmax(unshown), unshown.shape)
        group = alike[first] & alike[second]
        # Of those that are like both, each in its turn drives out those that it differs from.
        for variety in range(len(alike)):
            if group[variety]:
                group &= alike[variety]
        unshown[np.ix_(group, group)] = False
        groups.append(group)
    return ["".join(ascii_letters[n] for n in np.flatnonzero(own)) for own in np.array(groups).T]


def _in_own_units(
    trial: Trial, means: Numbers, covariance: Numbers | None, is_check: NDArray[np.bool_]
) -> dict[str, NDArray[Any]]:
    """Return the means and their standing to the checks in the trait's unit, with their standard errors."""
    adjusted = trial.scale.back(means)
    columns = {"adjusted_mean": adjusted}
    if is_check.any():
        standard = adjusted[is_check].mean()
        columns["vs_checks"] = adjusted - standard
        if trial.is_amount and standard > 0:
            columns["pct_of_checks"] = 100 * adjusted / standard
    if covariance is not None:
        slopes = trial.scale.slopes(means, np.sqrt(np.diag(covariance)))
        covariance = covariance * np.outer(slopes, slopes)
        columns["se"] = np.sqrt(np.diag(covariance))
        if is_check.any():
            with_checks = covariance[:, is_check].mean(axis=1)
            variances = np.diag(covariance) - 2 * with_checks + with_checks[is_check].mean()
            columns["vs_checks_se"] = np.sqrt(np.maximum(variances, 0))
    return columns


def _mean_of_pairs(variances: Numbers) -> float:
    return float(variances.sum() / (len(variances) * (len(variances) - 1)))
