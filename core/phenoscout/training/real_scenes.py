"""Training scenes from photographs: real beet, leaves laid on the ground, and disease grafted onto either."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.simulation.blade import Leaf
from phenoscout.simulation.canvas import Canvas, Light
from phenoscout.simulation.disease import SPOT_DIAMETER_MM, symptoms
from phenoscout.simulation.texture import Floats, noise
from phenoscout.training.cutouts import as_picture, as_reflectance
from phenoscout.training.materials import Materials, Photo
from phenoscout.training.scene import DOUBTFUL, UNLABELLED, Scene
from phenoscout.training.simulated_scenes import draw_ground

_CLOUDY_FROM_MM = 4
"""Nearly all the coarse photographs were taken under cloud."""
_REDDEST_GREEN = 1.12
"""A leaf that is recoloured gets no more red than this for its green, or it would be a dead one."""
_HEALTHY_WEIGHT = 2
"""Only a third of the single leaves are healthy, and they alone teach what a false alarm is."""


def beet_scene(
    photos: Sequence[Photo], side_px: int, fine: int, zoom: float, rng: np.random.Generator
) -> Scene:
    """Real beet on its soil. Some scenes have several squares of it piled up, as in a closed canopy."""
    weights = np.array([np.sqrt(np.count_nonzero(photo.classes[::8, ::8])) for photo in photos])
    photo = photos[rng.choice(len(photos), p=weights / weights.sum())]
    if photo.pixel_mm < 2 and rng.random() < 0.5:
        zoom *= rng.uniform(0.35, 0.8)
    scene = _square_of(photo, side_px, fine, zoom, rng)
    plant = _softened(scene.classes > 0, fine)
    if rng.random() < 0.4:
        soil_gains = rng.lognormal(0, 0.3) * np.exp(rng.uniform(-0.2, 0.04) * np.array([1, 0, -1.2]))
        scene.picture[:] *= plant + (1 - plant) * soil_gains.astype(np.float32)
    if rng.random() < 0.5:
        scene.picture[:] *= 1 + plant * rng.normal([-0.02, 0, 0.1], [0.07, 0.02, 0.15]).astype(np.float32)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.3 else 0):
        _lay_over(scene, _square_of(photo, side_px, fine, zoom, rng), np.s_[:, :], rng)
    if photo.pixel_mm > _CLOUDY_FROM_MM and scene.classes.any() and rng.random() < 0.3:
        _add_sunshine(scene, rng)
    return scene


def laid_scene(
    materials: Materials, side_px: int, fine: int, pixel_mm: float, rng: np.random.Generator
) -> Scene:
    """Photographed leaves on the ground. Half take another's colour, so that colour tells nothing."""
    if materials.beet and rng.random() < 0.45:
        ground = beet_scene(materials.beet, side_px, fine, rng.uniform(0.9, 1.3), rng)
        scene = Scene(ground.picture, ground.leaf_ids, ground.classes, pixel_mm, fine)
    else:
        canvas = Canvas(0, 0, (side_px * fine,) * 2, pixel_mm / fine, Light(0, 80, 1))
        draw_ground(canvas, materials, side_px * pixel_mm, rng, plain=rng.random() < 0.15)
        scene = Scene(as_picture(canvas.reflectance), canvas.leaf_ids, canvas.classes, pixel_mm, fine)
    photos = materials.close_ups if materials.close_ups and rng.random() < 0.12 else materials.spotted
    weights = np.array([1 if photo.is_diseased else _HEALTHY_WEIGHT for photo in photos])
    zoom = rng.uniform(0.6, 1.25)
    step = 256 * photos[0].pixel_mm * zoom * fine / pixel_mm * rng.uniform(0.6, 1.3)
    starts = np.arange(-rng.random() * step / 2, side_px * fine + step / 2, step)
    for centre in rng.permutation(np.stack(np.meshgrid(starts, starts), -1).reshape(-1, 2)):
        photo = photos[rng.choice(len(photos), p=weights / weights.sum())]
        others = [photos[number] for number in rng.integers(len(photos), size=6)]
        scale = photo.pixel_mm * zoom * rng.uniform(0.85, 1.15) * fine / pixel_mm
        if placed := _placed(photo, scene, centre + rng.normal(0, step / 8, 2), scale, rng):
            leaf, at = placed
            if rng.random() < (0.4 if photo.is_diseased else 0.7):
                _recolour(leaf.picture, _mean_colour(photo), _some_colour(others, rng), rng)
            leaf.picture[:] *= np.float32(rng.lognormal(0, 0.12))
            _lay_over(scene, leaf, at, rng)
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


def graft_lesions(scene: Scene, donors: Sequence[Photo], rng: np.random.Generator) -> None:
    """Put the lesions of real leaves on the scene's healthy tissue, in its own light."""
    tissue = scene.classes == PixelClass.HEALTHY
    places = np.argwhere(tissue[::4, ::4])[:, ::-1] * 4
    own_mm = scene.pixel_mm / scene.fine
    # Spots keep a size in pixels that a camera can show, whatever the scene's scale is said to be.
    zoom = rng.uniform(0.45, 1.1) * max(scene.pixel_mm / 2.8, 1)
    count = len(places) * 16 * own_mm**2 / (120 * zoom) ** 2 * rng.uniform(0.5, 2.5)
    green = _green_around(scene.picture, tissue, 8 / own_mm)
    for _ in range(min(int(count) + 1, 60) if len(places) else 0):
        donor = donors[int(rng.integers(len(donors)))]
        centre = places[int(rng.integers(len(places)))]
        if placed := _placed(donor, scene, centre, donor.pixel_mm * zoom / own_mm, rng):
            leaf, at = placed
            lesions = (leaf.classes == PixelClass.DISEASED) & tissue[at]
            share = _softened(lesions, 0.8 / own_mm) * tissue[at][..., None]
            light = np.clip(green[at] / _mean_colour(donor)[1], 0.15, 1.6) * rng.uniform(0.8, 1.15)
            scene.picture[at] += share * (leaf.picture * light[..., None] - scene.picture[at])
            scene.classes[at][lesions] = PixelClass.DISEASED


