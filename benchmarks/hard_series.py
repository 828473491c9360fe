"""Heading dates of real flowers on real canopies: `python -m benchmarks.hard_series [--validation]`.

The flowers follow the Kinmaze counts, old panicles stay, and the light changes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from evaluation.rice_canopies import date_hard_series

SEEDS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--validation", action="store_true", help="use the patches that settings are chosen on"
    )
    parser.add_argument("--model", type=Path, help="another model than the starter")
    arguments = parser.parse_args()
    rows = []
    for seed in range(SEEDS):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(row := date_hard_series(Path(folder), arguments.validation, seed, arguments.model))
        print(
            f"Seed {seed}: {row['error_days']:+.2f} days, "
            f"first flowers {row['first_flower_error_days']:+.0f}, "
            f"{row['false_alarms']} false alarms before those, flags {row['flags']}",
            flush=True,
        )
    right = sum(
        abs(row["error_days"]) <= 0.5 and abs(row["first_flower_error_days"]) <= 1 and not row["flags"]
        for row in rows
    )
    worst = np.nanmax([abs(row["error_days"]) for row in rows])
    print(f"{right} of {SEEDS} are right and have no flag. The largest error is {worst:.2f} days.")


if __name__ == "__main__":
    main()
