"""Each cell gets its reason to be sprayed. The grower's choices add to what the rule asks for.

Only `unknown="skip"` can take anything away.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.errors import require_choice, require_range
from phenoscout.incidence.levels import Interval
from phenoscout.incidence.rule import sprayed_up_to, without_lone_gaps
from phenoscout.incidence.shares import Mask, Numbers
from phenoscout.spray.ground import Cells
from phenoscout.spray.readings import Readings
from phenoscout.spray.thresholds import Threshold

Unknown = Literal["spray", "skip"]

_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Policy:
    """A policy holds the grower's choices about which cells to spray."""

    upper_end: bool = True
    buffer_m: float = 0.0
    min_patch_m2: float = 0.0
    unknown: Unknown = "spray"

    def __post_init__(self) -> None:
        require_range("`buffer_m`", self.buffer_m, 0, 1000)
        require_range("`min_patch_m2`", self.min_patch_m2, 0, 1e6)
        require_choice("`unknown`", self.unknown, ("spray", "skip"))


@dataclass(frozen=True)
class Decisions:
    """These say why each cell is sprayed, or have "" if it isn't.

    `deciding` is the highest threshold at which a cell would be sprayed. With it the plugin shows other
    thresholds without knowing the rule. It leaves out the buffer and the smallest patch.
    """

    reasons: NDArray[np.str_]
    deciding: Numbers


def decide(
    cells: Cells,
    readings: Readings,
    estimate: Interval,
    measured: Numbers,
    threshold: Threshold,
    levels: Numbers,
    policy: Policy,
) -> Decisions:
    """Hold each cell's `estimate`, and what was `measured` in the cell itself, against its own level."""
    estimate = estimate.times(threshold.sign)
    measured = threshold.sign * measured
    level = (threshold.sign * levels).round(6)
    up_to = sprayed_up_to(estimate, measured, upper_end=policy.upper_end)
    is_unknown = np.isinf(up_to)
    if policy.unknown == "skip":
        # A picture that can't show spots may be full of them.
        up_to = np.where(is_unknown & ~readings.unreadable, np.fmax(measured, -np.inf), up_to)
    reasons = np.full(len(up_to), "", "U16")
    is_open = cells.grid.areas > 0

    def add(reason: str, where: Mask) -> None:
        reasons[where & is_open & (reasons == "")] = reason

    add("threshold", estimate.median.round(6) >= level)
    add("counted", measured >= level)
    add("doubt", ~is_unknown & (up_to >= level))
    if policy.buffer_m:
        foci = shapely.STRtree(cells.open[reasons != ""])
        reach_m = max(policy.buffer_m - _TOLERANCE, _TOLERANCE)
        near, _ = foci.query_nearest(cells.open, max_distance=reach_m, all_matches=False)
        add("buffer", np.isin(np.arange(len(up_to)), near))
    add("always", cells.always)
    add("unknown", up_to >= level)
    if policy.min_patch_m2:
        add("patch", _without_small_patches(cells, reasons != "", is_open, policy.min_patch_m2))
    add("patch", without_lone_gaps(cells.grid, 1.0 * (reasons != "")) > 0)
    return Decisions(reasons, without_lone_gaps(cells.grid, np.where(cells.always, np.inf, up_to)))


def _without_small_patches(cells: Cells, sprayed: Mask, is_open: Mask, min_m2: float) -> Mask:
    """Grow each small sprayed patch until it is large enough, and then fill the small gaps."""
    at = cells.layout.rows, cells.layout.columns
    areas_m2 = np.zeros((at[0].max() + 1, at[1].max() + 1))
    areas_m2[at] = shapely.area(cells.open)
    ground, spray = np.zeros((2, *areas_m2.shape), bool)
    ground[at] = is_open
    spray[at] = sprayed

    def small(patches: Mask) -> Mask:
        labels, _ = ndimage.label(patches)
        patch_m2 = np.bincount(labels.ravel(), areas_m2.ravel())
        is_small = patch_m2 < min_m2 - _TOLERANCE
        return np.asarray(patches & is_small[labels])

    while (grown := ndimage.binary_dilation(small(spray), mask=ground) & ~spray).any():
        spray |= grown
    small_gaps = small(ground & ~spray)
    filled = ndimage.binary_propagation(spray, mask=spray | small_gaps)
    return np.asarray(filled[at])
