"""Between masks and polygons."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features
from shapely.geometry import shape

from phenoscout.ground import polygons_of
from phenoscout.raster.grid import Box


def outlines(labels: NDArray[np.int32], transform: Affine) -> dict[int, shapely.MultiPolygon]:
    """The exact outline of the pixels of each label other than 0."""
    parts = defaultdict(list)
    for geometry, label in features.shapes(labels, labels > 0, transform=transform):
        parts[int(label)].append(shape(geometry))
    return {label: shapely.MultiPolygon(polygons) for label, polygons in parts.items()}


def mask_outlines(masks: Sequence[tuple[NDArray[np.bool_], Box]], transform: Affine) -> NDArray[np.object_]:
    """Like `outlines` for many small masks, none empty, each with its box on the grid of `transform`."""
    rings, polygon_of_ring = [], []
    mask_of_polygon: list[int] = []
    for number, (mask, box) in enumerate(masks):
        # OpenCV traces the centres of pixels. At twice the size, each of those lies by a true corner.
        doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        offset = (2 * box.left + 1, 2 * box.top + 1)
        traced, family = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
        parents = family[0, :, 3].tolist()
        for shell in (index for index, parent in enumerate(parents) if parent < 0):
            own = [
                traced[shell],
                *(ring for ring, parent in zip(traced, parents, strict=True) if parent == shell),
            ]
            rings += own
            polygon_of_ring += [len(mask_of_polygon)] * len(own)
            mask_of_polygon.append(number)
    if not rings:
        return np.zeros(0, object)
    corners = np.concatenate(rings)[:, 0] // 2
    ring_of_corner = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    new = np.append(True, np.diff(corners[:, 0]) | np.diff(corners[:, 1]) | np.diff(ring_of_corner)) != 0
    closed = shapely.linearrings(corners[new], indices=ring_of_corner[new])
    shapes = shapely.multipolygons(shapely.polygons(closed, indices=polygon_of_ring), indices=mask_of_polygon)
    # Where two pixels meet only at a corner, a traced ring touches itself.
    for index in np.flatnonzero(~shapely.is_valid(shapes)):
        shapes[index] = polygons_of(shapely.make_valid(shapes[index], method="structure"))
    return np.asarray(shapely.transform(shapes, lambda x, y: transform @ (x, y), interleaved=False))


def burn(
    geometry: shapely.Geometry, size: tuple[int, int], transform: Affine, *, touched: bool = False
) -> NDArray[np.bool_]:
    """The pixels whose centres lie in `geometry`, or all that are `touched` by it."""
    if geometry.is_empty:
        return np.zeros(size, bool)
    return np.asarray(features.geometry_mask([geometry], size, transform, all_touched=touched, invert=True))


def burn_numbers(
    shapes: Sequence[shapely.Geometry], size: tuple[int, int], transform: Affine
) -> NDArray[np.int32]:
    """The number, from 1, of the shape over each pixel's centre. Of overlapping ones, the smaller."""
    numbered = sorted(zip(shapes, range(1, len(shapes) + 1), strict=True), key=lambda pair: -pair[0].area)
    return np.asarray(features.rasterize(numbered, size, transform=transform, dtype="int32"))
