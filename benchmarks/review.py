"""How well a review corrects incidence: `python -m benchmarks.review [WORK]`.

The flights are made up. The model flags 10 % of the healthy leaves and misses 30 % of the diseased ones, and
the reviewer is always right. With WORK, it instead fine-tunes on a review.
"""

import argparse
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas

import phenoscout
from benchmarks.memory import watch_phenoscout
from evaluation.review import trials
from evaluation.simulated_accuracy import simulated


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
        fine_tune(work)
        return
    for true_pct in (5, 15, 45):
        print(f"Truly {true_pct} %:", trials(true_pct, (100, 300), 200), flush=True)


if __name__ == "__main__":
    main()
