"""The rank job fits a trial's design to its traits, and writes the varieties' adjusted means."""

import datetime
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.charts import chart_paths
from phenoscout.days import parse_day
from phenoscout.errors import SettingError, require_choice
from phenoscout.outputs import StrPath, as_paths, as_texts, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.ranking import notes
from phenoscout.ranking.analysis import Statistics
from phenoscout.ranking.book_formats import HEADINGS
from phenoscout.ranking.gathering import Reading, gather
from phenoscout.ranking.joining import joined
from phenoscout.ranking.layers import TABLE_NAMES, Ranked, ranking_sheets
from phenoscout.ranking.report import chart_names, present
from phenoscout.ranking.scales import Scale, Transform
from phenoscout.ranking.sites import analyse
from phenoscout.ranking.trial import Best
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file
from phenoscout.vector.spreadsheets import table_paths, write_tables
from phenoscout.vector.tables import DateOrder, heading_key

Choice = TypeVar("Choice", bound=str)


@dataclass(frozen=True)
class RankingSummary:
    """This summary holds the statistics, and the rows of `ranking`, `over_treatments` and `by_site`.

    `columns` names the column that was read for each factor of the design. With several traits, it is the
    first one's summary, and `others` has those of the rest.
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
    over_treatments: list[dict[str, Any]]
    by_site: list[dict[str, Any]]
    others: list["RankingSummary"]


@public
def rank_varieties(
    plots: LayerInput | TableInput | Sequence[LayerInput | TableInput],
    output: StrPath,
    *,
    trait: str | Sequence[str],
    best: Best | Sequence[Best],
    field_book: TableInput | Sequence[TableInput] | None = None,
    date: datetime.date | str | None = None,
    checks: str | Sequence[str] | None = None,
    transform: Transform | Sequence[Transform] | None = None,
    lost_as_disease: bool = False,
    report: StrPath | None = None,
    table: StrPath | None = None,
    charts: StrPath | None = None,
    id_column: str | None = None,
    variety_column: str | None = None,
    treatment_column: str | None = None,
    site_column: str | Sequence[str] | None = None,
    sample_column: str | None = None,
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
    """Rank the varieties of a trial by any trait, with means that are adjusted for its design and its sites.

    It writes the layers `ranking`, `plots` and `tests`, and `over_treatments` and `by_site` where they apply.
    A column of the design is found by its heading unless it is named, and "none" leaves it out.

    Args:
        plots: A table or layer with a row for each plot, or a result for plots, a season or heading dates.
            Of several, each is a site.
        output: The GeoPackage to write.
        trait: The column to rank by, in `plots` or in `field_book`. It holds numbers or dates. Give several
            to rank by each.
        best: Whether a high or a low value is best, for all traits or for each. For dates, low is early.
        field_book: A table with each plot's variety and its place in the design. Each input has its own.
        date: The day to rank, if the trait was measured on several.
        checks: The standard varieties, with commas between, unless a column marks them.
        transform: The scale on which to analyse, for all traits or for each. For percentages, take arcsine.
        lost_as_disease: Count a plot that lost its canopy as 100 % diseased.
        report: Also write a report to this HTML file.
        table: Also write the result to this CSV, xlsx or GeoParquet file.
        charts: Also write each chart into this folder, as SVG and PDF.
        id_column: The heading of the column that names the plots.
        variety_column: The heading of the column that names the varieties.
        treatment_column: The heading of the column that names the treatments.
        site_column: The heading of a column that names the sites or the years. Give one for each.
        sample_column: The heading of the column that tells the samples of one plot apart. They are averaged.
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
    traits = as_texts(trait)
    if not traits or len(set(map(heading_key, traits))) < len(traits):
        raise SettingError("Give at least one `trait`, and each only once.")
    ends = _for_each_trait("`best`", best, get_args(Best), traits)
    transforms = _for_each_trait("`transform`", transform or "none", get_args(Transform), traits)
    require_suffix(Path(output), ".gpkg")
    if report:
        require_suffix(Path(report), ".html", ".htm")
    paths = as_paths(plots)
    books = as_paths(field_book)
    if not paths or len(books) not in (0, len(paths)):
        raise SettingError(
            "Give at least one input, and either no `field_book` or one for each, in their order."
        )
    headings = (variety_column, treatment_column, rep_column, block_column, row_column, column_column)
    choices = Reading(
        named=dict(zip(HEADINGS, headings, strict=True)),
        id_column=id_column,
        site_columns=as_texts(site_column),
        sample_column=sample_column,
        checks=checks,
        day=parse_day(date),
        date_order=date_order,
        lost_as_disease=lost_as_disease,
    )
    tables = table_paths(table, TABLE_NAMES)
    names = [name for own in chart_names(traits) for name in own.values()]
    outputs = [Path(output), *as_paths(report), *tables, *chart_paths(charts, names)]
    with staged(outputs, inputs=[*paths, *books], overwrite=overwrite) as drafts:
        sources = [Source(path, "plots", plots_layer, plots_crs) for path in paths]
        results = [
            _rank_by(name, end, scale, sources, books, choices, progress)
            for name, end, scale in zip(traits, ends, transforms, strict=True)
        ]
        first, *others = (_summary(own, Path(output), Path(report) if report else None) for own in results)
        sheets = ranking_sheets(results)
        crs = results[0].gathered.crs
        package = GeoPackage(drafts[Path(output)], crs, [layer for layer, rows in sheets if rows])
        for layer, rows in sheets:
            if rows:
                package.append(layer, rows)
        record, *of_others = (_record(own, choices) for own in results)
        inputs = [describe_file(path) for path in (*paths, *books)]
        package.record("rank", {"inputs": inputs, **record, "others": of_others})
        for path, (_, rows) in zip(tables, sheets, strict=False):
            if not rows:
                del drafts[path]
        write_tables(
            [drafts[path] for path in tables if path in drafts],
            [(layer, rows) for layer, rows in sheets if rows],
            crs,
            number_fields=("plot_id", *list(HEADINGS)[2:]),
        )
        if report or charts:
            progress(Progress("Drawing the charts", 0, 1))
            present(results, drafts, report=report, charts=charts, names=chart_names(traits))
    return replace(first, others=others)


