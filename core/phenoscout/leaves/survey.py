"""The pipeline for one tile. `look` reads, segments and classifies; `measure` settles seams and measures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.classes import NOT_SURVEYED, PixelClass
from phenoscout.ground import polygons_of
from phenoscout.leaves.blocks import NOT_CLASSED, Block, Look
from phenoscout.leaves.flight import Rasters
from phenoscout.leaves.quality import Quality, median_mm
from phenoscout.leaves.seams import LeafMask, Seams
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.slope import pixel_slopes
from phenoscout.leaves.tiling import Tile, Tiling
from phenoscout.leaves.traits import keep_lesions, measure_traits
from phenoscout.models.masks import MaskFinder
from phenoscout.models.pixel_model import for_pixel_size
from phenoscout.models.protocols import LeafDetector, PixelClassifier, Sighting
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.raster.outlines import burn, mask_outlines, outlines
from phenoscout.raster.view import View
from phenoscout.vector.geopackage import Row

Classes = NDArray[np.uint8]

_LEAF_REACH_M = 0.3
_FOUR_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class Survey:
    """A mosaic, its models and settings. A tile gets the same result whenever and wherever it is run."""

    def __init__(
        self,
        rasters: Rasters,
        detector: LeafDetector,
        classifier: PixelClassifier,
        settings: LeafSettings,
        *,
        area: shapely.Geometry | None,
        class_map: bool,
        whites: Sequence[float | None] = (None, None),
    ) -> None:
        self.rasters, self.grid, self.settings, self.area = rasters, rasters.grid, settings, area
        self.detector, self.class_map = detector, class_map
        self.classifier, self._plain_classifier = for_pixel_size(classifier, rasters.pixel_mm), classifier
        self.models: Sequence[LeafDetector | PixelClassifier] = (detector, classifier)
        self.view, pixel_view = (
            View(rasters.mosaic, self.grid, card.bands, card.composite, white)
            for card, white in zip((detector.card, classifier.card), whites, strict=True)
        )
        self.pixel_view = self.view if pixel_view == self.view else pixel_view
        self.judge = rasters.judge(classifier.card)
        self._ratio = settings.resolution_mm / rasters.pixel_mm
        # A network that enlarges its tiles gets smaller ones, so that memory stays within bounds.
        tile_px = round(settings.tile_px * min(self._ratio, 1))
        overlap_px = min(self.leaf_sized(settings.overlap_px), tile_px // 3)
        self.tiling = Tiling(self.grid.box, tile_px, overlap_px)
        self._given: Mapping[Tile, bytes] = {}
        self._look = lru_cache(12)(self._recall)
        self._seams = Seams(self.tiling, lambda tile: self._look(tile).sighting)
        self._pixel_m, self._pixel_m2 = self.grid.pixel_sides_m(), self.grid.pixel_area_m2()
        shapely.prepare(area)

    def outlining_at(self, resolution_mm: float) -> "Survey":
        """The same survey, with its leaves outlined in other pixels."""
        return Survey(
            self.rasters,
            self.detector,
            self._plain_classifier,
            replace(self.settings, resolution_mm=resolution_mm),
            area=self.area,
            class_map=self.class_map,
            whites=(self.view.white, self.pixel_view.white),
        )

    def leaf_sized(self, length_px: int) -> int:
        """A length that must hold whole leaves. It grows if the pixels are much finer than the outlines'."""
        return round(length_px * max(self._ratio / 2, 1))

    def tiles(self) -> list[Tile]:
        """The tiles that may hold a leaf of the area."""
        return [tile for tile in self.tiling if self._near_area(self.tiling.core(tile))]

    def look(self, tiles: Sequence[Tile]) -> list[Look]:
        """Run the networks on these tiles. Each is read once."""
        boxes, cores = [self.tiling.box(tile) for tile in tiles], [self.tiling.core(tile) for tile in tiles]
        wide = [
            self.view.patch(self.classifier.context(c).hull(b)) for b, c in zip(boxes, cores, strict=True)
        ]
        sightings = self.sight([patch.part(box) for patch, box in zip(wide, boxes, strict=True)])
        looks = []
        for patch, box, core, sighting in zip(wide, boxes, cores, sightings, strict=True):
            pixels = patch if self.pixel_view is self.view else self.pixel_view.patch(patch.box)
            classes = np.where(pixels.part(core).valid, np.uint8(NOT_CLASSED), np.uint8(NOT_SURVEYED))
            leaves = [core] if self.class_map else [b.moved(*box[:2]) for b in sighting.boxes().values()]
            if leaves and (needed := Box.hull(*leaves).overlap(core)):
                classes[needed.within(core)] = self.classify(needed, pixels)
            qualities = {piece: self.judge(pixels.part(piece)) for piece in self.judge.pieces(core)}
            looks.append(Look(sighting, classes, qualities))
        return looks

    def measure(self, tile: Tile, looks: Mapping[Tile, bytes]) -> Block:
        """Measure the leaves that belong to `tile`. A look that is needed and not given is made here."""
        self._given = looks
        core, leaves = self.tiling.core(tile), self._seams.settle(tile, self._near_area)
        box = core.hull(*(leaf.box for leaf in leaves))
        classes = np.full(box.shape, NOT_SURVEYED, np.uint8)
        for other in self.tiling.touching(box):
            theirs = self.tiling.core(other)
            if (part := theirs.overlap(box)) and any(
                part.overlap(b) for b in (core, *(x.box for x in leaves))
            ):
                classes[part.within(box)] = self._look(other).classes[part.within(theirs)]
        shapes = self.outlines(leaves)
        if self.area is not None:
            inside = np.flatnonzero(shapely.intersects(self.area, shapely.point_on_surface(shapes)))
            leaves, shapes = [leaves[index] for index in inside], shapes[inside]
        rows: list[Row] = list(zip(shapes, self.fields(leaves, box, classes), strict=True))
        shown = self._shown(classes, box)[core.within(box)] if self.class_map else classes[:0]
        seen = classes[core.within(box)] != NOT_SURVEYED
        return Block(core, rows, self.surveyed(seen, core, self._look(tile).qualities, self.area), shown)

    def sight(self, patches: Sequence[Patch]) -> list[Sighting]:
        """The leaves in each patch. The void costs nothing."""
        filled, confidence = [patch for patch in patches if patch.valid.any()], self.settings.confidence
        if isinstance(self.detector, MaskFinder):
            found = iter(self.detector.detect_all(filled, confidence, self._ratio))
        elif together := getattr(self.detector, "detect_all", None):
            found = iter(together(filled, confidence))
        else:
            found = (self.detector.detect(patch, confidence) for patch in filled)
        return [next(found) if patch.valid.any() else Sighting.nothing(patch.box.shape) for patch in patches]

    def classify(self, box: Box, read: Patch | None = None) -> Classes:
        """The class of each pixel of `box`. `read` is the pixel model's view of at least its context."""
        context, dsm = self.classifier.context(box), self.rasters.dsm
        patch = read.part(context) if read else self.pixel_view.patch(context)
        if not patch.valid.any():
            return np.full(box.shape, NOT_SURVEYED, np.uint8)
        if dsm and self.classifier.card.needs_dsm:
            patch = replace(patch, heights_px=dsm.heights_px(context))
        classes = np.where(patch.valid, self.classifier.classify(patch), np.uint8(NOT_SURVEYED))
        return classes[box.within(context)].astype(np.uint8)

    def outlines(self, leaves: Sequence[LeafMask]) -> NDArray[np.object_]:
        """The leaves on the map."""
        return mask_outlines([(leaf.mask, leaf.box) for leaf in leaves], self.grid.transform)

    def fields(self, leaves: Sequence[LeafMask], box: Box, classes: Classes) -> list[dict[str, object]]:
        """The attributes of leaves that lie in `box`, which `classes` cover."""
        dsm, rows = self.rasters.dsm, []
        if dsm and leaves:
            heights_m, dsm_pixel_m = dsm.heights_m(box), max(dsm.file.grid.pixel_sides_m())
        has_gaps = classes.max() >= NOT_CLASSED
        for leaf in leaves:
            at, truncated = leaf.box.within(box), leaf.cut
            own = classes[at]
            if has_gaps:
                if (own[leaf.mask] == NOT_CLASSED).any():
                    own = self.classify(leaf.box)
                rim = cv2.dilate(leaf.mask.view(np.uint8), _FOUR_NEIGHBOURS).view(bool)
                truncated |= bool((own[rim] == NOT_SURVEYED).any())
            slopes = pixel_slopes(heights_m[at], leaf.mask, self._pixel_m, dsm_pixel_m) if dsm else None
            traits = measure_traits(leaf.mask, own, slopes, self._pixel_m2, self.settings.min_lesion_mm2)
            identity = {"leaf_id": leaf.leaf_id, "confidence": round(leaf.confidence, 4)}
            rows.append(identity | vars(traits) | {"truncated": truncated})
        return rows

    def surveyed(
        self,
        seen: NDArray[np.bool_],
        box: Box,
        qualities: Mapping[Box, Quality],
        within: shapely.Geometry | None,
    ) -> list[Row]:
        """The `seen` pixels of `box`, in a row for each verdict on the pieces that fill it."""
        verdicts = list(dict.fromkeys(quality.verdict for quality in qualities.values()))
        grounds = {1: shapely.MultiPolygon([self.grid.footprint(box)])}
        if len(verdicts) > 1 or not seen.all():
            numbers = np.zeros(box.shape, np.int32)
            for piece, quality in qualities.items():
                numbers[piece.within(box)] = verdicts.index(quality.verdict) + 1
            grounds = outlines(numbers * seen, self.grid.transform_of(box))
        rows: list[Row] = []
        for number, whole in sorted(grounds.items()):
            own = [quality for quality in qualities.values() if quality.verdict == verdicts[number - 1]]
            if ground := whole if within is None else polygons_of(whole & within):
                rows.append((ground, {
                    "area_m2": ground.area * self._pixel_m2 / abs(self.grid.transform.determinant),
                    "pixel_mm": self.judge.source_mm,
                    "detail_mm": median_mm(quality.detail_mm for quality in own),
                    "colour_detail_mm": median_mm(quality.colour_detail_mm for quality in own),
                    "quality": own[0].verdict,
                }))  # fmt: skip
        return rows

    def _recall(self, tile: Tile) -> Look:
        return Look.from_bytes(self._given[tile]) if tile in self._given else self.look([tile])[0]

    def _near_area(self, box: Box) -> bool:
        reach_px = int(_LEAF_REACH_M / min(self._pixel_m))
        return self.area is None or bool(self.area.intersects(self.grid.footprint(box.padded(reach_px))))

    def _shown(self, classes: Classes, box: Box) -> Classes:
        spotted, shown = classes == PixelClass.DISEASED, classes.copy()
        lesions, _ = keep_lesions(spotted, self._pixel_m2, self.settings.min_lesion_mm2)
        shown[spotted & ~lesions] = PixelClass.HEALTHY
        if self.area is not None:
            inside = burn(self.area & self.grid.footprint(box), box.shape, self.grid.transform_of(box))
            shown[~inside] = NOT_SURVEYED
        return shown
