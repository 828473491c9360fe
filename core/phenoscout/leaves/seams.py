"""What overlapping tiles saw is joined into leaves that come out once, whole, and never overlap.

1. Two pieces are one leaf if their masks agree where both tiles can see.
2. Each tile draws the leaf in its own core. In the core of a tile that missed the leaf, the others do.
3. A leaf that no tile saw in its own core is dropped: the tile with the better view said no.
4. Where leaves still overlap, a whole one beats a cut one, then the surer one wins. A leaf that
   loses half its pixels was a duplicate.

Every step is a pure function of the tiles' sightings, and each leaf belongs to one tile. So tiles
can be settled in any order, or in different processes, with the same result.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.leaves.tiling import Tile, Tiling
from phenoscout.models.answers import MAX_LABEL
from phenoscout.models.protocols import Sighting
from phenoscout.raster.grid import Box

_SAME_LEAF_IOU = 0.5
IDS_PER_TILE = MAX_LABEL + 1
CACHED_TILES = 10
"""Settling a tile needs it and its eight neighbours."""

Piece = tuple[Tile, int]
"""A piece is what one tile saw of a leaf, given as the tile and a label in its sighting."""


@dataclass(frozen=True)
class LeafMask:
    """A leaf mask holds the pixels of one leaf.

    It is `cut` if it runs out of a tile and the next tile didn't find the rest.
    """

    leaf_id: int
    box: Box
    mask: NDArray[np.bool_]
    confidence: float
    cut: bool

    @property
    def rank(self) -> tuple[bool, float, int]:
        """Return the leaf's priority. Where leaves overlap, the one with the greater rank keeps the pixel."""
        return not self.cut, self.confidence, self.leaf_id


