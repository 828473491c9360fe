"""A spray order gathers all that the sprayer's files, the printed sheet and the record say."""

import datetime
from collections import defaultdict
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.delivery.edits import EditedMap
from phenoscout.errors import listed
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.rates import Label
from phenoscout.spray.zones import Zones
from phenoscout.vector.isoxml import Names


@dataclass(frozen=True)
class Order:
    """An order is an edited map with its `zones` and `names`, as `adviser` delivered it at `time`.

    Each product may have one of the `labels`. `notes` are for the operator.
    """

    spray_map: SprayMap
    edited: EditedMap
    zones: Zones
    names: Names
    labels: list[Label | None]
    adviser: str | None
    notes: list[str]
    time: datetime.datetime
    tramlines_m: NDArray[np.object_]

    @property
    def sprayed_ha(self) -> float:
        """Return the area that is sprayed."""
        return float(sum(self.zones.rates_ha.values()))

    @property
    def litres(self) -> float:
        """Return the tank mix that is needed."""
        return float(sum(rate * hectares for rate, hectares in self.zones.rates_ha.items()))

    @property
    def amounts(self) -> list[float | None]:
        """Return the litres or kilograms of each product in that tank mix, if its dose is known."""
        return [own.dose and self.litres * own.dose / self.names.rate_l_ha for own in self.names.products]

    @property
    def edits_note(self) -> str | None:
        """Return a sentence on the edits, or None if there are none."""
        return f"Edited by hand: {self.edits_in_words}." if self.edited.edits else None

    @property
    def edits_in_words(self) -> str:
        """Return the area of each kind of edit."""
        by_change: dict[str, float] = defaultdict(float)
        water = self.names.rate_l_ha / self.spray_map.settings["rate_l_ha"]
        for edit in self.edited.edits:
            if edit.planned_l_ha is None:
                change = f"{edit.change}, at {water * edit.rate_l_ha:.4g} l/ha"
            elif edit.change == "shape":
                change = "reshaped"
            else:
                change = f"from {water * edit.planned_l_ha:.4g} to {water * edit.rate_l_ha:.4g} l/ha"
            by_change[change] += edit.area_m2
        changes = [f"{land_area(area_m2 / 1e4)} {change}" for change, area_m2 in by_change.items()]
        return listed(changes, 4, "; ")

    @property
    def unknown_m2(self) -> dict[str, float]:
        """Return the unknown ground by its flags."""
        flags = self.spray_map.texts("flags")
        areas_m2 = shapely.area(self.spray_map.shapes_m)
        return {flag: float(areas_m2[flags == flag].sum()) for flag in np.unique(flags).tolist() if flag}

    def to_record(self) -> dict[str, Any]:
        """Return what was delivered, from which map and with which edits, to be stored as JSON."""
        made = self.spray_map.record
        products = [
            {
                "product": own.name,
                "dose": own.dose,
                "dose_unit": own.unit,
                "label_range": label and [label.least, label.most],
                "product_amount": total,
            }
            for own, label, total in zip(self.names.products, self.labels, self.amounts, strict=True)
        ]
        return {
            "phenoscout_version": version("phenoscout"),
            "delivered": self.time.isoformat(timespec="minutes"),
            "adviser": self.adviser,
            **{name: value for name, value in asdict(self.names).items() if name != "products"},
            **products[0],
            "second_product": products[1] if len(products) > 1 else None,
            "sprayed_ha": self.sprayed_ha,
            "litres": self.litres,
            "hectares_by_rate": self.zones.rates_ha,
            "unknown_m2": self.unknown_m2,
            "map_rate_l_ha": self.spray_map.settings["rate_l_ha"],
            "edits": [asdict(edit) for edit in self.edited.edits],
            "map": {
                "file": self.spray_map.path.name,
                "threshold": self.spray_map.threshold.words,
                **{
                    key: made.get(key)
                    for key in ("made", "date", "flight_date", "verdict", "calibration", "limits")
                },
            },
        }


def land_area(area_ha: float) -> str:
    """Format an area in hectares, or in square metres if it is under a tenth of one."""
    if area_ha >= 0.1:
        return f"{area_ha:,.2f} ha"
    return f"{1e4 * area_ha:,.{1 if 0 < area_ha < 0.001 else 0}f} m²"


def amount(value: float) -> str:
    """Format litres or kilograms to three figures at least."""
    return (
        f"{value:,.0f}" if value >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")
    )
