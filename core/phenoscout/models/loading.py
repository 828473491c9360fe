"""From a path, or none for the starter, to a model that is ready to run in the engine that suits."""

import os
import shutil
from pathlib import Path
from typing import Literal, get_args

from phenoscout.errors import SettingError, require_choice
from phenoscout.models.card import Card, Task, read_card, starter_path
from phenoscout.models.feature_model import METHODS, FeatureModel
from phenoscout.models.protocols import LeafDetector, PixelClassifier
from phenoscout.outputs import StrPath

Engine = Literal["auto", "int8", "float", "half"]
"""`int8` is ONNX Runtime on the processor. The others are torch: `half` on a GPU, `float` on either."""


def card_of(model: StrPath | LeafDetector | PixelClassifier | None, task: Task) -> Card:
    """Quick, so a wrong or damaged file is refused before any work."""
    if model is None or isinstance(model, str | os.PathLike):
        return read_card(Path(model or starter_path(task)), task)
    return model.card


def choose_engine(engine: Engine) -> Engine:
    """Never `auto`. Loading torch takes seconds, so it is asked about a GPU only if there is a driver."""
    require_choice("--engine", engine, get_args(Engine))
    if engine == "half" or (engine == "auto" and shutil.which("nvidia-smi")):
        import torch

        if torch.cuda.is_available():
            return "half"
        if engine == "half":
            raise SettingError("--engine half needs a CUDA device, and PyTorch finds none. Leave it out.")
    return "int8" if engine == "auto" else engine


def load_detector(
    model: StrPath | LeafDetector | None, engine: Engine = "auto", threads: int = 0
) -> LeafDetector:
    """A stand-in is passed through. With `threads` 0 every core is used."""
    if not (model is None or isinstance(model, str | os.PathLike)):
        return model
    path, engine = Path(model or starter_path("leaves")), choose_engine(engine)
    if engine == "int8":
        from phenoscout.models.tuned_leaf_model import TunedLeafModel

        return TunedLeafModel(path, threads=threads)
    from phenoscout.models.leaf_model import LeafModel

    return LeafModel(path, half=engine == "half", threads=threads)


def load_pixel_classifier(
    model: StrPath | PixelClassifier | None, engine: Engine = "auto", threads: int = 0
) -> PixelClassifier:
    """A network, PLS-DA or an SVM, as the file's card says."""
    if not (model is None or isinstance(model, str | os.PathLike)):
        return model
    if card_of(model, "pixels").architecture in METHODS:
        return FeatureModel(Path(model or ""))
    from phenoscout.models.pixel_model import PixelModel

    path = Path(model or starter_path("pixels"))
    return PixelModel(path, threads=threads, in_torch=choose_engine(engine) != "int8")
