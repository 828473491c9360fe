"""Finds when each picture of a camera was taken. A file's modification time is never used."""

import cmath
import datetime
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Literal

from phenoscout.errors import DateWarning, PictureError, SkippedInputWarning, warn

TimeSource = Literal["exif", "name"]
Time = datetime.datetime

_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)")
"""This matches a day with the year first, such as 20130822 or 2013-08-22."""
_AM_PM = r"(?!\d)(?:[-_.\s]?(?P<half>[AaPp])\.?[Mm](?![A-Za-z]))?"
"""This matches the end of a time, with its AM or PM if it has one."""
_CLOCK_NEXT = re.compile(
    r"(?:[-_ T/]{0,3}| at )(?P<hour>\d\d|\d(?=[.:h]\d\d|.*[AaPp][Mm]\b))[-_.:h/]?(?P<minute>\d\d)"
    r"(?:[-_.:m/]?(?P<second>\d\d)(?:\d{3})?)?" + _AM_PM
)
"""This matches a time right after the day, where it needs no separators, such as 0804."""
_CLOCK_APART = re.compile(
    r"(?<![\d.])(?P<hour>[01]?\d|2[0-3])(?=[-_./]\d\d[-_./]\d\d(?!\d)|[.:h]\d\d(?!\d)|[-_\d\s]*[AaPp]\.?[Mm](?![A-Za-z]))"
    r"(?:[-_.:h/]?(?P<minute>[0-5]\d))?(?:[-_.:m/]?(?P<second>[0-5]\d))?" + _AM_PM
)
"""This matches a time anywhere in a name, such as 09.05.07, 09/05/07 in folders, 9h05 or 2 PM."""
_FIRST_YEAR = 2002
"""An earlier year shows a reset clock: those that lose power start again in 1970, 1980, 2000 or 2001."""
_LONGEST_GAP_DAYS = 90
"""A longer gap between pictures starts another season."""
_NOON = 12
_UNIX = re.compile(r"(?<!\d)(1\d{9})(?:\d{3})?(?!\d)")
_FARTHEST_WEST = -10


def time_in_name(name: str) -> tuple[Time, bool] | None:
    """Return the time in a name or a relative path, and whether it has an hour; or None if it has no day.

    The year must come first. A day with no hour is taken as noon.
    """
    for start in (name.rfind("/") + 1, 0):
        for match in _DAY.finditer(name, start):
            with suppress(ValueError):
                noon = Time(int(match[1]), int(match[3]), int(match[4]), _NOON)
                after = name[match.end() :]
                before = name[: match.start()]
                if not after[:1].isdigit() or _CLOCK_NEXT.match(after):
                    clock = _clock(after, before)
                    return (Time.combine(noon, clock), True) if clock else (noon, False)
    return None


def unix_time(name: str) -> Time | None:
    """Return the time in UTC of a file that is named by its seconds, or milliseconds, since 1970."""
    found = _UNIX.search(name, name.rfind("/") + 1)
    time = Time(1970, 1, 1) + datetime.timedelta(seconds=int(found[1])) if found else None
    is_plausible = time and _FIRST_YEAR <= time.year <= Time.now().year + 1
    return time if is_plausible and not time_in_name(name[name.rfind("/") + 1 :]) else None


def hours_from_utc(daylight: Sequence[tuple[Time, float]]) -> int:
    """Return the time zone in which these amounts of daylight, at their times in UTC, centre on noon."""
    middle = sum(
        light * cmath.exp(2j * cmath.pi * (time.hour + time.minute / 60) / 24) for time, light in daylight
    )
    hours = round(_NOON - 24 * cmath.phase(middle) / (2 * cmath.pi)) if middle else 0
    return (hours - _FARTHEST_WEST) % 24 + _FARTHEST_WEST


def days_in_name(name: str) -> set[datetime.date]:
    """Return every day in a name that has the year first."""
    found = (time_in_name(name[match.start() :]) for match in _DAY.finditer(name))
    return {time.date() for time, _ in filter(None, found) if time.year >= _FIRST_YEAR}


