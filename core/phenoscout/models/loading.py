"""From a path, or none for the starter, to a model that is ready to run. Only that step loads torch."""

import os
from pathlib import Path

from phenoscout.models.card import Card, Task, read_card, starter_path
from phenoscout.models.feature_model import METHODS, FeatureModel
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath


def card_of(model: StrPath | LeafDetector | PixelClassifier | None, task: Task) -> Card:
    """Quick, so a wrong or damaged file is refused before any work."""
    if model is None or isinstance(model, str | os.PathLike):
        return read_card(Path(model or starter_path(task)), task)
    return model.card


def load_detector(model: StrPath | LeafDetector | None) -> LeafDetector:
    """A stand-in is passed through."""
    if model is None or isinstance(model, str | os.PathLike):
        from phenoscout.models.leaf_model import LeafModel

        return LeafModel(Path(model or starter_path("leaves")))
    return model


def load_pixel_classifier(model: StrPath | PixelClassifier | None) -> PixelClassifier:
    """A network, PLS-DA or an SVM, as the file's card says."""
    if not (model is None or isinstance(model, str | os.PathLike)):
        return model
    if card_of(model, "pixels").architecture in METHODS:
        return FeatureModel(Path(model or ""))
    from phenoscout.models.pixel_model import PixelModel

    return PixelModel(Path(model or starter_path("pixels")))
