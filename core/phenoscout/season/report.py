"""The season's charts are drawn, and saved for print or into one HTML report that needs no other file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from phenoscout.charts import save_charts
from phenoscout.drawing import plain_text
from phenoscout.outputs import StrPath
from phenoscout.pages import embedded, write_page
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.ranking import figures as of_the_model
from phenoscout.ranking.field_book import Book
from phenoscout.ranking.report import page_values
from phenoscout.season import figures, smoothing
from phenoscout.season.gallery import plot_gallery
from phenoscout.season.progress_curves import series
from phenoscout.season.results import Season
from phenoscout.vector.aliases import label_of

_DRAWINGS = {
    "maps": figures.maps,
    "curves": figures.curves,
    "varieties": figures.variety_panels,
    "incidence-variants": figures.incidence_variants,
    "against-experts": figures.against_experts,
}
CHARTS = (*_DRAWINGS, *of_the_model.CHARTS)


def present(
    season: Season,
    book: Book,
    flagged: Mapping[str, int],
    drafts: dict[Path, Path],
    *,
    report: StrPath | None,
    charts: StrPath | None,
    progress: ProgressCallback,
) -> None:
    """Write the `report` and the `charts`, of those that are wanted, to their drafts."""
    progress(Progress("Drawing the charts", 0, 1))
    names = {str(curve[name]) for curve in season.curves for name in ("plot_id", "variety", "treatment")}
    with plain_text(*names):
        drawn = {name: draw(season) for name, draw in _DRAWINGS.items()} | dict.fromkeys(of_the_model.CHARTS)
        if season.analysis:
            shapes = np.array([plot.shape for plot in season.flights.plots.values()])
            label = figures.area_label(season)
            drawn |= of_the_model.charts_of(season.trial, season.analysis, label, shapes, season.flights.crs)
        save_charts(drafts, charts, drawn)
        if not report:
            return
        trait = season.settings.trait
        write_page(
            drafts[Path(report)],
            "season/report.html",
            season=season,
            model=page_values(season.analysis) if season.analysis else None,
            settings=season.settings,
            book=book,
            flagged=flagged,
            pictures={name: embedded(figure) for name, figure in drawn.items()},
            gallery=plot_gallery(season, progress),
            values={plot.id: series(plot, season.days, trait) for plot in season.flights.plots.values()},
            label=label_of(trait),
            loess=len(season.days) >= smoothing.LOESS_DATES,
        )
