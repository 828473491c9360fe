"""Reads what the user says of each camera or plot: its place, window, stride and day of transplanting."""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyproj
import shapely

from phenoscout.errors import GeoreferenceError, TableError
from phenoscout.ground import WGS84, is_on_earth, parse_crs
from phenoscout.vector.layers import Features, Source, read_features
from phenoscout.vector.tables import TABLE_SUFFIXES, DateOrder, Table, id_key, read_table

NAMES = ("camera", "camera_id", "folder", "plot_id", "plot", "name", "id")
"""A camera or plot is named under one of these headings, which are tried in this order."""
_WINDOW = ("window", "window_px")
_STRIDE = ("stride", "stride_px")
_TRANSPLANTED = ("transplanted", "transplanting", "transplanting_date", "transplant_date")


@dataclass(frozen=True)
class Station:
    """A station is one camera or plot as the user describes it. `own` holds the user's other columns."""

    name: str
    shape: shapely.Geometry | None = None
    window_px: int | None = None
    stride_px: int | None = None
    transplanted: datetime.date | None = None
    own: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Stations:
    """Stations are all the cameras or plots that the user lists, under the `id_key` of their names.

    `fields` holds the types of the user's other columns, and `features` their layer, if they came from one.
    """

    by_key: dict[str, Station] = field(default_factory=dict)
    crs: pyproj.CRS = WGS84
    fields: dict[str, str] = field(default_factory=dict)
    features: Features | None = None
    lists_cameras: bool = False

    def of(self, name: str) -> Station:
        """Return a camera's station. An unlisted camera gets one with nothing but its name."""
        return self.by_key.get(id_key(name), Station(name))


def read_stations(source: Source, id_field: str | None, order: DateOrder | None) -> Stations:
    """Read the stations from a table, or from a layer of points or polygons."""
    names = (id_field,) if id_field else NAMES
    features = None
    if source.path.suffix.lower() in TABLE_SUFFIXES:
        table = read_table(source.path, *names)
        shapes, crs = _points(table, source)
        fields = dict.fromkeys(table.columns, "str")
        rows = [{name: table.columns[name][row] or None for name in fields} for row in range(len(shapes))]
    else:
        features = read_features(source, "any")
        if id_field == "fid" and "fid" not in features.fields:
            features = features.with_feature_ids("fid")
        table = features.as_table()
        crs = features.crs
        fields = features.fields
        rows = features.rows
        shapes = [None if shape.is_empty else shape for shape in features.shapes]
    ids = table.find(*names)
    if not ids:
        raise TableError(
            f"{source.path} has no field '{names[0]}'. Give `id_field` one of: {', '.join(fields)}."
        )
    window = table.find(*_WINDOW)
    stride = table.find(*_STRIDE)
    transplanted = table.find(*_TRANSPLANTED)
    nothing = [None] * len(rows)
    windows = table.counts(window) if window else nothing
    strides = table.counts(stride) if stride else nothing
    days = table.days(transplanted, order) if transplanted else nothing
    used = [name for name in (ids, window, stride, transplanted) if name]
    ours = {"camera", "window_px", "stride_px", "transplanted"}
    fields = {name: kind for name, kind in fields.items() if not (name in used and name.casefold() in ours)}
    stations = Stations({}, crs, fields, features, lists_cameras=ids == table.find(*NAMES[:3]))
    for row, name in enumerate(table.columns[ids]):
        if not name or id_key(name) in stations.by_key:
            raise table.error(
                row, f"{ids} '{name}' is empty or repeated. Give each its own, or another `id_field`"
            )
        window_px, stride_px = (
            None if size is None else round(size) for size in (windows[row], strides[row])
        )
        own = {column: rows[row][column] for column in fields}
        stations.by_key[id_key(name)] = Station(
            name, shapes[row], window_px=window_px, stride_px=stride_px, transplanted=days[row], own=own
        )
    return stations


def _points(table: Table, source: Source) -> tuple[list[shapely.Geometry | None], pyproj.CRS]:
    """Return the point in each row of a table, or None where it has none, and the points' CRS."""
    found = table.coordinates()
    if not found:
        return [None] * len(table.lines), WGS84
    places, in_degrees = found
    if not (in_degrees or source.crs):
        raise GeoreferenceError(f"{source.path} has x and y. Name their CRS with `{source.keyword}_crs`.")
    crs = parse_crs(source.crs) if source.crs else WGS84
    known = ~np.isnan(places.sum(axis=1))
    if not all(is_on_earth(crs, *place) for place in places[known]):
        raise GeoreferenceError(
            f"The places in {source.path} can't be in {crs.name}. Check `{source.keyword}_crs`."
        )
    points = [
        shapely.Point(place) if is_known else None for place, is_known in zip(places, known, strict=True)
    ]
    return points, crs
