"""Reads a large layer as arrays, a part at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from phenoscout.errors import LayerError

_CHUNK = 20_000


@dataclass(frozen=True)
class Chunk:
    """Shapes, and a column of numbers for each field, with NaN for NULL."""

    shapes: NDArray[np.object_]
    columns: dict[str, NDArray[np.float64]]


class LargeLayer:
    """A GeoPackage layer that has these numeric fields."""

    def __init__(self, path: Path, name: str, fields: Sequence[str] = ()) -> None:
        self._path, self._name, self._fields = path, name, list(fields)
        # pyogrio parses a plain path as a URL, in which ! and ; have a meaning.
        self._source = 'GPKG:"{}"'.format(path.absolute().as_posix().replace('"', '\\"'))
        with self._reading():
            info = pyogrio.read_info(self._source, layer=name)
        if missing := sorted(set(fields) - set(info["fields"])):
            raise LayerError(f"The layer {name} of {path} has lost its field {missing[0]}. Make it again.")
        self.crs, self.count = pyproj.CRS(info["crs"]), int(info["features"])
        self._key, self.all_fields = info["fid_column"], list(info["fields"])

    def __iter__(self) -> Iterator[Chunk]:
        last = -1
        while True:
            with self._reading():
                meta, keys, shapes, values = pyogrio.raw.read(
                    self._source,
                    layer=self._name,
                    columns=self._fields,
                    where=f'"{self._key}" > {last}',
                    max_features=_CHUNK,
                    return_fids=True,
                )
            if not len(keys):
                return
            last = keys.max()
            columns = {name: v.astype(float) for name, v in zip(meta["fields"], values, strict=True)}
            yield Chunk(shapely.from_wkb(shapes), columns)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (DataSourceError, DataLayerError) as error:
            raise LayerError(
                f"The layer {self._name} of {self._path} is missing or damaged. Copy or make the file again."
            ) from error
