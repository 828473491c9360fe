"""Reads tables as people save them from a spreadsheet: CSV or xlsx, with titles and blank rows."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import TableError, listed, require_choice
from phenoscout.vector.schema import free_name

DateOrder = Literal["dmy", "mdy"]
Lines = list[tuple[int, list[str]]]
"""Each line is its number in the file and its cells."""

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
LONGITUDE = ("lon", "longitude", "long", "lng")
"""A column of longitudes may have these headings."""
EAST = ("x", "easting")
"""A column of eastings may have these headings."""
_LARGEST_BYTES = 50_000_000
_MAX_CELLS = 2_000_000
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}", "."}
_TO_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
"""This turns full-width characters, as Japanese keyboards type them, into ASCII.

NFKC would also turn 10² into 102.
"""
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(0[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.?")
_TIME = re.compile(r"[ T]\d{1,2}:\d\d.*")
_CLOCK = re.compile(r"(?:^|[ T])(\d{1,2}):(\d\d)(?::(\d\d))?(?:\s*([ap])\.?m)?", re.IGNORECASE)
_COMPACT_TIMESTAMP = re.compile(r"^(\d{4}):?(\d\d):?(\d\d)[ T_]?(\d\d):?(\d\d)")
_PLAIN_DATES = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y",
    "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_ORDERED_DATES = {"dmy": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"), "mdy": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")}


@dataclass(frozen=True)
class Table:
    """A table holds columns of trimmed text under distinct names.

    `headings` has each column's heading as written, and `lines` each row's line in the file.
    """

    path: Path
    columns: dict[str, list[str]]
    headings: dict[str, str]
    lines: list[int]

    def find(self, *names: str) -> str | None:
        """Return the column with the first of these names that occurs, or None.

        Letter case, spaces and punctuation don't matter.
        """
        for name in names:
            key = heading_key(name)
            found = [column for column, heading in self.headings.items() if heading_key(heading) == key]
            if len(found) > 1:
                raise TableError(f"{self.path} has two columns called '{found[0]}'. Rename one.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        """Return the column that `find` gives, and refuse a table that has none."""
        if column := self.find(*names):
            return column
        raise TableError(
            f"{self.path} needs a column called {' or '.join(dict.fromkeys(names))}. "
            f"It has {listed(self.columns)}."
        )

    def numbers(self, column: str, least: float, most: float) -> list[float | None]:
        """Parse a column as numbers from `least` to `most`, with None for a missing value.

        A comma is a decimal mark: use `counts` for what runs into thousands.
        """
        numbers: list[float | None] = []
        for row, text in enumerate(self._half_width(column)):
            plain = text.removesuffix("%").strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
            if text.casefold() in _MISSING:
                numbers.append(None)
            elif _NUMBER.fullmatch(plain) and least <= float(plain) <= most:
                numbers.append(float(plain))
            else:
                raise self.error(row, f"{column} must be a number from {least:g} to {most:g}, not '{text}'")
        return numbers

    def counts(self, column: str) -> list[float | None]:
        """Parse a column of counts, and refuse 1,200 or 1.200 among whole numbers as ambiguous."""
        self._refuse_thousands(column)
        return self.numbers(column, 0, 1_000_000)

    def measurements(self, column: str) -> list[float | None]:
        """Parse a column as numbers of any size. 4,512 beside 987, and days such as 01.06, are refused."""
        texts = self._half_width(column)
        filled = [text for text in texts if not is_missing(text)]
        if any(text[0] == "0" for text in filled) and all(map(_DAY_AND_MONTH.fullmatch, filled)):
            raise TableError(f"{column} in {self.path} looks like days and months. Write each with its year.")
        if any(re.fullmatch(r"[1-9]\d\d", text) for text in texts):
            self._refuse_thousands(column)
        return self.numbers(column, -1e15, 1e15)

    def holds_dates(self, column: str) -> bool:
        """Return whether most of a column's filled cells read as dates."""
        texts = [_TIME.sub("", text) for text in self._half_width(column) if text.casefold() not in _MISSING]
        formats = (*_PLAIN_DATES, *(form for forms in _ORDERED_DATES.values() for form in forms))
        # strptime would also read a number such as 123456 as a date.
        dated = [text for text in texts if len(text) >= 8 or not text.isdigit()]
        return 2 * sum(bool(_parse_date(text, formats)) for text in dated) > len(texts)

    def holds_numbers(self, column: str) -> bool:
        """Return whether most of a column's filled cells read as numbers."""
        texts = [
            text.replace(",", ".") for text in self._half_width(column) if text.casefold() not in _MISSING
        ]
        return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in texts) > len(texts)

    def coordinates(self) -> tuple[NDArray[np.float64], bool] | None:
        """Return each row's east and north, and whether they are longitude and latitude.

        An empty cell gives NaN, and a table with no such columns gives None.
        """
        if longitude := self.find(*LONGITUDE):
            xs = self.numbers(longitude, -180, 180)
            ys = self.numbers(self.require("lat", "latitude"), -90, 90)
        elif east := self.find(*EAST):
            xs = self.numbers(east, -1e9, 1e9)
            ys = self.numbers(self.require("y", "northing"), -1e9, 1e9)
        else:
            return None
        return np.array((xs, ys), float).T, bool(longitude)

    def percentages(self, column: str) -> list[float | None]:
        """Parse a column as numbers from 0 to 100.

        A column that stays within 1 could hold shares, and is refused unless it says percent.
        """
        numbers = self.numbers(column, 0, 100)
        largest = max(filter(None, numbers), default=0)
        if not self.says_percent(column) and 0 < largest <= 1:
            raise TableError(
                f"No value of {column} in {self.path} is over 1, so they may be shares. "
                f"Write them in percent, and call the column '{column} %'."
            )
        return numbers

    def says_percent(self, column: str) -> bool:
        """Return whether a column's heading, or any of its cells, says that it is in percent."""
        all_text = " ".join([column.translate(_TO_HALF_WIDTH), *self._half_width(column)])
        return bool(re.search("%|pct|percent", all_text, re.IGNORECASE))

    def days(self, column: str, order: DateOrder | None) -> list[datetime.date | None]:
        """Parse a column as dates.

        Where day and month could be swapped, the whole column or `order` must settle it.
        """
        if order is not None:
            require_choice("`date_order`", order, _ORDERED_DATES)
        texts = [
            _TIME.sub("", text) if text.casefold() not in _MISSING else ""
            for text in self._half_width(column)
        ]
        readings = [
            [_parse_date(text, _PLAIN_DATES + formats) for text in texts]
            for name, formats in _ORDERED_DATES.items()
            if order in (None, name)
        ]
        unread = [[row for row, day in enumerate(days) if texts[row] and not day] for days in readings]
        whole = [days for days, rows in zip(readings, unread, strict=True) if not rows]
        if not whole:
            row = min(unread, key=len)[0]
            raise self.error(row, f"'{texts[row]}' is not a date like the others. Write it as YYYY-MM-DD")
        for row, (first, last) in enumerate(zip(whole[0], whole[-1], strict=True)):
            if first != last:
                raise self.error(
                    row,
                    f"'{texts[row]}' may be {first} or {last}. Give `date_order='dmy'` or `date_order='mdy'`",
                )
        return whole[0]

    def times(self, columns: Sequence[str], order: DateOrder | None) -> list[datetime.datetime | None]:
        """Parse times, with the date from the first column and the time of day from the last, as written.

        A date alone is noon, or midnight if other rows have a time of day.
        """
        day_texts, clocks = (
            [_COMPACT_TIMESTAMP.sub(r"\1-\2-\3 \4:\5", text) for text in self._half_width(name)]
            for name in (columns[0], columns[-1])
        )
        days = replace(self, columns={columns[0]: day_texts}).days(columns[0], order)
        found = [_CLOCK.search(text) for text in clocks]
        # A workbook drops the clock at midnight, so among others a bare day is that.
        bare = datetime.time(0 if any(found) else 12)
        times: list[datetime.datetime | None] = []
        for row, (day, clock) in enumerate(zip(days, found, strict=True)):
            time = bare
            try:
                if clock:
                    hour = int(clock[1])
                    meridiem = (clock[4] or "").lower()
                    if meridiem:
                        hour %= 12
                    if meridiem == "p":
                        hour += 12
                    time = datetime.time(hour, int(clock[2]), int(clock[3] or 0))
                elif day and len(columns) > 1:
                    raise ValueError
            except ValueError as error:
                raise self.error(row, f"'{clocks[row]}' is not a time of day. Write it as 13:45") from error
            times.append(datetime.datetime.combine(day, time) if day else None)
        return times

    def error(self, row: int, problem: str) -> TableError:
        """Return an error that names the row's line in the file."""
        return TableError(f"{self.path}, line {self.lines[row]}: {problem}.")

    def _refuse_thousands(self, column: str) -> None:
        """Refuse a column in which every point or comma could be a thousands separator."""
        marked = {
            row: text for row, text in enumerate(self._half_width(column)) if re.search(r"\d[.,]\d", text)
        }
        if marked and all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) for text in marked.values()):
            row, text = next(iter(marked.items()))
            raise self.error(row, f"'{text}' may hold a thousands separator. Save {column} without one")

    def _half_width(self, column: str) -> list[str]:
        """Return a column's texts, with full-width characters turned into ASCII."""
        return [text.translate(_TO_HALF_WIDTH) for text in self.columns[column]]


