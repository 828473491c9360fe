"""Every vector file is read here: a user's layers and our own results, whole or a part at a time."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import LayerError, listed
from phenoscout.vector.schema import Row, kind_of

Bounds = tuple[float, float, float, float]

_CHUNK = 20_000
_KML_STYLING = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")
_NUMBERS = {"bool": bool, "int64": int, "float": float}


@dataclass(frozen=True)
class Columns:
    """This holds features as arrays, with each field's type in `fields`.

    A shape that is absent or can't be read is None. Days and times are text.
    """

    shapes: NDArray[np.object_]
    feature_ids: list[int]
    fields: dict[str, str]
    arrays: dict[str, NDArray[Any]]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Return a column with NaN for NULL. One that wasn't read is all NaN."""
        if name not in self.arrays:
            return np.full(len(self.shapes), np.nan)
        return self.arrays[name].astype(float)

    def values(self, name: str) -> list[Any]:
        """Return a column as Python's values, with None for NULL. Lists and times of day become text."""
        kind = self.fields[name]
        convert = _NUMBERS.get(kind) or (bytes if kind == "bytes" else _as_text)
        return [None if _is_null(value) else convert(value) for value in self.arrays[name].tolist()]

    def rows(self) -> list[Row]:
        """Return each feature's shape and values."""
        columns = {name: self.values(name) for name in self.fields}
        return [
            (shape, {name: values[row] for name, values in columns.items()})
            for row, shape in enumerate(self.shapes)
        ]


@dataclass(frozen=True)
class StoredLayer:
    """A stored layer describes one layer of a file, and reads it. A table's `geometry_type` is None.

    `path` is the user's, for messages. `fetch` reads the named fields, with any of pyogrio's filters.
    """

    path: Path
    name: str
    geometry_type: str | None
    count: int
    stated_crs: str | None
    field_names: list[str]
    fetch: Callable[..., Columns] = field(repr=False)
    key: str = ""

    @classmethod
    def of(cls, path: Path, name: str, required: Sequence[str] = ()) -> "StoredLayer":
        """Return a layer of a GeoPackage, and refuse it if it lacks one of the `required` fields."""
        layers = geopackage_layers(path)
        if name not in layers:
            raise LayerError(f"{path} has no layer '{name}'. It has {listed(layers)}.")
        layer = gdal_layer(_geopackage_name(path), name, path)
        if missing := sorted(set(required) - set(layer.field_names)):
            raise LayerError(
                f"The layer {name} of {path} has lost its field {missing[0]}. Keep it, or make it again."
            )
        return layer

    @property
    def crs(self) -> pyproj.CRS:
        """Return the CRS of a layer that we wrote."""
        if not self.stated_crs:
            raise LayerError(f"The layer {self.name} of {self.path} has lost its CRS. Make the file again.")
        return pyproj.CRS(self.stated_crs)

    def read(self, names: Sequence[str] | None = None, **filters: object) -> Columns:
        """Read those of the named fields that the layer has, or else all."""
        wanted = self.field_names if names is None else [name for name in self.field_names if name in names]
        return self.fetch(wanted, **filters)

    def chunks(self, names: Sequence[str] | None = None, where: str = "TRUE") -> Iterator[Columns]:
        """Read a GeoPackage's layer a part at a time, so that memory doesn't grow with it."""
        last = -1
        while True:
            chunk = self.read(names, where=f'"{self.key}" > {last} AND ({where})', max_features=_CHUNK)
            if chunk.feature_ids:
                yield chunk
            if len(chunk.feature_ids) < _CHUNK:
                return
            last = max(chunk.feature_ids)

    def first(self, name: str) -> Any:
        """Return the first feature's value of a field, or None if there is none."""
        columns = self.read([name], max_features=1)
        return next(iter(columns.values(name)), None) if columns.fields else None


def read_rows(path: Path, layer: str, bounds: Bounds | None = None, *, where: str = "TRUE") -> Iterator[Row]:
    """Yield a GeoPackage layer's features, or those that touch `bounds` or meet the SQL condition `where`."""
    stored = StoredLayer.of(path, layer)
    for chunk in [stored.read(bbox=bounds, where=where)] if bounds else stored.chunks(where=where):
        yield from chunk.rows()


def geopackage_layers(path: Path) -> list[str]:
    """Return the names of a GeoPackage's layers and tables."""
    return [name for name in gdal_layer_names(_geopackage_name(path), path) if name != "layer_styles"]


