"""A flower model learns from labelled windows, and is held against the one that it started from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import LabelError, ModelWarning, warn
from phenoscout.extras import require_extra
from phenoscout.heading.windows import DEFAULT_THRESHOLD
from phenoscout.models.architectures import PAPER_RESNET
from phenoscout.models.card import Card, ModelFile, save_model
from phenoscout.models.flower_model import FlowerModel
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.training.flower_corrections import held_out_verdicts, refitted, turned_features
from phenoscout.training.flower_examples import Example

PAPER_WEIGHTS = "timm/resnet50.a1_in1k"
_FEWEST = 5
_FOLDS = 5


@dataclass(frozen=True)
class Lesson:
    """A new model took so many `steps` on the windows `learned`. It gave `verdicts` on those `held` out."""

    architecture: str
    steps: int
    learned: Sequence[Example]
    held: Sequence[Example]
    verdicts: NDArray[np.bool_]


def correct(
    start: ModelFile,
    examples: Sequence[Example],
    path: Path,
    *,
    is_checked: bool,
    seed: int,
    progress: ProgressCallback,
) -> Lesson:
    """Refit a dense model's last layer to all the windows, and write it to `path` under its old card.

    Refitting is quick, so each window can be held out in its turn.
    """
    _require_both_kinds(examples)
    progress(Progress("Training", 0, 1))
    features = turned_features(FlowerModel(start.path), [example.pixels for example in examples])
    labels = np.array([example.flower for example in examples])
    save_model(path, start.card, refitted(start.weights, features, labels), start.graphs)
    if not is_checked:
        return Lesson(start.card.architecture, 0, examples, [], labels[:0])
    groups = _groups(examples, _FOLDS)
    folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
    verdicts = held_out_verdicts(start.weights, features, labels, folds)
    return Lesson(start.card.architecture, 0, examples, examples, verdicts)


def train(
    start: ModelFile | None,
    examples: Sequence[Example],
    path: Path,
    card: Card,
    *,
    epochs: int | None,
    held_pct: float,
    seed: int,
    progress: ProgressCallback,
) -> Lesson:
    """Train a whole network, from `start` or else the paper's from ImageNet, and write it to `path`."""
    rises = bool(card.settings["rises"])
    learned, held = _split(examples, held_pct, np.random.default_rng(seed), by_plot=rises)
    require_extra("torch", "Training a flower model")
    from phenoscout.models.export import add_graphs
    from phenoscout.models.flower_network import FlowerNetwork
    from phenoscout.models.torch_engine import load_network, weights_of
    from phenoscout.training.flower_fitting import calibration_windows, fit, for_a_rise
    from phenoscout.training.published import load_published

    network = load_network(start) if start else FlowerNetwork(PAPER_RESNET)
    if not start:
        load_published(network.body, PAPER_WEIGHTS)
    if rises:
        network = for_a_rise(network)
    losses = fit(network, learned, epochs=epochs, keep_colour=rises, seed=seed, progress=progress)
    save_model(path, replace(card, architecture=network.architecture), weights_of(network))
    add_graphs(path, calibration_windows(learned, network.side_px))
    return Lesson(network.architecture, len(losses), learned, held, verdicts_of(path, held))


def verdicts_of(model: Path, examples: Sequence[Example]) -> NDArray[np.bool_]:
    """Return whether a model takes each window for a flower."""
    return FlowerModel(model).chances([example.pixels for example in examples]) >= DEFAULT_THRESHOLD


def _groups(examples: Sequence[Example], fewest: int) -> NDArray[np.int_]:
    """Number each window's picture. With too few pictures, each window is a group of its own."""
    names, groups = np.unique([example.group for example in examples], return_inverse=True)
    return groups if len(names) >= fewest else np.arange(len(examples))


def _split(
    examples: Sequence[Example], held_pct: float, rng: np.random.Generator, *, by_plot: bool
) -> tuple[list[Example], list[Example]]:
    """Split the examples into those to learn from and those to validate on.

    Whole groups are held out, so that no picture is on both sides. A plot's windows are never split.
    """
    groups = _groups(examples, 1 if by_plot or not held_pct else int(np.ceil(50 / held_pct + 1e-9)))
    is_held = rng.permutation(groups.max(initial=0) + 1)[groups] < round(
        (groups.max(initial=0) + 1) * held_pct / 100
    )
    learned = [example for example, own in zip(examples, is_held, strict=True) if not own]
    held = [example for example, own in zip(examples, is_held, strict=True) if own]
    _require_both_kinds(learned)
    if held_pct and not held:
        warn("There are too few plots or windows to hold any out, so the model is not checked.", ModelWarning)
    return learned, held


def _require_both_kinds(learned: Sequence[Example]) -> None:
    flowers = sum(example.flower for example in learned)
    if min(flowers, len(learned) - flowers) < _FEWEST:
        raise LabelError(
            f"There are {flowers:,} windows with flowers, or after heading, and {len(learned) - flowers:,} "
            f"others to learn from. Each kind needs {_FEWEST} at the least: add some, or lower `window_px`."
        )
