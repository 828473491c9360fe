"""GeoTIFFs, written window by window."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.windows import Window

from phenoscout.classes import CLASS_COLOURS, NOT_SURVEYED, PixelClass
from phenoscout.raster.grid import Box, Grid

WindowWriter = Callable[[Box, NDArray[np.generic]], None]


@contextmanager
def geotiff(
    path: Path,
    grid: Grid,
    dtype: str,
    names: Sequence[str],
    *,
    nodata: float | None = None,
    scale: float = 1.0,
) -> Iterator[WindowWriter]:
    """Yield a function that writes (bands, rows, columns) values at a box."""
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=grid.box.bottom,
        width=grid.box.right,
        count=len(names),
        dtype=dtype,
        crs=grid.crs.to_wkt(),
        transform=grid.transform,
        nodata=nodata,
        tiled=True,
        compress="deflate",
        zlevel=1,
        bigtiff="if_safer",
    ) as dataset:
        dataset.descriptions, dataset.scales = tuple(names), (scale,) * len(names)
        yield lambda box, values: dataset.write(values, window=Window(box.left, box.top, *box.shape[::-1]))


@contextmanager
def class_map(path: Path, grid: Grid) -> Iterator[WindowWriter]:
    """Like `geotiff` for (rows, columns) pixel classes; the file ends up cloud-optimised."""
    plain = path.with_name("plain-classes.tif")
    with geotiff(plain, grid, "uint8", ["class"], nodata=NOT_SURVEYED) as write:
        yield lambda box, classes: write(box, classes[None])
    with rasterio.open(plain, "r+") as dataset:
        dataset.write_colormap(1, {int(code): (*colour, 255) for code, colour in CLASS_COLOURS.items()})
        dataset.update_tags(CLASSES=", ".join(f"{code.value} {code.name.lower()}" for code in PixelClass))
    rasterio.shutil.copy(
        plain, path, driver="COG", compress="deflate", resampling="nearest", bigtiff="if_safer"
    )
