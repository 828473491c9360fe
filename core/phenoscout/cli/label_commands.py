"""The commands that draft labels, train on them and evaluate against them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phenoscout
from phenoscout.cli import label_summaries
from phenoscout.cli.leaf_commands import LeafModel, PixelModel, PixelSize
from phenoscout.cli.options import (
    TUNING,
    Bands,
    Crs,
    DsmUnit,
    Json,
    LayerCrs,
    LayerName,
    Output,
    Overwrite,
    PixelEncoding,
)
from phenoscout.cli.reporting import call
from phenoscout.labels.drafting import DEFAULT_TILE_PX, DEFAULT_TILES, Drafter
from phenoscout.leaves.settings import LeafSettings
from phenoscout.raster.composite import White
from phenoscout.training.leaf_plan import (
    DEFAULT_MINUTES,
    DEFAULT_VALIDATION_PCT,
    Backbone,
    Plan,
    Preset,
    Strategy,
)
from phenoscout.training.pixel_job import DEFAULT_FOLDS, Method

READING = "Reading the labels"


def _reading(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text, rich_help_panel=READING)


def _tuning(text: str, *names: str, metavar: str | None = None, default: str | bool = True) -> object:
    return Option(*names, metavar=metavar, help=text, show_default=default, rich_help_panel=TUNING)


def _resolution(default: str) -> object:
    return _tuning("Working pixel size.", "--resolution", metavar="MM", default=default)


Labels = Annotated[
    list[Path], Argument(metavar="LABELS...", help="Polygon layers, COCO files, or folders of masks.")
]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="F.safetensors", help="The model to write.")]
Ortho = Annotated[list[Path] | None, _reading("F", "The polygons' mosaic; repeat for band files.")]
Areas = Annotated[Path | None, _reading("LAYER", "Where every leaf is outlined.")]
Whole = Annotated[bool, Option("--whole", help="The whole mosaic is labelled.", rich_help_panel=READING)]
WithDrafts = Annotated[
    bool, Option("--with-drafts", help="Use model-labelled drafts too.", rich_help_panel=READING)
]
Classes = Annotated[str | None, _reading("PAIRS", "What your classes are, as 2=diseased,weed=skip.")]
Attributes = Annotated[Path | None, _reading("F", "CSV or xlsx with a row for each picture.")]
Dsm = Annotated[Path | None, Option(metavar="F", help="A surface model, for a pixel model with heights.")]
Composite = Annotated[str | None, _tuning("Three bands to see as red, green and blue.", metavar="LIST")]
Group = Annotated[str | None, Option(metavar="FIELD", help="Keep labels with one value on one side.")]
Model = Annotated[Path | None, Option(metavar="F", help="The model to score.", show_default="the starter")]
By = Annotated[str | None, Option(metavar="FIELDS", help="Break down by attributes, as light,stage.")]
Overlay = Annotated[Path | None, Option(metavar="F.png", help="Also draw the hits and misses.")]
ModelResolution = Annotated[float | None, _resolution("the model's")]


def draft(
    ortho: Annotated[list[Path], Argument(help="The orthomosaic, or one file for each band.")],
    output: Output,
    tiles: Annotated[
        int | None, Option(metavar="N", help="How many.", show_default=f"{DEFAULT_TILES}; 0 with --points")
    ] = None,
    area: Annotated[Path | None, Option(metavar="LAYER", help="Choose tiles inside these polygons.")] = None,
    points: Annotated[Path | None, Option(metavar="LAYER", help="Outline a leaf at each point.")] = None,
    method: Annotated[Drafter, Option(help="The leaf model, or SAM 2.1 (an extra).")] = "model",
    bands: Bands = None,
    tile_px: Annotated[int, _tuning("The side of a tile.", "--tile", metavar="PX")] = DEFAULT_TILE_PX,
    resolution_mm: ModelResolution = None,
    confidence: Annotated[float, _tuning("The least confidence of a leaf.")] = LeafSettings.confidence,
    leaf_model: LeafModel = None,
    pixel_model: PixelModel = None,
    dsm: Dsm = None,
    composite: Composite = None,
    seed: Annotated[int, _tuning("Another seed gives other tiles.")] = 0,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    dsm_unit: DsmUnit = None,
    area_layer: LayerName = None,
    area_crs: LayerCrs = None,
    points_layer: LayerName = None,
    points_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Propose labels on a few varied tiles, for you to correct."""
    call(phenoscout.draft_labels, label_summaries.describe_draft, **locals())


