"""These checks stop a spray map, or warn of its risks."""

import datetime
from collections.abc import Sequence

from phenoscout.errors import (
    AmbiguousInputWarning,
    DateWarning,
    GeoreferenceError,
    ModelWarning,
    PictureQualityWarning,
    SettingError,
    SprayMapWarning,
    listed,
    require_range,
    warn,
)
from phenoscout.leaves.quality import FAULTS, faults_among
from phenoscout.plots.incidence import Counting
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.spray.counts import STALE_DAYS
from phenoscout.vector.geopackage import Row

_MIN_TANK_MIX_L_HA = 10


def check_request(rate_l_ha: float, for_sprayer: bool, calibrated: bool, uncalibrated: bool) -> None:
    """Refuse an impossible rate or calibration options that don't fit, before anything is read.

    Warn of a rate that looks like a product's dose.
    """
    require_range("--rate", rate_l_ha, 1, 5000)
    if rate_l_ha < _MIN_TANK_MIX_L_HA:
        warn(
            f"{rate_l_ha:g} l/ha looks like a product's dose. --rate is the tank mix, water included.",
            AmbiguousInputWarning,
        )
    if calibrated and uncalibrated:
        raise SettingError("Give --calibrate or --uncalibrated, not both.")
    if for_sprayer and not (calibrated or uncalibrated):
        raise SettingError(
            "Incidence seen from above is not what a scout would count. For a sprayer file, give your own "
            "ground counts with --calibrate, or accept that with --uncalibrated."
        )


def check_leaves(
    file: LeafFile, day: datetime.date | None, threshold_pct: float, counting: Counting, *, for_sprayer: bool
) -> None:
    """Refuse leaves that can't decide this map, and warn of those that may not.

    They need a place on Earth for a sprayer, a false-alarm rate under the threshold, and a recent flight.
    """
    if for_sprayer and file.crs.is_engineering:
        raise GeoreferenceError(f"{file.path} has no place on Earth, so no sprayer could follow its map.")
    if file.false_alarm_pct is None:
        if file.models:
            warn(
                "The pixel model's card gives no false-alarm rate, so the threshold isn't checked.",
                ModelWarning,
            )
    elif threshold_pct <= file.false_alarm_pct:
        risk = (
            f"The pixel model gives {file.false_alarm_pct:g} % of healthy leaves a lesion, so a healthy "
            f"field could reach {threshold_pct:g} %."
        )
        if counting.definition == Counting().definition and not file.drops_small_lesions:
            raise SettingError(f"{risk} Give a higher --threshold, or use a better model.")
        warn(f"{risk} Your stricter rule may prevent that: check it on a healthy plot.", ModelWarning)
    if day and file.day and not 0 <= (day - file.day).days <= STALE_DAYS:
        warn(
            f"The map is for {day}, but shows the disease as it was on the flight of {file.day}.", DateWarning
        )


def caution_unknown(rows: Sequence[Row], threshold_pct: float) -> None:
    """Warn of unreadable cells, of much unknown ground, and of diseased unknown cells that go unsprayed."""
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
        warn(
            f"{share:.0%} of the field is unknown: its cells have too few leaves, or too little was "
            f"surveyed. {outcome}",
            SprayMapWarning,
        )
    skipped = [values for values in unknown if not values["rate_l_ha"]]
    sick = [values["cell_id"] for values in skipped if values["di_low_pct"] >= threshold_pct]
    if sick:
        warn(
            f"--unknown skip leaves cells unsprayed whose few leaves are clearly diseased: {listed(sick)}.",
            SprayMapWarning,
        )
