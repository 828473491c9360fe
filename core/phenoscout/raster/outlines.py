"""Between masks and polygons."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features
from shapely.geometry import shape


def outlines(labels: NDArray[np.int32], transform: Affine) -> dict[int, shapely.MultiPolygon]:
    """The exact outline of the pixels of each label other than 0."""
    parts = defaultdict(list)
    for geometry, label in features.shapes(labels, labels > 0, transform=transform):
        parts[int(label)].append(shape(geometry))
    return {label: shapely.MultiPolygon(polygons) for label, polygons in parts.items()}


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
