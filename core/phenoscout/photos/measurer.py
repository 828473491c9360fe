"""A measurer loads the models and starts the workers once, and writes one flight's photos after another."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyproj

from phenoscout.errors import ModelError
from phenoscout.leaves.opening import Method
from phenoscout.leaves.photo_layers import OVERLAYS, PHOTO_LEAVES, PHOTO_SURVEYED, PHOTOS
from phenoscout.models.card import Task
from phenoscout.models.loading import ModelChoice, Models
from phenoscout.photos.cautions import scale_note
from phenoscout.photos.judging import Count, photo_rows, usual_leaf_cm2
from phenoscout.photos.measuring import Measured, ModelLoader, PhotoMethod, measure_photo
from phenoscout.photos.photo import Photo
from phenoscout.photos.placing import Rig
from phenoscout.raster.bands import VISIBLE
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.schema import Row
from phenoscout.workers import WorkerContext, Workers, open_workers

LAYERS = (PHOTOS, PHOTO_LEAVES, PHOTO_SURVEYED, OVERLAYS)
_PHOTOS_PER_WORKER = 4
_PROBED_PHOTOS = 3
_OVERLAYS_AT_ONCE = 20


@dataclass(frozen=True)
class Written:
    """These are the `rows` of the layer `photos`, the area of the typical leaf, and notes on the scale."""

    rows: list[Row]
    leaf_cm2: float | None
    notes: list[str]


@dataclass(frozen=True)
class Measurer:
    """A measurer has its method, and the `cards` and `settings` that a result records."""

    method: PhotoMethod
    pool: Workers
    context: WorkerContext[Models]
    cards: dict[Task, Any]
    settings: dict[str, Any]

    @classmethod
    def open(
        cls,
        stack: ExitStack,
        wanted: Method,
        photos: Sequence[Photo],
        *,
        sample: int,
        crs: pyproj.CRS,
        workers: int | None,
        scheduler: str | None = None,
    ) -> "Measurer":
        """Get ready for these photos, and choose the pixel size of their outlines on a few of them."""
        choice = wanted.models
        usable = [photo for photo in photos if not photo.flags]
        worthwhile = choice.workers_that_fit(len(usable) // _PHOTOS_PER_WORKER)
        pool = stack.enter_context(open_workers(workers, scheduler, worthwhile, measure_photo.__module__))
        models = choice.load()
        method = PhotoMethod(wanted.settings, sample, crs)
        if wanted.chooses_scales:
            spread = usable[len(usable) // (2 * _PROBED_PHOTOS) :: len(usable) // _PROBED_PHOTOS or 1]
            method = method.with_outline_scale(models, spread[:_PROBED_PHOTOS])
        cards = {model.card.task: asdict(model.card) | {"fingerprint": model.fingerprint} for model in models}
        settings = asdict(method.settings) | {"sample": sample, "engines": models.engines}
        settings["scales_chosen"] = wanted.chooses_scales
        return cls(method, pool, WorkerContext(models, ModelLoader(choice.absolute())), cards, settings)

    def measure(self, photos: Iterable[Photo]) -> Iterator[bytes]:
        """Yield each photo's result in order, as `Measured.from_bytes` reads it."""
        return self.pool.map(measure_photo, self.context, ((self.method, photo) for photo in photos))

    def write(
        self,
        path: Path,
        photos: Sequence[Photo],
        results: Iterator[Measured],
        rig: Rig,
        day: datetime.date | None,
        inputs: Mapping[str, Any],
    ) -> Written:
        """Write the GeoPackage of one flight."""
        package = GeoPackage(path, self.method.crs, LAYERS)
        counts = _write_leaves(package, photos, results, self.method.sample, day)
        is_scale_given = rig.height_m or rig.pixel_size_mm or rig.focal_length_mm or rig.places
        rows = photo_rows(photos, counts, self.method.crs, 0 if is_scale_given else rig.crop.leaf_cm2[0])
        package.append(PHOTOS, ((point, {**values, "date": day}) for point, values in rows))
        leaf_cm2 = usual_leaf_cm2(counts)
        notes = scale_note(leaf_cm2, rig.crop)
        record = {
            "date": day,
            "inputs": {"dsm": None, **inputs},
            "settings": self.settings | {"height_m": rig.height_m, "crop_height_m": rig.crop_height_m},
            "models": self.cards,
            "notes": notes,
        }
        package.record("photos", record)
        return Written(rows, leaf_cm2, notes)


def check_models(choice: ModelChoice) -> None:
    """Refuse a model that reads more than a photo has."""
    for card in choice.cards:
        if card.needs_dsm or not set(card.bands) <= set(VISIBLE):
            raise ModelError(
                f"The model {card.name} reads more than red, green and blue, so it can't read photos."
            )


def _write_leaves(
    package: GeoPackage,
    photos: Sequence[Photo],
    results: Iterator[Measured],
    sample: int,
    day: datetime.date | None,
) -> list[Count]:
    """Write each photo's leaves, ground and overlay as they come, and return its count."""
    counts = []
    overlays = []
    with (
        package.buffered(PHOTO_LEAVES, date=day) as add_leaves,
        package.buffered(PHOTO_SURVEYED, date=day) as add_ground,
    ):
        for photo, measured in zip(photos, results, strict=True):
            add_leaves(measured.leaves)
            add_ground(measured.surveyed)
            counts.append(Count.of(measured, sample))
            if measured.jpeg:
                overlays.append((None, {"photo_id": photo.number, "jpeg": measured.jpeg}))
            if len(overlays) == _OVERLAYS_AT_ONCE or photo is photos[-1]:
                package.append(OVERLAYS, overlays)
                overlays.clear()
    return counts
