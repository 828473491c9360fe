"""Reads what labelling programs export into COCO's form: COCO itself, labelme's JSON and CVAT's XML."""

import base64
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from xml.etree.ElementTree import Element  # nosec B405

import numpy as np
import shapely
import shapely.affinity
from defusedxml import ElementTree
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as rle

from phenoscout.cameras.pictures import MAX_PIXELS
from phenoscout.errors import LabelError, SkippedInputWarning, listed, warn

Coco = dict[str, Any]
UPRIGHT_KEY = "labelled_upright"
"""This key marks an image whose labels are known to follow its EXIF rotation, as in labelme and CVAT."""
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, shapely.errors.ShapelyError)
"""Reading a file that is no export, or a damaged one, raises one of these."""
_CVAT_FILE = "annotations.xml"

_Shape: TypeAlias = shapely.Geometry | NDArray[np.bool_]
"""A shape is a polygon, or a mask of the whole picture."""


class _Region(NamedTuple):
    """A region is one thing drawn on a picture, with a `shape` or else a box's `corners`.

    Shapes with the same `label` and `group` are parts of one object.
    """

    label: str
    group: object
    shape: _Shape | None
    corners: Sequence[float] | None
    attributes: dict[str, Any]


def export_files(path: Path) -> list[Path]:
    """Return the files of labels at a path: the file itself, or the exports in the folder."""
    if path.is_file():
        return [path] if path.suffix.lower() in (".json", ".xml") else []
    found = [file for file in sorted(path.rglob("*.json")) if not file.name.startswith(".")]
    return [*path.glob(_CVAT_FILE)] or [file for file in found if _is_export(file)]


def read_export(path: Path) -> Coco:
    """Read a COCO, labelme or CVAT export in COCO's form.

    Annotations that have neither an outline nor a box are left out, with a warning.
    """
    files = export_files(path)
    contents = [json.loads(file.read_bytes()) for file in files if file.suffix.lower() == ".json"]
    if not contents:
        coco = _as_coco(_cvat_images(ElementTree.parse(files[0]).getroot(), path))
    elif all("shapes" in content for content in contents):
        coco = _as_coco(map(_labelme_image, contents, files))
    elif len(files) > 1:
        raise LabelError(
            f"{path} holds several files of labels: {listed(files, 5)}. Give those that you want."
        )
    else:
        coco = _with_true_crowds(contents[0])
    drawn = [
        annotation
        for annotation in coco["annotations"]
        if annotation.get("segmentation") or _has_box(annotation)
    ]
    if empty := len(coco["annotations"]) - len(drawn):
        warn(
            f"{empty:,} labels of {path} are empty, or are points or lines. They are left out.",
            SkippedInputWarning,
        )
    return coco | {"annotations": drawn}


def picture_search_root(path: Path) -> Path:
    """Return the path from which to search for an export's pictures.

    If the only file of labels is in a folder `annotations`, it is that file, whose name tells the subset.
    """
    files = export_files(path)
    return files[0] if len(files) == 1 and files[0].parent.name.lower() == "annotations" else path


def _is_export(file: Path) -> bool:
    text = file.read_bytes()
    return b'"imagePath"' in text or b'"category_id"' in text


def _has_box(annotation: Mapping[str, Any]) -> bool:
    return any((annotation.get("bbox") or [])[2:])


def _with_true_crowds(coco: Coco) -> Coco:
    """Correct `iscrowd` in a COCO file from CVAT, which calls every brushed mask a crowd.

    CVAT's annotations are recognised by their attribute `occluded`.
    """
    by_cvat = [
        annotation for annotation in coco["annotations"] if "occluded" in (annotation.get("attributes") or {})
    ]
    for annotation in by_cvat:
        annotation["iscrowd"] = int(annotation["attributes"].get("is_crowd") in (True, 1, "true", "1"))
    return coco


def _as_coco(images: Iterator[tuple[dict[str, Any], list[_Region]]]) -> Coco:
    """Build a COCO data set from images and their regions. Outlines of one label and group are merged."""
    coco: Coco = {"images": [], "annotations": []}
    for number, (image, regions) in enumerate(images):
        coco["images"].append(image | {"id": number, UPRIGHT_KEY: True})
        groups: dict[object, list[_Region]] = {}
        for index, region in enumerate(regions):
            stands_alone = region.group is None or region.shape is None
            key = index if stands_alone else (region.label, region.group)
            groups.setdefault(key, []).append(region)
        coco["annotations"] += [_annotation(parts, image) | {"image_id": number} for parts in groups.values()]
    names = {annotation["category_id"] for annotation in coco["annotations"]}
    return coco | {"categories": [{"id": name, "name": name} for name in names]}