def _rank_by(
    trait: str,
    best: Best,
    transform: Transform,
    sources: Sequence[Source],
    books: Sequence[Path],
    choices: Reading,
    progress: ProgressCallback,
) -> Ranked:
    """Read the inputs for one trait, and analyse it."""
    parts = [
        gather(own, books[number] if books else None, trait, choices) for number, own in enumerate(sources)
    ]
    gathered = joined(parts, [source.path for source in sources])
    trial = gathered.trial
    if trial.is_date and transform != "none":
        raise SettingError(f"{trial.trait} holds dates, which take no `transform`.")
    trial = replace(
        trial, scale=Scale.of(transform, trial.trait, trial.values, says_percent=gathered.says_percent)
    )
    progress(Progress("Fitting the model", 0, 1))
    analysis = analyse(trial, best, progress)
    limits = notes.of_the_analysis(trial, analysis, lost_as_disease=choices.lost_as_disease)
    return Ranked(replace(gathered, trial=trial), best, analysis, [*limits, *gathered.limits])


def _summary(result: Ranked, output: Path, report: Path | None) -> RankingSummary:
    return RankingSummary(
        output=output,
        report=report,
        trait=result.trial.trait,
        best=result.best,
        plots=len(result.trial.ids),
        ranking=result.rows("ranking"),
        statistics=result.analysis.statistics,
        columns=result.gathered.columns,
        limits=result.limits,
        over_treatments=result.rows("over_treatments"),
        by_site=result.rows("by_site"),
        others=[],
    )


def _record(result: Ranked, choices: Reading) -> dict[str, Any]:
    trial = result.trial
    settings = {"trait": trial.trait, "best": result.best, "transform": trial.scale.name}
    return {
        "settings": settings | {"date": choices.day, "lost_as_disease": choices.lost_as_disease},
        "columns": result.gathered.columns,
        "checks": list(trial.checks),
        "statistics": asdict(result.analysis.statistics),
        "limits": result.limits,
    }


def _for_each_trait(
    option: str, given: Choice | Sequence[Choice], allowed: Sequence[str], traits: Sequence[str]
) -> list[Choice]:
    """Return a choice for each trait, from one for all or from one for each."""
    choices = cast(list[Choice], as_texts(given))
    for choice in choices:
        require_choice(option, choice, allowed)
    if len(choices) not in (1, len(traits)):
        raise SettingError(f"Give {option} once for all traits, or once for each of the {len(traits)}.")
    return choices * (len(traits) // len(choices))
