"""The user's ground counts are read here, and each is placed in its cell."""

import datetime
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import DateWarning, SkippedInputWarning, TableError, listed, warn
from phenoscout.ground import WGS84, parse_crs, reprojected
from phenoscout.plots.incidence import Numbers, ratio
from phenoscout.spray.calibration import USUAL_LEAVES
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.tables import EAST, LONGITUDE, TABLE_SUFFIXES, DateOrder, Table, id_key, read_table

STALE_DAYS = 7
"""More than this many days from the flight, the disease is no longer what the flight saw."""
_INCIDENCE = ("counted_pct", "incidence_pct", "incidence", "counted", "di_pct")
_DISEASED = ("diseased", "diseased_leaves", "n_diseased")
_LEAVES = ("leaves", "total", "n_leaves")
_CELL = ("cell_id", "cell")
_DAY = ("counted_on", "count_date", "date", "day", "datum", "datetime", "timestamp")


@dataclass(frozen=True)
class Counts:
    """These ground counts are to calibrate the flight of `day`."""

    source: Source
    day: datetime.date | None
    date_order: DateOrder | None

    def by_cell(self, shapes: NDArray[np.object_], crs: pyproj.CRS) -> tuple[Numbers, Numbers]:
        """Return each cell's counted incidence, which is NaN with no count, and the leaves behind it.

        The cells are numbered from 1. Of a cell's counts, those nearest to the day of the flight are
        averaged.
        """
        path = self.source.path
        table, cells = _placed(self.source, shapes, crs)
        counted, leaves = _incidence(table)
        given = np.isfinite(counted)
        used = given & (cells >= 0)
        if not used.any():
            raise TableError(
                f"No count in {path} lies in a cell of the field. Check its cell ids or coordinates, "
                "or name their CRS with --calibrate-crs."
            )
        lost = np.flatnonzero(given & ~used)
        if lost.size:
            warn(
                f"These lines of {path} lie in no cell: {listed(table.lines[i] for i in lost)}.",
                SkippedInputWarning,
            )
        days_off = self._days_off(table, used)
        nearest = np.full(len(shapes), STALE_DAYS)
        np.minimum.at(nearest, cells[used], days_off[used])
        used &= days_off == nearest[cells]

        def total(values: Numbers) -> Numbers:
            return np.bincount(cells[used], values[used], len(shapes)).astype(float)

        counts = total(np.ones(len(cells)))
        mean_pct = ratio(total(counted), counts)
        effective_leaves = ratio(counts**2, total(1 / leaves))
        return mean_pct, effective_leaves

    def _days_off(self, table: Table, used: NDArray[np.bool_]) -> NDArray[np.int_]:
        """Return how many days each count is from the flight, which is 0 for one with no date.

        Warn of stale counts, and refuse them if there are no others.
        """
        column = table.find(*_DAY)
        days = table.days(column, self.date_order) if column else []
        stated = sorted({day for day, is_used in zip(days, used, strict=False) if day and is_used})
        if stated and not self.day:
            warn(
                f"The counts are of {listed(stated)}, but the flight has no date to check. Give --date.",
                DateWarning,
            )
        if not (stated and self.day):
            return np.zeros(len(used), int)
        days_off = np.array([abs((day - self.day).days) if day else 0 for day in days])
        stale = used & (days_off > STALE_DAYS)
        if stale.any():
            stale_days = sorted({str(days[row]) for row in np.flatnonzero(stale)})
            problem = (
                f"{table.path} has counts of {listed(stale_days)}, "
                f"over {STALE_DAYS} days from the flight of {self.day}."
            )
            if stale.sum() == used.sum():
                raise TableError(
                    f"{problem} The disease has changed meanwhile, so count again. "
                    f"If the counts are of this flight, correct their column {column}."
                )
            warn(f"{problem} Those {stale.sum()} are left out.", SkippedInputWarning)
        return days_off


def _placed(source: Source, shapes: NDArray[np.object_], crs: pyproj.CRS) -> tuple[Table, NDArray[np.int_]]:
    """Read the counts, and return them with the index of each one's cell, or -1 if it has none."""
    if source.path.suffix.lower() not in TABLE_SUFFIXES:
        features = read_features(source, "any").to_crs(crs, "the field")
        return features.as_table(), _cells_at(shapely.point_on_surface(features.shapes), shapes)
    table = read_table(source.path, *_INCIDENCE, *_DISEASED)
    # Coordinates come first: unlike cell numbers, they hold for any field and cell size.
    placed = any(any(table.columns[name]) for name in map(table.find, (*LONGITUDE, *EAST)) if name)
    if not placed and (column := table.find(*_CELL)):
        places = {str(index + 1): index for index in range(len(shapes))}
        return table, np.array([places.get(id_key(text), -1) for text in table.columns[column]])
    return table, _cells_at(_points(table, source, crs), shapes)


def _incidence(table: Table) -> tuple[Numbers, Numbers]:
    """Return each row's incidence in percent, and the number of leaves that were counted for it."""
    # A filled-in copy of the prescription also has our own di_pct and n_diseased: they are no counts.
    # Our own heading is the last in each list of headings.
    theirs = slice(-1) if table.find("seen_di_pct") else slice(None)
    column = table.find(*_INCIDENCE[theirs])
    if column and any(table.columns[column]):
        counted = np.array(table.numbers(column, 0, 100), float)
        if 0 < np.nan_to_num(counted).max() <= 1:
            raise TableError(
                f"No value of {column} in {table.path} is over 1, so they may be shares of 1. Write them in "
                "percent. If they are in percent, there is too little disease to calibrate on."
            )
        total = table.find(*_LEAVES[theirs])
        stated = table.numbers(total, 0, 1e6) if total and table.holds_numbers(total) else [0] * len(counted)
        return counted, np.array([leaves or USUAL_LEAVES for leaves in stated], float)
    column = table.find(*_DISEASED[theirs])
    if not column:
        raise TableError(f"{table.path} holds no counts. Fill in counted_pct, or diseased and leaves.")
    total = table.require(*_LEAVES[theirs])
    diseased, leaves = (np.array(table.numbers(name, 0, 999), float) for name in (column, total))
    for row in np.flatnonzero(np.isfinite(diseased) & ~(diseased <= leaves)):
        raise table.error(int(row), f"{total} must be at least {column}")
    return ratio(100 * diseased, leaves), np.maximum(leaves, 1)


def _points(table: Table, source: Source, crs: pyproj.CRS) -> NDArray[np.object_]:
    """Return the table's coordinates as points in `crs`."""
    if not (found := table.coordinates()):
        raise TableError(f"{table.path} must say where each count is: by cell_id, lon and lat, or x and y.")
    places, in_degrees = found
    if source.crs:
        system = parse_crs(source.crs)
    elif in_degrees:
        system = WGS84
    else:
        system = crs
    if system != crs and crs.is_engineering:
        raise source.misplaced("the field")
    points = shapely.points(places)
    return np.asarray(points if system == crs else reprojected(points, system, crs))


def _cells_at(points: NDArray[np.object_], shapes: NDArray[np.object_]) -> NDArray[np.int_]:
    """Return the index of the cell that each point lies in, or -1."""
    cells = np.full(len(points), -1)
    placed = np.flatnonzero(shapely.is_valid(points))
    point, cell = shapely.STRtree(shapes).query(points[placed], "intersects")
    cells[placed[point]] = cell
    return cells
