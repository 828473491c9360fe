"""Writes GeoPackages in batches, with their styles and the record of how they were made, and reads them."""

import datetime
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any

import fiona
import numpy as np
import pyproj
import shapely
from fiona._err import CPLE_BaseError
from fiona.errors import FionaError
from shapely.geometry import mapping, shape

from phenoscout.errors import AmbiguousInputWarning, LayerError, warn
from phenoscout.outputs import IN_MEMORY_PREFIX
from phenoscout.vector.styles import with_aliases, with_rounding

FORMAT_VERSION = 1
RECORD_TAG = "PHENOSCOUT"
"""The record is stored as JSON in the layer metadata item of this name."""
_CASTS: dict[str, Any] = {"int": int, "int64": int, "float": float, "bool": bool, "bytes": bytes}
_BULK_TYPES = {
    "int": "int32",
    "int64": "int64",
    "float": "float64",
    "bool": "bool",
    "date": "datetime64[D]",
    "str": "object",
}
_BULK_ROWS = 5000

Row = tuple[shapely.Geometry, Mapping[str, Any]]
"""A row is a shape, or None in a table, and the values of the fields. None and NaN are stored as NULL."""


@dataclass(frozen=True)
class Layer:
    """A layer to be written has a name, a geometry type, fields and a QGIS style.

    The geometry type of a table is "None". The fields' types are fiona's. `aliases` name any fields that
    aren't ours.
    """

    name: str
    geometry: str
    fields: Mapping[str, str]
    style: str = ""
    description: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)


class GeoPackage:
    """This creates a GeoPackage with these layers, empty at first. Failures to write raise `OSError`."""

    def __init__(self, path: Path, crs: pyproj.CRS, layers: Iterable[Layer]) -> None:
        self.path = path
        self.layers = list(layers)
        self._crs = crs
        for layer in self.layers:
            schema = {"geometry": layer.geometry, "properties": dict(layer.fields)}
            with self._open(
                layer.name,
                "w",
                schema=schema,
                crs_wkt=crs.to_wkt(),
                FID=free_name("fid", layer.fields),
                GEOMETRY_NAME=free_name("geom", layer.fields),
                DESCRIPTION=layer.description,
            ):
                pass
        self._write_styles()

    @classmethod
    def copy_of(cls, source: Path, path: Path, name: str) -> "GeoPackage":
        """Copy a GeoPackage with all that a user has added to it, to amend its layer of this name."""
        with writing(), closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(path)) as new:
            old.backup(new)
            new.execute("PRAGMA journal_mode = DELETE")
        with fiona.open(path, layer=name) as features:
            package = cls(path, pyproj.CRS(features.crs_wkt), [])
            package.layers = [Layer(name, features.schema["geometry"], features.schema["properties"])]
        return package

    def update(self, key: str, name: str, values: Mapping[int, object]) -> None:
        """Set the field `name` of the first layer. `values` go by the field `key`."""
        with writing(), closing(sqlite3.connect(self.path)) as database, database:
            # The triggers of the spatial index name these, but call them only when a shape changes.
            for function in ("ST_IsEmpty", "ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY"):
                database.create_function(function, 1, lambda _: None)
            statement = f'UPDATE "{self.layers[0].name}" SET "{name}" = ? WHERE "{key}" = ?'  # nosec B608
            database.executemany(statement, [(value, own) for own, value in values.items()])

    def append(self, layer: Layer, rows: Iterable[Row]) -> None:
        """Add features. Values that the layer has no field for are left out."""
        if records := [feature(row, layer.fields) for row in rows]:
            with self._open(layer.name, "a") as features:
                features.writerecords(records)

    @contextmanager
    def in_bulk(self, layer: Layer, **shared: object) -> Iterator[Callable[[Iterable[Row]], None]]:
        """Yield a much faster `append`, for layers of numbers, dates and text.

        Every row gets the `shared` values.
        """
        import pyogrio  # It loads pandas, which is slow, and of no use to a worker.

        waiting: list[Row] = []

        def flush() -> None:
            if pyogrio.util.vsi_path(self.path) != str(self.path):  # It takes ! and ; for parts of a URL.
                self.append(layer, ((shape, {**row, **shared}) for shape, row in waiting))
                return
            values = [[shared[n] if n in shared else row[n] for _, row in waiting] for n in layer.fields]
            nulls = [np.array([value is None or value != value for value in column]) for column in values]
            columns = []
            for column, is_null, kind in zip(values, nulls, layer.fields.values(), strict=True):
                filler = "" if kind == "str" else 0
                filled = [filler if null else value for value, null in zip(column, is_null, strict=True)]
                columns.append(np.array(filled, _BULK_TYPES[kind]))
            shapes = shapely.to_wkb([shape for shape, _ in waiting])
            with writing():
                pyogrio.raw.write(
                    self.path,
                    shapes,
                    columns,
                    fields=list(layer.fields),
                    field_mask=nulls,
                    layer=layer.name,
                    driver="GPKG",
                    geometry_type=layer.geometry,
                    crs=self._crs.to_wkt(),
                    append=True,
                )

        def append(rows: Iterable[Row]) -> None:
            waiting.extend(rows)
            if len(waiting) >= _BULK_ROWS:
                flush()
                waiting.clear()

        yield append
        if waiting:
            flush()

    def record(self, job: str, record: Mapping[str, Any]) -> None:
        """Store how the file was made, in the metadata of its first layer."""
        header = {"format_version": FORMAT_VERSION, "phenoscout_version": version("phenoscout"), "job": job}
        with self._open(self.layers[0].name, "a") as features:
            features.update_tag_item(RECORD_TAG, json.dumps({**header, **record}, default=str))

    def _write_styles(self) -> None:
        """Write the table from which QGIS reads each layer's default style, in the form that it expects."""
        rows = [
            {
                "f_table_catalog": "",
                "f_table_schema": "",
                "f_table_name": layer.name,
                "f_geometry_column": free_name("geom", layer.fields),
                "styleName": layer.name,
                "styleQML": with_rounding(
                    with_aliases(layer.style, layer.fields, layer.aliases), layer.fields
                ),
                "styleSLD": "",
                "useAsDefault": True,
                "description": "Phenoscout",
                "owner": "",
                "ui": "",
                "update_time": None,
            }
            for layer in self.layers
            if layer.style
        ]
        if not rows:
            return
        fields = dict.fromkeys(rows[0], "str") | {"useAsDefault": "bool", "update_time": "datetime"}
        with self._open("layer_styles", "w", schema={"geometry": "None", "properties": fields}) as table:
            table.writerecords({"geometry": None, "properties": row} for row in rows)

    @contextmanager
    def _open(self, layer: str, mode: str, **options: object) -> Iterator[fiona.Collection]:
        with writing(), fiona.open(self.path, mode, driver="GPKG", layer=layer, **options) as features:
            yield features


