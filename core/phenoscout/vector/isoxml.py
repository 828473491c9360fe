"""Writes a spraying task as ISO 11783-10 task data, version 3.3, which the most terminals read."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Comment, Element, SubElement  # nosec B405

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from phenoscout.errors import SettingError
from phenoscout.vector.task_data import TaskData

DEGREE_DIGITS = 9
"""Longitudes and latitudes are written with this many decimals."""
MAX_NAME_LENGTH = 100
USUAL_GRID_TYPE = 2
"""A grid of type 2 holds rates, and one of type 1 the numbers of zones."""
_UNSPRAYED_ZONES = ("Default", "Position lost", "Out of field")
_ZONE_CODES = 255
_VOLUME_PER_AREA = "0001"
_UNITS_PER_L_HA = 10_000
"""One l/ha is this many of the standard's units, since DDI 1 counts in 0.01 mm³/m²."""
_LONGEST_NAME = 32
_AMOUNTS = {"l": "0048", "kg": "004B"}
"""These are the standard's quantities of a volume in millilitres, and of a mass in grams."""


@dataclass(frozen=True)
class Product:
    """A product has its `dose` on a hectare, in the `unit` l or kg. Its name or its dose may be unknown."""

    name: str | None = None
    dose: float | None = None
    unit: str = "l"


@dataclass(frozen=True, kw_only=True)
class Names:
    """These say for whom, where, by whom and with what a task is done.

    The doses of the `products` go with `rate_l_ha` of tank mix.
    """

    field: str
    rate_l_ha: float
    customer: str | None = None
    farm: str | None = None
    operator: str | None = None
    products: tuple[Product, ...] = ()

    @property
    def product(self) -> str | None:
        """Return the products' names, or None if they aren't known."""
        return " + ".join(own.name for own in self.products if own.name) or None

    @property
    def recipe(self) -> str | None:
        """Return the doses and their volume in words, or None if they aren't known."""
        doses = " + ".join(f"{own.dose:g} {own.unit}/ha" for own in self.products if own.dose)
        return f"{doses} in {self.rate_l_ha:g} l/ha" if doses else None


@dataclass(frozen=True)
class Task:
    """A task is a field's boundary with a grid of application rates.

    `field` is in WGS 84. `transform` places `rates_l_ha`, whose first row is the southernmost.
    """

    name: str
    note: str
    names: Names
    litres: float
    field: shapely.Geometry
    field_m2: float
    rates_l_ha: NDArray[np.float64]
    transform: Affine


def checked_name(option: str, text: str | None) -> str | None:
    """Return a name on one line, or None if it is blank."""
    name = " ".join("".join(c if c.isprintable() else " " for c in text or "").split())
    if len(name) > MAX_NAME_LENGTH:
        raise SettingError(f"{option} has {len(name):,} characters, and the limit is {MAX_NAME_LENGTH}.")
    return name or None


def task_files(folder: Path) -> tuple[Path, Path]:
    """Return the paths of the task data and its first grid, as a terminal looks for them on a stick."""
    inner = folder if folder.name.upper() == "TASKDATA" else folder / "TASKDATA"
    return inner / "TASKDATA.XML", inner / "GRD00001.bin"


