"""Zonal means of each plot's pixels are taken window by window, on the mosaic's own grid."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.incidence.shares import Numbers, ratio
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.indices import INDICES, PURE_MARGIN, Plane, index, indices_for, leafiness
from phenoscout.raster.mosaic import Mosaic
from phenoscout.raster.outlines import rasterise_labels, rasterise_mask

WINDOW_PX = 1024


class Measures(Protocol):
    """Anything that gives measures pixel by pixel can be averaged over shapes."""

    def planes(self, grid: Grid, box: Box) -> dict[str, Plane]:
        """Return each measure for each pixel of `box`, with NaN where a pixel has no part in its mean."""


@dataclass(frozen=True)
class Canopy:
    """A canopy holds a mosaic, its heights, and the rule for a plant pixel."""

    mosaic: Mosaic
    dsm: Dsm | None
    dtm: Dsm | None
    plant_index: str
    plant_above: float
    mask_soil: bool

    @property
    def indices(self) -> list[str]:
        """Return the names of the vegetation indices that the mosaic's bands allow."""
        return indices_for(self.mosaic.bands)

    def planes(self, grid: Grid, box: Box) -> dict[str, Plane]:
        """Return each measure for each pixel of `box`, with NaN where a pixel has no part in its mean."""
        roles = sorted({role for name in self.indices for role in INDICES[name]})
        values = np.maximum(self.mosaic.read(grid, box, roles), 0)
        bands = dict(zip(roles, values, strict=True))
        valid = np.isfinite(values).all(axis=0)
        leafy = leafiness(bands, self.plant_index, linear=self.mosaic.encoding == "linear")
        plant = valid & (leafy > self.plant_above)
        pure = valid & (leafy > self.plant_above + PURE_MARGIN)
        averaged = plant if self.mask_soil else valid
        planes = {
            "cover_pct": np.where(valid, 100 * plant, np.nan),
            "ds_cover_pct": np.where(pure, 100 * (bands["red"] > bands["green"]), np.nan),
            **{name: np.where(averaged, index(name, bands), np.nan) for name in self.indices},
        }
        if self.dsm:
            planes["elevation_m"] = self.dsm.heights_m(box)
        if self.dtm:
            planes["height_m"] = planes["elevation_m"] - self.dtm.heights_m(box)
            planes["plant_height_m"] = np.where(plant, planes["height_m"], np.nan)
        return planes


class _Percentiles:
    """This counts each shape's values in thousandths, until its last window gives its percentiles."""

    def __init__(self, wanted: Mapping[str, tuple[str, float]], shapes: int) -> None:
        self._wanted = wanted
        self._tallies: dict[tuple[int, str], list[tuple[Numbers, Numbers]]] = defaultdict(list)
        self.results = {name: np.full(shapes, np.nan) for name in wanted}

    def add(self, number: int, measure: str, values: Plane) -> None:
        if any(measure == own for own, _ in self._wanted.values()) and np.isfinite(values).any():
            steps, counts = np.unique(values[np.isfinite(values)].astype(float).round(3), return_counts=True)
            self._tallies[number, measure].append((steps, counts.astype(float)))

    def finish(self, number: int) -> None:
        for name, (measure, percentile) in self._wanted.items():
            if tallies := self._tallies.get((number, measure)):
                steps, counts = np.concatenate(tallies, axis=1)
                self.results[name][number] = np.percentile(
                    steps, percentile, weights=counts, method="inverted_cdf"
                )
        for measure, _ in self._wanted.values():
            self._tallies.pop((number, measure), None)


def pixel_means(
    measures: Measures,
    grid: Grid,
    shapes: NDArray[np.object_],
    progress: ProgressCallback,
    *,
    disjoint: bool = False,
    percentiles: Mapping[str, tuple[str, float]] | None = None,
) -> tuple[dict[str, Numbers], dict[str, Numbers]]:
    """Return each measure's mean over each shape, and the percentage of the shape that had a value.

    A pixel belongs to a shape if its centre lies in it. Many shapes are much faster if they are `disjoint`.
    `percentiles` names further results, each with its measure and its percentile. They need shapes that
    aren't `disjoint`.
    """
    sums: dict[str, Numbers] = defaultdict(lambda: np.zeros(len(shapes)))
    counts: dict[str, Numbers] = defaultdict(lambda: np.zeros(len(shapes)))
    in_pixels = shapely.transform(shapes, lambda xy: np.column_stack(~grid.transform @ xy.T))
    windows = list(_windows(grid, in_pixels))
    centred = np.zeros(len(shapes))
    ranked = _Percentiles(percentiles or {}, len(shapes))
    last_window = {number: done for done, (_, parts) in enumerate(windows) for number in parts}
    for done, (window, parts) in enumerate(windows):
        progress(Progress("Measuring cells" if disjoint else "Measuring plots", done, len(windows)))
        planes = measures.planes(grid, window)
        if disjoint:
            labels = rasterise_labels(shapes[list(parts)].tolist(), window.shape, grid.transform_of(window))
            owners = np.array(list(parts))[labels[labels > 0] - 1]
            centred += np.bincount(owners, minlength=len(shapes))
            for name, plane in planes.items():
                sums[name] += np.bincount(owners, np.nan_to_num(plane[labels > 0]), len(shapes))
                counts[name] += np.bincount(owners, np.isfinite(plane[labels > 0]), len(shapes))
            continue
        for number, part in parts.items():
            inside = rasterise_mask(shapes[number], part.shape, grid.transform_of(part))
            centred[number] += inside.sum()
            for name, plane in planes.items():
                values = plane[part.within(window)][inside]
                sums[name][number] += np.nansum(values, dtype=float)
                counts[name][number] += np.isfinite(values).sum()
                ranked.add(number, name, values)
            if last_window[number] == done:
                ranked.finish(number)
    on_grid = shapely.intersection(shapely.make_valid(in_pixels), shapely.box(0, 0, *grid.box.shape[::-1]))
    on_grid_pct = 100 * ratio(shapely.area(on_grid), shapely.area(in_pixels))
    means = {name: ratio(sums[name], counts[name]) for name in sums} | ranked.results
    known_pct = {
        name: np.nan_to_num(on_grid_pct * ratio(count, centred)).round(4) for name, count in counts.items()
    }
    return means, known_pct


def _windows(grid: Grid, in_pixels: NDArray[np.object_]) -> Iterator[tuple[Box, dict[int, Box]]]:
    """Yield the windows that hold plots, each with the box of every plot within it."""
    tree = shapely.STRtree(in_pixels)
    for window in grid.box.split(WINDOW_PX):
        parts = {}
        for number in tree.query(shapely.box(window.left, window.top, window.right, window.bottom)):
            left, top, right, bottom = map(int, in_pixels[number].bounds)
            if part := Box(top, left, bottom, right).padded(1).overlap(window):
                parts[int(number)] = part
        if parts:
            yield Box.hull(*parts.values()), parts
