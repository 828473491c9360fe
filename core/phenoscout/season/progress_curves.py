"""What one plot's curve through the season amounts to."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from phenoscout.plots.incidence import Numbers, flag_list
from phenoscout.season.flights import Plot

CURVE_FIELDS = {
    "n_dates": "int",
    "audpc": "float",
    "audpc_to_peak": "float",
    "peak": "float",
    "peak_date": "date",
    "leaf_area_cm2_days": "float",
    "crossing_date": "date",
    "crossing": "str",
    "flags": "str",
}
_FALL_SHARE = 0.2
_FALL_LEAST = 1.0
"""A curve falls if it drops below an earlier value by this share of it, and by at least this much."""


def series(plot: Plot, days: Sequence[datetime.date], trait: str) -> Numbers:
    """NaN where the plot has no value."""
    return np.array([plot.seen.get(day, {}).get(trait) for day in days], float)


def area_under(elapsed: Numbers, values: Numbers) -> float:
    """By trapezoids (Shaner and Finney 1977). Gaps are bridged, but a shorter span isn't comparable."""
    known = np.isfinite(values)
    if len(values) < 2 or not (known[0] and known[-1]):
        return np.nan
    return float(np.trapezoid(values[known], elapsed[known]))


def crossing(elapsed: Numbers, values: Numbers, threshold: float) -> tuple[float | None, str | None]:
    """When the line between two dates first reaches the threshold, and what kind of answer that is."""
    known = np.isfinite(values)
    elapsed = elapsed[known]
    values = values[known]
    if not (values >= threshold).any():
        return None, "not_reached" if known[-1] else None
    if not (first := int(np.argmax(values >= threshold))):
        return None, "before_first_date"
    pair = slice(first - 1, first + 1)
    return float(np.interp(threshold, values[pair], elapsed[pair])), "crossed"


def describe_curve(
    plot: Plot, days: Sequence[datetime.date], trait: str, threshold_pct: float
) -> dict[str, Any]:
    """The values of `CURVE_FIELDS`."""
    elapsed = np.array([(day - days[0]).days for day in days], float)
    values = series(plot, days, trait)
    known = np.isfinite(values)
    top = int(np.nanargmax(values)) if known.any() else None
    held = values if top is None else np.where(np.arange(len(days)) > top, values[top], values)
    highest = np.fmax.accumulate(values)
    when, kind = crossing(elapsed, series(plot, days, "di_pct"), threshold_pct)
    return {
        "n_dates": int(known.sum()),
        "audpc": area_under(elapsed, values),
        "audpc_to_peak": area_under(elapsed, held) if known[-1] else np.nan,
        "peak": None if top is None else values[top],
        "peak_date": None if top is None else days[top],
        "leaf_area_cm2_days": area_under(elapsed, series(plot, days, "area_cm2")),
        "crossing_date": None if when is None else days[0] + datetime.timedelta(round(when)),
        "crossing": kind,
        "flags": flag_list(
            falls=(highest - values > np.maximum(_FALL_SHARE * highest, _FALL_LEAST)).any(),
            missing_dates=not known.all(),
            flagged_dates=any(row["flags"] and row.get(trait) is not None for row in plot.seen.values()),
        ),
    }
