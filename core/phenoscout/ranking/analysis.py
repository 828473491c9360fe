"""One trait of a trial is analysed: adjusted means and ranks, tests, the LSD and heritability."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.linalg import block_diag, helmert
from scipy.special import fdtrc, stdtrit

from phenoscout.errors import DesignError, DesignWarning, listed, warn
from phenoscout.incidence.shares import Numbers
from phenoscout.plots.counting import flag_list
from phenoscout.ranking.design import Levels, Model, codes_of
from phenoscout.ranking.reml import ErrorContrasts, MixedFit, estimate_variances, indicators

Best = Literal["high", "low"]
Entry = tuple[str | None, str | None]
"""An entry is a variety, and the treatment that it was grown under."""

OUTLIER_RESIDUAL = 3
"""A plot is an outlier if its residual is over this many of its own standard errors."""
_FEW_DF = 6
_ALPHA = 0.05
_FITTED = ("adjusted_mean", "se", "rank", "vs_checks", "vs_checks_se")


@dataclass(frozen=True)
class Trial:
    """A trial holds each plot's id, its value, and its place in the design.

    `barred` has, for a plot that keeps its variety from being ranked, the flag that says why.
    `named` are the factors whose columns the user chose.
    """

    trait: str
    ids: Sequence[str]
    values: Numbers
    levels: Levels
    barred: Sequence[str | None]
    checks: Collection[str] = ()
    named: Collection[str] = ()


@dataclass(frozen=True)
class Statistics:
    """These say which model was fitted and why, and how far its ranking can be trusted.

    `tests` has an F test for each fixed term. `lsd` is the mean least significant difference at 5 %, between
    two varieties under one treatment. `heritability` has a value for each treatment, or one under "".
    """

    model: str
    reasons: list[str]
    variances: dict[str, float]
    tests: list[dict[str, Any]]
    lsd: float | None
    heritability: dict[str, float]
    cautions: list[str]


@dataclass(frozen=True)
class Analysis:
    """An analysis has a `ranking` of the varieties by treatment, and a row for each of the `plots`."""

    ranking: list[dict[str, Any]]
    plots: list[dict[str, Any]]
    statistics: Statistics


def analyse(trial: Trial, best: Best) -> Analysis:
    """Fit the trial's design, or raise a `DesignError` that says why it can't be fitted."""
    used = sorted(
        plot
        for plots in entries_of(trial).values()
        if not any(trial.barred[plot] for plot in plots)
        for plot in plots
        if np.isfinite(trial.values[plot])
    )
    values = trial.values[used]
    if not used:
        raise DesignError(f"No variety that can be ranked has a value of {trial.trait}.")
    if np.ptp(values) <= 1e-12 * np.abs(values).max():
        raise DesignError(f"{trial.trait} doesn't vary: it is {values[0]:g} in every plot.")
    model = Model({f: [levels[plot] for plot in used] for f, levels in trial.levels.items()}, trial.named)
    variances = estimate_variances(values, model.contrasts, model.terms)
    fit = MixedFit(values, model.fixed, model.terms, variances)
    has_error = not variances.is_exact
    by_treatment: dict[str | None, list[int]] = defaultdict(list)
    for number, (_, treatment) in enumerate(model.entries):
        by_treatment[treatment].append(number)

    fitted = _entry_rows(model, fit, by_treatment, trial.checks, best, has_error)
    ranking = ranking_rows(trial, fitted, is_randomised=model.is_randomised)

    plot_rows = [dict.fromkeys(("trend", "residual", "standardised_residual")) for _ in trial.ids]
    trend = fit.random_effects + model.replicates @ fit.effects[len(model.entries) :]
    for number, plot in enumerate(used):
        standardised = fit.standardised[number] if has_error else np.nan
        plot_rows[plot] = {
            "trend": float(trend[number]),
            "residual": float(fit.residuals[number]),
            "standardised_residual": float(standardised) if np.isfinite(standardised) else None,
        }
    tests = _tests(model, fit) if has_error else []
    statistics = Statistics(
        model=f"{trial.trait} ~ {model.formula}",
        reasons=model.reasons,
        variances=variances.terms | {"error": variances.error if has_error else 0.0},
        tests=tests,
        lsd=_lsd(fit, by_treatment.values()) if has_error else None,
        heritability=_heritabilities(values, model, fit, by_treatment, trial.checks) if has_error else {},
        cautions=_cautions(trial, plot_rows, tests, model, has_error),
    )
    return Analysis(ranking, plot_rows, statistics)


def ranking_rows(
    trial: Trial, fitted: Mapping[Entry, dict[str, Any]], *, is_randomised: bool = True
) -> list[dict[str, Any]]:
    """Return a row for each entry, with the best first. One that isn't `fitted` has no rank and no mean."""
    ranking = []
    for entry, plots in entries_of(trial).items():
        variety, treatment = entry
        known = [value for value in trial.values[plots] if np.isfinite(value)]
        bars = sorted(set(filter(None, (trial.barred[plot] for plot in plots))))
        flags = flag_list(
            **dict.fromkeys(bars, True),
            missing_plots=len(known) < len(plots),
            not_randomised=not is_randomised,
        )
        ranking.append({
            "variety": variety, "treatment": treatment, **dict.fromkeys(_FITTED), **fitted.get(entry, {}),
            "mean": float(np.mean(known)) if known and not bars else None, "n_plots": len(known),
            "is_check": variety in trial.checks, "flags": flags,
        })  # fmt: skip
    return sorted(ranking, key=lambda row: (row["treatment"] or "", row["rank"] or np.inf, row["variety"]))


