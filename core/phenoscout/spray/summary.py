"""The totals of a spray map."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phenoscout.spray.calibration import Calibration
from phenoscout.vector.geopackage import Row


@dataclass(frozen=True)
class SpraySummary:
    """`decided_ha` has the hectares of each decision. The saving is against spraying all open ground."""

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


def add_up(rows: Sequence[Row], rate_l_ha: float) -> dict[str, Any]:
    """The summary's areas and litres."""
    decided_ha, sprayed_ha, saved_ha = dict.fromkeys(("spray", "skip", "unknown", "excluded"), 0.0), 0.0, 0.0
    for _, values in rows:
        decided_ha[values["decision"]] += (hectares := float(values["area_m2"]) / 1e4)
        if values["rate_l_ha"]:
            sprayed_ha += hectares
        elif values["decision"] != "excluded":
            saved_ha += hectares
    return {
        "decided_ha": decided_ha,
        "sprayed_ha": sprayed_ha,
        "litres": rate_l_ha * sprayed_ha,
        "saved_litres": rate_l_ha * saved_ha,
        "saving_pct": 100 * saved_ha / (saved_ha + sprayed_ha) if saved_ha else 0.0,
    }


def status(calibration: Calibration | None) -> str:
    """The first thing that every form of the map says."""
    if calibration is None:
        return "UNCALIBRATED scouting map: incidence seen from above is not what a scout would count."
    return (
        f"Calibrated on {calibration.counts} cells, to {calibration.cv_error:.1f} points (cross-validated)."
    )
