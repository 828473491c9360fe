"""One trait at one site is analysed: adjusted means and ranks, tests, the LSD and heritability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import helmert

from phenoscout.errors import DesignWarning, warn
from phenoscout.plots.counting import flag_list
from phenoscout.ranking.comparison import FITTED_FIELDS, Comparison, compare, f_test, mean_weights
from phenoscout.ranking.design import model_of
from phenoscout.ranking.findings import findings_of, outlier_cautions
from phenoscout.ranking.model import Model, as_in_r
from phenoscout.ranking.reml import MixedFit
from phenoscout.ranking.trial import Best, Entry, Trial
from phenoscout.vector.tables import natural_order

PLOT_FIELDS = dict.fromkeys(("trend", "residual", "standardised_residual"), "float")
_FEW_DF = 6


@dataclass
class Statistics:
    """These say which model was fitted and why, what it found, and how far its ranking can be trusted.

    `tests` has an F test for each fixed term. `lsd` is the mean least significant difference at 5 %, between
    two varieties under one treatment. `heritability` and `genetic_variance` have a value for each treatment,
    and one under "" for the trial as a whole. Over several `sites`, each has statistics of its own.
    """

    model: str
    reasons: list[str]
    variances: dict[str, float]
    tests: list[dict[str, Any]] = field(default_factory=list)
    mean: float | None = None
    cv_pct: float | None = None
    lsd: float | None = None
    lsd_over_treatments: float | None = None
    heritability: dict[str, float] = field(default_factory=dict)
    genetic_variance: dict[str, float] = field(default_factory=dict)
    site_interaction_variance: float | None = None
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    sites: dict[str, "Statistics"] = field(default_factory=dict)


@dataclass
class Analysis:
    """An analysis has a `ranking` of the varieties by treatment, and a row for each of the `plots`.

    With treatments it has a ranking `over_treatments`, and with several sites one for each, in `by_site`.
    `entries` has the adjusted means on the model's scale, and `overall` compares the varieties as wholes.
    """

    ranking: list[dict[str, Any]]
    over_treatments: list[dict[str, Any]]
    plots: list[dict[str, Any]]
    statistics: Statistics
    entries: dict[Entry, float]
    overall: Comparison | None
    by_site: list[dict[str, Any]] = field(default_factory=list)


def analyse_site(trial: Trial, best: Best) -> Analysis:
    """Fit the design of a trial at one site, or raise a `DesignError` that says why it can't be fitted."""
    used = trial.usable_plots()
    model = model_of(trial, used)
    fit = model.fit()
    analysis = analysis_of(trial, model, fit, best)
    trends = fit.random_sums + model.grounds @ fit.effects[len(model.entries) :]
    for plot, *figures in zip(used, trends, fit.residuals, fit.standardised_residuals(), strict=True):
        known = [float(figure) if np.isfinite(figure) else None for figure in figures]
        analysis.plots[plot] = dict(zip(PLOT_FIELDS, known, strict=True))
    statistics = analysis.statistics
    statistics.mean = float(trial.values[used].mean())
    if fit.has_error and trial.is_amount and trial.scale.name == "none":
        statistics.cv_pct = 100 * fit.error**0.5 / statistics.mean
    statistics.findings = findings_of(trial, statistics.tests, analysis.over_treatments or analysis.ranking)
    statistics.cautions += outlier_cautions(trial, analysis.plots)
    return analysis


def analysis_of(trial: Trial, model: Model, fit: MixedFit, best: Best) -> Analysis:
    """Compare the varieties of a fitted model under each treatment and over all. The plots stay blank."""
    numbers = {entry: number for number, entry in enumerate(model.entries)}
    varieties, treatments = (list(dict.fromkeys(names)) for names in zip(*model.entries, strict=True))
    within = {}
    for treatment in treatments:
        members = {name: [numbers[name, treatment]] for name in varieties if (name, treatment) in numbers}
        within[treatment] = compare(trial, model, fit, members, best)
    whole = {
        name: [numbers[name, treatment] for treatment in treatments]
        for name in varieties
        if all((name, treatment) in numbers for treatment in treatments)
    }
    fitted = {(name, treatment): row for treatment, own in within.items() for name, row in own.rows.items()}
    statistics = Statistics(
        model=f"{trial.scale.formula(as_in_r(trial.trait))} ~ {model.formula}",
        reasons=model.reasons,
        variances=fit.variances | {"error": fit.error if fit.has_error else 0.0},
        tests=_tests(model, fit, list(whole.values())) if fit.has_error and len(whole) > 1 else [],
        lsd=_mean_lsd(list(within.values())),
    )
    tables = {treatment or "": comparison for treatment, comparison in within.items()}
    overall: Comparison | None = within[treatments[0]]
    over_treatments = []
    if model.has_treatments:
        overall = compare(trial, model, fit, whole, best) if len(whole) > 1 else None
        if overall:
            tables[""] = overall
            statistics.lsd_over_treatments = overall.lsd
            over_treatments = _rows_over_treatments(trial, overall, is_randomised=model.is_randomised)
    for name, comparison in tables.items():
        if comparison.genetics:
            statistics.heritability[name] = comparison.genetics["heritability"]
            statistics.genetic_variance[name] = comparison.genetics["variance"]
    statistics.cautions = _cautions(statistics.tests, model, fit)
    return Analysis(
        ranking=ranking_rows(trial, trial.entries(), fitted, is_randomised=model.is_randomised),
        over_treatments=over_treatments,
        plots=[dict.fromkeys(PLOT_FIELDS) for _ in trial.ids],
        statistics=statistics,
        entries=dict(zip(model.entries, fit.effects.tolist(), strict=False)),
        overall=overall,
    )


