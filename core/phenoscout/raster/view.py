"""Presents a mosaic as one model wants it: its bands in register, and exposed as the model's card says."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from math import ceil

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
_MAX_TRIES = 8192


@dataclass(frozen=True)
class View:
    """A view reads the mosaic's bands with these `roles` onto `grid`, and makes a composite of them."""

    mosaic: Mosaic
    grid: Grid
    roles: tuple[str, ...]
    composite: Composite
    known_white: float | None = field(default=None, compare=False)
    """If it is given, this white level is used, and none is measured."""

    @property
    def is_linear(self) -> bool:
        """Return whether the values are in proportion to the light."""
        return self.mosaic.encoding == "linear"

    @cached_property
    def samples(self) -> list[tuple[Box, NDArray[np.float32]]]:
        """Return small windows that aren't wholly void, each with its values (bands, valid pixels).

        They are scattered over the mosaic, in the same order every time.
        """
        if samples := list(islice(self._random_windows(), _SAMPLES)):
            return samples
        raise self._empty_error()

    @cached_property
    def white(self) -> float:
        """Return the composite's white level for the whole mosaic."""
        if self.known_white:
            return self.known_white
        pixels = np.concatenate([values for _, values in self.samples], axis=1)
        if (white := self.composite.mosaic_white(pixels, linear=self.is_linear)) > 0:
            return white
        raise self._empty_error()

    def patch(self, box: Box) -> Patch:
        """Read the composite over `box`."""
        gains: exposure.Floats | float = 1
        if self.composite.white == "crop":
            cell_px = exposure.cell_px(1000 * self.grid.pixel_sides_m()[0])
            wide = box.padded(exposure.REACH_CELLS * cell_px, cell_px)
            around = self._read(wide)
            sample = around[:, ::2, ::2].copy()
            _blacken_void(sample)
            sample = self.composite.coded(sample, self.white, linear=self.is_linear)
            gains = exposure.exposure_gains(sample, cell_px)[box.within(wide)]
            values = around[:, *box.within(wide)]
        else:
            values = self._read(box)
        valid = _blacken_void(values)
        pixels = self.composite.apply(values, self.white, linear=self.is_linear, gains=gains)
        return Patch(box, pixels, valid, stored=values)

    @cached_property
    def _read(self) -> Callable[[Box], NDArray[np.float32]]:
        """Return the function that reads a box, with its bands in register."""
        read = partial(self.mosaic.read, self.grid, roles=self.roles)
        if self.mosaic.has_one_lens:
            return read
        reference = self.roles.index("green") if "green" in self.roles else len(self.roles) // 2
        return Registration(read, reference).read

    def _empty_error(self) -> RasterError:
        return RasterError(
            f"{self.mosaic.name} is empty, or nearly: its pixels are nodata, transparent or black. "
            "Export it again, cut to the field."
        )

    def _random_windows(self) -> Iterator[tuple[Box, NDArray[np.float32]]]:
        down, across = (ceil(side / _SAMPLE_PX) for side in self.grid.box.shape)
        cells = down * across
        for cell in np.random.default_rng(0).choice(cells, min(cells, _MAX_TRIES), replace=False):
            top, left = (int(index) * _SAMPLE_PX for index in divmod(cell, across))
            box = Box(top, left, top + _SAMPLE_PX, left + _SAMPLE_PX)
            values = self.mosaic.read(self.grid, box, self.roles)
            valid = np.isfinite(values).all(axis=0)
            if valid.any():
                yield box, values[:, valid]


def _blacken_void(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Set every band to 0 where any is unknown, and return the mask of the other pixels."""
    valid = np.asarray(np.isfinite(values).all(axis=0))
    if not valid.all():
        np.copyto(values, 0, where=~valid)
    return valid
