"""Trains the pixel network on real spots, real beet and simulated scenes, through random cameras."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phenoscout.classes import PixelClass
from phenoscout.models.devices import best_device
from phenoscout.training.batches import Example, LoaderSettings, Source, batches
from phenoscout.training.loop import History, Schedule, optimise
from phenoscout.training.materials import Materials
from phenoscout.training.real_scenes import beet_scene, close_up, graft_lesions, laid_scene, paint_disease
from phenoscout.training.scene import DOUBTFUL, Scene
from phenoscout.training.simulated_scenes import simulated_scene

_SIDE_PX = 80
_SCENE_PX = 128
_SIMULATED_PX = 192
_DISEASED_SHARE = 0.3
"""A pixel is diseased from this share of it up. Small spots fill no pixel, and would vanish at a half."""
_CLASS_WEIGHTS = (0.7, 1.0, 1.5, 0.4)
_AROUND_PX = 15
_WORST_PX = 4


def train_pixel_network(
    network: nn.Module, materials: Materials, schedule: Schedule, feed: LoaderSettings, checkpoint: Path
) -> nn.Module:
    """Train on a CUDA device if there is one."""
    torch.manual_seed(schedule.seed)
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    history = History()
    examples = batches(pixel_sources(materials), pixel_example, feed, lambda: (schedule.seed, history.step))

    def losses() -> dict[str, Tensor]:
        pictures, shares = next(examples)
        scores = network(pictures.contiguous(memory_format=torch.channels_last))
        return _losses(scores.float(), shares / 255)

    return optimise(network, losses, schedule, checkpoint, history=history).cpu()


def pixel_sources(materials: Materials) -> list[Source]:
    """Every kind of scene is sometimes sick and sometimes healthy, so its look tells nothing."""
    donors = [photo for photo in materials.spotted if photo.is_diseased]

    def simulated(rng: np.random.Generator) -> Scene:
        scene = simulated_scene(
            materials,
            _SIMULATED_PX,
            rng,
            coarse_share=0.12,
            beet_share=0.93,
            diseased_share=0.6,
            dying_share=0.12,
        )
        if donors and rng.random() < 0.15:
            graft_lesions(scene, donors, rng)
        return scene

    def beet(rng: np.random.Generator) -> Scene:
        zoom = 1 if rng.random() < 0.55 else 2 ** rng.uniform(-0.8, 0.6)
        scene = beet_scene(materials.beet, _SCENE_PX, 3, zoom, rng)
        if rng.random() < 0.27:
            paint_disease(scene, rng.uniform(0, 0.6) * (rng.random() < 0.15), rng)
        elif donors and rng.random() < 0.42:
            graft_lesions(scene, donors, rng)
        return scene

    def laid(rng: np.random.Generator) -> Scene:
        pixel_mm = rng.uniform(0.9, 1.6) if rng.random() < 0.55 else rng.uniform(1.6, 3.6)
        return laid_scene(materials, _SCENE_PX, 2 if pixel_mm < 1.6 else 3, pixel_mm, rng)

    def lone(rng: np.random.Generator) -> Scene:
        photo = materials.close_ups[int(rng.integers(len(materials.close_ups)))]
        fine = int(rng.choice([1, 2, 4, 5], p=[0.3, 0.4, 0.1, 0.2]))
        return close_up(photo, _SIDE_PX, fine, photo.pixel_mm * fine)

    return [
        Source(simulated, 0.22, uses=110),
        Source(beet, 0.3 * bool(materials.beet), uses=10),
        Source(laid, 0.33 * bool(materials.spotted), uses=14),
        Source(lone, 0.15 * bool(materials.close_ups), uses=5),
    ]


def pixel_example(scene: Scene, rng: np.random.Generator) -> Example:
    """A composite, and how much of each pixel, out of 255, each class fills. `DOUBTFUL` fills the rest."""
    window = scene.window(_SIDE_PX, 1 if rng.random() < 0.6 else rng.uniform(0.75, 1.25), rng)
    planes = (255 * np.eye(DOUBTFUL + 1, DOUBTFUL, dtype=np.uint8)).take(window.classes, axis=0)
    shares = cv2.resize(planes, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    return window.composite(rng), np.ascontiguousarray(shares.transpose(2, 0, 1))


def _losses(scores: Tensor, shares: Tensor) -> dict[str, Tensor]:
    """Incidence turns on single pixels, which an average hardly feels.

    So the best pixel of each lone spot, and each picture's worst false alarms, count many times over.
    """
    diseased = shares[:, PixelClass.DISEASED]
    doubtful = (1 - shares.sum(dim=1)).clamp(min=0) > 0.15
    known = ~doubtful | (diseased > _DISEASED_SHARE)
    weights = scores.new_tensor(_CLASS_WEIGHTS)
    classes = functional.cross_entropy(scores, _targets(shares), weights, reduction="none")

    others = [code for code in PixelClass if code != PixelClass.DISEASED]
    odds = scores[:, PixelClass.DISEASED] - scores[:, others].logsumexp(dim=1)
    is_lone = functional.avg_pool2d(diseased, _AROUND_PX, 1, _AROUND_PX // 2) < 0.25
    is_centre = (diseased > _DISEASED_SHARE) & (diseased == functional.max_pool2d(diseased, 3, 1, 1))
    centres = (is_lone & is_centre).float()
    # A spot that fills several pixels has several centres, which share its weight.
    centres = centres / (25 * functional.avg_pool2d(centres, 5, 1, 2)).clamp(min=1)
    missed = functional.softplus(-functional.max_pool2d(odds, 3, 1, 1)) * centres
    is_clean = functional.max_pool2d(diseased + doubtful, 5, 1, 2) == 0
    worst = (functional.softplus(odds) * is_clean).flatten(1).topk(_WORST_PX).values
    return {
        "classes": (classes * known).mean(),
        "missed_spots": 16 * missed.mean(),
        "false_alarms": 32 * worst.sum() / odds.numel(),
    }


def _targets(shares: Tensor) -> Tensor:
    """Soft labels, so that a trace of a spot in a pixel is neither demanded nor punished."""
    diseased = torch.clamp(0.5 + (shares[:, PixelClass.DISEASED] - _DISEASED_SHARE) / 0.4, 0, 1)
    others = shares.clone()
    others[:, PixelClass.DISEASED] = 0
    targets = others / others.sum(dim=1, keepdim=True).clamp(min=1e-6) * (1 - diseased[:, None])
    targets[:, PixelClass.DISEASED] = diseased
    return targets
