"""Training scenes from photographs: real beet, leaves as they grew, and leaves laid over each other."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.simulation.canvas import Canvas, Light
from phenoscout.simulation.texture import Floats
from recipes.cutouts import as_picture
from recipes.materials import Materials
from recipes.retouching import (
    add_sunshine,
    blur_background,
    recolour,
    shade,
    softened,
    some_colour,
)
from recipes.scene import UNLABELLED, Photo, Scene, one_of
from recipes.simulated_scenes import draw_ground

_CLOUDY_FROM_MM = 4
"""Nearly all the coarse photographs were taken under cloud."""
_LEAF_MM = (90, 200)
"""The leaves that are laid out in a scene are about as long as each other, and between these lengths."""
_MOST_LEAVES = 600
_MOST_ENLARGED = 1.8


def beet_scene(
    photos: Sequence[Photo], side_px: int, fine: int, zoom: float, rng: np.random.Generator
) -> Scene:
    """Real beet on its soil. Some scenes have several squares of it piled up, as in a closed canopy."""
    weights = np.array([np.sqrt(np.count_nonzero(photo.classes[::8, ::8])) for photo in photos])
    photo = photos[rng.choice(len(photos), p=weights / weights.sum())]
    if photo.pixel_mm < 2 and rng.random() < 0.5:
        zoom *= rng.uniform(0.35, 0.8)
    scene = _square_of(photo, side_px, fine, zoom, rng)
    plant = softened(scene.classes > 0, fine)
    if rng.random() < 0.4:
        soil_gains = rng.lognormal(0, 0.3) * np.exp(rng.uniform(-0.2, 0.04) * np.array([1, 0, -1.2]))
        scene.picture[:] *= plant + (1 - plant) * soil_gains.astype(np.float32)
    if rng.random() < 0.5:
        scene.picture[:] *= 1 + plant * rng.normal([-0.02, 0, 0.1], [0.07, 0.02, 0.15]).astype(np.float32)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.3 else 0):
        _lay_over(scene, _square_of(photo, side_px, fine, zoom, rng), np.s_[:, :], rng)
    if photo.pixel_mm > _CLOUDY_FROM_MM and scene.classes.any() and rng.random() < 0.3:
        add_sunshine(scene, rng)
    return scene


def laid_scene(
    materials: Materials,
    side_px: int,
    fine: int,
    pixel_mm: float,
    rng: np.random.Generator,
    *,
    withered: Sequence[Photo] = (),
) -> Scene:
    """Photographed leaves, from a few on the ground to a closed canopy.

    Most take another's colour, so that colour tells nothing. In half of the scenes all take about the same.
    With `withered` leaves the canopy is open, and most of it is of those, in their own colours.
    """
    scene = _ground(materials, side_px, fine, pixel_mm, rng)
    crops = materials.leaves
    if rng.random() < 0.6:
        # The last crop is beet, whose photographs suit only coarse pixels.
        crops = [crops[-1] if pixel_mm > 2.5 and rng.random() < 0.5 else one_of(crops, rng)]
    common_colour = some_colour(materials.leaves, rng) if rng.random() < 0.5 else None
    leaf_px = rng.uniform(*_LEAF_MM) * fine / pixel_mm
    layers = rng.choice([rng.uniform(0.25, 1.5), rng.uniform(2, 4)], p=[0.35, 0.65])
    if withered:
        layers = rng.uniform(0.2, 1.2)
    span_px = side_px * fine + leaf_px / 2
    count = min(int(layers * (span_px / leaf_px) ** 2 / 0.5) + 1, _MOST_LEAVES)
    depth = rng.uniform(0, 0.7) * min(layers / 2, 1)
    for number in range(count):
        is_withered = withered and rng.random() < 0.65
        photo = one_of(withered, rng) if is_withered else _some_leaf(one_of(crops, rng), rng)
        scale = min(leaf_px * rng.uniform(0.65, 1.25) / max(photo.classes.shape), _MOST_ENLARGED * fine)
        if placed := _placed(photo, scene, rng.uniform(0, span_px, 2) - leaf_px / 4, scale, rng):
            leaf, at = placed
            if common_colour is not None and not is_withered:
                recolour(leaf, photo, common_colour * rng.lognormal(0, 0.025, 3).astype(np.float32), rng)
            elif rng.random() < 0.6 and not is_withered:
                recolour(leaf, photo, some_colour(materials.leaves, rng), rng)
            shade(leaf, rng.lognormal(0, 0.12) * (1 - depth * (1 - number / count)), rng)
            _lay_over(scene, leaf, at, rng)
    if scene.classes.any() and rng.random() < 0.15:
        add_sunshine(scene, rng)
    return scene


def field_scene(
    photos: Sequence[Photo], side_px: int, fine: int, pixel_mm: float, rng: np.random.Generator
) -> Scene:
    """Field photos side by side, each with all that stood around its leaf."""
    cell_px = round(len(photos[0].pixels) * photos[0].pixel_mm * rng.uniform(0.75, 1.3) * fine / pixel_mm)
    across = max(-(-side_px * fine // cell_px), 1)
    shape = (across * cell_px,) * 2
    scene = Scene(
        np.zeros((*shape, 3), np.float32),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.uint8),
        pixel_mm,
        fine,
    )
    for number, (row, column) in enumerate(np.ndindex(across, across), 1):
        photo = _some_leaf(photos, rng)
        small = _reduced(photo, cell_px / len(photo.pixels))
        middle = (len(small.pixels) - 1) / 2
        matrix = cv2.getRotationMatrix2D(
            (middle, middle), 90 * int(rng.integers(4)), cell_px / len(small.pixels)
        )
        matrix = matrix + np.array([0, 0, (cell_px - 1) / 2 - middle])
        part = Scene(
            *_warped(small, matrix, (cell_px,) * 2, cv2.INTER_LINEAR, cv2.BORDER_REFLECT), pixel_mm, fine
        )
        if rng.random() < 0.6:
            recolour(part, photo, some_colour([photos], rng), rng)
        if rng.random() < 0.55:
            blur_background(part, rng)
        at = np.s_[row * cell_px : (row + 1) * cell_px, column * cell_px : (column + 1) * cell_px]
        scene.picture[at] = part.picture
        scene.classes[at] = part.classes
        scene.leaf_ids[at] = np.where(part.leaf_ids > 0, number, part.leaf_ids)
    return scene


def close_up(photo: Photo, side_px: int, fine: int, pixel_mm: float) -> Scene:
    """A leaf as it was photographed, with its plain ground drawn out to at least `side_px`."""
    scale = photo.pixel_mm * fine / pixel_mm
    size = tuple(round(side * scale) for side in photo.classes.shape[::-1])
    rims = [(-(-max(side_px * fine - side, 0) // 2),) * 2 for side in size[::-1]]
    picture = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    classes = cv2.resize(photo.classes, size, interpolation=cv2.INTER_NEAREST_EXACT)
    padded = np.pad(classes, rims, constant_values=PixelClass.OTHER).astype(np.uint8)
    picture = np.pad(picture, [*rims, (0, 0)])
    picture[~picture.any(axis=2)] = np.median(photo.pixels[[0, -1]], axis=(0, 1)) / 255
    return Scene(picture, (padded != PixelClass.OTHER).astype(np.int32), padded, pixel_mm, fine)


def _ground(
    materials: Materials, side_px: int, fine: int, pixel_mm: float, rng: np.random.Generator
) -> Scene:
    """Soil, a bench, rows of beet, or other foliage, to lay leaves on."""
    if materials.field and rng.random() < 0.2:
        foliage = field_scene(materials.field, side_px, fine, pixel_mm, rng)
        return foliage.window(side_px, 1, rng)
    if materials.beet and rng.random() < 0.3:
        ground = beet_scene(materials.beet, side_px, fine, rng.uniform(0.9, 1.3), rng)
        return Scene(ground.picture, ground.leaf_ids, ground.classes, pixel_mm, fine)
    canvas = Canvas(0, 0, (side_px * fine,) * 2, pixel_mm / fine, Light(0, 80, 1))
    draw_ground(canvas, materials, side_px * pixel_mm, rng, plain=rng.random() < 0.1)
    return Scene(as_picture(canvas.reflectance), canvas.leaf_ids, canvas.classes, pixel_mm, fine)


def _some_leaf(photos: Sequence[Photo], rng: np.random.Generator) -> Photo:
    """The healthier of two now and then, since only healthy leaves teach what a false alarm is."""
    first = one_of(photos, rng)
    return one_of(photos, rng) if first.is_diseased and rng.random() < 0.7 else first


def _reduced(photo: Photo, scale: float) -> Photo:
    """The photo, halved until it needs little more shrinking to reach `scale`."""
    return _reduced(photo.halved, 2 * scale) if scale < 0.6 else photo


def _square_of(photo: Photo, side_px: int, fine: int, zoom: float, rng: np.random.Generator) -> Scene:
    """A square around some plant. At a zoom of 1 it keeps the photograph's pixels, and their sharpness."""
    places = np.argwhere(photo.classes[::8, ::8]) * 8
    centre = places[int(rng.integers(len(places)))][::-1] + rng.integers(-side_px // 3, side_px // 3 + 1, 2)
    half_px = np.minimum(side_px / zoom, photo.classes.shape[::-1]) // 2
    centre = centre.clip(half_px, photo.classes.shape[::-1] - half_px) - 0.5
    is_exact = zoom == 1
    angle = 90 * int(rng.integers(4)) if is_exact else rng.uniform(0, 360)
    matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, fine * zoom)
    matrix[:, 2] += (side_px * fine - 1) / 2 - centre
    interpolation = cv2.INTER_NEAREST if is_exact else cv2.INTER_CUBIC
    planes = _warped(photo, matrix, (side_px * fine,) * 2, interpolation, cv2.BORDER_REFLECT)
    return Scene(*planes, photo.pixel_mm / zoom, fine)


