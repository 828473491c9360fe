"""Days as options give them."""

import datetime

from phenoscout.errors import SettingError


def parse_day(date: datetime.date | str | None, option: str = "--date") -> datetime.date | None:
    """The day of an option, without any time."""
    try:
        return (
            datetime.date.fromisoformat(date if isinstance(date, str) else f"{date:%Y-%m-%d}")
            if date
            else None
        )
    except ValueError as error:
        raise SettingError(f"{option} must be a day written as YYYY-MM-DD, not '{date}'.") from error