class Seams:
    """This joins leaves across tiles, and asks for a neighbour's sighting only when a leaf reaches it."""

    def __init__(self, tiling: Tiling, sighting_of: Callable[[Tile], Sighting]) -> None:
        self._tiling = tiling
        self._sighting = lru_cache(CACHED_TILES)(sighting_of)
        self._boxes = lru_cache(12)(self._find_boxes)
        self._matches = lru_cache(64)(self._find_matches)
        self._leaf = lru_cache(4096)(self._join)
        self._box = lru_cache(64)(tiling.box)
        self._core = lru_cache(64)(tiling.core)

    def settle(self, tile: Tile, wanted: Callable[[Box], bool] = bool) -> list[LeafMask]:
        """Return the finished leaves that belong to `tile`, of those whose box in it is `wanted`."""
        number = self._tiling.number(tile)
        alone = self._tiling.alone(tile)
        leaves = {}
        for label, own in self._boxes(tile).items():
            if not wanted(own):
                continue
            box = own.padded(1)
            if box.overlap(alone) == box:
                leaves[label] = self._drawn_by(tile, label, box)
            elif (leaf := self._leaf((tile, label))) and leaf.leaf_id == number * IDS_PER_TILE + label:
                leaves[label] = self._resolve_overlaps(leaf)  # type: ignore[assignment]
        return [leaf for leaf in leaves.values() if leaf]

    def others(self, tile: Tile, leaves: Sequence[LeafMask], box: Box) -> NDArray[np.bool_]:
        """Return the pixels of `box` that may be another leaf's, beside these settled leaves of `tile`."""
        alone = self._tiling.alone(tile)
        own = defaultdict(list)
        tiles = {tile}
        for leaf in leaves:
            pieces = [(tile, leaf.leaf_id % IDS_PER_TILE)]
            if leaf.box.overlap(alone) != leaf.box:
                pieces = self._pieces(pieces[0])
                tiles.update(self._tiling.touching(leaf.box))
            for seen_by, label in pieces:
                own[seen_by].append(label)
        others = np.zeros(box.shape, bool)
        for seen_by in tiles:
            is_other = np.ones(len(self._sighting(seen_by).confidences) + 1, bool)
            is_other[[0, *own[seen_by]]] = False
            view = box.clipped(self._box(seen_by))
            others[view.within(box)] |= is_other.take(self._labels(seen_by, view))
        return others

    def _find_boxes(self, tile: Tile) -> dict[int, Box]:
        corner = self._box(tile)[:2]
        return {label: box.moved(*corner) for label, box in self._sighting(tile).boxes().items()}

    def _labels(self, tile: Tile, box: Box) -> NDArray[np.int32]:
        return self._sighting(tile).labels[box.within(self._box(tile))]

    def _drawn_by(self, tile: Tile, label: int, box: Box) -> LeafMask:
        """Return a leaf as one tile saw it. The leaf must lie wholly in that tile's core."""
        confidence = self._sighting(tile).confidences[label - 1]
        mask = self._labels(tile, box) == label
        leaf_id = self._tiling.number(tile) * IDS_PER_TILE + label
        return LeafMask(leaf_id, box, mask, float(confidence), cut=False)

    def _find_matches(self, tile: Tile, other: Tile) -> dict[int, int]:
        """Map labels of `tile` to their partners in `other`. Above an IoU of a half, each has at most one."""
        shared = self._box(tile).clipped(self._box(other))
        here = self._labels(tile, shared).ravel()
        there = self._labels(other, shared).ravel()
        both = (here > 0) & (there > 0)
        pair_codes = here[both].astype(np.int64) * IDS_PER_TILE + there[both]
        pairs, intersection = np.unique(pair_codes, return_counts=True)
        ours, theirs = np.divmod(pairs, IDS_PER_TILE)
        union = np.bincount(here)[ours] + np.bincount(there)[theirs] - intersection
        agreed = intersection > _SAME_LEAF_IOU * union
        return dict(zip(ours[agreed].tolist(), theirs[agreed].tolist(), strict=True))

    def _pieces(self, first: Piece) -> list[Piece]:
        """Return all the pieces of the leaf that `first` is a piece of."""
        pieces = [first]
        for tile, label in pieces:
            for other in self._tiling.touching(self._boxes(tile)[label]):
                partner = self._matches(tile, other).get(label) if other != tile else None
                if partner and (other, partner) not in pieces:
                    pieces.append((other, partner))
        return sorted(pieces)

    def _join(self, first: Piece) -> LeafMask | None:
        """Merge `first` and its partners into one leaf, or return None if no tile saw it in its own core."""
        pieces = self._pieces(first)
        boxes = [self._boxes(tile)[label] for tile, label in pieces]
        box = Box.hull(*boxes).padded(1)
        at_home = [piece for piece in pieces if box.overlap(self._core(piece[0])) == box]
        if len(at_home) == 1:
            return self._drawn_by(*at_home[0], box)
        anywhere, in_cores, cores, seen = np.zeros((4, *box.shape), bool)
        owners = []
        for (tile, label), own in zip(pieces, boxes, strict=True):
            anywhere[own.within(box)] |= self._labels(tile, own) == label
            if view := box.overlap(self._box(tile)):
                seen[view.within(box)] = True
            if core := box.overlap(self._core(tile)):
                inside = self._labels(tile, core) == label
                cores[core.within(box)] = True
                in_cores[core.within(box)] |= inside
                if count := np.count_nonzero(inside):
                    owners.append((count, tile, label))
        if not owners:
            return None
        mask = in_cores | (anywhere & ~cores)
        unseen = np.zeros(box.shape, bool)
        if on_grid := box.overlap(self._tiling.extent):
            unseen[on_grid.within(box)] = ~seen[on_grid.within(box)]
        _, tile, label = max(owners)
        return LeafMask(
            leaf_id=self._tiling.number(tile) * IDS_PER_TILE + label,
            box=box,
            mask=mask,
            confidence=float(self._sighting(tile).confidences[label - 1]),
            cut=bool(unseen.any() and (ndimage.binary_dilation(mask) & unseen).any()),
        )

    def _resolve_overlaps(self, leaf: LeafMask) -> LeafMask | None:
        """Return the leaf without the pixels of higher-ranking ones, or None if it loses half or more."""
        tiles = list(self._tiling.touching(leaf.box))
        if len(tiles) == 1:
            return leaf
        mask = leaf.mask.copy()
        for tile in tiles:
            view = leaf.box.clipped(self._box(tile))
            under = self._labels(tile, view)[leaf.mask[view.within(leaf.box)]]
            for label in np.flatnonzero(np.bincount(under)).tolist():
                rival = self._leaf((tile, label)) if label else None
                if rival and rival.rank > leaf.rank and (shared := leaf.box.overlap(rival.box)):
                    mask[shared.within(leaf.box)] &= ~rival.mask[shared.within(rival.box)]
        keeps_most = 2 * np.count_nonzero(mask) > np.count_nonzero(leaf.mask)
        return replace(leaf, mask=mask) if keeps_most else None
