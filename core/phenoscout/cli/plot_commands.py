"""The commands for plot trials."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phenoscout
from phenoscout.cli import decision_summaries as summaries
from phenoscout.cli.options import (
    COUNTING,
    REPAIRS,
    AtLeast,
    Bands,
    Crs,
    DayOrder,
    Direction,
    DiseasedRule,
    DsmUnit,
    FlightDate,
    Json,
    LayerCrs,
    LayerName,
    MinLeaf,
    MinLeaves,
    MinSurveyed,
    Output,
    Overwrite,
    PixelEncoding,
    TableFile,
)
from phenoscout.cli.reporting import call
from phenoscout.layout import Order
from phenoscout.plots.incidence import Counting
from phenoscout.season.results import SeasonSettings

Plots = Annotated[Path, Option(metavar="LAYER", help="The plots' polygons.")]
IdField = Annotated[str, Option("--id", metavar="FIELD", help="The field that names each plot.")]
Column = Annotated[
    str | None, Option(metavar="NAME", help="The table's heading for it.", rich_help_panel=REPAIRS)
]
_TRIAL, _CELLS = "Trial plots", "Square cells"


def grid(
    output: Output,
    corners: Annotated[
        str | None,
        Option(
            metavar="POINTS|LAYER",
            help='"X,Y X,Y X,Y X,Y": the start and the end of the first row, then on round the trial.',
            rich_help_panel=_TRIAL,
        ),
    ] = None,
    rows: Annotated[int | None, Option(metavar="N", rich_help_panel=_TRIAL)] = None,
    columns: Annotated[
        int | None, Option(metavar="N", help="Plots in a row.", rich_help_panel=_TRIAL)
    ] = None,
    order: Annotated[
        Order,
        Option(
            metavar="ORDER",
            help="Numbering: rows, columns, rows-serpentine or columns-serpentine.",
            rich_help_panel=_TRIAL,
        ),
    ] = "rows",
    crs: Annotated[
        str | None, Option(metavar="CODE", help="The corners' CRS, as EPSG:32632.", rich_help_panel=_TRIAL)
    ] = None,
    field: Annotated[
        Path | None, Option(metavar="LAYER", help="The field's boundary.", rich_help_panel=_CELLS)
    ] = None,
    cell_m: Annotated[
        float | None, Option("--cell", metavar="METRES", help="A cell's side.", rich_help_panel=_CELLS)
    ] = None,
    direction_deg: Direction = None,
    buffer_m: Annotated[float, Option("--buffer", metavar="METRES", help="Take this off every side.")] = 0.0,
    first_id: Annotated[int, Option(metavar="N", help="The first plot's number.")] = 1,
    corners_layer: LayerName = None,
    field_layer: LayerName = None,
    field_crs: LayerCrs = None,
    corners_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Lay out trial plots between four corners, or square cells over a field."""
    call(phenoscout.lay_out_grid, summaries.describe_grid, **locals())


def plots(
    leaves: Annotated[Path, Argument(metavar="LEAVES.gpkg", help="The output of `phenoscout leaves`.")],
    output: Output,
    plots: Plots,
    id_field: IdField,
    date: FlightDate = None,
    table: TableFile = None,
    rule: DiseasedRule = Counting.rule,
    at_least: AtLeast = Counting.at_least,
    variants: Annotated[
        bool,
        Option(
            "--variants", help="Add incidence at 1, 5, 10 and 25 by both rules.", rich_help_panel=COUNTING
        ),
    ] = False,
    min_leaf_cm2: MinLeaf = Counting.min_leaf_cm2,
    sample: Annotated[
        int | None,
        Option(metavar="N", help="Count only N random leaves of each plot.", rich_help_panel=COUNTING),
    ] = Counting.sample,
    seed: Annotated[
        int, Option(help="The same seed draws the same sample.", rich_help_panel=COUNTING)
    ] = Counting.seed,
    min_leaves: MinLeaves = Counting.min_leaves,
    min_surveyed_pct: MinSurveyed = Counting.min_surveyed_pct,
    plots_layer: LayerName = None,
    plots_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give each plot its leaves' mean traits and its disease incidence."""
    call(phenoscout.summarise_plots, summaries.describe_plots, **locals())


def canopy(
    ortho: Annotated[list[Path], Argument(help="The orthomosaic, or one file for each band.")],
    output: Output,
    plots: Plots,
    id_field: IdField,
    dsm: Annotated[Path | None, Option(help="A surface model, for heights.")] = None,
    dtm: Annotated[Path | None, Option(help="The bare ground's level, for heights.")] = None,
    bands: Bands = None,
    date: FlightDate = None,
    table: TableFile = None,
    plant_above: Annotated[
        float | None,
        Option(
            metavar="INDEX",
            help="A pixel is plant above this value.",
            show_default="ExG 0.1; without blue, NDVI 0.4",
        ),
    ] = None,
    mask_soil: Annotated[
        bool, Option("--mask-soil", help="Average the indices over plant pixels only.")
    ] = False,
    min_surveyed_pct: MinSurveyed = Counting.min_surveyed_pct,
    crs: Crs = None,
    encoding: PixelEncoding = None,
    dsm_unit: DsmUnit = None,
    plots_layer: LayerName = None,
    plots_crs: LayerCrs = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give each plot its cover, height and vegetation indices, from a mosaic of any resolution."""
    call(phenoscout.measure_canopy, summaries.describe_plots, **locals())


def season(
    plots: Annotated[
        list[Path], Argument(metavar="PLOTS.gpkg...", help="Outputs of `plots` or of `canopy`, one a date.")
    ],
    output: Output,
    field_book: Annotated[
        Path | None, Option(metavar="F", help="CSV or xlsx: each plot's variety, treatment and block.")
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="F", help="CSV or xlsx: experts' severity or incidence by plot and date.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="F.html", help="Also write a report.")] = None,
    table: TableFile = None,
    trait: Annotated[
        str, Option(metavar="FIELD", help="The trait whose curve is ranked.")
    ] = SeasonSettings.trait,
    threshold_pct: Annotated[
        float, Option("--threshold", metavar="PCT", help="Give the date when incidence reached this.")
    ] = SeasonSettings.threshold_pct,
    until_peak: Annotated[
        bool, Option("--until-peak", help="Rank with each curve held at its peak.")
    ] = SeasonSettings.until_peak,
    allow_mixed: Annotated[
        bool, Option("--allow-mixed", help="Accept dates measured with different models or settings.")
    ] = False,
    id_column: Column = None,
    variety_column: Column = None,
    treatment_column: Column = None,
    block_column: Column = None,
    date_order: DayOrder = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Follow the plots through several dates, and rank varieties and treatments."""
    call(phenoscout.follow_season, summaries.describe_season, **locals())
