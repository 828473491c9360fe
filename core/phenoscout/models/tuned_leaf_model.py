"""Runs a leaf model in ONNX Runtime, in 8-bit integers and without torch."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.special import softmax

from phenoscout.models import leaf_graphs
from phenoscout.models.boxes import anchor_sides, pooled, shifted, unrivalled
from phenoscout.models.card import Weights, fingerprint, read_card, require_architecture
from phenoscout.models.graph import Floats, Network, Wiring, building, calibrate
from phenoscout.models.leaf_layouts import (
    BOX_BINS,
    BOX_NMS_IOU,
    IMAGENET_MEAN,
    IMAGENET_STD,
    LAYOUTS,
    MASK_BINS,
    PX_PER_LEAF,
)
from phenoscout.models.masks import label_leaves
from phenoscout.models.protocols import Sighting
from phenoscout.raster.mosaic import Patch

CALIBRATION = Path(__file__).with_name("calibration.png")
"""Simulated beet, in several lights and false colours. `tools/draw_calibration.py` makes it."""
MOST_ROUNDING = 0.15
"""The error that integers may add to a network's outputs, as a share of their spread."""

_LEAST_OBJECTNESS = 0.0
_PX_PER_PROPOSAL = 100
_BOXES_AT_ONCE, _MASKS_AT_ONCE = 128, 16
_BOX_SHIFT_UNITS = np.array([10, 10, 5, 5], np.float32)


class TunedLeafModel:
    """A leaf model file, ready to run.

    Each of its three networks is tried in integers on a picture, on this processor. One that strays
    from its float outputs there runs in float, and `engine` then says so.
    """

    def __init__(self, path: Path, *, threads: int = 0, most_rounding: float = MOST_ROUNDING) -> None:
        self.card = read_card(path, "leaves")
        require_architecture(path, self.card, LAYOUTS)
        self._layout = LAYOUTS[self.card.architecture]
        self._threads, self._most_rounding = threads, most_rounding
        self.rounding: dict[str, float] = {}
        with Image.open(CALIBRATION) as image:
            pixels = np.asarray(image, np.float32).transpose(2, 0, 1) / 255
        with building(path) as weights:
            self.fingerprint = fingerprint(weights)
            self._trunk, outputs = self._tuned(leaf_graphs.trunk, weights, _normalised(pixels))
            maps = self._maps(outputs)
            boxes = self._propose(outputs, pixels.shape[1:], -np.inf)[:_BOXES_AT_ONCE]
            self._box_head, _ = self._tuned(leaf_graphs.box_head, weights, self._box_bins(maps, boxes))
            self._mask_head, _ = self._tuned(
                leaf_graphs.mask_head, weights, self._mask_bins(maps, boxes[::2])
            )

    @property
    def engine(self) -> str:
        """What really runs."""
        floats = [name for name, error in self.rounding.items() if not error <= self._most_rounding]
        return f"int8, with float {' and '.join(floats)}" if floats else "int8"

    def detect(self, patch: Patch, confidence: float) -> Sighting:
        """Every leaf in `patch` with at least this confidence."""
        shape, outputs = patch.box.shape, self._trunk(_normalised(patch.pixels))
        maps, proposals = self._maps(outputs), self._propose(outputs, shape, _LEAST_OBJECTNESS)
        boxes, scores = self._judge(maps, proposals, shape)
        boxes, scores = boxes[scores > confidence], scores[scores > confidence]
        kept = unrivalled(boxes, scores, BOX_NMS_IOU)[: max(shape[0] * shape[1] // PX_PER_LEAF, 100)]
        return label_leaves(boxes[kept], scores[kept], self._masks(maps, boxes[kept]), patch.valid)

    def _tuned(self, wiring: Wiring, weights: Weights, batch: Floats) -> tuple[Network, list[Floats]]:
        steps, exact = calibrate(wiring, weights, batch, self._threads)
        network = Network(wiring, weights, self._threads, steps)
        errors = [
            np.sqrt(np.square(ours - true).mean()) / max(true.std(), 1e-9)
            for ours, true in zip(network(batch), exact, strict=True)
        ]
        self.rounding[wiring.__name__] = error = float(np.max(errors))
        return network if error <= self._most_rounding else Network(wiring, weights, self._threads), exact

    def _maps(self, outputs: Sequence[Floats]) -> list[Floats]:
        return [features[0] for features in outputs[2 * len(self._layout.anchor_sizes_px) :]]

    def _propose(self, outputs: Sequence[Floats], shape: tuple[int, int], least: float) -> Floats:
        """The anchors that beat their like in the cells around, the likeliest first."""
        boxes, logits = [], []
        for level, sizes_px in enumerate(self._layout.anchor_sizes_px):
            objectness, shifts = outputs[2 * level][0], outputs[2 * level + 1][0]
            peaks = objectness >= cv2.dilate(objectness, np.ones((3, 3), np.uint8))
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
