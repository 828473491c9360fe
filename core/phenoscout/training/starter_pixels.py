"""Trains the pixel network on real lesions, real healthy beet and random scenes."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from phenoscout.classes import PixelClass
from phenoscout.models.pixel_network import PixelNetwork
from phenoscout.models.weights import best_device
from phenoscout.raster.composite import HEADROOM, white_level
from phenoscout.simulation.blade import Leaf
from phenoscout.simulation.disease import SPOT_DIAMETER_MM, symptoms
from phenoscout.simulation.texture import Floats
from phenoscout.training.camera import photograph, shrink
from phenoscout.training.cutouts import PHOTO_EXPONENT, as_reflectance
from phenoscout.training.loop import Schedule, optimise
from phenoscout.training.materials import LabelledPhoto
from phenoscout.training.scenes import FINE, Materials, random_scene

_CROP_PX = 64
_SCENE_PX = 192
_CLOSE_UPS = 7
_DISEASED_SHARE = 0.3
"""A pixel is diseased from this share of it up. Small spots fill no pixel, and would vanish at a half."""

Example = tuple[Floats, Floats]
"""A composite (3, rows, columns), and each class's share of each pixel (4, rows, columns)."""


def train_pixel_network(
    materials: Materials,
    lesions: Sequence[LabelledPhoto],
    healthy: Sequence[NDArray[np.uint8]],
    schedule: Schedule,
    checkpoint: Path,
) -> nn.Module:
    """`lesions` are labelled close-ups; `healthy` are pictures of healthy beet at 1 mm a pixel."""
    rng = np.random.default_rng(schedule.seed)
    torch.manual_seed(schedule.seed)
    device = best_device()
    network = PixelNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    fields = [_green_labels(photo) for photo in healthy]
    scenes: deque[Example] = deque(maxlen=400)
    close_ups: deque[Example] = deque(maxlen=300)
    beet: deque[Example] = deque(maxlen=300)
    weights = torch.tensor([1.0, 1.0, 1.5, 0.5], device=device)

    def losses() -> dict[str, Tensor]:
        while len(scenes) < min(schedule.steps or 20, 20) or rng.random() < 0.3:
            scenes.append(_scene(materials, rng))
        close_ups.append(_close_up(*lesions[int(rng.integers(len(lesions)))], rng))
        beet.append(_real_beet(*fields[rng.integers(len(fields))], rng))
        pools = [close_ups] * _CLOSE_UPS + [scenes] * 12 + [beet] * 4
        crops = [_crop(pool[rng.integers(len(pool))], rng) for pool in pools]
        pictures, shares = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*crops, strict=True))
        scores = network(pictures.contiguous(memory_format=torch.channels_last))
        classes = functional.cross_entropy(scores, _targets(shares), weights)
        return {"classes": classes} | _spot_losses(scores[_CLOSE_UPS:].float(), shares[_CLOSE_UPS:])

    return optimise(network, losses, schedule, checkpoint).cpu()


