"""A trial at several sites is analysed in two stages: each site by itself, and then the sites' means.

Every site counts alike in the second stage. Weights by precision would favour the sites with least disease,
whose errors are smallest, though they tell the varieties apart least.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from phenoscout.errors import DesignError, DesignWarning, listed, rewording, warn
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.ranking.analysis import PLOT_FIELDS, Analysis, analyse_site, analysis_of, ranking_rows
from phenoscout.ranking.comparison import tested
from phenoscout.ranking.design import MAX_VARIETIES, NothingToCompareError, UnreplicatedError
from phenoscout.ranking.findings import findings_of, outlier_cautions
from phenoscout.ranking.model import Model, as_in_r, codes_of
from phenoscout.ranking.reml import ErrorContrasts, KnownError, indicators
from phenoscout.ranking.trial import Best, Entry, Trial

MAX_PLOTS = 60_000
_RESIDUAL = "the sites' means about the model"


def analyse(trial: Trial, best: Best, progress: ProgressCallback = ignore_progress) -> Analysis:
    """Analyse a trial at all its sites, or raise a `DesignError` that says why it can't be fitted."""
    if not trial.sites:
        return analyse_site(trial, best)
    varieties = len(set(trial.levels["variety"]))
    if len(trial.ids) > MAX_PLOTS or varieties > MAX_VARIETIES:
        raise DesignError(
            f"{varieties:,} varieties in {len(trial.ids):,} plots are over the limit of {MAX_VARIETIES:,} in "
            f"{MAX_PLOTS:,}. Rank fewer sites or years at a time."
        )
    sites = _Sites(trial, best, progress)
    progress(Progress("Fitting the sites' means", 0, 1))
    analysis = sites.combined() if len(sites.means) > 1 else sites.only_one()
    statistics = analysis.statistics
    analysis.plots = [dict.fromkeys(PLOT_FIELDS) for _ in trial.ids]
    for site, own in sites.analyses.items():
        statistics.sites[site] = own.statistics
        for plot, row in zip(sites.plots[site], own.plots, strict=True):
            analysis.plots[plot] = row
    analysis.by_site = sites.rows
    statistics.cautions += [*sites.cautions, *outlier_cautions(trial, analysis.plots)]
    return analysis


class _Sites:
    """This fits each site, and holds the `means` of those that can be used, on the model's scale."""

    def __init__(self, trial: Trial, best: Best, progress: ProgressCallback) -> None:
        self._trial = trial
        self._best = best
        self.plots = trial.plots_by_site()
        self.analyses: dict[str, Analysis] = {}
        self.means: dict[str, dict[Entry, float]] = {}
        self.rows: list[dict[str, object]] = []
        self.cautions: list[str] = []
        unreplicated = []
        for number, (site, plots) in enumerate(self.plots.items()):
            progress(Progress("Fitting each site", number, len(self.plots)))
            own = trial.at_one_site(plots)
            rows = ranking_rows(own, own.entries(), {})
            try:
                with rewording(partial("At {}: {}".format, site)):
                    self.analyses[site] = analysis = analyse_site(own, best)
            except UnreplicatedError:
                unreplicated.append(site)
                self.means[site] = _raw_means(own)
            except NothingToCompareError as error:
                self.cautions.append(f"{site} is left out. {error}")
                warn(self.cautions[-1], DesignWarning)
            except DesignError as error:
                raise DesignError(f"At {site}: {error}") from error
            else:
                self.means[site] = analysis.entries
                rows = analysis.ranking
            self.rows += [row | {"site": site} for row in rows]
        if unreplicated:
            self.cautions.append(
                f"These sites have no replicates, so their raw values are used: {listed(unreplicated, 10)}."
            )

    def only_one(self) -> Analysis:
        """Return the analysis of the only site that can be used."""
        if not self.analyses:
            raise DesignError(f"No site can be ranked. {' '.join(self.cautions[-3:])}")
        ((site, analysis),) = self.analyses.items()
        cautions = [f"The ranking is that of {site} alone."]
        return replace(analysis, statistics=replace(analysis.statistics, cautions=cautions, sites={}))

    def combined(self) -> Analysis:
        """Fit the sites' means, with each variety tested against its interaction with the sites."""
        used = [plot for site in self.means for plot in self.plots[site]]
        values = np.full(len(self._trial.ids), np.nan)
        values[used] = self._trial.values[used]
        trial = replace(self._trial, values=values)
        model = self._model(trial)
        analysis = analysis_of(trial, model, model.fit(), self._best)
        statistics = analysis.statistics
        statistics.variances[_RESIDUAL] = statistics.variances.pop("error")
        statistics.mean = float(np.nanmean(values))
        fitted = [own.statistics for own in self.analyses.values()]
        if any(own.cv_pct for own in fitted):
            error = np.mean([own.variances["error"] for own in fitted])
            statistics.cv_pct = float(100 * np.sqrt(error) / statistics.mean)
        if statistics.tests and (interaction := _interaction(list(self.analyses.values()))):
            test, statistics.site_interaction_variance = interaction
            statistics.tests.append(test)
        ranking = analysis.over_treatments or analysis.ranking
        statistics.findings = findings_of(trial, statistics.tests, ranking)
        if not model.is_randomised:
            statistics.cautions.append("To see at which sites, read the flags in the layer 'by_site'.")
        return analysis

    def _model(self, trial: Trial) -> Model:
        """Return the model of the second stage. An entry that is barred at one site has no part in it."""
        barred = {entry for entry, plots in trial.entries().items() if any(trial.barred[p] for p in plots)}
        cells = [
            (site, entry) for site, means in self.means.items() for entry in means if entry not in barred
        ]
        if len({entry for _, entry in cells}) < 2:
            raise DesignError("Fewer than two varieties can be ranked at all their sites.")
        # Keys of their own keep the sites' headings apart from the factors' names.
        columns = {f"site {number}": heading for number, heading in enumerate(trial.sites)}
        levels: dict[str, Sequence[str | None]] = {
            key: [trial.sites[heading][self.plots[site][0]] for site, _ in cells]
            for key, heading in columns.items()
        }
        levels["variety"] = [variety for _, (variety, _) in cells]
        levels["treatment"] = [treatment for _, (_, treatment) in cells]
        values = np.array([self.means[site][entry] for site, entry in cells])
        model = Model(values, levels, {**trial.headings, **columns})
        model.is_randomised = not any("not_randomised" in str(row["flags"]) for row in self.rows)
        errors = [
            own.statistics.variances["error"] / row["n_plots"]
            for own in self.analyses.values()
            for row in own.ranking
            if row["rank"]
        ]
        df = sum(own.overall.error_df or 0 for own in self.analyses.values() if own.overall)
        model.known_error = KnownError(float(np.mean(errors or 0)), df)
        _require_linked(model, columns)
        model.fix_grounds(*columns)
        if model.contrasts.df < 1:
            raise DesignError("Too few varieties were grown at two sites or more. Rank each site by itself.")
        model.reasons.append(
            f"Each of the {len(self.means)} sites is fitted with its own design and error. Their adjusted "
            "means then count alike, and the varieties are tested against their interaction with the sites."
        )
        crossed: list[tuple[str, ...]] = [("variety",), ("treatment",)] if model.has_treatments else []
        for factors in crossed:
            model.add(*factors, *columns, reason="Varieties and treatments each interact with the sites.")
        for key, heading in columns.items() if len(columns) > 1 else ():
            for factors in (*crossed, ("variety", *["treatment"] * model.has_treatments)):
                model.add(*factors, key, reason=f"Sites of one {as_in_r(heading)} share an interaction.")
        return model


