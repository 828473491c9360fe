"""Mask R-CNN's three stages outline the leaves of a picture, in whichever engine runs them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.models.architectures import BOX_BINS, IMAGENET_MEAN, IMAGENET_STD, LEAF_LAYOUTS, MASK_BINS
from phenoscout.models.boxes import (
    anchor_sides,
    channel_groups,
    decode_boxes,
    levels_of,
    non_maximum_suppression,
    roi_align,
)
from phenoscout.models.card import Card
from phenoscout.models.engines import Floats, Stages
from phenoscout.models.masks import label_leaves
from phenoscout.models.protocols import Sighting
from phenoscout.raster.mosaic import Patch

Maps = Sequence[Sequence[Floats]]

_MIN_OBJECTNESS = 0.0
"""An anchor becomes a proposal only if its objectness, a logit, is above this."""
_PX_PER_LEAF = 100
"""A picture may give one leaf for this many pixels, or 100 leaves if that is more.

That is denser than any canopy. It bounds the time that a network takes before it has learned.
"""
_NMS_IOU = 0.5
_DOUBTFUL = (0.2, 0.75)
"""A box whose score lies between these is scored a second time."""
_SMALL_PX = 96
_RIM_PX = 32
"""A picture of under `_SMALL_PX` gets this rim of itself, or the network takes its edge for a leaf's."""
_CANOPY_LEAVES = 12
_PLANT_TIMES = 4
_SURE = 0.9
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_BOXES_AT_ONCE = 128
_MASKS_AT_ONCE = 16
_BAND_PX = 64
_BOX_CODER_WEIGHTS = np.array([10, 10, 5, 5], np.float32)
"""The box head's deltas are divided by these, as in torchvision."""


class LeafModel:
    """This detector runs a Mask R-CNN. Training, evaluation and surveys all outline leaves through it."""

    def __init__(self, card: Card, stages: Stages, fingerprint: str = "") -> None:
        self.card = card
        self.engine = stages.engine
        self.fingerprint = fingerprint
        self._stages = stages.run
        self._layout = LEAF_LAYOUTS[card.architecture]

    def detect(self, patch: Patch, confidence: float) -> Sighting:
        """Outline every leaf in `patch` whose confidence is above this.

        The network sees wider pixels by the patch's `ratio`. The masks are drawn in the patch's own.
        """
        picture = _rescaled(patch.pixels, patch.ratio)
        rim_px = _RIM_PX * (max(picture.shape[1:]) < _SMALL_PX)
        framed = np.pad(picture, [(0, 0), (rim_px, rim_px), (rim_px, rim_px)], "wrap") if rim_px else picture
        boxes, scores, masks = self.find_masks(framed, confidence)
        boxes -= rim_px
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        is_inside = ((centres >= 0) & (centres <= picture.shape[:0:-1])).all(axis=1)
        scale_y, scale_x = np.divide(patch.box.shape, picture.shape[1:], dtype=np.float32)
        scales = np.array([scale_x, scale_y, scale_x, scale_y], np.float32)
        return label_leaves(boxes[is_inside] * scales, scores[is_inside], masks[is_inside], patch.valid)

    def find_masks(self, picture: Floats, confidence: float) -> tuple[Floats, Floats, Floats]:
        """Return the boxes, scores and masks of the leaves in a composite. The masks may overlap."""
        maps, proposals = self._propose(picture, _MIN_OBJECTNESS)
        boxes, scores = self._select(maps, proposals, picture.shape[1:], confidence)
        masks = np.empty((len(boxes), 2 * MASK_BINS, 2 * MASK_BINS), np.float32)
        for batch in _batches(boxes, _MASKS_AT_ONCE, self._layout.mask_scale_px):
            (masks[batch],) = self._stages["mask_head"](self._mask_bins(maps, boxes[batch]))
        return boxes, scores, masks

    def stage_inputs(self, picture: Floats) -> dict[str, Floats]:
        """Return a batch of what each stage is given for a composite, to quantise that stage on."""
        maps, proposals = self._propose(picture, -np.inf)
        proposals = proposals[:_BOXES_AT_ONCE]
        best_boxes, _ = self._select(maps, proposals, picture.shape[1:], -1)
        return {
            "trunk": _normalised(picture),
            "box_head": self._box_bins(maps, proposals),
            "mask_head": self._mask_bins(maps, np.vstack([best_boxes, proposals])[:_MASKS_AT_ONCE]),
        }

    def _propose(self, picture: Floats, min_objectness: float) -> tuple[Maps, Floats]:
        """Return the feature maps, and the region proposals with the likeliest first.

        An anchor is proposed only if no anchor of its shape in the cells around has a higher objectness.
        """
        outputs = [output[0] for output in self._stages["trunk"](_normalised(picture))]
        levels = len(self._layout.anchor_sizes_px)
        boxes = []
        logits = []
        for level, sizes_px in enumerate(self._layout.anchor_sizes_px):
            objectness = outputs[2 * level]
            deltas = outputs[2 * level + 1].reshape(*objectness.shape, 4)
            is_peak = objectness >= cv2.dilate(objectness, _NEIGHBOURS)
            at = np.unravel_index(np.flatnonzero(is_peak & (objectness > min_objectness)), objectness.shape)
            rows, columns, anchors = at
            centres = np.column_stack([columns, rows]).astype(np.float32) * (4 << level)
            boxes.append(
                decode_boxes(centres, anchor_sides(sizes_px)[anchors], deltas[at], picture.shape[1:])
            )
            logits.append(objectness[at])
        best = np.argsort(-np.concatenate(logits), kind="stable")[: _max_leaves(picture.shape[1:])]
        return [channel_groups(features) for features in outputs[2 * levels :]], np.concatenate(boxes)[best]

    def _select(
        self, maps: Maps, proposals: Floats, shape: Sequence[int], confidence: float
    ) -> tuple[Floats, Floats]:
        """Return the boxes and scores of the proposals that are leaves.

        torchvision scores dozens of proposals for each leaf, and keeps the best. There are few here, so a
        doubtful box is scored a second time, from where the first pass moved it.
        """
        boxes, scores = self._refine(maps, proposals, shape)
        candidates = np.flatnonzero(scores > _DOUBTFUL[0])
        candidates = candidates[non_maximum_suppression(boxes[candidates], scores[candidates], _NMS_IOU)]
        doubtful = candidates[scores[candidates] < _DOUBTFUL[1]]
        second_boxes, second_scores = self._refine(maps, boxes[doubtful], shape)
        boxes = np.vstack([boxes, second_boxes])
        scores = np.append(scores, second_scores)
        kept = np.flatnonzero(scores > confidence)
        kept = kept[non_maximum_suppression(boxes[kept], scores[kept], _NMS_IOU)[: _max_leaves(shape)]]
        kept = kept[~are_plants(boxes[kept], scores[kept])]
        return boxes[kept], scores[kept]

    def _refine(self, maps: Maps, boxes: Floats, shape: Sequence[int]) -> tuple[Floats, Floats]:
        """Run the box head, and return the corrected boxes and the probability that each is a leaf."""
        scores = np.empty(len(boxes), np.float32)
        deltas = np.empty_like(boxes)
        for batch in _batches(boxes, _BOXES_AT_ONCE, self._layout.box_scale_px):
            scores[batch], deltas[batch] = self._stages["box_head"](self._box_bins(maps, boxes[batch]))
        sides = boxes[:, 2:] - boxes[:, :2]
        return decode_boxes(boxes[:, :2] + sides / 2, sides, deltas / _BOX_CODER_WEIGHTS, shape), scores

    def _box_bins(self, maps: Maps, boxes: Floats) -> Floats:
        return roi_align(maps, boxes, BOX_BINS, self._layout.samples_per_bin, self._layout.box_scale_px)

    def _mask_bins(self, maps: Maps, boxes: Floats) -> Floats:
        return roi_align(maps, boxes, MASK_BINS, self._layout.samples_per_bin, self._layout.mask_scale_px)


