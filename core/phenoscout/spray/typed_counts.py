"""A new map must not replace a file into which a scout has typed counts."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from phenoscout.crops.crop import Crop
from phenoscout.errors import OutputError, TableError
from phenoscout.spray.count_columns import count_headings
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.tables import id_key, read_table


def counts_among(cells: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Return the counts by their cell's number, as a map's record stores them."""
    counts = {str(cell["cell_id"]): cell.get("counted_pct") for cell in cells}
    return {cell: round(float(pct), 3) for cell, pct in counts.items() if pct is not None and pct == pct}


def refuse_to_lose_counts(output: Path, table: Path | None, new: Mapping[str, float], crop: Crop) -> None:
    """Refuse to replace a map or table that holds counts which would be lost.

    A count may go if the `new` map has it too, or if the earlier map took it from another file.
    """
    in_map, recorded = _counts_of_map(output)
    in_table = _counts_of_table(table, count_headings(crop)) if table else {}
    for path, counts in ((output, in_map), (table, in_table)):
        typed = [cell for cell, pct in counts.items() if pct not in (new.get(cell), recorded.get(cell))]
        if typed:
            raise OutputError(
                f"{path} holds {len(typed):,} counts that would be lost. Give it to `calibrate`, and choose "
                "another name for the new file."
            )


def _counts_of_map(path: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Return the counts that are in an earlier map now, and those that it was made with."""
    if not (earlier := SprayMap.at(path)):
        return {}, {}
    return counts_among(earlier.rows), earlier.record["counts"]


def _counts_of_table(path: Path, headings: list[str]) -> dict[str, object]:
    """Return the counts in an earlier table, by cell. What isn't a number stays text, which no map has."""
    if not path.exists():
        return {}
    try:
        table = read_table(path, *headings)
        cells = [
            id_key(text) for text in table.columns.get(table.find("cell_id") or "", map(str, table.lines))
        ]
        columns = [table.columns[name] for name in map(table.find, headings) if name]
    except TableError as error:
        # Excel may have saved it in another encoding, with the counts in it.
        if b"counted_pct" in path.read_bytes():
            raise OutputError(f"{path} may hold counts, so it isn't replaced. {error}") from error
        return {}
    return {cell: _number(text) for texts in columns for cell, text in zip(cells, texts, strict=True) if text}


def _number(text: str) -> object:
    try:
        return round(float(text.replace(",", ".")), 3)
    except ValueError:
        return text