def export(
    labels: Labels,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    resolution_mm: Annotated[float | None, _resolution("the mosaic's")] = None,
    composite: Composite = None,
    ortho: Ortho = None,
    areas: Areas = None,
    whole: Whole = False,
    with_drafts: WithDrafts = False,
    classes: Classes = None,
    attributes: Attributes = None,
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    labels_layer: LayerName = None,
    labels_crs: LayerCrs = None,
    areas_layer: LayerName = None,
    areas_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write leaf labels and their pictures as COCO."""
    call(phenoscout.export_labels, label_summaries.describe_export, **locals())


def train_leaves(
    labels: Labels,
    output: ModelOutput,
    minutes: Annotated[
        float | None, Option(metavar="N", help="The time budget.", show_default=f"{DEFAULT_MINUTES:g}")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="A budget that repeats exactly.")] = None,
    start: Annotated[
        Path | None, Option(metavar="F", help="The model to go on from.", show_default="the starter")
    ] = None,
    curves: Annotated[
        Path | None, Option(metavar="F.png", help="The chart of losses.", show_default="beside the model")
    ] = None,
    validation_pct: Annotated[
        float, Option("--validation", metavar="PCT", help="The share of leaves to hold out.")
    ] = DEFAULT_VALIDATION_PCT,
    group: Group = None,
    patience: Annotated[
        int | None,
        _tuning("Stop after N checks with no gain; 0 never.", metavar="N", default=f"{Plan.patience}"),
    ] = None,
    seed: Annotated[int, _tuning("For the split and the pictures.")] = Plan.seed,
    strategy: Annotated[Strategy, _tuning("From pasted leaves alone (I) to none (V).")] = Plan.strategy,
    size: Annotated[int, _tuning("How many pictures the strategy makes.", metavar="N")] = Plan.size,
    preset: Annotated[Preset, _tuning("For a CPU, or the paper's network and schedule.")] = "compact",
    backbone: Annotated[Backbone | None, _tuning("The network.", default="the preset's")] = None,
    weights: Annotated[
        str | None, _tuning("Start from these, not from a Phenoscout model.", metavar="coco|imagenet|F")
    ] = None,
    composite: Composite = None,
    white: Annotated[
        White | None, _tuning("One white level, the paper's for each pixel, or the crop's.")
    ] = None,
    resolution_mm: Annotated[float | None, _resolution("to suit the leaves")] = None,
    learning_rate: Annotated[float | None, _tuning("At its highest.", default="the preset's")] = None,
    batch: Annotated[int | None, _tuning("Pictures in a step.", metavar="N", default="the preset's")] = None,
    ortho: Ortho = None,
    areas: Areas = None,
    whole: Whole = False,
    with_drafts: WithDrafts = False,
    classes: Classes = None,
    attributes: Attributes = None,
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    labels_layer: LayerName = None,
    labels_crs: LayerCrs = None,
    areas_layer: LayerName = None,
    areas_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a leaf model on your outlines. Repeat the command to go on with a broken-off run."""
    call(phenoscout.train_leaves, label_summaries.describe_leaf_training, **locals())


def train_pixels(
    labels: Labels,
    output: ModelOutput,
    method: Annotated[Method, Option(help="A radial SVM, or PLS-DA.")] = "svm",
    features: Annotated[
        str | None, Option(metavar="LIST", help="Of bands,indices,shading,dsm.", show_default="all there are")
    ] = None,
    folds: Annotated[int, _tuning("Of the cross-validation.", metavar="N")] = DEFAULT_FOLDS,
    group: Group = None,
    seed: Annotated[int, _tuning("For the pixels and the folds.")] = 0,
    resolution_mm: Annotated[float | None, _resolution("the starter leaf model's")] = None,
    ortho: Ortho = None,
    dsm: Dsm = None,
    with_drafts: WithDrafts = False,
    classes: Classes = None,
    attributes: Attributes = None,
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    dsm_unit: DsmUnit = None,
    labels_layer: LayerName = None,
    labels_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a pixel model on polygons or masks of soil, healthy, diseased and other."""
    call(phenoscout.train_pixels, label_summaries.describe_pixel_training, **locals())


def evaluate_leaves(
    labels: Labels,
    model: Model = None,
    by: By = None,
    overlay: Overlay = None,
    resolution_mm: ModelResolution = None,
    ortho: Ortho = None,
    areas: Areas = None,
    whole: Whole = False,
    with_drafts: WithDrafts = False,
    classes: Classes = None,
    attributes: Attributes = None,
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    labels_layer: LayerName = None,
    labels_crs: LayerCrs = None,
    areas_layer: LayerName = None,
    areas_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a leaf model against outlines: mask AP, precision and recall."""
    call(phenoscout.evaluate_leaves, label_summaries.describe_leaf_evaluation, **locals())


def evaluate_pixels(
    labels: Labels,
    model: Model = None,
    by: By = None,
    overlay: Overlay = None,
    resolution_mm: ModelResolution = None,
    ortho: Ortho = None,
    dsm: Dsm = None,
    with_drafts: WithDrafts = False,
    classes: Classes = None,
    attributes: Attributes = None,
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    dsm_unit: DsmUnit = None,
    labels_layer: LayerName = None,
    labels_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a pixel model against labelled classes."""
    call(phenoscout.evaluate_pixels, label_summaries.describe_pixel_evaluation, **locals())
