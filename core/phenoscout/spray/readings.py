"""Readings are what a source shows in each cell, before anything is inferred about incidence."""

from dataclasses import dataclass, field

import numpy as np

from phenoscout.incidence.levels import Interval
from phenoscout.incidence.pattern import Pattern
from phenoscout.incidence.shares import Mask, Numbers
from phenoscout.leaves.quality import faults_among


@dataclass(frozen=True)
class Readings:
    """This holds a column for each measure, and each cell's flags. A flagged cell is unknown.

    The `pattern` is None if nothing could be read. A source of another value than incidence also gives that
    `value`, and what was measured `at_points` in each cell.
    """

    columns: dict[str, Numbers]
    flags: list[str | None]
    pattern: Pattern | None = None
    notes: list[str] = field(default_factory=list)
    left_out_error: float | None = None
    value: Interval | None = None
    at_points: Numbers | float = np.nan

    @property
    def is_known(self) -> Mask:
        """Return which cells have no flag."""
        return np.array([flags is None for flags in self.flags], bool)

    @property
    def unreadable(self) -> Mask:
        """Return which cells have a picture that couldn't show a young spot."""
        return np.array(
            [bool(faults_among(flags)) or "too_high" in (flags or "") for flags in self.flags], bool
        )
