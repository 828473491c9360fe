"""A dialog's fields are derived from the parameters of the core's command, as the build describes them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from .core_link import PLUGIN
from .layer_options import ROLES, Band, Bands, Features, Field, Raster, Rasters, Result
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

Widget = dict[str, Any]
"""A widget holds the arguments of an `Option`, and its class as `kind`."""

MODELS = "Models (*.safetensors)"
PICTURE = "PNG pictures (*.png)"
_HTML = "HTML files (*.html)"
_KINDS: dict[str, Widget] = {
    "switch": {"kind": Switch},
    "choice": {"kind": Choice},
    "integer": {"kind": Number, "whole": True},
    "number": {"kind": Number},
    "day": {"kind": Day},
    "crs": {"kind": Crs},
    "raster": {"kind": Raster},
    "rasters": {"kind": Rasters},
    "layer": {"kind": Features},
    "result": {"kind": Result},
    "file": {"kind": File},
    "text": {"kind": Option},
}
_FLAG_WORDS = {"calibrate": "the counts", "dem": "the terrain model", "ortho": "the mosaic"}
_BY_KEYWORD: dict[str, Widget] = {
    "output": {"kind": LayerOutput},
    "table": {
        "kind": Output,
        "label": "Table",
        "filter": "Excel (*.xlsx);;CSV (*.csv);;GeoParquet (*.parquet)",
    },
    "report": {"kind": Output, "label": "Report", "filter": _HTML},
    "page": {"kind": Output, "label": "Web page, to judge without QGIS", "filter": _HTML},
    "charts": {"kind": Output, "label": "Folder for the charts"},
    "preview": {"kind": Output, "label": "Picture", "filter": PICTURE},
    "overlay": {"kind": Output, "label": "Picture of hits and misses", "filter": PICTURE},
    "curves": {"kind": Output, "label": "Chart of the training", "filter": PICTURE},
    "mask": {"kind": RasterOutput, "label": "Plant mask"},
    "overwrite": {"kind": Replace, "label": "Replace files of the same names in the folder"},
    "leaf_model": {"label": "Leaf model", "filter": MODELS, "is_remembered": True},
    "pixel_model": {"label": "Pixel model", "filter": MODELS, "is_remembered": True},
    "model": {"filter": MODELS},
    "start": {"filter": MODELS},
    "crop": {"filter": "Crops (*.toml)"},
    "id_field": {"kind": Field},
    "review": {"kind": Result},
    "date_order": {"label": "Order in dates such as 03/04/2026"},
    "dsm": {"label": "Surface model (DSM)"},
    "encoding": {"label": "Values: reflectance (linear) or photo (gamma)"},
    "engine": {"label": "Engine"},
    "seed": {"label": "Seed"},
    "at_least": {"label": "Least number of lesions, or % severity, of a diseased leaf"},
    "rule": {"label": "What makes a leaf diseased"},
    "min_leaf_cm2": {"label": "Smallest leaf to count (cm²)"},
    "min_leaves": {"label": "Fewest leaves for a plot or cell to be known"},
    "min_surveyed_pct": {"label": "Least surveyed share (%)"},
    "composite": {"label": "Three bands to see as red, green and blue"},
    "method": {"label": "Method"},
    "checks": {"label": "Standard varieties, parted by commas"},
    "preset": {"label": "Preset"},
}
"""These keywords mean the same in every command, and their types don't say enough."""


@cache
def core_commands() -> dict[str, dict[str, Any]]:
    """Return each command's `summary` and `parameters`, which the build takes from the core's functions."""
    return dict(json.loads((PLUGIN / "commands.json").read_text(encoding="utf-8")))


def options_of(command: str, shown: str, differences: Mapping[str, Any]) -> list[Option]:
    """Return the options of a command: the `shown` keywords in that order, and the rest under Advanced.

    A difference is a label, a `Widget`'s changes, a list of those for several widgets, or None for none.
    """
    parameters = {own["keyword"]: own for own in core_commands()[command]["parameters"]}
    first = shown.split()
    if unknown := {*first, *differences} - parameters.keys():
        raise KeyError(f"{command} has no {sorted(unknown)}")
    options: list[Option] = []
    for keyword in dict.fromkeys([*first, *parameters]):
        derived = _derived(parameters[keyword]) | {"advanced": keyword not in first}
        given = differences.get(keyword, {})
        for changes in given if isinstance(given, list) else [given] * (given is not None):
            options.append(_option(derived | ({"label": changes} if isinstance(changes, str) else changes)))
    # A layer's picker stands for its name and its CRS, and QGIS itself asks before it replaces a file.
    covered = {flag for option in options for flag in option.flags[1:]} | {"--dry-run"}
    if not any(option.is_folder_output and option.name != "CHARTS" for option in options):
        covered.add("--overwrite")
    return [option for option in options if option.flag not in covered]


def band_pickers() -> list[Widget]:
    """Return the widgets for all the ways to say which band of the input is which."""
    needed = "Needed only if the file has more than three bands and doesn't name them."
    pickers = [
        {"kind": Band, "label": f"{label} band", "name": role.upper(), "help": needed}
        for role, label in ROLES.items()
    ]
    return [*pickers, {"kind": Bands, "label": "Or a band preset or list"}]


def column_of(parent: str, keyword: str, label: str, *, several: bool = False) -> list[Widget]:
    """Return a list of the columns of `parent`, and a line for one that QGIS doesn't find there."""
    typed = {
        "label": f"{label}, if it isn't in that list",
        "name": f"{keyword.upper()}_TYPED",
        "advanced": True,
    }
    return [
        {"kind": Field, "label": label, "parent": parent, "several": several},
        typed | {"required": False},
    ]


def _derived(parameter: Mapping[str, Any]) -> Widget:
    own = {name: parameter[name] for name in ("flag", "default", "required", "help", "choices")}
    own["label"] = _label(parameter["help"], parameter["unit"])
    return own | _KINDS[parameter["kind"]] | _BY_KEYWORD.get(parameter["keyword"], {})


def _label(help_text: str, unit: str) -> str:
    """Return the first clause of a parameter's help without its article, and then its unit."""
    clause = re.split(r"[.,:;](?: |$)", help_text)[0]
    words = re.sub(r"^(The|An?) ", "", clause)
    words = re.sub(r"--([a-z]+)", lambda flag: _FLAG_WORDS.get(flag[1], f"the {flag[1]}"), words)
    return words[:1].upper() + words[1:] + (f" ({unit})" if unit else "")


def _option(widget: Widget) -> Option:
    """Create an option. What was derived for another kind of widget is left out."""
    kind = widget["kind"]
    return kind(**{name: value for name, value in widget.items() if name in kind.__dataclass_fields__})  # type: ignore[no-any-return]
