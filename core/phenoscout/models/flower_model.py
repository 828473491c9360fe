"""This module runs a flower network on windows, and shows what it looked at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit

from phenoscout.cameras.pictures import Pixels, resized
from phenoscout.models.architectures import FLOWER_SIDES_PX
from phenoscout.models.card import read_model
from phenoscout.models.engines import Engine, Floats, open_stages

_BATCH_PIXELS = 32 * 64 * 64
"""A batch of this many pixels stays in the processor's cache."""


class FlowerModel:
    """This model tells flowering windows from the rest. With `threads` 0 it uses every core."""

    def __init__(self, path: Path, engine: Engine = "auto", threads: int = 0) -> None:
        file = read_model(path, "flowers")
        self.card = file.card
        self.fingerprint = file.fingerprint
        self.side_px = FLOWER_SIDES_PX[self.card.architecture]
        stages = open_stages(file, engine, threads)
        self.engine = stages.engine
        self._resnet = stages.run["resnet"]

    def chances(self, windows: Sequence[Pixels]) -> Floats:
        """Return the probability of flowering in each window, whatever its size."""
        chances = np.zeros(len(windows), np.float32)
        size = max(_BATCH_PIXELS // self.side_px**2, 4)
        for first in range(0, len(windows), size):
            logits, _ = self._resnet(as_batch(windows[first : first + size], self.side_px))
            chances[first : first + size] = expit(logits)
        return chances

    def grad_cam(self, window: Pixels) -> Floats:
        """Return where in a window the evidence lies, from 0 to 1, on the grid of the last feature maps.

        After a global average and one dense layer, Grad-CAM is the class activation map, so it needs no
        gradient (Selvaraju et al. 2017, section 3.1).
        """
        _, (activation,) = self._resnet(as_batch([window], self.side_px))
        heat = np.maximum(activation, 0)
        return np.asarray(heat / max(heat.max(), 1e-12))


def as_batch(windows: Sequence[Pixels], side_px: int) -> Floats:
    """Resize and stack windows as the network takes them: (count, 3, side, side), from 0 to 1."""
    square = (side_px, side_px)
    stack = np.stack(
        [window if window.shape[:2] == square else resized(window, *square) for window in windows]
    )
    return np.divide(stack.transpose(0, 3, 1, 2), 255, dtype=np.float32)
