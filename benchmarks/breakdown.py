"""Where one core's time goes in `leaves`: `taskset -c 0 python -m benchmarks.breakdown WORK`."""

import argparse
import time
from collections import Counter
from functools import wraps
from pathlib import Path

import numpy as np

import phenoscout
from benchmarks.canopy import closed_canopy, repeated
from phenoscout.leaves import measuring
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.seams import Seams
from phenoscout.models import leaf_model
from phenoscout.models.engines import OnnxStage
from phenoscout.models.lesion_model import LesionModel
from phenoscout.models.loading import ModelChoice
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.view import View

STEPS = {
    "reading, registering and exposing": [(View, "patch"), (Dsm, "heights_m")],
    "judging the picture": [(Judge, "__call__")],
    "proposals, RoIAlign and suppression": [(leaf_model.LeafModel, "find_masks")],
    "masks into labels": [(leaf_model, "label_leaves")],
    "deciding the classes": [(LesionModel, "examine")],
    "seams and outlines": [(Seams, "settle"), (Seams, "others"), (measuring, "simple_outlines")],
    "verdicts, slopes and traits": [(measuring.LeafMeasurer, "rows")],
    "loading the models": [(ModelChoice, "load")],
}


def stage_name(batch: np.ndarray, outputs: list) -> str:
    if batch.shape[1] == 3:
        return "trunk" if len(outputs) > 1 else "unet"
    return "box head" if len(outputs) > 1 else "mask head"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    folder = closed_canopy(work)
    mosaic, dsm = (repeated(folder / name, work / name, 2) for name in ("rgb.tif", "dsm.tif"))
    seconds = Counter()
    inner = [0.0]

    def clock(owner, attribute: str, step: str | None) -> None:
        function = getattr(owner, attribute)

        @wraps(function)
        def clocked(*arguments, **options):
            inner.append(0.0)
            started = time.process_time()
            result = function(*arguments, **options)
            spent = time.process_time() - started
            seconds[step or stage_name(arguments[1], result)] += spent - inner.pop()
            inner[-1] += spent
            return result

        setattr(owner, attribute, clocked)

    clock(OnnxStage, "__call__", None)
    for step, places in STEPS.items():
        for place in places:
            clock(*place, step)
    measure_leaves = phenoscout.measure_leaves
    started = time.process_time()
    measure_leaves(mosaic, work / "speed.gpkg", dsm=dsm, workers=1, overwrite=True)
    total = time.process_time() - started
    seconds["writing, the journal and the rest"] = total - seconds.total()
    print(f"{total:.1f} s")
    for name, spent in seconds.most_common():
        print(f"{name}: {spent / total:.1%}")


if __name__ == "__main__":
    main()
