"""The layer, the preview and the sheet share one legend, in which disease and doubt look different."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Colour = tuple[int, int, int]

HEAVY = 3
"""From this many times the threshold, disease has a darker colour."""


@dataclass(frozen=True)
class Kind:
    """A kind of cell has a label and a colour. In QGIS it is the cells that meet the `condition`."""

    label: str
    colour: Colour
    condition: str


_IS_DISEASE = "\"reason\" IN ('threshold', 'counted')"
_IS_HEAVY = f"coalesce(attribute('di_pct') >= {HEAVY} * attribute('threshold_pct'), FALSE)"
KINDS = {
    "heavy": Kind("Spray, heavy disease", (140, 30, 10), f"{_IS_DISEASE} AND {_IS_HEAVY}"),
    "disease": Kind("Spray, disease", (213, 94, 0), f"{_IS_DISEASE} AND NOT {_IS_HEAVY}"),
    "doubt": Kind("Spray, in doubt", (245, 220, 110), "\"reason\" = 'doubt'"),
    "margin": Kind("Spray, other reason", (240, 200, 185), "\"reason\" IN ('buffer', 'always', 'patch')"),
    "unknown": Kind("Spray, unknown", (195, 195, 195), "\"reason\" = 'unknown'"),
    "skip": Kind("Skip", (204, 235, 220), '"reason" IS NULL AND "decision" = \'skip\''),
    "left": Kind("Unknown, not sprayed", (110, 110, 110), '"reason" IS NULL AND "decision" = \'unknown\''),
    "excluded": Kind("Excluded", (0, 114, 178), "\"decision\" = 'excluded'"),
}


def kind_of(cell: Mapping[str, Any]) -> str:
    """Return the key in `KINDS` of a cell as it was planned."""
    match cell["reason"]:
        case None:
            return {"excluded": "excluded", "unknown": "left"}.get(cell["decision"], "skip")
        case "threshold" | "counted":
            is_heavy = (cell.get("di_pct") or 0) >= HEAVY * (cell.get("threshold_pct") or np.inf)
            return "heavy" if is_heavy else "disease"
        case "buffer" | "always" | "patch":
            return "margin"
        case "unknown":
            return "unknown"
    return "doubt"


def rate_colours(rates_l_ha: list[float]) -> dict[float, tuple[int, ...]]:
    """Return a shade of the colour of disease for each of several rates, from the lowest and palest up."""
    distinct = sorted(set(rates_l_ha))
    shades = np.linspace((250, 150, 60), (130, 20, 10), len(distinct)).astype(int).tolist()
    return dict(zip(distinct, map(tuple, shades), strict=True))
