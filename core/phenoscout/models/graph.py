"""Builds ONNX graphs straight from a model file's weights, in float or in 8-bit integers."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import loky
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from phenoscout.errors import ModelError
from phenoscout.models.card import Weights, read_weights

Floats = NDArray[np.float32]
Steps = Mapping[str, tuple[float, int]]
"""For each tensor that is held in 8 bits, the size of a step and the step that stands for 0."""
Wiring = Callable[["Graph", str], Sequence[str]]
"""Adds a network's layers to a graph, from its input, and returns its outputs."""

_LARGEST_WEIGHT = 63
"""Seven bits. Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow."""
_NORM_EPSILON = 1e-5
_MISFIT = re.compile("shape|dimension|channels|axis|axes|unpack", re.IGNORECASE)
"""In what NumPy and ONNX Runtime say of arrays that don't fit together."""


class Graph:
    """Layers on tensors of (n, channels, rows, columns). With `steps` they work in integers."""

    def __init__(self, weights: Weights, steps: Steps | None = None) -> None:
        self.weights, self._integers = weights, steps is not None
        self._steps = dict(steps or {})
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._numbers = count()
        self.measured: list[str] = []
        """The tensors that need `steps`."""

    def node(self, kind: str, *inputs: str | NDArray[Any], name: str = "", **attributes: Any) -> str:
        """Any ONNX operator. Arrays become constants."""
        name = name or f"{kind}{next(self._numbers)}"
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        if kind in ("MaxPool", "Transpose") and names[0] in self._steps:
            self._steps[name] = self._steps[names[0]]
        return name

    def begin(self, floats: str) -> str:
        """From here on the graph may work in integers."""
        self.measured.append(floats)
        if not self._integers:
            return floats
        self._steps["begun"] = self._steps[floats]
        return self.node("QuantizeLinear", floats, *self._step(floats), name="begun")

    def end(self, tensor: str) -> str:
        """Back to floats, with the channels last."""
        tensor = self.node("Transpose", tensor, perm=[0, 2, 3, 1])
        return self.node("DequantizeLinear", tensor, *self._step(tensor)) if self._integers else tensor

    def parameters(self, layer: str, norm: str = "") -> tuple[Floats, Floats]:
        """A layer's kernel and bias, with the batch norm after it folded in if the file has one."""
        kernel = self.weights[f"{layer}.weight"].astype(np.float32)
        bias = self.weights.get(f"{layer}.bias", np.zeros(len(kernel))).astype(np.float32)
        if f"{norm}.running_var" not in self.weights:
            return kernel, bias
        gain, shift, mean, variance = (
            self.weights[f"{norm}.{part}"].astype(np.float32)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain /= np.sqrt(variance + _NORM_EPSILON)
        return kernel * gain[:, None, None, None], (bias - mean) * gain + shift

    def convolve(
        self, tensor: str, name: str, kernel: Floats, bias: Floats, stride: int = 1, relu: bool = True
    ) -> str:
        """An odd kernel keeps the size; an even one is not padded."""
        shape = {"strides": [stride] * 2, "pads": [(kernel.shape[2] - 1) // 2] * 4}
        if not self._integers:
            return self._activate(self.node("Conv", tensor, kernel, bias, **shape), name, relu)  # type: ignore[arg-type]
        units = np.abs(kernel).max(axis=(1, 2, 3)) / _LARGEST_WEIGHT
        # The floor keeps the bias of a channel whose kernel has died within 32 bits.
        units = np.maximum(units, np.abs(bias) / self._steps[tensor][0] / 2**30 + 1e-20).astype(np.float32)
        return self.node(
            "QLinearConv",
            tensor,
            *self._step(tensor),
            _rounded(kernel / units[:, None, None, None]),
            units,
            np.zeros(len(units), np.int8),
            *self._step(name),
            np.round(bias / units / self._steps[tensor][0]).astype(np.int32),
            name=name,
            **shape,
        )

    def layer(self, tensor: str, layer: str, norm: str = "", stride: int = 1, relu: bool = True) -> str:
        """A convolution of the file, its batch norm and a ReLU."""
        return self.convolve(tensor, layer, *self.parameters(layer, norm), stride, relu)

    def add(self, first: str, second: str, name: str, relu: bool = True) -> str:
        """In integers a ReLU costs nothing: its steps start at 0."""
        if not self._integers:
            return self._activate(self.node("Add", first, second), name, relu)
        operands = first, *self._step(first), second, *self._step(second), *self._step(name)
        return self.node("QLinearAdd", *operands, name=name, domain="com.microsoft")

    def doubled(self, tensor: str) -> str:
        """Twice the rows and columns, by repeating them."""
        if not self._integers:
            rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return self.node("Resize", tensor, "", np.array([1, 1, 2, 2], np.float32), name="", **rule)
        # Resize takes integers one by one. Joining copies whole pixels, and then whole rows.
        pixels = self.node("Transpose", tensor, perm=[0, 2, 3, 1])
        shape = self.node("Mul", self.node("Shape", pixels), np.array([1, 2, 2, 1]))
        for axis in (3, 2):
            pixels = self.node("Concat", pixels, pixels, axis=axis)
        result = self.node("Transpose", self.node("Reshape", pixels, shape), perm=[0, 3, 1, 2])
        self._steps[result] = self._steps[tensor]
        return result

    def session(self, outputs: Sequence[str], threads: int) -> onnxruntime.InferenceSession:
        """Ready to run on the processor."""
        ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        start = helper.make_tensor_value_info("input", TensorProto.FLOAT, ["n", "a", "b", "c"])
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self._nodes, "phenoscout", [start], ends, self._constants)
        options = onnxruntime.SessionOptions()
        # Left to choose, ONNX Runtime also takes the cores that this process was told to keep off.
        options.intra_op_num_threads = threads or loky.cpu_count(only_physical_cores=True)
        options.log_severity_level = 4
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.use_env_allocators", _shared_arena())
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def _activate(self, tensor: str, name: str, relu: bool) -> str:
        self.measured.append(name)
        return self.node("Relu" if relu else "Identity", tensor, name=name)

    def _step(self, tensor: str) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        size, zero = self._steps[tensor]
        return np.array(size, np.float32), np.array(zero, np.uint8)

    def _constant(self, values: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)


@contextmanager
def building(path: Path) -> Iterator[Weights]:
    """Yields a file's weights. They are blamed for a failure only if one is absent or has the wrong shape."""
    damaged = ModelError(f"The weights in {path} are damaged. Copy the file again.")

    class Complete(dict[str, Any]):
        def __missing__(self, name: str) -> NoReturn:
            raise damaged

    weights = Complete(read_weights(path))
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise damaged
    try:
        yield weights
    except (IndexError, ValueError, runtime_errors.Fail, runtime_errors.InvalidArgument) as error:
        if _MISFIT.search(str(error)):
            raise damaged from error
        raise ModelError(f"ONNX Runtime couldn't run {path}: {error} Try --engine float.") from error


@cache
def _shared_arena() -> str:
    """The networks run in turn, so they can use the same memory."""
    kind, place = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", kind, 0, place), None)
    return "1"


def _rounded(kernel: Floats) -> NDArray[np.int8]:
    """Each rounding error is passed on to the next weight. Neighbouring pixels are alike, so they cancel."""
    sums = np.round(kernel.reshape(len(kernel), -1).cumsum(axis=1, dtype=float))
    return np.diff(sums, prepend=0).clip(-64, 64).astype(np.int8).reshape(kernel.shape)
