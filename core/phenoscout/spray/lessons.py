"""What counts or a review taught about a source on one flight is the starting point on the next."""

import datetime
from dataclasses import dataclass
from typing import Any

from phenoscout.days import parse_day
from phenoscout.incidence.links import Camera, Proxy
from phenoscout.incidence.pattern import Pattern
from phenoscout.incidence.posterior import Prior
from phenoscout.plots.counting import Counting
from phenoscout.spray.sources import MapSource

_LONGEST_DAYS = 30
"""After this many days the canopy has changed too much for a lesson to hold."""


@dataclass(frozen=True)
class Lesson:
    """A lesson is the `link` that the flight of `day` showed. It holds for sources of the same `kind`."""

    kind: str
    day: datetime.date
    link: Camera | Proxy

    @classmethod
    def from_record(cls, stored: dict[str, Any] | None) -> "Lesson | None":
        """Return the lesson that a map's record holds, if it has one."""
        if not (stored and (day := parse_day(stored["day"]))):
            return None
        link = stored["link"] | {"prior": Prior(**{k: tuple(v) for k, v in stored["link"]["prior"].items()})}
        return cls(stored["kind"], day, Proxy(**link) if "middle" in link else Camera(**link))

    def holds_for(self, kind: str, day: datetime.date | None) -> bool:
        """Return whether the lesson says anything of a flight of this kind and day."""
        return bool(kind == self.kind and day and 0 <= (day - self.day).days <= _LONGEST_DAYS)


def kind_of(source: MapSource, counting: Counting) -> str:
    """Return all that must be the same on two flights for one to teach about the other."""
    if not source.leaves:
        return f"value {source.value}".casefold()
    models = [card.get("fingerprint") for card in source.leaves.models.values()]
    return f"{'photos' if source.leaves.photos else 'mosaic'}, {counting.definition}, {models}"


def link_for(source: MapSource, pattern: Pattern | None, lesson: Lesson | None) -> Camera | Proxy | None:
    """Return the link from a source's pattern to incidence, before this flight's counts and review."""
    if pattern is None:
        return None
    if source.leaves:
        return Camera.of(
            pattern, lesson.link.prior if lesson else Camera.expected(*source.leaves.error_rates)
        )
    return lesson.link if lesson else Proxy.of(pattern)
