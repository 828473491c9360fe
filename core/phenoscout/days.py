"""Parses the days that options give."""

import datetime

from phenoscout.errors import SettingError


def parse_day(date: datetime.date | str | None, option: str = "`date`") -> datetime.date | None:
    """Return an option's day without any time, or None if the option is not given."""
    if not date:
        return None
    try:
        text = date if isinstance(date, str) else f"{date:%Y-%m-%d}"
        return datetime.date.fromisoformat(text)
    except ValueError as error:
        raise SettingError(f"{option} must be a day written as YYYY-MM-DD, not '{date}'.") from error
