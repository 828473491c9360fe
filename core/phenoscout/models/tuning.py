"""Fits a network to 8-bit integers, and checks on this processor that it still gives its float outputs."""

from pathlib import Path

import numpy as np
from PIL import Image

from phenoscout.models.card import Weights
from phenoscout.models.graph import Floats, Graph, Steps, Wiring

CALIBRATION = Path(__file__).with_name("calibration.png")
"""Simulated beet, in several lights and in false colours. `tools/draw_calibration.py` makes it."""
MOST_ROUNDING = 0.15
"""The error that integers may add to an output, as a share of its spread. The starters' is under 0.07."""


class Network:
    """A graph that is ready to run: in integers if they pass on `batch`. `threads` 0 is every core."""

    def __init__(self, wiring: Wiring, weights: Weights, batch: Floats, threads: int) -> None:
        self.name = wiring.__name__
        steps, self.calibration_outputs = _calibrate(wiring, weights, batch, threads)
        graph = Graph(weights, steps)
        self._session = graph.session(wiring(graph, "input"), threads)
        pairs = zip(self(batch), self.calibration_outputs, strict=True)
        self.rounding = float(
            np.max([np.sqrt(np.square(a - b).mean()) / max(b.std(), 1e-9) for a, b in pairs])
        )
        self.in_integers = self.rounding <= MOST_ROUNDING
        if not self.in_integers:
            graph = Graph(weights)
            self._session = graph.session(wiring(graph, "input"), threads)

    def __call__(self, batch: Floats) -> list[Floats]:
        return list(self._session.run(None, {"input": batch}))


def calibration_picture() -> Floats:
    """As a composite."""
    with Image.open(CALIBRATION) as image:
        return np.ascontiguousarray(np.asarray(image, np.float32).transpose(2, 0, 1) / 255)


def engine_name(*networks: Network) -> str:
    """What really runs, for the record."""
    floats = [network.name for network in networks if not network.in_integers]
    return f"int8, with float {' and '.join(floats)}" if floats else "int8"


def _calibrate(wiring: Wiring, weights: Weights, batch: Floats, threads: int) -> tuple[Steps, list[Floats]]:
    """Steps that span what each tensor holds on `batch`, and the network's float outputs there."""
    graph = Graph(weights)
    outputs = list(wiring(graph, "input"))
    values = graph.session(outputs + graph.measured, threads).run(None, {"input": batch})
    steps = {}
    for name, tensor in zip(graph.measured, values[len(outputs) :], strict=True):
        # Rounded up to an eighth of an octave, so that all processors find the same steps.
        below, above = (
            2 ** (np.ceil(8 * np.log2(end)) / 8) if end > 0 else 0.0
            for end in (-float(tensor.min()), max(float(tensor.max()), 1e-6))
        )
        steps[name] = (below + above) / 255, round(255 * below / (below + above))
    return steps, values[: len(outputs)]
