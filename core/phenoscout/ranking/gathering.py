"""A trait's trial is gathered from the inputs and their field books, with one value for each plot."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyproj
from numpy.typing import NDArray

from phenoscout.crops import canopy_loss
from phenoscout.errors import (
    AmbiguousInputWarning,
    SettingError,
    SkippedInputWarning,
    TableError,
    listed,
    warn,
)
from phenoscout.incidence.shares import Numbers
from phenoscout.ranking import notes, pooling, reading
from phenoscout.ranking.book_formats import HEADINGS, UNUSED
from phenoscout.ranking.field_book import PLACES, Design, completed, plot_names, read_book, read_design
from phenoscout.ranking.trial import Levels, Trial
from phenoscout.vector.layers import Source
from phenoscout.vector.tables import DateOrder, Table, id_key


@dataclass(frozen=True)
class Reading:
    """These are the user's choices of how the inputs are read. `named` may give each factor's column."""

    named: Mapping[str, str | None]
    id_column: str | None
    site_columns: Sequence[str]
    sample_column: str | None
    checks: str | Sequence[str] | None
    day: datetime.date | None
    date_order: DateOrder | None
    lost_as_disease: bool


@dataclass(frozen=True)
class Gathered:
    """This holds a `trial`, the plots' shapes if they have any, and the column of each factor.

    The trait `is_own` unless it comes from a field book. Once the inputs are joined, dates are days
    after the `year_starts` of their sites, and over all sites after that under "".
    """

    trial: Trial
    shapes: NDArray[np.object_] | None
    crs: pyproj.CRS
    columns: dict[str, str | None]
    is_own: bool
    says_percent: bool
    limits: list[str]
    year_starts: dict[str, datetime.date] = field(default_factory=dict)


def gather(source: Source, field_book: Path | None, trait: str, choices: Reading) -> Gathered:
    """Read one input. Its trial has every column of sites, also those that don't vary."""
    order = choices.date_order
    plots = reading.read_plots(source, trait, choices.id_column, choices.day, order, choices.site_columns)
    book = read_book(field_book, plots.table, plots.ids, choices.id_column, order, choices.site_columns)
    origin, trait = reading.trait_column([plots.table, book.table], trait, choices.day)
    is_own = origin is plots.table
    named = choices.named if field_book else _as_in_the_season(choices.named, plots)
    book = completed(book, plots.table, HEADINGS, named)
    design = read_design(book, named, choices.checks or plots.record.get("checks"))
    if "variety" not in design.ranked_levels:
        raise TableError(
            f"No column of {book.table.path} is known to name the varieties. Give `variety_column` one "
            f"of {listed(book.table.columns)}, or give a `field_book`."
        )
    tables = [book.table, plots.table]
    sites = pooling.site_levels(tables, design, choices.site_columns, choices.sample_column)
    is_date = origin.holds_dates(trait)
    values, codes = reading.read_values(origin, trait, order)
    barred = reading.barred_plots(plots, trait, values, is_own=is_own)
    if choices.lost_as_disease:
        _require_countable(trait, plots.record.get("job"))
        values[[flag == canopy_loss.LOST for flag in barred]] = 100
        barred = [None] * len(values)

    groups = _plots_of_rows(plots, tables, design, sites, trait, values, choices.sample_column)
    firsts = [rows[0] for rows in groups]
    plots = plots.with_rows(firsts)
    known = [values[rows][np.isfinite(values[rows])] for rows in groups]
    trial = Trial(
        trait=trait,
        ids=plot_names(plots.table, plots.ids),
        values=np.array([own.mean() if own.size else np.nan for own in known]),
        levels=_of_rows(design.ranked_levels, firsts),
        barred=[next(filter(None, (barred[row] for row in rows)), None) for rows in groups],
        headings=design.ranked_headings,
        checks=design.checks,
        named=design.named,
        sites=_of_rows(sites, firsts),
        is_date=is_date,
        ranks_treatments=design.ranks_treatments,
    )
    if siteless := [name for plot, name in enumerate(trial.ids) if trial.site_of(plot) is None]:
        warn(f"These plots have no site, and are not ranked: {listed(siteless)}.", SkippedInputWarning)
    notes.warn_of_barred(trial, plots.record)
    columns = dict(design.columns)
    if choices.sample_column not in (None, UNUSED):
        columns["sample"] = choices.sample_column
    limits = [*codes, *notes.of_the_input(plots, trial, is_own=is_own)]
    return Gathered(trial, plots.shapes, plots.crs, columns, is_own, origin.says_percent(trait), limits)


