"""Makes many training pictures from a few labelled ones, in the five ways of Barreto et al. (2023).

The mixtures are theirs. Their Table 1 is not known to us, so every chance and range below is ours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torchvision.ops import masks_to_boxes
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

from phenoscout.errors import LabelError
from phenoscout.labels.areas import DAMAGED
from phenoscout.labels.samples import Sample
from phenoscout.training.leaf_plan import MIXTURES, Strategy
from phenoscout.training.variations import through_a_camera

_PASTED_SIDE_PX = 512
_PASTED_LEAVES = (70, 140)
_LEAF_SCALES = (0.75, 1.25)
_LEAF_STOPS = 0.3
_ANY_ANGLE_CHANCE = 0.5
_CROP_CHANCE = 0.7
_SHIFT_CHANCE = 0.5
_BRIGHTNESS_CHANCE = 0.7
_ZOOM_STOPS = 0.35
_SHIFT = 0.03
_BRIGHTNESS_STOPS = 0.3
_ON_A_LEAF_CHANCE = 0.85
_DAMAGED_WEIGHT = 3
_CAMERA_CHANCE = 0.5
SMALLEST_LEAF_PX = 12


@dataclass(frozen=True)
class Picture:
    """A picture is a composite (3, rows, columns) in bytes, with its labelled leaves.

    `ids` has each pixel's leaf number, from 1, and `damaged` says for each number whether that leaf is.
    """

    pixels: NDArray[np.uint8]
    ids: NDArray[np.int32]
    damaged: NDArray[np.bool_]

    @classmethod
    def of(cls, sample: Sample) -> "Picture":
        """Return a sample's picture, black beyond the labelled area as a mosaic's void is."""
        pixels = (255 * sample.blanked().pixels.clip(0, 1)).round().astype(np.uint8)
        damaged = [False, *(label.kind == DAMAGED for label in sample.area.labels)]
        return cls(pixels, sample.numbers(), np.array(damaged))

    @cached_property
    def boxes(self) -> dict[int, tuple[slice, ...]]:
        """Return the rows and columns that each leaf spans, by its number."""
        return {number: at for number, at in enumerate(ndimage.find_objects(self.ids), 1) if at}

    def part(self, at: tuple[slice, ...]) -> "Picture":
        """Return the picture cropped to these rows and columns."""
        return Picture(self.pixels[:, *at], self.ids[at], self.damaged)


class TrainingSet:
    """A training set has `size` pictures of `side_px`, each made on demand and the same every time."""

    def __init__(
        self, pictures: Sequence[Picture], strategy: Strategy, size: int, side_px: int, seed: int
    ) -> None:
        self._pictures = pictures
        self._side_px = side_px
        self._seed = seed
        self.size = size
        labelled, pasted, self._rounds = MIXTURES[strategy]
        self._labelled_share = labelled / (labelled + pasted)
        self._pasted_count = max(round(size / self._rounds * (1 - self._labelled_share)), 1)
        # A large area deserves more windows than a small one, and bare ground fewer than leaves.
        weights = np.array([np.sqrt(p.ids.size) * np.sqrt(len(p.boxes) + 1) for p in pictures])
        self._chances = weights / weights.sum()
        self._leaves = [leaf for picture in pictures for leaf in _whole_leaves(picture)] if pasted else []
        if pasted and not self._leaves:
            raise LabelError(
                f"Strategy {strategy} pastes whole leaves, and every label is cut. Use strategy V."
            )

    def is_labelled(self, index: int) -> bool:
        """Return whether this example comes from a labelled picture, not from pasting."""
        return int((index + 1) * self._labelled_share) > int(index * self._labelled_share)

    def example(self, index: int) -> tuple[Tensor, dict[str, Tensor]]:
        """Return an example's composite, and its leaves as torchvision's targets."""
        rng = np.random.default_rng([self._seed, 1, index])
        if self.is_labelled(index):
            picture = self._pictures[rng.choice(len(self._pictures), p=self._chances)]
        else:
            picture = self.pasted(index % self._pasted_count)
        pixels, ids = _window(picture, self._side_px, rng, augment=self._rounds > 1)
        numbers, sizes = ids.unique(return_counts=True)
        numbers = numbers[(numbers > 0) & (sizes >= SMALLEST_LEAF_PX)]
        masks = ids == numbers[:, None, None]
        return pixels, targets_of(masks, torch.from_numpy(picture.damaged)[numbers])

    def pasted(self, number: int) -> Picture:
        """Paste whole leaves, each flipped, scaled and brightened, on the ground of a labelled picture."""
        rng = np.random.default_rng([self._seed, 2, number])
        pixels = _ground(self._pictures[int(rng.integers(len(self._pictures)))], rng)
        ids = np.zeros(pixels.shape[1:], np.int32)
        damaged = [False]
        for leaf_id in range(1, rng.integers(*_PASTED_LEAVES, endpoint=True) + 1):
            planes, is_damaged = self._leaves[rng.integers(len(self._leaves))]
            size = np.clip(np.multiply(planes.shape[1:], rng.uniform(*_LEAF_SCALES)), 1, _PASTED_SIDE_PX)
            flips = [axis for axis in (1, 2) if rng.random() < 0.5]
            leaf = functional.resize(planes.flip(flips), size.round().astype(int).tolist()).numpy()
            top, left = (rng.integers(_PASTED_SIDE_PX - side + 1) for side in leaf.shape[1:])
            at = np.s_[top : top + leaf.shape[1], left : left + leaf.shape[2]]
            inside = leaf[3] > 127
            gain = 2 ** (_LEAF_STOPS * rng.uniform(-1, 1))
            pixels[:, *at][:, inside] = (leaf[:3, inside] * gain).clip(0, 255)
            ids[at][inside] = leaf_id
            damaged.append(is_damaged)
        return Picture(pixels, ids, np.array(damaged))


def targets_of(masks: Tensor, damaged: Tensor | None = None) -> dict[str, Tensor]:
    """Return torchvision's targets for these masks. Class 1 is a leaf, and 2 a damaged one."""
    masks = masks.to(torch.uint8)
    boxes = masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1])
    labels = torch.ones(len(masks), dtype=torch.int64)
    return {"boxes": boxes, "masks": masks, "labels": labels if damaged is None else labels + damaged}


