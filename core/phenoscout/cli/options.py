"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from phenoscout.plots.incidence import Rule
from phenoscout.raster.bands import PRESETS
from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.mosaic import Encoding
from phenoscout.vector.tables import DateOrder

TUNING, REPAIRS, COUNTING = "Models and tuning", "When a file doesn't say", "Counting leaves"
SCOUTING, SPEED = "Scouting", "Speed"

Json = Annotated[bool, Option("--json", help="Print progress and the result as JSON lines.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace existing outputs, once the new ones are whole.")
]
Output = Annotated[Path, Option("--output", "-o", metavar="OUT.gpkg", help="The GeoPackage to write.")]
TableFile = Annotated[
    Path | None, Option(metavar="F.csv|F.xlsx", help="Also write the attributes as a table.")
]
FlightDate = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The day of the flight.")]

Workers = Annotated[
    int | None, Option(metavar="N", help="Processes to share the work among.", rich_help_panel=SPEED)
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Share it among a Dask cluster's workers.", rich_help_panel=SPEED),
]

Bands = Annotated[
    str | None,
    Option(
        metavar="LIST",
        help=f"The bands in order, as blue,green,red,rededge,nir; or a preset: {', '.join(PRESETS)}.",
    ),
]
Crs = Annotated[
    str | None, Option(metavar="CODE", help="The mosaic's CRS, as EPSG:32632.", rich_help_panel=REPAIRS)
]
PixelEncoding = Annotated[
    Encoding | None,
    Option(
        help="Reflectance is linear; a photo is gamma.", show_default="gamma for RGB", rich_help_panel=REPAIRS
    ),
]
DsmUnit = Annotated[HeightUnit | None, Option(help="The unit of the heights.", rich_help_panel=REPAIRS)]
LayerName = Annotated[
    str | None, Option(metavar="NAME", help="Which layer, if the file has several.", rich_help_panel=REPAIRS)
]
LayerCrs = Annotated[
    str | None, Option(metavar="CODE", help="The layer's true CRS.", rich_help_panel=REPAIRS)
]
DayOrder = Annotated[
    DateOrder | None, Option(help="How a table's 03/04/2026 is meant.", rich_help_panel=REPAIRS)
]

Direction = Annotated[
    float | None,
    Option(
        "--direction",
        metavar="DEGREES",
        help="The driving direction, from true north.",
        show_default="the long side",
    ),
]
DiseasedRule = Annotated[
    Rule,
    Option(help="What makes a leaf diseased: its lesion count, or ds_cover_pct.", rich_help_panel=COUNTING),
]
AtLeast = Annotated[float, Option(metavar="N", help="The least value for --rule.", rich_help_panel=COUNTING)]
MinLeaf = Annotated[
    float, Option("--min-leaf", metavar="CM2", help="Leave out smaller leaves.", rich_help_panel=COUNTING)
]
MinLeaves = Annotated[
    int, Option(metavar="N", help="Flag a count of fewer leaves.", rich_help_panel=COUNTING)
]
MinSurveyed = Annotated[
    float,
    Option(
        "--min-surveyed", metavar="PCT", help="Flag ground of which less was seen.", rich_help_panel=COUNTING
    ),
]
