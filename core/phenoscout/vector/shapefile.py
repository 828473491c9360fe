"""Writes polygons in WGS 84 as a Shapefile."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from phenoscout.ground import WGS84
from phenoscout.outputs import require_suffix
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.writing import write_layer

_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_INDEXES = (".qix", ".sbn", ".sbx")


def shapefile_parts(path: Path) -> dict[str, Path]:
    """Return the paths of the files that make up a Shapefile, by suffix."""
    require_suffix(path, ".shp")
    return {suffix: path.with_suffix(suffix) for suffix in _PARTS}


def write_shapefile(parts: Mapping[str, Path], fields: Mapping[str, str], rows: Iterable[Row]) -> None:
    """Write a Shapefile, and move each of its files to the path that `parts` gives for its suffix."""
    main = parts[".shp"]
    fitted = ((shape, _fitted(values, fields)) for shape, values in rows)
    write_layer(main, Layer(main.stem, "Polygon", fields), WGS84, fitted)
    for suffix, path in parts.items():
        main.with_suffix(suffix).replace(path)


def _fitted(values: Mapping[str, Any], fields: Mapping[str, str]) -> dict[str, Any]:
    """Cut each text to its field's width, which is in bytes, between two characters."""
    fitted = dict(values)
    for name, kind in fields.items():
        if kind.startswith("str:") and values[name]:
            fitted[name] = values[name].encode()[: int(kind.removeprefix("str:"))].decode(errors="ignore")
    return fitted


def drop_stale_indexes(path: Path) -> None:
    """Delete a Shapefile's spatial indexes, which a GIS would go on using after the shapes are replaced."""
    for suffix in _INDEXES:
        path.with_suffix(suffix).unlink(missing_ok=True)
