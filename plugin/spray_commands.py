"""This module describes the dialogs of the core's commands for spraying."""

from __future__ import annotations

from dataclasses import replace

from .commands import (
    COUNTING,
    DATE_ORDER,
    DIRECTION,
    LEAF_MODEL,
    LIMITS,
    PICTURE,
    PIXEL_MODEL,
    REPLACE_FILES,
    REVIEW_OPTION,
    TABLE,
    WORKERS,
    Command,
    main_output,
)
from .layer_options import AnyLayer, Features, Field, MoreFeatures, Raster, Rasters, Result
from .options import Choice, Crs, Day, File, Folder, Number, Option, Output, Replace, Run, Switch


class _Negation(Switch):
    """This check box turns off a flag that is on by default."""

    def arguments(self, run: Run) -> list[str]:
        return [f"--no-{flag[2:]}" for flag in super().arguments(run)]


GROUP = "Spraying"
_DOSE = Number("--dose", "Dose of the product (l/ha or kg/ha)")
_LABEL_RANGE = Option("--label-range", "Least and most on the label, such as 0.8-1.2")
_UNCALIBRATED = Switch("--uncalibrated", "Write sprayer files without ground counts", False)
VALUE_OPTIONS = [
    Field("--value", "Field to decide on, if the input isn't leaves", parent="INPUT"),
    Option("--value", "Or a raster's band or index, such as ndre", name="VALUE_TYPED"),
    Choice(
        "--spray-if",
        "Side of the threshold on which that is sprayed",
        advanced=True,
        choices=("above", "below"),
    ),
    Option("--bands", "Band preset or list, for an index", advanced=True),
    Option("--value-layer", "Layer of the input, if not the one shown", advanced=True),
    Crs("--value-crs", "The input's true CRS", advanced=True),
]
"""These options make a map from any layer or raster."""
RULES = (
    "Says whether the field is over the threshold, and cuts it into cells. A cell is skipped only if it is "
    "known, and is surely under the threshold. Excluded ground and all outside the field get rate 0.\n"
    "Without ground counts the map allows for the leaves that the camera misses, and so sprays more. "
    "'Deliver a spray map' writes the scout's round for it."
)

_CROP = File("--crop", "File of another crop than sugar beet", advanced=True, filter="Crops (*.toml)")
_FOCAL_LENGTH = Number("--focal-length", "Focal length, as on 35 mm film (mm)", advanced=True)

