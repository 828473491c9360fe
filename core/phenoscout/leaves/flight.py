"""A flight's files and how to read them, so that any process can open them alike."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from phenoscout.leaves.judging import Judge
from phenoscout.leaves.scales import lesion_pixel_mm
from phenoscout.models.card import Card
from phenoscout.raster.dsm import Dsm, HeightUnit, open_heights
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Grid
from phenoscout.raster.mosaic import Encoding, Mosaic, open_files


@dataclass(frozen=True)
class Rasters:
    """An open mosaic and DSM, and the grid that they are read onto."""

    mosaic: Mosaic
    grid: Grid
    pixel_mm: float
    dsm: Dsm | None

    @property
    def files(self) -> list[RasterFile]:
        """The mosaic's, and then the DSM's."""
        return [*self.mosaic.files, *([self.dsm.file] if self.dsm else [])]

    def judge(self, card: Card) -> Judge:
        """The judge of what this pixel model can read."""
        is_linear, source_mm = self.mosaic.encoding == "linear", round(max(self.mosaic.pixel_sides_mm), 2)
        return Judge(card.bands, is_linear, self.pixel_mm, source_mm, card.composite.white == "crop")


@dataclass(frozen=True)
class Flight:
    """The options of `measure_leaves` that are about its rasters."""

    ortho: Sequence[Path]
    dsm: Path | None
    resolution_mm: float | Card
    """The working pixel size, or the pixel model whose needs set it."""
    bands: str | Sequence[str] | None
    crs: str | None
    pixel_size_mm: float | None
    encoding: Encoding | None
    dsm_unit: HeightUnit | None

    def open(self, stack: ExitStack) -> Rasters:
        """The files are closed with `stack`."""
        files = open_files(stack, self.ortho, crs=self.crs, pixel_size_mm=self.pixel_size_mm)
        pixel_mm = self.resolution_mm
        if isinstance(pixel_mm, Card):
            pixel_mm = lesion_pixel_mm(pixel_mm, 1000 * min(files[0].grid.pixel_sides_m()))
        grid = files[0].grid.resampled(pixel_mm)
        mosaic = Mosaic(files, bands=self.bands, encoding=self.encoding)
        dsm = open_heights(stack, self.dsm, grid, self.dsm_unit) if self.dsm else None
        return Rasters(mosaic, grid, pixel_mm, dsm)
