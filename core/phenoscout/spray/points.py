"""Photos and a scout's counts show incidence at points, and each speaks only for the ground near it."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from phenoscout.errors import LayerError
from phenoscout.incidence.pattern import Pattern, Tally
from phenoscout.incidence.shares import Indices, Mask, Numbers, ratio
from phenoscout.plots.counting import Counting
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.photo_points import MAX_REACH_M, PhotoPoints, spacing_m
from phenoscout.plots.tally import counted_leaves
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.spray.counts import STALE_DAYS, count_days
from phenoscout.spray.ground import Cells
from phenoscout.spray.readings import Readings
from phenoscout.spray.sources import LeafSource, MapSource, NotOnField
from phenoscout.vector.layers import Features
from phenoscout.vector.tables import DateOrder

_PHOTO_SIDE_M = 1.5


class PhotoSource(LeafSource):
    """This source gives what the photos of a file show, at them and between them."""

    def __init__(self, file: LeafFile, photos: PhotoPoints) -> None:
        super().__init__(file)
        self.fields = {"nearest_m": "float", "seen_di_pct": "float"}
        self._photos = photos

    def read(self, cells: Cells, counting: Counting, progress: ProgressCallback) -> Readings:
        photos = self._photos
        leaves, flagged = np.zeros((2, len(photos.points)))
        for chunk, is_counted in counted_leaves(self.leaves, counting, progress):
            index, is_readable = photos.index_of(chunk.columns["photo_id"])
            is_counted &= is_readable
            leaves += np.bincount(index, is_counted, len(leaves))
            flagged += np.bincount(index, is_counted & counting.is_diseased(chunk.columns), len(leaves))

        # Photos of one site may show the same leaves, so it is only as sure as its best.
        best = np.lexsort((leaves, photos.sites))[np.cumsum(np.bincount(photos.sites)) - 1]
        best = best[cells.at(photos.points[best]) >= 0]
        if not len(best):
            raise NotOnField
        at = cells.at(photos.points[best])
        totals = (np.bincount(photos.sites, part).astype(float) for part in (flagged, leaves))
        shares = ratio(*totals)[photos.sites[best]]
        has_enough = leaves[best] >= min(counting.min_leaves, self.leaves.sample or counting.min_leaves)
        flags = np.where(has_enough, "", np.where(photos.is_readable[best], "few_leaves", photos.flags[best]))
        places_m = shapely.get_coordinates(cells.layout.frame.to_metres(photos.points[best]))
        readings = near_points(cells, at, places_m, flags, "photos")
        if not (is_read := leaves[best] > 0).any():
            return readings
        progress(Progress("Estimating incidence", 0, 1))
        tally = Tally(at[is_read], (shares * leaves[best])[is_read], leaves[best][is_read], _PHOTO_SIDE_M)
        pattern = Pattern.of_tally(cells.grid, tally)
        seen_pct = 100 * pattern.interval.only(readings.is_known).median
        readings = replace(readings, columns=readings.columns | {"seen_di_pct": seen_pct}, pattern=pattern)
        return with_left_out_error(readings, 100 * (pattern.left_out[at] - shares)[is_read], " points")


def counts_source(features: Features, date_order: DateOrder | None) -> MapSource:
    """Return the source of a map that rests on a scout's counts alone. Its day is that of the latest."""
    path = features.source.path
    days = sorted(filter(None, count_days(features.as_table(), date_order)[1]))
    if days and (days[-1] - days[0]).days > STALE_DAYS:
        raise LayerError(f"{path} has counts from {days[0]} to {days[-1]}. Give those of one week.")
    day = days[-1] if days else None
    return MapSource(
        path=path, crs=features.crs, day=day, fields={"nearest_m": "float"}, counts=features.source
    )


def near_counts(cells: Cells, is_counted: Mask) -> Readings:
    """Return which cells the counts speak for."""
    at = np.flatnonzero(is_counted)
    return near_points(cells, at, cells.centres[at], np.full(len(at), ""), "counts")


def near_points(
    cells: Cells,
    at: Indices,
    places_m: Numbers,
    flags: NDArray[np.str_],
    noun: str,
    reach_m: float = MAX_REACH_M,
) -> Readings:
    """Flag the cells whose nearest point has `flags`, or is further away than the points are apart.

    The points lie at `places_m` in the cells `at`, and `noun` names them.
    """
    is_good = flags == ""
    spacing = spacing_m(places_m)
    distances_m, nearest = KDTree(places_m).query(cells.centres)
    causes = np.where(distances_m > min(spacing, reach_m), "far_from_points", "")
    causes = np.where(is_good[nearest], causes, flags[nearest])
    causes[at[is_good]] = ""
    nearest_m = KDTree(places_m[is_good]).query(cells.centres)[0]
    note = (
        f"The map rests on {is_good.sum():,} {noun} about {spacing:.0f} m apart. A focus under "
        f"{np.sqrt(2) * spacing:.0f} m wide can lie between them."
    )
    columns = {"nearest_m": np.where(np.isfinite(nearest_m), nearest_m, np.nan)}
    return Readings(columns, [cause or None for cause in causes.tolist()], notes=[note] * (len(at) > 1))


def with_left_out_error(readings: Readings, misses: Numbers, unit: str = "") -> Readings:
    """Add how far the other points miss each one that is left out."""
    if len(misses) < 2:
        return readings
    error = float(np.abs(misses).mean())
    note = f"One that is left out is missed by {error:.2g}{unit} on average."
    return replace(readings, left_out_error=error, notes=[" ".join([*readings.notes, note])])
