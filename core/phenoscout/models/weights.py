"""Between torch networks and the weights in model files."""

from pathlib import Path

import torch
from torch import nn

from phenoscout.errors import ModelError
from phenoscout.models.card import Card, Weights, fingerprint, read_weights, require_architecture


def best_device() -> torch.device:
    """A CUDA device if there is one, else the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def weights_of(network: nn.Module) -> Weights:
    """A network's weights, with the large tensors in half precision to halve the file."""
    state = network.state_dict()
    return {
        name: (value.half() if value.numel() > 10_000 else value).cpu().numpy()
        for name, value in state.items()
    }


def load_into(network: nn.Module, architecture: str, path: Path, card: Card) -> str:
    """Make `network` ready to predict with the weights at `path`, and return their fingerprint."""
    require_architecture(path, card, [architecture])
    weights, wanted = read_weights(path), network.state_dict()
    tensors = {name: torch.from_numpy(value) for name, value in weights.items()}
    if tensors.keys() != wanted.keys() or not all(
        value.numel() == wanted[name].numel() and value.isfinite().all() for name, value in tensors.items()
    ):
        raise ModelError(f"The weights in {path} are damaged. Copy the file again.")
    network.load_state_dict({name: value.reshape(wanted[name].shape) for name, value in tensors.items()})
    network.eval().to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return fingerprint(weights)
