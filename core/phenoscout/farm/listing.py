"""The week's list says what to do in each field, with the most urgent first."""

import datetime
from functools import partial
from typing import Any

import numpy as np
import shapely

from phenoscout.farm.book import SEASON_DAYS, SHAPE, Book, Entry
from phenoscout.farm.grounds import area_ha
from phenoscout.farm.layers import ACTIONS, FIELDS, LISTED, PHOTOS, VISITS
from phenoscout.ground import reprojected
from phenoscout.incidence.growth import Growth
from phenoscout.spray.counts import STALE_DAYS
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.treated import times_treated

_DAY = datetime.timedelta(1)
_AFTER_SPRAY = datetime.timedelta(7)
"""No second spray comes sooner than this, so neither does the next visit."""
_OFF_SEASON_DAYS = 60
_MOSTLY_KNOWN_PCT = 20


def list_day(book: Book, given: datetime.date | None) -> datetime.date:
    """Return the day of the list, which is today. Outside the season it is that of the farm's last entry."""
    today = datetime.date.today()
    last = book.last_day or given or today
    return max(given or (today if (today - last).days <= _OFF_SEASON_DAYS else last), last)


def make_list(book: Book, day: datetime.date) -> None:
    """Fill in each field's row for this day, and put the fields in order."""
    for own in book[FIELDS]:
        own |= dict.fromkeys(LISTED.keys() - {"name"}) | _row(book, own, day)

    def urgency(own: Entry) -> tuple[Any, ...]:
        excess = (own["di_pct"] or 0) / (own["threshold_pct"] or 1)
        due_on = own["next_visit"] if own["action"] in ("visit", "wait") else day
        return list(ACTIONS).index(own["action"]), due_on or datetime.date.min, -excess, own["name"]

    book[FIELDS].sort(key=urgency)
    for place, own in enumerate(book[FIELDS], 1):
        own["urgency"] = place


def _row(book: Book, own: Entry, day: datetime.date) -> dict[str, Any]:
    sprays = book.sprays_before(own, day + _DAY)
    visits = [one for one in book.of_field(VISITS, own) if (day - one["date"]).days <= SEASON_DAYS]
    visit = visits[-1] if visits else None
    row: dict[str, Any] = {"area_ha": area_ha(book, own[SHAPE]), "treatments": len(sprays)}
    row["sprayed_on"] = sprays[-1]["date"] if sprays else None
    seen_on = visit["date"] if visit else day - datetime.timedelta(SEASON_DAYS)
    failed = [photo["date"] for photo in book.of_field(PHOTOS, own)[-1:] if photo["date"] > seen_on]
    notes = [f"No photo of {failed_on} counts." for failed_on in failed]
    if visit is None:
        return row | {"action": "visit", "notes": " ".join(notes) or "It hasn't been seen yet."}
    row |= {name: visit[name] for name in LISTED.keys() & VISITS.fields.keys() - {"name"}}
    is_sprayed = bool(sprays and sprays[-1]["date"] >= visit["date"])
    row["next_visit"] = visit["date"]
    if is_sprayed:
        row |= {"verdict": "wait", "leaves_to_count": None, "spray_ha": None}
        row["threshold_pct"] = book.threshold_pct(day, len(sprays) + 1)
        row["next_visit"] = max(_safe_until(book, visit, sprays), sprays[-1]["date"] + _AFTER_SPRAY)
    elif visit["verdict"] == "wait":
        row["next_visit"] = _safe_until(book, visit, sprays)
    action = "wait" if is_sprayed else _action_of(visit, row["area_ha"])
    age_days = (day - visit["date"]).days
    if (action == "wait" and row["next_visit"] <= day) or (
        action in ("count", "map") and age_days > STALE_DAYS
    ):
        action = "visit"
        late_days = (day - row["next_visit"]).days
        notes += [f"It is {late_days} day{'s' * (late_days > 1)} overdue."] * bool(late_days)
    elif action in ("spray", "patches") and age_days > STALE_DAYS:
        notes.append(f"The map is {age_days} days old.")
    if sprays and (skipped_ha := _open_ha(book, own) - area_ha(book, sprays[-1][SHAPE])) >= 0.01:
        notes.append(f"The last spray skipped {skipped_ha:,.2f} ha.")
    return row | {"action": action, "notes": " ".join(notes) or None}


def _action_of(visit: Entry, field_ha: float) -> str:
    """Ground over the threshold is sprayed whatever the verdict, if the map clears most of the field."""
    if visit["verdict"] == "spray":
        return "spray"
    if visit["disease_ha"] and visit["spray_ha"] <= field_ha / 2:
        return "patches"
    if visit["verdict"] == "count":
        return "count"
    if visit["disease_ha"]:
        return "map" if visit["unknown_pct"] > _MOSTLY_KNOWN_PCT else "patches"
    return "wait"


def _open_ha(book: Book, own: Entry) -> float:
    ground = book.ground_of(own)
    return area_ha(book, ground.field) - (
        area_ha(book, ground.field & ground.excluded) if ground.excluded else 0
    )


def _safe_until(book: Book, visit: Entry, sprays: list[Entry]) -> datetime.date:
    """Return the last safe day of the field, or of any ground that its sprays skipped, if that is sooner."""
    names = ("di_pct", "di_high_pct")
    seen = {len(sprays): [visit[name] for name in names]}
    if any(spray["map"] for spray in sprays) and (made := SprayMap.at(book.file(visit["map"]))):
        covered = [made.frame.to_metres(reprojected(spray[SHAPE], book.crs, made.crs)) for spray in sprays]
        times = times_treated(made.shapes_m, shapely.make_valid(covered))
        cells_pct = [np.nan_to_num(made.numbers(name), nan=visit[name]) for name in names]
        weights = shapely.area(made.shapes_m) * (made.texts("decision") != "excluded")
        for count in set(times[weights > 0].tolist()) - {len(sprays)}:
            seen[count] = np.average(cells_pct, axis=1, weights=weights * (times == count)).tolist()
    growth = Growth(book.crop.growth_a_day, book.crop.fast_growth_a_day)
    return min(
        growth.last_safe_day(
            visit["date"], di_pct, high_pct, partial(book.threshold_pct, treatment=count + 1)
        )
        for count, (di_pct, high_pct) in seen.items()
    )
