"""The slopes of the leaves' pixels come from a noisy DSM that has cliffs at each leaf's edge."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.grid import Box

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

STEEPEST_DEG = 70.0
"""Slopes are capped here, so that no pixel counts for more than about three times its plan area."""
SMOOTHING_M = 0.005
_MIN_KNOWN = 0.75
_CLIFF = math.tan(math.radians(75))
_FOUR_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Slopes:
    """This holds each pixel's slope, and whether each leaf's `is_known`. If it isn't, its pixels have 0."""

    radians: Floats
    is_known: Mask


def leaf_slopes(dsm: Dsm, leaves: LeafMap, box: Box) -> Slopes:
    """Return the slopes in `box`. A leaf has none if the DSM lacks over a quarter of it, or it is too thin.

    Gradients are taken well inside each leaf, away from cliffs, and are then smoothed and carried out
    to its edge. Smoothing the heights instead would blend the leaf with the ground below it.
    """
    pixel_m = dsm.grid.pixel_sides_m()
    heights_m = dsm.heights_m(box)
    known = np.isfinite(heights_m)
    # The warp smears a cliff over a DSM pixel and a half, and the outline is a pixel or so out.
    smeared_m = max(1.5 * max(dsm.file.grid.pixel_sides_m()), SMOOTHING_M)
    inner = _insides(leaves, known, smeared_m / max(pixel_m) + 1)

    # Smoothing leaves no detail that is finer than its own width, so the rest is done in cells of that size.
    sigma_px = max(SMOOTHING_M / max(pixel_m), 1)
    lattice = _Lattice(box, int(sigma_px + 0.05))
    across = cv2.Sobel(heights_m, -1, 1, 0, ksize=1, scale=0.5 / pixel_m[0])
    down = cv2.Sobel(heights_m, -1, 0, 1, ksize=1, scale=0.5 / pixel_m[1])
    terms = [lattice.means(cv2.copyTo(plane, inner.view(np.uint8))) for plane in (across, down)]
    terms.append(lattice.means(inner.astype(np.float32)))
    trusted = lattice.middles(inner)
    cells = LeafMap(lattice.middles(leaves.labels) * trusted, leaves.count)
    sigma = math.sqrt(sigma_px**2 - (lattice.side**2 - 1) / 12) / lattice.side

    steepness = _smoothed_steepness(terms, trusted, sigma)
    if (cliffs := steepness > _CLIFF).any():
        off_cliffs = trusted & (cv2.dilate(cliffs.view(np.uint8), _FOUR_NEIGHBOURS) == 0)
        trusted = off_cliffs | cells.spread(cells.sums(off_cliffs) == 0)
        steepness = _smoothed_steepness(terms, trusted, sigma)
    is_known = (leaves.sums(known) >= _MIN_KNOWN * leaves.sizes) & (cells.sums(trusted) > 0)
    radians = np.minimum(np.arctan(steepness), math.radians(STEEPEST_DEG)) * cells.spread(is_known)

    # A pixel gets the slope of the nearest trusted cell, or its leaf's mean if that cell is another leaf's.
    nearest = _nearest(trusted)
    carried = leaves.spread((cells.sums(radians) / cells.sums(trusted).clip(1)).astype(np.float32))
    is_own = lattice.pixels(cells.labels.take(nearest)) == leaves.labels
    np.copyto(carried, lattice.pixels(radians.take(nearest)), where=is_own)
    return Slopes(carried, is_known)


class _Lattice:
    """A lattice has the square cells of `side` pixels that cover a box. They lie alike in every box."""

    def __init__(self, box: Box, side: int) -> None:
        whole = box.padded(0, side)
        self.side = side
        self._at = box.within(whole)
        self._rims = [(at.start, length - at.stop) for at, length in zip(self._at, whole.shape, strict=True)]

    def means(self, plane: Any) -> Any:
        scale = 1 / self.side
        return cv2.resize(np.pad(plane, self._rims), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    def middles(self, plane: NDArray[Any]) -> NDArray[Any]:
        middle = np.s_[self.side // 2 :: self.side]
        return np.pad(plane, self._rims)[middle, middle].copy()

    def pixels(self, cells: NDArray[Any]) -> NDArray[Any]:
        enlarged = cv2.resize(cells, None, fx=self.side, fy=self.side, interpolation=cv2.INTER_NEAREST_EXACT)
        return np.asarray(enlarged)[self._at]


def _insides(leaves: LeafMap, known: Mask, margin_px: float) -> Mask:
    """Return the known pixels that lie over `margin_px` within a leaf, or in a thin one, half its depth."""
    labels = leaves.labels
    within = known & (labels > 0)
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        joined = (labels[one] == labels[other]) & known[one] & known[other]
        within[one] &= joined
        within[other] &= joined
    depth_px = cv2.distanceTransform(within.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3) + np.float32(1)
    margins_px = np.minimum(leaves.maxima(depth_px) / 2, margin_px).clip(1)
    return np.asarray(depth_px > leaves.spread(margins_px + 0.01, np.inf))


def _smoothed_steepness(terms: list[Any], trusted: Mask, sigma: float) -> Floats:
    """Return, for each trusted cell, the magnitude of the mean gradient over the trusted ones near it."""
    mask = trusted.view(np.uint8)
    across, down, weight = (
        cv2.GaussianBlur(cv2.copyTo(term, mask), (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        for term in terms
    )
    # OpenCV's own magnitude rounds by where an array lies in memory, so runs would differ.
    return np.asarray(np.sqrt(across * across + down * down) / np.maximum(weight, 1e-9) * trusted, np.float32)


def _nearest(trusted: Mask) -> NDArray[np.intp]:
    """Return the flat index of the trusted cell that is nearest to each cell."""
    # OpenCV numbers the trusted cells in reading order, from 1, and gives each cell its nearest one's number.
    _, numbers = cv2.distanceTransformWithLabels(
        (~trusted).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.append(0, np.flatnonzero(trusted)).take(np.asarray(numbers), mode="clip")
