"""Runs a leaf model in ONNX Runtime, in 8-bit integers and without torch."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.special import softmax

from phenoscout.models import leaf_graphs
from phenoscout.models.boxes import anchor_sides, pooled, shifted, unrivalled
from phenoscout.models.card import fingerprint, read_card, require_architecture
from phenoscout.models.graph import Floats, building
from phenoscout.models.leaf_layouts import (
    BOX_BINS,
    BOX_NMS_IOU,
    IMAGENET_MEAN,
    IMAGENET_STD,
    LAYOUTS,
    MASK_BINS,
    PX_PER_LEAF,
)
from phenoscout.models.masks import Detections, MaskFinder
from phenoscout.models.tuning import Network, calibration_picture, engine_name

_LEAST_OBJECTNESS = 0.0
_PX_PER_PROPOSAL = 100
_DOUBTFUL = (0.2, 0.75)
_PEAK = np.ones((3, 3), np.uint8)
_BOXES_AT_ONCE, _MASKS_AT_ONCE = 128, 16
_BOX_SHIFT_UNITS = np.array([10, 10, 5, 5], np.float32)


class TunedLeafModel(MaskFinder):
    """A leaf model file, ready to run. With `threads` 0 it uses every core."""

    def __init__(self, path: Path, *, threads: int = 0) -> None:
        self.card, picture = read_card(path, "leaves"), calibration_picture()
        require_architecture(path, self.card, LAYOUTS)
        self._layout = LAYOUTS[self.card.architecture]
        with building(path) as weights:
            self.fingerprint = fingerprint(weights)
            self._trunk = Network(leaf_graphs.trunk, weights, _normalised(picture), threads)
            outputs = self._trunk.calibration_outputs
            maps, boxes = (
                self._maps(outputs),
                self._propose(outputs, picture.shape[1:], -np.inf)[:_BOXES_AT_ONCE],
            )
            self._box_head = Network(leaf_graphs.box_head, weights, self._box_bins(maps, boxes), threads)
            self._mask_head = Network(
                leaf_graphs.mask_head, weights, self._mask_bins(maps, boxes[::4]), threads
            )
        self.engine = engine_name(self._trunk, self._box_head, self._mask_head)

    def find_masks(self, pictures: Sequence[Floats], confidence: float) -> list[Detections]:
        """One picture at a time."""
        return [self._find(picture, confidence) for picture in pictures]

    def _find(self, picture: Floats, confidence: float) -> Detections:
        shape = picture.shape[1], picture.shape[2]
        outputs = self._trunk(_normalised(picture))
        maps, proposals = self._maps(outputs), self._propose(outputs, shape, _LEAST_OBJECTNESS)
        boxes, scores = self._judge(maps, proposals, shape)
        # In torch a leaf's score is the best of dozens of proposals. A second look makes up for having few.
        again = np.flatnonzero(scores > _DOUBTFUL[0])
        again = again[unrivalled(boxes[again], scores[again], BOX_NMS_IOU)]
        second = self._judge(maps, boxes[again[scores[again] < _DOUBTFUL[1]]], shape)
        boxes, scores = np.vstack([boxes, second[0]]), np.append(scores, second[1])
        boxes, scores = boxes[scores > confidence], scores[scores > confidence]
        kept = unrivalled(boxes, scores, BOX_NMS_IOU)[: max(shape[0] * shape[1] // PX_PER_LEAF, 100)]
        return boxes[kept], scores[kept], self._masks(maps, boxes[kept])

    def _maps(self, outputs: Sequence[Floats]) -> list[Floats]:
        return [features[0] for features in outputs[2 * len(self._layout.anchor_sizes_px) :]]

    def _propose(self, outputs: Sequence[Floats], shape: tuple[int, int], least: float) -> Floats:
        """The anchors that beat their like in the cells around, the likeliest first."""
        boxes, logits = [], []
        for level, sizes_px in enumerate(self._layout.anchor_sizes_px):
            objectness, shifts = outputs[2 * level][0], outputs[2 * level + 1][0]
            peaks = objectness >= cv2.dilate(objectness, _PEAK)
            at = np.unravel_index(np.flatnonzero(peaks & (objectness > least)), objectness.shape)
            centres = np.column_stack([at[1], at[0]]).astype(np.float32) * (4 << level)
            own = shifts.reshape(*objectness.shape, 4)[at]
            boxes.append(shifted(centres, anchor_sides(sizes_px)[at[2]], own, shape))
            logits.append(objectness[at])
        best = np.argsort(-np.concatenate(logits), kind="stable")
        return np.concatenate(boxes)[best[: max(shape[0] * shape[1] // _PX_PER_PROPOSAL, 100)]]

    def _judge(self, maps: Sequence[Floats], boxes: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """Better boxes, and the chance that each is a leaf, damaged or not."""

        def judge(part: Floats) -> Floats:
            logits, shifts = (output[0, 0] for output in self._box_head(self._box_bins(maps, part)))
            return np.column_stack([1 - softmax(logits, axis=1)[:, 0], shifts[:, 4:8] / _BOX_SHIFT_UNITS])

        judged, sides = _in_batches(judge, boxes, _BOXES_AT_ONCE, (5,)), boxes[:, 2:] - boxes[:, :2]
        return shifted(boxes[:, :2] + sides / 2, sides, judged[:, 1:], shape), judged[:, 0]

    def _masks(self, maps: Sequence[Floats], boxes: Floats) -> Floats:
        def draw(part: Floats) -> Floats:
            (quarters,) = self._mask_head(self._mask_bins(maps, part))
            return quarters.reshape(-1, MASK_BINS, MASK_BINS, 2, 2).swapaxes(2, 3)

        return _in_batches(draw, boxes, _MASKS_AT_ONCE, (2 * MASK_BINS, 2 * MASK_BINS))

    def _box_bins(self, maps: Sequence[Floats], boxes: Floats) -> Floats:
        return pooled(maps, boxes, BOX_BINS, self._layout.samples_per_bin, self._layout.box_scale_px)

    def _mask_bins(self, maps: Sequence[Floats], boxes: Floats) -> Floats:
        return pooled(maps, boxes, MASK_BINS, self._layout.samples_per_bin, self._layout.mask_scale_px)


def _in_batches(run: Callable[[Floats], Floats], boxes: Floats, size: int, shape: tuple[int, ...]) -> Floats:
    """A result of `shape` for each box. A batch fits in the cache, and its boxes are of about one size."""
    results = np.empty((len(boxes), *shape), np.float32)
    order = np.argsort((boxes[:, 2:] - boxes[:, :2]).prod(axis=1), kind="stable")
    for first in range(0, len(boxes), size):
        chosen = order[first : first + size]
        results[chosen] = run(boxes[chosen]).reshape(-1, *shape)
    return results


def _normalised(pixels: Floats) -> Floats:
    """A batch of one picture, padded to a multiple of 32."""
    _, rows, columns = pixels.shape
    batch = np.zeros((1, 3, rows + -rows % 32, columns + -columns % 32), np.float32)
    for plane, band, mean, spread in zip(batch[0], pixels, IMAGENET_MEAN, IMAGENET_STD, strict=True):
        part = np.minimum(band, 1, out=plane[:rows, :columns])
        part -= mean
        part /= spread
    return batch