def ranking_rows(
    trial: Trial,
    members: Mapping[Entry, Sequence[int]],
    fitted: Mapping[Entry, dict[str, Any]],
    *,
    is_randomised: bool = True,
) -> list[dict[str, Any]]:
    """Return a row for each entry of these plots, with the best first. Only those `fitted` have a rank."""
    site_of = {plot: site for site, plots in trial.plots_by_site().items() for plot in plots}
    sites = {site for plot, site in site_of.items() if np.isfinite(trial.values[plot])}
    ranking = []
    for entry, plots in members.items():
        variety, treatment = entry
        known = [plot for plot in plots if np.isfinite(trial.values[plot])]
        own_sites = {site_of[plot] for plot in known}
        bars = sorted({bar for plot in plots if (bar := trial.barred[plot])})
        flags = flag_list(
            **dict.fromkeys(bars, True),
            missing_plots=len(known) < sum(site_of[plot] in sites for plot in plots),
            missing_sites=known and own_sites != sites,
            not_randomised=not is_randomised,
        )
        ranking.append({
            "variety": variety, "treatment": treatment,
            **dict.fromkeys(FITTED_FIELDS), **fitted.get(entry, {}),
            "mean": float(trial.values[known].mean()) if known and not bars else None, "n_plots": len(known),
            "n_sites": len(own_sites), "is_check": variety in trial.checks, "flags": flags,
        })  # fmt: skip
    ranking.sort(key=lambda row: (row["rank"] or np.inf, row["variety"]))
    return sorted(ranking, key=lambda row: natural_order(row["treatment"] or ""))


def _rows_over_treatments(trial: Trial, overall: Comparison, *, is_randomised: bool) -> list[dict[str, Any]]:
    members: dict[Entry, list[int]] = {}
    for (variety, _), plots in trial.entries().items():
        members.setdefault((variety, None), []).extend(plots)
    fitted: dict[Entry, dict[str, Any]] = {(variety, None): row for variety, row in overall.rows.items()}
    rows = ranking_rows(trial, members, fitted, is_randomised=is_randomised)
    for row in rows:
        if not row["rank"]:
            row["flags"] = ",".join(filter(None, [row["flags"], "missing_treatments"]))
    return rows


def _tests(model: Model, fit: MixedFit, whole: Sequence[Sequence[int]]) -> list[dict[str, Any]]:
    """Test variety, treatment and their interaction, on the varieties that have every treatment."""
    entries = np.array(whole)
    varieties, treatments = map(helmert, entries.shape)
    tests = [f_test("variety", fit, varieties @ mean_weights(fit, whole))]
    if model.has_treatments:
        if model.tests_treatments:
            tests.append(f_test("treatment", fit, treatments @ mean_weights(fit, entries.T.tolist())))
        contrasts = np.zeros((len(varieties) * len(treatments), len(fit.effects)))
        contrasts[:, entries.ravel()] = np.kron(varieties, treatments)
        tests.append(f_test("variety:treatment", fit, contrasts))
    return tests


def _mean_lsd(comparisons: Sequence[Comparison]) -> float | None:
    """Return the root of the mean square of these tables' LSDs, over all pairs within them."""
    known = [own for own in comparisons if own.lsd]
    pairs = [len(own.rows) * (len(own.rows) - 1) for own in known]
    squares = np.square(np.array([own.lsd for own in known], float))
    return float(np.sqrt(np.average(squares, weights=pairs))) if known else None


def _cautions(tests: list[dict[str, Any]], model: Model, fit: MixedFit) -> list[str]:
    """Return what a reader of the ranking must know, and warn of what the user may be able to mend."""
    cautions = []
    if not fit.has_error:
        cautions.append(
            "The model fits every plot exactly, so there are no standard errors or tests. "
            "Check that each plot has its own value, and not its variety's mean."
        )
        warn(cautions[-1], DesignWarning)
    if not model.is_randomised:
        cautions.append("The trial was not randomised, so the ranking holds only if the ground is even.")
    if fit.has_error and not tests:
        cautions.append("There are no tests, since fewer than two varieties have every treatment.")
    if tests and tests[0]["error_df"] < _FEW_DF:
        cautions.append("The error rests on very few repeated plots, so the standard errors are rough.")
    return cautions
