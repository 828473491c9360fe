"""The commands for rice."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phenoscout
from phenoscout.cameras.times import TimeSource
from phenoscout.cli import rice_summaries
from phenoscout.cli.options import (
    REPAIRS,
    TUNING,
    Bands,
    DayOrder,
    Json,
    LayerCrs,
    LayerName,
    Output,
    Overwrite,
    Scheduler,
    Workers,
)
from phenoscout.cli.reporting import call
from phenoscout.heading.dating import Method, Signal
from phenoscout.heading.windows import DEFAULT_THRESHOLD
from phenoscout.training.flowers import DEFAULT_VALIDATION_PCT, Preset

Model = Annotated[Path | None, Option(metavar="F", help="A flower model.", show_default="the starter")]
Window = Annotated[
    int | None,
    Option("--window", metavar="PX", help="About the size of a panicle.", show_default="the model's"),
]
Stride = Annotated[
    int | None,
    Option("--stride", metavar="PX", help="The window's step.", show_default="its side; half for a rise"),
]
Threshold = Annotated[
    float, Option(help="The least chance that counts as flowering.", rich_help_panel=TUNING)
]
IdField = Annotated[
    str | None,
    Option(
        "--id", metavar="FIELD", help="Names each camera or plot.", show_default="camera, plot_id, name or id"
    ),
]
EachSubfolder = Annotated[bool, Option("--each-subfolder", help="Each subfolder is a camera or plot.")]
Times = Annotated[
    TimeSource | None, Option(help="Take the times from EXIF alone, or names alone.", rich_help_panel=REPAIRS)
]
Dates = Annotated[
    str | None,
    Option(metavar="DAY,DAY", help="The mosaics' days, if their names lack them.", rich_help_panel=REPAIRS),
]
CountColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column that holds the counts.", rich_help_panel=REPAIRS)
]
Label = Annotated[
    str | None, Option(metavar="NAME", help="The flowers' class, among several.", rich_help_panel=REPAIRS)
]
Observed = Annotated[
    Path | None, Option(metavar="F", help="CSV or xlsx: camera or plot, and its observed heading_date.")
]


def heading(
    output: Output,
    pictures: Annotated[
        list[Path] | None, Argument(metavar="[FOLDER...]", help="A folder for each camera, or dated mosaics.")
    ] = None,
    counts: Annotated[
        Path | None, Option(metavar="F.csv", help="Start from a table of times and counts instead.")
    ] = None,
    cameras: Annotated[
        Path | None,
        Option(
            "--cameras",
            "--plots",
            metavar="LAYER",
            help="Points, plots or a table: places, and each one's window, stride and transplanted.",
        ),
    ] = None,
    id_field: IdField = None,
    model: Model = None,
    window_px: Window = None,
    stride_px: Stride = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    signal: Annotated[
        Signal | None,
        Option(
            help="Flowering comes and goes; a rise stays.", show_default="the model's", rich_help_panel=TUNING
        ),
    ] = None,
    method: Annotated[
        Method, Option(help="Allow for gaps and false detections, or take the paper's plain sum.")
    ] = "corrected",
    transplanted: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="The day of transplanting.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="F.html", help="Also write a report.")] = None,
    table: Annotated[
        Path | None, Option(metavar="F.csv|F.xlsx", help="Also write the dates, days and frames as tables.")
    ] = None,
    cache: Annotated[
        Path | None, Option(metavar="F.cache", help="Keeps each frame's count.", show_default="OUT.cache")
    ] = None,
    each_subfolder: EachSubfolder = False,
    time_source: Times = None,
    dates: Dates = None,
    bands: Bands = None,
    count_column: CountColumn = None,
    date_order: DayOrder = None,
    cameras_layer: Annotated[
        str | None,
        Option(
            "--cameras-layer", "--plots-layer", metavar="NAME", help="Which layer.", rich_help_panel=REPAIRS
        ),
    ] = None,
    cameras_crs: Annotated[
        str | None,
        Option("--cameras-crs", "--plots-crs", metavar="CODE", help="Its true CRS.", rich_help_panel=REPAIRS),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give each camera or plot of rice its heading date."""
    call(phenoscout.estimate_heading, rice_summaries.describe_heading, **locals())


def explain(
    picture: Annotated[Path, Argument(metavar="IMAGE")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="F.png",
            help="The picture to write.",
            show_default="IMAGE-explained.png",
        ),
    ] = None,
    model: Model = None,
    window_px: Window = None,
    stride_px: Stride = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw the flowers found in a picture, and where the model looked (Grad-CAM)."""
    call(phenoscout.explain_picture, rice_summaries.describe_explanation, **locals())


def train_flowers(
    examples: Annotated[
        list[Path],
        Argument(
            metavar="EXAMPLES...",
            help="A folder with flower/ and other/, a COCO file, or a Pascal VOC folder. "
            "With --observed, a folder of dated pictures for each plot, or dated mosaics.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="F.safetensors", help="The model to write.")],
    preset: Annotated[Preset, Option(help="A fast network, or the paper's ResNet-50.")] = "compact",
    start: Annotated[
        Path | None,
        Option(metavar="F", help="The model to go on from.", show_default="the starter, or ImageNet"),
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", show_default="600 steps; 3 for the paper's")] = None,
    window_px: Annotated[
        int | None,
        Option(
            "--window",
            metavar="PX",
            help="The model's window.",
            show_default="the labels' size; 64 for plots",
        ),
    ] = None,
    validation_pct: Annotated[
        float, Option("--validation", metavar="PCT", help="The share of pictures or plots to hold out.")
    ] = DEFAULT_VALIDATION_PCT,
    seed: int = 0,
    label: Label = None,
    observed: Observed = None,
    plots: Annotated[Path | None, Option(metavar="LAYER", help="The plots on the mosaics.")] = None,
    id_field: IdField = None,
    each_subfolder: EachSubfolder = False,
    time_source: Times = None,
    dates: Dates = None,
    bands: Bands = None,
    date_order: DayOrder = None,
    plots_layer: LayerName = None,
    plots_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a model that finds flowering panicles, or tells plots after heading from those before."""
    call(phenoscout.train_flowers, rice_summaries.describe_training, **locals())


def evaluate_flowers(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="Patches or boxes, as for training; or an output of `heading`.")
    ],
    model: Model = None,
    window_px: Window = None,
    stride_px: Stride = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    search: Annotated[bool, Option("--search", help="Find the best window and stride on the boxes.")] = False,
    label: Label = None,
    panicles: Annotated[
        Path | None, Option(metavar="F", help="CSV or xlsx: times, and the panicles counted in those frames.")
    ] = None,
    observed: Observed = None,
    count_column: CountColumn = None,
    date_order: DayOrder = None,
    as_json: Json = False,
) -> None:
    """Score a flower model against labels, or heading dates against observations."""
    call(phenoscout.evaluate_flowers, rice_summaries.describe_evaluation, **locals())