@contextmanager
def writing() -> Iterator[None]:
    """Turn GDAL's failures to write, such as on a full disk, into `OSError`."""
    try:
        yield
    except (FionaError, CPLE_BaseError, RuntimeError, sqlite3.Error) as error:
        raise OSError(str(error)) from error


def feature(row: Row, fields: Mapping[str, str]) -> dict[str, Any]:
    """Convert a row to the mapping that fiona writes."""
    geometry, values = row
    properties = {name: stored(values[name], kind.partition(":")[0]) for name, kind in fields.items()}
    return {"geometry": mapping(geometry) if geometry else None, "properties": properties}


def stored(value: Any, kind: str) -> Any:
    """Convert a value to the one Python type of its field, or to None for NULL.

    fiona picks its setter by the value's type, whatever the field.
    """
    if value is None or value != value:
        return None
    if kind == "date":
        return datetime.date.fromisoformat(str(value)[:10])
    if kind == "datetime":
        return datetime.datetime.fromisoformat(str(value))
    return _CASTS.get(kind, str)(value)


def free_name(name: str, taken: Iterable[str]) -> str:
    """Return `name`, with a number if it needs one to differ from those `taken`. Letter case is ignored."""
    used = {other.casefold() for other in taken}
    free = name
    number = 0
    while free.casefold() in used:
        number += 1
        free = f"{name}_{number}"
    return free


