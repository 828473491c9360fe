"""What PLS-DA and the SVM know of a pixel: bands, indices, shading and heights (Barreto et al. 2023)."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.models.card import Card
from phenoscout.raster.grid import Box
from phenoscout.raster.indices import Plane, index, indices_for
from phenoscout.raster.mosaic import Patch

FEATURES = ("bands", "indices", "shading", "dsm")
"""A card's settings hold a 1 under each name that the model uses."""
_CONTEXT_PX = 16
_NEAR_PX = 5
_AROUND_PX = 21
_DARK = 0.02
"""Added to brightness in quotients, so that noise in deep shade doesn't pass for colour."""


def feature_context(box: Box) -> Box:
    """The box to read so that the features in `box` don't depend on where it was cut."""
    return box.padded(_CONTEXT_PX)


def pixel_features(patch: Patch, card: Card) -> NDArray[np.float32]:
    """Features (rows, columns, count), NaN where unknown. Their order is part of the model format."""
    bands = dict(zip(card.bands, patch.pixels, strict=True))
    planes = []
    brightness = patch.pixels.mean(axis=0) + np.float32(_DARK)
    if card.settings.get("bands"):
        planes += [*patch.pixels, *(patch.pixels / brightness)]
    if card.settings.get("indices"):
        planes += [index(name, bands) for name in indices_for(bands)]
    if card.settings.get("shading"):
        light = np.where(patch.valid, np.log(brightness), np.nan)
        planes += [light, light - _mean(light, _NEAR_PX), light - _mean(light, _AROUND_PX)]
    if card.needs_dsm:
        assert patch.heights_px is not None
        heights = patch.heights_px.astype(float)
        slope = np.arctan(np.hypot(*np.gradient(_mean(heights, 3))))
        planes += [slope, np.arcsinh(heights - _mean(heights, _AROUND_PX))]
    return np.stack(planes, axis=-1, dtype=np.float32)


def _mean(plane: Plane, side_px: int) -> Plane:
    """Over the known pixels of a square."""
    known = np.isfinite(plane)
    total, share = (ndimage.uniform_filter(part, side_px, float) for part in (np.nan_to_num(plane), known))
    return np.asarray(total / np.where(known, share, np.nan))