def paint_disease(scene: Scene, dead_share: float, rng: np.random.Generator) -> None:
    """Paint simulated Cercospora on the scene's healthy tissue."""
    tissue = scene.classes == PixelClass.HEALTHY
    own_mm = min(scene.pixel_mm, 2.8) / scene.fine
    side_mm = len(tissue) * own_mm
    count = int(side_mm**2 * 10 ** rng.uniform(-3.7, -2.2)) + 1
    spots = np.column_stack([rng.uniform(0, side_mm, (count, 2)), rng.uniform(*SPOT_DIAMETER_MM, count)])
    leaf = Leaf(0, 0, 0, 100, rng.uniform(30, 150), (1, 1, 1), int(rng.integers(1 << 20)), photographed=True)
    leaf.spots = spots.astype(np.float32)
    leaf.dead_share = dead_share
    y_mm, x_mm = (np.argwhere(tissue).T.astype(np.float32) + 0.5) * np.float32(own_mm)
    painted, diseased = symptoms(leaf, x_mm, y_mm, as_reflectance(255 * scene.picture[tissue]))
    scene.picture[tissue] = as_picture(painted)
    scene.classes[tissue] = np.where(diseased, PixelClass.DISEASED, PixelClass.HEALTHY)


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
    middle = np.array(photo.classes.shape[::-1]) / 2
    reach = 1.1 * scale * middle.max()
    low, high = ((centre + side * reach).clip(0, len(scene.classes)).astype(int) for side in (-1, 1))
    if (high - low < 2).any():
        return None
    if scale < 0.7:
        smooth = np.asarray(cv2.GaussianBlur(photo.pixels, (0, 0), 0.3 / scale), np.uint8)
        photo = Photo(smooth, photo.leaf_ids, photo.classes, photo.pixel_mm)
    matrix = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), scale)
    matrix[:, 2] += centre - low - middle
    picture, leaf_ids, classes = _warped(photo, matrix, (high - low).tolist(), cv2.INTER_LINEAR, 0)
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
        picture *= 1 - np.float32(rng.uniform(0.2, 0.7)) * _softened(shadow, rng.uniform(1, 12) * scene.fine)
    np.copyto(picture, upper.picture, where=plant[..., None])
    numbers = np.where(upper.leaf_ids > 0, upper.leaf_ids + max(scene.leaf_ids.max(), 0), upper.leaf_ids)
    np.copyto(scene.leaf_ids[at], numbers, where=plant)
    np.copyto(scene.classes[at], upper.classes, where=plant)


def _add_sunshine(scene: Scene, rng: np.random.Generator) -> None:
    """The outlined beet was photographed under cloud. This gives it hard shadows, and glints."""
    y, x = np.indices(scene.classes.shape, np.float32) / np.float32(scene.fine)
    seed = int(rng.integers(1 << 16))
    plant = scene.classes > 0
    offset = np.column_stack([np.eye(2), rng.normal(0, 9 * scene.fine, 2)])
    beside = cv2.warpAffine(plant.view(np.uint8), offset, plant.shape[::-1]) > 0
    dappled = noise(x, y, rng.uniform(12, 30), seed) + 0.25 * noise(x, y, 4, seed) > rng.uniform(0.4, 1.2)
    shaded = beside & (~plant | dappled)
    green = scene.picture[..., 1]
    glints = plant & ~shaded & (green * (1 + 0.15 * noise(x, y, 2.5, seed)) > np.percentile(green[plant], 95))
    scene.picture[:] *= 1 - np.float32(rng.uniform(0.45, 0.8)) * _softened(shaded, scene.fine)
    scene.picture[:] += (
        _softened(glints, scene.fine) * np.array([0.8, 0.75, 1], np.float32) * rng.uniform(0, 0.5)
    )


def _softened(mask: NDArray[np.bool_], width_px: float) -> Floats:
    """The mask as shares (rows, columns, 1), with a soft edge."""
    side = int(width_px) | 1
    return np.asarray(cv2.blur(mask.astype(np.float32), (side, side)), np.float32)[..., None]


def _green_around(picture: Floats, tissue: NDArray[np.bool_], width_px: float) -> Floats:
    size = (int(width_px) | 1,) * 2
    return np.asarray(cv2.blur(picture[..., 1] * tissue, size) / (_softened(tissue, width_px)[..., 0] + 1e-3))


def _mean_colour(photo: Photo) -> Floats:
    leaf = np.isin(photo.classes[::8, ::8], (PixelClass.HEALTHY, PixelClass.DISEASED, DOUBTFUL))
    return np.asarray((photo.pixels[::8, ::8][leaf].mean(axis=0) + 1) / 255, np.float32)


def _some_colour(photos: Sequence[Photo], rng: np.random.Generator) -> Floats:
    """Often that of the reddest leaf: few are red, and those are all sick."""
    colours = [_mean_colour(photo) for photo in (photos if rng.random() < 0.7 else photos[:1])]
    return max(colours, key=lambda colour: colour[0] / colour[1])


def _recolour(picture: Floats, own: Floats, wanted: Floats, rng: np.random.Generator) -> None:
    wanted = np.minimum(wanted, np.array([_REDDEST_GREEN * wanted[1], 1, 1], np.float32))
    if rng.random() < 0.7:
        picture *= np.minimum(wanted / own, 3)
    else:
        np.maximum(picture + wanted - own, 0, out=picture)
