"""Defines an orthomosaic, in one file or one file a band, and a patch of it as a model sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import BandError, SettingError
from phenoscout.raster.bands import VISIBLE, band_roles
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Box, Grid

Encoding = Literal["linear", "gamma"]


@dataclass(frozen=True)
class Patch:
    """A patch is the piece of a mosaic that a model is given, over `box` of the working grid.

    `pixels` is the composite (3, rows, columns), and is 0 where not `valid`. A pixel model may ask for more
    bands, and for heights, which come in pixel widths. `stored` has the same bands before they were made a
    composite. A detector whose card `rescales` is to look at pixels `ratio` times as wide as these.
    """

    box: Box
    pixels: NDArray[np.float32]
    valid: NDArray[np.bool_]
    heights_px: NDArray[np.float32] | None = None
    stored: NDArray[np.float32] | None = None
    ratio: float = 1

    def part(self, box: Box) -> "Patch":
        """Return a view of the pixels in `box`, which must lie in the patch."""
        rows, columns = box.within(self.box)
        heights_px = None if self.heights_px is None else self.heights_px[rows, columns]
        stored = None if self.stored is None else self.stored[:, rows, columns]
        return Patch(box, self.pixels[:, rows, columns], self.valid[rows, columns], heights_px, stored)


class Mosaic:
    """A mosaic is one or more open files, with a role for each band."""

    has_one_lens = False
    """Bands that are known to have come through one lens need no registering."""

    def __init__(
        self,
        files: Sequence[RasterFile],
        *,
        bands: str | Sequence[str] | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        if encoding not in (None, "linear", "gamma"):
            raise SettingError(f"`encoding` must be linear or gamma, not '{encoding}'.")
        self.files = files
        self.roles = band_roles(files, bands)
        # Cameras that see only red, green and blue give gamma-coded pictures; the others, reflectance.
        colour_only = len(files) == 1 and set(self.roles[0]) <= {*VISIBLE, "alpha"}
        self.encoding: Encoding = encoding or ("gamma" if colour_only else "linear")

    @property
    def name(self) -> str:
        """Return what messages call the mosaic: the path of its first file."""
        return str(self.files[0].path)

    @property
    def bands(self) -> list[str]:
        """Return the roles of the bands that hold light or heat."""
        return [role for file in self.roles for role in file if role not in ("alpha", "skip")]

    @property
    def pixel_sides_mm(self) -> list[float]:
        """Return the width and the height of the pixels of each file, in one flat list."""
        return [1000 * side for file in self.files for side in file.grid.pixel_sides_m()]

    def require(self, roles: Sequence[str], cure: str = "") -> None:
        """Refuse a mosaic that lacks one of these bands. `cure` replaces the message's advice."""
        if missing := [role for role in roles if role not in self.bands]:
            raise BandError(
                f"The model needs a {missing[0]} band, and {self.name} has only "
                f"{', '.join(self.bands) or 'skipped ones'}. "
                + (cure or "Use the flight's RGB mosaic, or train a model without that band.")
            )

    def read(self, grid: Grid, box: Box, roles: Sequence[str]) -> NDArray[np.float32]:
        """Read the bands with these roles over `box` of `grid`, with NaN in the void."""
        planes: dict[str, NDArray[np.float32]] = {}
        for file, own in zip(self.files, self.roles, strict=True):
            if wanted := [role for role in roles if role in own]:
                alpha = own.index("alpha") + 1 if "alpha" in own else None
                values = file.read_onto(grid, box, [own.index(role) + 1 for role in wanted], alpha)
                if len(wanted) == len(roles):
                    return values
                planes |= dict(zip(wanted, values, strict=True))
        return np.stack([planes[role] for role in roles])


class PhotoMosaic(Mosaic):
    """This stands for a mosaic with a colour photo that is in memory, and already on the working grid.

    `colours` gives its pixels (rows, columns, 3) between a top, left, bottom and right.
    `source_mm` is the pixel size that the photo was taken with.
    """

    has_one_lens = True

    def __init__(self, name: str, colours: Callable[..., NDArray[np.uint8]], source_mm: float) -> None:
        self.files = []
        self.roles = [list(VISIBLE)]
        self.encoding = "gamma"
        self._name = name
        self.colours = colours
        self._source_mm = source_mm

    @property
    def name(self) -> str:
        return self._name

    @property
    def pixel_sides_mm(self) -> list[float]:
        return [self._source_mm] * 2

    def read(self, grid: Grid, box: Box, roles: Sequence[str]) -> NDArray[np.float32]:
        values = np.empty((len(roles), *box.shape), np.float32)
        part = box.overlap(grid.box)
        if part != box:
            values.fill(np.nan)
        if part:
            colours = cv2.split(self.colours(*part))
            for plane, role in zip(values, roles, strict=True):
                plane[part.within(box)] = colours[VISIBLE.index(role)]
        return values
