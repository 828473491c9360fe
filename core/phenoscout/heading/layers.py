"""Writes the layer `heading`, and the tables `daily` and `frames` beside it."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import shapely

from phenoscout.ground import WGS84, polygons_of, reprojected
from phenoscout.heading.counting import FlowerCounter
from phenoscout.heading.dating import Dating
from phenoscout.heading.series import Series
from phenoscout.heading.stations import Station, Stations
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.schema import Layer, Row, kept_fields
from phenoscout.vector.spreadsheets import write_tables
from phenoscout.vector.styles import date_style

_DATES = ("date_low", "date_high", "date_10", "date_90")
HEADING = Layer("heading", "None", {
    "camera": "str", "heading_date": "date", "heading_doy": "int", **dict.fromkeys(_DATES, "date"),
    "transplanted": "date", "days_after_transplanting": "int", "n_images": "int", "n_skipped": "int",
    "first_image": "date", "last_image": "date", "background": "float", "window_px": "int",
    "stride_px": "int", "flags": "str", "plot": "str", "first_flower_date": "date",
    "no_flowers_until": "date", "false_alarms": "int",
})  # fmt: skip
DAILY = Layer("daily", "None", {
    "camera": "str", "date": "date", "days_after_transplanting": "int", "n_images": "int", "count": "float",
    "seen_pct": "float", "level": "float", "progress_pct": "float", "plot": "str",
})  # fmt: skip
# The time is the camera's own clock, in no known zone. A GeoPackage's times are UTC, so it is kept as text.
FRAMES = Layer("frames", "None", {
    "camera": "str", "time": "str", "picture": "str", "count": "float", "windows": "int", "skipped": "str",
    "plot": "str",
})  # fmt: skip
NAMES = [layer.name for layer in (HEADING, DAILY, FRAMES)]


@dataclass(frozen=True)
class Result:
    """A result holds all that is known of one camera or plot. A series from a table has no `counter`."""

    series: Series
    station: Station
    counter: FlowerCounter | None
    dating: Dating

    def row(self) -> dict[str, Any]:
        """Return the result's row of the layer `heading`."""
        dating = self.dating
        usable = self.series.usable
        sliding = self.counter and self.counter.sliding
        return {
            "camera": self.series.name,
            "plot": self.series.plot,
            **{
                name: getattr(dating, name)
                for name in (
                    "heading_date",
                    *_DATES,
                    "background",
                    "first_flower_date",
                    "no_flowers_until",
                    "false_alarms",
                )
            },
            "heading_doy": dating.heading_date and dating.heading_date.timetuple().tm_yday,
            "transplanted": self.station.transplanted,
            "days_after_transplanting": self.age(dating.heading_date),
            "n_images": len(usable),
            "n_skipped": len(self.series.frames) - len(usable),
            "first_image": usable[0][0].date() if usable else None,
            "last_image": usable[-1][0].date() if usable else None,
            "window_px": sliding and sliding.window_px,
            "stride_px": sliding.stride_px if sliding and not sliding.finds_panicles else None,
            "flags": ",".join(dating.flags) or None,
        }

    def age(self, day: datetime.date | None) -> int | None:
        """Return the days from transplanting to `day`, or None if either is unknown."""
        return (day - self.station.transplanted).days if day and self.station.transplanted else None


def write_layers(
    path: Path,
    tables: Sequence[Path],
    results: Sequence[Result],
    stations: Stations,
    record: Mapping[str, Any],
) -> None:
    """Write the three layers to a GeoPackage, and to any spreadsheets in `tables`.

    `heading` holds polygons if all places are polygons, and points if any is not. With no places it is a
    table.
    """
    shapes = [_place(result, stations) for result in results]
    placed = [shape for shape in shapes if shape]
    areas = bool(shapely.area(placed).all())
    shapes = [shape and (polygons_of(shape) if areas else shape.point_on_surface()) for shape in shapes]
    ours = dict(HEADING.fields)
    theirs = dict(stations.fields)
    # The user's own column of plots stands in for ours, unless regions name the plots.
    for name in (name for name in stations.fields if name.casefold() == "plot"):
        if any(result.series.plot for result in results):
            del theirs[name]
        else:
            del ours["plot"]
    kept = kept_fields(theirs, ours, "the cameras or plots")
    days = [result.dating.heading_date for result in results if result.dating.heading_date]
    geometry = "MultiPolygon" if areas else "Point"
    heading = replace(
        HEADING,
        geometry=geometry if placed else "None",
        fields=ours | dict(kept.values()),
        style=date_style("heading_date", days, points=not areas) if placed else "",
        description=" ".join(record["limits"]),
    )
    heading_rows: list[Row] = []
    daily_rows: list[Row] = []
    frame_rows: list[Row] = []
    for result, shape in zip(results, shapes, strict=True):
        own = {name: result.station.own.get(column) for column, (name, _) in kept.items()}
        heading_rows.append((shape, result.row() | own))
        camera = dict.fromkeys(DAILY.fields) | {"camera": result.series.name, "plot": result.series.plot}
        for day in result.dating.days:
            daily_rows.append((None, camera | day | {"days_after_transplanting": result.age(day["date"])}))
        for frame in sorted(result.series.frames, key=lambda frame: frame.time or datetime.datetime.max):
            values = {
                "time": frame.time,
                "picture": _printable(frame.name),
                "count": None if frame.skipped else frame.count,
                "windows": frame.windows,
                "skipped": frame.skipped,
            }
            frame_rows.append((None, camera | values))
    sheets = [(heading, heading_rows), (DAILY, daily_rows), (FRAMES, frame_rows)]
    package = GeoPackage(path, stations.crs, [layer for layer, _ in sheets])
    for layer, rows in sheets:
        package.append(layer, rows)
    package.record("heading", record)
    write_tables(tables, sheets, stations.crs)


def _place(result: Result, stations: Stations) -> shapely.Geometry | None:
    """Return the place that the user gave, or else the one in the pictures' EXIF."""
    if result.station.shape or not result.series.place or stations.crs.is_engineering:
        return result.station.shape
    return reprojected(shapely.Point(result.series.place), WGS84, stations.crs)


def _printable(name: str) -> str:
    """Replace the characters of a file's name that UTF-8 can't encode."""
    return name.encode(errors="replace").decode()