def is_outlier(plot: dict[str, Any]) -> bool:
    """Return whether a row of `Analysis.plots` is far from what the model expects."""
    return bool(abs(plot["standardised_residual"] or 0) > OUTLIER_RESIDUAL)


def entries_of(trial: Trial) -> dict[Entry, list[int]]:
    """Return the plots of each variety and treatment, without those whose block is unknown."""
    needed = [trial.levels[f] for f in ("variety", "treatment", "rep", "block") if f in trial.levels]
    treatments = trial.levels.get("treatment") or [None] * len(trial.ids)
    members: dict[Entry, list[int]] = defaultdict(list)
    for plot, (variety, treatment) in enumerate(zip(trial.levels["variety"], treatments, strict=True)):
        if variety and all(levels[plot] for levels in needed):
            members[variety, treatment].append(plot)
    return members


def _entry_rows(
    model: Model,
    fit: MixedFit,
    by_treatment: dict[str | None, list[int]],
    checks: Collection[str],
    best: Best,
    has_error: bool,
) -> dict[Entry, dict[str, Any]]:
    """Return the values of `_FITTED` for each entry. Entries whose means are equal share a rank."""
    rows = {}
    covariance = fit.covariance
    for numbers in by_treatment.values():
        scores = fit.effects[numbers] * (-1 if best == "high" else 1)
        ranks = 1 + np.searchsorted(np.sort(scores), scores - 1e-9 * np.abs(scores).max())
        standards = [number for number in numbers if model.entries[number][0] in checks]
        for number, rank in zip(numbers, ranks, strict=True):
            row = {"adjusted_mean": float(fit.effects[number]), "rank": int(rank)}
            if has_error:
                row["se"] = float(np.sqrt(covariance[number, number]))
            if standards:
                row["vs_checks"] = float(fit.effects[number] - fit.effects[standards].mean())
            if standards and has_error:
                variance = covariance[number, number] - 2 * covariance[number, standards].mean()
                variance += covariance[np.ix_(standards, standards)].mean()
                row["vs_checks_se"] = float(np.sqrt(max(variance, 0)))
            rows[model.entries[number]] = row
    return rows


def _tests(model: Model, fit: MixedFit) -> list[dict[str, Any]]:
    """Test variety, treatment and their interaction, on the varieties that have every treatment."""
    numbers = {entry: number for number, entry in enumerate(model.entries)}
    varieties, treatments = (list(dict.fromkeys(names)) for names in zip(*model.entries, strict=True))
    whole = [name for name in varieties if all((name, treatment) in numbers for treatment in treatments)]
    if len(whole) < 2:
        return []
    columns = [numbers[name, treatment] for name in whole for treatment in treatments]
    pairs = {"variety": (helmert(len(whole)), np.ones((1, len(treatments))))}
    if model.has_treatments:
        if model.replicates_treatments:
            pairs["treatment"] = (np.ones((1, len(whole))), helmert(len(treatments)))
        pairs["variety:treatment"] = (helmert(len(whole)), helmert(len(treatments)))
    tests = []
    for term, pair in pairs.items():
        contrasts = _on_columns(np.kron(*pair), columns, fit)
        f_value = fit.wald_f(contrasts)
        error_df = fit.degrees_of_freedom(contrasts)
        p_value = float(fdtrc(len(contrasts), error_df, f_value))
        tests.append({"term": term, "f": f_value, "df": len(contrasts), "error_df": error_df, "p": p_value})
    return tests


