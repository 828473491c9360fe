"""A survey has two pixel sizes: one that suits the leaves' size, and the finest for their lesions."""

from collections.abc import Sequence

import numpy as np

from phenoscout.leaves.segmentation import Segmenter
from phenoscout.models.card import Card
from phenoscout.models.protocols import LeafDetector
from phenoscout.raster.exposure import greenness
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Mosaic
from phenoscout.raster.view import View

OUTLINE_STEPS_MM = (1.25, 1.75, 2.5, 3.5, 5.0)
"""Leaves are outlined at one of these pixel sizes.

They are few, so that flights of one crop are mostly outlined alike.
"""
_MAX_ENLARGED = 2
_NEAR_TIMES = 1.3
"""The card's own pixel size is kept for leaves within this factor of the size that the model likes."""
_LEAVES_ACROSS = 2
_PROBES = 6
_PROBE_MM = 560
_PROBE_CONFIDENCE = 0.5


def lesion_pixel_mm(card: Card, mosaic: Mosaic) -> float:
    """Return the pixel size in which lesions are judged.

    It is the source's own, unless that is much finer than the pixel model needs, or the model has a fixed
    one.
    """
    if not card.finest_mm:
        return card.resolution_mm
    source_mm = min(mosaic.pixel_sides_mm[:2])
    return round(source_mm, 2) if source_mm > 0.8 * card.finest_mm else card.finest_mm


def outline_pixel_mm(detector: LeafDetector, view: View, pixel_mm: float, probes: int = _PROBES) -> float:
    """Return the pixel size in which leaves are outlined.

    It is the step at which the leaves of a few green places come nearest to the size that the model likes. It
    depends on the mosaic alone. The view has pixels of `pixel_mm`.
    """
    card = detector.card
    if not card.leaf_px:
        return card.resolution_mm
    steps = [mm for mm in OUTLINE_STEPS_MM[:-1] if mm * _MAX_ENLARGED >= pixel_mm]
    steps.append(OUTLINE_STEPS_MM[-1])
    # A picture that is shrunk to the size of one leaf passes for one.
    coarsest_mm = max(view.grid.box.shape) * pixel_mm / (_LEAVES_ACROSS * card.leaf_px)
    steps = [mm for mm in steps if mm <= max(coarsest_mm, card.resolution_mm)] or steps[:1]
    patches = [view.patch(box) for box in _green_places(view, round(_PROBE_MM / pixel_mm))[:probes]]
    outline_mm = _nearest(steps, card.resolution_mm)
    tried = set()
    while outline_mm not in tried:
        tried.add(outline_mm)
        sightings = map(Segmenter(detector, _PROBE_CONFIDENCE, outline_mm / pixel_mm).detect, patches)
        sizes_px = np.concatenate([np.bincount(found.labels.ravel())[1:] for found in sightings])
        if sizes_px.any():
            # The median is weighted by area, so that many seedlings don't outvote a plant.
            typical_px = np.quantile(sizes_px, 0.5, weights=sizes_px, method="inverted_cdf")
            wanted_mm = pixel_mm * np.sqrt(typical_px) / card.leaf_px
            is_near = 1 / _NEAR_TIMES < wanted_mm / card.resolution_mm < _NEAR_TIMES
            outline_mm = _nearest(steps, card.resolution_mm if is_near else wanted_mm)
        elif len(tried) == 1:
            outline_mm = steps[-1]
        else:
            return _nearest(steps, card.resolution_mm)
    return outline_mm


def _nearest(steps: Sequence[float], wanted_mm: float) -> float:
    """Return the step that is nearest to `wanted_mm` on a logarithmic scale."""
    return min(steps, key=lambda mm: abs(np.log(mm / wanted_mm)))


def _green_places(view: View, side_px: int) -> list[Box]:
    """Return a few squares that don't overlap, around samples that are greener than most."""
    amounts = np.array([greenness(values[:3]).sum() for _, values in view.samples])
    places: list[Box] = []
    for index in np.flatnonzero(amounts >= np.percentile(amounts, 90) / 2):
        sample = view.samples[index][0]
        box = sample.padded(max(side_px - sample.shape[0], 0) // 2).overlap(view.grid.box)
        if box and len(places) < _PROBES and not any(box.overlap(other) for other in places):
            places.append(box)
    return places
