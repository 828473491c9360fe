"""Makes the three-band picture that the models see (after Barreto et al. 2023, Eq. 1)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from phenoscout.raster.exposure import CROP_LEVEL, Floats, crop_level

HEADROOM = 2.0
"""Composites are clipped at this value.

At 1, a glint clipped in one band would take on the colour of a spot.
"""
_WHITE_PERCENTILE = 99

White = Literal["mosaic", "pixel", "crop"]


@dataclass(frozen=True)
class Composite:
    """A composite scales each band to (band / V) ** exponent, where V is the white level.

    The paper takes the largest of each pixel's three bands for V (`white="pixel"`), which also removes the
    shading that parts one leaf from the next. `white="mosaic"` takes one V for the whole mosaic and keeps
    the shading. `white="crop"` takes V from the green leaves nearby, and needs the bands red, green and
    blue.
    """

    white: White = "mosaic"
    exponent: float = 0.7

    def mosaic_white(self, samples: NDArray[np.float32], *, linear: bool) -> float:
        """Return the white level V of a whole mosaic, from `samples` (bands, pixels) of it."""
        exponent = self.exponent if linear else 1
        brightest = white_level(samples)
        if self.white == "crop" and brightest > 0:
            # As shares of the brightest, counts and reflectances of one scene give the very same level.
            shares = np.maximum(samples, 0) / np.float32(brightest)
            if level := crop_level(np.power(shares, exponent, dtype=np.float32)):
                return float(brightest * (level / CROP_LEVEL) ** (1 / exponent))
        return brightest

    def apply(self, bands: Floats, mosaic_white: float, *, linear: bool, gains: Floats | float = 1) -> Floats:
        """Return the composite of `bands`, in which white is 1. `gains` make V follow the crop."""
        coded = self.coded(bands, mosaic_white, linear=linear)
        coded *= gains
        return np.minimum(coded, HEADROOM, out=coded)

    def coded(self, bands: Floats, mosaic_white: float, *, linear: bool) -> Floats:
        """Return (band / V) ** exponent. Bands that aren't `linear` are coded already, and only scaled."""
        white = np.maximum(bands.max(axis=0), 1e-12) if self.white == "pixel" else np.float32(mosaic_white)
        coded = np.asarray(bands / white, np.float32)
        np.maximum(coded, 0, out=coded)
        if linear:
            coded **= np.float32(self.exponent)
        return coded


def white_level(samples: NDArray[np.float32]) -> float:
    """Return a white level for `samples` (bands, pixels). A few glints or a reference panel can't move it."""
    return float(np.percentile(samples.max(axis=0), _WHITE_PERCENTILE))
