"""Field books are read as Field Book, Breedbase, FielDHub and spreadsheets write them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phenoscout.errors import TableError
from phenoscout.ranking.codes import codes_among
from phenoscout.vector.schema import free_name
from phenoscout.vector.tables import DateOrder, Table, id_key, is_missing, read_table

PLOT_HEADINGS = (
    "plot_id",
    "plot",
    "id",
    "plot_no",
    "plot_number",
    "parzelle",
    "plot_name",
    "observationUnitName",
)
HEADINGS = {
    "variety": (
        ("variety", "genotype", "cultivar", "entry", "sorte"),
        ("germplasmName", "accession_name", "accession", "gen", "line", "hybrid"),
        ("sub_plot",),
    ),
    "treatment": (("treatment", "trt", "behandlung"), ("whole_plot",)),
    "rep": (("replicate", "rep", "wiederholung"), ("rep_number", "replication", "wdh")),
    "block": (("block",), ("iblock", "incomplete_block", "block_number")),
    "row": (("row",), ("row_number",), ("range",)),
    "column": (("column",), ("col",), ("col_number",), ("pass",), ("range",)),
}
"""Each factor has groups of headings. The first group of which a table has a column is used."""
SITE_HEADINGS = (
    "location", "locationName", "loc", "site", "environment", "env", "ort", "standort", "year", "studyYear",
    "jahr", "studyName", "study", "trial", "trial_name", "expt", "experiment", "versuch",
)  # fmt: skip
"""Every column with one of these headings helps to tell the sites apart."""
UNUSED = "none"
"""Given for a factor's column, this leaves the factor out."""
TIME_HEADINGS = ("date", "day", "datum", "timestamp")
_CHECK_HEADINGS = ("is_a_control", "is_check", "check", "checks", "control", "entryType")
_NO_CHECK = {"0", "n", "no", "nein", "f", "false", "test", "entry", "new"}
_NO_LEVEL = re.compile(r"NA|NaN|#(N/A|NV|[A-Z/0]+[!?])")
"""These are what R, pandas and Excel write for no value. A treatment may well be called "none" or "-"."""
_OF_ONE_RECORD = (
    "timestamp",
    "person",
    "number",
    "attached_photo",
    "attached_video",
    "attached_audio",
)
"""In Field Book's long export, these columns describe one record, and not the plot."""
_COORDINATES = re.compile(r"\d[.,]\d+\s*[;,]\s*-?\d+[.,]\d")
"""Field Book's column `location` has the phone's place, and no site."""


def plot_table(path: Path, id_field: str, keys: Collection[str], id_column: str | None) -> tuple[Table, str]:
    """Read a table with one or more rows for each plot, and return it with the name of its column of ids.

    That is the first column of a known heading that has any of the plots' `keys`.
    """
    names = (id_column,) if id_column else (id_field, *PLOT_HEADINGS)
    table = read_table(path, *names)
    first = table.require(*names)
    # Beside a plot's number, a bare id only counts the rows, and would match the wrong plots.
    others = (table.find(name) for name in names[1:] if name != "id")
    for column in filter(None, (first, *others)):
        if any(id_key(text) in keys for text in table.columns[column]):
            return table, column
    return table, first


def long_columns(table: Table) -> tuple[str, str] | None:
    """Return the columns of traits and of values, if the table has a row for each single record."""
    traits = table.find("trait", "observationVariableName")
    values = table.find("value")
    return (traits, values) if traits and values else None


