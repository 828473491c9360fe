"""The rank job fits a trial's design to one trait, and writes the varieties' adjusted means."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.charts import chart_paths, save_charts
from phenoscout.crops import canopy_loss
from phenoscout.days import parse_day
from phenoscout.errors import FlaggedPlotWarning, SettingError, TableError, listed, require_choice, warn
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.plots.canopy import without_disease
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.ranking import reading
from phenoscout.ranking.analysis import Analysis, Best, Statistics, Trial, analyse
from phenoscout.ranking.book_formats import HEADINGS
from phenoscout.ranking.field_book import Design, completed, plot_names, read_book, read_design
from phenoscout.ranking.figures import CHARTS, charts_of
from phenoscout.ranking.layers import TABLE_NAMES, decimals_for, ranking_sheets
from phenoscout.vector.aliases import label_of
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.tables import DateOrder


@dataclass(frozen=True)
class RankingSummary:
    """This summary holds the rows of the layer `ranking`, and the statistics of the model that gave them.

    `columns` names the column that was read for each factor of the design.
    """

    output: Path
    report: Path | None
    trait: str
    best: str
    plots: int
    ranking: list[dict[str, Any]]
    statistics: Statistics
    columns: dict[str, str | None]
    limits: list[str]


@public
def rank_varieties(
    plots: LayerInput | TableInput,
    output: StrPath,
    *,
    trait: str,
    best: Best,
    field_book: TableInput | None = None,
    date: datetime.date | str | None = None,
    checks: str | Sequence[str] | None = None,
    lost_as_disease: bool = False,
    report: StrPath | None = None,
    table: StrPath | None = None,
    charts: StrPath | None = None,
    id_column: str | None = None,
    variety_column: str | None = None,
    treatment_column: str | None = None,
    rep_column: str | None = None,
    block_column: str | None = None,
    row_column: str | None = None,
    column_column: str | None = None,
    date_order: DateOrder | None = None,
    plots_layer: str | None = None,
    plots_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> RankingSummary:
    """Rank the varieties of a trial by any trait, with means that are adjusted for its design.

    It writes the layers `ranking`, `plots` and `tests`. A column of the design is found by its heading unless
    it is named, and "none" leaves it out.

    Args:
        plots: A table or layer with a row for each plot, or a result for plots, a season or heading dates.
        output: The GeoPackage to write.
        trait: The column to rank by, in `plots` or in `field_book`. It holds numbers or dates.
        best: Whether a high or a low value is best. For dates, low is early.
        field_book: A table with each plot's variety and its place in the design.
        date: The day to rank, if the trait was measured on several.
        checks: The standard varieties, with commas between, unless a column marks them.
        lost_as_disease: Count a plot that lost its canopy as 100 % diseased.
        report: Also write a report to this HTML file.
        table: Also write the result to this CSV, xlsx or GeoParquet file.
        charts: Also write each chart into this folder, as SVG and PDF.
        id_column: The heading of the column that names the plots.
        variety_column: The heading of the column that names the varieties.
        treatment_column: The heading of the column that names the treatments.
        rep_column: The heading of the column that names the complete replicates.
        block_column: The heading of the column that names the blocks.
        row_column: The heading of the column that gives each plot's row in the field.
        column_column: The heading of the column that gives each plot's column in the field.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        plots_layer: Which layer of `plots` to read, if the file has several.
        plots_crs: The true CRS of `plots`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit, or the design can't be fitted.

    Examples:
        >>> import pandas
        >>> trial = pandas.DataFrame({"variety": list("ABCCAB"), "rep": list("111222")})
        >>> trial["yield"] = [5.1, 6.0, 4.2, 4.8, 5.5, 6.8]
        >>> ranked = phenoscout.rank_varieties(trial, "ranking.gpkg", trait="yield", best="high")
        >>> [(row["variety"], round(row["adjusted_mean"], 1)) for row in ranked.ranking]
        [('B', 6.4), ('A', 5.3), ('C', 4.5)]
    """
    require_choice("`best`", best, get_args(Best))
    require_suffix(Path(output), ".gpkg")
    if report:
        require_suffix(Path(report), ".html", ".htm")
    day = parse_day(date)
    tables = table_paths(table, TABLE_NAMES)
    inputs = [Path(plots), *as_paths(field_book)]
    outputs = [Path(output), *as_paths(report), *tables, *chart_paths(charts, CHARTS)]
    headings = (variety_column, treatment_column, rep_column, block_column, row_column, column_column)
    named = dict(zip(HEADINGS, headings, strict=True))
    with staged(outputs, inputs=inputs, overwrite=overwrite) as drafts:
        source = Source(Path(plots), "plots", plots_layer, plots_crs)
        read = reading.read_plots(source, trait, id_column, day, date_order)
        book = read_book(
            Path(field_book) if field_book else None, read.table, read.ids, id_column, date_order
        )
        origin, trait = reading.trait_column([read.table, book.table], trait, day)
        is_own = origin is read.table
        values, year_start = reading.read_values(origin, trait, date_order)
        barred = reading.barred_plots(read, trait, values, is_own=is_own)
        if lost_as_disease:
            _require_countable(trait, read.record)
            values[[flag == canopy_loss.LOST for flag in barred]] = 100
            barred = [None] * len(values)
        if not field_book:
            named = _as_in_the_season(named, read)
        book = completed(book, read.table, HEADINGS, named)
        design = read_design(book, named, checks or read.record.get("checks"))
        if "variety" not in design.ranked_levels:
            raise TableError(
                f"No column of {book.table.path} is known to name the varieties. Give `variety_column` one "
                f"of {listed(book.table.columns)}, or give a `field_book`."
            )
        reading.require_one_site(book.table, design)
        read, trial = _by_plot(read, design, trait, values, barred)
        _warn_of_barred(trial, read.record)

        progress(Progress("Fitting the model", 0, 1))
        analysis = analyse(trial, best)
        sheets = ranking_sheets(trial, analysis, read.shapes, year_start)
        summary = RankingSummary(
            output=Path(output),
            report=Path(report) if report else None,
            trait=trait,
            best=best,
            plots=len(trial.ids),
            ranking=[dict(row) for _, row in sheets[0][1]],
            statistics=analysis.statistics,
            columns=design.columns,
            limits=[
                *_notes(analysis, lost_as_disease),
                *_doubts(read, trial, is_own),
                *_limits(read.record, trait, is_own),
            ],
        )
        package = GeoPackage(drafts[Path(output)], read.crs, [layer for layer, _ in sheets])
        for layer, rows in sheets:
            package.append(layer, rows)
        package.record("rank", {
            "inputs": [describe_file(path) for path in inputs],
            "settings": {"trait": trait, "best": best, "date": day, "lost_as_disease": lost_as_disease},
            "columns": design.columns,
            "checks": design.checks,
            "statistics": asdict(analysis.statistics),
            "limits": summary.limits,
        })  # fmt: skip
        write_tables(
            [drafts[path] for path in tables],
            sheets,
            read.crs,
            number_fields=("plot_id", *list(HEADINGS)[2:]),
        )
        if report or charts:
            from phenoscout.drawing import plain_text
            from phenoscout.pages import embedded, write_page

            progress(Progress("Drawing the charts", 0, 1))
            names = {str(row[factor]) for row in analysis.ranking for factor in ("variety", "treatment")}
            with plain_text(trait, *names, *trial.ids):
                words = label_of(trait) if is_own else trait
                label = f"{words} (day of the year)" if year_start else words
                figures = charts_of(trial, analysis, label, read.shapes, read.crs)
                save_charts(drafts, charts, figures)
                if report:
                    write_page(
                        drafts[Path(report)],
                        "ranking/report.html",
                        summary=summary,
                        trait=words,
                        ranking=summary.ranking,
                        is_date=bool(year_start),
                        digits=decimals_for(summary.ranking),
                        pictures={name: embedded(figure) for name, figure in figures.items()},
                    )
    return summary


def _require_countable(trait: str, record: dict[str, Any]) -> None:
    if record.get("job") == "season" and not canopy_loss.is_disease(trait):
        raise SettingError(
            f"For {trait}, give `lost_as_disease=True` to `phenoscout season`, and rank its result."
        )
    canopy_loss.require_countable(trait)


def _as_in_the_season(named: dict[str, str | None], plots: reading.Plots) -> dict[str, str | None]:
    """Take the columns that were named for a season, if its layer still has them by those names."""
    earlier = plots.record.get("named_columns", {})
    kept = {f: column for f, column in earlier.items() if column == "none" or plots.table.find(column)}
    return {factor: column or kept.get(factor) for factor, column in named.items()}


def _by_plot(
    plots: reading.Plots, design: Design, trait: str, values: np.ndarray, barred: list[str | None]
) -> tuple[reading.Plots, Trial]:
    """Return the plots with one row each, and their trial."""
    groups = reading.rows_of_each_plot(plots, design)
    firsts = [rows[0] for rows in groups]
    plots = plots.with_rows(firsts)
    known = [values[rows][np.isfinite(values[rows])] for rows in groups]
    return plots, Trial(
        trait=trait,
        ids=plot_names(plots.table, plots.ids),
        values=np.array([own.mean() if own.size else np.nan for own in known]),
        levels={factor: [own[row] for row in firsts] for factor, own in design.ranked_levels.items()},
        barred=[next(filter(None, (barred[row] for row in rows)), None) for rows in groups],
        checks=design.checks,
        named=design.named,
    )


def _warn_of_barred(trial: Trial, record: dict[str, Any]) -> None:
    def under(flag: str) -> tuple[list[str], list[str]]:
        rows = zip(trial.ids, trial.levels["variety"], trial.barred, strict=True)
        pairs = [(plot, variety) for plot, variety, own in rows if own == flag and variety]
        return [plot for plot, _ in pairs], [variety for _, variety in pairs]

    plots, varieties = under(canopy_loss.LOST)
    if plots:
        command = (
            " to `phenoscout season`" if record.get("job") == "season" and "audpc" in trial.trait else ""
        )
        can_count = command or canopy_loss.is_disease(trial.trait)
        cure = f"If disease killed them, give `lost_as_disease=True`{command}. " if can_count else ""
        canopy_loss.warn_of_loss(plots, varieties, cure)
    plots, varieties = under(reading.NO_DATE)
    if plots:
        warn(
            f"These plots reached their date before or after the days observed: {listed(plots, 10)}. "
            "Their varieties' other plots would mislead, "
            f"so these are not ranked: {listed(dict.fromkeys(varieties), 10)}.",
            FlaggedPlotWarning,
        )


def _doubts(plots: reading.Plots, trial: Trial, is_own: bool) -> list[str]:
    """Return a note for each flag that one of our results has put on plots whose values are used."""
    flagged = defaultdict(list)
    texts = plots.table.columns.get("flags", ()) if is_own and plots.record else ()
    for plot, flags, value, barred in zip(trial.ids, texts, trial.values, trial.barred, strict=False):
        for flag in filter(None, flags.split(",")) if np.isfinite(value) and not barred else ():
            flagged[flag].append(plot)
    return [
        f"These plots are flagged {flag}, and are used: {listed(own, 10)}." for flag, own in flagged.items()
    ]


def _limits(record: dict[str, Any], trait: str, is_own: bool) -> list[str]:
    """Return what the result that measured the trait warns of."""
    limits = list(record.get("limits", ())) if is_own else []
    return (
        limits if canopy_loss.is_disease(trait) or record.get("job") != "canopy" else without_disease(limits)
    )


def _notes(analysis: Analysis, lost_as_disease: bool) -> list[str]:
    """Return what a reader of the ranking must know."""
    notes = list(analysis.statistics.cautions)
    if unranked := [f"{row['variety']} ({row['flags']})" for row in analysis.ranking if not row["rank"]]:
        notes.insert(0, f"Not ranked: {listed(unranked, 10)}.")
    if partial := [
        r["variety"] for r in analysis.ranking if r["rank"] and "missing_plots" in (r["flags"] or "")
    ]:
        notes.append(
            f"Some plots of these have no value, and are taken to be missing by chance: "
            f"{listed(partial, 10)}. A plot that died needs a value, or its variety ranks on the survivors."
        )
    if lost_as_disease:
        notes.append("A plot that lost its canopy counts as 100 % diseased.")
    return notes
