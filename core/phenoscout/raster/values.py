"""Reads one quantity from a raster: a band as it is, or a vegetation index of a mosaic's bands."""

from typing import Any

import numpy as np

from phenoscout.errors import BandError, listed
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.indices import INDICES, Plane, index
from phenoscout.raster.mosaic import Mosaic


class RasterValues:
    """These are the values that `wanted` names in a file: a band's number or description, or an index."""

    def __init__(self, file: RasterFile, wanted: str, bands: str | None) -> None:
        self.file = file
        self._mosaic: Mosaic | None = None
        count = file.dataset.count
        descriptions = [(text or "").strip() for text in file.dataset.descriptions]
        names = [text.casefold() for text in descriptions]
        key = wanted.strip().casefold()
        self._alpha = count if count > 1 and file.looks_like_alpha(count) else None
        self.name = key
        if key in names:
            self._band = names.index(key) + 1
        elif key.isdecimal() and 1 <= int(key) <= count:
            self._band = int(key)
            self.name = descriptions[self._band - 1] or f"band {key}"
        elif key in INDICES and count - bool(self._alpha) == 1 and not names[0]:
            self._band = 1
        elif key in INDICES and count > 2:
            self._mosaic = Mosaic([file], bands=bands)
            if missing := [role for role in INDICES[key] if role not in self._mosaic.bands]:
                raise BandError(f"{key} needs a {missing[0]} band, and {file.path} has none. Check `bands`.")
        else:
            choices = [text or str(number) for number, text in enumerate(descriptions, 1)]
            indices = f", or an index: {listed(INDICES)}" if count > 2 else ""
            raise BandError(
                f"{file.path} has no band '{wanted}'. Give `value` one of {listed(choices)}{indices}."
            )
        if self._mosaic is None:
            self._check_band(is_named=bool(names[self._band - 1]))

    def _check_band(self, *, is_named: bool) -> None:
        """Refuse a band that holds a colour, as that of a rendered map does."""
        dataset = self.file.dataset
        if self._band == self._alpha:
            self._alpha = None
        is_colour = dataset.colorinterp[self._band - 1].name in VISIBLE and dataset.dtypes[0] == "uint8"
        if is_colour and not is_named:
            raise BandError(
                f"{self.file.path} is a coloured picture, and its bands hold no measure. Export the values "
                "without a colour ramp, or for a photo give `value` an index such as gli."
            )

    @property
    def picture(self) -> dict[str, Any] | None:
        """Return how to read the file as a picture of the ground, if it is a mosaic."""
        if self._mosaic is None:
            return None
        described = {"path": str(self.file.path.absolute())}
        return {"ortho": [described], "bands": self._mosaic.roles, "crs": self.file.grid.crs.to_wkt()}

    def grid_over(self, bounds: tuple[float, ...], coarsest_m: float) -> Grid | None:
        """Return the file's grid within `bounds`, or None if it is elsewhere.

        Pixels over `coarsest_m` are interpolated to that size.
        """
        own = self.file.grid
        west, south, east, north = bounds
        box = own.box_around((west, south, east, north)).overlap(own.box)
        if box is None:
            return None
        grid = Grid(own.crs, own.transform_of(box), Box(0, 0, *box.shape))
        return grid.resampled(1000 * coarsest_m) if max(own.pixel_sides_m()) > coarsest_m else grid

    def planes(self, grid: Grid, box: Box) -> dict[str, Plane]:
        """Return the plane `value` over `box`, with NaN in the void."""
        if self._mosaic is None:
            return {"value": self.file.read_onto(grid, box, [self._band], self._alpha)[0]}
        roles = INDICES[self.name]
        bands = np.maximum(self._mosaic.read(grid, box, roles), 0)
        return {"value": index(self.name, dict(zip(roles, bands, strict=True)))}
