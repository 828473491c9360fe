"""A season's settings say which curve is ranked, which end is best, and which crossing is dated."""

from dataclasses import dataclass

from phenoscout.crops import canopy_loss
from phenoscout.ranking.trial import Best
from phenoscout.vector.aliases import label_of


@dataclass(frozen=True)
class SeasonSettings:
    """These are the options of `follow_season`, under the same names."""

    trait: str = "ds_cover_pct"
    threshold_pct: float = 5.0
    until_peak: bool = False
    best: Best = "low"
    lost_as_disease: bool = False
    rises_to: float | None = None
    falls_to: float | None = None

    @property
    def is_disease(self) -> bool:
        """Return whether more of the trait means more disease."""
        return canopy_loss.is_disease(self.trait) or self.lost_as_disease

    @property
    def score(self) -> str:
        """Return the field of the layer `season` by which the plots are ranked."""
        return "audpc_to_peak" if self.until_peak else "audpc"

    @property
    def crossing(self) -> str:
        """Say what happens on a plot's `crossing_date`."""
        if self.falls_to is not None:
            return f"{label_of(self.trait)} falls to {self.falls_to:g}"
        if self.rises_to is not None:
            return f"{label_of(self.trait)} rises to {self.rises_to:g}"
        return f"Incidence reaches {self.threshold_pct:g} %"
