"""The incidence of each cell, and the layer `prescription` that follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import TableError, warn
from phenoscout.ground import WGS84, polygons_of, reprojected
from phenoscout.leaves.quality import faults_among
from phenoscout.plots.incidence import Counting, Numbers
from phenoscout.plots.job import INCIDENCE_FIELDS, QUADRAT_FIELDS
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.tally import surveyed_pct, tally
from phenoscout.progress import ProgressCallback
from phenoscout.spray.calibration import Calibration, calibrate, cells_to_count
from phenoscout.spray.counts import counted_incidence
from phenoscout.spray.ground import Cells
from phenoscout.vector.geopackage import Layer, Row
from phenoscout.vector.layers import Source
from phenoscout.vector.styles import rule_style

FIELDS = {
    "cell_id": "int64",
    "area_m2": "float",
    **INCIDENCE_FIELDS,
    "seen_di_pct": "float",
    "counted_pct": "float",
    "to_count": "bool",
    "lon": "float",
    "lat": "float",
    "threshold_pct": "float",
    "calibrated": "bool",
    "decision": "str",
    "reason": "str",
    "rate_l_ha": "float",
    "flags": "str",
    "date": "date",
}
LEGEND = {
    ("spray", True): ("Spray", (213, 94, 0)),
    ("unknown", True): ("Unknown, sprayed", (240, 228, 66)),
    ("skip", False): ("Skip", (204, 235, 220)),
    ("unknown", False): ("Unknown, not sprayed", (150, 150, 150)),
    ("excluded", False): ("Excluded", (0, 114, 178)),
}
"""A label and a colour for each decision, and whether it is sprayed."""


@dataclass(frozen=True)
class Scouting:
    """A column for each incidence field, and each cell's flags. A flagged cell's incidence is unknown."""

    columns: dict[str, Numbers]
    flags: list[str | None]
    calibration: Calibration | None

    @property
    def unreadable(self) -> NDArray[np.bool_]:
        """The cells whose picture couldn't show a young spot."""
        return np.array([bool(faults_among(flags)) for flags in self.flags], bool)

    def known(self, name: str) -> Numbers:
        """A column, with NaN in the flagged cells."""
        return np.where([flag is None for flag in self.flags], self.columns[name], np.nan)


def scout(
    file: LeafFile,
    field: Source,
    cells: Cells,
    counting: Counting,
    counts: Source | None,
    progress: ProgressCallback,
) -> Scouting:
    """Count the leaves in the open part of each cell, and calibrate if there are ground counts."""
    shapes = cells.layout.frame.to_map(cells.open)
    whole = cells.layout.frame.to_map(cells.layout.shapes)
    if not surveyed_pct(file, whole).any():
        raise field.misplaced(f"the ground surveyed in {file.path}")
    columns = tally(file, shapes, counting, progress)
    columns |= {"seen_di_pct": columns["di_pct"], "counted_pct": np.full(len(shapes), np.nan)}
    flags = [counting.flags(columns, index) for index in range(len(shapes))]
    if thin := sum("few_quadrats" in (flag or "") for flag in flags):
        warn(
            f"{thin:,} cells hold too few quadrats with leaves. If they aren't bare or cut by an exclusion, "
            "give the field, --cell and --direction that the leaves were scouted with."
        )
    if counts is None:
        return Scouting(columns, flags, None)

    seen = Scouting(columns, flags, None).known("di_pct")
    counted = counted_incidence(counts, range(1, len(whole) + 1), whole, file.crs)
    used = np.isfinite(counted + seen)
    if unused := (np.isfinite(counted) & ~used).sum():
        warn(f"{unused} counted cells are unknown or excluded on the map, and take no part in the curve.")
    curve = calibrate(seen[used], counted[used])
    if np.allclose(seen[used], counted[used], atol=0.051):
        raise TableError(
            f"{counts.path} holds the map's own incidence. Put your counts in a column counted_pct."
        )
    beyond = (seen < seen[used].min() - 1) | (seen > seen[used].max() + 1)
    if beyond.sum() > 0.1 * np.isfinite(seen).sum():
        warn(
            f"{beyond.sum():,} cells lie outside the {seen[used].min():.0f} to {seen[used].max():.0f} % "
            "seen in the counted cells, where the curve is a guess. Count the cells marked to_count."
        )
    columns |= {name: curve(columns[name]) for name in ("di_pct", "di_low_pct", "di_high_pct")}
    return Scouting(columns | {"counted_pct": counted}, flags, curve)


def prescription_layer(calibrated: bool, description: str, *, scouted: bool = False) -> Layer:
    """The legend of an uncalibrated map says so."""
    mark = "" if calibrated else " (uncalibrated)"
    rules = [
        (
            label + mark * (name in ("spray", "skip")),
            f'"decision" = \'{name}\' AND "rate_l_ha" {">" if sprayed else "="} 0',
            f"{r},{g},{b},200",
        )
        for (name, sprayed), (label, (r, g, b)) in LEGEND.items()
    ]
    fields = FIELDS | (QUADRAT_FIELDS if scouted else {})
    return Layer("prescription", "MultiPolygon", fields, rule_style(rules), description)


def prescription_rows(
    cells: Cells,
    crs: pyproj.CRS,
    scouting: Scouting,
    reasons: NDArray[np.str_],
    rate_l_ha: float,
    shared: dict[str, object],
) -> Iterator[Row]:
    """A row for the open part of each cell and one for its excluded part. All have the `shared` values."""
    to_map, to_count = cells.layout.frame.to_map, cells_to_count(scouting.known("seen_di_pct"))
    names = FIELDS | QUADRAT_FIELDS
    for parts, is_open in ((cells.open, True), (cells.excluded, False)):
        shapes, areas_m2 = to_map(parts), shapely.area(parts)
        filled = np.flatnonzero(areas_m2)
        inner = shapely.point_on_surface(shapes[filled])
        degrees = (
            np.full((len(filled), 2), np.nan)
            if crs.is_engineering
            else shapely.get_coordinates(reprojected(inner, crs, WGS84))
        )
        for index, (lon, lat) in zip(filled, degrees.round(8), strict=True):
            values = dict.fromkeys(names) | shared | {"cell_id": index + 1, "area_m2": areas_m2[index]}
            values |= {"decision": "excluded", "rate_l_ha": 0.0, "to_count": False, "lon": lon, "lat": lat}
            if is_open:
                flags, reason = scouting.flags[index], str(reasons[index])
                values |= {name: column[index] for name, column in scouting.columns.items() if name in names}
                values |= {"flags": flags, "reason": reason or None, "to_count": to_count[index]}
                values["decision"] = "unknown" if flags else "spray" if reason else "skip"
                values["rate_l_ha"] = rate_l_ha if reason else 0.0
            yield polygons_of(shapes[index]), values
