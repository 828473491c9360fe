"""Mask R-CNN's overlapping masks become one label image. A mask never grows past its box."""

from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.models.protocols import Sighting
from phenoscout.raster.grid import Box

_MAX_COVERED = 0.5
"""A mask is dropped as a duplicate if the leaves already found cover more than this share of it."""
_FRAGMENT_SHARE = 0.1
"""A detached part of a leaf is dropped if it is smaller than this share of the largest part."""


def label_leaves(
    boxes: NDArray[np.float32],
    scores: NDArray[np.float32],
    masks: NDArray[np.float32],
    valid: NDArray[np.bool_],
) -> Sighting:
    """Give each pixel to the leaf whose mask, weighted by its score, is surest of it.

    `boxes` are (left, top, right, bottom), and each mask's probabilities span its box.
    """
    labels = np.zeros(valid.shape, np.int32)
    best_chances = np.zeros(valid.shape, np.float32)
    windows = []
    kept = []
    side = masks.shape[-1]
    for index in np.argsort(-scores, kind="stable").tolist():
        left, top, right, bottom = boxes[index].tolist()
        at = np.s_[max(int(top), 0) : ceil(bottom), max(int(left), 0) : ceil(right)]
        box_labels = labels[at]
        scale_x = side / (right - left)
        scale_y = side / (bottom - top)
        if not box_labels.size:
            continue
        to_mask = np.array([
            [scale_x, 0, (at[1].start + 0.5 - left) * scale_x - 0.5],
            [0, scale_y, (at[0].start + 0.5 - top) * scale_y - 0.5],
        ])  # fmt: skip
        chance = cv2.warpAffine(
            masks[index], to_mask, box_labels.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        inside = (chance > 0.5) & valid[at]
        best = best_chances[at]
        size = np.count_nonzero(inside)
        if not size or np.count_nonzero(inside & (best > 0)) > _MAX_COVERED * size:
            continue
        windows.append(at)
        kept.append(index)
        chance *= scores[index]
        won = inside & (chance > best)
        np.copyto(box_labels, len(kept), where=won)
        np.copyto(best, chance, where=won)
    found = {}
    for label, (rows, columns) in enumerate(windows, 1):
        own = _without_fragments(labels[rows, columns], label)
        left, top, width, height = cv2.boundingRect(own.view(np.uint8))
        if width:
            found[label] = Box(top, left, top + height, left + width).moved(rows.start, columns.start)
    return Sighting(labels, scores[kept].astype(np.float32), found)


def _without_fragments(labels: NDArray[np.int32], label: int) -> NDArray[np.bool_]:
    """Take a label off its small detached parts, and return the mask of the rest."""
    own = np.asarray(labels == label)
    count, parts = cv2.connectedComponents(own.view(np.uint8), connectivity=4)
    if count > 2:
        sizes = np.bincount(parts.ravel())
        fragments = own & (sizes < _FRAGMENT_SHARE * sizes[1:].max()).take(np.asarray(parts))
        labels[fragments] = 0
        own &= ~fragments
    return own
