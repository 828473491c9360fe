"""These functions draw the charts of a ranking."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyproj
from matplotlib.figure import Figure
from numpy.typing import NDArray

from phenoscout.charts import COLOURS, WIDTH
from phenoscout.ranking.analysis import Analysis
from phenoscout.ranking.field_maps import OUTLIER_RING, field_maps
from phenoscout.ranking.findings import is_outlier
from phenoscout.ranking.trial import Trial

CHARTS = ("adjusted-means", "adjustment", "residuals", "field")
_MAX_NAMES = 60
_EACH_END = 20
_MAX_PANELS = 6


def charts_of(
    trial: Trial, analysis: Analysis, label: str, shapes: NDArray[np.object_] | None, crs: pyproj.CRS
) -> dict[str, Figure | None]:
    """Draw the `CHARTS`. `label` names the trait."""
    figures = (
        _means(analysis, label),
        _adjustment(analysis, label),
        _residuals(trial, analysis, label),
        field_maps(trial, analysis.plots, label, shapes, crs),
    )
    return dict(zip(CHARTS, figures, strict=True))


def _means(analysis: Analysis, label: str) -> Figure:
    """Draw the adjusted means in their order. Of many varieties, only the best, the worst and the checks."""
    tables: dict[str, list[Mapping[str, Any]]] = {}
    for entry in (*analysis.over_treatments, *analysis.ranking):
        if entry["rank"]:
            name = entry["treatment"] or ("Over all treatments" if analysis.over_treatments else "")
            tables.setdefault(name, []).append(entry)
    shown = {name: _ends(rows) for name, rows in list(tables.items())[:_MAX_PANELS]}
    heights = [0.24 * len(rows) + 0.8 for rows in shown.values()]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.3), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False, height_ratios=heights).ravel()
    for axes, (name, rows) in zip(panels, shown.items(), strict=True):
        for place, row in enumerate(rows):
            style = (
                {"fmt": "s", "color": COLOURS[1]} if row["is_check"] else {"fmt": "o", "color": COLOURS[0]}
            )
            axes.errorbar(row["adjusted_mean"], place, xerr=row["se"], markersize=5, **style)
            if row["near_best"]:
                axes.axhspan(place - 0.5, place + 0.5, color="#e5f1e0", linewidth=0, zorder=0)
            if place and row["rank"] > rows[place - 1]["rank"] + 1 and len(rows) < len(tables[name]):
                axes.axhline(place - 0.5, color="#999999", linewidth=0.6, linestyle=":")
        names = [f"{row['rank']}. {row['variety'][:36]}{' (check)' * row['is_check']}" for row in rows]
        axes.set_yticks(range(len(rows)), names)
        axes.set(ylim=(len(rows) - 0.5, -0.5), title=name[:60])
        axes.grid(axis="x", alpha=0.3)
    panels[-1].set_xlabel(f"Adjusted mean of {label}")
    return figure


def _ends(rows: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    if len(rows) <= _MAX_NAMES:
        return rows
    checks = [row for row in rows[_EACH_END:-_EACH_END] if row["is_check"]]
    return [*rows[:_EACH_END], *checks[:_EACH_END], *rows[-_EACH_END:]]


def _adjustment(analysis: Analysis, label: str) -> Figure | None:
    """Draw the adjusted means against the raw ones, or return None if they are the same."""
    raw, adjusted = np.array([(r["mean"], r["adjusted_mean"]) for r in analysis.ranking if r["rank"]]).T
    if np.allclose(raw, adjusted):
        return None
    figure = Figure(figsize=(WIDTH, 4), layout="constrained")
    axes = figure.subplots()
    axes.axline((raw.mean(), raw.mean()), slope=1, color="#999999", linestyle="--")
    axes.scatter(raw, adjusted, s=14, color=COLOURS[0], alpha=0.7)
    axes.set(xlabel=f"Raw mean of {label}", ylabel="Adjusted mean", box_aspect=1)
    return figure


def _residuals(trial: Trial, analysis: Analysis, label: str) -> Figure | None:
    """Draw the residuals against the fitted values, or return None if no plot has one of its own."""
    plots = [
        number for number, plot in enumerate(analysis.plots) if plot["standardised_residual"] is not None
    ]
    if not plots:
        return None
    residuals = np.array([analysis.plots[number]["residual"] for number in plots])
    fitted = trial.scale.forward(trial.values[plots]) - residuals
    outliers = [is_outlier(analysis.plots[number]) for number in plots]
    figure = Figure(figsize=(WIDTH, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="#999999", linestyle="--")
    axes.scatter(
        fitted, residuals, s=14 if len(plots) < 1000 else 6, color=COLOURS[0], alpha=0.5, linewidths=0
    )
    axes.scatter(fitted[outliers], residuals[outliers], **OUTLIER_RING)
    scale = "" if trial.scale.name == "none" else f", on the {trial.scale.name} scale"
    axes.set(xlabel=f"Fitted value of {label}{scale}", ylabel="Residual")
    return figure
