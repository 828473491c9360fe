"""Gathers the photographs that a recipe names, with their labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from phenoscout.classes import PixelClass
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.reading import read_labels
from phenoscout.progress import ignore_progress
from phenoscout.raster.outlines import rasterise_labels
from phenoscout.simulation.blade import Cutout
from phenoscout.simulation.texture import Floats
from recipes.colour_labels import field_classes, green_of, is_one_whole_leaf, spot_classes
from recipes.cutouts import as_reflectance, labelled_cutout, prompted_leaves, read_photo
from recipes.field_outlines import main_leaves
from recipes.scene import DOUBTFUL, UNLABELLED, Photo
from recipes.symptoms import Spot, spots_of

_WEED = 2
_SMALLEST_WEED_PX = 120
_SMALLEST_CUTOUT_PX = 250


@dataclass(frozen=True)
class Materials:
    """These are the photographs to build scenes from. Any kind may be lacking."""

    beet: Sequence[Photo] = ()
    """These show rows of healthy beet."""
    field: Sequence[Photo] = ()
    """These each show one leaf, with spots or healthy, as it grew."""
    leaves: Sequence[Sequence[Photo]] = ()
    """These are the single leaves of each crop, beet last, with 0 for the class of all around them."""
    spots: Sequence[Sequence[Spot]] = ()
    """These are the lesions of each disease."""
    close_ups: Sequence[Photo] = ()
    """These show single leaves on a plain ground, with their lesions labelled by people."""
    beet_leaves: Sequence[Cutout] = ()
    other_leaves: Sequence[Cutout] = ()
    soils: Sequence[Floats] = ()
    """These hold the reflectance of soil, at about 1 mm a pixel."""
    weeds: Sequence[Cutout] = ()


def gather_materials(recipe: Mapping[str, Any], recipe_folder: Path, data: Path, work: Path) -> Materials:
    """Read what the recipe's `materials` table names, less what it holds out.

    Outlines are cached in `work`.
    """
    table = recipe["materials"]
    soils = []
    for soil in table["soils"]:
        left, top, right, bottom = soil["box"]
        soils.append(as_reflectance(read_photo(data / soil["picture"])[top:bottom, left:right]))
    prompted = list(prompted_leaves(recipe_folder / table["prompts"], data, work / "outlines.npz"))
    beet = [
        _beet(entry, [mask for name, mask, _ in prompted if name == entry["picture"]], data, work)
        for entry in table["beet"]
    ]
    outlined = [leaf for photo in beet for leaf in _single_leaves(photo)]
    close_ups = list(_close_ups(table["close_ups"], data))
    field = [list(_field(crop, table["field"]["pixel_mm"], data, work)) for crop in table["field"]["crops"]]
    bench = [list(_on_black(crop, table["bench"], data)) for crop in table["bench"]["crops"]]
    crops = [[leaf for photo in photos for leaf in _single_leaves(photo)] for photos in (*field, close_ups)]
    crops += bench
    others = [leaf for leaves in crops for leaf in leaves[::4] if leaf.leaf_ids.max() > 0]
    return Materials(
        beet=beet,
        field=[photo for photos in field for photo in photos],
        leaves=[*crops, outlined],
        spots=[[spot for leaf in leaves for spot in spots_of(leaf)] for leaves in crops],
        close_ups=close_ups,
        beet_leaves=[leaf for _, _, leaf in prompted]
        + [_cutout(leaf) for leaf in outlined if leaf.pixel_mm > 1],
        other_leaves=[_cutout(leaf.halved) for leaf in others],
        soils=soils,
        weeds=_weeds(data / table["weeds"]["picture"], data / table["weeds"]["classes"]),
    )


def _beet(entry: Mapping[str, Any], masks: Sequence[NDArray[np.bool_]], data: Path, work: Path) -> Photo:
    """Read a photo of beet, whose leaves are those of the entry's layer, or else the prompted `masks`."""
    pixels = read_photo(data / entry["picture"])[:, : entry.get("columns")]
    green = green_of(pixels)
    leaf_ids = _layer_of_leaves(entry, data, work) if "leaves" in entry else np.zeros(green.shape, np.int32)
    for number, mask in enumerate(masks, 1):
        leaf_ids[mask] = number
    classes = (green | ndimage.binary_erosion(leaf_ids > 0)).astype(np.uint8)
    # The green rim that an outline leaves is no further leaf.
    leaf_ids[ndimage.binary_opening(green & (leaf_ids == 0))] = UNLABELLED
    return Photo(pixels, leaf_ids, classes, entry["pixel_mm"])


