"""Resamples between north-up grids of one CRS, with GDAL's result, by two sparse matrix products.

GDAL's warper would add a third to the time of a survey that is resampled (`benchmarks.numerics`).
"""

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from scipy import sparse

from phenoscout.raster.grid import Box

Floats = NDArray[np.float32]

_ALIGNED_PX = 1e-4


def resample(source: Floats, to_source: Affine, shape: tuple[int, int], *, average: bool) -> Floats:
    """Resample bands (n, rows, columns) to a grid of `shape`, whose pixels `to_source` maps onto theirs.

    All bands must be NaN in the same pixels. Bilinear values are void where the pixel under the centre is,
    and averages where all pixels are.
    """
    if (cropped := _crop_if_aligned(source, to_source, shape)) is not None:
        return cropped
    down, rows = _weights(to_source.f, to_source.e, shape[0], source.shape[1], average)
    across, columns = _weights(to_source.c, to_source.a, shape[1], source.shape[2], average)

    def weighted_sum(plane: NDArray[np.generic]) -> Floats:
        return np.asarray((across @ (down @ plane).T).T)

    valid = ~np.isnan(source[0])
    all_valid = valid.all()
    if all_valid:
        weight = np.outer(down.sum(axis=1), across.sum(axis=1))
    else:
        weight = weighted_sum(valid.astype(np.float32))
        source = np.nan_to_num(source)
    if not average:
        weight[rows < 0] = 0
        weight[:, columns < 0] = 0
        if not all_valid:
            weight *= valid[rows][:, columns]
    weight[weight < 1e-5] = np.nan
    return np.stack([weighted_sum(plane) / weight for plane in source])


def _crop_if_aligned(source: Floats, to_source: Affine, shape: tuple[int, int]) -> Floats | None:
    """Return the source cut to the new grid, with NaN beyond it, or None if their pixels don't coincide."""
    left = round(to_source.c)
    top = round(to_source.f)
    box = Box(0, 0, *shape).moved(top, left)
    corners = (*(to_source @ (0, 0)), *(to_source @ shape[::-1]))
    rounded = (left, top, box.right, box.bottom)
    if any(abs(a - b) > _ALIGNED_PX for a, b in zip(corners, rounded, strict=True)):
        return None
    whole = Box(0, 0, *source.shape[1:])
    shared = box.overlap(whole)
    if shared == box:
        return source[:, *box.within(whole)]
    values = np.full((len(source), *shape), np.nan, np.float32)
    if shared:
        values[:, *shared.within(box)] = source[:, *shared.within(whole)]
    return values


def _weights(
    start: float, step: float, count: int, size: int, average: bool
) -> tuple[sparse.csr_array, NDArray[np.int_]]:
    """Return the resampling matrix of one axis, and the source pixel under each new centre, or -1 if none."""
    centres = start + step * (np.arange(count) + 0.5)
    width = abs(step) if average else 1.0
    taps = np.floor(centres - width / 2).astype(int)[:, None] + np.arange(int(np.ceil(width)) + 1)
    # Interpolating linearly is averaging over the width of one source pixel.
    starts = np.maximum(taps, centres[:, None] - width / 2)
    ends = np.minimum(taps + 1, centres[:, None] + width / 2)
    shares = ends - starts
    used = (shares > _ALIGNED_PX) & (taps >= 0) & (taps < size)
    weights = (shares[used] / width).astype(np.float32)
    positions = (np.nonzero(used)[0], taps[used])
    matrix = sparse.csr_array((weights, positions), (count, size))
    under = np.floor(centres + _ALIGNED_PX).astype(int)
    return matrix, np.where((under >= 0) & (under < size), under, -1)
