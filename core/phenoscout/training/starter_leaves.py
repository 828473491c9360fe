"""Trains the leaf network on random scenes."""

from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor, nn

from phenoscout.models.leaf_network import build_leaf_network
from phenoscout.training.camera import photograph, shrink
from phenoscout.training.leaf_fitting import leaf_losses, ready_to_learn
from phenoscout.training.loop import Schedule, optimise
from phenoscout.training.published import load_published
from phenoscout.training.scenes import FINE, Materials, Scene, random_scene
from phenoscout.training.strategies import targets_of

_SCENE_PX = 256
_USUAL, _CLOSE_UP = (4, 192, (0.85, 1.15)), (2, 288, (1.3, 1.9))
"""Pictures in a batch, their side, and the range of zoom. A grown leaf fits whole only in a close-up."""
_SCENES_KEPT = 300
_SMALLEST_LEAF_PX = 16


def imagenet_start(backbone: str) -> nn.Module:
    """A leaf network whose backbone has the published weights of this name on the Hugging Face hub."""
    network = build_leaf_network()
    load_published(network.backbone.body, backbone)
    return network  # type: ignore[no-any-return]


def train_leaf_network(
    network: nn.Module, materials: Materials, schedule: Schedule, checkpoint: Path
) -> nn.Module:
    """Train on a CUDA device if there is one. Drawing a scene is slow, so each is seen about eight times."""
    rng = np.random.default_rng(schedule.seed)
    torch.manual_seed(schedule.seed)
    ready_to_learn(network)
    draw = partial(random_scene, materials, _SCENE_PX, rng, dying_share=0.6)
    scenes = deque((draw() for _ in range(min(schedule.steps or 24, 24))), _SCENES_KEPT)

    def losses() -> dict[str, Tensor]:
        if rng.random() < 0.5:
            scenes.append(draw())
        count, side_px, zooms = _CLOSE_UP if rng.random() < 0.25 else _USUAL
        batch = [
            _example(scenes[rng.integers(len(scenes))], side_px, rng.uniform(*zooms), rng)
            for _ in range(count)
        ]
        return leaf_losses(network, batch)

    return optimise(network, losses, schedule, checkpoint).cpu()


def _example(
    scene: Scene, side_px: int, zoom: float, rng: np.random.Generator
) -> tuple[Tensor, dict[str, Tensor]]:
    span = int(side_px * FINE / zoom)
    top, left = rng.integers(_SCENE_PX * FINE - span + 1, size=2)
    planes = scene.reflectance[top : top + span, left : left + span].transpose(2, 0, 1)
    reflectance = shrink(planes, (side_px, side_px)).transpose(1, 2, 0)
    steps = ((np.arange(side_px * FINE) + 0.5) * span / (side_px * FINE)).astype(int)
    ids = scene.leaf_ids[np.ix_(top + steps, left + steps)]
    turns, mirror = int(rng.integers(4)), int(rng.choice([1, -1]))
    picture = photograph(np.rot90(reflectance, turns)[::mirror], rng)
    masks = torch.from_numpy(_leaf_masks(np.rot90(ids, turns)[::mirror]))
    if rng.random() < 0.12:
        # Mosaics have void margins, which the composite shows as black.
        edge = int(rng.integers(10, 80))
        picture[:, -edge:], masks[:, -edge:] = 0, 0
    masks = masks[masks.sum(dim=(1, 2)) >= _SMALLEST_LEAF_PX]
    return torch.from_numpy(picture), targets_of(masks)


def _leaf_masks(fine_ids: NDArray[np.int32]) -> NDArray[np.uint8]:
    """One mask a leaf, without the stray scraps that show through gaps far from its main part."""
    masks, side_px = [], len(fine_ids) // FINE
    for number, box in enumerate(ndimage.find_objects(fine_ids), 1):
        if box is None:
            continue
        rows, columns = (slice(side.start // FINE, -(-side.stop // FINE)) for side in box)
        fine = (
            fine_ids[rows.start * FINE : rows.stop * FINE, columns.start * FINE : columns.stop * FINE]
            == number
        )
        inside = fine.reshape(-1, FINE, fine.shape[1] // FINE, FINE).mean(axis=(1, 3)) >= 0.5
        if inside.sum() >= _SMALLEST_LEAF_PX:
            parts, _ = ndimage.label(inside, np.ones((3, 3)))
            sizes = np.bincount(parts.ravel())
            sizes[0] = 0
            mask = np.zeros((side_px, side_px), np.uint8)
            mask[rows, columns] = (sizes >= 0.3 * sizes.max())[parts]
            masks.append(mask)
    return np.array(masks, np.uint8).reshape(-1, side_px, side_px)
