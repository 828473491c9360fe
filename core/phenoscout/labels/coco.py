"""Reads the polygons or run-length masks of a labelling program, in COCO's form."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pycocotools import mask as rle

from phenoscout.cameras.pictures import MAX_PIXELS, find_named
from phenoscout.errors import LabelError, PhenoscoutError
from phenoscout.ground import polygons_of
from phenoscout.label_formats.exports import MALFORMED, UPRIGHT_KEY, picture_search_root, read_export
from phenoscout.labels.areas import MODEL_LABELLED, USER_LABELLED, Area, Label, LabelTask
from phenoscout.labels.options import SKIP, LabelOptions
from phenoscout.labels.pictures import picture_area
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.outlines import outlines

ORIGIN_KEY = "labelled_by"
"""`export` adds this key to each image, to say who made its labels."""
PIXEL_KEY = "pixel_size_mm"
"""`export` adds this key to each image, to give the side of its pixels."""


def read_coco(path: Path, task: LabelTask, options: LabelOptions, progress: ProgressCallback) -> list[Area]:
    """Read an area for each listed picture, which counts as fully labelled apart from its crowds."""
    try:
        coco = read_export(path)
        by_image = defaultdict(list)
        names = {category["id"]: str(category["name"]) for category in coco["categories"]}
        for annotation in coco["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        used = {names[annotation["category_id"]] for annotation in coco["annotations"]}
        kinds = options.kinds(used, task, path)
        files = find_named([str(image["file_name"]) for image in coco["images"]], picture_search_root(path))
        areas: list[Area] = []
        for image, file in zip(coco["images"], files, strict=True):
            progress(Progress("Reading labels", len(areas), len(files)))
            labels = []
            crowds = []
            for annotation in by_image[image["id"]]:
                kind = kinds[names[annotation["category_id"]]]
                if kind == SKIP:
                    continue
                label = Label(_shape(annotation, path), kind, dict(annotation.get("attributes") or {}))
                if annotation.get("iscrowd") and task == "leaves":
                    crowds.append(label.shape)
                else:
                    labels.append(label)
            flight = options.flight([file])
            flight = replace(flight, pixel_size_mm=flight.pixel_size_mm or image.get(PIXEL_KEY))
            size = (int(image.get("width", 0)), int(image.get("height", 0)))
            scalars = {name: value for name, value in image.items() if isinstance(value, str | int | float)}
            area = picture_area(flight, size, labels, crowds, scalars, is_upright=image.get(UPRIGHT_KEY))
            origin = str(image.get(ORIGIN_KEY, USER_LABELLED))
            if MODEL_LABELLED in origin and not options.with_drafts:
                raise LabelError(
                    f"The labels of {path} are {origin}. To use them so, give `with_drafts=True`."
                )
            areas.append(replace(area, origin=origin, group=str(image.get("group", area.group))))
    except PhenoscoutError:
        raise
    except MALFORMED as error:
        raise LabelError(
            f"{path} is not a COCO file, nor from labelme or CVAT; or it is damaged. Export it again."
        ) from error
    return areas


def _shape(annotation: Mapping[str, Any], path: Path) -> shapely.Geometry:
    """Return an annotation's segmentation as a shape in its picture's pixels."""
    if not (outline := annotation.get("segmentation")):
        raise LabelError(f"{path} has boxes without outlines. Export it with its segmentations.")
    if isinstance(outline, list):
        rings = [shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in outline if len(ring) >= 6]
        return polygons_of(shapely.union_all(shapely.make_valid(np.array(rings, object), method="structure")))
    rows, columns = map(int, outline["size"])
    if not 0 < rows * columns <= MAX_PIXELS:
        raise ValueError(outline["size"])
    coded = rle.frPyObjects(outline, rows, columns) if isinstance(outline["counts"], list) else outline
    mask = np.ascontiguousarray(rle.decode(coded), np.int32)
    return outlines(mask, Affine.identity()).get(1, shapely.Polygon())
