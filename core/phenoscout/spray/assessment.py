"""All that is known of a field is put together into one estimate: its pictures, a review, and counts."""

import datetime
from dataclasses import dataclass, replace

import numpy as np

from phenoscout.crops.crop import Crop
from phenoscout.incidence.counting_places import aims_for, aims_in_doubt, aims_over, cells_to_count
from phenoscout.incidence.error_rates import ErrorRates
from phenoscout.incidence.estimate import Estimate
from phenoscout.incidence.levels import Interval
from phenoscout.incidence.links import Camera, Proxy
from phenoscout.incidence.pattern import Grid
from phenoscout.incidence.shares import USUAL_LEAVES, Indices, Mask, Numbers
from phenoscout.incidence.verdict import FEWEST_LEAVES, Verdict
from phenoscout.spray.counts import CellCounts
from phenoscout.spray.readings import Readings

_MUCH_DOUBT = 0.2
"""More counts are asked for while this share of the field is sprayed only for doubt."""


@dataclass(frozen=True)
class Calibration:
    """This says how well the map predicts its `counts`, when each is left out in turn.

    `cv_error` is the mean absolute error and `cv_bias` the mean error, in points of incidence. `raw_error` is
    the mean absolute error of the incidence that was seen from above, which only leaves have.
    """

    counts: int
    cv_error: float
    cv_bias: float
    raw_error: float | None


@dataclass(frozen=True)
class Assessment:
    """An assessment has the incidence of each known cell, and the verdict on the field.

    Both are of all the crop's diseases together. `unseen_pct` is the part that only the scout saw. `lesson`
    is what the next flight can take over about the source.
    """

    cells_pct: Interval
    verdict: Verdict
    unseen_pct: Numbers
    calibration: Calibration | None = None
    lesson: Camera | Proxy | None = None

    @classmethod
    def of_nothing(cls, size: int, threshold_pct: float | None) -> "Assessment":
        """Return the assessment of so many cells whose incidence nothing tells."""
        unknown = np.full(size, np.nan)
        return cls(Interval.exact(unknown), Verdict.unknown(threshold_pct), unknown)

    def cells_to_count(self, grid: Grid, readings: Readings, counts: CellCounts, is_doubt: Mask) -> Indices:
        """Return the cells of the scout's next round. There are none once the counts have settled all."""
        leaves = self.verdict.leaves_to_count or 0
        if not counts.is_counted.any() or grid.weights @ is_doubt > _MUCH_DOUBT:
            leaves = max(leaves, FEWEST_LEAVES)
        if self.verdict.threshold_pct:
            aims = aims_in_doubt if counts.is_counted.any() else aims_for
            misfits = aims(self.cells_pct, self.verdict.threshold_pct)
        else:
            misfits = aims_over(readings.value.median if readings.value else self.unseen_pct)
        return cells_to_count(grid, misfits, leaves // USUAL_LEAVES, counts.is_counted)


@dataclass(frozen=True)
class Findings:
    """These are a source's `readings` and `link`, a `review` and `counts`, for the flight's `day`."""

    readings: Readings
    link: Camera | Proxy | None
    review: ErrorRates | None
    counts: CellCounts
    crop: Crop
    day: datetime.date | None

    def assess(self, grid: Grid, threshold_pct: float) -> Assessment:
        """Estimate the incidence, and judge the field."""
        if self.readings.pattern and self.link:
            estimate = self._from_above(Estimate.of(self.readings.pattern, self.link))
            others = self._counted(grid, self.counts.other_pct) if (self.counts.other_pct > 0).any() else None
        elif self.counts.is_counted.any():
            estimate = self._counted(grid, self.counts.total_pct)
            others = None
        else:
            return Assessment.of_nothing(len(grid.rows), threshold_pct)
        cells_pct = estimate.cells_pct
        field_pct = estimate.field_pct
        unseen_pct = np.full(len(grid.rows), np.nan)
        if others:
            cells_pct = cells_pct.plus(others.cells_pct)
            field_pct = np.minimum(field_pct + others.field_pct[::-1], 100)
            unseen_pct = others.cells_pct.median
        has_learned = self.readings.pattern and estimate.evidence
        return Assessment(
            cells_pct=cells_pct.only(self.readings.is_known),
            verdict=Verdict.of(
                field_pct, threshold_pct, is_covered=estimate.covers_field, leaf_worth=estimate.leaf_worth
            ),
            unseen_pct=unseen_pct,
            calibration=self._calibration(estimate),
            lesson=self.link.learned(estimate.parameters) if self.link and has_learned else None,
        )

    def _from_above(self, estimate: Estimate) -> Estimate:
        if self.review and isinstance(self.link, Camera):
            estimate = estimate.given(self.review.evidence(self.link))
        if self.counts.is_counted.any():
            estimate = estimate.with_counts(self.counts.tally(self.counts.pct, self.day, self.crop))
        return estimate

    def _counted(self, grid: Grid, pct: Numbers) -> Estimate:
        return Estimate.of_counts(grid, self.counts.tally(pct, self.day, self.crop))

    def _calibration(self, estimate: Estimate) -> Calibration | None:
        if estimate.left_out_pct is None:
            return None
        at = self.counts.is_counted
        counted_pct = (self.counts.pct if self.readings.pattern else self.counts.total_pct)[at]
        errors = estimate.left_out_pct - counted_pct
        calibration = Calibration(len(errors), float(np.abs(errors).mean()), float(errors.mean()), None)
        raw_errors = np.abs(
            self.readings.columns.get("seen_di_pct", np.full(len(at), np.nan))[at] - counted_pct
        )
        if np.isnan(raw_errors).all():
            return calibration
        return replace(calibration, raw_error=float(np.nanmean(raw_errors)))
