"""The photos of a file are read back as points. Their leaves count at the photo's centre, site by site."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from phenoscout.errors import LayerError
from phenoscout.ground import Frame
from phenoscout.incidence.shares import Numbers, ratio
from phenoscout.leaves.photo_layers import PHOTOS
from phenoscout.leaves.quality import FAULTS
from phenoscout.vector.reading import StoredLayer

MAX_REACH_M = 35
"""No photo or count speaks for ground further away than this, however sparse they are."""
_USUAL_LEAVES = 100


def spacing_m(places_m: NDArray[np.float64]) -> float:
    """Return the usual distance between points, which is about the step of a grid or along a line."""
    distinct = np.unique(places_m.round(1), axis=0)
    distances, _ = KDTree(distinct).query(distinct, k=[min(3, len(distinct))])
    return max(float(np.median(distances)), 0.1)


class PhotoPoints:
    """These are the photos of a file that have a site. Each array has a value for each of them.

    A photo that was deleted from the layer, or given a flag there, takes its leaves out of the count.
    """

    def __init__(self, path: Path) -> None:
        numbers = ["photo_id", "site", "n_leaves", "area_m2"]
        layer = StoredLayer.of(path, PHOTOS.name, [*numbers, "flags"])
        if not layer.count:
            raise LayerError(f"The layer photos of {path} is empty.")
        stored = layer.read()
        columns = {name: stored.numbers(name) for name in numbers}
        points = stored.shapes
        flags = stored.arrays["flags"]
        kept = np.flatnonzero(np.isfinite(columns["site"]) & shapely.is_valid(points))
        if not len(kept):
            raise LayerError(f"No photo in {path} has a place.")
        kept = kept[np.argsort(columns["photo_id"][kept])]
        self._crs = layer.crs
        self._ids = columns["photo_id"][kept]
        self.points = points[kept]
        self.flags = np.array([text or "" for text in flags[kept]], str)
        self.is_readable = self.flags == ""
        self.sites = np.unique(columns["site"][kept], return_inverse=True)[1]
        self._area_m2 = np.nan_to_num(columns["area_m2"][kept]) * self.is_readable
        site_leaves = np.bincount(self.sites, np.nan_to_num(columns["n_leaves"][kept]) * self.is_readable)
        self._weights = ratio(np.full(len(kept), float(_USUAL_LEAVES)), site_leaves[self.sites].astype(float))

    def index_of(self, photo_ids: Numbers) -> tuple[NDArray[np.int_], NDArray[np.bool_]]:
        """Return where each of these photos stands in the arrays, and whether it is there and readable."""
        index = np.searchsorted(self._ids, photo_ids).clip(max=len(self._ids) - 1)
        return index, (self._ids[index] == photo_ids) & self.is_readable[index]

    def as_sample(self, index: NDArray[np.int_]) -> dict[str, Numbers]:
        """Return the quadrat and weight of leaves in these photos. Each site is one quadrat."""
        return {"quadrat": self.sites[index].astype(float), "weight": self._weights[index]}

    def coverage(self, shapes: NDArray[np.object_]) -> Mapping[str, Numbers]:
        """Return the shares of each shape that are measured, near a readable photo, and unreadable."""
        frame = Frame(self._crs, self.points)
        points_m = frame.to_metres(self.points)
        shapes_m = frame.to_metres(shapes)
        photo, shape = shapely.STRtree(shapes_m).query(points_m, "within")

        def total(values: NDArray[np.generic]) -> Numbers:
            return np.bincount(shape, values[photo].astype(float), len(shapes)).astype(float)

        reach_m = min(spacing_m(shapely.get_coordinates(points_m)), MAX_REACH_M)
        near = shapely.union_all(shapely.buffer(points_m[self.is_readable], reach_m, quad_segs=4))
        areas_m2 = shapely.area(shapes_m)
        photos = total(np.ones(len(points_m)))
        faults = {fault: np.array([fault in flags.split(",") for flags in self.flags]) for fault in FAULTS}
        return {
            "surveyed_pct": np.nan_to_num(100 * ratio(total(self._area_m2), areas_m2)).clip(0, 100),
            "represented_pct": 100 * ratio(shapely.area(shapely.intersection(shapes_m, near)), areas_m2),
            "unreadable_pct": 100 * ratio(total(np.any(list(faults.values()), axis=0)), photos),
            **{fault: 100 * ratio(total(has_fault), photos) for fault, has_fault in faults.items()},
        }
