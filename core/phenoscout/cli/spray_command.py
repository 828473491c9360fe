"""The command for spray maps."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phenoscout
from phenoscout.cli import decision_summaries as summaries
from phenoscout.cli.options import (
    REPAIRS,
    AtLeast,
    DayOrder,
    Direction,
    DiseasedRule,
    Json,
    LayerCrs,
    LayerName,
    MinLeaf,
    MinLeaves,
    MinSurveyed,
    Output,
    Overwrite,
    TableFile,
)
from phenoscout.cli.reporting import call
from phenoscout.plots.incidence import Counting
from phenoscout.spray.decisions import Policy, Unknown

_EACH = "Once for all, or once for each --exclude."
_DECIDING, _EXPORTS = "Deciding", "Exports"


def spray(
    leaves: Annotated[Path, Argument(metavar="LEAVES.gpkg", help="The output of `phenoscout leaves`.")],
    output: Output,
    field: Annotated[Path, Option(metavar="LAYER", help="The field's boundary.")],
    cell_m: Annotated[
        float, Option("--cell", metavar="METRES", help="A cell's side, such as a boom section's width.")
    ],
    rate_l_ha: Annotated[float, Option("--rate", metavar="L_PER_HA", help="Tank mix, not product.")],
    date: Annotated[
        str | None,
        Option(metavar="YYYY-MM-DD", help="The day whose threshold holds.", show_default="the flight's"),
    ] = None,
    direction_deg: Direction = None,
    exclude: Annotated[
        list[Path] | None, Option(metavar="LAYER", help="Never spray here. May be repeated.")
    ] = None,
    exclude_buffer_m: Annotated[
        float, Option("--exclude-buffer", metavar="METRES", help="Nor within this distance of it.")
    ] = 0.0,
    calibrate: Annotated[
        Path | None, Option(metavar="COUNTS", help="Your ground counts: a table or a point layer.")
    ] = None,
    uncalibrated: Annotated[
        bool, Option("--uncalibrated", help="Write sprayer files without ground counts.")
    ] = False,
    isoxml: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write DIR/TASKDATA for an ISOBUS terminal.", rich_help_panel=_EXPORTS),
    ] = None,
    shapefile: Annotated[
        Path | None, Option(metavar="F.shp", help="Write the rates in WGS 84.", rich_help_panel=_EXPORTS)
    ] = None,
    preview: Annotated[
        Path | None, Option(metavar="F.png", help="Draw the map.", rich_help_panel=_EXPORTS)
    ] = None,
    table: TableFile = None,
    threshold: Annotated[
        str | None,
        Option(
            metavar="PCT|STEPS|F",
            help="A number, steps such as 07-31:5,08-15:15,45, or a table.",
            show_default="the German table",
            rich_help_panel=_DECIDING,
        ),
    ] = None,
    treatment: Annotated[
        int,
        Option(
            metavar="N",
            help="Which of the season's treatments, for the German table.",
            rich_help_panel=_DECIDING,
        ),
    ] = 1,
    upper_end: Annotated[
        bool, Option("--upper-end", help="Decide on the interval's upper end.", rich_help_panel=_DECIDING)
    ] = Policy.upper_end,
    buffer_m: Annotated[
        float,
        Option(
            "--buffer", metavar="METRES", help="Also spray this far around foci.", rich_help_panel=_DECIDING
        ),
    ] = Policy.buffer_m,
    min_patch_m2: Annotated[
        float,
        Option(
            "--min-patch",
            metavar="M2",
            help="Grow smaller sprayed patches, and fill smaller gaps.",
            rich_help_panel=_DECIDING,
        ),
    ] = Policy.min_patch_m2,
    unknown: Annotated[
        Unknown, Option(help="What to do where too little was seen.", rich_help_panel=_DECIDING)
    ] = Policy.unknown,
    rule: DiseasedRule = Counting.rule,
    at_least: AtLeast = Counting.at_least,
    min_leaf_cm2: MinLeaf = Counting.min_leaf_cm2,
    min_leaves: MinLeaves = Counting.min_leaves,
    min_surveyed_pct: MinSurveyed = Counting.min_surveyed_pct,
    field_layer: LayerName = None,
    field_crs: LayerCrs = None,
    exclude_layer: Annotated[
        list[str] | None, Option(metavar="NAME", help=_EACH, rich_help_panel=REPAIRS)
    ] = None,
    exclude_crs: Annotated[
        list[str] | None, Option(metavar="CODE", help=_EACH, rich_help_panel=REPAIRS)
    ] = None,
    calibrate_layer: LayerName = None,
    calibrate_crs: LayerCrs = None,
    date_order: DayOrder = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Decide, cell by cell, where to spray, and write the map for a sprayer."""
    call(phenoscout.prescribe_spray, summaries.describe_spray, **locals())
