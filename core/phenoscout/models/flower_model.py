"""This module runs a flower network on windows or on whole frames, and shows what it looked at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit, logit, logsumexp

from phenoscout.cameras.pictures import Pixels, resized
from phenoscout.models.architectures import (
    DENSE_FEATURES,
    DENSE_RESNET,
    DENSE_STRIDE_PX,
    FLOWER_SIDES_PX,
    IMAGENET_MEAN,
    SOFTNESS,
    VIEWS,
)
from phenoscout.models.card import read_model
from phenoscout.models.engines import Engine, Floats, open_stages

_BATCH_PIXELS = 32 * 64 * 64
"""A batch of this many pixels stays in the processor's cache."""
_TILE_CELLS = 50
_MARGIN_CELLS = 3
"""A tile has this many further cells on each side, so that its own see all that they would in the frame."""
_DOUBTFUL_LOGIT = 3.0
_TURNS = (0, 1, 2, 3)
_APART = 0.7
"""Two peaks nearer than this share of a window are of one panicle."""


@dataclass(frozen=True)
class Peaks:
    """Peaks are where a frame looks most like a flowering panicle. The surest come first.

    `points` are x and y. `views` has the share of the frame that looks like each of the `VIEWS`.
    """

    points: NDArray[np.float64]
    chances: Floats
    features: Floats
    views: list[float]


