"""A torch network's stages are exported as ONNX graphs, in 8-bit integers where that keeps their outputs."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from torch import nn

from phenoscout.models.card import read_model, save_model
from phenoscout.models.engines import Floats, OnnxStage, Stage
from phenoscout.models.leaf_model import LeafModel
from phenoscout.models.torch_engine import TorchStage, load_network, stage_modules, torch_stages

MAX_QUANTISATION_ERROR = 0.25
"""Quantisation may add this much error to an output, as a share of that output's standard deviation."""
_KEPT_PERCENTILE = 99.999
"""Activations beyond this percentile are clipped, or they would leave few steps for the rest."""
_LARGEST_WEIGHT = 64
"""A quantised weight is at most this large, which takes 7 bits.

Without VNNI, x86 adds pairs of products in 16 bits, which weights of 8 bits would overflow.
"""
_QUANTISED_OPERATORS = ["Conv", "Relu", "MaxPool", "Resize", "Add", "Concat", "Reshape", "Transpose"]
"""Only these ONNX operators are quantised.

Dense layers stay in float. They are small, and their outputs are compared with thresholds.
"""


def add_graphs(path: Path, pictures: Sequence[Floats]) -> None:
    """Give a model file the ONNX graphs that run it without torch.

    They are quantised and checked on `pictures` (3, rows, columns), some of those that it learned from.
    """
    file = read_model(path)
    card = file.card
    network = load_network(file)
    stages = stage_modules(network, card)
    if card.task == "leaves":
        model = LeafModel(card, torch_stages(network, card))
        inputs = [model.stage_inputs(picture) for picture in pictures]
    else:
        inputs = [dict.fromkeys(stages, np.ascontiguousarray(picture[None])) for picture in pictures]
    graphs = {}
    for name, stage in stages.items():
        batches = [by_stage[name] for by_stage in inputs]
        graphs[name] = export_stage(stage, batches)
    save_model(path, card, file.weights, graphs)


def export_stage(stage: nn.Module, batches: Sequence[Floats]) -> bytes:
    """Export a stage as an ONNX graph, quantised on `batches` of its input.

    It stays in float if its error on them would exceed `MAX_QUANTISATION_ERROR`.
    The stage's `free_axes` name the axes of its input that may have any length.
    """
    with TemporaryDirectory() as folder, _quiet():
        exact = Path(folder, "float.onnx")
        quantised = Path(folder, "int8.onnx")
        _export(stage, batches[0], exact)
        _quantise(exact, quantised, batches)
        is_close = quantisation_error(stage, quantised.read_bytes(), batches) <= MAX_QUANTISATION_ERROR
        return (quantised if is_close else exact).read_bytes()


def quantisation_error(stage: nn.Module, graph: bytes, batches: Sequence[Floats]) -> float:
    """Return the root mean square error of a graph's worst output, as a share of its standard deviation."""
    exact = _flat_outputs(TorchStage(stage), batches)
    rounded = _flat_outputs(OnnxStage(graph), batches)
    errors = [
        np.sqrt(np.square(ours - true).mean()) / max(true.std(), 1e-9)
        for ours, true in zip(rounded, exact, strict=True)
    ]
    return float(np.max(errors))


def _flat_outputs(stage: Stage, batches: Sequence[Floats]) -> list[Floats]:
    """Run a stage on every batch, and return each of its outputs as one flat array over all batches."""
    by_output = zip(*map(stage, batches), strict=True)
    return [np.concatenate([part.ravel() for part in parts]) for parts in by_output]


def _export(stage: nn.Module, example: Floats, path: Path) -> None:
    """Write a stage to `path` as an ONNX graph in float."""
    if 0 in stage.free_axes:  # type: ignore[operator]
        # The exporter takes an axis of length 1 for a fixed one.
        example = np.concatenate([example, example])
    torch.onnx.export(
        stage.to("cpu", memory_format=torch.contiguous_format),  # type: ignore[call-overload]
        (torch.from_numpy(example),),
        path,
        input_names=["input"],
        dynamic_shapes=[dict.fromkeys(stage.free_axes, torch.export.Dim.AUTO)],  # type: ignore[arg-type]
        opset_version=18,
        dynamo=True,
        external_data=False,
        verbose=False,
    )
    # The exporter notes where each node came from, with the local paths of its source files.
    model = onnx.load(path)
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]
    onnx.save(model, path)


def _quantise(exact: Path, quantised: Path, batches: Sequence[Floats]) -> None:
    """Write an 8-bit copy of the graph at `exact` to `quantised`, calibrated on `batches`."""
    model = onnx.load(exact)
    nodes = list(model.graph.node)
    kernels = {node.input[1] for node in nodes if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        if tensor.name in kernels:
            kernel = _round_with_error_diffusion(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(kernel, tensor.name))
    quantization.quantize_static(
        model,
        quantised,
        _CalibrationBatches(batches),
        quant_format=quantization.QuantFormat.QOperator,
        op_types_to_quantize=_QUANTISED_OPERATORS,
        nodes_to_exclude=_preparing(nodes),
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
        reduce_range=True,
        calibrate_method=quantization.CalibrationMethod.Percentile,
        extra_options={"CalibPercentile": _KEPT_PERCENTILE, "CalibStridedMinMax": 1},
    )


def _preparing(nodes: Sequence[onnx.NodeProto]) -> list[str]:
    """Return the names of the nodes that no convolution feeds. They prepare the picture, in float."""
    convolved: set[str] = set()
    for node in nodes:
        if node.op_type == "Conv" or convolved.intersection(node.input):
            convolved.update(node.output)
    return [node.name for node in nodes if convolved.isdisjoint(node.output)]


def _round_with_error_diffusion(kernel: Floats) -> Floats:
    """Round a kernel to the quantiser's steps, and pass each rounding error on to the next weight.

    Neighbouring pixels are alike, so the errors cancel. That halves the error of the trunk's outputs.
    """
    rows = kernel.reshape(len(kernel), -1)
    steps = np.abs(rows).max(axis=1, keepdims=True) / _LARGEST_WEIGHT + 1e-20
    sums = np.round((rows / steps).cumsum(axis=1, dtype=float))
    whole = np.diff(sums, prepend=0).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    # The quantiser takes a row's step from its largest weight, so that one must stay as it is.
    whole = np.where(np.abs(rows / steps) > _LARGEST_WEIGHT - 1e-3, rows / steps, whole)
    return np.asarray((whole * steps).reshape(kernel.shape), np.float32)


class _CalibrationBatches(quantization.CalibrationDataReader):  # type: ignore[misc]
    """This reader hands out one batch at a time, so the quantiser need not hold the activations of all."""

    def __init__(self, batches: Sequence[Floats]) -> None:
        self._batches = batches
        self.set_range(0, 1)

    def __len__(self) -> int:
        return len(self._batches)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._feeds = ({"input": batch} for batch in self._batches[start_index:end_index])

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter and the quantiser, whose advice is meant for programmers and not for users."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(earlier)