def _placed(
    photo: Photo, scene: Scene, centre: NDArray[np.float64], scale: float, rng: np.random.Generator
) -> tuple[Scene, tuple[slice, slice]] | None:
    """The photograph at any angle around `centre` (x, y), and the part of `scene` that it covers."""
    reach = 0.6 * scale * max(photo.classes.shape)
    low, high = ((centre + side * reach).clip(0, len(scene.classes)).astype(int) for side in (-1, 1))
    if (high - low < 2).any():
        return None
    small = _reduced(photo, scale)
    turn, tilt = (cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] for angle in rng.uniform(0, 360, 2))
    # A tilted leaf is foreshortened.
    linear = scale * small.pixel_mm / photo.pixel_mm * turn @ np.diag([1, rng.uniform(0.6, 1.15)]) @ tilt
    matrix = np.column_stack([linear, centre - low - linear @ small.classes.shape[::-1] / 2])
    picture, leaf_ids, classes = _warped(small, matrix, (high - low).tolist(), cv2.INTER_LINEAR, 0)
    classes[leaf_ids == 0] = 0
    at = np.s_[low[1] : high[1], low[0] : high[0]]
    return Scene(picture, leaf_ids, classes, scene.pixel_mm, scene.fine), at


def _warped(
    photo: Photo, matrix: cv2.typing.MatLike, size: Sequence[int], interpolation: int, border: int
) -> tuple[Floats, NDArray[np.int32], NDArray[np.uint8]]:
    picture = cv2.warpAffine(photo.pixels, matrix, size, flags=interpolation, borderMode=border)
    classes = cv2.warpAffine(photo.classes, matrix, size, flags=cv2.INTER_NEAREST, borderMode=border)
    leaf_ids = cv2.warpAffine(photo.leaf_ids, matrix, size, flags=cv2.INTER_NEAREST)
    # The mirror image of a leaf, beyond the photograph's edge, has no number.
    is_beyond = cv2.warpAffine(np.ones_like(photo.classes), matrix, size, flags=cv2.INTER_NEAREST) == 0
    leaf_ids[is_beyond & (classes > 0)] = UNLABELLED
    return np.asarray(picture / np.float32(255)), np.asarray(leaf_ids), np.asarray(classes)


def _lay_over(scene: Scene, upper: Scene, at: tuple[slice, slice], rng: np.random.Generator) -> None:
    """The plants of `upper` go on top of this part of the scene, most often with a shadow."""
    plant = upper.classes > 0
    picture = scene.picture[at]
    if rng.random() < 0.6:
        offset = np.column_stack([np.eye(2), rng.normal(0, 3 * scene.fine, 2)])
        shadow = cv2.warpAffine(plant.view(np.uint8), offset, plant.shape[::-1]) > 0
        picture *= 1 - np.float32(rng.uniform(0.2, 0.7)) * softened(shadow, rng.uniform(1, 12) * scene.fine)
    np.copyto(picture, upper.picture, where=plant[..., None])
    numbers = np.where(upper.leaf_ids > 0, upper.leaf_ids + max(scene.leaf_ids.max(), 0), upper.leaf_ids)
    np.copyto(scene.leaf_ids[at], numbers, where=plant)
    np.copyto(scene.classes[at], upper.classes, where=plant)
