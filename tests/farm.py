"""Leaf files and layers whose every value is known. Places are metres east and north of one corner."""

import fiona
import numpy as np
import pyproj
import shapely

from phenoscout.ground import reprojected
from phenoscout.leaves.layers import LEAVES, SURVEYED
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.reading import read_rows

# Map metres are true metres here, and grid north is true north.
CRS = pyproj.CRS("+proj=tmerc +lon_0=9.9 +lat_0=51.5 +ellps=WGS84 +x_0=0 +y_0=0")
box = shapely.box
SETTINGS = dict.fromkeys(["resolution_mm", "lesion_resolution_mm"], 2.5)
SETTINGS |= {"scales_chosen": False, "confidence": 0.5, "min_lesion_mm2": 3}


def leaf(x, y, lesions=0, **fields):
    values = dict.fromkeys(LEAVES.fields) | {"plan_area_cm2": 100, "area_cm2": 100, "lesions": lesions}
    return box(x - 0.05, y - 0.05, x + 0.05, y + 0.05), values | {"ds_cover_pct": lesions} | fields


def crop(west, south, side, diseased, leaves=100, **fields):
    """A square with this many leaves, of which `diseased` have one lesion."""
    places = np.random.default_rng(0).uniform(0.1, 0.9, (leaves, 2)) * side + (west, south)
    return [leaf(x, y, int(number < diseased), **fields) for number, (x, y) in enumerate(places)]


def write_leaves(
    path,
    leaves,
    surveyed,
    *,
    crs=CRS,
    date="2026-07-20",
    model="a",
    dsm=None,
    false_alarm_pct=1,
    quality="good",
):
    package = GeoPackage(path, crs, [LEAVES, SURVEYED])
    shapes = reprojected(np.array([surveyed, *(shape for shape, _ in leaves)]), CRS, crs)
    ground = dict.fromkeys(SURVEYED.fields) | {"area_m2": 0, "quality": quality, "date": date}
    package.append(SURVEYED, [(shapely.MultiPolygon(list(shapely.get_parts(shapes[0]))), ground)])
    package.append(LEAVES, (
        (shapely.MultiPolygon([shape]), values | {"leaf_id": values["leaf_id"] or number})
        for number, (shape, (_, values)) in enumerate(zip(shapes[1:], leaves, strict=True), 1)
    ))  # fmt: skip
    card = {"name": "stand-in", "fingerprint": model, "settings": {}, "limits": "Not validated."}
    package.record("leaves", {
        "date": date,
        "inputs": {"dsm": dsm},
        "settings": SETTINGS,
        "models": {"leaves": card, "pixels": card | {"scores": {"false_alarm_pct": false_alarm_pct}}},
    })  # fmt: skip
    return path


def write_layer(path, shapes, *, crs=CRS, declared=None, layer=None, **columns):
    kinds = {name: type(values[0]).__name__ for name, values in columns.items()}
    schema = {"geometry": "Unknown", "properties": kinds}
    wkt = pyproj.CRS(declared or crs).to_wkt()
    with fiona.open(path, "w", schema=schema, crs_wkt=wkt, layer=layer) as file:
        for number, shape in enumerate(reprojected(np.array(shapes), CRS, pyproj.CRS(crs))):
            properties = {name: values[number] for name, values in columns.items()}
            file.write({"geometry": shapely.geometry.mapping(shape), "properties": properties})
    return path


def column(path, layer, name):
    return [values[name] for _, values in read_rows(path, layer)]
