"""When each picture of a camera was taken. A file's modification time is never used."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Literal

from phenoscout.errors import PictureError, warn

TimeSource = Literal["exif", "name"]
Time = datetime.datetime

_NAMED = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)"
    r"(?:(?:[-_ T/]{0,3}| at )(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\d{3})?)?)?(?!\d)"
)
_FIRST_YEAR = 2002
"""Clocks that lose power start again in 1970, 1980, 2000 or 2001."""
_LONGEST_GAP_DAYS = 90
_NOON = 12


def time_in_name(name: str) -> tuple[Time, bool] | None:
    """The time in a name or a relative path, year first, and whether it has an hour. A bare day is noon."""
    for text in (name.rpartition("/")[2], name):
        for match in _NAMED.finditer(text):
            year, _, month, day, *clock = match.groups()
            with suppress(ValueError):
                noon = Time(int(year), int(month), int(day), _NOON)
                if clock[0] is None:
                    return noon, False
                with suppress(ValueError):
                    return Time.combine(noon, datetime.time(*(int(part or 0) for part in clock))), True  # type: ignore[arg-type]
                return noon, False
    return None


def settle_times(
    camera: str, names: Sequence[str], taken: Sequence[str | None], source: TimeSource | None
) -> list[Time | str]:
    """For each picture its time, or the reason why it has none."""
    times: list[Time | str] = []
    reset = other_hour = 0
    for name, text in zip(names, taken, strict=True):
        exif = Time.fromisoformat(text) if text and source != "name" else None
        named, has_hour = (source != "exif" and time_in_name(name)) or (None, False)
        sound = [time for time in (exif, named) if time and time.year >= _FIRST_YEAR]
        if not sound:
            times.append("clock_reset" if exif or named else "no_time")
        elif sound[0].date() != sound[-1].date():
            times.append("times_differ")
        else:
            times.append(sound[0])
            reset += bool(exif and named and len(sound) == 1)
            other_hour += has_hour and abs(sound[0] - sound[-1]) >= datetime.timedelta(hours=1)
    choose = "Choose one with --time-source exif or name."
    if 2 * (differ := times.count("times_differ")) > len(times):
        first = times.index("times_differ")
        raise PictureError(
            f"EXIF and the name give different days for {differ:,} of the {len(times):,} pictures of "
            f"{camera}: {names[first]} says {taken[first]} in its EXIF. {choose}"
        )
    if reset:
        warn(f"{camera}: in {reset:,} pictures EXIF or the name shows a reset clock. The other is used.")
    if other_hour:
        warn(f"{camera}: EXIF and name differ by hours in {other_hour:,} pictures. EXIF is used. {choose}")
    return _one_season(camera, times)


def _one_season(camera: str, times: list[Time | str]) -> list[Time | str]:
    """A clock may also restart in the year of its making. The longest run of days is the season."""
    days = sorted({time.date() for time in times if isinstance(time, Time)})
    runs = [days[:1]]
    for before, day in pairwise(days):
        if (day - before).days > _LONGEST_GAP_DAYS:
            runs.append([])
        runs[-1].append(day)
    season = max(reversed(runs), key=len)
    if len(runs) > 1:
        warn(f"{camera}: only {season[0]} to {season[-1]} is used. Other pictures are months away from that.")
    kept = set(season)
    return [time if isinstance(time, str) or time.date() in kept else "other_season" for time in times]
