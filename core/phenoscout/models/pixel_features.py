"""PLS-DA and the SVM class a pixel by its bands, indices, shading and heights (Barreto et al. 2023)."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.models.card import Card
from phenoscout.raster.grid import Box
from phenoscout.raster.indices import Plane, index, indices_for
from phenoscout.raster.mosaic import Patch

FEATURES = ("bands", "indices", "shading", "dsm")
"""These are the groups of features. A card's settings hold a 1 under each that the model uses."""
_CONTEXT_PX = 16
_NEAR_PX = 5
_AROUND_PX = 21
_DARK = 0.02
"""This is added to brightness in quotients, so that noise in deep shade doesn't pass for colour."""


def feature_context(box: Box) -> Box:
    """Return the box to read so that the features in `box` don't depend on where it was cut."""
    return box.padded(_CONTEXT_PX)


def pixel_features(patch: Patch, card: Card) -> NDArray[np.float32]:
    """Return the features (rows, columns, count), NaN where unknown.

    Their order is part of the model format.
    """
    bands = dict(zip(card.bands, patch.pixels, strict=True))
    planes = []
    brightness = patch.pixels.mean(axis=0) + np.float32(_DARK)
    if card.settings.get("bands"):
        planes += [*patch.pixels, *(patch.pixels / brightness)]
    if card.settings.get("indices"):
        planes += [index(name, bands) for name in indices_for(bands)]
    if card.settings.get("shading"):
        light = np.where(patch.valid, np.log(brightness), np.nan)
        planes += [light, light - _local_mean(light, _NEAR_PX), light - _local_mean(light, _AROUND_PX)]
    if card.needs_dsm:
        if patch.heights_px is None:
            raise ValueError("This model reads heights, and the patch has none.")
        heights = patch.heights_px.astype(float)
        slope = np.arctan(np.hypot(*np.gradient(_local_mean(heights, 3))))
        planes += [slope, np.arcsinh(heights - _local_mean(heights, _AROUND_PX))]
    return np.stack(planes, axis=-1, dtype=np.float32)


def _local_mean(plane: Plane, side_px: int) -> Plane:
    """Return the mean of the known pixels in a square around each pixel, or NaN where it is unknown."""
    known = np.isfinite(plane)
    total = ndimage.uniform_filter(np.nan_to_num(plane), side_px, float)
    share = ndimage.uniform_filter(known, side_px, float)
    return np.asarray(total / np.where(known, share, np.nan))
