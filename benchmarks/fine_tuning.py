"""Fine-tunes the starter on KOMATSUNA: with all, 20 and 5 pictures, and with each strategy."""

import argparse
import json
import tempfile
import warnings
from pathlib import Path
from typing import get_args

import phenoscout
from evaluation.leaf_accuracy import komatsuna
from evaluation.pictures import DATA, some_of
from phenoscout.training.leaf_plan import Strategy

PLANT = "name_2"
MINUTES = {100: 15, 20: 5, 5: 5}
STRATEGY_STEPS = 150
"""Each step has two pictures."""


def fine_tuned(pictures: int, **options) -> dict:
    """The pictures are evenly spaced. Those of one plant are held out, to choose the step."""
    every = 100 // pictures
    with (
        some_of(DATA / "komatsuna/train", slice(every // 2, None, every)) as labels,
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning),
    ):
        run = phenoscout.train_leaves(
            labels, Path(folder, "m.safetensors"), pixel_size_mm=1, group=PLANT, **options
        )
        return {
            "leaves": run.leaves,
            "resolution_mm": run.resolution_mm,
            "steps": run.steps,
            "minutes": round(run.minutes, 1),
            "held_out": run.after and {"ap50": round(run.after.ap50, 3), "ap": round(run.after.ap, 3)},
            "test": komatsuna("test", None, model=run.output),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, nargs="*", choices=MINUTES, default=list(MINUTES))
    parser.add_argument("--strategies", nargs="*", choices=get_args(Strategy), default=get_args(Strategy))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for pictures in arguments.pictures:
        result = fine_tuned(pictures, minutes=MINUTES[pictures], seed=arguments.seed)
        print(f"{pictures} pictures: {json.dumps(result)}", flush=True)
    for strategy in arguments.strategies:
        budget = {"steps": STRATEGY_STEPS, "size": 2 * STRATEGY_STEPS, "validation_pct": 0}
        result = fine_tuned(100, strategy=strategy, seed=arguments.seed, **budget)
        print(f"strategy {strategy}: {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    main()
