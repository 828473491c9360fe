"""A simulated field with fading foci, through the real models: `python -m benchmarks.spraying WORK`.

A simulated scout counts 100 random true leaves in each of the 20 cells that the map marks `to_count`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import shapely

import phenoscout
from benchmarks.simulated_accuracy import simulated, true_leaves_in
from phenoscout.vector.geopackage import read_rows

SCOUTS = 10
CASES = [(5, {}), (5, {"upper_end": True}), (15, {}), (45, {})]


def field(work: Path, validation: bool) -> Path:
    site = (
        {"width_m": 12, "length_m": 9, "foci": 2, "seed": 140}
        if validation
        else {"width_m": 18, "length_m": 15, "foci": 4, "seed": 940}
    )
    return simulated(work, **site, growth=0.8, severity_pct=5, focus_radius_m=1.8, sun_elevation_deg=75)


def prescribe(folder: Path, **options) -> tuple[phenoscout.SpraySummary, tuple, tuple]:
    summary = phenoscout.prescribe_spray(
        folder / "leaves.gpkg",
        folder / "spray.gpkg",
        field=folder / "truth.gpkg",
        field_layer="plots",
        cell_m=1.5,
        rate_l_ha=200,
        overwrite=True,
        **options,
    )
    return summary, *zip(*read_rows(folder / "spray.gpkg", "prescription"), strict=True)


def write_counts(path: Path, cells: tuple, truth: list[np.ndarray], seed: int) -> Path:
    rng, lines = np.random.default_rng(seed), ["cell_id,diseased,leaves"]
    for cell, severities in zip(cells, truth, strict=True):
        if cell["to_count"]:
            lines.append(f"{cell['cell_id']},{(rng.choice(severities, 100, replace=False) > 0).sum()},100")
    path.write_text("\n".join(lines))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--validation", action="store_true", help="use the field that settings are chosen on")
    arguments = parser.parse_args()
    folder = field(arguments.work, arguments.validation)
    phenoscout.measure_leaves(folder / "ortho.tif", folder / "leaves.gpkg", overwrite=True)
    _, shapes, cells = prescribe(folder, threshold=5)
    truth, areas = true_leaves_in(folder, shapes), shapely.area(shapes)
    true_pct = np.array([100 * (severities > 0).mean() for severities in truth])
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    for threshold, options in CASES:
        groups = {
            "over it, sprayed": true_pct >= threshold,
            "under it, skipped": true_pct < threshold,
            "with no disease, skipped": true_pct == 0,
        }
        shares, errors = [], []
        for seed in range(SCOUTS):
            counts = write_counts(folder / "counts.csv", cells, truth, seed)
            summary, _, decided = prescribe(folder, threshold=threshold, calibrate=counts, **options)
            right = np.array([cell["rate_l_ha"] > 0 for cell in decided]) == (true_pct >= threshold)
            shares.append([100 * np.average(right[group], weights=areas[group]) for group in groups.values()])
            error = np.abs(np.array([cell["di_pct"] for cell in decided]) - true_pct).mean()
            errors.append((summary.calibration.cv_error, error))
        print(f"Threshold {threshold} % {options or ''}")
        for (name, group), share in zip(groups.items(), np.transpose(shares), strict=True):
            print(
                f"  {group.sum()} cells {name}: {share.mean():.1f} % ({share.min():.1f} to {share.max():.1f})"
            )
    print(
        "Error of incidence: {:.1f} points cross-validated, {:.1f} on all cells".format(
            *np.mean(errors, axis=0)
        )
    )


if __name__ == "__main__":
    main()
