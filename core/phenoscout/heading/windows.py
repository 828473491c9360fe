"""Slides a window over one picture."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.cameras.pictures import Pixels, resized
from phenoscout.errors import SettingError, require_range
from phenoscout.label_formats.boxes import Boxes
from phenoscout.models.architectures import DENSE_RESNET

if TYPE_CHECKING:
    from phenoscout.models.card import Card

DEFAULT_THRESHOLD = 0.5
SMALLEST_WINDOW_PX = 16
LARGEST_WINDOW_PX = 4000
_MAX_WINDOWS = 100_000
_MIN_INSIDE = 0.9
"""A window counts if at least this share of it lies in the plot."""


@dataclass(frozen=True)
class SlidingWindow:
    """A sliding window has a side and a stride, both in the picture's own pixels.

    One that `finds_panicles` looks everywhere, and its grid only measures the picture.
    """

    window_px: int
    stride_px: int
    finds_panicles: bool = False

    def __post_init__(self) -> None:
        require_range("`window_px`", self.window_px, SMALLEST_WINDOW_PX, LARGEST_WINDOW_PX)
        min_stride_px = -(-self.window_px // 8)  # An eighth, rounded up.
        require_range("`stride_px`", self.stride_px, min_stride_px, 10 * self.window_px)

    @classmethod
    def for_model(
        cls, card: "Card", window_px: int | None, stride_px: int | None, *, on_a_grid: bool = False
    ) -> "SlidingWindow":
        """Return the given window and stride, with the model's defaults for those that are None.

        The default window is the one that the model learned from. A dense network finds panicles, unless it
        is given a stride or is kept `on_a_grid`. The default stride is the window's side, or half of that
        for a rising signal.
        """
        if window_px is None:
            window_px = int(card.settings.get("window_px", 140))
        if stride_px is None and card.architecture == DENSE_RESNET and not on_a_grid:
            return cls(window_px, window_px, finds_panicles=True)
        if stride_px is None:
            stride_px = window_px // 2 if card.settings.get("rises") else window_px
        return cls(window_px, stride_px)

    def scale_for(self, side_px: int) -> float:
        """Return the scale, at most 1, that shrinks the window to a network's input of `side_px`."""
        return min(side_px / self.window_px, 1)

    def boxes(self, columns: int, rows: int) -> Boxes:
        """Return the boxes of the windows that lie wholly in a picture of this size."""
        lefts, tops = (np.arange(0, side - self.window_px + 1, self.stride_px) for side in (columns, rows))
        if len(lefts) * len(tops) > _MAX_WINDOWS:
            raise SettingError(
                f"A picture of {columns} by {rows} pixels would have over {_MAX_WINDOWS:,} windows. "
                "Raise `stride_px` or `window_px`."
            )
        corners = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)
        return np.hstack([corners, corners + self.window_px]).astype(float)

    def boxes_in(self, region: shapely.Geometry) -> Boxes:
        """Return the boxes of the windows in a region. Their grid is centred on it, and moves with it."""
        start, end = np.reshape(region.bounds, (2, 2)).round()
        boxes = self.boxes(*(end - start).astype(int))
        if len(boxes):
            boxes += np.tile(start + (end - start - boxes[-1, 2:]) // 2, 2)
        shares = shapely.area(shapely.box(*boxes.T) & region) / self.window_px**2
        return np.asarray(boxes[shares >= _MIN_INSIDE])


@dataclass(frozen=True)
class ScaledPicture:
    """A shot holds a picture's pixels, which may be shrunk from its full sides, `sides_px`.

    For a plot in a mosaic, `inside` marks the pixels that show the plot. For a plot in a camera's frame,
    `region` is its polygon at full size.
    """

    pixels: Pixels
    sides_px: tuple[int, int]
    inside: NDArray[np.bool_] | None = None
    region: shapely.Geometry | None = None

    @property
    def size_px(self) -> tuple[int, int]:
        """Return the picture's full width and height."""
        short, long = sorted(self.sides_px)
        return (long, short) if self.pixels.shape[1] >= self.pixels.shape[0] else (short, long)

    def shrunk(self, scale: float) -> "ScaledPicture":
        """Return the picture with `scale` times as many pixels along each side."""
        rows, columns = (max(round(side * scale), 1) for side in self.pixels.shape[:2])
        return replace(self, pixels=resized(self.pixels, columns, rows))

    def windows(self, sliding: SlidingWindow) -> tuple[Boxes, list[Pixels]]:
        """Return the boxes, at full size, of the windows on the plot, and a view of each one's pixels."""
        rows, columns = self.pixels.shape[:2]
        scale = max(rows, columns) / max(self.sides_px)
        side = min(round(sliding.window_px * scale), rows, columns)
        if self.region:
            return self._windows_of_region(sliding.boxes_in(self.region), scale, side)
        boxes = sliding.boxes(*self.size_px)
        corners = np.minimum((boxes[:, :2] * scale).round().astype(int), (columns - side, rows - side))
        parts = [np.s_[top : top + side, left : left + side] for left, top in corners]
        kept = [self.inside is None or self.inside[part].mean() >= _MIN_INSIDE for part in parts]
        views = [self.pixels[part] for part, is_kept in zip(parts, kept, strict=True) if is_kept]
        return boxes[np.array(kept, bool)], views

    def _windows_of_region(self, boxes: Boxes, scale: float, side: int) -> tuple[Boxes, list[Pixels]]:
        """Return the windows whose middles are in the frame. What the camera has lost of them is mirrored."""
        middles = (boxes[:, :2] + boxes[:, 2:]) / 2
        boxes = boxes[((middles >= 0) & (middles <= self.size_px)).all(axis=1)]
        views = []
        for left, top in (boxes[:, :2] * scale).round().astype(int):
            view = self.pixels[max(top, 0) : top + side, max(left, 0) : left + side]
            if view.shape[:2] != (side, side):
                lost = [
                    (side - seen, 0) if at < 0 else (0, side - seen)
                    for at, seen in zip((top, left), view.shape, strict=False)
                ]
                view = np.pad(view, [*lost, (0, 0)], "reflect")
            views.append(view)
        return boxes, views
