"""How well a review corrects incidence, and how fast 'Try it here' is: `python -m benchmarks.review [WORK]`.

The flights are made up. The model flags 10 % of the healthy leaves and misses 30 % of the diseased ones, and
the reviewer is always right. With WORK, it instead times 10 m² of a simulated closed canopy, and fine-tunes
on a review.
"""

import argparse
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas
import pyogrio
import pyproj
import rasterio
import shapely

import phenoscout
from benchmarks.canopy import closed_canopy, virtual
from benchmarks.memory import watch_phenoscout
from benchmarks.simulated_accuracy import simulated
from phenoscout.incidence.error_rates import VERDICTS, ErrorRates
from phenoscout.incidence.estimate import each_by_itself
from phenoscout.incidence.links import Camera
from phenoscout.leaves.layers import LEAVES, SURVEYED
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.review_file import STRATA
from phenoscout.progress import ignore_progress
from phenoscout.review.sampling import draw_sample
from phenoscout.vector.geopackage import GeoPackage

CRS = pyproj.CRS("EPSG:32632")
CORNER = np.array([564_000, 5_710_000])
SIDE_M = 10
N_LEAVES = 5000
FALSE_ALARMS = 0.1
MISSES = 0.3
TILE_PX = 704
"""The plugin tries with tiles of this side."""


def write_flight(path: Path, true_pct: float, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write leaves whose disease rises eastwards. Return their x, and which are diseased and flagged."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(0.05, SIDE_M - 0.05, (N_LEAVES, 2))
    is_diseased = rng.random(N_LEAVES) < true_pct / 100 * (0.25 + 1.5 * places[:, 0] / SIDE_M)
    is_flagged = rng.random(N_LEAVES) < np.where(is_diseased, 1 - MISSES, FALSE_ALARMS)
    lesions = is_flagged * rng.integers(1, 3, N_LEAVES)
    package = GeoPackage(path, CRS, [LEAVES, SURVEYED])
    ground = shapely.MultiPolygon([shapely.box(*CORNER, *(CORNER + SIDE_M))])
    package.append(SURVEYED, [(ground, dict.fromkeys(SURVEYED.fields) | {"quality": "good"})])
    values = {"leaf_id": np.arange(N_LEAVES), "lesions": lesions, "ds_cover_pct": 1.0 * lesions}
    values |= dict.fromkeys(("area_cm2", "plan_area_cm2"), np.full(N_LEAVES, 64.0))
    shapes = shapely.multipolygons(
        shapely.box(*(CORNER + places - 0.04).T, *(CORNER + places + 0.04).T)[:, None]
    )
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), list(values.values()), list(values), layer="leaves", crs=CRS.to_wkt(),
        geometry_type="MultiPolygon", append=True,
    )  # fmt: skip
    settings = {"resolution_mm": 10, "confidence": 0.5, "min_lesion_mm2": 3}
    package.record("leaves", {"date": "2026-07-20", "inputs": {"dsm": None}, "settings": settings})
    return places[:, 0], is_diseased, is_flagged


