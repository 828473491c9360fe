"""The measures are compared with experts' scores, as in Fig. 4 of Barreto et al. (2023)."""

import datetime
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.stats import spearmanr

from phenoscout.errors import AmbiguousInputWarning, SkippedInputWarning, TableError, listed, warn
from phenoscout.incidence.shares import Numbers
from phenoscout.plots.counting import VARIANTS
from phenoscout.ranking.book_formats import TIME_HEADINGS, long_columns, plot_table, with_rows
from phenoscout.season.flights import Flights
from phenoscout.vector.schema import Layer
from phenoscout.vector.tables import DateOrder, Table, heading_key, id_key

Scores = dict[str, dict[tuple[str, datetime.date], float]]
"""Scores give, for each kind of score, its value by plot key and day of flight."""

ScoreScale = Literal["percent", "1-9"]

SCORE = "expert_score"
"""A score of 1 to 9 has no fixed meaning in percent, so it is kept as it is."""
SEVERITY = "expert_ds_pct"
INCIDENCE = "expert_di_pct"
_SEVERITIES = ("ds_cover_pct", "ds_area_pct")
COMPARED = {SEVERITY: _SEVERITIES, SCORE: _SEVERITIES, INCIDENCE: ("di_pct", *VARIANTS)}
AGREEMENT = Layer(
    "agreement",
    "None",
    {
        "trait": "str",
        "subset": "str",
        "n": "int",
        "r2": "float",
        "concordance": "float",
        "bias": "float",
        "spearman": "float",
    },
)
LOW_SEVERITY_PCT = 40
_COLUMNS = {
    SEVERITY: ("severity", "severity_pct", "ds", "ds_pct", SEVERITY, "score", "rating"),
    INCIDENCE: ("incidence", "incidence_pct", "di", "di_pct", INCIDENCE),
}
_NEAR_DAYS = 3


def read_scores(
    path: Path, flights: Flights, id_column: str | None, order: DateOrder | None, scale: ScoreScale | None
) -> Scores:
    """Read experts' scores, and give each to the nearest flight.

    Several for one plot and flight are averaged.
    """
    table, ids = plot_table(path, flights.id_field, flights.plots, id_column)
    table = _with_score_columns(table)
    days = table.days(table.require(*TIME_HEADINGS), order)
    flown = flights.days
    columns = {kind: column for kind, names in _COLUMNS.items() if (column := table.find(*names))}
    if not columns:
        raise TableError(
            f"{path} needs a column severity or incidence, in percent. It has {listed(table.columns)}."
        )
    places: list[tuple[str, datetime.date] | None] = []
    for text, day in zip(table.columns[ids], days, strict=True):
        if not day:
            places.append(None)
            continue
        gap, flight = min((abs((flight - day).days), flight) for flight in flown)
        key = id_key(text)
        is_matched = gap <= _NEAR_DAYS and key in flights.plots
        places.append((key, flight) if is_matched else None)
    if not any(places):
        raise TableError(
            f"No row of {path} has both a plot's id and a date within {_NEAR_DAYS} days of a flight."
        )
    if lost := [line for line, place in zip(table.lines, places, strict=True) if not place]:
        warn(
            f"These lines of {path} match no plot, or no flight within {_NEAR_DAYS} days: {listed(lost)}.",
            SkippedInputWarning,
        )
    scores = {}
    for kind, column in columns.items():
        if kind == SEVERITY and scale == "1-9":
            kind = SCORE
        given = defaultdict(list)
        for place, value in zip(places, _values(table, column, kind, scale), strict=True):
            if place and value is not None:
                given[place].append(value)
        scores[kind] = {place: float(np.mean(values)) for place, values in given.items()}
    return scores


def _with_score_columns(table: Table) -> Table:
    """Keep the scores of a long export, which has a row for each record, and give each trait its column."""
    if not (pair := long_columns(table)):
        return table
    wanted = {heading_key(name) for names in _COLUMNS.values() for name in names}
    rows = [row for row, trait in enumerate(table.columns[pair[0]]) if heading_key(trait) in wanted]
    if not rows:
        traits = listed(dict.fromkeys(table.columns[pair[0]]))
        raise TableError(f"{table.path} needs a trait called severity or incidence. It has {traits}.")
    table = with_rows(table, rows)
    records = list(zip(*(table.columns[column] for column in pair), strict=True))
    for trait in dict.fromkeys(table.columns[pair[0]]):
        table.columns[trait] = [value if own == trait else "" for own, value in records]
        table.headings[trait] = trait
    return table


def _values(table: Table, column: str, kind: str, scale: ScoreScale | None) -> list[float | None]:
    """Read a column of scores, and warn if it is taken for percent but looks like the scale of 1 to 9."""
    if kind == SCORE:
        return table.numbers(column, 1, 9)
    values = table.numbers(column, 0, 100) if scale else table.percentages(column)
    known = [value for value in values if value is not None]
    is_classes = known and all(1 <= value <= 9 and (2 * value).is_integer() for value in known)
    if kind == SEVERITY and is_classes and not scale and not table.says_percent(column):
        warn(
            f"Every {column} in {table.path} is from 1 to 9, and is taken as percent. "
            "If they are scores, give `score_scale='1-9'`.",
            AmbiguousInputWarning,
        )
    return values


def paired(observations: list[dict[str, Any]], kind: str, trait: str) -> Numbers:
    """Return the expert's scores and the measured values as two rows, for the observations that have both."""
    pairs = np.array([(row.get(kind), row.get(trait)) for row in observations], float).reshape(-1, 2)
    return np.asarray(pairs[np.isfinite(pairs).all(axis=1)].T)


def concordance(first: Numbers, second: Numbers) -> float:
    """Return Lin's (1989) concordance correlation coefficient.

    It is 1 only if the values are equal, not merely in line.
    """
    spread = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    return float(2 * np.cov(first, second, bias=True)[0, 1] / spread) if spread else np.nan


def agreement(observations: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield the rows of the layer `agreement`. Bias is measured minus expert."""
    for kind, traits in COMPARED.items():
        for trait in traits:
            pairs = paired(observations, kind, trait)
            if not pairs.size:
                continue
            is_percent = kind != SCORE
            subsets = {"all" if is_percent else "scored 1 to 9": pairs}
            if is_percent:
                subsets[f"under {LOW_SEVERITY_PCT} %"] = pairs[:, pairs[0] < LOW_SEVERITY_PCT]
            for subset, (expert, measured) in subsets.items():
                enough = len(expert) > 2
                varies = enough and np.ptp(expert) and np.ptp(measured)
                yield {
                    "trait": trait,
                    "subset": subset,
                    "n": len(expert),
                    "r2": np.corrcoef(expert, measured)[0, 1] ** 2 if varies else np.nan,
                    "concordance": concordance(expert, measured) if enough and is_percent else np.nan,
                    "bias": np.mean(measured - expert) if len(expert) and is_percent else np.nan,
                    "spearman": spearmanr(expert, measured).statistic if varies else np.nan,
                }
