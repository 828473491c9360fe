"""Simulates an adviser's three small fields through three weeks, and keeps them as a farm."""

import csv
import datetime
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.farm.job import FarmSummary, keep_farm
from phenoscout.ground import WGS84, reprojected
from phenoscout.outputs import staged
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.simulation.field import Field
from phenoscout.simulation.photo_flight import CORNER, CRS, PHOTO_PX
from phenoscout.simulation.spot_photos import PIXEL_MM, Pool, as_taken, save_photo, tagged_places
from phenoscout.vector.schema import Layer
from phenoscout.vector.writing import write_layer

DAYS = ("2026-07-14", "2026-07-21", "2026-07-28")
"""A scout counts on each of these days, and a drone flies on the last."""
SPRAYED = "Mill:2026-07-22"
_INCIDENCE_PCT = {"Mill": (2, 8, 9), "Church": (0.5, 1.5, 8), "Heath": (0, 0.2, 0.6)}
_CORNERS_M = {"Mill": (0, 200), "Church": (90, 230), "Heath": (30, 300)}
_SIZE_M = (60, 40)
_PHOTOS_M = np.array([(x, y) for y in (10, 30) for x in (10, 30, 50)])
_COUNTS_M = np.array([(x, y) for y in (12, 30) for x in (6, 18, 30, 42, 54)])
_LAYERS = ("fields.gpkg", "ditch.gpkg", "tramlines.gpkg")
_COUNTS = tuple(f"counts-{day}.csv" for day in DAYS)
_KEPT = ("farm.gpkg", "list.html")
FILES = tuple(f"adviser/{name}" for name in (*_LAYERS, *_COUNTS, *_KEPT))


def run_adviser_demo(demo: Path, *, overwrite: bool, progress: ProgressCallback) -> FarmSummary:
    """Write `FILES` and a card of photos into the demo's folder."""
    folder = demo / "adviser"
    rng = np.random.default_rng(3)
    corners = {name: np.add(CORNER, corner) for name, corner in _CORNERS_M.items()}
    layers = fields, ditch, tramlines = [folder / name for name in _LAYERS]
    counts = [folder / name for name in _COUNTS]
    photos = [folder / f"card/DJI_{number + 1:04}.JPG" for number in range(len(corners) * len(_PHOTOS_M))]
    with staged([*layers, *counts, *photos], overwrite=overwrite) as drafts:
        _write_layers([drafts[path] for path in layers], corners)
        for week, path in enumerate(counts):
            _write_counts(drafts[path], corners, week, rng)
        _write_photos([drafts[path] for path in photos], corners, rng, progress)
    farm, report = (folder / name for name in _KEPT)
    with staged([farm], overwrite=overwrite) as drafts:
        # A farm is only ever added to, so an earlier demo's makes way for an empty one.
        ground: dict[str, Any] = {"fields": fields, "exclude": ditch, "tramlines": tramlines}
        keep_farm(drafts[farm], **ground, exclude_buffer_m=5, rate_l_ha=200, cell_m=3)
    keep_farm(farm, counts=counts[:2], sprayed=SPRAYED, progress=progress)
    last: dict[str, Any] = {"photos": folder / "card", "counts": counts[2], "date": DAYS[2]}
    return keep_farm(farm, **last, report=report, overwrite=overwrite, progress=progress)


def _write_layers(paths: list[Path], corners: dict[str, NDArray[np.float64]]) -> None:
    outlines = [(shapely.box(*corner, *corner + _SIZE_M), {"name": name}) for name, corner in corners.items()]
    write_layer(paths[0], Layer("fields", "Polygon", {"name": "str"}), CRS, outlines)
    ditch = shapely.LineString(corners["Church"] + np.array([(-10, -1), (70, -1)]))
    write_layer(paths[1], Layer("ditch", "LineString", {"name": "str"}), CRS, [(ditch, {"name": "Ditch"})])
    shapes = [shapely.Point(corner + np.array([0, 14])) for corner in corners.values()]
    shapes += [
        shapely.LineString(c + np.array([(0, y), (60, y)])) for c in corners.values() for y in (14, 29)
    ]
    rows = [(shape, {"name": "Tramline" if shape.length else "Entrance"}) for shape in shapes]
    write_layer(paths[2], Layer("tramlines", "Unknown", {"name": "str"}), CRS, rows)


def _write_counts(
    path: Path, corners: dict[str, NDArray[np.float64]], week: int, rng: np.random.Generator
) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["field", "lon", "lat", "date", "leaves", "cercospora", "mildew", "rust"])
        for name, corner in corners.items():
            for place in reprojected(shapely.points(corner + _COUNTS_M), CRS, WGS84):
                diseased = rng.binomial(100, _INCIDENCE_PCT[name][week] / 100)
                table.writerow([name, f"{place.x:.6f}", f"{place.y:.6f}", DAYS[week], 100, diseased, 0, 0])


def _write_photos(
    paths: list[Path],
    corners: dict[str, NDArray[np.float64]],
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> None:
    progress(Progress("Simulating photos", 0, len(paths)))
    pool = Pool(Field(growth=0.8, seed=2), PHOTO_PX + 40)
    places = tagged_places(np.vstack([corner + _PHOTOS_M for corner in corners.values()]), CRS, rng)
    shares = np.repeat([_INCIDENCE_PCT[name][-1] for name in corners], len(_PHOTOS_M))
    start = datetime.datetime.fromisoformat(f"{DAYS[-1]} 09:00")
    for number, (path, place, pct) in enumerate(zip(paths, places, shares, strict=True), 1):
        save_photo(
            path, as_taken(pool.scene(pct, PHOTO_PX, rng), None, rng), place, number, PIXEL_MM, 0, start
        )
        progress(Progress("Simulating photos", number, len(paths)))
