"""The commands that read a mosaic for its leaves."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phenoscout
from phenoscout.cli import summaries
from phenoscout.cli.options import (
    REPAIRS,
    SCOUTING,
    SPEED,
    TUNING,
    Bands,
    Crs,
    DsmUnit,
    FlightDate,
    Json,
    LayerCrs,
    LayerName,
    Output,
    Overwrite,
    PixelEncoding,
    Scheduler,
    Workers,
)
from phenoscout.cli.reporting import call, run
from phenoscout.leaves.scouting import Sampling
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.engines import Engine

PixelSize = Annotated[
    float | None,
    Option(
        "--pixel-size", metavar="MM", help="For a picture with no place on the map.", rich_help_panel=REPAIRS
    ),
]
LeafModel = Annotated[
    Path | None, Option(help="A leaf model file instead of the starter.", rich_help_panel=TUNING)
]
PixelModel = Annotated[
    Path | None, Option(help="A pixel model file instead of the starter.", rich_help_panel=TUNING)
]


def inspect(
    raster: Annotated[list[Path], Argument(help="A mosaic (or one file for each band), or a DSM.")],
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    leaf_model: LeafModel = None,
    height_m: Annotated[
        float | None,
        Option("--height", metavar="METRES", help="Of this flight above the crop, to get the height to fly."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what a raster is, whether it suits, and whether it could show young spots."""
    run(
        lambda _: phenoscout.inspect_raster(
            raster,
            bands=bands,
            crs=crs,
            pixel_size_mm=pixel_size_mm,
            leaf_model=leaf_model,
            height_m=height_m,
        ),
        summaries.describe_raster,
        as_json,
    )


def leaves(
    ortho: Annotated[list[Path], Argument(help="The orthomosaic, or one file for each band.")],
    output: Output,
    dsm: Annotated[Path | None, Option(help="A surface model, for slopes and true leaf areas.")] = None,
    bands: Bands = None,
    area: Annotated[Path | None, Option(metavar="LAYER", help="Measure only inside these polygons.")] = None,
    date: FlightDate = None,
    classes: Annotated[Path | None, Option(metavar="F.tif", help="Also write the pixel classes.")] = None,
    preview: Annotated[
        Path | None, Option(metavar="F.png", help="Also draw outlines over the mosaic.")
    ] = None,
    resolution_mm: Annotated[
        float | None,
        Option(
            "--resolution",
            metavar="MM",
            help="One pixel size for both outlines and lesions.",
            show_default="chosen for each",
            rich_help_panel=TUNING,
        ),
    ] = None,
    confidence: Annotated[
        float, Option(help="The least confidence of a leaf.", rich_help_panel=TUNING)
    ] = LeafSettings.confidence,
    leaf_model: LeafModel = None,
    pixel_model: PixelModel = None,
    min_lesion_mm2: Annotated[
        float, Option("--min-lesion", metavar="MM2", help="The smallest lesion.", rich_help_panel=TUNING)
    ] = LeafSettings.min_lesion_mm2,
    tile_px: Annotated[
        int, Option("--tile", metavar="PX", help="The side of a tile.", rich_help_panel=TUNING)
    ] = LeafSettings.tile_px,
    overlap_px: Annotated[
        int, Option("--overlap", metavar="PX", help="How far tiles overlap.", rich_help_panel=TUNING)
    ] = LeafSettings.overlap_px,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: PixelEncoding = None,
    dsm_unit: DsmUnit = None,
    area_layer: LayerName = None,
    area_crs: LayerCrs = None,
    sample: Annotated[
        int | None,
        Option(
            metavar="N", help="Read only enough for N leaves in each plot or cell.", rich_help_panel=SCOUTING
        ),
    ] = None,
    plots: Annotated[
        Path | None, Option(metavar="LAYER", help="The plots to sample.", rich_help_panel=SCOUTING)
    ] = None,
    cell_m: Annotated[
        float | None,
        Option(
            "--cell",
            metavar="METRES",
            help="Or the side of the cells that --area is cut into.",
            rich_help_panel=SCOUTING,
        ),
    ] = None,
    direction_deg: Annotated[
        float | None,
        Option(
            "--direction",
            metavar="DEGREES",
            help="Of the cells, as in `spray`.",
            show_default="the long side",
            rich_help_panel=SCOUTING,
        ),
    ] = None,
    seed: Annotated[
        int, Option(help="Another seed draws another sample.", rich_help_panel=SCOUTING)
    ] = Sampling.seed,
    plots_layer: LayerName = None,
    plots_crs: LayerCrs = None,
    engine: Annotated[
        Engine,
        Option(help="int8 on the processor, half on a GPU, or PyTorch's float.", rich_help_panel=SPEED),
    ] = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Outline and measure every leaf, or a sample. If it is interrupted, run it again to go on."""
    call(phenoscout.measure_leaves, summaries.describe_leaves, **locals())
