"""Where one core's time goes in `leaves`: `taskset -c 0 python -m benchmarks.breakdown WORK`."""

import argparse
import time
from collections import Counter
from functools import wraps
from pathlib import Path

import numpy as np

import phenoscout
from benchmarks.canopy import closed_canopy, repeated
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.seams import Seams
from phenoscout.leaves.survey import Survey
from phenoscout.models import leaf_graphs, masks, pixel_graph, tuned_leaf_model
from phenoscout.models.card import read_weights, starter_path
from phenoscout.models.graph import Graph
from phenoscout.models.pixel_model import PixelModel
from phenoscout.models.tuning import Network
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.view import View

NETWORKS = {
    "trunk": (leaf_graphs.trunk, "leaves", (1, 3, 256, 256)),
    "box_head": (leaf_graphs.box_head, "leaves", (1, 7, 7, 64)),
    "mask_head": (leaf_graphs.mask_head, "leaves", (1, 14, 14, 64)),
    "unet": (pixel_graph.unet, "pixels", (1, 3, 256, 256)),
}
STEPS = {
    "reading, registering and exposing": [(View, "patch"), (Dsm, "heights_m")],
    "judging the picture": [(Judge, "__call__")],
    "proposals, RoIAlign and suppression": [(tuned_leaf_model.TunedLeafModel, "find_masks")],
    "masks into labels": [(masks, "label_leaves")],
    "deciding the classes": [(PixelModel, "classify")],
    "seams and outlines": [(Seams, "settle"), (Survey, "outlines")],
    "slopes and traits": [(Survey, "fields")],
    "loading and calibrating": [(Network, "__init__")],
}


def products_per_input(name: str) -> float:
    """The multiply-adds of a network's convolutions, for each value of its input."""
    wiring, task, shape = NETWORKS[name]
    graph, kernels = Graph(read_weights(starter_path(task))), {}
    convolve = graph.convolve

    def noting(tensor, name, kernel, *rest, **options):
        kernels[name] = kernel[0].size
        return convolve(tensor, name, kernel, *rest, **options)

    graph.convolve = noting
    wiring(graph, "input")
    outputs = graph.session(list(kernels), 1).run(None, {"input": np.ones(shape, np.float32)})
    return sum(output.size * size for output, size in zip(outputs, kernels.values(), strict=True)) / np.prod(
        shape
    )


def matrix_rates(side: int = 1024) -> dict[str, float]:
    """Multiply-adds a second, at best, in products of large square matrices."""
    values = np.random.default_rng(0).random((1, side, 32, side // 32), np.float32)

    def chain(graph: Graph, tensor: str) -> list[str]:
        tensor = graph.begin(tensor)
        for number in range(8):
            tensor = graph.convolve(
                tensor, str(number), values.reshape(side, side, 1, 1) / side, values[0, :, 0, 0]
            )
        return [graph.end(tensor)]

    network, square = Network(chain, {}, values, 1), values.reshape(side, side)
    rates = {}
    for name, run, products in (("int8", lambda: network(values), 8), ("float", lambda: square @ square, 1)):
        rates[name] = products * side**3 / min(timed(run) for _ in range(60))
    return rates


def timed(run) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    folder, rates = closed_canopy(work), matrix_rates()
    mosaic, dsm = (repeated(folder / name, work / name, 2) for name in ("rgb.tif", "dsm.tif"))
    seconds, inputs, inner = Counter(), Counter(), [0.0]

    def clock(owner, attribute: str, step: str | None) -> None:
        function = getattr(owner, attribute)

        @wraps(function)
        def clocked(*arguments, **options):
            inner.append(0.0)
            started, result = time.perf_counter(), function(*arguments, **options)
            spent, name = time.perf_counter() - started, step or arguments[0].name
            seconds[name] += spent - inner.pop()
            inputs[name] += 0 if step else arguments[1].size
            inner[-1] += spent
            return result

        setattr(owner, attribute, clocked)

    clock(Network, "__call__", None)
    for step, places in STEPS.items():
        for place in places:
            clock(*place, step)
    total = timed(
        lambda: phenoscout.measure_leaves(mosaic, work / "speed.gpkg", dsm=dsm, workers=1, overwrite=True)
    )
    seconds["writing, the journal and the rest"] = total - seconds.total()
    print(
        f"{total:.1f} s. Matrix rates: { {name: round(rate / 1e9) for name, rate in rates.items()} } GMAC/s"
    )
    products = {name: inputs[name] * products_per_input(name) for name in NETWORKS}
    products["all networks"], seconds["all networks"] = (
        sum(products.values()),
        sum(seconds[name] for name in NETWORKS),
    )
    for name, spent in seconds.most_common():
        reached = (
            f", at {products[name] / spent / rates['int8']:.0%} of the int8 rate" if name in products else ""
        )
        print(f"{name}: {spent / total:.1%}{reached}")


if __name__ == "__main__":
    main()
