"""A simulated variety trial through the real models: `python -m benchmarks.trial WORK [--validation]`.

Five varieties, two treatments and four blocks on five dates. WORK keeps the fields, and gets the report.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import phenoscout
from evaluation.simulated_accuracy import simulated, true_leaves_in
from phenoscout.season.experts import concordance
from phenoscout.simulation.trial import TREATMENTS, VARIETIES
from phenoscout.vector.reading import read_rows

DATES = {
    "2026-07-01": (0.6, 0, 35),
    "2026-07-15": (0.7, 1, 75),
    "2026-07-29": (0.8, 4, 33),
    "2026-08-12": (0.9, 12, 80),
    "2026-08-26": (1.0, 30, 36),
}
"""Growth, the severity of untreated variety A, and the sun's elevation. Training saw 38 to 70 degrees."""


def fields(work: Path, validation: bool) -> dict[str, Path]:
    """Settings are chosen on one block of another field."""
    site = (
        {"width_m": 10, "length_m": 1.5, "seed": 130}
        if validation
        else {"width_m": 10, "length_m": 6, "seed": 930}
    )
    return {
        day: simulated(
            work, **site, trial=True, focus_radius_m=10_000, growth=g, severity_pct=s, sun_elevation_deg=e
        )
        for day, (g, s, e) in DATES.items()
    }


def measure_date(day: str, folder: Path) -> list[tuple]:
    """Print how the plots agree with the truth, and return the truth as an expert's scores."""
    leaves = folder / "leaves.gpkg"
    plots = folder / "plots.gpkg"
    phenoscout.measure_leaves(folder / "ortho.tif", leaves, dsm=folder / "dsm.tif", date=day, overwrite=True)
    phenoscout.summarise_plots(
        leaves,
        plots,
        plots=folder / "truth.gpkg",
        plots_layer="plots",
        id_field="plot_id",
        variants=True,
        overwrite=True,
    )
    shapes, rows = zip(*read_rows(plots, "plots"), strict=True)
    true_ds, true_di = np.transpose(
        [(v.mean(), 100 * (v > 0).mean()) for v in true_leaves_in(folder, shapes)]
    )
    ds, di = (np.array([row[name] for row in rows]) for name in ("ds_cover_pct", "di_pct"))
    print(
        f"{day}: severity {true_ds.mean():.2f} true, {ds.mean():.2f} measured, "
        f"concordance {concordance(true_ds, ds):.3f}; incidence {true_di.mean():.1f} true, "
        f"bias {np.mean(di - true_di):+.1f}, mean absolute error {np.abs(di - true_di).mean():.1f}",
        flush=True,
    )
    return [(row["plot_id"], day, *truth) for row, *truth in zip(rows, true_ds, true_di, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    work = arguments.work
    folders = fields(arguments.work, arguments.validation)
    truth = [row for day, folder in folders.items() for row in measure_date(day, folder)]
    with (work / "truth.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("plot_id", "date", "severity_pct", "incidence_pct"), *truth])
    season = phenoscout.follow_season(
        [folder / "plots.gpkg" for folder in folders.values()],
        work / "season.gpkg",
        field_book=next(iter(folders.values())) / "field_book.csv",
        scores=work / "truth.csv",
        report=work / "report.html",
        overwrite=True,
    )
    for treatment in TREATMENTS:
        order = "".join(row["variety"] for row in season.ranking if row["treatment"] == treatment)
        print(f"{treatment}: ranked {order}, true {VARIETIES[::-1]}")


if __name__ == "__main__":
    main()