def widened(
    table: Table, ids: str, order: DateOrder | None = None, site_columns: Sequence[str] = ()
) -> Table:
    """Turn a long export into a row for each plot and a column for each trait. Other tables stay as they are.

    A plot's records of one day are averaged. A trait that was recorded on several days gets a column for
    each, such as "height 2026-07-20".
    """
    if not (pair := long_columns(table)):
        return table
    time = table.find(*TIME_HEADINGS)
    days = table.days(time, order) if time else [None] * len(table.lines)
    dropped = {*pair, time, *map(table.find, _OF_ONE_RECORD)}
    if (location := table.find("location")) and any(map(_COORDINATES.search, table.columns[location])):
        dropped.add(location)
    kept = replace(table, columns={name: own for name, own in table.columns.items() if name not in dropped})
    kept = with_rows(kept, range(len(table.lines)))
    plots = zip(map(id_key, table.columns[ids]), site_keys(kept, site_columns), strict=True)
    seen = defaultdict(set)
    for plot, trait, day in zip(plots, table.columns[pair[0]], days, strict=True):
        seen[plot, trait].add(day)
    repeated = {trait for (_, trait), own in seen.items() if len(own) > 1}
    # Records that differ in any other column keep rows of their own, so that nothing is averaged unseen.
    keys = list(zip(*({**kept.columns, ids: map(id_key, table.columns[ids])}).values(), strict=True))
    traits: dict[str, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key, trait, value, day in zip(keys, *(table.columns[column] for column in pair), days, strict=True):
        traits[f"{trait} {day}" if trait in repeated else trait][key].append(value)
    rows = list({key: row for row, key in enumerate(keys)}.values())
    wide = with_rows(kept, rows)
    for trait, values in traits.items():
        column = free_name(trait, wide.columns)
        codes = codes_among([text for own in values.values() for text in own])
        wide.columns[column] = [_one_value(values.get(keys[row], []), codes) for row in rows]
        wide.headings[column] = column
    return wide


def site_keys(table: Table, site_columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Return each row's cells in these columns, and in those with the known headings of sites."""
    columns = [table.columns[name] for name in map(table.find, (*site_columns, *SITE_HEADINGS)) if name]
    return [tuple(own[row] for own in columns) for row in range(len(table.lines))]


def with_rows(table: Table, rows: Sequence[int]) -> Table:
    """Return a table of only these rows."""
    return Table(
        table.path,
        {column: [texts[row] for row in rows] for column, texts in table.columns.items()},
        {column: table.headings[column] for column in table.columns},
        [table.lines[row] for row in rows],
    )


def factor_columns(table: Table, ids: str | None, named: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the column of each factor, which is the one that was `named` or else one of a known heading."""
    found: dict[str, str | None] = {}
    for factor, heading in named.items():
        if heading:
            found[factor] = None if heading == UNUSED and not table.find(heading) else table.require(heading)
    for factor in HEADINGS:
        if factor not in found:
            found[factor] = _by_heading(table, factor, {ids, *found.values()})
    variety = found["variety"]
    treatment = found["treatment"]
    # FielDHub numbers the entries under ENTRY, and names them under TREATMENT or NAME.
    names = table.find("name")
    if variety and treatment and not named.get("treatment") and groups_alike(table, variety, treatment):
        found["treatment"] = None
        names = treatment
    is_numbered = variety and not named.get("variety") and variety == table.find("entry")
    if variety and is_numbered and names and groups_alike(table, variety, names):
        found["variety"] = names
    return {factor: found[factor] for factor in HEADINGS}


def level_of(text: str) -> str:
    """Return a cell as the name of a variety, a treatment or a block, which is empty if it has none."""
    return "" if _NO_LEVEL.fullmatch(text) else " ".join(text.split())


def groups_alike(table: Table, first: str, second: str) -> bool:
    """Return whether two columns group the plots alike, as a variety's name and its number do."""
    pair = (table.columns[first], table.columns[second])
    return len(set(pair[0])) == len(set(pair[1])) == len(set(zip(*pair, strict=True)))


def marked_checks(table: Table) -> list[bool]:
    """Return whether each row is marked as a check."""
    column = table.find(*_CHECK_HEADINGS)
    marks = table.columns[column] if column else [""] * len(table.lines)
    return [not is_missing(mark) and id_key(mark).casefold() not in _NO_CHECK for mark in marks]


def _by_heading(table: Table, factor: str, taken: Collection[str | None]) -> str | None:
    for headings in HEADINGS[factor]:
        found = [
            c
            for c in map(table.find, headings)
            if c and c not in taken and any(map(level_of, table.columns[c]))
        ]
        for other in found[1:]:
            if not groups_alike(table, found[0], other):
                raise TableError(
                    f"{table.path} has both {found[0]} and {other}. Choose with `{factor}_column`."
                )
        if found:
            return found[0]
    return None


def _one_value(texts: list[str], codes: Collection[str]) -> str:
    """Return the mean of a plot's records if they are numbers, and else all that differ.

    A code for no value stays only if the plot has nothing else.
    """
    filled = [text for text in texts if text not in ("", "NA")]
    filled = [text for text in filled if text not in codes] or filled[:1]
    if len(set(filled)) < 2:
        return filled[0] if filled else ""
    try:
        return str(np.mean([float(text.replace(",", ".")) for text in filled]))
    except ValueError:
        return "; ".join(dict.fromkeys(filled))
