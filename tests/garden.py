"""A made-up patch of ground with three round leaves, which can be photographed in any CRS and format."""

import warnings

import fiona
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning

import phenoscout
from phenoscout.vector.reading import read_rows
from tests.stand_ins import ColourClassifier, ColourDetector

UTM = "EPSG:32632"
WEST = 563_000.0
NORTH = 5_710_000.0
TRANSFORM = Affine(0.0025, 0, WEST, 0, -0.0025, NORTH)
SHAPE = (240, 320)
LEAVES = [(0.16, 0.15, 0.08), (0.42, 0.38, 0.10), (0.66, 0.16, 0.12)]
"""Metres east and south of the corner, and the radius. The second has a lesion in its middle."""
LESION_RADIUS_M = 0.025
SOIL = (110, 110, 200)
LEAF = (20, 180, 20)
LESION = (180, 20, 20)


def ground_metres(crs=UTM, transform=TRANSFORM, shape=SHAPE):
    """East and south of the corner, for each pixel."""
    x, y = transform @ (np.indices(shape)[::-1] + 0.5)
    x, y = pyproj.Transformer.from_crs(crs, UTM, always_xy=True).transform(x, y)
    return x - WEST, NORTH - y


def photograph(crs=UTM, transform=TRANSFORM, shape=SHAPE):
    east, south = ground_metres(crs, transform, shape)
    picture = np.full((*shape, 3), SOIL, np.uint8)
    for (x, y, radius), colour in [
        *((leaf, LEAF) for leaf in LEAVES),
        ((*LEAVES[1][:2], LESION_RADIUS_M), LESION),
    ]:
        picture[np.hypot(east - x, south - y) < radius] = colour
    return picture.transpose(2, 0, 1).copy()


def covering(crs, shape=SHAPE):
    """A north-up transform in `crs` whose pixels span the garden."""
    west, south, east, north = pyproj.Transformer.from_crs(UTM, crs, always_xy=True).transform_bounds(
        WEST, NORTH - 0.6, WEST + 0.8, NORTH
    )
    return Affine((east - west) / shape[1], 0, west, 0, (south - north) / shape[0], north)


def write(path, values=None, *, crs=UTM, transform=TRANSFORM, attributes=None, mask=None, **profile):
    values = photograph(crs, transform) if values is None else values
    count, height, width = values.shape
    size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(
            path, "w", crs=crs, transform=transform, **{"driver": "GTiff"} | size | profile
        ) as dataset,
    ):
        for name, value in (attributes or {}).items():
            setattr(dataset, name, value)
        dataset.write(values)
        if mask is not None:
            dataset.write_mask(mask)
    return path


def rectangle(left, top, right, bottom):
    return shapely.box(WEST + left, NORTH - bottom, WEST + right, NORTH - top)


def write_layer(path, shapes, *, crs=UTM, **options):
    schema = {"geometry": "Unknown", "properties": {"number": "int"}}
    with fiona.open(path, "w", schema=schema, crs=crs, **options) as layer:
        for number, shape in enumerate(shapes, 1):
            layer.write({"geometry": shapely.geometry.mapping(shape), "properties": {"number": number}})
    return path


def measure(ortho, output=None, **options):
    """The rows of `leaves`, from the smallest leaf up, as the colour rule finds them."""
    output = output or (ortho[0] if isinstance(ortho, list) else ortho).with_name("leaves.gpkg")
    defaults = {"leaf_model": ColourDetector(), "pixel_model": ColourClassifier(), "encoding": "gamma"}
    phenoscout.measure_leaves(ortho, output, **defaults | options)
    return sorted(read_rows(output, "leaves"), key=lambda row: row[1]["plan_area_cm2"])


def surveyed_m2(folder):
    return sum(fields["area_m2"] for _, fields in read_rows(folder / "leaves.gpkg", "surveyed"))


def assert_true_leaves(rows, crs=UTM):
    """The three leaves, in their places, with areas within 1 % and the lesion on the right one."""
    to_utm = pyproj.Transformer.from_crs(crs, UTM, always_xy=True).transform
    assert [fields["lesions"] for _, fields in rows] == [0, 1, 0]
    for (shape, fields), (east, south, radius) in zip(rows, LEAVES, strict=True):
        assert fields["plan_area_cm2"] == pytest.approx(1e4 * np.pi * radius**2, rel=0.01)
        assert to_utm(*shape.centroid.coords[0]) == pytest.approx((WEST + east, NORTH - south), abs=0.002)
    assert rows[1][1]["ds_cover_pct"] == pytest.approx(100 * (LESION_RADIUS_M / LEAVES[1][2]) ** 2, abs=0.3)
