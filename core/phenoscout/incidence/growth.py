"""A field must be seen again before its epidemic may have taken it over the threshold."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from math import hypot

from scipy.special import logit, ndtri

LONGEST_GAP_DAYS = 28
_CERTAINTY = 0.95
_LEAST_PCT = 0.25
"""Less disease than this can't be told from none, and may be there at any time."""


@dataclass(frozen=True)
class Growth:
    """The logit of incidence rises by over `usual` a day in one week in two, and `fast` in one in ten."""

    usual: float
    fast: float

    def last_safe_day(
        self,
        seen_on: datetime.date,
        di_pct: float,
        di_high_pct: float,
        threshold_on: Callable[[datetime.date], float],
    ) -> datetime.date:
        """Return the last day on which the field is 95 % sure to be under that day's threshold.

        The logit that was seen, and its growth, are each normal. The day is no earlier than the next one.
        """
        start, high = (logit(min(max(pct, _LEAST_PCT), 99.9) / 100) for pct in (di_pct, di_high_pct))
        start_sd = (high - start) / ndtri(0.975)
        growth_sd = max(self.fast - self.usual, 0) / ndtri(0.9)

        def is_safe(days: int) -> bool:
            bound = start + self.usual * days + ndtri(_CERTAINTY) * hypot(start_sd, growth_sd * days)
            return bool(bound < logit(threshold_on(seen_on + datetime.timedelta(days)) / 100))

        first_unsafe = next((days for days in range(1, LONGEST_GAP_DAYS + 1) if not is_safe(days)), None)
        return seen_on + datetime.timedelta(max(first_unsafe - 1, 1) if first_unsafe else LONGEST_GAP_DAYS)
