"""Trains the leaf network on real and simulated scenes, through random cameras."""

from pathlib import Path

import cv2
import numpy as np
import torch
from scipy import ndimage
from torch import nn

from phenoscout.simulation.camera import Camera
from phenoscout.training.leaf_fitting import prepare_for_training
from phenoscout.training.loop import History, Schedule, optimise
from recipes.batches import Example, LoaderSettings, Source, batches
from recipes.materials import Materials
from recipes.partial_labels import mask_rcnn_losses
from recipes.real_scenes import beet_scene, close_up, field_scene, laid_scene
from recipes.scene import UNLABELLED, Photo, Scene, one_of
from recipes.simulated_scenes import FINE, simulated_scene
from recipes.symptoms import add_spots, paint_disease

_SCENE_PX = 240
_SIDE_PX = 192
_SMALLEST_LEAF_PX = 14
_MAX_LEAVES = 320
_NARROW_SHARE = 0.4
_NARROW_FROM_MM = 2.3
"""Multispectral cameras have few pixels, so their pictures are never finer than this."""
_SCRAP_SHARE = 0.3
_WITHERED_SHARE = 0.3
"""A leaf is withered if this share of it is redder than it is green."""
_EXCESS_OBJECTNESS = 2.0
"""The loss weighs the few leaf anchors about as much as all others, which raises every anchor's log-odds.

Left in, it lets through proposals that straddle leaves. It was measured on the validation pictures.
"""
_LEAF_LOG_ODDS = 0.5
"""The network is shyer of real leaves than of composed ones. This was measured on the validation beet."""


def train_leaf_network(
    network: nn.Module, materials: Materials, schedule: Schedule, feed: LoaderSettings, checkpoint: Path
) -> nn.Module:
    """Train on a CUDA device if there is one."""
    torch.manual_seed(schedule.seed)
    prepare_for_training(network)
    history = History()
    examples = batches(leaf_sources(materials), leaf_example, feed, lambda: (schedule.seed, history.step))
    trained = optimise(
        network, lambda: mask_rcnn_losses(network, *next(examples)), schedule, checkpoint, history=history
    ).cpu()
    trained.get_parameter("rpn.head.cls_logits.bias").data -= _EXCESS_OBJECTNESS
    trained.get_parameter("roi_heads.box_predictor.cls_score.bias").data[1] += _LEAF_LOG_ODDS
    return trained


def leaf_sources(materials: Materials) -> list[Source]:
    """Only simulated and laid scenes have every leaf labelled, and only the others grew as they are."""
    outlined = [photo for photo in materials.beet if photo.leaf_ids.max() > 0]
    withered = [leaf for crop in materials.leaves for leaf in crop if _is_withered(leaf)]

    def simulated(rng: np.random.Generator) -> Scene:
        return simulated_scene(materials, _SCENE_PX, rng, coarse_share=0.7, beet_share=0.72, dying_share=0.35)

    def beet(rng: np.random.Generator) -> Scene:
        # Unlabelled beet still shows what soil, stones and shadows are.
        photos = outlined if rng.random() < 0.9 else materials.beet
        scene = beet_scene(photos, _SCENE_PX, FINE, 2 ** rng.uniform(-0.6, 0.7), rng)
        if rng.random() < 0.15:
            paint_disease(scene, rng.uniform(0, 0.8), rng)
        elif rng.random() < 0.15:
            add_spots(scene, materials.spots, rng)
        return scene

    def laid(rng: np.random.Generator) -> Scene:
        scene = laid_scene(materials, _SCENE_PX, FINE, rng.uniform(1.8, 5), rng)
        if rng.random() < 0.1:
            paint_disease(scene, rng.uniform(0, 0.8), rng)
        return scene

    def dying(rng: np.random.Generator) -> Scene:
        return laid_scene(materials, _SCENE_PX, FINE, rng.uniform(1.8, 4.5), rng, withered=withered)

    def field(rng: np.random.Generator) -> Scene:
        return field_scene(materials.field, _SIDE_PX, FINE, 2 ** rng.uniform(0.5, 2.4), rng)

    def lone(rng: np.random.Generator) -> Scene:
        photo = one_of(materials.close_ups, rng)
        return close_up(photo, _SIDE_PX, FINE, rng.uniform(1.5, 5.5))

    return [
        Source(lambda rng: _without_scraps(simulated(rng)), 0.5, uses=40, vary=_window),
        Source(lambda rng: _without_scraps(beet(rng)), 0.17 * bool(outlined), uses=8, vary=_window),
        Source(lambda rng: _without_scraps(laid(rng)), 0.16 * bool(materials.leaves), uses=25, vary=_window),
        Source(lambda rng: _without_scraps(dying(rng)), 0.08 * bool(withered), uses=6, vary=_window),
        Source(field, 0.07 * bool(materials.field), uses=6, vary=_window),
        Source(lone, 0.02 * bool(materials.close_ups), uses=2, vary=_window),
    ]


def _is_withered(leaf: Photo) -> bool:
    """Without such leaves, the network outlines only what is green, and leaves the lesions out."""
    red, green, _ = leaf.pixels[leaf.leaf_ids > 0].T
    return bool((red > 1.05 * green).sum() > _WITHERED_SHARE * len(red))


def _window(scene: Scene, rng: np.random.Generator) -> Scene:
    return scene.window(_SIDE_PX, rng.uniform(0.8, 1.2) if rng.random() < 0.85 else rng.uniform(1.2, 2), rng)


def leaf_example(window: Scene, rng: np.random.Generator) -> Example:
    """A composite, its leaves numbered from 1 on a finer grid, and their boxes."""
    narrow_share = _NARROW_SHARE * (window.pixel_mm >= _NARROW_FROM_MM)
    picture = window.composite(
        Camera.random(rng), rng, narrow_share=narrow_share, softest_px=4.5 / window.pixel_mm
    )
    size = (_SIDE_PX * FINE,) * 2
    leaf_ids = np.asarray(cv2.resize(window.leaf_ids, size, interpolation=cv2.INTER_NEAREST_EXACT), np.int32)
    if rng.random() < 0.1:
        # Mosaics have void margins, which the composite shows as black.
        edge_px = int(rng.integers(10, 80))
        picture[:, -edge_px:] = 0
        leaf_ids[-edge_px * FINE :] = 0
    sizes = np.bincount(leaf_ids.ravel() + 1, minlength=2)[2:]
    kept = np.flatnonzero(sizes >= _SMALLEST_LEAF_PX * FINE**2)[:_MAX_LEAVES]
    numbers = np.full(len(sizes) + 2, UNLABELLED, np.int16)
    numbers[1] = 0
    numbers[kept + 2] = np.arange(1, len(kept) + 1)
    numbered = numbers.take(leaf_ids + 1)
    boxes = np.zeros((_MAX_LEAVES, 4), np.float32)
    for index, (rows, columns) in enumerate(ndimage.find_objects(numbered.clip(0))):
        boxes[index] = columns.start, rows.start, columns.stop, rows.stop
    return picture, numbered, boxes / FINE


def _without_scraps(scene: Scene) -> Scene:
    """Stray scraps of a leaf, which show through gaps far from its main part, lose their number."""
    for number, at in enumerate(ndimage.find_objects(scene.leaf_ids.clip(0)), 1):
        if at:
            _, parts = cv2.connectedComponents((scene.leaf_ids[at] == number).view(np.uint8))
            sizes = np.bincount(parts.ravel())
            scene.leaf_ids[at][(parts > 0) & (sizes < _SCRAP_SHARE * sizes[1:].max())[parts]] = 0
    return scene
