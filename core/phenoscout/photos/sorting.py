"""A card holds more than one flight's photos: other days, other fields, and each shot's other cameras."""

import datetime
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from phenoscout.errors import PictureError, SkippedInputWarning, listed, warn
from phenoscout.ground import WGS84, reprojected
from phenoscout.photos.photo import Photo, utm_crs
from phenoscout.plots.photo_points import spacing_m

SET_ASIDE = ("twin", "other_day")
"""Photos with these flags are no part of the flight. They say nothing of their ground, good or bad."""
_ONE_SHOT = (2.0, 2.0, 2.0)
"""The files of one shot are at most this far apart: in metres east and north, and in seconds."""
_NIGHT = datetime.timedelta(hours=8)
"""A longer pause ends a flight. The date alone won't do, as a camera's clock may be in any time zone."""
_SPLIT_DAYS = 2
"""A flight may have begun this many days before it ended, on other ground."""
_SAME_GROUND_M = 50
_FIELD_GAP_M = 150


def set_twins_aside(photos: Sequence[Photo]) -> None:
    """Of the files that several cameras took in one shot, flag all but the finest colour photo."""
    placed = [photo for photo in photos if photo.degrees and photo.optics]
    if not placed:
        return
    seconds = [(photo.time - datetime.datetime.min).total_seconds() if photo.time else 0 for photo in placed]
    tree = KDTree(np.column_stack([_places_m(placed), seconds]) / _ONE_SHOT)
    for pair in tree.query_pairs(1, p=np.inf):
        worse, better = sorted((placed[index] for index in pair), key=_worth)
        if _worth(worse) < _worth(better) and _worth(better)[0]:
            worse.flags = ["twin"]


def _worth(photo: Photo) -> tuple[bool, int]:
    """Rank the files of a shot: colour comes first, and then the longest lens in pixels."""
    optics = photo.optics
    return (optics.has_colour, round(optics.focal_px or optics.columns / 1000)) if optics else (False, 0)


def keep_one_flight(photos: Sequence[Photo], day: datetime.date | None) -> datetime.date | None:
    """Flag the photos of all flights but that of `day`, or else the latest, and return that flight's day.

    A lone photo is a stray, unless there is nothing else. If there is one flight, `day` replaces its own.
    """
    flights = flights_of([photo for photo in photos if "twin" not in photo.flags])
    if not flights:
        return day
    usable = {own: sum(not photo.flags for photo in flight) for own, flight in flights.items()}
    real = [own for own, count in usable.items() if count >= min(max(usable.values()), 2)]
    days = listed(f"{own} ({len(flight):,})" for own, flight in flights.items())
    if day and day not in flights and len(real) > 1:
        raise PictureError(f"No photo is of {day}. Give `date` as the day of one of these flights: {days}.")
    chosen = day if day and day in flights else real[-1]
    flown = list(flights[chosen])
    for own, flight in reversed(flights.items()):
        if own == chosen:
            continue
        is_part = 0 < (chosen - own).days <= _SPLIT_DAYS
        kept = _on_other_ground(flight, flown) if is_part else []
        flown += kept
        for photo in set(flight) - set(kept):
            photo.flags = ["other_day"]
    if others := sum("other_day" in photo.flags for photo in photos):
        warn(
            f"The photos are of {len(flights)} flights: {days}. That of {chosen} is measured, and {others:,} "
            "photos are set aside (other_day). For another flight, give its `date`.",
            SkippedInputWarning,
        )
    return day or chosen


def flights_of(photos: Sequence[Photo]) -> dict[datetime.date, list[Photo]]:
    """Return the photos that have a time, by the day of their flight, with the earliest first."""
    timed = sorted(((photo.time, photo) for photo in photos if photo.time), key=lambda pair: pair[0])
    pauses = [n for n in range(1, len(timed)) if timed[n][0] - timed[n - 1][0] > _NIGHT]
    flights: dict[datetime.date, list[Photo]] = {}
    for start, stop in pairwise([0, *pauses, len(timed)] if timed else []):
        times, flight = zip(*timed[start:stop], strict=True)
        flights.setdefault(median_low(times).date(), []).extend(flight)
    return flights


def _on_other_ground(earlier: Sequence[Photo], later: Sequence[Photo]) -> list[Photo]:
    """Return those of the earlier photos that no later one is near."""
    earlier = [photo for photo in earlier if photo.degrees]
    later = [photo for photo in later if photo.degrees and not photo.flags]
    if not (earlier and later):
        return earlier
    own_m, later_m = np.split(_places_m([*earlier, *later]), [len(earlier)])
    distances_m, _ = KDTree(later_m).query(own_m)
    return [photo for photo, distance in zip(earlier, distances_m, strict=True) if distance > _SAME_GROUND_M]


def field_numbers(places_m: NDArray[np.float64]) -> NDArray[np.int_]:
    """Number the groups of photos that lie far from all others, and so are of different fields."""
    gap_m = max(_FIELD_GAP_M, 3 * spacing_m(places_m)) if len(places_m) > 2 else _FIELD_GAP_M
    return np.asarray(DBSCAN(gap_m, min_samples=1).fit_predict(places_m))


def _places_m(photos: Sequence[Photo]) -> NDArray[np.float64]:
    points = reprojected(np.array([photo.degrees for photo in photos]), WGS84, utm_crs(photos))
    # A place on the far side of the Earth has no coordinates in this zone.
    return np.asarray(np.nan_to_num(shapely.get_coordinates(points), posinf=0, neginf=0))
