"""The plots to rank are read from a table, a layer or one of our results, with one value for each."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.crops import canopy_loss
from phenoscout.crops.canopy_loss import LOST, UNRANKABLE
from phenoscout.errors import (
    AmbiguousInputWarning,
    LayerError,
    SettingError,
    SkippedInputWarning,
    listed,
    warn,
)
from phenoscout.ground import WGS84
from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.book_formats import PLOT_HEADINGS, TIME_HEADINGS, site_keys, widened, with_rows
from phenoscout.ranking.codes import codes_among, note_on
from phenoscout.results.opening import read_result
from phenoscout.vector.layers import Features, Source, layer_sizes, read_features
from phenoscout.vector.reading import read_rows
from phenoscout.vector.records import job_of
from phenoscout.vector.tables import TABLE_SUFFIXES, DateOrder, Table, id_key, read_table, table_of

NO_DATE = "no_date"
"""This flags a variety that is not ranked, because a plot of it has its date outside the days observed."""
_LAYERS = {"plots": "plots", "canopy": "canopy", "season": "season", "heading": "heading", "rank": "plots"}
_CURVE_TRAITS = ("audpc", "audpc_to_peak", "peak", "peak_date")


@dataclass(frozen=True)
class Plots:
    """This holds the plots' columns as text, and their shapes if they are polygons.

    `ids` names the column of their ids. `record` is that of one of our results, and else empty.
    """

    table: Table
    ids: str | None
    shapes: NDArray[np.object_] | None
    crs: pyproj.CRS
    record: dict[str, Any]

    def with_rows(self, rows: Sequence[int]) -> "Plots":
        """Return only these plots."""
        shapes = None if self.shapes is None else self.shapes[list(rows)]
        return replace(self, table=with_rows(self.table, rows), shapes=shapes)


def read_plots(
    source: Source,
    trait: str,
    id_column: str | None,
    day: datetime.date | None,
    order: DateOrder | None,
    site_columns: Sequence[str],
) -> Plots:
    """Read the plots, and keep those of `day` if there are several dates."""
    path = source.path
    if path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(path, trait, *filter(None, [id_column]), *PLOT_HEADINGS)
        plots = Plots(table, None, None, WGS84, {})
    elif job_of(path):
        plots = _read_result(source, trait)
    else:
        plots = _plots_of(read_features(source, "any"), {})
    known = (id_column, plots.record.get("id_field"), *PLOT_HEADINGS, "camera")
    ids = plots.table.find(*filter(None, known))
    plots = replace(plots, ids=ids)
    if ids and plots.shapes is None:
        plots = replace(plots, table=widened(plots.table, ids, order, site_columns))
    return _of_one_day(_with_losses_by_date(plots, order), trait, day, order, site_columns)


def trait_column(tables: Sequence[Table], trait: str, day: datetime.date | None) -> tuple[Table, str]:
    """Return the first table that has the trait, and its column."""
    found = [(table, c) for table in tables if (c := table.find(f"{trait} {day}" if day else trait, trait))]
    if found:
        table, column = found[0]
        other, theirs = found[-1]
        if table.columns[column] != other.columns[theirs]:
            warn(f"{other.path} has a {theirs} too. That of {table.path} is ranked.", AmbiguousInputWarning)
        return table, column
    columns = dict.fromkeys(column for table in tables for column in table.columns)
    if dated := [column for column in columns if column.casefold().startswith(f"{trait.casefold()} 2")]:
        raise SettingError(f"There are several dates: {listed(dated)}. Choose one with `date`.")
    raise SettingError(f"There is no column '{trait}'. Give `trait` one of: {listed(columns, 40)}.")


def read_values(table: Table, column: str, order: DateOrder | None) -> tuple[Numbers, list[str]]:
    """Return a column's numbers or its dates' ordinals, with NaN for none, and a note on any codes."""
    texts = table.columns[column]
    notes = []
    if codes := codes_among(texts):
        notes.append(note_on(column, codes, texts, table.lines))
        warn(notes[0], SkippedInputWarning)
        table = replace(table, columns={column: ["" if text in codes else text for text in texts]})
    if table.holds_dates(column):
        return np.array([day and day.toordinal() for day in table.days(column, order)], float), notes
    return np.array(table.measurements(column), float), notes


def barred_plots(plots: Plots, trait: str, values: Numbers, *, is_own: bool) -> list[str | None]:
    """Return, for each plot whose value can't stand for it, the flag that says why.

    The trait `is_own` unless it comes from the field book. A missing value bars a plot only if the plot's
    fate is the cause: such a plot is likely to be its variety's worst, or latest.
    """
    table = plots.table
    lost = (
        np.array(table.columns[LOST]) == LOST
        if LOST in table.columns
        else canopy_loss.lost_among(_amounts(table))
    )
    blank = [""] * len(values)
    barred: list[str | None] = []
    for row, value in enumerate(values):
        flags = table.columns.get("flags", blank)[row].split(",")
        is_missing = np.isnan(value)
        is_unsound = is_own and (
            (lost[row] and canopy_loss.is_disease(trait)) or (UNRANKABLE in flags and trait in _CURVE_TRAITS)
        )
        is_undated = {"no_flowering", "no_rise"} & set(flags) or (
            trait == "crossing_date" and table.columns.get("crossing", blank)[row]
        )
        if is_missing and is_own and is_undated:
            barred.append(NO_DATE)
        else:
            barred.append(LOST if is_unsound or (is_missing and (lost[row] or LOST in flags)) else None)
    return barred


def _plots_of(features: Features, record: dict[str, Any]) -> Plots:
    has_polygons = shapely.area(features.shapes).any()
    return Plots(features.as_table(), None, features.shapes if has_polygons else None, features.crs, record)


def _read_result(source: Source, trait: str) -> Plots:
    """Read the layer of one of our results that has the trait."""
    path = source.path
    job = job_of(path) or ""
    if job in ("leaves", "photos"):
        raise LayerError(f"{path} holds leaves. Sum them up with `phenoscout plots`, and rank that.")
    result = read_result(path, job)
    record = result.record
    layer = source.layer or _LAYERS.get(job)
    if layer and job == "heading" and layer not in layer_sizes(path):
        return Plots(table_of(path, [row for _, row in read_rows(path, layer)]), None, None, WGS84, record)
    if job != "season":
        return _plots_of(read_features(replace(source, layer=layer), "any"), record)
    season, dates = (_plots_of(result.features(name, "plots"), record) for name in ("season", "observations"))
    keys = [id_key(text) for text in season.table.columns["plot_id"]]
    if season.table.find(trait) or not dates.table.find(trait):
        return season
    rows = {key: row for row, key in enumerate(keys)}
    book = with_rows(season.table, [rows[id_key(text)] for text in dates.table.columns["plot_id"]])
    table = dates.table
    return replace(
        dates,
        table=replace(table, columns=book.columns | table.columns, headings=book.headings | table.headings),
    )


def _with_losses_by_date(plots: Plots, order: DateOrder | None) -> Plots:
    """In a season's observations, mark the dates on which each plot was lost, as `season` finds them."""
    table = plots.table
    if not (plots.ids and {"date", "surveyed_pct"} <= table.columns.keys()):
        return plots
    days = table.days("date", order)
    rows_of = defaultdict(list)
    for row in sorted(range(len(days)), key=lambda row: days[row] or datetime.date.min):
        rows_of[id_key(table.columns[plots.ids][row])].append(row)
    if len(set(days)) < 2:
        return plots
    amounts = _amounts(table)
    marks = [""] * len(days)
    for rows in rows_of.values():
        for row, is_lost in zip(
            rows, canopy_loss.lost_on_each_date([amounts[row] for row in rows]), strict=True
        ):
            marks[row] = LOST * bool(is_lost)
    columns = table.columns | {LOST: marks}
    return replace(plots, table=replace(table, columns=columns, headings=table.headings | {LOST: LOST}))