def _on_columns(contrasts: Numbers, columns: Sequence[int], fit: MixedFit) -> Numbers:
    """Widen contrasts between some of the fixed effects to all of them."""
    wide = np.zeros((len(contrasts), len(fit.effects)))
    wide[:, columns] = contrasts
    return wide


def _variance_of_a_difference(fit: MixedFit, numbers: list[int]) -> float:
    """Return the mean, over all pairs of these entries, of the variance of their difference."""
    covariance = fit.covariance[np.ix_(numbers, numbers)]
    return float(2 * (np.trace(covariance) - covariance.sum() / len(numbers)) / (len(numbers) - 1))


def _lsd(fit: MixedFit, treatments: Collection[list[int]]) -> float:
    groups = [numbers for numbers in treatments if len(numbers) > 1]
    variances = [_variance_of_a_difference(fit, numbers) for numbers in groups]
    variance = np.average(variances, weights=[len(numbers) * (len(numbers) - 1) for numbers in groups])
    contrasts = block_diag(*(helmert(len(numbers)) for numbers in groups))
    error_df = fit.degrees_of_freedom(_on_columns(contrasts, [n for numbers in groups for n in numbers], fit))
    return float(stdtrit(error_df, 1 - _ALPHA / 2) * np.sqrt(variance))


def _heritabilities(
    values: Numbers,
    model: Model,
    fit: MixedFit,
    by_treatment: dict[str | None, list[int]],
    checks: Collection[str],
) -> dict[str, float]:
    """Return the heritability of the adjusted means under each treatment (Piepho and Möhring 2007).

    The genetic variance comes from the same model with random varieties. Checks stay fixed, and have no part.
    """
    found = {}
    for treatment, numbers in by_treatment.items():
        tested = [number for number in numbers if model.entries[number][0] not in checks]
        plots = np.isin(model.entry_of, numbers)
        if len(tested) < 3 or not np.ptp(values[plots]):
            continue
        entries = model.entry_of[plots]
        is_tested = np.isin(entries, tested)
        groups = indicators(codes_of(np.where(is_tested, -1, entries)))
        contrasts = ErrorContrasts(np.hstack([groups, model.replicates[plots]]))
        terms = {"variety": np.where(is_tested, np.searchsorted(tested, entries), -1)}
        if not contrasts.tell_apart(terms):
            continue
        for name, codes in model.terms.items():
            if contrasts.tell_apart(more := terms | {name: codes_of(codes[plots])}):
                terms = more
        genetic = estimate_variances(values[plots], contrasts, terms).terms["variety"]
        found[treatment or ""] = genetic / (genetic + _variance_of_a_difference(fit, tested) / 2)
    return found


def _cautions(
    trial: Trial, plots: list[dict[str, Any]], tests: list[dict[str, Any]], model: Model, has_error: bool
) -> list[str]:
    """Return what a reader of the ranking must know, and warn of what the user may be able to mend."""
    cautions = []
    if not has_error:
        cautions.append(
            "The model fits every plot exactly, so there are no standard errors or tests. "
            "Check that each plot has its own value, and not its variety's mean."
        )
        warn(cautions[-1], DesignWarning)
    if outliers := [name for name, plot in zip(trial.ids, plots, strict=True) if is_outlier(plot)]:
        cautions.append(f"These plots are outliers, and are kept: {listed(outliers, 10)}. Look at them.")
    if not model.is_randomised:
        cautions.append("The trial was not randomised, so the ranking holds only if the ground is even.")
    if has_error and not tests:
        cautions.append("There are no tests, since fewer than two varieties have every treatment.")
    of_varieties = [test for test in tests if "variety" in test["term"]]
    if of_varieties and min(test["p"] for test in of_varieties) > _ALPHA:
        cautions.append("The test finds no difference between the varieties, so their order may be chance.")
    if of_varieties and of_varieties[0]["error_df"] < _FEW_DF:
        cautions.append("The error rests on very few repeated plots, so the standard errors are rough.")
    return cautions
