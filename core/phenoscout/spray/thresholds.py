"""The threshold is the incidence at which to spray, and may change with the date."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from phenoscout.crops.crop import Crop
from phenoscout.errors import (
    AmbiguousInputWarning,
    SettingError,
    TableError,
    require_choice,
    require_range,
    warn,
)
from phenoscout.outputs import StrPath
from phenoscout.raster.indices import INDICES
from phenoscout.vector.tables import TABLE_SUFFIXES, DateOrder, Table, read_table

Side = Literal["above", "below"]
MonthDay = tuple[int, int]
Steps = list[tuple[MonthDay, float | None]]
"""Steps are thresholds in percent, each with the last month and day on which it holds.

None is no threshold.
"""

_YEAR_END = (12, 31)
_LEAP_YEAR = 2000
_TWO_NUMBERS = re.compile(r"(\d\d?)([-/.])(\d\d?)\.?")
_UNTIL = ("until", "to")
_FROM = ("from", "since", "start")
_DATE = "date"
_SEASON_DAYS = 75
"""Steps within this many days of the map's day may well be what the user meant."""
_FALLS_WITH_DISEASE = re.compile(f"({'|'.join(INDICES)}|cover_pct|(plant_)?height_m)", re.IGNORECASE)
_RISES_WITH_DISEASE = re.compile("(di_|ds_|incidence|severity|counted|diseased).*", re.IGNORECASE)


@dataclass(frozen=True)
class Threshold:
    """Cells are sprayed from this `level` up, or if `below` from it down.

    The level is an incidence in percent, unless `value` names another quantity. `origin` names the crop's
    thresholds, if it is one of those.
    """

    level: float
    value: str | None = None
    below: bool = False
    origin: str | None = None

    @classmethod
    def of_value(cls, value: str, level: float | str | None, side: Side | None) -> "Threshold":
        """Return the user's own threshold for a value. Its name may tell on which side of it to spray."""
        try:
            number = float(str(level).removesuffix("%"))
        except ValueError:
            raise SettingError(
                f"No table of thresholds holds for `value='{value}'`. Give ground counts with `calibrate`, "
                f"or as `threshold` one number of your own, in the unit of {value}."
            ) from None
        require_range("`threshold`", number, -1e15, 1e15)
        if side is not None:
            require_choice("`spray_if`", side, ("above", "below"))
        elif not (_FALLS_WITH_DISEASE.fullmatch(value) or _RISES_WITH_DISEASE.fullmatch(value)):
            raise SettingError(
                f"Disease may raise {value} or lower it. Say which side of the threshold is sprayed, with "
                "`spray_if='above'` or `spray_if='below'`."
            )
        return cls(number, value, side == "below" if side else bool(_FALLS_WITH_DISEASE.fullmatch(value)))

    @property
    def sign(self) -> int:
        """Return the factor that makes a worse reading a larger one."""
        return -1 if self.below else 1

    @property
    def words(self) -> str:
        """Return the threshold in words, such as "5 % incidence" or "ndre 0.3 or less"."""
        if not self.value:
            return f"{self.level:g} % incidence" + (f" ({self.origin})" if self.origin else "")
        return f"{self.value} {self.level:g} or {'less' if self.below else 'more'}"


def threshold_file(threshold: float | StrPath | None) -> Path | None:
    """Return the file that `threshold` names, if it names one."""
    if threshold is None or isinstance(threshold, int | float):
        return None
    return Path(threshold) if Path(threshold).suffix.lower() in TABLE_SUFFIXES else None


def threshold_on(
    day: datetime.date | None,
    threshold: float | StrPath | None,
    treatment: int,
    order: DateOrder | None,
    crop: Crop,
) -> float:
    """Return the threshold that holds on `day`, from a number, steps in text, a table, or else the crop."""
    require_range("`treatment`", treatment, 1, 20)
    if threshold is None:
        return _percent_on(_parse(crop.thresholds[:treatment][-1], None), day)
    if treatment != 1:
        raise SettingError("`treatment` chooses among the crop's thresholds. Leave it out, or `threshold`.")
    if order is not None:
        require_choice("`date_order`", order, ("dmy", "mdy"))
    readings = _readings(threshold, day, order)
    steps = readings.pop(order if order in readings else "mdy")
    percent = _percent_on(steps, day)
    if not (day and readings):
        return percent
    _, other_steps = readings.popitem()
    other = _percent_on(other_steps, day)
    if other != percent:
        doubt = (
            f"On {day}, `threshold` is {percent:g} % with the {'day' if order == 'dmy' else 'month'} first, "
            f"and {other:g} % the other way round. Say which comes first with "
            "`date_order='dmy'` or `date_order='mdy'`."
        )
        if _days_away(steps, day) > max(_days_away(other_steps, day), _SEASON_DAYS) and order != "mdy":
            raise SettingError(doubt)
        if not order and _days_away(other_steps, day) < _SEASON_DAYS:
            warn(doubt, AmbiguousInputWarning)
    return percent


