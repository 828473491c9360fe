"""Visits by `next_visit`, and every seven days, on the real epidemics of French beet fields.

A visit sees the true incidence, with the interval of 500 counted leaves. It ends the field's watch if its
verdict is to spray, or if the field is over the German threshold for its sprays so far. Each field's growth
rates come from the other fields.
"""

from dataclasses import dataclass

import numpy as np
import pandas
from scipy.special import logit
from scipy.stats import beta

from evaluation.pictures import DATA
from phenoscout.crops.crop import Crop
from phenoscout.incidence.growth import Growth
from phenoscout.incidence.verdict import FEWEST_LEAVES, Verdict
from phenoscout.spray.thresholds import threshold_on

CROP = Crop.read()


@dataclass(frozen=True)
class Watch:
    """`late_days` is from the day of crossing to the visit that saw it, or None if it never crossed."""

    visits: int
    late_days: int | None


def fields():
    table = pandas.read_csv(DATA / "epidemics/france_visits.csv", parse_dates=["date"])
    return [rows for _, rows in table.groupby(["field", table["date"].dt.year])]


def growth_of(fields):
    """From the steps of 5 to 10 days that start and end between 0 and 100 %."""
    rates = []
    for rows in fields:
        days = rows["date"].diff().dt.days
        logits = logit(rows["incidence_pct"].where(rows["incidence_pct"].between(0, 100, "neither")) / 100)
        rates += list((logits.diff() / days)[days.between(5, 10)].dropna())
    return Growth(*np.quantile(rates, [0.5, 0.9]).tolist())


def watch(rows, growth=None):
    daily = rows.set_index("date").resample("D").asfreq()
    days = [day.date() for day in daily.index]
    true_pct = daily["incidence_pct"].interpolate().to_numpy()
    treatments = daily["sprays"].ffill().astype(int).to_numpy() + 1
    thresholds = [
        threshold_on(day, None, int(n), None, CROP) for day, n in zip(days, treatments, strict=True)
    ]
    crossing = next(iter(np.flatnonzero(true_pct >= thresholds)), np.inf)
    at = visits = 0
    while at < min(crossing, len(days)):
        visits += 1
        diseased = FEWEST_LEAVES * true_pct[at] / 100
        draws = 100 * beta.ppf((np.arange(400) + 0.5) / 400, diseased + 0.5, FEWEST_LEAVES - diseased + 0.5)
        seen = Verdict.of(draws, thresholds[at])
        if seen.verdict == "spray":
            return Watch(visits, 0)
        gap = 7
        if growth:
            treatment = int(treatments[at])
            until = growth.last_safe_day(
                days[at],
                seen.di_pct,
                seen.di_high_pct,
                lambda day, n=treatment: threshold_on(day, None, n, None, CROP),
            )
            gap = (until - days[at]).days
        at += gap
    return Watch(visits, None) if np.isinf(crossing) else Watch(visits + 1, int(at - crossing))


def scores():
    """For each way to visit, the mean visits, the fields that crossed before one, and the delay."""
    every = fields()
    ways = {
        "next_visit": [watch(rows, growth_of(every[:n] + every[n + 1 :])) for n, rows in enumerate(every)],
        "at the shipped rates": [
            watch(rows, Growth(CROP.growth_a_day, CROP.fast_growth_a_day)) for rows in every
        ],
        "every seven days": [watch(rows) for rows in every],
    }
    results = {}
    for name, watches in ways.items():
        delays = np.array([one.late_days for one in watches if one.late_days is not None])
        results[name] = {
            "fields": len(watches),
            "visits": np.mean([one.visits for one in watches]),
            "reached the threshold": len(delays),
            "crossed before the visit": (delays > 0).sum(),
            "mean days of delay": delays.mean(),
            "most days of delay": delays.max(),
        }
    return results
