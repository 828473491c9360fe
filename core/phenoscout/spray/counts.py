"""A scout's counts are placed in their cells, and held against the field and the week of the flight."""

import datetime
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from scipy.special import expit, logit

from phenoscout.crops.crop import Crop
from phenoscout.errors import DateWarning, SkippedInputWarning, TableError, listed, warn
from phenoscout.ground import WGS84, parse_crs, reprojected
from phenoscout.incidence.pattern import Tally
from phenoscout.incidence.shares import Indices, Mask, Numbers, ratio
from phenoscout.spray.count_columns import CELL, DAY, count_headings, find_column, read_counts
from phenoscout.spray.ground import Cells
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.records import describe_file
from phenoscout.vector.tables import EAST, LONGITUDE, TABLE_SUFFIXES, DateOrder, Table, id_key, read_table

STALE_DAYS = 7
"""More than this many days from the flight, the disease is no longer what the flight saw."""


@dataclass(frozen=True)
class CellCounts:
    """These are the counts by cell, with NaN or None where there is none.

    `pct` is the incidence of the disease that the pictures show, and `other_pct` that of the others on the
    other leaves. `files` says where each count came from.
    """

    pct: Numbers
    other_pct: Numbers
    leaves: Numbers
    days: NDArray[np.object_]
    files: NDArray[np.object_]

    @classmethod
    def none(cls, size: int) -> "CellCounts":
        """Return so many cells without a count."""
        return cls(*np.full((3, size), np.nan), *np.full((2, size), None))

    @classmethod
    def gathered(cls, cells: Indices, rows: "CellCounts", size: int) -> "CellCounts":
        """Pool the `rows` that lie in the same one of the `cells`. A row in cell -1 is left out."""
        at = cells[kept := cells >= 0]

        def pooled(pct: Numbers) -> Numbers:
            leaves = rows.leaves[kept] * np.isfinite(pct[kept])
            diseased = np.bincount(at, np.nan_to_num(pct[kept] * leaves), size).astype(float)
            return ratio(diseased, np.bincount(at, leaves, size).astype(float)).round(9)

        days, files = np.full((2, size), None)
        days[at] = rows.days[kept]
        files[at] = rows.files[kept]
        leaves = np.bincount(at, rows.leaves[kept], size)
        return cls(pooled(rows.pct), pooled(rows.other_pct), np.where(leaves, leaves, np.nan), days, files)

    @property
    def is_counted(self) -> Mask:
        """Return which cells have a count."""
        return np.asarray(np.isfinite(self.pct))

    @property
    def total_pct(self) -> Numbers:
        """Return the incidence of all the diseases together."""
        return np.asarray(np.minimum(self.pct + np.nan_to_num(self.other_pct), 100))

    def updated(self, new: "CellCounts") -> "CellCounts":
        """Add `new` counts. They replace those of the same cell, and all that came from the same file."""
        is_replaced = new.is_counted | np.isin(self.files.astype(str), new.files[new.is_counted].astype(str))
        parts = (np.where(is_replaced, getattr(new, f.name), getattr(self, f.name)) for f in fields(self))
        return CellCounts(*parts)

    def tally(self, pct: Numbers, day: datetime.date | None, crop: Crop) -> Tally:
        """Return one of the incidences as it would be counted on `day`, since the disease grows."""
        cells = np.flatnonzero(np.isfinite(pct))
        ages = np.array([max((day - own).days, 0) if day and own else 0 for own in self.days[cells]])
        growth = crop.growth_a_day * ages
        # An old count says as much as fewer of today's leaves would.
        leaves = self.leaves[cells] * np.exp(-growth)
        return Tally(cells, leaves * expit(logit(pct[cells] / 100) + growth), leaves)


