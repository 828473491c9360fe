"""Reads the user's ground counts, and finds the cell of each."""

from collections.abc import Sequence

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import TableError, listed, warn
from phenoscout.ground import WGS84, parse_crs, reprojected
from phenoscout.plots.incidence import Numbers, ratio
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.tables import EAST, LONGITUDE, TABLE_SUFFIXES, Table, id_key, read_table

_INCIDENCE = ("counted_pct", "incidence_pct", "incidence", "counted", "di_pct")
_DISEASED, _LEAVES = ("diseased", "diseased_leaves", "n_diseased"), ("leaves", "total", "n_leaves")
_CELL = ("cell_id", "cell")


def counted_incidence(
    source: Source, cell_ids: Sequence[int], shapes: NDArray[np.object_], crs: pyproj.CRS
) -> Numbers:
    """The counted incidence of each cell: the mean of several counts, and NaN with none."""
    if source.path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(source.path, *_INCIDENCE, *_DISEASED)
        # Coordinates come first: unlike cell numbers, they hold for any field and cell size.
        placed = any(any(table.columns[name]) for name in map(table.find, (*LONGITUDE, *EAST)) if name)
        if not placed and (column := table.find(*_CELL)):
            places = {str(number): index for index, number in enumerate(cell_ids)}
            cells = np.array([places.get(id_key(text), -1) for text in table.columns[column]])
        else:
            cells = _cells_at(_points(table, source, crs), shapes)
    else:
        features = read_features(source, "any").to_crs(crs, "the field")
        table = features.as_table()
        cells = _cells_at(shapely.point_on_surface(features.shapes), shapes)
    counted = _incidence(table)
    given = np.isfinite(counted)
    if not (used := given & (cells >= 0)).any():
        raise TableError(
            f"No count in {source.path} lies in a cell of the field. Check its cell ids or coordinates, "
            "or name their CRS with --calibrate-crs."
        )
    if (lost := np.flatnonzero(given & ~used)).size:
        warn(f"These lines of {source.path} lie in no cell: {listed(table.lines[i] for i in lost)}.")
    sums, counts = (np.bincount(cells[used], weights, len(shapes)) for weights in (counted[used], None))
    return ratio(sums.astype(float), counts.astype(float))


def _incidence(table: Table) -> Numbers:
    # A filled-in copy of the prescription also has our own di_pct and n_diseased: they are no counts.
    ours = table.find("seen_di_pct")
    column = table.find(*(_INCIDENCE[:-1] if ours else _INCIDENCE))
    if column and any(table.columns[column]):
        return np.array(table.percentages(column), float)
    if not (column := table.find(*(_DISEASED[:-1] if ours else _DISEASED))):
        raise TableError(f"{table.path} holds no counts. Fill in counted_pct, or diseased and leaves.")
    total = table.require(*(_LEAVES[:-1] if ours else _LEAVES))
    diseased, leaves = (np.array(table.numbers(name, 0, 999), float) for name in (column, total))
    for row in np.flatnonzero(np.isfinite(diseased) & ~(diseased <= leaves)):
        raise table.error(int(row), f"{total} must be at least {column}")
    return ratio(100 * diseased, leaves)


def _points(table: Table, source: Source, crs: pyproj.CRS) -> NDArray[np.object_]:
    if not (found := table.coordinates()):
        raise TableError(f"{table.path} must say where each count is: by cell_id, lon and lat, or x and y.")
    places, in_degrees = found
    system = parse_crs(source.crs) if source.crs else WGS84 if in_degrees else crs
    if system != crs and crs.is_engineering:
        raise source.misplaced("the field")
    points = shapely.points(places)
    return np.asarray(points if system == crs else reprojected(points, system, crs))


def _cells_at(points: NDArray[np.object_], shapes: NDArray[np.object_]) -> NDArray[np.int_]:
    cells = np.full(len(points), -1)
    placed = np.flatnonzero(shapely.is_valid(points))
    point, cell = shapely.STRtree(shapes).query(points[placed], "intersects")
    cells[placed[point]] = cell
    return cells
