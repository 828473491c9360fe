"""Writes rasters, and large ones window by window."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from affine import Affine
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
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
    colours: Mapping[int, tuple[int, ...]] | None = None,
    checksums: dict[Box, int] | None = None,
) -> Iterator[WindowWriter]:
    """Create a GeoTIFF, and yield a function that writes (bands, rows, columns) values at a box.

    Boxes must not overlap. `checksums` is filled with the checksum of each box, by which the file is
    checked once it is closed.
    """
    checksums = {} if checksums is None else checksums

    def write(box: Box, values: NDArray[np.generic]) -> None:
        stored = np.ascontiguousarray(values, dtype)
        checksums[box] = zlib.crc32(stored.data)
        dataset.write(stored, window=_window(box))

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
        dataset.descriptions = tuple(names)
        dataset.scales = (scale,) * len(names)
        if colours:
            dataset.write_colormap(1, colours)
        yield write
    _verify(path, checksums)


@contextmanager
def class_map(path: Path, grid: Grid) -> Iterator[WindowWriter]:
    """Create a class map, and yield a function that writes (rows, columns) classes at a box.

    Boxes must not overlap. The file ends up as a cloud-optimised GeoTIFF.
    """
    plain = path.with_name("plain-classes.tif")
    checksums: dict[Box, int] = {}
    with geotiff(plain, grid, "uint8", ["class"], nodata=NOT_SURVEYED, checksums=checksums) as write:
        yield lambda box, classes: write(box, classes[None])
    with gdal_writing():
        with rasterio.open(plain, "r+") as dataset:
            dataset.write_colormap(1, {int(code): (*colour, 255) for code, colour in CLASS_COLOURS.items()})
            dataset.update_tags(CLASSES=", ".join(f"{code.value} {code.name.lower()}" for code in PixelClass))
        rasterio.shutil.copy(
            plain, path, driver="COG", compress="deflate", resampling="nearest", bigtiff="if_safer"
        )
    _verify(path, checksums)


def write_picture(path: Path, planes: NDArray[np.generic]) -> None:
    """Write (bands, rows, columns) as a TIFF with no place on the map. Masked pixels become its void."""
    count, rows, columns = planes.shape
    values = np.ma.getdata(planes)
    if values.dtype not in (np.uint8, np.uint16):
        values = values.astype(np.float32)
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(path, "w", "GTiff", columns, rows, count, dtype=values.dtype, tiled=True) as dataset,
    ):
        dataset.write(values)
        if np.ma.is_masked(planes):
            dataset.write_mask(~np.ma.getmaskarray(planes).any(axis=0))


def write_plain_geotiff(
    path: Path, world_file: Path, *, values: NDArray[np.float64], transform: Affine, tags: Mapping[str, str]
) -> None:
    """Write one band in WGS 84 as the simplest readers take it: float32, uncompressed and without nodata."""
    rows, columns = values.shape
    stored = values.astype(np.float32)[None]
    with (
        gdal_writing(),
        rasterio.open(path, "w", "GTiff", columns, rows, 1, "EPSG:4326", transform, "float32") as dataset,
    ):
        dataset.write(stored)
        dataset.update_tags(**tags)
    _verify(path, {Box(0, 0, rows, columns): zlib.crc32(stored.tobytes())})
    # A world file places the centre of the first pixel, and not its corner.
    centred = transform @ Affine.translation(0.5, 0.5)
    terms = (centred.a, centred.d, centred.b, centred.e, centred.c, centred.f)
    world_file.write_text("".join(f"{term:.12f}\n" for term in terms), encoding="ascii")


def add_picture_to_geopackage(
    path: Path, name: str, pixels: NDArray[np.uint8], transform: Affine, crs: pyproj.CRS
) -> None:
    """Add a colour picture (rows, columns, 3) to a GeoPackage, as a raster of JPEG tiles."""
    rows, columns, count = pixels.shape
    options = {"raster_table": name, "append_subdataset": "YES", "tile_format": "PNG_JPEG"}
    with (
        gdal_writing(),
        rasterio.open(
            path, "w", "GPKG", columns, rows, count, crs.to_wkt(), transform, "uint8", **options
        ) as dataset,
    ):
        dataset.write(pixels.transpose(2, 0, 1))


@contextmanager
def gdal_writing() -> Iterator[None]:
    """Turn GDAL's failures to write into `OSError`."""
    try:
        yield
    except (RasterioError, CPLE_BaseError, SystemError) as error:
        raise OSError(str(error.__cause__ or error)) from error


def _verify(path: Path, checksums: Mapping[Box, int]) -> None:
    """Raise `OSError` unless the file reads back as it was written.

    GDAL writes its last blocks as it closes the file, and keeps quiet if that fails.
    """
    with gdal_writing(), rasterio.open(path) as dataset:
        if any(zlib.crc32(dataset.read(window=_window(box))) != crc for box, crc in checksums.items()):
            raise OSError("the raster doesn't read back as it was written")


def _window(box: Box) -> Window:
    return Window(box.left, box.top, *box.shape[::-1])
