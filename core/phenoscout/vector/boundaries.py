"""Reads a field's boundary as one shape, less the obstacles that are drawn inside it."""

import warnings
from dataclasses import replace

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import AmbiguousInputWarning, LayerError, listed, warn
from phenoscout.ground import Frame, polygons_of, simple_parts
from phenoscout.vector.layers import Features, Source, read_features

_PART_GAP_M = 30
_PLOT_IDS = {"plot", "plot_id", "cell_id"}
_PLOT_M2 = 200
_LARGEST_ON_THE_EDGE = 0.25
"""A polygon of under this share of another, which lies mostly inside it, is an obstacle on its edge."""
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
    depths = _nesting_depths(polygons)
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


def read_field(source: Source, name: str | None) -> Features:
    """Read the boundary of one field: the only one in the layer, or the one with `name` in any column.

    Features are parts of one field if they lie close together, and no name or number tells them apart.
    So are a trial's plots.
    """
    boundary = read_boundary(source)
    # The boundary was warned of already.
    with warnings.catch_warnings(action="ignore"):
        features = read_features(source, parts_apart=True)
    shapes_m = Frame(features.crs, features.shapes).to_metres(features.shapes)
    outer = np.flatnonzero(_nesting_depths(shapes_m) == 0).tolist()
    labels = {row: _labels(features, row) for row in outer}
    telling = [column for column in features.fields if len({labels[row].get(column) for row in outer}) > 1]
    names = listed(dict.fromkeys(str(labels[row].get(telling[0])) for row in outer)) if telling else ""
    if name is not None:
        wanted = name.strip().casefold()
        own = [row for row in outer if wanted in map(str.casefold, labels[row].values())]
        if own:
            shape = polygons_of(boundary.shapes[0] & shapely.union_all(features.shapes[own]))
            return replace(boundary, shapes=np.array([shape]))
        if telling:
            raise LayerError(f"{source.path} has no field called {name}. It has {names}.")
    are_plots = _PLOT_IDS & set(map(str.lower, features.fields)) or shapely.area(shapes_m).max() < _PLOT_M2
    if telling and not are_plots:
        raise LayerError(
            f"{source.path} has several fields: {names}. Choose one with `field_name`. If they are parts of "
            "one, merge them into one feature."
        )
    are_near = len(simple_parts(shapely.union_all(shapely.buffer(shapes_m[outer], _PART_GAP_M / 2)))) == 1
    if not are_near and len({features.feature_ids[row] for row in outer}) > 1:
        raise LayerError(
            f"{source.path} has features that lie over {_PART_GAP_M} m apart, as several fields do. "
            "Keep one, or merge them into one feature."
        )
    return boundary


def _labels(features: Features, row: int) -> dict[str, str]:
    """Return a feature's texts and whole numbers, by column. An area or a length names no field."""
    values = features.rows[row].items()
    return {
        name: str(value).strip() for name, value in values if isinstance(value, str | int) and value != ""
    }


def _nesting_depths(polygons: NDArray[np.object_]) -> NDArray[np.int_]:
    """Return how deep each polygon lies within others. A copy of a polygon is not within it."""
    areas = shapely.area(polygons)
    inner, outer = shapely.STRtree(polygons).query(polygons, "intersects")
    is_smaller = areas[inner] < _NEARLY_ALL * areas[outer]
    inner = inner[is_smaller]
    outer = outer[is_smaller]
    share = shapely.area(shapely.intersection(polygons[inner], polygons[outer])) / areas[inner]
    is_small = areas[inner] < _LARGEST_ON_THE_EDGE * areas[outer]
    is_inside = (share >= _NEARLY_ALL) | ((share > 0.5) & is_small)
    depths = np.zeros(len(polygons), int)
    nested = zip(inner[is_inside], outer[is_inside], strict=True)
    for small, large in sorted(nested, key=lambda pair: -areas[pair[0]]):
        depths[small] = max(depths[small], depths[large] + 1)
    return depths
