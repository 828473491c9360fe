"""A second run takes what it isn't given from an earlier spray map."""

import datetime
import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyproj
import shapely

from phenoscout.errors import LayerError, OutputError, SettingError, SprayMapWarning, warn
from phenoscout.ground import WGS84
from phenoscout.outputs import file_key
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.sources import MapSource
from phenoscout.urls import is_url
from phenoscout.vector.boundaries import read_boundary, read_field
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file, with_relative_path

_DIGEST_PIECES = 64
_PIECE_BYTES = 1 << 16


@dataclass(frozen=True)
class Start:
    """A run starts from this `source`, whose `value` it maps, and perhaps from an `earlier` map.

    Without a `value`, the source has leaves or counts. A run `is_remake` if its input was the earlier map.
    """

    source: Source
    value: str | None
    bands: str | None
    earlier: SprayMap | None
    is_remake: bool = False

    @classmethod
    def of(cls, given: Source, value: str | None, bands: str | None, like: Path | None) -> "Start":
        """Follow an input that is an earlier map back to what it was made from."""
        earlier = None if value else SprayMap.at(given.path)
        if earlier is None:
            return cls(given, value, bands, SprayMap(like) if like else None)
        if like and like != given.path:
            raise SettingError(f"{given.path} is a spray map already. Leave out `like`.")
        described = earlier.source
        if not (path := earlier.find(described)):
            raise LayerError(
                f"{given.path} was made from {described['path'] or 'data in memory'}, which is gone. "
                "Give that as the input, and the map as `like`."
            )
        if _has_changed(path, described):
            warn(f"{path} has changed since {given.path} was made from it.", SprayMapWarning)
        source = Source(path, given.keyword, described["layer"], described["crs"])
        return cls(source, described["value"], described["bands"], earlier, is_remake=True)

    def described(self, output: Path) -> dict[str, Any]:
        """Return the source as the map in `output` records it, for the next run."""
        reading = {
            "value": self.value,
            "layer": self.source.layer,
            "crs": self.source.crs,
            "bands": self.bands,
        }
        path = self.source.path
        described = (
            describe_file(path) | {"digest": _digest(path)}
            if path.exists()
            else {"path": None, "digest": None}
        )
        return with_relative_path(described, output) | reading

    def of_this_flight(self, source: MapSource, day: datetime.date | None) -> SprayMap | None:
        """Return the earlier map if it is of this flight, so that its day, counts and review still hold.

        An input with no date must be the same file, unchanged. If it is named, it is of the `day` given.
        """
        earlier = self.earlier
        if earlier is None:
            return None
        if source.day and earlier.flight_day:
            return earlier if source.day == earlier.flight_day else None
        path = earlier.find(earlier.source)
        is_same_file = path and _is_same(path, source.path) and not _has_changed(path, earlier.source)
        is_same_day = self.is_remake or not (day and earlier.flight_day) or day == earlier.flight_day
        return earlier if is_same_file and is_same_day else None

    def crs(self, field: Source | None) -> pyproj.CRS:
        """Return the CRS of the field, for a run that has no leaves to take one from."""
        if field:
            # The run itself reads the boundary again, and warns then.
            with warnings.catch_warnings(action="ignore"):
                return read_boundary(field).crs
        return self.earlier.crs if self.earlier else WGS84

    def kept(self, field: Source | None, excluding: Sequence[SprayMap], *, counts: bool) -> dict[str, Path]:
        """Return the options for ground and counts that an earlier map stands in for, each with its path."""
        earlier = self.earlier
        maps = {
            "field": None if field else earlier,
            "exclude": excluding[-1] if excluding else None,
            "always": earlier if earlier and not earlier.ground.always.is_empty else None,
            "calibrate": earlier if counts else None,
        }
        return {name: own.path for name, own in maps.items() if own}

    def field_name(self, field: Source | None) -> str | None:
        """Return the name of the boundary's file, or that which the earlier map has."""
        if field is None:
            return self.earlier.field_name if self.earlier else None
        return field.path.stem

    def ground(self, field: Source | None, name: str | None, crs: pyproj.CRS) -> Ground:
        """Return the `field` of this `name`, or else the earlier map's, with what it always sprays."""
        if field:
            ground = Ground(crs, read_field(field, name).to_crs(crs, str(self.source.path)).shapes[0])
            is_comparable = self.earlier and self.earlier.crs.is_engineering == crs.is_engineering
            if self.earlier and is_comparable:
                return replace(ground, always=self.earlier.ground.to_crs(crs).always)
            return ground
        if self.earlier is None:
            raise SettingError("Give `field`, or an earlier spray map to take it from with `like`.")
        return replace(self.earlier.ground.to_crs(crs), excluded=shapely.Polygon())

    def excluding_maps(self, output: Path) -> list[SprayMap]:
        """Return the maps whose exclusions hold for this run: the earlier one, and one that it replaces."""
        maps = {found.path.resolve(): found for found in (SprayMap.at(output), self.earlier) if found}
        return [own for own in maps.values() if own.record["exclusions"] or own.ground.excluded.area]

    def mind_edits(self, output: Path) -> None:
        """Refuse to replace a map that was edited, and warn that a new one lacks an earlier one's edits."""
        cure = "To keep ground sprayed or unsprayed in every run, give it as `always` or `exclude`."
        is_replaced = bool(self.earlier and output.exists() and output.samefile(self.earlier.path))
        replaced = self.earlier if is_replaced else SprayMap.at(output)
        if replaced and replaced.n_edited:
            raise OutputError(
                f"{output} has {replaced.n_edited:,} edited cells that would be lost. Choose another name. "
                f"{cure}"
            )
        if self.earlier and self.earlier.n_edited:
            warn(
                f"The {self.earlier.n_edited:,} edited cells of {self.earlier.path} are decided anew. {cure}",
                SprayMapWarning,
            )


def _digest(path: Path) -> str | None:
    """Return a hash of a small file, or of pieces from all over a large one."""
    if not path.is_file():
        return None
    if is_url(path):
        return file_key(path)
    digest = hashlib.sha256()
    size = path.stat().st_size
    with path.open("rb") as file:
        for start in range(0, size, max(size // _DIGEST_PIECES, _PIECE_BYTES)):
            file.seek(start)
            digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()


def _is_same(path: Path, other: Path) -> bool:
    return str(path) == str(other) if is_url(path) or is_url(other) else path.samefile(other)


def _has_changed(path: Path, described: dict[str, Any]) -> bool:
    return bool(path.stat().st_size != described["bytes"] or described["digest"] not in (None, _digest(path)))
