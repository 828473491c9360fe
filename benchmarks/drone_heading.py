"""Real drone series, with one plot left out at a time: `python -m benchmarks.drone_heading`."""

import csv
import datetime
import tempfile
from pathlib import Path

import numpy as np

import phenoscout
from benchmarks.pictures import DATA

SERIES = DATA / "rice/uav_series"


def main() -> None:
    with (SERIES / "stages.csv").open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["date"], reverse=True)
    headed = {
        row["plot"]: datetime.date.fromisoformat(row["date"]) for row in rows if row["stage"] != "jointing"
    }
    start_before = sorted({row["plot"] for row in rows if row["stage"] == "jointing"})
    errors = []
    guesses = []
    for plot in start_before:
        others = {name: day for name, day in headed.items() if name != plot}
        with tempfile.TemporaryDirectory() as name:
            observed, model, output = (Path(name, file) for file in ("days.csv", "m.safetensors", "h.gpkg"))
            observed.write_text("plot,heading_date\n" + "".join(f"{n},{d}\n" for n, d in others.items()))
            phenoscout.train_flowers(
                [SERIES / n for n in sorted(others)], model, observed=observed, validation_pct=0
            )
            (row,) = phenoscout.estimate_heading(SERIES / plot, output, model=model).cameras
        errors.append((row["heading_date"] - headed[plot]).days if row["heading_date"] else np.nan)
        guesses.append(
            np.mean([(headed[other] - headed[plot]).days for other in start_before if other != plot])
        )
        print(
            f"{plot}: labelled {headed[plot]}, found {row['heading_date']} "
            f"({row['date_low']} to {row['date_high']}) {row['flags'] or ''}",
            flush=True,
        )
    print(
        f"Mean error {np.nanmean(np.abs(errors)):.2f} days, bias {np.nanmean(errors):+.2f}, over "
        f"{np.isfinite(errors).sum()} of {len(errors)} plots. The others' mean date: "
        f"{np.abs(guesses).mean():.2f}"
    )


if __name__ == "__main__":
    main()
