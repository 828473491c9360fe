"""All pixel classification goes through this module."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED
from phenoscout.models.protocols import PixelClassifier
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.view import View

Classes = NDArray[np.uint8]


@dataclass(frozen=True)
class ClassMapper:
    """A class mapper runs a pixel model on the rasters that it needs."""

    classifier: PixelClassifier
    view: View
    dsm: Dsm | None

    def classify(self, box: Box, read: Patch | None = None) -> Classes:
        """Return the class of each pixel of `box`.

        To save reading again, give as `read` a patch of the view that covers the box's context.
        """
        context = self.classifier.context(box)
        patch = read.part(context) if read else self.view.patch(context)
        if self.dsm and self.classifier.card.needs_dsm:
            patch = replace(patch, heights_px=self.dsm.heights_px(context))
        return classify_patch(self.classifier, patch)[box.within(context)]


def classify_patch(classifier: PixelClassifier, patch: Patch) -> Classes:
    """Return the class of each pixel of a patch, with `NOT_SURVEYED` where it has no data.

    The patch must cover a box that the classifier's `context` returned.
    """
    if not patch.valid.any():
        return np.full(patch.box.shape, NOT_SURVEYED, np.uint8)
    return np.where(patch.valid, classifier.classify(patch), np.uint8(NOT_SURVEYED)).astype(np.uint8)
