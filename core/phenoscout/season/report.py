"""The season's report is one HTML file that needs no other."""

from collections.abc import Mapping
from pathlib import Path

from phenoscout.drawing import plain_text
from phenoscout.pages import embedded, write_page
from phenoscout.season import figures
from phenoscout.season.field_book import Design
from phenoscout.season.results import Season


@plain_text()
def write_report(path: Path, season: Season, design: Design, flagged: Mapping[str, int]) -> None:
    """Write the report, with maps, curves, the ranking and the agreement with experts."""
    drawings = (
        figures.maps,
        figures.curves,
        figures.incidence_variants,
        figures.ranking,
        figures.against_experts,
    )
    write_page(
        path,
        "season/report.html",
        season=season,
        settings=season.settings,
        design=design,
        flagged=flagged,
        pictures={draw.__name__: embedded(draw(season)) for draw in drawings},
        loess=len(season.days) >= figures.LOESS_DATES,
    )
