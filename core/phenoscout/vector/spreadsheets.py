"""Layers are exported as tables: CSV, xlsx, or with their shapes GeoParquet. No text becomes a formula."""

import csv
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyproj

from phenoscout.outputs import StrPath, require_suffix
from phenoscout.vector.schema import Layer, Row, stored
from phenoscout.vector.tables import plain_numbers
from phenoscout.vector.writing import write_layer

Sheet = tuple[Layer, Sequence[Row]]


def table_paths(table: StrPath | None, names: Sequence[str]) -> list[Path]:
    """Return the files that `table` stands for: one workbook, or else a file for each of the named layers."""
    if table is None:
        return []
    path = Path(table)
    require_suffix(path, ".csv", ".xlsx", ".parquet")
    others = names[1:] if path.suffix.lower() != ".xlsx" else ()
    return [path, *(path.with_stem(f"{path.stem}-{name}") for name in others)]


def write_tables(
    paths: Sequence[Path], sheets: Sequence[Sheet], crs: pyproj.CRS, number_fields: Collection[str] = ()
) -> None:
    """Write the sheets to the files from `table_paths`.

    `number_fields` hold text that came from a user's table. Each that holds only numbers is written as such.
    """
    if paths:
        sheets = [_with_numbers(*sheet, number_fields) for sheet in sheets]
    if paths and paths[0].suffix.lower() == ".xlsx":
        _write_workbook(paths[0], sheets)
        return
    for path, (layer, rows) in zip(paths, sheets, strict=False):
        write_table(path, layer, rows, crs)


def write_table(path: Path, layer: Layer, rows: Iterable[Row], crs: pyproj.CRS) -> None:
    """Write one layer as CSV or GeoParquet. Memory doesn't grow with its rows."""
    if path.suffix.lower() == ".parquet":
        write_layer(path, layer, crs, rows)
        return
    # Excel needs the byte order mark to take the file for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([_escape_formula(value) for value in row] for row in _cells(layer, rows))


def _with_numbers(layer: Layer, rows: Sequence[Row], fields: Collection[str]) -> Sheet:
    for name in (name for name, kind in layer.fields.items() if name in fields and kind == "str"):
        texts = [stored(values[name], "str") for _, values in rows]
        numbers = plain_numbers(texts)
        # Plots 1.1 and 1.10 must stay apart.
        if numbers is None or (name == "plot_id" and len(set(numbers)) < len(set(texts))):
            continue
        kind = "int64" if all(number.is_integer() for number in filter(None, numbers)) else "float"
        layer = replace(layer, fields={**layer.fields, name: kind})
        rows = [(shape, {**values, name: n}) for (shape, values), n in zip(rows, numbers, strict=True)]
    return layer, rows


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
                    text_cell = sheet.cell(row, column, ILLEGAL_CHARACTERS_RE.sub(" ", value))
                    text_cell.data_type = "s"
                else:
                    sheet.cell(row, column, value)
        for cell in sheet[1]:
            sheet.column_dimensions[cell.column_letter].width = max(len(cell.value) + 2, 12)
    workbook.save(path)


def _cells(layer: Layer, rows: Iterable[Row]) -> Iterator[list[Any]]:
    """Yield the row of headings, and then each feature's values."""
    # A workbook has no cell type for bytes or for a time zone.
    kinds: Mapping[str, str] = {
        name: "str" if kind in ("bytes", "datetime") else kind for name, kind in layer.fields.items()
    }
    yield list(kinds)
    for _, values in rows:
        yield [stored(values[name], kind) for name, kind in kinds.items()]


def _escape_formula(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        return f"'{value}"
    return value
