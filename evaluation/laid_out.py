"""Real leaves with real spots, laid on real soil as one mosaic."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from evaluation.faults import as_bytes
from evaluation.pictures import DATA
from phenoscout.classes import PixelClass
from recipes.colour_labels import spot_classes
from recipes.cutouts import read_photo

SICK = ("frogeye", "scorch")
PARTNERS = {"frogeye": "apple_healthy", "scorch": "strawberry_healthy"}
PARTNERS |= {healthy: sick for sick, healthy in PARTNERS.items()}
FINE_MM = 0.625
"""A photograph of 256 pixels is then 16 cm wide."""
_PITCH_PX = 320
_HELD_SHARE = 0.15
_SOILS = {"test": "beet/test/rows_south.tif", "validation": "beet/train/rows_north.tif"}
_BARE_COLUMNS = slice(1150, 1340)
"""Of those pictures, which are at 1 mm."""


@dataclass
class Layout:
    """At `FINE_MM`. Leaf n has the kind `kinds[n - 1]`. `spots` are model-labelled by their colour."""

    picture: np.ndarray
    leaf_ids: np.ndarray
    spots: np.ndarray
    kinds: np.ndarray

    def flown(self, pixel_mm: float) -> np.ndarray:
        """The picture, averaged onto coarser pixels."""
        size = [round(side * FINE_MM / pixel_mm) for side in self.leaf_ids.shape[::-1]]
        return np.array(Image.fromarray(self.picture).resize(size, Image.Resampling.BOX))


def photographs(split: str, kind: str) -> list[Path]:
    """For validation, those that the recipe holds out."""
    paths = sorted((DATA / "spots" / split.replace("validation", "train") / kind).glob("*.jpg"))
    return paths[round(len(paths) * (1 - _HELD_SHARE)) :] if split == "validation" else paths


def lay_out(split: str, *, swap_colours: bool = False, step: int = 1) -> Layout:
    """Every `step`th leaf, in a random order. `swap_colours` gives each its partner kind's mean colour."""
    leaves = [(kind, read_photo(path)) for kind in PARTNERS for path in photographs(split, kind)[::step]]
    leaves = [(kind, photo, spot_classes(photo, sick=kind in SICK)) for kind, photo in leaves]
    means = {
        kind: np.mean(
            [photo[classes > 0].mean(axis=0) for own, photo, classes in leaves if own == kind], axis=0
        )
        for kind in PARTNERS
    }
    columns = int(np.ceil(np.sqrt(len(leaves))))
    shape = (-(-len(leaves) // columns) * _PITCH_PX, columns * _PITCH_PX)
    layout = Layout(soil(split, shape), np.zeros(shape, np.int16), np.zeros(shape, bool), np.array([]))
    order = np.random.default_rng(0).permutation(len(leaves))
    for place, (kind, photo, classes) in enumerate(leaves[index] for index in order):
        top, left = (_PITCH_PX * index + (_PITCH_PX - len(photo)) // 2 for index in divmod(place, columns))
        at = np.s_[top : top + len(photo), left : left + len(photo)]
        inside = classes > 0
        gains = means[PARTNERS[kind]] / photo[inside].mean(axis=0) if swap_colours else 1
        layout.picture[at][inside] = as_bytes(photo[inside] * gains)
        layout.leaf_ids[at][inside] = place + 1
        layout.spots[at] = ndimage.binary_dilation(classes == PixelClass.DISEASED, iterations=4)
    layout.kinds = np.array([leaves[index][0] for index in order])
    return layout


def soil(split: str, shape: tuple[int, int]) -> np.ndarray:
    soil = Image.fromarray(read_photo(DATA / _SOILS[split])[:, _BARE_COLUMNS])
    fine = np.array(soil.resize([round(side / FINE_MM) for side in soil.size], Image.Resampling.LANCZOS))
    rims = [(0, max(wanted - side, 0)) for wanted, side in zip(shape, fine.shape, strict=False)]
    return np.pad(fine, [*rims, (0, 0)], "symmetric")[: shape[0], : shape[1]].copy()
