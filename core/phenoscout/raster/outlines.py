"""Polygonises masks and rasterises polygons."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features

from phenoscout.ground import polygons_of
from phenoscout.raster.grid import Box


def outlines(labels: NDArray[np.int32], transform: Affine) -> dict[int, shapely.MultiPolygon]:
    """Return the exact outline of the pixels of each label above 0."""
    traced = sorted(features.shapes(labels, labels > 0, transform=transform), key=itemgetter(1))
    if not traced:
        return {}
    # Shapely builds all the shapes in one call much faster than one by one.
    rings = [ring for polygon, _ in traced for ring in polygon["coordinates"]]
    corners = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2)
    present, polygon_counts = np.unique([int(label) for _, label in traced], return_counts=True)
    corner_counts = [len(ring) for ring in rings]
    ring_counts = [len(polygon["coordinates"]) for polygon, _ in traced]
    offsets = tuple(np.cumsum([0, *counts]) for counts in (corner_counts, ring_counts, polygon_counts))
    shapes = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, corners, offsets)
    return dict(zip(present.tolist(), shapes, strict=True))


def polygonise_masks(
    masks: Sequence[tuple[NDArray[np.bool_], Box]], transform: Affine
) -> NDArray[np.object_]:
    """Return a valid outline on the map for each mask.

    The masks must not be empty or overlap. Each comes with its box on the grid of `transform`.
    """
    if not masks:
        return np.zeros(0, object)
    hull = Box.hull(*(box for _, box in masks))
    labels = np.zeros(hull.shape, np.int32)
    for label, (mask, box) in enumerate(masks, 1):
        labels[box.within(hull)][mask] = label
    # Traced in whole pixels and moved afterwards, a corner gets the same place from every tile.
    by_label = outlines(labels, Affine.translation(hull.left, hull.top))
    shapes = np.array([by_label[label] for label in range(1, len(masks) + 1)], object)
    # Where two pixels meet only at a corner, a ring may touch itself.
    for index in np.flatnonzero(~shapely.is_valid(shapes)):
        shapes[index] = polygons_of(shapely.make_valid(shapes[index], method="structure"))
    return np.asarray(shapely.transform(shapes, lambda x, y: transform @ (x, y), interleaved=False))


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
