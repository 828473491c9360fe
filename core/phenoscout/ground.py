"""Measures true ground distances in any CRS, and reprojects and tidies shapes."""

from typing import TypeVar

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import GeoreferenceError

ROUNDING_M = 1e-4
LOCAL_METRES = pyproj.CRS(
    'LOCAL_CS["Local metres",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
)
"""This is the CRS of pictures that have a scale but no place on Earth."""
WGS84 = pyproj.CRS("EPSG:4326")
_EARTH_RADIUS_M = 6.371e6
_NUDGE_M = np.array([1e-6, 0.7e-6])

Shapes = TypeVar("Shapes", shapely.Geometry, NDArray[np.object_])


def parse_crs(text: str) -> pyproj.CRS:
    """Parse a CRS from an authority code, WKT or a PROJ string."""
    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError as error:
        raise GeoreferenceError(f"'{text}' is not a known CRS. Give a code such as EPSG:32632.") from error


def is_on_earth(crs: pyproj.CRS, x: float, y: float) -> bool:
    """Return whether the CRS can hold a point. It can't hold metres declared as degrees, for example."""
    if crs.geodetic_crs is None:
        return True
    longitude, latitude = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(x, y)
    return bool(abs(longitude) <= 360 and abs(latitude) <= 90)


def metres_per_unit(crs: pyproj.CRS, x: float, y: float) -> np.ndarray:
    """Return the matrix that turns map units into ground metres near a point.

    Its columns are the steps (east, north) of one map unit along x and along y.
    """
    unit = crs.axis_info[0].unit_conversion_factor
    geodetic = crs.geodetic_crs
    ellipsoid = crs.get_geod()
    if geodetic is None or ellipsoid is None:
        return np.eye(2) * unit
    step = 1e-5 if crs.is_geographic else 1 / unit
    to_angles = pyproj.Transformer.from_crs(crs, geodetic, always_xy=True)
    degrees = np.degrees(geodetic.axis_info[0].unit_conversion_factor)
    longitudes, latitudes = np.multiply(to_angles.transform([x, x + step, x], [y, y, y + step]), degrees)
    bearing, _, metres = ellipsoid.inv(longitudes[[0, 0]], latitudes[[0, 0]], longitudes[1:], latitudes[1:])
    return np.asarray(np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * metres / step)


class Frame:
    """A frame is a local coordinate system in true metres, with its origin in the middle of a field.

    Its y axis runs along a compass bearing, and its x axis to the right of that.
    """

    def __init__(self, crs: pyproj.CRS, around: Shapes, bearing_deg: float = 0.0) -> None:
        self._origin = shapely.total_bounds(around).reshape(2, 2).mean(axis=0)
        cos = np.cos(np.radians(bearing_deg))
        sin = np.sin(np.radians(bearing_deg))
        self._matrix = np.array([[cos, -sin], [sin, cos]]) @ metres_per_unit(crs, *self._origin)

    def to_metres(self, shapes: Shapes) -> Shapes:
        """Convert shapes from map coordinates to the frame's metres."""
        return shapely.transform(shapes, lambda points: (points - self._origin) @ self._matrix.T)  # type: ignore[no-any-return]

    def to_map(self, shapes: Shapes) -> Shapes:
        """Convert shapes from the frame's metres to map coordinates."""
        inverse = np.linalg.inv(self._matrix)
        return shapely.transform(shapes, lambda points: points @ inverse.T + self._origin)  # type: ignore[no-any-return]


def reprojected(shapes: Shapes, source: pyproj.CRS, target: pyproj.CRS) -> Shapes:
    """Return the shapes in another CRS. Points that it can't hold become infinite."""
    convert = pyproj.Transformer.from_crs(source, target, always_xy=True).transform
    return shapely.transform(shapes, convert, interleaved=False)  # type: ignore[no-any-return]


def inner_points(shapes: NDArray[np.object_], crs: pyproj.CRS) -> NDArray[np.object_]:
    """Return a point inside each shape, which decides the plot that a leaf belongs to.

    The point is nudged off round coordinates, where boundaries tend to lie.
    """
    unit_m = crs.axis_info[0].unit_conversion_factor * (_EARTH_RADIUS_M if crs.is_geographic else 1)
    return np.asarray(shapely.transform(shapely.point_on_surface(shapes), lambda xy: xy + _NUDGE_M / unit_m))


def polygons_of(shape: shapely.Geometry) -> shapely.MultiPolygon:
    """Return a shape's polygons, without the lines and points that clipping or repair leaves behind."""
    parts = simple_parts(shape)
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


def polygons_of_each(shapes: NDArray[np.object_]) -> NDArray[np.object_]:
    """Apply `polygons_of` to many shapes. Those that are one polygon already are converted in one call."""
    is_plain = (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON) & (shapely.area(shapes) > 0)
    converted = np.empty(len(shapes), object)
    converted[is_plain] = shapely.multipolygons(shapes[is_plain][:, None])
    for index in np.flatnonzero(~is_plain):
        converted[index] = polygons_of(shapes[index])
    return converted


def simple_parts(shapes: Shapes) -> NDArray[np.object_]:
    """Return the single points, lines and polygons, however deeply the collections are nested."""
    parts = shapely.get_parts(shapes)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return np.asarray(parts)


def dissolved(shapes_m: NDArray[np.object_]) -> shapely.Geometry:
    """Merge cells into zones, without the hairline cracks of rounding, or corners along straight edges."""
    grown = shapely.union_all(shapely.buffer(shapes_m, ROUNDING_M, join_style="mitre"))
    return polygons_of(grown.buffer(-ROUNDING_M, join_style="mitre").simplify(ROUNDING_M))
