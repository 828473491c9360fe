"""This module names the types of a user's layers and tables, and checks an argument against its type."""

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


class _LazyClass(type):
    """This metaclass lets `isinstance` test for a pandas or geopandas class without importing it.

    Those libraries take a second to load, and whoever has an instance has loaded them already.
    """

    def __instancecheck__(cls, value: object) -> bool:
        library = sys.modules.get("geopandas" if cls.__name__.startswith("Geo") else "pandas")
        return isinstance(value, getattr(library, cls.__name__, ()))


if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries
    from pandas import DataFrame
else:
    GeoDataFrame = _LazyClass("GeoDataFrame", (), {"__module__": "geopandas"})
    GeoSeries = _LazyClass("GeoSeries", (), {"__module__": "geopandas"})
    DataFrame = _LazyClass("DataFrame", (), {"__module__": "pandas"})

__all__ = ["DataFrame", "GeoDataFrame", "GeoSeries", "Geometry", "LayerInput", "ResultInput", "TableInput"]

LayerInput: TypeAlias = StrPath | GeoDataFrame | GeoSeries | Geometry
"""A layer is given as a vector file, or as shapes in memory."""
TableInput: TypeAlias = StrPath | DataFrame
"""A table is given as a CSV file or workbook, or as a DataFrame."""
ResultInput: TypeAlias = StrPath | GeoDataFrame
"""A result is given as its GeoPackage, or as the frame from `read_layer`, perhaps with rows left out."""

_TYPE_NAMES: dict[Any, str] = {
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


def union_members(annotation: Any) -> list[Any]:
    """Return the members of a union, or else the annotation alone."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return list(typing.get_args(annotation)) if is_union else [annotation]


def item_types(annotation: Any) -> list[Any]:
    """Return the types that a list's items may have, or none if the annotation allows no list."""
    lists = [kind for kind in union_members(annotation) if typing.get_origin(kind) is abc.Sequence]
    return [item for kind in lists for item in union_members(typing.get_args(kind)[0])]


def is_collection(value: object) -> bool:
    """Tell whether a value holds several others, and is not text, a mapping, a table or a shape."""
    return isinstance(value, abc.Iterable) and not isinstance(
        value, str | bytes | abc.Mapping | DataFrame | GeoSeries | Geometry
    )


def fits(value: object, kinds: abc.Iterable[Any], *, is_crs: bool = False) -> bool:
    """Tell whether a value can serve as one of these types. NumPy's numbers serve as Python's.

    With `is_crs`, an EPSG number or a CRS object serves too.
    """
    return (is_crs and _is_crs(value)) or any(_fits(value, kind) for kind in kinds)


def describe_types(kinds: abc.Sequence[Any]) -> str:
    """Name these types in words for a message, as in "a path, a list or None"."""
    words = []
    for kind in kinds:
        origin = typing.get_origin(kind) or kind
        if origin is abc.Sequence:
            words.append("a list")
        elif origin is Literal:
            words += map(repr, typing.get_args(kind))
        elif not (kind is str and os.PathLike[str] in kinds):
            words.append(_TYPE_NAMES.get(origin, f"a {origin.__name__}"))
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last


def _is_crs(value: object) -> bool:
    is_code = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    # pyproj, rasterio and fiona each have a class of this name.
    return is_code or type(value).__name__ == "CRS" or isinstance(value, pyproj.CRS)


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
