"""A photo is measured in windows that overlap, and the pixels that they share are classed only once."""

import numpy as np

from phenoscout.leaves.classification import Classed, classify_patch
from phenoscout.models.architectures import LESION_STRIDE_PX
from phenoscout.models.protocols import PixelClassifier
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

_RIM_PX = LESION_STRIDE_PX
"""Pixels this near the edge of what the model saw lacked context, and are classed again if they can be."""


class ClassCanvas:
    """A canvas remembers the classes of the patches that it has been given."""

    def __init__(self, classifier: PixelClassifier) -> None:
        self._classifier = classifier
        self._done: list[tuple[Box, Classed]] = []

    def classes(self, patch: Patch) -> Classed:
        """Return the classes of a patch that covers a `context` box."""
        classed = Classed.without_evidence(np.zeros(patch.box.shape, np.uint8))
        is_new = np.ones(patch.box.shape, bool)
        for box, earlier in self._done:
            if shared := box.overlap(patch.box):
                classed[shared.within(patch.box)] = earlier[shared.within(box)]
                is_new[shared.within(patch.box)] = False
        rows, columns = (np.flatnonzero(is_new.any(axis=axis)).tolist() for axis in (1, 0))
        if rows:
            new = patch.box.part(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
            # The rim keeps the sides on multiples of the networks' stride.
            seen = new.padded(2 * _RIM_PX).clipped(patch.box)
            kept = new.padded(_RIM_PX).clipped(patch.box)
            classed[kept.within(patch.box)] = classify_patch(self._classifier, patch.part(seen))[
                kept.within(seen)
            ]
        self._done.append((patch.box, classed))
        return classed
