"""Writes a simulated flight of spot photos, and the truth about its field."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyproj
import shapely

from phenoscout.outputs import staged
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.simulation.camera import Camera
from phenoscout.simulation.field import Field
from phenoscout.simulation.spot_photos import (
    HEIGHT_ERROR,
    PIXEL_MM,
    Farm,
    Pool,
    as_taken,
    save_photo,
    tagged_places,
)
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import OUTLINE_STYLE, graduated_style

CRS = pyproj.CRS("EPSG:32632")
CORNER = (564_100.0, 5_710_000.0)
"""This is the field's south-west corner on the map."""
PHOTO_PX = 1200
_LARGEST_POOL_PX = 2200
_FIELD = Layer("field", "Polygon", {"area_m2": "float"}, OUTLINE_STYLE)
_TRUE_PHOTOS = Layer(
    "photos",
    "Point",
    {"picture": "str", "di_pct": "float"},
    graduated_style("di_pct", (5, 15, 30, 45), points=True),
)


def write_photo_flight(
    folder: Path,
    farm: Farm,
    canopy: Field,
    spacing_m: float,
    camera: Camera | None,
    *,
    overwrite: bool,
    progress: ProgressCallback,
) -> None:
    """Write `photos/`, and `truth.gpkg` with the `field` and each photo's true place and incidence."""
    places_m = farm.photo_places_m(CRS, CORNER, spacing_m)
    true_pct = farm.incidence_pct(places_m)
    paths = [folder / "photos" / f"DJI_{number:04}.JPG" for number in range(1, len(places_m) + 1)]
    truth = folder / "truth.gpkg"
    rng = np.random.default_rng([farm.seed, 7])
    with staged([truth, *paths], overwrite=overwrite) as drafts:
        progress(Progress("Simulating photos", 0, len(paths)))
        pool = Pool(canopy, min(PHOTO_PX + 2 * len(paths), _LARGEST_POOL_PX))
        tags = tagged_places(places_m + CORNER, CRS, rng)
        for number, (path, place, pct) in enumerate(zip(paths, tags, true_pct, strict=True), 1):
            pixels = as_taken(pool.scene(pct, PHOTO_PX, rng), camera, rng)
            save_photo(
                drafts[path], pixels, place, number, PIXEL_MM * (1 + rng.uniform(-HEIGHT_ERROR, HEIGHT_ERROR))
            )
            progress(Progress("Simulating photos", number, len(paths)))
        package = GeoPackage(drafts[truth], CRS, [_FIELD, _TRUE_PHOTOS])
        outline = shapely.box(*CORNER, CORNER[0] + farm.width_m, CORNER[1] + farm.length_m)
        package.append(_FIELD, [(outline, {"area_m2": outline.area})])
        values = [{"picture": path.name, "di_pct": pct} for path, pct in zip(paths, true_pct, strict=True)]
        package.append(_TRUE_PHOTOS, zip(shapely.points(places_m + CORNER), values, strict=True))
        foci = (farm.centres_and_radii_m + np.array([*CORNER, 0])).tolist()
        package.record(
            "simulate", {"settings": asdict(canopy) | asdict(farm) | {"spacing_m": spacing_m}, "foci": foci}
        )
