"""Makes smooth random texture that depends on position alone, so any window of a field renders alike."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Floats = NDArray[np.float32]

_SIDE = 1024
_FEATURE_PX = 16


@cache
def _noise_table() -> Floats:
    """Return periodic noise of standard deviation 1 with its two derivatives, in one row for each cell."""
    white = np.random.default_rng(0).standard_normal((_SIDE, _SIDE))
    smooth = ndimage.gaussian_filter(white, _FEATURE_PX / 4, mode="wrap")
    smooth /= smooth.std()
    slopes = [(np.roll(smooth, -1, a) - np.roll(smooth, 1, a)) * _FEATURE_PX / 2 for a in (1, 0)]
    return np.stack([smooth, *slopes], axis=-1).reshape(-1, 3).astype(np.float32)


def _table_rows(x: Floats, y: Floats, size: float, seed: int) -> NDArray[np.int32]:
    scale = np.float32(_FEATURE_PX / size)
    column = np.floor(x * scale).astype(np.int32) + seed * 389 % _SIDE
    row = np.floor(y * scale).astype(np.int32) + seed * 677 % (_SIDE - 3)
    return np.asarray((row & (_SIDE - 1)) * _SIDE + (column & (_SIDE - 1)))


def noise(x: Floats, y: Floats, size: float, seed: int) -> Floats:
    """Return noise of mean 0 and standard deviation 1 at these points, with features about `size` across."""
    return np.asarray(_noise_table()[_table_rows(x, y, size, seed), 0])


def bumps(x: Floats, y: Floats, size: float, seed: int) -> tuple[Floats, Floats, Floats]:
    """Return what `noise` does, and its change per `size` along x and along y."""
    found = _noise_table().take(_table_rows(x, y, size, seed), axis=0)
    return found[..., 0], found[..., 1], found[..., 2]
