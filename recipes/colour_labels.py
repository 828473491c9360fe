"""Model-labels photographs by their colours: beet on soil, and the lesions of single leaves."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import PixelClass
from phenoscout.models.sam import largest_component
from recipes.scene import DOUBTFUL

_BLACK = 22
_STALK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))
"""A morphological opening by this disc removes a leaf's stalk, and keeps its blade."""
_SMALLEST_LESION_PX = 5
_SURROUNDINGS_PX = 61
_LESION_EXCESS = (0.11, 0.2)
"""A lesion is this much redder than its surroundings: the less on a leaf that has only faint ones."""
_GREENEST_LESION = 0.17
"""A lesion's own redness counts from this far below that of grey."""


def green_of(photo: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return the mask of the plants on brown soil, with the glints and ribs that their green encloses."""
    red, green, blue = ndimage.gaussian_filter(photo.astype(np.float32), (0.5, 0.5, 0)).transpose(2, 0, 1)
    plant = (green > 0.98 * red + 1) & (green > 1.08 * blue + 2)
    holes, count = ndimage.label(~plant)
    numbers = np.arange(count + 1)
    is_small = np.bincount(holes.ravel()) < 60
    is_brown = ndimage.mean(red - 1.12 * green, holes, numbers) > 0
    return np.asarray(plant | (is_small & ~is_brown)[holes])


def leaf_on_black(photo: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return the mask of the leaf with its stalk, less the outermost pixels, which are part black."""
    lit = ndimage.binary_opening(photo.max(axis=2) > _BLACK)
    return np.asarray(ndimage.binary_erosion(ndimage.binary_fill_holes(largest_component(lit))))


def is_one_whole_leaf(inside: NDArray[np.bool_]) -> bool:
    """Return whether a mask shows one whole leaf.

    Some photographs show a cluster of leaves, or have kept their background.
    """
    on_edge = np.count_nonzero(inside) - np.count_nonzero(inside[3:-3, 3:-3])
    blade = cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_OPEN, _STALK)
    hull = cv2.convexHull(np.argwhere(blade).astype(np.int32))
    return bool(on_edge < 60 and blade.sum() > 0.76 * cv2.contourArea(hull))


def spot_classes(photo: NDArray[np.uint8], *, sick: bool) -> NDArray[np.uint8]:
    """Return each pixel's class: 0 off the leaf, and on it healthy, diseased or `DOUBTFUL`.

    A lesion is redder than it is green.
    """
    inside = leaf_on_black(photo)
    classes = inside.astype(np.uint8)
    # The cut-outs have lost some dark lesions and holes, which are black.
    classes[inside & (photo.max(axis=2) <= _BLACK)] = DOUBTFUL
    if not sick:
        return classes
    red, green, _ = ndimage.gaussian_filter(photo.astype(np.float32), (0.6, 0.6, 0)).transpose(2, 0, 1)
    redness = np.log((red + 8) / (green + 8))
    blade = cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_OPEN, _STALK).view(bool)
    usual = min(float(np.percentile(redness[blade], 35)), -0.12)
    sure = blade & (redness > max(0.0, usual + 0.18))
    near = ndimage.binary_dilation(sure, iterations=2)
    lesions, _ = ndimage.label(near & blade & (redness > (usual + 0.2) / 2))
    is_large = np.bincount(lesions.ravel()) >= _SMALLEST_LESION_PX
    classes[inside & (redness > 0.35 * usual)] = DOUBTFUL
    in_large_lesion = ndimage.binary_fill_holes((lesions > 0) & is_large[lesions])
    classes[in_large_lesion & (redness > usual)] = PixelClass.DISEASED
    return classes


def field_classes(photo: NDArray[np.uint8], inside: NDArray[np.bool_], *, sick: bool) -> NDArray[np.uint8]:
    """Return the class of each pixel of the leaf under `inside`, and 0 off it.

    Field leaves differ in colour, and from sun to shade. So a lesion is redder than the tissue around it.
    Whatever else stands out on a sick leaf, as a yellow halo does, is `DOUBTFUL`.
    """
    classes = inside.astype(np.uint8)
    if not sick:
        return classes
    red, green, _ = ndimage.gaussian_filter(photo.astype(np.float32), (0.7, 0.7, 0)).transpose(2, 0, 1)
    redness = np.log((red + 8) / (green + 8))
    excess = _over_surroundings(redness, inside)
    darkness = -_over_surroundings(np.log(green + 8), inside)
    # The rim may hold some of the ground.
    core = ndimage.binary_erosion(inside, iterations=3)
    strength = np.where(core, np.minimum(excess, redness + _GREENEST_LESION), 0)
    needed = np.clip(0.7 * strength.max(), *_LESION_EXCESS)
    parts, _ = ndimage.label(strength > 0.7 * needed)
    is_lesion = np.isin(parts, parts[strength > needed])
    classes[inside & ((excess > 0.05) | (redness > -0.02) | (darkness > 0.35))] = DOUBTFUL
    classes[ndimage.binary_fill_holes(is_lesion)] = PixelClass.DISEASED
    return classes


def _over_surroundings(values: NDArray[np.float32], inside: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Return how far each value, a logarithm, lies above the median of the leaf around it."""
    usual = np.median(values[inside])
    levels = (128 + 128 * np.where(inside, values - usual, 0)).clip(0, 255).astype(np.uint8)
    around = (cv2.medianBlur(levels, _SURROUNDINGS_PX).astype(np.float32) - 128) / 128
    return np.asarray(values - usual - around, np.float32)
