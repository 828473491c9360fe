"""A layer has named fields, each of one type, and rows whose values fit them."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import AmbiguousInputWarning, warn

_CASTS: dict[str, Any] = {"int": int, "int64": int, "float": float, "bool": bool, "bytes": bytes}
_KINDS = {"b": "bool", "i": "int64", "u": "int64", "f": "float"}

Row = tuple[shapely.Geometry, Mapping[str, Any]]
"""A row is a shape, or None in a table, and the values of the fields. None and NaN are stored as NULL."""


@dataclass(frozen=True)
class Layer:
    """A layer to be written has a name, a geometry type, fields and a QGIS style.

    The geometry type of a table is "None". A field's type is str, int, int64, float, bool, date, datetime or
    bytes, and in a Shapefile it may have a width, as in str:96, or digits, as in float:10.2.
    `aliases` name any fields that aren't ours.
    """

    name: str
    geometry: str
    fields: Mapping[str, str]
    style: str = ""
    description: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)


def kind_of(dtype: str, values: NDArray[Any]) -> str:
    """Return the field type for a column of these values, which GDAL or NumPy gave this `dtype`."""
    if dtype.startswith("datetime64"):
        return "date" if dtype.endswith("[D]") else "datetime"
    if dtype == "object" or dtype.startswith("list"):
        return "bytes" if isinstance(next((v for v in values if v is not None), None), bytes) else "str"
    return _KINDS.get(np.dtype(dtype).kind, "str")


def stored(value: Any, kind: str) -> Any:
    """Convert a value to the one Python type of its field, or to None for NULL."""
    if value is None or value != value:
        return None
    if kind == "date":
        return datetime.date.fromisoformat(str(value)[:10])
    if kind == "datetime":
        return datetime.datetime.fromisoformat(str(value))
    return _CASTS.get(kind, str)(value)


def free_name(name: str, taken: Iterable[str]) -> str:
    """Return `name`, with a number if it needs one to differ from those `taken`. Letter case is ignored."""
    used = {other.casefold() for other in taken}
    free = name
    number = 0
    while free.casefold() in used:
        number += 1
        free = f"{name}_{number}"
    return free


def kept_fields(theirs: Mapping[str, str], ours: Iterable[str], origin: object) -> dict[str, tuple[str, str]]:
    """Return the name and type under which each of a user's columns can stand beside ours.

    A column that has to be renamed gets a warning, which names its `origin`.
    """
    kept = {}
    taken = list(ours)
    for name, kind in theirs.items():
        free = name
        if free_name(name, taken) != name:
            free = free_name(name, [*taken, *theirs])
            warn(
                f"The column '{name}' of {origin} is kept as '{free}', because the result has its own.",
                AmbiguousInputWarning,
            )
        kept[name] = free, kind
        taken.append(free)
    return kept
