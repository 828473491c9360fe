"""This module states where each command's dialog differs from what is derived from the core."""

from __future__ import annotations

from typing import Any

from .commands import dialog
from .derivation import MODELS, PICTURE, band_pickers, column_of
from .layer_options import AnyLayer, Field, Labels, MoreFeatures, Mosaic, PlotTable, Rasters, Result, Sheet
from .options import (
    Drawings,
    File,
    Folder,
    LayerOutput,
    Lines,
    Negation,
    Number,
    Option,
    Output,
    Place,
    RasterOutput,
)

MAPS = "Disease maps"
SPRAYING = "Spraying"
TRIALS = "Trials"
RICE = "Rice"
OWN_MODELS = "Your own models"
SIMULATED = "Simulated fields"


def _saved(label: str, lasting_name: str, **changes: Any) -> dict[str, Any]:
    return {"label": label, "lasting_name": lasting_name, **changes}


def _model(name: str) -> dict[str, Any]:
    return _saved(f"{name.title()} model", f"{name}-model.safetensors", kind=Output, filter=MODELS)


def _design(parent: str) -> dict[str, Any]:
    """Return the differences of a trial's design, with lists of the columns of `parent`."""
    plurals = {"id": "plots", "variety": "varieties", "treatment": "treatments", "rep": "replicates"}
    plurals |= {"block": "blocks", "row": "rows in the field", "column": "columns in the field"}
    columns = {f"{name}_column": f"Heading of the {plural}" for name, plural in plurals.items()}
    return {keyword: column_of(parent, keyword, label) for keyword, label in columns.items()} | {
        "field_book": {"kind": Sheet, "label": "Field book"},
        "lost_as_disease": "Count a plot that lost its canopy as 100 % diseased",
    }


_BAND_FILES = {"label": "The other bands, if each is a file", "name": "BAND_FILES", "advanced": True}
_ORTHO = [{"kind": Mosaic, "label": "Orthomosaic"}, _BAND_FILES | {"required": False}]
_MOSAIC: dict[str, Any] = {"ortho": _ORTHO, "bands": band_pickers()}
_NO_PLACE = "Pixel size of a picture with no place (mm)"
_DRAWING = {"filter": f"{PICTURE};;SVG drawings (*.svg);;PDF files (*.pdf)"}
_PLACES = {"kind": File, "filter": "Tables and layers (*.csv *.xlsx *.gpkg *.shp *.geojson *.kml *.parquet)"}
_ANY_SHAPE = {"any_shape": True}
_POINTS = {"polygons": False}
_FOLDER = {"kind": Output, "label": "Folder", "name": "OUTPUT", "required": True, "default": None}
_SPRAYED = {"sprayed_ha": "Sprayed area (ha)", "litres": "Tank mix (l)"}
_DOSE = {"dose": "Dose of the product (l/ha or kg/ha)", "label_range": "Least and most on the label"}
_FOCAL_LENGTH = "Focal length, as on 35 mm film (mm)"
_MOVED = [
    {"kind": Rasters, "label": "The mosaic, if it has moved"},
    {"kind": Folder, "label": "Or the folder of photos, if it has moved", "name": "PHOTO_FOLDER"},
]
_COCO = {
    "kind": File,
    "label": "Or a COCO file",
    "name": "COCO",
    "filter": "COCO (*.json)",
    "required": False,
}
_LABELS: dict[str, Any] = {
    "labels": [
        {"kind": Labels, "label": "Labels", "required": False},
        {
            "kind": Folder,
            "label": "Or a folder of masks",
            "name": "MASKS",
            "required": False,
            "advanced": True,
        },
        _COCO | {"advanced": True},
    ],
    "ortho": [{"kind": Mosaic, "label": "Orthomosaic, unless the labels are a draft"}, _BAND_FILES],
    "pixel_size_mm": _NO_PLACE,
}
_GROUPING = column_of("INPUT", "group", "Field that groups labels to be held out together")
_PICTURES = {"kind": Folder, "label": "Folder of pictures"}
_MOSAICS = {"kind": Rasters, "label": "Or dated orthomosaics", "name": "MOSAICS", "required": False}
_PATCHES = [{"kind": Folder, "label": "Folder of patches, Pascal VOC or YOLO", "required": False}, _COCO]
_FLOWERS: dict[str, Any] = {"model": {"label": "Flower model", "is_remembered": True}}
_REMEMBERED: dict[str, Any] = {
    name: {"is_remembered": True}
    for name in ("terminal", "customer", "farm", "operator", "adviser", "language")
}
_EXCLUDING: dict[str, Any] = {
    "exclude": [
        {"label": "Never spray (water, ditches)", **_ANY_SHAPE},
        {
            "kind": MoreFeatures,
            "label": "More layers never to spray",
            "name": "EXCLUDE_MORE",
            "advanced": True,
        },
    ],
    "exclude_buffer_m": "Distance to keep from that ground (m)",
}
_TRAMLINES = {"label": "Tramlines and entrances", **_ANY_SHAPE}
_OBSERVED = "Observed heading dates"

