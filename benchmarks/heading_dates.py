"""Dates of simulated counts with faults: `python -m benchmarks.heading_dates [--validation]`."""

import argparse
import datetime

import numpy as np

from evaluation.heading_dates import FAULTS, count_series
from phenoscout.heading.flowering import date_flowering

SERIES = 200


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
