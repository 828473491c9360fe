"""What is known of one series' heading."""

import datetime
from dataclasses import dataclass, field
from typing import Any, Literal

Signal = Literal["flowering", "rise"]
Method = Literal["corrected", "paper"]

FLAGS = {
    "no_pictures": "No picture or count could be used.",
    "few_days": "The days are too few, or too far apart, to give a date.",
    "no_flowering": "No flowering stands out from the false detections, so there is no date.",
    "no_rise": "The signal doesn't rise and stay. Heading may be before the first picture or after the last.",
    "starts_late": "The series starts after heading began, so the true date may be earlier.",
    "ends_early": "The series ends before heading is over, so the true date may be later.",
    "gaps": "Missing hours or days weigh on the date.",
    "no_midday": "Few pictures are from 9 to 15 h, when rice flowers. Check that the clock is local.",
    "other_peaks": "Many detections lie apart from the main period, and are left out.",
    "all_day": "Much is detected from morning to evening, unlike flowers. Look for a wet lens or old "
    "panicles.",
    "abrupt": "Flowering starts or stops at its height. Look for rain or a blocked view.",
    "outliers": "Single frames have far more detections than any near them. Look at the fullest frames.",
    "uneven": "The signal strays far from a steady rise. Look for a bad flight, or dates after harvest.",
    "wide_interval": "The date is poorly fixed. Look at the curve: it may have two steps or peaks.",
    "too_long": "Detections last for weeks: the model may count panicles that are past flowering.",
}


@dataclass(frozen=True)
class Dating:
    """The dates, each None where unknown, and a row of the table `daily` for each day."""

    flags: list[str]
    days: list[dict[str, Any]] = field(default_factory=list)
    heading_date: datetime.date | None = None
    date_low: datetime.date | None = None
    date_high: datetime.date | None = None
    date_10: datetime.date | None = None
    date_90: datetime.date | None = None
    background: float | None = None


def raised(**flags: object) -> list[str]:
    """The names of those that are true."""
    return [name for name, true in flags.items() if true]
