"""Writes HTML reports that need no other file, and in which users' text is escaped."""

import base64
import io
import string
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

_FLAG_WORDS = {
    "falls": "the curve falls",
    "lost_canopy": "lost its canopy",
    "unrankable": "keeps its variety from being ranked",
    "missing_dates": "lacks a date",
    "flagged_dates": "has a doubtful date",
    "mixed_methods": "not measured alike",
    "missing_plots": "lacks plots",
    "missing_sites": "lacks a site",
    "missing_treatments": "lacks a treatment",
    "all_day": "detections all day",
    "too_long": "lasts too long",
    "moved": "the camera moved",
    "too_coarse": "too coarse to show flowers",
    "unfamiliar": "unlike what the model knows",
    "no_midday": "few pictures at midday",
}
"""A page words these flags so. The others read well enough with spaces."""


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill in a template, which is named by its path in the package, and write the page."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("phenoscout", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["number"] = _number
    templates.filters["flag_words"] = _flag_words
    templates.filters["runs"] = _runs
    templates.filters["figures"] = significant
    page = templates.get_template(template).render(version=version("phenoscout"), **values)
    path.write_text(page, encoding="utf-8")


def embedded(figure: Figure | None, kind: str = "png") -> str | None:
    """Return a figure as a data URI, or None if there is no figure."""
    if figure is None:
        return None
    picture = io.BytesIO()
    metadata = {"Software": None} if kind == "png" else None
    figure.savefig(picture, format=kind, dpi=130, metadata=metadata)
    return f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"


def embedded_photo(pixels: NDArray[Any]) -> str:
    """Return RGB pixels as the data URI of a JPEG."""
    picture = io.BytesIO()
    Image.fromarray(pixels).save(picture, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(picture.getvalue()).decode()}"


def significant(value: float) -> str:
    """Format a number with three significant digits, or with all those before its decimal point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _flag_words(flags: str | None) -> str:
    return "; ".join(_FLAG_WORDS.get(flag, flag.replace("_", " ")) for flag in (flags or "").split(","))


def _runs(letters: str | None) -> str:
    """Shorten each run of four letters or more to its first and its last, with a dash between."""
    marked = "".join(letter if letter in (letters or "") else " " for letter in string.ascii_letters)
    return " ".join(run if len(run) < 4 else f"{run[0]}\N{EN DASH}{run[-1]}" for run in marked.split())


def _number(value: float | None, digits: int = 1) -> str:
    """Format a number for a page, with a dash for None or NaN."""
    return "\N{EN DASH}" if value is None or value != value else f"{value:,.{digits}f}"
