"""Reads dated orthomosaics as one series of pictures for each plot."""

import datetime
import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from phenoscout.cameras.pictures import resized
from phenoscout.cameras.times import time_in_name
from phenoscout.days import parse_day
from phenoscout.errors import LayerError, PictureQualityWarning, SettingError, warn
from phenoscout.heading.series import Frame, Series
from phenoscout.heading.stations import Stations
from phenoscout.heading.windows import ScaledPicture
from phenoscout.outputs import file_key
from phenoscout.raster.composite import Composite
from phenoscout.raster.file import bounded_cache
from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.raster.view import View

_COLOURS = ("red", "green", "blue")
_LARGEST_PLOT_PX = 25_000_000
_MIN_COVERED = 0.8
"""A mosaic must show this share of a plot for the plot to be counted."""
_COARSEST_MM = 15
"""Pixels larger than this are too coarse to show a panicle."""


def read_mosaics(
    stack: ExitStack,
    paths: Sequence[Path],
    dates: str | Sequence[str] | None,
    stations: Stations,
    bands: str | Sequence[str] | None,
    resolution_mm: float,
) -> tuple[list[Series], float]:
    """Return a series for each plot, and the pixel size to which the mosaics are resampled.

    That is `resolution_mm`, or if that is 0 the earliest mosaic's.
    """
    if stations.features is None or not shapely.area(stations.features.shapes).all():
        raise LayerError("Mosaics need a layer of plots, each a polygon. Give it with `cameras`.")
    stack.enter_context(bounded_cache())
    all_series = [Series(station.name) for station in stations.by_key.values()]
    for time, path in sorted(zip(_times(paths, dates), paths, strict=True)):
        rasters = Flight(ortho=path, bands=bands).open(stack)
        mosaic = rasters.mosaic
        own_mm = rasters.pixel_mm
        mosaic.require(_COLOURS)
        if own_mm > _COARSEST_MM:
            warn(
                f"{path} has pixels of {own_mm:.0f} mm, too coarse to show a panicle.", PictureQualityWarning
            )
        resolution_mm = resolution_mm or own_mm
        grid = rasters.grid.resampled(resolution_mm)
        view = View(mosaic, grid, _COLOURS, Composite())
        shapes = stations.features.to_crs(grid.crs, str(path))
        if not shapely.intersects(shapes.shapes, grid.footprint(grid.box)).any():
            raise shapes.source.misplaced(str(path))
        for series, shape in zip(all_series, shapes.shapes, strict=True):
            left, top, right, bottom = shapely.transform(
                shape, lambda xy, grid=grid: np.column_stack(~grid.transform @ xy.T)
            ).bounds
            box = Box(round(top), round(left), round(bottom), round(right))
            if box.shape[0] * box.shape[1] > _LARGEST_PLOT_PX:
                raise LayerError(
                    f"Plot {series.name} spans over {_LARGEST_PLOT_PX // 10**6} megapixels. Draw a part of "
                    "it."
                )
            key = f"{file_key(path)} {hashlib.sha256(shape.wkb).hexdigest()} {resolution_mm} {mosaic.roles}"
            frame = Frame(path.name, time, key=key, read=partial(_shot, view, box, shape))
            frame.skipped = None if box.overlap(grid.box) else "not_covered"
            frame.rescaled = abs(own_mm / resolution_mm - 1) > 0.05
            series.frames.append(frame)
    return all_series, resolution_mm


def _times(paths: Sequence[Path], dates: str | Sequence[str] | None) -> list[datetime.datetime]:
    """Return each mosaic's time, from `dates` or else from its name or its folder's."""
    if dates:
        texts = dates.split(",") if isinstance(dates, str) else dates
        days = [day for text in texts if (day := parse_day(str(text).strip(), "`dates`"))]
        if len(days) != len(paths):
            raise SettingError(f"`dates` has {len(days)} days for {len(paths)} mosaics. Give one for each.")
        return [datetime.datetime.combine(day, datetime.time(12)) for day in days]
    times = []
    for path in paths:
        found = time_in_name(f"{path.absolute().parent.name}/{path.name}")
        if not found:
            raise SettingError(f"{path} has no date such as 2026-08-22 in its name. Give them with `dates`.")
        times.append(found[0])
    return times


def _shot(view: View, box: Box, shape: shapely.Geometry, scale: float) -> ScaledPicture:
    """Read a plot from a mosaic at `scale`. Its mask is empty if too little of the plot is shown."""
    patch = view.patch(box)
    plot = rasterise_mask(shape, box.shape, view.grid.transform_of(box))
    inside = plot & patch.valid
    if inside.sum() < _MIN_COVERED * plot.sum():
        inside[:] = False
    rows, columns = (max(round(side * scale), 1) for side in box.shape)
    pixels = (255 * patch.pixels.clip(0, 1)).round().astype(np.uint8).transpose(1, 2, 0)
    shown = resized(255 * inside.astype(np.uint8), columns, rows) > 127
    return ScaledPicture(resized(pixels, columns, rows), box.shape, shown)
