"""The season job turns the plot results of several dates into curves, a ranking and a report."""

import datetime
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from phenoscout.api.public import public
from phenoscout.api.types import ResultInput, TableInput
from phenoscout.errors import FlaggedPlotWarning, SeasonWarning, require_choice, require_range, warn
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.season.experts import AGREEMENT, read_scores
from phenoscout.season.field_book import read_design
from phenoscout.season.flights import read_flights
from phenoscout.season.ranking import RANKING
from phenoscout.season.results import TABLE_NAMES, Season, SeasonSettings
from phenoscout.vector.geopackage import GeoPackage, describe_file, stored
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


@public
def follow_season(
    plots: ResultInput | Sequence[ResultInput],
    output: StrPath,
    *,
    field_book: TableInput | None = None,
    scores: TableInput | None = None,
    report: StrPath | None = None,
    table: StrPath | None = None,
    trait: str = SeasonSettings.trait,
    threshold_pct: float = SeasonSettings.threshold_pct,
    until_peak: bool = SeasonSettings.until_peak,
    allow_mixed: bool = False,
    id_column: str | None = None,
    variety_column: str | None = None,
    treatment_column: str | None = None,
    block_column: str | None = None,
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
        table: Also write the attributes to this CSV or xlsx file.
        trait: The trait whose curve is ranked.
        threshold_pct: Give the date on which incidence reached this.
        until_peak: Rank with each curve held at its peak.
        allow_mixed: Accept dates that were measured with different models or settings.
        id_column: The heading of the column that names the plots.
        variety_column: The heading of the column that names the varieties.
        treatment_column: The heading of the column that names the treatments.
        block_column: The heading of the column that names the blocks.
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
    require_range("--threshold", threshold_pct, 0.01, 100)
    require_suffix(Path(output), ".gpkg")
    if report:
        require_suffix(Path(report), ".html", ".htm")
    inputs = [*paths, *as_paths(field_book), *as_paths(scores)]
    with staged([Path(output), *as_paths(report), *tables], inputs=inputs, overwrite=overwrite) as drafts:
        flights = read_flights(paths, allow_mixed, progress)
        require_choice("--trait", trait, (name for name, kind in flights.measures.items() if kind == "float"))
        columns = {"variety": variety_column, "treatment": treatment_column, "block": block_column}
        design = read_design(flights, Path(field_book) if field_book else None, id_column, columns)
        experts = read_scores(Path(scores), flights, id_column, date_order) if scores else {}
        settings = SeasonSettings(trait, threshold_pct, until_peak)
        season = Season(flights, design, experts, settings)
        flagged = Counter(
            flag for curve in season.curves for flag in (curve["flags"] or "").split(",") if flag
        )
        _warn_of_curves(season, flagged)

        sheets = season.sheets()
        package = GeoPackage(drafts[Path(output)], flights.crs, [layer for layer, _ in sheets])
        for layer, rows in sheets:
            package.append(layer, rows)
        package.record("season", {
            "inputs": [describe_file(path) for path in inputs],
            "settings": asdict(settings),
            "mixed_methods": flights.mixed,
            "limits": flights.limits,
        })  # fmt: skip
        write_tables([drafts[path] for path in tables], sheets)
        if report:
            from phenoscout.season.report import write_report

            progress(Progress("Drawing the report", 0, 1))
            write_report(drafts[Path(report)], season, design, flagged)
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
        columns=design.columns,
        unmatched_rows=design.unmatched_rows,
        unmatched_plots=design.unmatched_plots,
        limits=flights.limits,
    )


def _warn_of_curves(season: Season, flagged: Counter[str]) -> None:
    """Warn of a season with one date, of plots with no AUDPC, and of disease curves that fall."""
    if len(season.days) < 2:
        warn("One date makes no curve, so there is no area under it and no ranking.", SeasonWarning)
    elif lacking := sum(math.isnan(curve["audpc"]) for curve in season.curves):
        warn(
            f"Plots with no {season.settings.trait} on the first or last date, and so no audpc: {lacking}. "
            "Leave out a date on which they had no plants, or choose another --trait.",
            FlaggedPlotWarning,
        )
    if flagged["falls"] and season.settings.is_disease and not season.settings.until_peak:
        warn(
            f"Curves that fall: {flagged['falls']}. If new leaves hide dead ones, the sickest plots "
            "look better than they are: rank with --until-peak.",
            FlaggedPlotWarning,
        )
