"""The middle of a photo is opened as a small mosaic, in metres from the photo's centre."""

from pathlib import Path

import numpy as np
from affine import Affine

from phenoscout.cameras.pictures import Centre, Pixels
from phenoscout.ground import LOCAL_METRES
from phenoscout.models.card import Card
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.flight import Rasters
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import PhotoMosaic

MAX_SIDE_M = 4
"""Only this square at a photo's centre is ever measured. Further out, leaves are seen from the side."""
_WHITE_STEP_PX = 16
_NEARLY = 0.95
"""Pixels of over this share of the finest that a model needs are kept, as resampling would only blur them."""


def photo_rasters(path: Path, source_mm: float, card: Card) -> tuple[Rasters, Pixels]:
    """Read a photo with pixels of `source_mm` onto the grid of the pixel model with this card.

    A thin sample of its pixels comes too.
    """
    pixel_mm = card.finest_mm or card.resolution_mm
    if card.finest_mm and source_mm > _NEARLY * card.finest_mm:
        pixel_mm = source_mm
    centre = Centre.read(path, round(1000 * MAX_SIDE_M / source_mm), source_mm / pixel_mm)
    rows, columns = centre.shape
    step_m = pixel_mm / 1000
    transform = Affine(step_m, 0, -step_m * columns / 2, 0, -step_m, step_m * rows / 2)
    grid = Grid(LOCAL_METRES, transform, Box(0, 0, rows, columns))
    return Rasters(
        PhotoMosaic(path.name, centre.part, source_mm), grid, pixel_mm, None, None
    ), centre.thinned(_WHITE_STEP_PX)


def photo_white(pixels: Pixels, card: Card) -> float:
    """Return the white level of a photo's sample, for the model with this card. It is 0 if that is black."""
    samples = pixels.astype(np.float32)
    bands = np.stack([samples[..., VISIBLE.index(band)].ravel() for band in card.bands])
    return card.composite.mosaic_white(bands, linear=False)
