"""Predictions and blocks pass between the stages of a survey, and are stored in its journal as bytes.

Nothing is pickled.
"""

import io
import json
import zlib
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.leaves.classification import Classed
from phenoscout.leaves.quality import Quality
from phenoscout.models.protocols import Sighting
from phenoscout.raster.grid import Box
from phenoscout.vector.schema import Row

NOT_CLASSED = 254
"""This value marks a pixel that was seen, but lies too far from any leaf to need a class."""


@dataclass(frozen=True)
class Prediction:
    """A prediction holds the leaves of a tile, and the pixel classes and picture quality of its core."""

    sighting: Sighting
    pixels: Classed
    qualities: dict[Box, Quality]

    def to_bytes(self) -> bytes:
        """Serialise the prediction.

        The leaves' boxes are included, as they take longer to find than to store.
        """
        found = self.sighting
        boxes = np.array([(label, *box) for label, box in found.boxes().items()], np.int32)
        text = json.dumps([(box, *astuple(quality)) for box, quality in self.qualities.items()]).encode()
        return to_npz(
            np.frombuffer(text, np.uint8),
            found.confidences,
            boxes,
            self.pixels.evidence,
            # A worker holds the labels of nine tiles, so they take the smallest type that fits them.
            *_run_length_encode(found.labels.astype(np.min_scalar_type(len(found.confidences)))),
            *_run_length_encode(self.pixels.classes),
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Prediction":
        """Read a prediction that `to_bytes` wrote."""
        text, confidences, rows, evidence, *runs = from_npz(data)
        boxes = {label: Box(*box) for label, *box in rows.tolist()}
        qualities = {
            Box(*box): Quality(detail_mm, colour_mm, tuple(faults))
            for box, detail_mm, colour_mm, faults in json.loads(text.tobytes())
        }
        labels = _run_length_decode(*runs[:3])
        pixels = Classed(_run_length_decode(*runs[3:]), evidence)
        return cls(Sighting(labels, confidences, boxes), pixels, qualities)


@dataclass(frozen=True)
class Block:
    """A block holds what one tile or scouted cell contributes to the outputs.

    `classes` cover `core`, or are empty if no class map is wanted.
    """

    core: Box
    leaves: list[Row]
    surveyed: list[Row]
    classes: NDArray[np.uint8]
    lesions: list[Row] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        """Serialise and compress the block, with its shapes as WKB and its fields as JSON."""
        rows = self.leaves + self.surveyed + self.lesions
        shapes = shapely.to_wkb(shapely.GeometryCollection([shape for shape, _ in rows]))
        text = json.dumps(
            [self.core, len(self.leaves), [fields for _, fields in rows], len(self.surveyed)]
        ).encode()
        parts = (np.frombuffer(part, np.uint8) for part in (shapes, text))
        return zlib.compress(to_npz(*parts, *_run_length_encode(self.classes)), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Block":
        """Read a block that `to_bytes` wrote."""
        shapes, text, *runs = from_npz(zlib.decompress(data))
        core, leaf_count, fields, ground_count = json.loads(text.tobytes())
        end = leaf_count + ground_count
        rows = list(zip(shapely.get_parts(shapely.from_wkb(shapes.tobytes())), fields, strict=True))
        return cls(Box(*core), rows[:leaf_count], rows[leaf_count:end], _run_length_decode(*runs), rows[end:])


def _run_length_encode(picture: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Return the value of each run, the length of each run, and the picture's shape."""
    flat = picture.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]) + 1, len(flat))[: len(flat)]
    return flat[ends - 1], np.diff(ends, prepend=0).astype(np.int32), np.array(picture.shape)


def _run_length_decode(values: NDArray[Any], lengths: NDArray[Any], shape: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(values, lengths).reshape(shape)


def to_npz(*arrays: NDArray[Any]) -> bytes:
    """Serialise arrays, without pickling."""
    buffer = io.BytesIO()
    np.savez(buffer, *arrays)
    return buffer.getvalue()


def from_npz(data: bytes) -> list[NDArray[Any]]:
    """Read the arrays that `to_npz` wrote."""
    with np.load(io.BytesIO(data)) as arrays:
        return list(arrays.values())
