"""GeoPackages, written in batches, that carry their styles and the record of how they were made."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fiona
import pyproj
import shapely
from fiona._err import CPLE_BaseError
from fiona.errors import FionaError
from shapely.geometry import mapping, shape

from phenoscout.errors import LayerError

FORMAT_VERSION = 1
_RECORD_TAG = "PHENOSCOUT"

Row = tuple[shapely.Geometry, Mapping[str, Any]]


@dataclass(frozen=True)
class Layer:
    """A layer's name, geometry type, fields (in fiona's types) and QGIS style."""

    name: str
    geometry: str
    fields: Mapping[str, str]
    style: str


class GeoPackage:
    """A new file with these layers, empty at first. Failures to write raise `OSError`."""

    def __init__(self, path: Path, crs: pyproj.CRS, layers: Iterable[Layer]) -> None:
        self.path, self._layers = path, list(layers)
        for layer in self._layers:
            schema = {"geometry": layer.geometry, "properties": dict(layer.fields)}
            with self._open(layer.name, "w", schema=schema, crs_wkt=crs.to_wkt()):
                pass
        self._write_styles()

    def append(self, layer: Layer, rows: Iterable[Row]) -> None:
        """Add features."""
        if records := [
            {"geometry": mapping(geometry), "properties": dict(fields)} for geometry, fields in rows
        ]:
            with self._open(layer.name, "a") as features:
                features.writerecords(records)

    def record(self, record: Mapping[str, Any]) -> None:
        """Store how the file was made, in the metadata of its first layer."""
        with self._open(self._layers[0].name, "a") as features:
            features.update_tag_item(_RECORD_TAG, json.dumps({"format_version": FORMAT_VERSION, **record}))

    def _write_styles(self) -> None:
        """QGIS reads a layer's default style from a table of this name and shape."""
        rows = [
            {
                "f_table_catalog": "",
                "f_table_schema": "",
                "f_table_name": layer.name,
                "f_geometry_column": "geom",
                "styleName": layer.name,
                "styleQML": layer.style,
                "styleSLD": "",
                "useAsDefault": True,
                "description": "Phenoscout",
                "owner": "",
                "ui": "",
                "update_time": None,
            }
            for layer in self._layers
        ]
        fields = dict.fromkeys(rows[0], "str") | {"useAsDefault": "bool", "update_time": "datetime"}
        with self._open("layer_styles", "w", schema={"geometry": "None", "properties": fields}) as table:
            table.writerecords({"geometry": None, "properties": row} for row in rows)

    @contextmanager
    def _open(self, layer: str, mode: str, **options: object) -> Iterator[fiona.Collection]:
        try:
            with fiona.open(self.path, mode, driver="GPKG", layer=layer, **options) as features:
                yield features
        except (FionaError, CPLE_BaseError, RuntimeError) as error:
            raise OSError(str(error)) from error


def read_rows(
    path: Path, layer: str, bounds: tuple[float, float, float, float] | None = None
) -> Iterator[Row]:
    """The features of a layer, or those that touch `bounds`."""
    with fiona.open(path.absolute(), layer=layer) as features:
        for feature in features.filter(bbox=bounds):
            yield shape(feature.geometry), dict(feature.properties)


def read_record(path: str | Path) -> dict[str, Any]:
    """The format version, inputs, settings and models that a Phenoscout GeoPackage was made with."""
    try:
        for name in fiona.listlayers(Path(path).absolute()):
            with fiona.open(Path(path).absolute(), layer=name) as features:
                if text := features.get_tag_item(_RECORD_TAG):
                    return dict(json.loads(text))
    except FionaError as error:
        raise LayerError(f"{path} can't be read as a GeoPackage. Check the path.") from error
    raise LayerError(f"{path} was not written by Phenoscout.")
