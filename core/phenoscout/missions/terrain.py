"""The terrain gives the ground's height over the take-off point, in a frame's metres."""

from contextlib import closing
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.errors import GeoreferenceError
from phenoscout.ground import WGS84, Frame, reprojected
from phenoscout.raster.dsm import Dsm, HeightUnit
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Box, Grid

Places = NDArray[np.float64]

_MOST_PIXELS = 4_000_000


class Terrain:
    """This class stands for level ground. `highest_m` is the top of all that the drone may fly over."""

    highest_m = 0.0
    lowest_m = 0.0

    def heights_m(self, places_m: Places) -> NDArray[np.float64]:
        """Return the height of the ground at each x and y."""
        return np.zeros(len(places_m))


class Modelled(Terrain):
    """This terrain comes from a model, which must cover the `field_m` and the way from the take-off point."""

    def __init__(
        self,
        path: Path,
        unit: HeightUnit | None,
        frame: Frame,
        crs: pyproj.CRS,
        field_m: shapely.Geometry,
        take_off_m: shapely.Point,
    ) -> None:
        self._path = path
        flown = shapely.convex_hull(field_m | take_off_m)
        pixel_m = max(sqrt(flown.envelope.area / _MOST_PIXELS), 1)
        self._frame = frame
        self._crs = crs
        middle = reprojected(frame.to_map(flown.centroid), crs, WGS84)
        local = pyproj.CRS(proj="tmerc", lon_0=middle.x, lat_0=middle.y, datum="WGS84")
        west, south, east, north = reprojected(frame.to_map(flown.buffer(3 * pixel_m)), crs, local).bounds
        box = Box(0, 0, ceil((north - south) / pixel_m), ceil((east - west) / pixel_m))
        self._grid = Grid(local, Affine(pixel_m, 0, west, 0, -pixel_m, north), box)
        with closing(RasterFile(path)) as file:
            if not file.grid.crs.is_engineering and self._meets(file.grid, flown):
                self._levels_m = Dsm(file, self._grid, unit).heights_m(box)
            else:
                raise self._not_covering()
        self.take_off_level_m = 0.0
        self.take_off_level_m = float(self.heights_m(shapely.get_coordinates(take_off_m))[0])
        self.highest_m = float(np.nanmax(self._levels_m)) - self.take_off_level_m
        self.lowest_m = float(np.nanmin(self._levels_m)) - self.take_off_level_m
        self.heights_m(
            shapely.get_coordinates(shapely.shortest_line(take_off_m, field_m).segmentize(pixel_m))
        )

    def heights_m(self, places_m: Places) -> NDArray[np.float64]:
        on_grid = reprojected(self._frame.to_map(shapely.points(places_m)), self._crs, self._grid.crs)
        columns, rows = ~self._grid.transform @ shapely.get_coordinates(on_grid).T
        levels_m = ndimage.map_coordinates(self._levels_m, [rows - 0.5, columns - 0.5], order=1, cval=np.nan)
        if np.isnan(levels_m).any():
            raise self._not_covering()
        return np.asarray(levels_m - self.take_off_level_m, float)

    def _meets(self, grid: Grid, flown_m: shapely.Geometry) -> bool:
        flown = reprojected(self._frame.to_map(flown_m), self._crs, grid.crs)
        return bool(np.isfinite(flown.bounds).all() and grid.footprint(grid.box).intersects(flown))

    def _not_covering(self) -> GeoreferenceError:
        return GeoreferenceError(
            f"{self._path} lacks some of the ground between the take-off point and the field's far side. "
            "Give a terrain model that covers all of it, with no holes, and check its CRS."
        )
