"""A pond may be drawn as a line along its bank, or walked round. Such lines stand for what they enclose."""

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.ground import simple_parts

_WIDEST_GAP_M = 10
"""A line is a ring if its ends are this near, and nearer than a quarter of its length."""
_LARGEST_RING = 0.5
"""A ring that holds more than this share of the field runs round the field itself."""
_LARGEST_MESHES = 0.2
"""Several lines that together enclose more than this share of the field are a net of ditches."""


def enclosed(parts: NDArray[np.object_], reach_m: float, field: shapely.Geometry) -> shapely.Geometry:
    """Return the ground within the lines among `parts`, each widened by `reach_m`. All are in metres."""
    lines = parts[shapely.get_dimensions(parts) == 1]
    if not len(lines):
        return shapely.Polygon()
    chains = [_closed(chain) for chain in simple_parts(shapely.line_merge(shapely.multilinestrings(lines)))]
    rings = [shapely.union_all(shapely.get_parts(shapely.polygonize([shapely.node(c)]))) for c in chains]
    inside = shapely.union_all([ring for ring in rings if _share(ring, field) <= _LARGEST_RING])
    wide = shapely.union_all([inside, *shapely.buffer(lines, reach_m)])
    holes = [shapely.Polygon(hole) for part in simple_parts(wide) for hole in shapely.get_rings(part)[1:]]
    meshes = shapely.union_all([hole for hole in holes if _share(hole, field) <= _LARGEST_RING])
    return inside | meshes if _share(meshes, field) <= _LARGEST_MESHES else inside


def _closed(line: shapely.LineString) -> shapely.LineString:
    gap_m = np.hypot(*np.subtract(line.coords[0], line.coords[-1]))
    is_ring = gap_m <= min(_WIDEST_GAP_M, line.length / 4)
    return shapely.LineString([*line.coords, line.coords[0]]) if is_ring else line


def _share(shape: shapely.Geometry, field: shapely.Geometry) -> float:
    return float((shape & field).area / field.area)