def add_task(data: TaskData, task: Task, grid_name: str, grid_type: int) -> bytes:
    """Add a task to the task data, and return its grid's file. One-letter attributes are the standard's."""
    names = task.names
    links = {}
    if names.customer:
        links["C"] = data.shared("CTR", B=short_name(names.customer))
    if names.farm:
        owner = {"I": links["C"]} if names.customer else {}
        links["D"] = data.shared("FRM", B=short_name(names.farm), **owner)
    owners = {theirs: links[ours] for theirs, ours in (("E", "C"), ("F", "D")) if ours in links}
    partfield = data.add("PFD", C=short_name(names.field), D=str(round(task.field_m2)), **owners)
    _add_boundary(partfield, task.field, data.version)
    if names.operator:
        links["F"] = data.shared("WKR", B=short_name(names.operator))
    # The rates are of the mix. Under the product's own name they would be logged as its dose.
    mix = data.shared("PDT", B=short_name(f"Mix: {names.product}" if names.product else "Tank mix"))
    products = {data.shared("PDT", B=short_name(own.name)): own for own in names.products if own.name}
    unit = data.shared("VPN", B="0", C=f"{1 / _UNITS_PER_L_HA:.4f}", D="1", E="l/ha")

    # H, I and J name the zones for no rate, for a lost position and for out of field.
    element = data.add(
        "TSK", B=short_name(task.name), E=partfield.attrib["A"], G="1", H="1", I="2", J="3", **links
    )
    note = re.sub("-+", "-", _printable(task.note))  # An XML comment must not hold two hyphens in a row.
    element.append(Comment(f" {note} "))
    zones = dict.fromkeys(_UNSPRAYED_ZONES, 0)
    grid: NDArray[np.integer] = np.rint(task.rates_l_ha * _UNITS_PER_L_HA).astype("<i4")
    first_code = len(zones) + 1
    if grid_type == 1:
        rates, codes = np.unique(grid, return_inverse=True)
        if first_code + len(rates) > _ZONE_CODES:
            raise SettingError(f"The map has {len(rates):,} rates, which is too many for `grid_type=1`.")
        zones |= {f"{rate / _UNITS_PER_L_HA:.10g} l/ha": rate for rate in rates.tolist()}
        grid = (first_code + codes).astype(np.uint8).reshape(grid.shape)
    else:
        zones["Grid"] = 0
    for code, (label, rate) in enumerate(zones.items(), 1):
        zone = SubElement(element, "TZN", A=str(code), B=label)
        SubElement(zone, "PDV", A=_VOLUME_PER_AREA, B=str(rate), C=mix, E=unit)
    if names.operator:
        SubElement(element, "WAN", A=links["F"])
    for link, product in products.items():
        if amount := round(1000 * (product.dose or 0) * task.litres / names.rate_l_ha):
            SubElement(element, "PAN", A=link, B=_AMOUNTS[product.unit], C=str(min(amount, 2**31 - 1)))
    if names.recipe:
        SubElement(element, "CAN", C=short_name(names.recipe))
    step_x, _, west, _, step_y, south = map(_degrees, task.transform[:6])
    rows, columns = map(str, grid.shape)
    SubElement(
        element, "GRD", {"J": str(first_code)} if grid_type == 2 else {},
        A=south, B=west, C=step_y, D=step_x, E=columns, F=rows, G=grid_name, H=str(grid.nbytes),
        I=str(grid_type),
    )  # fmt: skip
    return grid.tobytes()


def is_ours(task: Element) -> bool:
    """Return whether Phenoscout wrote a task. Its zones tell, since a terminal drops the comments."""
    return tuple(zone.get("B") for zone in task.findall("TZN")[: len(_UNSPRAYED_ZONES)]) == _UNSPRAYED_ZONES


def _add_boundary(partfield: Element, field: shapely.Geometry, version: int) -> None:
    """In version 3 all parts of a field are rings of one polygon. Version 4 has a polygon for each."""
    boundary = None
    for polygon in shapely.get_parts(field):
        if boundary is None or version >= 4:
            boundary = SubElement(partfield, "PLN", A="1")
        for number, ring in enumerate(shapely.get_rings(polygon)):
            line = SubElement(boundary, "LSG", A="2" if number else "1")
            for east, north in ring.coords:
                SubElement(line, "PNT", A="2", C=_degrees(north), D=_degrees(east))


def short_name(text: str) -> str:
    """Return a name as the standard allows it."""
    return _printable(text)[:_LONGEST_NAME]


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, re.sub(r"\s", " ", text)))


def _degrees(value: float) -> str:
    return f"{value:.{DEGREE_DIGITS}f}"
