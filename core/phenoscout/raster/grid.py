"""Defines pixel boxes, and the north-up grid of square ground pixels that a job works on."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from typing import NamedTuple

import numpy as np
import pyproj
import shapely
from affine import Affine

from phenoscout.errors import RasterError
from phenoscout.ground import metres_per_unit

MAX_PIXELS = 250 * 10**9
"""A raster, and the grid that it is read onto, may have this many pixels: 156 hectares at 2.5 mm."""
_SNAP_TOLERANCE = 0.005


class Box(NamedTuple):
    """A box is the rows `top` to `bottom` and the columns `left` to `right`, ends excluded.

    It may reach off the grid.
    """

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of rows and columns."""
        return self.bottom - self.top, self.right - self.left

    @property
    def middle(self) -> "Box":
        """Return the box of the middle pixel."""
        return Box(0, 0, 1, 1).moved((self.top + self.bottom) // 2, (self.left + self.right) // 2)

    def overlap(self, other: "Box") -> "Box | None":
        """Return the intersection of the two boxes, or None if they share no pixel."""
        shared = self.clipped(other)
        return shared if shared.top < shared.bottom and shared.left < shared.right else None

    def clipped(self, other: "Box") -> "Box":
        """Return the intersection of two boxes that are known to overlap."""
        top = max(self.top, other.top)
        left = max(self.left, other.left)
        bottom = min(self.bottom, other.bottom)
        right = min(self.right, other.right)
        return Box(top, left, bottom, right)

    def hull(self, *others: "Box") -> "Box":
        """Return the smallest box around this one and the others."""
        tops, lefts, bottoms, rights = zip(self, *others, strict=True)
        return Box(min(tops), min(lefts), max(bottoms), max(rights))

    def padded(self, pixels: int, multiple: int = 1) -> "Box":
        """Return the box grown by `pixels` all round, and then until each side lies on a `multiple`."""
        top = self.top - pixels
        left = self.left - pixels
        bottom = self.bottom + pixels
        right = self.right + pixels
        return Box(
            top - top % multiple,
            left - left % multiple,
            bottom + -bottom % multiple,
            right + -right % multiple,
        )

    def moved(self, down: int, right: int) -> "Box":
        """Return the box shifted by `down` rows and `right` columns."""
        return Box(self.top + down, self.left + right, self.bottom + down, self.right + right)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Return the slices that select this box from an array that covers `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def part(self, rows: slice, columns: slice) -> "Box":
        """Return the box that these slices select from an array that covers this box."""
        return Box(rows.start, columns.start, rows.stop, columns.stop).moved(self.top, self.left)

    def split(self, side: int) -> list["Box"]:
        """Cut the box into boxes of at most `side` pixels a side, row by row."""
        return [
            Box(top, left, min(top + side, self.bottom), min(left + side, self.right))
            for top in range(self.top, self.bottom, side)
            for left in range(self.left, self.right, side)
        ]


@dataclass(frozen=True)
class Grid:
    """A grid places a box of pixels on a map."""

    crs: pyproj.CRS
    transform: Affine
    box: Box

    @cached_property
    def _pixel_vectors_m(self) -> np.ndarray:
        """Return the ground steps (east, north) of one column and of one row at the grid's centre.

        The two steps are the columns of the matrix.
        """
        centre = self.transform @ (self.box.right / 2, self.box.bottom / 2)
        a, b, _, d, e, _ = self.transform[:6]
        return np.asarray(metres_per_unit(self.crs, *centre) @ np.array([[a, b], [d, e]]))

    def pixel_sides_m(self) -> tuple[float, float]:
        """Return a pixel's width and height on the ground."""
        width, height = np.hypot(*self._pixel_vectors_m)
        return float(width), float(height)

    def pixel_area_m2(self) -> float:
        """Return a pixel's area on the ground."""
        return float(abs(np.linalg.det(self._pixel_vectors_m)))

    def transform_of(self, box: Box) -> Affine:
        """Return the transform of an array that covers `box`."""
        return self.transform @ Affine.translation(box.left, box.top)

    def footprint(self, box: Box) -> shapely.Polygon:
        """Return the outline of `box` on the map."""
        corners = [(box.left, box.top), (box.left, box.bottom), (box.right, box.bottom), (box.right, box.top)]
        return shapely.Polygon([self.transform @ corner for corner in corners])

    def box_around(self, bounds: tuple[float, float, float, float]) -> Box:
        """Return the box that covers `bounds` (west, south, east, north). It may reach off the grid."""
        west, south, east, north = bounds
        corners = np.array([west, west, east, east]), np.array([south, north, south, north])
        columns, rows = np.round(~self.transform @ corners, 3)
        return Box(floor(rows.min()), floor(columns.min()), ceil(rows.max()), ceil(columns.max()))

    def resampled(self, pixel_mm: float) -> "Grid":
        """Return a north-up grid over the same ground, in the same CRS, with ground pixels of `pixel_mm`."""
        outline = self.footprint(self.box)
        west, south, east, north = outline.bounds
        unit_m = np.linalg.norm(metres_per_unit(self.crs, *outline.centroid.coords[0]), axis=0)
        step_x = _snapped(pixel_mm / 1000 / unit_m[0], abs(self.transform.a))
        step_y = _snapped(pixel_mm / 1000 / unit_m[1], abs(self.transform.e))
        rows = round((north - south) / step_y)
        columns = round((east - west) / step_x)
        if rows * columns > MAX_PIXELS:
            raise RasterError(
                f"At {pixel_mm:g} mm a pixel the mosaic has {rows * columns / 1e9:,.0f} gigapixels, and the "
                f"limit is {MAX_PIXELS / 1e9:g}. Cut it into fields, or check its CRS and `resolution_mm`."
            )
        transform = Affine(step_x, 0, west, 0, -step_y, north)
        box = Box(0, 0, max(rows, 1), max(columns, 1))
        return Grid(self.crs, transform, box)


def _snapped(step: float, source_step: float) -> float:
    """Round `step` to a multiple of half the source's step, if it is nearly one.

    A projection's slight scale error is no reason to blur the source's pixels.
    """
    halves = round(2 * step / source_step) if source_step else 0
    snapped = halves * source_step / 2
    return float(snapped if abs(snapped / step - 1) < _SNAP_TOLERANCE else step)
