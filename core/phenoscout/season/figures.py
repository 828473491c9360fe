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
from matplotlib.collections import LineCollection
from matplotlib.dates import DateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from phenoscout.charts import COLOURS, WIDTH
from phenoscout.crops.canopy_loss import DAMAGE, is_disease
from phenoscout.drawing import draw_shapes, label_shapes
from phenoscout.ground import Frame
from phenoscout.incidence.shares import Numbers
from phenoscout.plots.counting import VARIANTS
from phenoscout.season.experts import COMPARED, INCIDENCE, LOW_SEVERITY_PCT, SCORE, SEVERITY, paired
from phenoscout.season.progress_curves import series
from phenoscout.season.results import Season
from phenoscout.season.smoothing import smoothed
from phenoscout.vector.aliases import label_of

MAX_PANELS = 6
_CURVES = ("ds_cover_pct", DAMAGE, "di_pct", "area_cm2", "lesions", "cover_pct", "height_m", SCORE)
_EXPERTS = {"ds_cover_pct": SEVERITY, "ds_area_pct": SEVERITY, "di_pct": INCIDENCE}
"""The experts' scores are drawn on the axes of these traits."""
_MAX_BARS = 60
_EACH_END = 3
_GREY = "#cccccc"
_DASHED = {"color": "#000000", "linestyle": "--"}


def area_label(season: Season) -> str:
    """Return the name of what is ranked."""
    return f"the area under the curve of {label_of(season.settings.trait)}"


