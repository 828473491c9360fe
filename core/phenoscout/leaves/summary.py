"""The totals of a leaf job are added up block by block."""

from dataclasses import dataclass, field
from pathlib import Path

from phenoscout.leaves.blocks import Block
from phenoscout.leaves.quality import faults_among


@dataclass
class LeafSummary:
    """This summary holds the totals of what a leaf job wrote.

    `scored` leaves are those with a severity. `limits` come from the model cards.
    """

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
    """This many plots or cells were sampled. If there are any, the totals are those of the sample."""
    resumed_blocks: int = 0
    """An interrupted run had already finished this many tiles or cells."""
    lesion_resolution_mm: float | None = None
    """Lesions were judged in pixels of this size. Leaves were outlined in those of `resolution_mm`."""
    unreadable_m2: float = 0.0
    """This much of the surveyed ground couldn't show a young spot."""
    faults_m2: dict[str, float] = field(default_factory=dict)
    """This gives, for each fault of the picture, the area of ground that has it."""

    def add(self, block: Block) -> None:
        """Add a block's ground and leaves to the totals."""
        for _, fields in block.surveyed:
            faults = faults_among(fields["quality"])
            self.surveyed_m2 += fields["area_m2"]
            if faults:
                self.unreadable_m2 += fields["area_m2"]
            for fault in faults:
                self.faults_m2[fault] = self.faults_m2.get(fault, 0.0) + fields["area_m2"]
        for _, fields in block.leaves:
            self.leaves += 1
            if fields["slope_deg"] is not None:
                self.with_slope += 1
            self.leaf_area_m2 += fields["area_cm2"] / 1e4
            if fields["ds_cover_pct"] is not None:
                self.scored += 1
                if fields["lesions"] > 0:
                    self.with_lesions += 1
                mean = self.mean_ds_cover_pct or 0.0
                self.mean_ds_cover_pct = mean + (fields["ds_cover_pct"] - mean) / self.scored
