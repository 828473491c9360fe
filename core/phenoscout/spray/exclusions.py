"""Ground that one map excluded stays excluded in the next, with all that its layers have gained since."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phenoscout.errors import LayerError, PhenoscoutError, listed
from phenoscout.ground import Frame
from phenoscout.spray.map_file import SprayMap
from phenoscout.vector.field_ground import FarFromField, Ground
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file, find_described, with_relative_path

_NOTABLE_M2 = 0.1


@dataclass(frozen=True)
class Exclusion:
    """An exclusion is a layer, and the distance to keep from its shapes."""

    source: Source
    buffer_m: float

    @classmethod
    def all_of(cls, spray_map: SprayMap) -> list["Exclusion"]:
        """Return those of a map's exclusions whose files are still there."""
        found = []
        for entry in spray_map.record["exclusions"]:
            if (path := find_described(entry, spray_map.path)).exists():
                source = Source(path.resolve(), "exclude", entry["layer"], entry["crs"])
                found.append(cls(source, entry["buffer_m"]))
        return found

    def to_record(self, output: Path) -> dict[str, Any]:
        """Return the exclusion as the map in `output` records it."""
        reading = {"layer": self.source.layer, "crs": self.source.crs, "buffer_m": self.buffer_m}
        return with_relative_path(describe_file(self.source.path.resolve()), output) | reading

    def read_again(self, ground: Ground) -> Ground:
        """Return the ground less what the layer holds now. It was warned of when it was first given."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return ground.excluding([self.source], self.buffer_m)
        except FarFromField:
            return ground
        except PhenoscoutError as error:
            raise LayerError(
                f"An exclusion of the map can't be read again. {error} Mend it, or make the map with "
                "`drop_exclusions=True`, and give those that still hold."
            ) from error


def with_exclusions_of(earlier: SprayMap, ground: Ground) -> Ground:
    """Return the ground less all that an earlier map excluded, and all that its layers now hold."""
    ground = replace(ground, excluded=ground.excluded | earlier.ground.to_crs(ground.crs).excluded)
    for exclusion in Exclusion.all_of(earlier):
        ground = exclusion.read_again(ground)
    return ground


def require_current_exclusions(spray_map: SprayMap) -> None:
    """Refuse a map whose exclusions have grown since it was made."""
    made = spray_map.ground
    now = with_exclusions_of(spray_map, made)
    field, before, after = map(
        Frame(made.crs, made.field).to_metres, (made.field, made.excluded, now.excluded)
    )
    if (gained_m2 := ((after - before) & field).area) > _NOTABLE_M2:
        layers = listed(dict.fromkeys(exclusion.source.path for exclusion in Exclusion.all_of(spray_map)))
        raise LayerError(
            f"Since {spray_map.path} was made, {gained_m2:,.0f} m² more are excluded by {layers}. "
            "Make the map again, with the old one as the input."
        )


def recorded(exclusions: Sequence[Exclusion], output: Path) -> list[dict[str, Any]]:
    """Return the record of these exclusions, with each one once. Data in memory can't be read again."""
    entries = [exclusion.to_record(output) for exclusion in exclusions]
    return [entry for n, entry in enumerate(entries) if entry["path"] and entry not in entries[:n]]
