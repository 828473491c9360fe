"""Writes layers and tables that are in memory to files, so that they are read and checked as files are."""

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
    """The files that stand for one call's arguments. They are removed with `stack`.

    `default_crs` gives the CRS of a bare geometry, or None if nothing tells it.
    """

    def __init__(self, stack: ExitStack, default_crs: Callable[[str], Any]) -> None:
        self._stack = stack
        self._default_crs = default_crs
        self.names: dict[str, str] = {}
        """What a message calls each of the files."""

    def file_for(self, keyword: str, value: Any, kinds: Sequence[Any]) -> Any:
        """The file that stands for a value of one of these types. Any other value is given back."""
        if not isinstance(value, DataFrame | GeoSeries | Geometry):
            return value
        is_layer = Geometry in kinds and isinstance(value, GeoDataFrame | GeoSeries | Geometry)
        is_result = not is_layer and DataFrame not in kinds
        folder = Path(self._stack.enter_context(TemporaryDirectory(prefix=IN_MEMORY_PREFIX))).resolve()
        path = folder / f"{keyword}{'.gpkg' if is_layer or is_result else '.csv'}"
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
    shapes = [name for name, dtype in table.dtypes.items() if dtype.name == "geometry"]
    table.drop(columns=shapes).to_csv(path, index=any(table.index.names))


def _write_result(path: Path, keyword: str, frame: GeoDataFrame) -> None:
    """Copy the GeoPackage that the frame came from, for its other layers and its record."""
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
