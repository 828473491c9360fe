"""Each plot is cut out of each date's mosaic, so that a reader can see what a number stands for."""

import datetime
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj
import shapely

from phenoscout.crops.canopy_loss import LOST
from phenoscout.errors import GeoreferenceError, PhenoscoutError
from phenoscout.ground import Frame
from phenoscout.pages import embedded_photo
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.flight import Flight
from phenoscout.raster.mosaic import Mosaic
from phenoscout.raster.overview import read_overview
from phenoscout.season.results import Season
from phenoscout.vector.records import find_described

MAX_PICTURES = 1500
_SIDE_PX = 200
_MARGIN = 0.1
"""This share of a plot's width is shown around it."""
_OUTLINE = (255, 255, 255)


@dataclass(frozen=True)
class Gallery:
    """A gallery has a row for each plot that is shown: its row of `season`, and its pictures by day.

    `missing` says why some dates have no pictures.
    """

    rows: list[tuple[dict[str, Any], dict[datetime.date, str]]]
    missing: list[str]


def plot_gallery(season: Season, progress: ProgressCallback) -> Gallery:
    """Cut out as many plots as `MAX_PICTURES` allows, with the outliers first."""
    flights = season.flights
    keys = list(flights.plots)
    chosen = _outliers_first(season)[: MAX_PICTURES // len(season.days)]
    pictures: dict[str, dict[datetime.date, str]] = {keys[number]: {} for number in chosen}
    missing = []
    for done, (path, record) in enumerate(flights.records.items()):
        wanted = [
            (key, day)
            for key in pictures
            for day, source in flights.plots[key].sources.items()
            if source == path
        ]
        shapes = [flights.plots[key].shape for key, _ in wanted]
        if not shapes:
            continue
        try:
            with ExitStack() as stack:
                mosaic = _flight_of(path, record).open(stack).mosaic
                whole = shapely.box(*shapely.total_bounds(shapes))
                white = read_overview(mosaic, whole, flights.crs).white
                for (key, day), shape in zip(wanted, shapes, strict=True):
                    progress(Progress("Cutting out the plots", done, len(flights.records)))
                    if picture := _cut_out(mosaic, shape, flights.crs, white):
                        pictures[key][day] = picture
        except PhenoscoutError as error:
            missing.append(f"{path.name} has no pictures. {error}")
    rows = [(season.curves[number], pictures[keys[number]]) for number in chosen]
    return Gallery([row for row in rows if row[1]], missing)


def _outliers_first(season: Season) -> list[int]:
    """Order the plots by their residuals, or with no model by how far their areas are from the median.

    Plots that lost their canopy come before all, unless most did.
    """
    curves = season.curves
    is_lost = np.array([LOST in (curve["flags"] or "") for curve in curves])
    field = "standardised_residual" if season.analysis else "audpc"
    values = np.array([curve[field] for curve in curves], float)
    middle = np.nanmedian(values) if field == "audpc" and np.isfinite(values).any() else 0
    distances = np.nan_to_num(np.abs(values - middle))
    return list(np.lexsort((-distances, ~is_lost & (is_lost.mean() < 0.5))))


def _flight_of(path: Path, record: dict[str, Any]) -> Flight:
    """Return the mosaic that a result for plots was measured on."""
    picture: dict[str, Any] | None
    if record["job"] == "canopy":
        picture = {
            "ortho": record["inputs"]["ortho"],
            "bands": record["settings"]["bands"],
            "encoding": record["method"]["values"],
            "crs": record["settings"].get("crs"),
        }
    else:
        path = find_described(record["inputs"]["leaves"], path)
        picture = record["models"] and LeafFile(path).picture
    if not picture:
        raise PhenoscoutError("Its leaves name no mosaic.")
    return Flight.recorded(picture, [find_described(file, path) for file in picture["ortho"]])


def _cut_out(mosaic: Mosaic, shape: shapely.Geometry, crs: pyproj.CRS, white: float) -> str | None:
    """Return a plot's picture with its long side across, or None if the mosaic doesn't show it."""
    frame = Frame(crs, shape)
    outline = frame.to_metres(shape)
    corners = shapely.get_coordinates(shapely.oriented_envelope(outline))
    short, long = sorted(np.diff(corners[:3], axis=0), key=lambda side: float(np.hypot(*side)))
    right = long / np.hypot(*long) * (1 if long @ [1, 0.01] > 0 else -1)
    size_m = np.array([np.hypot(*long), np.hypot(*short)]) + 2 * _MARGIN * np.hypot(*short)
    steps = np.column_stack([right, [right[1], -right[0]]]) * size_m[0] / _SIDE_PX
    size_px = np.ceil(size_m * _SIDE_PX / size_m[0])
    origin = corners[:4].mean(axis=0) - steps @ size_px / 2
    around = shapely.Polygon(origin + (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size_px) @ steps.T)
    try:
        picture = read_overview(mosaic, frame.to_map(around), crs, side_px=3 * _SIDE_PX, white=white)
    except GeoreferenceError:
        return None
    rows, columns, _ = picture.pixels.shape
    start, east, south = shapely.get_coordinates(frame.to_metres(picture.corners))
    theirs = np.column_stack([(east - start) / columns, (south - start) / rows])
    # It is turned at three times its size, and then averaged down. OpenCV counts from pixel centres.
    placing = np.linalg.solve(steps / 3, np.column_stack([theirs, start + theirs.sum(axis=1) / 2 - origin]))
    placing[:, 2] -= 0.5
    width, height = map(int, size_px)
    turned = cv2.warpAffine(picture.pixels[..., :3], placing, (3 * width, 3 * height))
    rings = shapely.get_rings(shapely.get_parts(outline))
    lines = [np.linalg.solve(steps / 3, (shapely.get_coordinates(ring) - origin).T).T for ring in rings]
    cv2.polylines(turned, [line.round().astype(np.int32) for line in lines], True, _OUTLINE, 3)
    return embedded_photo(np.asarray(cv2.resize(turned, (width, height), interpolation=cv2.INTER_AREA)))