LEAVES = dialog(
    "leaves",
    "Measure leaves",
    MAPS,
    "ortho dsm area outlines date sample plots cell_m output preview",
    "The mosaic needs pixels of about 2.5 mm, or 1 mm from a camera that writes JPEG. On a large field try a "
    "small area first, and look at the result.",
    numbers={"leaves": "Leaves found", "surveyed_m2": "Surveyed area (m²)"},
    **_MOSAIC,
    area="Area to measure, if not all",
    outlines="Your own leaf outlines, if any",
    sample="Leaves to sample in each plot or cell",
    pixel_size_mm=_NO_PLACE,
    output=_saved("Leaves", "leaves.gpkg"),
    classes={"kind": RasterOutput, "label": "Pixel classes"},
    table={"filter": "GeoParquet (*.parquet);;CSV (*.csv)"},
)
PLOTS = dialog(
    "plots",
    "Sum up leaves by plot",
    TRIALS,
    "leaves plots id_field cell_m date review variants output table",
    "The 95 % interval is sampling error only. Plots with few leaves, or little surveyed, are flagged.",
    leaves={"label": "Measured leaves or photos", **_POINTS},
    output="Plot results",
    variants="Add incidence at 1, 5, 10 and 25 lesions and %",
)
PHOTOS = dialog(
    "photos",
    "Measure spot photos",
    SPRAYING,
    "folder height_m output",
    "Click on a point with the Photo tab of the Phenoscout panel to see it.",
    numbers={"readable": "Readable photos"},
    folder={"kind": Folder, "label": "Folder of photos"},
    places=_PLACES,
    focal_length_mm=_FOCAL_LENGTH,
    height_m="Camera's height above the crop (m), if not recorded",
    output=_saved("Photos", "photos.gpkg", **_POINTS),
)
SPRAY = dialog(
    "spray",
    "Make a spray map",
    SPRAYING,
    "leaves field cell_m rate_l_ha date threshold exclude exclude_buffer_m always calibrate review "
    "value output",
    "A cell is skipped only if it is known, and is surely under the threshold. Without ground counts the map "
    "allows for the leaves that the camera misses, and so sprays more.\nTo change a map, give it as the "
    "input: all that you leave empty is taken from it.",
    numbers={**_SPRAYED, "saving_pct": "Saving (%)"},
    leaves={"kind": AnyLayer, "label": "Measured leaves, an earlier spray map, or any layer"},
    field="Field boundary",
    cell_m="Cell size (m)",
    rate_l_ha="Rate of tank mix (l/ha)",
    threshold={"kind": Option, "label": "Threshold (%)"},
    **_EXCLUDING,
    treated="Ground of each earlier spray",
    always={"label": "Always spray", **_ANY_SHAPE},
    calibrate={"label": "Ground counts", **_PLACES},
    like={"kind": Result},
    **_DOSE,
    value=column_of("INPUT", "value", "Field, band or index to decide on"),
    upper_end={"kind": Negation, "label": "Skip a cell that is only 95 % sure", "name": "NO_UPPER_END"},
    min_patch_m2="Smallest patch (m²)",
    output=_saved("Spray map", "spray.gpkg"),
)
DELIVER = dialog(
    "deliver",
    "Deliver a spray map",
    SPRAYING,
    "spray_map terminal field_name product dose dose_unit water_l_ha language uncalibrated overwrite to pdf",
    "To overrule the map, select cells, change their 'Tank mix (l/ha)' and save. Excluded ground stays "
    "unsprayed.\nNo terminal has read these files: check the map on yours.",
    numbers=_SPRAYED,
    spray_map="Spray map, or a farm's fields",
    only={"kind": Lines, "label": "Only these fields of a farm, one on each line"},
    tramlines=_TRAMLINES,
    second_dose_unit="Unit of the second dose",
    **_DOSE,
    dose_unit="Unit of the dose",
    water_l_ha="Tank mix of a drone or another sprayer (l/ha)",
    uncalibrated="Write sprayer files without ground counts",
    **_REMEMBERED,
    round={"kind": Output, "label": "Folder for the scout's round"},
    to={"kind": Output, "label": "USB stick or folder for the terminal", "is_remembered": True},
    pdf={"kind": Output, "label": "Sheet to print", "filter": "PDF files (*.pdf)"},
)
DRAFT = dialog(
    "draft",
    "Draft labels",
    OWN_MODELS,
    "ortho tiles area method output",
    "Correct the result with QGIS's editing tools, and accept it in the Labels tab of the Phenoscout panel.",
    **_MOSAIC,
    points=_ANY_SHAPE,
    pixel_size_mm=_NO_PLACE,
    output=_saved("Labels", "labels.gpkg"),
)
DEMO = dialog("demo", "Run the demo", SIMULATED, "overwrite folder", folder=_FOLDER)
SIMULATE = dialog(
    "simulate",
    "Simulate a field",
    SIMULATED,
    "width_m length_m growth sky severity_pct overwrite folder",
    folder=_FOLDER,
    sky="Sky",
    growth="Growth, from 0 for seedlings to 1 for a closed canopy",
)

