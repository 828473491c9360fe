"""Damage counts the lesions on what stands, and the canopy that a plot has lost since it was greenest.

Severity falls once leaves die, because the dead ones collapse and new ones are healthy (Barreto et al. 2023).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenoscout.crops.canopy_loss import DAMAGE
from phenoscout.incidence.shares import Numbers, ratio
from phenoscout.season.flights import Flights

_MIN_SURVEYED_PCT = 50
"""A corner of a plot can't tell how much canopy the plot has, unless it is a sample of the whole."""


def add_damage(flights: Flights) -> None:
    """Give each plot its damage on each date, if the flights measured severity."""
    if "ds_cover_pct" not in flights.measures:
        return
    flights.measures[DAMAGE] = "float"
    for plot in flights.plots.values():
        days = sorted(plot.seen)
        canopy = np.array([_canopy(plot.seen[day], flights.records[plot.sources[day]]) for day in days])
        severity_pct = np.array([plot.seen[day].get("ds_cover_pct") for day in days], float)
        for day, value in zip(days, damage_pct(canopy, severity_pct).tolist(), strict=True):
            plot.seen[day][DAMAGE] = None if np.isnan(value) else value


def damage_pct(canopy: Numbers, severity_pct: Numbers) -> Numbers:
    """Return a plot's damage on each date, from its amount of canopy and the severity of that.

    Damage is the share that isn't green of the canopy of the greenest date so far, or of today's if that is
    larger. It never falls, since new leaves bring no dead ones back. It is NaN where the plot wasn't seen,
    and before it came up.
    """
    green = canopy * np.nan_to_num(1 - severity_pct / 100)
    is_greenest = (green > 0) & (green == np.fmax.accumulate(green))
    greenest = np.maximum.accumulate(np.where(is_greenest, np.arange(len(green)), 0))
    whole = np.where(is_greenest[greenest], np.maximum(canopy[greenest], canopy), 0)
    lost_pct = 100 * (1 - ratio(green, whole))
    return np.where(np.isnan(lost_pct), np.nan, np.fmax.accumulate(lost_pct))


def _canopy(row: Mapping[str, Any], record: Mapping[str, Any]) -> float:
    """Return a plot's cover, or else the area of its leaves for the ground that was seen. NaN is unknown."""
    if not row["surveyed_pct"] or row.get("represented_pct", row["surveyed_pct"]) < _MIN_SURVEYED_PCT:
        return np.nan
    if record["job"] == "canopy":
        return float(np.array(row["cover_pct"], float))
    if record["settings"].get("sample"):
        return np.nan
    return float((row["n_leaves"] or 0) * (row["plan_area_cm2"] or 0) / row["surveyed_pct"])
