"""The totals of a leaf job."""

from dataclasses import dataclass
from pathlib import Path

from phenoscout.leaves.blocks import Block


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

    def add(self, block: Block) -> None:
        """Count a block in."""
        self.surveyed_m2 += sum(fields["area_m2"] for _, fields in block.surveyed)
        for _, fields in block.leaves:
            self.leaves += 1
            self.with_slope += fields["slope_deg"] is not None
            self.leaf_area_m2 += fields["area_cm2"] / 1e4
            if fields["ds_cover_pct"] is not None:
                self.scored += 1
                self.with_lesions += fields["lesions"] > 0
                mean = self.mean_ds_cover_pct or 0.0
                self.mean_ds_cover_pct = mean + (fields["ds_cover_pct"] - mean) / self.scored
