"""Leaves whose pixels are classed become the rows of the layers `leaves` and `lesions`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED
from phenoscout.leaves.blocks import NOT_CLASSED
from phenoscout.leaves.classification import Classed, ClassMapper
from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.leaves.lesions import judge_leaves
from phenoscout.leaves.seams import LeafMask
from phenoscout.leaves.slope import leaf_slopes
from phenoscout.leaves.traits import measure_traits
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import simple_outlines
from phenoscout.vector.schema import Row

Mask = NDArray[np.bool_]

_FOUR_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class LeafRows:
    """These are the rows of some leaves, and those of their lesions."""

    leaves: list[Row]
    lesions: list[Row]

    @property
    def shapes(self) -> NDArray[np.object_]:
        """Return the leaves' outlines."""
        return np.array([shape for shape, _ in self.leaves], object)

    def only(self, is_kept: Mask) -> "LeafRows":
        """Return the rows of these of the leaves."""
        leaves = list(compress(self.leaves, is_kept))
        ids = {fields["leaf_id"] for _, fields in leaves}
        return LeafRows(leaves, [row for row in self.lesions if row[1]["leaf_id"] in ids])


@dataclass(frozen=True)
class LeafMeasurer:
    """A leaf measurer works on the grid, the pixel model and the DSM of its class mapper."""

    mapper: ClassMapper
    min_lesion_mm2: float

    def rows(
        self, leaves: Sequence[LeafMask], box: Box, classed: Classed, others: Mask | None = None
    ) -> LeafRows:
        """Judge, measure and outline leaves that don't overlap.

        They must lie in `box`, which `classed` covers. Their outlines keep off the pixels of `others`.
        """
        if not leaves:
            return LeafRows([], [])
        grid = self.mapper.view.grid
        leaf_map = LeafMap.of(leaves, box)
        truncated = np.array([leaf.cut for leaf in leaves])
        if classed.classes.max() >= NOT_CLASSED:
            for leaf in compress(leaves, leaf_map.sums(classed.classes == NOT_CLASSED)):
                classed[leaf.box.within(box)] = self.mapper.classify(leaf.box)
            void = (classed.classes == NOT_SURVEYED).view(np.uint8)
            truncated |= leaf_map.sums(cv2.dilate(void, _FOUR_NEIGHBOURS).view(bool)) > 0

        verdicts = judge_leaves(
            self.mapper.classifier, leaf_map, classed, grid.pixel_area_m2(), self.min_lesion_mm2
        )
        slopes = None
        if dsm := self.mapper.dsm:
            slopes = leaf_slopes(dsm, leaf_map, box)
        traits = measure_traits(leaf_map, verdicts, slopes, grid.pixel_area_m2())
        columns: dict[str, list[Any]] = {
            "leaf_id": [leaf.leaf_id for leaf in leaves],
            "confidence": [round(leaf.confidence, 4) for leaf in leaves],
            **{name: _with_none(values) for name, values in vars(traits).items()},
            "disease_chance": _with_none(verdicts.chances),
            "truncated": truncated.tolist(),
        }
        columns["lesions"] = [None if count is None else int(count) for count in columns["lesions"]]
        fields = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

        spots = np.zeros_like(leaf_map.labels)
        spots.put(verdicts.diseased, leaf_map.labels.take(verdicts.diseased))
        # Neither kind of outline may cross the other, so a lesion stays within its leaf.
        untouched = spots > 0 if others is None else (spots > 0) | others & (leaf_map.labels == 0)
        shapes = simple_outlines(leaf_map.labels, box, grid.transform, untouched)
        spotted = [{"leaf_id": leaf.leaf_id} for leaf in compress(leaves, verdicts.lesions)]
        lesion_shapes = list(simple_outlines(spots, box, grid.transform, leaf_map.borders)) if spotted else []
        return LeafRows(
            list(zip(shapes, fields, strict=True)), list(zip(lesion_shapes, spotted, strict=True))
        )


def _with_none(values: NDArray[np.float64]) -> list[float | None]:
    """Return the values as a list, with None in place of NaN."""
    return list(np.where(np.isnan(values), None, values))  # type: ignore[call-overload]
