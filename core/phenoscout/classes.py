"""The pixel classes, with the codes that class maps store."""

from enum import IntEnum

NOT_SURVEYED = 255


class PixelClass(IntEnum):
    """What a pixel shows. `OTHER` is anything that is neither leaf nor soil, such as straw."""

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
