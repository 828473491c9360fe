"""A delivery is of one spray map, or of those maps of a farm that its list asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.delivery.stick import Delivered
from phenoscout.errors import DateWarning, GeoreferenceError, LayerError, SettingError, listed, warn
from phenoscout.farm.book import SHAPE, Book
from phenoscout.farm.counts import place_counts
from phenoscout.farm.grounds import settle_fields
from phenoscout.farm.layers import DUE, FIELDS, TRAMLINES
from phenoscout.farm.listing import list_day, make_list
from phenoscout.farm.sprays import field_named
from phenoscout.farm.visits import is_up_to_date
from phenoscout.ground import WGS84, reprojected, simple_parts
from phenoscout.incidence.shares import Numbers
from phenoscout.spray.counts import STALE_DAYS
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.zones import Zones
from phenoscout.vector.isoxml import MAX_NAME_LENGTH, checked_name
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.records import job_of

_NEAR_M = 15


@dataclass(frozen=True)
class Chosen:
    """A chosen map has its field's `name`. It is for the sprayer, for the scout, or for both."""

    spray_map: SprayMap
    name: str
    is_sprayed: bool
    is_counted: bool

    @cached_property
    def delivered(self) -> Delivered:
        """Return the map as a stick knows it."""
        made = self.spray_map
        return Delivered(
            names=list(dict.fromkeys([self.name, made.field_name])),
            field=None if made.crs.is_engineering else reprojected(made.ground.field, made.crs, WGS84),
            day=str(made.day or ""),
            is_calibrated=made.record["calibrated"],
        )

    def zones(self, rates_l_ha: Numbers) -> Zones:
        """Return the map's zones at these rates."""
        made = self.spray_map
        return Zones.of(made.ground, made.frame, made.shapes_m, rates_l_ha, made.settings["cell_m"])


@dataclass(frozen=True)
class Choice:
    """A choice has its `maps`, and the `book` of the farm that they are from, if any."""

    maps: list[Chosen]
    book: Book | None = None

    @property
    def is_farm(self) -> bool:
        """Return whether the maps are a farm's."""
        return self.book is not None

    def require_fit_for_sprayer(self, *, accepts_no_counts: bool) -> None:
        """Refuse a sprayer's file of a map with no place, or with no counts unless the user accepts that."""
        sprayed = [one for one in self.maps if one.is_sprayed]
        for made in (one.spray_map for one in sprayed if one.spray_map.crs.is_engineering):
            raise GeoreferenceError(f"{made.path} has no place on Earth, so no sprayer could follow it.")
        records = {one.name: one.spray_map.record for one in sprayed}
        unchecked = [name for name, own in records.items() if not (own["calibrated"] or own["uncalibrated"])]
        if unchecked and not accepts_no_counts:
            whose = f"of {listed(unchecked)}" if self.book else "to the map"
            raise SettingError(
                "What is seen from above is not what a scout would count. For a sprayer's file, add your own "
                f"ground counts {whose}, or accept it as it is with `uncalibrated=True`."
            )

    def tramlines_m(self, made: SprayMap, source: Source | None) -> NDArray[np.object_]:
        """Return the lines and points at a map's field, in its frame's metres."""
        shapes = np.zeros(0, object)
        if source:
            shapes = read_features(source, "any", with_columns=False).to_crs(made.crs, "the field").shapes
        elif self.book:
            stored = np.array([entry[SHAPE] for entry in self.book[TRAMLINES]], object)
            shapes = reprojected(stored, self.book.crs, made.crs)
        parts = simple_parts(made.frame.to_metres(shapes))
        parts = np.where(shapely.get_dimensions(parts) == 2, shapely.boundary(parts), parts)
        near = made.frame.to_metres(made.ground.field).buffer(_NEAR_M)
        parts = simple_parts(shapely.intersection(parts[shapely.intersects(near, parts)], near))
        if source and not (len(parts) or self.book):
            raise source.misplaced("the field")
        return parts


def choose(path: Path, only: Sequence[str], name: str | None, *, to_spray: bool, to_count: bool) -> Choice:
    """Return the map in a file, or a farm's maps that are due `to_spray` or that want a scout `to_count`."""
    if job_of(path) != "farm":
        if only:
            raise SettingError(f"`only` chooses among a farm's fields, and {path} is no farm.")
        made = SprayMap(path)
        name = checked_name("`field_name`", name) or made.field_name[:MAX_NAME_LENGTH]
        return Choice([Chosen(made, name, to_spray, to_count)])
    if name:
        raise SettingError("A farm's fields have their names. Choose one with `only`, and not `field_name`.")
    book = Book.read(path)
    settle_fields(book)
    place_counts(book)
    if behind := [own["name"] for own in book[FIELDS] if not is_up_to_date(book, own)]:
        raise LayerError(
            f"{path} was edited, or has lost files, since the maps of {listed(behind)} were made. "
            "Run `phenoscout farm` on it first."
        )
    make_list(book, day := list_day(book, None))
    named = {field_named(book, own)["name"] for own in only}
    maps = []
    for own in (own for own in book[FIELDS] if own["name"] in named or not named):
        is_due = own["action"] in DUE
        needs_counts = own["action"] == "count" or (is_due and not own["calibrated"])
        is_sprayed = to_spray and (is_due or bool(named))
        if named and (not own["map"] or (to_spray and own["spray_ha"] is None)):
            raise SettingError(
                f"{own['name']} has no map since its last spray, or none at all. Visit it first."
            )
        if is_sprayed or (to_count and (needs_counts or named)):
            made = SprayMap(book.file(own["map"]))
            is_counted = to_count and bool(named or (needs_counts and len(made.round_rows)))
            maps += [Chosen(made, own["name"], is_sprayed, is_counted)] * (is_sprayed or is_counted)
        if is_sprayed and (age_days := (day - own["date"]).days) > STALE_DAYS:
            warn(
                f"The map of {own['name']} is {age_days} days old, and may skip diseased ground.", DateWarning
            )
    if not any(one.is_sprayed or not to_spray for one in maps):
        wanted = "is due for spraying" if to_spray else "needs counts"
        raise SettingError(f"No field of {path} {wanted}. To deliver one all the same, name it with `only`.")
    return Choice(maps, book)
