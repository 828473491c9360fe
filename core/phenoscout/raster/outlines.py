"""Polygonises masks and rasterises polygons."""

from collections.abc import Sequence

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features

from phenoscout.ground import polygons_of
from phenoscout.raster.grid import Box
from phenoscout.raster.simplifying import simplified
from phenoscout.raster.tracing import Rings, trace


def outlines(labels: NDArray[np.int32], transform: Affine) -> dict[int, shapely.MultiPolygon]:
    """Return the exact outline of the pixels of each label above 0."""
    if labels.max(initial=0) <= 0:
        return {}
    rings = trace(labels)
    shapes = _on_the_map(rings.only(rings.is_corner), Box(0, 0, *labels.shape), transform)
    return dict(zip(np.unique(rings.labels).tolist(), shapes, strict=True))


def exact_outlines(labels: NDArray[np.int32], box: Box, transform: Affine) -> NDArray[np.object_]:
    """Return the outline of each label above 0, in rising order. `box` is on the grid of `transform`."""
    rings = trace(labels)
    return _on_the_map(rings.only(rings.is_corner), box, transform)


def simple_outlines(
    labels: NDArray[np.int32], box: Box, transform: Affine, untouched: NDArray[np.bool_]
) -> NDArray[np.object_]:
    """Return the same outlines with a quarter of the corners, and nearly their area.

    They don't overlap each other. A pixel that is to stay `untouched` remains wholly inside or outside.
    """
    shapes = _on_the_map(simplified(trace(labels), labels, untouched), box, transform)
    # Two parts of a shape may have come to share a chord.
    for index in np.flatnonzero(~shapely.is_valid(shapes)):
        shapes[index] = polygons_of(shapely.make_valid(shapes[index], method="structure"))
    return shapes


def _on_the_map(rings: Rings, box: Box, transform: Affine) -> NDArray[np.object_]:
    # Counted in whole pixels of the grid, a corner gets the same place from every tile.
    x, y = transform @ (rings.x + box.left, rings.y + box.top)
    return rings.shapes(x, y)


def rasterise_mask(
    geometry: shapely.Geometry, size: tuple[int, int], transform: Affine, *, touched: bool = False
) -> NDArray[np.bool_]:
    """Rasterise `geometry` as a mask of the pixels whose centres lie in it, or of all that are `touched`."""
    if geometry.is_empty:
        return np.zeros(size, bool)
    return np.asarray(features.geometry_mask([geometry], size, transform, all_touched=touched, invert=True))


def rasterise_labels(
    shapes: Sequence[shapely.Geometry], size: tuple[int, int], transform: Affine
) -> NDArray[np.int32]:
    """Rasterise shapes as their numbers, from 1, by pixel centre. Where they overlap, the smaller wins."""
    numbered = sorted(zip(shapes, range(1, len(shapes) + 1), strict=True), key=lambda pair: -pair[0].area)
    return np.asarray(features.rasterize(numbered, size, transform=transform, dtype="int32"))
