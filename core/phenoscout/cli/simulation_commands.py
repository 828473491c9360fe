"""The commands that need no input."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import phenoscout
from phenoscout.cli import summaries
from phenoscout.cli.options import (
    Json,
    Overwrite,
)
from phenoscout.cli.reporting import call
from phenoscout.demo.job import DEFAULT_FOLDER
from phenoscout.simulation.field import Field, Sky
from phenoscout.simulation.job import DEFAULT_PIXEL_MM


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where the files go.")] = DEFAULT_FOLDER,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Take a simulated field from mosaics to a spray map, and simulated rice to its heading dates."""
    call(phenoscout.run_demo, summaries.describe_demo, **locals())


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
    camera: Annotated[
        str | None,
        Option(
            metavar="FAULTS", help="Such as jpeg=90,shift=0.5,blur=1; or random.", show_default="no faults"
        ),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a simulated beet field: a five-band mosaic, a DSM, and the true plots, leaves and lesions."""
    call(phenoscout.simulate_field, summaries.describe_field, **locals())
