"""Compares measured leaves with the true leaves of a simulated field."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from phenoscout.vector.geopackage import Row, read_rows

SMALLEST_TRUE_CM2 = 10.0
"""Less of a leaf than this, showing through a gap, is not counted as a leaf to find."""
_MATCH_IOU = 0.5


@dataclass(frozen=True)
class Comparison:
    """Counts of leaves, and pairs of (true, measured) values. None where there is nothing to compare."""

    true_leaves: int
    true_found: int
    measured_leaves: int
    measured_right: int
    incidence_pct: tuple[float, float] | None
    mean_severity_pct: tuple[float, float] | None
    matched_area_cm2: tuple[float, float] | None
    matched_slope_deg: tuple[float, float] | None
    severity_r2: float | None
    healthy_matched: int
    false_alarms: int


def match(true: list[Row], measured: list[Row]) -> list[tuple[int, int, float]]:
    """Index pairs with their IoU, where it is over a half: then each leaf has at most one partner."""
    if not true or not measured:
        return []
    ours, theirs = (np.array([shape for shape, _ in rows]) for rows in (true, measured))
    left, right = shapely.STRtree(theirs).query(ours)
    shared = shapely.area(shapely.intersection(ours[left], theirs[right]))
    iou = shared / (shapely.area(ours[left]) + shapely.area(theirs[right]) - shared)
    good = iou > _MATCH_IOU
    return list(zip(left[good].tolist(), right[good].tolist(), iou[good].tolist(), strict=True))


def compare_with_truth(measured_path: Path, truth_path: Path) -> Comparison:
    """Match the two `leaves` layers by their outlines, and compare their traits."""
    true = list(read_rows(truth_path, "leaves"))
    measured = list(read_rows(measured_path, "leaves"))
    pairs = [(true[i][1], measured[j][1]) for i, j, _ in match(true, measured)]
    counted = [fields for _, fields in true if fields["plan_area_cm2"] >= SMALLEST_TRUE_CM2]
    scored = [fields for _, fields in measured if fields["ds_cover_pct"] is not None]

    def paired(name: str) -> np.ndarray:
        return np.array([(t[name], m[name]) for t, m in pairs if m[name] is not None]).reshape(-1, 2).T

    severity = paired("ds_cover_pct")
    healthy = severity[1][severity[0] == 0]
    return Comparison(
        true_leaves=len(counted),
        true_found=sum(t["plan_area_cm2"] >= SMALLEST_TRUE_CM2 for t, _ in pairs),
        measured_leaves=len(measured),
        measured_right=len(pairs),
        incidence_pct=_means(*([100 * (f["ds_cover_pct"] > 0) for f in rows] for rows in (counted, scored))),
        mean_severity_pct=_means(*([f["ds_cover_pct"] for f in rows] for rows in (counted, scored))),
        matched_area_cm2=_means(*paired("area_cm2").tolist()),
        matched_slope_deg=_means(*paired("slope_deg").tolist()),
        severity_r2=float(np.corrcoef(severity)[0, 1] ** 2)
        if severity.size and severity.std(axis=1).all()
        else None,
        healthy_matched=len(healthy),
        false_alarms=int((healthy > 0).sum()),
    )


def _means(true: list[float], measured: list[float]) -> tuple[float, float] | None:
    return (float(np.mean(true)), float(np.mean(measured))) if true and measured else None
