"""These protocols say what the leaf job asks of its models. Any such object can stand in for a file."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.models.card import Card
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch


@dataclass(frozen=True)
class Sighting:
    """A sighting holds the leaves found in one patch, as a label image.

    Label n marks the leaf whose confidence is `confidences[n - 1]`, and 0 marks no leaf.
    """

    labels: NDArray[np.int32]
    confidences: NDArray[np.float32]
    _boxes: dict[int, Box] = field(default_factory=dict, repr=False)

    @classmethod
    def nothing(cls, shape: tuple[int, int]) -> "Sighting":
        """Return the sighting of a patch of this shape that has no leaves."""
        return cls(np.zeros(shape, np.int32), np.zeros(0, np.float32))

    def boxes(self) -> dict[int, Box]:
        """Return the bounding box of each label within the patch."""
        if len(self.confidences) and not self._boxes:
            whole = Box(0, 0, *self.labels.shape)
            found = ndimage.find_objects(self.labels)
            self._boxes.update({label: whole.part(*at) for label, at in enumerate(found, 1) if at})
        return self._boxes


class LeafDetector(Protocol):
    """A leaf detector outlines the leaves in a patch."""

    card: Card
    fingerprint: str

    def detect(self, patch: Patch, confidence: float) -> Sighting:
        """Outline every leaf in `patch` whose confidence is above this."""


class PixelClassifier(Protocol):
    """A pixel classifier gives each pixel of a patch a `PixelClass`."""

    card: Card
    fingerprint: str

    def context(self, box: Box) -> Box:
        """Return the box to read so that the classes in `box` don't depend on where it was cut."""

    def classify(self, patch: Patch) -> NDArray[np.uint8]:
        """Return the class of each pixel of a patch that covers a `context` box."""


class LeafJudge(PixelClassifier, Protocol):
    """A pixel classifier whose card `judges_leaves` also weighs the evidence of disease on a whole leaf."""

    def examine(self, patch: Patch) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Return the class and the evidence of each pixel of a patch that covers a `context` box."""

    def odds(self, evidence: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return what each pixel of a picture adds to the odds that its leaf is diseased."""

    def disease_chance(self, odds: NDArray[np.float64], pixel_mm: float) -> NDArray[np.float64]:
        """Return the chance that each leaf is diseased, from the sum of its pixels' odds."""
