"""The incidence at which to spray, which may change with the date."""

import datetime
import re
from pathlib import Path

from phenoscout.errors import SettingError, TableError, require_range
from phenoscout.outputs import StrPath
from phenoscout.vector.tables import TABLE_SUFFIXES, DateOrder, read_table

Steps = list[tuple[tuple[int, int], float]]
"""Thresholds in percent, each with the last month and day on which it holds."""

_YEAR_END = (12, 31)
_GERMAN: list[Steps] = [
    [((7, 31), 5), ((8, 15), 15), (_YEAR_END, 45)],
    [((8, 15), 15), (_YEAR_END, 45)],
    [(_YEAR_END, 45)],
]
"""For the first, the second and later treatments against leaf diseases of sugar beet."""
_MONTH_DAY = re.compile(r"(\d\d?)-(\d\d?)")
_UNTIL = ("until", "to", "date")


def threshold_file(threshold: float | StrPath | None) -> Path | None:
    """The file that `--threshold` names, if it names one."""
    if threshold is None or isinstance(threshold, int | float):
        return None
    return Path(threshold) if Path(threshold).suffix.lower() in TABLE_SUFFIXES else None


def threshold_on(
    day: datetime.date | None, threshold: float | StrPath | None, treatment: int, order: DateOrder | None
) -> float:
    """The threshold that holds on `day`: from a number, steps in text, a table, or the German table."""
    require_range("--treatment", treatment, 1, 20)
    if threshold is None:
        steps = _GERMAN[min(treatment, len(_GERMAN)) - 1]
    elif treatment != 1:
        raise SettingError("--treatment chooses among the German thresholds. Leave it out, or --threshold.")
    else:
        steps = _read(path, order) if (path := threshold_file(threshold)) else _parse(str(threshold))
    ends = [end for end, _ in steps]
    if ends != sorted(set(ends)):
        raise SettingError(
            "The days in --threshold must rise through one year, and only the last may be open."
        )
    for _, percent in steps:
        require_range("--threshold", percent, 0.01, 100)
    if ends == [_YEAR_END]:
        return float(steps[0][1])
    if day is None:
        raise SettingError("The threshold depends on the day. Give --date YYYY-MM-DD.")
    for end, percent in steps:
        if (day.month, day.day) <= end:
            return float(percent)
    raise SettingError(f"--threshold has no value for {day}. End it with one that has no last day.")


def _parse(text: str) -> Steps:
    try:
        parts = [part.strip().rpartition(":") for part in text.split(",")]
        if sum(not until for until, _, _ in parts) > 1:
            raise ValueError(text)
        return [(_month_day(until), float(percent.removesuffix("%"))) for until, _, percent in parts]
    except ValueError as error:
        raise SettingError(
            f"--threshold must be a number such as 7.5, steps such as 07-31:5,08-15:15,45 (month first), "
            f"or a CSV or xlsx file, not '{text}'."
        ) from error


def _read(path: Path, order: DateOrder | None) -> Steps:
    table = read_table(path, *_UNTIL)
    until, column = table.require(*_UNTIL), table.require("threshold", "threshold_pct")
    texts, steps = table.columns[until], []
    if not all(_MONTH_DAY.fullmatch(text) for text in texts if text):
        texts = [f"{day:%m-%d}" if day else "" for day in table.days(until, order)]
    for row, (text, percent) in enumerate(zip(texts, table.percentages(column), strict=True)):
        if percent is None:
            raise table.error(row, f"{column} is empty")
        try:
            steps.append((_month_day(text), percent))
        except ValueError as error:
            raise TableError(f"{path} has the day '{text}'. Write the month first, as in 07-31.") from error
    return sorted(steps)


def _month_day(text: str) -> tuple[int, int]:
    if not text:
        return _YEAR_END
    day = datetime.datetime.strptime(f"2000-{text.strip()}", "%Y-%m-%d")
    return day.month, day.day
