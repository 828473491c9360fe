"""A table of counts is shared out to the fields by place and day."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import SkippedInputWarning, TableError, listed, warn
from phenoscout.farm.book import SHAPE, Book, Entry
from phenoscout.farm.layers import COUNTS
from phenoscout.ground import WGS84, reprojected
from phenoscout.spray.count_columns import count_headings, find_column, read_counts
from phenoscout.spray.counts import count_days, table_points
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.records import job_of
from phenoscout.vector.tables import EAST, LONGITUDE, TABLE_SUFFIXES, DateOrder, Table, read_table

_SAME_PLACE_DIGITS = 6


def add_counts(
    book: Book, sources: Sequence[Source], day: datetime.date | None, order: DateOrder | None
) -> int:
    """Add the counts, and return how many are new. One of the same place and day replaces the earlier."""
    before = [_identity(book, entry) for entry in book[COUNTS]]
    for source in sources:
        tables = list(_tables(book, source))
        if not tables:
            raise TableError(f"{source.path} holds no scout's round that has been filled in.")
        for table, points in tables:
            new = _counts_in(book, table, points, day, order)
            replaced = {_identity(book, entry)[:3] for entry in new}
            book[COUNTS][:] = [one for one in book[COUNTS] if _identity(book, one)[:3] not in replaced] + new
    book[COUNTS].sort(key=lambda entry: _identity(book, entry)[:4])
    return len({_identity(book, entry) for entry in book[COUNTS]} - set(before))


def place_counts(book: Book) -> None:
    """Give each count its field, since boundaries may have changed and counts may have been drawn."""
    fields = book.fields_at(np.array([entry[SHAPE] for entry in book[COUNTS]], object), book.crs)
    for entry, own in zip(book[COUNTS], fields, strict=True):
        entry["field_id"] = own and own["field_id"]


def _identity(book: Book, entry: Entry) -> tuple[object, ...]:
    """Return a count's day and place, and then its figures."""
    if "degrees" not in entry:
        entry["degrees"] = np.round(reprojected(entry[SHAPE], book.crs, WGS84).coords[0], _SAME_PLACE_DIGITS)
    return entry["date"], *entry["degrees"], entry["counted_pct"], entry["other_pct"], entry["counted_leaves"]


def _tables(book: Book, source: Source) -> Iterator[tuple[Table, NDArray[np.object_]]]:
    """Yield a file's table with its points. Of a folder, yield each of our rounds that has been filled in."""
    if source.path.is_dir():
        diseases = [disease.column for disease in book.crop.diseases]
        for path in sorted(source.path.glob("*_round*")):
            if path.suffix == ".xlsx" or job_of(path) == "deliver":
                for table, points in _tables(book, replace(source, path=path)):
                    if any(any(table.columns[name]) for name in map(table.find, diseases) if name):
                        yield table, points
    elif source.path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(source.path, *count_headings(book.crop), "di_pct", "n_diseased", "leaves")
        if not find_column(table, *LONGITUDE, *EAST):
            raise TableError(f"{source.path} must say where each count is: by lon and lat, or x and y.")
        yield table, table_points(table, source, book.crs)
    else:
        features = read_features(source, "any").to_crs(book.crs, "the farm")
        yield features.as_table(), shapely.point_on_surface(features.shapes)


def _counts_in(
    book: Book, table: Table, points: NDArray[np.object_], day: datetime.date | None, order: DateOrder | None
) -> list[Entry]:
    read = read_counts(table, book.crop)
    _, days = count_days(table, order)
    fields = book.fields_at(points, book.crs)
    entries = []
    strays = []
    for row in np.flatnonzero(np.isfinite(read.pct)).tolist():
        if not (counted_on := days[row] or day):
            raise table.error(row, "the count has no day. Put it in a column counted_on, or give `date`")
        other_pct = None if np.isnan(read.other_pct[row]) else round(float(read.other_pct[row]), 6)
        if fields[row]:
            figures = {"counted_pct": round(float(read.pct[row]), 6), "other_pct": other_pct}
            figures["counted_leaves"] = int(read.leaves[row])
            entries.append({SHAPE: points[row], "date": counted_on, "field_id": None, **figures})
        elif read.pct[row] + (other_pct or 0) >= book.threshold_pct(counted_on, 1):
            raise table.error(
                row, "a count that reaches the threshold lies in no field. Mend its place, or delete the row"
            )
        else:
            strays.append(table.lines[row])
    if not entries:
        raise TableError(f"No count in {table.path} lies in a field. Check its places, or give `counts_crs`.")
    if strays:
        warn(
            f"These lines of {table.path} lie in no field, and are left out: {listed(strays)}.",
            SkippedInputWarning,
        )
    return entries
