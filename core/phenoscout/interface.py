"""How a function becomes a command: its name, its flags and their help.

A function's docstring is the one source of the help in Python, on the command line and in QGIS.
The plugin's build reads this file by itself, so it imports only from the standard library.
"""

import inspect
import re
from collections.abc import Mapping

COMMANDS = {
    "demo": "run_demo",
    "inspect": "inspect_raster",
    "leaves": "measure_leaves",
    "grid": "lay_out_grid",
    "plots": "summarise_plots",
    "canopy": "measure_canopy",
    "season": "follow_season",
    "spray": "prescribe_spray",
    "heading": "estimate_heading",
    "explain": "explain_picture",
    "draft": "draft_labels",
    "export": "export_labels",
    "simulate": "simulate_field",
    "train leaves": "train_leaves",
    "train pixels": "train_pixels",
    "train flowers": "train_flowers",
    "evaluate leaves": "evaluate_leaves",
    "evaluate pixels": "evaluate_pixels",
    "evaluate flowers": "evaluate_flowers",
}
"""Each command, with the function of `phenoscout` that it calls."""

UNITS = {
    "_per_m2": "PER_M2",
    "_l_ha": "L_PER_HA",
    "_mm2": "MM2",
    "_cm2": "CM2",
    "_m2": "M2",
    "_mm": "MM",
    "_m": "METRES",
    "_px": "PX",
    "_pct": "PCT",
    "_deg": "DEGREES",
    "_field": "FIELD",
}
"""A keyword ends in its unit. Its flag doesn't, and shows the unit as the name of its value."""
_OTHER_FLAGS = {
    "output": ["-o"],
    "cameras": ["--plots"],
    "cameras_layer": ["--plots-layer"],
    "cameras_crs": ["--plots-crs"],
}


def unit_suffix(keyword: str) -> str:
    """The ending of a keyword that names its unit, or nothing."""
    return next((suffix for suffix in UNITS if keyword.endswith(suffix)), "")


def flag_of(keyword: str) -> str:
    """The flag that stands for a keyword, such as `--min-lesion` for `min_lesion_mm2`."""
    return "--" + keyword.removesuffix(unit_suffix(keyword)).replace("_", "-")


def flags_of(keyword: str) -> list[str]:
    """The flag of a keyword, and then any others that mean the same."""
    return [flag_of(keyword), *_OTHER_FLAGS.get(keyword, ())]


def summary_of(docstring: str | None) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())


def parameter_help(docstring: str | None) -> dict[str, str]:
    """The text of each parameter in the section `Args` of a docstring."""
    section = inspect.cleandoc(docstring or "").partition("\nArgs:")[2].partition("\n\n")[0]
    _, *parts = re.split(r"\n    (\w+): ", section)
    return {keyword: " ".join(text.split()) for keyword, text in zip(parts[::2], parts[1::2], strict=True)}


def renamed(text: str, names: Mapping[str, str]) -> str:
    """A text in which each `keyword` has the name that it goes by elsewhere, such as its flag."""
    return re.sub(r"`(\w+)`", lambda match: names.get(match[1], match[0]), text)