def trials(true_pct: float, sizes: tuple[int, ...], seeds: int) -> dict[int, dict[str, float]]:
    """For each size of review, the figures of the whole field and of its two halves, over so many flights."""
    results: dict[int, list] = {size: [] for size in sizes}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            x, is_diseased, is_flagged = write_flight(path := Path(folder, "l.gpkg"), true_pct, seed)
            sample = draw_sample(LeafFile(path), max(sizes), seed, ignore_progress)
        parts = np.array([x >= 0, x < SIDE_M / 2, x >= SIDE_M / 2])
        leaves, flagged, diseased = (
            (parts & mask).sum(axis=1) * 1.0 for mask in (True, is_flagged, is_diseased)
        )
        truth = 100 * diseased / leaves
        for size in sizes:
            verdicts = np.where(is_diseased[sample.leaf_ids[:size]], "diseased", "healthy")
            tally = Counter(zip(sample.strata, verdicts, strict=False))
            counts = np.array([[tally[name, verdict] for verdict in VERDICTS] for name in STRATA])
            rates = ErrorRates(
                np.array(list(sample.shares.values())), np.array(list(STRATA.values())), counts
            )
            camera = Camera(Camera.expected(in_view=True))
            found = each_by_itself(flagged, leaves, camera, rates.evidence(camera))
            low, high = found.low, found.high
            is_held = (low <= truth) & (truth <= high)
            figures = (
                found.median[0] - truth[0],
                100 * is_held[0],
                100 * is_held[1:].mean(),
                (high - low)[0],
            )
            results[size].append(figures)
    names = ("bias", "held_pct", "halves_held_pct", "width")
    return {
        size: dict(zip(names, np.mean(rows, axis=0).round(1).tolist(), strict=True))
        for size, rows in results.items()
    }


def time_a_try(work: Path) -> None:
    """Run what the plugin runs, in the middle of a large mosaic."""
    mosaic = virtual(closed_canopy(work) / "rgb.tif", work / "try.vrt", 50)
    with rasterio.open(mosaic) as dataset:
        middle = shapely.box(*dataset.bounds).centroid
    pyogrio.raw.write(
        work / "view.gpkg",
        shapely.to_wkb([middle.buffer(10**0.5 / 2, cap_style="square")]),
        [],
        [],
        crs=CRS.to_wkt(),
        geometry_type="Polygon",
    )
    options = ["--area", work / "view.gpkg", "--tile", TILE_PX, "-o", work / "try.gpkg"]
    low, _, median, _, high = sorted(watch_phenoscout("leaves", mosaic, *options)[0] for _ in range(5))
    print(f"Try it here, on 10 m²: {median:.1f} s, the median of five from {low:.1f} to {high:.1f}")


def fine_tune(work: Path) -> None:
    """Review a field by its truth, through a JPEG that hides spots, and measure another with both models."""
    faults = {
        "width_m": 3,
        "length_m": 2,
        "severity_pct": 1,
        "focus_radius_m": 3,
        "resolution_mm": 1,
        "camera": "jpeg=92",
    }
    first, other = (simulated(work, **faults, seed=seed) for seed in (980, 981))

    def measured(folder: Path, name: str, **options) -> pandas.DataFrame:
        leaves = phenoscout.measure_leaves(
            folder / "ortho.tif", work / name, overwrite=True, **options
        ).output
        spots = phenoscout.read_layer(folder / "truth.gpkg", "lesions").centroid.union_all()
        found = phenoscout.read_layer(leaves)
        return found.assign(verdict=np.where(found.intersects(spots), "diseased", "healthy"))

    judged = measured(first, "reviewed.gpkg")
    (review := work / "review.gpkg").unlink(missing_ok=True)
    drawn = phenoscout.read_layer(phenoscout.review_leaves(work / "reviewed.gpkg", review).output)
    phenoscout.review_leaves(review, review, verdicts=judged[judged.leaf_id.isin(drawn.leaf_id)])
    seconds, _ = watch_phenoscout("train", "review", review, "-o", work / "tuned.safetensors")
    print(f"Fine-tuning: {seconds:.0f} s;", phenoscout.read_card(work / "tuned.safetensors").scores)
    for name, model in (("starter", None), ("fine-tuned", work / "tuned.safetensors")):
        leaves = measured(other, "other.gpkg", pixel_model=model)
        print(
            f"  Another field, {name}:", dict(Counter(zip(leaves.verdict, leaves.lesions > 0, strict=True)))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, nargs="?")
    work = parser.parse_args().work
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    if work:
        time_a_try(work)
        fine_tune(work)
        return
    for true_pct in (5, 15, 45):
        print(f"Truly {true_pct} %:", trials(true_pct, (100, 300), 200), flush=True)


if __name__ == "__main__":
    main()
