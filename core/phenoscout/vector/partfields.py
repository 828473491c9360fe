"""Reads field boundaries from ISO 11783-10 task data, in which a field is called a partfield."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element  # nosec B405

import shapely

from phenoscout.errors import LayerError, SkippedInputWarning, warn
from phenoscout.vector.task_data import read_task_roots

_BOUNDARY = "1"
_MAIN_FIELD = "9"
_HEADLAND = "10"
_OBSTACLES = ("3", "4", "5", "6", "11", "12")
"""These are the polygon types for water, a building, a road, an obstacle, a buffer zone and a windbreak."""
_INTERIOR_RING = "2"
_UNBOUNDED_OBSTACLES = ("LSG[@A='9']", "PNT[@A='5']")
"""These paths find obstacles that are marked as a line or a point."""


def is_task_file(path: Path) -> bool:
    """Return whether a file is task data, by its root element. Terminals name the file in several ways."""
    if path.suffix.lower() != ".xml" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"<ISO11783_TaskData" in file.read(4096)


def read_partfields(path: Path, given: Path) -> dict[str, Callable[[], shapely.Geometry]]:
    """Return, by name, a function for each field with polygons that gives its shape in WGS 84.

    `given` is the user's path, for messages.
    """
    roots = read_task_roots(path, given)
    fields: dict[str, Callable[[], shapely.Geometry]] = {}
    for part in roots:
        for field in part.iter("PFD"):
            if field.find("PLN") is None:
                continue
            name = field.get("C") or field.get("A", "")
            if name in fields:
                name = f"{name} ({field.get('A')})"
            fields[name] = partial(field_shape, field, given)
    return fields


def field_shape(field: Element, given: Path) -> shapely.Geometry:
    """Return a field's boundary, or else its main field and headland, less its obstacles."""

    def polygons(*types: str) -> list[shapely.Geometry]:
        return [_polygon(element, given) for element in field.findall("PLN") if element.get("A") in types]

    parts = polygons(_BOUNDARY) or polygons(_MAIN_FIELD, _HEADLAND)
    if any(field.find(kind) is not None for kind in _UNBOUNDED_OBSTACLES):
        warn(
            f"{given} marks obstacles as points or lines. "
            "They have no area, so nothing is left out for them.",
            SkippedInputWarning,
        )
    if obstacles := polygons(*_OBSTACLES):
        warn(
            f"{given} marks {len(obstacles)} obstacles, waters or buffer zones, which are left out.",
            SkippedInputWarning,
        )
        parts = [part - shapely.union_all(obstacles) for part in parts]
    return shapely.GeometryCollection(parts)


def _polygon(element: Element, given: Path) -> shapely.Geometry:
    outer: list[shapely.Polygon] = []
    inner: list[shapely.Polygon] = []
    for line in element.findall("LSG"):
        try:
            corners = [(float(point.attrib["D"]), float(point.attrib["C"])) for point in line.findall("PNT")]
            ring = shapely.Polygon(corners)
        except (KeyError, ValueError) as error:
            raise LayerError(
                f"A polygon in {given} has too few points, or keeps them in a binary file. "
                "Export the boundary as a Shapefile."
            ) from error
        rings = inner if line.get("A") == _INTERIOR_RING else outer
        rings.append(shapely.make_valid(ring, method="structure"))
    return shapely.union_all(outer) - shapely.union_all(inner)
