"""A mosaic as one model wants to see it: its bands in register, and exposed as the model's card says."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import RasterError
from phenoscout.raster import exposure
from phenoscout.raster.composite import Composite
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Mosaic, Patch
from phenoscout.raster.registration import Registration

_SAMPLE_PX = 64
_SAMPLES = 256
_MOST_TRIES = 8192


@dataclass(frozen=True)
class View:
    """The bands with these `roles`, on `grid`."""

    mosaic: Mosaic
    grid: Grid
    roles: tuple[str, ...]
    composite: Composite
    known_white: float | None = field(default=None, compare=False)

    @property
    def is_linear(self) -> bool:
        """Whether the values are in proportion to the light."""
        return self.mosaic.encoding == "linear"

    @cached_property
    def samples(self) -> list[tuple[Box, NDArray[np.float32]]]:
        """Small windows that are not void, scattered in a fixed order, with their (bands, valid pixels)."""
        if samples := list(islice(self._scattered(), _SAMPLES)):
            return samples
        raise self._empty()

    @cached_property
    def white(self) -> float:
        """V for the whole mosaic."""
        if self.known_white:
            return self.known_white
        pixels = np.concatenate([values for _, values in self.samples], axis=1)
        if (white := self.composite.mosaic_white(pixels, linear=self.is_linear)) > 0:
            return white
        raise self._empty()

    def patch(self, box: Box) -> Patch:
        """The composite over `box`."""
        cell_px = 0
        wide = box
        if self.composite.white == "crop":
            cell_px = exposure.cell_px(1000 * self.grid.pixel_sides_m()[0])
            wide = box.padded(exposure.REACH_CELLS * cell_px, cell_px)
        values = self._registration.read(wide)
        valid = np.asarray(np.isfinite(values).all(axis=0))
        if not valid.all():
            np.copyto(values, 0, where=~valid)
        pixels = self.composite.apply(values, self.white, linear=self.is_linear, cell_px=cell_px)
        return Patch(wide, pixels, valid, stored=values).part(box)

    @cached_property
    def _registration(self) -> Registration:
        reference = self.roles.index("green") if "green" in self.roles else len(self.roles) // 2
        return Registration(partial(self.mosaic.read, self.grid, roles=self.roles), reference)

    def _empty(self) -> RasterError:
        return RasterError(
            f"{self.mosaic.name} is empty, or nearly: its pixels are nodata, transparent or black. "
            "Export it again, cut to the field."
        )

    def _scattered(self) -> Iterator[tuple[Box, NDArray[np.float32]]]:
        down, across = (-(-side // _SAMPLE_PX) for side in self.grid.box.shape)
        for cell in np.random.default_rng(0).choice(down * across, min(down * across, _MOST_TRIES), False):
            top, left = (int(index) * _SAMPLE_PX for index in divmod(cell, across))
            box = Box(top, left, top + _SAMPLE_PX, left + _SAMPLE_PX)
            values = self.mosaic.read(self.grid, box, self.roles)
            if (valid := np.isfinite(values).all(axis=0)).any():
                yield box, values[:, valid]
