"""What labelling programs export, brought into COCO's form: COCO itself, labelme's JSON and CVAT's XML."""

import base64
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
import shapely
import shapely.affinity
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as runs

from phenoscout.cameras.pictures import MOST_PIXELS
from phenoscout.errors import LabelError, SkippedInputWarning, listed, warn

Coco = dict[str, Any]
UPRIGHT_KEY = "labelled_upright"
"""Marks an image whose labels are known to follow its EXIF rotation, as those of labelme and CVAT do."""
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, shapely.errors.ShapelyError)
"""What reading an export raises if it isn't one."""
_CVAT_FILE = "annotations.xml"

_Shape: TypeAlias = shapely.Geometry | NDArray[np.bool_]
"""A polygon, or a mask of the whole picture."""
_Note = tuple[str, object, _Shape | None, Sequence[float] | None, dict[str, Any]]
"""A class, the group that joins parts, an outline or else a box's corners, and attributes."""


def export_files(path: Path) -> list[Path]:
    """The files of labels that `path` is, or that its folder holds."""
    if path.is_file():
        return [path] if path.suffix.lower() in (".json", ".xml") else []
    found = [file for file in sorted(path.rglob("*.json")) if not file.name.startswith(".")]
    return [*path.glob(_CVAT_FILE)] or [file for file in found if _is_export(file)]


def read_export(path: Path) -> Coco:
    """Annotations that have neither an outline nor a box are left out, with a warning."""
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
        coco = _mended_coco(contents[0])
    drawn = [note for note in coco["annotations"] if note.get("segmentation") or _has_box(note)]
    if empty := len(coco["annotations"]) - len(drawn):
        warn(
            f"{empty:,} labels of {path} are empty, or are points or lines. They are left out.",
            SkippedInputWarning,
        )
    return coco | {"annotations": drawn}


def searched_from(path: Path) -> Path:
    """Where to look for the pictures from. A folder's one COCO file has its subset in its name."""
    files = export_files(path)
    return files[0] if len(files) == 1 and files[0].parent.name.lower() == "annotations" else path


def _is_export(file: Path) -> bool:
    text = file.read_bytes()
    return b'"imagePath"' in text or b'"category_id"' in text


def _has_box(note: Mapping[str, Any]) -> bool:
    return any((note.get("bbox") or [])[2:])


def _mended_coco(coco: Coco) -> Coco:
    """CVAT calls every brushed mask a crowd. It is known by the attribute `occluded`."""
    by_cvat = [note for note in coco["annotations"] if "occluded" in (note.get("attributes") or {})]
    for note in by_cvat:
        note["iscrowd"] = int(note["attributes"].get("is_crowd") in (True, 1, "true", "1"))
    return coco


def _as_coco(images: Iterator[tuple[dict[str, Any], list[_Note]]]) -> Coco:
    coco: Coco = {"images": [], "annotations": []}
    for number, (image, notes) in enumerate(images):
        coco["images"].append(image | {"id": number, UPRIGHT_KEY: True})
        groups: dict[object, list[_Note]] = {}
        for index, note in enumerate(notes):
            groups.setdefault(index if note[1] is None or note[2] is None else note[:2], []).append(note)
        coco["annotations"] += [_annotation(parts, image) | {"image_id": number} for parts in groups.values()]
    names = {note["category_id"] for note in coco["annotations"]}
    return coco | {"categories": [{"id": name, "name": name} for name in names]}