def _readings(
    threshold: float | StrPath, day: datetime.date | None, order: DateOrder | None
) -> dict[str | None, Steps]:
    """Return the steps as read with the month first and with the day first, as far as they make sense.

    Days such as 07-31 are read whatever the `order`, which may be meant for the table of counts.
    """
    path = threshold_file(threshold)
    readings: dict[str | None, Steps] = {}
    errors = []
    orders: dict[str, DateOrder | None] = {"mdy": "mdy" if order == "mdy" else None, "dmy": "dmy"}
    for name, tried in orders.items():
        try:
            steps = _read(path, tried) if path else _parse(str(threshold), tried)
            _percent_on(steps, day)
        except (SettingError, TableError) as error:
            errors.append(error)
        else:
            readings[name] = steps
    if "mdy" in readings or order in readings:
        return readings
    raise errors[-1 if order == "dmy" else 0]


def _percent_on(steps: Steps, day: datetime.date | None) -> float:
    """Return the threshold that holds on `day`, and refuse steps that are invalid or don't cover it."""
    ends = [end for end, _ in steps]
    if ends != sorted(set(ends)):
        raise SettingError(
            "The days in `threshold` must rise through one year, and only the last may be open. "
            "If they are written day first, give `date_order='dmy'`."
        )
    for _, percent in steps:
        if percent is not None:
            require_range("`threshold`", percent, 0.01, 100)
    if day is None and ends != [_YEAR_END]:
        raise SettingError("The threshold depends on the day. Give `date` as YYYY-MM-DD.")
    percent = next((percent for end, percent in steps if not day or (day.month, day.day) <= end), None)
    if percent is None:
        raise SettingError(f"`threshold` has no value for {day}. Add a step that holds on that day.")
    return float(percent)


def _days_away(steps: Steps, day: datetime.date) -> int:
    """Return the number of days from `day` to the furthest change of threshold."""
    ends = [datetime.date(_LEAP_YEAR, *end) for end, _ in steps if end != _YEAR_END]
    return max((abs((end - day.replace(year=_LEAP_YEAR)).days) for end in ends), default=0)


def _parse(text: str, order: DateOrder | None) -> Steps:
    """Parse a number, or steps such as "07-31:5,08-15:15,45"."""
    try:
        parts = [part.strip().rpartition(":") for part in text.split(",")]
        if sum(not until for until, _, _ in parts) > 1:
            raise ValueError(text)
        return [
            (_month_day(until, order) or _YEAR_END, float(percent.removesuffix("%")))
            for until, _, percent in parts
        ]
    except ValueError as error:
        raise SettingError(
            "`threshold` must be a number such as 7.5, steps such as 07-31:5,08-15:15,45 (month first, or "
            f"give `date_order='dmy'`), or a CSV or xlsx file, not '{text}'."
        ) from error


def _read(path: Path, order: DateOrder | None) -> Steps:
    """Read steps from a table that gives the last day of each threshold, or the first."""
    table = read_table(path, *_UNTIL, *_FROM, _DATE)
    when = table.require(*_UNTIL, *_FROM, _DATE)
    column = table.require("threshold", "threshold_pct")
    days = _month_days(table, when, order)
    percents = table.percentages(column)
    if None in percents:
        raise table.error(percents.index(None), f"{column} is empty")
    is_dated = when == table.find(_DATE)
    if is_dated and days[0] and days[-1]:
        raise TableError(
            f"The days in {path} may be the last or the first on which each threshold holds. "
            f"Rename the column {when} to 'until' or to 'from'."
        )
    if when == table.find(*_FROM) or (is_dated and days[-1]):
        return _from_starts(days, percents)
    return sorted(zip((day or _YEAR_END for day in days), percents, strict=True))


def _from_starts(starts: Sequence[MonthDay | None], percents: Sequence[float | None]) -> Steps:
    """Turn thresholds with first days into steps.

    Each holds until the day before the next starts. A blank start is that of the year.
    """
    rows = sorted(zip((start or (1, 1) for start in starts), percents, strict=True))
    eves = [datetime.date(_LEAP_YEAR, *start) - datetime.timedelta(1) for start, _ in rows]
    ends = [*((eve.month, eve.day) for eve in eves), _YEAR_END]
    steps = list(zip(ends, [None, *(percent for _, percent in rows)], strict=True))
    return steps[1:] if rows[0][0] == (1, 1) else steps


def _month_days(table: Table, column: str, order: DateOrder | None) -> list[MonthDay | None]:
    texts = table.columns[column]
    if not all(_TWO_NUMBERS.fullmatch(text) for text in texts if text):
        return [(day.month, day.day) if day else None for day in table.days(column, order)]
    try:
        return [_month_day(text, order) for text in texts]
    except ValueError as error:
        raise TableError(
            f"{table.path} has the days {', '.join(filter(None, texts))}. Write them month first, as in "
            "07-31, or say which is first with `date_order='dmy'` or `date_order='mdy'`."
        ) from error


def _month_day(text: str, order: DateOrder | None) -> MonthDay | None:
    """Parse a month and day, or return None for a blank.

    With a dash the month is first, unless `order` says otherwise. Other separators need an `order`.
    """
    if not text:
        return None
    found = _TWO_NUMBERS.fullmatch(text.strip())
    if not found or (found[2] != "-" and not order):
        raise ValueError(text)
    numbers = int(found[1]), int(found[3])
    month, day_of_month = numbers[::-1] if order == "dmy" else numbers
    day = datetime.date(_LEAP_YEAR, month, day_of_month)
    return day.month, day.day
