"""Compares a result's counts and dates with those that people made in the field."""

import datetime
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.errors import SkippedInputWarning, TableError, warn
from phenoscout.heading.series import Series
from phenoscout.heading.tables import read_counts, read_observed
from phenoscout.vector.reading import read_rows
from phenoscout.vector.tables import DateOrder, id_key

Pairs = list[tuple[datetime.datetime, float, float]]
"""Each pair has a frame's time, its detections, and the panicles that were counted in it."""


@dataclass(frozen=True)
class DatePair:
    """A pair holds a camera's or plot's dates. It `is_learned` if the model was trained on that very date."""

    observed: datetime.date
    estimated: datetime.date | None
    is_learned: bool

    @property
    def error_days(self) -> int | None:
        """Return the estimated date less the observed one."""
        return (self.estimated - self.observed).days if self.estimated else None


def paired_dates(
    result: Path, record: Mapping[str, Any], observed: Path, order: DateOrder | None
) -> dict[str, DatePair]:
    """Pair the result's heading dates with the observed ones."""
    dates = {_name(row, record): row["heading_date"] for _, row in read_rows(result, "heading")}
    learned = {(id_key(name), day[:4]) for name, day in record["learned"]}
    return {
        name: DatePair(
            observed=day,
            estimated=datetime.date.fromisoformat(str(dates[name])) if dates[name] else None,
            is_learned=(id_key(name), str(day.year)) in learned,
        )
        for name, day in read_observed(observed, list(dates), order, by_plot=bool(record["regions"])).items()
    }


def paired_counts(
    result: Path, record: Mapping[str, Any], panicles: Path, column: str | None, order: DateOrder | None
) -> dict[str, Pairs]:
    """Pair each camera's or plot's frames with counted panicles, by their minute."""
    ours: dict[str, dict[str, float]] = defaultdict(dict)
    for _, row in read_rows(result, "frames"):
        if row["count"] is not None:
            ours[_name(row, record)][row["time"][:16]] = row["count"]
    theirs = read_counts(panicles, column, order, by_plot=bool(record["regions"]))
    names = {id_key(name): name for name in ours}
    if len(ours) == len(theirs) == 1 and theirs[0].name == panicles.stem:
        names = {id_key(panicles.stem): next(iter(ours))}
    paired: dict[str, Pairs] = {}
    for series in theirs:
        name = names.get(id_key(series.label)) or names.get(id_key(series.plot or series.name), "")
        frames = ours.get(name, {})
        pairs = [
            (time, frames[str(time)[:16]], frame.count or 0)
            for time, frame in series.usable
            if str(time)[:16] in frames
        ]
        if pairs:
            paired.setdefault(name, []).extend(pairs)
        if lost := len(series.usable) - len(pairs):
            warn(f"{lost:,} counts of {series.label} in {panicles} match no frame.", SkippedInputWarning)
    if not paired:
        raise TableError(f"No row of {panicles} has the camera and minute of a frame. Check both columns.")
    return paired


def pearson(pairs: Pairs) -> float | None:
    """Return Pearson's r, or None if there are under three pairs or either side is constant."""
    values = np.array([counts for _, *counts in pairs], float).T
    return float(np.corrcoef(values)[0, 1]) if len(pairs) > 2 and values.std(axis=1).all() else None


def _name(row: Mapping[str, Any], record: Mapping[str, Any]) -> str:
    """Return the name by which a table knows a series: its plot's, unless several cameras show that."""
    plot = row.get("plot") if record["regions"] else None
    if plot and sum(own == plot for _, own in record["regions"]) > 1:
        return Series(row["camera"], plot=plot).label
    return str(plot or row["camera"])
