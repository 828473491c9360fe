"""A spray map can be made from a value in any layer or raster, such as a vegetation index."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyproj
import shapely

from phenoscout.days import parse_day
from phenoscout.errors import LayerError, listed
from phenoscout.incidence.levels import Interval
from phenoscout.incidence.pattern import Pattern
from phenoscout.incidence.shares import Numbers, ratio
from phenoscout.leaves.quality import FAULTS
from phenoscout.plots.counting import Counting, flag_list
from phenoscout.plots.pixel_means import WINDOW_PX, pixel_means
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.file import RasterFile, bounded_cache, tile_long_strips
from phenoscout.raster.values import RasterValues
from phenoscout.spray.ground import Cells
from phenoscout.spray.points import near_points, with_left_out_error
from phenoscout.spray.readings import Readings
from phenoscout.spray.sources import MapSource, NotOnField
from phenoscout.vector.layers import Features, Source
from phenoscout.vector.records import find_record, job_of

_FIELDS = {"surveyed_pct": "float", "value": "float", "value_low": "float", "value_high": "float"}
_UNTRUSTED = ("not_surveyed", "partly_surveyed", "few_leaves", "few_quadrats", *FAULTS)
"""In one of our own results, a feature with any of these flags has no value to decide on."""
_MIN_PIXELS_ACROSS_CELL = 8
_NODATA = (-9999, -32767, -32768)
"""Programs write these numbers for a missing value, often without saying so."""
_LARGEST = 1e15


def open_raster(source: Source, value: str, bands: str | None, scratch: Path, stack: ExitStack) -> MapSource:
    """Open a raster as the source of `value`. It closes with `stack`."""
    stack.enter_context(bounded_cache())
    file = RasterFile(source.path, crs=source.crs)
    stack.callback(file.close)
    return _RasterSource(RasterValues(file, value, bands), scratch)


def _proxy_note(value: str) -> str:
    return f"The map rests on {value}, and knows only what that shows. Young spots don't show from high up."


class _RasterSource(MapSource):
    """This source averages a band, or an index of a mosaic's bands, over each cell."""

    def __init__(self, raster: RasterValues, scratch: Path) -> None:
        self._raster = raster
        self._scratch = scratch
        super().__init__(
            path=raster.file.path,
            crs=raster.file.grid.crs,
            fields=_FIELDS,
            value=raster.name,
            limits=[_proxy_note(raster.name)],
            picture=raster.picture,
        )

    def read(self, cells: Cells, counting: Counting, progress: ProgressCallback) -> Readings:
        file = self._raster.file
        shapes = cells.layout.frame.to_map(cells.open)
        bounds = shapely.total_bounds(cells.layout.frame.to_map(cells.layout.shapes))
        grid = self._raster.grid_over(tuple(bounds), cells.side_m / _MIN_PIXELS_ACROSS_CELL)
        if grid is None:
            raise NotOnField
        tile_long_strips([file], WINDOW_PX * max(grid.pixel_sides_m()), self._scratch, progress)
        means, known_pct = pixel_means(self._raster, grid, shapes, progress, disjoint=True)
        if not means or not known_pct["value"].any():
            raise NotOnField
        return _area_readings(means["value"], known_pct["value"], cells, counting)