def maps(season: Season) -> Figure:
    """Draw a map of the trait for each date, all on one colour scale."""
    plots = list(season.flights.plots.values())
    trait = season.settings.trait
    shapes = np.array([plot.shape for plot in plots])
    drawn = ~shapely.is_empty(shapes)
    shapes = Frame(season.flights.crs, shapes).to_metres(shapes[drawn])
    values = np.ma.masked_invalid([series(plot, season.days, trait) for plot in plots])[drawn]
    left, bottom, right, top = shapely.total_bounds(shapes)
    tallness = (top - bottom) / (right - left)
    # A long trial gets the page's whole width, so that its plots' names can be read.
    columns = min(len(season.days), int(np.clip(round((2 * len(season.days) * tallness) ** 0.5), 1, 4)))
    rows = ceil(len(season.days) / columns)
    height = np.clip(8.5 / columns * tallness, 1, 5)
    figure = Figure(figsize=(WIDTH, rows * (height + 0.4) + 0.3), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    limits = (min(values.min(), 0), max(values.max(), 1e-6)) if values.count() else (0, 1)
    ramp = colormaps["YlOrRd" if season.settings.is_disease else "YlGn"].with_extremes(bad="#bbbbbb")
    for axes in panels:
        axes.set_axis_off()
    for axes, day, column in zip(panels, season.days, values.T, strict=False):
        collection = draw_shapes(axes, list(shapes), array=column, cmap=ramp, clim=limits)
        axes.set_title(str(day))
    figure.colorbar(collection, ax=panels, label=label_of(trait), shrink=0.9)
    label_shapes(panels[: len(season.days)].tolist(), shapes, [plot.id for plot in np.array(plots)[drawn]])
    return figure


def curves(season: Season) -> Figure:
    """Draw the progress curves, with traits in rows, treatments in columns and varieties in colours.

    This follows Fig. 5 of Barreto et al. (2023). The experts' scores are dashed, on the same axes.
    """
    traits = [t for t in dict.fromkeys((season.settings.trait, *_CURVES)) if _has(season, t)]
    if not (season.settings.is_disease or season.agreement):
        traits = [
            trait for trait in traits if trait == traits[0] or not (is_disease(trait) or trait == DAMAGE)
        ]
    treatments = _grouped(season.observations, "treatment", MAX_PANELS)
    picked = _picked_varieties(season)
    colours = dict(zip(picked, COLOURS, strict=False))
    figure, panels = _panels(max(len(traits), 1), len(treatments))
    for row, trait in zip(panels, traits, strict=False):
        row[0].set_ylabel(label_of(trait))
        for axes, observations in zip(row, treatments.values(), strict=True):
            varieties = _grouped(observations, "variety")
            others = [_line(own, trait) for name, own in varieties.items() if name not in colours]
            axes.add_collection(LineCollection(others, colors=_GREY, linewidths=0.7, zorder=1))
            for name in (name for name in colours if name in varieties):
                _trend(axes, varieties[name], trait, colours[name])
                _trend(axes, varieties[name], _EXPERTS.get(trait, ""), colours[name], is_expert=True)
            axes.autoscale_view()
    key = {label: {"color": colours[name]} for name, label in picked.items() if name}
    if len(_grouped(season.observations, "variety")) > len(picked):
        key["the others"] = {"color": _GREY}
    if any(_has(season, kind) for kind in _EXPERTS.values()):
        key["experts"] = _DASHED
    _finish(figure, panels, season.days, list(treatments), key)
    return figure


def variety_panels(season: Season) -> Figure | None:
    """Draw a small panel for each variety, best first, or return None if colours can tell them all apart."""
    varieties = _grouped(season.observations, "variety")
    if len(varieties) <= len(COLOURS):
        return None
    names = list(dict.fromkeys([*_best_first(season), *varieties]))
    if len(names) > _MAX_BARS:
        names = names[: _MAX_BARS // 2] + names[-_MAX_BARS // 2 :]
    trait = season.settings.trait
    columns = 5 if len(names) <= 20 else 6
    rows = ceil(len(names) / columns)
    figure = Figure(figsize=(WIDTH, 1.45 * rows + 0.8), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    treatments = _grouped(season.observations, "treatment", MAX_PANELS)
    colours = dict(zip(treatments, COLOURS, strict=False))
    overall = _line(season.observations, trait)
    for axes, name in zip(panels, names, strict=False):
        axes.plot(*overall.T, color=_GREY)
        for treatment, colour in colours.items():
            own = [row for row in varieties[name] if treatment in ("", row["treatment"])]
            _trend(axes, own, trait, colour)
            _trend(axes, own, _EXPERTS.get(trait, ""), colour, is_expert=True)
        axes.set_title(name[:20], fontsize=9)
        axes.set_xticks(date2num([season.days[0], season.days[-1]]))
        axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
        axes.tick_params(labelsize=8)
        axes.margins(x=0.15)
    for axes in panels[len(names) :]:
        axes.set_axis_off()
    figure.supylabel(label_of(trait), fontsize=10)
    _legend(
        figure, {name: {"color": c} for name, c in colours.items() if name} | {"all plots": {"color": _GREY}}
    )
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
        for (_, least), colour in zip(list(VARIANTS.values())[:4], COLOURS, strict=False)
    }
    for column, observations in zip(panels.T, treatments.values(), strict=True):
        by_lesions, by_severity = column
        for name, (trait, least) in VARIANTS.items():
            axes = by_lesions if trait == "lesions" else by_severity
            _trend(axes, observations, name, colours[f"at least {least}"], dots=False)
        for axes in column:
            _trend(axes, observations, INCIDENCE, "#000000", dots=False, is_expert=True)
    panels[0, 0].set_ylabel("Incidence (%), by lesions")
    panels[1, 0].set_ylabel("Incidence (%), by severity in %")
    experts = {"experts": _DASHED} if _has(season, INCIDENCE) else {}
    _finish(
        figure,
        panels,
        season.days,
        list(treatments),
        {name: {"color": c} for name, c in colours.items()} | experts,
    )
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
    figure = Figure(figsize=(WIDTH, 4 * len(pairs)), layout="constrained")
    for row, ((kind, trait), both) in zip(
        figure.subplots(len(pairs), 2, squeeze=False), pairs.items(), strict=True
    ):
        subsets = {"All": both, f"Scored under {LOW_SEVERITY_PCT} %": both[:, both[0] < LOW_SEVERITY_PCT]}
        if kind == SCORE:
            row[0].scatter(*both, s=14, color=COLOURS[0], alpha=0.7)
            row[0].set(xticks=range(1, 10), xlabel=label_of(kind), ylabel=label_of(trait))
            row[1].set_axis_off()
            continue
        for axes, (title, values) in zip(row, subsets.items(), strict=True):
            top = 1.05 * values.max(initial=1)
            axes.axline((0, 0), slope=1, color="#999999", linestyle="--")
            axes.scatter(*values, s=14, color=COLOURS[0], alpha=0.7, clip_on=False)
            axes.set(
                xlim=(0, top),
                ylim=(0, top),
                aspect="equal",
                title=title,
                xlabel=label_of(kind),
                ylabel=label_of(trait),
            )
    return figure


def _best_first(season: Season) -> list[str]:
    """Return the varieties with the best first, by their ranks or else their means, over the treatments."""
    sign = -1 if season.settings.best == "high" else 1
    scores = defaultdict(list)
    for row in season.ranking:
        if row["mean"] is not None:
            scores[row["variety"]].append(row["rank"] or sign * row["mean"])
    return sorted(scores, key=lambda name: np.mean(scores[name]))


def _picked_varieties(season: Season) -> dict[str, str]:
    """Label the varieties that get a colour: all, or the best, the worst and the checks."""
    names = list(_grouped(season.observations, "variety"))
    if len(names) <= len(COLOURS):
        return {name: name for name in names}
    ranked = _best_first(season)
    checks = season.checks[: len(COLOURS) // 2]
    each = min(_EACH_END, (len(COLOURS) - len(checks)) // 2, len(ranked) // 2)
    picked = {name: f"{name[:20]} (best)" for name in ranked[:each]}
    picked |= {name: f"{name[:20]} (worst)" for name in ranked[len(ranked) - each :]}
    return picked | {name: f"{name[:20]} (check)" for name in checks}


def _points(rows: Sequence[Mapping[str, Any]], trait: str) -> Numbers:
    """Return the days and the values of a trait, as two rows."""
    known = [row for row in rows if row.get(trait) is not None]
    return np.array([date2num([row["date"] for row in known]), [row[trait] for row in known]], float)


def _line(rows: Sequence[Mapping[str, Any]], trait: str) -> Numbers:
    """Return the points of a trait's smoothed curve."""
    x, y = _points(rows, trait)
    return np.column_stack(smoothed(x, y)) if x.size else np.zeros((0, 2))


def _trend(
    axes: Axes,
    rows: Sequence[Mapping[str, Any]],
    trait: str,
    colour: str,
    *,
    dots: bool = True,
    is_expert: bool = False,
) -> None:
    """Draw a trait's smoothed curve, and with `dots` its values too."""
    x, y = _points(rows, trait)
    if x.size and dots:
        axes.scatter(
            x, y, s=14, color=colour, alpha=0.5, marker="x" if is_expert else "o", linewidths=int(is_expert)
        )
    if x.size:
        axes.plot(*smoothed(x, y), color=colour, linewidth=1.8, linestyle="--" if is_expert else "-")


def _has(season: Season, trait: str) -> bool:
    return any(row.get(trait) is not None for row in season.observations)


def _grouped(
    rows: Sequence[dict[str, Any]], factor: str, most: float = np.inf
) -> dict[str, list[dict[str, Any]]]:
    """Group the rows by a factor's level, or all as one if the levels are none or too many to tell apart."""
    groups = defaultdict(list)
    for row in rows:
        if row[factor]:
            groups[row[factor]].append(row)
    return dict(sorted(groups.items())) if 0 < len(groups) <= most else {"": list(rows)}


def _panels(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(WIDTH, 2.4 * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)


def _finish(
    figure: Figure,
    panels: np.ndarray,
    days: Sequence[datetime.date],
    titles: list[str],
    key: Mapping[str, Mapping[str, Any]],
) -> None:
    """Add the titles, grids, date ticks and legend to the panels."""
    for axes, title in zip(panels[0], titles, strict=True):
        axes.set_title(title[:40] or "All plots")
    tick_step = ceil(len(days) * len(titles) / 12)
    for axes in panels.ravel():
        axes.grid(alpha=0.3)
        axes.set_xticks(date2num(days[::tick_step]))
        axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    _legend(figure, key)


def _legend(figure: Figure, key: Mapping[str, Mapping[str, Any]]) -> None:
    """Name each style of line above the panels."""
    if key:
        lines = [Line2D([], [], linewidth=2, **style) for style in key.values()]
        figure.legend(
            lines, [f" {name[:30]}" for name in key], loc="outside upper center", ncols=4, frameon=False
        )
