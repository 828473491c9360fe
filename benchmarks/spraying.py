"""A simulated field with fading foci, through the real models: `python -m benchmarks.spraying WORK`.

The truth is what a scout on the ground would find: the share of middle leaves with a spot anywhere on
the blade, whether or not it shows from above. A simulated scout takes 100 such leaves in each of the 20
cells that the map marks `to_count`. Only the other cells are scored.
"""

import argparse
import warnings
from itertools import groupby
from pathlib import Path

import numpy as np
import rasterio
import shapely

import phenoscout
from benchmarks.simulated_accuracy import simulated
from phenoscout.simulation.field import IDS_PER_PLANT, Field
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


def middle_leaves_in(folder: Path, shapes: tuple) -> list[np.ndarray]:
    """For each shape, whether each middle leaf of its plants has a spot. They are the middle third by age."""
    settings = phenoscout.read_record(folder / "truth.gpkg")["settings"]
    site = Field(**{name: settings[name] for name in Field.__dataclass_fields__})
    beet = (
        leaf for leaf in site.leaves_near(0, 0, 1000 * site.width_m, 1000 * site.length_m) if leaf.leaf_id
    )
    places_mm = []
    is_spotted = []
    for _, plant in groupby(beet, key=lambda leaf: leaf.leaf_id // IDS_PER_PLANT):
        leaves = list(plant)
        for leaf in leaves[len(leaves) // 3 : -(len(leaves) // 3)]:
            places_mm.append((leaf.x_mm, leaf.y_mm))
            is_spotted.append(len(leaf.spots) > 0)
    with rasterio.open(folder / "ortho.tif") as ortho:
        points = shapely.points(*(ortho.transform @ (np.transpose(places_mm) / settings["resolution_mm"])))
    return [np.array(is_spotted)[shapely.contains(shape, points)] for shape in shapes]


def write_counts(path: Path, cells: tuple, truth: list[np.ndarray], seed: int) -> Path:
    """A cell has fewer than 100 plants. Leaves are drawn with replacement, to err as 100 plants would."""
    rng = np.random.default_rng(seed)
    lines = ["cell_id,diseased,leaves"]
    for cell, is_spotted in zip(cells, truth, strict=True):
        if cell["to_count"]:
            lines.append(f"{cell['cell_id']},{rng.choice(is_spotted, 100).sum()},100")
    path.write_text("\n".join(lines))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--validation", action="store_true", help="use the field that settings are chosen on")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    folder = field(arguments.work, arguments.validation)
    phenoscout.measure_leaves(folder / "ortho.tif", folder / "leaves.gpkg", overwrite=True)
    _, shapes, cells = prescribe(folder, threshold=5)
    truth = middle_leaves_in(folder, shapes)
    areas = shapely.area(shapes)
    true_pct = np.array([100 * is_spotted.mean() for is_spotted in truth])
    is_scored = np.array([not cell["to_count"] for cell in cells])
    tables = [write_counts(folder / f"counts-{seed}.csv", cells, truth, seed) for seed in range(SCOUTS)]
    for threshold, options in CASES:
        groups = {
            "over it, sprayed": is_scored & (true_pct >= threshold),
            "under it, skipped": is_scored & (true_pct < threshold),
            "with no disease, skipped": is_scored & (true_pct == 0),
        }
        shares = []
        errors = []
        for counts in tables:
            summary, _, decided = prescribe(folder, threshold=threshold, calibrate=counts, **options)
            right = np.array([cell["rate_l_ha"] > 0 for cell in decided]) == (true_pct >= threshold)
            shares.append([100 * np.average(right[group], weights=areas[group]) for group in groups.values()])
            errors.append([summary.calibration.cv_error, *incidence_errors(decided, true_pct, is_scored)])
        print(f"Threshold {threshold} % {options or ''}")
        for (name, group), share in zip(groups.items(), np.transpose(shares), strict=True):
            print(
                f"  {group.sum()} cells {name}: {share.mean():.1f} % ({share.min():.1f} to {share.max():.1f})"
            )
    print(
        "Error of incidence: {:.1f} points cross-validated, {:.1f} on the other cells. "
        "Their intervals hold the truth in {:.1f} %, and are {:.1f} points wide.".format(*np.mean(errors, 0))
    )


def incidence_errors(cells: tuple, true_pct: np.ndarray, is_scored: np.ndarray) -> list[float]:
    """The mean absolute error, the percentage of intervals that hold the truth, and their mean width."""
    found, low, high = (
        np.array([cell[name] for cell in cells], float) for name in ("di_pct", "di_low_pct", "di_high_pct")
    )
    holds = (low <= true_pct) & (true_pct <= high)
    return [values[is_scored].mean() for values in (np.abs(found - true_pct), 100 * holds, high - low)]


if __name__ == "__main__":
    main()
