"""A phone has no network in a field, so the scout's file carries the boundary and a small background."""

from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from phenoscout.ground import polygons_of
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.raster.overview import Overview
from phenoscout.raster.writing import add_picture_to_geopackage
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.styles import rule_style

BOUNDARY = Layer(
    "boundary",
    "MultiPolygon",
    {"part": "str"},
    rule_style(
        [
            ("Field", "\"part\" = 'field'", "255,255,255,255"),
            ("Excluded", "\"part\" = 'excluded'", "0,114,178,255"),
        ],
        hollow_mm=0.6,
    ),
)
_SIDE_PX = 1024
_MARGIN_M = 30
_SQUARE_M = 10
_GREY = (205, 205, 200)
_GREENS = np.array([(150, 185, 130), (140, 176, 120)], np.uint8)


def boundary_rows(spray_map: SprayMap) -> list[Row]:
    """Return the field, and the ground in it that is excluded."""
    ground = spray_map.ground
    parts = {"field": ground.field, "excluded": ground.excluded & ground.field}
    return [(polygons_of(shape), {"part": part}) for part, shape in parts.items() if shape.area]


def add_background(path: Path, spray_map: SprayMap, picture: Overview | None) -> None:
    """Add the raster `background`: the flight's picture, and where there is none a chequer of 10 m."""
    frame = spray_map.frame
    field = spray_map.ground.field
    field_m = frame.to_metres(field)
    west, south, east, north = frame.to_map(
        field_m.envelope.buffer(min(_MARGIN_M, field_m.length / 10))
    ).bounds
    step = max(east - west, north - south) / _SIDE_PX
    shape = (round((north - south) / step), round((east - west) / step))
    transform = Affine(step, 0, west, 0, -step, north)

    corners = shapely.MultiPoint([transform @ corner for corner in ((0, 0), (1, 0), (0, 1))])
    origin, across, down = shapely.get_coordinates(frame.to_metres(corners))
    rows, columns = np.indices(shape)[..., None]
    squares = (origin + columns * (across - origin) + rows * (down - origin)) // _SQUARE_M
    pixels = _GREENS[squares.sum(axis=-1).astype(int) % 2]
    pixels[~rasterise_mask(field, shape, transform)] = _GREY
    if picture:
        height, width = picture.pixels.shape[:2]
        own = np.array([(0, 0), (width, 0), (0, height)], np.float32)
        here = np.array([~transform @ corner.coords[0] for corner in picture.corners.geoms], np.float32)
        warped = cv2.warpAffine(picture.pixels, cv2.getAffineTransform(own - 0.5, here - 0.5), shape[::-1])
        np.copyto(pixels, warped[..., :3], where=warped[..., 3:] == 255)
    add_picture_to_geopackage(path, "background", pixels, transform, spray_map.crs)
