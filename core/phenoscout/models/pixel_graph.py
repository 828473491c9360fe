"""The U-Net of `pixel_network` as an ONNX graph."""

import numpy as np

from phenoscout.models.graph import Graph
from phenoscout.raster.composite import HEADROOM

ARCHITECTURE = "unet-small"
STRIDE_PX = 8
"""Windows must start and end on multiples of this, to be classed alike wherever they are cut."""
CONTEXT_PX = 48
"""No pixel further away than this bears on a pixel's class."""


def unet(graph: Graph, composite: str) -> list[str]:
    """A score for each class: (4, pixels)."""

    def layer(tensor: str, name: str, stride: int = 1) -> str:
        return graph.layer(tensor, f"{name}.0", f"{name}.1", stride)

    lifted = graph.node("Add", composite, np.array(0.02, np.float32))
    chromaticity = graph.node("Div", lifted, graph.node("ReduceSum", lifted, np.array([1])))
    # The first layer is 1 by 1, so it can take in the scaling of its inputs.
    kernel, bias = graph.parameters("fine.0.0", "fine.0.1")
    gains, shifts = np.repeat(np.array([[2 * HEADROOM, 12], [-1, -4]], np.float32), 3, axis=1)
    scaled = graph.node("Mul", composite, np.array(1 / HEADROOM, np.float32))
    both = graph.begin(graph.node("Concat", scaled, chromaticity, axis=1))
    first = graph.convolve(both, "first", kernel * gains[:, None, None], bias + kernel[..., 0, 0] @ shifts)
    levels = [layer(first, "fine.1")]
    for level in range(3):
        levels.append(layer(layer(levels[-1], f"down.{level}.0", stride=2), f"down.{level}.1"))

    features, width = levels.pop(), len(graph.weights["down.2.1.0.weight"])
    for name in ("up.0", "up.1", "up.2"):
        # A convolution of two joined inputs is the sum of two, and a 1 by 1 one can go before the doubling.
        kernel, bias = graph.parameters(f"{name}.0", f"{name}.1")
        early = kernel.shape[-1] == 1
        below = features if early else graph.doubled(features)
        below = graph.convolve(below, f"{name} below", kernel[:, :width], 0 * bias, relu=False)
        beside = graph.convolve(levels.pop(), f"{name} beside", kernel[:, width:], bias, relu=False)
        features, width = graph.add(beside, graph.doubled(below) if early else below, name), len(kernel)
    hidden = graph.node("Flatten", graph.end(layer(features, "head.0")), axis=3)
    kernel, bias = graph.parameters("head.1")
    return [graph.node("Gemm", kernel[..., 0, 0], hidden, bias[:, None], transB=1)]