def are_plants(boxes: Floats, scores: Floats) -> NDArray[np.bool_]:
    """Return which boxes hold a whole plant: among many leaves, those that are far larger and not sure."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    if len(boxes) < _CANOPY_LEAVES:
        return np.zeros(len(boxes), bool)
    typical = np.quantile(areas, 0.5, weights=areas, method="inverted_cdf")
    return np.asarray((areas > _PLANT_TIMES * typical) & (scores < _SURE))


def _max_leaves(shape: Sequence[int]) -> int:
    return max(shape[0] * shape[1] // _PX_PER_LEAF, 100)


def _batches(boxes: Floats, size: int, scale_px: int) -> Iterator[NDArray[np.int_]]:
    """Yield the indices of each batch. Its boxes lie near each other on one map, so it stays in the cache."""
    order = np.lexsort((boxes[:, 0], boxes[:, 1] // _BAND_PX, levels_of(boxes, scale_px)))
    return (order[first : first + size] for first in range(0, len(boxes), size))


def _rescaled(picture: Floats, ratio: float) -> Floats:
    """Resample a picture to pixels that are `ratio` times as wide."""
    if ratio == 1:
        return picture
    _, rows, columns = picture.shape
    size = [max(round(side / ratio), 1) for side in (columns, rows)]
    interpolation = cv2.INTER_AREA if ratio > 1 else cv2.INTER_CUBIC
    return np.stack([cv2.resize(band, size, interpolation=interpolation) for band in picture])


def _normalised(pixels: Floats) -> Floats:
    """Return a batch of one picture, normalised as for ImageNet and padded to a multiple of 32."""
    _, rows, columns = pixels.shape
    batch = np.zeros((1, 3, rows + -rows % 32, columns + -columns % 32), np.float32)
    for plane, band, mean, std in zip(batch[0], pixels, IMAGENET_MEAN, IMAGENET_STD, strict=True):
        part = np.minimum(band, 1, out=plane[:rows, :columns])
        part -= mean
        part /= std
    return batch