class FlowerModel:
    """This model tells flowering windows from the rest. With `threads` 0 it uses every core.

    One that `is_dense` also finds the panicles of a whole frame.
    """

    def __init__(self, path: Path, engine: Engine = "auto", threads: int = 0) -> None:
        file = read_model(path, "flowers")
        self.card = file.card
        self.fingerprint = file.fingerprint
        self.side_px = FLOWER_SIDES_PX[self.card.architecture]
        self.is_dense = self.card.architecture == DENSE_RESNET
        stages = open_stages(file, engine, threads)
        self.engine = stages.engine
        self._network = stages.run["cells" if self.is_dense else "resnet"]
        self._last_layers = {
            name: np.asarray(value, np.float32) for name, value in file.weights.items() if "body" not in name
        }

    def chances(self, windows: Sequence[Pixels]) -> Floats:
        """Return the probability of flowering in each window, whatever its size.

        A dense network judges a doubtful window in its four turns, as it does a doubtful peak.
        """
        logits = self._logits(windows)
        for number in np.flatnonzero(self.is_dense & (np.abs(logits) < _DOUBTFUL_LOGIT)).tolist():
            logits[number] = self._logits([np.rot90(windows[number], turn) for turn in _TURNS]).mean()
        return np.asarray(expit(logits))

    def features(self, windows: Sequence[Pixels]) -> Floats:
        """Return a dense network's features of the cells in each window, as (windows, cells, features)."""
        return np.concatenate([_inner(cells) for (cells,) in self._run(windows)])

    def grad_cam(self, window: Pixels) -> Floats:
        """Return where in a window the evidence lies, from 0 to 1, on the grid of the last feature maps.

        Before one dense layer, Grad-CAM is the class activation map, so it needs no gradient (Selvaraju et
        al. 2017, section 3.1).
        """
        (maps,) = next(self._run([window]))[-1]
        heat = np.maximum(maps @ self._last_layers["head.weight"][0] if self.is_dense else maps, 0)
        return np.asarray(heat / max(heat.max(), 1e-12))

    def peaks(self, pixels: Pixels, window_px: float, least_chance: float) -> Peaks:
        """Find each panicle once, in one pass of a dense network. A window is `window_px` of these pixels."""
        zoom = self.side_px / window_px
        # A picture that was read at the network's scale is off it only by rounding.
        zoom = 1 if abs(zoom - 1) < 0.02 else zoom
        least = min(logit(least_chance), -_DOUBTFUL_LOGIT)
        points, logits, features = [], [], []
        views = np.zeros(len(VIEWS))
        for corner, own, cells in self._tiles(pixels, zoom):
            scores = self._layer("head", cells)[..., 0]
            around = pooled(
                sliding_window_view(np.pad(scores, 1, constant_values=-50), (3, 3)).reshape(*scores.shape, 9)
            )
            is_peak = own & (around >= least) & (scores == ndimage.maximum_filter(scores, 3))
            points.append(corner + _centres(scores, np.argwhere(is_peak)))
            logits.append(around[is_peak])
            features.append(cells[is_peak])
            views += np.bincount(self._layer("views", cells).argmax(axis=-1)[own], minlength=len(VIEWS))
        middles = DENSE_STRIDE_PX * np.concatenate(points)[:, ::-1]
        sureness = np.concatenate(logits)
        doubtful = np.flatnonzero(np.abs(sureness) < _DOUBTFUL_LOGIT)
        sureness[doubtful] = self._looked_at_again(pixels, zoom, middles[doubtful], sureness[doubtful])
        kept = np.array(_surest_apart(middles, sureness, _APART * self.side_px), int)
        kept = kept[sureness[kept] >= logit(least_chance)]
        shares = (views / views.sum()).tolist()
        return Peaks(
            (middles[kept] + 0.5) / zoom, expit(sureness[kept]), np.concatenate(features)[kept], shares
        )

    def _looked_at_again(
        self, pixels: Pixels, zoom: float, middles: NDArray[np.float64], logits: Floats
    ) -> Floats:
        """Return the mean of each logit and those of a square that is centred on its peak, in several turns.

        A logit varies by about 1 with where the cells fall, which would decide a doubtful panicle.
        """
        side_px = self.side_px + 2 * DENSE_STRIDE_PX
        means = logits.copy()
        for number, middle in enumerate(middles.round()):
            square = _cut(pixels, zoom, middle - side_px // 2, (side_px, side_px))
            (cells,) = self._network(as_batch([np.rot90(square, turn) for turn in _TURNS], side_px))
            again = pooled(self._layer("head", cells[:, 2:5, 2:5]).reshape(len(cells), -1))
            means[number] = np.append(again, logits[number]).mean()
        return means

    def _tiles(
        self, pixels: Pixels, zoom: float
    ) -> Iterator[tuple[NDArray[np.int_], NDArray[np.bool_], Floats]]:
        """Yield each tile's first cell, which of its cells are its own, and their features."""
        size = np.round(zoom * np.array(pixels.shape[:2])).astype(int)
        counts = -(-size // DENSE_STRIDE_PX)
        # Tiles of equal size leave no narrow last one.
        edges = [np.linspace(0, count, -(-count // _TILE_CELLS) + 1).astype(int) for count in counts]
        for ends in product(*(np.column_stack([own[:-1], own[1:]]) for own in edges)):
            first, last = np.array(ends).T
            corner = np.maximum(first - _MARGIN_CELLS, 0)
            top, left = DENSE_STRIDE_PX * corner
            bottom, right = np.minimum(DENSE_STRIDE_PX * (last + _MARGIN_CELLS - 1) + 2, size)
            tile = pixels[top:bottom, left:right]
            if zoom != 1:
                tile = _cut(pixels, zoom, (left, top), (int(right - left), int(bottom - top)))
            ((cells,),) = self._network(
                np.divide(tile.transpose(2, 0, 1)[None], 255, dtype=np.float32, order="C")
            )
            own = np.zeros(cells.shape[:2], bool)
            own[tuple(map(slice, first - corner, last - corner))] = True
            yield corner, own, cells

    def _logits(self, windows: Sequence[Pixels]) -> Floats:
        batches = (outputs[0] for outputs in self._run(windows))
        if self.is_dense:
            batches = (pooled(self._layer("head", _inner(cells))[..., 0]) for cells in batches)
        return np.concatenate([np.zeros(0, np.float32), *batches])

    def _run(self, windows: Sequence[Pixels]) -> Iterator[list[Floats]]:
        size = max(_BATCH_PIXELS // self.side_px**2, 4)
        for first in range(0, len(windows), size):
            yield self._network(as_batch(windows[first : first + size], self.side_px))

    def _layer(self, name: str, features: Floats) -> Floats:
        return features @ self._last_layers[f"{name}.weight"].T + self._last_layers[f"{name}.bias"]


def as_batch(windows: Sequence[Pixels], side_px: int) -> Floats:
    """Resize and stack windows as the network takes them: (count, 3, side, side), from 0 to 1."""
    square = (side_px, side_px)
    stack = np.stack(
        [window if window.shape[:2] == square else resized(window, *square) for window in windows]
    )
    return np.divide(stack.transpose(0, 3, 1, 2), 255, dtype=np.float32)


def pooled(logits: NDArray[np.floating[Any]]) -> NDArray[Any]:
    """Return the logit of a window from those of its cells, along the last axis: a soft maximum."""
    return np.asarray(SOFTNESS * logsumexp(logits / SOFTNESS, axis=-1), logits.dtype)


def _cut(
    pixels: Pixels, zoom: float, corner: Sequence[float] | NDArray[np.float64], size: tuple[int, int]
) -> Pixels:
    """Return a part of a picture once it is enlarged by `zoom`. Beyond its edge lies neutral grey."""
    move = np.column_stack([zoom * np.eye(2), (zoom - 1) / 2 - np.asarray(corner)])
    return np.asarray(
        cv2.warpAffine(pixels, move, size, borderValue=[255 * mean for mean in IMAGENET_MEAN]), np.uint8
    )


def _inner(cells: Floats) -> Floats:
    """Return the cells of each window in a row, without the first ones, which lie on its edge."""
    return cells[:, 1:, 1:].reshape(len(cells), -1, DENSE_FEATURES)


def _centres(logits: Floats, peaks: NDArray[np.int_]) -> NDArray[np.float64]:
    """Return each peak's row and column as the mean of the cells around it, weighted by their chances."""
    steps = np.argwhere(np.ones((3, 3)))
    around = peaks[:, None] + steps
    weights = np.pad(expit(logits), 1)[around[..., 0], around[..., 1]]
    return np.asarray(peaks + weights @ (steps - 1) / weights.sum(axis=1, keepdims=True))


def _surest_apart(points: NDArray[np.float64], logits: Floats, least_px: float) -> list[int]:
    """Return the numbers of the points that have no surer one near, with the surest first."""
    neighbours = KDTree(points).query_ball_point(points, least_px)
    is_taken = np.zeros(len(points), bool)
    kept = []
    for number in np.argsort(-logits, kind="stable").tolist():
        if not is_taken[neighbours[number]].any():
            is_taken[number] = True
            kept.append(number)
    return kept
