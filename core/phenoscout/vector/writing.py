"""Every vector file is written here: GeoPackage layers, Shapefiles and GeoParquet.

Failures to write, such as on a full disk, raise `OSError`.
"""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyproj
import shapely

from phenoscout.vector.schema import Layer, Row, free_name, stored

_BATCH_ROWS = 20_000
_ARROW_TYPES = {"int": "int32", "float": "double", "date": "date32", "bytes": "binary", "datetime": "str"}


def write_layer(
    path: Path, layer: Layer, crs: pyproj.CRS | None, rows: Iterable[Row] = (), *, append: bool = False
) -> None:
    """Write a layer in the format of the path's suffix, in place of any of its name, or `append` to it."""
    shapes = free_name("geometry" if path.suffix.lower() == ".parquet" else "geom", layer.fields)
    tables = (_as_arrow(layer, batch, shapes) for batch in _batches(rows))
    if path.suffix.lower() == ".parquet":
        _write_parquet(path, _as_arrow(layer, [], shapes).schema, tables, shapes, crs)
        return
    options: dict[str, object] = {"layer": layer.name}
    if layer.geometry != "None":
        options |= {"geometry_name": shapes, "geometry_type": layer.geometry, "crs": crs and crs.to_wkt()}
    if path.suffix.lower() == ".gpkg":
        keys = {"FID": free_name("fid", layer.fields), "GEOMETRY_NAME": shapes}
        options["dataset_options"] = {"VERSION": "1.2"}  # QGIS 3.22 warns of newer ones.
        options["layer_options"] = keys | {"DESCRIPTION": layer.description}
    with _writing(path) as (pyogrio, plain_path):
        for number, table in enumerate(tables):
            if len(table) or not append:
                pyogrio.write_arrow(table, plain_path, append=append or number > 0, **options)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yield the rows a few thousand at a time, and at least one batch."""
    rest = iter(rows)
    yield list(islice(rest, _BATCH_ROWS))
    while batch := list(islice(rest, _BATCH_ROWS)):
        yield batch


def _as_arrow(layer: Layer, rows: Sequence[Row], shapes: str) -> Any:
    """Return the rows as an Arrow table, with their shapes as WKB in the column `shapes`."""
    import pyarrow

    fields = []
    columns = []
    for name, described in layer.fields.items():
        kind, _, width = described.partition(":")
        values = [stored(row[name], kind) for _, row in rows]
        hints = {"GDAL:OGR:width": width} if width and kind == "str" else {}
        if kind == "datetime":
            # Arrow has one time zone for a column, and GDAL one for each value.
            values = [value and value.isoformat() for value in values]
            hints = {"GDAL:OGR:type": "DateTime"}
        columns.append(pyarrow.array(values, _ARROW_TYPES.get(kind, kind)))
        if width and kind == "float":
            columns[-1] = columns[-1].cast(pyarrow.decimal128(*map(int, width.split("."))))
        fields.append(pyarrow.field(name, columns[-1].type, metadata=hints))
    if layer.geometry != "None":
        columns.append(pyarrow.array(shapely.to_wkb([shape or None for shape, _ in rows]), "binary"))
        fields.append(pyarrow.field(shapes, "binary"))
    return pyarrow.table(columns, schema=pyarrow.schema(fields))


def _write_parquet(
    path: Path, schema: Any, tables: Iterable[Any], shapes: str, crs: pyproj.CRS | None
) -> None:
    """Write GeoParquet 1.1, or plain Parquet for a table with no shapes."""
    import pyarrow.parquet

    if shapes in schema.names:
        column: dict[str, object] = {
            "encoding": "WKB",
            "geometry_types": [],
            "crs": crs and crs.to_json_dict(),
        }
        about = {"version": "1.1.0", "primary_column": shapes, "columns": {shapes: column}}
        schema = schema.with_metadata({"geo": json.dumps(about)})
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table)


@contextmanager
def _writing(path: Path) -> Iterator[tuple[Any, Path]]:
    """Yield pyogrio and a path to the file that it takes, and turn its failures into `OSError`."""
    import pyogrio  # It loads pandas, which is slow, and of no use to a worker.

    path = path.absolute()
    # pyogrio remarks on a missing CRS. The job says what to do about that.
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        # pyogrio takes ! and ; for parts of a URL, except after a Windows drive.
        if pyogrio.util.vsi_path(path) != str(path):
            Path(scratch, "folder").symlink_to(path.parent, target_is_directory=True)
            path = Path(scratch, "folder", path.name)
        try:
            yield pyogrio, path
        except RuntimeError as error:
            raise OSError(str(error)) from error
