"""The book is a farm's GeoPackage in memory. It is written whole, so a run changes all of it or nothing.

Measured photos and spray maps lie in a folder beside it. A new one gets a new name, and counts only once the
GeoPackage names it.
"""

import datetime
import hashlib
import json
import warnings
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.crops.crop import Crop
from phenoscout.errors import LayerError
from phenoscout.farm.layers import COUNTS, EXCLUSIONS, FIELDS, LAYERS, PHOTOS, SPRAYS, VISITS
from phenoscout.ground import WGS84, polygons_of, reprojected
from phenoscout.results.opening import read_result
from phenoscout.spray.thresholds import threshold_on
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source
from phenoscout.vector.reading import StoredLayer
from phenoscout.vector.schema import Layer, stored
from phenoscout.vector.writing import write_layer

Entry = dict[str, Any]
"""An entry is a row of a layer, with its shape under the key `SHAPE`."""

SHAPE = ""
SEASON_DAYS = 180
"""What happened longer ago than this belongs to another crop."""
_OFF_FIELD_M = 5


@dataclass
class Book:
    """A book has the entries of each layer, and the `columns` that the user has added to it."""

    path: Path
    crs: pyproj.CRS
    crop: Crop
    settings: dict[str, Any]
    entries: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    columns: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    reports: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Book":
        """Read a farm, with all that was edited in it since it was written."""
        record = read_result(path, "farm").record
        crs = StoredLayer.of(path, FIELDS.name).crs
        book = cls(path, crs, Crop.of(record["crop"]), record["settings"], reports=record["reports"])
        for layer in LAYERS:
            read = StoredLayer.of(path, layer.name, list(layer.fields)).read()
            book.columns[layer.name] = {n: kind for n, kind in read.fields.items() if n not in layer.fields}
            for shape, values in read.rows():
                ours = {name: stored(values[name], kind) for name, kind in layer.fields.items()}
                book[layer].append({**values, **ours, SHAPE: shapely.make_valid(shape)})
        book._require_whole()
        return book

    def __getitem__(self, layer: Layer) -> list[Entry]:
        return self.entries[layer.name]

    def of_field(self, layer: Layer, own: Entry) -> list[Entry]:
        """Return a field's entries in a layer, with the earliest first."""
        entries = (entry for entry in self[layer] if entry["field_id"] == own["field_id"])
        return sorted(entries, key=lambda entry: entry["date"])

    def sprays_before(self, own: Entry, day: datetime.date) -> list[Entry]:
        """Return a field's sprays of the season before a day. A field is seen before that day's spray."""
        return [one for one in self.of_field(SPRAYS, own) if 0 < (day - one["date"]).days <= SEASON_DAYS]

    def threshold_pct(self, day: datetime.date, treatment: int) -> float:
        """Return the farm's own threshold, or else the crop's for this treatment."""
        own = self.settings["threshold"]
        return threshold_on(day, own, treatment if own is None else 1, None, self.crop)

    @property
    def last_day(self) -> datetime.date | None:
        """Return the day of the latest photo, count or spray of any field."""
        entries = (*self[PHOTOS], *self[COUNTS], *self[SPRAYS])
        return max((entry["date"] for entry in entries if entry["field_id"]), default=None)

    @property
    def utm(self) -> pyproj.CRS:
        """Return the UTM zone of the first field."""
        first = min(self[FIELDS], key=lambda own: own["field_id"])
        place = reprojected(first[SHAPE].centroid, self.crs, WGS84)
        return pyproj.CRS((32600 if place.y >= 0 else 32700) + int((place.x + 180) // 6) % 60 + 1)

    def fields_at(self, points: NDArray[np.object_], crs: pyproj.CRS) -> list[Entry | None]:
        """Return the field in which each point lies, or within 5 m of which. Others get None."""
        fields_m = reprojected(np.array([own[SHAPE] for own in self[FIELDS]]), self.crs, self.utm)
        points_m = reprojected(np.asarray(points, object), crs, self.utm)
        points_m[~shapely.is_valid(points_m)] = None
        pairs = shapely.STRtree(fields_m).query_nearest(points_m, _OFF_FIELD_M, all_matches=False)
        nearest = dict(pairs.T.tolist())
        return [self[FIELDS][nearest[n]] if n in nearest else None for n in range(len(points))]

    def ground_of(self, own: Entry) -> Ground:
        """Return a field with the part of it that the farm's exclusions take."""
        ground = Ground(self.crs, own[SHAPE])
        for buffer_m in sorted({entry["buffer_m"] or 0 for entry in self[EXCLUSIONS]}):
            shapes = [entry[SHAPE] for entry in self[EXCLUSIONS] if (entry["buffer_m"] or 0) == buffer_m]
            # Each run would say again which lines enclose ground.
            with warnings.catch_warnings(action="ignore"):
                ground = ground.excluding_shapes(Source(self.path, "exclude"), np.array(shapes), buffer_m)
        return ground

    def ground_key(self, own: Entry) -> str:
        """Return a key of all that a field's map depends on, apart from what was seen and sprayed."""
        ground = self.ground_of(own)
        settings = own["name"], own["cell_m"], own["rate_l_ha"], self.settings["threshold"]
        return key_of(
            polygons_of(ground.field).wkb, ground.excluded.wkb, *settings, json.dumps(asdict(self.crop))
        )

    def file(self, name: str) -> Path:
        """Return the path of a file that an entry names."""
        return self.path.parent / name

    def name_for(self, own: Entry, day: datetime.date, kind: str, key: str) -> str:
        """Return the name under which an entry would know a new file."""
        return f"{self.path.stem}-files/{day}/{own['field_id']}-{kind}-{key[:8]}.gpkg"

    def write(self, draft: Path, day: datetime.date) -> None:
        """Write the farm with its list of `day`. Layers and styles that the user has added stay."""
        layers = [replace(own, fields={**own.fields, **self.columns[own.name]}) for own in LAYERS]
        if self.path.exists():
            package = GeoPackage.copy_of(self.path, draft, layers[0])
        else:
            package = GeoPackage(draft, self.crs, layers)
        names = {own["field_id"]: own["name"] for own in self[FIELDS]}
        for layer in layers:
            rows = []
            for entry in self[layer]:
                values = dict.fromkeys([SHAPE, *layer.fields]) | entry
                values["name"] = names.get(values.get("field_id"), values.get("name"))
                is_ground = layer.geometry == "MultiPolygon"
                rows.append((polygons_of(values[SHAPE]) if is_ground else values[SHAPE], values))
            write_layer(draft, layer, self.crs, rows)
        record = {"date": day, "settings": self.settings, "crop": asdict(self.crop), "reports": self.reports}
        package.record("farm", record)

    def _require_whole(self) -> None:
        """Refuse rows that were drawn or edited, and lack what they need."""
        for layer, names in _NEEDS:
            for name in names:
                if any(entry[name] is None or (not name and entry[name].is_empty) for entry in self[layer]):
                    raise LayerError(
                        f"A row of the layer {layer.name} in {self.path} has no {name or 'shape'}. "
                        "Fill that in, or delete the row."
                    )
        numbered = [own["field_id"] for own in self[FIELDS] if own["field_id"]]
        if not self[FIELDS] or len(set(numbered)) < len(numbered):
            raise LayerError(
                f"{self.path} needs fields, each with a field_id of its own. Leave it empty in a new field."
            )


_NEEDS = (
    (FIELDS, (SHAPE, "name")),
    (VISITS, ("date", "di_pct", "map")),
    (COUNTS, (SHAPE, "date", "counted_pct")),
    (SPRAYS, (SHAPE, "date", "field_id")),
    (EXCLUSIONS, (SHAPE,)),
)


def key_of(*parts: object) -> str:
    """Return a short hash of these values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
