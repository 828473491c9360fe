"""Reads folders of pictures and their masks, in which a number or a colour marks each leaf or class."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from phenoscout.cameras.pictures import files_under, read_mask
from phenoscout.errors import LabelError, listed
from phenoscout.labels.areas import LEAF, Area, Label, LabelTask
from phenoscout.labels.options import SKIP, LabelOptions
from phenoscout.labels.pictures import picture_area
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.raster.outlines import outlines

_PICTURES = "images"
_MASKS = {"leaves": ("leaf_instances", "labels", "masks"), "pixels": ("classes", "labels", "masks")}
"""The masks of each task are in the first of these subfolders that exists.

`leaf_instances` is PhenoBench's folder. Its `semantics`, crop and weed, are not our classes.
"""
_SPECK_PX = 4


def read_masks(
    folder: Path, task: LabelTask, options: LabelOptions, progress: ProgressCallback
) -> list[Area]:
    """Read an area for each picture of the folder, with the labels that its mask marks."""
    pairs = list(_pairs(folder, task))
    areas = []
    for done, (picture, mask) in enumerate(pairs):
        progress(Progress("Reading labels", done, len(pairs)))
        values, coloured = read_mask(mask)
        shapes = _shapes(values, coloured, mask)
        if task == "leaves":
            kinds = {name: options.renamed().get(name, LEAF) for name in shapes}
            kinds |= dict.fromkeys(("0", "#000000"), SKIP)
            _check_background(values, coloured, kinds, mask)
        else:
            kinds = {str(name): kind for name, kind in options.kinds(shapes, task, mask).items()}
        labels = [Label(shape, kinds[name]) for name, shape in shapes.items() if kinds[name] != SKIP]
        unlabelled = [shape for name, shape in shapes.items() if kinds[name] == SKIP and task == "pixels"]
        flight = options.flight([picture])
        areas.append(picture_area(flight, values.shape[::-1], labels, unlabelled, {}, is_upright=False))
    scattered = any(shapely.get_num_geometries(label.shape) > 2 for area in areas for label in area.labels)
    if task == "leaves" and scattered and max(len(area.labels) for area in areas) == 1:
        raise LabelError(f"The masks in {folder} have one value for all leaves. Give each leaf its own.")
    return areas


def masks_folder(folder: Path, task: LabelTask) -> Path | None:
    """Return the subfolder that holds masks, if there is one."""
    named = (folder / name for name in _MASKS[task])
    return next((masks for masks in named if masks.is_dir() and not any(masks.glob("*.json"))), None)


def _check_background(values: NDArray[np.int64], coloured: bool, kinds: dict[str, str], mask: Path) -> None:
    """Refuse a mask whose four corners all belong to one leaf, which must be the background."""
    row_step = max(values.shape[0] - 1, 1)
    column_step = max(values.shape[1] - 1, 1)
    corners = set(values[::row_step, ::column_step].ravel().tolist())
    if len(corners) == 1:
        name = _name(corners.pop(), coloured)
        if kinds[name] != SKIP:
            raise LabelError(f"The background of {mask} seems to be {name}. Give `classes='{name}=skip'`.")


def _pairs(folder: Path, task: LabelTask) -> Iterator[tuple[Path, Path]]:
    """Pair each picture with the mask of the same name, and refuse any that lacks its partner."""
    masks = masks_folder(folder, task)
    if not masks or not (folder / _PICTURES).is_dir():
        splits = [path.parent for path in sorted(folder.glob(f"*/{_PICTURES}"))]
        raise LabelError(
            f"{folder} needs the folder {_PICTURES}, and one of {listed(_MASKS[task])}."
            + (f" Give one of {listed(splits)}." if splits else "")
        )
    pictures = files_under(folder / _PICTURES)[0]
    by_name = {}
    for path in files_under(masks)[0]:
        by_name[path.relative_to(masks).with_suffix("")] = path
    names = [path.relative_to(folder / _PICTURES).with_suffix("") for path in pictures]
    if not pictures:
        raise LabelError(f"{folder / _PICTURES} holds no pictures. Put the labelled ones there.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise LabelError(f"{folder / _PICTURES} has two pictures called {listed(twice)}. Keep one of each.")
    if odd := sorted(set(names) ^ set(by_name)):
        raise LabelError(f"In {folder}, these lack a picture or a mask of the same name: {listed(odd)}.")
    return zip(pictures, (by_name[name] for name in names), strict=True)


def _shapes(values: NDArray[np.int64], coloured: bool, path: Path) -> dict[str, shapely.Geometry]:
    """Return the outline of each value of a mask, by the value's name. Refuse blended edges."""
    found, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    if (counts < _SPECK_PX).sum() > max(len(found) / 2, 8):
        raise LabelError(f"{path} has blended edges, as from JPEG or smoothing. Export it as a plain PNG.")
    shapes = outlines(numbers.reshape(values.shape).astype(np.int32) + 1, Affine.identity())
    return {_name(int(found[number - 1]), coloured): shape for number, shape in sorted(shapes.items())}


def _name(value: int, coloured: bool) -> str:
    return f"#{value:06x}" if coloured else str(value)