def _raw_means(trial: Trial) -> dict[Entry, float]:
    usable = set(trial.usable_plots())
    members = {entry: sorted(usable.intersection(plots)) for entry, plots in trial.entries().items()}
    return {
        entry: float(trial.scale.forward(trial.values[own]).mean()) for entry, own in members.items() if own
    }


def _require_linked(model: Model, columns: Mapping[str, str]) -> None:
    first, *others = model.linked_groups(*columns)
    if others:
        apart = [
            listed((" under ".join(filter(None, entry)) for entry in group), 3)
            for group in (first, others[0])
        ]
        raise DesignError(
            f"These are several trials: no site that has {apart[0]} has {apart[1]}, so they can't be "
            f"compared. Rank each by itself. If {' and '.join(columns.values())} names no site, "
            "give `site_column='none'`."
        )


def _interaction(analyses: Sequence[Analysis]) -> tuple[dict[str, object], float] | None:
    """Test whether the varieties' differences change between sites by more than the sites' errors explain.

    Return the test and the interaction's variance. Unequal errors lower both degrees of freedom, by
    Cochran's and Satterthwaite's approximations.
    """
    tables = [own.overall for own in analyses if own.overall and own.overall.lsd]
    if len(tables) < 2:
        return None
    sites = np.repeat(np.arange(len(tables)), [len(table.means) for table in tables])
    varieties = codes_of([variety for table in tables for variety in table.means])
    contrasts = ErrorContrasts(indicators(varieties, sites))
    if contrasts.df < 1:
        return None
    left = contrasts.of(np.array([mean for table in tables for mean in table.means.values()]))
    mean_square = float(left @ left / contrasts.df)
    errors = np.array([table.difference_variance for table in tables], float) / 2
    # A variety that was grown at few sites leaves less to the interaction, so its errors count less.
    weights = np.bincount(sites, 1 - 1 / np.bincount(varieties)[varieties])
    shares = errors * weights / weights.sum()
    error = float(shares.sum())
    error_df = error**2 / (shares**2 / np.array([table.error_df for table in tables], float)).sum()
    evenness = (len(tables) - 1) / ((len(tables) - 2) * np.mean(errors**2) / errors.mean() ** 2 + 1)
    df = max(round(contrasts.df * evenness), 1)
    return tested("variety:site", mean_square / error, df, float(error_df)), max(mean_square - error, 0)
