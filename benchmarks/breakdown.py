"""Where one core's time goes in `leaves`: `taskset -c 0 python -m benchmarks.breakdown WORK`.

It also counts the networks' multiply-adds, and sets them against the most that this core can do.
"""

import argparse
import time
import timeit
from collections import Counter, defaultdict
from functools import wraps
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import phenoscout
from benchmarks.canopy import closed_canopy, real_canopy, repeated
from phenoscout.leaves import measuring
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.seams import Seams
from phenoscout.models import leaf_model
from phenoscout.models.card import read_model, starter_path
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
    return "box_head" if len(outputs) > 1 else "mask_head"


def multiply_adds(batch_shapes: dict[str, Counter]) -> dict[str, float]:
    """Torch counts them from the shapes alone. It is loaded after the clock has stopped."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from phenoscout.models.torch_engine import build_network, stage_modules

    counts = Counter()
    for kind in ("leaves", "pixels"):
        card = read_model(starter_path(kind)).card
        for name, stage in stage_modules(build_network(card), card).items():
            for shape, times in batch_shapes[name].items():
                with FlopCounterMode(display=False) as counter:
                    stage.to("meta")(torch.empty(shape, device="meta"))
                counts[name] += times * counter.get_total_flops() / 2
    return counts


def limit_per_s(side: int = 1024) -> float:
    """The multiply-adds a second of ONNX Runtime's best case, a large product of 8-bit matrices."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> product (uint8[N, N] a) => (int32[N, N] c)'
        "{ c = MatMulInteger(a, b) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((side, side), np.int8), "b"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = {"a": np.ones((side, side), np.uint8)}
    return side**3 / min(timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=200))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--real", action="store_true", help="take the canopy of real leaves")
    work = (arguments := parser.parse_args()).work
    if arguments.real:
        mosaic, dsm = repeated(real_canopy(work), work / "real-2.tif", 2), None
    else:
        folder = closed_canopy(work)
        mosaic, dsm = (repeated(folder / name, work / name, 2) for name in ("rgb.tif", "dsm.tif"))
    seconds = Counter()
    batch_shapes = defaultdict(Counter)
    inner = [0.0]

    def clock(owner, attribute: str, step: str | None) -> None:
        function = getattr(owner, attribute)

        @wraps(function)
        def clocked(*arguments, **options):
            inner.append(0.0)
            started = time.process_time()
            result = function(*arguments, **options)
            spent = time.process_time() - started
            name = step or stage_name(arguments[1], result)
            seconds[name] += spent - inner.pop()
            if not step:
                batch_shapes[name][arguments[1].shape] += 1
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
    limit = limit_per_s()
    counts = multiply_adds(batch_shapes)
    for name, spent in seconds.most_common():
        operations = f", {counts[name] / 1e9:.0f} billion multiply-adds" if name in counts else ""
        print(f"{name}: {spent:.1f} s, {spent / total:.1%}{operations}")
    least_s = sum(counts.values()) / limit
    print(f"At this core's limit of {limit / 1e9:.0f} billion a second, the networks need {least_s:.1f} s")


if __name__ == "__main__":
    main()
