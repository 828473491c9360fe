"""A field book, or else the plots' own columns, gives the plots their trial design."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from phenoscout.errors import (
    AmbiguousInputWarning,
    SettingError,
    SkippedInputWarning,
    TableError,
    listed,
    warn,
)
from phenoscout.ranking.book_formats import (
    HEADINGS,
    SITE_HEADINGS,
    factor_columns,
    groups_alike,
    level_of,
    marked_checks,
    plot_table,
    widened,
)
from phenoscout.ranking.trial import UNNAMED
from phenoscout.vector.schema import free_name
from phenoscout.vector.tables import DateOrder, Table, id_key

Key = tuple[str, ...]
"""A plot is matched by its id, and by any sites."""
Value = TypeVar("Value")

PLACES = ("row", "column")


@dataclass(frozen=True)
class Book:
    """A book's `table` has a row for each plot, in the plots' order. An unmatched plot's row is empty."""

    table: Table
    ids: str | None
    is_matched: list[bool]
    unmatched_rows: list[str]
    unmatched_plots: list[str]


@dataclass(frozen=True)
class Design:
    """A design has the factors' `columns`, each plot's `levels` of those that were found, and the checks.

    `named` are the factors whose columns the user chose.
    """

    columns: dict[str, str | None]
    levels: dict[str, list[str | None]]
    checks: list[str]
    named: list[str]

    @property
    def ranks_treatments(self) -> bool:
        """Return whether the treatments are ranked, as they are in a trial of one variety."""
        return len(set(self.levels.get("variety", ())) - {None}) < 2 and "treatment" in self.levels

    @cached_property
    def ranked_levels(self) -> dict[str, list[str | None]]:
        """Return the levels for a ranking, with what is ranked under "variety"."""
        return self._as_ranked(self.levels)

    @property
    def ranked_headings(self) -> dict[str, str]:
        """Return the column of each of the `ranked_levels`."""
        return self._as_ranked({factor: column for factor, column in self.columns.items() if column})

    def _as_ranked(self, by_factor: Mapping[str, Value]) -> dict[str, Value]:
        ranked = dict(by_factor)
        if self.ranks_treatments:
            ranked["variety"] = ranked.pop("treatment")
        return ranked


def read_book(
    path: Path | None,
    plots: Table,
    id_field: str | None,
    id_column: str | None,
    order: DateOrder | None = None,
    site_columns: Sequence[str] = (),
) -> Book:
    """Read the field book, and match its rows to the plots. Without one, the plots' table serves.

    If the book's ids start again at each site, the columns of sites that both tables have must match too.
    """
    if path is None:
        return Book(plots, id_field, [True] * len(plots.lines), [], [])
    if id_field is None:
        raise TableError(f"{plots.path} has no column of plots to match {path} by. Name it with `id_column`.")
    names = plots.columns[id_field]
    table, ids = plot_table(path, id_field, set(map(id_key, names)), id_column)
    table = widened(table, ids, order, site_columns)
    sites = [name for name in (*site_columns, *SITE_HEADINGS) if table.find(name) and plots.find(name)]
    if len(set(_keys(table, [ids]))) == len(table.lines):
        sites = []
    keys = _keys(plots, [id_field, *map(plots.require, sites)])
    known = set(keys)
    rows = _rows_by_key(table, ids, _keys(table, [ids, *map(table.require, sites)]))
    unmatched_rows = [table.columns[ids][row] for key, row in rows.items() if key not in known]
    unmatched_plots = [name for name, key in zip(names, keys, strict=True) if key not in rows]
    if len(unmatched_plots) == len(keys):
        raise TableError(
            f"No {ids} in {path} ({listed(unmatched_rows, 5)}) is a plot's {id_field} "
            f"({listed(unmatched_plots, 5)}). Name the right column with `id_column`."
        )
    if unmatched_rows:
        warn(f"These rows of {path} match no plot: {ids} {listed(unmatched_rows)}.", SkippedInputWarning)
    if unmatched_plots:
        warn(
            f"These plots have no row in {path}, and are not ranked: {listed(unmatched_plots)}.",
            SkippedInputWarning,
        )
    matched = replace(
        table,
        columns={
            c: [own[rows[key]] if key in rows else "" for key in keys] for c, own in table.columns.items()
        },
        lines=[table.lines[rows[key]] if key in rows else 0 for key in keys],
    )
    return Book(matched, ids, [key in rows for key in keys], unmatched_rows, unmatched_plots)