def paint_spots(
    reflectance: Floats, allowed: NDArray[np.bool_], spots: Floats, seed: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Paint simulated spots (rows of x, y and diameter, in pixels) on a photograph where `allowed`."""
    rows, columns = np.nonzero(allowed)
    leaf = Leaf(0, 0, 0, 100, 60, (1, 1, 1), seed, spots=spots, photographed=True)
    painted, diseased = reflectance.copy(), np.zeros_like(allowed)
    x, y = columns.astype(np.float32) + 0.5, rows.astype(np.float32) + 0.5
    painted[allowed], diseased[allowed] = symptoms(leaf, x, y, reflectance[allowed])
    return painted, diseased


def _spot_losses(scores: Tensor, shares: Tensor) -> dict[str, Tensor]:
    """Incidence turns on single pixels, which an average hardly feels.

    So the pixels of lone spots, and each picture's worst false alarms, count many times over.
    """
    others = [code for code in PixelClass if code != PixelClass.DISEASED]
    odds = scores[:, PixelClass.DISEASED] - scores[:, others].logsumexp(dim=1)
    diseased = shares[:, PixelClass.DISEASED]
    lone = (diseased > _DISEASED_SHARE) & (functional.avg_pool2d(diseased, 7, 1, 3) < 0.15)
    clean = functional.max_pool2d(diseased, 3, 1, 1) == 0
    worst = (functional.softplus(odds) * clean).flatten(1).topk(4).values
    return {
        "missed_spots": 8 * (functional.softplus(-odds) * lone).mean(),
        "false_alarms": 40 * worst.sum() / odds.numel(),
    }


def _targets(shares: Tensor) -> Tensor:
    """Soft labels, so that a trace of a spot in a pixel is neither demanded nor punished."""
    diseased = torch.clamp(0.5 + (shares[:, PixelClass.DISEASED] - _DISEASED_SHARE) / 0.4, 0, 1)
    others = shares.clone()
    others[:, PixelClass.DISEASED] = 0
    targets = others / others.sum(dim=1, keepdim=True).clamp(min=1e-6) * (1 - diseased[:, None])
    targets[:, PixelClass.DISEASED] = diseased
    return targets


def _shares(classes: NDArray[np.uint8], size: tuple[int, int]) -> Floats:
    return shrink(np.stack([classes == code for code in PixelClass]).astype(np.float32), size)


def _photograph(reflectance: Floats, rng: np.random.Generator) -> Floats:
    """Some cameras clip their glints, and some don't."""
    ceiling = HEADROOM if rng.random() < 0.7 else rng.uniform(1, 1.4)
    return photograph(reflectance, rng, colour_spread=0.6, ceiling=ceiling)


def _scene(materials: Materials, rng: np.random.Generator) -> Example:
    """Some are seen from close up: else a spot that fills several pixels passes for a hole in the leaf."""
    close = rng.random() < 0.25
    scene = random_scene(materials, _SCENE_PX, rng, beet_share=0.93, diseased_share=0.8 if close else 0.6)
    size, span = (_SCENE_PX, _SCENE_PX), int(_SCENE_PX * (rng.uniform(0.7, 1.4) if close else FINE))
    seen = shrink(scene.reflectance[:span, :span].transpose(2, 0, 1), size).transpose(1, 2, 0)
    return _photograph(seen, rng), _shares(scene.classes[:span, :span], size)


def _close_up(photo: NDArray[np.uint8], labels: NDArray[np.uint8], rng: np.random.Generator) -> Example:
    scale = 1 if rng.random() < 0.6 else rng.uniform(0.25, 0.7)
    size = (int(photo.shape[1] * scale), int(photo.shape[0] * scale))
    picture = shrink(photo.transpose(2, 0, 1).astype(np.float32), size)
    picture *= rng.lognormal(0, 0.025, (3, 1, 1)).astype(np.float32) * np.float32(
        2 ** rng.uniform(-0.25, 0.3)
    )
    picture /= white_level(photo.reshape(-1, 3)[::50].T.astype(np.float32))
    return np.minimum(picture, HEADROOM), _shares(np.where(labels == 0, PixelClass.OTHER, labels), size)


def _green_labels(photo: NDArray[np.uint8]) -> tuple[Floats, NDArray[np.bool_]]:
    """Model-labelled by colour: green is healthy leaf, and so are the glints and ribs that it encloses."""
    red, green, blue = ndimage.gaussian_filter(photo.astype(np.float32), (0.7, 0.7, 0)).transpose(2, 0, 1)
    leaf = ndimage.binary_closing((green > 0.97 * red) & (green > 1.3 * blue + 2), iterations=2)
    holes, _ = ndimage.label(~leaf)
    return as_reflectance(photo), ndimage.binary_opening(leaf | (np.bincount(holes.ravel()) < 80)[holes])


def _real_beet(reflectance: Floats, leaf: NDArray[np.bool_], rng: np.random.Generator) -> Example:
    """Half of these get spots: else the network could learn that real beet is never sick."""
    span = int(
        _CROP_PX * rng.choice([rng.uniform(1, 2), rng.uniform(2, 3), rng.uniform(3, 4)], p=[0.25, 0.6, 0.15])
    )
    while True:
        top, left = (int(rng.integers(side - span + 1)) for side in leaf.shape)
        window = np.s_[top : top + span, left : left + span]
        if rng.random() < 0.01 + 3 * leaf[window][::4, ::4].mean():
            break
    picture, classes = reflectance[window], leaf[window].astype(np.uint8)
    if rng.random() < 0.5:
        count = int(span**2 * 10 ** rng.uniform(-3.3, -2)) + 1
        spots = np.column_stack([rng.uniform(0, span, (count, 2)), rng.uniform(*SPOT_DIAMETER_MM, count)])
        picture, diseased = paint_spots(
            picture, leaf[window], spots.astype(np.float32), int(rng.integers(1 << 20))
        )
        classes[diseased] = PixelClass.DISEASED
    size = (_CROP_PX, _CROP_PX)
    coded = shrink(np.ascontiguousarray(picture.transpose(2, 0, 1)) ** PHOTO_EXPONENT, size)
    return _photograph(coded.transpose(1, 2, 0) ** (1 / PHOTO_EXPONENT), rng), _shares(classes, size)


def _crop(example: Example, rng: np.random.Generator) -> Example:
    """A random square, from the better of two draws by its amount of leaf and lesion."""
    picture, shares = example
    corners = rng.integers(np.array(picture.shape[1:]) - _CROP_PX + 1, size=(2, 2))
    windows = [np.s_[:, top : top + _CROP_PX, left : left + _CROP_PX] for top, left in corners]
    window = max(
        windows, key=lambda w: shares[w][PixelClass.HEALTHY].sum() + 4 * shares[w][PixelClass.DISEASED].sum()
    )
    turns, mirror = int(rng.integers(4)), int(rng.choice([1, -1]))
    return np.rot90(picture[window], turns, (1, 2))[:, ::mirror], np.rot90(shares[window], turns, (1, 2))[
        :, ::mirror
    ]
