"""One field of each kind, from JPEGs through `photos` and `spray`: `python -m benchmarks.spot_photos WORK`.

The photos of the last field are put together from the real leaves of `spots/test`.
"""

import argparse
import warnings
from pathlib import Path

import cv2
import geopandas
import numpy as np
import pandas
import shapely

import phenoscout
from evaluation import laid_out
from evaluation.decisions import made_up, score, summed_up
from evaluation.made_up_fields import CELL_M, KINDS, SMALL_M, Field
from phenoscout.simulation import field as canopies
from phenoscout.simulation import spot_photos
from phenoscout.simulation.photo_flight import CORNER, CRS, PHOTO_PX

FIELD = shapely.box(*CORNER, *np.add(CORNER, SMALL_M))
_REAL = "foci, of real leaves"
_REAL_LEAVES_A_SIDE = 11
_REAL_PITCH_PX = 150


def simulated_camera():
    """Return a function that photographs a simulated closed canopy with a given incidence."""
    pool = spot_photos.Pool(canopies.Field(growth=0.8, seed=1), PHOTO_PX + 400)
    return lambda pct, rng: spot_photos.as_taken(pool.scene(pct, PHOTO_PX, rng), None, rng)


def real_camera():
    """The same for a grid of real leaves on real soil."""
    layout = laid_out.lay_out("test")
    step = layout.picture.shape[1] // int(np.ceil(np.sqrt(len(layout.kinds))))
    side_px = round(step * laid_out.FINE_MM / spot_photos.PIXEL_MM)
    inner = slice((side_px - _REAL_PITCH_PX - 10) // 2, (side_px + _REAL_PITCH_PX + 10) // 2)
    tiles = []
    for number in range(len(layout.kinds)):
        top, left = (step * index for index in divmod(number, layout.picture.shape[1] // step))
        tile = layout.picture[top : top + step, left : left + step]
        tiles.append(cv2.resize(tile, (side_px, side_px), interpolation=cv2.INTER_AREA)[inner, inner])
    tiles = np.array(tiles)
    is_sick = np.isin(layout.kinds, laid_out.SICK)
    shape = (_REAL_LEAVES_A_SIDE, _REAL_LEAVES_A_SIDE)

    def photograph(pct, rng):
        sick, healthy = (rng.choice(np.flatnonzero(kind), shape) for kind in (is_sick, ~is_sick))
        return np.vstack(
            [np.hstack(row) for row in tiles[np.where(rng.random(shape) < pct / 100, sick, healthy)]]
        )

    return photograph


def flown(folder: Path, field: Field, camera) -> Path:
    """Fly the field with a photo every 20 m, unless the folder has the photos already."""
    rng = np.random.default_rng(0)
    places_m, _ = field.points(20)
    paths = [folder / f"{number:04}.jpg" for number in range(len(places_m))]
    if not paths[-1].exists():
        tags = spot_photos.tagged_places(places_m + CORNER, CRS, rng)
        folder.mkdir(parents=True, exist_ok=True)
        for number, (place, share) in enumerate(zip(tags, field.truth(places_m), strict=True)):
            pixel_mm = spot_photos.PIXEL_MM * (1 + spot_photos.HEIGHT_ERROR * rng.uniform(-1, 1))
            spot_photos.save_photo(paths[number], camera(100 * share, rng), place, number, pixel_mm)
    return folder


def mapped(photos: Path, field: Field):
    """Yield the figures of the first map, and then of that with a simulated scout's round."""
    output = photos.with_name("map.gpkg")
    outline = geopandas.GeoSeries([FIELD], crs=CRS)
    output.unlink(missing_ok=True)
    summary = phenoscout.prescribe_spray(photos, output, field=outline, cell_m=CELL_M, rate_l_ha=200)
    for counted in (False, True):
        cells = phenoscout.read_layer(output).query("area_m2 > 1")
        true_pct = 100 * field.truth(cells.centroid.get_coordinates().to_numpy() - CORNER)
        figures = score(true_pct, cells.rate_l_ha > 0, cells.di_low_pct, cells.di_high_pct, summary.verdict)
        yield summed_up([figures]) | {"true": true_pct.mean(), "verdict": str(summary.verdict)}
        if not counted:
            found = np.random.default_rng(0).binomial(100, true_pct / 100)
            counts = cells[["lon", "lat"]].assign(leaves=100, cercospora=found)[cells.to_count]
            summary = phenoscout.prescribe_spray(output, output, calibrate=counts, overwrite=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
    cameras = dict.fromkeys(KINDS, simulated_camera()) | {_REAL: real_camera()}
    rows = {}
    for number, (name, camera) in enumerate(cameras.items()):
        field = made_up(name.partition(",")[0], "survey", seed=4, number=0)
        folder = flown(work / f"flight-{number}", field, camera)
        photos = phenoscout.measure_photos(folder, folder.with_suffix(".gpkg"), overwrite=True).output
        rows[name, "no counts"], rows[name, "the round"] = mapped(photos, field)
    print(
        pandas.DataFrame(rows).T.infer_objects().drop(columns=["wait", "count"]).round(1).to_string(na_rep="")
    )


if __name__ == "__main__":
    main()
