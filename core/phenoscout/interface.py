"""This module says how a function becomes a command: its name, its flags and their help.

A function's docstring is the one source of the help in Python, on the command line and in QGIS.
"""

import inspect
import re
from collections.abc import Mapping
from typing import NamedTuple

COMMANDS = {
    "demo": "run_demo",
    "plan": "plan_flight",
    "farm": "keep_farm",
    "photos": "measure_photos",
    "inspect": "inspect_raster",
    "leaves": "measure_leaves",
    "review": "review_leaves",
    "grid": "lay_out_grid",
    "plots": "summarise_plots",
    "canopy": "measure_canopy",
    "season": "follow_season",
    "rank": "rank_varieties",
    "spray": "prescribe_spray",
    "deliver": "deliver_map",
    "heading": "estimate_heading",
    "explain": "explain_picture",
    "sort": "sort_windows",
    "draft": "draft_labels",
    "export": "export_labels",
    "simulate": "simulate_field",
    "train leaves": "train_leaves",
    "train pixels": "train_pixels",
    "train review": "train_on_review",
    "train flowers": "train_flowers",
    "evaluate leaves": "evaluate_leaves",
    "evaluate pixels": "evaluate_pixels",
    "evaluate flowers": "evaluate_flowers",
}
"""This maps each command to the function of `phenoscout` that it calls."""


class Unit(NamedTuple):
    """A unit has the name that `--help` gives a value, and the symbol that a dialog shows."""

    value_name: str
    symbol: str


UNITS = {
    "_per_m2": Unit("PER_M2", ""),
    "_l_ha": Unit("L_PER_HA", "l/ha"),
    "_mm2": Unit("MM2", "mm²"),
    "_cm2": Unit("CM2", "cm²"),
    "_m2": Unit("M2", "m²"),
    "_mm": Unit("MM", "mm"),
    "_m": Unit("METRES", "m"),
    "_px": Unit("PX", "pixels"),
    "_pct": Unit("PCT", "%"),
    "_deg": Unit("DEGREES", "degrees"),
    "_field": Unit("FIELD", ""),
}
"""A keyword ends in its unit, which its flag leaves out."""
RASTER_KEYWORDS = ("ortho", "raster", "dsm", "dtm", "dem", "pictures")
"""These keywords take rasters, each by its path or its URL."""
KEYWORD_MENTION = re.compile(r"`(?P<keyword>[a-z][a-z0-9_]*)(?:=(?P<value>[^`]+))?`")
_FLAG_ALIASES = {
    "output": ["-o"],
    "cameras": ["--plots"],
    "cameras_layer": ["--plots-layer"],
    "cameras_crs": ["--plots-crs"],
}


def unit_suffix(keyword: str) -> str:
    """Return the ending of a keyword that names its unit, or an empty string."""
    return next((suffix for suffix in UNITS if keyword.endswith(suffix)), "")


def flag_of(keyword: str) -> str:
    """Return the flag that stands for a keyword, such as `--min-lesion` for `min_lesion_mm2`."""
    return "--" + keyword.removesuffix(unit_suffix(keyword)).replace("_", "-")


def flags_of(keyword: str) -> list[str]:
    """Return the flag of a keyword, followed by its aliases."""
    return [flag_of(keyword), *_FLAG_ALIASES.get(keyword, ())]


def with_flags(message: str) -> str:
    """Reword a message for the command line, so that `cell_m=6` becomes --cell 6."""

    def flag(mention: re.Match[str]) -> str:
        value = (mention["value"] or "True").strip("'")
        return flag_of(mention["keyword"]) + ("" if value == "True" else f" {value}")

    return KEYWORD_MENTION.sub(flag, message)


def summary_of(docstring: str | None) -> str:
    """Return the first paragraph of a docstring, on one line."""
    return " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())


def parameter_help(docstring: str | None) -> dict[str, str]:
    """Return the text of each parameter in the section `Args` of a docstring."""
    after_heading = inspect.cleandoc(docstring or "").partition("\nArgs:")[2]
    section = after_heading.partition("\n\n")[0]
    _, *parts = re.split(r"\n    (\w+): ", section)
    return {keyword: " ".join(text.split()) for keyword, text in zip(parts[::2], parts[1::2], strict=True)}


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Replace each `keyword` in a text with its entry in `names`, such as its flag."""
    return re.sub(r"`(\w+)`", lambda match: names.get(match[1], match[0]), text)
