"""Finds the layers in a file, a zip or a folder."""

import glob
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import shapely

from phenoscout.errors import LayerError
from phenoscout.vector.partfields import is_task_file, read_partfields
from phenoscout.vector.reading import Columns, StoredLayer, gdal_layer, gdal_layer_names, parquet_layer

_LARGEST_UNPACKED_BYTES = 2_000_000_000
_ARCHIVES = (".zip", ".kmz")
_PARQUET = (".parquet", ".geoparquet")
_DATASETS = (".shp", ".gpkg", ".geojson", ".kml", ".gml", ".fgb", ".tab", ".gdb", *_PARQUET)
_DEEPEST_FOLDER = 4


@contextmanager
def layers_in(path: Path) -> Iterator[dict[str, StoredLayer]]:
    """Yield the layers in a file, a zip or a folder, by name. They can be read until the context ends."""
    if not path.exists():
        raise LayerError(f"There is no file {path}. Check the path.")
    with tempfile.TemporaryDirectory() as scratch:
        layers: dict[str, StoredLayer] = {}
        for dataset in _datasets(_readable_path(path, Path(scratch))):
            for layer in _layers(dataset, path):
                name = layer.name
                key = f"{dataset.parent.name}/{dataset.name}/{name}" if name in layers else name
                layers[key] = layer
        yield layers


def _readable_path(path: Path, scratch: Path) -> Path:
    """Return a path at which GDAL can read the dataset or folder.

    It is unzipped or copied to `scratch` if need be.
    """
    if path.suffix.lower() in _ARCHIVES and path.is_file():
        try:
            with ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > _LARGEST_UNPACKED_BYTES:
                    raise LayerError(f"{path} unpacks to over the limit of 2 GB. Zip only the layer.")
                archive.extractall(scratch)
        except (BadZipFile, RuntimeError, EOFError) as error:
            raise LayerError(f"{path} is damaged, or needs a password. Unzip it.") from error
        return scratch
    # pyogrio parses a path as a URL, in which these signs have a meaning.
    if not set("!;") & set(str(path.absolute())):
        return path.absolute()
    if path.is_dir():
        return Path(shutil.copytree(path, scratch / f"layer{path.suffix}"))
    stem = path.stem.replace("!", "_").replace(";", "_")
    for part in path.parent.glob(f"{glob.escape(path.stem)}.*"):
        if part.is_file():
            shutil.copyfile(part, scratch / f"{stem}{part.name.removeprefix(path.stem)}")
    return scratch / f"{stem}{path.suffix}"


def _datasets(path: Path) -> list[Path]:
    """Return the datasets in a folder, or the path itself if it is one."""
    if not path.is_dir() or path.suffix.lower() in _DATASETS:
        return [path]
    found = [inner for depth in range(_DEEPEST_FOLDER) for inner in sorted(path.glob("*/" * depth + "*"))]
    # macOS zips a hidden twin of each file.
    return [
        inner
        for inner in found
        if not inner.name.startswith(".")
        and (inner.suffix.lower() in _DATASETS or inner.name.upper() == "TASKDATA.XML")
    ]


def _layers(dataset: Path, given: Path) -> Iterator[StoredLayer]:
    """Yield each layer with shapes. `given` is the user's path, for messages."""
    if is_task_file(dataset):
        for name, read in read_partfields(dataset, given).items():
            yield StoredLayer(
                given, name, "Polygon", 1, "EPSG:4326", ["name"], partial(_partfield, name, read)
            )
        return
    suffixes = {part.suffix.lower() for part in dataset.parent.glob(f"{glob.escape(dataset.stem)}.*")}
    if dataset.suffix.lower() == ".shp" and ".shx" not in suffixes:
        raise LayerError(
            f"{given} lacks {dataset.stem}.shx. A Shapefile is several files of one name: "
            "copy its .shx, .dbf and .prj too."
        )
    if dataset.suffix.lower() in _PARQUET:
        yield parquet_layer(dataset, given)
        return
    for name, geometry_type in gdal_layer_names(dataset, given).items():
        if geometry_type:
            yield gdal_layer(dataset, name, given)


def _partfield(name: str, read: Callable[[], shapely.Geometry], names: Sequence[str]) -> Columns:
    return Columns(np.array([read()]), [1], {"name": "str"}, {"name": np.array([name], object)})
