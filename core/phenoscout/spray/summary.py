"""A spray map is summed up in areas, litres and notes on its limits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.crops.crop import Crop
from phenoscout.incidence.verdict import Verdict
from phenoscout.plots.counting import NEARLY_ALL_PCT
from phenoscout.spray.assessment import Calibration
from phenoscout.spray.counts import CellCounts
from phenoscout.spray.lessons import Lesson
from phenoscout.spray.sources import MapSource
from phenoscout.spray.thresholds import Threshold
from phenoscout.vector.schema import Row

DOUBTS = {
    "doubt": "the threshold can't be ruled out",
    "counted": "a count in the cell reaches the threshold",
}
"""These are the reasons to spray a cell that reads under the threshold, each with its meaning."""


@dataclass(frozen=True)
class SpraySummary:
    """This summary holds the totals of a spray map.

    `decided_ha` has the hectares of each decision. The saving is against spraying all ground that isn't
    excluded.
    """

    output: Path
    threshold_pct: float | None
    """This is None if the map was decided on another value than incidence."""
    decided_ha: dict[str, float]
    sprayed_ha: float
    litres: float
    saved_litres: float
    saving_pct: float
    calibration: Calibration | None
    exports: list[Path]
    limits: list[str]
    verdict: Verdict
    """This has the whole field's incidence with its interval, and says `spray`, `wait` or `count`."""
    interval_width_pct: float | None = None
    """This is the mean width of the known cells' 95 % intervals, in points of incidence."""
    doubt_ha: dict[str, float] = field(default_factory=dict)
    """This gives, by `reason`, the sprayed hectares that read under the threshold but may not be."""
    decided_by: str = ""
    """This says in words what a cell is sprayed by, such as "ndre 0.3 or less"."""
    rates_ha: dict[float, float] = field(default_factory=dict)
    """This gives the hectares that are sprayed at each rate."""
    taken_over: dict[str, Any] = field(default_factory=dict)
    """These settings came from an earlier map."""
    left_out_error: float | None = None
    """If the map is made from points, this is the mean absolute error at a point that is left out."""
    is_dry_run: bool = False


def add_up(rows: Sequence[Row], rate_l_ha: float) -> dict[str, Any]:
    """Return the summary's areas, litres and mean interval width, by the names of its fields.

    The saving is against spraying the skipped ground at `rate_l_ha` too.
    """
    decided_ha = dict.fromkeys(("spray", "skip", "unknown", "excluded"), 0.0)
    rates_ha: dict[float, float] = defaultdict(float)
    saved_ha = 0.0
    for _, values in rows:
        hectares = float(values["area_m2"]) / 1e4
        decided_ha[values["decision"]] += hectares
        if values["rate_l_ha"]:
            rates_ha[float(values["rate_l_ha"])] += hectares
        elif values["decision"] != "excluded":
            saved_ha += hectares
    litres = float(sum(rate * hectares for rate, hectares in rates_ha.items()))
    saved_litres = rate_l_ha * saved_ha
    known = [values for _, values in rows if values["decision"] in ("spray", "skip")]
    widths = [values["di_high_pct"] - values["di_low_pct"] for values in known if "di_pct" in values]
    doubt_m2 = {reason: sum(v["area_m2"] for v in known if v["reason"] == reason) for reason in DOUBTS}
    return {
        "interval_width_pct": float(np.mean(widths)) if widths else None,
        "doubt_ha": {reason: float(m2) / 1e4 for reason, m2 in doubt_m2.items() if m2},
        "decided_ha": decided_ha,
        "rates_ha": dict(sorted(rates_ha.items())),
        "sprayed_ha": float(sum(rates_ha.values())),
        "litres": litres,
        "saved_litres": saved_litres,
        "saving_pct": 100 * saved_litres / (saved_litres + litres) if saved_ha else 0.0,
    }


def status(
    calibration: Calibration | None, source: MapSource, threshold: Threshold, lesson: Lesson | None
) -> str:
    """Return the sentence on counts that every form of the map carries."""
    if source.counts:
        return "The map rests on ground counts alone."
    if calibration:
        of_what = f"{source.value} is calibrated" if source.value else "Calibrated"
        error = f"{calibration.cv_error:.1f} points"
        return f"{of_what} on {calibration.counts} counts. It misses a count by {error} on average."
    if threshold.value:
        return f"UNCALIBRATED map of {source.value}: no count has checked the user's own threshold."
    if lesson:
        return f"UNCALIBRATED map: no count has checked it. It builds on the flight of {lesson.day}."
    return "UNCALIBRATED map: no count has checked it. It allows for the leaves that the camera misses."


def verdict_note(verdict: Verdict | None, sprayed_ha: float) -> list[str]:
    """Return a note on a verdict that seems to be at odds with the map, if it does."""
    if verdict and verdict.verdict == "wait" and sprayed_ha:
        return ["The field as a whole can wait. The map sprays the ground that may be over the threshold."]
    return []


def unseen_note(counts: CellCounts, crop: Crop) -> list[str]:
    """Return a note on the diseases that only a scout sees, if the counts found any or ignored them."""
    if not counts.is_counted.any():
        return []
    if np.isnan(counts.other_pct).all():
        return [f"The counts have no column for {crop.unseen}, and the map can't see those diseases."]
    mean_pct = np.nanmean(counts.other_pct)
    return [f"The scout found {crop.unseen} on {mean_pct:.1f} % of the leaves, which is included."] * bool(
        mean_pct
    )


def sample_note(rows: Sequence[Row]) -> list[str]:
    """Return a note on what may hide in the cells that were skipped on a sample, if there are any."""
    ground_m2 = [
        values["area_m2"] / values["n_quadrats"]
        for _, values in rows
        if values["decision"] == "skip"
        and values.get("n_quadrats")
        and values["surveyed_pct"] < NEARLY_ALL_PCT
    ]
    if not ground_m2:
        return []
    return [
        f"{len(ground_m2):,} cells are skipped on a sample. "
        f"A focus of about {2 * np.median(ground_m2):.0f} m² can lie between the quadrats."
    ]
