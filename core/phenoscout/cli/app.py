"""The commands. Each passes its arguments to one function of the package."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import phenoscout
from phenoscout.cli import summaries
from phenoscout.cli.reporting import run
from phenoscout.demo.job import DEFAULT_FOLDER
from phenoscout.leaves.settings import LeafSettings
from phenoscout.raster.bands import PRESETS
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.mosaic import Encoding
from phenoscout.simulation.field import Field, Sky
from phenoscout.simulation.job import DEFAULT_PIXEL_MM

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_TUNING, _REPAIRS = "Models and tuning", "When a file doesn't say"
Json = Annotated[bool, Option("--json", help="Print progress and the result as JSON lines.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace existing outputs, once the new ones are whole.")
]
Bands = Annotated[
    str | None,
    Option(
        metavar="LIST",
        help=f"The bands in order, as blue,green,red,rededge,nir; or a preset: {', '.join(PRESETS)}.",
    ),
]
Crs = Annotated[
    str | None, Option(metavar="CODE", help="The mosaic's CRS, as EPSG:32632.", rich_help_panel=_REPAIRS)
]
PixelSize = Annotated[
    float | None,
    Option(
        "--pixel-size", metavar="MM", help="For a picture with no place on the map.", rich_help_panel=_REPAIRS
    ),
]
LeafModel = Annotated[
    Path | None, Option(help="A leaf model file instead of the starter.", rich_help_panel=_TUNING)
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"phenoscout {phenoscout.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Measure every leaf in a drone orthomosaic: its area, slope and disease severity."""


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where the files go.")] = DEFAULT_FOLDER,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Simulate a small field, measure it, and compare the result with the truth."""
    run(
        lambda progress: phenoscout.run_demo(folder, overwrite=overwrite, progress=progress),
        summaries.describe_demo,
        as_json,
    )


@app.command()
def inspect(
    raster: Annotated[list[Path], Argument(help="A mosaic (or one file for each band), or a DSM.")],
    bands: Bands = None,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    leaf_model: LeafModel = None,
    as_json: Json = False,
) -> None:
    """Say what a raster is, and whether it suits."""
    run(
        lambda _: phenoscout.inspect_raster(
            raster, bands=bands, crs=crs, pixel_size_mm=pixel_size_mm, leaf_model=leaf_model
        ),
        summaries.describe_raster,
        as_json,
    )


@app.command()
def leaves(
    ortho: Annotated[list[Path], Argument(help="The orthomosaic, or one file for each band.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.gpkg", help="The GeoPackage to write.")],
    dsm: Annotated[Path | None, Option(help="A surface model, for slopes and true leaf areas.")] = None,
    bands: Bands = None,
    area: Annotated[Path | None, Option(metavar="LAYER", help="Measure only inside these polygons.")] = None,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The day of the flight.")] = None,
    classes: Annotated[Path | None, Option(metavar="F.tif", help="Also write the pixel classes.")] = None,
    preview: Annotated[
        Path | None, Option(metavar="F.png", help="Also draw outlines over the mosaic.")
    ] = None,
    resolution_mm: Annotated[
        float | None,
        Option(
            "--resolution",
            metavar="MM",
            help="Working pixel size.",
            show_default="the leaf model's",
            rich_help_panel=_TUNING,
        ),
    ] = None,
    confidence: Annotated[
        float, Option(help="The least confidence of a leaf.", rich_help_panel=_TUNING)
    ] = LeafSettings.confidence,
    leaf_model: LeafModel = None,
    pixel_model: Annotated[
        Path | None, Option(help="A pixel model file instead of the starter.", rich_help_panel=_TUNING)
    ] = None,
    min_lesion_mm2: Annotated[
        float, Option("--min-lesion", metavar="MM2", help="The smallest lesion.", rich_help_panel=_TUNING)
    ] = LeafSettings.min_lesion_mm2,
    tile_px: Annotated[
        int, Option("--tile", metavar="PX", help="The side of a tile.", rich_help_panel=_TUNING)
    ] = LeafSettings.tile_px,
    overlap_px: Annotated[
        int, Option("--overlap", metavar="PX", help="How far tiles overlap.", rich_help_panel=_TUNING)
    ] = LeafSettings.overlap_px,
    crs: Crs = None,
    pixel_size_mm: PixelSize = None,
    encoding: Annotated[
        Encoding | None,
        Option(
            help="Reflectance is linear; a photo is gamma.",
            show_default="gamma for RGB",
            rich_help_panel=_REPAIRS,
        ),
    ] = None,
    dsm_unit: Annotated[
        HeightUnit | None, Option(help="The unit of the DSM's heights.", rich_help_panel=_REPAIRS)
    ] = None,
    area_layer: Annotated[
        str | None, Option(metavar="NAME", help="Which layer of --area.", rich_help_panel=_REPAIRS)
    ] = None,
    area_crs: Annotated[
        str | None, Option(metavar="CODE", help="The CRS of --area.", rich_help_panel=_REPAIRS)
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Outline and measure every leaf, and write them to a GeoPackage."""
    options = {name: value for name, value in locals().items() if name != "as_json"}
    run(
        lambda progress: phenoscout.measure_leaves(**options, progress=progress),
        summaries.describe_leaves,
        as_json,
    )


@app.command()
def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the files go.")],
    width_m: Annotated[float, Option("--width", metavar="M", help="Across the rows.")] = Field.width_m,
    length_m: Annotated[float, Option("--length", metavar="M", help="Along the rows.")] = Field.length_m,
    growth: Annotated[float, Option(help="From 0, seedlings, to 1, a closed canopy.")] = Field.growth,
    sky: Annotated[Sky, Option(help="Hard shadows and glints, or even light.")] = Field.sky,
    severity_pct: Annotated[
        float, Option("--severity", metavar="PCT", help="At the centre of the focus; 0 for a healthy field.")
    ] = Field.severity_pct,
    focus_radius_m: Annotated[
        float, Option("--focus-radius", metavar="M", help="Where severity has fallen to a tenth.")
    ] = Field.focus_radius_m,
    weeds_per_m2: Annotated[float, Option("--weeds", help="Weeds per m².")] = Field.weeds_per_m2,
    straws_per_m2: Annotated[
        float, Option("--straws", help="Pieces of crop residue per m².")
    ] = Field.straws_per_m2,
    resolution_mm: Annotated[
        float, Option("--resolution", metavar="MM", help="Pixel size.")
    ] = DEFAULT_PIXEL_MM,
    seed: Annotated[int, Option(help="The same seed gives the same field.")] = Field.seed,
    foci: Annotated[int, Option(help="How many disease foci.")] = Field.foci,
    trial: Annotated[
        bool, Option("--trial", help="Give the plots varieties and treatments, and write their field book.")
    ] = Field.trial,
    sun_elevation_deg: Annotated[
        float | None, Option("--sun-elevation", metavar="DEGREES", show_default="45 to 60, by the seed")
    ] = Field.sun_elevation_deg,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a simulated beet field: a five-band mosaic, a DSM, and the true plots, leaves and lesions."""
    options = {name: value for name, value in locals().items() if name != "as_json"}
    run(
        lambda progress: phenoscout.simulate_field(**options, progress=progress),
        summaries.describe_field,
        as_json,
    )