class LayerSource(MapSource):
    """This source averages a field of polygons over each cell, or interpolates one of points."""

    def __init__(self, features: Features, value: str) -> None:
        source = features.source
        table = features.as_table()
        # A Shapefile cuts names to ten characters.
        if not (column := table.find(value, value[:10])):
            raise LayerError(
                f"{source.path} has no field '{value}'. Give `value` one of: {listed(table.columns)}."
            )
        values = np.array(table.numbers(column, -_LARGEST, _LARGEST), float)
        kept = np.isfinite(values) & ~np.isin(values, _NODATA) & ~shapely.is_empty(features.shapes)
        if not kept.any():
            raise LayerError(
                f"The field {column} of {source.path} is empty. Fill it in, or give another `value`."
            )
        self._shapes = features.shapes[kept]
        self._values = values[kept]
        self._flags = np.array(table.columns.get("flags", [""] * len(kept)))[kept]
        if set(shapely.get_dimensions(self._shapes)) not in ({0}, {2}):
            raise LayerError(f"{source.path} has lines or mixed shapes. `value` takes points, or polygons.")
        are_points = not shapely.area(self._shapes).any()
        record = find_record(source.path) if job_of(source.path) else {}
        days = {str(row.get("date") or "")[:10] for row in features.rows} - {""}
        if len(days) > 1 and record:
            raise LayerError(
                f"{source.path} has the dates {listed(sorted(days))}. Give the result of one flight."
            )
        is_dated = len(days) == 1 and re.fullmatch(r"\d{4}-\d\d-\d\d", min(days))
        ortho = record.get("inputs", {}).get("ortho") if record.get("job") == "canopy" else None
        super().__init__(
            path=source.path,
            crs=pyproj.CRS(features.crs),
            day=parse_day(min(days)) if is_dated else None,
            fields=_FIELDS,
            value=column,
            limits=[*([] if are_points else [_proxy_note(column)]), *record.get("limits", [])],
            picture=ortho and {"ortho": ortho, "bands": record["settings"]["bands"]},
        )

    def read(self, cells: Cells, counting: Counting, progress: ProgressCallback) -> Readings:
        progress(Progress(f"Reading {self.value}", 0, 1))
        is_trusted = np.array([not set(flags.split(",")) & set(_UNTRUSTED) for flags in self._flags])
        if shapely.area(self._shapes).any():
            return self._of_polygons(cells.layout.frame.to_metres(self._shapes), is_trusted, cells, counting)
        return _of_points(shapely.centroid(self._shapes[is_trusted]), self._values[is_trusted], cells)

    def _of_polygons(
        self, shapes: np.ndarray, is_trusted: np.ndarray, cells: Cells, counting: Counting
    ) -> Readings:
        polygon, cell = shapely.STRtree(cells.open).query(shapes, "intersects")
        if not len(cell):
            raise NotOnField
        shared_m2 = shapely.area(shapely.intersection(shapes[polygon], cells.open[cell]))

        def total(weights: np.ndarray) -> Numbers:
            return np.bincount(cell, shared_m2 * weights[polygon], len(cells.open)).astype(float)

        open_m2 = shapely.area(cells.open)
        covered_pct = np.nan_to_num(100 * ratio(total(is_trusted), open_m2)).clip(0, 100).round(4)
        means = ratio(total(is_trusted * self._values), total(is_trusted))
        readings = _area_readings(means, covered_pct, cells, counting)
        # A picture's faults are passed on, since ground that has one is never skipped.
        for fault in FAULTS:
            is_faulty = np.array([fault in flags.split(",") for flags in self._flags])
            for index in np.flatnonzero(total(is_faulty) > 0.01 * open_m2):
                if readings.flags[index]:
                    readings.flags[index] = f"{readings.flags[index]},{fault}"
        return readings


def _area_readings(means: Numbers, covered_pct: Numbers, cells: Cells, counting: Counting) -> Readings:
    """Return the readings of cells that are covered this far by a value, which has no interval."""
    flags = [
        flag_list(not_surveyed=not pct, partly_surveyed=0 < round(pct, 3) < counting.min_surveyed_pct)
        for pct in covered_pct
    ]
    known = np.where([flag is None for flag in flags], means, np.nan)
    pattern = Pattern.exact(cells.grid, known) if np.isfinite(known).any() else None
    return Readings({"surveyed_pct": covered_pct}, flags, pattern, value=Interval.exact(means))


def _of_points(points: np.ndarray, values: Numbers, cells: Cells) -> Readings:
    """Return the readings that points give. Those of one cell are averaged."""
    at = cells.at(points)
    if (at < 0).all():
        raise NotOnField
    totals, counts = (np.bincount(at[at >= 0], part, len(cells.open)) for part in (values[at >= 0], None))
    own = ratio(totals.astype(float), counts.astype(float))
    at = np.flatnonzero(counts)
    pattern = Pattern.of_points(cells.grid, at, own[at])
    readings = near_points(cells, at, cells.centres[at], np.full(len(at), ""), "points", np.inf)
    readings = replace(
        readings, pattern=pattern, value=pattern.interval.only(readings.is_known), at_points=own
    )
    return with_left_out_error(readings, (pattern.left_out - own)[at])
