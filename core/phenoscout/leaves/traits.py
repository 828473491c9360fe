"""The leaves' traits are measured from their pixels.

The formulae are derived from the prose of Barreto et al. (2023).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.leaves.lesions import Verdicts
from phenoscout.leaves.slope import Slopes

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Traits:
    """These are the measured fields of the `leaves` layer, by leaf, with NaN for what is unknown."""

    plan_area_cm2: Values
    area_cm2: Values
    slope_deg: Values
    healthy_cm2: Values
    diseased_cm2: Values
    ds_cover_pct: Values
    ds_area_pct: Values
    lesions: Values
    lesion_mean_cm2: Values


def measure_traits(
    leaves: LeafMap, verdicts: Verdicts, slopes: Slopes | None, pixel_area_m2: float
) -> Traits:
    """Measure each leaf's areas, slope, severity and lesions."""
    healthy = verdicts.tissue.copy()
    healthy.put(verdicts.diseased, False)
    plan_px = surface_px = leaves.sizes
    healthy_px = healthy_surface_px = leaves.sums(healthy)
    diseased_px = diseased_surface_px = leaves.sums_at(verdicts.diseased)
    slope_deg = np.full(leaves.count, np.nan)
    if slopes:
        stretches = 1 / np.cos(slopes.radians)
        surface_px = leaves.sums(stretches)
        healthy_surface_px = leaves.sums(stretches * healthy)
        diseased_surface_px = leaves.sums_at(verdicts.diseased, stretches)
        slope_deg = np.where(slopes.is_known, np.degrees(leaves.sums(slopes.radians) / plan_px), np.nan)
    pixel_cm2 = pixel_area_m2 * 1e4
    return Traits(
        plan_area_cm2=plan_px * pixel_cm2,
        area_cm2=surface_px * pixel_cm2,
        slope_deg=slope_deg,
        healthy_cm2=healthy_surface_px * pixel_cm2,
        diseased_cm2=diseased_surface_px * pixel_cm2,
        ds_cover_pct=_ratios(100 * diseased_px, diseased_px + healthy_px),
        ds_area_pct=_ratios(100 * diseased_surface_px, diseased_surface_px + healthy_surface_px),
        lesions=np.where(diseased_px + healthy_px > 0, verdicts.lesions, np.nan),
        lesion_mean_cm2=_ratios(diseased_surface_px * pixel_cm2, verdicts.lesions),
    )


def _ratios(parts: Values, wholes: Values) -> Values:
    return parts / np.where(wholes > 0, wholes, np.nan)
