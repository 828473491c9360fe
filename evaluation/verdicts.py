"""False alarms and misses on each source, with and without JPEG, as the pixel model's card holds them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from evaluation import field_photos, real_pictures, simulated_accuracy
from evaluation.field_photos import FLIGHTS, Flight
from evaluation.laid_out import SICK
from evaluation.pictures import share
from evaluation.unseen_fields import flagged_by_kind


def pooled(shares: Iterable[dict]) -> dict:
    counts, totals = zip(*((own["count"], own["of"]) for own in shares), strict=True)
    return share(sum(counts), sum(totals))


def errors(healthy: dict, *sick: dict) -> dict:
    """From the shares that were flagged."""
    missed = [share(own["of"] - own["count"], own["of"]) for own in sick]
    return {"false_alarms": healthy, "misses": pooled(missed) if sick else None}


def field_errors(crop: str, split: str, flight: Flight) -> dict:
    paths = field_photos.photos_of(crop, split)
    kinds = flagged_by_kind(paths, field_photos.in_a_mosaic(paths, flight))
    del kinds["outlined"]
    return errors(kinds.pop("healthy"), *kinds.values())


def beet_errors(split: str, *, has_jpeg: bool) -> dict:
    rows = "test/rows_south" if split == "test" else "train/rows_north"
    pictures = [real_pictures.beet(name) for name in (*real_pictures.HEALTHY[split], rows)]
    if has_jpeg:
        pictures = [picture.through(real_pictures.camera_jpeg) for picture in pictures]
    return errors(pooled(real_pictures.false_alarms(picture)["given a lesion"] for picture in pictures))


def verdict_errors(split: str, work: Path, seed: int) -> Iterator[dict]:
    """A row for each source and flight. `learned` says whether training saw others of its pictures."""
    for flight in FLIGHTS:
        flown = {"pixel_mm": flight.pixel_mm, "jpeg": flight.has_jpeg, "readable": flight.is_readable}
        yield {"source": "orchard", "learned": False, **flown, **field_errors("orchard", split, flight)}
        if split == "test":
            yield {"source": "bean", "learned": True, **flown, **field_errors("bean", split, flight)}
        layout = real_pictures.laid(split, swap_colours=False)
        bench = real_pictures.spots_found(layout, flight.pixel_mm, flight.camera)
        yield {
            "source": "bench leaves",
            "learned": True,
            **flown,
            **errors(bench["healthy"], *map(bench.get, SICK)),
        }
        young = simulated_accuracy.young_spots(work, seed, flight)
        yield {
            "source": "simulated young spots",
            "learned": True,
            **flown,
            **errors(young["healthy"], young["sick"]),
        }
    for has_jpeg in (False, True):
        # Its pixels are of 1 to 4.6 mm, so some of it is readable, and some is not.
        flown = {"pixel_mm": None, "jpeg": has_jpeg, "readable": None}
        yield {"source": "healthy beet", "learned": True, **flown, **beet_errors(split, has_jpeg=has_jpeg)}
