"""A visit is a field's flight with its counts, or counts alone. Each has a spray map, which `spray` makes."""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import geopandas

from phenoscout.errors import LayerError, PhenoscoutError, PhenoscoutWarning, SprayMapWarning, warn
from phenoscout.farm.book import SEASON_DAYS, SHAPE, Book, Entry, key_of
from phenoscout.farm.layers import COUNTS, PHOTOS, SPRAYS, VISITS
from phenoscout.farm.sprays import cover
from phenoscout.ground import polygons_of
from phenoscout.outputs import staged
from phenoscout.spray.counts import STALE_DAYS
from phenoscout.spray.job import prescribe_spray
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.schema import Layer
from phenoscout.vector.writing import write_layer

_ONE_ROUND_DAYS = 3
_COUNTED = Layer(
    "counts", "Point", {"counted_pct": "str", "other_pct": "str", "leaves": "int", "counted_on": "date"}
)


@dataclass
class Evidence:
    """This is what was seen of a field on a day: the file of its `photos`, if any, and its `counts`."""

    day: datetime.date
    photos: str | None
    counts: list[Entry] = field(default_factory=list)


def follow(book: Book, own: Entry, crop_file: Path) -> int:
    """Take a field through its days in order, and return how many maps had to be made.

    A map is made again when its evidence or the earlier sprays have changed. Only the latest also follows a
    change of the boundary, the exclusions or the settings.
    """
    stored = {visit["date"]: visit for visit in book.of_field(VISITS, own)}
    seen = _evidence_of(book, own)
    ground_key = book.ground_key(own)
    visits: list[Entry] = []
    made = 0
    for evidence in [*seen, None]:
        for spray in book.of_field(SPRAYS, own):
            if spray[SHAPE] is None and (evidence is None or spray["date"] < evidence.day):
                cover(book, own, spray, visits[-1] if visits else None)
        if evidence is None:
            break
        sprays = [spray[SHAPE] for spray in book.sprays_before(own, evidence.day)]
        like = _teacher(visits, evidence)
        key = _key(book, own, evidence, like)
        visit = stored.get(evidence.day, {})
        if visit.get("evidence_key") != key or (evidence is seen[-1] and _is_behind(book, visit, ground_key)):
            _mind_edits(book, own, visit)
            name = book.name_for(own, evidence.day, "map", key_of(key, ground_key))
            with _about(own):
                _make_map(book, own, evidence, book.file(name), sprays, like, crop_file)
            visit = visit | _figures_of(book.file(name)) | {"map": name, "photos": evidence.photos}
            visit |= {"field_id": own["field_id"], "date": evidence.day, "treatment": len(sprays) + 1}
            visit |= {"evidence_key": key, "ground_key": ground_key}
            made += 1
        visits.append(visit)
    book[VISITS][:] = [visit for visit in book[VISITS] if visit["field_id"] != own["field_id"]] + visits
    return made


def is_up_to_date(book: Book, own: Entry) -> bool:
    """Return whether `follow` would find nothing to do for a field."""
    visits = book.of_field(VISITS, own)
    seen = _evidence_of(book, own)
    keys = [_key(book, own, one, _teacher(visits[:number], one)) for number, one in enumerate(seen)]
    if keys != [visit["evidence_key"] for visit in visits]:
        return False
    return not (visits and _is_behind(book, visits[-1], book.ground_key(own)))


def _key(book: Book, own: Entry, evidence: Evidence, like: Entry | None) -> str:
    """Return a key of what was seen on a visit, and of what went before it."""
    figures = ("date", "counted_pct", "other_pct", "counted_leaves")
    counts = [(count[SHAPE].wkb, *(count[name] for name in figures)) for count in evidence.counts]
    sprays = [polygons_of(spray[SHAPE]).wkb for spray in book.sprays_before(own, evidence.day)]
    return key_of(evidence.photos, counts, sprays, like and like["evidence_key"])


def _is_behind(book: Book, visit: Entry, ground_key: str) -> bool:
    return visit["ground_key"] != ground_key or not book.file(visit["map"]).exists()