PLAN = Command(
    "plan",
    "Plan spot photos",
    GROUP,
    "Lays photo points over a field in flying order, and says how high and how long to fly. It writes a KML "
    "and a CSV file beside the layer. They are no mission: plan and check that in your drone's own app.",
    [
        Features("--field", "Field boundary", required=True),
        Number("--spacing", "Distance between photos (m)", 20),
        File(
            "--photo",
            "Any photo from your camera",
            is_remembered=True,
            filter="Photos (*.jpg *.jpeg *.JPG *.tif);;All files (*)",
        ),
        Features("--exclude", "Obstacles", any_shape=True),
        Number("--exclude-buffer", "Distance to keep from the obstacles (m)", 0),
        _FOCAL_LENGTH,
        Number("--image-width", "Long side of a photo (pixels)", advanced=True, whole=True),
        Number("--pixel-size", "Pixel size on the leaves (mm)", 1, advanced=True),
        Number("--speed", "Speed between the points (m/s)", 5, advanced=True),
        replace(DIRECTION, label="Direction of the lines (degrees from north)", advanced=True),
        main_output("Photo points", "plan.gpkg", polygons=False),
    ],
    {"photos": "Photos", "height_m": "Height above the crop (m)"},
)
PHOTOS = Command(
    "photos",
    "Measure spot photos",
    GROUP,
    "Measures 100 to 400 leaves at the centre of each geotagged photo. A photo that can't be used is flagged "
    f"with the reason. Click on a point with the Photo tab of the Phenoscout panel to see it.\n{LIMITS}",
    [
        Folder("", "Folder of photos", required=True),
        Number("--height", "Camera's height above the crop (m), if not recorded"),
        Number("--crop-height", "Height of the crop (m)", advanced=True),
        Number("--sample", "Fewest leaves to measure in each photo", 100, advanced=True, whole=True),
        _CROP,
        Day("--date", "Day of the flight, if the photos have none or several", advanced=True),
        Raster("--dem", "Terrain model, for sloping fields", advanced=True),
        Number("--take-off", "Level of the take-off point in that model", advanced=True),
        Choice("--dem-unit", "Unit of the terrain's heights", advanced=True, choices=("m", "ft")),
        File(
            "--places",
            "Table of the photos' places",
            advanced=True,
            filter="Tables and layers (*.csv *.xlsx *.gpkg *.shp)",
        ),
        Option("--places-layer", "Layer of the places", advanced=True),
        Crs("--places-crs", "CRS of the places", advanced=True),
        _FOCAL_LENGTH,
        Number("--pixel-size", "Pixel size on the leaves (mm)", advanced=True),
        Number("--resolution", "Pixel size for outlines (mm)", advanced=True),
        Number("--confidence", "Least confidence of a leaf", 0.5, advanced=True),
        Number("--min-lesion", "Smallest lesion (mm²)", 3, advanced=True),
        LEAF_MODEL,
        PIXEL_MODEL,
        Choice("--engine", "Engine", "auto", advanced=True, choices=("auto", "int8", "float", "half")),
        *WORKERS,
        main_output("Photos", "photos.gpkg", polygons=False),
    ],
    {"readable": "Readable photos"},
)
SPRAY = Command(
    "spray",
    "Make a spray map",
    GROUP,
    f"{RULES}\nTo add the counts or move the threshold, give the map itself as the input: all that you leave "
    f"empty is taken from it.\n{LIMITS}",
    [
        AnyLayer("", "Measured leaves, an earlier spray map, or any layer", required=True),
        Features("--field", "Field boundary"),
        Number("--cell", "Cell size (m)"),
        Number("--rate", "Rate of tank mix (l/ha)"),
        Day("--date", "Day, for the threshold", help="The default is the day of the flight."),
        Option(
            "--threshold",
            "Threshold (%)",
            help="Empty for the crop's, which for sugar beet are the German ones. "
            "Or a number, steps such as 07-31:5,08-15:15,45, or the path of a table.",
        ),
        Features("--exclude", "Never spray (water, ditches)", any_shape=True),
        Number("--exclude-buffer", "Distance to keep from that ground (m)"),
        Features("--always", "Always spray", any_shape=True),
        File(
            "--calibrate",
            "Ground counts",
            filter="Tables and layers (*.csv *.xlsx *.gpkg *.shp *.geojson *.kml)",
        ),
        REVIEW_OPTION,
        *VALUE_OPTIONS,
        replace(_UNCALIBRATED, advanced=True),
        replace(Replace.labelled("Add to an existing TASKDATA"), advanced=True),
        Option("--field-name", "Name of the field, if the boundary has several", advanced=True),
        Switch("--drop-exclusions", "Drop the earlier map's exclusions", False, advanced=True),
        Result("--like", "Earlier spray map to take the settings from", advanced=True),
        MoreFeatures("--exclude", "More layers never to spray", advanced=True, name="EXCLUDE_MORE"),
        DIRECTION,
        Option("--rates", "Other rates by class, such as 15:250,45:300", advanced=True),
        replace(_DOSE, advanced=True),
        replace(_LABEL_RANGE, advanced=True),
        Number("--treatment", "Which treatment of the season", advanced=True, whole=True),
        _CROP,
        _Negation("--upper-end", "Skip a cell that is only 95 % sure", advanced=True, name="NO_UPPER_END"),
        Number("--buffer", "Also spray around foci (m)", advanced=True),
        Number("--min-patch", "Smallest patch (m²)", advanced=True),
        Choice("--unknown", "Unknown cells", advanced=True, choices=("spray", "skip")),
        # Empty fields are taken from an earlier map, so these have no defaults here.
        *(replace(option, default=None) for option in COUNTING),
        Option("--calibrate-layer", "Layer of the ground counts", advanced=True),
        Crs("--calibrate-crs", "CRS of the ground counts", advanced=True),
        DATE_ORDER,
        main_output("Spray map", "spray.gpkg"),
        Output("--isoxml", "Folder for ISOXML"),
        Output("--shapefile", "Shapefile for the sprayer", filter="Shapefiles (*.shp)"),
        Output("--preview", "Picture of the map", filter=PICTURE),
        TABLE,
    ],
    {"sprayed_ha": "Sprayed area (ha)", "litres": "Tank mix (l)", "saving_pct": "Saving (%)"},
)
DELIVER = Command(
    "deliver",
    "Deliver a spray map",
    GROUP,
    "Writes the scout's round, the files for a sprayer's terminal, or a sheet to print.\nTo overrule the "
    "map, select cells, change their 'Tank mix (l/ha)' and save. The edits are recorded, and excluded ground "
    "stays unsprayed.\nNo terminal has read these files: check the map on yours. Spraying from the air needs "
    "a permit in many countries.",
    [
        Result("", "Spray map", required=True),
        Choice(
            "--terminal",
            "Make of the terminal",
            is_remembered=True,
            choices=("isoxml", "deere", "trimble", "mueller", "agras"),
        ),
        Option("--field-name", "Name of the field"),
        Option("--product", "Product"),
        _DOSE,
        Choice("--dose-unit", "Unit of the dose", "l", choices=("l", "kg")),
        Number("--water", "Tank mix of a drone or another sprayer (l/ha)"),
        Number("--grid-type", "Type of the ISOXML grid, 1 or 2", 2, advanced=True, whole=True),
        _UNCALIBRATED,
        REPLACE_FILES,
        replace(_LABEL_RANGE, advanced=True),
        *(
            Option(f"--{name}", name.title(), advanced=True, is_remembered=True)
            for name in ("customer", "farm", "operator", "adviser")
        ),
        Rasters("--ortho", "Mosaic to print behind the map", advanced=True),
        Option("--bands", "Its band preset or list", advanced=True),
        Output("--round", "Folder for the scout's round"),
        Output("--to", "USB stick or folder for the terminal"),
        Output("--pdf", "Sheet to print", filter="PDF files (*.pdf)"),
    ],
    {"sprayed_ha": "Sprayed area (ha)", "litres": "Tank mix (l)"},
)
COMMANDS = (PLAN, PHOTOS, SPRAY, DELIVER)
