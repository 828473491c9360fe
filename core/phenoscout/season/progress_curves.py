"""A plot's progress curve is summed up by its area, its peak and the day that it crosses a threshold."""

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
"""A curve falls only if it drops below an earlier value by more than this share of that value."""
_FALL_LEAST = 1.0
"""A curve falls only if it drops by more than this much, in the trait's own unit."""


def series(plot: Plot, days: Sequence[datetime.date], trait: str) -> Numbers:
    """Return a plot's value of the trait on each day, with NaN where it has none."""
    return np.array([plot.seen.get(day, {}).get(trait) for day in days], float)


def area_under(elapsed: Numbers, values: Numbers) -> float:
    """Return the area under a curve, by trapezoids (Shaner and Finney 1977).

    Gaps are bridged. Without the first or last value the area is NaN, as a shorter span isn't comparable.
    """
    known = np.isfinite(values)
    if len(values) < 2 or not (known[0] and known[-1]):
        return np.nan
    return float(np.trapezoid(values[known], elapsed[known]))


def crossing(elapsed: Numbers, values: Numbers, threshold: float) -> tuple[float | None, str | None]:
    """Return after how many days the curve first reaches the threshold, and the kind of answer.

    The curve is a straight line between dates. The days are None unless the kind is "crossed".
    """
    known = np.isfinite(values)
    elapsed = elapsed[known]
    values = values[known]
    if not (values >= threshold).any():
        return None, "not_reached" if known[-1] else None
    first = int(np.argmax(values >= threshold))
    if first == 0:
        return None, "before_first_date" if known[0] else None
    pair = slice(first - 1, first + 1)
    return float(np.interp(threshold, values[pair], elapsed[pair])), "crossed"


def describe_curve(
    plot: Plot, days: Sequence[datetime.date], trait: str, threshold_pct: float
) -> dict[str, Any]:
    """Return the values of `CURVE_FIELDS` for one plot."""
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
