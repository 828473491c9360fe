"""These functions draw the maps and charts of the season's report."""

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from phenoscout.drawing import draw_shapes
from phenoscout.ground import Frame
from phenoscout.plots.incidence import VARIANTS, Numbers
from phenoscout.season.experts import COMPARED, INCIDENCE, LOW_SEVERITY_PCT, SEVERITY, paired
from phenoscout.season.progress_curves import series
from phenoscout.season.results import Season

LABELS = {
    "ds_cover_pct": "Severity (%)",
    "ds_area_pct": "Severity by surface (%)",
    "di_pct": "Incidence (%)",
    "area_cm2": "Mean leaf area (cm²)",
    "lesions": "Lesions a leaf",
    "cover_pct": "Cover (%)",
    "height_m": "Height (m)",
    SEVERITY: "Expert's severity (%)",
    INCIDENCE: "Expert's incidence (%)",
}
LOESS_DATES = 5
MAX_PANELS = 6
_CURVES = ("ds_cover_pct", "di_pct", "area_cm2", "lesions", "cover_pct", "height_m", SEVERITY)
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""These are Okabe and Ito's colours, which colour-blind readers can tell apart."""
_MAX_BARS = 60
_WIDTH = 10


def maps(season: Season) -> Figure:
    """Draw a map of the trait for each date, all on one colour scale."""
    plots = list(season.flights.plots.values())
    trait = season.settings.trait
    shapes = np.array([plot.shape for plot in plots])
    drawn = ~shapely.is_empty(shapes)
    shapes = Frame(season.flights.crs, shapes).to_metres(shapes[drawn])
    values = np.ma.masked_invalid([series(plot, season.days, trait) for plot in plots])[drawn]
    left, bottom, right, top = shapely.total_bounds(shapes)
    columns = min(len(season.days), 4 if top - bottom > 0.7 * (right - left) else 3)
    rows = ceil(len(season.days) / columns)
    height = np.clip(8.5 / columns * (top - bottom) / (right - left), 1, 4)
    figure = Figure(figsize=(_WIDTH, rows * (height + 0.4) + 0.3), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    limits = (min(values.min(), 0), max(values.max(), 1e-6)) if values.count() else (0, 1)
    ramp = colormaps["YlOrRd" if season.settings.is_disease else "YlGn"].with_extremes(bad="#bbbbbb")
    for axes in panels:
        axes.set_axis_off()
    for axes, day, column in zip(panels, season.days, values.T, strict=False):
        collection = draw_shapes(axes, list(shapes), array=column, cmap=ramp, clim=limits)
        axes.set_title(str(day))
    figure.colorbar(collection, ax=panels, label=LABELS.get(trait, trait), shrink=0.9)
    return figure


def curves(season: Season) -> Figure:
    """Draw the progress curves, with traits in rows, treatments in columns and varieties in colours.

    This follows Fig. 5 of Barreto et al. (2023).
    """
    traits = [t for t in dict.fromkeys((season.settings.trait, *_CURVES)) if _has(season, t)]
    treatments = _grouped(season.observations, "treatment", MAX_PANELS)
    varieties = _grouped(season.observations, "variety", len(_COLOURS))
    colours = dict(zip(varieties, _COLOURS, strict=False))
    figure, panels = _panels(max(len(traits), 1), len(treatments))
    for row, trait in zip(panels, traits, strict=False):
        row[0].set_ylabel(LABELS.get(trait, trait))
        for axes, observations in zip(row, treatments.values(), strict=True):
            if len(varieties) > 1:
                parts = _grouped(observations, "variety", len(_COLOURS))
            else:
                parts = {"": observations}
            for variety, members in parts.items():
                _trend(axes, members, trait, colours.get(variety, _COLOURS[0]))
    _finish(figure, panels, season.days, list(treatments), colours)
    return figure


def incidence_variants(season: Season) -> Figure | None:
    """Draw the eight definitions of incidence beside the experts', or return None if they weren't measured.

    This follows Fig. 6 of Barreto et al. (2023).
    """
    if not any(_has(season, name) for name in VARIANTS):
        return None
    treatments = _grouped(season.observations, "treatment", MAX_PANELS)
    figure, panels = _panels(2, len(treatments))
    colours = {
        f"at least {least}": colour
        for (_, least), colour in zip(list(VARIANTS.values())[:4], _COLOURS, strict=False)
    }
    for column, observations in zip(panels.T, treatments.values(), strict=True):
        by_lesions, by_severity = column
        for name, (trait, least) in VARIANTS.items():
            axes = by_lesions if trait == "lesions" else by_severity
            _trend(axes, observations, name, colours[f"at least {least}"], dots=False)
        for axes in column:
            _trend(axes, observations, INCIDENCE, "#000000", dots=False)
    panels[0, 0].set_ylabel("Incidence (%), by lesions")
    panels[1, 0].set_ylabel("Incidence (%), by severity in %")
    experts = {"expert": "#000000"} if _has(season, INCIDENCE) else {}
    _finish(figure, panels, season.days, list(treatments), colours | experts)
    return figure


def ranking(season: Season) -> Figure | None:
    """Draw each entry's mean AUDPC with its interval, or return None if there are no entries or too many."""
    rows = [row for row in season.ranking if row["rank"]]
    if not 0 < len(rows) <= _MAX_BARS:
        return None
    figure = Figure(figsize=(_WIDTH, 0.27 * len(rows) + 0.8), layout="constrained")
    axes = figure.subplots()
    colours = dict(zip(_grouped(rows, "treatment", len(_COLOURS)), _COLOURS, strict=False))
    for place, row in enumerate(rows):
        colour = colours.get(row["treatment"], _COLOURS[0])
        axes.plot(
            [row["audpc_low"], row["audpc_high"]], [place, place], row["audpc"], place, "o", color=colour
        )
    names = [", ".join(filter(None, (row["treatment"], row["variety"])))[:40] for row in rows]
    axes.set_yticks(range(len(rows)), names)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"Area under the curve of {season.settings.trait}")
    axes.grid(axis="x", alpha=0.3)
    return figure


