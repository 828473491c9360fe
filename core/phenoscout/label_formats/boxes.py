"""Reads pictures with boxes around their flowers, as labelling programs export them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray

from phenoscout.cameras.pictures import Pixels, find_named, read_pixels
from phenoscout.errors import LabelError, LabelWarning, listed, warn
from phenoscout.label_formats.exports import MALFORMED, export_files, picture_search_root, read_export
from phenoscout.label_formats.yolo import labelled_pictures, read_yolo

Boxes = NDArray[np.float64]
"""Each row holds the left, top, right and bottom of one box, in pixels."""
_Entry = tuple[str, tuple[int, int], list[tuple[str, list[float]]]]
"""An entry holds a picture's name, its stated width and height, and the class and corners of each box."""


@dataclass(frozen=True)
class BoxedPicture:
    """A boxed picture is a picture's file with the boxes around its flowers.

    `size` is the width and height that the labels state, or zeros if they state none.
    """

    path: Path
    size: tuple[int, int]
    boxes: Boxes

    def read(self) -> Pixels:
        """Read the picture, and refuse it if its labels don't fit it.

        It is turned by its EXIF, as labelling programs show it.
        """
        pixels = read_pixels(self.path)
        if self.size not in ((0, 0), pixels.shape[1::-1]):
            if self.size == read_pixels(self.path, upright=False).shape[1::-1]:
                raise LabelError(
                    f"{self.path} has an EXIF rotation, and its boxes may or may not follow it. "
                    "Save it without one, the way up that it was labelled."
                )
            raise LabelError(
                f"{self.path} is not {self.size[0]} by {self.size[1]} pixels, as its labels say. "
                "Use the pictures that were labelled."
            )
        if (self.boxes[:, :2] >= pixels.shape[1::-1]).any():
            raise LabelError(f"A box lies outside {self.path}. Export the labels again.")
        return pixels


def has_boxes(path: Path) -> bool:
    """Return whether a path is the export of a labelling program, or has Pascal VOC or YOLO files."""
    return _has_named_pictures(path) or bool(labelled_pictures(path))


def read_boxes(path: Path, label: str | None) -> list[BoxedPicture]:
    """Read the boxes of each picture in an export or a folder of Pascal VOC or YOLO files.

    Every listed picture counts as fully labelled. `label` chooses among several classes.
    """
    try:
        is_voc = any(file.name != "annotations.xml" for file in _voc_files(path))
        files = None
        if _has_named_pictures(path):
            entries = list(_voc_entries(path) if is_voc else _coco_entries(path))
        else:
            found = list(read_yolo(path))
            files = [file for file, *_ in found]
            entries = [(file.name, size, boxes) for file, size, boxes in found]
    except MALFORMED as error:
        raise LabelError(
            f"{path} is not COCO, Pascal VOC or YOLO, nor from labelme or CVAT; or it is damaged. "
            "Export it again."
        ) from error
    classes = sorted({name for *_, boxes in entries for name, _ in boxes})
    if not classes:
        raise LabelError(f"{path} holds no boxes. Draw one around each flowering panicle.")
    if label not in classes and (label or len(classes) > 1):
        raise LabelError(f"{path} has the classes {listed(classes)}. Name the flowers' with `label`.")
    pictures = []
    files = files or find_named([name for name, _, _ in entries], picture_search_root(path))
    for file, (name, size, boxes) in zip(files, entries, strict=True):
        corners = np.array([box for kind, box in boxes if label in (None, kind)], float).reshape(-1, 4)
        if not (np.isfinite(corners).all() and (corners[:, 2:] > np.maximum(corners[:, :2], 0)).all()):
            raise LabelError(f"{path} has a box with no area in {name}. Delete it.")
        pictures.append(BoxedPicture(file, size, np.maximum(corners, 0)))
    return pictures


def write_coco(
    path: Path, found: Sequence[tuple[BoxedPicture, NDArray[np.float32]]], folder: Path, description: str
) -> None:
    """Write each picture's boxes with their chances as COCO. Pictures under `folder` are named from there."""
    images = []
    annotations: list[dict[str, object]] = []
    for number, (picture, chances) in enumerate(found, 1):
        file = picture.path.resolve()
        name = file.relative_to(folder.resolve()) if file.is_relative_to(folder.resolve()) else file
        images.append(
            {"id": number, "file_name": name.as_posix(), "width": picture.size[0], "height": picture.size[1]}
        )
        for (left, top, right, bottom), chance in zip(picture.boxes.tolist(), chances.tolist(), strict=True):
            annotations.append({
                "id": len(annotations) + 1, "image_id": number, "category_id": 1, "iscrowd": 0,
                "bbox": [left, top, right - left, bottom - top], "area": (right - left) * (bottom - top),
                "score": round(chance, 4),
            })  # fmt: skip
    coco = {"info": {"description": description}, "categories": [{"id": 1, "name": "flower"}]}
    path.write_text(json.dumps(coco | {"images": images, "annotations": annotations}), encoding="utf-8")


def overlap_areas(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """Return the area shared by each pair of boxes, with a row for each of `first`."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    return np.asarray(np.maximum(high - low, 0).prod(axis=-1))


def typical_side(pictures: Sequence[BoxedPicture]) -> float:
    """Return the median size of the boxes, as the side of a square of the same area."""
    boxes = np.concatenate([picture.boxes for picture in pictures])
    return float(np.median(np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))))


def _has_named_pictures(path: Path) -> bool:
    """Return whether a path has labels of a kind that names its pictures."""
    return bool(export_files(path)) or any(_voc_files(path))


def _coco_entries(path: Path) -> Iterator[_Entry]:
    coco = read_export(path)
    if coco["annotations"] and all("score" in annotation for annotation in coco["annotations"]):
        warn(
            f"Every box in {path} has a model's score. Correct the boxes in a labelling program first: "
            "a model agrees with its own mistakes.",
            LabelWarning,
        )
    names = {kind["id"]: str(kind["name"]) for kind in coco["categories"]}
    boxes = defaultdict(list)
    for annotation in coco["annotations"]:
        left, top, width, height = map(float, annotation["bbox"])
        corners = [left, top, left + width, top + height]
        boxes[annotation["image_id"]].append((names[annotation["category_id"]], corners))
    for image in coco["images"]:
        size = (int(image.get("width", 0)), int(image.get("height", 0)))
        yield str(image["file_name"]), size, boxes[image["id"]]


def _voc_files(folder: Path) -> Iterator[Path]:
    return (file for file in folder.rglob("*.xml") if not file.match(".*") and not file.match("*.aux.xml"))


def _voc_entries(folder: Path) -> Iterator[_Entry]:
    for file in sorted(_voc_files(folder)):
        root = ElementTree.parse(file).getroot()
        boxes = []
        for element in root.findall("object"):
            corners = [float(element.findtext(f"bndbox/{n}", "")) for n in ("xmin", "ymin", "xmax", "ymax")]
            # Pascal VOC counts pixels from 1, and includes the last.
            boxes.append((element.findtext("name", ""), [corners[0] - 1, corners[1] - 1, *corners[2:]]))
        size = (int(root.findtext("size/width") or 0), int(root.findtext("size/height") or 0))
        yield root.findtext("filename") or f"{file.stem}.jpg", size, boxes
