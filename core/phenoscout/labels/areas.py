"""Defines what every format of labels is read into: polygons within a labelled area of a raster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import shapely

from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Grid

LabelTask = Literal["leaves", "pixels"]

LEAF = "leaf"
DAMAGED = "damaged"
DAMAGED_PCT = 40
"""A leaf is damaged if over this percentage of it is, as Barreto et al. (2023) propose."""
MODEL_LABELLED = "model-labelled"
ACCEPTED = "accepted"
USER_LABELLED = "the user's"
"""Labels have this origin unless their file says that a model or the simulator made them."""


@dataclass(frozen=True)
class Label:
    """A label is the outline of a leaf, or of ground of one pixel class. `kind` names its class."""

    shape: shapely.Geometry
    kind: str
    attributes: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Area:
    """An area is a piece of ground whose labels are complete.

    Shapes are in the CRS of `grid`, which is the raster's own grid. Areas of one `group` are never split
    between training and validation. `origin` says who made the labels.
    """

    name: str
    group: str
    flight: Flight
    grid: Grid
    outline: shapely.Geometry
    labels: Sequence[Label]
    attributes: Mapping[str, object] = field(default_factory=dict)
    origin: str = USER_LABELLED

    @property
    def pixel_mm(self) -> float:
        """Return the side of the raster's own pixels."""
        return 1000 * float(np.sqrt(self.grid.pixel_area_m2()))

    def size_mm2(self, shape: shapely.Geometry) -> float:
        """Return a shape's area on the ground."""
        return float(shape.area / abs(self.grid.transform.determinant) * self.pixel_mm**2)


def within(labels: Sequence[Label], outline: shapely.Geometry) -> list[Label]:
    """Return the labels that cover some of `outline`. Touching its edge is not enough."""
    shapes = np.array([label.shape for label in labels], object)
    inside = shapely.intersects(outline, shapes) & ~shapely.touches(outline, shapes)
    return [labels[number] for number in np.flatnonzero(inside).tolist()]
