"""The slopes of a leaf's pixels come from a noisy DSM that has cliffs at the leaf's edge."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

STEEPEST_DEG = 70.0
"""Slopes are capped here, so that no pixel counts for more than about three times its plan area."""
SMOOTHING_M = 0.005
_MIN_KNOWN = 0.75
_CLIFF = math.tan(math.radians(75))
_FOUR_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def pixel_slopes(
    heights_m: NDArray[np.float32], mask: NDArray[np.bool_], pixel_m: tuple[float, float], dsm_pixel_m: float
) -> NDArray[np.float64] | None:
    """Return the slope in radians of each pixel of `mask`.

    Return None if the DSM lacks over a quarter of them, or if the leaf is too thin to have an inside.

    Gradients are taken well inside the leaf, away from cliffs, and are then smoothed and carried out
    to its edge. Smoothing the heights instead would blend the leaf with the ground below it.
    """
    known = mask & np.isfinite(heights_m)
    step_m = max(pixel_m)
    if np.count_nonzero(known) < _MIN_KNOWN * np.count_nonzero(mask):
        return None
    framed = cv2.copyMakeBorder(known.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    depth_px = cv2.distanceTransform(framed, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
    # The warp smears a cliff over a DSM pixel and a half, and the outline is a pixel or so out.
    margin_px = min(max(1.5 * dsm_pixel_m, SMOOTHING_M) / step_m + 1, float(depth_px.max()) / 2)
    inner = depth_px > max(margin_px, 1) + 0.01
    if not inner.any():
        return None
    terms = cv2.merge([
        cv2.Sobel(heights_m, -1, 1, 0, ksize=1) * np.float32(0.5 / pixel_m[0]),
        cv2.Sobel(heights_m, -1, 0, 1, ksize=1) * np.float32(0.5 / pixel_m[1]),
        np.ones_like(heights_m),
    ])  # fmt: skip
    sigma_px = max(SMOOTHING_M / step_m, 1)
    steepness = _smoothed_steepness(terms, inner, sigma_px)
    if steepness.max() > _CLIFF:
        cliffs = np.zeros(mask.shape, np.uint8)
        cliffs[inner] = steepness > _CLIFF
        off_cliffs = inner & (cv2.dilate(cliffs, _FOUR_NEIGHBOURS) == 0)
        if off_cliffs.any():
            inner = off_cliffs
            steepness = _smoothed_steepness(terms, off_cliffs, sigma_px)
    # OpenCV numbers the trusted pixels in reading order, and gives every pixel its nearest one's number.
    _, nearest = cv2.distanceTransformWithLabels(
        (~inner).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    slopes = np.minimum(np.arctan(steepness).astype(float), math.radians(STEEPEST_DEG))
    return np.asarray(slopes.take(nearest[mask] - 1))


def _smoothed_steepness(
    terms: cv2.typing.MatLike, trusted: NDArray[np.bool_], sigma_px: float
) -> NDArray[np.float32]:
    """Return, for each trusted pixel, the magnitude of the mean gradient over the trusted ones near it."""
    kept = cv2.copyTo(terms, trusted.view(np.uint8))
    sums = cv2.GaussianBlur(kept, (0, 0), sigma_px, borderType=cv2.BORDER_CONSTANT)
    across, down, weight = sums.reshape(-1, 3).compress(trusted.ravel(), axis=0).T
    return np.asarray(np.sqrt(across * across + down * down) / weight)
