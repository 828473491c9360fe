"""The layer `prescription` holds each cell's incidence, decision and rate."""

from collections.abc import Iterator

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.ground import WGS84, polygons_of, reprojected
from phenoscout.plots.incidence import Numbers
from phenoscout.plots.job import INCIDENCE_FIELDS, QUADRAT_FIELDS
from phenoscout.spray.calibration import cells_to_count
from phenoscout.spray.ground import Cells
from phenoscout.spray.incidence import CellIncidence
from phenoscout.vector.geopackage import Layer, Row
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
    "deciding_pct": "float",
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
"""The legend gives a label and a colour for each pair of a decision and whether it is sprayed."""


def prescription_layer(calibrated: bool, description: str, *, scouted: bool = False) -> Layer:
    """Return the layer's fields and style. The legend of an uncalibrated map says that it is uncalibrated."""
    mark = "" if calibrated else " (uncalibrated)"
    rules = []
    for (decision, sprayed), (label, (red, green, blue)) in LEGEND.items():
        if decision in ("spray", "skip"):
            label += mark
        comparison = ">" if sprayed else "="
        condition = f'"decision" = \'{decision}\' AND "rate_l_ha" {comparison} 0'
        rules.append((label, condition, f"{red},{green},{blue},200"))
    fields = FIELDS | (QUADRAT_FIELDS if scouted else {})
    return Layer("prescription", "MultiPolygon", fields, rule_style(rules), description)


def prescription_rows(
    cells: Cells,
    crs: pyproj.CRS,
    incidence: CellIncidence,
    deciding_pct: Numbers,
    reasons: NDArray[np.str_],
    rate_l_ha: float,
    shared: dict[str, object],
) -> Iterator[Row]:
    """Yield a row for the open part of each cell and one for its excluded part.

    All rows have the `shared` values.
    """
    to_map = cells.layout.frame.to_map
    to_count = cells_to_count(incidence.known("seen_di_pct"))
    names = FIELDS | QUADRAT_FIELDS
    for parts, is_open in ((cells.open, True), (cells.excluded, False)):
        shapes = to_map(parts)
        areas_m2 = shapely.area(parts)
        filled = np.flatnonzero(areas_m2)
        inner = shapely.point_on_surface(shapes[filled])
        if crs.is_engineering:
            degrees = np.full((len(filled), 2), np.nan)
        else:
            degrees = shapely.get_coordinates(reprojected(inner, crs, WGS84))
        for index, (lon, lat) in zip(filled, degrees.round(8), strict=True):
            values = dict.fromkeys(names) | shared | {"cell_id": index + 1, "area_m2": areas_m2[index]}
            values |= {"decision": "excluded", "rate_l_ha": 0.0, "to_count": False, "lon": lon, "lat": lat}
            if is_open:
                flags = incidence.flags[index]
                reason = str(reasons[index])
                values |= {name: column[index] for name, column in incidence.columns.items() if name in names}
                values |= {"flags": flags, "reason": reason or None, "to_count": to_count[index]}
                values["deciding_pct"] = deciding_pct[index]
                if flags:
                    values["decision"] = "unknown"
                elif reason:
                    values["decision"] = "spray"
                else:
                    values["decision"] = "skip"
                values["rate_l_ha"] = rate_l_ha if reason else 0.0
            yield polygons_of(shapes[index]), values
