"""Each cell of a spray map gets an incidence, and the figures that are held against the threshold."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import CalibrationWarning, SprayMapWarning, TableError, warn
from phenoscout.leaves.quality import faults_among
from phenoscout.plots.incidence import NEARLY_ALL_PCT, Z_95_ONE_SIDED, Counting, Numbers, wilson_pct
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.tally import surveyed_pct, tally
from phenoscout.progress import ProgressCallback
from phenoscout.spray.calibration import Calibration, calibrate
from phenoscout.spray.counts import Counts
from phenoscout.spray.ground import Cells
from phenoscout.vector.layers import Source

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class CellIncidence:
    """This holds a column for each incidence field, and each cell's flags.

    A flagged cell's incidence is unknown.
    """

    columns: dict[str, Numbers]
    flags: list[str | None]
    calibration: Calibration | None = None

    @property
    def unreadable(self) -> Mask:
        """Return which cells have a picture that couldn't show a young spot."""
        return np.array([bool(faults_among(flags)) for flags in self.flags], bool)

    def known(self, name: str) -> Numbers:
        """Return a column, with NaN in the flagged cells."""
        return np.where([flag is None for flag in self.flags], self.columns[name], np.nan)

    def criteria(self, *, upper_end: bool) -> dict[str, Numbers]:
        """Return each reason to spray a cell, with the incidence that must reach the threshold for it."""
        criteria = {"threshold": self.known("di_high_pct" if upper_end else "di_pct")}
        seen_pct = self.known("seen_di_pct")
        if self.calibration:
            criteria["above_counts"] = np.where(self.calibration.is_above_counts(seen_pct), 100, np.nan)
        if "effective_leaves" in self.columns:
            leaves = self.columns["effective_leaves"]
            _, bound_pct = wilson_pct(leaves * (seen_pct / 100).clip(0, 1), leaves, Z_95_ONE_SIDED)
            if self.calibration:
                bound_pct = self.calibration(bound_pct)
            criteria["sample"] = np.where(self.columns["surveyed_pct"] < NEARLY_ALL_PCT, bound_pct, np.nan)
        return criteria


def seen_incidence(
    file: LeafFile, field: Source, cells: Cells, counting: Counting, progress: ProgressCallback
) -> CellIncidence:
    """Count the leaves in the open part of each cell."""
    to_map = cells.layout.frame.to_map
    if not surveyed_pct(file, to_map(cells.layout.shapes)).any():
        raise field.misplaced(f"the ground surveyed in {file.path}")
    columns = tally(file, to_map(cells.open), counting, progress)
    columns |= {"seen_di_pct": columns["di_pct"], "counted_pct": np.full(len(cells.open), np.nan)}
    flags = [counting.flags(columns, index) for index in range(len(cells.open))]
    if thin := sum("few_quadrats" in (flag or "") for flag in flags):
        warn(
            f"{thin:,} cells hold too few quadrats with leaves. If they aren't bare or cut by an exclusion, "
            "give the field, --cell and --direction that the leaves were scouted with.",
            SprayMapWarning,
        )
    return CellIncidence(columns, flags)


def calibrated(incidence: CellIncidence, counts: Counts, cells: Cells, file: LeafFile) -> CellIncidence:
    """Fit a calibration to the ground counts, and return the incidence and its interval on their scale."""
    seen = incidence.known("seen_di_pct")
    counted, leaves = counts.by_cell(cells.layout.frame.to_map(cells.layout.shapes), file.crs)
    used = np.isfinite(counted + seen)
    if unused := (np.isfinite(counted) & ~used).sum():
        warn(
            f"{unused} counted cells are unknown or excluded on the map, and take no part in the curve.",
            CalibrationWarning,
        )
    curve = calibrate(seen[used], counted[used], leaves[used])
    if np.allclose(seen[used], counted[used], atol=0.051):
        raise TableError(
            f"{counts.source.path} holds the map's own incidence. Put your counts in a column counted_pct."
        )
    beyond = curve.is_below_counts(seen) | curve.is_above_counts(seen)
    if beyond.sum() > 0.1 * np.isfinite(seen).sum():
        warn(
            f"{beyond.sum():,} cells lie outside the {seen[used].min():.0f} to {seen[used].max():.0f} % "
            "seen in the counted cells, where the curve is a guess. Those above are all sprayed. "
            "Count the cells marked to_count.",
            CalibrationWarning,
        )
    columns = incidence.columns
    low, high = curve.interval(columns["di_pct"], columns["di_low_pct"], columns["di_high_pct"])
    ground = {"di_pct": curve(columns["di_pct"]), "di_low_pct": low, "di_high_pct": high}
    return replace(incidence, columns=columns | ground | {"counted_pct": counted}, calibration=curve)
