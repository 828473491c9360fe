"""True ground distances in any CRS."""

import numpy as np
import pyproj

from phenoscout.errors import GeoreferenceError

LOCAL_METRES = pyproj.CRS(
    'LOCAL_CS["Local metres",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
)
"""For pictures that have a scale but no place on Earth."""


def parse_crs(text: str) -> pyproj.CRS:
    """A CRS from an authority code, WKT or a PROJ string."""
    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError as error:
        raise GeoreferenceError(f"'{text}' is not a known CRS. Give a code such as EPSG:32632.") from error


def is_on_earth(crs: pyproj.CRS, x: float, y: float) -> bool:
    """False for coordinates that the CRS can't hold, such as metres declared as degrees."""
    if crs.geodetic_crs is None:
        return True
    longitude, latitude = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(x, y)
    return bool(abs(longitude) <= 360 and abs(latitude) <= 90)


def metres_per_unit(crs: pyproj.CRS, x: float, y: float) -> np.ndarray:
    """The ground steps (east, north) of one map unit along x and along y, as columns, near a point."""
    unit = crs.axis_info[0].unit_conversion_factor
    geodetic, ellipsoid = crs.geodetic_crs, crs.get_geod()
    if geodetic is None or ellipsoid is None:
        return np.eye(2) * unit
    step = 1e-5 if crs.is_geographic else 1 / unit
    to_angles = pyproj.Transformer.from_crs(crs, geodetic, always_xy=True)
    degrees = np.degrees(geodetic.axis_info[0].unit_conversion_factor)
    longitudes, latitudes = np.multiply(to_angles.transform([x, x + step, x], [y, y, y + step]), degrees)
    bearing, _, metres = ellipsoid.inv(longitudes[[0, 0]], latitudes[[0, 0]], longitudes[1:], latitudes[1:])
    return np.asarray(np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]) * metres / step)
