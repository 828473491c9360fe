"""Defines a labelled scene to train on, and takes random pictures of it as a model would see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.raster.composite import HEADROOM
from phenoscout.raster.exposure import CROP_LEVEL, cell_px, crop_level, exposure_gains
from phenoscout.simulation.camera import Camera, resized
from phenoscout.simulation.texture import Floats

_T = TypeVar("_T")

UNLABELLED = -1
"""This leaf number marks plants whose leaves are not outlined. They are neither leaves nor background."""
DOUBTFUL = 4
"""This class marks leaf tissue that may be healthy or diseased."""
_COARSEST_MM = 2.8
"""In a coarser scene, spots and decoys keep the size in pixels that they have at this, or none would show."""


@dataclass(frozen=True)
class Photo:
    """A photo is a picture (rows, columns, 3) with its leaf numbers and classes, as in a `Scene`."""

    pixels: NDArray[np.uint8]
    leaf_ids: NDArray[np.int32]
    classes: NDArray[np.uint8]
    pixel_mm: float

    @cached_property
    def is_diseased(self) -> bool:
        """Return whether any of its pixels is labelled as a lesion."""
        return bool((self.classes == PixelClass.DISEASED).any())

    @cached_property
    def leaf_colour(self) -> Floats:
        """Return the mean colour of its leaves, with white at 1."""
        leaf = self.leaf_ids[::2, ::2] != 0
        return np.asarray((self.pixels[::2, ::2][leaf].mean(axis=0) + 1) / 255, np.float32)

    @cached_property
    def halved(self) -> "Photo":
        """Return the photo with pixels that are twice as wide."""
        rows, columns = (side // 2 * 2 for side in self.classes.shape)
        pixels = cv2.resize(
            self.pixels[:rows, :columns], (columns // 2, rows // 2), interpolation=cv2.INTER_AREA
        )
        kept = np.s_[:rows:2, :columns:2]
        return Photo(
            np.asarray(pixels, np.uint8),
            self.leaf_ids[kept].copy(),
            self.classes[kept].copy(),
            2 * self.pixel_mm,
        )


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

    @property
    def px_per_mm(self) -> float:
        """Return how many of the scene's own pixels make a millimetre of a spot or a decoy."""
        return self.fine / min(self.pixel_mm, _COARSEST_MM)

    def healthy_places(self) -> NDArray[np.int_]:
        """Return the row and column of one in sixteen of the pixels of healthy tissue."""
        return 4 * np.argwhere(self.classes[::4, ::4] == PixelClass.HEALTHY)

    def square(self, centre: NDArray[np.int_], reach: int) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        """Return the part of the scene within `reach` pixels of `centre`, and that part of the square."""
        first = centre - reach
        low, high = (corner.clip(0, self.classes.shape) for corner in (first, centre + reach + 1))
        start, stop = (np.maximum(corner - first, 0) for corner in (low, high))
        return np.s_[low[0] : high[0], low[1] : high[1]], np.s_[start[0] : stop[0], start[1] : stop[1]]

    def window(self, side_px: int, zoom: float, rng: np.random.Generator) -> "Scene":
        """Return a copy of a square that is to be seen as `side_px` pixels, turned and mirrored at random.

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
            return np.rot90(plane[at], turns)[::mirror].copy()

        fine = span / side_px
        pixel_mm = self.pixel_mm * fine / self.fine
        return Scene(posed(self.picture), posed(self.leaf_ids), posed(self.classes), pixel_mm, fine)

    def composite(
        self, camera: Camera, rng: np.random.Generator, *, narrow_share: float, softest_px: float
    ) -> Floats:
        """Return the scene (3, rows, columns) in random tones, through a camera, exposed for the crop.

        `narrow_share` of the cameras have narrow bands, as in Barreto et al. (2023), and a blur of up to
        `softest_px`.
        """
        side_px = round(len(self.picture) / self.fine)
        picture = resized(self.picture, (side_px, side_px), cv2.INTER_AREA)
        if rng.random() < narrow_share:
            picture = _in_narrow_bands(picture, rng)
            camera = replace(camera, blur=softest_px * rng.uniform(0.3, 1), haze=0, coarse=1)
        elif rng.random() < 0.05:
            camera = replace(camera, haze=rng.uniform(0.03, 0.2))
        picture = camera.photograph(_toned(picture, rng), rng)
        if rng.random() < 0.6:
            picture = np.rint(255 * np.minimum(picture, 1)) / 255
        planes = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32)
        planes *= _gain_to(planes, CROP_LEVEL * 2 ** rng.normal(0, 0.3))
        cell = cell_px(self.pixel_mm)
        padding = -side_px % cell
        whole_cells = np.pad(planes, [(0, 0), (0, padding), (0, padding)])
        planes *= exposure_gains(whole_cells[:, ::2, ::2], cell)[:side_px, :side_px] * np.float32(
            2 ** rng.normal(0, 0.15)
        )
        return np.minimum(planes, HEADROOM)


def one_of(choices: Sequence[_T], rng: np.random.Generator) -> _T:
    """Return one of the choices at random."""
    return choices[int(rng.integers(len(choices)))]


def _in_narrow_bands(picture: Floats, rng: np.random.Generator) -> Floats:
    """Return a picture as a multispectral camera's stretched composite shows it.

    A narrow red band lies where chlorophyll absorbs most, so leaves are a purer green, and soil is redder.
    """
    red = rng.uniform(0.1, 1.1)
    blue = rng.uniform(-0.2, 0.35)
    mixed = cv2.transform(picture, np.array([[1 + red, -red, 0], [0, 1, 0], [0, blue, 1 - blue]]))
    black = rng.uniform(0, 0.3) * float(picture[::4, ::4, 1].mean())
    stretched = np.maximum(mixed - np.float32(black), 0) ** np.float32(rng.uniform(1, 2.2))
    # The stretch cuts green off first, so the brightest leaves turn yellow or pink.
    white = np.percentile(stretched[::4, ::4, 1], rng.uniform(92, 100)) + 1e-6
    return np.asarray(np.minimum(stretched / white, 1), np.float32)


def _toned(picture: Floats, rng: np.random.Generator) -> Floats:
    """Give a picture a random tone curve, saturation and tint, and about the usual exposure."""
    gamma = np.float32(rng.uniform(0.82, 1.25))
    tint = rng.lognormal(0, 0.035, 3).astype(np.float32)
    if rng.random() < 0.25:
        # A camera that sees nothing but leaves may take their green for white, or add to it.
        tint *= np.array([1, rng.triangular(0.9, 1, 1.65), rng.triangular(0.8, 1, 1.45)], np.float32)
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