def _amounts(table: Table) -> list[dict[str, float | None]]:
    """Return each row's measures of how much canopy it has."""
    columns = {name: table.measurements(name) for name in canopy_loss.AMOUNT_FIELDS if name in table.columns}
    return [{name: own[row] for name, own in columns.items()} for row in range(len(table.lines))]


def _of_one_day(
    plots: Plots, trait: str, day: datetime.date | None, order: DateOrder | None, site_columns: Sequence[str]
) -> Plots:
    """Keep the rows of `day`. Without one, refuse plots that were measured on several."""
    table = plots.table
    column = table.find(*TIME_HEADINGS)
    if not column or not table.holds_dates(column):
        return plots
    keys = [id_key(text) for text in table.columns[plots.ids]] if plots.ids else []
    sites = site_keys(table, site_columns)
    if not day and keys and len(set(zip(sites, keys, strict=True))) == len(keys):
        return plots
    days = table.days(column, order)
    if not day and len({pair for pair in zip(sites, days, strict=True) if pair[1]}) <= len(set(sites)):
        return plots
    known = sorted(set(filter(None, days)))
    if day in known:
        return plots.with_rows([row for row, own in enumerate(days) if own == day])
    # The day may be meant for a trait of the field book.
    if len(known) > 1 or (day and table.find(trait)):
        raise SettingError(
            f"{table.path} has the dates {listed(known)}. Choose one of them with `date`. "
            "If they are those of several sites, give `site_column`."
        )
    return plots
