"""The field is cut into cells, and the ground that must never be sprayed is taken out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import (
    AmbiguousInputWarning,
    LayerError,
    SettingError,
    SkippedInputWarning,
    require_range,
    warn,
)
from phenoscout.ground import polygons_of, simple_parts
from phenoscout.layout import SLIVER_M2, Layout, clipped, square_cells
from phenoscout.vector.boundaries import read_area
from phenoscout.vector.layers import Source, read_features

_FAR_M = 2000
_ARC_STEPS = 16


@dataclass(frozen=True)
class Cells:
    """These are a field's cells, each with an `open` part that may be sprayed and an `excluded` one.

    All shapes are in the metres of the layout's frame.
    """

    layout: Layout
    field: shapely.Geometry
    open: NDArray[np.object_]
    excluded: NDArray[np.object_]


def cut_cells(
    field: Source,
    crs: pyproj.CRS,
    cell_m: float,
    direction_deg: float | None,
    exclude: Sequence[Source],
    exclude_buffer_m: float,
) -> Cells:
    """Cut the field into cells, and take the exclusions out of them.

    Exclusions don't change the cells' numbers.
    """
    require_range("--exclude-buffer", exclude_buffer_m, 0, 1000)
    if exclude_buffer_m and not exclude:
        raise SettingError("--exclude-buffer needs a layer to keep away from. Give --exclude.")
    boundary = read_area(field, crs, "the leaves")
    layout = square_cells(boundary, crs, cell_m, direction_deg)
    outline = layout.frame.to_metres(boundary)
    zones = []
    for source in exclude:
        features = read_features(source, "any", with_columns=False).whole()
        shapes = layout.frame.to_metres(features.to_crs(crs, "the field").shapes)
        parts = simple_parts(shapes[shapely.dwithin(shapes, outline, _FAR_M)])
        if not len(parts):
            raise source.misplaced("the field")
        if not exclude_buffer_m and not shapely.area(parts).all():
            raise LayerError(
                f"{source.path} has lines or points, which have no width. Give one with --exclude-buffer."
            )
        if shapely.is_closed(parts).any():
            warn(
                f"{source.path} has closed lines, and the ground inside them is sprayed. Draw ponds as "
                "polygons.",
                AmbiguousInputWarning,
            )
        # A buffer's arcs are chords: widen it so that they, too, keep the full distance.
        reach_m = exclude_buffer_m / np.cos(np.pi / 4 / _ARC_STEPS)
        zones.append(shapely.union_all(shapely.buffer(parts, reach_m, quad_segs=_ARC_STEPS)))
        if not zones[-1].intersects(outline):
            warn(
                f"Nothing in {source.path} reaches into the field, so it excludes no ground.",
                SkippedInputWarning,
            )
    zone = shapely.union_all(zones)
    excluded = clipped(layout.shapes, zone)
    open_parts = layout.shapes.copy()
    for index in np.flatnonzero(shapely.area(excluded)):
        rest = polygons_of(layout.shapes[index] - zone)
        open_parts[index] = rest if rest.area > SLIVER_M2 else shapely.Polygon()
    return Cells(layout, outline, open_parts, excluded)
