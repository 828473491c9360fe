"""Trains a flower model on the user's patches, boxes or dated series."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.cameras.pictures import read_header
from phenoscout.cameras.times import TimeSource
from phenoscout.errors import (
    LabelError,
    LabelWarning,
    ModelError,
    SettingError,
    require_choice,
    require_range,
    warn,
)
from phenoscout.extras import require_extra
from phenoscout.heading.cache import open_cache
from phenoscout.heading.folders import Clock
from phenoscout.heading.learned import as_card_entry
from phenoscout.heading.scores import Scores, score_patches
from phenoscout.heading.sorted_windows import read_patches, sorted_by
from phenoscout.heading.sources import Sources
from phenoscout.heading.stations import Stations, read_stations
from phenoscout.heading.tables import read_observed
from phenoscout.heading.windows import LARGEST_WINDOW_PX, SMALLEST_WINDOW_PX
from phenoscout.label_formats.boxes import has_boxes, read_boxes, typical_side
from phenoscout.models.architectures import DENSE_RESNET, FLOWER_SIDES_PX, PAPER_RESNET
from phenoscout.models.card import Card, ModelFile, read_model, replace_card, save_model, starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.composite import Composite
from phenoscout.training import flower_examples
from phenoscout.training import flower_learning as learning
from phenoscout.training.flower_corrections import FEW_WINDOWS
from phenoscout.training.flower_examples import Example
from phenoscout.vector.layers import Source
from phenoscout.vector.tables import DateOrder

Preset = Literal["compact", "paper"]
Kept = Literal["new", "start"]
DEFAULT_VALIDATION_PCT = 15.0
RISE_WINDOW_PX = 64

_KEPT_SIDE_PX = 96
"""Compact windows are kept larger than the network's, so that zooming in doesn't blur them."""
_SWAPPED_SHARE = 0.8
_MAX_BYTES = 1_500_000_000
_CHECKED = (
    "Checked only on windows like those it learned from. Compare its dates with some that you observed."
)
_UNCHECKED = "Not checked on any window or plot. Compare its dates with some that you observed."


@dataclass(frozen=True)
class TrainingSummary:
    """This counts the windows of each kind that a flower model learned from.

    `validation` has its scores on the windows that were held out, and `before` has those of the model that
    it started from, if that looked for the same thing. The better of the two is `kept`. A correction refits
    only the last layer, and takes no `steps`.
    """

    output: Path
    flowers: int
    others: int
    window_px: int
    steps: int
    validation: Scores | None
    before: Scores | None = None
    kept: Kept = "new"


@public
def train_flowers(
    examples: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    preset: Preset = "compact",
    start: StrPath | None = None,
    epochs: int | None = None,
    window_px: int | None = None,
    validation_pct: float = DEFAULT_VALIDATION_PCT,
    seed: int = 0,
    label: str | None = None,
    observed: TableInput | None = None,
    plots: LayerInput | None = None,
    id_field: str | None = None,
    each_subfolder: bool = False,
    time_source: TimeSource | None = None,
    dates: str | Sequence[str] | None = None,
    bands: str | Sequence[str] | None = None,
    date_order: DateOrder | None = None,
    plots_layer: str | None = None,
    plots_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> TrainingSummary:
    """Train a model that finds flowering panicles, or that tells plots after heading from those before.

    With `observed` heading dates it learns a signal that rises, which suits drones.

    Args:
        examples: Folders with flower/ and other/, a COCO file, or a Pascal VOC or YOLO folder. With
            `observed`, it is a folder of dated pictures for each plot, or dated mosaics.
        output: The model to write, as a safetensors file.
        preset: The compact network is fast. The paper's is ResNet-50.
        start: The model to go on from. The default is the one that sorted the windows, or the starter.
        epochs: How often each window is seen. The default is 600 steps, or 3 epochs for the paper's preset.
            Without it, up to 400 windows refit only the last layer.
        window_px: The side of the model's window. The default is the size of the labels, or 64 for plots.
        validation_pct: The share of the pictures or plots to hold out.
        seed: Another seed gives another split and order.
        label: The name of the flowers' class, if the boxes have several.
        observed: A table with each camera or plot, and its observed heading_date.
        plots: The polygons of the plots on the mosaics.
        id_field: The field that names each plot. The default is camera, plot_id, name or id.
        each_subfolder: Take each subfolder for a camera or plot.
        time_source: Take the pictures' times from EXIF alone, or from their names alone.
        dates: The days of the mosaics, if their names lack them.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        plots_layer: Which layer of `plots` to read, if the file has several.
        plots_crs: The true CRS of `plots`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> import pandas
        >>> observed = pandas.DataFrame({"camera": ["middle"], "heading_date": ["2026-08-22"]})
        >>> run = phenoscout.train_flowers(
        ...     "cameras/middle", "mine.safetensors", observed=observed, window_px=280, epochs=1
        ... )
        >>> phenoscout.read_card(run.output).settings["rises"]
        1.0
    """
    paths = as_paths(examples)
    output = Path(output)
    require_suffix(output, ".safetensors")
    require_choice("`preset`", preset, ("compact", "paper"))
    require_range("`epochs`", 1 if epochs is None else epochs, 1, 1000)
    require_range("`validation_pct`", validation_pct, 0, 50)
    require_range("`seed`", seed, 0, 2**31)
    if window_px is not None:
        require_range("`window_px`", window_px, SMALLEST_WINDOW_PX, LARGEST_WINDOW_PX)
    are_boxes = not observed and any(map(has_boxes, paths))
    if not paths or (are_boxes and len(paths) > 1) or (not observed and (plots or each_subfolder)):
        raise SettingError("Give folders of patches, or one export of boxes. Dated series need `observed`.")
    if preset == "compact" and not (start or observed or are_boxes):
        start = sorted_by(paths[-1])
    if epochs or observed or preset == "paper":
        # These always train the whole network, so a lack of PyTorch is found before any picture is read.
        require_extra("torch", "Training a flower model")
    inputs = [*paths, *as_paths(observed), *as_paths(plots), *as_paths(start)]
    with staged([output], inputs=inputs, overwrite=overwrite) as drafts, ExitStack() as stack:
        origin = _origin(preset, start)
        rng = np.random.default_rng(seed)
        side_px = FLOWER_SIDES_PX[PAPER_RESNET] if preset == "paper" else _KEPT_SIDE_PX
        resolution_mm = 0.0
        most = _MAX_BYTES // (3 * side_px**2)
        found: Iterable[Example]
        days: dict[str, datetime.date] = {}
        if observed:
            stations = Stations()
            window_px = window_px or RISE_WINDOW_PX
            if plots:
                stations = read_stations(
                    Source(Path(plots), "plots", plots_layer, plots_crs), id_field, date_order
                )
            sources = Sources(paths, each_subfolder, Clock(time_source), dates, bands)
            cache = stack.enter_context(open_cache(None))
            series, resolution_mm = sources.read(stack, stations, 0, cache, progress)
            days = read_observed(Path(observed), [one.name for one in series], date_order)
            found = flower_examples.from_series(series, days, window_px, side_px, most, rng, progress)
        elif are_boxes:
            pictures = read_boxes(paths[0], label)
            window_px = window_px or max(round(typical_side(pictures)), SMALLEST_WINDOW_PX)
            model = FlowerModel(origin.path) if origin and preset == "compact" else None
            found = flower_examples.from_boxes(pictures, window_px, side_px, rng, progress, model)
        else:
            patches = [patch for path in paths for patch in read_patches(path)]
            sides = [read_header(patch.path).long_px for patch in patches if patch.flower]
            window_px = window_px or max(round(np.median(sides)), SMALLEST_WINDOW_PX)
            found = flower_examples.from_patches(patches, side_px, progress)
        everything = list(islice(found, most + 1))
        if len(everything) > most:
            raise LabelError(f"There are over {most:,} windows, more than this preset holds. Use a part.")

        card = Card(
            name=output.stem,
            task="flowers",
            architecture=origin.card.architecture if origin else PAPER_RESNET,
            bands=("red", "green", "blue"),
            composite=Composite(exponent=1),
            resolution_mm=resolution_mm,
            licence=origin.card.licence if origin else "",
            training_data=origin.card.training_data if origin else [{"name": learning.PAPER_WEIGHTS}],
            settings={"window_px": window_px, "rises": float(bool(observed))},
        )
        draft = drafts[output]
        is_correction = len(everything) <= FEW_WINDOWS and not (epochs or observed)
        if origin and card.architecture == DENSE_RESNET and is_correction:
            lesson = learning.correct(
                origin, everything, draft, is_checked=bool(validation_pct), seed=seed, progress=progress
            )
        else:
            lesson = learning.train(
                origin,
                everything,
                draft,
                card,
                epochs=epochs,
                held_pct=validation_pct,
                seed=seed,
                progress=progress,
            )
        labels = [example.flower for example in lesson.held]
        scores = score_patches(labels, lesson.verdicts) if labels else None
        before = None
        if scores and origin and bool(origin.card.settings.get("rises")) == bool(observed):
            before = score_patches(labels, learning.verdicts_of(origin.path, lesson.held))
        if before and not are_boxes and before.mistakes > _SWAPPED_SHARE * len(labels):
            warn(
                f"The model that training started from disagrees with {before.mistakes} of {len(labels)} "
                "labels. Check that the folders flower and other are not swapped.",
                LabelWarning,
            )
        if origin and scores and before and _is_no_better(scores, before, is_correction=is_correction):
            _keep(origin, card, draft)
            kept: Kept = "start"
        else:
            replace_card(draft, _with_lesson(card, lesson, paths[0].name, days, scores))
            kept = "new"
    flowers = sum(example.flower for example in lesson.learned)
    return TrainingSummary(
        output=output,
        flowers=flowers,
        others=len(lesson.learned) - flowers,
        window_px=window_px,
        steps=lesson.steps,
        validation=scores,
        before=before,
        kept=kept,
    )


def _origin(preset: Preset, start: StrPath | None) -> ModelFile | None:
    """Return the model to go on from. The paper's preset has none unless it is given one."""
    if preset == "paper" and not start:
        return None
    file = read_model(Path(start or starter_path("flowers")), "flowers")
    if (file.card.architecture == PAPER_RESNET) != (preset == "paper"):
        raise ModelError(
            f"{file.path} is a {file.card.architecture}. Choose the `preset` that it was trained with."
        )
    return file


def _is_no_better(new: Scores, old: Scores, *, is_correction: bool) -> bool:
    """Return whether the old model is to be kept. On a tie, only many windows speak for the new one."""
    return new.mistakes >= old.mistakes if is_correction else new.mistakes > old.mistakes


def _keep(origin: ModelFile, card: Card, path: Path) -> None:
    """Write the model that training started from, under the new name and with the new window."""
    settings = origin.card.settings | {"window_px": card.settings["window_px"]}
    save_model(path, replace(origin.card, name=card.name, settings=settings), origin.weights, origin.graphs)


def _with_lesson(
    card: Card, lesson: learning.Lesson, source: str, days: Mapping[str, datetime.date], scores: Scores | None
) -> Card:
    """Add to a card what its model has learned, and how it was checked."""
    own = {"name": f"{len(lesson.learned):,} windows of {source}", "labels": "the user's", "licence": ""}
    own |= as_card_entry({name: days[name] for name in days.keys() & {one.group for one in lesson.learned}})
    return replace(
        card,
        architecture=lesson.architecture,
        training_data=[own, *card.training_data],
        scores={"held-out windows": asdict(scores)} if scores else {},
        limits=_CHECKED if scores else _UNCHECKED,
    )
