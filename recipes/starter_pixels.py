"""Trains the pixel network on field photos, real beet, bench leaves and simulated scenes."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from phenoscout.leaves.quality import COARSEST_DETAIL_MM
from phenoscout.models.devices import best_device
from phenoscout.simulation.camera import Camera
from phenoscout.simulation.texture import noise
from phenoscout.training.loop import History, Schedule, optimise
from recipes.batches import Example, LoaderSettings, Source, Variation, batches
from recipes.decoys import add_decoys
from recipes.materials import Materials
from recipes.pixel_losses import BAGS, pixel_losses
from recipes.real_scenes import beet_scene, close_up, field_scene, laid_scene
from recipes.scene import DOUBTFUL, Scene, one_of
from recipes.simulated_scenes import simulated_scene
from recipes.symptoms import add_spots, paint_disease

_SIDE_PX = 112
_SCENE_PX = 176
_SIMULATED_PX = 240
_JPEG_UP_TO_MM = 1.8
"""Finer pictures mostly come from an ordinary camera, with one lens and JPEG."""
_PIECE_PX = 28
"""What has no outline is judged in squares of this side, as if each were a leaf."""


def train_pixel_network(
    network: nn.Module, materials: Materials, schedule: Schedule, feed: LoaderSettings, checkpoint: Path
) -> nn.Module:
    """Train on a CUDA device if there is one."""
    torch.manual_seed(schedule.seed)
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    history = History()
    examples = batches(pixel_sources(materials), pixel_example, feed, lambda: (schedule.seed, history.step))
    return optimise(
        network, lambda: pixel_losses(network, *next(examples)), schedule, checkpoint, history=history
    ).cpu()


def pixel_sources(materials: Materials) -> list[Source]:
    """Every kind of scene is sometimes sick and sometimes healthy, so its look tells nothing."""

    def scale(rng: np.random.Generator) -> tuple[int, float]:
        pixel_mm = rng.choice(
            [rng.uniform(0.5, 0.9), rng.uniform(0.9, 1.5), rng.uniform(1.5, 3.5)], p=[0.05, 0.5, 0.45]
        )
        return (1 if pixel_mm < 0.9 else 2 if pixel_mm < 2.2 else 3), pixel_mm

    def simulated(rng: np.random.Generator) -> Scene:
        return simulated_scene(
            materials,
            _SIMULATED_PX,
            rng,
            coarse_share=0.1,
            beet_share=0.93,
            diseased_share=0.65,
            dying_share=0.1,
        )

    def beet(rng: np.random.Generator) -> Scene:
        zoom = 1 if rng.random() < 0.55 else 2 ** rng.uniform(-0.8, 0.6)
        scene = beet_scene(materials.beet, _SCENE_PX, 2, zoom, rng)
        if rng.random() < 0.12:
            paint_disease(scene, rng.uniform(0, 0.6) * (rng.random() < 0.3), rng)
        return scene

    def laid(rng: np.random.Generator) -> Scene:
        return laid_scene(materials, _SCENE_PX, *scale(rng), rng)

    def field(rng: np.random.Generator) -> Scene:
        return field_scene(materials.field, _SIMULATED_PX, *scale(rng), rng)

    def lone(rng: np.random.Generator) -> Scene:
        photo = one_of(materials.close_ups, rng)
        fine = int(rng.choice([1, 2, 4, 5], p=[0.15, 0.65, 0.1, 0.1]))
        return close_up(photo, _SIDE_PX, fine, photo.pixel_mm * fine)

    def varied(decoy_share: float, spot_share: float) -> Variation:
        def vary(scene: Scene, rng: np.random.Generator) -> Scene:
            window = scene.window(_SIDE_PX, 1 if rng.random() < 0.6 else rng.uniform(0.8, 1.25), rng)
            if rng.random() < decoy_share:
                add_decoys(window, materials.soils, rng)
            if rng.random() < spot_share:
                add_spots(window, materials.spots, rng)
            return window

        return vary

    return [
        Source(simulated, 0.3, uses=70, vary=varied(0.15, 0.15)),
        Source(beet, 0.12 * bool(materials.beet), uses=8, vary=varied(0.25, 0.55)),
        Source(laid, 0.13 * bool(materials.leaves), uses=24, vary=varied(0.45, 0.5)),
        Source(field, 0.34 * bool(materials.field), uses=6, vary=varied(0.3, 0.4)),
        Source(lone, 0.11 * bool(materials.close_ups), uses=4, vary=varied(0.1, 0.1)),
    ]


def pixel_example(scene: Scene, rng: np.random.Generator) -> Example:
    """Return a composite, how much of each pixel each class fills, and each pixel's true and outlined bag.

    The shares are out of 255, and `DOUBTFUL` fills the rest.
    """
    planes = (255 * np.eye(DOUBTFUL + 1, DOUBTFUL, dtype=np.uint8)).take(scene.classes, axis=0)
    shares = cv2.resize(planes, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    leaf_ids = cv2.resize(scene.leaf_ids, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_NEAREST_EXACT)
    picture = scene.composite(
        _camera(scene.pixel_mm, rng), rng, narrow_share=0.14 * (scene.pixel_mm > 2), softest_px=0.9
    )
    return picture, np.ascontiguousarray(shares.transpose(2, 0, 1)), *_bags(np.asarray(leaf_ids), rng)


def _camera(pixel_mm: float, rng: np.random.Generator) -> Camera:
    """Most often a camera that can show young spots. What none can see teaches only to guess."""
    camera = Camera.random(rng)
    if pixel_mm < _JPEG_UP_TO_MM and rng.random() < 0.4:
        return replace(camera, coarse=1, shift=0, soft=0, jpeg=rng.uniform(85, 97), sampling=420)
    loss = max(camera.coarse, 1 + camera.blur, 2.2 if camera.jpeg else 1)
    if loss * pixel_mm > COARSEST_DETAIL_MM and rng.random() < 0.7:
        return replace(camera, coarse=1, blur=0, jpeg=0)
    return camera


def _bags(
    leaf_ids: NDArray[np.int32], rng: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return each pixel's bag, and the bag that a leaf model's outlines would give it.

    Those stray over the soil and over the next leaf.
    """
    x = np.arange(_SIDE_PX, dtype=np.float32)[None]
    y = x.T
    across = _SIDE_PX // _PIECE_PX
    pieces = 1 + y // _PIECE_PX * across + x // _PIECE_PX
    numbers = np.cumsum(np.bincount(leaf_ids.clip(0).ravel()) > 0) + across**2
    leaves = np.where(leaf_ids > 0, numbers.take(leaf_ids.clip(0)), 0)
    leaves = np.where(leaves < BAGS, leaves, 0).astype(np.uint8)
    seed = int(rng.integers(1 << 16))
    stray_px = np.float32(rng.uniform(0.3, 1.6))
    outlined = cv2.remap(
        leaves,
        x + stray_px * noise(x, y, 50, seed),
        y + stray_px * noise(x, y, 50, seed + 1),
        cv2.INTER_NEAREST,
    )
    grown = cv2.dilate(outlined, np.ones((3, 3), np.uint8), iterations=int(rng.integers(3)))
    outlined = np.where(outlined > 0, outlined, grown)
    true, outlined = (np.where(own > 0, own, pieces).astype(np.uint8) for own in (leaves, outlined))
    return true, outlined
