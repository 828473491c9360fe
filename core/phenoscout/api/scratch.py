"""Layers and tables that are in memory are written to files, to be read and checked as files are."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from phenoscout.api.types import DataFrame, GeoDataFrame, Geometry, GeoSeries
from phenoscout.errors import InputTypeError, LayerError
from phenoscout.outputs import IN_MEMORY_PREFIX, StrPath, check_outputs, file_key
from phenoscout.vector.frames import ORIGIN, write_frame
from phenoscout.vector.reading import StoredLayer
from phenoscout.vector.records import read_record, write_record


class Scratch:
    """A scratch area holds the temporary files that stand for one call's arguments.

    They are removed when `stack` closes. `default_crs` gives the CRS of a bare geometry from its keyword, or
    None if nothing tells it. With `any_layer`, a frame needn't be one of our results to stand for one.
    """

    def __init__(self, stack: ExitStack, default_crs: Callable[[str], Any], *, any_layer: bool) -> None:
        self.any_layer = any_layer
        self._stack = stack
        self._default_crs = default_crs
        self.names: dict[str, str] = {}
        """This maps the path of each file to what a message calls it."""
        self._origins: list[Path] = []

    def file_for(self, keyword: str, value: Any, kinds: Sequence[Any]) -> Any:
        """Write a table or shapes to a file, and return its path. Any other value is returned as it is.

        `kinds` are the types that the parameter accepts. They decide whether the value is written as a layer,
        a result or a table.
        """
        if not isinstance(value, DataFrame | GeoSeries | Geometry):
            return value
        is_layer = Geometry in kinds and isinstance(value, GeoDataFrame | GeoSeries | Geometry)
        is_result = not is_layer and DataFrame not in kinds
        if self.any_layer and isinstance(value, GeoDataFrame) and GeoDataFrame in kinds and not is_layer:
            is_result = ORIGIN in value.attrs or "leaf_id" in value
            is_layer = not is_result
        folder = Path(self._stack.enter_context(TemporaryDirectory(prefix=IN_MEMORY_PREFIX))).resolve()
        suffix = ".gpkg" if is_layer or is_result else ".csv"
        path = folder / f"{keyword}{suffix}"
        earlier = sum(Path(other).name == path.name for other in self.names)
        kind = type(value).__name__
        self.names[str(path)] = (
            f"{kind} {earlier + 1} of `{keyword}`" if earlier else f"the {kind} given as `{keyword}`"
        )
        if is_layer:
            write_frame(path, keyword, self._as_frame(keyword, value))
        elif is_result:
            self._origins.append(_write_result(path, keyword, value))
        else:
            _write_table(path, value)
        return path

    def protect(self, output: StrPath | None) -> None:
        """Refuse an output that is the file which one of the results was read from."""
        if output and self._origins:
            check_outputs([Path(output)], inputs=self._origins, overwrite=True)

    def _as_frame(self, keyword: str, value: Any) -> GeoDataFrame:
        import geopandas

        if isinstance(value, Geometry):
            value = geopandas.GeoSeries([value], crs=self._default_crs(keyword))
        return geopandas.GeoDataFrame(geometry=value) if isinstance(value, GeoSeries) else value


def _write_table(path: Path, table: DataFrame) -> None:
    """Write a table as CSV, without its geometry columns, and with its index if that has a name."""
    shapes = [name for name, dtype in table.dtypes.items() if dtype.name == "geometry"]
    table.drop(columns=shapes).to_csv(path, index=any(table.index.names))


def _write_result(path: Path, keyword: str, frame: GeoDataFrame) -> Path:
    """Write a frame into a copy of the GeoPackage that it came from, and return the path of the original.

    The copy keeps the other layers and the record, so the frame must still agree with those.
    """
    if ORIGIN not in frame.attrs:
        raise InputTypeError(
            f"`{keyword}` needs the other layers and the record of its GeoPackage too. Give that file, or a "
            "GeoDataFrame from `read_layer()`. After a merge or a join, copy its `.attrs` onto the result."
        )
    name, layer, key = frame.attrs[ORIGIN]
    source = Path(name)
    if not source.is_file():
        raise LayerError(f"`{keyword}` was read from {source}, which is gone. Its other layers are needed.")
    if file_key(source) != key:
        raise LayerError(f"`{keyword}` was read from {source}, which has changed since. Read it again.")
    if frame.active_geometry_name is None or frame.crs is None:
        raise LayerError(
            f"`{keyword}` has lost its shapes or their CRS. Keep those that `read_layer()` gave it."
        )
    if "leaf_id" in frame and frame["leaf_id"].duplicated().any():
        raise LayerError(f"`{keyword}` has some leaves twice, as their leaf_id shows. Drop the duplicates.")
    crs = StoredLayer.of(source, layer).crs
    shutil.copyfile(source, path)
    write_frame(path, layer, frame if frame.crs == crs else frame.to_crs(crs))
    write_record(path, layer, read_record(source))
    return source