def read_table(path: Path, *headings: str) -> Table:
    """Read the table under the first row that has one of these headings."""
    if not path.is_file():
        raise TableError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > _LARGEST_BYTES:
        raise TableError(f"{path} is over {_LARGEST_BYTES / 1e6:g} MB. Keep only the rows that are needed.")
    if path.suffix.lower() in (".xls", ".ods"):
        raise TableError(f"{path} is in a format that isn't read. Save it as xlsx or CSV.")
    wanted = {heading_key(heading) for heading in headings}
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    found = []
    candidates = _sheets(path) if is_workbook else _csv_readings(path)
    for lines in candidates:
        for start, (_, cells) in enumerate(lines):
            if sum(map(bool, cells)) > 1 and wanted & {heading_key(cell) for cell in cells}:
                found.append(lines[start:])
                break
    if not found:
        raise TableError(
            f"{path} has no row of headings with a column called {' or '.join(dict.fromkeys(headings))}."
        )
    if is_workbook and len(found) > 1:
        raise TableError(f"Several sheets of {path} could be the table. Save the right one by itself.")
    (_, header), *body = max(found, key=lambda lines: len(lines[0][1]))
    return _table(path, header, [(line, cells) for line, cells in body if any(cells) and cells != header])


def table_of(path: Path, rows: Sequence[Mapping[str, Any]], lines: Sequence[int] | None = None) -> Table:
    """Return a layer's attributes as text, to be read like a spreadsheet's."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {n: ["" if row.get(n) is None else str(row[n]).strip() for row in rows] for n in names}
    return Table(path, columns, {name: name for name in names}, list(lines or range(1, len(rows) + 1)))


def is_missing(text: str) -> bool:
    """Return whether a cell is empty, or holds one of the marks that people and programs write for that."""
    return text.casefold() in _MISSING


def plain_numbers(texts: Sequence[str | None]) -> list[float | None] | None:
    """Return a column's texts as numbers, or None unless all are. A code such as 007 or 1E5 is no number."""
    filled = {text for text in texts if text and text.casefold() not in _MISSING}
    if not all(re.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]\d+)?", text) for text in filled):
        return None
    numbers = {text: float(text.replace(",", ".")) for text in filled}
    return [numbers.get(text or "") for text in texts]


