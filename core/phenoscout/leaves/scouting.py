"""In scouting, the leaves of a few quadrats stand for a whole plot or cell.

A leaf counts if one inner point of it lies in the quadrat, and the network sees far enough around to
outline it whole. So a large leaf is as likely to be drawn as a small one.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import shapely

from phenoscout.errors import require_range
from phenoscout.ground import inner_points
from phenoscout.leaves.blocks import Block
from phenoscout.leaves.quadrats import MIN_QUADRATS, QUADRAT_PX, QUADRATS_TO_FIND_A_FOCUS, quadrats
from phenoscout.leaves.seams import IDS_PER_TILE, LeafMask
from phenoscout.leaves.survey import Survey
from phenoscout.leaves.surveyed import surveyed_rows
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.vector.schema import Row

MAX_LEAVES = 10_000
_PLAINLY_DISEASED_SHARE = 0.3
_MARGINS_PX = (80, 176, 368)
"""The network sees these margins around a quadrat, the next one if a leaf runs out of view.

With its quadrat, each fills a multiple of 32 pixels.
"""


@dataclass(frozen=True)
class Sampling:
    """A sampling says how many leaves each cell should give, and the seed of the draw.

    With `seeks_foci`, a cell that shows little disease is sampled further, since it may be left unsprayed.
    """

    leaves: int
    seed: int = 0
    seeks_foci: bool = False

    def __post_init__(self) -> None:
        require_range("`sample`", self.leaves, 1, MAX_LEAVES)
        require_range("`seed`", self.seed, 0, 2**31)

    @property
    def max_quadrats(self) -> int:
        """Return how many quadrats a cell gets at most, which ends the search on bare ground."""
        min_quadrats = QUADRATS_TO_FIND_A_FOCUS if self.seeks_foci else MIN_QUADRATS
        return max(self.leaves, 2 * min_quadrats)

    def suffices(self, leaves: int, diseased: int, quadrats_with_leaves: int) -> bool:
        """Return whether a cell has given enough leaves, from enough quadrats."""
        may_hide_a_focus = self.seeks_foci and diseased < _PLAINLY_DISEASED_SHARE * leaves
        min_quadrats = QUADRATS_TO_FIND_A_FOCUS if may_hide_a_focus else MIN_QUADRATS
        return leaves >= self.leaves and quadrats_with_leaves >= min_quadrats


def scout_cell(survey: Survey, number: int, cell: shapely.Geometry, sampling: Sampling) -> Block:
    """Sample one cell into a block. Each row's `weight` is the cell's area over that of its quadrats."""
    leaves: list[Row] = []
    ground: list[Row] = []
    lesions: list[Row] = []
    drawn_area = 0.0
    scored = 0
    diseased = 0
    quadrats_with_leaves = 0
    busiest = (-1, survey.grid.box)
    side_px = survey.segmenter.leaf_sized(QUADRAT_PX)
    squares = quadrats(cell, survey.grid, side_px, (sampling.seed, number)) if cell.area else iter(())
    for place, square in enumerate(islice(squares, sampling.max_quadrats)):
        piece = cell & survey.grid.footprint(square)
        quadrat = number * MAX_LEAVES + place
        drawn_area += piece.area
        if not square.overlap(survey.grid.box):
            continue
        found, seen, spots = _measure_quadrat(survey, square, piece, quadrat)
        lesions += spots
        leaves += [(shape, {**fields, "quadrat": quadrat}) for shape, fields in found]
        ground += [(shape, {**fields, "quadrat": quadrat}) for shape, fields in seen]
        new = sum(fields["ds_cover_pct"] is not None for _, fields in found)
        scored += new
        diseased += sum(bool(fields["lesions"]) for _, fields in found)
        if new > 0:
            quadrats_with_leaves += 1
        busiest = max(busiest, (new, square))
        if sampling.suffices(scored, diseased, quadrats_with_leaves):
            break
    weighted: list[list[Row]] = [
        [(shape, {**fields, "weight": cell.area / drawn_area}) for shape, fields in rows]
        for rows in (leaves, ground)
    ]
    return Block(
        core=busiest[1],
        leaves=weighted[0],
        surveyed=weighted[1],
        classes=np.zeros((0, 0), np.uint8),
        lesions=lesions,
    )


def _measure_quadrat(
    survey: Survey, square: Box, piece: shapely.Geometry, quadrat: int
) -> tuple[list[Row], list[Row], list[Row]]:
    """Return the rows of the leaves, ground and lesions in `piece`, the cell's part of `square`."""
    windows = [square.padded(survey.segmenter.leaf_sized(margin_px)) for margin_px in _MARGINS_PX]
    pixels = survey.pixel_view.patch(survey.classifier.context(windows[0]))
    qualities = {square: survey.judge(pixels.part(windows[0]))}
    seen = surveyed_rows(
        survey.grid, square, pixels.part(square).valid, qualities, survey.judge.source_mm, piece
    )
    if not seen:
        return [], [], []
    for window in windows:
        is_read = window == windows[0] and survey.view is survey.pixel_view
        patch = pixels.part(window) if is_read else survey.view.patch(window)
        leaves = leaves_in(survey, patch, square, quadrat)
        if not any(leaf.cut for leaf in leaves):
            break
    if not leaves:
        return [], seen, []
    box = Box.hull(*(leaf.box for leaf in leaves))
    is_in_first_window = box.overlap(windows[0]) == box
    classed = survey.class_mapper.classify(box, pixels if is_in_first_window else None)
    rows = survey.measurer.rows(leaves, box, classed)
    rows = rows.only(shapely.contains(piece, inner_points(rows.shapes, survey.grid.crs)))
    return rows.leaves, seen, rows.lesions


def leaves_in(survey: Survey, patch: Patch, square: Box, quadrat: int) -> list[LeafMask]:
    """Detect the leaves of `patch`, and return those that reach into `square`."""
    view = patch.box.clipped(survey.grid.box)
    sighting = survey.segmenter.detect(patch.part(view))
    near = []
    labels = np.pad(sighting.labels, 1)
    for label, own in sighting.boxes().items():
        box = own.moved(*view[:2]).padded(1)
        if box.overlap(square):
            cut = box.overlap(survey.grid.box) != box.overlap(view)
            mask = labels[box.within(view.padded(1))] == label
            confidence = sighting.confidences[label - 1]
            near.append(LeafMask(quadrat * IDS_PER_TILE + label, box, mask, float(confidence), cut))
    return near
