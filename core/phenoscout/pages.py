"""Writes HTML reports that need no other file, and in which users' text is escaped."""

import base64
import io
from importlib.metadata import version
from pathlib import Path

import jinja2
from matplotlib.figure import Figure


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill in a template, which is named by its path in the package, and write the page."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("phenoscout", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["number"] = _number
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


def _number(value: float | None, digits: int = 1) -> str:
    """Format a number for a page, with a dash for None or NaN."""
    return "\N{EN DASH}" if value is None or value != value else f"{value:,.{digits}f}"
