"""The layer `prescription` holds each cell's figures, decision and rate. `verdict` holds the field's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.ground import WGS84, polygons_of, polygons_of_each, reprojected
from phenoscout.incidence.shares import Numbers
from phenoscout.incidence.verdict import Verdict
from phenoscout.spray.assessment import Assessment
from phenoscout.spray.counts import CellCounts
from phenoscout.spray.decisions import Decisions
from phenoscout.spray.ground import Cells
from phenoscout.spray.legend import KINDS, rate_colours
from phenoscout.spray.rates import Rates
from phenoscout.spray.readings import Readings
from phenoscout.spray.thresholds import Threshold
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.styles import rule_style, with_labels, with_read_only

_INCIDENCE_FIELDS = dict.fromkeys(
    ("di_pct", "di_low_pct", "di_high_pct", "other_pct", "unseen_pct", "deciding_pct", "threshold_pct"),
    "float",
)
"""A map has these fields unless it is of another value, and has no counts."""
_DECISION_FIELDS = {
    "counted_pct": "float",
    "counted_leaves": "int",
    "counted_on": "date",
    "to_count": "bool",
    "point": "int",
    "lon": "float",
    "lat": "float",
    "calibrated": "bool",
    "decision": "str",
    "reason": "str",
    "rate_l_ha": "float",
    "planned_l_ha": "float",
    "flags": "str",
    "date": "date",
}
_COUNTS = ("counted_pct", "counted_leaves", "counted_on", "other_pct")
_EDITABLE = ("rate_l_ha", "to_count", *_COUNTS)
_AS_PLANNED = '"rate_l_ha" IS "planned_l_ha" AND "rate_l_ha" IS NOT NULL'
_VERDICT_COLOURS = {"spray": "213,94,0,255", "count": "230,180,0,255", "wait": "0,158,115,255"}
VERDICT = Layer(
    "verdict",
    "MultiPolygon",
    {
        **dict.fromkeys(("di_pct", "di_low_pct", "di_high_pct", "threshold_pct"), "float"),
        "verdict": "str",
        "leaves_to_count": "int",
        "date": "date",
    },
    rule_style(
        [(name.title(), f"\"verdict\" = '{name}'", colour) for name, colour in _VERDICT_COLOURS.items()],
        hollow_mm=1,
    ),
)


def prescription_layer(
    source_fields: Mapping[str, str], threshold: Threshold, rates: Rates, *, calibrated: bool
) -> Layer:
    """Return the layer's fields and style. The legend of an uncalibrated map says that it is uncalibrated."""
    mark = "" if calibrated else " (uncalibrated)"
    rules = []
    for name, kind in KINDS.items():
        condition = kind.condition if name == "excluded" else f"{kind.condition} AND {_AS_PLANNED}"
        if rates.classes and name in ("heavy", "disease"):
            rules += [
                (f"{kind.label}, {rate:g} l/ha", f'{condition} AND "rate_l_ha" = {rate}', _as_text(shade))
                for rate, shade in rate_colours(rates.all_l_ha).items()
            ]
        else:
            rules.append(
                (kind.label + mark * (name in ("disease", "skip")), condition, _as_text(kind.colour))
            )
    edited = f"\"decision\" IS NOT 'excluded' AND NOT ({_AS_PLANNED})"
    is_sprayed = 'coalesce("rate_l_ha" > 0, FALSE)'
    rules.append(("Edited, sprayed", f"{edited} AND {is_sprayed}", _as_text((150, 40, 150))))
    rules.append(("Edited, not sprayed", f"{edited} AND NOT {is_sprayed}", _as_text((225, 200, 235))))
    incidence_fields = {} if threshold.value else _INCIDENCE_FIELDS
    fields = {"cell_id": "int64", "area_m2": "float", **source_fields, **incidence_fields, **_DECISION_FIELDS}
    style = with_read_only(rule_style(rules), [name for name in fields if name not in _EDITABLE])
    return Layer(
        "prescription", "MultiPolygon", fields, with_labels(style, "'Count ' || \"point\"", centred=True)
    )


