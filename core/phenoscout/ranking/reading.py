"""The plots to rank are read from a table, a layer or one of our results, with one value for each."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.crops import canopy_loss
from phenoscout.crops.canopy_loss import LOST, UNRANKABLE
from phenoscout.errors import AmbiguousInputWarning, LayerError, SettingError, TableError, listed, warn
from phenoscout.ground import WGS84
from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.book_formats import PLOT_HEADINGS, TIME_HEADINGS, widened, with_rows
from phenoscout.ranking.field_book import Design
from phenoscout.results.opening import read_result
from phenoscout.vector.layers import Features, Source, layer_sizes, read_features
from phenoscout.vector.reading import read_rows
from phenoscout.vector.records import job_of
from phenoscout.vector.tables import TABLE_SUFFIXES, DateOrder, Table, id_key, read_table, table_of

NO_DATE = "no_date"
"""This flags a variety that is not ranked, because a plot of it has its date outside the days observed."""
_LAYERS = {"plots": "plots", "canopy": "canopy", "season": "season", "heading": "heading", "rank": "plots"}
_CURVE_TRAITS = ("audpc", "audpc_to_peak", "peak", "peak_date")
_SITE_HEADINGS = (
    "location", "locationName", "loc", "site", "environment", "env", "year", "studyYear", "studyName",
    "study", "trial", "trial_name", "expt", "experiment", "ort", "standort", "jahr", "versuch",
)  # fmt: skip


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
    source: Source, trait: str, id_column: str | None, day: datetime.date | None, order: DateOrder | None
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
        plots = replace(plots, table=widened(plots.table, ids, order))
    return _of_one_day(_with_losses_by_date(plots, order), trait, day, order)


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


def read_values(table: Table, column: str, order: DateOrder | None) -> tuple[Numbers, datetime.date | None]:
    """Return a column's numbers, with NaN where it has none.

    Dates become days of the year, and the day before their first year is returned with them.
    """
    if table.holds_dates(column):
        days = table.days(column, order)
        start = datetime.date(min(filter(None, days)).year - 1, 12, 31)
        return np.array([(day - start).days if day else None for day in days], float), start
    return np.array(table.measurements(column), float), None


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


def require_one_site(table: Table, design: Design) -> None:
    """Refuse a table of several places or years, whose replicates would be taken for the same."""
    for column in filter(None, map(table.find, _SITE_HEADINGS)):
        sites = dict.fromkeys(filter(None, table.columns[column]))
        if 1 < len(sites) <= len(table.lines) / 4 and column not in design.columns.values():
            raise TableError(
                f"{table.path} holds several trials: its {column} is {listed(sites, 5)}. Rank one at a time, "
                f"or give `treatment_column='{column}'` to rank within each."
            )


def rows_of_each_plot(plots: Plots, design: Design) -> list[list[int]]:
    """Group the rows that are samples of one plot, which must not count as replicates."""
    count = len(plots.table.lines)
    ids = [id_key(text) for text in plots.table.columns[plots.ids]] if plots.ids else [""] * count
    places = [design.levels.get(factor, [None] * count) for factor in ("row", "column")]
    groups = defaultdict(list)
    for row in range(count):
        is_known = ids[row] or all(levels[row] for levels in places)
        key = (ids[row], *(levels[row] for levels in design.levels.values()))
        groups[key if is_known else (row,)].append(row)
    # A plot's number may start again in each replicate, but within one it has one variety.
    outer = [design.levels.get(factor, [None] * count) for factor in ("treatment", "rep", "block")]
    plots_named = Counter((ids[rows[0]], *(levels[rows[0]] for levels in outer)) for rows in groups.values())
    if clashing := [name for (name, *_), uses in plots_named.items() if name and uses > 1]:
        warn(
            f"These ids of {plots.table.path} stand for several varieties or places, and count as several "
            f"plots: {listed(clashing, 10)}. Check for a typing mistake.",
            AmbiguousInputWarning,
        )
    if len(groups) < count:
        warn(
            f"The {count:,} rows of {plots.table.path} are of {len(groups):,} plots. "
            "Each plot's values are averaged.",
            AmbiguousInputWarning,
        )
    return list(groups.values())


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


def _of_one_day(plots: Plots, trait: str, day: datetime.date | None, order: DateOrder | None) -> Plots:
    """Keep the rows of `day`. Without one, refuse plots that were measured on several."""
    table = plots.table
    column = table.find(*TIME_HEADINGS)
    if not column or not table.holds_dates(column):
        return plots
    keys = [id_key(text) for text in table.columns[plots.ids]] if plots.ids else []
    if not day and keys and len(set(keys)) == len(keys):
        return plots
    days = table.days(column, order)
    known = sorted(set(filter(None, days)))
    if day in known:
        return plots.with_rows([row for row, own in enumerate(days) if own == day])
    # The day may be meant for a trait of the field book.
    if len(known) > 1 or (day and table.find(trait)):
        raise SettingError(f"{table.path} has the dates {listed(known)}. Choose one of them with `date`.")
    return plots