def _clock(after: str, before: str) -> datetime.time | None:
    """Find the time of day in the text after or before the day in a name.

    Right after the day, any digits are a time. Elsewhere they may be a counter, and need separators.
    """
    later = _CLOCK_APART.search(after)
    adjacent = _CLOCK_NEXT.match(after)
    earlier = _CLOCK_APART.search(before)
    candidates = [later, adjacent, earlier]
    # A numbered folder after the day is no time if the file's own name has one.
    if adjacent and not (later and later.start() > after.rfind("/") >= adjacent.start("minute")):
        candidates = [adjacent, earlier]
    for match in filter(None, candidates):
        hour = int(match["hour"])
        half = (match["half"] or "").lower()
        if half and hour <= 12:
            hour = hour % 12 + (12 if half == "p" else 0)
        with suppress(ValueError):
            return datetime.time(hour, int(match["minute"] or 0), int(match["second"] or 0))
    return None


def settle_times(
    camera: str,
    names: Sequence[str],
    taken: Sequence[str | None],
    source: TimeSource | None,
    hours_east: int = 0,
) -> list[Time | str]:
    """Return each picture's time from its EXIF or its name, or else the reason why it has none.

    A Unix time serves where there is no EXIF, in the zone `hours_east` of UTC.
    """
    times: list[Time | str] = []
    reset = other_hour = 0
    bare_days: Counter[datetime.date] = Counter()
    for name, text in zip(names, taken, strict=True):
        exif = Time.fromisoformat(text) if text and source != "name" else None
        in_name = time_in_name(name) if source != "exif" else None
        if source != "exif" and (stamp := unix_time(name)):
            is_tagged = exif and exif.year >= _FIRST_YEAR
            in_name = None if is_tagged else (stamp + datetime.timedelta(hours=hours_east), True)
        named, has_hour = in_name or (None, False)
        plausible = [time for time in (exif, named) if time and time.year >= _FIRST_YEAR]
        if not plausible:
            times.append("clock_reset" if exif or named else "no_time")
        elif plausible[0].date() != plausible[-1].date():
            times.append("times_differ")
        else:
            times.append(plausible[0])
            if plausible[0] is named and not has_hour:
                bare_days[plausible[0].date()] += 1
            if exif and named and len(plausible) == 1:
                reset += 1
            if has_hour and abs(plausible[0] - plausible[-1]) >= datetime.timedelta(hours=1):
                other_hour += 1
    choose = "Choose one with `time_source='exif'` or `time_source='name'`."
    differ = times.count("times_differ")
    if 2 * differ > len(times):
        first = times.index("times_differ")
        raise PictureError(
            f"EXIF and the name give different days for {differ:,} of the {len(times):,} pictures of "
            f"{camera}: {names[first]} says {taken[first]} in its EXIF. {choose}"
        )
    if reset:
        warn(
            f"{camera}: in {reset:,} pictures EXIF or the name shows a reset clock. The other is used.",
            DateWarning,
        )
    if other_hour:
        warn(
            f"{camera}: EXIF and name differ by hours in {other_hour:,} pictures. EXIF is used. {choose}",
            DateWarning,
        )
    shared = Counter(time.date() for time in times if isinstance(time, Time))
    if bare := sum(count for day, count in bare_days.items() if shared[day] > 1):
        warn(
            f"{camera}: {bare:,} pictures share their day with others, but have no hour in EXIF or the name. "
            "All count as taken at noon, so the time of day can't be allowed for. Name them as "
            "201308220804.jpg.",
            DateWarning,
        )
    return times


def one_season(camera: str, times: list[Time | str]) -> list[Time | str]:
    """Replace each time outside the longest run of days, which is the season, with "other_season".

    This also catches a clock that restarts in the year of its making.
    """
    days = sorted({time.date() for time in times if isinstance(time, Time)})
    runs = [days[:1]]
    for before, day in pairwise(days):
        if (day - before).days > _LONGEST_GAP_DAYS:
            runs.append([])
        runs[-1].append(day)
    season = max(reversed(runs), key=len)
    if len(runs) > 1:
        warn(
            f"{camera}: only {season[0]} to {season[-1]} is used. Other pictures are months away from that.",
            SkippedInputWarning,
        )
    kept = set(season)
    return [time if isinstance(time, str) or time.date() in kept else "other_season" for time in times]
