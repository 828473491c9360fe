"""Resampling between north-up grids of one CRS: GDAL's result, as two sparse matrix products.

GDAL's warper would add a sixth to the time of a survey that is resampled (`benchmarks.numerics`).
"""

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from scipy import sparse

from phenoscout.raster.grid import Box

Floats = NDArray[np.float32]

_ALIGNED_PX = 1e-4


def resample(source: Floats, to_source: Affine, shape: tuple[int, int], *, average: bool) -> Floats:
    """Bands (n, rows, columns) with one void of NaN, on a grid whose pixels `to_source` maps onto theirs.

    Bilinear values are void where the pixel under the centre is, and averages where all pixels are.
    """
    if (whole_pixels := _whole_pixels(source, to_source, shape)) is not None:
        return whole_pixels
    (down, rows), (across, columns) = (
        _weights(start, step, count, size, average)
        for start, step, count, size in zip(
            (to_source.f, to_source.c), (to_source.e, to_source.a), shape, source.shape[1:], strict=True
        )
    )

    def spread(plane: NDArray[np.generic]) -> Floats:
        return np.asarray((across @ (down @ plane).T).T)

    valid = ~np.isnan(source[0])
    if whole := valid.all():
        weight = np.outer(down.sum(axis=1), across.sum(axis=1))
    else:
        weight = spread(valid.astype(np.float32))
        source = np.nan_to_num(source)
    if not average:
        weight[rows < 0] = 0
        weight[:, columns < 0] = 0
        if not whole:
            weight *= valid[rows][:, columns]
    weight[weight < 1e-5] = np.nan
    return np.stack([spread(plane) / weight for plane in source])


def _whole_pixels(source: Floats, to_source: Affine, shape: tuple[int, int]) -> Floats | None:
    """If the two grids have the same pixels, those of the source, with NaN beyond it."""
    left = round(to_source.c)
    top = round(to_source.f)
    box = Box(0, 0, *shape).moved(top, left)
    corners = (*(to_source @ (0, 0)), *(to_source @ shape[::-1]))
    if any(
        abs(a - b) > _ALIGNED_PX for a, b in zip(corners, (left, top, box.right, box.bottom), strict=True)
    ):
        return None
    whole = Box(0, 0, *source.shape[1:])
    if (shared := box.overlap(whole)) == box:
        return source[:, *box.within(whole)]
    values = np.full((len(source), *shape), np.nan, np.float32)
    if shared:
        values[:, *shared.within(box)] = source[:, *shared.within(whole)]
    return values


def _weights(
    start: float, step: float, count: int, size: int, average: bool
) -> tuple[sparse.csr_array, NDArray[np.int_]]:
    """Along one axis: each source pixel's share in each new one, and the one under its centre or -1."""
    centres = start + step * (np.arange(count) + 0.5)
    width = abs(step) if average else 1.0
    taps = np.floor(centres - width / 2).astype(int)[:, None] + np.arange(int(np.ceil(width)) + 1)
    # Interpolating linearly is averaging over the width of one source pixel.
    shares = np.minimum(taps + 1, centres[:, None] + width / 2) - np.maximum(
        taps, centres[:, None] - width / 2
    )
    used = (shares > _ALIGNED_PX) & (taps >= 0) & (taps < size)
    matrix = sparse.csr_array(
        ((shares[used] / width).astype(np.float32), (np.nonzero(used)[0], taps[used])), (count, size)
    )
    under = np.floor(centres + _ALIGNED_PX).astype(int)
    return matrix, np.where((under >= 0) & (under < size), under, -1)
