"""Measures the starter models: `python -m benchmarks.accuracy [--validation] [--cards]`."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evaluation import leaf_accuracy, lesion_accuracy, simulated_accuracy
from evaluation.verdicts import verdict_errors
from phenoscout.models.card import read_card, replace_card, starter_path

RESOLUTIONS_MM = (1, 2.5, 4)
TEST_SEED = 900
VALIDATION_SEED = 100


def measures(validation: bool, work: Path) -> Iterator[tuple[str, str, dict]]:
    """The model that each figure is about, its name, and its value."""
    split, seed = ("train", VALIDATION_SEED) if validation else ("test", TEST_SEED)
    part_name = "validation" if validation else "test"
    # The recipe keeps every eighth coffee leaf out of training, and all of KOMATSUNA.
    part = slice(None, None, 8 if validation else 1)
    if not validation:
        rows = leaf_accuracy.rows_south()
        yield "leaves", "real beet rows, green pixels covered", rows["green_pixels_covered"]
        yield "leaves", "real beet seedlings at 1 mm", leaf_accuracy.seedlings()
    for resolution_mm in (2.5, 1):
        yield (
            "leaves",
            f"real KOMATSUNA at {resolution_mm} mm",
            leaf_accuracy.komatsuna(split, resolution_mm, part),
        )
    healthy = simulated_accuracy.healthy_fields(work, seed)
    yield "pixels", "leaf verdicts", list(verdict_errors(part_name, work, seed + 30))
    yield "pixels", "false alarms, simulated healthy beet", healthy.pop("given_a_lesion")
    yield "leaves", "simulated healthy beet", healthy
    yield "pixels", "simulated focus", simulated_accuracy.diseased_field(work, seed + 10)
    yield "pixels", "real coffee at 0.5 mm", lesion_accuracy.coffee(split, part)
    for mm in RESOLUTIONS_MM:
        yield (
            "pixels",
            f"recall, simulated spots at {mm} mm",
            simulated_accuracy.spot_recall(work, seed + 20, mm),
        )
        yield (
            "pixels",
            f"recall, real coffee lesions at {mm} mm",
            lesion_accuracy.coffee_recall(split, mm, part),
        )


def detection_limit(recall: dict) -> str | None:
    """The first class of diameters in which at least half the spots are found."""
    return next((diameters for diameters, found in recall.items() if found["pct"] >= 50), None)


def write_cards(scores: dict[str, dict]) -> None:
    pixels = scores["pixels"]
    pixels["detection limit, half of simulated spots found"] = {
        f"at {mm} mm a pixel": detection_limit(pixels[f"recall, simulated spots at {mm} mm"]) or "over 5 mm"
        for mm in RESOLUTIONS_MM
    }
    beet = [row["false_alarms"] for row in pixels["leaf verdicts"] if row["source"] == "healthy beet"]
    pixels["false_alarm_pct"] = max(
        own["pct"] for own in (*beet, pixels["false alarms, simulated healthy beet"])
    )
    for task, own in scores.items():
        path = starter_path(task)
        replace_card(path, replace(read_card(path), scores=own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument("--validation", action="store_true", help="use the data that settings are chosen on")
    purpose.add_argument("--cards", action="store_true", help="store the scores in the starter models")
    parser.add_argument("--work", type=Path, help="keep the simulated fields here, and reuse them")
    arguments = parser.parse_args()
    scores = {"leaves": {}, "pixels": {}}
    with tempfile.TemporaryDirectory() as folder:
        for task, name, value in measures(arguments.validation, arguments.work or Path(folder)):
            scores[task][name] = value
            print(f"{name}: {json.dumps(value)}", flush=True)
    if arguments.cards:
        write_cards(scores)


if __name__ == "__main__":
    main()
