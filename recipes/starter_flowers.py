"""Trains the starter flower network. The patches' negatives are all rice leaves, so it gets more kinds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from phenoscout.cameras.pictures import Pixels, files_under, read_pixels
from phenoscout.heading.sorted_windows import Patch
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.label_formats.patches import patches_under
from phenoscout.models.architectures import COMPACT_RESNET
from phenoscout.models.engines import Floats
from phenoscout.models.flower_network import FlowerNetwork
from phenoscout.progress import ignore_progress
from phenoscout.simulation.paddy import open_water
from phenoscout.training.flower_examples import from_patches, some_windows
from phenoscout.training.flower_fitting import Example, calibration_windows, fit, kept_side_px
from phenoscout.training.published import load_published

_PILE_PX = 420
_BLACK = 20


def train_flower_network(table: dict[str, Any], data: Path) -> tuple[FlowerNetwork, list[Floats]]:
    """Train the network by its recipe, and return it with windows to calibrate its quantisation."""
    network = FlowerNetwork(COMPACT_RESNET)
    rng = np.random.default_rng(table["seed"])
    load_published(network.body, table["backbone"])
    side_px = kept_side_px(network)
    patches = enumerate(patches_under(data / table["patches"]))
    learned = [
        Patch(path, flower, "") for number, (path, flower) in patches if number % table["hold_out_every"]
    ]
    # The rice leaves count twice, or the other negatives would crowd them out.
    examples = list(from_patches([*learned, *(p for p in learned if not p.flower)], side_px, ignore_progress))
    for pixels, window_px, count in _other_pictures(table, data, rng):
        shot = ScaledPicture(pixels, pixels.shape[:2])
        windows = some_windows(shot, SlidingWindow(window_px, window_px // 4), count, side_px, rng)
        examples += [Example(window, False, "other") for window in windows]
    fit(
        network,
        examples,
        epochs=table["epochs"],
        keep_colour=False,
        seed=table["seed"],
        progress=ignore_progress,
    )
    return network, calibration_windows(examples, network.side_px)


def _other_pictures(
    table: dict[str, Any], data: Path, rng: np.random.Generator
) -> Iterator[tuple[Pixels, int, int]]:
    """Yield pictures without flowers, each with the side and the number of the windows to take from it."""
    others = [(read_pixels(data / other["picture"]), other["windows"]) for other in table["others"]]
    others += [(np.array(open_water(rng)), 2) for _ in range(table["duckweed_pictures"])]
    leaves = [path for folder in table["piles"]["leaves"] for path in files_under(data / folder)[0]]
    others += [(_pile(leaves, rng), 2) for _ in range(table["piles"]["pictures"])]
    for pixels, count in others:
        for window_px in table["other_windows_px"]:
            yield pixels, window_px, count
    panicles = table["panicles"]
    for path in sorted((data / panicles["folder"]).glob("*.jpg")):
        if not path.name.startswith(panicles["held_out"]):
            for window_px in panicles["windows_px"]:
                yield read_pixels(path), window_px, 1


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
