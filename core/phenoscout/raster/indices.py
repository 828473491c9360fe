"""Vegetation indices, and the colour rule that tells plant from soil and yellow from green."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

INDICES = {
    "exg": ("red", "green", "blue"),
    "gli": ("red", "green", "blue"),
    "vari": ("red", "green", "blue"),
    "ngrdi": ("red", "green"),
    "ndvi": ("nir", "red"),
    "ndre": ("nir", "rededge"),
    "gndvi": ("nir", "green"),
}
"""The bands that each index needs."""
PLANT_ABOVE = {"exg": 0.1, "ndvi": 0.4}
"""The indices that can tell plant from soil, with the usual threshold of each."""
PURE_MARGIN = 0.1
"""Green mixed with brown soil looks yellowish, so only pixels this far over the threshold are judged."""
_GAMMA = 2.2


def indices_for(roles: Collection[str]) -> list[str]:
    """The indices that these bands allow."""
    return [name for name, needed in INDICES.items() if set(needed) <= set(roles)]


def index(name: str, bands: Mapping[str, Plane]) -> Plane:
    """An index for each pixel, NaN where it has no value."""
    if len(INDICES[name]) == 2 and name != "ngrdi":
        return _contrast(*(bands[role] for role in INDICES[name]))
    red = bands["red"]
    green = bands["green"]
    match name:
        case "exg":  # Woebbecke et al. 1995, on chromatic coordinates
            return _quotient(2 * green - red - bands["blue"], red + green + bands["blue"])
        case "gli":  # Louhaichi et al. 2001
            return _contrast(2 * green, red + bands["blue"])
        case "vari":  # Gitelson et al. 2002; clipped, as its denominator passes through 0
            return _quotient(green - red, green + red - bands["blue"]).clip(-1, 1)
    return _contrast(green, red)  # Tucker 1979


def leafiness(bands: Mapping[str, Plane], by: str, *, linear: bool) -> Plane:
    """High on green or yellow tissue. Reflectance is gamma-coded, so one ExG threshold serves any camera."""
    if by == "exg" and linear:
        bands = {role: bands[role] ** np.float32(1 / _GAMMA) for role in INDICES[by]}
    return index(by, bands)


def _contrast(first: Plane, second: Plane) -> Plane:
    return _quotient(first - second, first + second)


def _quotient(top: Plane, bottom: Plane) -> Plane:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))