def against_experts(season: Season) -> Figure | None:
    """Draw the measures against the experts' scores, or return None if there are no pairs.

    One panel has all plots, and one those scored under 40 %, as in Fig. 4 of Barreto et al. (2023).
    """
    pairs = {
        (kind, traits[0]): paired(season.observations, kind, traits[0]) for kind, traits in COMPARED.items()
    }
    pairs = {names: values for names, values in pairs.items() if values.size}
    if not pairs:
        return None
    figure = Figure(figsize=(_WIDTH, 4 * len(pairs)), layout="constrained")
    for row, ((kind, trait), both) in zip(
        figure.subplots(len(pairs), 2, squeeze=False), pairs.items(), strict=True
    ):
        subsets = {"All": both, f"Scored under {LOW_SEVERITY_PCT} %": both[:, both[0] < LOW_SEVERITY_PCT]}
        for axes, (title, values) in zip(row, subsets.items(), strict=True):
            top = 1.05 * values.max(initial=1)
            axes.axline((0, 0), slope=1, color="#999999", linestyle="--")
            axes.scatter(*values, s=14, color=_COLOURS[0], alpha=0.7, clip_on=False)
            axes.set(
                xlim=(0, top),
                ylim=(0, top),
                aspect="equal",
                title=title,
                xlabel=LABELS[kind],
                ylabel=LABELS[trait],
            )
    return figure


def smoothed(x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Return a LOESS curve through the values, or with few dates each date's mean.

    The curve is locally linear with a span of 0.75, and is clipped to the range of the values.
    """
    days, group, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(days) >= LOESS_DATES:
        steps = np.linspace(days[0], days[-1], 80)
        fitted = _loess(x, y, steps)
        if np.isfinite(fitted).all():
            return steps, fitted.clip(y.min(), y.max())
    return days, np.bincount(group, y) / counts


def _loess(x: Numbers, y: Numbers, steps: Numbers) -> Numbers:
    """Return Cleveland's (1979) local lines at `steps`, or NaN where fewer than two dates are near."""
    offsets = x - steps[:, None]
    radii = np.sort(np.abs(offsets))[:, int(0.75 * len(x)) - 1, None]
    with np.errstate(all="ignore"):
        weights = (1 - (np.abs(offsets) / radii).clip(max=1) ** 3) ** 3
        weights /= weights.sum(axis=1, keepdims=True)
        centres = (weights * offsets).sum(axis=1)
        centred = offsets - centres[:, None]
        variances = (weights * centred**2).sum(axis=1)
        slopes = (weights * centred) @ y / np.where(variances > 1e-9, variances, np.nan)
    return np.asarray(weights @ y - slopes * centres)


def _trend(
    axes: Axes, rows: Sequence[Mapping[str, Any]], trait: str, colour: str, *, dots: bool = True
) -> None:
    """Draw a trait's smoothed curve, and with `dots` its values too."""
    if known := [(date2num(row["date"]), row[trait]) for row in rows if row.get(trait) is not None]:
        x, y = np.array(known, float).T
        if dots:
            axes.scatter(x, y, s=12, color=colour, alpha=0.45, linewidths=0)
        axes.plot(*smoothed(x, y), color=colour, linewidth=1.8)


def _has(season: Season, trait: str) -> bool:
    return any(row.get(trait) is not None for row in season.observations)


def _grouped(rows: Sequence[dict[str, Any]], factor: str, most: int) -> dict[str, list[dict[str, Any]]]:
    """Group the rows by a factor's level, or all as one if the levels are none or too many to tell apart."""
    groups = defaultdict(list)
    for row in rows:
        if row[factor]:
            groups[row[factor]].append(row)
    return dict(sorted(groups.items())) if 0 < len(groups) <= most else {"": list(rows)}


def _panels(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(_WIDTH, 2.4 * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)


def _finish(
    figure: Figure,
    panels: np.ndarray,
    days: Sequence[datetime.date],
    titles: list[str],
    colours: Mapping[str, str],
) -> None:
    """Add the titles, grids, date ticks and legend to the panels."""
    for axes, title in zip(panels[0], titles, strict=True):
        axes.set_title(title[:40] or "All plots")
    tick_step = ceil(len(days) * len(titles) / 12)
    for axes in panels.ravel():
        axes.grid(alpha=0.3)
        axes.set_xticks(date2num(days[::tick_step]))
        axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    if len(colours) > 1:
        lines = [Line2D([], [], color=colour, linewidth=2) for colour in colours.values()]
        figure.legend(
            lines, [f" {name[:30]}" for name in colours], loc="outside upper center", ncols=5, frameon=False
        )
