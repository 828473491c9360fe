"""A small simulated field as an ordinary camera's picture, to put faults on."""

from functools import cache

import numpy as np
from affine import Affine

from phenoscout.raster.grid import Box
from phenoscout.simulation.field import Field
from tests import garden

SIDE_M = 1.28


@cache
def fine_picture(growth=0.6):
    """Gamma-coded (rows, columns, 3) at 1.25 mm, with young spots on most leaves."""
    field = Field(SIDE_M, SIDE_M, growth, "cloud", severity_pct=1, focus_radius_m=100, seed=7)
    return 255 * (field.draw(0, 0, (1024, 1024), 1.25).picture() / 0.4) ** (1 / 2.2)


def picture(times=2, growth=0.6):
    """With pixels this many times as coarse."""
    fine = fine_picture(growth)
    side = len(fine) // times
    return fine.reshape(side, times, side, times, 3).mean(axis=(1, 3)).round().clip(0, 255).astype(np.uint8)


def write(path, colours, pixel_mm=2.5):
    transform = Affine(pixel_mm / 1000, 0, garden.WEST, 0, -pixel_mm / 1000, garden.NORTH)
    return garden.write(path, np.ascontiguousarray(colours.transpose(2, 0, 1)), transform=transform)


def whole(colours):
    return Box(0, 0, *colours.shape[:2])
