"""Trains a flower model on the user's patches, boxes or dated series."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.cameras.pictures import read_header
from phenoscout.cameras.times import TimeSource
from phenoscout.errors import (
    LabelError,
    ModelError,
    ModelWarning,
    SettingError,
    require_choice,
    require_range,
    warn,
)
from phenoscout.extras import require_extra
from phenoscout.heading.cache import open_cache
from phenoscout.heading.learned import as_card_entry
from phenoscout.heading.scores import Scores, score_patches
from phenoscout.heading.sorted_windows import read_patches, sorted_by
from phenoscout.heading.sources import Sources
from phenoscout.heading.stations import Stations, read_stations
from phenoscout.heading.tables import read_observed
from phenoscout.heading.windows import DEFAULT_THRESHOLD, LARGEST_WINDOW_PX, SMALLEST_WINDOW_PX
from phenoscout.label_formats.boxes import has_boxes, read_boxes, typical_side
from phenoscout.models.architectures import PAPER_RESNET
from phenoscout.models.card import Card, read_model, replace_card, save_model, starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.raster.composite import Composite
from phenoscout.vector.layers import Source
from phenoscout.vector.tables import DateOrder

if TYPE_CHECKING:
    from phenoscout.models.flower_network import FlowerNetwork
    from phenoscout.training.flower_fitting import Example

Preset = Literal["compact", "paper"]
DEFAULT_VALIDATION_PCT = 15.0
RISE_WINDOW_PX = 64

_PAPER_WEIGHTS = "timm/resnet50.a1_in1k"
_MAX_BYTES = 1_500_000_000
_FEWEST = 5
_CHECKED = (
    "Checked only on windows like those it learned from. Compare its dates with some that you observed."
)
_UNCHECKED = "Not checked on any window or plot. Compare its dates with some that you observed."


@dataclass(frozen=True)
class TrainingSummary:
    """This counts the windows of each kind that a flower model learned from.

    `validation` has its scores on the windows that were held out, and `before` has those of the model that
    it started from, if that looked for the same thing.
    """

    output: Path
    flowers: int
    others: int
    window_px: int
    steps: int
    validation: Scores | None
    before: Scores | None = None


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
    require_extra("torch", "Training a flower model")
    from phenoscout.models.export import add_graphs
    from phenoscout.models.torch_engine import weights_of
    from phenoscout.training import flower_examples
    from phenoscout.training.flower_fitting import calibration_windows, fit, kept_side_px

    inputs = [*paths, *as_paths(observed), *as_paths(plots), *as_paths(start)]
    with staged([output], inputs=inputs, overwrite=overwrite) as drafts, ExitStack() as stack:
        network, origin = _initial_network(preset, start)
        rng = np.random.default_rng(seed)
        side_px = kept_side_px(network)
        resolution_mm = 0.0
        most = _MAX_BYTES // (3 * side_px**2)
        found: Iterable[Example]
        days = {}
        if observed:
            stations = Stations()
            window_px = window_px or RISE_WINDOW_PX
            if plots:
                stations = read_stations(
                    Source(Path(plots), "plots", plots_layer, plots_crs), id_field, date_order
                )
            sources = Sources(paths, each_subfolder, time_source, dates, bands)
            cache = stack.enter_context(open_cache(None))
            series, resolution_mm = sources.read(stack, stations, 0, cache, progress)
            days = read_observed(Path(observed), [one.name for one in series], date_order)
            found = flower_examples.from_series(series, days, window_px, side_px, most, rng, progress)
        elif are_boxes:
            pictures = read_boxes(paths[0], label)
            window_px = window_px or max(round(typical_side(pictures)), SMALLEST_WINDOW_PX)
            found = flower_examples.from_boxes(pictures, window_px, side_px, rng, progress)
        else:
            patches = [patch for path in paths for patch in read_patches(path)]
            sides = [read_header(patch.path).long_px for patch in patches if patch.flower]
            window_px = window_px or max(round(np.median(sides)), SMALLEST_WINDOW_PX)
            found = flower_examples.from_patches(patches, side_px, progress)
        everything = list(islice(found, most + 1))
        if len(everything) > most:
            raise LabelError(f"There are over {most:,} windows, more than this preset holds. Use a part.")
        learned, held = _split(everything, validation_pct, rng)

        losses = fit(
            network, learned, epochs=epochs, keep_colour=bool(observed), seed=seed, progress=progress
        )
        flowers = sum(example.flower for example in learned)
        own = {"name": f"{len(learned):,} windows of {paths[0].name}", "labels": "the user's", "licence": ""}
        own |= as_card_entry(
            {name: days[name] for name in days.keys() & {example.group for example in learned}}
        )
        card = Card(
            name=output.stem,
            task="flowers",
            architecture=network.architecture,
            bands=("red", "green", "blue"),
            composite=Composite(exponent=1),
            resolution_mm=resolution_mm,
            licence=origin.licence if origin else "",
            training_data=[own, *(origin.training_data if origin else [{"name": _PAPER_WEIGHTS}])],
            settings={"window_px": window_px, "rises": float(bool(observed))},
            limits=_CHECKED if held else _UNCHECKED,
        )
        save_model(drafts[output], card, weights_of(network))
        add_graphs(drafts[output], calibration_windows(learned, network.side_px))
        scores = None
        before = None
        if held:
            scores = _scores(drafts[output], held)
            replace_card(drafts[output], replace(card, scores={"held-out windows": asdict(scores)}))
        if scores and origin and bool(origin.settings.get("rises")) == bool(observed):
            before = _scores(Path(start or starter_path("flowers")), held)
            if scores.mistakes > before.mistakes:
                warn(
                    f"Mistakes on the held-out windows rose from {before.mistakes} to {scores.mistakes}. "
                    "Keep the model that this one started from, or correct more windows.",
                    ModelWarning,
                )
    return TrainingSummary(
        output=output,
        flowers=flowers,
        others=len(learned) - flowers,
        window_px=window_px,
        steps=len(losses),
        validation=scores,
        before=before,
    )


def _scores(model: Path, examples: list["Example"]) -> Scores:
    chances = FlowerModel(model).chances([example.pixels for example in examples])
    return score_patches([example.flower for example in examples], chances >= DEFAULT_THRESHOLD)


def _split(
    examples: list["Example"], held_pct: float, rng: np.random.Generator
) -> tuple[list["Example"], list["Example"]]:
    """Split the examples into those to learn from and those to validate on.

    Whole groups are held out, so that no picture is on both sides.
    """
    groups = sorted({example.group for example in examples})
    held_groups = set(rng.permutation(groups)[: round(len(groups) * held_pct / 100)])
    learned = [example for example in examples if example.group not in held_groups]
    held = [example for example in examples if example.group in held_groups]
    flowers = sum(example.flower for example in learned)
    if min(flowers, len(learned) - flowers) < _FEWEST:
        raise LabelError(
            f"There are {flowers:,} windows with flowers, or after heading, and {len(learned) - flowers:,} "
            f"others to learn from. Each kind needs {_FEWEST} at the least: add some, or lower `window_px`."
        )
    if held_pct and not held:
        warn(
            "There are too few pictures or plots to hold any out, so the model is not checked.", ModelWarning
        )
    return learned, held


def _initial_network(preset: Preset, start: StrPath | None) -> tuple["FlowerNetwork", Card | None]:
    """Return the network to start from, and its card if it comes from a model file."""
    from phenoscout.models.flower_network import FlowerNetwork
    from phenoscout.models.torch_engine import load_network
    from phenoscout.training.published import load_published

    if preset == "paper" and not start:
        network = FlowerNetwork(PAPER_RESNET)
        load_published(network.body, _PAPER_WEIGHTS)
        return network, None
    path = Path(start or starter_path("flowers"))
    file = read_model(path, "flowers")
    if (file.card.architecture == PAPER_RESNET) != (preset == "paper"):
        raise ModelError(
            f"{path} is a {file.card.architecture}. Choose the `preset` that it was trained with."
        )
    return load_network(file), file.card
