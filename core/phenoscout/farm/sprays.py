"""A spray is recorded with the ground that it covered, so that what it skipped stays untreated."""

import datetime
from collections.abc import Sequence

import shapely

from phenoscout.days import parse_day
from phenoscout.errors import LayerError, SettingError, SkippedInputWarning, listed, warn
from phenoscout.farm.book import SHAPE, Book, Entry
from phenoscout.farm.grounds import area_ha, name_key
from phenoscout.farm.layers import FIELDS, SPRAYS
from phenoscout.ground import dissolved, reprojected
from phenoscout.spray.map_file import SprayMap

_ONE_TREATMENT_DAYS = 3
_MAP_DAYS = 14
"""A spray is taken to have followed a map that is up to this old."""
_AHEAD_DAYS = 30


def field_named(book: Book, name: str) -> Entry:
    """Return the field with this name, and refuse a name that none has."""
    for own in book[FIELDS]:
        if name_key(own["name"]) == name_key(name):
            return own
    names = sorted(own["name"] for own in book[FIELDS])
    raise SettingError(f"{book.path} has no field called '{name}'. It has {listed(names, 40)}.")


def add_sprays(book: Book, texts: Sequence[str], *, whole_field: bool) -> None:
    """Record sprays that are given as FIELD:DAY. Unless they took the `whole_field`, their ground is open."""
    latest = max(datetime.date.today(), book.last_day or datetime.date.min)
    for text in texts:
        name, colon, day_text = text.rpartition(":")
        if not (colon and (day := parse_day(day_text.strip(), "The day in `sprayed`"))):
            raise SettingError(f"`sprayed` must be a field and a day, as in North:2026-07-29, not '{text}'.")
        if (day - latest).days > _AHEAD_DAYS:
            raise SettingError(f"{day} is far ahead. Check the day in `sprayed`.")
        own = field_named(book, name)
        near = (
            one for one in book.of_field(SPRAYS, own) if abs((one["date"] - day).days) <= _ONE_TREATMENT_DAYS
        )
        if (spray := next(near, None)) is None:
            spray = dict.fromkeys([SHAPE, *SPRAYS.fields]) | {"field_id": own["field_id"], "date": day}
            book[SPRAYS].append(spray)
        elif spray["date"] != day:
            warn(
                f"{own['name']} was sprayed on {spray['date']}, so {day} is taken for the same treatment.",
                SkippedInputWarning,
            )
        if whole_field:
            cover(book, own, spray, None)


def cover(book: Book, own: Entry, spray: Entry, visit: Entry | None) -> None:
    """Give a spray its ground: what the map of the `visit` before it sprays, or else the whole field."""
    ground = book.ground_of(own)
    spray |= {SHAPE: ground.field - ground.excluded, "map": None}
    sprays = book.sprays_before(own, spray["date"])
    is_used = bool(visit and sprays and sprays[-1]["date"] >= visit["date"])
    if visit and not is_used and (spray["date"] - visit["date"]).days <= _MAP_DAYS:
        if not book.file(visit["map"]).exists():
            raise LayerError(f"{book.file(visit['map'])} is gone. Put it back, or give `whole_field=True`.")
        followed = SprayMap(book.file(visit["map"]))
        if (is_sprayed := followed.numbers("rate_l_ha") > 0).any():
            cells = followed.frame.to_map(dissolved(followed.shapes_m[is_sprayed]))
            cells = shapely.make_valid(reprojected(cells, followed.crs, book.crs))
            spray |= {SHAPE: cells & spray[SHAPE], "map": visit["map"]}
    spray["area_ha"] = area_ha(book, spray[SHAPE])
