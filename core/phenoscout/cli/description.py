"""The commands are described as plain data, from which the plugin derives its dialogs."""

import datetime
import inspect
import os
import typing
from typing import Any, Literal

import phenoscout
from phenoscout.api.types import DataFrame, GeoDataFrame, Geometry, item_types, union_members
from phenoscout.cli.options import is_argument
from phenoscout.interface import (
    COMMANDS,
    RASTER_KEYWORDS,
    UNITS,
    flag_of,
    parameter_help,
    renamed,
    summary_of,
    unit_suffix,
)

_KINDS: dict[Any, str] = {
    bool: "switch",
    Geometry: "layer",
    DataFrame: "file",
    GeoDataFrame: "result",
    os.PathLike[str]: "file",
    datetime.date: "day",
    str: "text",
    int: "integer",
    float: "number",
}
"""A parameter is of the kind of the first of these types that it takes."""


def describe_commands() -> dict[str, dict[str, Any]]:
    """Return each command's summary, and its parameters in order."""
    commands = {}
    for name, function in COMMANDS.items():
        job = getattr(phenoscout, function)
        parameters = [own for own in inspect.signature(job).parameters.values() if own.name != "progress"]
        flags = {own.name: flag_of(own.name) for own in parameters}
        texts = parameter_help(job.__doc__)
        described = [_described(own, renamed(texts[own.name], flags)) for own in parameters]
        commands[name] = {"summary": summary_of(job.__doc__), "parameters": described}
    return commands


def _described(parameter: inspect.Parameter, help_text: str) -> dict[str, Any]:
    keyword = parameter.name
    types = union_members(parameter.annotation)
    choices = [word for own in types if typing.get_origin(own) is Literal for word in typing.get_args(own)]
    if choices:
        kind = "choice"
    elif keyword.endswith("crs"):
        kind = "crs"
    elif keyword in RASTER_KEYWORDS:
        kind = "rasters" if item_types(parameter.annotation) else "raster"
    else:
        kind = next(kind for own, kind in _KINDS.items() if own in types)
    has_default = parameter.default is not parameter.empty
    return {
        "keyword": keyword,
        "flag": "" if is_argument(parameter) else flag_of(keyword),
        "kind": kind,
        "choices": choices,
        "default": parameter.default if isinstance(parameter.default, str | int | float) else None,
        "required": not has_default and type(None) not in types,
        "unit": UNITS[suffix].symbol if (suffix := unit_suffix(keyword)) else "",
        "help": help_text,
    }
