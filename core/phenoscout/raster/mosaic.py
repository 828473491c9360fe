"""An orthomosaic, in one file or one file a band, seen as composites on the working grid."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import BandError, GeoreferenceError, RasterError, SettingError
from phenoscout.raster.bands import VISIBLE, band_roles
from phenoscout.raster.composite import Composite, white_level
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Box, Grid

Encoding = Literal["linear", "gamma"]

_SAMPLE_PX = 64
_SAMPLES, _MOST_TRIES = 256, 8192


@dataclass(frozen=True)
class Patch:
    """A composite (3, rows, columns) over `box` of the working grid. It is 0 where not `valid`.

    A pixel model may ask for more bands, and for heights, which come in pixel widths.
    """

    box: Box
    pixels: NDArray[np.float32]
    valid: NDArray[np.bool_]
    heights_px: NDArray[np.float32] | None = None

    def part(self, box: Box) -> "Patch":
        """A view of the pixels in `box`, which must lie in the patch."""
        rows, columns = at = box.within(self.box)
        heights_px = None if self.heights_px is None else self.heights_px[at]
        return Patch(box, self.pixels[:, rows, columns], self.valid[at], heights_px)


class Mosaic:
    """The files of a mosaic, with a role for each band."""

    def __init__(
        self,
        files: Sequence[RasterFile],
        *,
        bands: str | Sequence[str] | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        if encoding not in (None, "linear", "gamma"):
            raise SettingError(f"--encoding must be linear or gamma, not '{encoding}'.")
        self.files, self.roles = files, band_roles(files, bands)
        # Cameras that see only red, green and blue give gamma-coded pictures; the others, reflectance.
        colour_only = len(files) == 1 and set(self.roles[0]) <= {*VISIBLE, "alpha"}
        self.encoding: Encoding = encoding or ("gamma" if colour_only else "linear")

    @property
    def name(self) -> str:
        """What messages call the mosaic."""
        return str(self.files[0].path)

    @property
    def bands(self) -> list[str]:
        """The roles of the bands that hold light or heat."""
        return [role for file in self.roles for role in file if role not in ("alpha", "skip")]

    def require(self, roles: Sequence[str], cure: str = "") -> None:
        """Refuse a mosaic that lacks a band."""
        if missing := [role for role in roles if role not in self.bands]:
            raise BandError(
                f"The model needs a {missing[0]} band, and {self.name} has only "
                f"{', '.join(self.bands) or 'skipped ones'}. "
                + (cure or "Use the flight's RGB mosaic, or train a model without that band.")
            )

    def read(self, grid: Grid, box: Box, roles: Sequence[str]) -> NDArray[np.float32]:
        """The bands with these roles over `box` of `grid`, NaN in the void."""
        values = np.empty((len(roles), *box.shape), np.float32)
        for file, own in zip(self.files, self.roles, strict=True):
            if wanted := [i for i, role in enumerate(roles) if role in own]:
                alpha = own.index("alpha") + 1 if "alpha" in own else None
                values[wanted] = file.read_onto(grid, box, [own.index(roles[i]) + 1 for i in wanted], alpha)
        return values


def open_files(
    stack: ExitStack, paths: Sequence[Path], *, crs: str | None, pixel_size_mm: float | None
) -> list[RasterFile]:
    """Open a mosaic's files, to be closed with `stack`."""
    if not paths:
        raise RasterError("No mosaic was given.")
    files = []
    for path in paths:
        files.append(RasterFile(path, crs=crs, pixel_size_mm=pixel_size_mm))
        stack.callback(files[-1].close)
    for file in files[1:]:
        first, grid = files[0].grid, file.grid
        if grid.crs != first.crs or not grid.footprint(grid.box).intersects(first.footprint(first.box)):
            raise GeoreferenceError(
                f"{file.path} and {paths[0]} differ in place or CRS. Give the bands of one flight."
            )
    return files


@dataclass(frozen=True)
class View:
    """A mosaic as one model wants to see it."""

    mosaic: Mosaic
    grid: Grid
    roles: tuple[str, ...]
    composite: Composite
    known_white: float | None = field(default=None, compare=False)

    @cached_property
    def white(self) -> float:
        """V for the whole mosaic, from small windows scattered over it in a fixed order."""
        if self.known_white:
            return self.known_white
        across = -(-self.grid.box.right // _SAMPLE_PX)
        down = -(-self.grid.box.bottom // _SAMPLE_PX)
        samples: list[NDArray[np.float32]] = []
        for cell in np.random.default_rng(0).choice(down * across, min(down * across, _MOST_TRIES), False):
            top, left = (int(index) * _SAMPLE_PX for index in divmod(cell, across))
            values = self.mosaic.read(
                self.grid, Box(top, left, top + _SAMPLE_PX, left + _SAMPLE_PX), self.roles
            )
            if (valid := np.isfinite(values).all(axis=0)).any():
                samples.append(values[:, valid])
            if len(samples) == _SAMPLES:
                break
        if not samples or (white := white_level(np.concatenate(samples, axis=1))) <= 0:
            raise RasterError(
                f"{self.mosaic.name} is empty, or nearly: its pixels are nodata, transparent or black. "
                "Export it again, cut to the field."
            )
        return white

    def patch(self, box: Box) -> Patch:
        """The composite over `box`."""
        values = self.mosaic.read(self.grid, box, self.roles)
        valid = np.asarray(np.isfinite(values).all(axis=0))
        if not valid.all():
            np.copyto(values, 0, where=~valid)
        return Patch(
            box, self.composite.apply(values, self.white, linear=self.mosaic.encoding == "linear"), valid
        )
