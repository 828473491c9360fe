"""Defines a labelled scene to train on, and takes random pictures of it as a model would see them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.raster.composite import HEADROOM
from phenoscout.raster.exposure import CROP_LEVEL, cell_px, crop_level, exposure_gains
from phenoscout.simulation.camera import Camera, resized
from phenoscout.simulation.texture import Floats

UNLABELLED = -1
"""This leaf number marks plants whose leaves are not outlined. They are neither leaves nor background."""
DOUBTFUL = 4
"""This class marks leaf tissue that may be healthy or diseased."""


@dataclass(frozen=True)
class Scene:
    """A scene is a picture with each pixel's leaf number (0 for none) and class.

    The picture (rows, columns, 3) is gamma-coded, with white at 1. It is meant to be seen with pixels of
    `pixel_mm`, each of which averages `fine` by `fine` of its own.
    """

    picture: Floats
    leaf_ids: NDArray[np.int32]
    classes: NDArray[np.uint8]
    pixel_mm: float
    fine: float

    def window(self, side_px: int, zoom: float, rng: np.random.Generator) -> "Scene":
        """Return a square that is to be seen as `side_px` pixels, turned and mirrored at random.

        It is the better of two draws, by its amount of leaf and lesion.
        """
        span = min(round(side_px * self.fine / zoom), *self.classes.shape)
        step = max(int(self.fine), 1)
        corners = rng.integers(np.array(self.classes.shape) - span + 1, size=(2, 2)) // step * step
        # Modulo 3, a healthy or doubtful pixel counts once, a diseased one twice, and the rest not at all.
        at = max(
            (np.s_[top : top + span, left : left + span] for top, left in corners),
            key=lambda at: int((self.classes[at][::4, ::4] % 3).sum()),
        )
        turns = int(rng.integers(4))
        mirror = int(rng.choice([1, -1]))

        def posed(plane: NDArray[Any]) -> NDArray[Any]:
            return np.ascontiguousarray(np.rot90(plane[at], turns)[::mirror])

        fine = span / side_px
        pixel_mm = self.pixel_mm * fine / self.fine
        return Scene(posed(self.picture), posed(self.leaf_ids), posed(self.classes), pixel_mm, fine)

    def composite(self, rng: np.random.Generator) -> Floats:
        """Return the square scene (3, rows, columns) through a random camera, exposed for the crop."""
        side_px = round(len(self.picture) / self.fine)
        picture = resized(self.picture, (side_px, side_px), cv2.INTER_AREA)
        picture = Camera.random(rng).photograph(_toned(picture, rng), rng)
        if rng.random() < 0.6:
            picture = np.rint(255 * np.minimum(picture, 1)) / 255
        planes = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32)
        planes *= _gain_to(planes, CROP_LEVEL * 2 ** rng.normal(0, 0.3))
        cell = cell_px(self.pixel_mm)
        padding = -side_px % cell
        whole_cells = np.pad(planes, [(0, 0), (0, padding), (0, padding)])
        planes *= exposure_gains(whole_cells, cell)[:side_px, :side_px] * np.float32(2 ** rng.normal(0, 0.15))
        return np.minimum(planes, HEADROOM)


def _toned(picture: Floats, rng: np.random.Generator) -> Floats:
    """Give a picture a random tone curve, saturation and tint, and about the usual exposure."""
    gamma = np.float32(rng.uniform(0.82, 1.25))
    tint = rng.lognormal(0, 0.035, 3).astype(np.float32)
    picture = picture**gamma * tint
    saturation = rng.lognormal(0, 0.16)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    picture = np.maximum(cv2.transform(picture, mixing), 0)
    planes = picture[::3, ::3].transpose(2, 0, 1)
    # A bright bench beside dark leaves may be burnt out, but no camera burns out soil by much.
    largest_gain = 1.1 / (float(np.median(planes.max(axis=0))) + 1e-6)
    gain = min(_gain_to(planes, rng.uniform(0.4, 0.6)), largest_gain)
    return np.asarray(picture * np.float32(gain))


def _gain_to(planes: Floats, level: float) -> float:
    """Return the gain that brings the crop's brightness to `level`, or 1 if no crop shows."""
    return level / (crop_level(planes) or level)
