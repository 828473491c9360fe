"""A scout's table gives its counts under many headings, in leaves or in percent."""

import re
from dataclasses import dataclass

import numpy as np

from phenoscout.crops.crop import Crop
from phenoscout.errors import SkippedInputWarning, TableError, listed, warn
from phenoscout.incidence.shares import USUAL_LEAVES, Numbers, ratio
from phenoscout.vector.aliases import ALIASES
from phenoscout.vector.tables import EAST, LONGITUDE, Table, heading_key, plain_numbers

CELL = ("cell_id", "cell")
DAY = ("counted_on", "count_date", "date", "day", "datum", "datetime", "timestamp")
_IN_PERCENT = ("counted_pct", "incidence_pct", "incidence", "counted")
_IN_LEAVES = ("diseased", "diseased_leaves")
_LEAVES = ("counted_leaves", "leaves", "total", "Blätter", "feuilles")
_OF_OUR_RESULTS = {"di_pct": _IN_PERCENT, "n_diseased": _IN_LEAVES, "n_leaves": _LEAVES}
"""These headings mean the same as those beside them, except in a copy of our own results."""
_CROP = ("crop", "Kultur", "culture")
_NO_DISEASE = re.compile(
    r"|.*(id|number|accuracy|dop)|(note|comment|remark|bemerkung|unnamed|column).*|no|nr|index|punkt|y|z"
    r"|latitude|northing|ele|alt|altitude|elevation|plot|field|schlag|row|rep|block|name|stage|bbch|week|year"
    r"|plants|healthy|scout"
)
"""A column with such a heading may hold numbers, and yet is no count."""
_SHAPEFILE_NAME_LENGTH = 10
_MOST_LEAVES = 10_000


@dataclass(frozen=True)
class CountedRows:
    """These give each row's incidence of the first disease, that of the others, and the leaves behind both.

    NaN is not counted.
    """

    pct: Numbers
    other_pct: Numbers
    leaves: Numbers


def count_headings(crop: Crop) -> list[str]:
    """Return the headings under which a number is a scout's."""
    named = [heading for disease in crop.diseases for heading in _headings(disease.column, *disease.headings)]
    return [*named, *_headings(*_IN_PERCENT, *_IN_LEAVES)]


def read_counts(table: Table, crop: Crop) -> CountedRows:
    """Read the counts. A column is in percent if it says so, and else in the unit of the first disease."""
    _check_crop(table, crop)
    is_ours = bool(find_column(table, "di_low_pct", "seen_di_pct", "rate_l_ha"))
    in_percent, in_leaves, totals = (
        (*same, *[ours] * (not is_ours)) for ours, same in _OF_OUR_RESULTS.items()
    )
    first, *others = ([disease.column, disease.name, *disease.headings] for disease in crop.diseases)
    candidates = _filled_columns(table, *first, *in_percent, *in_leaves)
    other_columns = _filled_columns(table, "other", *(name for names in others for name in names))
    total = find_column(table, *totals)
    _refuse_unknown_counts(table, crop, [*candidates, *other_columns, total])
    if not candidates:
        raise TableError(
            f"{table.path} holds no counts of {first[1]}. Fill in {first[0]} and leaves, or counted_pct. For "
            f"another crop than {crop.name}, give `crop`."
        )
    column = candidates[0]
    is_percent = table.says_percent(column) or column in _filled_columns(table, *in_percent)
    leaves = _leaves(table, total if is_percent else total or table.require(*totals[1:3]), is_percent)
    pct = _percent(table, column, leaves, is_percent)
    parts = [_percent(table, name, leaves, is_percent or table.says_percent(name)) for name in other_columns]
    other_pct = np.nansum(parts, axis=0).clip(0, 100) if parts else np.full(len(pct), np.nan)
    # Beside a count of one disease, a blank means that none of the other was seen.
    pct[np.isnan(pct) & (other_pct > 0)] = 0
    if np.isnan(pct).any() and not is_ours:
        names = table.columns.get(table.find("point") or "")
        blank = listed((names or table.lines)[row] for row in np.flatnonzero(np.isnan(pct)))
        warn(
            f"These {'points' if names else 'lines'} of {table.path} have no count, and are left out: "
            f"{blank}. Write 0 for none.",
            SkippedInputWarning,
        )
    return CountedRows(pct, np.where(np.isnan(pct), np.nan, other_pct), leaves)


