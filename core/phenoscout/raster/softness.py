"""Gives a band back the fine detail that it lost when it was moved, from a band that was not.

A band that is softer than its neighbours puts coloured fringes on every glint, and they look like spots.
A softness s, across or down, is a blur by the weights s, 1 - 2s and s.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_MOST_SOFTNESS = 0.22
_LEAST_GAIN = 0.3
"""A band that follows the reference's detail by less than this can't borrow it."""


def softness_of(band: Floats, reference: Floats) -> Floats:
    """Across and down, by regressing the band's detail on the reference's and its curvatures."""
    floor = 0.1 * np.nanmean(np.abs(reference)) + 1e-12
    own, sharp = (np.log(np.maximum(plane, 0) + floor, dtype=np.float32) for plane in (band, reference))
    planes = [own[1:-1, 1:-1], sharp[1:-1, 1:-1], *_curvatures(sharp)]
    details = np.stack([(plane - cv2.GaussianBlur(plane, (3, 3), 0)).ravel() for plane in planes], axis=1)
    details = details[np.isfinite(details).all(axis=1)]
    gain, *softness = np.linalg.lstsq(details[:, 1:], details[:, 0])[0]
    shares = np.array(softness, np.float32) / gain if gain > _LEAST_GAIN else np.zeros(2, np.float32)
    return np.asarray(shares.clip(0, _MOST_SOFTNESS), np.float32)


def sharpening(reference: Floats, across: Floats, down: Floats) -> Floats:
    """The factor that undoes this softness in each pixel. `reference` has a margin of one pixel."""
    sharp, (along_rows, along_columns) = reference[1:-1, 1:-1], _curvatures(reference)
    soft = sharp + across * along_rows + down * along_columns
    return np.divide(sharp, soft, out=np.ones_like(sharp), where=(soft > 0) & (sharp > 0))


def _curvatures(plane: Floats) -> tuple[Floats, Floats]:
    """Second differences across and down, without the plane's rim."""
    return np.diff(plane[1:-1], 2, axis=1), np.diff(plane[:, 1:-1], 2, axis=0)
