"""This module runs the network that classes pixels and judges leaves."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.models.architectures import LESION_CONTEXT_PX, LESION_STRIDE_PX
from phenoscout.models.card import ModelFile
from phenoscout.models.engines import Engine, Floats, open_stages
from phenoscout.models.pixel_model import HYSTERESIS, classes_by_hysteresis, fill_nodata, softmax
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

Codes = NDArray[np.uint8]

CALIBRATION = ("chance_slope", "chance_offset")
"""With these settings of the card, a straight line turns the network's log-odds into calibrated ones."""
_FAINTEST = -14
_STEPS_PER_UNIT = 8
"""Evidence is kept in a byte, as this many steps for each unit of log-odds above `_FAINTEST`."""
_ODDS = np.append(0, np.exp(_FAINTEST + np.arange(1, 256) / _STEPS_PER_UNIT)).astype(np.float32)
_WEIGHED_MM = (1.0, 2.5)
"""The chance is calibrated between these pixel sizes."""
_LEAST_ODDS = 1e-4
"""No leaf is surer to be healthy than this, before calibration. It stands for all the faintest evidence."""


class LesionModel:
    """This pixel classifier also gives each pixel's evidence, from which a whole leaf is judged.

    A pixel's evidence is what it adds to the odds that its leaf is diseased. Several faint spots can so
    outweigh one doubt, and a speck of soil counts for nothing, whatever its class.
    """

    def __init__(self, file: ModelFile, engine: Engine = "auto", threads: int = 0) -> None:
        self.card = file.card
        self.fingerprint = file.fingerprint
        self._hysteresis = file.settings(*HYSTERESIS)
        self._slope, self._offset = file.settings(*CALIBRATION)
        stages = open_stages(file, engine, threads)
        self.engine = stages.engine
        self._unet = stages.run["unet"]

    def context(self, box: Box) -> Box:
        """Return the box to read so that the classes in `box` don't depend on where it was cut."""
        return box.padded(LESION_CONTEXT_PX, LESION_STRIDE_PX)

    def scores(self, patch: Patch) -> Floats:
        """Return the logit of each class, and then the evidence, for each pixel (5, rows, columns)."""
        return self._unet(np.ascontiguousarray(fill_nodata(patch))[None])[0]

    def classify(self, patch: Patch) -> Codes:
        """Return the class of each pixel of a patch that covers a `context` box."""
        return self.examine(patch)[0]

    def examine(self, patch: Patch) -> tuple[Codes, Codes]:
        """Return the class and the evidence of each pixel of a patch that covers a `context` box."""
        scores = self.scores(patch)
        classes = classes_by_hysteresis(softmax(scores[: len(PixelClass)]), *self._hysteresis)
        classes[~patch.valid] = NOT_SURVEYED
        steps = (scores[-1] - _FAINTEST) * _STEPS_PER_UNIT + 0.5
        return classes, steps.clip(0, 255, out=steps).astype(np.uint8)

    def odds(self, evidence: Codes) -> Floats:
        """Return what each pixel of a picture adds to the odds that its leaf is diseased."""
        return np.asarray(cv2.LUT(evidence, _ODDS), np.float32)

    def disease_chance(self, odds: NDArray[np.float64], pixel_mm: float) -> NDArray[np.float64]:
        """Return the chance that each leaf is diseased, from the sum of its pixels' odds."""
        return np.asarray(
            expit(self._slope * np.log((odds + _LEAST_ODDS) * pixel_weight(pixel_mm)) + self._offset)
        )


def pixel_weight(pixel_mm: float) -> float:
    """Return what a leaf's odds are multiplied by at this pixel size.

    Finer pixels are more, and show more specks that are no spots, so each counts for less.
    """
    return min(max(pixel_mm, _WEIGHED_MM[0]), _WEIGHED_MM[1])
