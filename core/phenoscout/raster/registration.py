"""Lays a mosaic's bands on each other where they are apart, as those of multi-lens cameras are.

The shift varies over a mosaic, so it is measured in blocks and interpolated between their centres.
Blocks lie on the grid, not on the window that is read, so a pixel is the same in every window.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.raster.grid import Box
from phenoscout.raster.softness import REACH_PX, TERMS, sharpening, softness_of

Floats = NDArray[np.float32]

MOST_SHIFT_PX = 12
_BLOCK_PX = 128
_BLOCKS_PER_PROBE = 3
"""Most mosaics are in register. A quick look at one block of every three by three tells."""
_LEAST_SHIFT_PX = 0.2
"""Moving a band blurs it a little, and the models have learned to bear smaller shifts."""
_LEAST_CORRELATION = 0.45
_SURE_CORRELATION = 0.7
_LEAST_VALID_SHARE = 0.15
_LANCZOS_REACH_PX = 5
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-4)


class Registration:
    """`read` gives the bands over a box, with NaN in the void. They are laid on the band `reference`."""

    def __init__(self, read: Callable[[Box], Floats], reference: int) -> None:
        self._read = read
        self._reference = reference
        self._is_apart = lru_cache(1 << 14)(self._probe)
        self._shifts = lru_cache(1 << 14)(self._measure)

    def read(self, box: Box) -> Floats:
        """The bands over `box`, in register."""
        rows, columns = (_blocks_around(start, stop) for start, stop in zip(box[:2], box[2:], strict=True))
        if not any(self._is_suspect(*block) for block in product(rows, columns)):
            return self._read(box)
        wide = box.padded(MOST_SHIFT_PX + _LANCZOS_REACH_PX)
        source = self._read(wide)
        values = source[:, *box.within(wide)].copy()
        shifts = np.zeros((len(rows), len(columns), len(source), 2 + TERMS), np.float32)
        for row, column in product(rows, columns):
            if self._is_suspect(row, column):
                shifts[row - rows.start, column - columns.start] = self._shifts(row, column)
        lattice = Box(rows.start, columns.start, rows.stop, columns.stop)
        for band in np.flatnonzero(np.nan_to_num(shifts).any(axis=(0, 1, 3))):
            across, down, *softness = _interpolated(shifts[:, :, band], lattice, box)
            values[band] = _moved(source[band], across, down, box.top - wide.top)
            values[band] *= sharpening(source[self._reference, *box.padded(REACH_PX).within(wide)], softness)
        return values

    def _is_suspect(self, row: int, column: int) -> bool:
        """Whether the bands are apart in one of the probes around a block."""
        around = (
            {(index - 1) // _BLOCKS_PER_PROBE, (index + 1) // _BLOCKS_PER_PROBE} for index in (row, column)
        )
        return any(self._is_apart(*probe) for probe in product(*around))

    def _probe(self, row: int, column: int) -> bool:
        """Its middle block is looked at, or another if that one is void."""
        top = row * _BLOCKS_PER_PROBE
        left = column * _BLOCKS_PER_PROBE
        for down, across in ((1, 1), (0, 0), (2, 2), (0, 2), (2, 0)) if min(row, column) >= 0 else ():
            if (textures := _textures(self._read(_block(top + down, left + across)))) is not None:
                others = np.delete(textures, self._reference, axis=0)
                return not all(_is_in_register(textures[self._reference], other) for other in others)
        return False

    def _measure(self, row: int, column: int) -> Floats:
        """Each band's shift from the reference, across and down, and then its softness. NaN is unknown."""
        values = self._read(_block(row, column).padded(MOST_SHIFT_PX))
        shifts = np.full((len(values), 2 + TERMS), np.nan, np.float32)
        if (textures := _textures(values)) is not None:
            for band, texture in enumerate(textures):
                shifts[band] = 0
                if band != self._reference:
                    shifts[band, :2] = shift = shift_of(textures[self._reference], texture)
                    if np.nan_to_num(shift).any():
                        shifts[band, 2:] = _softness_once_moved(values[self._reference], values[band], shift)
        return shifts


def shift_of(reference: Floats, texture: Floats) -> Floats:
    """Across and down, to the pixel by correlation and then finer by ECC (Evangelidis and Psarakis 2008)."""
    inner = reference[MOST_SHIFT_PX:-MOST_SHIFT_PX, MOST_SHIFT_PX:-MOST_SHIFT_PX]
    likeness = cv2.matchTemplate(texture, inner, cv2.TM_CCORR)
    # A band may be bright where the reference is dark, as red is beside near infrared.
    down, across = np.unravel_index(np.abs(likeness).argmax(), likeness.shape)
    start = np.array([[1, 0, across], [0, 1, down]], np.float32)
    alike = texture * np.sign(likeness[down, across])
    try:
        correlation, move = cv2.findTransformECC(inner, alike, start, cv2.MOTION_TRANSLATION, _STOP, None, 1)  # type: ignore[call-overload]
    except cv2.error:
        return np.full(2, np.nan, np.float32)
    shift = np.asarray(move[:, 2] - MOST_SHIFT_PX, np.float32)
    if not (correlation >= _LEAST_CORRELATION and np.abs(shift).max() < MOST_SHIFT_PX):
        return np.full(2, np.nan, np.float32)
    return shift if np.hypot(*shift) >= _LEAST_SHIFT_PX else 0 * shift


