"""Chooses a few tiles that between them show what a mosaic has: light and shade, sparse, dense and sick."""

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import burn
from phenoscout.raster.view import View

_CANDIDATES = 150
_GREEN = 0.05
_LEAST_COVER = 0.02


def varied_tiles(
    view: View, ground: shapely.Geometry, count: int, side_px: int, seed: int, progress: ProgressCallback
) -> list[Box]:
    """The most typical tile of each of `count` clusters. Whole tiles with plants come before others."""
    from sklearn.cluster import KMeans

    grid = view.grid
    rows = []
    boxes: list[Box] = []
    reach = grid.box_around(ground.bounds).overlap(grid.box) or grid.box
    down, across = (max(side // side_px, 1) for side in reach.shape)
    for cell in np.random.default_rng(seed).permutation(down * across).tolist():
        top, left = (index * side_px for index in divmod(cell, across))
        box = reach.part(slice(top, top + side_px), slice(left, left + side_px)).overlap(reach)
        if not box or not ground.intersects(grid.footprint(box)):
            continue
        patch = view.patch(box)
        if (seen := patch.valid & burn(ground, box.shape, grid.transform_of(box))).any():
            progress(Progress("Choosing tiles", len(boxes), min(max(_CANDIDATES, count), down * across)))
            boxes.append(box)
            rows.append([seen.mean(), *_looks(patch.pixels[:, seen])])
        if len(boxes) == max(_CANDIDATES, count):
            break
    if len(boxes) <= count:
        return sorted(boxes)
    table = np.array(rows)
    merit = 2 * (table[:, 1] >= _LEAST_COVER) + (table[:, 0] > 0.9)
    pool = np.flatnonzero(merit >= np.sort(merit)[-count])
    looks = (table[pool, 1:] - table[pool, 1:].mean(axis=0)) / table[pool, 1:].std(axis=0).clip(1e-3)
    # The jitter parts tiles that look exactly alike, so that each cluster has one.
    looks += np.random.default_rng(seed).normal(0, 1e-4, looks.shape)
    distances = KMeans(count, n_init=4, random_state=seed).fit_transform(looks)
    return sorted({boxes[number] for number in pool[distances.argmin(axis=0)].tolist()})


def _looks(pixels: NDArray[np.float32]) -> list[float]:
    """Green cover, brightness, contrast, and how yellow the plants are."""
    red, green, blue = pixels / (pixels.sum(axis=0) + 0.06)
    plant = 2 * green - red - blue > _GREEN
    light = pixels.mean(axis=0)
    yellow = np.percentile((red - green)[plant], [50, 95]) if plant.any() else [0, 0]
    return [float(value) for value in (plant.mean(), light.mean(), light.std(), *yellow)]
