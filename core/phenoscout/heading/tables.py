"""Reads the user's tables of counts and of observed heading dates."""

import datetime
from pathlib import Path

from phenoscout.errors import SkippedInputWarning, TableError, listed, warn
from phenoscout.heading.series import Frame, Series
from phenoscout.heading.stations import NAMES
from phenoscout.vector.tables import DateOrder, Table, id_key, read_table

_TIME = ("time", "datetime", "timestamp", "date_time")
_DAY = ("date", "day")
_CAMERA = ("camera", "camera_id")
_PLOT = ("plot_id", "plot")
_OBSERVED = ("heading_date", "heading", "observed", "observed_date", "date")
_LONGEST_DAYS = 366


def read_counts(
    path: Path,
    column: str | None,
    order: DateOrder | None,
    id_field: str | None = None,
    *,
    by_plot: bool = False,
) -> list[Series]:
    """Read a series for each camera in a table of counts, or a single one that is named after the file.

    If a camera shows several plots, or with `by_plot`, each plot of each camera gets a series.
    """
    table = read_table(path, *_TIME, *_DAY)
    clock = table.find(*_TIME)
    day = table.find(*_DAY)
    camera = table.find(*filter(None, [id_field]), *_CAMERA, *_PLOT)
    plot = table.find(*_PLOT)
    times = table.times([name for name in (day, clock) if name], order)
    taken = {clock, day, camera, plot}
    counts = table.counts(table.require(column) if column else _count_column(table, taken))
    plots = [""] * len(times)
    if camera and plot and camera != plot and (by_plot or _shows_several(table, camera, plot)):
        plots = table.columns[plot]
    all_series: dict[tuple[str, str], Series] = {}
    spellings: dict[str, str] = {}
    seen: dict[tuple[object, ...], float] = {}
    pictures = table.columns.get(table.find("picture", "image", "file") or "", [""] * len(times))
    for row, (time, count) in enumerate(zip(times, counts, strict=True)):
        if time is None:
            continue
        name = table.columns[camera][row] if camera else path.stem
        if not name:
            raise table.error(row, f"{camera} is empty. Name it in every row")
        spelling = id_key(name)
        first = spellings.setdefault(spelling.casefold().rstrip("."), spelling)
        if first != spelling:
            raise table.error(row, f"'{name}' may be the same {camera} as '{first}'. Spell each in one way")
        series_key = spelling, id_key(plots[row])
        key = series_key, time, pictures[row]
        reason = None
        if count is None:
            reason = "no_count"
        elif key in seen:
            reason = "duplicate"
        if count is not None and seen.setdefault(key, count) != count:
            raise table.error(
                row,
                f"{time} has a second, different count. Give each row its hour, "
                "or name the column of cameras with `id_field`",
            )
        frame = Frame(f"line {table.lines[row]}", time, skipped=reason, count=count)
        all_series.setdefault(series_key, Series(name, plot=plots[row] or None)).frames.append(frame)
    if not all_series:
        raise TableError(f"{path} has no times. Fill in {clock or day}.")
    if untimed := [line for line, time in zip(table.lines, times, strict=True) if time is None]:
        warn(f"These lines of {path} have no time, and are left out: {listed(untimed)}.", SkippedInputWarning)
    for series in all_series.values():
        usable = series.usable
        if usable and (usable[-1][0] - usable[0][0]).days > _LONGEST_DAYS:
            raise TableError(
                f"The times of {series.label} in {path} run from {usable[0][0]} to {usable[-1][0]}. "
                "Keep one season, and mend any reset clock."
            )
    return list(all_series.values())


def read_observed(
    path: Path, names: list[str], order: DateOrder | None, *, by_plot: bool = False
) -> dict[str, datetime.date]:
    """Read the observed heading dates of those of `names` that have one.

    With `by_plot`, a table that names both cameras and plots is matched by its plots. A plot that several
    cameras show is named "camera: plot" in `names`, and is matched by both.
    """
    table = read_table(path, *NAMES)
    ids = table.require(*("plot", "plot_id") * by_plot, *NAMES)
    days = table.days(table.require(*_OBSERVED), order)
    known: dict[str, datetime.date] = {}
    cameras = table.columns.get(table.find(*_CAMERA) or "", [""] * len(days))
    for row, (camera, name, day) in enumerate(zip(cameras, table.columns[ids], days, strict=True)):
        label = Series(camera, plot=name).label
        if by_plot and (not name or label in names):
            name = label
        if day and known.setdefault(id_key(name), day) != day:
            raise table.error(row, f"{ids} {name} has a second date. Keep only its heading date")
    observed = {name: known[id_key(name)] for name in names if id_key(name) in known}
    if not observed:
        raise TableError(f"No {ids} in {path} is one of {listed(names)}. Check the names.")
    if unmatched := known.keys() - set(map(id_key, names)):
        warn(
            f"These rows of {path} match no camera or plot: {listed(sorted(unmatched))}.", SkippedInputWarning
        )
    if undated := [name for name in names if name not in observed]:
        warn(f"These have no date in {path}, and are left out: {listed(undated)}.", SkippedInputWarning)
    return observed


def _shows_several(table: Table, camera: str, plot: str) -> bool:
    """Return whether any camera has rows of more than one plot."""
    pairs = zip(table.columns[camera], table.columns[plot], strict=True)
    named = {(id_key(name), id_key(own)) for name, own in pairs if own}
    return len(named) > len(dict(named))


def _count_column(table: Table, taken: set[str | None]) -> str:
    """Return the column of counts: the one that is so named, or else the only other column of numbers."""
    if named := table.find("count", "counts"):
        return named
    others = [name for name in table.columns if name not in taken and table.holds_numbers(name)]
    if len(others) != 1:
        raise TableError(
            f"It isn't clear which column of {table.path} holds the counts. "
            f"Give `count_column` one of: {listed(others or table.columns)}."
        )
    return others[0]
