"""Mask R-CNN's three networks as ONNX graphs, under torchvision's names for the weights."""

from itertools import count, takewhile

import numpy as np

from phenoscout.models.graph import Floats, Graph


def trunk(graph: Graph, picture: str) -> list[str]:
    """For each level its objectness and anchor shifts, and then the feature maps that boxes are read from."""
    body, stages = "backbone.body", []
    tensor = graph.layer(graph.begin(picture), f"{body}.conv1", f"{body}.bn1", stride=2)
    tensor = graph.node("MaxPool", tensor, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in _numbered(graph, f"{body}.layer{{}}.0.conv1", first=1):
        for block in _numbered(graph, f"{body}.layer{stage}.{{}}.conv1"):
            stride = 2 if stage > 1 and not block else 1
            tensor = _residual(graph, tensor, f"{body}.layer{stage}.{block}", stride)
        stages.append(tensor)

    maps: list[str] = []
    for level, stage_output in reversed(list(enumerate(stages))):
        inner, outer = (f"backbone.fpn.{part}_blocks.{level}" for part in ("inner", "layer"))
        lateral = graph.layer(stage_output, f"{inner}.0", f"{inner}.1", relu=False)
        tensor = graph.add(lateral, graph.doubled(tensor), inner, relu=False) if maps else lateral
        maps.insert(0, graph.layer(tensor, f"{outer}.0", f"{outer}.1", relu=False))

    outputs = []
    coarsest = graph.node("MaxPool", maps[-1], kernel_shape=[1, 1], strides=[2, 2])
    for level, features in enumerate([*maps, coarsest]):
        hidden = graph.end(graph.convolve(features, f"rpn{level}", *graph.parameters("rpn.head.conv.0.0")))
        outputs += [
            _product(graph, hidden, *graph.parameters(f"rpn.head.{part}"))
            for part in ("cls_logits", "bbox_pred")
        ]
    return outputs + [graph.end(features) for features in maps]


def box_head(graph: Graph, pooled: str) -> list[str]:
    """From (n, 7, 7, channels), each box's class scores and shifts."""
    kernel, bias = graph.parameters("roi_heads.box_head.fc6")
    kernel = kernel.reshape(len(kernel), -1, 49).transpose(0, 2, 1).reshape(len(kernel), -1, 1, 1)
    # The boxes become the pixels of one row, so that a dense layer is a single matrix product.
    row = graph.node("Reshape", pooled, np.array([1, 1, -1, kernel.shape[1]]))
    tensor = graph.convolve(_channels_first(graph, row), "fc6", kernel, bias)
    kernel, bias = graph.parameters("roi_heads.box_head.fc7")
    hidden = graph.end(graph.convolve(tensor, "fc7", kernel[..., None, None], bias))
    return [
        _product(graph, hidden, *graph.parameters(f"roi_heads.box_predictor.{part}"))
        for part in ("cls_score", "bbox_pred")
    ]


def mask_head(graph: Graph, pooled: str) -> list[str]:
    """From (n, 14, 14, channels), the chance of leaf in each quarter of each bin: (n, 14, 14, 4)."""
    tensor = _channels_first(graph, pooled)
    for layer in _numbered(graph, "roi_heads.mask_head.{}.0"):
        tensor = graph.layer(tensor, f"roi_heads.mask_head.{layer}.0", f"roi_heads.mask_head.{layer}.1")
    # A transposed convolution whose stride is its size is a plain one with four times the channels.
    kernel, bias = graph.parameters("roi_heads.mask_predictor.conv5_mask")
    kernel = kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel), 1, 1)
    hidden = graph.end(graph.convolve(tensor, "quarters", kernel, np.tile(bias, 4)))
    kernel, bias = graph.parameters("roi_heads.mask_predictor.mask_fcn_logits")
    quarters = np.kron(np.eye(4, dtype=np.float32), kernel[1].ravel())
    return [graph.node("Sigmoid", _product(graph, hidden, quarters, bias[1:2]))]


def _numbered(graph: Graph, pattern: str, first: int = 0) -> list[int]:
    return list(takewhile(lambda number: f"{pattern.format(number)}.weight" in graph.weights, count(first)))


def _channels_first(graph: Graph, floats: str) -> str:
    return graph.node("Transpose", graph.begin(floats), perm=[0, 3, 1, 2])


def _residual(graph: Graph, tensor: str, block: str, stride: int) -> str:
    """A basic block has two convolutions and a bottleneck three. The last but one strides."""
    branch, last = tensor, _numbered(graph, f"{block}.conv{{}}", first=1)[-1]
    for n in range(1, last + 1):
        step = stride if n == last - 1 else 1
        branch = graph.layer(branch, f"{block}.conv{n}", f"{block}.bn{n}", step, relu=n < last)
    if f"{block}.downsample.0.weight" in graph.weights:
        tensor = graph.layer(tensor, f"{block}.downsample.0", f"{block}.downsample.1", stride, relu=False)
    return graph.add(branch, tensor, block)


def _product(graph: Graph, hidden: str, kernel: Floats, bias: Floats) -> str:
    """A last layer stays in float: it is small, and its outputs are compared with thresholds."""
    return graph.node("Add", graph.node("MatMul", hidden, kernel.reshape(len(kernel), -1).T), bias)
