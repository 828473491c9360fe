"""Opens a flight's files. Every job opens its rasters here, in whichever process."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoscout.errors import GeoreferenceError, RasterError
from phenoscout.outputs import StrPath, as_paths
from phenoscout.raster.dsm import Dsm, HeightUnit
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Grid
from phenoscout.raster.mosaic import Encoding, Mosaic
from phenoscout.urls import as_path


@dataclass(frozen=True)
class Rasters:
    """This holds a flight's open mosaic and height models, and the working grid that they are read onto."""

    mosaic: Mosaic
    grid: Grid
    pixel_mm: float
    dsm: Dsm | None = None
    dtm: Dsm | None = None

    @property
    def files(self) -> list[RasterFile]:
        """Return the mosaic's files, and then those of the DSM and the DTM."""
        return [*self.mosaic.files, *(heights.file for heights in (self.dsm, self.dtm) if heights)]


@dataclass(frozen=True, kw_only=True)
class Flight:
    """A flight holds a job's arguments that say which rasters it reads and how, under the same names."""

    ortho: StrPath | Sequence[StrPath]
    dsm: StrPath | None = None
    dtm: StrPath | None = None
    bands: str | Sequence[str] | None = None
    crs: str | None = None
    pixel_size_mm: float | None = None
    encoding: Encoding | None = None
    dsm_unit: HeightUnit | None = None

    @classmethod
    def recorded(cls, picture: Mapping[str, Any], paths: Sequence[Path]) -> "Flight":
        """Return the mosaic at `paths`, to be read as a result's record says that it was."""
        roles = picture["bands"]
        bands = roles[0] if len(roles) == 1 else [own[0] for own in roles]
        return cls(ortho=paths, bands=bands, crs=picture.get("crs"), encoding=picture.get("encoding"))

    def __hash__(self) -> int:
        return hash(tuple(self.paths))

    @property
    def paths(self) -> list[Path]:
        """Return the mosaic's one path, or a path for each band."""
        return as_paths(self.ortho)

    @property
    def inputs(self) -> list[Path]:
        """Return the path of every file of the flight."""
        return [*self.paths, *as_paths(self.dsm or None), *as_paths(self.dtm or None)]

    def absolute(self) -> "Flight":
        """Return the same flight with absolute paths, for a worker that has another working folder."""
        dsm, dtm = (as_path(path).absolute() if path else None for path in (self.dsm, self.dtm))
        return replace(self, ortho=[path.absolute() for path in self.paths], dsm=dsm, dtm=dtm)

    def open(self, stack: ExitStack, pixel_mm: float | Callable[[Mosaic], float] | None = None) -> Rasters:
        """Open the rasters, to be closed with `stack`.

        `pixel_mm` is the working pixel size, or a function that chooses it. By default it is the mosaic's.
        """
        mosaic = Mosaic(self.open_files(stack), bands=self.bands, encoding=self.encoding)
        grid = mosaic.files[0].grid
        if callable(pixel_mm):
            pixel_mm = pixel_mm(mosaic)
        if pixel_mm is None:
            pixel_mm = 1000 * grid.pixel_area_m2() ** 0.5
        else:
            grid = grid.resampled(pixel_mm)
        dsm, dtm = (
            Dsm(_close_with(stack, RasterFile(as_path(path))), grid, self.dsm_unit) if path else None
            for path in (self.dsm, self.dtm)
        )
        return Rasters(mosaic, grid, pixel_mm, dsm, dtm)

    def open_files(self, stack: ExitStack) -> list[RasterFile]:
        """Open the mosaic's files alone, before it is known whether their bands make a mosaic."""
        if not self.paths:
            raise RasterError("No mosaic was given.")
        first, *others = (
            _close_with(stack, RasterFile(path, crs=self.crs, pixel_size_mm=self.pixel_size_mm))
            for path in self.paths
        )
        for other in others:
            ours, theirs = (file.grid.footprint(file.grid.box) for file in (first, other))
            if other.grid.crs != first.grid.crs or not ours.intersects(theirs):
                raise GeoreferenceError(
                    f"{other.path} and {first.path} differ in place or CRS. Give the bands of one flight."
                )
        return [first, *others]


def _close_with(stack: ExitStack, file: RasterFile) -> RasterFile:
    stack.callback(file.close)
    return file
