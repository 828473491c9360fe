"""Reads labelled areas as a model sees them: pixels on its working grid, void beyond the labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from phenoscout.errors import LabelError, SettingError
from phenoscout.labels.areas import Area
from phenoscout.labels.options import KINDS
from phenoscout.models.card import Card
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.outlines import rasterise_labels, rasterise_mask
from phenoscout.raster.view import View

_MAX_IN_AREA_PX = 4096**2
_MAX_PX = 250_000_000


@dataclass(frozen=True)
class Sample:
    """A sample is an area on a working grid. `labelled` marks the patch's valid pixels in the area."""

    area: Area
    grid: Grid
    patch: Patch
    labelled: NDArray[np.bool_]

    def blanked(self) -> Patch:
        """Return the patch made void beyond the area, where a leaf would have no label."""
        return Patch(self.patch.box, self.patch.pixels * self.labelled, self.labelled)

    def numbers(self) -> NDArray[np.int32]:
        """Return the number of each pixel's label, counted from 1, or 0 where it has none."""
        box = self.patch.box
        shapes = [label.shape for label in self.area.labels]
        return rasterise_labels(shapes, box.shape, self.grid.transform_of(box)) * self.labelled

    def classes(self) -> NDArray[np.int8]:
        """Return each pixel's `PixelClass`, or -1 where it has no label."""
        codes = [-1, *(KINDS["pixels"].index(label.kind) for label in self.area.labels)]
        return np.array(codes, np.int8)[self.numbers()]


def check_sizes(areas: Sequence[Area], resolution_mm: float, *, all_at_once: bool) -> None:
    """Refuse areas that wouldn't fit in memory, one at a time or `all_at_once`."""
    sizes = [area.size_mm2(area.outline.envelope) / resolution_mm**2 for area in areas]
    if max(sizes) > _MAX_IN_AREA_PX:
        raise LabelError(
            f"{areas[int(np.argmax(sizes))].name} spans over {_MAX_IN_AREA_PX / 1e6:.0f} megapixels at "
            f"{resolution_mm:g} mm. Mark smaller areas."
        )
    if all_at_once and sum(sizes) > _MAX_PX:
        raise LabelError(
            f"The labels span over {_MAX_PX // 10**6} megapixels at {resolution_mm:g} mm. "
            "Use a part, or a coarser `resolution_mm`."
        )


def read_samples(
    areas: Sequence[Area],
    card: Card,
    progress: ProgressCallback,
    stage: str,
    context: Callable[[Box], Box] | None = None,
) -> Iterator[Sample]:
    """Read each area as the model of `card` sees it, with the `context` that a pixel model needs."""
    check_sizes(areas, card.resolution_mm, all_at_once=False)
    done = 0
    labelled_px = 0
    for flight, own in groupby(areas, lambda area: area.flight):
        if card.needs_dsm and not flight.dsm:
            raise SettingError(f"The model {card.name} reads heights too. Give the flight's `dsm`.")
        with ExitStack() as stack:
            rasters = flight.open(stack, card.resolution_mm)
            rasters.mosaic.require(card.bands)
            grid = rasters.grid
            dsm = rasters.dsm
            view = View(rasters.mosaic, grid, card.bands, card.composite)
            for area in own:
                progress(Progress(stage, done, len(areas)))
                box = grid.box_around(area.outline.bounds).overlap(grid.box) or Box(0, 0, 1, 1)
                patch = view.patch(context(box) if context else box)
                if dsm and card.needs_dsm:
                    patch = replace(patch, heights_px=dsm.heights_px(patch.box))
                labelled = patch.valid & rasterise_mask(
                    area.outline, patch.box.shape, grid.transform_of(patch.box)
                )
                done = done + 1
                labelled_px = labelled_px + int(labelled.sum())
                yield Sample(area, grid, patch, labelled)
    if not labelled_px:
        raise LabelError(
            "The labels lie in the mosaic's void, or are under a pixel. Check that they are its own."
        )
