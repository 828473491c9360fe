"""The detector sees overlapping tiles, whose cores share out the grid exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from phenoscout.raster.grid import Box

Tile = tuple[int, int]
"""A tile is named by its row and column in the tiling."""


@dataclass(frozen=True)
class Tiling:
    """A tiling covers `extent` with overlapping tiles.

    It depends on the mosaic alone, so a tile is the same in every run.
    """

    extent: Box
    tile_px: int
    overlap_px: int

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Return the number of rows and of columns of tiles."""
        rows, columns = (max(-(-(side - self.overlap_px) // self._stride), 1) for side in self.extent.shape)
        return rows, columns

    @cached_property
    def _stride(self) -> int:
        return self.tile_px - self.overlap_px

    def __iter__(self) -> Iterator[Tile]:
        return product(range(self.shape[0]), range(self.shape[1]))

    def number(self, tile: Tile) -> int:
        """Return the tile's place in reading order, from 0."""
        return tile[0] * self.shape[1] + tile[1]

    def box(self, tile: Tile) -> Box:
        """Return the tile's pixels, all of which the detector sees."""
        top = tile[0] * self._stride
        left = tile[1] * self._stride
        return Box(
            top,
            left,
            min(top + self.tile_px, self.extent.bottom),
            min(left + self.tile_px, self.extent.right),
        )

    def core(self, tile: Tile) -> Box:
        """Return the part that the tile sees best: all but the outer half of each overlap."""
        row, column = tile
        rows, columns = self.shape
        box = self.box(tile)
        before = self.overlap_px // 2
        after = self.overlap_px - before
        return Box(
            top=box.top + before if row > 0 else box.top,
            left=box.left + before if column > 0 else box.left,
            bottom=box.bottom - after if row < rows - 1 else box.bottom,
            right=box.right - after if column < columns - 1 else box.right,
        )

    def alone(self, tile: Tile) -> Box:
        """Return an inner part of the tile that no other tile sees."""
        return self.box(tile).padded(-self.overlap_px)

    def touching(self, box: Box) -> Iterator[Tile]:
        """Return the tiles that see some of `box`."""
        rows = self._touching_along(box.top, box.bottom, self.shape[0])
        columns = self._touching_along(box.left, box.right, self.shape[1])
        return product(rows, columns)

    def _touching_along(self, start: int, stop: int, count: int) -> range:
        """Return which of the `count` tiles along one axis see some of the pixels from `start` to `stop`."""
        first = (start - self.tile_px) // self._stride + 1
        last = (stop - 1) // self._stride
        return range(max(first, 0), min(last + 1, count))
