"""A model's answer is checked before it is used or stored, since a wrong one would be measured in silence."""

import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.errors import ModelError
from phenoscout.models.card import Card
from phenoscout.models.protocols import Sighting
from phenoscout.raster.mosaic import Patch

MAX_LABEL = 99_999


def checked_sighting(answer: object, patch: Patch, card: Card) -> Sighting:
    """Return a detector's answer for a patch, or refuse it and say what is wrong."""
    who = f"The detector '{card.name}'"
    if not isinstance(answer, Sighting):
        raise ModelError(f"{who} must return a Sighting, not {type(answer).__name__}.")
    labels = _whole_numbers(answer.labels, patch, f"{who} must give labels")
    confidences = np.asarray(answer.confidences, np.float32)
    if confidences.ndim != 1 or not ((confidences >= 0) & (confidences <= 1)).all():
        raise ModelError(f"{who} must give a list of confidences, each from 0 to 1.")
    if labels.min() < 0 or labels.max() > min(len(confidences), MAX_LABEL):
        raise ModelError(
            f"{who} gave labels from {labels.min()} to {labels.max()}, and {len(confidences):,} confidences. "
            f"Number the leaves from 1 to at most {MAX_LABEL:,}, and give each a confidence."
        )
    if labels is answer.labels and labels.dtype == np.int32 and confidences is answer.confidences:
        return answer
    return Sighting(labels.astype(np.int32), confidences)


def checked_classes(answer: object, patch: Patch, card: Card) -> NDArray[np.uint8]:
    """Return a pixel classifier's answer for a patch, or refuse it and say what is wrong."""
    who = f"The pixel classifier '{card.name}'"
    classes = _whole_numbers(answer, patch, f"{who} must give classes")
    classes = np.where(patch.valid, classes, np.uint8(NOT_SURVEYED))
    if not np.isin(classes[patch.valid], list(PixelClass)).all():
        raise ModelError(f"{who} gave a number that is no PixelClass.")
    return classes.astype(np.uint8)


def _whole_numbers(values: object, patch: Patch, demand: str) -> NDArray[np.int_]:
    array = np.asarray(values)
    if array.shape != patch.box.shape or array.dtype.kind not in "iu":
        raise ModelError(
            f"{demand} as whole numbers in the patch's shape, {patch.box.shape}. "
            f"It gave {array.dtype} in {array.shape}."
        )
    return array
