"""An engine runs a model file's networks: ONNX Runtime runs its graphs, and torch its weights."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import loky
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from phenoscout.errors import ModelError, SettingError, require_choice
from phenoscout.extras import has_extra, require_extra
from phenoscout.models.architectures import LARGE_NETWORKS
from phenoscout.models.card import ModelFile

Engine = Literal["auto", "int8", "float", "half"]
"""The engine `int8` is ONNX Runtime on the CPU. Torch runs `half` on a GPU, and `float` on either."""
Floats = NDArray[np.float32]
Stage = Callable[[Floats], list[Floats]]
"""A stage is a network, or a part of one, as a function from a batch to its outputs."""

_ARENA_BYTES = 256 << 20
"""One block holds all of a tile's feature maps. Small blocks that are added as needed leave gaps."""


@dataclass(frozen=True)
class Stages:
    """This holds a model's stages by name, and the engine that really runs them."""

    run: Mapping[str, Stage]
    engine: str


def choose_engine(engine: Engine, architecture: str) -> Engine:
    """Return the engine that `auto` stands for with this network on this machine, or else `engine` itself.

    `half` is refused without a CUDA device that works. Loading torch takes seconds, so for `auto` it is asked
    about a GPU only if there is a driver.
    """
    require_choice("`engine`", engine, get_args(Engine))
    if engine in ("float", "half"):
        require_extra("torch", f"`engine='{engine}'`")
    may_gain = architecture in LARGE_NETWORKS and shutil.which("nvidia-smi") and has_extra("torch")
    if engine == "half" or (engine == "auto" and may_gain):
        from phenoscout.models.devices import best_device

        if best_device().type == "cuda":
            return "half"
        if engine == "half":
            raise SettingError("`engine='half'` needs a CUDA device that PyTorch can run on. Leave it out.")
    return "int8" if engine == "auto" else engine


def open_stages(file: ModelFile, engine: Engine, threads: int) -> Stages:
    """Load the stages of a model file. A file of format 1 has no graphs, so it runs in torch."""
    engine = choose_engine(engine, file.card.architecture)
    if engine != "int8" or not file.graphs:
        require_extra("torch", f"{file.path}, a model of release 0.1,")
        from phenoscout.models.torch_engine import open_in_torch

        return open_in_torch(file, engine, threads)
    try:
        stages = {name: OnnxStage(graph, threads) for name, graph in file.graphs.items()}
    except (runtime_errors.Fail, runtime_errors.InvalidGraph, runtime_errors.NotImplemented) as error:
        raise ModelError(f"ONNX Runtime couldn't load {file.path}: {error} Try `engine='float'`.") from error
    in_float = [name for name, stage in stages.items() if not stage.is_quantised]
    exception = f", with float {' and '.join(sorted(in_float))}" if in_float else ""
    return Stages(stages, f"int8{exception}")


class OnnxStage:
    """This stage runs an ONNX graph on the processor. With `threads` 0 it uses every core."""

    def __init__(self, graph: bytes, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        # Left to choose, ONNX Runtime also takes the cores that this process was told to keep off.
        options.intra_op_num_threads = threads or loky.cpu_count(only_physical_cores=True)
        options.log_severity_level = 4
        options.enable_mem_pattern = False
        _prepare_runtime()
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.is_quantised = self.session.get_modelmeta().producer_name == "onnx.quantize"

    def __call__(self, batch: Floats) -> list[Floats]:
        return list(self.session.run(None, {"input": batch}))


@cache
def _prepare_runtime() -> None:
    """Give all ONNX sessions one memory arena, as the stages run in turn, and turn telemetry off.

    The package's variable for telemetry comes too late if a script loaded ONNX Runtime first.
    """
    onnxruntime.disable_telemetry_events()
    allocator = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", allocator, 0, onnxruntime.OrtMemType.DEFAULT)
    arena = onnxruntime.OrtArenaCfg({"initial_chunk_size_bytes": _ARENA_BYTES})
    onnxruntime.create_and_register_allocator(memory, arena)