def completed(book: Book, plots: Table, factors: Collection[str], named: Mapping[str, str | None]) -> Book:
    """Add the plots' own columns for those of the `factors` that the book lacks.

    Rows and columns both come from one of the two, since one's rows may be the other's columns.
    """
    if book.table is plots:
        return book

    def found_in(table: Table, factor: str) -> str | None:
        heading = named.get(factor)
        return table.find(*([heading] if heading else (h for group in HEADINGS[factor] for h in group)))

    has_places = any(found_in(book.table, factor) for factor in PLACES)
    table = replace(book.table, columns=dict(book.table.columns), headings=dict(book.table.headings))
    for factor in factors:
        is_settled = found_in(book.table, factor) or (
            factor in PLACES and has_places and not named.get(factor)
        )
        if not is_settled and (column := found_in(plots, factor)) and not table.find(column):
            name = free_name(column, table.columns)
            table.columns[name] = plots.columns[column]
            table.headings[name] = column
    return replace(book, table=table)


def plot_names(table: Table, ids: str | None) -> list[str]:
    """Return each plot's id, or where it has none its line in the file."""
    texts = table.columns[ids] if ids else [""] * len(table.lines)
    return [text or f"{UNNAMED}{line}" for text, line in zip(texts, table.lines, strict=True)]


def read_design(book: Book, named: Mapping[str, str | None], checks: str | Sequence[str] | None) -> Design:
    """Read each plot's variety, treatment and place in the design. `named` may give each factor's column."""
    table = book.table
    columns = factor_columns(table, book.ids, named)
    if columns["rep"] and columns["block"] and groups_alike(table, columns["rep"], columns["block"]):
        columns["block" if named.get("rep") else "rep"] = None
    ids = plot_names(table, book.ids)
    levels: dict[str, list[str | None]] = {}
    for factor, column in columns.items():
        if not column:
            continue
        texts = [level_of(text) for text in table.columns[column]]
        if factor not in ("variety", "treatment"):
            texts = [id_key(text) for text in texts]
        texts = [text if is_matched else "" for text, is_matched in zip(texts, book.is_matched, strict=True)]
        if factor not in PLACES:
            own = zip(ids, texts, book.is_matched, strict=True)
            _check_levels(factor, [(id_key(name), text) for name, text, is_matched in own if is_matched])
        levels[factor] = [text or None for text in texts]
    design = Design(columns, levels, [], [factor for factor, column in named.items() if column])
    return replace(design, checks=_checks(table, design.ranked_levels.get("variety", []), checks))


def _checks(table: Table, varieties: Sequence[str | None], given: str | Sequence[str] | None) -> list[str]:
    """Return the checks that were `given`, or else those that the table marks."""
    if not given:
        marked = zip(varieties, marked_checks(table), strict=False)
        checks = list(dict.fromkeys(variety for variety, is_check in marked if variety and is_check))
        if checks and set(checks) == set(filter(None, varieties)):
            warn(
                "Every variety seems marked as a check, so none is taken. Give `checks`.",
                AmbiguousInputWarning,
            )
            return []
        return checks
    if isinstance(given, str):
        given = [given] if given in varieties else given.split(",")
    names = [" ".join(name.split()) for name in given]
    if unknown := [name for name in names if name not in varieties]:
        raise SettingError(
            f"`checks` names {listed(unknown)}, which the trial doesn't have. "
            f"Its varieties are {listed(dict.fromkeys(filter(None, varieties)), 10)}."
        )
    return names


def _keys(table: Table, columns: Sequence[str]) -> list[Key]:
    return list(zip(*(map(id_key, table.columns[column]) for column in columns), strict=True))


def _rows_by_key(table: Table, ids: str, keys: Sequence[Key]) -> dict[Key, int]:
    """Return each plot's row, and refuse a plot that has two rows that differ."""
    rows: dict[Key, int] = {}
    for row, (text, key) in enumerate(zip(table.columns[ids], keys, strict=True)):
        if not key[0]:
            warn(f"{table.path}, line {table.lines[row]}, has no {ids} and is left out.", SkippedInputWarning)
            continue
        first = rows.setdefault(key, row)
        if any(values[row] != values[first] for column, values in table.columns.items() if column != ids):
            raise table.error(
                row,
                f"{ids} {text} is also on line {table.lines[first]}. Give each plot one row. "
                "If the ids start again at each site, both tables need the column of sites",
            )
    return rows


def _check_levels(factor: str, levels: Sequence[tuple[str, str]]) -> None:
    """Warn of plots that lack this factor, and of its spellings."""
    if blank := [key for key, level in levels if not level]:
        warn(f"These plots have no {factor}, and are not ranked: {listed(blank)}.", SkippedInputWarning)
    warn_of_spellings(factor, (level for _, level in levels))


def warn_of_spellings(factor: str, levels: Iterable[str | None]) -> None:
    """Warn of levels that seem to be one spelt in several ways."""
    spellings: dict[str, set[str]] = {}
    for level in filter(None, levels):
        spellings.setdefault(id_key(level.casefold().replace(" ", "")), set()).add(level)
    for alike in spellings.values():
        if len(alike) > 1:
            warn(
                f"The {factor} is written as {listed(map(repr, sorted(alike)))}, which are kept apart.",
                AmbiguousInputWarning,
            )
