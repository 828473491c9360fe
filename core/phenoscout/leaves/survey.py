"""The pipeline for one block: read, segment, settle seams, classify, measure."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.ground import polygons_of
from phenoscout.leaves.seams import LeafMask, Seams
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.sightings import stored
from phenoscout.leaves.slope import pixel_slopes
from phenoscout.leaves.tiling import Tile, Tiling
from phenoscout.leaves.traits import keep_lesions, measure_traits
from phenoscout.models.protocols import LeafDetector, PixelClassifier, Sighting
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.mosaic import Mosaic, View
from phenoscout.raster.outlines import burn, outlines
from phenoscout.vector.geopackage import Row

_LEAF_REACH_M = 0.3


@dataclass(frozen=True)
class Block:
    """What one tile contributes: its leaves, and the classes and surveyed ground of its core."""

    core: Box
    leaves: list[Row]
    surveyed: list[Row]
    classes: NDArray[np.uint8]


class Survey:
    """A mosaic, its models and settings. `measure` gives a tile the same result whenever it is called."""

    def __init__(
        self,
        mosaic: Mosaic,
        grid: Grid,
        detector: LeafDetector,
        classifier: PixelClassifier,
        settings: LeafSettings,
        *,
        dsm: Dsm | None,
        area: shapely.Geometry | None,
        scratch: Path,
    ) -> None:
        self.grid, self._settings, self._dsm, self._area = grid, settings, dsm, area
        self._detector, self._classifier = detector, classifier
        self.view = View(mosaic, grid, detector.card.bands, detector.card.composite)
        pixel_view = View(mosaic, grid, classifier.card.bands, classifier.card.composite)
        self._pixel_view = self.view if pixel_view == self.view else pixel_view
        self._tiling = Tiling(grid.box, settings.tile_px, settings.overlap_px)
        self._seams = Seams(self._tiling, stored(scratch / "sightings", self._detect))
        shapely.prepare(area)

    def measure(self, tile: Tile) -> Block:
        """Measure the leaves that belong to `tile`."""
        core, leaves = self._tiling.core(tile), self._seams.settle(tile)
        box = core.hull(*(leaf.box for leaf in leaves))
        classes = self.classify(box)
        heights_m = self._dsm.heights_m(box) if self._dsm and leaves else None
        shapes = self._outlines(leaves, box)
        rows: list[Row] = [
            (shape, self._fields(leaf, box, classes, heights_m))
            for leaf, shape in zip(leaves, shapes, strict=True)
            if self._area is None or self._area.intersects(shape.point_on_surface())
        ]
        seen = self._class_map(classes, box)[core.within(box)]
        return Block(core, rows, self._surveyed(classes[core.within(box)], core), seen)

    def tiles(self) -> list[Tile]:
        """The tiles that may hold a leaf of the area."""
        if self._area is None:
            return list(self._tiling)
        reach_px = int(_LEAF_REACH_M / min(self.grid.pixel_sides_m()))
        return [
            t
            for t in self._tiling
            if self._area.intersects(self.grid.footprint(self._tiling.core(t).padded(reach_px)))
        ]

    def classify(self, box: Box) -> NDArray[np.uint8]:
        """The class of each pixel of `box`."""
        patch = self._pixel_view.patch(self._classifier.context(box))
        if not patch.valid.any():
            return np.full(box.shape, NOT_SURVEYED, np.uint8)
        if self._dsm and self._classifier.card.needs_dsm:
            patch = replace(patch, heights_px=self._dsm.heights_px(patch.box))
        return np.where(patch.valid, self._classifier.classify(patch), NOT_SURVEYED)[
            box.within(patch.box)
        ].astype(np.uint8)

    def _detect(self, tile: Tile) -> Sighting:
        patch = self.view.patch(self._tiling.box(tile))
        if not patch.valid.any():
            return Sighting(np.zeros(patch.box.shape, np.int32), np.zeros(0, np.float32))
        return self._detector.detect(patch, self._settings.confidence)

    def _outlines(self, leaves: list[LeafMask], box: Box) -> list[shapely.MultiPolygon]:
        labels = np.zeros(box.shape, np.int32)
        for number, leaf in enumerate(leaves, 1):
            labels[leaf.box.within(box)][leaf.mask] = number
        return [shape for _, shape in sorted(outlines(labels, self.grid.transform_of(box)).items())]

    def _fields(
        self, leaf: LeafMask, box: Box, classes: NDArray[np.uint8], heights_m: NDArray[np.float32] | None
    ) -> dict[str, object]:
        at, slopes = leaf.box.within(box), None
        if self._dsm and heights_m is not None:
            dsm_pixel_m = max(self._dsm.file.grid.pixel_sides_m())
            slopes = pixel_slopes(heights_m[at], leaf.mask, self.grid.pixel_sides_m(), dsm_pixel_m)
        traits = measure_traits(
            leaf.mask, classes[at], slopes, self.grid.pixel_area_m2(), self._settings.min_lesion_mm2
        )
        void = classes[at] == NOT_SURVEYED
        truncated = leaf.cut or bool(void.any() and (ndimage.binary_dilation(leaf.mask) & void).any())
        return {
            "leaf_id": leaf.leaf_id,
            "confidence": round(leaf.confidence, 4),
            **asdict(traits),
            "truncated": truncated,
        }

    def _class_map(self, classes: NDArray[np.uint8], box: Box) -> NDArray[np.uint8]:
        spotted, shown = classes == PixelClass.DISEASED, classes.copy()
        lesions, _ = keep_lesions(spotted, self.grid.pixel_area_m2(), self._settings.min_lesion_mm2)
        shown[spotted & ~lesions] = PixelClass.HEALTHY
        if self._area is not None:
            shown[~burn(self._area & self.grid.footprint(box), box.shape, self.grid.transform_of(box))] = (
                NOT_SURVEYED
            )
        return shown

    def _surveyed(self, classes: NDArray[np.uint8], core: Box) -> list[Row]:
        ground = outlines((classes != NOT_SURVEYED).astype(np.int32), self.grid.transform_of(core)).get(1)
        if ground and self._area is not None:
            ground = polygons_of(ground & self._area)
        if not ground:
            return []
        return [
            (
                ground,
                {"area_m2": ground.area / abs(self.grid.transform.determinant) * self.grid.pixel_area_m2()},
            )
        ]
