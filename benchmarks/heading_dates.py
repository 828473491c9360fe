"""Dates of simulated counts with faults: `python -m benchmarks.heading_dates [--validation]`."""

import argparse
import datetime

import numpy as np
from scipy import stats

from phenoscout.heading.flowering import date_flowering

FIRST = datetime.datetime(2026, 8, 1)
DAYS = 30
SERIES = 200
FAULTS = {
    "none": (),
    "a day missing": ("day",),
    "mornings missing": ("mornings",),
    "uneven intervals": ("uneven",),
    "steady false detections": ("trickle",),
    "false detections at midday": ("glints",),
    "the first four together": ("day", "mornings", "uneven", "trickle"),
    "starts late": ("late",),
}


def count_series(seed: int, faults=(), peak: float = 40) -> tuple[list, np.ndarray, datetime.date]:
    """Times, counts and the true date. Flowering is skewed and off-centre, and each day has its own hour."""
    rng = np.random.default_rng(seed)
    daily = stats.gamma.pdf(np.arange(DAYS), rng.uniform(2.5, 5), rng.uniform(3, 9), rng.uniform(0.9, 1.4))
    daily *= rng.lognormal(0, 0.2, DAYS) / daily.max()
    half = int(np.argmax(daily.cumsum() >= daily.sum() / 2))
    day, hour = (
        grid.ravel() for grid in np.meshgrid(np.arange(DAYS), np.arange(8, 16, 1 / 12), indexing="ij")
    )
    means = peak * daily[day] * np.exp(-0.5 * ((hour - rng.normal(11.5, 0.5, DAYS)[day]) / 1.3) ** 2)
    weather = rng.lognormal(0, 0.15, DAYS)[day]
    means += 4 * weather * ("trickle" in faults)
    means += 6 * weather * np.exp(-0.5 * ((hour - 12) / 1.5) ** 2) * ("glints" in faults)
    lost = {
        "day": day == half + rng.integers(-2, 2),
        "mornings": (hour < 12) & (half - 4 <= day) & (day < half),
        "uneven": (day <= half) & (np.arange(len(day)) % 6 > 0),
        "late": day < half - 1,
    }
    kept = ~np.any([np.zeros(len(day), bool), *(lost[name] for name in faults if name in lost)], axis=0)
    times = [FIRST + datetime.timedelta(int(d), hours=h) for d, h in zip(day[kept], hour[kept], strict=True)]
    return times, rng.poisson(means[kept]), FIRST.date() + datetime.timedelta(half)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true", help="use the seeds that settings are chosen on")
    seeds = range(SERIES) if parser.parse_args().validation else range(9000, 9000 + SERIES)
    for name, faults in FAULTS.items():
        errors = {"corrected": [], "paper": []}
        covered = 0
        widths = []
        flagged = 0
        for seed in seeds:
            times, counts, true = count_series(seed, faults)
            datings = {method: date_flowering(times, counts, method) for method in errors}
            for method, dating in datings.items():
                errors[method].append((dating.heading_date - true).days if dating.heading_date else np.nan)
            low = datings["corrected"].date_low
            high = datings["corrected"].date_high
            covered += (low or datetime.date.min) <= true <= (high or datetime.date.max)
            widths += [(high - low).days + 1] if low and high else []
            flagged += bool(datings["corrected"].flags)
        figures = "; ".join(
            f"{method} error {np.nanmean(np.abs(e)):.2f}, bias {np.nanmean(e):+.2f}"
            for method, e in errors.items()
        )
        print(
            f"{name}: {figures}; no date {np.isnan(errors['corrected']).sum()}, interval holds {covered}, "
            f"flagged {flagged} of {SERIES}; interval {np.mean(widths or np.nan):.1f} days"
        )
    for fault in ("trickle", "glints"):
        dated = sum(
            bool(date_flowering(*count_series(seed, [fault], peak=0)[:2], "corrected").heading_date)
            for seed in seeds
        )
        print(f"no flowering, only {fault}: {dated} of {SERIES} get a date")


if __name__ == "__main__":
    main()