def _softness_once_moved(reference: Floats, band: Floats, shift: Floats) -> Floats:
    """Both have a margin around their block."""
    across, down = (np.full((_BLOCK_PX, _BLOCK_PX), side) for side in shift)
    inner = reference[MOST_SHIFT_PX:-MOST_SHIFT_PX, MOST_SHIFT_PX:-MOST_SHIFT_PX]
    return softness_of(_moved(band, across, down, MOST_SHIFT_PX), inner)


def _textures(values: Floats) -> Floats | None:
    """The fine detail of each band's logarithm, which all bands share. None in the void."""
    valid = np.asarray(np.isfinite(values).all(axis=0))
    if valid.mean() < _LEAST_VALID_SHARE:
        return None
    inside = cv2.erode(valid.view(np.uint8), np.ones((9, 9), np.uint8))
    textures = np.empty_like(values)
    for texture, band in zip(textures, np.where(valid, np.maximum(values, 0), 0), strict=True):
        logarithm = cv2.GaussianBlur(np.log(band + np.float32(0.1 * band.mean() + 1e-12)), (5, 5), 0.7)
        detail = (logarithm - cv2.blur(logarithm, (5, 5))) * inside
        # A few strong edges must not decide: at a leaf's edge, red rises where green falls.
        texture[:] = np.tanh(detail / (2 * np.abs(detail).mean() + 1e-6))
    return textures


def _is_in_register(reference: Floats, texture: Floats) -> bool:
    """The two are alike, and one step of Lucas and Kanade's method finds next to no shift."""
    spread = float(np.linalg.norm(reference) * np.linalg.norm(texture))
    if not spread:
        return True
    if (correlation := float(np.vdot(reference, texture)) / spread) < _SURE_CORRELATION:
        return False
    slopes = [cv2.Sobel(reference, -1, across, 1 - across, ksize=1, scale=0.5) for across in (0, 1)]
    steps = [np.vdot(slope, texture) / (np.vdot(slope, slope) + 1e-9) for slope in slopes]
    return bool(np.hypot(*steps) < correlation * _LEAST_SHIFT_PX)


def _block(row: int, column: int) -> Box:
    return Box(0, 0, _BLOCK_PX, _BLOCK_PX).moved(row * _BLOCK_PX, column * _BLOCK_PX)


def _blocks_around(start: int, stop: int) -> range:
    """Along one axis, the blocks between whose centres these pixels lie."""
    return range((start - _BLOCK_PX // 2) // _BLOCK_PX, (stop - 1 - _BLOCK_PX // 2) // _BLOCK_PX + 2)


def _interpolated(shifts: Floats, lattice: Box, box: Box) -> list[Floats]:
    """The blocks' measures for each pixel of `box`. Blocks whose shift is unknown have no say."""
    corner = _block(lattice.top, lattice.left)
    at = box.within(corner)

    def spread(plane: NDArray[np.generic]) -> Floats:
        return np.asarray(cv2.resize(plane.astype(np.float32), None, fx=_BLOCK_PX, fy=_BLOCK_PX), np.float32)[
            at
        ]

    weight = np.maximum(spread(np.isfinite(shifts[..., 0])), np.float32(1e-9))
    return [np.divide(spread(np.nan_to_num(shifts[..., axis])), weight) for axis in range(2 + TERMS)]


def _moved(band: Floats, across: Floats, down: Floats, margin_px: int) -> Floats:
    """Lanczos's kernel keeps the detail. Beside the void, where it can't be used, a smaller one does."""
    rows, columns = (np.arange(side, dtype=np.float32) for side in across.shape)
    # OpenCV works in 32nds of a pixel. Rounded here, a shift is the same wherever the window starts.
    places = (
        columns + margin_px + np.rint(32 * across) / 32,
        rows[:, None] + margin_px + np.rint(32 * down) / 32,
    )
    moved = np.asarray(cv2.remap(band, *places, cv2.INTER_LANCZOS4), np.float32)
    if (is_void := np.isnan(moved)).any():
        np.copyto(moved, cv2.remap(band, *places, cv2.INTER_LINEAR), where=is_void)
    return moved
