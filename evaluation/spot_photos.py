"""A result of `photos` is made up from counts alone."""

import numpy as np
import pyogrio
import shapely

from phenoscout.leaves.photo_layers import PHOTO_LEAVES, PHOTO_SURVEYED, PHOTOS
from phenoscout.vector.geopackage import GeoPackage


def write_photo_file(path, crs, places, leaves, diseased, **columns):
    """Write what `photos` would for photos at these places, with so many leaves and diseased ones."""
    package = GeoPackage(path, crs, [PHOTOS, PHOTO_LEAVES, PHOTO_SURVEYED])
    numbers = np.arange(len(places)) + 1
    columns = {
        "photo_id": numbers,
        "site": numbers,
        "n_leaves": leaves,
        "area_m2": np.ones(len(places)),
    } | columns
    rows = [
        dict.fromkeys(PHOTOS.fields) | dict(zip(columns, values, strict=True))
        for values in zip(*columns.values(), strict=True)
    ]
    package.append(PHOTOS, zip(shapely.points(places), rows, strict=True))
    photo = np.repeat(np.arange(len(places)), leaves)
    lesions = np.concatenate([np.arange(n) < k for n, k in zip(leaves, diseased, strict=True)]).astype(int)
    values = {
        "leaf_id": np.arange(len(photo)),
        "photo_id": photo + 1,
        "lesions": lesions,
        "ds_cover_pct": 1.0 * lesions,
    }
    values |= dict.fromkeys(("area_cm2", "plan_area_cm2"), np.full(len(photo), 100.0))
    shapes = shapely.multipolygons(shapely.box(*places.T, *(places + 0.1).T)[:, None])[photo]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), list(values.values()), list(values), layer="leaves", crs=crs.to_wkt(),
        geometry_type="MultiPolygon", append=True,
    )  # fmt: skip
    settings = {"sample": 100, "resolution_mm": 2.5, "confidence": 0.5, "min_lesion_mm2": 3}
    settings |= {"lesion_resolution_mm": 2.5, "scales_chosen": False}
    package.record("photos", {"date": "2026-07-28", "inputs": {"dsm": None}, "settings": settings})
    return path
