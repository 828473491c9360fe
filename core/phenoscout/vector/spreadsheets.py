"""Writes the attributes of layers as CSV or xlsx. No text becomes a formula."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from phenoscout.outputs import StrPath, require_suffix
from phenoscout.vector.geopackage import Layer, Row, stored

Sheet = tuple[Layer, Sequence[Row]]


def table_paths(table: StrPath | None, names: Sequence[str]) -> list[Path]:
    """The files that `--table` stands for: one workbook, or a CSV for each of the named layers."""
    if table is None:
        return []
    path = Path(table)
    require_suffix(path, ".csv", ".xlsx")
    others = names[1:] if path.suffix.lower() == ".csv" else ()
    return [path, *(path.with_stem(f"{path.stem}-{name}") for name in others)]


def write_tables(paths: Sequence[Path], sheets: Sequence[Sheet]) -> None:
    """Fill the files from `table_paths`."""
    if paths and paths[0].suffix.lower() == ".xlsx":
        _write_workbook(paths[0], sheets)
        return
    for path, sheet in zip(paths, sheets, strict=False):
        # Excel needs the byte order mark to take the file for UTF-8.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([_defused(value) for value in row] for row in _cells(*sheet))


def _write_workbook(path: Path, sheets: Sequence[Sheet]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for layer, rows in sheets:
        sheet = workbook.create_sheet(layer.name)
        sheet.freeze_panes = "A2"
        for row, values in enumerate(_cells(layer, rows), 1):
            for column, value in enumerate(values, 1):
                if isinstance(value, str):
                    sheet.cell(row, column, ILLEGAL_CHARACTERS_RE.sub(" ", value)).data_type = "s"
                else:
                    sheet.cell(row, column, value)
        for cell in sheet[1]:
            sheet.column_dimensions[cell.column_letter].width = max(len(cell.value) + 2, 12)
    workbook.save(path)


def _cells(layer: Layer, rows: Sequence[Row]) -> Iterator[list[Any]]:
    # A workbook has no cell type for bytes or for a time zone.
    kinds: Mapping[str, str] = {
        n: "str" if k in ("bytes", "datetime") else k for n, k in layer.fields.items()
    }
    yield list(kinds)
    for _, values in rows:
        yield [stored(values[name], kind) for name, kind in kinds.items()]


def _defused(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
