"""Thirty fields of 25 photos, week after week: `python -m benchmarks.farm WORK [--qgis]`. Needs Linux.

Each field has 6 ha, and its simulated photos 1.4 megapixels. Larger photos take longer in both commands, and
would flatter the farm. Weeks 2 to 11 have three photos of each field, whose rows in the farm are then made
up to 25. With --qgis, real QGIS goes through one week instead, and its clicks are counted.
"""

import argparse
import datetime
import shutil
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely

import phenoscout
from benchmarks.memory import watch_phenoscout
from evaluation.qgis_installs import PREFIXES, Qgis
from phenoscout.ground import WGS84, reprojected
from phenoscout.simulation.field import Field
from phenoscout.simulation.photo_flight import CORNER, CRS, PHOTO_PX
from phenoscout.simulation.spot_photos import PIXEL_MM, Pool, as_taken, save_photo
from tools import build_plugin

SIDE_M = 245
CORNERS = np.array([(400 * (n % 6), 350 * (n // 6)) for n in range(30)]) + CORNER
STEPS = (np.indices((5, 5)).reshape(2, -1).T + 0.5) * SIDE_M / 5
LEVELS_PCT = (0, 0.5, 2, 12, 30)
FIRST = datetime.datetime(2026, 7, 7, 8)


def start(path: Path, fields: int) -> Path:
    shapes = [shapely.box(*corner, *corner + SIDE_M) for corner in CORNERS[:fields]]
    layer = geopandas.GeoDataFrame(
        {"name": [f"Field {n + 1}" for n in range(fields)]}, geometry=shapes, crs=CRS
    )
    return phenoscout.keep_farm(path, fields=layer, rate_l_ha=200).output


def write_card(folder: Path, pool: Pool, week: int, fields: int, each: int) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    day = FIRST + datetime.timedelta(7 * week)
    pictures = [[as_taken(pool.scene(pct, PHOTO_PX, rng), None, rng) for _ in range(5)] for pct in LEVELS_PCT]
    for field, corner in enumerate(CORNERS[:fields]):
        places = reprojected(shapely.points(corner + STEPS[:: 25 // each][:each]), CRS, WGS84)
        for number, place in enumerate(places, 25 * field):
            save_photo(
                folder / f"{number}.jpg", pictures[field % 5][number % 5], place, number, PIXEL_MM, 0, day
            )
    return folder


def timed(label: str, *arguments: object) -> float:
    seconds, peaks = watch_phenoscout(*arguments)
    print(f"{label}: {seconds:.0f} s, peaks {[round(mb) for mb in peaks]} MB", flush=True)
    return seconds


def in_qgis(work: Path, pool: Pool) -> None:
    week = work / "week"
    write_card(week / "card", pool, 0, 30, 25)
    start(week / "farm.gpkg", 30)
    rng = np.random.default_rng(0)
    rows = [
        (*place.coords[0], FIRST.date(), 100, rng.binomial(100, LEVELS_PCT[field % 5] / 100))
        for field, corner in enumerate(CORNERS)
        for place in reprojected(shapely.points(corner + STEPS[::6]), CRS, WGS84)
    ]
    pandas.DataFrame(rows, columns=["lon", "lat", "date", "leaves", "cercospora"]).to_csv(week / "counts.csv")
    qgis = Qgis(PREFIXES["conda"], work / "qgis").install(build_plugin.build(work, {}))
    setting = {
        "PHENOSCOUT_PYTHON": "",
        "PHENOSCOUT_TEST_PYTHON": sys.executable,
        "PHENOSCOUT_TEST_DEMO": work,
    }
    notes = qgis.desktop(work, **setting, PHENOSCOUT_TEST_ONLY_THE_WEEK=1, PHENOSCOUT_TEST_WAIT_S=900)
    print(notes["errors"] or notes["week"], f"\nThe screenshots are in {work}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument("--qgis", action="store_true")
    options = parser.parse_args()
    (work := options.work.absolute()).mkdir(parents=True)
    pool = Pool(Field(growth=0.8), PHOTO_PX + 200)
    if options.qgis:
        return in_qgis(work, pool)
    card = write_card(work / "card", pool, 0, 3, 25)
    timed("3 fields", "farm", start(work / "small.gpkg", 3), "--photos", card)
    card = write_card(card, pool, 0, 30, 25)
    alone = timed("photos alone", "photos", card, "-o", work / "photos.gpkg")
    first = timed("Week 1", "farm", farm := start(work / "farm.gpkg", 30), "--photos", card)
    for week in range(1, 11):
        phenoscout.keep_farm(farm, photos=write_card(card, pool, week, 30, 3), sample=20)
    photos = phenoscout.read_layer(farm, "photos")
    later = photos[photos["date"] > FIRST]
    photos = pandas.concat([photos, later.sample(30 * 22 * 10, replace=True, random_state=0)])
    photos.to_file(farm, layer="photos")
    twelfth = timed("Week 12", "farm", farm, "--photos", write_card(card, pool, 11, 30, 25))
    print(f"The farm takes {first / alone:.2f} times as long as photos alone.")
    print(f"Week 12 takes {twelfth / first:.2f} times as long as week 1.")


if __name__ == "__main__":
    main()
