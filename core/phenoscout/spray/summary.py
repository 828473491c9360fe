"""A spray map is summed up in areas, litres and notes on its limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.plots.incidence import NEARLY_ALL_PCT
from phenoscout.spray.calibration import Calibration
from phenoscout.vector.geopackage import Row

CALIBRATED_INTERVAL_NOTE = (
    "The 95 % interval of incidence holds the errors of sampling, of the counts and of the curve."
)
DOUBTS = {
    "above_counts": "more is seen than in any counted cell",
    "sample": "the sample can't rule out the threshold",
}
"""These are the reasons to spray a cell that reads under the threshold, each with its meaning."""


@dataclass(frozen=True)
class SpraySummary:
    """This summary holds the totals of a spray map.

    `decided_ha` has the hectares of each decision. The saving is against spraying all ground that isn't
    excluded.
    """

    output: Path
    threshold_pct: float
    decided_ha: dict[str, float]
    sprayed_ha: float
    litres: float
    saved_litres: float
    saving_pct: float
    calibration: Calibration | None
    isoxml_sprayed_ha: float | None
    exports: list[Path]
    limits: list[str]
    interval_width_pct: float | None = None
    """This is the mean width of the known cells' 95 % intervals, in points of incidence."""
    doubt_ha: dict[str, float] = field(default_factory=dict)
    """This gives, by `reason`, the sprayed hectares that read under the threshold but may not be."""


def add_up(rows: Sequence[Row], rate_l_ha: float) -> dict[str, Any]:
    """Return the summary's areas, litres and mean interval width, by the names of its fields."""
    decided_ha = dict.fromkeys(("spray", "skip", "unknown", "excluded"), 0.0)
    sprayed_ha = 0.0
    saved_ha = 0.0
    for _, values in rows:
        hectares = float(values["area_m2"]) / 1e4
        decided_ha[values["decision"]] += hectares
        if values["rate_l_ha"]:
            sprayed_ha += hectares
        elif values["decision"] != "excluded":
            saved_ha += hectares
    known = [values for _, values in rows if values["decision"] in ("spray", "skip")]
    widths = [values["di_high_pct"] - values["di_low_pct"] for values in known]
    doubt_m2 = {reason: sum(v["area_m2"] for v in known if v["reason"] == reason) for reason in DOUBTS}
    return {
        "interval_width_pct": float(np.mean(widths)) if widths else None,
        "doubt_ha": {reason: float(m2) / 1e4 for reason, m2 in doubt_m2.items() if m2},
        "decided_ha": decided_ha,
        "sprayed_ha": sprayed_ha,
        "litres": rate_l_ha * sprayed_ha,
        "saved_litres": rate_l_ha * saved_ha,
        "saving_pct": 100 * saved_ha / (saved_ha + sprayed_ha) if saved_ha else 0.0,
    }


def status(calibration: Calibration | None) -> str:
    """Return the sentence on calibration that every form of the map starts with."""
    if calibration is None:
        return "UNCALIBRATED scouting map: incidence seen from above is not what a scout would count."
    return (
        f"Calibrated on {calibration.counts} cells, to {calibration.cv_error:.1f} points (cross-validated)."
    )


def sample_risk(rows: Sequence[Row]) -> list[str]:
    """Return a note on what may hide in the cells that were skipped on a sample, if there are any."""
    ground_m2 = [
        values["area_m2"] / values["n_quadrats"]
        for _, values in rows
        if values["decision"] == "skip" and values["n_quadrats"] and values["surveyed_pct"] < NEARLY_ALL_PCT
    ]
    if not ground_m2:
        return []
    return [
        f"{len(ground_m2):,} cells are skipped on a sample. Up to 1 in 20 cells that reach the threshold may "
        f"be skipped so, and a focus of about {2 * np.median(ground_m2):.0f} m² can lie between the quadrats."
    ]
