"""These functions read results back into Python."""

from pathlib import Path
from typing import Any

from phenoscout.api.public import public
from phenoscout.api.types import GeoDataFrame
from phenoscout.outputs import StrPath
from phenoscout.vector import records
from phenoscout.vector.frames import read_frame


@public
def read_layer(path: StrPath, layer: str | None = None) -> GeoDataFrame:
    """Read a layer of a result as a GeoDataFrame.

    A value that is unknown is NaN or NaT, never 0. A table without shapes, such as `ranking`, comes as a
    DataFrame. Leaves or plots that were read here can be filtered, and given to the next job.

    Args:
        path: A GeoPackage that Phenoscout wrote.
        layer: The name of the layer. The default is the file's first, such as `leaves` or `observations`.

    Raises:
        PhenoscoutError: The file can't be read, or has no such layer.

    Examples:
        >>> leaves = phenoscout.read_layer("leaves.gpkg", "leaves")
        >>> leaves.crs.to_epsg(), bool(leaves["ds_cover_pct"].max() > 10)
        (32632, True)
    """
    return read_frame(Path(path), layer)


@public
def read_record(path: StrPath) -> dict[str, Any]:
    """Read the format version, inputs, settings and models that a result was made with.

    Args:
        path: A GeoPackage that Phenoscout wrote.

    Raises:
        PhenoscoutError: The file can't be read, or comes from another program.

    Examples:
        >>> record = phenoscout.read_record("leaves.gpkg")
        >>> record["job"], record["models"]["leaves"]["name"]
        ('leaves', 'starter-leaves')
    """
    return records.read_record(Path(path))
