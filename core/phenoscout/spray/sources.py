"""A source is what a spray map is made from: measured leaves, counts, or a value in any layer or raster."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyproj

from phenoscout.errors import PhenoscoutError, SprayMapWarning, warn
from phenoscout.incidence.pattern import Pattern, Tally
from phenoscout.leaves.quality import faults_among
from phenoscout.plots.counting import Counting
from phenoscout.plots.job import INCIDENCE_FIELDS, QUADRAT_FIELDS
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.tally import surveyed_pct, tally
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.spray.ground import Cells
from phenoscout.spray.readings import Readings
from phenoscout.vector.layers import Source


class NotOnField(PhenoscoutError):
    """A source shows nothing of the field. The job words this for the option that gave the field."""


@dataclass(kw_only=True)
class MapSource:
    """A source gives each cell its readings. This one shows nothing, like leaves yet to be measured.

    `value` names the quantity if it isn't incidence. `fields` are those that it adds to the map's layer.
    `picture` says which mosaic shows the ground, and how that is read. `leaves` are its measured leaves, and
    `counts` a scout's counts, if it is made of those.
    """

    path: Path
    crs: pyproj.CRS
    day: datetime.date | None = None
    fields: dict[str, str] = field(default_factory=dict)
    value: str | None = None
    limits: list[str] = field(default_factory=list)
    picture: dict[str, Any] | None = None
    leaves: LeafFile | None = None
    counts: Source | None = None

    def read(self, cells: Cells, counting: Counting, progress: ProgressCallback) -> Readings:
        """Return what the source shows in the open part of each cell, or raise `NotOnField`."""
        return Readings({}, ["not_surveyed"] * len(cells.open))


class LeafSource(MapSource):
    """This source counts the leaves that were measured on a mosaic."""

    leaves: LeafFile

    def __init__(self, file: LeafFile) -> None:
        super().__init__(
            path=file.path,
            crs=file.crs,
            day=file.day,
            fields={**INCIDENCE_FIELDS, "seen_di_pct": "float", **(QUADRAT_FIELDS if file.scouted else {})},
            limits=file.limits,
            picture=file.picture,
            leaves=file,
        )

    def read(self, cells: Cells, counting: Counting, progress: ProgressCallback) -> Readings:
        to_map = cells.layout.frame.to_map
        if not surveyed_pct(self.leaves, to_map(cells.layout.shapes)).any():
            raise NotOnField
        columns = tally(self.leaves, to_map(cells.open), counting, progress)
        flags = [counting.flags(columns, index) for index in range(len(cells.open))]
        if thin := sum("few_quadrats" in (flag or "") for flag in flags):
            warn(
                f"{thin:,} cells hold too few quadrats with leaves. If they aren't bare or cut by an "
                "exclusion, give the field, `cell_m` and `direction_deg` that the leaves were sampled with.",
                SprayMapWarning,
            )
        progress(Progress("Estimating incidence", 0, 1))
        leaves = columns["effective_leaves"]
        seen = np.flatnonzero((leaves > 0) & np.array([not faults_among(flag) for flag in flags]))
        flagged = Tally(seen, (leaves * columns["di_pct"] / 100)[seen], leaves[seen], cells.side_m)
        pattern = Pattern.of_tally(cells.grid, flagged) if seen.size else None
        return Readings(columns | {"seen_di_pct": columns["di_pct"]}, flags, pattern)
