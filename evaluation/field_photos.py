"""Photos of single leaves in other fields: one by one, as a mosaic, and cut out and laid as a canopy."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from scipy import ndimage

import phenoscout
from evaluation import faults
from evaluation.laid_out import FINE_MM, Layout, soil
from evaluation.pictures import DATA
from evaluation.real_pictures import Picture, models, survey
from recipes.field_outlines import main_leaves

PHOTO_MM = 192
"""Every photo is taken to be this wide, which gives its leaf about a beet leaf's size."""


@dataclass(frozen=True)
class Flight:
    """A flight has pixels of this size, and may pass through a camera's JPEG, which halves the colour."""

    pixel_mm: float
    has_jpeg: bool

    def __str__(self) -> str:
        return f"{self.pixel_mm:g} mm, {'JPEG' if self.has_jpeg else 'no JPEG'}"

    @property
    def is_readable(self) -> bool:
        return self.pixel_mm == 1 or not self.has_jpeg

    def camera(self, colours: np.ndarray) -> np.ndarray:
        return faults.jpeg(colours, 92) if self.has_jpeg else colours

    def shrunk(self, path: Path) -> np.ndarray:
        with Image.open(path) as photo:
            side_px = round(PHOTO_MM / self.pixel_mm)
            return np.array(photo.convert("RGB").resize((side_px, side_px), Image.Resampling.LANCZOS))


FLIGHTS = (Flight(1, True), Flight(1, False), Flight(2.5, False), Flight(2.5, True))


def photos_of(crop: str, split: str) -> list[Path]:
    """A crop's photos, with their kinds mixed. A photo's kind is the name of its folder."""
    paths = sorted((DATA / "field_leaves" / split / crop).glob("*/*.jpg"))
    return [paths[number] for number in np.random.default_rng(0).permutation(len(paths))]


def middle_leaf(shapes: Sequence, fields: Sequence[dict], photo: shapely.Geometry) -> dict | None:
    """The fields of the outline that covers most of a photo's middle third, if any reaches it."""
    shared = shapely.area(shapely.intersection(shapes, shapely.affinity.scale(photo, 1 / 3, 1 / 3)))
    return fields[shared.argmax()] if shared.any() else None


def one_by_one(paths: Sequence[Path], flight: Flight) -> list[dict | None]:
    """Each photo's middle leaf, by `find_leaves`."""
    middles = []
    with warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning):
        for path in paths:
            colours = flight.camera(flight.shrunk(path))
            leaves = phenoscout.find_leaves(colours, flight.pixel_mm, **models).fillna({"lesions": 0})
            photo = shapely.box(0, 0, *colours.shape[:2])
            middles.append(middle_leaf(leaves.geometry.to_numpy(), leaves.to_dict("records"), photo))
    return middles


def mosaic_of(paths: Sequence[Path], flight: Flight) -> tuple[Picture, list[shapely.Geometry]]:
    """The photos side by side, and the place of each."""
    photos = [flight.shrunk(path) for path in paths]
    side = len(photos[0])
    across = int(np.ceil(np.sqrt(len(photos))))
    picture = Picture.placed(
        np.zeros((-(-len(photos) // across) * side, across * side, 3), np.uint8), flight.pixel_mm
    )
    picture.valid[:] = False
    places = []
    for number, photo in enumerate(photos):
        top, left = (side * index for index in divmod(number, across))
        picture.colours[top : top + side, left : left + side] = photo
        picture.valid[top : top + side, left : left + side] = True
        places.append(
            shapely.box(*picture.transform @ (left, top), *picture.transform @ (left + side, top + side))
        )
    return picture.through(flight.camera), places


def in_a_mosaic(paths: Sequence[Path], flight: Flight) -> list[dict | None]:
    """Each photo's middle leaf, by `leaves` on a mosaic of them all."""
    picture, places = mosaic_of(paths, flight)
    result = survey(picture)
    return [middle_leaf(result.shapes, result.fields, place) for place in places]


def closed_canopy(split: str, work: Path, seed: int) -> Layout:
    """The orchard's leaves, outlined by SAM, and laid over each other on soil. A fifth of them are sick."""
    paths = photos_of("orchard", split)
    masks = main_leaves(paths, work / f"orchard-{split}.npz")
    leaves = {"healthy": [], "frogeye": []}
    for path, mask in zip(paths, masks, strict=True):
        if mask.any():
            leaves[path.parent.name].append((path, ndimage.binary_erosion(mask, iterations=2)))
    rng = np.random.default_rng(seed)
    side_px = round(PHOTO_MM / FINE_MM)
    steps = np.arange(20) * 0.42 * side_px
    corners = rng.permutation(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2))
    corners = (corners + rng.uniform(0, 0.15 * side_px, corners.shape)).astype(int)
    shape = (int(corners.max()) + side_px,) * 2
    kinds = rng.choice(list(leaves), len(corners), p=[0.8, 0.2])
    layout = Layout(soil(split, shape), np.zeros(shape, np.int16), np.zeros(shape, bool), kinds)
    for number, (kind, (top, left)) in enumerate(zip(kinds, corners, strict=True), 1):
        path, mask = leaves[kind][rng.integers(len(leaves[kind]))]
        turns = int(rng.integers(4))
        inside = np.rot90(np.array(Image.fromarray(mask).resize((side_px, side_px))), turns)
        at = np.s_[top : top + side_px, left : left + side_px]
        layout.picture[at][inside] = np.rot90(Flight(FINE_MM, False).shrunk(path), turns)[inside]
        layout.leaf_ids[at][inside] = number
    return layout
