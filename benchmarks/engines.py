"""Whether each engine outlines real leaves as well as float does: `python -m benchmarks.engines`."""

import argparse
from dataclasses import replace

from evaluation.pictures import DATA
from phenoscout.labels.matching import outline_sample, score_leaves
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.reading import read_labels
from phenoscout.labels.samples import read_samples
from phenoscout.models.devices import best_device
from phenoscout.models.loading import load_detector
from phenoscout.progress import ignore_progress


def mosaic(name: str, resolution_mm: float) -> tuple:
    options = LabelOptions(ortho=DATA / f"beet/{name}.tif", whole=True, with_drafts=True)
    return DATA / f"beet/{name}_leaves.gpkg", options, resolution_mm


def komatsuna(split: str) -> tuple:
    return DATA / "komatsuna" / split, LabelOptions(pixel_size_mm=1), 2.5


TEST = {
    "seedlings": mosaic("test/seedlings", 1),
    "KOMATSUNA": komatsuna("test"),
    "overcast_c": mosaic("test/overcast_c", 5),
    "overcast_b": mosaic("test/overcast_b", 5),
}
VALIDATION = {"KOMATSUNA": komatsuna("train"), "overcast_d": mosaic("train/overcast_d", 5)}


def ap50(sets: dict, engine: str, model=None) -> dict[str, float]:
    """Mask AP50 on each set, and on all their leaves pooled."""
    detector = load_detector(model, engine)
    results = {}
    for name, (labels, options, resolution_mm) in sets.items():
        areas = read_labels([labels], "leaves", options, ignore_progress)
        card = replace(detector.card, resolution_mm=resolution_mm)
        results[name] = [
            outline_sample(detector, one) for one in read_samples(areas, card, ignore_progress, "")
        ]
    results["pooled"] = [result for own in results.values() for result in own]
    return {name: round(score_leaves(own).ap50, 3) for name, own in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--validation", action="store_true", help="score the pictures that settings are chosen on"
    )
    parser.add_argument("--model", help="a leaf model file instead of the starter")
    arguments = parser.parse_args()
    for engine in ("int8", "float", "half") if best_device().type == "cuda" else ("int8", "float"):
        print(engine, ap50(VALIDATION if arguments.validation else TEST, engine, arguments.model), flush=True)


if __name__ == "__main__":
    main()
