"""Labels of the garden, in each format."""

import json

import fiona
import numpy as np
import shapely
from PIL import Image

from tests import garden
from tests.stand_ins import colour_classes

PIXEL_MM = 2.5


def disc(east, south, radius):
    return shapely.Point(garden.WEST + east, garden.NORTH - south).buffer(radius)


DISCS = [disc(*leaf) for leaf in garden.LEAVES]
EVERYWHERE = garden.rectangle(0, 0, 0.8, 0.6)


def add_layer(path, name, shapes, crs=garden.UTM, **columns):
    schema = {"geometry": "Unknown", "properties": dict.fromkeys(columns, "str")}
    with fiona.open(path, "w", layer=name, schema=schema, crs=crs) as layer:
        layer.writerecords(
            {"geometry": shapely.geometry.mapping(shape), "properties": {k: v[n] for k, v in columns.items()}}
            for n, shape in enumerate(shapes)
        )
    return path


def polygons(folder, shapes=DISCS, areas=(EVERYWHERE,), **columns):
    return add_layer(add_layer(folder / "labels.gpkg", "leaves", shapes, **columns), "areas", areas)


def class_polygons(folder, kinds=("soil", "healthy", "diseased")):
    """Three of each class."""
    places = {
        "soil": [(0.05, 0.5), (0.4, 0.1), (0.7, 0.5)],
        "healthy": [(0.16, 0.15), (0.66, 0.16), (0.42, 0.44)],
        "diseased": [(0.42 + 0.015 * step, 0.38) for step in (-1, 0, 1)],
    }
    shapes = [disc(*place, 0.007) for kind in kinds for place in places[kind]]
    return add_layer(folder / "classes.gpkg", "pixels", shapes, **{"class": np.repeat(kinds, 3).tolist()})


def leaf_ids():
    east, south = garden.ground_metres()
    return sum(n * (np.hypot(east - x, south - y) < r) for n, (x, y, r) in enumerate(garden.LEAVES, 1))


def masks(folder, mask=None, names=("a",), subfolder="labels"):
    mask = leaf_ids().astype(np.uint8) if mask is None else mask
    for part, pixels in (("images", garden.photograph().transpose(1, 2, 0)), (subfolder, mask)):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for name in names:
            Image.fromarray(pixels).save(folder / part / f"{name}.png")
    return folder


def class_mask():
    return colour_classes(garden.photograph().astype(float)).astype(np.uint8)


def coco(folder, segmentations, encoding="utf-8", category="Blatt", **more):
    masks(folder)
    content = {
        "images": [{"id": 7, "file_name": "a.png", "width": 320, "height": 240}],
        "categories": [{"id": 3, "name": category}],
        "annotations": [
            {"image_id": 7, "category_id": 3, "segmentation": one} | more for one in segmentations
        ],
    }
    (path := folder / "coco.json").write_text(json.dumps(content), encoding=encoding)
    return path
