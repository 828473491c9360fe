"""Puts on a scene's leaves what passes for disease and is none."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.simulation.texture import Floats, noise
from recipes.cutouts import as_picture
from recipes.scene import Scene, one_of
from recipes.symptoms import blob_distances

Place = NDArray[np.int_]

_STRAND_COLOURS = np.array([
    (0.82, 0.73, 0.5), (0.7, 0.58, 0.4), (0.42, 0.3, 0.22),
    (0.25, 0.2, 0.17), (0.6, 0.33, 0.3), (0.7, 0.76, 0.45),
])  # fmt: skip
"""A strand is straw, a twig, a red stalk or a pale vein."""


def add_decoys(scene: Scene, soils: Sequence[Floats], rng: np.random.Generator) -> None:
    """Add a few of: soil on a leaf or through its holes, glints, veins, straw, yellowing, spray residue."""
    places = scene.healthy_places()
    for _ in range(rng.geometric(0.35) if len(places) else 0):
        place = places[rng.integers(len(places))]
        kind = rng.random()
        if kind < 0.35 and soils:
            soil = _soil(scene, one_of(soils, rng), rng)
            (_holes if kind < 0.2 else _dirt)(scene, place, soil, rng)
        elif kind < 0.6:
            _strand(scene, place, rng)
        elif kind < 0.75:
            _glint(scene, place, rng)
        elif kind < 0.88:
            _residue(scene, place, rng)
        else:
            _yellowing(scene, place, rng)


def _soil(scene: Scene, reflectance: Floats, rng: np.random.Generator) -> Floats:
    """Return a piece of soil, in the colour of the scene's own if that shows."""
    top, left = rng.integers(np.maximum(np.array(reflectance.shape[:2]) - 64, 1))
    piece = as_picture(reflectance[top : top + 64, left : left + 64])
    own = scene.picture[::4, ::4][scene.classes[::4, ::4] == PixelClass.SOIL]
    return piece * (own.mean(axis=0) / piece.mean(axis=(0, 1))) if len(own) > 30 else piece


def _holes(scene: Scene, place: Place, soil: Floats, rng: np.random.Generator) -> None:
    """A hole is ragged, has no rim, and shows the shade or the soil beneath."""
    light = rng.choice([rng.uniform(0.05, 0.4), rng.uniform(0.4, 1)], p=[0.6, 0.4])
    for number in range(rng.geometric(0.4)):
        centre = place + (rng.normal(0, 14 * scene.px_per_mm * bool(number), 2)).astype(int)
        diameter_px = 2 ** rng.uniform(1.2 + 1.3 * light, 4) * scene.px_per_mm
        reach = int(diameter_px) + 1
        at, own = scene.square(centre, reach)
        hole = blob_distances(reach, diameter_px, rng.uniform(0.15, 0.35), rng)[own] < 1
        hole &= scene.classes[at] == PixelClass.HEALTHY
        scene.picture[at][hole] = light * cv2.resize(soil, (2 * reach + 1,) * 2)[own][hole]
        scene.classes[at][hole] = PixelClass.SOIL


def _dirt(scene: Scene, place: Place, soil: Floats, rng: np.random.Generator) -> None:
    """Rain splashes a leaf with a film of soil, and with crumbs that are smaller than spots."""
    at, x, y, fade = _patch(scene, place, rng.uniform(10, 35))
    seed = int(rng.integers(1 << 16))
    crumbs = noise(x, y, rng.uniform(1.5, 3.5), seed) + fade * rng.uniform(0.8, 1.8) > 2.3
    film = rng.uniform(0, 0.5) * (1 + 0.5 * noise(x, y, 9, seed + 1)).clip(0, 1.5) * fade
    _blend(scene, at, np.maximum(crumbs * (fade > 0) * rng.uniform(0.5, 1), film), soil.mean(axis=(0, 1)))


def _glint(scene: Scene, place: Place, rng: np.random.Generator) -> None:
    """A glint has the colour of the sun or of the sky, and breaks up on a crinkled leaf."""
    at, x, y, fade = _patch(scene, place, rng.uniform(4, 30))
    sparkle = noise(x / rng.uniform(1, 2.5), y, rng.uniform(3, 12), int(rng.integers(1 << 16)))
    cover = (fade * rng.uniform(1, 2.5) + 0.5 * sparkle - 1).clip(0, 1) * np.minimum(4 * fade, 1)
    warmth = rng.uniform(-0.1, 0.03)
    colour = rng.uniform(0.7, 1.2) * np.array([0.96 + warmth, 1, 0.95 - warmth])
    _blend(scene, at, cover * rng.uniform(0.4, 1), colour)


