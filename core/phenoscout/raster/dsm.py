"""Reads a digital surface model (DSM), warped to the working grid."""

from typing import Literal

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from rasterio.warp import transform_bounds

from phenoscout.errors import GeoreferenceError, RasterError, SettingError
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Box, Grid

HeightUnit = Literal["m", "ft"]

_UNITS_M = dict.fromkeys(("m", "metre", "meter", "metres", "meters"), 1.0)
_UNITS_M |= dict.fromkeys(("ft", "foot", "feet", "us survey foot", "us-ft", "ftus"), 0.3048)
_UNITS_M |= {"cm": 0.01, "mm": 0.001}
_HEIGHTS_ON_EARTH_M = (-500, 9000)


class Dsm:
    """A DSM gives the heights in `file` on the working `grid`, whatever their own CRS and unit."""

    def __init__(self, file: RasterFile, grid: Grid, unit: HeightUnit | None = None) -> None:
        self.file = file
        self.grid = grid
        if file.dataset.count > 2 or file.dataset.dtypes[0] == "uint8":
            raise RasterError(
                f"{file.path} is a picture, not a grid of heights. Export the DSM as one band of "
                "floating-point values, without a colour ramp."
            )
        if file.dataset.transform.is_identity:
            raise GeoreferenceError(
                f"The DSM {file.path} has no place on the map. Export it with its georeferencing."
            )
        file.assume_crs(grid.crs)
        if not self._overlaps_grid():
            raise GeoreferenceError(
                f"The DSM {file.path} lies somewhere else than the mosaic. "
                "Give the DSM of the same flight, and check its CRS."
            )
        self.unit_m = self._unit_m(unit)

    def heights_m(self, box: Box) -> NDArray[np.float32]:
        """Return the heights over `box`, NaN where unknown."""
        alpha = 2 if self.file.dataset.count == 2 else None
        lowest, highest = (height / self.unit_m for height in _HEIGHTS_ON_EARTH_M)
        # Holes are often -9999 or -32767 with no tag to say so.
        heights = self.file.read_onto(self.grid, box, [1], alpha, plausible=(lowest, highest))[0]
        return np.asarray(heights * np.float32(self.unit_m))

    def height_at(self, point: shapely.Point) -> float:
        """Return the height of the pixel at a point of the grid's CRS, or NaN."""
        if not np.isfinite(point.bounds).all():
            return np.nan
        top, left, _, _ = self.grid.box_around(point.bounds)
        return float(self.heights_m(Box(top, left, top + 1, left + 1))[0, 0])

    def heights_px(self, box: Box) -> NDArray[np.float32]:
        """Return the heights over `box` in pixel widths, so that their gradient is the slope's tangent."""
        return self.heights_m(box) / np.float32(self.grid.pixel_sides_m()[0])

    def _overlaps_grid(self) -> bool:
        own = self.file.grid
        bounds = self.grid.footprint(self.grid.box).bounds
        if own.crs != self.grid.crs:
            if own.crs.is_engineering or self.grid.crs.is_engineering:
                return False
            bounds = transform_bounds(self.grid.crs.to_wkt(), own.crs.to_wkt(), *bounds)
        return bool(np.isfinite(bounds).all() and own.footprint(own.box).intersects(shapely.box(*bounds)))

    def _unit_m(self, unit: HeightUnit | None) -> float:
        """Return the height unit in metres, from `unit`, else the band's own unit, else the CRS."""
        if unit not in (None, "m", "ft"):
            raise SettingError(f"`dsm_unit` must be m or ft, not '{unit}'.")
        dataset = self.file.dataset
        if (name := unit or (dataset.units[0] or "").lower()) in _UNITS_M:
            return _UNITS_M[name]
        crs = pyproj.CRS(dataset.crs.to_wkt()) if dataset.crs else self.grid.crs
        for axis in crs.axis_info:
            if axis.direction == "up":
                return float(axis.unit_conversion_factor)
        if crs.is_geographic or crs.axis_info[0].unit_conversion_factor == 1:
            return 1.0
        raise RasterError(
            f"The DSM {self.file.path} is mapped in {crs.axis_info[0].unit_name} and doesn't say whether "
            "its heights are feet or metres. Give `dsm_unit='ft'` or `dsm_unit='m'`."
        )
