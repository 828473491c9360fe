"""Every picture that may ship and shows no flowering rice is gathered as ground for the flower starter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from phenoscout.cameras.pictures import Pixels, read_pixels, resized
from phenoscout.label_formats.patches import patches_under
from phenoscout.models.architectures import VIEWS
from phenoscout.simulation.paddy import open_water
from recipes.rice_scenes import UNLABELLED, Ground

_PILE_PX = 420
_BLACK = 20
_OLD_PANICLE_PX = (100, 200)


class RiceMaterials:
    """These are the `flowers`, the `leaves` and the `old_panicles` as patches, and the kinds of ground."""

    def __init__(self, table: dict[str, Any], data: Path, rng: np.random.Generator) -> None:
        listed = enumerate(patches_under(data / table["patches"]))
        patches = [(read_pixels(path), flower) for n, (path, flower) in listed if n % table["hold_out_every"]]
        self.flowers = [pixels for pixels, flower in patches if flower]
        self.leaves = [pixels for pixels, flower in patches if not flower]
        paths = _paths(data, [table["panicles"]], table["held_out"])
        tiles = list(map(read_pixels, paths))
        masks = [np.array(Image.open(path.with_name(f"{path.stem}_mask.png"))) > 0 for path in paths]
        self.old_panicles = [
            own for pair in zip(tiles, masks, strict=True) for own in _around_panicles(*pair, rng)
        ]
        broad = _paths(data, table["piled_leaves"], table["held_out"])
        made = {
            "rice": _sheets(tiles, 256, 8, 16, rng),
            "far rice": _sheets(tiles, 64, 24, 4, rng),
            "rice leaves": _sheets(self.leaves, 140, 8, 24, rng),
            "piles": _sheets([_pile(broad, rng) for _ in range(100)], _PILE_PX, 3, 12, rng),
            "open water": [np.array(open_water(rng)) for _ in range(40)],
        }
        self.grounds = []
        for entry in table["grounds"]:
            pictures = made.get(entry.get("made", "")) or list(
                map(read_pixels, _paths(data, entry["pictures"], table["held_out"]))
            )
            if side_px := entry.get("tiled_px"):
                pictures = _sheets(pictures, side_px, 5, len(pictures) // 12, rng)
            view = VIEWS.index(entry["view"]) if "view" in entry else UNLABELLED
            self.grounds.append(Ground(pictures, entry["weight"], tuple(entry["scales"]), view))


def _paths(data: Path, patterns: Sequence[str], held_out: Sequence[str]) -> list[Path]:
    paths = (path for pattern in patterns for path in sorted(data.glob(pattern)))
    return [path for path in paths if not path.name.startswith(tuple(held_out))]


def _around_panicles(tile: Pixels, mask: np.ndarray, rng: np.random.Generator) -> list[Pixels]:
    """Cut out a few squares whose middles are on the panicles of a tile."""
    points = np.argwhere(mask)
    squares = []
    for point in rng.permutation(points)[: min(len(points) // 1500, 6)]:
        side = rng.integers(*_OLD_PANICLE_PX)
        top, left = np.clip(point - side // 2, 0, len(tile) - side)
        squares.append(tile[top : top + side, left : left + side])
    return squares


def _sheets(
    pictures: Sequence[Pixels], side_px: int, across: int, count: int, rng: np.random.Generator
) -> list[Pixels]:
    """Lay small pictures side by side, at random, on `count` square sheets."""
    tiles = [resized(picture, side_px, side_px) for picture in pictures]
    return [
        np.vstack([np.hstack([np.rot90(tiles[n], int(rng.integers(4))) for n in row]) for row in sheet])
        for sheet in rng.integers(len(tiles), size=(count, across, across))
    ]


def _pile(leaves: Sequence[Path], rng: np.random.Generator) -> Pixels:
    """Lay broad leaves, photographed on black, over each other. The upper ones are brighter."""
    ground = rng.choice([15, 40, 240], p=[0.4, 0.3, 0.3]) * rng.uniform(0.85, 1.05, 3)
    pile = Image.new("RGB", (_PILE_PX, _PILE_PX), tuple(ground.astype(int)))
    for light in np.linspace(0.6, rng.uniform(1.2, 2), rng.integers(15, 50)):
        leaf = Image.fromarray(read_pixels(leaves[int(rng.integers(len(leaves)))]))
        leaf = leaf.resize(tuple(rng.integers(70, 240, 2))).rotate(
            rng.uniform(0, 360), Image.Resampling.BILINEAR, True
        )
        shape = leaf.convert("L").point(lambda value: 255 * (value > _BLACK)).filter(ImageFilter.MinFilter(3))
        lit = ImageEnhance.Color(ImageEnhance.Brightness(leaf).enhance(light)).enhance(rng.uniform(1, 2))
        pile.paste(lit, tuple(rng.integers(-120, _PILE_PX - 40, 2)), shape)
    return np.array(pile)
