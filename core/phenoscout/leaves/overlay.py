"""An overlay is a small JPEG of measured ground, with the leaves' outlines and their lesions drawn on."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from phenoscout.classes import CLASS_COLOURS, PixelClass
from phenoscout.leaves.measuring import LeafRows
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import PhotoMosaic

_LONGEST_PX = 1100
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 72, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_HEALTHY_OUTLINE = (255, 255, 255)
_DISEASED_OUTLINE = (255, 200, 0)
_RING_PX = 10


def overlay_jpeg(photo: PhotoMosaic, grid: Grid, boxes: Sequence[Box], rows: LeafRows) -> bytes:
    """Draw these boxes of a photo, and the leaves. A lesion gets a ring, which leaves the spot in view."""
    around = [grid.box_around(shapely.total_bounds(rows.shapes))] if rows.leaves else []
    box = Box.hull(*boxes, *around).clipped(grid.box)
    scale = min(_LONGEST_PX / max(box.shape), 1)
    picture = cv2.resize(photo.colours(*box), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    to_picture = Affine.scale(scale) @ ~grid.transform_of(box)

    def lines(shapes: Sequence[shapely.Geometry]) -> list[NDArray[np.int32]]:
        rings = shapely.get_exterior_ring(shapely.get_parts(np.array(shapes, object)))
        points = np.column_stack(to_picture @ shapely.get_coordinates(rings).T).astype(np.int32)
        return np.split(points, np.cumsum(shapely.get_num_coordinates(rings)))[:-1]

    for is_diseased, colour in ((False, _HEALTHY_OUTLINE), (True, _DISEASED_OUTLINE)):
        own = [shape for shape, fields in rows.leaves if bool(fields["lesions"]) == is_diseased]
        cv2.polylines(picture, lines(own), False, colour)
    spots = np.zeros(picture.shape[:2], np.uint8)
    cv2.polylines(spots, lines([shape for shape, _ in rows.lesions]), False, (1,), _RING_PX)
    rings, _ = cv2.findContours(spots, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, rings, -1, CLASS_COLOURS[PixelClass.DISEASED])
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes()
