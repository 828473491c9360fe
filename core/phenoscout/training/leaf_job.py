"""Trains a leaf model on the user's labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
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
from phenoscout.labels.areas import DAMAGED, Area
from phenoscout.labels.matching import LeafScores
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.reading import read_labels
from phenoscout.labels.samples import check_sizes, read_samples
from phenoscout.labels.splitting import hold_out
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.card import Card, fingerprint, read_model, replace_card, save_model, starter_path
from phenoscout.models.loading import card_of, load_detector
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.bands import VISIBLE, composite_bands
from phenoscout.raster.composite import Composite, White
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.mosaic import Encoding
from phenoscout.training.leaf_plan import (
    DEFAULT_VALIDATION_PCT,
    PAPER_MM,
    Backbone,
    Plan,
    Preset,
    Strategy,
    fitting_resolution,
    make_plan,
)
from phenoscout.training.provenance import training_data_entries

if TYPE_CHECKING:
    from torchvision.models.detection import MaskRCNN

_MIN_LEAVES = 5
_FEW_HELD = 50
_CALIBRATION_PICTURES = 12
_LIMITS = "The leaf model was checked at most on held-out labels like those it learned from."


@dataclass(frozen=True)
class LeafTraining:
    """This reports a run of `train_leaves`.

    `before` and `after` are scores on the held-out leaves, which also chose the step that was kept.
    """

    output: Path
    curves: Path
    resolution_mm: float
    leaves: int
    damaged: int
    steps: int
    minutes: float
    kept_step: int
    resumed_at: int
    stopped_early: bool
    device: str
    before: LeafScores | None
    after: LeafScores | None


@public
def train_leaves(
    labels: LayerInput | Sequence[LayerInput],
    output: StrPath,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    start: StrPath | None = None,
    curves: StrPath | None = None,
    validation_pct: float = DEFAULT_VALIDATION_PCT,
    group: str | None = None,
    patience: int | None = None,
    seed: int = Plan.seed,
    strategy: Strategy = Plan.strategy,
    size: int = Plan.size,
    preset: Preset = "compact",
    backbone: Backbone | None = None,
    weights: StrPath | None = None,
    composite: str | None = None,
    white: White | None = None,
    resolution_mm: float | None = None,
    learning_rate: float | None = None,
    batch: int | None = None,
    ortho: StrPath | Sequence[StrPath] | None = None,
    areas: LayerInput | None = None,
    whole: bool = False,
    with_drafts: bool = False,
    classes: str | None = None,
    attributes: TableInput | None = None,
    bands: str | Sequence[str] | None = None,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    encoding: Encoding | None = None,
    labels_layer: str | None = None,
    labels_crs: str | None = None,
    areas_layer: str | None = None,
    areas_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> LeafTraining:
    """Train a leaf model on your outlines. If it is interrupted, run it again to go on.

    By default it fine-tunes the starter.

    Args:
        labels: Layers of polygons, COCO files, or folders of masks.
        output: The model to write, as a safetensors file.
        minutes: How long to train. The default is 15 minutes.
        steps: Train for this many steps instead, which repeats exactly.
        start: The model to go on from. The default is the starter.
        curves: The PNG file for the chart of losses. The default lies beside the model.
        validation_pct: The share of the leaves to hold out.
        group: Labels that share a value of this field are held out together.
        patience: Stop after this many checks with no gain. The default is 4, and 0 never stops.
        seed: Another seed gives another split and other training pictures.
        strategy: How training pictures are made, from pasted leaves alone (I) to none pasted (V).
        size: How many pictures the strategy makes.
        preset: The compact network suits a processor. The paper's has its network and schedule.
        backbone: The network. The default is the preset's.
        weights: Start from coco, imagenet or a file of weights, and not from a Phenoscout model.
        composite: Three bands for the model to see as red, green and blue.
        white: The white level is one for the mosaic, the paper's for each pixel, or that of the crop nearby.
        resolution_mm: The pixel size to learn in. By default it suits the size of the labelled leaves.
        learning_rate: The learning rate at its highest. The default is the preset's.
        batch: The number of pictures in a step. The default is the preset's.
        ortho: The mosaic that polygons were drawn on, or one file for each band. A draft names its own.
        areas: The polygons inside which every leaf is outlined.
        whole: Every leaf of the whole mosaic is outlined.
        with_drafts: Also use the model-labelled drafts that nobody has accepted.
        classes: What your classes are in ours, such as 2=diseased,weed=skip.
        attributes: A table with a row of attributes for each picture.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        crs: The mosaic's true CRS, such as EPSG:32632.
        pixel_size_mm: The side of a pixel, for a picture that has no place on the map.
        encoding: The values are linear for reflectance, and gamma for a photo. RGB is taken for gamma.
        labels_layer: Which layer of `labels` to read, if the file has several.
        labels_crs: The true CRS of `labels`.
        areas_layer: Which layer of `areas` to read, if the file has several.
        areas_crs: The true CRS of `areas`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> draft = phenoscout.draft_labels("ortho.tif", "labels.gpkg", tiles=4)
        >>> run = phenoscout.train_leaves(draft.output, "mine.safetensors", with_drafts=True, steps=2)
        >>> run.steps, phenoscout.read_card(run.output).name
        (2, 'mine')
    """
    options = LabelOptions.among(locals())
    paths = as_paths(labels)
    output = Path(output)
    require_suffix(output, ".safetensors")
    chart = Path(curves or output.with_name(f"{output.stem}-curves.png"))
    require_suffix(chart, ".png")
    require_range("`validation_pct`", validation_pct, 0, 50)
    plan = make_plan(
        preset,
        strategy=strategy,
        size=size,
        seed=seed,
        minutes=minutes,
        steps=steps,
        patience=patience,
        learning_rate=learning_rate,
        batch=batch,
    )
    origin, card = _initial_card(plan, start, backbone, weights, composite, white)
    inputs = [*paths, *as_paths(origin)]
    with bounded_cache(), staged([output, chart], inputs=inputs, overwrite=overwrite) as drafts:
        labelled = read_labels(paths, "leaves", options, progress)
        if resolution_mm is None:
            resolution_mm = PAPER_MM if plan.paper else fitting_resolution(labelled, card.resolution_mm)
        card = replace(card, name=output.stem, resolution_mm=LeafSettings(resolution_mm).resolution_mm)
        check_sizes(labelled, resolution_mm, all_at_once=True)
        learned, held = _split(labelled, validation_pct, group, seed)
        kinds = [label.kind for area in learned for label in area.labels]

        require_extra("torch", "Training a leaf model")
        from phenoscout.models.devices import best_device
        from phenoscout.models.export import add_graphs
        from phenoscout.models.torch_engine import weights_of
        from phenoscout.training.curves import draw_curves
        from phenoscout.training.leaf_fitting import fit_leaves, score_detector
        from phenoscout.training.loop import History
        from phenoscout.training.strategies import Picture, TrainingSet

        pictures = [
            Picture.of(sample) for sample in read_samples(learned, card, progress, "Reading pictures")
        ]
        checks = list(read_samples(held, card, progress, "Reading validation pictures")) if held else []
        examples = TrainingSet(pictures, plan.strategy, plan.size, plan.side_px, seed)
        network, card = _initial_network(origin, card, str(weights or ""), DAMAGED in kinds, seed)
        before = score_detector(load_detector(origin), checks) if origin and held else None

        settings = replace(plan, minutes=None, steps=1, patience=0), card, fingerprint(weights_of(network))
        digest = hashlib.sha256(repr(settings).encode())
        for picture in [*pictures, *map(Picture.of, checks)]:
            digest.update(b"".join(part.tobytes() for part in (picture.pixels, picture.ids, picture.damaged)))
        history = History(digest.hexdigest())
        checkpoint = output.with_suffix(".checkpoint")
        network = fit_leaves(
            network,
            card,
            examples,
            checks,
            plan,
            is_new=not origin,
            checkpoint=checkpoint,
            history=history,
            progress=progress,
        )
        training_data = [*training_data_entries(learned, paths, "leaves"), *card.training_data]
        card = replace(card, training_data=training_data, scores={}, limits=_LIMITS)
        save_model(drafts[output], card, weights_of(network))
        progress(Progress("Exporting", 0, 1))
        calibration = [examples.example(number)[0].numpy() for number in range(_CALIBRATION_PICTURES)]
        add_graphs(drafts[output], calibration)
        after = score_detector(load_detector(drafts[output]), checks) if held else None
        if after:
            scores = {"held-out leaves, which also chose the step": asdict(after)}
            replace_card(drafts[output], replace(card, scores=scores))
        draw_curves(drafts[chart], history, before, output.name)
    checkpoint.unlink()
    _warn_of_weak_scores(before, after)
    steps_left = history.step < (plan.steps or np.inf)
    time_left = history.seconds < 60 * (plan.minutes or np.inf)
    return LeafTraining(
        output=output,
        curves=chart,
        resolution_mm=resolution_mm,
        leaves=len(kinds),
        damaged=kinds.count(DAMAGED),
        steps=history.step,
        minutes=history.seconds / 60,
        kept_step=history.checks[history.best][0] if held else history.step,
        resumed_at=history.resumed_at,
        stopped_early=steps_left and time_left,
        device=best_device().type,
        before=before,
        after=after,
    )


def _initial_card(
    plan: Plan,
    start: StrPath | None,
    backbone: Backbone | None,
    weights: StrPath | None,
    composite: str | None,
    white: White | None,
) -> tuple[Path | None, Card]:
    """Return the model file to start from, or None for other weights, and the card that follows from it."""
    require_choice("`backbone`", backbone or "compact", get_args(Backbone))
    require_choice("`white`", white or "mosaic", get_args(White))
    if start and weights:
        raise SettingError("Give `start` for a Phenoscout model or `weights` for other weights, not both.")
    if not backbone and not start:
        backbone = "resnet101" if plan.paper else "compact"
    origin = None
    if start:
        origin = Path(start)
    elif backbone == "compact" and not weights:
        origin = starter_path("leaves")
    if origin:
        card = card_of(origin, "leaves")
        if backbone and card.architecture != f"maskrcnn-{backbone}":
            raise ModelError(f"{origin} is a {card.architecture}. Leave out `backbone`.")
    else:
        card = Card("", "leaves", f"maskrcnn-{backbone}", VISIBLE, Composite(), PAPER_MM)
    card = card.reading(composite_bands(composite) if composite else card.bands)
    if white == "crop" and card.bands != VISIBLE:
        raise SettingError("`white='crop'` needs the bands red, green and blue. Give `white='mosaic'`.")
    if not white:
        white = "pixel" if plan.paper and not start else card.composite.white
    # The new model learns at one pixel size, and so keeps to it.
    settings = {name: value for name, value in card.settings.items() if name != "leaf_px"}
    return origin, replace(card, composite=replace(card.composite, white=white), settings=settings)


def _initial_network(
    origin: Path | None, card: Card, weights: str, damaged: bool, seed: int
) -> tuple["MaskRCNN", Card]:
    """Return the network to start from and its card, with a class for damaged leaves if one is needed."""
    import torch

    from phenoscout.models.leaf_network import add_damaged_class
    from phenoscout.models.torch_engine import build_network, load_network
    from phenoscout.training.published import load_start

    torch.manual_seed(seed)
    if origin:
        network = load_network(read_model(origin))
    else:
        network = build_network(card)
        source = load_start(network, card.architecture.removeprefix("maskrcnn-"), weights or "coco")
        card = replace(card, training_data=[source])
    if damaged and not card.settings.get("damaged_class"):
        add_damaged_class(network)
        card = replace(card, settings=card.settings | {"damaged_class": 1})
    return network, card


def _split(areas: list[Area], held_pct: float, group: str | None, seed: int) -> tuple[list[Area], list[Area]]:
    """Split the areas into those to learn from and those to validate on, and refuse too few leaves."""
    learned, held = hold_out(areas, held_pct / 100, group, np.random.default_rng(seed))
    count = sum(len(area.labels) for area in learned)
    if count < _MIN_LEAVES:
        raise LabelError(
            f"There are only {count} leaves to learn from, and {_MIN_LEAVES} are the least. Label more."
        )
    if not any(area.labels for area in held):
        return learned, []
    return learned, held


def _warn_of_weak_scores(before: LeafScores | None, after: LeafScores | None) -> None:
    if not after:
        warn("No labels were held out, so the model is not checked.", ModelWarning)
    elif after.leaves < _FEW_HELD:
        warn(
            f"Only {after.leaves} leaves were held out, so the scores are rough. Label more to be sure.",
            ModelWarning,
        )
    if before and after and (after.ap or 0) + (after.ap50 or 0) <= (before.ap or 0) + (before.ap50 or 0):
        warn(
            "The new model is no better on the held-out leaves than the one it started from. "
            "Keep that one; or label more, check the labels, and train for longer.",
            ModelWarning,
        )
