"""A plot's progress curve is summed up by its area, its peak and the day that it crosses a threshold."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from phenoscout.crops.canopy_loss import LOST, UNRANKABLE, lost_on_each_date
from phenoscout.incidence.shares import Numbers
from phenoscout.plots.counting import flag_list
from phenoscout.season.flights import Plot
from phenoscout.season.settings import SeasonSettings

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
    "lost_date": "date",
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


def fall(elapsed: Numbers, values: Numbers, level: float) -> tuple[float | None, str | None]:
    """Return after how many days the curve first falls to `level` from its peak, and the kind of answer."""
    if np.isnan(values).all():
        return None, None
    top = int(np.nanargmax(values))
    if values[top] <= level:
        return None, "never_above"
    return crossing(elapsed[top:], -values[top:], -level)


def describe_curve(plot: Plot, days: Sequence[datetime.date], settings: SeasonSettings) -> dict[str, Any]:
    """Return the values of `CURVE_FIELDS` for one plot."""
    trait = settings.trait
    elapsed = np.array([(day - days[0]).days for day in days], float)
    values = series(plot, days, trait)
    incidence = series(plot, days, "di_pct")
    is_lost = lost_on_each_date([plot.seen.get(day, {}) for day in days])
    if settings.lost_as_disease:
        values[is_lost] = 100
        incidence[is_lost & np.isfinite(incidence).any()] = 100
    is_unsound = is_lost & ((settings.is_disease and not settings.lost_as_disease) | np.isnan(values))
    known = np.isfinite(values)
    top = int(np.nanargmax(values)) if known.any() else None
    held = values if top is None else np.where(np.arange(len(days)) > top, values[top], values)
    highest = np.fmax.accumulate(values)
    if settings.falls_to is not None:
        when, kind = fall(elapsed, values, settings.falls_to)
    elif settings.rises_to is not None:
        when, kind = crossing(elapsed, values, settings.rises_to)
    else:
        when, kind = crossing(elapsed, incidence, settings.threshold_pct)
    has_fallen = (highest - values > np.maximum(_FALL_SHARE * highest, _FALL_LEAST)).any()
    return {
        "n_dates": int(known.sum()),
        "audpc": area_under(elapsed, values),
        "audpc_to_peak": area_under(elapsed, held) if known[-1] else np.nan,
        "peak": None if top is None else values[top],
        "peak_date": None if top is None else days[top],
        "leaf_area_cm2_days": area_under(elapsed, series(plot, days, "area_cm2")),
        "crossing_date": None if when is None else days[0] + datetime.timedelta(round(when)),
        "crossing": kind,
        "lost_date": days[int(np.argmax(is_lost))] if is_lost.any() else None,
        "flags": flag_list(
            falls=settings.is_disease and has_fallen,
            **{LOST: is_lost.any(), UNRANKABLE: is_unsound.any()},
            missing_dates=not known.all(),
            flagged_dates=any(row["flags"] and row.get(trait) is not None for row in plot.seen.values()),
        ),
    }
