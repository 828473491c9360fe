"""A spray map is read back, to be delivered or to be the start of another."""

import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.crops.crop import Crop
from phenoscout.days import parse_day
from phenoscout.errors import LayerError, listed
from phenoscout.ground import Frame
from phenoscout.incidence.shares import Numbers
from phenoscout.incidence.verdict import Verdict
from phenoscout.results.opening import read_result
from phenoscout.spray.thresholds import Threshold
from phenoscout.spray.walking import walking_order
from phenoscout.vector.field_ground import Ground
from phenoscout.vector.records import find_described, job_of

MAX_ROUND_POINTS = 200
_REQUIRED = ("cell_id", "area_m2", "decision", "reason", "rate_l_ha", "planned_l_ha", "flags", "to_count")
_RESHAPED_M2 = 0.01
"""A cell has been reshaped if its area has changed by this much."""


class SprayMap:
    """A spray map gives the layer `prescription` as it is now, and the record of how it was made."""

    def __init__(self, path: Path) -> None:
        self.path = path
        result = read_result(path, "spray")
        self.record = result.record
        self.features = result.features("prescription", "spray_map")
        if missing := [name for name in _REQUIRED if not any(name in row for row in self.features.rows)]:
            raise LayerError(f"{path} has lost its fields {listed(missing)}. Make the map again.")
        self.crs = self.features.crs
        self.rows = self.features.rows

    @classmethod
    def at(cls, path: Path) -> "SprayMap | None":
        """Return the map in a file, or None if the file is absent or is something else."""
        return cls(path) if job_of(path) == "spray" else None

    @property
    def settings(self) -> dict[str, Any]:
        """Return the options that the map was made with."""
        return dict(self.record["settings"])

    @property
    def threshold(self) -> Threshold:
        """Return the threshold that decided the map."""
        return Threshold(**self.record["threshold"])

    @property
    def verdict(self) -> Verdict | None:
        """Return the verdict on the whole field, if the map has one."""
        return Verdict(**self.record["verdict"]) if self.record["verdict"] else None

    @property
    def crop(self) -> Crop:
        """Return the crop that the map was made for."""
        return Crop.of(self.record["crop"])

    @property
    def first_point(self) -> int:
        """Return the number of the round's first point. The lower ones are of the flight's earlier rounds."""
        return int(self.record["first_point"])

    @property
    def day(self) -> datetime.date | None:
        """Return the day whose threshold holds."""
        return parse_day(self.record["date"])

    @property
    def flight_day(self) -> datetime.date | None:
        """Return the day of the flight, if it was recorded."""
        return parse_day(self.record["flight_date"])

    @property
    def field_name(self) -> str:
        """Return the name of the boundary's file, or else of the map's."""
        return str(self.record["field_name"] or self.path.stem)

    @property
    def source(self) -> dict[str, Any]:
        """Return the path and size of what the map was made from, and how that was read."""
        return dict(self.record["source"])

    def find(self, described: dict[str, Any]) -> Path | None:
        """Return a file that the record describes, or None if it is gone. It may have moved with the map."""
        path = find_described(described, self.path)
        return path if path.is_file() else None

    @cached_property
    def ground(self) -> Ground:
        """Return the field and its exclusions, as they were when the map was made."""
        return Ground.from_record(self.record["ground"]).to_crs(self.crs)

    @cached_property
    def frame(self) -> Frame:
        """Return a frame in metres with north up."""
        return Frame(self.crs, self.ground.field)

    @cached_property
    def shapes_m(self) -> NDArray[np.object_]:
        """Return each row's shape in the frame's metres."""
        return self.frame.to_metres(self.features.shapes)

    def numbers(self, name: str) -> Numbers:
        """Return a column, with NaN for NULL. One that the map lacks is all NaN."""
        try:
            return np.array([row.get(name) for row in self.rows], float)
        except ValueError as error:
            raise LayerError(f"The field {name} of {self.path} must hold numbers: {error}.") from error

    def texts(self, name: str) -> NDArray[np.str_]:
        """Return a column, with "" for NULL."""
        return np.array([row[name] or "" for row in self.rows], str)

    @cached_property
    def planned_l_ha(self) -> Numbers:
        """Return the rate that Phenoscout gave each row. It is NaN for one that was drawn since."""
        return self.numbers("planned_l_ha")

    @property
    def is_reshaped(self) -> NDArray[np.bool_]:
        """Return which rows no longer have the area that Phenoscout gave them."""
        return np.asarray(~(np.abs(shapely.area(self.shapes_m) - self.numbers("area_m2")) < _RESHAPED_M2))

    @property
    def n_edited(self) -> int:
        """Return the number of cells whose rate or shape has been changed, or that have been deleted."""
        deleted = max(self.record["n_features"] - len(self.rows), 0)
        return int((self.is_reshaped | (self.numbers("rate_l_ha") != self.planned_l_ha)).sum()) + deleted

    @property
    def round_rows(self) -> NDArray[np.int_]:
        """Return the rows that are marked to_count, in walking order."""
        marked = np.flatnonzero((self.numbers("to_count") > 0) & (shapely.area(self.shapes_m) > 0))
        if len(marked) > MAX_ROUND_POINTS:
            raise LayerError(
                f"{self.path} has {len(marked):,} cells marked to_count, and the limit is {MAX_ROUND_POINTS}."
            )
        field = self.frame.to_metres(self.ground.field)
        return marked[walking_order(shapely.centroid(self.shapes_m[marked]), field)]