def _layer_of_leaves(entry: Mapping[str, Any], data: Path, work: Path) -> NDArray[np.int32]:
    """Return each pixel's leaf number, from the entry's layer of outlines."""
    cache = work / f"{Path(entry['leaves']).stem}.npz"
    if not cache.exists():
        options = LabelOptions(ortho=data / entry["picture"], whole=True, with_drafts=True)
        (area,) = read_labels([data / entry["leaves"]], "leaves", options, ignore_progress)
        shapes = [label.shape for label in area.labels]
        np.savez_compressed(cache, rasterise_labels(shapes, area.grid.box.shape, area.grid.transform))
    with np.load(cache) as stored:
        return np.asarray(stored["arr_0"])


def _on_black(crop: Mapping[str, Sequence[str]], table: Mapping[str, Any], data: Path) -> Iterator[Photo]:
    """Yield a crop's photos of single leaves on black, model-labelled by their colours.

    The last pictures of each folder are held out, since neighbours may show the same leaf.
    """
    for folder in (*crop["sick"], *crop["healthy"]):
        paths = sorted((data / folder).glob("*.jpg"))
        for path in paths[: round(len(paths) * (1 - table["held_share"]))]:
            pixels = read_photo(path)
            classes = spot_classes(pixels, sick=folder in crop["sick"])
            inside = classes > 0
            # A few pictures have kept their background.
            if inside.mean() < 0.8:
                leaf_ids = inside * np.int32(1 if is_one_whole_leaf(inside) else UNLABELLED)
                yield Photo(pixels, leaf_ids, classes, table["pixel_mm"])


def _field(crop: Mapping[str, Sequence[str]], pixel_mm: float, data: Path, work: Path) -> Iterator[Photo]:
    """Yield a crop's field photos, with the main leaf outlined by SAM, and its lesions found by colour.

    The other plants around a sick leaf may have spots too. Those around a healthy one must teach that there
    is no disease in the background, over which an outline may stray.
    """
    for folder in (*crop["sick"], *crop["healthy"]):
        paths = sorted((data / folder).glob("*.jpg"))
        masks = main_leaves(paths, work / f"{folder.replace('/', '-')}.npz")
        is_sick = folder in crop["sick"]
        for path, mask in zip(paths, masks, strict=True):
            if not mask.any():
                continue
            pixels = read_photo(path)
            classes = field_classes(pixels, mask, sick=is_sick)
            if is_sick and not (classes == PixelClass.DISEASED).any():
                continue
            plants = ndimage.binary_closing(green_of(pixels), iterations=4, border_value=1) & ~mask
            classes[plants] = DOUBTFUL if is_sick else PixelClass.HEALTHY
            yield Photo(pixels, np.where(plants, np.int32(UNLABELLED), mask), classes, pixel_mm)


def _close_ups(table: Mapping[str, Any], data: Path) -> Iterator[Photo]:
    """Yield the close-ups with their lesion masks, less those that are held out."""
    folder = data / table["folder"]
    for number, path in enumerate(sorted((folder / "images").glob("*.jpg"))):
        if number % table["hold_out_every"]:
            with Image.open(folder / "labels" / f"{path.stem}.png") as image:
                labels = np.array(image)
            classes = np.where(labels == 0, PixelClass.OTHER, labels).astype(np.uint8)
            yield Photo(read_photo(path), (labels > 0).astype(np.int32), classes, table["pixel_mm"])


def _single_leaves(photo: Photo) -> Iterator[Photo]:
    """Yield each numbered leaf of a photo on its own, unless it is small."""
    for number, box in enumerate(ndimage.find_objects(photo.leaf_ids.clip(0)), 1):
        if not box:
            continue
        inside = photo.leaf_ids[box] == number
        if photo.pixel_mm < 1:
            # The rim of a fine outline holds some of the ground, which would give its source away.
            inside = ndimage.binary_erosion(inside, iterations=2)
        if inside.sum() >= _SMALLEST_CUTOUT_PX:
            yield Photo(
                photo.pixels[box].copy(), inside.astype(np.int32), photo.classes[box] * inside, photo.pixel_mm
            )


def _cutout(leaf: Photo) -> Cutout:
    """Return a single leaf as the simulator takes it."""
    labels = np.where(leaf.classes == PixelClass.DISEASED, 2, leaf.leaf_ids > 0).astype(np.uint8)
    return labelled_cutout(leaf.pixels, labels)


def _weeds(picture: Path, classes: Path) -> list[Cutout]:
    """Cut out whole weed plants from a picture with PhenoBench's classes."""
    with Image.open(classes) as labels:
        photo = read_photo(picture)
        plants, _ = ndimage.label(np.array(labels) == _WEED, np.ones((3, 3)))
    found = [(photo[at], plants[at] == number) for number, at in enumerate(ndimage.find_objects(plants), 1)]
    return [
        labelled_cutout(part, inside.astype(np.uint8))
        for part, inside in found
        if inside.sum() >= _SMALLEST_WEED_PX
    ]
