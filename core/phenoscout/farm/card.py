"""A card's photos are shared out to the fields by place and day, and only the new ones are measured."""

import datetime
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from phenoscout.errors import LayerError, ModelError, SkippedInputWarning, listed, warn
from phenoscout.farm.book import SHAPE, Book, Entry, key_of
from phenoscout.farm.layers import FIELDS, PHOTOS
from phenoscout.ground import WGS84, reprojected
from phenoscout.leaves.opening import Method
from phenoscout.leaves.photo_layers import PHOTOS as MEASURED
from phenoscout.outputs import staged
from phenoscout.photos.cautions import warn_of_doubts, warn_of_photos, warn_of_unread
from phenoscout.photos.job import photo_files
from phenoscout.photos.measurer import LAYERS, Measurer
from phenoscout.photos.measuring import Measured
from phenoscout.photos.photo import Photo
from phenoscout.photos.placing import Rig
from phenoscout.photos.sorting import flights_of, set_twins_aside
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.vector.reading import read_rows
from phenoscout.vector.records import read_record, with_relative_path
from phenoscout.vector.schema import Row
from phenoscout.vector.writing import write_layer

_KEY_BYTES = 1 << 16
_FEWEST_PHOTOS = 3
_STRAYS = {
    "no_field": "lie outside every field",
    "untagged": "have no place or no time, or are damaged",
    "too_few": "are too few on their field and day to be a flight",
}


@dataclass(frozen=True)
class Flight:
    """These are the new `photos` of a field and day. `earlier` names the file of that day's other photos."""

    own: Entry
    day: datetime.date
    photos: list[Photo]
    earlier: str | None


@dataclass(frozen=True)
class Card:
    """A card is a folder of photos, with the options of `measure_photos` that it is measured by."""

    folder: Path
    rig: Rig
    method: Method
    sample: int
    workers: int | None

    def add_to(self, book: Book, progress: ProgressCallback) -> tuple[int, list[str]]:
        """Measure the new photos into the farm. Return their number, and the names of those in no flight."""
        progress(Progress("Reading the photos' tags", 0, 1))
        paths, unread = photo_files(self.folder, [])
        warn_of_unread(unread, paths)
        known = {entry["photo_key"] for entry in book[PHOTOS] if entry["field_id"]}
        new = {key: path for path in reversed(paths) if (key := _key_of(path)) not in known}
        keys = {path.absolute(): key for key, path in new.items()}
        photos = self.rig.place(self.folder, sorted(new.values()))
        set_twins_aside(photos)
        flights, strays = _shared_out(book, photos)
        book[PHOTOS][:] = [entry for entry in book[PHOTOS] if entry["photo_key"] not in new]
        for flag, own in strays.items():
            names = listed((photo.name for photo in own), 10)
            warn(f"{len(own):,} photos {_STRAYS[flag]}, and are left out: {names}.", SkippedInputWarning)
            book[PHOTOS].extend(_entry(book, photo, keys) | {"flags": flag} for photo in own)
        measured = [photo for flight in flights for photo in flight.photos]
        warn_of_doubts(measured)
        rows: list[Row] = []
        for flight, name in zip(flights, self._measure(book, flights, keys, progress), strict=True):
            found = {row[1]["photo_id"]: row for row in read_rows(book.file(name), MEASURED.name)}
            for entry in book[PHOTOS] if flight.earlier else ():
                entry["photos"] = name if entry["photos"] == flight.earlier else entry["photos"]
            for photo in flight.photos:
                rows.append(row := found[photo.number])
                shared = {"field_id": flight.own["field_id"], "date": flight.day, "photos": name}
                results = {column: row[1][column] for column in ("di_pct", "flags")}
                book[PHOTOS].append(_entry(book, photo, keys) | shared | results)
        warn_of_photos(rows)
        book[PHOTOS].sort(key=lambda entry: (entry["field_id"] or 0, str(entry["date"]), entry["picture"]))
        return len(measured), [photo.name for own in strays.values() for photo in own]

    def _measure(
        self, book: Book, flights: Sequence[Flight], keys: dict[Path, str], progress: ProgressCallback
    ) -> list[str]:
        """Return the name of each flight's file. One that an interrupted run has written is taken up."""
        if not flights:
            return []
        with ExitStack() as stack:
            photos = [photo for flight in flights for photo in flight.photos]
            measurer = Measurer.open(
                stack, self.method, photos, sample=self.sample, crs=book.utm, workers=self.workers
            )
            names = []
            for flight in flights:
                shots = [(keys[photo.path], photo.pixel_mm, photo.flags) for photo in flight.photos]
                key = key_of(shots, flight.earlier, measurer.cards, measurer.settings)
                names.append(book.name_for(flight.own, flight.day, "photos", key))
                _number(book, flight, measurer)
            waiting = {
                name: own for name, own in zip(names, flights, strict=True) if not book.file(name).exists()
            }
            results = _reported(
                measurer, [photo for own in waiting.values() for photo in own.photos], progress
            )
            for name, flight in waiting.items():
                path = book.file(name)
                inputs = {"folder": with_relative_path({"path": str(self.folder.absolute())}, path)}
                with staged([path], overwrite=False) as drafts:
                    own = islice(results, len(flight.photos))
                    measurer.write(drafts[path], flight.photos, own, self.rig, flight.day, inputs)
                    if flight.earlier:
                        _append(book, book.file(flight.earlier), drafts[path], len(flight.photos))
        return names


