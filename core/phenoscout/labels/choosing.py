"""Chooses a few tiles that between them show what a mosaic has: light and shade, sparse, dense and sick."""

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.raster.view import View

_CANDIDATES = 150
_GREEN = 0.05
"""A pixel shows a plant if its excess green index is above this."""
_MIN_COVER = 0.02


def varied_tiles(
    view: View, ground: shapely.Geometry, count: int, side_px: int, seed: int, progress: ProgressCallback
) -> list[Box]:
    """Choose up to `count` tiles: the most typical one of each k-means cluster of candidates.

    Tiles with plants are preferred, and then whole tiles.
    """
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
        seen = patch.valid & rasterise_mask(ground, box.shape, grid.transform_of(box))
        if seen.any():
            progress(Progress("Choosing tiles", len(boxes), min(max(_CANDIDATES, count), down * across)))
            boxes.append(box)
            rows.append([seen.mean(), *_tile_features(patch.pixels[:, seen])])
        if len(boxes) == max(_CANDIDATES, count):
            break
    if len(boxes) <= count:
        return sorted(boxes)
    table = np.array(rows)
    is_whole = table[:, 0] > 0.9
    has_plants = table[:, 1] >= _MIN_COVER
    merit = 2 * has_plants + is_whole
    pool = np.flatnonzero(merit >= np.sort(merit)[-count])
    features = table[pool, 1:]
    features = (features - features.mean(axis=0)) / features.std(axis=0).clip(1e-3)
    # The jitter parts tiles that look exactly alike, so that each cluster has one.
    features += np.random.default_rng(seed).normal(0, 1e-4, features.shape)
    distances = KMeans(count, n_init=4, random_state=seed).fit_transform(features)
    return sorted({boxes[number] for number in pool[distances.argmin(axis=0)].tolist()})


def _tile_features(pixels: NDArray[np.float32]) -> list[float]:
    """Return the green cover, the brightness, the contrast, and two measures of the plants' yellowness."""
    red, green, blue = pixels / (pixels.sum(axis=0) + 0.06)
    plant = 2 * green - red - blue > _GREEN
    light = pixels.mean(axis=0)
    yellow = np.percentile((red - green)[plant], [50, 95]) if plant.any() else [0, 0]
    return [float(value) for value in (plant.mean(), light.mean(), light.std(), *yellow)]
