"""A survey outlines and classifies each tile, and then settles its seams and measures its leaves."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
import shapely
from shapely.affinity import affine_transform

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.leaves.blocks import NOT_CLASSED, Block, Prediction
from phenoscout.leaves.classification import Classed, Classes, ClassMapper
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.lesions import keep_lesions
from phenoscout.leaves.measuring import LeafMeasurer
from phenoscout.leaves.seams import CACHED_TILES, Seams
from phenoscout.leaves.segmentation import Segmenter
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.surveyed import surveyed_rows
from phenoscout.leaves.tiling import Tile
from phenoscout.models.loading import Models
from phenoscout.models.pixel_model import for_pixel_size
from phenoscout.models.protocols import Sighting
from phenoscout.raster.flight import Rasters
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.raster.view import View

_LEAF_REACH_M = 0.3


class Survey:
    """A survey runs the models on the tiles of one mosaic, with one set of settings.

    A tile gets the same result whenever and wherever it is run. `whites` are the white levels of the two
    models' views, if another survey has found them already.
    """

    def __init__(
        self,
        rasters: Rasters,
        models: Models,
        settings: LeafSettings,
        *,
        area: shapely.Geometry | None,
        class_map: bool,
        whites: Sequence[float | None] = (None, None),
    ) -> None:
        self.rasters = rasters
        self.grid = rasters.grid
        self.models = models
        self.settings = settings
        self.area = area
        self.class_map = class_map
        self.view, pixel_view = (
            View(rasters.mosaic, self.grid, card.bands, card.composite, white)
            for card, white in zip((models.detector.card, models.classifier.card), whites, strict=True)
        )
        self.pixel_view = self.view if pixel_view == self.view else pixel_view
        ratio = settings.resolution_mm / rasters.pixel_mm
        self.segmenter = Segmenter(
            models.detector, settings.confidence, ratio, settings.tile_px, settings.overlap_px
        )
        self.classifier = for_pixel_size(models.classifier, rasters.pixel_mm)
        self.class_mapper = ClassMapper(self.classifier, self.pixel_view, rasters.dsm)
        self.measurer = LeafMeasurer(self.class_mapper, settings.min_lesion_mm2)
        self.judge = Judge.of(rasters, models.classifier.card)
        self.tiling = self.segmenter.tiling(self.grid.box)
        self._given: Mapping[Tile, bytes] = {}
        self._pixel_m = self.grid.pixel_sides_m()
        self._pixel_m2 = self.grid.pixel_area_m2()
        self._area_px = area and affine_transform(area, (~self.grid.transform).to_shapely())
        shapely.prepare([area, self._area_px])

    @property
    def whites(self) -> tuple[float, float]:
        """Return the white levels of the leaf model's view, and of the pixel model's."""
        return self.view.white, self.pixel_view.white

    # These two refer back to the survey. A photo's survey never makes them, and so is freed at once.
    @cached_property
    def _prediction(self) -> Callable[[Tile], Prediction]:
        return lru_cache(CACHED_TILES)(self._given_or_predicted)

    @cached_property
    def _seams(self) -> Seams:
        return Seams(self.tiling, self._sighting)

    def tiles(self) -> list[Tile]:
        """Return the tiles that may hold a leaf of the area."""
        return [tile for tile in self.tiling if self._near_area(self.tiling.core(tile))]

    def predict(self, tile: Tile) -> Prediction:
        """Read a tile once, outline its leaves, classify their pixels, and judge the picture."""
        box = self.tiling.box(tile)
        core = self.tiling.core(tile)
        patch = self.view.patch(self.classifier.context(core).hull(box))
        pixels = patch if self.pixel_view is self.view else self.pixel_view.patch(patch.box)

        sighting = self.segmenter.detect(patch.part(box))

        unclassed = np.where(pixels.part(core).valid, np.uint8(NOT_CLASSED), np.uint8(NOT_SURVEYED))
        classed = Classed.without_evidence(unclassed)
        leaf_boxes = [own.moved(box.top, box.left) for own in sighting.boxes().values()]
        wanted = [core] if self.class_map else [own for own in leaf_boxes if self._near_area(own, reach_m=0)]
        if wanted and (needed := Box.hull(*wanted).overlap(core)):
            classed[needed.within(core)] = self.class_mapper.classify(needed, pixels)

        qualities = {piece: self.judge(pixels.part(piece)) for piece in self.judge.pieces(core)}
        return Prediction(sighting, classed, qualities)

    def measure(self, tile: Tile, predictions: Mapping[Tile, bytes]) -> Block:
        """Settle a tile's seams, and measure its leaves. A prediction that isn't given is made here."""
        self._given = predictions
        core = self.tiling.core(tile)
        settled = self._seams.settle(tile, self._near_area)
        leaves = [leaf for leaf in settled if self._near_area(leaf.box, reach_m=0)]
        box = core.hull(*(leaf.box for leaf in leaves))
        classed = self._classed(box, [core, *(leaf.box for leaf in leaves)])
        rows = self.measurer.rows(leaves, box, classed, self._seams.others(tile, leaves, box))
        if self.area is not None:
            rows = rows.only(shapely.intersects(self.area, shapely.point_on_surface(rows.shapes)))

        seen = classed.classes[core.within(box)] != NOT_SURVEYED
        qualities = self._prediction(tile).qualities
        ground = surveyed_rows(self.grid, core, seen, qualities, self.judge.source_mm, self.area)
        return Block(core, rows.leaves, ground, self.for_class_map(classed.classes, box, core), rows.lesions)

    def _sighting(self, tile: Tile) -> Sighting:
        """Return a tile's leaves. One outside the area only settles seams, so its pixels aren't classed."""
        if tile in self._given:
            return self._prediction(tile).sighting
        return self.segmenter.detect(self.view.patch(self.tiling.box(tile)))

    def _given_or_predicted(self, tile: Tile) -> Prediction:
        return Prediction.from_bytes(self._given[tile]) if tile in self._given else self.predict(tile)

    def _classed(self, box: Box, wanted: Sequence[Box]) -> Classed:
        """Return the classes over `box`, put together from the cores of the tiles that hold a wanted part."""
        classed = Classed.without_evidence(np.full(box.shape, NOT_SURVEYED, np.uint8))
        for tile in self.tiling.touching(box):
            core = self.tiling.core(tile)
            if (part := core.overlap(box)) and any(part.overlap(other) for other in wanted):
                classed[part.within(box)] = self._prediction(tile).pixels[part.within(core)]
        return classed

    def _near_area(self, box: Box, reach_m: float = _LEAF_REACH_M) -> bool:
        if self._area_px is None:
            return True
        top, left, bottom, right = box.padded(int(reach_m / min(self._pixel_m)))
        return bool(shapely.intersects(self._area_px, shapely.box(left, top, right, bottom)))

    def for_class_map(self, classes: Classes, box: Box, core: Box) -> Classes:
        """Return the `core` of the classes over `box`, if a class map is wanted.

        They are clipped to the area, and have no specks that are no lesions.
        """
        if not self.class_map:
            return classes[:0]
        spotted = classes == PixelClass.DISEASED
        lesions = keep_lesions(spotted, self._pixel_m2, self.settings.min_lesion_mm2)
        shown = classes.copy()
        shown[spotted & ~lesions] = PixelClass.HEALTHY
        if self.area is not None:
            inside = rasterise_mask(
                self.area & self.grid.footprint(box), box.shape, self.grid.transform_of(box)
            )
            shown[~inside] = NOT_SURVEYED
        return shown[core.within(box)]
