"""These functions do Mask R-CNN's steps between its networks. Boxes are (left, top, right, bottom)."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.models.architectures import ASPECT_RATIOS

Floats = NDArray[np.float32]

_THINNEST_PX = 0.01
_MOST_CHANNELS = 64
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
    order = np.argsort(-scores, kind="stable")
    order = order[(sides[order] >= _THINNEST_PX).all(axis=1)]
    left, top, right, bottom = np.ascontiguousarray(boxes[order].T)
    width, height = right - left, bottom - top
    # Boxes that overlap by so much still meet when both are shrunk by that share. Few others do.
    inset_x, inset_y = max_iou / 2 * width, max_iou / 2 * height
    cores = shapely.box(left + inset_x, top + inset_y, right - inset_x, bottom - inset_y)
    pairs = shapely.STRtree(cores).query(cores)
    better, worse = pairs.compress(pairs[0] < pairs[1], axis=1)
    shared = np.minimum(right[better], right[worse]) - np.maximum(left[better], left[worse])
    shared *= np.minimum(bottom[better], bottom[worse]) - np.maximum(top[better], top[worse])
    areas = width * height
    overlaps = shared > max_iou * (areas[better] + areas[worse] - shared)
    better, worse = better[overlaps], worse[overlaps]

    # A box that no waiting box beats is kept, and removes those that it beats.
    is_kept = np.ones(len(order), bool)
    while len(better):
        is_beaten = np.zeros(len(order), bool)
        is_beaten[worse] = True
        is_kept[worse[~is_beaten[better]]] = False
        waiting = is_kept[better] & is_kept[worse]
        better, worse = better[waiting], worse[waiting]
    return order[is_kept]


def channel_groups(features: Floats) -> list[Floats]:
    """Split a feature map (rows, columns, channels) into pictures of as many channels as OpenCV takes."""
    firsts = range(0, features.shape[2], _MOST_CHANNELS)
    return [np.ascontiguousarray(features[..., first : first + _MOST_CHANNELS]) for first in firsts]


def levels_of(boxes: Floats, scale_px: int) -> NDArray[np.int_]:
    """Return the level of the pyramid that suits each box, from 0 for the finest."""
    side = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).clip(1e-3)
    return np.asarray((np.floor(np.log2(side / scale_px) + 1e-6) + 2).clip(0), int)


def roi_align(
    maps: Sequence[Sequence[Floats]], boxes: Floats, bins: int, samples: int, scale_px: int
) -> Floats:
    """Pool each box into `bins` by `bins` features with RoIAlign, as torchvision does it.

    The maps have strides 4, 8 and so on, and each comes in its `channel_groups`.
    """
    levels = levels_of(boxes, scale_px).clip(max=len(maps) - 1)
    parts = [
        _pooled(maps[level], boxes[levels == level] / np.float32(4 << level), bins, samples)
        for level in np.flatnonzero(np.bincount(levels)).tolist()
    ]
    if len(parts) == 1:
        return parts[0]
    by_level = np.argsort(levels, kind="stable")
    return np.concatenate(parts)[np.argsort(by_level)]


def _pooled(groups: Sequence[Floats], boxes: Floats, bins: int, samples: int) -> Floats:
    """Return the bins of boxes that are given in the cells of one map. Each is a mean of bilinear samples."""
    count = bins * samples
    shares = (np.arange(count, dtype=np.float32) + 0.5) / count
    places = boxes[:, :2, None] + np.maximum(boxes[:, 2:] - boxes[:, :2], 1)[..., None] * shares
    cells = np.array(groups[0].shape[1::-1], np.float32)[:, None]
    # A sample that is well off the map is 0.
    places = np.where(places <= cells, np.minimum(places, cells - 1), np.float32(-2))
    across, down = np.tile(places[:, 0], count), np.repeat(places[:, 1], count, axis=1)
    parts = [cv2.remap(group, across, down, cv2.INTER_LINEAR) for group in groups]
    values = np.asarray(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2), np.float32)
    values = values.reshape(len(boxes), bins, samples, bins, samples, -1)
    return values[:, :, 0, :, 0] if samples == 1 else np.asarray(values.mean(axis=(2, 4)))
