"""The slope of a leaf's pixels, from a noisy DSM that has cliffs at the leaf's edge."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

STEEPEST_DEG = 70.0
"""Slopes are capped here, so that no pixel counts for more than about three times its plan area."""
SMOOTHING_M = 0.005
_LEAST_KNOWN = 0.75
_CLIFF_DEG = 75.0


def pixel_slopes(
    heights_m: NDArray[np.float32], mask: NDArray[np.bool_], pixel_m: tuple[float, float], dsm_pixel_m: float
) -> NDArray[np.float64] | None:
    """Slope in radians for each pixel of `mask`, or None if the DSM lacks over a quarter of them.

    Gradients are taken well inside the leaf, away from cliffs, and are then smoothed and carried out
    to its edge. Smoothing the heights instead would blend the leaf with the ground below it.
    """
    known = mask & np.isfinite(heights_m)
    if known.sum() < _LEAST_KNOWN * mask.sum():
        return None
    spacing = pixel_m[::-1]
    depth_m = ndimage.distance_transform_edt(np.pad(known, 1), spacing)[1:-1, 1:-1]
    # The warp smears a cliff over a DSM pixel and a half, and the outline is a pixel or so out.
    margin_m = min(max(1.5 * dsm_pixel_m, SMOOTHING_M) + max(pixel_m), depth_m.max() / 2)
    inner = depth_m > max(margin_m, 1.01 * max(pixel_m))
    if not inner.any():
        return None
    gradients = np.array(np.gradient(np.where(known, heights_m, 0).astype(np.float64), *spacing))
    sigma = [max(SMOOTHING_M / step, 1) for step in spacing]
    steepness = _smoothed_steepness(gradients, inner, sigma)
    cliffs = inner & (steepness > np.tan(np.radians(_CLIFF_DEG)))
    if cliffs.any() and (calm := inner & ~ndimage.binary_dilation(cliffs)).any():
        steepness = _smoothed_steepness(gradients, calm, sigma)
    return np.asarray(np.minimum(np.arctan(steepness[mask]), np.radians(STEEPEST_DEG)))


def _smoothed_steepness(
    gradients: NDArray[np.float64], trusted: NDArray[np.bool_], sigma: list[float]
) -> NDArray[np.float64]:
    """The size of the mean gradient over nearby trusted pixels. Others take the nearest trusted value."""
    weight = ndimage.gaussian_filter(trusted.astype(float), sigma, mode="constant")
    sums = [ndimage.gaussian_filter(gradient * trusted, sigma, mode="constant") for gradient in gradients]
    nearest = tuple(ndimage.distance_transform_edt(~trusted, return_distances=False, return_indices=True))
    return np.asarray(np.hypot(*sums)[nearest] / weight[nearest])
