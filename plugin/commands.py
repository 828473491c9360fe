"""This module describes the dialogs of the core's commands for leaves, trials and simulation.

A test holds their flags, choices and defaults to the command line's.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from .layer_options import (
    Features,
    Field,
    Mosaic,
    PlotTable,
    Raster,
    Rasters,
    Result,
    Sheet,
    band_options,
    column_options,
)
from .options import (
    Choice,
    Crs,
    Day,
    File,
    LayerOutput,
    Number,
    Option,
    Output,
    RasterOutput,
    Replace,
    Switch,
)

MODELS = "Models (*.safetensors)"
PICTURE = "PNG pictures (*.png)"
_DRAWING = f"{PICTURE};;SVG drawings (*.svg);;PDF files (*.pdf)"
LIMITS = (
    "The starter models are not validated on real Cercospora spots. Incidence seen "
    "from above is not what a scout would count: calibrate on your own counts."
)


@dataclass
class Command:
    """A command holds what the dialog of one of the core's commands shows.

    `numbers` are the fields of the result that become outputs, with their labels. A command that `trains` a
    model names the parameter that later dialogs offer it in.
    """

    name: str
    title: str
    group: str
    help: str
    options: list[Option]
    numbers: dict[str, str] = field(default_factory=dict)
    trains: str = ""


def main_output(label: str, lasting_name: str = "", *, polygons: bool = True) -> Option:
    """Return the option for the GeoPackage that a command writes."""
    return LayerOutput("--output", label, required=True, lasting_name=lasting_name, polygons=polygons)


MOSAIC = Mosaic("", "Orthomosaic", required=True)
_DSM = Raster("--dsm", "Surface model (DSM)")
_FLIGHT_DATE = Day("--date", "Day of the flight")
TABLE = Output("--table", "Table", filter="Excel workbooks (*.xlsx);;CSV files (*.csv)")
_CRS = Crs("--crs", "The mosaic's true CRS", advanced=True)
PIXEL_SIZE = Number("--pixel-size", "Pixel size of a picture with no place (mm)", advanced=True)
LEAF_MODEL = File("--leaf-model", "Leaf model", advanced=True, is_remembered=True, filter=MODELS)
PIXEL_MODEL = File("--pixel-model", "Pixel model", advanced=True, is_remembered=True, filter=MODELS)
REPAIRS = [
    _CRS,
    Choice(
        "--encoding",
        "Values: reflectance (linear) or photo (gamma)",
        advanced=True,
        choices=("linear", "gamma"),
    ),
    Choice("--dsm-unit", "Unit of the heights", advanced=True, choices=("m", "ft")),
]
"""These options supply what a raster's file doesn't say, or says wrongly."""
WORKERS = [
    Number("--workers", "Worker processes", advanced=True, whole=True),
    Option("--scheduler", "Address of a Dask scheduler", advanced=True),
]
_PLOTS = [
    Features("--plots", "Plots", required=True),
    Field("--id", "Field that names each plot", required=True),
]
_MIN_SURVEYED = Number("--min-surveyed", "Least surveyed share (%)", 80, advanced=True)
REVIEW_OPTION = Result("--review", "Review to correct incidence by")
COUNTING = [
    Choice("--rule", "What makes a leaf diseased", "lesions", advanced=True, choices=("lesions", "severity")),
    Number("--at-least", "Least number of lesions, or % severity, of a diseased leaf", 1, advanced=True),
    Number("--min-leaf", "Smallest leaf to count (cm²)", 0, advanced=True),
    Number("--min-leaves", "Fewest leaves for a plot or cell to be known", 50, advanced=True, whole=True),
    _MIN_SURVEYED,
]
DIRECTION = Number(
    "--direction", "Driving direction (degrees from north)", help="The default is the field's long side."
)
DATE_ORDER = Choice(
    "--date-order", "Order in dates such as 03/04/2026", advanced=True, choices=("dmy", "mdy")
)
REPORT = Output("--report", "Report", filter="HTML files (*.html)")
CHARTS = Output("--charts", "Folder for the charts, as SVG and PDF")
_LOST = Switch("--lost-as-disease", "Count a plot that lost its canopy as 100 % diseased", False)
_DESIGN_COLUMNS = {
    "id": "plots",
    "variety": "varieties",
    "treatment": "treatments",
    "rep": "replicates",
    "block": "blocks",
    "row": "rows in the field",
    "column": "columns in the field",
}
REPLACE_FILES = Replace.labelled("Replace files of the same names in the folder")
_FOLDER = [REPLACE_FILES, Output("", "Folder", required=True, name="OUTPUT")]


def _design_options(parent: str) -> list[Option]:
    """Return the options for a trial's design, with lists of the columns of `parent`."""
    columns = (
        column_options(f"--{name}-column", f"Heading of the {plural}", parent)
        for name, plural in _DESIGN_COLUMNS.items()
    )
    checks = Option("--checks", "Checks, with commas between", advanced=True)
    return [checks, *(option for pair in columns for option in pair), DATE_ORDER]


