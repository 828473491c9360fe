"""Reads a table that has coordinates as a layer of points."""

import numpy as np
import shapely

from phenoscout.errors import GeoreferenceError, TableError
from phenoscout.ground import WGS84, parse_crs
from phenoscout.vector.layers import Features, Source
from phenoscout.vector.tables import read_table


def read_points(source: Source, *headings: str) -> Features:
    """Read the table that has one of these headings. A row without coordinates gets an empty point."""
    table = read_table(source.path, *headings)
    if not (found := table.coordinates()):
        raise TableError(f"{source.path} must say where each row is: by lon and lat, or x and y.")
    places, in_degrees = found
    if not (source.crs or in_degrees):
        raise GeoreferenceError(
            f"{source.path} has no CRS. Name it, as in `{source.keyword}_crs='EPSG:32632'`."
        )
    points = np.where(np.isfinite(places).all(axis=1), shapely.points(places), np.array([shapely.Point()]))
    rows = [
        dict(zip(table.columns, cells, strict=True)) for cells in zip(*table.columns.values(), strict=True)
    ]
    crs = parse_crs(source.crs) if source.crs else WGS84
    return Features(source, crs, points, dict.fromkeys(table.columns, "str"), rows, table.lines)
