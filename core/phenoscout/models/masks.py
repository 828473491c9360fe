"""Turns Mask R-CNN's overlapping masks into one label image. A mask never grows past its box."""

from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.models.protocols import Sighting

_MOST_COVERED = 0.5
"""A mask is a second opinion on leaves already found if they cover more than this share of it."""
_SCRAP_SHARE = 0.1


def label_leaves(
    boxes: NDArray[np.float32],
    scores: NDArray[np.float32],
    masks: NDArray[np.float32],
    valid: NDArray[np.bool_],
) -> Sighting:
    """Share out the pixels. `boxes` are (left, top, right, bottom), and each mask's chances span its box."""
    labels = np.zeros(valid.shape, np.int32)
    claims = np.zeros(valid.shape, np.float32)
    places = []
    kept = []
    side = masks.shape[-1]
    for index in np.argsort(-scores, kind="stable").tolist():
        left, top, right, bottom = boxes[index].tolist()
        at = np.s_[max(int(top), 0) : ceil(bottom), max(int(left), 0) : ceil(right)]
        own = labels[at]
        wide = side / (right - left)
        high = side / (bottom - top)
        if not own.size:
            continue
        to_mask = np.array([
            [wide, 0, (at[1].start + 0.5 - left) * wide - 0.5],
            [0, high, (at[0].start + 0.5 - top) * high - 0.5],
        ])  # fmt: skip
        chance = cv2.warpAffine(
            masks[index], to_mask, own.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        inside = (chance > 0.5) & valid[at]
        size = np.count_nonzero(inside)
        if not size or np.count_nonzero(own[inside]) > _MOST_COVERED * size:
            continue
        places.append(at)
        kept.append(index)
        chance *= scores[index]
        won = inside & (chance > claims[at])
        own[won] = len(kept)
        np.copyto(claims[at], chance, where=won)
    for label, at in enumerate(places, 1):
        count, parts = cv2.connectedComponents((labels[at] == label).view(np.uint8), connectivity=4)
        if count > 2:
            sizes = np.bincount(parts.ravel())
            labels[at][(parts > 0) & (sizes < _SCRAP_SHARE * sizes[1:].max())[parts]] = 0
    return Sighting(labels, scores[kept].astype(np.float32))
