"""Compares measured leaves with the true leaves of a simulated field."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from phenoscout.vector.reading import read_rows
from phenoscout.vector.schema import Row

SMALLEST_TRUE_CM2 = 10.0
"""A true leaf that shows less than this area, as through a gap, is not counted as a leaf to find."""
_MATCH_IOU = 0.5


@dataclass(frozen=True)
class Comparison:
    """A comparison holds counts of leaves, and pairs of (true, measured) means.

    A value is None where there is nothing to compare.
    """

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
    """Return the true index, measured index and IoU of each pair of leaves whose IoU is over a half.

    Above a half, each leaf has at most one partner.
    """
    if not true or not measured:
        return []
    true_shapes = np.array([shape for shape, _ in true])
    measured_shapes = np.array([shape for shape, _ in measured])
    left, right = shapely.STRtree(measured_shapes).query(true_shapes)
    shared = shapely.area(shapely.intersection(true_shapes[left], measured_shapes[right]))
    iou = shared / (shapely.area(true_shapes[left]) + shapely.area(measured_shapes[right]) - shared)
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
    severity_r2 = None
    if severity.size and severity.std(axis=1).all():
        severity_r2 = float(np.corrcoef(severity)[0, 1] ** 2)
    true_cover = [fields["ds_cover_pct"] for fields in counted]
    measured_cover = [fields["ds_cover_pct"] for fields in scored]
    return Comparison(
        true_leaves=len(counted),
        true_found=sum(t["plan_area_cm2"] >= SMALLEST_TRUE_CM2 for t, _ in pairs),
        measured_leaves=len(measured),
        measured_right=len(pairs),
        incidence_pct=_means(
            [100 * (cover > 0) for cover in true_cover], [100 * (cover > 0) for cover in measured_cover]
        ),
        mean_severity_pct=_means(true_cover, measured_cover),
        matched_area_cm2=_means(*paired("area_cm2").tolist()),
        matched_slope_deg=_means(*paired("slope_deg").tolist()),
        severity_r2=severity_r2,
        healthy_matched=len(healthy),
        false_alarms=int((healthy > 0).sum()),
    )


def _means(true: list[float], measured: list[float]) -> tuple[float, float] | None:
    return (float(np.mean(true)), float(np.mean(measured))) if true and measured else None
