"""All pixel classification goes through this module."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED
from phenoscout.models.answers import checked_classes
from phenoscout.models.protocols import LeafJudge, PixelClassifier
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.view import View

Classes = NDArray[np.uint8]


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
