"""The season job turns the plot results of several dates into curves, a ranking and a report."""

import datetime
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

from phenoscout.api.public import public
from phenoscout.api.types import ResultInput, TableInput
from phenoscout.charts import chart_paths
from phenoscout.crops import canopy_loss
from phenoscout.errors import (
    AmbiguousInputWarning,
    DesignWarning,
    FlaggedPlotWarning,
    SeasonWarning,
    SettingError,
    listed,
    require_choice,
    require_range,
    warn,
)
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.ranking.analysis import Statistics
from phenoscout.ranking.book_formats import HEADINGS
from phenoscout.ranking.field_book import PLACES, completed, read_book, read_design
from phenoscout.ranking.trial import Best
from phenoscout.season.damage import add_damage
from phenoscout.season.experts import AGREEMENT, ScoreScale, read_scores
from phenoscout.season.flights import read_flights
from phenoscout.season.report import CHARTS, present
from phenoscout.season.results import RANKING, TABLE_NAMES, Season
from phenoscout.season.settings import SeasonSettings
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.records import describe_file
from phenoscout.vector.schema import stored
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.tables import DateOrder


@dataclass(frozen=True)
class SeasonSummary:
    """This summary holds the main results of a season.

    `ranking` and `agreement` have the rows of those layers. `flagged` counts the plots under each flag.
    """

    output: Path
    report: Path | None
    plots: int
    dates: list[datetime.date]
    trait: str
    flagged: dict[str, int]
    ranking: list[dict[str, Any]]
    agreement: list[dict[str, Any]]
    columns: dict[str, str | None]
    unmatched_rows: list[str]
    unmatched_plots: list[str]
    limits: list[str]
    statistics: Statistics | None = None
    """These are of the model behind the adjusted means, if one could be fitted."""
    best: str = "low"


