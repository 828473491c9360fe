"""These are the notes and warnings that go with a ranking."""

from collections import defaultdict
from typing import Any

import numpy as np

from phenoscout.crops import canopy_loss
from phenoscout.errors import FlaggedPlotWarning, listed, warn
from phenoscout.plots.canopy import without_disease
from phenoscout.ranking import reading
from phenoscout.ranking.analysis import Analysis
from phenoscout.ranking.findings import residuals_fan_out
from phenoscout.ranking.trial import Trial


def warn_of_barred(trial: Trial, record: dict[str, Any]) -> None:
    """Warn of the plots that keep their varieties from being ranked."""

    def under(flag: str) -> tuple[list[str], list[str]]:
        rows = zip(trial.ids, trial.levels["variety"], trial.barred, strict=True)
        pairs = [(plot, variety) for plot, variety, own in rows if own == flag and variety]
        return [plot for plot, _ in pairs], [variety for _, variety in pairs]

    plots, varieties = under(canopy_loss.LOST)
    if plots:
        command = (
            " to `phenoscout season`" if record.get("job") == "season" and "audpc" in trial.trait else ""
        )
        can_count = command or canopy_loss.is_disease(trial.trait)
        cure = f"If disease killed them, give `lost_as_disease=True`{command}. " if can_count else ""
        canopy_loss.warn_of_loss(plots, varieties, cure)
    plots, varieties = under(reading.NO_DATE)
    if plots:
        warn(
            f"These plots reached their date before or after the days observed: {listed(plots, 10)}. "
            "Their varieties' other plots would mislead, "
            f"so these are not ranked: {listed(dict.fromkeys(varieties), 10)}.",
            FlaggedPlotWarning,
        )


def of_the_input(plots: reading.Plots, trial: Trial, *, is_own: bool) -> list[str]:
    """Return what the result that measured the trait warns of, and its flags on the plots that are used."""
    if not (is_own and plots.record):
        return []
    flagged = defaultdict(list)
    texts = plots.table.columns.get("flags", ())
    for plot, flags, value, barred in zip(trial.ids, texts, trial.values, trial.barred, strict=False):
        for flag in filter(None, flags.split(",")) if np.isfinite(value) and not barred else ():
            flagged[flag].append(plot)
    doubts = [
        f"These plots are flagged {flag}, and are used: {listed(own, 10)}." for flag, own in flagged.items()
    ]
    limits = list(plots.record.get("limits", ()))
    if plots.record.get("job") == "canopy" and not canopy_loss.is_disease(trial.trait):
        limits = without_disease(limits)
    return doubts + limits


def of_the_analysis(trial: Trial, analysis: Analysis, *, lost_as_disease: bool) -> list[str]:
    """Return what a reader of the ranking must know."""

    def flagged(flag: str) -> str:
        rows = (row for row in analysis.ranking if row["rank"] and flag in (row["flags"] or ""))
        return listed(dict.fromkeys(row["variety"] for row in rows), 10)

    notes = list(analysis.statistics.cautions)
    if unranked := [f"{row['variety']} ({row['flags']})" for row in analysis.ranking if not row["rank"]]:
        notes.insert(0, f"Not ranked: {listed(unranked, 10)}.")
    if names := flagged("missing_plots"):
        notes.append(
            f"Some plots of these have no value, and are taken to be missing by chance: {names}. "
            "A plot that died needs a value, or its variety ranks on the survivors."
        )
    if names := flagged("missing_sites"):
        notes.append(f"These lack a site, and their means allow for the sites that they had: {names}.")
    if lost_as_disease:
        notes.append("A plot that lost its canopy counts as 100 % diseased.")
    if trial.scale.name != "none":
        notes.append(
            f"The tests, the LSD and the residuals are on the {trial.scale.name} scale. The means and their "
            "standard errors are taken back to the trait's unit."
        )
    elif trial.is_amount and residuals_fan_out(trial, analysis.plots):
        transform = "arcsine" if np.nanmax(trial.values) <= 100 else "sqrt"
        kind = "If the trait is a percentage, give" if transform == "arcsine" else "Give"
        notes.append(
            "The residuals grow with the values, so the LSD is too wide for low means and too narrow for "
            f"high ones. {kind} `transform='{transform}'`."
        )
    return notes
