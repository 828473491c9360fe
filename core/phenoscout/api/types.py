"""The types that stand for a user's layers and tables, and the check of an argument against its type."""

import numbers
import os
import sys
import types
import typing
from collections import abc
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pyproj
from shapely import Geometry

from phenoscout.outputs import StrPath


class _Deferred(type):
    """Stands for a class whose library takes a second to load. Whoever has an instance has loaded it."""

    def __instancecheck__(cls, value: object) -> bool:
        library = sys.modules.get("geopandas" if cls.__name__.startswith("Geo") else "pandas")
        return isinstance(value, getattr(library, cls.__name__, ()))


if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries
    from pandas import DataFrame
else:
    GeoDataFrame = _Deferred("GeoDataFrame", (), {"__module__": "geopandas"})
    GeoSeries = _Deferred("GeoSeries", (), {"__module__": "geopandas"})
    DataFrame = _Deferred("DataFrame", (), {"__module__": "pandas"})

__all__ = ["DataFrame", "GeoDataFrame", "GeoSeries", "Geometry", "LayerInput", "ResultInput", "TableInput"]

LayerInput: TypeAlias = StrPath | GeoDataFrame | GeoSeries | Geometry
"""A vector file, or shapes in memory."""
TableInput: TypeAlias = StrPath | DataFrame
"""A CSV file or workbook, or a table in memory."""
ResultInput: TypeAlias = StrPath | GeoDataFrame
"""A GeoPackage of Phenoscout's, or what `read_layer` gave for it, perhaps with rows left out."""

_WORDS: dict[Any, str] = {
    os.PathLike: "a path",
    str: "text",
    float: "a number",
    int: "a whole number",
    bool: "True or False",
    type(None): "None",
    abc.Callable: "a function",
    Geometry: "a shapely geometry",
    np.ndarray: "a NumPy array",
    tuple: "a tuple",
}


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, or else the annotation alone."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return list(typing.get_args(annotation)) if is_union else [annotation]


def item_types(annotation: Any) -> list[Any]:
    """What a list may hold, if the annotation allows one."""
    lists = [kind for kind in alternatives(annotation) if typing.get_origin(kind) is abc.Sequence]
    return [item for kind in lists for item in alternatives(typing.get_args(kind)[0])]


def is_collection(value: object) -> bool:
    """Whether a value holds several others, and is not text, a table or a shape."""
    return isinstance(value, abc.Iterable) and not isinstance(
        value, str | bytes | abc.Mapping | DataFrame | GeoSeries | Geometry
    )


def fits(value: object, kinds: abc.Iterable[Any], *, is_crs: bool = False) -> bool:
    """Whether a value can serve as one of these types. NumPy's numbers serve as Python's."""
    return (is_crs and _is_crs(value)) or any(_fits(value, kind) for kind in kinds)


def described(kinds: abc.Sequence[Any]) -> str:
    """Types in words, for a message."""
    words = []
    for kind in kinds:
        origin = typing.get_origin(kind) or kind
        if origin is abc.Sequence:
            words.append("a list")
        elif origin is Literal:
            words += map(repr, typing.get_args(kind))
        elif not (kind is str and os.PathLike[str] in kinds):
            words.append(_WORDS.get(origin, f"a {origin.__name__}"))
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last


def _is_crs(value: object) -> bool:
    return isinstance(value, pyproj.CRS | int) or hasattr(value, "to_wkt")


def _fits(value: object, kind: Any) -> bool:
    origin = typing.get_origin(kind) or kind
    if origin is Literal:
        # The job itself names the choices, if the text is none of them.
        return isinstance(value, str)
    if origin is bool:
        return value is None or isinstance(value, numbers.Integral | np.bool_)
    if origin is float:
        return isinstance(value, numbers.Real)
    if origin is int:
        return isinstance(value, numbers.Real) and float(value).is_integer()
    if origin is tuple:
        return is_collection(value)
    if origin is abc.Sequence:
        return False
    if getattr(origin, "_is_protocol", False):
        return hasattr(value, "card")
    return isinstance(value, origin)