INSPECT = Command(
    "inspect",
    "Inspect a raster",
    "Leaves",
    "Says what a mosaic or DSM is, and lists every reason why it doesn't suit. It also says whether a "
    "mosaic could show young spots, and how low to fly for that.",
    [
        Mosaic("", "Mosaic or DSM", required=True),
        Number("--height", "Height of this flight above the crop (m)"),
        *band_options(),
        _CRS,
        PIXEL_SIZE,
        LEAF_MODEL,
    ],
)
LEAVES = Command(
    "leaves",
    "Measure leaves",
    "Leaves",
    "Outlines every leaf, and measures its disease severity, area and slope. The mosaic needs pixels of "
    "about 2.5 mm, or 1.25 mm from a camera that writes JPEG. "
    "On a large field try a small area first, and look at the result. After a cancel, "
    f"run it again with the same output file, and it goes on.\n{LIMITS}",
    [
        MOSAIC,
        _DSM,
        Features("--area", "Area to measure, if not all"),
        _FLIGHT_DATE,
        Number(
            "--sample",
            "Leaves to sample in each plot or cell",
            whole=True,
            help="Empty measures every leaf. With 100, cells of 12 m take under a tenth of the time.",
        ),
        Features("--plots", "Plots to sample"),
        Number("--cell", "Or the side of cells to sample (m)"),
        DIRECTION,
        Number("--seed", "Seed of the sample", 0, advanced=True, whole=True),
        *band_options(),
        Number(
            "--resolution",
            "One pixel size for outlines and lesions (mm)",
            advanced=True,
            help="Empty chooses one for each.",
        ),
        Number("--confidence", "Least confidence of a leaf", 0.5, advanced=True),
        Number("--min-lesion", "Smallest lesion (mm²)", 3, advanced=True),
        LEAF_MODEL,
        PIXEL_MODEL,
        Number("--tile", "Tile side (pixels)", 1280, advanced=True, whole=True),
        Number("--overlap", "Tile overlap (pixels)", 96, advanced=True, whole=True),
        Choice("--engine", "Engine", "auto", advanced=True, choices=("auto", "int8", "float", "half")),
        *WORKERS,
        *REPAIRS,
        PIXEL_SIZE,
        main_output("Leaves", "leaves.gpkg"),
        RasterOutput("--classes", "Pixel classes"),
        Output("--preview", "Picture of the outlines", filter=PICTURE),
    ],
    {"leaves": "Leaves found", "surveyed_m2": "Surveyed area (m²)"},
)
GRID = Command(
    "grid",
    "Lay out plots or cells",
    "Trials",
    "For trial plots give the corners, rows and columns. The corners are four points or one four-sided "
    "polygon, drawn from the start of the first row to its end and then on round.\nFor square cells give a "
    "field and a cell size instead. Sizes are true metres in any CRS.",
    [
        Features("--corners", "Corners of the trial", any_shape=True),
        Number("--rows", "Rows", whole=True),
        Number("--columns", "Plots in a row", whole=True),
        Choice(
            "--order",
            "Numbering",
            "rows",
            choices=("rows", "columns", "rows-serpentine", "columns-serpentine"),
        ),
        Features("--field", "Or a field boundary"),
        Number("--cell", "Cell size (m)"),
        DIRECTION,
        Number("--buffer", "Inward buffer (m)", 0),
        Number("--plot-length", "Length of a plot, without the alley (m)"),
        Number("--plot-width", "Width of a plot (m)"),
        Number("--buffer-ends", "Buffer at a plot's ends, if another (m)", advanced=True),
        Number("--buffer-sides", "Buffer at a plot's sides, if another (m)", advanced=True),
        Number("--first-id", "First number", 1, advanced=True, whole=True),
        Number("--block-size", "Plots in a block, for numbers such as 101, 201", advanced=True, whole=True),
        Rasters("--ortho", "Mosaic to draw the picture over", advanced=True),
        Option("--bands", "Its band preset or list", advanced=True),
        main_output("Plots"),
        Output("--preview", "Picture of the plots", filter=_DRAWING),
    ],
)
PLOTS = Command(
    "plots",
    "Sum up leaves by plot",
    "Trials",
    "Gives each plot the mean traits of its leaves, and its disease incidence. The 95 % interval is sampling "
    "error only. Plots with few leaves, or little surveyed, are flagged.",
    [
        Result("", "Measured leaves or photos", required=True, polygons=False),
        *_PLOTS,
        Day("--date", "Day of the flight, if the leaves have none"),
        REVIEW_OPTION,
        Switch("--variants", "Add incidence at 1, 5, 10 and 25 lesions and %", False),
        *COUNTING,
        Number("--sample", "Count only this many random leaves a plot", advanced=True, whole=True),
        Number("--seed", "Seed of the sample", 0, advanced=True, whole=True),
        main_output("Plot results"),
        TABLE,
    ],
)
CANOPY = Command(
    "canopy",
    "Measure canopy by plot",
    "Trials",
    "For mosaics too coarse to show leaves: cover, yellowed share, height and vegetation indices, from "
    "pixels alone. Height needs both a DSM and a DTM.\nWeeds count as cover, any yellowing as disease, and "
    "brown dead tissue as soil.",
    [
        MOSAIC,
        *_PLOTS,
        _DSM,
        Raster("--dtm", "Bare ground (DTM)"),
        _FLIGHT_DATE,
        *band_options(),
        Number(
            "--plant-above", "Plant threshold", advanced=True, help="ExG 0.1; without a blue band, NDVI 0.4."
        ),
        Switch("--mask-soil", "Average indices over plants only", False, advanced=True),
        _MIN_SURVEYED,
        *REPAIRS,
        main_output("Canopy"),
        TABLE,
        RasterOutput("--mask", "Plant mask"),
        Output("--preview", "Picture of the plots and the mask", filter=_DRAWING),
    ],
)
SEASON = Command(
    "season",
    "Follow plots through the season",
    "Trials",
    "Joins the plot or canopy results of several dates to a field book, and ranks varieties by the area "
    "under their disease curves. The GeoPackage also has the layers season, ranking and agreement.\nSelect "
    "plots in the result to see their curves in the Phenoscout panel.",
    [
        Result("", "Plot results, one for each date", required=True, several=True),
        Sheet("--field-book", "Field book", help="A row for each plot: plot, variety, treatment, block."),
        File(
            "--scores", "Experts' scores", help="Columns: plot, date, and severity or incidence in percent."
        ),
        Field("--trait", "Trait to rank", "ds_cover_pct", parent="INPUT"),
        Choice("--best", "Which area under the curve is best, if not low", choices=("high", "low")),
        _LOST,
        Switch("--until-peak", "Rank with each curve held at its peak", False),
        Number("--threshold", "Date the crossing of this incidence (%)", 5, advanced=True),
        Number("--rises-to", "Or the day on which the trait rose to this", advanced=True),
        Number("--falls-to", "Or the day on which the trait fell to this", advanced=True),
        Choice("--score-scale", "Scale of the experts' severity", advanced=True, choices=("percent", "1-9")),
        Switch("--allow-mixed", "Accept dates measured in different ways", False, advanced=True),
        *_design_options("FIELD_BOOK"),
        main_output("Season"),
        REPORT,
        TABLE,
        CHARTS,
    ],
)
RANK = Command(
    "rank",
    "Rank varieties",
    "Trials",
    "Ranks varieties by any trait of a table, a layer or a result, with means that are adjusted for "
    "replicates, blocks, rows and columns. Those are found by their headings.\nThe log says which model was "
    "fitted and why, with the test for variety, the least significant difference and the heritability.",
    [
        PlotTable("", "Table, layer or result with a row for each plot", required=True),
        Field("--trait", "Trait to rank", parent="INPUT"),
        Option("--trait", "Or a trait that isn't in that list", name="TRAIT_TYPED"),
        Choice("--best", "Which value is best", required=True, choices=("high", "low")),
        Sheet("--field-book", "Field book", help="Needed if the plots don't name their varieties."),
        Day("--date", "Day to rank, if there are several"),
        _LOST,
        *_design_options("INPUT"),
        main_output("Ranking", polygons=False),
        REPORT,
        TABLE,
        CHARTS,
    ],
)
DEMO = Command(
    "demo",
    "Run the demo",
    "Simulated fields",
    "Simulates a strip of sugar beet on three dates, and takes it from mosaics to a report and a spray map. "
    "It also dates three simulated rice cameras: open heading.gpkg in its folder.",
    _FOLDER,
)
SIMULATE = Command(
    "simulate",
    "Simulate a field",
    "Simulated fields",
    "Writes a five-band mosaic, a DSM, and the true plots, leaves and lesions of a made-up beet field.",
    [
        Number("--width", "Width (m)", 4),
        Number("--length", "Length (m)", 3),
        Number("--growth", "Growth, from 0 (seedlings) to 1 (closed canopy)", 0.6),
        Choice("--sky", "Sky", "sun", choices=("sun", "cloud")),
        Number("--severity", "Severity in the focus (%)", 15),
        Number("--focus-radius", "Radius of a focus (m)", 0.8, advanced=True),
        Number("--foci", "Foci", 1, advanced=True, whole=True),
        Switch("--trial", "Give the plots varieties and treatments", False, advanced=True),
        Number("--weeds", "Weeds per m²", 3, advanced=True),
        Number("--straws", "Straws per m²", 15, advanced=True),
        Number("--sun-elevation", "Elevation of the sun (degrees)", advanced=True),
        Number("--resolution", "Pixel size (mm)", 2.5, advanced=True),
        Option(
            "--camera", "Camera faults", advanced=True, help="Such as jpeg=90,shift=0.5,blur=1; or random."
        ),
        Number("--photos", "Spot photos this far apart, in place of a mosaic (m)", advanced=True),
        Number("--seed", "Seed", 0, advanced=True, whole=True),
        *_FOLDER,
    ],
)
COMMANDS = (INSPECT, LEAVES, GRID, PLOTS, CANOPY, SEASON, RANK, DEMO, SIMULATE)
