"""Gives photographed leaves other colours and other light, so that their look tells nothing."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.simulation.texture import Floats, noise
from recipes.scene import Photo, Scene, one_of

_REDDEST_GREEN = 1.03
"""A leaf that is recoloured gets no more red than this for its green, or it would be a dead one."""
_SKY = np.array([0.9, 0.9, 1.1], np.float32)


def some_colour(crops: Sequence[Sequence[Photo]], rng: np.random.Generator) -> Floats:
    """Often that of the reddest of a few leaves: few are red, and those are all sick."""
    photos = one_of(crops, rng)
    colours = [one_of(photos, rng).leaf_colour for _ in range(4 if rng.random() < 0.3 else 1)]
    return max(colours, key=lambda colour: colour[0] / colour[1])


def recolour(scene: Scene, photo: Photo, wanted: Floats, rng: np.random.Generator) -> None:
    """Give a scene of `photo` the colour that is `wanted` for its leaf."""
    wanted = np.minimum(wanted, [_REDDEST_GREEN * wanted[1], 1, 1]).astype(np.float32)
    if rng.random() < 0.6:
        scene.picture[:] *= np.minimum(wanted / photo.leaf_colour, 3)
    else:
        level = wanted[1] / photo.leaf_colour[1]
        np.maximum(level * (scene.picture - photo.leaf_colour) + wanted, 0, out=scene.picture)


def shade(leaf: Scene, level: float, rng: np.random.Generator) -> None:
    """Light a leaf unevenly, as one that is curled, and at times with a sheen."""
    y, x = np.ogrid[: len(leaf.classes), : leaf.classes.shape[1]]
    side_px = max(leaf.classes.shape)
    coarse = noise(x, y, side_px * rng.uniform(0.5, 1.3), int(rng.integers(1 << 16)))
    waves = np.asarray(cv2.blur(coarse, (side_px // 10 + 1,) * 2), np.float32)[..., None]
    leaf.picture[:] *= np.float32(level) * (1 + np.float32(rng.uniform(0, 0.22)) * waves).clip(0.3)
    if rng.random() < 0.25:
        leaf.picture[:] += np.float32(rng.uniform(0, 0.1)) * (waves + 0.5).clip(0) * _SKY


def blur_background(scene: Scene, rng: np.random.Generator) -> None:
    """A long lens blurs all but the leaf, and sunlit ground or sky may be much brighter than it."""
    leaf = softened(scene.leaf_ids > 0, 3)
    sigma_px = len(leaf) * rng.uniform(0.004, 0.025)
    around = cv2.GaussianBlur(np.dstack([scene.picture * (1 - leaf), 1 - leaf]), (0, 0), sigma_px)
    background = around[..., :3] / (around[..., 3:] + 1e-4) * np.float32(rng.uniform(0.7, 1.8))
    scene.picture[:] += (1 - leaf) * (np.minimum(background, 1.1) - scene.picture)


def add_sunshine(scene: Scene, rng: np.random.Generator) -> None:
    """The outlined beet was photographed under cloud. This gives it hard shadows, and glints."""
    y, x = np.indices(scene.classes.shape, np.float32) / np.float32(scene.fine)
    seed = int(rng.integers(1 << 16))
    plant = scene.classes > 0
    offset = np.column_stack([np.eye(2), rng.normal(0, 9 * scene.fine, 2)])
    beside = cv2.warpAffine(plant.view(np.uint8), offset, plant.shape[::-1]) > 0
    dappled = noise(x, y, rng.uniform(12, 30), seed) + 0.25 * noise(x, y, 4, seed) > rng.uniform(0.4, 1.2)
    shaded = beside & (~plant | dappled)
    green = scene.picture[..., 1]
    glints = plant & ~shaded & (green * (1 + 0.15 * noise(x, y, 2.5, seed)) > np.percentile(green[plant], 95))
    scene.picture[:] *= 1 - np.float32(rng.uniform(0.45, 0.8)) * softened(shaded, scene.fine)
    scene.picture[:] += (
        softened(glints, scene.fine) * np.array([0.8, 0.75, 1], np.float32) * rng.uniform(0, 0.5)
    )


def softened(mask: NDArray[np.bool_], width_px: float) -> Floats:
    """The mask as shares (rows, columns, 1), with a soft edge."""
    side = int(width_px) | 1
    return np.asarray(cv2.blur(mask.astype(np.float32), (side, side)), np.float32)[..., None]
