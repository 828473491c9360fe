"""A model is one safetensors file with a card, weights and ONNX graphs. Nothing is unpickled."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from phenoscout.errors import InputTypeError, ModelError
from phenoscout.models.architectures import ARCHITECTURES, LEAF_LAYOUTS
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.composite import Composite

FORMAT_VERSION = 2
Task = Literal["leaves", "pixels", "flowers"]
Weights = Mapping[str, NDArray[np.generic]]

_CARD_KEY = "phenoscout"
_CHECKSUM_KEY = "sha256"
_GRAPH_PREFIX = "onnx/"
_LARGEST_BYTES = 2 * 10**9


@dataclass(frozen=True)
class Card:
    """A card says what a model is, what input it needs, what it learned from and how well it does."""

    name: str
    task: Task
    architecture: str
    bands: tuple[str, ...]
    composite: Composite
    resolution_mm: float
    licence: str = ""
    training_data: list[dict[str, str]] = field(default_factory=list)
    settings: dict[str, float] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    limits: str = ""

    @property
    def needs_dsm(self) -> bool:
        """Tell whether the model reads heights as well as light."""
        return bool(self.settings.get("dsm"))

    @property
    def leaf_px(self) -> float | None:
        """Return the side, in pixels, of the leaves that the model outlines best.

        None means a fixed scale.
        """
        return self.settings.get("leaf_px")

    @property
    def rescales(self) -> bool:
        """Tell whether a leaf detector follows a patch's `ratio`, and so may be given finer pixels."""
        return bool(self.leaf_px) or self.architecture in LEAF_LAYOUTS

    @property
    def judges_leaves(self) -> bool:
        """Tell whether a pixel model also gives each leaf a chance of disease, as a `LeafJudge`."""
        return "chance_slope" in self.settings

    @property
    def finest_mm(self) -> float | None:
        """Return the finest pixel size that a pixel model gains from. None means a fixed scale."""
        return self.settings.get("finest_mm")

    def reading(self, bands: tuple[str, ...]) -> "Card":
        """Return a copy of the card that reads these bands.

        The crop's exposure can be measured only in natural colours, so other bands take the mosaic's.
        """
        if bands != VISIBLE and self.composite.white == "crop":
            return replace(self, bands=bands, composite=replace(self.composite, white="mosaic"))
        return replace(self, bands=bands)


@dataclass(frozen=True)
class ModelFile:
    """This holds all that a model file does. `graphs` are the network's stages in ONNX, by name."""

    path: Path
    card: Card
    weights: Weights
    graphs: Mapping[str, bytes]

    @property
    def fingerprint(self) -> str:
        """Return a hash of the weights alone, which stays the same when only the card is edited."""
        return fingerprint(self.weights)

    def settings(self, *names: str) -> list[float]:
        """Return these settings of the card, and refuse a card that lacks one."""
        if not self.card.settings.keys() >= set(names):
            raise ModelError(f"The card of {self.path} lacks one of {', '.join(names)}. Copy the file again.")
        return [self.card.settings[name] for name in names]


def starter_path(task: Task) -> Path:
    """Return the path of the model that ships with the package for a task."""
    return Path(__file__).parent / "starter" / f"{task}.safetensors"


def save_model(path: Path, card: Card, weights: Weights, graphs: Mapping[str, bytes] | None = None) -> None:
    """Write a model file. `graphs` are the network's stages, exported from these same weights."""
    tensors = {name: np.ascontiguousarray(value) for name, value in weights.items()}
    for name, graph in (graphs or {}).items():
        tensors[_GRAPH_PREFIX + name] = np.frombuffer(graph, np.uint8)
    text = json.dumps({"format_version": FORMAT_VERSION, **asdict(card)})
    path.write_bytes(save(tensors, {_CARD_KEY: text, _CHECKSUM_KEY: fingerprint(tensors)}))


def replace_card(path: Path, card: Card) -> None:
    """Give a model file another card, and keep its weights and graphs."""
    file = read_model(path)
    save_model(path, card, file.weights, file.graphs)


def read_card(path: str | Path, task: Task | None = None) -> Card:
    """Read the card of a model file: what it is, what it learned from, and how well it does.

    Args:
        path: A model file.
        task: What the model must be for. By default it may be for any task.

    Raises:
        PhenoscoutError: The file is no model, is damaged, or is for another task.

    Examples:
        >>> from importlib.resources import files
        >>> card = phenoscout.read_card(files("phenoscout") / "models/starter/leaves.safetensors")
        >>> card.task, card.bands
        ('leaves', ('red', 'green', 'blue'))
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"`path` must be a path, not {type(path).__name__}.")
    if not Path(path).is_file():
        raise ModelError(f"There is no model file {path}. Check the path.")
    if Path(path).stat().st_size > _LARGEST_BYTES:
        raise ModelError(f"{path} is over the limit of {_LARGEST_BYTES / 1e9:g} GB. Give a Phenoscout model.")
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[_CARD_KEY])
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, which is newer than this Phenoscout. Upgrade it."
            )
        fields["bands"] = tuple(fields["bands"])
        fields["composite"] = Composite(**fields["composite"])
        card = Card(**fields)
        if not np.isfinite([card.resolution_mm, card.composite.exponent, *card.settings.values()]).all():
            raise ValueError("not a number")
    except (SafetensorError, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a Phenoscout model, or is damaged. Copy it again.") from error
    if task and card.task != task:
        raise ModelError(f"{path} is a model for {card.task}, and one for {task} is needed here.")
    return card


def read_model(path: Path, task: Task | None = None) -> ModelFile:
    """Read a whole model file, and refuse it if its architecture is unknown or its checksum is wrong.

    A damaged graph would still run, and give wrong numbers. Files of format 1 have no checksum.
    """
    card = read_card(path, task)
    if card.architecture not in ARCHITECTURES.get(card.task, ()):
        raise ModelError(
            f"{path} has the architecture '{card.architecture}', which this Phenoscout lacks. Upgrade it."
        )
    with safe_open(path, "numpy") as file:
        checksum = file.metadata().get(_CHECKSUM_KEY)
    tensors = load_file(path)
    if checksum not in (None, fingerprint(tensors)):
        raise damaged(path)
    stages = [name.removeprefix(_GRAPH_PREFIX) for name in tensors if name.startswith(_GRAPH_PREFIX)]
    graphs = {stage: tensors.pop(_GRAPH_PREFIX + stage).tobytes() for stage in stages}
    return ModelFile(path, card, tensors, graphs)


def damaged(path: Path) -> ModelError:
    """Return the error for a model file whose weights can't be right."""
    return ModelError(f"The weights in {path} are damaged. Copy the file again.")


def fingerprint(weights: Weights) -> str:
    """Return a hash of tensors and their names."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode() + weights[name].tobytes())
    return digest.hexdigest()
