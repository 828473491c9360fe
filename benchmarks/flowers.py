"""Measures the flower model: `python -m benchmarks.flowers [--validation | --cards | --paper]`."""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import phenoscout
from evaluation.flowers import composed_series, patch_scores
from evaluation.pictures import DATA
from evaluation.rice_canopies import before_heading, counts_when_shifted
from phenoscout.models.card import read_card, replace_card, starter_path
from phenoscout.models.flower_model import FlowerModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument(
        "--validation", action="store_true", help="use the patches that settings are chosen on"
    )
    purpose.add_argument("--cards", action="store_true", help="store the scores in the starter model")
    purpose.add_argument("--paper", action="store_true", help="train the paper's preset, and score that")
    arguments = parser.parse_args()
    path = starter_path("flowers")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.paper:
            path = Path(folder, "paper.safetensors")
            print(phenoscout.train_flowers(DATA / "rice/patches/train", path, preset="paper"))
        model = FlowerModel(path)
        scores = patch_scores(model, arguments.validation)
        if not arguments.validation:
            scores["false alarms, rice before heading"] = before_heading(model)
            scores["false alarms, rice before heading, on the paper's grid"] = before_heading(model, True)
        if not arguments.paper:
            shifted = [counts_when_shifted(model, arguments.validation, seed) for seed in range(10)]
            ranges = [round(100 * (max(own) - min(own)) * len(own) / sum(own), 1) for own in shifted]
            scores["range of the count over ten shifts, % of its mean, in ten frames"] = sorted(ranges)
        for where in () if arguments.paper else ("on", "off"):
            series = composed_series(Path(folder, where), arguments.validation, where == "on")
            scores[f"frames composed of patches, {where} the grid"] = series
    for name, value in scores.items():
        print(f"{name}: {json.dumps(value)}")
    if arguments.cards:
        replace_card(path, replace(read_card(path), scores=scores))


if __name__ == "__main__":
    main()
