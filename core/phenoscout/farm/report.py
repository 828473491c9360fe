"""The week's list is written as a page that prints, with a map and each field's curve."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from phenoscout.farm.book import SEASON_DAYS, SHAPE, Book, Entry
from phenoscout.farm.layers import ACTIONS, FIELDS, SPRAYS, VISITS
from phenoscout.ground import Frame
from phenoscout.pages import write_page

_CHART = (28, 8, 196, 86)
"""These are the left, top, right and bottom of a curve's axes, in its picture's pixels."""
_TOPS_PCT = (10, 20, 50, 100)
_MAP_PX = (900, 420)


@dataclass(frozen=True)
class Curve:
    """A curve has its places in pixels. A visit has an x, and the y of its estimate, ends and threshold."""

    visits: list[tuple[float, ...]]
    sprays: list[float]
    top_pct: int


def write_report(path: Path, book: Book, day: datetime.date, limits: list[str]) -> None:
    """Write the page."""
    days = [one["date"] for one in (*book[VISITS], *book[SPRAYS]) if (day - one["date"]).days <= SEASON_DAYS]
    first = min(*days, day - datetime.timedelta(7), day)
    shapes = np.array([own[SHAPE] for own in book[FIELDS]])
    shapes_m = Frame(book.crs, shapes).to_metres(shapes)
    west, south, east, north = shapely.total_bounds(shapes_m)
    scale = 0.9 * min(_MAP_PX[0] / (east - west), _MAP_PX[1] / (north - south))
    size = np.array([_MAP_PX[0], scale * (north - south) + 40])
    on_page = shapely.transform(shapes_m, lambda places: places * (scale, -scale) + size / 2)
    write_page(
        path,
        "farm/report.html",
        name=book.path.stem,
        day=day,
        first=first,
        fields=book[FIELDS],
        actions={key: (words, f"#{bytes(colour).hex()}") for key, (words, colour) in ACTIONS.items()},
        curves=[_curve(book, own, first, day) for own in book[FIELDS]],
        chart=_CHART,
        outlines=[(_outline(shape), *shape.point_on_surface().coords[0]) for shape in on_page],
        map_size=size,
        limits=limits,
    )


def _outline(shape: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape.simplify(0.2)))
    return "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in ring.coords) + "Z" for ring in rings)


def _curve(book: Book, own: Entry, first: datetime.date, last: datetime.date) -> Curve:
    left, top, right, bottom = _CHART
    visits = [one for one in book.of_field(VISITS, own) if one["date"] >= first]
    figures = [
        [one[name] for name in ("di_pct", "di_low_pct", "di_high_pct", "threshold_pct")] for one in visits
    ]
    top_pct = next(own for own in _TOPS_PCT if own >= np.max(figures, initial=0))

    def x_of(entry: Entry) -> float:
        return round(left + 6 + (right - left - 12) * float((entry["date"] - first) / (last - first)), 1)

    points = [
        (x_of(visit), *(round(bottom - (bottom - top) * pct / top_pct, 1) for pct in percents))
        for visit, percents in zip(visits, figures, strict=True)
    ]
    return Curve(points, [x_of(one) for one in book.of_field(SPRAYS, own) if one["date"] >= first], top_pct)
