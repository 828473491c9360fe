"""Runs a flower network on windows, and shows what it looked at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phenoscout.cameras.pictures import Pixels, resized
from phenoscout.models.card import read_card
from phenoscout.models.flower_network import COMPACT, PAPER, FlowerNetwork
from phenoscout.models.weights import best_device, load_into

_BATCH_PIXELS = 32 * 64 * 64


class FlowerModel:
    """A flower model file, ready to run."""

    def __init__(self, path: Path) -> None:
        self.card = read_card(path, "flowers")
        self.network = FlowerNetwork(PAPER if self.card.architecture == PAPER else COMPACT)
        self.fingerprint = load_into(self.network, self.network.architecture, path, self.card)
        self.side_px = self.network.side_px

    def chances(self, windows: Sequence[Pixels]) -> NDArray[np.float32]:
        """The chance of flowering in each window, whatever its size."""
        return chances_of(self.network, windows)

    def grad_cam(self, window: Pixels) -> NDArray[np.float32]:
        """Where the evidence lies, from 0 to 1, on the last maps' grid (Selvaraju et al. 2017)."""
        features = self.network.features(as_batch([window], self.side_px))
        (gradient,) = torch.autograd.grad(self.network.logits(features).sum(), features)
        heat = (gradient.mean(dim=(2, 3), keepdim=True) * features).sum(dim=1)[0].relu().detach()
        return np.asarray((heat / heat.max().clamp(min=1e-12)).cpu().numpy())


@torch.inference_mode()
def chances_of(network: FlowerNetwork, windows: Sequence[Pixels]) -> NDArray[np.float32]:
    """In batches small enough to stay in the processor's cache."""
    chances, size = np.zeros(len(windows), np.float32), max(_BATCH_PIXELS // network.side_px**2, 4)
    for first in range(0, len(windows), size):
        batch = as_batch(windows[first : first + size], network.side_px)
        chances[first : first + size] = network(batch).sigmoid().cpu().numpy()
    return chances


def as_batch(windows: Sequence[Pixels], side_px: int) -> Tensor:
    """Windows as the network takes them, on its device."""
    stack = np.stack([w if w.shape[:2] == (side_px,) * 2 else resized(w, side_px, side_px) for w in windows])
    return torch.from_numpy(stack).to(best_device()).permute(0, 3, 1, 2) / 255
