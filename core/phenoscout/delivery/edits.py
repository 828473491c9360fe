"""The adviser may edit a spray map. Edits that make sense are listed, and the others refused."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import AmbiguousInputWarning, LayerError, SprayMapWarning, listed, warn
from phenoscout.ground import dissolved, polygons_of
from phenoscout.incidence.shares import Numbers
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.rates import MAX_RATE_L_HA, MIN_RATE_L_HA, MIN_TANK_MIX_L_HA, Label

Mask = NDArray[np.bool_]

_SLIP_M = 0.01
"""Shapes that were drawn by hand may overlap, or leave a gap, by this much on each side."""


@dataclass(frozen=True)
class Edit:
    """An edit gave `area_m2` of ground the rate `rate_l_ha`, in place of `planned_l_ha`.

    `change` is `rate`, `shape`, `drawn` or `deleted`. What a drawn or deleted shape lacks is None.
    """

    change: str
    cell_id: int | None
    area_m2: float
    planned_l_ha: float | None
    rate_l_ha: float


@dataclass(frozen=True)
class EditedMap:
    """This gives the rate of each of a map's rows as it is delivered, and the edits with their ground."""

    rates_l_ha: Numbers
    edits: list[Edit]
    ground_m: shapely.Geometry


def checked_edits(spray_map: SprayMap, label: Label | None) -> EditedMap:
    """Refuse edits that make no sense, warn of those that can't be followed, and list the rest."""
    rates = spray_map.numbers("rate_l_ha")
    shapes = spray_map.shapes_m
    is_reshaped = spray_map.is_reshaped
    is_edited = is_reshaped | (rates != spray_map.planned_l_ha)
    field = spray_map.frame.to_metres(spray_map.ground.field)
    excluded = spray_map.frame.to_metres(spray_map.ground.excluded)
    cores = shapely.buffer(shapes, -_SLIP_M, join_style="mitre")
    _check_rates(spray_map, rates, is_edited, label)
    _check_shapes(spray_map, cores, field, rates)

    shapely.prepare(excluded)
    if (is_overruled := (rates > 0) & shapely.intersects(excluded, cores)).any():
        warn(
            f"In {spray_map.path}, excluded ground was given a rate: {_named(spray_map, is_overruled)}. "
            "The exclusion wins, and it gets 0.",
            SprayMapWarning,
        )
    rows = np.flatnonzero(is_edited)
    parts = shapely.difference(shapes[rows], excluded)
    cell_ids = spray_map.numbers("cell_id")
    edits = []
    for row, area_m2 in zip(rows, shapely.area(parts).round(2).tolist(), strict=True):
        planned = float(spray_map.planned_l_ha[row])
        if np.isnan(planned + cell_ids[row]):
            edits.append(Edit("drawn", None, area_m2, None, float(rates[row])))
        elif area_m2:
            change = "shape" if rates[row] == planned else "rate"
            edits.append(Edit(change, int(cell_ids[row]), area_m2, planned, float(rates[row])))
    bare = _uncovered(shapes, field, excluded)
    if bare.area:
        warn(
            f"{bare.area:,.1f} m² of the field have no shape in {spray_map.path}, and get 0.", SprayMapWarning
        )
        edits.append(Edit("deleted", None, round(bare.area, 2), None, 0.0))
    return EditedMap(rates, edits, dissolved(np.append(parts, bare)))


def _check_rates(spray_map: SprayMap, rates: Numbers, is_edited: Mask, label: Label | None) -> None:
    """Refuse a rate that is missing, impossible or off the label, and a decision edited without it."""
    _refuse(spray_map, np.isnan(rates), "rate_l_ha is empty", "Give a rate, or 0 not to spray.")
    _refuse(spray_map, rates < 0, "rate_l_ha is negative", "Give a rate, or 0 not to spray.")
    is_absurd = (rates > MAX_RATE_L_HA) | ((rates > 0) & (rates < MIN_RATE_L_HA))
    problem = f"rate_l_ha is not between {MIN_RATE_L_HA} and {MAX_RATE_L_HA:,}"
    _refuse(spray_map, is_absurd, problem, "It is the litres of tank mix on a hectare.")
    decisions = np.char.lower(spray_map.texts("decision"))
    says_otherwise = np.where(rates > 0, np.isin(decisions, ("skip", "excluded")), decisions == "spray")
    _refuse(
        spray_map,
        says_otherwise & (rates == spray_map.planned_l_ha),
        "the decision was changed, but not the rate",
        "Only rate_l_ha drives the sprayer, so edit that.",
    )
    planned = set(spray_map.planned_l_ha.tolist()) | {spray_map.settings["rate_l_ha"]}
    cure = "Change the rate, or `label_range`."
    if label and not label.dose and label.water != 1:
        cure = "Change `water_l_ha`, or give the product's `dose` and `label_range`."
    for rate in np.unique(rates[rates > 0]).tolist():
        if label and (breach := label.breach(rate)):
            _refuse(spray_map, rates == rate, f"the rate of {breach}", cure)
        if rate not in planned and (not label or rate < MIN_TANK_MIX_L_HA):
            doubt = "It looks like a product's dose." if rate < MIN_TANK_MIX_L_HA else "Give `label_range`."
            warn(
                f"The edited rate of {rate:g} l/ha, in {_named(spray_map, is_edited & (rates == rate))}, "
                f"changes the dose, and low doses breed resistance. {doubt}",
                AmbiguousInputWarning,
            )


def _check_shapes(
    spray_map: SprayMap, cores: NDArray[np.object_], field: shapely.Geometry, rates: Numbers
) -> None:
    """Refuse shapes that are missing, overlap, or would be sprayed outside the field."""
    _refuse(
        spray_map, shapely.is_empty(spray_map.shapes_m), "there is no shape", "Draw it, or delete the row."
    )
    first, second = shapely.STRtree(cores).query(cores, "intersects")
    is_overlapping = np.isin(np.arange(len(cores)), first[first != second])
    cure = "Select the cells and change their rate, or split them, and draw nothing on top."
    _refuse(spray_map, is_overlapping, "zones overlap", cure)
    shapely.prepare(field)
    is_outside = (rates > 0) & ~shapely.is_empty(cores) & ~shapely.covers(field, cores)
    _refuse(spray_map, is_outside, "ground outside the field would be sprayed", "Cut it at the boundary.")


def _uncovered(
    shapes: NDArray[np.object_], field: shapely.Geometry, excluded: shapely.Geometry
) -> shapely.Geometry:
    """Return the ground that may be sprayed and has no shape, less hairline cracks."""
    if abs(field.area - shapely.area(shapes).sum()) < _SLIP_M:
        return shapely.Polygon()
    gaps = field - excluded - dissolved(shapes)
    return polygons_of(gaps.buffer(-_SLIP_M, join_style="mitre").buffer(_SLIP_M, join_style="mitre"))


def _refuse(spray_map: SprayMap, rows: Mask, problem: str, cure: str) -> None:
    if rows.any():
        raise LayerError(f"In {spray_map.path}, {problem}: {_named(spray_map, rows)}. {cure}")


def _named(spray_map: SprayMap, rows: Mask) -> str:
    """Name rows by their cells, or by their feature ids if they were drawn."""
    cell_ids = spray_map.numbers("cell_id")
    return listed(
        (
            f"feature {spray_map.features.feature_ids[row]}"
            if np.isnan(cell_ids[row])
            else f"cell {cell_ids[row]:.0f}"
            for row in np.flatnonzero(rows)
        ),
        10,
    )
