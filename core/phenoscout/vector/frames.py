"""GeoDataFrames become layers, and layers GeoDataFrames."""

from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.errors import LayerError
from phenoscout.outputs import file_key
from phenoscout.vector.reading import Columns, StoredLayer, geopackage_layers
from phenoscout.vector.records import find_record
from phenoscout.vector.schema import Layer, free_name
from phenoscout.vector.writing import write_layer

ORIGIN = "phenoscout_origin"
"""Under this key a frame's `attrs` hold the file and the layer that it was read from, and the file's key."""
_MAIN_LAYERS = {"rank": "ranking", "farm": "fields"}
"""These jobs' files may list another layer first."""
_KINDS = {
    "boolean": "bool",
    "integer": "int64",
    "floating": "float",
    "mixed-integer-float": "float",
    "decimal": "float",
    "date": "date",
    "datetime": "datetime",
    "datetime64": "datetime",
    "bytes": "bytes",
}
"""This gives the field type for what pandas finds in a column. All else is text."""


def read_frame(path: Path, layer: str | None) -> Any:
    """Read the named layer of a GeoPackage, or else its first, as a GeoDataFrame."""
    import geopandas
    import pandas

    record = find_record(path)  # It refuses a missing or damaged file.
    layer = layer or _MAIN_LAYERS.get(record.get("job", "")) or geopackage_layers(path)[0]
    stored = StoredLayer.of(path, layer)
    columns = stored.read()
    frame = pandas.DataFrame(columns.arrays, index=range(len(columns.shapes)))
    for name, kind in columns.fields.items():
        if kind in ("date", "datetime"):
            has_zone = frame[name].astype(str).str.contains(r"T.*[Z+-]").any()
            frame[name] = pandas.to_datetime(frame[name], format="ISO8601", utc=has_zone).dt.as_unit("ms")
    if stored.geometry_type:
        shapes = free_name("geometry", columns.fields)
        frame[shapes] = geopandas.GeoSeries(columns.shapes, crs=stored.stated_crs)
        frame = geopandas.GeoDataFrame(frame, geometry=shapes)
    frame.attrs[ORIGIN] = (str(path.absolute()), layer, file_key(path))
    return frame


def write_frame(path: Path, name: str, frame: Any) -> None:
    """Write a GeoDataFrame as a layer of a GeoPackage, or in place of one."""
    if frame.active_geometry_name is None:
        raise LayerError(f"{path} has no active geometry column. Choose one with `set_geometry()`.")
    columns = columns_of(frame)
    try:
        write_layer(path, Layer(name, "Unknown", columns.fields), frame.crs, columns.rows())
    except (OSError, ValueError, OverflowError) as error:
        raise LayerError(f"{path} has a column that a layer can't hold: {error}. Drop it.") from error


def columns_of(frame: Any) -> Columns:
    """Return a GeoDataFrame's active shapes and its other columns. A named index counts as a column."""
    from pandas.api.types import infer_dtype

    shapes = frame.geometry.to_numpy()
    frame = frame.drop(columns=[name for name, dtype in frame.dtypes.items() if dtype.name == "geometry"])
    frame = frame.rename(columns=str)
    if index := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(index)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise LayerError(f"A table has two columns called '{twice}'. Drop one.")
    fields = {}
    arrays = {}
    for name, column in frame.items():
        values = column.astype(object)
        fields[name] = _KINDS.get(
            infer_dtype(values.dropna()), "float" if column.dtype.kind == "f" else "str"
        )
        arrays[name] = np.where(column.isna(), np.array(None), values.to_numpy())
    return Columns(shapes, list(range(1, len(shapes) + 1)), fields, arrays)