def id_key(value: object) -> str:
    """Return the text by which an id is matched, so that 7, 7.0 and '007' are one plot.

    '1.10' is not '1.1'.
    """
    text = unicodedata.normalize("NFC", "" if value is None else str(value)).translate(_TO_HALF_WIDTH).strip()
    whole = re.fullmatch(r"0*(\d+?)([.,]0+)?", text)
    return whole[1] if whole else text


def natural_order(text: str) -> str:
    """Return the key by which R2 comes before R10, and 0.25 before 0.5."""
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(12), text)


def _table(path: Path, header: list[str], body: Lines) -> Table:
    table = Table(path, columns={}, headings={}, lines=[line for line, _ in body])
    for line, cells in body:
        if any(cells[len(header) :]):
            raise TableError(
                f"{path}, line {line}, has more cells than there are headings. "
                "Put quotes around values that hold the separator."
            )
    for index, name in enumerate(header):
        values = [cells[index] if index < len(cells) else "" for _, cells in body]
        if name or any(values):
            column = free_name(name or f"column {index + 1}", table.columns)
            table.columns[column] = values
            table.headings[column] = name
    if not body:
        raise TableError(f"{path} has headings but no rows.")
    return table


def _csv_readings(path: Path) -> Iterator[Lines]:
    """Yield the file split at each possible separator in turn. The headings will show which is right."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            yield [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise TableError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from error


def _sheets(path: Path) -> Iterator[Lines]:
    """Yield the lines of each visible sheet of a workbook."""
    import openpyxl

    too_large = TableError(
        f"{path} unpacks to over {_LARGEST_BYTES / 1e6:g} MB, or a sheet spans over {_MAX_CELLS:,} cells. "
        "Copy just the table into a new workbook."
    )
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > _LARGEST_BYTES:
                raise too_large
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            workbook = openpyxl.load_workbook(path, data_only=True)
    except (BadZipFile, KeyError, OSError, ValueError, SyntaxError) as error:
        raise TableError(f"{path} is not an xlsx workbook, or is damaged. Save it again.") from error
    for sheet in workbook.worksheets:
        if sheet.max_row * sheet.max_column > _MAX_CELLS:
            raise too_large
        rows = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:
            # Cells merged downwards, as for a block, mean the same value in each row.
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        if sheet.sheet_state == "visible":
            yield list(enumerate(rows, 1))


def _cell_text(cell: Any) -> str:
    if isinstance(cell.value, int | float) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * cell.value:.10g}%"
    return "" if cell.value is None else str(cell.value).removesuffix(" 00:00:00").strip()


def heading_key(name: str) -> str:
    """Return the text by which a heading is matched, without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(4096)
def _parse_date(text: str, formats: tuple[str, ...]) -> datetime.date | None:
    for form in formats:
        try:
            return datetime.datetime.strptime(text, form).date()
        except ValueError:
            continue
    return None