def _annotation(parts: Sequence[_Region], image: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the parts of one object into a COCO annotation."""
    name, _, shape, corners, attributes = parts[0]
    annotation: dict[str, Any] = {"category_id": name, "attributes": attributes}
    if shape is None:
        low, high = np.sort(np.reshape(corners or [0] * 4, (2, 2)), axis=0)
        return annotation | {"bbox": [*low, *(high - low)]}
    masks = [part.shape for part in parts if isinstance(part.shape, np.ndarray)]
    polygons = [part.shape for part in parts if isinstance(part.shape, shapely.Geometry)]
    rings = [shapely.get_coordinates(polygon).ravel().tolist() for polygon in polygons]
    encoded = [rle.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
    if rings:
        encoded += rle.frPyObjects(rings, image["height"], image["width"])
    merged = rle.merge(encoded)
    return annotation | {"segmentation": merged if masks else rings, "bbox": rle.toBbox(merged).tolist()}


def _labelme_image(content: Mapping[str, Any], file: Path) -> tuple[dict[str, Any], list[_Region]]:
    size = _size(content["imageHeight"], content["imageWidth"])
    regions: list[_Region] = []
    for drawn in content["shapes"]:
        points = np.array(drawn["points"], float)
        kind = drawn.get("shape_type") or "polygon"
        shape: _Shape | None = None
        if kind in ("polygon", "oriented_rectangle") and len(points) > 2:
            shape = shapely.Polygon(points)
        elif kind == "circle":
            shape = shapely.Point(points[0]).buffer(np.hypot(*(points[1] - points[0])))
        elif kind == "mask":
            with Image.open(io.BytesIO(base64.b64decode(drawn["mask"]))) as mask:
                shape = _pasted(np.array(mask.convert("L")) > 0, int(points[0, 1]), int(points[0, 0]), size)
        corners = [*points.min(axis=0), *points.max(axis=0)] if kind == "rectangle" else None
        attributes = drawn.get("flags") or {}
        regions.append(_Region(str(drawn["label"]), drawn.get("group_id"), shape, corners, attributes))
    beside = file.parent / str(content["imagePath"]).replace("\\", "/")
    name = str(beside.resolve()) if beside.is_file() else content["imagePath"]
    return {"file_name": name, "height": size[0], "width": size[1]}, regions


def _cvat_images(root: Element, path: Path) -> Iterator[tuple[dict[str, Any], list[_Region]]]:
    if root.tag != "annotations" or root.find("track") is not None:
        raise LabelError(f"{path} is not CVAT's format for images. Export it so, or as COCO.")
    for image in root.findall("image"):
        size = _size(image.attrib["height"], image.attrib["width"])
        regions = [_cvat_region(drawn, size) for drawn in image if drawn.tag != "tag"]
        name = Path(image.get("subset", ""), image.attrib["name"]).as_posix()
        yield {"file_name": name, "height": size[0], "width": size[1]}, regions


def _cvat_region(drawn: Element, size: tuple[int, int]) -> _Region:
    def numbers(*names: str) -> list[float]:
        return [float(text) for name in names for text in drawn.attrib[name].replace(";", ",").split(",")]

    shape: _Shape | None = None
    corners = None
    rotation_deg = float(drawn.get("rotation", 0))
    if drawn.tag == "polygon":
        shape = shapely.Polygon(np.reshape(numbers("points"), (-1, 2)))
    elif drawn.tag == "ellipse":
        circle = shapely.Point(numbers("cx", "cy")).buffer(1)
        shape = shapely.affinity.rotate(shapely.affinity.scale(circle, *numbers("rx", "ry")), rotation_deg)
    elif drawn.tag == "mask":
        top, left, rows, columns = map(int, numbers("top", "left", "height", "width"))
        lengths = np.array(numbers("rle"), int)
        if lengths.sum() != np.prod(_size(rows, columns)):
            raise ValueError("the runs don't fill the mask")
        is_inside = np.arange(len(lengths)) % 2 > 0
        mask = np.repeat(is_inside, lengths).reshape(rows, -1)
        shape = _pasted(mask, top, left, size)
    elif drawn.tag == "box":
        box = shapely.box(*numbers("xtl", "ytl", "xbr", "ybr"))
        corners = shapely.affinity.rotate(box, rotation_deg).bounds
    attributes = {element.attrib["name"]: element.text for element in drawn.findall("attribute")}
    return _Region(drawn.attrib["label"], drawn.get("group_id"), shape, corners, attributes)


def _size(rows: str | int, columns: str | int) -> tuple[int, int]:
    """Return a height and width as integers, and refuse an empty or huge picture."""
    if not 0 < int(rows) * int(columns) <= MAX_PIXELS:
        raise ValueError(rows, columns)
    return int(rows), int(columns)


def _pasted(mask: NDArray[np.bool_], top: int, left: int, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Paste a mask into an empty one of the picture's size, and crop what reaches past its far edges."""
    whole = np.zeros(size, bool)
    part = whole[top : top + mask.shape[0], left : left + mask.shape[1]]
    part[:] = mask[: part.shape[0], : part.shape[1]]
    return whole
