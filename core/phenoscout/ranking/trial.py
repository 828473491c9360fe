"""A trial is one trait's value in each plot, with the plot's place in the design."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.scales import Scale
from phenoscout.vector.tables import natural_order

Best = Literal["high", "low"]
Entry = tuple[str, str | None]
"""An entry is a variety, and the treatment that it was grown under."""
Levels = Mapping[str, Sequence[str | None]]
"""Levels give each plot's variety, treatment, rep, block, row and column, for the factors that are known."""

UNNAMED = "line "
"""A plot that has no id is called by this and its line in the file."""


@dataclass(frozen=True)
class Trial:
    """A trial holds each plot's id, its value, and its place in the design.

    `barred` has, for a plot that keeps its variety from being ranked, the flag that says why.
    `headings` has the data's own name for each factor, and `named` are those that the user chose.
    `sites` has each plot's level of the columns that tell sites and years apart, by their headings.
    In a trial that `ranks_treatments`, those stand in the place of the varieties.
    """

    trait: str
    ids: Sequence[str]
    values: Numbers
    levels: Levels
    barred: Sequence[str | None]
    headings: Mapping[str, str]
    checks: Collection[str] = ()
    named: Collection[str] = ()
    sites: Levels = field(default_factory=dict)
    scale: Scale = field(default_factory=Scale)
    is_date: bool = False
    ranks_treatments: bool = False

    @property
    def is_amount(self) -> bool:
        """Return whether the values count from 0, so that one can be given in percent of another."""
        return not self.is_date and not (self.values < 0).any()

    def entries(self) -> dict[Entry, list[int]]:
        """Return the plots of each variety and treatment, without those whose block or site is unknown."""
        treatments = self.levels.get("treatment") or [None] * len(self.ids)
        members: dict[Entry, list[int]] = defaultdict(list)
        for plots in self.plots_by_site().values():
            factors = [self.levels[f] for f in ("treatment", "rep", "block") if f in self.levels]
            needed = [levels for levels in factors if any(levels[plot] for plot in plots)]
            for plot in plots:
                if (variety := self.levels["variety"][plot]) and all(levels[plot] for levels in needed):
                    members[variety, treatments[plot]].append(plot)
        return dict(members)

    def usable_plots(self) -> list[int]:
        """Return the plots that have a value, and whose entry is not barred."""
        unbarred = [plots for plots in self.entries().values() if not any(self.barred[p] for p in plots)]
        return sorted(plot for plots in unbarred for plot in plots if np.isfinite(self.values[plot]))

    def site_of(self, plot: int) -> str | None:
        """Return the name of a plot's site, which is empty in a trial of one, or None if it is unknown."""
        parts = [levels[plot] for levels in self.sites.values()]
        return " ".join(map(str, parts)) if all(parts) else None

    def plots_by_site(self) -> dict[str, list[int]]:
        """Return the plots of each site, in the order of their names."""
        members = defaultdict(list)
        for plot in range(len(self.ids)):
            if (site := self.site_of(plot)) is not None:
                members[site].append(plot)
        return {site: members[site] for site in sorted(members, key=natural_order)}

    def at_one_site(self, plots: Sequence[int]) -> "Trial":
        """Return the trial of only these plots, without the factors that none of them has."""
        levels = {factor: [own[plot] for plot in plots] for factor, own in self.levels.items()}
        return replace(
            self,
            ids=[self.ids[plot] for plot in plots],
            values=self.values[list(plots)],
            levels={factor: own for factor, own in levels.items() if factor == "variety" or any(own)},
            barred=[self.barred[plot] for plot in plots],
            sites={},
        )

    def describe(self, plot: int) -> str:
        """Name a plot so that it can be found in the field, as in "G11 in row 3, column 2"."""
        known = {factor: levels[plot] for factor, levels in self.levels.items() if levels[plot]}
        places = [f"{f} {known[f]}" for f in ("row", "column") if f in known]
        places = places or [f"{f} {known[f]}" for f in ("rep", "block") if f in known]
        if not (places and self.ids[plot].startswith(UNNAMED)):
            places.append(self.ids[plot] if self.ids[plot].startswith(UNNAMED) else f"plot {self.ids[plot]}")
        under = f" under {known['treatment']}" if "treatment" in known else ""
        at = f" at {site}" if (site := self.site_of(plot)) else ""
        return f"{known['variety']}{under}{at} in {', '.join(places)}"