@dataclass(frozen=True)
class CountFile:
    """This file has counts of `crop`. `round_points` places each number of the flight's rounds."""

    source: Source
    crop: Crop
    date_order: DateOrder | None
    round_points: Mapping[str, shapely.Point]

    def by_cell(
        self, cells: Cells, crs: pyproj.CRS, day: datetime.date | None, threshold_pct: float
    ) -> CellCounts:
        """Place the counts. Of a cell's counts, those nearest to the flight's `day` are pooled."""
        table, places = self._placed(cells, crs)
        read = read_counts(table, self.crop)
        counted_on, days = count_days(table, self.date_order)
        origin = describe_file(self.source.path)["path"] or "data in memory"
        rows = CellCounts(
            read.pct, read.other_pct, read.leaves, np.array(counted_on), np.full(len(days), origin, object)
        )
        days_off = self._days_off(table, days, rows.is_counted, day)
        is_used = rows.is_counted & (days_off <= STALE_DAYS)
        self._mind_strays(table, is_used & (places < 0), is_used, rows.total_pct >= threshold_pct)
        is_used &= places >= 0
        nearest = np.full(len(cells.open), STALE_DAYS)
        np.minimum.at(nearest, places[is_used], days_off[is_used])
        is_used &= days_off == nearest[places]
        return CellCounts.gathered(np.where(is_used, places, -1), rows, len(cells.open))

    def _mind_strays(self, table: Table, is_stray: Mask, is_used: Mask, is_high: Mask) -> None:
        """Name the counts with no place in the field, and refuse to leave out a high one."""
        if is_stray.sum() == is_used.sum():
            raise TableError(
                f"No count in {table.path} lies in the field. Check its places, or name their CRS with "
                f"`{self.source.keyword}_crs`."
            )
        for row in np.flatnonzero(is_stray & is_high).tolist():
            raise table.error(
                row,
                "a count that reaches the threshold has no place in the field. Mend it, or delete the row",
            )
        if is_stray.any():
            lines = listed(table.lines[row] for row in np.flatnonzero(is_stray))
            warn(
                f"These lines of {table.path} have no place in the field, and are left out: {lines}.",
                SkippedInputWarning,
            )

    def _days_off(
        self, table: Table, days: list[datetime.date | None], is_counted: Mask, flight: datetime.date | None
    ) -> Indices:
        """Return how many days each count is from the flight, which is 0 for one with no date.

        Warn of stale counts, and refuse them if there are no others.
        """
        stated = sorted({day for day, is_so in zip(days, is_counted, strict=True) if day and is_so})
        if stated and not flight:
            warn(
                f"The counts are of {listed(stated)}, but the flight has no date to check. Give `date`.",
                DateWarning,
            )
        days_off = np.array([abs((day - flight).days) if day and flight else 0 for day in days])
        stale = np.flatnonzero(is_counted & (days_off > STALE_DAYS))
        if stale.size:
            problem = (
                f"{table.path} has counts of {listed(sorted({str(days[row]) for row in stale}))}, "
                f"over {STALE_DAYS} days from the flight of {flight}."
            )
            if len(stale) == is_counted.sum():
                raise TableError(
                    f"{problem} The disease has changed meanwhile, so count again. "
                    "If the counts are of this flight, put their day in a column counted_on."
                )
            lines = listed(table.lines[row] for row in stale)
            warn(f"{problem} Those {len(stale)} are left out: lines {lines}.", SkippedInputWarning)
        return days_off

    def _placed(self, cells: Cells, crs: pyproj.CRS) -> tuple[Table, Indices]:
        """Read the counts, and return them with the index of each one's cell, or -1 if it has none."""
        source = self.source
        if source.path.suffix.lower() not in TABLE_SUFFIXES:
            features = read_features(source, "any").to_crs(crs, "the field")
            return features.as_table(), cells.at(shapely.point_on_surface(features.shapes))
        table = read_table(source.path, *count_headings(self.crop), "di_pct", "n_diseased", "leaves")
        # Coordinates come first: unlike cell numbers, they hold for any field and cell size.
        if any(any(table.columns[name]) for name in map(table.find, (*LONGITUDE, *EAST)) if name):
            return table, cells.at(table_points(table, source, crs))
        if column := table.find(*CELL):
            places = {str(index + 1): index for index in range(len(cells.open))}
            return table, np.array([places.get(id_key(text), -1) for text in table.columns[column]])
        if (column := table.find("point")) and self.round_points:
            numbers = [id_key(text) for text in table.columns[column]]
            if repeated := [number for number, count in Counter(numbers).items() if count > 1]:
                raise TableError(f"{table.path} has the points {listed(repeated)} more than once.")
            return table, cells.at(np.array([self.round_points.get(n, shapely.Point()) for n in numbers]))
        raise TableError(
            f"{table.path} must say where each count is: by cell_id, lon and lat, or x and y. "
            "The round's workbook has them. A column point serves only with the flight's spray map."
        )


def count_days(
    table: Table, order: DateOrder | None
) -> tuple[list[datetime.date | None], list[datetime.date | None]]:
    """Return the day of each count, and the same with the day of our own table's map in the gaps."""
    first = find_column(table, *DAY)
    second = table.find("date")
    blank: list[datetime.date | None] = [None] * len(table.lines)
    own, other = (table.days(name, order) if name else blank for name in (first, second))
    return own, [day or fallback for day, fallback in zip(own, other, strict=True)]


def table_points(table: Table, source: Source, crs: pyproj.CRS) -> NDArray[np.object_]:
    """Return the table's coordinates as points in `crs`."""
    places, in_degrees = table.coordinates() or (np.zeros((0, 2)), False)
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
