"""These checks stop a spray map, or warn of its risks."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phenoscout.crops.crop import Crop
from phenoscout.errors import (
    CalibrationWarning,
    DateWarning,
    PictureQualityWarning,
    SettingError,
    SprayMapWarning,
    warn,
)
from phenoscout.leaves.photo_layers import PHOTO_FAULTS
from phenoscout.leaves.quality import FAULTS, faults_among
from phenoscout.raster.indices import INDICES
from phenoscout.spray.assessment import Calibration
from phenoscout.spray.counts import STALE_DAYS, CellCounts
from phenoscout.spray.readings import Readings
from phenoscout.spray.thresholds import Threshold
from phenoscout.vector.schema import Row

_LARGEST_INDEX = 2
_LARGE_ERROR_PCT = 10
UNKNOWN_CAUSES = {
    **PHOTO_FAULTS,
    "not_surveyed": "it wasn't surveyed",
    "partly_surveyed": "too little of a cell was surveyed",
    "few_leaves": "a cell has too few leaves",
    "few_quadrats": "a cell has too few quadrats",
    "far_from_points": "no point is near",
}
"""This gives the meaning of each flag that makes a cell unknown."""


def caution_stale(day: datetime.date | None, flight_day: datetime.date | None) -> None:
    """Warn of a map for a day on which the disease is no longer, or not yet, as the flight saw it."""
    if day and flight_day and not 0 <= (day - flight_day).days <= STALE_DAYS:
        warn(
            f"The map is for {day}, but shows the disease as it was on the flight of {flight_day}.",
            DateWarning,
        )


def caution_counts(counts: CellCounts, fit: Calibration | None, threshold_pct: float, crop: Crop) -> None:
    """Warn of counts that the pictures fail to predict, and of unseen diseases that reach the threshold."""
    if fit is None:
        return
    counted_pct = counts.pct[counts.is_counted]
    if fit.cv_error > max(np.abs(counted_pct - counted_pct.mean()).mean(), _LARGE_ERROR_PCT):
        warn(
            f"The map misses the counts by {fit.cv_error:.0f} points, which is more than their own mean "
            "does. It allows for that, but check that they are in the right places.",
            CalibrationWarning,
        )
    if over := (counts.other_pct >= threshold_pct).sum():
        warn(
            f"At {over} of {fit.counts} counts, {crop.unseen} reaches the threshold. The pictures can't show "
            "that, so the map knows of it only from the counts.",
            CalibrationWarning,
        )


def caution_unknown(rows: Sequence[Row]) -> None:
    """Warn of unreadable cells, and of much unknown ground."""
    unknown = [values for _, values in rows if values["decision"] == "unknown"]
    total_m2 = sum(values["area_m2"] for _, values in rows)
    if unreadable := [values for values in unknown if faults_among(values["flags"])]:
        faults = dict.fromkeys(fault for values in unreadable for fault in faults_among(values["flags"]))
        share = sum(values["area_m2"] for values in unreadable) / total_m2
        warn(
            f"{len(unreadable):,} cells, {share:.0%} of the field, can't show young spots: "
            f"{'; '.join(FAULTS[fault] for fault in faults)}. They are unknown, and sprayed. "
            "`phenoscout inspect` says how low to fly.",
            PictureQualityWarning,
        )
    thin = [values for values in unknown if not faults_among(values["flags"])]
    share = sum(values["area_m2"] for values in thin) / total_m2
    if share > 0.2:
        unsprayed = sum(values["area_m2"] for values in thin if not values["rate_l_ha"]) / total_m2
        if unsprayed:
            outcome = f"{unsprayed:.0%} of the field is unknown and NOT sprayed."
        else:
            outcome = "It is all sprayed."
        flags = dict.fromkeys(flag for values in thin for flag in values["flags"].split(","))
        causes = "; ".join(UNKNOWN_CAUSES.get(flag, flag) for flag in flags)
        warn(f"{share:.0%} of the field is unknown: {causes}. {outcome}", SprayMapWarning)


def with_range_note(readings: Readings, threshold: Threshold) -> Readings:
    """Add a note on the range of a value, and refuse or warn of a threshold on another scale."""
    if not (threshold.value and readings.value and readings.is_known.any()):
        return readings
    values = np.append(readings.value.median[readings.is_known], readings.at_points)
    least = np.nanmin(values)
    most = np.nanmax(values)
    note = f"In the field, {threshold.value} runs from {least:.3g} to {most:.3g}."
    if threshold.value.lower() in INDICES and max(-least, most) > _LARGEST_INDEX >= abs(threshold.level):
        raise SettingError(f"{note} So it is stored scaled, and `threshold` must be on that scale too.")
    if not least <= threshold.level <= most:
        warn(f"{note} The threshold of {threshold.level:g} is outside that: check its unit.", SprayMapWarning)
    return replace(readings, notes=[note, *readings.notes])
