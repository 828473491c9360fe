"""What every format of labels becomes: polygons within a labelled area of a raster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from phenoscout.raster.dsm import HeightUnit
from phenoscout.raster.grid import Grid
from phenoscout.raster.mosaic import Encoding, Mosaic, open_files

LabelTask = Literal["leaves", "pixels"]

LEAF, DAMAGED, DAMAGED_PCT = "leaf", "damaged", 40
"""A leaf is damaged if over this much of it is, as Barreto et al. (2023) propose."""
MODEL_LABELLED, ACCEPTED = "model-labelled", "accepted"
USERS = "the user's"


@dataclass(frozen=True)
class Imagery:
    """A mosaic or picture, and how to read it."""

    paths: tuple[Path, ...]
    bands: str | Sequence[str] | None = None
    crs: str | None = None
    pixel_size_mm: float | None = None
    encoding: Encoding | None = None
    dsm: Path | None = None
    dsm_unit: HeightUnit | None = None

    def __hash__(self) -> int:
        return hash(self.paths)

    @contextmanager
    def opened(self) -> Iterator[Mosaic]:
        """The files are open only within the context: a folder may have thousands."""
        with ExitStack() as stack:
            files = open_files(stack, self.paths, crs=self.crs, pixel_size_mm=self.pixel_size_mm)
            yield Mosaic(files, bands=self.bands, encoding=self.encoding)


@dataclass(frozen=True)
class Label:
    """A leaf, or ground of one pixel class. `kind` is the name of its class."""

    shape: shapely.Geometry
    kind: str
    attributes: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Area:
    """Ground whose labels are complete. Shapes are in the CRS of `grid`, the raster's own pixels.

    Areas of one `group` are never parted between training and validation. `origin` says who labelled.
    """

    name: str
    group: str
    imagery: Imagery
    grid: Grid
    outline: shapely.Geometry
    labels: Sequence[Label]
    attributes: Mapping[str, object] = field(default_factory=dict)
    origin: str = USERS

    @property
    def pixel_mm(self) -> float:
        """The side of the raster's own pixels."""
        return 1000 * float(np.sqrt(self.grid.pixel_area_m2()))

    def size_mm2(self, shape: shapely.Geometry) -> float:
        """A shape's true area."""
        return float(shape.area / abs(self.grid.transform.determinant) * self.pixel_mm**2)


def within(labels: Sequence[Label], outline: shapely.Geometry) -> list[Label]:
    """The labels that cover some of `outline`."""
    shapes = np.array([label.shape for label in labels], object)
    inside = shapely.intersects(outline, shapes) & ~shapely.touches(outline, shapes)
    return [labels[number] for number in np.flatnonzero(inside).tolist()]
