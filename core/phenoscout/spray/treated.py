"""Ground that a spray skipped has had a treatment less than the field, and keeps the earlier threshold."""

from collections.abc import Sequence

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.ground import reprojected
from phenoscout.incidence.shares import Indices, Numbers
from phenoscout.layout import clipped
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.layers import Source, read_features

_TREATED_SHARE = 0.8


def earlier_sprays(
    source: Source | None, earlier: SprayMap | None, crs: pyproj.CRS
) -> list[shapely.Geometry]:
    """Return the ground of each earlier spray, from a layer or else from an `earlier` map."""
    if source:
        return list(read_features(source).whole().to_crs(crs, "the field").shapes)
    if earlier is None:
        return []
    shapes = [shapely.from_wkb(text) for text in earlier.record["treated"]]
    return shapes if earlier.crs == crs else [reprojected(shape, earlier.crs, crs) for shape in shapes]


def times_treated(cells: NDArray[np.object_], sprays: Sequence[shapely.Geometry]) -> Indices:
    """Return how many of the sprays covered each cell, or nearly all of it."""
    covered = [
        shapely.area(clipped(cells, spray)) >= _TREATED_SHARE * shapely.area(cells) for spray in sprays
    ]
    return np.asarray(np.sum([np.zeros(len(cells), int), *covered], axis=0))


def cell_thresholds(
    cells_m: NDArray[np.object_], sprays_m: Sequence[shapely.Geometry], thresholds: Sequence[float]
) -> tuple[Numbers, list[str]]:
    """Return each cell's threshold, and a note on those under the field's. Each treatment has its own."""
    levels = np.array(thresholds, float)
    own = levels[times_treated(cells_m, sprays_m)]
    notes = [
        f"{shapely.area(cells_m[own == level]).sum() / 1e4:,.2f} ha were skipped before, and keep the "
        f"threshold of {level:g} %."
        for level in np.unique(own[own != levels[-1]])
    ]
    return own, notes
