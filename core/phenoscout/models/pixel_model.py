"""Runs the pixel network on a patch."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.errors import ModelError
from phenoscout.models.card import read_card
from phenoscout.models.pixel_network import ARCHITECTURE, CONTEXT_PX, STRIDE_PX, PixelNetwork
from phenoscout.models.weights import best_device, load_into
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

_PEAK_REACH_PX = 16
_SETTINGS = ("lesion_extent", "lesion_peak", "spot_extent")
_SURROUND_PX, _SPOT_TO_PATCH = 7, (0.15, 0.35)
"""The mean chance of disease in a square of this side tells a lone spot from a patch."""


class PixelModel:
    """A pixel model file, ready to run.

    A lesion is a patch of pixels whose chance of disease passes the card's `lesion_extent`, and
    passes its `lesion_peak` somewhere. So doubt alone never makes a lesion, yet a sure lesion keeps
    its full size. The network marks pixels that a spot only partly fills, or small spots would
    vanish. Those would swell a spot's area, so around its peak they must pass `spot_extent`.
    """

    def __init__(self, path: Path) -> None:
        self.card = read_card(path, "pixels")
        if not self.card.settings.keys() >= set(_SETTINGS):
            raise ModelError(f"The card of {path} lacks one of {', '.join(_SETTINGS)}. Copy the file again.")
        self._network = PixelNetwork()
        self.fingerprint = load_into(self._network, ARCHITECTURE, path, self.card)

    def context(self, box: Box) -> Box:
        """The box to read so that the classes in `box` don't depend on where it was cut."""
        return box.padded(CONTEXT_PX + _PEAK_REACH_PX, STRIDE_PX)

    @torch.inference_mode()
    def chances(self, patch: Patch) -> NDArray[np.float32]:
        """The chance of each class (4, rows, columns)."""
        pixels = patch.pixels
        if not patch.valid.all():
            # A black void beside a leaf would look like a dark rim.
            nearest = ndimage.distance_transform_edt(
                ~patch.valid, return_distances=False, return_indices=True
            )
            pixels = pixels[:, nearest[0], nearest[1]]
        batch = torch.from_numpy(pixels)[None].to(best_device(), memory_format=torch.channels_last)
        return np.asarray(self._network(batch)[0].softmax(dim=0).cpu().numpy())

    def classify(self, patch: Patch) -> NDArray[np.uint8]:
        """The class of each pixel of a patch that covers a `context` box."""
        classes = decide(self.chances(patch), *(self.card.settings[name] for name in _SETTINGS))
        classes[~patch.valid] = NOT_SURVEYED
        return classes


def decide(chances: NDArray[np.float32], extent: float, peak: float, spot_extent: float) -> NDArray[np.uint8]:
    """Classes from their chances. A doubtful lesion pixel counts as healthy leaf."""
    disease = chances[PixelClass.DISEASED]
    rest = chances.copy()
    rest[PixelClass.HEALTHY] += disease
    rest[PixelClass.DISEASED] = 0
    classes = rest.argmax(axis=0).astype(np.uint8)
    lesions = ndimage.binary_dilation(disease > peak, np.ones((3, 3)), _PEAK_REACH_PX, mask=disease > extent)
    needed = np.interp(ndimage.uniform_filter(disease, _SURROUND_PX), _SPOT_TO_PATCH, (spot_extent, extent))
    peaks = (disease > peak) & (disease == ndimage.maximum_filter(disease, 3))
    classes[peaks | (lesions & (disease > needed))] = PixelClass.DISEASED
    return np.asarray(classes)