def _residue(scene: Scene, place: Place, rng: np.random.Generator) -> None:
    """Spray dries to many white or bluish dots and rings."""
    at, x, y, fade = _patch(scene, place, rng.uniform(20, 60))
    height = noise(x, y, rng.uniform(4, 11), int(rng.integers(1 << 16))) - rng.uniform(1.3, 2.1)
    cover = (6 * height).clip(0, 1) * (1 - rng.uniform(0, 0.7) * (5 * height - 1).clip(0, 1))
    colour = np.array([rng.uniform(0.8, 0.98), 1, 1]) * 1.7 * scene.picture[tuple(place)][1]
    _blend(scene, at, cover * np.minimum(3 * fade, 1) * rng.uniform(0.25, 0.8), colour)


def _yellowing(scene: Scene, place: Place, rng: np.random.Generator) -> None:
    """Age and hunger turn a large part of a leaf yellow, with no edge."""
    at, x, y, fade = _patch(scene, place, rng.uniform(50, 110))
    mottle = 1 + rng.uniform(0, 0.3) * noise(x, y, rng.uniform(12, 40), int(rng.integers(1 << 16)))
    cover = (2 * fade * mottle).clip(0, 1) * (scene.leaf_ids[at] == scene.leaf_ids[tuple(place)])
    yellow = scene.picture[at][..., 1:2] * np.array([rng.uniform(0.9, 1), 1, 0.4]) * rng.uniform(1.05, 1.35)
    _blend(scene, at, cover * rng.uniform(0.5, 1), yellow)


def _strand(scene: Scene, place: Place, rng: np.random.Generator) -> None:
    """A strand lies across leaves and soil alike."""
    width_mm = 2 ** rng.uniform(0, 2.7)
    half_mm = rng.uniform(4 * width_mm + 8, 80)
    at, x, y, _ = _patch(scene, place, half_mm)
    angle = rng.uniform(0, np.pi)
    along = x * np.float32(np.cos(angle)) + y * np.float32(np.sin(angle))
    across = y * np.float32(np.cos(angle)) - x * np.float32(np.sin(angle)) + rng.normal(0, 0.003) * along**2
    cover = ((width_mm / 2 - np.abs(across)) * scene.px_per_mm + 0.5).clip(0, 1) * (np.abs(along) < half_mm)
    cover *= np.isin(scene.classes[at], (PixelClass.SOIL, PixelClass.HEALTHY))
    colour = _STRAND_COLOURS[rng.integers(len(_STRAND_COLOURS))] * rng.uniform(0.7, 1.15)
    shading = 1 + 0.1 * noise(x, y, 12, int(rng.integers(1 << 16))) + 0.3 * (across / width_mm).clip(-1, 1)
    scene.picture[at] += cover[..., None] * (colour * shading[..., None] - scene.picture[at])
    if width_mm > 2.5:
        scene.classes[at][cover > 0.5] = PixelClass.OTHER


def _patch(
    scene: Scene, place: Place, radius_mm: float
) -> tuple[tuple[slice, slice], Floats, Floats, Floats]:
    """Return a square around a place, with x and y in mm from there, and a weight that fades to its rim."""
    at, _ = scene.square(place, int(radius_mm * scene.px_per_mm) + 1)
    y, x = (
        np.asarray((axis - own) / scene.px_per_mm, np.float32)
        for axis, own in zip(np.ogrid[at], place, strict=True)
    )
    return at, x, y, np.maximum(1 - np.hypot(x, y) / np.float32(radius_mm), 0)


def _blend(
    scene: Scene, at: tuple[slice, slice], cover: NDArray[np.floating], colour: NDArray[np.floating]
) -> None:
    """Mix a colour into the healthy tissue of a part of the scene."""
    share = (cover * (scene.classes[at] == PixelClass.HEALTHY)).astype(np.float32)[..., None]
    scene.picture[at] += share * (colour.astype(np.float32) - scene.picture[at])
