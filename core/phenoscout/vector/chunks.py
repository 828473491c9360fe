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
    """Shapes, and a column of numbers for each field, with NaN for NULL. Text stays text."""

    shapes: NDArray[np.object_]
    columns: dict[str, NDArray[np.float64]]
    texts: dict[str, NDArray[np.object_]]


class LargeLayer:
    """A GeoPackage layer that has these numeric `fields`, and those of the `texts` that it has."""

    def __init__(self, path: Path, name: str, fields: Sequence[str] = (), texts: Sequence[str] = ()) -> None:
        self._path, self._name, self._fields = path, name, list(fields)
        # pyogrio parses a plain path as a URL, in which ! and ; have a meaning.
        self._source = 'GPKG:"{}"'.format(path.absolute().as_posix().replace('"', '\\"'))
        with self._reading() as pyogrio:
            info = pyogrio.read_info(self._source, layer=name)
        if missing := sorted(set(fields) - set(info["fields"])):
            raise LayerError(f"The layer {name} of {path} has lost its field {missing[0]}. Make it again.")
        self.crs, self.count = pyproj.CRS(info["crs"]), int(info["features"])
        self._key, self.all_fields = info["fid_column"], list(info["fields"])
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
            yield Chunk(shapely.from_wkb(shapes), columns, {name: read[name] for name in self._texts})

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        import pyogrio  # It loads pandas, which is slow.

        try:
            yield pyogrio
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise LayerError(
                f"The layer {self._name} of {self._path} is missing or damaged. Copy or make the file again."
            ) from error