COMMANDS = (
    LEAVES,
    PLOTS,
    PHOTOS,
    SPRAY,
    DELIVER,
    DRAFT,
    DEMO,
    SIMULATE,
    dialog(
        "inspect",
        "Inspect a raster",
        MAPS,
        "raster height_m",
        raster=[{"kind": Mosaic, "label": "Mosaic or DSM"}, _ORTHO[1]],
        bands=band_pickers(),
        pixel_size_mm=_NO_PLACE,
    ),
    dialog(
        "plan",
        "Plan spot photos",
        SPRAYING,
        "field spacing_m scouting drone photo take_off_at dem exclude exclude_buffer_m "
        "overwrite output mission",
        "No drone has flown these missions: check each on the controller.",
        numbers={"photos": "Photos", "height_m": "Height above the crop (m)"},
        field="Field boundary",
        exclude={"label": "Obstacles", **_ANY_SHAPE},
        photo={"is_remembered": True, "filter": "Photos (*.jpg *.jpeg *.JPG *.tif);;All files (*)"},
        exclude_buffer_m="Distance to keep from the obstacles (m)",
        focal_length_mm=_FOCAL_LENGTH,
        mission={"kind": Output},
        take_off_at={"kind": Place},
        speed="Speed between the points (m/s)",
        image_width_px="Long side of a photo (pixels)",
        output=_saved("Photo points", "plan.gpkg", **_POINTS),
    ),
    dialog(
        "farm",
        "Keep a farm",
        SPRAYING,
        "fields id_field rate_l_ha cell_m exclude exclude_buffer_m tramlines photos farm",
        "Give a new file to start a farm, or its own file to add to it. The Farm tab of the Phenoscout panel "
        "does the weekly steps.",
        farm=_saved("Farm", "farm.gpkg", kind=LayerOutput, name="FARM"),
        id_field={"parent": "FIELDS"},
        rate_l_ha="Rate of tank mix (l/ha)",
        cell_m="Cell size (m)",
        **_EXCLUDING,
        tramlines=_TRAMLINES,
        photos={"kind": Folder},
        counts={"label": "Ground counts", **_PLACES},
        sprayed={"kind": Lines, "label": "Sprays, one on each line, as in North:2026-07-29"},
    ),
    dialog(
        "grid",
        "Lay out plots or cells",
        TRIALS,
        "corners rows columns order plot_length_m plot_width_m field cell_m direction_deg buffer_m "
        "output preview",
        "Draw the corners as four points or one four-sided polygon, from the start of the first row to its "
        "end and then on round.",
        corners={"label": "Corners of the trial", **_ANY_SHAPE},
        field="Or a field boundary",
        crs=None,
        output="Plots",
        preview=_DRAWING,
    ),
    dialog(
        "canopy",
        "Measure canopy by plot",
        TRIALS,
        "ortho plots id_field dsm dtm date output table mask preview",
        "Weeds count as cover, any yellowing as disease, and brown dead tissue as soil.",
        **_MOSAIC,
        output="Canopy",
        preview=_DRAWING,
    ),
    dialog(
        "season",
        "Follow plots through the season",
        TRIALS,
        "plots field_book scores trait best lost_as_disease until_peak output report table charts",
        "Select plots in the result to see their curves in the Phenoscout panel.",
        plots={"label": "Plot results, one for each date", "several": True},
        **_design("FIELD_BOOK"),
        trait={"kind": Field, "parent": "INPUT"},
        rises_to="Or the day on which the trait rose to this",
        falls_to="Or the day on which the trait fell to this",
        output="Season",
    ),
    dialog(
        "rank",
        "Rank varieties",
        TRIALS,
        "plots trait best field_book date transform lost_as_disease output report table",
        plots=[
            {"kind": PlotTable},
            {
                "kind": Result,
                "label": "Results of further sites",
                "name": "SITES",
                "several": True,
                "required": False,
            },
        ],
        **_design("INPUT"),
        site_column=column_of("INPUT", "site_column", "Headings of the sites and years", several=True),
        sample_column=column_of("INPUT", "sample_column", "Heading of the samples within a plot"),
        best="Which end is best",
        transform="Transformation, as arcsine for percentages",
        output={"label": "Ranking", **_POINTS},
        trait=[
            {"kind": Field, "label": "Traits", "parent": "INPUT", "required": False, "several": True},
            column_of("INPUT", "trait", "Trait")[1],
        ],
    ),
    dialog(
        "heading",
        "Find heading dates",
        RICE,
        "pictures each_subfolder counts cameras id_field regions transplanted no_flowers_until "
        "model window_px output report",
        "Save to the same file each day, and only new pictures are read. Select cameras in the result to see "
        "their curves in the Phenoscout panel.",
        pictures=[_PICTURES, _MOSAICS],
        counts={"kind": Sheet, "label": "Or a table of times and counts"},
        cameras=[
            {"label": "Cameras or plots", **_ANY_SHAPE},
            {"kind": File, "label": "Or a table of cameras", "name": "CAMERA_TABLE", "advanced": True},
        ],
        id_field={"parent": "CAMERAS"},
        **_FLOWERS,
        signal="Signal",
        no_flowers_until="Last day that is sure to have no flowers",
        time_source="Where the pictures' times come from",
        count_column=column_of("COUNTS", "count_column", "Column of the counts"),
        output={"label": "Heading dates", "required": True, **_POINTS},
        cache={"kind": Output, "filter": "Caches (*.cache)"},
    ),
    dialog(
        "explain",
        "Explain the flowers in a picture",
        RICE,
        "picture model window_px output coco",
        numbers={"detections": "Flowers found"},
        picture=[
            {"filter": "Pictures (*.jpg *.jpeg *.JPG *.png *.tif);;All files (*)", "required": False},
            {"kind": Folder, "label": "Or a folder of pictures", "name": "FOLDER", "required": False},
        ],
        **_FLOWERS,
        output={"kind": Drawings, "label": "Explanation", "required": True, "filter": PICTURE},
        coco={"kind": Output, "label": "Boxes, to correct in a labelling program", "filter": "COCO (*.json)"},
    ),
    dialog(
        "sort",
        "Sort windows to correct the model",
        RICE,
        "pictures each_subfolder regions size model window_px output",
        "Judge them in the Phenoscout panel, or move the wrong ones between the folders flower and other.",
        pictures=_PICTURES,
        **_FLOWERS,
        overwrite="Use a folder whose windows have been removed",
        output=_saved("New folder for the windows", "rice-windows", kind=Output),
    ),
    dialog(
        "train flowers",
        "Train a flower model",
        RICE,
        "examples observed each_subfolder plots id_field output",
        trains="MODEL",
        examples=[*_PATCHES, _MOSAICS],
        observed=_OBSERVED,
        output=_model("flower"),
    ),
    dialog(
        "evaluate flowers",
        "Evaluate flowers or heading dates",
        RICE,
        "source model window_px search panicles observed report charts",
        source=[
            *_PATCHES,
            {"kind": Result, "label": "Or heading dates", "name": "HEADING", "required": False, **_POINTS},
        ],
        **_FLOWERS,
        panicles={"kind": Sheet, "label": "Counted panicles"},
        observed=_OBSERVED,
        count_column=column_of("PANICLES", "count_column", "Column of the counts"),
    ),
    dialog(
        "review",
        "Review leaves",
        OWN_MODELS,
        "leaves size output page",
        "Judge them in the Review tab of the Phenoscout panel, with one key each.",
        leaves={"kind": Result, "label": "Measured leaves or photos, or an earlier review", **_POINTS},
        pictures=_MOVED,
        output=_saved("Review", "review.gpkg"),
    ),
    dialog(
        "train review",
        "Train a pixel model on a review",
        OWN_MODELS,
        "review output",
        trains="PIXEL_MODEL",
        review="Review",
        pictures=_MOVED,
        output=_model("pixel"),
    ),
    dialog(
        "export",
        "Export leaf labels as COCO",
        OWN_MODELS,
        "labels ortho areas overwrite output",
        **_LABELS,
        output=_FOLDER,
    ),
    dialog(
        "train leaves",
        "Train a leaf model",
        OWN_MODELS,
        "labels ortho areas minutes output",
        trains="LEAF_MODEL",
        **_LABELS,
        group=_GROUPING,
        minutes={"kind": Number, "label": "Minutes"},
        weights={"kind": Option, "label": "First weights: coco, imagenet or a file"},
        white="White level",
        learning_rate={"kind": Option},
        output=_model("leaf"),
    ),
    dialog(
        "train pixels",
        "Train a pixel model",
        OWN_MODELS,
        "labels ortho dsm method output",
        "Check it on a healthy plot: colour classifiers often see lesions on healthy leaves.",
        features="Features: some of bands,indices,shading,dsm",
        trains="PIXEL_MODEL",
        **_LABELS,
        group=_GROUPING,
        output=_model("pixel"),
    ),
    dialog(
        "evaluate leaves",
        "Evaluate a leaf model",
        OWN_MODELS,
        "labels ortho areas model by overlay",
        **_LABELS,
    ),
    dialog(
        "evaluate pixels",
        "Evaluate a pixel model",
        OWN_MODELS,
        "labels ortho dsm model by overlay",
        **_LABELS,
    ),
)
