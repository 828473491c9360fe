"""Proposes labels: every leaf in a tile, the leaf under a click, and samples of the pixel classes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import PixelClass
from phenoscout.labels.matching import outline_patch
from phenoscout.models.hub import SAM_MODEL
from phenoscout.models.protocols import LeafDetector
from phenoscout.models.sam import Sam
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.outlines import outlines, rasterise_mask
from phenoscout.raster.view import View

Proposal = tuple[shapely.Geometry, float]
"""A proposal is an outline on the map, and its confidence."""
_Candidate = tuple[NDArray[np.bool_], float]
"""A candidate is one of SAM's masks, and its score."""

_CLICK_REACH_PX = 128
_CLICK_CONFIDENCE = 0.01
_CLICK_ZOOMS = (1, 2, 0.6)
_SMALLEST_PX = 30
_MAX_PROMPTS = 200
_MIN_SOLIDITY = 0.8
_BLADE_SOLIDITY = 0.9
_SPOT_SHARE = 0.25
_SAMPLES = 4
_SAMPLE_REACH_PX = 6


class ModelProposer:
    """This proposes the leaves that a leaf model finds."""

    def __init__(self, detector: LeafDetector, view: View, resolution_mm: float) -> None:
        self._detector = detector
        self.name = detector.card.name
        own = view.mosaic.files[0].grid
        zoomed = [replace(view, grid=own.resampled(resolution_mm / zoom)) for zoom in _CLICK_ZOOMS[1:]]
        self._views = [view, *zoomed]

    def in_box(self, box: Box, tissue: shapely.Geometry, confidence: float) -> list[Proposal]:
        """Return every leaf in a box of the working grid."""
        return outline_patch(self._detector, self._views[0].patch(box), self._views[0].grid, confidence)

    def at(self, clicks: Sequence[shapely.Point]) -> Iterator[Proposal | None]:
        """Yield the most confident leaf under each click, or None.

        People click where the model is unsure, so it also looks at a finer and a coarser scale.
        """
        for click in clicks:
            found: list[Proposal] = []
            for view in self._views:
                patch = view.patch(_around(click, view.grid))
                found += outline_patch(self._detector, patch, view.grid, _CLICK_CONFIDENCE)
            under_click = [leaf for leaf in found if leaf[0].intersects(click)]
            yield max(under_click, key=lambda leaf: leaf[1], default=None)


class SamProposer:
    """This proposes what SAM outlines. SAM knows objects, not leaves, so it suits crops no model knows."""

    name = SAM_MODEL

    def __init__(self, view: View) -> None:
        self._sam = Sam()
        self._view = view
        self._box = Box(0, 0, 0, 0)

    def in_box(self, box: Box, tissue: shapely.Geometry, confidence: float) -> list[Proposal]:
        """Return the leaves in a box, prompting SAM again and again at the thickest tissue that is left."""
        self._look_at(box)
        transform = self._view.grid.transform_of(box)
        plants = rasterise_mask(tissue, box.shape, transform) & self._valid
        free = plants.copy()
        taken = np.zeros(box.shape, bool)
        leaves = []
        for _ in range(_MAX_PROMPTS):
            column, row, reach = _deepest(free)
            if reach < 3:
                break
            free[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach] = False
            mask, score = self._leaf_at(column, row)
            new = mask & ~taken
            if score >= confidence and (new & plants).sum() >= max(0.7 * mask.sum(), _SMALLEST_PX):
                leaves.append((outlines(new.astype(np.int32), transform)[1], score))
                taken |= mask
                free &= ~mask
        return leaves

    def at(self, clicks: Sequence[shapely.Point]) -> Iterator[Proposal | None]:
        """Yield the leaf under each click, or None. Clicks that lie close together share one embedding."""
        grid = self._view.grid
        for click in clicks:
            box = _around(click, grid)
            core = box.padded(-_CLICK_REACH_PX // 2)
            if core.overlap(self._box) != core:
                self._look_at(box)
            transform = grid.transform_of(self._box)
            column, row = ~transform @ (click.x, click.y)
            mask, score = self._leaf_at(int(column), int(row))
            yield (outlines(mask.astype(np.int32), transform)[1], score) if mask.any() else None

    def _look_at(self, box: Box) -> None:
        patch = self._view.patch(box)
        self._box = box
        self._valid = patch.valid
        self._sam.look_at(as_photo(patch))

    def _leaf_at(self, column: int, row: int) -> _Candidate:
        """Return the mask of the leaf at a pixel, and its score.

        A point on a lesion means the leaf around it. SAM is unsure of that leaf until it is prompted beside
        the lesion.
        """
        best, *others = self._candidates(column, row)
        spot = best[0]
        blade = next((mask for mask, _ in others if _surrounds(mask, spot)), None)
        if blade is None:
            return best
        blade_column, blade_row, _ = _deepest(blade & ~spot)
        again = self._candidates(blade_column, blade_row)[0]
        return again if _surrounds(again[0], spot) else best

    def _candidates(self, column: int, row: int) -> list[_Candidate]:
        """Return SAM's masks for a pixel, the most leaf-like first, or else one empty mask.

        A leaf is nearly convex; a plant and the soil are not.
        """
        candidates = [
            (mask & self._valid, score)
            for mask, score in self._sam.masks((column, row))
            if mask[row, column] and self._valid[row, column] and mask.mean() < 0.4
        ]
        candidates.sort(key=lambda candidate: (_solidity(candidate[0]) < _MIN_SOLIDITY, -candidate[1]))
        return candidates or [(np.zeros_like(self._valid), 0.0)]


def as_photo(patch: Patch) -> NDArray[np.uint8]:
    """Return a patch's composite as bytes (rows, columns, 3)."""
    return np.ascontiguousarray((255 * patch.pixels.clip(0, 1)).round().transpose(1, 2, 0), np.uint8)


def class_samples(
    classes: NDArray[np.uint8], grid: Grid, box: Box, rng: np.random.Generator
) -> Iterator[tuple[shapely.Geometry, PixelClass]]:
    """Yield a few small patches of each class.

    They are small so that they are quick to check, and placed at random so that they are not all pure.
    """
    for code in PixelClass:
        free = classes == code
        for _ in range(_SAMPLES):
            if not free.any():
                break
            row, column = rng.choice(np.argwhere(free))
            rows, columns = np.indices(free.shape)
            near = np.hypot(rows - row, columns - column) <= _SAMPLE_REACH_PX
            parts, _ = ndimage.label(free & near)
            own = parts == parts[row, column]
            free &= ~near
            yield outlines(own.astype(np.int32), grid.transform_of(box))[1], code


def _around(click: shapely.Point, grid: Grid) -> Box:
    return grid.box_around(click.bounds).padded(_CLICK_REACH_PX)


def _deepest(mask: NDArray[np.bool_]) -> tuple[int, int, int]:
    """Return the column and row that lie farthest inside a mask, and how far inside that is."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), mask.shape[1])
    return column, row, int(depth[row, column])


def _surrounds(blade: NDArray[np.bool_], spot: NDArray[np.bool_]) -> bool:
    """Return whether `blade` is nearly convex, and holds all of a much smaller `spot`."""
    is_inside = spot.sum() < _SPOT_SHARE * blade.sum() and blade[spot].all()
    return bool(is_inside and _solidity(blade) >= _BLADE_SOLIDITY)


def _solidity(mask: NDArray[np.bool_]) -> float:
    """Return a mask's area over that of its convex hull."""
    return float(mask.sum() / max(shapely.multipoints(np.argwhere(mask)).convex_hull.area, 1))
