"""Gathers the photographs that a recipe names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phenoscout.training.cutouts import as_reflectance, labelled_cutout, prompted_cutouts, read_photo
from phenoscout.training.scenes import Materials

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
    )
