"""Defines the dates and flags that describe one series' heading."""

import datetime
from dataclasses import dataclass, field
from typing import Any, Literal

Signal = Literal["flowering", "rise"]
Method = Literal["corrected", "paper"]

FLAGS = {
    "no_pictures": "No picture or count could be used.",
    "few_days": "The days are too few, or too far apart, to give a date. Flights some days apart need a "
    "model from `phenoscout train flowers --observed`.",
    "no_flowering": "No flowering stands out from the false detections, so there is no date. If the rice "
    "flowered, check the focus and the window with `phenoscout explain`. Pictures from a drone show no "
    "flowers, and need a model from `phenoscout train flowers --observed`.",
    "flowers_too_early": "The counts rise like flowering before `no_flowers_until`. If those were flowers, "
    "the date is too late: give an earlier day.",
    "too_coarse": "The pictures are too coarse to show flowers, so there is no date. Bring the camera "
    "nearer, or give a smaller `window_px`. For a drone, make a model with "
    "`phenoscout train flowers --observed`.",
    "unfamiliar": "The pictures are unlike the rice that the model knows, so there is no date. Check that "
    "`window_px` is a panicle's size. Then correct the model with `phenoscout sort`, or for a drone make one "
    "with `phenoscout train flowers --observed`.",
    "daylight_at_night": "The video shows daylight at night, so its times are wrong and there is no date. "
    "Check `video_start` and `interval_minutes`. If the camera rests at night, give `video_hours`.",
    "no_rise": "The signal doesn't rise and stay. Heading may be before the first picture or after the last.",
    "starts_late": "The series may start after heading began, so the true date may be earlier.",
    "ends_early": "The series ends before heading is over, so the true date may be later.",
    "gaps": "Missing hours or days weigh on the date.",
    "no_midday": "Few pictures are from 9 to 15 h, when rice flowers. Check that the clock is local.",
    "other_peaks": "Many detections lie apart from the main period, and are left out.",
    "all_day": "Much is detected from morning to evening, unlike flowers. Look for a wet lens or old "
    "panicles.",
    "abrupt": "Flowering starts or stops at its peak. Look for rain or a blocked view.",
    "outliers": "Single frames have far more detections than any near them. Look at the fullest frames.",
    "uneven": "The signal strays far from a steady rise. Look for a bad flight, or dates after harvest.",
    "wide_interval": "The date is poorly fixed. Look at the curve: it may have two steps or peaks.",
    "moved": "The camera moved, and the regions moved with it. Check them on the report's frames.",
    "view_changed": "Some frames don't match those before them, so the regions may have slipped off their "
    "plots. Look at the report's frames.",
    "too_long": "Detections last for weeks: the model may count panicles that are past flowering.",
}
"""Each flag that a series can get is explained to the user in these words."""


@dataclass(frozen=True)
class Dating:
    """A dating holds one series' flags and dates, and in `days` its rows of the table `daily`.

    A date is None where it is unknown. `date_low` and `date_high` bound the heading date, and `date_10` and
    `date_90` are the days on which 10 % and 90 % are reached. The frames up to `no_flowers_until` had this
    many `false_alarms`.
    """

    flags: list[str]
    days: list[dict[str, Any]] = field(default_factory=list)
    heading_date: datetime.date | None = None
    date_low: datetime.date | None = None
    date_high: datetime.date | None = None
    date_10: datetime.date | None = None
    date_90: datetime.date | None = None
    background: float | None = None
    first_flower_date: datetime.date | None = None
    no_flowers_until: datetime.date | None = None
    false_alarms: int | None = None


def raised_flags(**flags: object) -> list[str]:
    """Return the names of the flags that are true."""
    return [name for name, true in flags.items() if true]
