"""SAM outlines the leaf that each field photograph was taken of. The outlines are model-labelled."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.models.sam import Sam
from recipes.cutouts import read_photo

Mask = NDArray[np.bool_]

_ACROSS = 3
"""SAM looks at a sheet of this many photographs a side, which takes it as long as one alone."""
_PLACES = ((0.5, 0.5), (0.5, 0.65), (0.5, 0.35), (0.35, 0.5), (0.65, 0.5))
"""SAM is pointed at these places of a photograph in turn, until it finds a leaf."""
_AREA_SHARES = (0.06, 0.85)
_LEAST_SCORE = 0.7
_LEAST_SOLIDITY = 0.87
_LEAST_GREEN = 0.35


def main_leaves(paths: Sequence[Path], cache: Path) -> list[Mask]:
    """Return the mask of the main leaf in each of these photographs, which are squares of one size.

    A mask is empty where SAM found no whole leaf. The masks are kept in `cache`, so SAM runs once.
    """
    if not cache.exists():
        np.savez_compressed(cache, np.array(list(_outlines(paths))))
    with np.load(cache) as stored:
        return list(stored["arr_0"])


def _outlines(paths: Sequence[Path]) -> Iterator[Mask]:
    sam = Sam()
    for first in range(0, len(paths), _ACROSS**2):
        photos = [read_photo(path) for path in paths[first : first + _ACROSS**2]]
        side = len(photos[0])
        corners = list(product(range(0, _ACROSS * side, side), repeat=2))[: len(photos)]
        sheet = np.zeros((_ACROSS * side, _ACROSS * side, 3), np.uint8)
        for (top, left), photo in zip(corners, photos, strict=True):
            sheet[top : top + side, left : left + side] = photo
        sam.look_at(sheet)
        for (top, left), photo in zip(corners, photos, strict=True):
            yield _main_leaf(sam, photo, top, left)


def _main_leaf(sam: Sam, photo: NDArray[np.uint8], top: int, left: int) -> Mask:
    """Return SAM's best mask of a whole leaf in the photograph that lies at this corner of its sheet."""
    side = len(photo)
    for x, y in _PLACES:
        leaves = []
        for mask, score in sam.masks((left + x * side, top + y * side)):
            own = mask[top : top + side, left : left + side]
            if score > _LEAST_SCORE and own.sum() > 0.98 * mask.sum() and _is_leaf(photo, own):
                leaves.append((score, own))
        if leaves:
            return max(leaves, key=lambda leaf: leaf[0])[1]
    return np.zeros((side, side), bool)


def _is_leaf(photo: NDArray[np.uint8], mask: Mask) -> bool:
    """Return whether a mask has a leaf's size, a plain shape, and some green."""
    if not _AREA_SHARES[0] < mask.mean() < _AREA_SHARES[1]:
        return False
    hull = cv2.convexHull(np.argwhere(mask).astype(np.int32))
    red, green, blue = photo[mask].T
    is_green = (green > red) & (green > blue)
    return bool(mask.sum() > _LEAST_SOLIDITY * cv2.contourArea(hull) and is_green.mean() > _LEAST_GREEN)
