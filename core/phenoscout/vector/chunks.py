"""Reads a large layer as arrays, a part at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import LayerError

_CHUNK = 20_000


@dataclass(frozen=True)
class Chunk:
    """A chunk holds consecutive features as arrays.

    `columns` are numbers, with NaN for NULL; `texts` stay text.
    """

    shapes: NDArray[np.object_]
    columns: dict[str, NDArray[np.float64]]
    texts: dict[str, NDArray[np.object_]]


def gdal_name(path: Path) -> str:
    """Return a GeoPackage's name for pyogrio, which would take ! and ; in a plain path for parts of a URL."""
    escaped = path.absolute().as_posix().replace('"', '\\"')
    return f'GPKG:"{escaped}"'


class LargeLayer:
    """A large layer is a GeoPackage layer that is read by iterating over its chunks.

    It must have the numeric fields `required`. It may lack `optional` numbers, which are then NaN, and
    `texts`, which are then left out.
    """

    def __init__(
        self,
        path: Path,
        name: str,
        required: Sequence[str] = (),
        optional: Sequence[str] = (),
        texts: Sequence[str] = (),
    ) -> None:
        self._path = path
        self._name = name
        self._source = gdal_name(path)
        with self._reading() as pyogrio:
            info = pyogrio.read_info(self._source, layer=name)
        if missing := sorted(set(required) - set(info["fields"])):
            raise LayerError(
                f"The layer {name} of {path} has lost its field {missing[0]}. Keep it, or make it again."
            )
        if not info["crs"]:
            raise LayerError(f"The layer {name} of {path} has lost its CRS. Make the file again.")
        self.crs = pyproj.CRS(info["crs"])
        self.count = int(info["features"])
        self._key = info["fid_column"]
        self.all_fields = list(info["fields"])
        self._fields = [name for name in dict.fromkeys([*required, *optional]) if name in self.all_fields]
        self._absent = [name for name in optional if name not in self.all_fields]
        self._texts = [name for name in texts if name in self.all_fields]

    def __iter__(self) -> Iterator[Chunk]:
        last = -1
        while True:
            with self._reading() as pyogrio:
                meta, keys, shapes, values = pyogrio.raw.read(
                    self._source,
                    layer=self._name,
                    columns=self._fields + self._texts,
                    where=f'"{self._key}" > {last}',
                    max_features=_CHUNK,
                    return_fids=True,
                )
            if not len(keys):
                return
            last = keys.max()
            read = dict(zip(meta["fields"], values, strict=True))
            columns = {name: read[name].astype(float) for name in self._fields}
            columns |= {name: np.full(len(keys), np.nan) for name in self._absent}
            yield Chunk(shapely.from_wkb(shapes), columns, {name: read[name] for name in self._texts})

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        """Yield pyogrio, and turn its failures to read into `LayerError`."""
        import pyogrio  # It loads pandas, which is slow.

        try:
            yield pyogrio
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise LayerError(
                f"The layer {self._name} of {self._path} is missing or damaged. Copy or make the file again."
            ) from error
