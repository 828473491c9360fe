"""A field book, or else the plot layer's own columns, gives the plots their trial design."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phenoscout.errors import AmbiguousInputWarning, SkippedInputWarning, TableError, listed, warn
from phenoscout.season.flights import Flights
from phenoscout.vector.tables import Table, id_key, read_table

_ID_NAMES = ("plot_id", "plot", "id", "plot_no", "plot_number", "parzelle")
_FACTORS = {
    "variety": ("variety", "genotype", "cultivar", "entry", "sorte"),
    "treatment": ("treatment", "trt", "behandlung"),
    "block": ("block", "replicate", "rep", "wiederholung"),
}
_EXCEL_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")
FACTOR_FIELDS = dict.fromkeys(_FACTORS, "str")


@dataclass(frozen=True)
class Design:
    """A design gives, for each plot's key, its variety, treatment and block, and the book's other columns."""

    factors: dict[str, dict[str, str | None]]
    other_fields: dict[str, str]
    others: dict[str, dict[str, Any]]
    unmatched_rows: list[str]
    unmatched_plots: list[str]
    columns: dict[str, str | None]


def plot_table(path: Path, flights: Flights, id_column: str | None) -> tuple[Table, str]:
    """Read a table with one or more rows for each plot, and return it with the name of its column of ids."""
    names = (id_column,) if id_column else (flights.id_field, *_ID_NAMES)
    table = read_table(path, *names)
    return table, table.require(*names)


def read_design(
    flights: Flights, book: Path | None, id_column: str | None, columns: Mapping[str, str | None]
) -> Design:
    """Read each plot's variety, treatment and block from the field book.

    `columns` may name the column of each factor. Without a book, the plot layer serves as one.
    """
    if book:
        table, ids = plot_table(book, flights, id_column)
    else:
        ids = flights.id_field
        own = [plot.own | {flights.id_field: plot.id} for plot in flights.plots.values()]
        texts = {n: ["" if row.get(n) is None else str(row[n]).strip() for row in own] for n in flights.own}
        table = Table(Path("The plot layer"), texts, {name: name for name in texts}, list(range(len(own))))
    rows = _rows_by_key(table, ids)
    unmatched_rows = [table.columns[ids][row] for key, row in rows.items() if key not in flights.plots]
    unmatched_plots = [str(plot.id) for key, plot in flights.plots.items() if key not in rows]
    if len(unmatched_plots) == len(flights.plots):
        raise TableError(
            f"No {ids} in {book} ({listed(unmatched_rows, 5)}) is a plot's {flights.id_field} "
            f"({listed(unmatched_plots, 5)}). Name the right column with --id-column."
        )
    if unmatched_rows:
        warn(f"These rows of {book} match no plot: {ids} {listed(unmatched_rows)}.", SkippedInputWarning)
    if unmatched_plots:
        warn(
            f"These plots have no row in {book}, and are not ranked: {listed(unmatched_plots)}.",
            SkippedInputWarning,
        )

    found: dict[str, str | None] = {}
    for factor in _FACTORS:
        heading = columns[factor]
        found[factor] = table.require(heading) if heading else _factor_column(table, factor, ids)
    if book and not (found["variety"] or found["treatment"]):
        warn(
            f"There is no ranking: name the varieties among {listed(table.columns)} with --variety-column.",
            AmbiguousInputWarning,
        )
    factors: dict[str, dict[str, str | None]] = {key: dict.fromkeys(_FACTORS) for key in flights.plots}
    for factor, column in found.items():
        if column:
            levels = {
                key: " ".join(table.columns[column][rows[key]].split()) for key in factors if key in rows
            }
            levels = {key: "" if _EXCEL_ERROR.fullmatch(level) else level for key, level in levels.items()}
            _check_levels(factor, levels)
            for key, level in levels.items():
                factors[key][factor] = (id_key(level) if factor == "block" else level) or None
    entries = [tuple(plot.values()) for plot in factors.values() if plot["variety"] and plot["block"]]
    if not found["treatment"] and entries and len(entries) >= 2 * len(set(entries)):
        warn(
            "Varieties repeat within blocks, and are pooled. If treatments differ, give --treatment-column.",
            AmbiguousInputWarning,
        )
    rest = [column for column in table.columns if column not in (ids, *found.values())]
    others = {key: {c: table.columns[c][row] or None for c in rest} for key, row in rows.items()}
    return Design(
        factors=factors,
        other_fields=dict.fromkeys(rest, "str"),
        others=others,
        unmatched_rows=unmatched_rows,
        unmatched_plots=unmatched_plots,
        columns=found,
    )


def _factor_column(table: Table, factor: str, ids: str) -> str | None:
    """Find a factor's column by its usual headings, or return None.

    Two such columns will do if they group the plots alike, as a variety's name and its number do.
    """
    found = [column for column in map(table.find, _FACTORS[factor]) if column and column != ids]
    for other in found[1:]:
        first = table.columns[found[0]]
        second = table.columns[other]
        if not len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True))):
            raise TableError(f"{table.path} has both {found[0]} and {other}. Choose with --{factor}-column.")
    return found[0] if found else None


def _rows_by_key(table: Table, ids: str) -> dict[str, int]:
    """Return each plot's row, and refuse a plot that has two rows that differ."""
    rows: dict[str, int] = {}
    for row, text in enumerate(table.columns[ids]):
        key = id_key(text)
        if not key:
            warn(f"{table.path}, line {table.lines[row]}, has no {ids} and is left out.", SkippedInputWarning)
            continue
        first = rows.setdefault(key, row)
        if any(values[row] != values[first] for column, values in table.columns.items() if column != ids):
            raise table.error(
                row, f"{ids} {text} is also on line {table.lines[first]}. Give each plot one row"
            )
    return rows


def _check_levels(factor: str, levels: Mapping[str, str]) -> None:
    """Warn of plots that lack this factor, and of levels that seem to be one spelt in several ways."""
    if blank := [key for key, level in levels.items() if not level]:
        warn(f"These plots have no {factor}, and are not ranked: {listed(blank)}.", SkippedInputWarning)
    spellings: dict[str, set[str]] = {}
    for level in levels.values():
        spellings.setdefault(id_key(level.casefold().replace(" ", "")), set()).add(level)
    for alike in spellings.values():
        if len(alike) > 1 and not (factor == "block" and len(set(map(id_key, alike))) == 1):
            warn(
                f"The {factor} is written as {listed(map(repr, sorted(alike)))}, which are kept apart.",
                AmbiguousInputWarning,
            )
