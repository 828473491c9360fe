"""A GeoPackage is written in batches, with its styles and the record of how it was made."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyproj

from phenoscout.vector.reading import StoredLayer
from phenoscout.vector.records import write_record
from phenoscout.vector.schema import Layer, Row, free_name
from phenoscout.vector.styles import with_aliases, with_rounding
from phenoscout.vector.writing import write_layer

_BUFFERED_ROWS = 5000


class GeoPackage:
    """This creates a GeoPackage with these layers, empty at first. Failures to write raise `OSError`.

    One that `will_be_large` gets large pages, which its rows fill with a tenth less waste.
    """

    def __init__(
        self, path: Path, crs: pyproj.CRS, layers: Iterable[Layer], *, will_be_large: bool = False
    ) -> None:
        self.path = path
        self.layers = list(layers)
        self._crs = crs
        for layer in self.layers:
            write_layer(path, layer, crs)
        self._write_styles()
        if will_be_large:
            with _database(path) as database:
                database.executescript("PRAGMA page_size = 65536; VACUUM")

    @classmethod
    def copy_of(cls, source: Path, path: Path, layer: Layer) -> "GeoPackage":
        """Copy a GeoPackage with all that a user has added to it, to amend this layer of it."""
        with _database(source) as old, _database(path) as new:
            old.backup(new)
            new.execute("PRAGMA journal_mode = DELETE")
        package = cls(path, StoredLayer.of(path, layer.name).crs, [])
        package.layers = [layer]
        return package

    def update(self, key: str, name: str, values: Mapping[int, object]) -> None:
        """Set the field `name` of the first layer. `values` go by the field `key`."""
        with _database(self.path) as database, database:
            # The triggers of the spatial index name these, but call them only when a shape changes.
            for function in ("ST_IsEmpty", "ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY"):
                database.create_function(function, 1, lambda _: None)
            statement = f'UPDATE "{self.layers[0].name}" SET "{name}" = ? WHERE "{key}" = ?'  # nosec B608
            database.executemany(statement, [(value, own) for own, value in values.items()])

    def append(self, layer: Layer, rows: Iterable[Row]) -> None:
        """Add features. Values that the layer has no field for are left out."""
        write_layer(self.path, layer, self._crs, rows, append=True)

    @contextmanager
    def buffered(self, layer: Layer, **shared: object) -> Iterator[Callable[[Iterable[Row]], None]]:
        """Yield an `append` for a few rows at a time. Every row gets the `shared` values."""
        waiting: list[Row] = []

        def append(rows: Iterable[Row]) -> None:
            waiting.extend((shape, {**values, **shared}) for shape, values in rows)
            if len(waiting) >= _BUFFERED_ROWS:
                self.append(layer, waiting)
                waiting.clear()

        yield append
        self.append(layer, waiting)

    def record(self, job: str, record: Mapping[str, Any]) -> None:
        """Store how the file was made, in the metadata of its first layer."""
        write_record(self.path, self.layers[0].name, {"job": job, **record})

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
        write_layer(self.path, Layer("layer_styles", "None", fields), None, [(None, row) for row in rows])


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path)) as database:
            yield database
    except sqlite3.Error as error:
        raise OSError(str(error)) from error
