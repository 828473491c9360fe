"""This module loads a model file's weights into its torch network, and runs that network."""

import os
from typing import Any

import torch
from torch import nn

from phenoscout.models.architectures import ARCHITECTURES, DENSE_RESNET, LESION_UNET, UNET
from phenoscout.models.card import Card, ModelFile, Weights, damaged
from phenoscout.models.devices import best_device, full_precision
from phenoscout.models.engines import Engine, Floats, Stages
from phenoscout.models.flower_network import (
    DenseFlowerNetwork,
    FlowerNetwork,
    dense_flower_stages,
    flower_stages,
)
from phenoscout.models.leaf_network import leaf_network_for, leaf_stages
from phenoscout.models.lesion_network import LesionNetwork, lesion_stages
from phenoscout.models.pixel_network import PixelNetwork, pixel_stages

_NETWORKS: dict[str, Any] = {
    **dict.fromkeys(ARCHITECTURES["leaves"], (leaf_network_for, leaf_stages)),
    LESION_UNET: (lambda _: LesionNetwork(), lesion_stages),
    UNET: (lambda _: PixelNetwork(), pixel_stages),
    **dict.fromkeys(ARCHITECTURES["flowers"], (lambda card: FlowerNetwork(card.architecture), flower_stages)),
    DENSE_RESNET: (lambda _: DenseFlowerNetwork(), dense_flower_stages),
}
"""This maps each architecture to two functions: one builds a card's network, and one cuts it into stages."""


def build_network(card: Card) -> Any:
    """Build the untrained network that a card describes."""
    build, _ = _NETWORKS[card.architecture]
    return build(card)


def stage_modules(network: nn.Module, card: Card) -> dict[str, nn.Module]:
    """Return the parts of a network that each run in one piece, by name. They share its weights."""
    _, cut_into_stages = _NETWORKS[card.architecture]
    return {name: stage.eval() for name, stage in cut_into_stages(network).items()}


def weights_of(network: nn.Module) -> Weights:
    """Return a network's weights, with the large tensors in half precision to halve the file."""
    return {
        name: (value.half() if value.numel() > 10_000 else value).cpu().numpy()
        for name, value in network.state_dict().items()
    }


def load_network(file: ModelFile) -> Any:
    """Load the network of a model file on the processor, ready to predict."""
    network = build_network(file.card)
    wanted = network.state_dict()
    tensors = {name: torch.from_numpy(value) for name, value in file.weights.items()}
    if tensors.keys() != wanted.keys() or not all(
        value.numel() == wanted[name].numel() and value.isfinite().all() for name, value in tensors.items()
    ):
        raise damaged(file.path)
    network.load_state_dict({name: value.reshape(wanted[name].shape) for name, value in tensors.items()})
    return network.eval().to(memory_format=torch.channels_last)


def open_in_torch(file: ModelFile, engine: Engine, threads: int = 0) -> Stages:
    """Load the stages of a model file in torch. With `threads` 0, torch chooses how many to use.

    In place of `int8`, they run in float on the processor.
    """
    # oneDNN caches a kernel for each shape, and every tile brings new shapes, so memory would grow
    # by a gigabyte. It reads these at the process's first convolution.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
    if threads:
        torch.set_num_threads(threads)
    network = load_network(file).to("cpu" if engine == "int8" else best_device())
    return torch_stages(network, file.card, half=engine == "half")


def torch_stages(network: nn.Module, card: Card, *, half: bool = False) -> Stages:
    """Return the stages of a network that is in memory, as it is during training."""
    run = {name: TorchStage(module, half) for name, module in stage_modules(network, card).items()}
    return Stages(run, "half" if half else "float")


class TorchStage:
    """This stage runs a torch module on arrays, on the device that holds its weights."""

    def __init__(self, module: nn.Module, half: bool = False) -> None:
        self._module = module
        self._half = half

    @torch.inference_mode()
    def __call__(self, batch: Floats) -> list[Floats]:
        device = next(self._module.parameters()).device
        with full_precision(), torch.autocast(device.type, torch.float16, enabled=self._half):
            outputs = self._module(torch.from_numpy(batch).to(device))
        return [output.float().contiguous().cpu().numpy() for output in outputs]