def _plots_of_rows(
    plots: reading.Plots,
    tables: Sequence[Table],
    design: Design,
    sites: Levels,
    trait: str,
    values: Numbers,
    sample_column: str | None,
) -> pooling.Groups:
    """Return the rows of each plot, and refuse rows that could be pooled only on a guess."""
    table = plots.table
    ids = [id_key(text) for text in table.columns[plots.ids]] if plots.ids else [""] * len(values)
    levels = {**design.levels, **{f"site {heading}": own for heading, own in sites.items()}}
    used = [trait, *sites, plots.ids or ""]
    samples = None
    if sample_column and sample_column != UNUSED:
        heading, samples = pooling.column_in(tables, sample_column)
        used.append(heading)
    groups = pooling.plots_of_rows(ids, levels, samples)
    firsts = [rows[0] for rows in groups]
    if samples:
        twice = [rows for plot in groups for rows in pooling.grouped(plot, samples) if len(rows) > 1]
        if twice := [rows for rows in twice if design.ranked_levels["variety"][rows[0]]]:
            columns = pooling.telling_columns(tables, twice, design, used)
            fault = f"{pooling.describe_repeat(twice[0], design)} with the same {sample_column}"
            raise _refusal(table, twice[0], fault, columns, design, sites, may_be_plots=False)
    if sample_column != UNUSED:
        valued = [rows[0] for rows in groups if np.isfinite(values[rows]).any()]
        repeats, is_systematic = pooling.repeats_in_blocks(valued, design, sites)
        all_repeats, _ = pooling.repeats_in_blocks(range(len(ids)), design, sites)
        columns = pooling.telling_columns(tables, all_repeats, design, used) if repeats else []
        unexplained = _unexplained(repeats, ids, design)
        if unexplained or (is_systematic and columns):
            rows = (unexplained or repeats)[0]
            raise _refusal(table, rows, pooling.describe_repeat(rows, design), columns, design, sites)
        shared = pooling.shared_places(firsts, design, sites)
        if shared and (columns := pooling.telling_columns(tables, shared, design, used)):
            raise _refusal(table, shared[0], "one row and column have several plots", columns, design, sites)
        pooling.warn_of_unused_factors(tables, design, sites)
    pooling.warn_of_shared_ids(table.path, [ids[row] for row in firsts], _of_rows(levels, firsts))
    if len(groups) < len(ids) and not samples:
        columns = pooling.telling_columns(tables, [rows for rows in groups if rows[1:]], design, used)
        cures = f" {pooling.cures_for(columns[0], design, sites)}" if columns else ""
        warn(
            f"The {len(ids):,} rows of {table.path} are of {len(groups):,} plots. "
            f"Each plot's values are averaged.{cures}",
            AmbiguousInputWarning,
        )
    return groups


def _unexplained(repeats: pooling.Groups, ids: Sequence[str], design: Design) -> pooling.Groups:
    """Return the rows in which a variety repeats within a block, with no id or place to tell them apart."""
    blocks = [design.levels[factor] for factor in ("rep", "block") if factor in design.levels]
    places = [design.levels.get(factor, [None] * len(ids)) for factor in PLACES]
    unnamed = [[r for r in rows if not (ids[r] or all(own[r] for own in places))] for rows in repeats]
    return [own for rows in unnamed for own in pooling.grouped(rows, *blocks) if blocks and len(own) > 1]


def _refusal(
    table: Table,
    rows: Sequence[int],
    fault: str,
    columns: Sequence[str],
    design: Design,
    sites: Levels,
    *,
    may_be_plots: bool = True,
) -> TableError:
    cause = f"In {table.path}, {fault}: lines {listed((table.lines[row] for row in rows), 4)}."
    if columns:
        cures = f"They differ in {' and '.join(columns)}. {pooling.cures_for(columns[0], design, sites)}"
    else:
        cures = (
            "No column is seen to tell them apart. Name a column of plots with `id_column`, of sites with "
            "`site_column`, of treatments with `treatment_column`, or of samples with `sample_column`. "
            "If the variety is a check, give `checks`."
        )
    own_plots = " If each row is just another plot, give `sample_column='none'`." if may_be_plots else ""
    return TableError(f"{cause} {cures}{own_plots}")


def _of_rows(levels: Levels, rows: Sequence[int]) -> dict[str, list[str | None]]:
    return {factor: [own[row] for row in rows] for factor, own in levels.items()}


def _require_countable(trait: str, job: str | None) -> None:
    if job == "season" and not canopy_loss.is_disease(trait):
        raise SettingError(
            f"For {trait}, give `lost_as_disease=True` to `phenoscout season`, and rank its result."
        )
    canopy_loss.require_countable(trait)


def _as_in_the_season(named: Mapping[str, str | None], plots: reading.Plots) -> dict[str, str | None]:
    """Take the columns that were named for a season, if its layer still has them by those names."""
    earlier = plots.record.get("named_columns", {})
    kept = {f: column for f, column in earlier.items() if column == UNUSED or plots.table.find(column)}
    return {factor: column or kept.get(factor) for factor, column in named.items()}
