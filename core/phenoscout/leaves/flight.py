"""A flight's files and how to read them, so that any process can open them alike."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from phenoscout.raster.dsm import Dsm, HeightUnit, open_heights
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Grid
from phenoscout.raster.mosaic import Encoding, Mosaic, open_files


@dataclass(frozen=True)
class Rasters:
    """An open mosaic and DSM, and the grid that they are read onto."""

    mosaic: Mosaic
    grid: Grid
    dsm: Dsm | None

    @property
    def files(self) -> list[RasterFile]:
        """The mosaic's, and then the DSM's."""
        return [*self.mosaic.files, *([self.dsm.file] if self.dsm else [])]


@dataclass(frozen=True)
class Flight:
    """The options of `measure_leaves` that are about its rasters."""

    ortho: Sequence[Path]
    dsm: Path | None
    resolution_mm: float
    bands: str | Sequence[str] | None
    crs: str | None
    pixel_size_mm: float | None
    encoding: Encoding | None
    dsm_unit: HeightUnit | None

    def open(self, stack: ExitStack) -> Rasters:
        """The files are closed with `stack`."""
        files = open_files(stack, self.ortho, crs=self.crs, pixel_size_mm=self.pixel_size_mm)
        grid = files[0].grid.resampled(self.resolution_mm)
        mosaic = Mosaic(files, bands=self.bands, encoding=self.encoding)
        return Rasters(mosaic, grid, open_heights(stack, self.dsm, grid, self.dsm_unit) if self.dsm else None)