def cell_columns(
    readings: Readings, counts: CellCounts, assessment: Assessment, decisions: Decisions, rates_l_ha: Numbers
) -> dict[str, Any]:
    """Return the layer's columns, each with a value for every cell."""
    is_sprayed = decisions.reasons != ""
    rates_l_ha = np.where(is_sprayed, rates_l_ha, 0.0)
    columns: dict[str, Any] = dict(readings.columns)
    if value := readings.value:
        columns |= {"value": value.median, "value_low": value.low, "value_high": value.high}
    return columns | {
        "uncorrected_di_pct": columns.get("seen_di_pct"),
        "di_pct": assessment.cells_pct.median,
        "di_low_pct": assessment.cells_pct.low,
        "di_high_pct": assessment.cells_pct.high,
        "unseen_pct": assessment.unseen_pct,
        "deciding_pct": decisions.deciding.clip(0, 100),
        "counted_pct": counts.pct,
        "other_pct": counts.other_pct,
        "counted_leaves": counts.leaves,
        "counted_on": counts.days,
        "decision": np.select([~readings.is_known, is_sprayed], ["unknown", "spray"], "skip").tolist(),
        "reason": [reason or None for reason in decisions.reasons.tolist()],
        "rate_l_ha": rates_l_ha,
        "planned_l_ha": rates_l_ha,
        "flags": readings.flags,
    }


def prescription_rows(
    layer: Layer, cells: Cells, crs: pyproj.CRS, columns: Mapping[str, Any], shared: Mapping[str, object]
) -> Iterator[Row]:
    """Yield a row for the open part of each cell and one for its excluded part.

    An open part has its cell's value from each of the `columns`. All rows have the `shared` values.
    """
    columns = {name: column for name, column in columns.items() if name in layer.fields}
    blank = dict.fromkeys(layer.fields) | dict(shared)
    excluded = {"decision": "excluded", "rate_l_ha": 0.0, "planned_l_ha": 0.0, "to_count": False}
    for parts in (cells.open, cells.excluded):
        areas_m2 = shapely.area(parts)
        filled = np.flatnonzero(areas_m2)
        shapes = polygons_of_each(cells.layout.frame.to_map(parts[filled]))
        for index, shape, (lon, lat) in zip(filled, shapes, _in_degrees(shapes, crs), strict=True):
            own = {name: column[index] for name, column in columns.items()}
            if parts is cells.excluded:
                # A count on ground that is wholly excluded is kept here, for the next run.
                counts = {name: own[name] for name in _COUNTS if name in own and cells.open[index].is_empty}
                own = excluded | counts
            place = {"cell_id": index + 1, "area_m2": areas_m2[index], "lon": lon, "lat": lat}
            yield shape, blank | own | place


def verdict_rows(field: shapely.Geometry, verdict: Verdict, day: object) -> Sequence[Row]:
    """Return the one row of the layer `verdict`."""
    return [(polygons_of(field), asdict(verdict) | {"date": day})]


def _in_degrees(shapes: NDArray[np.object_], crs: pyproj.CRS) -> Numbers:
    """Return the longitude and latitude of a point in each shape, or NaN if it has no place on Earth."""
    if crs.is_engineering:
        return np.full((len(shapes), 2), np.nan)
    return np.asarray(
        shapely.get_coordinates(reprojected(shapely.point_on_surface(shapes), crs, WGS84)).round(8)
    )


def _as_text(colour: tuple[int, ...]) -> str:
    return ",".join(map(str, (*colour, 200)))


def map_name(day: object, field_name: str, *, is_calibrated: bool) -> str:
    """Return what a map is called. One that is uncalibrated says so first, where no terminal cuts it off."""
    words = (None if is_calibrated else "UNCALIBRATED", day, field_name)
    return " ".join(str(word) for word in words if word)