def _annotation(parts: Sequence[_Note], image: Mapping[str, Any]) -> dict[str, Any]:
    name, _, shape, corners, attributes = parts[0]
    note: dict[str, Any] = {"category_id": name, "attributes": attributes}
    if shape is None:
        low, high = np.sort(np.reshape(corners or [0] * 4, (2, 2)), axis=0)
        return note | {"bbox": [*low, *(high - low)]}
    masks = [part[2] for part in parts if isinstance(part[2], np.ndarray)]
    rings = [
        shapely.get_coordinates(p[2]).ravel().tolist() for p in parts if isinstance(p[2], shapely.Geometry)
    ]
    coded = [runs.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
    coded += runs.frPyObjects(rings, image["height"], image["width"]) if rings else []
    merged = runs.merge(coded)
    return note | {"segmentation": merged if masks else rings, "bbox": runs.toBbox(merged).tolist()}


def _labelme_image(content: Mapping[str, Any], file: Path) -> tuple[dict[str, Any], list[_Note]]:
    size = _size(content["imageHeight"], content["imageWidth"])
    notes: list[_Note] = []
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
                shape = _placed(np.array(mask.convert("L")) > 0, int(points[0, 1]), int(points[0, 0]), size)
        corners = [*points.min(axis=0), *points.max(axis=0)] if kind == "rectangle" else None
        notes.append((str(drawn["label"]), drawn.get("group_id"), shape, corners, drawn.get("flags") or {}))
    beside = file.parent / str(content["imagePath"]).replace("\\", "/")
    name = str(beside.resolve()) if beside.is_file() else content["imagePath"]
    return {"file_name": name, "height": size[0], "width": size[1]}, notes


def _cvat_images(root: ElementTree.Element, path: Path) -> Iterator[tuple[dict[str, Any], list[_Note]]]:
    if root.tag != "annotations" or root.find("track") is not None:
        raise LabelError(f"{path} is not CVAT's format for images. Export it so, or as COCO.")
    for image in root.findall("image"):
        size = _size(image.attrib["height"], image.attrib["width"])
        notes = [_cvat_note(drawn, size) for drawn in image if drawn.tag != "tag"]
        name = Path(image.get("subset", ""), image.attrib["name"]).as_posix()
        yield {"file_name": name, "height": size[0], "width": size[1]}, notes


def _cvat_note(drawn: ElementTree.Element, size: tuple[int, int]) -> _Note:
    def numbers(*names: str) -> list[float]:
        return [float(text) for name in names for text in drawn.attrib[name].replace(";", ",").split(",")]

    shape: _Shape | None = None
    corners = None
    turn_deg = float(drawn.get("rotation", 0))
    if drawn.tag == "polygon":
        shape = shapely.Polygon(np.reshape(numbers("points"), (-1, 2)))
    elif drawn.tag == "ellipse":
        circle = shapely.Point(numbers("cx", "cy")).buffer(1)
        shape = shapely.affinity.rotate(shapely.affinity.scale(circle, *numbers("rx", "ry")), turn_deg)
    elif drawn.tag == "mask":
        top, left, rows, columns = map(int, numbers("top", "left", "height", "width"))
        lengths = np.array(numbers("rle"), int)
        if lengths.sum() != np.prod(_size(rows, columns)):
            raise ValueError("the runs don't fill the mask")
        shape = _placed(
            np.repeat(np.arange(len(lengths)) % 2 > 0, lengths).reshape(rows, -1), top, left, size
        )
    elif drawn.tag == "box":
        corners = shapely.affinity.rotate(shapely.box(*numbers("xtl", "ytl", "xbr", "ybr")), turn_deg).bounds
    attributes = {element.attrib["name"]: element.text for element in drawn.findall("attribute")}
    return drawn.attrib["label"], drawn.get("group_id"), shape, corners, attributes


def _size(rows: str | int, columns: str | int) -> tuple[int, int]:
    if not 0 < int(rows) * int(columns) <= MOST_PIXELS:
        raise ValueError(rows, columns)
    return int(rows), int(columns)


def _placed(mask: NDArray[np.bool_], top: int, left: int, size: tuple[int, int]) -> NDArray[np.bool_]:
    whole = np.zeros(size, bool)
    part = whole[top : top + mask.shape[0], left : left + mask.shape[1]]
    part[:] = mask[: part.shape[0], : part.shape[1]]
    return whole
