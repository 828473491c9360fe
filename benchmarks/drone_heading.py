"""Real drone series, with two plots left out at a time: `python -m benchmarks.drone_heading [WORK]`.

The models stay in WORK, if it is given, and are not trained again.
"""

import datetime
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas

import phenoscout
from evaluation.pictures import DATA

SERIES = DATA / "rice/uav_series"
_FOLDS = 4


def dated(folder: Path, headed: pandas.Series) -> list[dict]:
    """The row of each plot, from a model that learned from all but that plot and one more."""
    rows = []
    for fold in range(_FOLDS):
        left_out = headed.index[fold::_FOLDS]
        learned = headed.drop(left_out)
        model = folder / f"{fold}.safetensors"
        if not model.exists():
            folders = [SERIES / plot for plot in learned.index]
            phenoscout.train_flowers(
                folders, model, observed=learned.to_frame("heading_date"), validation_pct=0
            )
        output = model.with_suffix(".gpkg")
        rows += phenoscout.estimate_heading(
            [SERIES / plot for plot in left_out], output, model=model, overwrite=True
        ).cameras
    return rows


def main() -> None:
    stages = pandas.read_csv(SERIES / "stages.csv", converters={"date": datetime.date.fromisoformat})
    headed = stages[stages["stage"] != "jointing"].groupby("plot")["date"].min()
    start_before = set(stages.loc[stages["stage"] == "jointing", "plot"])
    with tempfile.TemporaryDirectory() as scratch:
        rows = dated(Path(sys.argv[1] if sys.argv[1:] else scratch), headed)
    errors = []
    guesses = []
    for row in rows:
        plot = row["camera"]
        print(
            f"{plot}: labelled {'' if plot in start_before else 'by '}{headed[plot]}, "
            f"found {row['heading_date']} ({row['date_low']} to {row['date_high']}) {row['flags'] or ''}"
        )
        if plot in start_before:
            errors.append((row["heading_date"] - headed[plot]).days if row["heading_date"] else np.nan)
            guesses.append(np.mean([(headed[other] - headed[plot]).days for other in start_before - {plot}]))
    print(
        f"Mean error {np.nanmean(np.abs(errors)):.2f} days, bias {np.nanmean(errors):+.2f}, over "
        f"{np.isfinite(errors).sum()} of {len(errors)} plots. The others' mean date: "
        f"{np.abs(guesses).mean():.2f}"
    )


if __name__ == "__main__":
    main()
