"""These functions do Mask R-CNN's steps between its networks. Boxes are (left, top, right, bottom)."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from phenoscout.models.architectures import ASPECT_RATIOS

Floats = NDArray[np.float32]

_THINNEST_PX = 0.01
_LARGEST_LOG_SCALE = np.float32(np.log(1000 / 16))
"""A delta that scales a box is clipped to this, as in torchvision."""


def anchor_sides(sizes_px: Sequence[int]) -> Floats:
    """Return the width and height of each anchor of a level, in the order of the network's outputs."""
    roots = np.sqrt(np.repeat(ASPECT_RATIOS, len(sizes_px)))
    sizes = np.tile(sizes_px, len(ASPECT_RATIOS))
    return np.asarray(2 * np.round(np.column_stack([sizes / roots, sizes * roots]) / 2), np.float32)


def decode_boxes(centres: Floats, sides: Floats, deltas: Floats, shape: Sequence[int]) -> Floats:
    """Apply the network's deltas to boxes (Girshick et al. 2014), and clip them to a picture's `shape`."""
    centres = centres + deltas[:, :2] * sides
    half = sides * np.exp(np.minimum(deltas[:, 2:], _LARGEST_LOG_SCALE)) / 2
    boxes = np.hstack([centres - half, centres + half])
    rows, columns = shape
    return np.asarray(boxes.clip(0, [columns, rows, columns, rows]), np.float32)


def non_maximum_suppression(boxes: Floats, scores: Floats, max_iou: float) -> NDArray[np.int_]:
    """Return the indices of the boxes that no better kept box overlaps by over `max_iou`, best first."""
    sides = boxes[:, 2:] - boxes[:, :2]
    thick_enough = np.flatnonzero((sides >= _THINNEST_PX).all(axis=1))
    rectangles = np.hstack([boxes[:, :2], sides])
    kept = cv2.dnn.NMSBoxes(rectangles[thick_enough], scores[thick_enough], 0, max_iou)  # type: ignore[arg-type]
    return np.take(thick_enough, np.array(kept, int))


def roi_align(maps: Sequence[Floats], boxes: Floats, bins: int, samples: int, scale_px: int) -> Floats:
    """Pool each box into `bins` by `bins` features with RoIAlign, as torchvision does it.

    The maps are (rows, columns, channels), and have strides 4, 8 and so on. Every bin is a weighted sum of a
    few cells, so all boxes of a level are one sparse matrix product. ONNX Runtime's own RoiAlign would add a
    fifth to the time of a survey (`benchmarks.numerics`).
    """
    side = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).clip(1e-3)
    levels = (np.floor(np.log2(side / scale_px) + 1e-6) + 2).clip(0, len(maps) - 1).astype(int)
    parts = []
    cells_per_bin = (2 * samples) ** 2
    for level in np.unique(levels):
        rows, columns, channels = maps[level].shape
        scaled = boxes[levels == level] / np.float32(4 << level)
        down, down_weights = _taps(scaled[:, 1], scaled[:, 3], bins, samples, rows)
        across, across_weights = _taps(scaled[:, 0], scaled[:, 2], bins, samples, columns)
        cells = _for_rows(down * columns, bins) + _for_columns(across)
        weights = _for_rows(down_weights, bins) * _for_columns(across_weights)
        starts = np.arange(0, cells.size + 1, cells_per_bin, dtype=np.int32)
        matrix = sparse.csr_array((weights.ravel(), cells.ravel(), starts), (len(starts) - 1, rows * columns))
        parts.append((matrix @ maps[level].reshape(-1, channels)).reshape(-1, bins, bins, channels))
    if len(parts) == 1:
        return np.asarray(parts[0])
    by_level = np.argsort(levels, kind="stable")
    return np.concatenate(parts)[np.argsort(by_level)]


def _taps(
    start: Floats, stop: Floats, bins: int, samples: int, cells: int
) -> tuple[NDArray[np.int32], Floats]:
    """Return the cells that each bin reads along one axis, and their bilinear weights.

    Both have the shape (boxes, bins, 2 * samples).
    """
    shares = (np.arange(bins * samples, dtype=np.float32) + 0.5) / (bins * samples)
    at = start[:, None] + np.maximum(stop - start, 1)[:, None] * shares
    inside = at <= cells
    at = np.minimum(at, cells - 1)
    low = np.floor(at)
    taps = np.stack([low, np.minimum(low + 1, cells - 1)], axis=-1).astype(np.int32)
    weights = np.stack([1 - (at - low), at - low], axis=-1) * inside[..., None] / samples
    return taps.reshape(len(at), bins, -1), weights.reshape(len(at), bins, -1)


def _for_rows(values: NDArray[np.generic], bins: int) -> NDArray[np.float32]:
    """Repeat the vertical taps for each column of bins and each horizontal tap."""
    return np.tile(np.repeat(values, values.shape[2], axis=2), bins)


def _for_columns(values: NDArray[np.generic]) -> NDArray[np.float32]:
    """Repeat the horizontal taps for each vertical tap, in a shape that broadcasts with `_for_rows`."""
    return np.tile(values, values.shape[2]).reshape(len(values), 1, -1)
