"""Overlapping tiles for the detector, and their cores, which share out the grid exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from phenoscout.raster.grid import Box

Tile = tuple[int, int]
"""Row and column."""


@dataclass(frozen=True)
class Tiling:
    """Tiles over `extent`. It depends on the mosaic alone, so a tile is the same in every run."""

    extent: Box
    tile_px: int
    overlap_px: int

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of tiles."""
        rows, columns = (max(-(-(side - self.overlap_px) // self._stride), 1) for side in self.extent.shape)
        return rows, columns

    @cached_property
    def _stride(self) -> int:
        return self.tile_px - self.overlap_px

    def __iter__(self) -> Iterator[Tile]:
        return product(range(self.shape[0]), range(self.shape[1]))

    def number(self, tile: Tile) -> int:
        """The tile's place in reading order, from 0."""
        return tile[0] * self.shape[1] + tile[1]

    def box(self, tile: Tile) -> Box:
        """What the detector sees."""
        top = tile[0] * self._stride
        left = tile[1] * self._stride
        return Box(
            top,
            left,
            min(top + self.tile_px, self.extent.bottom),
            min(left + self.tile_px, self.extent.right),
        )

    def core(self, tile: Tile) -> Box:
        """The tile without its outer half of each overlap: the part that it sees better than any other."""
        row, column = tile
        rows, columns = self.shape
        box = self.box(tile)
        before = self.overlap_px // 2
        after = self.overlap_px - before
        return Box(
            box.top + before * (row > 0),
            box.left + before * (column > 0),
            box.bottom - after * (row < rows - 1),
            box.right - after * (column < columns - 1),
        )

    def alone(self, tile: Tile) -> Box:
        """A part of the tile that no other sees."""
        return self.box(tile).padded(-self.overlap_px)

    def touching(self, box: Box) -> Iterator[Tile]:
        """The tiles that see some of `box`."""
        rows, columns = (
            range(
                max((start - self.tile_px) // self._stride + 1, 0), min((stop - 1) // self._stride + 1, count)
            )
            for start, stop, count in zip(box[:2], box[2:], self.shape, strict=True)
        )
        return product(rows, columns)
