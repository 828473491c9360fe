"""The starter on simulated closed canopies: damaged leaves, weeds, and half a stop of exposure."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import shapely

import phenoscout
from benchmarks.accuracy import TEST_SEED, VALIDATION_SEED
from evaluation.pictures import share
from evaluation.simulated_accuracy import simulated
from phenoscout.demo.comparison import SMALLEST_TRUE_CM2, match
from phenoscout.labels.areas import DAMAGED_PCT
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.vector.reading import read_rows

WEEDS_PER_M2 = 25
PLANT_NDVI = 0.5
DEAD_PCT = 95


def measured(ortho: Path, model: Path | None) -> list:
    output = ortho.with_name("robustness.gpkg")
    phenoscout.measure_leaves(ortho, output, leaf_model=model, overwrite=True)
    return list(read_rows(output, "leaves"))


def damage_and_weeds(folders: list[Path], model: Path | None) -> dict:
    """A weed pixel is a green one off the beet, so a mixed pixel on a beet leaf's edge counts against us."""
    severities = []
    hits = []
    on_weeds = 0
    outlined = 0
    weeds_px = 0
    all_px = 0
    for folder in folders:
        true = list(read_rows(folder / "truth.gpkg", "leaves"))
        found = measured(folder / "ortho.tif", model)
        matched = {number for number, _, _ in match(true, found)}
        counted = [n for n, (_, fields) in enumerate(true) if fields["plan_area_cm2"] >= SMALLEST_TRUE_CM2]
        severities += [true[n][1]["ds_cover_pct"] for n in counted]
        hits += [n in matched for n in counted]
        with rasterio.open(folder / "ortho.tif") as ortho:
            red, nir = ortho.read([3, 5], out_dtype=float)
            beet, ours = (
                rasterise_mask(
                    shapely.GeometryCollection([shape for shape, _ in rows]), ortho.shape, ortho.transform
                )
                for rows in (true, found)
            )
        weeds = ((nir - red) / (nir + red) > PLANT_NDVI) & ~beet
        on_weeds = on_weeds + (ours & weeds).sum()
        outlined = outlined + ours.sum()
        weeds_px = weeds_px + weeds.sum()
        all_px = all_px + weeds.size
    severities = np.array(severities)
    hits = np.array(hits)
    kinds = {"healthy": severities == 0, "damaged": severities > DAMAGED_PCT, "dead": severities >= DEAD_PCT}
    return {
        **{f"{kind} leaves found": share(hits[own].sum(), own.sum()) for kind, own in kinds.items()},
        "outlined pixels on weeds": share(on_weeds, outlined),
        "ground under weeds": share(weeds_px, all_px),
    }


def exposed(folder: Path, stops: float) -> Path:
    """As an RGB camera gives it: 8 bits, gamma-coded, and at 0 stops clipped in its brightest 1 %."""
    with rasterio.open(folder / "ortho.tif") as ortho:
        light = ortho.read([3, 2, 1], out_dtype=float)
        place = {"crs": ortho.crs, "transform": ortho.transform}
    photo = 255 * (light / np.percentile(light.max(axis=0), 99) * 2**stops).clip(0, 1) ** (1 / 2.2)
    size = dict(zip(("count", "height", "width"), photo.shape, strict=True))
    with rasterio.open(path := folder / "photo.tif", "w", dtype="uint8", **size, **place) as file:
        file.write(photo.round().astype(np.uint8))
    return path


def exposure(folder: Path, model: Path | None) -> dict:
    """The field is one plot. Its severity is the mean over its leaves."""
    means = {}
    for stops in (-0.5, 0, 0.5):
        values = [fields["ds_cover_pct"] for _, fields in measured(exposed(folder, stops), model)]
        means[stops] = float(np.mean([value for value in values if value is not None]))
    moved = max(abs(mean / means[0] - 1) for mean in means.values())
    return {
        "severity_pct": {f"{s:+}": round(m, 2) for s, m in means.items()},
        "moved_pct": round(100 * moved, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--validation", action="store_true", help="use the fields that settings are chosen on"
    )
    parser.add_argument("--model", type=Path, help="a leaf model instead of the starter")
    parser.add_argument("--work", type=Path, help="keep the simulated fields here, and reuse them")
    arguments = parser.parse_args()
    seed = (VALIDATION_SEED if arguments.validation else TEST_SEED) + 40
    with tempfile.TemporaryDirectory() as folder:
        sick = {
            "width_m": 3,
            "growth": 1.0,
            "severity_pct": 80,
            "focus_radius_m": 0.6,
            "weeds_per_m2": WEEDS_PER_M2,
        }
        folders = {
            sky: simulated(arguments.work or Path(folder), sky=sky, seed=seed + number, **sick)
            for number, sky in enumerate(("sun", "cloud"))
        }
        print(f"closed: {json.dumps(damage_and_weeds(list(folders.values()), arguments.model))}", flush=True)
        # A closed canopy hides most of its weeds.
        rows = simulated(arguments.work or Path(folder), sky="sun", seed=seed + 2, **sick | {"growth": 0.6})
        print(f"separate rows: {json.dumps(damage_and_weeds([rows], arguments.model))}", flush=True)
        for sky, own in folders.items():
            print(f"exposure, {sky}: {json.dumps(exposure(own, arguments.model))}", flush=True)


if __name__ == "__main__":
    main()
