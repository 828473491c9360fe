"""Finds the flowers of one picture: each panicle once, or else the flowering windows of a grid."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.cameras.pictures import Pixels
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.label_formats.boxes import Boxes
from phenoscout.models.engines import Floats
from phenoscout.models.flower_model import FlowerModel


@dataclass(frozen=True)
class Detections:
    """Detections have `boxes` at the picture's full size, and `chances`. The grid has this many `windows`.

    Panicles also have the network's `features`, and the picture's share of each of its `views`.
    """

    boxes: Boxes
    chances: Floats
    windows: int
    features: Floats | None = None
    views: list[float] = field(default_factory=list)

    def only(self, kept: NDArray[np.bool_]) -> "Detections":
        """Return only some of the detections."""
        features = None if self.features is None else self.features[kept]
        return replace(self, boxes=self.boxes[kept], chances=self.chances[kept], features=features)


def detect(
    model: FlowerModel, shot: ScaledPicture, sliding: SlidingWindow, least_chance: float
) -> Detections:
    """Return what has this chance of being a flower, or more."""
    boxes, windows = shot.windows(sliding)
    if not (sliding.finds_panicles and windows):
        chances = model.chances(windows)
        return Detections(boxes, chances, len(boxes)).only(chances >= least_chance)
    size_px = np.array(shot.size_px)
    scale = np.array(shot.pixels.shape[1::-1]) / size_px
    start = np.zeros(2, int)
    pixels = shot.pixels
    if shot.region:
        bounds = np.reshape(shot.region.bounds, (2, 2)) + sliding.window_px * np.array([[-1], [1]])
        start, end = np.maximum(bounds * scale, 0).round().astype(int)
        pixels = pixels[start[1] : end[1], start[0] : end[0]]
    peaks = model.peaks(pixels, sliding.window_px * scale.max(), least_chance)
    middles = (peaks.points + start) / scale
    corners = np.clip(middles - sliding.window_px / 2, 0, np.maximum(size_px - sliding.window_px, 0)).round()
    found = Detections(
        np.hstack([corners, corners + sliding.window_px]),
        peaks.chances,
        len(boxes),
        peaks.features,
        peaks.views,
    )
    return found.only(shapely.contains_xy(shot.region, middles)) if shot.region else found


def cut_out(shot: ScaledPicture, box: NDArray[np.float64]) -> Pixels:
    """Return the pixels of a box that is given at the picture's full size, as far as the picture has them."""
    scale = max(shot.pixels.shape[:2]) / max(shot.sides_px)
    left, top, right, bottom = np.maximum(box * scale, 0).round().astype(int)
    return shot.pixels[top:bottom, left:right]
