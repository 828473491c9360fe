"""Reads one raster file, window by window, onto any grid. Void (nodata) pixels come as NaN."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.warp import reproject, transform_bounds
from rasterio.windows import Window

from phenoscout.errors import GeoreferenceError, RasterError, require_range
from phenoscout.ground import LOCAL_METRES, is_on_earth, parse_crs
from phenoscout.outputs import file_key
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.grid import MAX_PIXELS, Box, Grid
from phenoscout.raster.resampling import resample
from phenoscout.raster.void import SPECK_PX, edge_samples, is_white, marked_void, without_specks
from phenoscout.raster.writing import gdal_writing
from phenoscout.urls import Url, is_url

_CACHE_BYTES = 48 << 20
_LARGEST_READ_PX = 1664
_MAX_BANDS = 1000
_LARGEST_BLOCK_BYTES = 1 << 30
_MAX_AVERAGED = 500
"""A job's pixel may be at most this many times as wide as the file's."""
_SAMPLES_A_SIDE = 6


def bounded_cache() -> rasterio.Env:
    """Return a context that keeps GDAL's block cache small.

    By default the cache grows to 5 % of the machine's memory.
    """
    return rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES)


def _opened(path: Path | Url) -> rasterio.DatasetReader:
    """Open a file in any format, or a URL as a GeoTIFF. Other formats could name further files to fetch."""
    return (
        rasterio.open(path.for_gdal, driver="GTiff")
        if isinstance(path, Url)
        else rasterio.open(path.absolute())
    )


def is_raster(path: Path) -> bool:
    """Return whether GDAL opens a file as a raster with bands."""
    with (
        suppress(RasterioError),
        warnings.catch_warnings(action="ignore"),
        _opened(path) as dataset,
    ):
        return bool(dataset.count)
    return False


class RasterFile:
    """A raster file is opened and checked at once, and stays open until it is closed.

    `crs` supplies or replaces its CRS. `pixel_size_mm` gives a scale to a file with no place on the map.
    """

    def __init__(self, path: Path, *, crs: str | None = None, pixel_size_mm: float | None = None) -> None:
        self.path = path
        self._crs = crs
        self._pixel_size_mm = pixel_size_mm
        if not (is_url(path) or path.is_file()):
            raise RasterError(f"There is no file {path}. Check the path.")
        self.dataset = self._open(path)
        self.tiled_copy: Path | None = None
        self._margin_whites: dict[tuple[int | None, ...], float | None] = {}
        if not self.dataset.count:
            raise RasterError(f"{path} holds several rasters or none. Export the one you want as a GeoTIFF.")
        self._check_size()
        rows, columns = self.dataset.shape
        with self._reading():
            # A download that broke off lacks its end: find that out now, not hours into the job.
            self.dataset.read(window=Window(columns - 1, rows - 1, 1, 1))

    def close(self) -> None:
        """Release the file."""
        self.dataset.close()

    @cached_property
    def grid(self) -> Grid:
        """Return the grid of the file's own pixels, and refuse missing or impossible georeferencing."""
        box = Box(0, 0, *self.dataset.shape)
        transform = self.dataset.transform
        if transform.is_identity:
            if self._pixel_size_mm is None:
                raise GeoreferenceError(
                    f"{self.path} has no CRS and no place on the map. Export it again with its "
                    "georeferencing, or give `pixel_size_mm` to measure it in local coordinates."
                )
            require_range("`pixel_size_mm`", self._pixel_size_mm, 0.01, 1000)
            step = self._pixel_size_mm / 1000
            return Grid(LOCAL_METRES, Affine(step, 0, 0, 0, -step, box.bottom * step), box)
        if self._pixel_size_mm is not None:
            raise GeoreferenceError(f"{self.path} has a pixel size of its own. Leave out `pixel_size_mm`.")
        if not self._crs and not self.dataset.crs:
            raise GeoreferenceError(
                f"{self.path} has coordinates but no CRS. Name it, as in `crs='EPSG:32632'`."
            )
        crs = parse_crs(self._crs or self.dataset.crs.to_wkt())
        if not is_on_earth(crs, transform.c, transform.f):
            raise GeoreferenceError(
                f"{self.path} has coordinates ({transform.c:.0f}, {transform.f:.0f}) that can't be in "
                f"{crs.name}. Name its true CRS with `crs`."
            )
        return Grid(crs.to_2d(), transform, box)

    def assume_crs(self, crs: pyproj.CRS) -> None:
        """Use `crs` if the file has none."""
        if not self.dataset.crs:
            self._crs = crs.to_wkt()

    def looks_like_alpha(self, band: int) -> bool:
        """Return whether a band (from 1) holds little but 0 and full opacity.

        The band's tag decides only if no sample of it is above 0.
        """
        rows, columns = self.dataset.shape
        with self._reading():
            values = np.concatenate([
                self.dataset.read(band, window=Window(int(left), int(top), 32, 32)).ravel()
                for top in np.linspace(0, max(rows - 32, 0), _SAMPLES_A_SIDE)
                for left in np.linspace(0, max(columns - 32, 0), _SAMPLES_A_SIDE)
            ])  # fmt: skip
        values = values[np.isfinite(values) & (values > 0)]
        if not values.size:
            return bool(self.dataset.colorinterp[band - 1] == ColorInterp.alpha)
        return bool(np.isin(values, (1, 255, 65535)).mean() > 0.75)

    def needs_tiling(self, window_m: float) -> bool:
        """Return whether the file's strips are so long that a row of windows would decode them repeatedly."""
        dataset = self.dataset
        row_bytes = dataset.width * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        rows = min(window_m / min(self.grid.pixel_sides_m()), dataset.height)
        return bool(dataset.block_shapes[0][1] == dataset.width and rows * row_bytes > _CACHE_BYTES / 2)

    def read_from_tiled_copy(self, copy: Path) -> None:
        """Decode the file once, into a lossless tiled copy, and read that from now on."""
        options = {"driver": "GTiff", "tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
        try:
            with gdal_writing(), rasterio.Env(GDAL_SWATH_SIZE=256 << 20, GDAL_TIFF_INTERNAL_MASK=True):
                rasterio.shutil.copy(self.dataset, copy, **options)
                # GDAL keeps quiet if it can't write the last blocks, and they would read as void.
                with rasterio.open(copy) as written:
                    for block, _ in written.block_windows():
                        written.block_size(written.count, *block)
                    written.read(window=Window(written.width - 1, written.height - 1, 1, 1))
        except OSError:
            # The fault is the source's if that can't be read to its end.
            with self._reading():
                for _, window in self.dataset.block_windows():
                    self.dataset.read(window=window)
            raise
        self.read_from(copy)

    def read_from(self, copy: Path) -> None:
        """Switch to a copy that `read_from_tiled_copy` made, here or in another process."""
        self.dataset.close()
        self.dataset = self._open(copy)
        self.tiled_copy = copy

    def stamps(self) -> list[str]:
        """Return strings that change when the raster does: its own file, a sidecar, or a source of a VRT."""
        # QGIS writes statistics to an .aux.xml just for showing a layer. What else it may hold is read here.
        with closing(self._open(self.path)) as dataset:
            names = [name for name in dataset.files if not name.endswith((".aux.xml", ".ovr"))]
            paths = [self.path] if is_url(self.path) else list(map(Path, names))
            reading = f"{dataset.profile} {dataset.scales} {dataset.offsets} {dataset.units}"
        return [reading, *(file_key(path) for path in paths if path.exists())]

    def read_onto(
        self,
        grid: Grid,
        box: Box,
        bands: Sequence[int],
        alpha: int | None,
        plausible: tuple[float, float] = (-1000, np.inf),
    ) -> NDArray[np.float32]:
        """Read `bands` (from 1) over `box` of `grid`, with NaN in the void.

        Finer pixels are averaged, and coarser ones interpolated. Values outside `plausible` are taken for
        nodata that the file forgot to declare.
        """
        ratio = max(grid.pixel_sides_m()) / min(self.grid.pixel_sides_m())
        if ratio > _MAX_AVERAGED:
            raise RasterError(
                f"The pixels of {self.path} are {ratio:,.0f} times as fine as the job's, and the limit is "
                f"{_MAX_AVERAGED}. Check its CRS, or export it coarser."
            )
        parts = box.split(max(int(_LARGEST_READ_PX / max(ratio, 1)), 16))
        if len(parts) > 1:
            values = np.empty((len(bands), *box.shape), np.float32)
            for part in parts:
                values[:, *part.within(box)] = self.read_onto(grid, part, bands, alpha, plausible)
            return values

        same_crs = grid.crs == self.grid.crs
        # Within one CRS the warp is affine, and any stand-in serves; GDAL can't warp local ones.
        source_crs = "EPSG:3857" if same_crs else self.grid.crs.to_wkt()
        crs = "EPSG:3857" if same_crs else grid.crs.to_wkt()
        bounds = grid.footprint(box).bounds
        window = self._window(bounds if same_crs else transform_bounds(crs, source_crs, *bounds))
        if window is None:
            return np.full((len(bands), *box.shape), np.nan, np.float32)
        source = self._read(window, bands, alpha)
        if not plausible[0] <= source.min() <= source.max() <= plausible[1]:
            implausible = (source < plausible[0]) | (source > plausible[1])
            np.copyto(source, np.nan, where=implausible.any(axis=0))
        average = ratio > 1.2
        to_source = ~self.grid.transform_of(window) @ grid.transform_of(box)
        if same_crs and to_source.b == to_source.d == 0:
            return resample(source, to_source, box.shape, average=average)
        warped = np.full((len(bands), *box.shape), np.nan, np.float32)
        reproject(
            source,
            warped,
            src_transform=self.grid.transform_of(window),
            src_crs=source_crs,
            src_nodata=np.nan,
            dst_transform=grid.transform_of(box),
            dst_crs=crs,
            dst_nodata=np.nan,
            resampling=Resampling.average if average else Resampling.bilinear,
            # Left to itself, GDAL sizes its kernel window by window, which shows at seams.
            XSCALE=1,
            YSCALE=1,
        )
        return warped

    def read_shrunk(
        self, box: Box, shape: tuple[int, int], bands: Sequence[int], alpha: int | None
    ) -> NDArray[np.float32]:
        """Read `bands` over `box` into the smaller `shape`, from the file's overviews if it has any.

        Pixels are picked and not averaged, so this is for looking at. The void is NaN.
        """
        window = Window(box.left, box.top, *box.shape[::-1])
        wanted = [*bands, alpha] if alpha else list(bands)
        with self._reading():
            stored = self.dataset.read(wanted, window=window, out_shape=(len(wanted), *shape))
        values = stored[: len(bands)]
        void = marked_void(values, [self.dataset.nodatavals[band - 1] for band in bands])
        if alpha:
            void |= ~(stored[-1] > 0)
        return np.where(void, np.nan, values).astype(np.float32)

    def _check_size(self) -> None:
        """Refuse a raster whose size, blocks or data types can't be handled."""
        dataset = self.dataset
        rows, columns = self.dataset.block_shapes[0]
        if dataset.width * dataset.height > MAX_PIXELS or dataset.count > _MAX_BANDS:
            raise RasterError(
                f"{self.path} claims {dataset.width:,} by {dataset.height:,} pixels in {dataset.count:,} "
                f"bands. The limits are {MAX_PIXELS / 1e9:g} gigapixels and {_MAX_BANDS:,} bands. "
                "Cut it into fields, or copy it again."
            )
        if "complex" in dataset.dtypes[0] or len(set(dataset.dtypes)) > 1:
            raise RasterError(
                f"{self.path} has complex numbers, or bands of several types. Export it as float32."
            )
        if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > _LARGEST_BLOCK_BYTES:
            raise RasterError(f"{self.path} is stored in blocks of over the limit of 1 GB. Export it tiled.")

    def _window(self, bounds: tuple[float, float, float, float]) -> Box | None:
        """Return the file's pixels that cover `bounds`, with a margin, or None if there are none."""
        return self.grid.box_around(bounds).padded(SPECK_PX + 2).overlap(self.grid.box)

    def _read_stored(
        self, box: Box, bands: Sequence[int], alpha: int | None
    ) -> tuple[NDArray[np.generic], NDArray[np.bool_]]:
        """Return the values as they are in the file, and the mask of those that it marks as void."""
        dataset = self.dataset
        window = Window(box.left, box.top, *box.shape[::-1])
        with self._reading():
            stored = dataset.read(list(bands), window=window)
            void = marked_void(stored, [dataset.nodatavals[band - 1] for band in bands])
            if alpha is not None:
                void |= ~(dataset.read(alpha, window=window) > 0)
            # A mask band, or one colour that stands for nodata. An alpha tag may be on a band of light.
            flags = dataset.mask_flag_enums[bands[0] - 1]
            if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
                void |= dataset.read_masks(bands[0], window=window) == 0
        return stored, void

    def _white_of_margin(self, bands: Sequence[int], alpha: int | None) -> float | None:
        """Return the value of a white margin that isn't marked as void, or None if there is none.

        Without such a margin at the map's edge, white is a glint.
        """
        if len(bands) < 3 or self.dataset.transform.is_identity:
            return None
        for box in edge_samples(self.grid.box):
            stored, void = self._read_stored(box, bands, alpha)
            if not void.any() and is_white(stored):
                return float(stored.max())
        return None

    def _read(self, box: Box, bands: Sequence[int], alpha: int | None) -> NDArray[np.float32]:
        """Read the file's own pixels in `box`, with scale and offset applied and NaN in the void."""
        dataset = self.dataset
        stored, void = self._read_stored(box, bands, alpha)
        key = (*bands, alpha)
        if key not in self._margin_whites:
            self._margin_whites[key] = self._white_of_margin(bands, alpha)
        if white := self._margin_whites[key]:
            void |= without_specks((stored == white).all(axis=0))
        any_void = void.any()
        if any_void:
            np.copyto(stored, 0, where=void)
        values = stored.astype(np.float32)
        for plane, band in zip(values, bands, strict=True):
            if (scale := dataset.scales[band - 1]) != 1:
                plane *= scale
            if offset := dataset.offsets[band - 1]:
                plane += offset
        if any_void:
            np.copyto(values, np.nan, where=void)
        return np.asarray(values)

    def _open(self, path: Path) -> rasterio.DatasetReader:
        with self._reading(), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            return _opened(path)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn GDAL's failures to read into `RasterError`."""
        try:
            yield
        except RasterioError as error:
            if is_url(self.path):
                # GDAL's own message would repeat a signed address.
                raise RasterError(
                    f"{self.path} is no whole GeoTIFF, or its server stopped sending it. Try again."
                ) from None
            raise RasterError(
                f"{self.path} is not a raster, or is damaged or cut short. "
                f"Copy or export it again. (GDAL: {error.__cause__ or error})"
            ) from error


def tile_long_strips(
    files: Sequence[RasterFile], window_m: float, scratch: Path, progress: ProgressCallback
) -> None:
    """Switch each file that would be slow to read in windows of `window_m` to a tiled copy in `scratch`."""
    for number, file in enumerate(files):
        if file.needs_tiling(window_m):
            progress(Progress(f"Tiling {file.path.name}", 0, 1))
            file.read_from_tiled_copy(scratch / f"tiled-{number}.tif")
