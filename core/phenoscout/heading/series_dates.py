"""A counted series gets its date, unless its pictures don't suit the model."""

import datetime
from dataclasses import replace

import numpy as np

from phenoscout.errors import SettingError
from phenoscout.heading.dating import Dating, Method, Signal
from phenoscout.heading.flowering import date_flowering
from phenoscout.heading.own_false_alarms import drop_false_alarms, median_chance
from phenoscout.heading.rise import date_rise
from phenoscout.heading.series import Series
from phenoscout.models.architectures import VIEWS

_MIN_RISE_PCT = 20
"""A signal must rise by more than this percentage of the windows. Less could be a change of light."""
_NIGHT_HOURS = (23, 0, 1, 2)
_LEAD = datetime.timedelta(3)
"""Frames are plainly from before heading if they are this long before the first flowers."""
_SURE = 0.9
"""Real flowers have a median chance over this. What is only mistaken for them has less."""
_LEAST_RICE = 0.4
"""Pictures suit the model if this share of them looks like rice in which flowers could show."""


def date_series(
    series: Series, signal: Signal, method: Method, no_flowers_until: datetime.date | None
) -> Dating:
    """Estimate one series' heading date in the way that suits its signal."""
    if not series.usable:
        return Dating(["no_pictures"])
    times, frames = zip(*series.usable, strict=True)
    if series.is_timed_by_count and _is_light_at_night(series):
        return Dating(["daylight_at_night"])
    if signal == "flowering":
        dating = _by_flowering(series, method, no_flowers_until)
    elif frames[0].windows:
        shares = [100 * frame.count / frame.windows for frame in frames]
        dating = date_rise(times, shares, _MIN_RISE_PCT, by_model=True)
    else:
        dating = date_rise(times, [frame.count for frame in frames], 0)
    return replace(dating, flags=[*dating.flags, *series.flags])


def require_series_after(day: datetime.date, all_series: list[Series]) -> None:
    """Refuse a day without flowers that lies before every series, as one of the wrong year does."""
    first = min((series.usable[0][0].date() for series in all_series if series.usable), default=day)
    if day < first:
        raise SettingError(f"`no_flowers_until` is {day}, but the first frame is of {first}. Check that day.")


def _is_light_at_night(series: Series) -> bool:
    """Return whether most frames from around midnight could be counted, as none from a real night can."""
    lit = [not frame.skipped for frame in series.frames if frame.time and frame.time.hour in _NIGHT_HOURS]
    return 2 * sum(lit) > len(lit)


def _by_flowering(series: Series, method: Method, given: datetime.date | None) -> Dating:
    """Date the flowering, without the false alarms that the frames from before it show."""
    times, frames = zip(*series.usable, strict=True)
    dating = plain = date_flowering(times, [frame.count for frame in frames], method)
    until = given
    if not until and dating.first_flower_date and method != "paper":
        until = dating.first_flower_date - _LEAD
    if until and (early := [frame.count for time, frame in series.usable if time.date() <= until]):
        false_alarms = round(sum(filter(None, early)))
        drop_false_alarms(series, until)
        dating = date_flowering(times, [frame.count for frame in frames], method, given)
        dating = replace(dating, no_flowers_until=until, false_alarms=false_alarms)
    if given and _shows_flowers_by(given, plain):
        dating = replace(dating, flags=["flowers_too_early", *dating.flags])
    if cause := _unsuited(series, dating):
        days = [day | {"progress_pct": None} for day in dating.days]
        return Dating([cause], days, background=dating.background)
    return dating


def _shows_flowers_by(day: datetime.date, dating: Dating) -> bool:
    """Return whether half of the flowering is done by a day, or a tenth of it after quiet days."""
    reached = dating.date_10 if dating.first_flower_date else dating.heading_date
    return reached is not None and reached <= day


def _unsuited(series: Series, dating: Dating) -> str | None:
    """Return the flag that says why the model can't be trusted on these pictures, if it can't.

    Flowers of which it is sure vouch for the pictures, whatever lies around them.
    """
    views = [frame.views for _, frame in series.usable if frame.views]
    if not views:
        return None
    rice, *others = np.mean(views, axis=0)
    cause = VIEWS[1 + int(np.argmax(others))] if rice < _LEAST_RICE else None
    if not (dating.date_10 and dating.date_90):
        return cause
    flowering = [frame for time, frame in series.usable if dating.date_10 <= time.date() <= dating.date_90]
    return None if median_chance(flowering) > _SURE else cause
