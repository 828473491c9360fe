"""Sets the exposure from the crop nearby, so that a road, a margin or a cloud's shadow changes nothing."""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CROP_LEVEL = 0.45
"""The exposure brings the green band of lit leaves to this level."""
REACH_CELLS = 3
"""No cell further away than this many cells bears on a pixel's exposure."""

_CELL_MM = 80
_SMOOTHING = np.array([1, 2, 3, 2, 1], np.float32) / 9
_FALLBACK_SHARE = 0.001
"""Where less of the ground than this is crop, the exposure stays near that of the whole mosaic."""


def cell_px(pixel_mm: float) -> int:
    """Return the side of the square cells in which the crop's brightness is measured. It is even."""
    return 2 * max(round(_CELL_MM / pixel_mm / 2), 1)


def greenness(colours: Floats) -> Floats:
    """Score each pixel from 0 for soil to 1 for crop, by its excess green.

    `colours` is gamma-coded red, green and blue, of shape (3, ...).
    """
    red, green, blue = colours
    excess = (2 * green - red - blue) / (red + green + blue + np.float32(1e-9))
    return np.asarray(np.clip((excess - 0.06) / 0.08, 0, 1), np.float32)


def crop_level(colours: Floats) -> float | None:
    """Return the mean green of the crop, or None if there is next to no crop.

    Pixels are weighted by their brightness.
    """
    weights = greenness(colours) * colours[1]
    if not weights.sum() > _FALLBACK_SHARE * colours[1].sum():
        return None
    return float((weights * colours[1]).sum() / weights.sum())


def exposure_gains(sample: Floats, side_px: int) -> Floats:
    """Return, for each pixel, the factor that brings the crop around it to `CROP_LEVEL`.

    `sample` (3, rows, columns) has the colours of every second row and column. It must start on a corner of
    the cells, which are `side_px` wide, and hold whole ones.
    """
    rows, columns = (2 * side for side in sample.shape[1:])
    weights = greenness(sample) * sample[1]

    def nearby(values: Floats) -> Floats:
        cells = cv2.resize(values, (columns // side_px, rows // side_px), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.sepFilter2D(cells, -1, _SMOOTHING, _SMOOTHING, borderType=cv2.BORDER_CONSTANT))

    fallback = np.float32(_FALLBACK_SHARE * CROP_LEVEL)
    levels = (nearby(weights * sample[1]) + fallback * CROP_LEVEL) / (nearby(weights) + fallback)
    return np.asarray(cv2.resize(CROP_LEVEL / levels, (columns, rows), interpolation=cv2.INTER_LINEAR))