@public
def follow_season(
    plots: ResultInput | Sequence[ResultInput],
    output: StrPath,
    *,
    field_book: TableInput | None = None,
    scores: TableInput | None = None,
    report: StrPath | None = None,
    table: StrPath | None = None,
    charts: StrPath | None = None,
    trait: str = SeasonSettings.trait,
    best: Best | None = None,
    threshold_pct: float = SeasonSettings.threshold_pct,
    rises_to: float | None = None,
    falls_to: float | None = None,
    until_peak: bool = SeasonSettings.until_peak,
    lost_as_disease: bool = SeasonSettings.lost_as_disease,
    checks: str | Sequence[str] | None = None,
    score_scale: ScoreScale | None = None,
    allow_mixed: bool = False,
    id_column: str | None = None,
    variety_column: str | None = None,
    treatment_column: str | None = None,
    rep_column: str | None = None,
    block_column: str | None = None,
    row_column: str | None = None,
    column_column: str | None = None,
    date_order: DateOrder | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> SeasonSummary:
    """Follow the plots through several dates, and rank varieties and treatments.

    It writes the layers `observations`, `season`, `ranking` and `agreement`.

    Args:
        plots: The plots that were summarised, or whose canopy was measured, with one result for each date.
        output: The GeoPackage to write.
        field_book: A table with each plot's variety, treatment and block.
        scores: A table with experts' severity or incidence, by plot and date.
        report: Also write a report to this HTML file.
        table: Also write the result to this CSV, xlsx or GeoParquet file.
        charts: Also write each chart into this folder, as SVG and PDF.
        trait: The trait whose curve is ranked.
        best: Whether a high or a low area under the curve is best. The default is low.
        threshold_pct: Give the date on which incidence reached this.
        rises_to: Instead, give the date on which the trait rose to this value.
        falls_to: Instead, give the date on which the trait fell to this value, as cover does at maturity.
        until_peak: Rank with each curve held at its peak.
        lost_as_disease: Take lost canopy for disease: a plot without any is 100 % diseased, and so is damage.
        checks: The standard varieties, with commas between, unless a column marks them.
        score_scale: The scale of the experts' severity. The default is percent.
        allow_mixed: Accept dates that were measured with different models or settings.
        id_column: The heading of the column that names the plots.
        variety_column: The heading of the column that names the varieties.
        treatment_column: The heading of the column that names the treatments.
        rep_column: The heading of the column that names the complete replicates.
        block_column: The heading of the column that names the blocks.
        row_column: The heading of the column that gives each plot's row in the field.
        column_column: The heading of the column that gives each plot's column in the field.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> dates = ["2026-06-30/plots.gpkg", "2026-07-14/plots.gpkg", "plots.gpkg"]
        >>> season = phenoscout.follow_season(dates, "mine.gpkg")
        >>> len(season.dates), season.trait
        (3, 'ds_cover_pct')
    """
    paths = as_paths(plots)
    tables = table_paths(table, TABLE_NAMES)
    require_range("`threshold_pct`", threshold_pct, 0.01, 100)
    require_suffix(Path(output), ".gpkg")
    if report:
        require_suffix(Path(report), ".html", ".htm")
    require_choice("`best`", best or "low", get_args(Best))
    require_choice("`score_scale`", score_scale or "percent", get_args(ScoreScale))
    for option, level in (("`rises_to`", rises_to), ("`falls_to`", falls_to)):
        require_range(option, level or 0, -1e9, 1e9)
    if rises_to is not None and falls_to is not None:
        raise SettingError("Give `rises_to` or `falls_to`, not both.")
    if lost_as_disease:
        canopy_loss.require_countable(trait)
    settings = SeasonSettings(
        trait=trait,
        threshold_pct=threshold_pct,
        until_peak=until_peak,
        best=best or SeasonSettings.best,
        lost_as_disease=lost_as_disease,
        rises_to=rises_to,
        falls_to=falls_to,
    )
    headings = (variety_column, treatment_column, rep_column, block_column, row_column, column_column)
    named = dict(zip(HEADINGS, headings, strict=True))
    outputs = [Path(output), *as_paths(report), *tables, *chart_paths(charts, CHARTS)]
    inputs = [*paths, *as_paths(field_book), *as_paths(scores)]
    with staged(outputs, inputs=inputs, overwrite=overwrite) as drafts:
        flights = read_flights(paths, allow_mixed, progress)
        add_damage(flights)
        require_choice("`trait`", trait, (name for name, kind in flights.measures.items() if kind == "float"))
        own = flights.as_table()
        book = read_book(
            Path(field_book) if field_book else None, own, flights.id_field, id_column, date_order
        )
        book = completed(book, own, PLACES, named)
        design = read_design(book, named, checks)
        if field_book and "variety" not in design.ranked_levels:
            warn(
                f"There is no ranking: name the varieties among {listed(book.table.columns)} "
                "with `variety_column`.",
                AmbiguousInputWarning,
            )
        experts = read_scores(Path(scores), flights, id_column, date_order, score_scale) if scores else {}
        progress(Progress("Ranking", 0, 1))
        season = Season(flights, book, design, experts, settings)
        flagged = Counter(
            flag for curve in season.curves for flag in (curve["flags"] or "").split(",") if flag
        )
        _warn_of_curves(season, flagged)
        _warn_of_ranking(season, is_best_given=bool(best))
        statistics = season.analysis.statistics if season.analysis else None

        sheets = season.sheets()
        package = GeoPackage(drafts[Path(output)], flights.crs, [layer for layer, _ in sheets])
        for layer, rows in sheets:
            package.append(layer, rows)
        package.record("season", {
            "inputs": [describe_file(path) for path in inputs],
            "settings": asdict(settings),
            "named_columns": {factor: column for factor, column in named.items() if column},
            "checks": design.checks,
            "statistics": statistics and asdict(statistics),
            "mixed_methods": flights.mixed,
            "limits": season.limits,
        })  # fmt: skip
        write_tables([drafts[path] for path in tables], sheets, flights.crs, season.number_fields)
        if report or charts:
            present(season, book, flagged, drafts, report=report, charts=charts, progress=progress)
    ranking, agreement = (
        [{name: stored(row[name], kind) for name, kind in layer.fields.items()} for row in rows]
        for layer, rows in ((RANKING, season.ranking), (AGREEMENT, season.agreement))
    )
    return SeasonSummary(
        output=Path(output),
        report=Path(report) if report else None,
        plots=len(flights.plots),
        dates=season.days,
        trait=trait,
        flagged=dict(flagged),
        ranking=ranking,
        agreement=agreement,
        columns=season.columns,
        unmatched_rows=book.unmatched_rows,
        unmatched_plots=book.unmatched_plots,
        limits=season.limits,
        statistics=statistics,
        best=settings.best,
    )


def _warn_of_curves(season: Season, flagged: Counter[str]) -> None:
    """Warn of a season with one date, of plots with no AUDPC, and of disease curves that fall."""
    if len(season.days) < 2:
        warn("One date makes no curve, so there is no area under it and no ranking.", SeasonWarning)
    elif lacking := sum(math.isnan(c["audpc"]) and not c["lost_date"] for c in season.curves):
        warn(
            f"Plots with no {season.settings.trait} on the first or last date, and so no audpc: {lacking}. "
            "Leave out a date on which they had no plants, or choose another `trait`.",
            FlaggedPlotWarning,
        )
    if flagged["falls"] and not season.settings.until_peak:
        warn(
            f"Curves that fall: {flagged['falls']}. If new leaves hide dead ones, the sickest plots "
            "look better than they are: rank with `until_peak=True`, or by `trait='damage_pct'`.",
            FlaggedPlotWarning,
        )


def _warn_of_ranking(season: Season, *, is_best_given: bool) -> None:
    """Warn of plots that lost their canopy, of a ranking that may be upside down, and of a weak design."""
    settings = season.settings
    if lost := [curve for curve in season.curves if canopy_loss.UNRANKABLE in (curve["flags"] or "")]:
        cure = "Leave out the dates after ripening"
        if settings.is_disease and settings.trait.endswith("_pct"):
            cure += ", or if disease killed them, give `lost_as_disease=True`"
        varieties = [curve["variety"] for curve in lost if curve["variety"]]
        canopy_loss.warn_of_loss([curve["plot_id"] for curve in lost], varieties, f"{cure}. ")
    if settings.trait == canopy_loss.DAMAGE and not settings.is_disease:
        warn(
            "Damage counts all canopy that was lost, to ripening, drought or hail too. "
            "If disease took it, give `lost_as_disease=True`.",
            SeasonWarning,
        )
    elif season.analysis and not settings.is_disease and not is_best_given:
        warn(f"Rank 1 has the least {settings.trait}. If more is better, give `best='high'`.", DesignWarning)
    if season.obstacle:
        warn(f"The varieties have raw means, and no ranks. {season.obstacle}", DesignWarning)
