"""Layers and tables that are in memory are written to files, to be read and checked as files are."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from phenoscout.api.types import DataFrame, GeoDataFrame, Geometry, GeoSeries
from phenoscout.errors import InputTypeError, LayerError
from phenoscout.outputs import IN_MEMORY_PREFIX
from phenoscout.vector.frames import ORIGIN, write_frame
from phenoscout.vector.geopackage import RECORD_TAG, read_record


class Scratch:
    """A scratch area holds the temporary files that stand for one call's arguments.

    They are removed when `stack` closes. `default_crs` gives the CRS of a bare geometry from its keyword, or
    None if nothing tells it.
    """

    def __init__(self, stack: ExitStack, default_crs: Callable[[str], Any]) -> None:
        self._stack = stack
        self._default_crs = default_crs
        self.names: dict[str, str] = {}
        """This maps the path of each file to what a message calls it."""

    def file_for(self, keyword: str, value: Any, kinds: Sequence[Any]) -> Any:
        """Write a table or shapes to a file, and return its path. Any other value is returned as it is.

        `kinds` are the types that the parameter accepts. They decide whether the value is written as a layer,
        a result or a table.
        """
        if not isinstance(value, DataFrame | GeoSeries | Geometry):
            return value
        is_layer = Geometry in kinds and isinstance(value, GeoDataFrame | GeoSeries | Geometry)
        is_result = not is_layer and DataFrame not in kinds
        folder = Path(self._stack.enter_context(TemporaryDirectory(prefix=IN_MEMORY_PREFIX))).resolve()
        suffix = ".gpkg" if is_layer or is_result else ".csv"
        path = folder / f"{keyword}{suffix}"
        self.names[str(path)] = f"the {type(value).__name__} given as `{keyword}`"
        if is_layer:
            write_frame(path, keyword, self._as_frame(keyword, value))
        elif is_result:
            _write_result(path, keyword, value)
        else:
            _write_table(path, value)
        return path

    def _as_frame(self, keyword: str, value: Any) -> GeoDataFrame:
        import geopandas

        if isinstance(value, Geometry):
            value = geopandas.GeoSeries([value], crs=self._default_crs(keyword))
        return geopandas.GeoDataFrame(geometry=value) if isinstance(value, GeoSeries) else value


def _write_table(path: Path, table: DataFrame) -> None:
    """Write a table as CSV, without its geometry columns, and with its index if that has a name."""
    shapes = [name for name, dtype in table.dtypes.items() if dtype.name == "geometry"]
    table.drop(columns=shapes).to_csv(path, index=any(table.index.names))


def _write_result(path: Path, keyword: str, frame: GeoDataFrame) -> None:
    """Write a frame into a copy of the GeoPackage that it came from, to keep the other layers and record."""
    if ORIGIN not in frame.attrs:
        raise InputTypeError(
            f"`{keyword}` needs the other layers and the record of its GeoPackage too. "
            "Give that file, or a GeoDataFrame that `read_layer` read from it."
        )
    source, layer = frame.attrs[ORIGIN]
    if not Path(source).is_file():
        raise LayerError(f"`{keyword}` was read from {source}, which is gone. Its other layers are needed.")
    shutil.copyfile(source, path)
    write_frame(path, layer, frame, {RECORD_TAG: json.dumps(read_record(source))})
