"""A leaf's traits are measured from its pixels.

The formulae are derived from the prose of Barreto et al. (2023).
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass


@dataclass(frozen=True)
class Traits:
    """These are the measured fields of the `leaves` layer, with None for what is unknown."""

    plan_area_cm2: float
    area_cm2: float
    slope_deg: float | None
    healthy_cm2: float
    diseased_cm2: float
    ds_cover_pct: float | None
    ds_area_pct: float | None
    lesions: int | None
    lesion_mean_cm2: float | None


def keep_lesions(
    diseased: NDArray[np.bool_], pixel_area_m2: float, min_lesion_mm2: float
) -> tuple[NDArray[np.bool_], int]:
    """Return the mask and the number of the 8-connected clusters of at least `min_lesion_mm2` in plan."""
    _, clusters = cv2.connectedComponents(diseased.view(np.uint8), connectivity=8)
    # The slack keeps a projection's scale error from deciding about a cluster right on the limit.
    large = np.bincount(clusters.ravel()) * pixel_area_m2 * 1e6 >= 0.99 * min_lesion_mm2
    large[0] = False
    return large.take(np.asarray(clusters)), int(large.sum())


def measure_traits(
    mask: NDArray[np.bool_],
    classes: NDArray[np.uint8],
    slopes: NDArray[np.float64] | None,
    pixel_area_m2: float,
    min_lesion_mm2: float,
) -> Traits:
    """Measure one leaf's areas, slope, severity and lesions.

    `slopes` are radians, one for each pixel of `mask`. A cluster too small for a lesion counts as healthy.
    """
    own = classes[mask]
    diseased = own == PixelClass.DISEASED.value
    lesions = 0
    tissue = diseased | (own == PixelClass.HEALTHY.value)
    if diseased.any():
        lesion_pixels, lesions = keep_lesions(
            mask & (classes == PixelClass.DISEASED.value), pixel_area_m2, min_lesion_mm2
        )
        diseased = lesion_pixels[mask]
    pixel_cm2 = pixel_area_m2 * 1e4
    tissue_px = int(np.count_nonzero(tissue))
    surface_cm2 = np.full(len(own), pixel_cm2) if slopes is None else pixel_cm2 / np.cos(slopes)
    healthy_cm2 = float(surface_cm2[tissue ^ diseased].sum())
    diseased_cm2 = float(surface_cm2[diseased].sum())
    return Traits(
        plan_area_cm2=len(own) * pixel_cm2,
        area_cm2=float(surface_cm2.sum()),
        slope_deg=None if slopes is None else float(np.degrees(slopes.sum() / len(own))),
        healthy_cm2=healthy_cm2,
        diseased_cm2=diseased_cm2,
        ds_cover_pct=100 * int(np.count_nonzero(diseased)) / tissue_px if tissue_px else None,
        ds_area_pct=100 * diseased_cm2 / (diseased_cm2 + healthy_cm2) if tissue_px else None,
        lesions=lesions if tissue_px else None,
        lesion_mean_cm2=diseased_cm2 / lesions if lesions else None,
    )
