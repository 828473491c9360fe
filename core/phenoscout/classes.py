"""Defines the pixel classes, with the codes that class maps store."""

from enum import IntEnum

NOT_SURVEYED = 255
"""A class map stores this code where a pixel was not surveyed."""


class PixelClass(IntEnum):
    """A pixel shows one of these classes. `OTHER` is neither leaf nor soil, such as straw."""

    SOIL = 0
    HEALTHY = 1
    DISEASED = 2
    OTHER = 3


CLASS_COLOURS = {
    PixelClass.SOIL: (150, 120, 90),
    PixelClass.HEALTHY: (60, 150, 70),
    PixelClass.DISEASED: (230, 30, 160),
    PixelClass.OTHER: (190, 190, 190),
}
"""Each class is drawn in this RGB colour."""
