"""A flight is a source with all else that is known of its day: counts, a review, and an earlier lesson."""

import datetime
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from phenoscout.crops.crop import Crop
from phenoscout.days import parse_day
from phenoscout.errors import LayerError, SettingError
from phenoscout.incidence.error_rates import ErrorRates
from phenoscout.incidence.shares import USUAL_LEAVES
from phenoscout.plots.counting import Counting
from phenoscout.plots.review_file import Review
from phenoscout.spray.counts import CellCounts, CountFile
from phenoscout.spray.ground import Cells
from phenoscout.spray.lessons import Lesson, kind_of
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.rounds import Rounds
from phenoscout.spray.sources import MapSource
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file, find_described, with_relative_path
from phenoscout.vector.tables import DateOrder


@dataclass(frozen=True, kw_only=True)
class Flight:
    """What is `given` comes from the options. The rest comes from the `earlier` map.

    If that map is of this flight, it is also the `same`, and its day, review and counts hold. From another
    flight only its lesson does.
    """

    source: MapSource
    crop: Crop
    earlier: SprayMap | None
    same: SprayMap | None
    given_day: datetime.date | None
    given_review: Path | None
    given_counts: Source | None
    keeps_counts: bool
    date_order: DateOrder | None

    @property
    def day(self) -> datetime.date | None:
        """Return the day on which the source shows the field."""
        return self.source.day or (self.same and self.same.flight_day) or self.map_day

    @property
    def map_day(self) -> datetime.date | None:
        """Return the day whose threshold holds."""
        return self.given_day or (self.same and self.same.day) or self.source.day

    @cached_property
    def review(self) -> Review | None:
        """Return the review of the flight's leaves, if there is one."""
        if self.given_review:
            if not self.source.leaves:
                raise SettingError(f"`review` corrects measured leaves, and {self.source.path} has none.")
            return Review(self.given_review)
        if self.source.leaves and self.same and (described := self.same.record["review"]):
            return Review(find_described(described, self.same.path))
        return None

    def error_rates(self, counting: Counting) -> ErrorRates | None:
        """Return the model's errors by the review, if there is one."""
        return (
            self.review.rates_for(self.source.leaves, counting)
            if self.review and self.source.leaves
            else None
        )

    @cached_property
    def rounds(self) -> Rounds:
        """Return the scout's rounds so far."""
        return Rounds.of(self.same, self.source.crs)

    @cached_property
    def has_earlier_counts(self) -> bool:
        """Return whether the earlier map has counts that still hold."""
        return bool(self.keeps_counts and self.same and np.isfinite(self.same.numbers("counted_pct")).any())

    @property
    def has_counts(self) -> bool:
        """Return whether a scout has counted for this flight."""
        return bool(self.source.counts or self.given_counts or self.has_earlier_counts)

    def counts(self, cells: Cells, threshold_pct: float) -> CellCounts:
        """Return the counts of the earlier map, of the source and of `calibrate`, together."""
        counts = CellCounts.none(len(cells.open))
        if self.same and self.has_earlier_counts:
            counts = _counts_of(self.same, cells, self.source)
        for source in filter(None, (self.source.counts, self.given_counts)):
            file = CountFile(source, self.crop, self.date_order, self.rounds.points)
            counts = counts.updated(file.by_cell(cells, self.source.crs, self.day, threshold_pct))
        return counts

    def lesson(self, counting: Counting) -> Lesson | None:
        """Return what an earlier flight taught about this source, if that still holds."""
        if not self.earlier:
            return None
        record = self.earlier.record
        lesson = Lesson.from_record((not self.same and record["teaches"]) or record["was_taught"])
        return lesson if lesson and lesson.holds_for(kind_of(self.source, counting), self.day) else None

    def own_value(self, *, has_threshold: bool) -> str | None:
        """Return the name of the value that is held against the threshold, unless that is incidence.

        Counts turn a value into incidence. So does a lesson, unless the threshold may be in the value's unit.
        """
        if self.has_counts:
            return None
        is_incidence = not self.same.threshold.value if self.same else not has_threshold
        return None if is_incidence and self.lesson(Counting()) else self.source.value

    def to_record(self, output: Path) -> dict[str, Any]:
        """Return what the map in `output` records of the flight."""
        picture = self.source.picture
        if picture:
            picture = picture | {"ortho": [with_relative_path(file, output) for file in picture["ortho"]]}
        return {
            "date": self.map_day,
            "flight_date": self.day,
            "crop": asdict(self.crop),
            "review": self.review and with_relative_path(describe_file(self.review.path), output),
            "picture": picture,
            "models": self.source.leaves.models if self.source.leaves else {},
            "calibrated": self.has_counts,
        }


def _counts_of(spray_map: SprayMap, cells: Cells, source: MapSource) -> CellCounts:
    """Return the counts that a map was made with, and any that were typed into it since."""
    pct, other_pct, leaves = map(spray_map.numbers, ("counted_pct", "other_pct", "counted_leaves"))
    if ((pct < 0) | (pct > 100) | (other_pct < 0) | (other_pct > 100)).any():
        raise LayerError(f"In {spray_map.path}, counted_pct and other_pct must be from 0 to 100.")
    files = spray_map.record["count_files"]
    rows = CellCounts(
        pct,
        other_pct,
        np.where(leaves > 0, leaves, USUAL_LEAVES),
        np.array([parse_day(str(row.get("counted_on") or "")[:10] or None) for row in spray_map.rows]),
        np.array([files.get(str(row["cell_id"])) for row in spray_map.rows], object),
    )
    shapes = spray_map.features.to_crs(source.crs, str(source.path)).shapes
    at = np.full(len(pct), -1)
    at[rows.is_counted] = cells.at(shapely.point_on_surface(shapes[rows.is_counted]))
    return CellCounts.gathered(at, rows, len(cells.open))
