"""Gathers the photographs that a recipe names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from phenoscout.simulation.blade import Cutout
from phenoscout.training.cutouts import as_reflectance, labelled_cutout, prompted_cutouts, read_photo
from phenoscout.training.scenes import Materials

_WEED, _SMALLEST_WEED_PX = 2, 120

LabelledPhoto = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def labelled_photos(folder: Path, part: slice = slice(None)) -> Iterator[LabelledPhoto]:
    """Pairs from `images/*.jpg` and `labels/*.png`, in the order of their names."""
    for path in sorted((folder / "images").glob("*.jpg"))[part]:
        with Image.open(folder / "labels" / f"{path.stem}.png") as labels:
            yield read_photo(path), np.array(labels)


def gather_materials(recipe: Mapping[str, Any], recipe_folder: Path, data: Path, work: Path) -> Materials:
    """Cut out the leaves and the bare soil that the recipe's `materials` table names."""
    table = recipe["materials"]
    soils = []
    for soil in table["soils"]:
        left, top, right, bottom = soil["box"]
        soils.append(as_reflectance(read_photo(data / soil["picture"])[top:bottom, left:right]))
    others = labelled_photos(data / table["lesions"], slice(1, None, table["hold_out_every"]))
    return Materials(
        beet_leaves=prompted_cutouts(recipe_folder / table["prompts"], data, work / "outlines.npz"),
        other_leaves=[labelled_cutout(photo[::2, ::2], labels[::2, ::2]) for photo, labels in others],
        soils=soils,
        weeds=_weeds(data / table["weeds"]["picture"], data / table["weeds"]["classes"]),
    )


def _weeds(picture: Path, classes: Path) -> list[Cutout]:
    """Whole weed plants, from a picture with PhenoBench's classes."""
    with Image.open(classes) as labels:
        photo, (plants, _) = read_photo(picture), ndimage.label(np.array(labels) == _WEED, np.ones((3, 3)))
    found = [(photo[at], plants[at] == number) for number, at in enumerate(ndimage.find_objects(plants), 1)]
    return [
        labelled_cutout(part, inside.astype(np.uint8))
        for part, inside in found
        if inside.sum() >= _SMALLEST_WEED_PX
    ]
