"""Each parameter of a function becomes an argument or option of its command."""

import datetime
import inspect
import os
import typing
from typing import Annotated, Any, Literal

from typer import Argument, Option

from phenoscout.api.types import Geometry, item_types, union_members
from phenoscout.interface import UNITS, flags_of, unit_suffix

_REPAIRS = "When a file doesn't say"
_PANELS = {
    "Models and tuning": """resolution_mm confidence leaf_model pixel_model min_lesion_mm2 tile_px overlap_px
        composite threshold signal patience strategy size preset backbone weights white learning_rate batch
        folds""",
    "Counting leaves": "rule at_least variants min_leaf_cm2 min_leaves min_surveyed_pct",
    "Reading the labels": "ortho areas whole with_drafts attributes",
    "Speed": "engine workers scheduler",
    _REPAIRS: "crs pixel_size_mm encoding dsm_unit date_order time_source dates label",
}
"""This lists the keywords that `--help` shows under each heading. Most others come under Options."""
_COMMAND_PANELS = {
    "leaves": {"Sampling": "sample plots cell_m direction_deg seed"},
    "plots": {"Counting leaves": "sample seed"},
    "grid": {
        "Trial plots": "corners rows columns order crs plot_length_m plot_width_m buffer_ends_m "
        "buffer_sides_m block_size",
        "Square cells": "field cell_m direction_deg",
    },
    "spray": {
        "From any layer or raster": "value spray_if bands",
        "Several rates": "rates dose label_range",
        "Exports": "preview table",
        "Deciding": "threshold treatment treated crop upper_end buffer_m min_patch_m2 unknown",
    },
    "farm": {
        "Setting up": "fields id_field rate_l_ha cell_m exclude exclude_buffer_m tramlines crop threshold",
        "Models and tuning": "sample",
    },
    "deliver": {
        "For the task and the sheet": "customer farm field_name operator adviser product dose dose_unit "
        "label_range language",
        "A second product in the tank": "second_product second_dose second_dose_unit second_label_range",
        "On the printed map": "ortho bands tramlines",
    },
    "plan": {
        "The mission": "drone mission take_off_at dem obstacle_height_m fly_low battery_minutes crop speed",
        "The camera": "photo focal_length_mm image_width_px pixel_size_mm",
        _REPAIRS: "dem_unit",
    },
    "photos": {"When a file doesn't say": "places focal_length_mm dem_unit"},
    "simulate": {"Options": "resolution_mm"},
}
"""These headings belong to one command, and take precedence over `_PANELS`."""
_NOT_ONLY_PATHS = {
    "corners": "POINTS|LAYER",
    "take_off_at": "LAT,LON|LAYER",
    "threshold": "PCT|STEPS|FILE",
    "weights": "coco|imagenet|FILE",
}
"""These keywords take a path or something else, and `--help` gives their values these names."""
_REPEATED_TEXTS = ("exclude_layer", "exclude_crs", "sprayed", "only", "trait", "site_column")
"""These keywords take text. Where they take a list too, their flags may be given more than once."""
_VALUE_NAMES = {
    "crs": "CODE",
    "layer": "NAME",
    "column": "NAME",
    "bands": "LIST",
    "round": "FOLDER",
    "mission": "FOLDER",
    "photos": "FOLDER",
    "sprayed": "FIELD:DAY",
    "only": "FIELD",
    "charts": "FOLDER",
    "checks": "LIST",
    "to": "FOLDER",
}
"""This maps the last word of a keyword to the name that `--help` gives its value."""


def is_argument(parameter: inspect.Parameter) -> bool:
    """Tell whether a parameter is given by its position on the command line, and not by a flag."""
    return parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.name != "output"


def as_option(command: str, parameter: inspect.Parameter, help_text: str) -> inspect.Parameter:
    """Return the parameter as Typer wants it, with flags, help and a type that a command line can give."""
    keyword = parameter.name
    kind, value_name = _command_line_type(parameter)
    if type(None) in union_members(parameter.annotation):
        kind = kind | None
    if is_argument(parameter):
        info = Argument(help=help_text, metavar=keyword.upper())
    else:
        flags = flags_of(keyword)
        if kind == bool | None:
            # Such a switch may be taken over from an earlier run, so there is a way to turn it off.
            flags = [f"{flag}/--no-{flag.removeprefix('--')}" for flag in flags]
        info = Option(*flags, help=help_text, metavar=value_name, rich_help_panel=_panel(command, keyword))
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, info])


def _command_line_type(parameter: inspect.Parameter) -> tuple[Any, str | None]:
    """Return a parameter's type on the command line, and what `--help` calls its value."""
    keyword = parameter.name
    kinds = union_members(parameter.annotation)
    is_list = bool(item_types(parameter.annotation))
    value_name = _VALUE_NAMES.get(keyword.rpartition("_")[2])
    if keyword.endswith("_to"):
        value_name = "VALUE"
    elif suffix := unit_suffix(keyword):
        value_name = UNITS[suffix].value_name
    if os.PathLike[str] in kinds:
        if keyword in _NOT_ONLY_PATHS:
            return str, _NOT_ONLY_PATHS[keyword]
        value_name = value_name or ("LAYER" if Geometry in kinds else "PATH")
        return (list[str] if is_list else str), value_name
    if datetime.date in kinds:
        return str, "YYYY-MM-DD"
    if typing.get_origin(kinds[0]) is Literal:
        return (list[str] if is_list else kinds[0]), "|".join(typing.get_args(kinds[0]))
    if str in kinds:
        return (list[str] if is_list and keyword in _REPEATED_TEXTS else str), value_name or "TEXT"
    return kinds[0], value_name or "N"


def _panel(command: str, keyword: str) -> str | None:
    """Return the heading under which `--help` shows a keyword, or None for Options."""
    for panels in (_COMMAND_PANELS.get(command, {}), _PANELS):
        for heading, keywords in panels.items():
            if keyword in keywords.split():
                return heading
    return _REPAIRS if keyword.endswith(("_layer", "_crs", "_column")) else None
