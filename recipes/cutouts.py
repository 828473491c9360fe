"""Cuts real leaves out of photographs, for the simulator to arrange as rosettes."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from phenoscout.models.sam import Sam, largest_component
from phenoscout.simulation.blade import Cutout
from phenoscout.simulation.texture import Floats

PHOTO_EXPONENT = 0.5
"""This gamma turns the simulator's linear light into a photograph, as in the starters' composite."""
_WHITE_REFLECTANCE = 0.35

Point = tuple[float, float]


def read_photo(path: Path) -> NDArray[np.uint8]:
    """Read the whole of a small picture as (rows, columns, 3)."""
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))


def as_reflectance(photo: NDArray[np.uint8] | Floats) -> Floats:
    """Convert a photograph, from 0 to 255, to the simulator's linear scale."""
    return (_WHITE_REFLECTANCE * (photo / np.float32(255)) ** (1 / PHOTO_EXPONENT)).astype(np.float32)


def as_picture(reflectance: Floats) -> Floats:
    """Convert reflectance to a photograph. It is the inverse of `as_reflectance`, but with white at 1."""
    return np.asarray((np.maximum(reflectance, 0) / _WHITE_REFLECTANCE) ** PHOTO_EXPONENT, np.float32)


def cut_out(
    photo: NDArray[np.uint8], inside: NDArray[np.bool_], diseased: NDArray[np.bool_], base: Point, tip: Point
) -> Cutout:
    """Cut out the leaf under `inside`, turned to lie along the line from `base` (x, y) to `tip`."""
    along = np.subtract(tip, base)[::-1] / np.hypot(*np.subtract(tip, base))
    axes = np.array([[along[1], -along[0]], along])
    origin = np.array(base[::-1])
    extent = (np.argwhere(inside) - origin) @ axes.T
    low = np.floor(extent.min(axis=0)) - 1
    high = np.ceil(extent.max(axis=0)) + 2
    shape = tuple((high - low).astype(int))

    def turned(plane: NDArray[np.generic]) -> Floats:
        return np.asarray(
            ndimage.affine_transform(plane, axes.T, origin + low @ axes, shape, np.float32, order=1)
        )

    # Edge pixels are part background, so they take the colour of the nearest pixel further in.
    nearest = ndimage.distance_transform_edt(~ndimage.binary_erosion(inside), return_indices=True)[1]
    filled = as_reflectance(photo)[tuple(nearest)]
    colour = np.stack([turned(filled[..., band]) for band in range(3)], axis=-1)
    midrib_row = float(np.clip(-low[0], 0.3 * shape[0], 0.7 * shape[0]))
    return Cutout(colour, turned(inside) > 0.5, turned(diseased) > 0.5, midrib_row)


def prompted_leaves(
    prompts: Path, data: Path, cache: Path
) -> Iterator[tuple[str, NDArray[np.bool_], Cutout]]:
    """Yield the healthy leaves that SAM outlines from the boxes and points in `prompts`.

    The outlines are model-labelled. Each cut-out comes after its picture's name and its mask there. The masks
    are kept in `cache`, so SAM runs once.
    """
    with prompts.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    if not cache.exists():
        np.savez_compressed(cache, *_sam_masks(rows, data))
    with np.load(cache) as masks:
        for row, mask in zip(rows, masks.values(), strict=True):
            base = (float(row["base_x"]), float(row["base_y"]))
            tip = (float(row["tip_x"]), float(row["tip_y"]))
            photo = read_photo(data / row["picture"])
            yield row["picture"], mask, cut_out(photo, mask, np.zeros_like(mask), base, tip)


def labelled_cutout(photo: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Cutout:
    """Cut out the one leaf of a picture labelled 0 for background, 1 for healthy and 2 for lesion.

    It is laid along its longest axis, with its heavier end as its base.
    """
    inside = largest_component(labels > 0)
    points = np.argwhere(inside)[:, ::-1]
    centre = points.mean(axis=0)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    along = (points - centre) @ axis
    base, tip = (centre + end * axis for end in sorted((along.min(), along.max()), key=abs))
    return cut_out(photo, inside, labels == 2, (base[0], base[1]), (tip[0], tip[1]))


def _sam_masks(rows: list[dict[str, str]], data: Path) -> Iterator[NDArray[np.bool_]]:
    """Yield SAM's mask for each row's box and point, at the size of the whole picture."""
    sam = Sam()
    for row in rows:
        photo = read_photo(data / row["picture"])
        left, top, right, bottom = (int(row[side]) for side in ("left", "top", "right", "bottom"))
        x = max(left - 50, 0)
        y = max(top - 50, 0)
        window = np.s_[y : bottom + 50, x : right + 50]
        mask = np.zeros(photo.shape[:2], bool)
        sam.look_at(photo[window])
        inside = int(row["inside_x"]) - x, int(row["inside_y"]) - y
        box = (left - x, top - y, right - x, bottom - y)
        [(found, _)] = sam.masks(inside, box)
        mask[window] = found
        yield mask
