"""Scouted samples against the full survey: `python -m benchmarks.scouting WORK`."""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import shapely

import phenoscout
from evaluation.pictures import share
from evaluation.simulated_accuracy import simulated
from phenoscout.ground import parse_crs
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.reading import read_rows
from phenoscout.vector.schema import Layer

CELLS = Layer("cells", "Polygon", {"cell": "int"})
CASES = {
    "12 m cells": (12, [[(0, 0)], [(6, 0)], [(0, 3)], [(6, 3)]], 30),
    "6 m cells": (6, [[(east, north) for east in (0, 6, 12) for north in (0, 6)]], 20),
}
"""A side, layouts of cells by their corners, and the draws of each. One 12 m cell fits at a time."""
_FIELD = {
    "width_m": 18,
    "length_m": 15,
    "foci": 4,
    "seed": 940,
    "growth": 0.8,
    "severity_pct": 5,
    "focus_radius_m": 1.8,
    "sun_elevation_deg": 75,
}
_FOCUS_CELL_M = 6
_FOCUS_PCT = 10
_THRESHOLD_PCT = 5
_FOCUS_DRAWS = 60


def write_cells(folder: Path, side_m: float, corners: list) -> Path:
    (path := folder / "cells.gpkg").unlink(missing_ok=True)
    with rasterio.open(folder / "ortho.tif") as ortho:
        crs = parse_crs(ortho.crs.to_wkt())
        places = np.add(corners, ortho.bounds[:2])
    squares = shapely.box(*places.T, *(places + side_m).T)
    GeoPackage(path, crs, [CELLS]).append(CELLS, ((square, {"cell": n}) for n, square in enumerate(squares)))
    return path


def incidence(leaves: Path, cells: Path) -> np.ndarray:
    """For each cell: the estimate, its interval, and the leaves counted."""
    output = leaves.with_name("scouted-plots.gpkg")
    phenoscout.summarise_plots(leaves, output, plots=cells, id_field="cell", overwrite=True)
    names = ("di_pct", "di_low_pct", "di_high_pct", "n_leaves")
    return np.array([[fields[name] for name in names] for _, fields in read_rows(output, "plots")])


def skipped_draws(folder: Path, full: Path, target_pct: float, draws: int) -> str:
    """How often `spray` skips the cell whose full survey is nearest to `target_pct`, on a sample."""
    corners = list(product(range(0, 19 - _FOCUS_CELL_M, 2), range(0, 16 - _FOCUS_CELL_M, 3)))
    true_pct = np.array([incidence(full, write_cells(folder, _FOCUS_CELL_M, [at]))[0, 0] for at in corners])
    nearest = np.abs(true_pct - target_pct).argmin()
    cell = write_cells(folder, _FOCUS_CELL_M, [corners[nearest]])
    scouted = folder / "scouted.gpkg"
    grid = {"cell_m": _FOCUS_CELL_M, "direction_deg": 0, "overwrite": True}
    skipped = 0
    for seed in range(draws):
        phenoscout.measure_leaves(folder / "ortho.tif", scouted, sample=100, area=cell, seed=seed, **grid)
        spray = phenoscout.prescribe_spray(
            scouted,
            folder / "scouted-spray.gpkg",
            field=cell,
            threshold=_THRESHOLD_PCT,
            rate_l_ha=200,
            **grid,
        )
        ((_, decided),) = read_rows(spray.output, "prescription")
        skipped += decided["decision"] == "skip"
    return (
        f"A cell of {true_pct[nearest]:.1f} % is skipped at {_THRESHOLD_PCT} % in {skipped} of {draws} draws"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    folder = simulated(parser.parse_args().work, **_FIELD)
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    ortho, full, scouted = (folder / name for name in ("ortho.tif", "full.gpkg", "scouted.gpkg"))
    phenoscout.measure_leaves(ortho, full, overwrite=True)
    print(skipped_draws(folder, full, _FOCUS_PCT, _FOCUS_DRAWS), flush=True)
    print(skipped_draws(folder, full, 0, _FOCUS_DRAWS // 3), flush=True)
    for name, (side_m, layouts, draws) in CASES.items():
        rows = []
        for number, corners in enumerate(layouts):
            cells = write_cells(folder, side_m, corners)
            true_pct = incidence(full, cells)[:, :1]
            for seed in range(number * draws, (number + 1) * draws):
                phenoscout.measure_leaves(ortho, scouted, sample=100, plots=cells, seed=seed, overwrite=True)
                rows.append(np.hstack([true_pct, incidence(scouted, cells)]))
        true, found, low, high, leaves = np.vstack(rows).T
        print(
            f"{name} of {true.min():.1f} to {true.max():.1f} %: "
            f"held {share(int(((low <= true) & (true <= high)).sum()), len(true))}, "
            f"width {np.mean(high - low):.1f}, bias {np.mean(found - true):+.1f}, "
            f"mean absolute error {np.abs(found - true).mean():.1f}, {leaves.mean():.0f} leaves",
            flush=True,
        )


if __name__ == "__main__":
    main()
