"""All pixel classification goes through this module, and so does the verdict on each leaf."""

from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.traits import keep_lesions
from phenoscout.models.answers import checked_classes
from phenoscout.models.protocols import LeafJudge, PixelClassifier
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.view import View

Classes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

DISEASED_FROM = 0.5
"""A leaf is diseased from this `disease_chance` up."""
_LEAST_TISSUE_SHARE = 0.3
"""This much of an outline is taken for tissue, or one stray pixel on soil would make a dead leaf."""


@dataclass(frozen=True)
class Classed:
    """This holds each pixel's class, and its evidence of disease, which is 0 from a model that gives none."""

    classes: Classes
    evidence: NDArray[np.uint8]

    @classmethod
    def without_evidence(cls, classes: Classes) -> "Classed":
        """Return these classes alone."""
        return cls(classes, np.zeros_like(classes))

    def __getitem__(self, at: tuple[slice, slice]) -> "Classed":
        return Classed(self.classes[at], self.evidence[at])

    def __setitem__(self, at: tuple[slice, slice], part: "Classed") -> None:
        self.classes[at] = part.classes
        self.evidence[at] = part.evidence


@dataclass(frozen=True)
class ClassMapper:
    """A class mapper runs a pixel model on the rasters that it needs."""

    classifier: PixelClassifier
    view: View
    dsm: Dsm | None

    def classify(self, box: Box, read: Patch | None = None) -> Classed:
        """Class each pixel of `box`.

        To save reading again, give as `read` a patch of the view that covers the box's context.
        """
        context = self.classifier.context(box)
        patch = read.part(context) if read else self.view.patch(context)
        if self.dsm and self.classifier.card.needs_dsm:
            patch = replace(patch, heights_px=self.dsm.heights_px(context))
        return classify_patch(self.classifier, patch)[box.within(context)]


def classify_patch(classifier: PixelClassifier, patch: Patch) -> Classed:
    """Class each pixel of a patch, as `NOT_SURVEYED` where it has no data.

    The patch must cover a box that the classifier's `context` returned.
    """
    if not patch.valid.any():
        return Classed.without_evidence(np.full(patch.box.shape, NOT_SURVEYED, np.uint8))
    if classifier.card.judges_leaves:
        return Classed(*cast(LeafJudge, classifier).examine(patch))
    return Classed.without_evidence(checked_classes(classifier.classify(patch), patch, classifier.card))


def judge_leaf(
    classifier: PixelClassifier, mask: Mask, pixels: Classed, pixel_area_m2: float
) -> tuple[float | None, Classes]:
    """Return a leaf's chance of disease, and classes that agree with it.

    A healthy leaf has no diseased pixel, and a diseased one has a lesion. There is no chance from a model
    that only classes pixels, or for an outline that holds no leaf tissue.
    """
    classes = pixels.classes
    if not classifier.card.judges_leaves:
        return None, classes
    own = classes[mask]
    diseased_px = int(np.count_nonzero(own == PixelClass.DISEASED.value))
    tissue_px = diseased_px + int(np.count_nonzero(own == PixelClass.HEALTHY.value))
    if not tissue_px:
        return None, classes
    # A leaf that is dead all over has no spot that stands out, and no speck or glint is that large.
    dead_share = diseased_px / max(tissue_px, _LEAST_TISSUE_SHARE * len(own))
    spot_chance = cast(LeafJudge, classifier).disease_chance(pixels.evidence[mask], 1000 * pixel_area_m2**0.5)
    chance = round(max(spot_chance, dead_share), 4)
    spots = mask & (classes == PixelClass.DISEASED.value)
    if chance < DISEASED_FROM:
        return chance, np.where(spots, np.uint8(PixelClass.HEALTHY), classes) if diseased_px else classes
    if _lesions(spots, pixel_area_m2).any():
        return chance, classes
    spot = _likeliest_spot(mask, pixels.evidence, pixel_area_m2)
    return chance, np.where(spot, np.uint8(PixelClass.DISEASED), classes)


def _lesions(diseased: Mask, pixel_area_m2: float) -> Mask:
    return keep_lesions(diseased, pixel_area_m2, LeafSettings.min_lesion_mm2)[0]


def _likeliest_spot(mask: Mask, evidence: NDArray[np.uint8], pixel_area_m2: float) -> Mask:
    """Return the smallest lesion around a leaf's strongest evidence."""
    room = _lesions(mask, pixel_area_m2)
    spot = np.zeros(mask.shape, bool)
    if room.any():
        spot.flat[np.where(room, evidence.astype(int), -1).argmax()] = True
        while not _lesions(spot, pixel_area_m2).any():
            spot = room & cv2.dilate(spot.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return spot