def kept_fields(theirs: Mapping[str, str], ours: Iterable[str], origin: object) -> dict[str, tuple[str, str]]:
    """Return the name and type under which each of a user's columns can stand beside ours.

    A column that has to be renamed gets a warning, which names its `origin`.
    """
    kept = {}
    taken = list(ours)
    for name, kind in theirs.items():
        free = name
        if free_name(name, taken) != name:
            free = free_name(name, [*taken, *theirs])
            warn(
                f"The column '{name}' of {origin} is kept as '{free}', because the result has its own.",
                AmbiguousInputWarning,
            )
        kept[name] = free, _writable_type(kind)
        taken.append(free)
    return kept


def _writable_type(kind: str) -> str:
    """Return the field type, with no width, in which values of fiona's type `kind` are written."""
    plain = kind.partition(":")[0]
    if plain.startswith("int"):
        return "int64"
    if plain.startswith("float"):
        return "float"
    return plain if plain in (*_CASTS, "date", "datetime") else "str"


def describe_file(path: Path) -> dict[str, object]:
    """Return an input's path and size, for the record. Data that a script held in memory has neither."""
    if path.parent.name.startswith(IN_MEMORY_PREFIX):
        return {"path": None, "bytes": None}
    return {"path": str(path.absolute()), "bytes": path.stat().st_size}


def with_relative_path(described: dict[str, Any], output: Path) -> dict[str, Any]:
    """Add the way from the output's folder to a file's description, to find it after both have moved."""
    # On Windows no such way leads to another drive.
    with suppress(ValueError):
        if described["path"]:
            relative = Path(os.path.relpath(described["path"], output.absolute().parent))
            return described | {"relative_path": relative.as_posix()}
    return described


def find_described(described: Mapping[str, Any], result: Path) -> Path:
    """Return a file or folder that the record of `result` describes. It may have moved along with that.

    If it is gone, this is where it was.
    """
    recorded = Path(described["path"] or "data in memory")
    folder = result.absolute().parent
    if relative := described.get("relative_path"):
        return next((path for path in (folder / relative, recorded) if path.exists()), recorded)
    beside = folder / PureWindowsPath(recorded).name
    return beside if beside.exists() and not recorded.exists() else recorded


def read_rows(
    path: Path,
    layer: str,
    bounds: tuple[float, float, float, float] | None = None,
    *,
    where: str | None = None,
) -> Iterator[Row]:
    """Yield the features of a layer, or those that touch `bounds` or meet the SQL condition `where`."""
    with fiona.open(path.absolute(), layer=layer) as features:
        for feature in features.filter(bbox=bounds, where=where):
            geometry = shape(feature.geometry) if feature.geometry else None
            yield geometry, dict(feature.properties)


def read_record(path: str | Path) -> dict[str, Any]:
    """Return the format version, inputs, settings and models that a Phenoscout GeoPackage was made with."""
    if record := find_record(path):
        return record
    raise LayerError(f"{path} was not written by Phenoscout. Give its own output, not an exported copy.")


def find_record(path: str | Path) -> dict[str, Any]:
    """Return a GeoPackage's record, which is empty if Phenoscout didn't write the file."""
    if not Path(path).exists():
        raise LayerError(f"There is no file {path}. Check the path.")
    try:
        for name in fiona.listlayers(Path(path).absolute()):
            with fiona.open(Path(path).absolute(), layer=name) as features:
                if text := features.get_tag_item(RECORD_TAG):
                    return dict(json.loads(text))
    except FionaError as error:
        raise LayerError(f"{path} can't be read as a GeoPackage. If it is one, copy it again.") from error
    return {}


def job_of(path: Path) -> str | None:
    """Return the job that wrote a file, or None if it is absent, unreadable or not one of our GeoPackages."""
    with suppress(LayerError):
        return find_record(path).get("job") if path.suffix.lower() == ".gpkg" else None
    return None


def read_result(path: Path, *jobs: str, or_copy: bool = False) -> dict[str, Any]:
    """Return a file's record, and refuse a file from none of these `jobs` or from a newer Phenoscout.

    With `or_copy`, a file with no record, such as an exported copy, is accepted and gives an empty one.
    """
    record = find_record(path) if or_copy else read_record(path)
    if not record:
        return record
    if record["format_version"] > FORMAT_VERSION:
        raise LayerError(f"{path} was written by a newer Phenoscout. Upgrade this one.")
    if record["job"] not in jobs:
        commands = " or ".join(f"`phenoscout {job}`" for job in jobs)
        raise LayerError(
            f"{path} was written by `phenoscout {record['job']}`. Give the output of {commands}."
        )
    return record