def _window(picture: Picture, side_px: int, rng: np.random.Generator, augment: bool) -> tuple[Tensor, Tensor]:
    """Return the pixels and leaf numbers of a random square, which mostly lies around a leaf.

    With `augment` it is seen in another pose, light and camera.
    """
    zoom = 1.0
    if augment and rng.random() < _CROP_CHANCE:
        zoom = 2 ** (_ZOOM_STOPS * rng.uniform(-1, 1))
    centre = rng.random(2) * picture.ids.shape
    shape = np.array(picture.ids.shape)
    if picture.boxes and rng.random() < _ON_A_LEAF_CHANCE:
        weights = np.where(picture.damaged[list(picture.boxes)], _DAMAGED_WEIGHT, 1)
        at = picture.boxes[rng.choice(list(picture.boxes), p=weights / weights.sum())]
        centre = np.array([(s.start + s.stop) / 2 for s in at]) + rng.uniform(-0.3, 0.3, 2) * side_px
    half = np.minimum(side_px / zoom, shape) / 2
    # The reach leaves room to turn. The picture is padded with black where it runs out.
    reach = side_px // 2 + round(side_px * 0.45)
    top, left = (centre.clip(half, shape - half).astype(int) - reach).tolist()
    pixels = functional.crop(torch.from_numpy(picture.pixels), top, left, 2 * reach, 2 * reach) / 255
    ids = functional.crop(torch.from_numpy(picture.ids[None]), top, left, 2 * reach, 2 * reach).float()
    if augment:
        angle = rng.uniform(0, 360) if rng.random() < _ANY_ANGLE_CHANCE else 90.0 * rng.integers(4)
        flips = [2] if rng.random() < 0.5 else []
        pose = {"angle": angle, "translate": [0, 0], "scale": zoom, "shear": [0, 0]}
        pixels = functional.affine(pixels.flip(flips), **pose, interpolation=InterpolationMode.BILINEAR)
        ids = functional.affine(ids.flip(flips), **pose, interpolation=InterpolationMode.NEAREST)
        if rng.random() < _SHIFT_CHANCE:
            pixels += torch.from_numpy(rng.uniform(-_SHIFT, _SHIFT, (3, 1, 1))).float() * (pixels > 0)
        if rng.random() < _BRIGHTNESS_CHANCE:
            pixels *= 2 ** (_BRIGHTNESS_STOPS * rng.uniform(-1, 1))
    pixels = functional.center_crop(pixels, [side_px])
    ids = functional.center_crop(ids, [side_px])
    if augment and rng.random() < _CAMERA_CHANCE:
        pixels = torch.from_numpy(through_a_camera(pixels.clamp(min=0).numpy(), rng))
    return pixels.clamp(0, 1), ids[0].long()


def _whole_leaves(picture: Picture) -> list[tuple[Tensor, bool]]:
    """Return the leaves that are in one piece, and not cut by the edge of their area.

    Each comes as its colours with its mask for a fourth plane, and whether it is damaged.
    """
    leaves = []
    seen = ndimage.binary_erosion(picture.pixels.any(axis=0))
    for number, at in picture.boxes.items():
        inside = picture.ids[at] == number
        is_whole = seen[at][inside].all() and ndimage.label(inside, np.ones((3, 3)))[1] == 1
        if is_whole and inside.sum() >= SMALLEST_LEAF_PX:
            planes = np.concatenate([picture.pixels[:, *at], 255 * inside[None].astype(np.uint8)])
            leaves.append((torch.from_numpy(planes), bool(picture.damaged[number])))
    return leaves


def _ground(picture: Picture, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return a part of the picture with its leaves painted over by the nearest ground, mirrored to size."""
    top, left = (rng.integers(max(side - _PASTED_SIDE_PX, 0) + 1) for side in picture.ids.shape)
    part = picture.part(np.s_[top : top + _PASTED_SIDE_PX, left : left + _PASTED_SIDE_PX])
    hidden = ndimage.binary_dilation(part.ids > 0, iterations=2) | ~part.pixels.any(axis=0)
    if hidden.all():
        return np.zeros((3, _PASTED_SIDE_PX, _PASTED_SIDE_PX), np.uint8)
    rows, columns = ndimage.distance_transform_edt(hidden, return_distances=False, return_indices=True)
    padding = [(0, 0), *((0, _PASTED_SIDE_PX - side) for side in hidden.shape)]
    return np.pad(part.pixels[:, rows, columns], padding, "symmetric")