def find_column(table: Table, *names: str) -> str | None:
    """Return the column with the first of these names, or else with one as a Shapefile cuts it."""
    return table.find(*names) or table.find(*(name[:_SHAPEFILE_NAME_LENGTH] for name in names))


def _headings(*names: str) -> list[str]:
    whole = [name + unit for name in names for unit in ("", "_pct", "_percent")]
    return [*whole, *(name[:_SHAPEFILE_NAME_LENGTH] for name in whole)]


def _filled_columns(table: Table, *names: str) -> list[str]:
    """Return the columns that have one of these names, perhaps with a unit, and aren't empty."""
    found = dict.fromkeys(filter(None, map(table.find, _headings(*names))))
    return [name for name in found if any(table.columns[name]) and not table.holds_dates(name)]


def _leaves(table: Table, column: str | None, is_percent: bool) -> Numbers:
    """Return the leaves that were picked. Beside a percentage they may be left out."""
    if is_percent and not (column and table.holds_numbers(column)):
        return np.full(len(table.lines), float(USUAL_LEAVES))
    leaves = np.array(table.numbers(str(column), 0, _MOST_LEAVES), float)
    return np.where(leaves > 0, leaves, USUAL_LEAVES if is_percent else np.nan)


def _percent(table: Table, column: str, leaves: Numbers, is_percent: bool) -> Numbers:
    """Return a column as percent of the leaves, and refuse numbers that may be in another unit."""
    numbers = np.array(table.numbers(column, 0, 100 if is_percent else _MOST_LEAVES), float)
    diseased = numbers * leaves / 100 if is_percent else numbers
    broken = np.flatnonzero(np.abs(diseased - diseased.round()) > 0.005)
    if is_percent:
        if broken.size and np.nanmax(numbers) <= 1 and "%" not in "".join(table.columns[column]):
            raise TableError(
                f"No value of {column} in {table.path} is over 1, so they may be shares of 1. Write them in "
                "percent, each with the sign %."
            )
        return numbers
    for row in broken.tolist():
        raise table.error(
            row,
            f"{column} is {numbers[row]:g}, which is no number of leaves. If these are shares of 1 or "
            f"percentages, write them in percent, under the heading '{column} %'",
        )
    for row in np.flatnonzero(np.isfinite(numbers) & ~(numbers <= leaves)).tolist():
        picked = "aren't given" if np.isnan(leaves[row]) else f"are {leaves[row]:g}"
        raise table.error(row, f"{column} is {numbers[row]:g}, but the leaves picked {picked}")
    return ratio(100 * numbers, leaves)


def _check_crop(table: Table, crop: Crop) -> None:
    """Refuse a table that names another crop."""
    ours = {heading_key(name) for name in ("", crop.name, *crop.other_names)}
    for row, name in enumerate(table.columns.get(table.find(*_CROP) or "", [])):
        if heading_key(name) not in ours:
            raise table.error(
                row, f"the crop is '{name}', but the thresholds are for {crop.name}. Give `crop`"
            )


def _refuse_unknown_counts(table: Table, crop: Crop, read: list[str | None]) -> None:
    """Refuse a column that may count a disease which we don't know, and name any other of numbers."""
    known = _headings(*ALIASES, *CELL, *DAY, *LONGITUDE, *EAST, *_LEAVES)
    known_keys = set(map(heading_key, known))
    unread = {}
    for name, texts in table.columns.items():
        key = heading_key(table.headings[name])
        if name not in read and key not in known_keys and not _NO_DISEASE.fullmatch(key):
            cells = (plain_numbers([text.rstrip("% ")]) for text in texts)
            unread[name] = [cell[0] for cell in cells if cell and cell[0]]
    if counts := [name for name, cells in unread.items() if cells and 0 < min(cells) <= max(cells) <= 999]:
        names = listed([*(disease.column for disease in crop.diseases), "other"])
        raise TableError(
            f"{table.path} has numbers under {listed(counts)}, which is no disease of {crop.name} that we "
            f"know. If they are diseased leaves, call the column one of {names}, or give another `crop`. If "
            "not, start its heading with 'note'."
        )
    if others := [name for name, cells in unread.items() if cells]:
        warn(f"These columns of {table.path} are not read: {listed(others)}.", SkippedInputWarning)
