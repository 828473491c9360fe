"""Surveys, scouting, drafts, training and evaluation all find their leaves through this module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.leaves.seams import LeafMask, Seams
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.tiling import Tiling
from phenoscout.models.answers import checked_sighting
from phenoscout.models.protocols import LeafDetector, Sighting
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.outlines import exact_outlines


@dataclass(frozen=True)
class Segmenter:
    """A segmenter is a leaf detector with its settings.

    The detector sees pixels `ratio` times as wide as those of a patch.
    """

    detector: LeafDetector
    confidence: float
    ratio: float = 1
    tile_px: int = LeafSettings.tile_px
    overlap_px: int = LeafSettings.overlap_px

    def leaf_sized(self, length_px: int) -> int:
        """Scale a length that must hold whole leaves. It grows if the pixels are much finer than needed."""
        return round(length_px * max(self.ratio / 2, 1))

    def tiling(self, extent: Box) -> Tiling:
        """Return the tiles over `extent`.

        A network that enlarges its tiles gets smaller ones, to bound memory.
        """
        tile_px = round(self.tile_px * min(self.ratio, 1))
        return Tiling(extent, tile_px, min(self.leaf_sized(self.overlap_px), tile_px // 3))

    def detect(self, tile: Patch) -> Sighting:
        """Return the leaves in one tile. The detector isn't run on a tile that has no data."""
        if not tile.valid.any():
            return Sighting.nothing(tile.box.shape)
        answer = self.detector.detect(replace(tile, ratio=self.ratio), self.confidence)
        return checked_sighting(answer, tile, self.detector.card)

    def leaves_in(self, patch: Patch) -> list[LeafMask]:
        """Return the leaves in a patch of any size, by cutting it into tiles and settling their seams."""
        corner = patch.box.top, patch.box.left
        tiling = self.tiling(Box(0, 0, *patch.box.shape))
        sightings = {tile: self.detect(patch.part(tiling.box(tile).moved(*corner))) for tile in tiling}
        seams = Seams(tiling, sightings.__getitem__)
        return [replace(leaf, box=leaf.box.moved(*corner)) for tile in tiling for leaf in seams.settle(tile)]


def outlines_of(leaves: Sequence[LeafMask], grid: Grid) -> NDArray[np.object_]:
    """Return the exact outlines of leaves that don't overlap, on the map."""
    if not leaves:
        return np.zeros(0, object)
    box = Box.hull(*(leaf.box for leaf in leaves))
    return exact_outlines(LeafMap.of(leaves, box).labels, box, grid.transform)