def _key_of(path: Path) -> str:
    """Return what tells a photo from all others, whatever its name. Its first bytes hold its tags."""
    with path.open("rb") as file:
        return key_of(path.stat().st_size, hashlib.sha256(file.read(_KEY_BYTES)).digest())


def _entry(book: Book, photo: Photo, keys: dict[Path, str]) -> Entry:
    return dict.fromkeys(PHOTOS.fields) | {
        SHAPE: photo.degrees and reprojected(photo.degrees, WGS84, book.crs),
        "picture": photo.name,
        "date": photo.time and photo.time.date(),
        "photo_key": keys[photo.path],
    }


def _shared_out(book: Book, photos: Sequence[Photo]) -> tuple[list[Flight], dict[str, list[Photo]]]:
    """Return each field's flights, and the other photos by the reason why they are in none."""
    strays = defaultdict(list)
    by_field = defaultdict(list)
    places = np.array([photo.degrees for photo in photos], object)
    for photo, own in zip(photos, book.fields_at(places, WGS84), strict=True):
        if not (photo.degrees and photo.time):
            strays["untagged"].append(photo)
        elif own is None:
            strays["no_field"].append(photo)
        else:
            by_field[own["field_id"]].append(photo)
    flights = []
    for own in book[FIELDS]:
        files = {entry["date"]: entry["photos"] for entry in book.of_field(PHOTOS, own)}
        for day, taken in flights_of(by_field[own["field_id"]]).items():
            if day in files or sum("twin" not in photo.flags for photo in taken) >= _FEWEST_PHOTOS:
                flights.append(Flight(own, day, taken, files.get(day)))
            else:
                strays["too_few"] += taken
    return flights, strays


def _number(book: Book, flight: Flight, measurer: Measurer) -> None:
    """Number a flight's photos after those of the same day that the farm has, by the same models."""
    first = 1
    if flight.earlier:
        path = book.file(flight.earlier)
        if not path.exists():
            raise LayerError(f"{path} is gone. Keep a farm's folder of files beside its GeoPackage.")
        theirs, ours = (
            [card["fingerprint"] for card in cards.values()]
            for cards in (read_record(path)["models"], measurer.cards)
        )
        if theirs != ours:
            raise ModelError(
                f"Other models measured the first photos of {flight.own['name']} on {flight.day}."
            )
        first += max(values["photo_id"] for _, values in read_rows(path, MEASURED.name))
    for number, photo in enumerate(flight.photos, first):
        photo.number = number


def _reported(measurer: Measurer, photos: Sequence[Photo], progress: ProgressCallback) -> Iterator[Measured]:
    progress(Progress("Measuring photos", 0, len(photos)))
    for done, data in enumerate(measurer.measure(photos), 1):
        progress(Progress("Measuring photos", done, len(photos)))
        yield Measured.from_bytes(data)


def _append(book: Book, earlier: Path, draft: Path, sites: int) -> None:
    """Add the same day's earlier photos to a draft, which has up to so many `sites` of its own."""
    for layer in LAYERS:
        rows = read_rows(earlier, layer.name)
        if layer is MEASURED:
            rows = ((shape, {**own, "site": own["site"] and own["site"] + sites}) for shape, own in rows)
        write_layer(draft, layer, book.utm, rows, append=True)
