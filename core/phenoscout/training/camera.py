"""Random cameras: what exposure, white balance, tone curve, optics and noise do to a scene."""

import numpy as np
from PIL import Image
from scipy import ndimage

from phenoscout.raster.composite import white_level
from phenoscout.simulation.texture import Floats


def shrink(planes: Floats, size: tuple[int, int]) -> Floats:
    """`planes` (bands, rows, columns) averaged onto `size` (columns, rows)."""
    return np.array([Image.fromarray(plane).resize(size, Image.Resampling.BOX) for plane in planes])


def photograph(
    reflectance: Floats, rng: np.random.Generator, *, colour_spread: float = 1.0, ceiling: float = 1.0
) -> Floats:
    """A composite (3, rows, columns) of `reflectance` (rows, columns, 3), as some camera might give it."""
    picture = np.maximum(reflectance, 0).transpose(2, 0, 1)
    picture = picture * rng.lognormal(0, 0.09 * colour_spread, (3, 1, 1)).astype(np.float32)
    # A mosaic's white level is set by ground outside the picture too, which is often brighter.
    white = white_level(picture.reshape(3, -1)[:, ::7]) * 2 ** rng.uniform(-0.5, 1.0)
    picture = np.minimum((picture / white) ** np.float32(rng.uniform(0.45, 0.78)), ceiling)
    grey = picture.mean(axis=0)
    picture = grey + (picture - grey) * np.float32(rng.lognormal(0, 0.16 * colour_spread))
    if rng.random() < 0.6:
        soft = ndimage.gaussian_filter(picture, (0, *[rng.uniform(0.4, 0.9)] * 2))
        picture += (soft - picture) * np.float32(rng.uniform(-0.8, 1))
    picture += rng.standard_normal(picture.shape, np.float32) * np.float32(rng.uniform(0, 0.014))
    return np.ascontiguousarray(np.clip(picture, 0, ceiling), np.float32)
