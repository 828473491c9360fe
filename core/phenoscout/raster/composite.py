"""The three-band picture that the models see (after Barreto et al. 2023, Eq. 1)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

HEADROOM = 2.0
"""Composites go up to this, not 1: a glint clipped in one band takes on the colour of a spot."""
_WHITE_PERCENTILE = 99


@dataclass(frozen=True)
class Composite:
    """(band / V) ** exponent, where V is the largest of the three bands.

    The paper takes V for each pixel, which also removes the shading that parts one leaf from the
    next. `white="mosaic"` takes one V for the whole mosaic and keeps it.
    """

    white: Literal["mosaic", "pixel"] = "mosaic"
    exponent: float = 0.7

    def apply(self, bands: NDArray[np.float32], mosaic_white: float, *, linear: bool) -> NDArray[np.float32]:
        """White becomes 1. Bands that aren't `linear` are gamma-coded already, and only scaled."""
        white = np.maximum(bands.max(axis=0), 1e-12) if self.white == "pixel" else np.float32(mosaic_white)
        scaled = np.maximum(bands / white, 0)
        coded = scaled ** np.float32(self.exponent) if linear else scaled
        return np.asarray(np.minimum(coded, HEADROOM), np.float32)


def white_level(samples: NDArray[np.float32]) -> float:
    """A V for `samples` (bands, pixels) that a few glints or a reference panel can't move."""
    return float(np.percentile(samples.max(axis=0), _WHITE_PERCENTILE))
