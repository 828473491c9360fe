"""Computes vegetation indices, and holds the thresholds that tell plant from soil."""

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
"""Each index needs these bands."""
PLANT_ABOVE = {"exg": 0.1, "ndvi": 0.4}
"""These indices can tell plant from soil, each by its usual threshold."""
PURE_MARGIN = 0.1
"""Only pixels this far over the plant threshold are judged to be yellow or green.

Green mixed with brown soil looks yellowish.
"""
_GAMMA = 2.2


def indices_for(roles: Collection[str]) -> list[str]:
    """Return the names of the indices that these bands allow."""
    return [name for name, needed in INDICES.items() if set(needed) <= set(roles)]


def index(name: str, bands: Mapping[str, Plane]) -> Plane:
    """Compute the named index for each pixel, NaN where it has no value."""
    if len(INDICES[name]) == 2 and name != "ngrdi":
        return _normalised_difference(*(bands[role] for role in INDICES[name]))
    red = bands["red"]
    green = bands["green"]
    match name:
        case "exg":  # Woebbecke et al. 1995, on chromatic coordinates
            return _quotient(2 * green - red - bands["blue"], red + green + bands["blue"])
        case "gli":  # Louhaichi et al. 2001
            return _normalised_difference(2 * green, red + bands["blue"])
        case "vari":  # Gitelson et al. 2002; clipped, as its denominator passes through 0
            return _quotient(green - red, green + red - bands["blue"]).clip(-1, 1)
    return _normalised_difference(green, red)  # Tucker 1979


def leafiness(bands: Mapping[str, Plane], by: str, *, linear: bool) -> Plane:
    """Compute the index `by` for telling plant from soil. It is high on green or yellow tissue.

    For ExG, reflectance is gamma-coded first, so that one threshold serves any camera.
    """
    if by == "exg" and linear:
        bands = {role: bands[role] ** np.float32(1 / _GAMMA) for role in INDICES[by]}
    return index(by, bands)


def _normalised_difference(first: Plane, second: Plane) -> Plane:
    return _quotient(first - second, first + second)


def _quotient(numerator: Plane, denominator: Plane) -> Plane:
    """Divide, with NaN where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
