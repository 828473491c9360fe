"""These functions load a model from a path, or the starter if there is none, so that it is ready to run."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final, NamedTuple

from phenoscout.models.architectures import FEATURE_METHODS, UNET
from phenoscout.models.card import Card, Task, read_card, read_model, starter_path
from phenoscout.models.engines import Engine, choose_engine, open_stages
from phenoscout.models.feature_model import FeatureModel
from phenoscout.models.leaf_model import LeafModel
from phenoscout.models.lesion_model import LesionModel
from phenoscout.models.pixel_model import PixelModel
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath

_FILE_OR_STARTER: Final = (str, os.PathLike, type(None))


class Models(NamedTuple):
    """This pair holds the two models of a survey, ready to run."""

    detector: LeafDetector
    classifier: PixelClassifier

    @property
    def engines(self) -> list[str | None]:
        """Return the engine that each model really runs in, or None for a model that names none."""
        return [getattr(model, "engine", None) for model in self]


@dataclass(frozen=True)
class ModelChoice:
    """A choice holds the models that a user asked for, before they are loaded.

    Each is a file, a script's own object, or None for the starter.
    """

    leaf_model: StrPath | LeafDetector | None = None
    pixel_model: StrPath | PixelClassifier | None = None
    engine: Engine = "auto"

    @cached_property
    def cards(self) -> tuple[Card, Card]:
        """Return the cards of the leaf model and of the pixel model."""
        return card_of(self.leaf_model, "leaves"), card_of(self.pixel_model, "pixels")

    @property
    def files(self) -> list[Path | None]:
        """Return the file of each model, or None where the user named no file."""
        models = (self.leaf_model, self.pixel_model)
        return [Path(model) if isinstance(model, str | os.PathLike) else None for model in models]

    @property
    def own_objects(self) -> list[object]:
        """Return the models that are a script's own objects, and no files."""
        models = (self.leaf_model, self.pixel_model)
        return [model for model in models if not isinstance(model, _FILE_OR_STARTER)]

    @property
    def chosen_engine(self) -> Engine:
        """Return the engine of both models on this machine. The leaf model decides what `auto` is."""
        return choose_engine(self.engine, self.cards[0].architecture)

    @property
    def limits(self) -> list[str]:
        """Return the limits that the cards state, with nothing said twice."""
        return list(dict.fromkeys(card.limits for card in self.cards if card.limits))

    def absolute(self) -> "ModelChoice":
        """Return the same models for a worker: by absolute paths, and in this machine's engine."""
        leaf_file, pixel_file = (file and file.absolute() for file in self.files)
        return ModelChoice(leaf_file or self.leaf_model, pixel_file or self.pixel_model, self.chosen_engine)

    def workers_that_fit(self, wanted: int) -> int:
        """Return how many of the wanted workers there is room for, if each loads these models on a GPU."""
        if self.chosen_engine == "int8" or wanted < 2:
            return wanted
        from phenoscout.models.devices import processes_that_fit

        return processes_that_fit(wanted)

    def load(self, threads: int = 0) -> Models:
        """Load both models. With `threads` 0 they use every core."""
        return Models(
            load_detector(self.leaf_model, self.chosen_engine, threads),
            load_pixel_classifier(self.pixel_model, self.chosen_engine, threads),
        )


def card_of(model: StrPath | LeafDetector | PixelClassifier | None, task: Task) -> Card:
    """Read a model's card alone. That is quick, so a wrong or damaged file is refused before any work."""
    if isinstance(model, _FILE_OR_STARTER):
        return read_card(Path(model or starter_path(task)), task)
    return model.card


def load_detector(
    model: StrPath | LeafDetector | None, engine: Engine = "auto", threads: int = 0
) -> LeafDetector:
    """Load a leaf model, or pass a script's own detector through. With `threads` 0 every core is used."""
    if not isinstance(model, _FILE_OR_STARTER):
        return model
    file = read_model(Path(model or starter_path("leaves")), "leaves")
    return LeafModel(file.card, open_stages(file, engine, threads), file.fingerprint)


def load_pixel_classifier(
    model: StrPath | PixelClassifier | None, engine: Engine = "auto", threads: int = 0
) -> PixelClassifier:
    """Load a network, PLS-DA or an SVM, as the file's card says, or pass a script's own through."""
    if not isinstance(model, _FILE_OR_STARTER):
        return model
    file = read_model(Path(model or starter_path("pixels")), "pixels")
    if file.card.architecture in FEATURE_METHODS:
        return FeatureModel(file)
    if file.card.architecture == UNET:
        return PixelModel(file, engine, threads)
    return LesionModel(file, engine, threads)
