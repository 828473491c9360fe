"""A photo is measured from its centre outwards, until it has given enough leaves."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pyproj

from phenoscout.errors import PictureError
from phenoscout.incidence.shares import needs_more_leaves
from phenoscout.leaves.blocks import Block, from_npz, to_npz
from phenoscout.leaves.measuring import LeafRows
from phenoscout.leaves.overlay import overlay_jpeg
from phenoscout.leaves.photo_view import photo_rasters, photo_white
from phenoscout.leaves.scales import outline_pixel_mm
from phenoscout.leaves.scouting import leaves_in
from phenoscout.leaves.settings import LeafSettings
from phenoscout.leaves.survey import Survey
from phenoscout.leaves.surveyed import surveyed_rows
from phenoscout.models.loading import ModelChoice, Models
from phenoscout.photos.class_canvas import ClassCanvas
from phenoscout.photos.photo import Photo
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import PhotoMosaic
from phenoscout.vector.schema import Row

MAX_SAMPLE = 2000
IDS_PER_PHOTO = 100_000
_MARGIN_M = 0.1
_FIRST_LEAVES_PER_M2 = 110
"""The first square is sized for a canopy as dense as this, so that it is seldom larger than it need be."""
_NARROWEST_STRIP_M = 0.25
_LARGEST_SIDE_PX = 1100
_SPARE_SHARE = 0.15
_MOST_SAMPLES = 4


@dataclass(frozen=True)
class Measured:
    """This holds a photo's leaves and surveyed ground on the map, and a JPEG that shows them.

    A photo that couldn't be decoded has neither, and no JPEG.
    """

    leaves: list[Row]
    surveyed: list[Row]
    jpeg: bytes

    def to_bytes(self) -> bytes:
        """Serialise the result, for the journal."""
        block = Block(Box(0, 0, 0, 0), self.leaves, self.surveyed, np.zeros((0, 0), np.uint8))
        return to_npz(*(np.frombuffer(part, np.uint8) for part in (block.to_bytes(), self.jpeg)))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Measured":
        """Read a result that `to_bytes` wrote."""
        stored, jpeg = (part.tobytes() for part in from_npz(data))
        block = Block.from_bytes(stored)
        return cls(block.leaves, block.surveyed, jpeg)


@dataclass(frozen=True)
class PhotoMethod:
    """A method measures `sample` leaves of each photo, with these settings, onto a map in `crs`."""

    settings: LeafSettings
    sample: int
    crs: pyproj.CRS

    def with_outline_scale(self, models: Models, photos: list[Photo]) -> "PhotoMethod":
        """Return the method with the pixel size in which the leaves of these few photos are best outlined."""
        chosen_mm = []
        for photo in photos:
            if models.detector.card.rescales and (survey := self._survey(models, photo)):
                chosen_mm.append(
                    outline_pixel_mm(models.detector, survey.view, survey.rasters.pixel_mm, probes=2)
                )
        if not chosen_mm:
            return self
        return replace(
            self, settings=replace(self.settings, resolution_mm=sorted(chosen_mm)[len(chosen_mm) // 2])
        )

    def measure(self, models: Models, photo: Photo) -> Measured:
        """Measure a photo. One that is flagged, or can't be decoded, gives nothing."""
        if photo.flags or not (survey := self._survey(models, photo)):
            return Measured([], [], b"")
        rows = LeafRows([], [])
        ground: list[Row] = []
        boxes = []
        canvas = ClassCanvas(survey.classifier)
        for box in self._boxes(survey, rows.leaves):
            measured, seen = _measure_box(survey, canvas, box)
            rows.leaves.extend(measured.leaves)
            rows.lesions.extend(measured.lesions)
            ground += seen
            boxes.append(box)
        frame = photo.frame(self.crs)
        first_id = photo.number * IDS_PER_PHOTO
        return Measured(
            leaves=[
                (shape, {**fields, "leaf_id": first_id + count, "photo_id": photo.number})
                for count, (shape, (_, fields)) in enumerate(
                    zip(frame.to_map(rows.shapes), rows.leaves, strict=True), 1
                )
            ],
            surveyed=[
                (frame.to_map(shape), {**fields, "photo_id": photo.number}) for shape, fields in ground
            ],
            jpeg=overlay_jpeg(cast(PhotoMosaic, survey.rasters.mosaic), survey.grid, boxes, rows),
        )

    def _survey(self, models: Models, photo: Photo) -> Survey | None:
        """Return a survey of the photo's middle, in metres from its centre, or None if it shows nothing."""
        try:
            rasters, pixels = photo_rasters(photo.path, photo.pixel_mm or 0, models.classifier.card)
        except PictureError:
            return None
        whites = [photo_white(pixels, model.card) for model in models]
        if not all(white > 0 for white in whites):
            return None
        return Survey(rasters, models, self.settings, area=None, class_map=False, whites=whites)

    def _leaves_wanted(self, diseased: int, scored: int) -> int:
        """Return the `sample`, or as many more as would tell 2 % from 5 % if the rest were like these."""
        if not self.sample <= scored < _MOST_SAMPLES * self.sample:
            return self.sample
        sizes = np.arange(scored, _MOST_SAMPLES * self.sample + 1.0)
        is_enough = ~needs_more_leaves(sizes * diseased / scored, sizes)
        return int(sizes[is_enough.argmax() if is_enough.any() else -1])

    def _boxes(self, survey: Survey, leaves: list[Row]) -> Iterator[Box]:
        """Yield a square at the centre, and then strips around it until there are enough `leaves`."""
        px_per_m = 1000 / survey.rasters.pixel_mm
        whole = survey.grid.box
        half_px = min(round(px_per_m * np.sqrt(self.sample / _FIRST_LEAVES_PER_M2)), _LARGEST_SIDE_PX) // 2
        half_px = max(half_px, round(px_per_m * _NARROWEST_STRIP_M))
        done = Box(*[whole.bottom // 2, whole.right // 2] * 2).padded(half_px).clipped(whole)
        yield done
        while done != whole:
            for side in range(4):
                lesions = [fields["lesions"] for _, fields in leaves if fields["ds_cover_pct"] is not None]
                scored = len(lesions)
                wanted = self._leaves_wanted(sum(map(bool, lesions)), scored)
                if scored >= wanted:
                    return
                wanted_share = min((1 + _SPARE_SHARE) * (wanted - scored) / max(scored, 1), 1)
                thickness_px = max(wanted_share * done.shape[side % 2], px_per_m * _NARROWEST_STRIP_M)
                if strip := _strip(done, side, round(min(thickness_px, _LARGEST_SIDE_PX))).overlap(whole):
                    yield from survey.judge.pieces(strip, _LARGEST_SIDE_PX)
                    done = done.hull(strip)


def _measure_box(survey: Survey, canvas: ClassCanvas, box: Box) -> tuple[LeafRows, list[Row]]:
    """Return the rows of the leaves whose middle lies in a box, and those of its ground."""
    margin_px = round(1000 * _MARGIN_M / survey.rasters.pixel_mm)
    window = box.padded(margin_px).clipped(survey.grid.box)
    # Only the tips of a few leaves reach the margin's edge, so it serves as the pixel model's context too.
    context_px = survey.classifier.context(Box(0, 0, 0, 0)).bottom
    pixels = survey.pixel_view.patch(
        survey.classifier.context(box.padded(max(margin_px + 1 - context_px, 0)))
    )
    qualities = {piece: survey.judge(pixels.part(piece)) for piece in survey.judge.pieces(box)}
    ground = surveyed_rows(survey.grid, box, pixels.part(box).valid, qualities, survey.judge.source_mm, None)
    patch = pixels.part(window) if survey.view is survey.pixel_view else survey.view.patch(window)
    leaves = [leaf for leaf in leaves_in(survey, patch, box, 0) if leaf.box.middle.overlap(box)]
    if not leaves:
        return LeafRows([], []), ground
    hull = Box.hull(*(leaf.box for leaf in leaves))
    return survey.measurer.rows(leaves, hull, canvas.classes(pixels)[hull.within(pixels.box)]), ground


def _strip(box: Box, side: int, thickness_px: int) -> Box:
    """Return the strip along the top, left, bottom or right of a box, which are its sides 0 to 3."""
    top, left, bottom, right = box
    return [
        Box(top - thickness_px, left, top, right),
        Box(top, left - thickness_px, bottom, left),
        Box(bottom, left, bottom + thickness_px, right),
        Box(top, right, bottom, right + thickness_px),
    ][side]


@dataclass(frozen=True)
class ModelLoader:
    """A loader gives a worker its own copy of the models."""

    choice: ModelChoice

    def __call__(self, stack: ExitStack, threads: int) -> Models:
        return self.choice.load(threads)


def measure_photo(models: Models, task: tuple[PhotoMethod, Photo]) -> bytes:
    """Measure one photo, as a worker's task."""
    method, photo = task
    return method.measure(models, photo).to_bytes()