def gdal_layer_names(dataset: Path | str, given: Path) -> dict[str, str | None]:
    """Return the geometry type of each layer, by its name. `given` is the user's path, for messages."""
    with _reading(given) as pyogrio:
        return dict(pyogrio.list_layers(dataset).tolist())


def gdal_layer(dataset: Path | str, name: str, given: Path) -> StoredLayer:
    """Return a layer in any of GDAL's formats."""
    with _reading(given) as pyogrio:
        info = pyogrio.read_info(dataset, layer=name, force_feature_count=True)
    options: dict[str, object] = {"layer": name, "datetime_as_string": True, "return_fids": True}
    if info["driver"] == "GeoJSON":
        options["ARRAY_AS_STRING"] = "YES"
    if info["encoding"] != "UTF-8":
        # A Shapefile that states its encoding is reported as UTF-8, since GDAL converts it.
        options["encoding"] = "UTF-8"

    def fetch(names: Sequence[str], **filters: object) -> Columns:
        with _reading(given) as pyogrio:
            meta, ids, shapes, arrays = pyogrio.raw.read(
                dataset, columns=names, force_2d=True, **options, **filters
            )
            fields = {}
            columns = {}
            for own, dtype, values in zip(meta["fields"], meta["dtypes"], arrays, strict=True):
                if dtype == "int64" and values.dtype.kind == "f" and (np.abs(values) > 2**52).any():
                    # Beside NULLs whole numbers come as floats, which would round a long barcode.
                    is_known = values == values
                    values = values.astype(object)
                    known = pyogrio.raw.read(dataset, columns=[own], fids=ids[is_known], **options)
                    values[is_known] = known[3][0]
                fields[own or "unnamed"] = kind_of(dtype, values)
                columns[own or "unnamed"] = values
        with np.errstate(invalid="ignore"):
            parsed = shapely.from_wkb([None] * len(ids) if shapes is None else shapes, on_invalid="fix")
        return Columns(parsed, ids.tolist(), fields, columns)

    styling = _KML_STYLING if "KML" in info["driver"] else ()
    names = [own for own in info["fields"] if own not in styling]
    return StoredLayer(
        given, name, info["geometry_type"], info["features"], info["crs"], names, fetch, info["fid_column"]
    )


def parquet_layer(path: Path, given: Path) -> StoredLayer:
    """Return the one layer of a GeoParquet file, for which GDAL's wheels have no driver."""
    import geopandas
    import pyarrow.parquet

    from phenoscout.vector.frames import columns_of

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, StopIteration) as error:
            raise LayerError(
                f"{given} is no GeoParquet file, or is damaged. Save it with its shapes and their CRS."
            ) from error

    with reading(), path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        count = file.metadata.num_rows
        head = pyarrow.BufferOutputStream()
        pyarrow.parquet.write_table(file.schema_arrow.empty_table(), head)
        empty = geopandas.read_parquet(pyarrow.BufferReader(head.getvalue()))

    def fetch(names: Sequence[str]) -> Columns:
        with reading(), path.open("rb") as stream:
            whole = columns_of(geopandas.read_parquet(stream))
        fields = {name: whole.fields[name] for name in names}
        return Columns(shapely.force_2d(whole.shapes), whole.feature_ids, fields, whole.arrays)

    crs = empty.crs and empty.crs.to_wkt()
    return StoredLayer(given, path.stem, "Unknown", count, crs, list(columns_of(empty).fields), fetch)


def _geopackage_name(path: Path) -> str:
    """Return a GeoPackage's name for pyogrio, which would take ! and ; in a plain path for parts of a URL."""
    escaped = path.absolute().as_posix().replace('"', '\\"')
    return f'GPKG:"{escaped}"'


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _as_text(value: object) -> str:
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


@contextmanager
def _reading(given: Path) -> Iterator[Any]:
    """Yield pyogrio, and turn its failures to read into `LayerError`."""
    import pyogrio  # It loads pandas, which is slow, and of no use to a worker.

    errors = pyogrio.errors
    try:
        # GDAL's remarks are of rings that it closed, and of measures and curves that it flattened.
        with warnings.catch_warnings(action="ignore"):
            yield pyogrio
    except UnicodeDecodeError as error:
        raise LayerError(
            f"The text in {given} is not UTF-8, and the file doesn't name its encoding. For a Shapefile, "
            "write the encoding, such as 1252 or 932, in a .cpg file of the same name."
        ) from error
    except (errors.DataSourceError, errors.DataLayerError, ValueError) as error:
        raise LayerError(
            f"{given} is not a vector layer, or is damaged. Copy it again, or save it as a GeoPackage."
        ) from error
