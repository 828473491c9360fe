"""What passes between the stages of a survey, and its form as bytes for the journal. Nothing is pickled."""

import io
import json
import zlib
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.leaves.quality import Quality
from phenoscout.models.protocols import Sighting
from phenoscout.raster.grid import Box
from phenoscout.vector.geopackage import Row

NOT_CLASSED = 254
"""A pixel that was seen, but lies too far from any leaf to need a class."""


@dataclass(frozen=True)
class Prediction:
    """What the networks saw: the leaves of a tile, and the classes and quality of its core."""

    sighting: Sighting
    classes: NDArray[np.uint8]
    qualities: dict[Box, Quality]

    def to_bytes(self) -> bytes:
        """With the leaves' boxes, which take longer to find than to store."""
        found = self.sighting
        boxes = np.array([(label, *box) for label, box in found.boxes().items()], np.int32)
        text = json.dumps([(box, *astuple(quality)) for box, quality in self.qualities.items()]).encode()
        return _packed(
            np.frombuffer(text, np.uint8),
            found.confidences,
            boxes,
            *_runs(found.labels),
            *_runs(self.classes),
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Prediction":
        """The inverse of `to_bytes`."""
        text, confidences, rows, *runs = _unpacked(data)
        boxes = {label: Box(*box) for label, *box in rows.tolist()}
        qualities = {
            Box(*box): Quality(detail_mm, colour_mm, tuple(faults))
            for box, detail_mm, colour_mm, faults in json.loads(text.tobytes())
        }
        return cls(Sighting(_picture(*runs[:3]), confidences, boxes), _picture(*runs[3:]), qualities)


@dataclass(frozen=True)
class Block:
    """What one tile or scouted cell contributes. `classes` cover `core`, or are empty if none are wanted."""

    core: Box
    leaves: list[Row]
    surveyed: list[Row]
    classes: NDArray[np.uint8]

    def to_bytes(self) -> bytes:
        """Shapes as WKB, and fields as JSON."""
        rows = self.leaves + self.surveyed
        shapes = shapely.to_wkb(shapely.GeometryCollection([shape for shape, _ in rows]))
        text = json.dumps([self.core, len(self.leaves), [fields for _, fields in rows]]).encode()
        parts = (np.frombuffer(part, np.uint8) for part in (shapes, text))
        return zlib.compress(_packed(*parts, *_runs(self.classes)), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Block":
        """The inverse of `to_bytes`."""
        shapes, text, *runs = _unpacked(zlib.decompress(data))
        core, leaves, fields = json.loads(text.tobytes())
        rows = list(zip(shapely.get_parts(shapely.from_wkb(shapes.tobytes())), fields, strict=True))
        return cls(Box(*core), rows[:leaves], rows[leaves:], _picture(*runs))


def _runs(picture: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    flat = picture.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]) + 1, len(flat))[: len(flat)]
    return flat[ends - 1], np.diff(ends, prepend=0).astype(np.int32), np.array(picture.shape)


def _picture(values: NDArray[Any], lengths: NDArray[Any], shape: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(values, lengths).reshape(shape)


def _packed(*arrays: NDArray[Any]) -> bytes:
    np.savez(buffer := io.BytesIO(), *arrays)
    return buffer.getvalue()


def _unpacked(data: bytes) -> list[NDArray[Any]]:
    with np.load(io.BytesIO(data)) as arrays:
        return list(arrays.values())
