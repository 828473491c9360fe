"""Models that know the answer. They test the pipeline, and are no evidence of accuracy."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from phenoscout import Card, PixelClass
from phenoscout.models.protocols import Sighting
from phenoscout.raster.composite import Composite


def card(task):
    return Card("stand-in", task, "rule", ("red", "green", "blue"), Composite(), 2.5)


def colour_classes(pixels):
    """For the garden's colours: soil is blue-grey, a leaf green, a lesion red. Mixed pixels go by halves."""
    red, green, blue = pixels
    plant = blue < 0.524 * (red + green)
    return np.select([~plant, red > green], [PixelClass.SOIL, PixelClass.DISEASED], PixelClass.HEALTHY)


class ColourDetector:
    card = card("leaves")
    fingerprint = "colour"

    def detect(self, patch, confidence):
        labels, count = ndimage.label((colour_classes(patch.pixels) != PixelClass.SOIL) & patch.valid)
        return Sighting(labels, np.full(count, 0.9, np.float32))


class ColourClassifier:
    card = card("pixels")
    fingerprint = "colour"

    def context(self, box):
        return box

    def classify(self, patch):
        return colour_classes(patch.pixels).astype(np.uint8)


def renumbered(ids, rng):
    """A sighting of true leaf ids, with numbers and confidences that give nothing away."""
    present = rng.permutation(np.setdiff1d(ids, [0]))
    numbers = np.zeros(ids.max() + 1, np.int32)
    numbers[present] = np.arange(1, len(present) + 1)
    return Sighting(numbers[ids], rng.uniform(0.5, 1, len(present)).astype(np.float32))


@dataclass
class TruthDetector:
    ids: np.ndarray
    card = card("leaves")
    fingerprint = "truth"

    def detect(self, patch, confidence):
        top, left, bottom, right = patch.box
        return renumbered(self.ids[top:bottom, left:right], np.random.default_rng(patch.box))
