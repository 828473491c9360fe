"""This module runs the pixel network on a patch, and turns its probabilities into classes."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.models.architectures import UNET, UNET_CONTEXT_PX, UNET_STRIDE_PX
from phenoscout.models.card import ModelFile
from phenoscout.models.engines import Engine, Floats, open_stages
from phenoscout.models.protocols import PixelClassifier
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

_PEAK_REACH_PX = 16
"""A lesion reaches at most this far from a pixel that passes `lesion_peak`."""
_FINE_SHARE = 0.7
"""Pixels of up to this share of the card's, once doubled, are still fine enough to show young spots."""
HYSTERESIS = ("lesion_extent", "lesion_peak", "spot_extent")
"""These settings of a card are the thresholds of `classes_by_hysteresis`."""
_SURROUND_PX = 7
"""The mean probability of disease in a square of this side tells a lone spot from a patch."""
_SPOT_TO_PATCH = (0.15, 0.35)
"""Between these mean probabilities, a pixel's threshold goes from `spot_extent` to `lesion_extent`."""
_EIGHT_NEIGHBOURS = np.ones((3, 3), np.uint8)


class PixelModel:
    """This pixel classifier runs the small U-Net of a model file of release 0.1 or 0.2."""

    def __init__(self, file: ModelFile, engine: Engine = "auto", threads: int = 0) -> None:
        self.card = file.card
        self.fingerprint = file.fingerprint
        self.hysteresis = file.settings(*HYSTERESIS)
        stages = open_stages(file, engine, threads)
        self.engine = stages.engine
        self._unet = stages.run["unet"]

    def context(self, box: Box) -> Box:
        """Return the box to read so that the classes in `box` don't depend on where it was cut."""
        return box.padded(UNET_CONTEXT_PX + _PEAK_REACH_PX, UNET_STRIDE_PX)

    def chances(self, patch: Patch) -> Floats:
        """Return the probability of each class (4, rows, columns) in a patch."""
        return self.probabilities_of(fill_nodata(patch))

    def probabilities_of(self, pixels: Floats) -> Floats:
        """Return the probability of each class in a composite that has no missing pixels."""
        return softmax(self._unet(np.ascontiguousarray(pixels)[None])[0].reshape(-1, *pixels.shape[1:]))

    def classify(self, patch: Patch) -> NDArray[np.uint8]:
        """Return the class of each pixel of a patch that covers a `context` box."""
        classes = classes_by_hysteresis(self.chances(patch), *self.hysteresis)
        classes[~patch.valid] = NOT_SURVEYED
        return classes


class FinePixelModel:
    """This classifier runs a pixel model on pixels finer than its card's, and on them averaged two by two.

    A spot that the coarser view is sure of counts, so a finer flight loses none that a coarser one shows. Its
    extent still comes from the fine pixels.
    """

    def __init__(self, model: PixelModel) -> None:
        self._model = model
        self.card = model.card
        self.fingerprint = model.fingerprint

    def context(self, box: Box) -> Box:
        """Return the box to read so that the classes in `box` don't depend on where it was cut."""
        return box.padded(2 * UNET_CONTEXT_PX + _PEAK_REACH_PX, 2 * UNET_STRIDE_PX)

    def classify(self, patch: Patch) -> NDArray[np.uint8]:
        """Return the class of each pixel of a patch that covers a `context` box."""
        pixels = fill_nodata(patch)
        rows, columns = patch.box.shape
        halved = [
            cv2.resize(band, (columns // 2, rows // 2), interpolation=cv2.INTER_AREA) for band in pixels
        ]
        coarse = self._model.probabilities_of(np.stack(halved))[PixelClass.DISEASED].repeat(2, 0).repeat(2, 1)
        classes = classes_by_hysteresis(
            self._model.probabilities_of(pixels), *self._model.hysteresis, coarse_disease=coarse
        )
        classes[~patch.valid] = NOT_SURVEYED
        return classes


def for_pixel_size(classifier: PixelClassifier, pixel_mm: float) -> PixelClassifier:
    """Return the classifier to run on pixels of this size. One of a fixed scale is returned as it is."""
    card = classifier.card
    is_fine = card.finest_mm and pixel_mm <= _FINE_SHARE * card.resolution_mm
    if is_fine and card.architecture == UNET:
        return FinePixelModel(cast(PixelModel, classifier))
    return classifier


def softmax(scores: Floats) -> Floats:
    """Turn logits (classes, rows, columns) into probabilities, in place."""
    scores -= scores.max(axis=0)
    np.exp(np.maximum(scores, -50, out=scores), out=scores)
    scores /= scores.sum(axis=0)
    return scores


def classes_by_hysteresis(
    chances: Floats, extent: float, peak: float, spot_extent: float, *, coarse_disease: Floats | None = None
) -> NDArray[np.uint8]:
    """Turn the probabilities of the classes into classes, by hysteresis thresholding.

    A lesion is a patch of pixels whose probability of disease passes `extent`, and passes `peak` somewhere.
    So doubt alone never makes a lesion, yet a sure lesion keeps its full size. The network marks pixels that
    a spot only partly fills, or small spots would vanish. Those would swell a spot's area, so around its peak
    they must pass `spot_extent`.

    A doubtful lesion pixel counts as healthy leaf. `coarse_disease` is the probability of disease that a
    coarser view gives each pixel.
    """
    disease = chances[PixelClass.DISEASED]
    soil = chances[PixelClass.SOIL]
    other = chances[PixelClass.OTHER]
    leaf = chances[PixelClass.HEALTHY] + disease
    classes = (leaf > soil).view(np.uint8) * np.uint8(PixelClass.HEALTHY)
    classes[other > np.maximum(leaf, soil)] = PixelClass.OTHER
    if coarse_disease is not None:
        confirmed = (coarse_disease > peak) & (disease > extent)
        disease = np.where(confirmed, disease.clip(coarse_disease), disease)
    sure = disease > peak
    if not sure.any():
        return np.asarray(classes)
    lesions = sure.view(np.uint8)
    possible = (sure | (disease > extent)).view(np.uint8)
    for _ in range(_PEAK_REACH_PX):
        before, lesions = lesions, cv2.dilate(lesions, _EIGHT_NEIGHBOURS) & possible
        if np.count_nonzero(lesions) == np.count_nonzero(before):
            break
    at = np.flatnonzero(lesions.view(bool))
    around = cv2.blur(disease, (_SURROUND_PX,) * 2, borderType=cv2.BORDER_REFLECT).take(at)
    own = disease.take(at)
    highest = cv2.dilate(disease, _EIGHT_NEIGHBOURS).take(at)
    needed = np.interp(around, _SPOT_TO_PATCH, (spot_extent, extent))
    is_peak = (own > peak) & (own == highest)
    classes.put(at[(own > needed) | is_peak], PixelClass.DISEASED)
    return np.asarray(classes)


def fill_nodata(patch: Patch) -> Floats:
    """Return a patch's pixels, with each missing one given the colour of the nearest valid one.

    Left black, it would look like a dark rim on the leaf beside it.
    """
    pixels = patch.pixels
    valid = patch.valid
    if valid.all():
        return pixels
    rows = np.flatnonzero(valid.any(axis=1))
    columns = np.flatnonzero(valid.any(axis=0))
    if len(rows):
        at = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if valid[at].all():
            # At a mosaic's straight edge the nearest pixel needs no search.
            rims = [(part.start, side - part.stop) for part, side in zip(at, valid.shape, strict=True)]
            return np.pad(pixels[:, at[0], at[1]], [(0, 0), *rims], mode="edge")
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return np.asarray(pixels[:, nearest[0], nearest[1]])
