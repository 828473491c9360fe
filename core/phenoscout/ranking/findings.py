"""What an analysis found is put in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from phenoscout.errors import listed
from phenoscout.ranking.comparison import ALPHA
from phenoscout.ranking.trial import Trial

Rows = Sequence[Mapping[str, Any]]

OUTLIER_RESIDUAL = 3
"""A plot is an outlier if its residual is over this many of its own standard errors."""
_MOST_NAMES = 30
_FAN_CORRELATION = 0.25
_FAN_P = 0.001


def p_words(p_value: float) -> str:
    """Format a p-value, as in "p = 0.272" or "p < 0.001"."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def findings_of(trial: Trial, tests: Rows, ranking: Rows) -> list[str]:
    """Say whether the varieties differ, which can't be told from the best, and what changes that."""
    p_values = {test["term"]: test["p"] for test in tests}
    if not p_values:
        return []
    plural = "treatments" if trial.ranks_treatments else "varieties"
    others = {name: f"variety:{name}" for name in ("treatment", "site") if f"variety:{name}" in p_values}
    over = f" in their means over the {' and '.join(f'{name}s' for name in others)}" if others else ""
    if p_values["variety"] > ALPHA:
        findings = [f"The test finds no difference between the {plural}{over}, so their order may be chance."]
    else:
        best, *near = (row["variety"] for row in ranking if row["near_best"])
        findings = [
            f"The {plural} differ{over} ({p_words(p_values['variety'])}).",
            f"{best} is first, but these can't be told from it: {listed(near, _MOST_NAMES)}."
            if near
            else f"{best} is first, and better than each of the others.",
        ]
    for name, term in others.items():
        p_value = p_words(p_values[term])
        if p_values[term] <= ALPHA:
            findings.append(
                f"Their differences change with the {name} ({p_value}), so read each {name}'s too."
            )
        else:
            findings.append(f"Nothing shows that their differences change with the {name} ({p_value}).")
    return findings


def is_outlier(plot: Mapping[str, Any]) -> bool:
    """Return whether a row of `Analysis.plots` is far from what the model expects."""
    return bool(abs(plot["standardised_residual"] or 0) > OUTLIER_RESIDUAL)


def outlier_cautions(trial: Trial, plots: Rows) -> list[str]:
    """Name the outliers, with the farthest first."""
    outliers = [number for number, plot in enumerate(plots) if is_outlier(plot)]
    outliers.sort(key=lambda number: -abs(plots[number]["standardised_residual"]))
    names = listed(map(trial.describe, outliers), 10, "; ")
    return [f"These plots are outliers, and are kept: {names}. Look at them."] if outliers else []


def residuals_fan_out(trial: Trial, plots: Rows) -> bool:
    """Return whether the residuals clearly grow with the values that the model expects."""
    residuals = np.array([plot["residual"] for plot in plots], float)
    known = np.isfinite(residuals)
    expected = trial.scale.forward(trial.values[known]) - residuals[known]
    sizes = np.abs(residuals[known])
    if len(sizes) < 3 or not (np.ptp(expected) and np.ptp(sizes)):
        return False
    found = stats.spearmanr(expected, sizes, alternative="greater")
    return bool(found.statistic > _FAN_CORRELATION and found.pvalue < _FAN_P)
