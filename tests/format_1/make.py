"""Write every kind of GeoPackage with an earlier release, and pack them for test_upgrade.py.

Run it with that release installed: `python make.py FOLDER`. The archives are never made again.
The field is six plots of 25 round leaves. Plot n has 4 n diseased leaves on the second date, and half as
many on the first. On the third, plot 6 is bare.
"""

import datetime
import shutil
import sys
import warnings
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from scipy import ndimage

import phenoscout
from phenoscout.models.protocols import Sighting
from phenoscout.raster.composite import Composite
from phenoscout.simulation.paddy import paddy_frames

CRS = "EPSG:32632"
WEST, NORTH = 563_000, 5_710_000
DAYS = ["2026-07-10", "2026-07-20", "2026-07-30"]


def classes(pixels):
    red, green, blue = pixels
    kinds = phenoscout.PixelClass
    return np.select([blue > 0.524 * (red + green), red > green], [kinds.SOIL, kinds.DISEASED], kinds.HEALTHY)


class Detector:
    card = phenoscout.Card("colours", "leaves", "rule", ("red", "green", "blue"), Composite(), 2.5)
    fingerprint = "colours"

    def detect(self, patch, confidence):
        labels, count = ndimage.label((classes(patch.pixels) != phenoscout.PixelClass.SOIL) & patch.valid)
        return Sighting(labels, np.full(count, 0.9, np.float32))


class Classifier:
    card = phenoscout.Card("colours", "pixels", "rule", ("red", "green", "blue"), Composite(), 2.5)
    fingerprint = "colours"

    def context(self, box):
        return box

    def classify(self, patch):
        return classes(patch.pixels).astype(np.uint8)


MODELS = {"leaf_model": Detector(), "pixel_model": Classifier()}


def picture(diseased):
    """Plots lie side by side, each with this many diseased leaves, or bare for None."""
    pixels = np.full((200, 200 * len(diseased), 3), (110, 110, 200), np.uint8)
    for plot, count in enumerate(diseased):
        for leaf in range(0 if count is None else 25):
            centre = 200 * plot + 20 + 40 * (leaf % 5), 20 + 40 * (leaf // 5)
            cv2.circle(pixels, centre, 15, (20, 180, 20), -1)
            cv2.circle(pixels, centre, 4, (180, 20, 20) if leaf < count else (20, 180, 20), -1)
    return pixels


def write_layer(path, boxes, **columns):
    shapes = [shapely.box(WEST + left, NORTH - 0.5, WEST + right, NORTH) for left, right in boxes]
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=CRS).to_file(path)
    return path


def trial(folder):
    plots = write_layer(
        folder / "layout.geojson",
        [(n / 2, n / 2 + 0.5) for n in range(6)],
        plot=range(1, 7),
        variety=list("ABCABC"),
        block=[1, 1, 1, 2, 2, 2],
    )
    counts = [[2, 4, 6, 8, 10, 12], [4, 8, 12, 16, 20, 24], [6, 12, 18, 20, 24, None]]
    for day, diseased in zip(DAYS, counts, strict=True):
        size = {"width": 1200, "height": 200, "count": 3, "dtype": "uint8", "compress": "deflate"}
        transform = Affine(0.0025, 0, WEST, 0, -0.0025, NORTH)
        with rasterio.open(folder / f"{day}.tif", "w", crs=CRS, transform=transform, **size) as file:
            file.write(picture(diseased).transpose(2, 0, 1))
        leaves = phenoscout.measure_leaves(file.name, folder / f"leaves-{day}.gpkg", date=day, **MODELS)
        phenoscout.summarise_plots(
            leaves.output, folder / f"plots-{day}.gpkg", plots=plots, id_field="plot", min_leaves=5
        )
    ortho = folder / f"{DAYS[1]}.tif"
    phenoscout.follow_season(sorted(folder.glob("plots-*.gpkg")), folder / "season.gpkg", trait="di_pct")
    phenoscout.measure_leaves(ortho, folder / "sample.gpkg", date=DAYS[1], sample=10, plots=plots, **MODELS)
    phenoscout.measure_canopy(ortho, folder / "canopy.gpkg", plots=plots, id_field="plot", date=DAYS[1])
    phenoscout.draft_labels(ortho, folder / "draft.gpkg", tiles=1, tile_px=128, **MODELS)


def spraying(folder):
    field = write_layer(folder / "field.geojson", [(0, 3)])
    phenoscout.lay_out_grid(folder / "grid.gpkg", field=field, cell_m=0.5)
    options = {"field": field, "cell_m": 0.5, "rate_l_ha": 200, "min_leaves": 5}
    options |= {"exclude": write_layer(folder / "pond.geojson", [(2.5, 3)]), "threshold": 40}
    phenoscout.prescribe_spray(folder / f"leaves-{DAYS[1]}.gpkg", folder / "spray.gpkg", **options)


def rice(folder):
    (folder / "north").mkdir()
    for time, image in paddy_frames(datetime.date(2026, 8, 1), 17, datetime.date(2026, 8, 8), 5):
        if time.hour == 11:
            image.save(folder / f"north/{time:%Y%m%d%H%M}.jpg")
    phenoscout.estimate_heading(folder / "north", folder / "heading.gpkg")


def new_in_0_2(folder):
    from phenoscout.simulation.spot_photos import save_photo

    (folder / "card").mkdir()
    for number in range(3):
        place = geopandas.GeoSeries.from_xy([WEST + 10 + 20 * number], [NORTH - 10], crs=CRS).to_crs(4326)[0]
        save_photo(
            folder / f"card/{number}.jpg", np.tile(picture([8 * number]), (2, 2, 1)), place, number, 2.5
        )
    phenoscout.measure_photos(folder / "card", folder / "photos.gpkg", sample=20, **MODELS)
    phenoscout.plan_flight(
        folder / "plan.gpkg", field=shapely.box(WEST, NORTH - 20, WEST + 60, NORTH), field_crs=CRS,
        focal_length_mm=162, image_width_px=4000,
    )  # fmt: skip
    phenoscout.review_leaves(folder / f"leaves-{DAYS[1]}.gpkg", folder / "review.gpkg", size=20)
    phenoscout.rank_varieties(
        folder / f"plots-{DAYS[1]}.gpkg", folder / "rank.gpkg", trait="di_pct", best="low"
    )
    phenoscout.deliver_map(folder / "spray.gpkg", round=folder / "round")
    phenoscout.sort_windows(folder / "north", folder / "windows", size=10)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    top = Path(sys.argv[1])
    top.mkdir(parents=True)
    for part in (trial, spraying, rice, *[new_in_0_2] * hasattr(phenoscout, "measure_photos")):
        part(top)
    phenoscout.simulate_field(top / "simulated", width_m=0.5, length_m=0.5)
    shutil.rmtree(top / "north")
    for path in [*top.glob("simulated/*.tif"), *top.glob("*.cache"), *top.glob("round/*.pdf")]:
        path.unlink()
    shutil.make_archive(f"release-{phenoscout.__version__[:3]}", "xztar", top)
