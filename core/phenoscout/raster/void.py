"""Finds a raster's void: the nodata pixels, declared or not, that show no ground."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.raster.grid import Box

SPECK_PX = 5
"""A black or white patch that is narrower than this is a shadow or a glint, and not void."""
_SAMPLES_AN_EDGE = 7
_WHITES = {"uint8": (255,), "uint16": (65535,), "float32": (1, 255, 65535), "float64": (1, 255, 65535)}


def marked_void(stored: NDArray[np.generic], nodata: Sequence[float | None]) -> NDArray[np.bool_]:
    """Return the mask of the pixels that NaN or a band's nodata value marks as void."""
    is_float = stored.dtype.kind == "f"
    void = np.asarray(~np.isfinite(stored).all(axis=0)) if is_float else np.zeros(stored.shape[1:], bool)
    if len(stored) > 1 and set(nodata) == {None}:
        nodata = [0] * len(stored)  # Many exports have a black margin and don't say so.
    marks = np.array(
        [plane == value for plane, value in zip(stored, nodata, strict=True) if value is not None]
    )
    if not marks.any():
        return void
    if set(nodata) - {None, 0, 255, 65535}:
        return np.asarray(void | marks.any(axis=0))
    # These are colours too. Only all bands together mark the void, and a speck is a glint or a shadow.
    return np.asarray(void | without_specks(np.asarray(marks.all(axis=0))))


def without_specks(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Remove the specks from a mask, by a morphological opening."""
    square = np.ones((SPECK_PX,) * 2)
    return np.asarray(cv2.morphologyEx(marks.astype(np.uint8), cv2.MORPH_OPEN, square)).view(bool)


def edge_samples(box: Box) -> Iterator[Box]:
    """Yield small squares along the edges of `box`, corners included, where a margin would show."""
    if min(box.shape) >= SPECK_PX:
        tops, lefts = (
            np.linspace(0, side - SPECK_PX, _SAMPLES_AN_EDGE, dtype=int).tolist() for side in box.shape
        )
        for top in tops:
            is_outer_row = top in (0, tops[-1])
            for left in lefts if is_outer_row else (0, lefts[-1]):
                yield Box(top, left, top + SPECK_PX, left + SPECK_PX)


def is_white(stored: NDArray[np.generic]) -> bool:
    """Return whether all the values are one and the same full-scale white, such as 255 in uint8."""
    return any((stored == white).all() for white in _WHITES.get(stored.dtype.name, ()))
