"""Reads a field's boundary as one shape, less the obstacles that are drawn inside it."""

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import AmbiguousInputWarning, LayerError, warn
from phenoscout.ground import Frame, polygons_of
from phenoscout.vector.layers import Features, Source, read_features

_NEARLY_ALL = 0.98
"""This share of a polygon's area counts as all of it.

Outlines that were traced along one another never agree exactly.
"""


def read_boundary(source: Source) -> Features:
    """Read a boundary as one feature, with no columns.

    A polygon inside another is a hole in it, and one inside that is an island.
    """
    features = read_features(source, with_columns=False, parts_apart=True).whole()
    polygons = np.array([polygon for shape in features.shapes for polygon in shape.geoms])
    areas_m2 = shapely.area(Frame(features.crs, polygons).to_metres(polygons))
    depths = _nesting_depths(polygons, source)
    ground = shapely.union_all(polygons[depths == 0])
    for depth in range(1, depths.max() + 1):
        level = shapely.union_all(polygons[depths == depth])
        ground = ground - level if depth % 2 else ground | level
    if depths.any():
        obstacles_m2 = areas_m2[depths == 1].sum()
        if obstacles_m2 > areas_m2[depths == 0].sum() / 2:
            raise LayerError(
                f"Polygons inside others cover over half of {source.path}, so they may be obstacles or parts "
                "of the field. Keep only the outer or the inner ones, and draw obstacles as holes."
            )
        warn(
            f"{source.path} has {(depths == 1).sum():,} polygons inside others, of {obstacles_m2:,.2f} m² in "
            "all. They are taken for obstacles, and left out.",
            AmbiguousInputWarning,
        )
    shapes = np.array([polygons_of(ground)])
    return Features(source, features.crs, shapes, fields={}, rows=[{}], feature_ids=[1])


def read_area(source: Source, crs: pyproj.CRS, other: str) -> shapely.Geometry:
    """Read a boundary's shape in `crs`. `other` is what messages call the data that is in that CRS."""
    return read_boundary(source).to_crs(crs, other).shapes[0]


def _nesting_depths(polygons: NDArray[np.object_], source: Source) -> NDArray[np.int_]:
    """Return how deep each polygon lies within others. A copy of a polygon is not within it."""
    areas = shapely.area(polygons)
    inner, outer = shapely.STRtree(polygons).query(polygons, "intersects")
    is_smaller = areas[inner] < _NEARLY_ALL * areas[outer]
    inner = inner[is_smaller]
    outer = outer[is_smaller]
    share = shapely.area(shapely.intersection(polygons[inner], polygons[outer])) / areas[inner]
    if ((share > 0.5) & (share < _NEARLY_ALL)).any():
        warn(
            f"A polygon of {source.path} lies mostly, but not wholly, inside another. It counts as field. "
            "If it is an obstacle, cut it out of the field.",
            AmbiguousInputWarning,
        )
    is_inside = share >= _NEARLY_ALL
    depths = np.zeros(len(polygons), int)
    nested = zip(inner[is_inside], outer[is_inside], strict=True)
    for small, large in sorted(nested, key=lambda pair: -areas[pair[0]]):
        depths[small] = max(depths[small], depths[large] + 1)
    return depths
