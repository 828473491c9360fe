"""Trains the starter flower network on composed scenes, with its own false alarms mined as it goes."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from phenoscout.cameras.pictures import Pixels
from phenoscout.models.architectures import ANCHORS, COMPACT_RESNET, DENSE_STRIDE_PX
from phenoscout.models.devices import best_device
from phenoscout.models.engines import Floats
from phenoscout.models.flower_network import DenseFlowerNetwork, FlowerNetwork
from phenoscout.training.loop import Schedule, optimise
from phenoscout.training.published import load_published
from recipes.rice_grounds import RiceMaterials
from recipes.rice_scenes import SCENE_PX, UNLABELLED, RiceScene, compose, look_alike, without_anthers

_BATCH = 12
_AT_THE_MIDDLE_PX = 12
"""A cell this near a flower's middle must find it. Every flower has one."""
_MINED_LOGIT = -1.5
_MINED_KEPT = 4000
_HALF_WINDOW_PX = 32
_CELLS = np.stack(np.meshgrid(*[np.arange(0, SCENE_PX, DENSE_STRIDE_PX)] * 2), axis=-1)


class _Scenes:
    """This composes batches of scenes, among whose decoys are the windows that were `mined`."""

    def __init__(self, materials: RiceMaterials, rng: np.random.Generator) -> None:
        self._materials = materials
        self._rng = rng
        bare = (without_anthers(flower, rng) for flower in materials.flowers * 4)
        self._bare = [patch for patch in bare if patch is not None]
        self._alike = [look_alike(materials.grounds, flower, rng) for flower in materials.flowers * 20]
        self.mined: deque[Pixels] = deque(materials.leaves[:50], _MINED_KEPT)

    def batch(self) -> tuple[list[RiceScene], Tensor]:
        """Return some scenes, and their pixels as the network takes them."""
        materials = self._materials
        decoys = [materials.leaves, materials.old_panicles, self._bare, self._alike, self.mined]
        scenes = [compose(materials.grounds, materials.flowers, decoys, self._rng) for _ in range(_BATCH)]
        pixels = torch.from_numpy(np.stack([scene.pixels for scene in scenes])).permute(0, 3, 1, 2)
        return scenes, pixels.to(best_device())

    def mine(self, scene: RiceScene, logits: Floats) -> None:
        """Keep the window around a scene's worst false alarm, if it has one far from any flower."""
        is_clear = (_distances(scene.flowers) > _HALF_WINDOW_PX + 0.7 * scene.flowers[:, 2]).all(axis=-1)
        is_whole = ((_CELLS >= _HALF_WINDOW_PX) & (_CELLS <= SCENE_PX - _HALF_WINDOW_PX)).all(axis=-1)
        logits = np.where(is_clear & is_whole, logits, -np.inf)
        if logits.max() > _MINED_LOGIT:
            left, top = _CELLS.reshape(-1, 2)[logits.argmax()] - _HALF_WINDOW_PX
            window = scene.pixels[top : top + 2 * _HALF_WINDOW_PX, left : left + 2 * _HALF_WINDOW_PX]
            self.mined.append((255 * window).astype(np.uint8))


def train_flower_network(table: dict[str, Any], data: Path, work: Path) -> tuple[FlowerNetwork, list[Floats]]:
    """Train the network by its recipe, and return it with scenes to calibrate its quantisation."""
    schedule = Schedule(**table["schedule"])
    rng = np.random.default_rng(schedule.seed)
    torch.manual_seed(schedule.seed)
    scenes = _Scenes(RiceMaterials(table, data, rng), rng)
    network = _from_imagenet(table["backbone"])

    def losses() -> dict[str, Tensor]:
        batch, pixels = scenes.batch()
        cells = network.cells(pixels)
        logits = network.head(cells)[..., 0].float()
        for scene, own in zip(batch, logits.detach().cpu().numpy(), strict=True):
            scenes.mine(scene, own)
        is_flower, is_other, views = (
            torch.from_numpy(np.stack(part)).to(logits.device)
            for part in zip(*map(_labels, batch), strict=True)
        )
        count = is_flower.sum().clamp(min=1)
        view_losses = functional.cross_entropy(
            network.views(cells).float().movedim(-1, 1), views, reduction="none"
        )
        return {
            "misses": functional.softplus(-logits[is_flower]).sum() / count,
            "false alarms": functional.softplus(logits[is_other]).sum() / count,
            "views": 0.3 * view_losses.mean(),
        }

    trained = optimise(network, losses, schedule, work / "flowers.checkpoint")
    network.load_state_dict(trained.state_dict())
    with torch.no_grad():
        network.head.bias.add_(table["logit_shift"])
        network.anchors[:] = _anchors(network.eval(), scenes)
    return network, [picture for _ in range(6) for picture in scenes.batch()[1].cpu().numpy()]


def _from_imagenet(backbone: str) -> DenseFlowerNetwork:
    """Return the network with published weights. Its last kernel is the sum of the published one."""
    published = FlowerNetwork(COMPACT_RESNET).body
    load_published(published, backbone)
    weights = published.state_dict()
    weights["layer3.0.conv2.weight"] = weights["layer3.0.conv2.weight"].sum(dim=(2, 3), keepdim=True)
    network = DenseFlowerNetwork()
    network.body.load_state_dict(weights)
    torch.nn.init.constant_(network.head.bias, -4)
    return network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def _distances(places: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each cell's distance from each of these places, as (rows, columns, places)."""
    return np.asarray(np.linalg.norm(_CELLS[:, :, None] - places[:, :2], axis=-1))


def _labels(scene: RiceScene) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.int64]]:
    """Return the cells at a flower's middle, those off every flower, and each cell's view."""
    distances = _distances(scene.flowers)
    is_flower = (distances < _AT_THE_MIDDLE_PX).any(axis=-1)
    is_other = (distances > np.maximum(0.45 * scene.flowers[:, 2], 26)).all(axis=-1)
    is_ground = (_distances(scene.pasted) > 0.7 * scene.pasted[:, 2]).all(axis=-1)
    return (
        np.asarray(is_flower),
        np.asarray(is_other),
        np.where(is_ground, scene.view, UNLABELLED).astype(np.int64),
    )


def _anchors(network: DenseFlowerNetwork, scenes: _Scenes) -> Tensor:
    """Return the features of flowers at their surest cells, and of each scene's likeliest other cell."""
    flowers: list[Tensor] = []
    others: list[Tensor] = []
    while len(others) < ANCHORS or len(flowers) < ANCHORS:
        batch, pixels = scenes.batch()
        for scene, cells in zip(batch, network.cells(pixels).cpu(), strict=True):
            logits = network.head(cells.to(pixels.device))[..., 0].cpu()
            at_flowers = np.moveaxis(_distances(scene.flowers) < _AT_THE_MIDDLE_PX, -1, 0)
            flowers += [cells[own][logits[own].argmax()] for own in at_flowers if own.any()]
            is_clear = (_distances(scene.flowers) > 0.8 * scene.flowers[:, 2]).all(axis=-1)
            others.append(cells[is_clear][logits[is_clear].argmax()])
    return torch.stack([torch.stack(flowers[:ANCHORS]), torch.stack(others[:ANCHORS])])
