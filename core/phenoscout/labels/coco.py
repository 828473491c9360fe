"""Polygons or run-length masks from a labelling program, in COCO's form."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pycocotools import mask as runs

from phenoscout.cameras.exports import MALFORMED, UPRIGHT_KEY, read_export, searched_from
from phenoscout.cameras.pictures import MOST_PIXELS, find_named
from phenoscout.errors import LabelError, PhenoscoutError
from phenoscout.ground import polygons_of
from phenoscout.labels.areas import MODEL_LABELLED, USERS, Area, Label, LabelTask
from phenoscout.labels.options import SKIP, LabelOptions
from phenoscout.labels.pictures import picture_area
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.outlines import outlines

ORIGIN_KEY = "labelled_by"
PIXEL_KEY = "pixel_size_mm"
"""What `export` adds to each image."""


def read_coco(path: Path, task: LabelTask, options: LabelOptions, progress: ProgressCallback) -> list[Area]:
    """Every listed picture counts as fully labelled, apart from its crowds."""
    try:
        coco = read_export(path)
        notes = defaultdict(list)
        names = {kind["id"]: str(kind["name"]) for kind in coco["categories"]}
        for note in coco["annotations"]:
            notes[note["image_id"]].append(note)
        kinds = options.kinds({names[note["category_id"]] for note in coco["annotations"]}, task, path)
        files = find_named([str(image["file_name"]) for image in coco["images"]], searched_from(path))
        areas: list[Area] = []
        for image, file in zip(coco["images"], files, strict=True):
            progress(Progress("Reading labels", len(areas), len(files)))
            wanted = [(note, kinds[names[note["category_id"]]]) for note in notes[image["id"]]]
            labels = [
                (Label(_shape(note, path), kind, dict(note.get("attributes") or {})), note.get("iscrowd"))
                for note, kind in wanted
                if kind != SKIP
            ]
            flight = options.flight([file])
            area = picture_area(
                replace(flight, pixel_size_mm=flight.pixel_size_mm or image.get(PIXEL_KEY)),
                (int(image.get("width", 0)), int(image.get("height", 0))),
                [label for label, crowd in labels if not crowd or task == "pixels"],
                [label.shape for label, crowd in labels if crowd and task == "leaves"],
                {name: value for name, value in image.items() if isinstance(value, str | int | float)},
                is_upright=image.get(UPRIGHT_KEY),
            )
            origin = str(image.get(ORIGIN_KEY, USERS))
            if MODEL_LABELLED in origin and not options.with_drafts:
                raise LabelError(f"The labels of {path} are {origin}. To use them so, give --with-drafts.")
            areas.append(replace(area, origin=origin, group=str(image.get("group", area.group))))
    except PhenoscoutError:
        raise
    except MALFORMED as error:
        raise LabelError(
            f"{path} is not a COCO file, nor from labelme or CVAT; or it is damaged. Export it again."
        ) from error
    return areas


def _shape(note: Mapping[str, Any], path: Path) -> shapely.Geometry:
    if not (outline := note.get("segmentation")):
        raise LabelError(f"{path} has boxes without outlines. Export it with its segmentations.")
    if isinstance(outline, list):
        rings = [shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in outline if len(ring) >= 6]
        return polygons_of(shapely.union_all(shapely.make_valid(np.array(rings, object), method="structure")))
    rows, columns = map(int, outline["size"])
    if not 0 < rows * columns <= MOST_PIXELS:
        raise ValueError(outline["size"])
    coded = runs.frPyObjects(outline, rows, columns) if isinstance(outline["counts"], list) else outline
    mask = np.ascontiguousarray(runs.decode(coded), np.int32)
    return outlines(mask, Affine.identity()).get(1, shapely.Polygon())