def _evidence_of(book: Book, own: Entry) -> list[Evidence]:
    """Return a field's visits. A count joins the nearest flight of its week, unless a spray lies between."""

    def are_alike(one: datetime.date, other: datetime.date, days: int) -> bool:
        same_sprays = book.sprays_before(own, one) == book.sprays_before(own, other)
        return abs((one - other).days) <= days and same_sprays

    readable = (photo for photo in book.of_field(PHOTOS, own) if not photo["flags"])
    files = {photo["date"]: photo["photos"] for photo in readable if own[SHAPE].intersects(photo[SHAPE])}
    flights = [Evidence(day, name) for day, name in files.items()]
    rounds: list[Evidence] = []
    for count in book.of_field(COUNTS, own):
        day = count["date"]
        if near := [flight for flight in reversed(flights) if are_alike(flight.day, day, STALE_DAYS - 1)]:
            min(near, key=lambda flight: abs(flight.day - day)).counts.append(count)
        elif rounds and are_alike(rounds[-1].counts[0]["date"], day, _ONE_ROUND_DAYS):
            rounds[-1].counts.append(count)
            rounds[-1].day = day
        else:
            rounds.append(Evidence(day, None, [count]))
    return sorted([*flights, *rounds], key=lambda evidence: evidence.day)


def _teacher(visits: list[Entry], evidence: Evidence) -> Entry | None:
    """Return the earlier flight whose map knows what the counts have taught about the camera."""
    flights = [one for one in visits if one["photos"] and (evidence.day - one["date"]).days <= SEASON_DAYS]
    return flights[-1] if flights and evidence.photos else None


def _make_map(
    book: Book,
    own: Entry,
    evidence: Evidence,
    path: Path,
    sprays: list[Any],
    like: Entry | None,
    crop_file: Path,
) -> None:
    """Write a visit's map, unless an interrupted run has. Its counts go into a file beside it."""
    if path.exists():
        return
    counts = counts_beside(path)
    if evidence.counts:
        with staged([counts], overwrite=True) as drafts:
            write_layer(drafts[counts], _COUNTED, book.crs, [_as_counted(count) for count in evidence.counts])
    if evidence.photos and not book.file(evidence.photos).exists():
        raise LayerError(f"{book.file(evidence.photos)} is gone. Keep a farm's files beside its GeoPackage.")
    ground = book.ground_of(own)
    options: dict[str, Any] = {"treatment": 1}
    if book.settings["threshold"] is not None:
        options = {"threshold": book.settings["threshold"]}
    elif sprays:
        options = {"treated": geopandas.GeoSeries(sprays, crs=book.crs)}
    if not ground.excluded.is_empty:
        options["exclude"] = geopandas.GeoSeries([ground.excluded], crs=book.crs)
    if like and book.file(like["map"]).exists():
        options["like"] = book.file(like["map"])
    prescribe_spray(
        book.file(evidence.photos) if evidence.photos else counts,
        path,
        field=geopandas.GeoSeries([ground.field], crs=book.crs),
        field_name=own["name"],
        cell_m=own["cell_m"],
        rate_l_ha=own["rate_l_ha"],
        date=evidence.day,
        drop_exclusions=True,
        calibrate=counts if evidence.photos and evidence.counts else None,
        crop=crop_file,
        **options,
    )


def counts_beside(spray_map: Path) -> Path:
    """Return the file of the counts that one of the farm's maps was made with."""
    return spray_map.with_name(spray_map.name.replace("-map-", "-counts-"))


def _as_counted(count: Entry) -> tuple[Any, dict[str, Any]]:
    """Return a count as a row that `spray` reads. The sign says that small numbers are no shares."""
    shares = {
        name: None if count[name] is None else f"{count[name]} %" for name in ("counted_pct", "other_pct")
    }
    return count[SHAPE], shares | {"leaves": count["counted_leaves"], "counted_on": count["date"]}


def _figures_of(path: Path) -> dict[str, Any]:
    made = SprayMap(path)
    hectares = made.numbers("area_m2") / 1e4
    decisions = made.texts("decision")
    reasons = made.texts("reason")
    return (asdict(made.verdict) if made.verdict else {}) | {
        "calibrated": made.record["calibrated"],
        "spray_ha": hectares[reasons != ""].sum(),
        "disease_ha": hectares[(reasons == "threshold") | (reasons == "counted")].sum(),
        "unknown_pct": 100 * hectares[decisions == "unknown"].sum() / hectares.sum(),
    }


def _mind_edits(book: Book, own: Entry, visit: Entry) -> None:
    if visit and (earlier := SprayMap.at(book.file(visit["map"]))) and earlier.n_edited:
        warn(
            f"{own['name']} has a new map, without the {earlier.n_edited:,} edited cells of {earlier.path}.",
            SprayMapWarning,
        )


@contextmanager
def _about(own: Entry) -> Iterator[None]:
    """Put the field's name before each error and warning. The list itself says what ground is unknown."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    except PhenoscoutError as error:
        error.args = (f"{own['name']}: {error}",)
        raise
    for warning in caught:
        if issubclass(warning.category, PhenoscoutWarning) and warning.category is not SprayMapWarning:
            warn(f"{own['name']}: {warning.message}", warning.category)
