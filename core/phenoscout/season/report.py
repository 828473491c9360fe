"""The season as one HTML file that needs no other."""

import base64
import io
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from phenoscout.drawing import plain_text
from phenoscout.season import figures
from phenoscout.season.field_book import Design
from phenoscout.season.results import Season


@plain_text()
def write_report(path: Path, season: Season, design: Design, flagged: Mapping[str, int]) -> None:
    """Maps, curves, the ranking and the agreement with experts."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("phenoscout.season", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["number"] = _number
    drawings = (
        figures.maps,
        figures.curves,
        figures.incidence_variants,
        figures.ranking,
        figures.against_experts,
    )
    page = templates.get_template("report.html").render(
        season=season,
        settings=season.settings,
        design=design,
        flagged=flagged,
        pictures={draw.__name__: _embedded(draw(season)) for draw in drawings},
        loess=len(season.days) >= figures.LOESS_DATES,
        version=version("phenoscout"),
    )
    path.write_text(page, encoding="utf-8")


def _embedded(figure: Figure | None) -> str | None:
    if figure is None:
        return None
    figure.savefig(picture := io.BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _number(value: float | None, digits: int = 1) -> str:
    return "\N{EN DASH}" if value is None or value != value else f"{value:,.{digits}f}"
