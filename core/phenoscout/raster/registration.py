"""Co-registers a mosaic's bands where they are out of register, as those of multi-lens cameras are.

The shift varies over a mosaic, so it is measured in blocks and interpolated between their centres. Blocks
lie on the grid, not on the window that is read, so a pixel is the same in every window.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.raster.grid import Box
from phenoscout.raster.softness import BLUR_TERMS, REACH_PX, deblurring_factor, estimate_blur

Floats = NDArray[np.float32]

MAX_SHIFT_PX = 12
_BLOCK_PX = 128
_BLOCKS_PER_PROBE = 3
"""A probe is a square of this many blocks a side, of which one is checked quickly for a shift.

Most mosaics are in register, and need no more than that.
"""
_MIN_SHIFT_PX = 0.2
"""Shifts smaller than this are left alone.

Moving a band blurs it a little, and the models have learned to bear such shifts.
"""
_MIN_CORRELATION = 0.45
_SURE_CORRELATION = 0.7
_MIN_VALID_SHARE = 0.15
_LANCZOS_REACH_PX = 5
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-4)


class Registration:
    """A registration reads bands and aligns them with the band at index `reference`.

    The function `read` gives the unaligned bands over a box, with NaN in the void.
    """

    def __init__(self, read: Callable[[Box], Floats], reference: int) -> None:
        self._read = read
        self._reference = reference
        self._at_hand: tuple[Box, Floats] | None = None
        self._is_misregistered = lru_cache(1 << 14)(self._probe)
        self._shifts = lru_cache(1 << 14)(self._measure)

    def read(self, box: Box) -> Floats:
        """Read the bands over `box`, in register."""
        rows = _blocks_around(box.top, box.bottom)
        columns = _blocks_around(box.left, box.right)
        values = self._read(box)
        shifts = np.zeros((len(rows), len(columns), len(values), 2 + BLUR_TERMS), np.float32)
        self._at_hand = box, values
        try:
            for row, column in product(rows, columns):
                if self._is_suspect(row, column):
                    shifts[row - rows.start, column - columns.start] = self._shifts(row, column)
        finally:
            self._at_hand = None
        shifted_bands = np.flatnonzero(np.nan_to_num(shifts).any(axis=(0, 1, 3)))
        if not len(shifted_bands):
            return values
        wide = box.padded(MAX_SHIFT_PX + _LANCZOS_REACH_PX)
        source = self._read(wide)
        lattice = Box(rows.start, columns.start, rows.stop, columns.stop)
        for band in shifted_bands:
            across, down, *blur = _interpolated(shifts[:, :, band], lattice, box)
            values[band] = _shifted(source[band], across, down, box.top - wide.top)
            reference = source[self._reference, *box.padded(REACH_PX).within(wide)]
            values[band] *= deblurring_factor(reference, blur)
        return values

    def _is_suspect(self, row: int, column: int) -> bool:
        """Return whether the bands are out of register in one of the probes around a block."""
        around = (
            {(index - 1) // _BLOCKS_PER_PROBE, (index + 1) // _BLOCKS_PER_PROBE} for index in (row, column)
        )
        return any(self._is_misregistered(*probe) for probe in product(*around))

    def _probe(self, row: int, column: int) -> bool:
        """Return whether the bands are out of register in a probe.

        Its middle block is checked, or a corner block if that one is void.
        """
        if min(row, column) < 0:
            return False
        top = row * _BLOCKS_PER_PROBE
        left = column * _BLOCKS_PER_PROBE
        for down, across in ((1, 1), (0, 0), (2, 2), (0, 2), (2, 0)):
            textures = _textures(self._block_values(_block(top + down, left + across)))
            if textures is not None:
                others = np.delete(textures, self._reference, axis=0)
                return not all(_is_in_register(textures[self._reference], other) for other in others)
        return False

    def _block_values(self, block: Box) -> Floats:
        """Return a block from the window that is being read, if that holds it, or else read it."""
        if self._at_hand and block.overlap(self._at_hand[0]) == block:
            box, values = self._at_hand
            return values[:, *block.within(box)].copy()
        return self._read(block)

    def _measure(self, row: int, column: int) -> Floats:
        """Return each band's shift from the reference in a block, across and down, and then its blur.

        NaN means unknown.
        """
        values = self._block_values(_block(row, column).padded(MAX_SHIFT_PX))
        shifts = np.full((len(values), 2 + BLUR_TERMS), np.nan, np.float32)
        textures = _textures(values)
        if textures is None:
            return shifts
        for band, texture in enumerate(textures):
            shifts[band] = 0
            if band == self._reference:
                continue
            shift = estimate_shift(textures[self._reference], texture)
            shifts[band, :2] = shift
            if np.nan_to_num(shift).any():
                shifts[band, 2:] = _blur_after_shift(values[self._reference], values[band], shift)
        return shifts


def estimate_shift(reference: Floats, texture: Floats) -> Floats:
    """Return the shift of `texture` from `reference`, across and down, or NaN if it can't be found.

    It is found to the pixel by cross-correlation, and then refined by ECC (Evangelidis and Psarakis 2008).
    """
    inner = reference[MAX_SHIFT_PX:-MAX_SHIFT_PX, MAX_SHIFT_PX:-MAX_SHIFT_PX]
    scores = cv2.matchTemplate(texture, inner, cv2.TM_CCORR)
    # A band may be bright where the reference is dark, as red is beside near infrared.
    down, across = np.unravel_index(np.abs(scores).argmax(), scores.shape)
    start = np.array([[1, 0, across], [0, 1, down]], np.float32)
    alike = texture * np.sign(scores[down, across])
    try:
        correlation, warp = cv2.findTransformECC(  # type: ignore[call-overload]
            inner, alike, start, cv2.MOTION_TRANSLATION, _ECC_CRITERIA, None, 1
        )
    except cv2.error:
        return np.full(2, np.nan, np.float32)
    shift = np.asarray(warp[:, 2] - MAX_SHIFT_PX, np.float32)
    if not (correlation >= _MIN_CORRELATION and np.abs(shift).max() < MAX_SHIFT_PX):
        return np.full(2, np.nan, np.float32)
    return shift if np.hypot(*shift) >= _MIN_SHIFT_PX else 0 * shift


def _blur_after_shift(reference: Floats, band: Floats, shift: Floats) -> Floats:
    """Estimate the blur of a band once it is aligned. Both planes have a margin of `MAX_SHIFT_PX`."""
    across, down = (np.full((_BLOCK_PX, _BLOCK_PX), side) for side in shift)
    inner = reference[MAX_SHIFT_PX:-MAX_SHIFT_PX, MAX_SHIFT_PX:-MAX_SHIFT_PX]
    return estimate_blur(_shifted(band, across, down, MAX_SHIFT_PX), inner)


def _textures(values: Floats) -> Floats | None:
    """Return the fine detail of each band's logarithm, which all bands share, or None if mostly void."""
    valid = np.asarray(np.isfinite(values).all(axis=0))
    if valid.mean() < _MIN_VALID_SHARE:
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
    """Return whether two textures correlate well, and one Lucas-Kanade step finds next to no shift."""
    norms = float(np.linalg.norm(reference) * np.linalg.norm(texture))
    if not norms:
        return True
    correlation = float(np.vdot(reference, texture)) / norms
    if correlation < _SURE_CORRELATION:
        return False
    gradients = [cv2.Sobel(reference, -1, across, 1 - across, ksize=1, scale=0.5) for across in (0, 1)]
    steps = [np.vdot(gradient, texture) / (np.vdot(gradient, gradient) + 1e-9) for gradient in gradients]
    return bool(np.hypot(*steps) < correlation * _MIN_SHIFT_PX)


