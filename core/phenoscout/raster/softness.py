"""Gives a band back the fine detail that it lost when it was moved, from a band that was not.

A band that is softer than its neighbours puts coloured fringes on every glint, and they look like spots. A
blur is modelled by four weights: those of the second and fourth differences, across and down. Linear
interpolation blurs by the second, and cubic interpolation by the fourth.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

BLUR_TERMS = 4
REACH_PX = 2
"""The differences reach this far from a pixel."""
_MIN_GAIN = 0.3
"""A band that follows the reference's detail by less than this can't borrow it."""
_INNER = slice(REACH_PX, -REACH_PX)


def estimate_blur(band: Floats, reference: Floats) -> Floats:
    """Return the four weights of the blur of `band` relative to `reference`.

    The band's detail is regressed on that of the reference and of its differences.
    """
    from scipy.optimize import nnls  # It is slow to load, and few mosaics need it.

    floor = 0.1 * np.nanmean(np.abs(reference)) + 1e-12
    own, sharp = (np.log(np.maximum(plane, 0) + floor, dtype=np.float32) for plane in (band, reference))
    planes = [own[_INNER, _INNER], sharp[_INNER, _INNER], *_blur_terms(sharp)]
    details = np.stack([(plane - cv2.GaussianBlur(plane, (3, 3), 0)).ravel() for plane in planes], axis=1)
    details = details[np.isfinite(details).all(axis=1)]
    if not len(details):
        return np.zeros(BLUR_TERMS, np.float32)
    gain, *blur = nnls(details[:, 1:], details[:, 0])[0]
    if gain < _MIN_GAIN:
        return np.zeros(BLUR_TERMS, np.float32)
    shares = np.array(blur, np.float32).reshape(2, 2) / gain
    # No blur takes more than the whole of the shortest wave.
    return np.asarray(shares / np.maximum(shares.sum(axis=1, keepdims=True), 1), np.float32).ravel()


def deblurring_factor(reference: Floats, blur: list[Floats]) -> Floats:
    """Return the factor that undoes `blur` in each pixel. `reference` has a margin of `REACH_PX`."""
    sharp = reference[_INNER, _INNER]
    soft = sharp + sum(share * term for share, term in zip(blur, _blur_terms(reference), strict=True))
    return np.divide(sharp, soft, out=np.ones_like(sharp), where=(soft > 0) & (sharp > 0))


def _blur_terms(plane: Floats) -> list[Floats]:
    """Return the change that each term of a blur makes to the plane, without its rim.

    At a weight of 1, each wipes out the shortest wave.
    """
    rows = plane[_INNER]
    columns = plane[:, _INNER]
    terms = [
        np.diff(rows[:, 1:-1], 2, axis=1) / 4,
        -np.diff(rows, 4, axis=1) / 16,
        np.diff(columns[1:-1], 2, axis=0) / 4,
        -np.diff(columns, 4, axis=0) / 16,
    ]
    return [np.asarray(term, np.float32) for term in terms]
