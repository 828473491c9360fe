"""Spot photos of 20 ha beside a full survey: `python -m benchmarks.photo_speed WORK`. Needs Linux.

Both show a simulated closed canopy. The 500 photos of 20 megapixels are links to a few files, each with its
place in a table. The survey is timed on a twentieth of a hectare, and scaled up.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

import geopandas
import numpy as np
import shapely

import phenoscout
from benchmarks.canopy import closed_canopy, virtual
from benchmarks.memory import watch_phenoscout
from benchmarks.release import COMMIT, released_python
from phenoscout.simulation.field import Field
from phenoscout.simulation.photo_flight import CORNER, CRS
from phenoscout.simulation.spot_photos import PIXEL_MM, Farm, Pool, as_taken, save_photo

FIELD = shapely.box(*CORNER, CORNER[0] + 500, CORNER[1] + 400)
LEVELS_PCT = (1, 3, 10, 30, 60)
COLUMNS = 5280
ROWS = 3956
POOL_PX = 1600
SURVEYED_HA = 0.05


def write_photos(work: Path) -> list[Path]:
    """Return a photo of each level of disease, whose middle is the pool's square, mirrored outwards."""
    paths = [work / f"level-{pct}.jpg" for pct in LEVELS_PCT]
    if not paths[-1].exists():
        pool = Pool(Field(growth=1), POOL_PX)
        rng = np.random.default_rng(0)
        rims = [((side - POOL_PX) // 2,) * 2 for side in (ROWS, COLUMNS)]
        for path, pct in zip(paths, LEVELS_PCT, strict=True):
            pixels = np.pad(as_taken(pool.scene(pct, POOL_PX, rng), None, rng), [*rims, (0, 0)], "symmetric")
            save_photo(path, pixels, shapely.Point(9.9, 51.5), 0, PIXEL_MM)
    return paths


def write_flight(work: Path, count: int) -> list:
    """Lay out so many photos over the field, and return the arguments that give them to `photos`."""
    farm = Farm(width_m=500, length_m=400, foci=6, focus_radius_m=35, peak_pct=60, seed=1)
    places = farm.photo_places_m(CRS, CORNER, 20)[:count]
    levels = np.abs(np.log(farm.incidence_pct(places)[:, None] / LEVELS_PCT)).argmin(axis=1)
    sources = write_photos(work)
    folder = work / "flight"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    names = [f"{number}.jpg" for number in range(count)]
    for name, level in zip(names, levels, strict=True):
        os.link(sources[level], folder / name)
    geopandas.GeoDataFrame({"picture": names}, geometry=shapely.points(places + CORNER), crs=CRS).to_file(
        work / "places.gpkg"
    )
    return [folder, "--places", work / "places.gpkg"]


def time_photos(work: Path, count: int, python: object = sys.executable) -> tuple[float, float]:
    """Return the seconds to the spray map, and the leaves that `photos` measures in a second."""
    geopandas.GeoSeries([FIELD], crs=CRS).to_file(work / "field.gpkg")
    output, spray_map = work / "photos.gpkg", work / "spray.gpkg"
    for path in (output, spray_map):
        path.unlink(missing_ok=True)  # Release 0.2 would refuse to replace today's files.
    seconds, peaks = watch_phenoscout("photos", *write_flight(work, count), "-o", output, python=python)
    options = ("--field", work / "field.gpkg", "--cell", 6, "--rate", 200, "-o", spray_map)
    spraying, (spray_mb, *_) = watch_phenoscout("spray", output, *options, python=python)
    photos = phenoscout.read_layer(output)
    leaves = int(photos.n_leaves.sum())
    print(
        f"{count} photos, {photos['flags'].isna().sum()} readable, at least {photos.n_leaves.min():.0f} "
        f"leaves and {leaves:,} in all: {seconds:.0f} s, peaks {[round(mb) for mb in peaks]} MB, "
        f"{output.stat().st_size / 1e6:.0f} "
        f"MB written; spray {spraying:.0f} s, {spray_mb:.0f} MB",
        flush=True,
    )
    return seconds + spraying, leaves / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    mosaic = virtual(closed_canopy(work) / "rgb.tif", work / "rgb.vrt", 100 * SURVEYED_HA**0.5)
    seconds, _ = watch_phenoscout("leaves", mosaic, "-o", work / "survey.gpkg")
    survey_s = seconds * FIELD.area / 1e4 / SURVEYED_HA
    print(
        f"A survey of {SURVEYED_HA} ha: {seconds:.0f} s, which is {survey_s / 3600:.1f} hours for the field"
    )
    time_photos(work, 50)
    seconds, rate = time_photos(work, 500)
    print(f"The photos are {survey_s / seconds:.0f} times as fast. At {COMMIT}:")
    _, released_rate = time_photos(work, 500, released_python(work))
    print(f"{rate:.0f} leaves a second are {rate / released_rate:.2f} times its {released_rate:.0f}")


if __name__ == "__main__":
    main()