def _block(row: int, column: int) -> Box:
    return Box(0, 0, _BLOCK_PX, _BLOCK_PX).moved(row * _BLOCK_PX, column * _BLOCK_PX)


def _blocks_around(start: int, stop: int) -> range:
    """Return the blocks, along one axis, between whose centres the pixels `start` to `stop` lie."""
    return range((start - _BLOCK_PX // 2) // _BLOCK_PX, (stop - 1 - _BLOCK_PX // 2) // _BLOCK_PX + 2)


def _interpolated(shifts: Floats, lattice: Box, box: Box) -> list[Floats]:
    """Interpolate the blocks' shift and blur to each pixel of `box`, ignoring blocks of unknown shift."""
    corner = _block(lattice.top, lattice.left)
    at = box.within(corner)

    def upsampled(plane: NDArray[np.generic]) -> Floats:
        enlarged = cv2.resize(plane.astype(np.float32), None, fx=_BLOCK_PX, fy=_BLOCK_PX)
        return np.asarray(enlarged, np.float32)[at]

    weight = np.maximum(upsampled(np.isfinite(shifts[..., 0])), np.float32(1e-9))
    return [np.divide(upsampled(np.nan_to_num(shifts[..., axis])), weight) for axis in range(2 + BLUR_TERMS)]


def _shifted(band: Floats, across: Floats, down: Floats, margin_px: int) -> Floats:
    """Resample a band, which has a margin of `margin_px`, to undo each pixel's shift.

    The Lanczos kernel keeps the detail. Beside the void, where it can't be used, interpolation is linear.
    """
    rows, columns = (np.arange(side, dtype=np.float32) for side in across.shape)
    # OpenCV works in 32nds of a pixel. Rounded here, a shift is the same wherever the window starts.
    map_x = columns + margin_px + np.rint(32 * across) / 32
    map_y = rows[:, None] + margin_px + np.rint(32 * down) / 32
    moved = np.asarray(cv2.remap(band, map_x, map_y, cv2.INTER_LANCZOS4), np.float32)
    is_void = np.isnan(moved)
    if is_void.any():
        np.copyto(moved, cv2.remap(band, map_x, map_y, cv2.INTER_LINEAR), where=is_void)
    return moved
