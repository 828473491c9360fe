"""The totals of a leaf job."""

from dataclasses import dataclass, field
from pathlib import Path

from phenoscout.leaves.blocks import Block
from phenoscout.leaves.quality import faults_among


@dataclass
class LeafSummary:
    """What was written. `scored` leaves are those with a severity; `limits` come from the model cards."""

    output: Path
    resolution_mm: float
    limits: list[str]
    leaves: int = 0
    scored: int = 0
    with_lesions: int = 0
    with_slope: int = 0
    surveyed_m2: float = 0.0
    leaf_area_m2: float = 0.0
    mean_ds_cover_pct: float | None = None
    scouted_cells: int = 0
    """If any, the totals are those of the sample."""
    resumed_blocks: int = 0
    """Tiles or cells that an interrupted run had finished."""
    lesion_resolution_mm: float | None = None
    """The pixels in which lesions were judged. Leaves were outlined in those of `resolution_mm`."""
    unreadable_m2: float = 0.0
    """The surveyed ground that couldn't show a young spot."""
    faults_m2: dict[str, float] = field(default_factory=dict)
    """The ground with each fault of the picture."""

    def add(self, block: Block) -> None:
        """Count a block in."""
        for _, fields in block.surveyed:
            faults = faults_among(fields["quality"])
            self.surveyed_m2 += fields["area_m2"]
            self.unreadable_m2 += fields["area_m2"] * bool(faults)
            for fault in faults:
                self.faults_m2[fault] = self.faults_m2.get(fault, 0.0) + fields["area_m2"]
        for _, fields in block.leaves:
            self.leaves += 1
            self.with_slope += fields["slope_deg"] is not None
            self.leaf_area_m2 += fields["area_cm2"] / 1e4
            if fields["ds_cover_pct"] is not None:
                self.scored += 1
                self.with_lesions += fields["lesions"] > 0
                mean = self.mean_ds_cover_pct or 0.0
                self.mean_ds_cover_pct = mean + (fields["ds_cover_pct"] - mean) / self.scored
