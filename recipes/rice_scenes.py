"""Scenes for the flower starter are composed: real flowers and decoys are pasted on real ground.

Flowers and decoys get the same sizes, edges, blur and light, so that only the anthers tell them apart.
Scenes are at the network's scale, at which a window is 64 pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.cameras.pictures import Pixels
from phenoscout.models.engines import Floats
from phenoscout.simulation.camera import Camera

Item = TypeVar("Item")

SCENE_PX = 192
UNLABELLED = -100
"""PyTorch's losses pass over this label."""
_PASTED_PX = (38, 92)
"""A patch is pasted with a side in this range."""
_FLOWERS_APART_PX = 52
_LEAST_DETAIL = 2.2


@dataclass(frozen=True)
class Ground:
    """A kind of ground has pictures without flowers, and a `weight` among the kinds.

    They are shrunk by a factor in the range `scales`. `view` is their number among the network's views.
    """

    pictures: Sequence[Pixels]
    weight: float
    scales: tuple[float, float]
    view: int


@dataclass(frozen=True)
class RiceScene:
    """A scene has a row of x, y and side for each of its `flowers`, and for all that was `pasted`."""

    pixels: Floats
    flowers: NDArray[np.float64]
    pasted: NDArray[np.float64]
    view: int


def compose(
    grounds: Sequence[Ground],
    flowers: Sequence[Pixels],
    decoys: Sequence[Sequence[Pixels]],
    rng: np.random.Generator,
) -> RiceScene:
    """Compose a scene. Each kind of `decoys` is drawn equally often."""
    weights = np.array([ground.weight for ground in grounds])
    ground = grounds[rng.choice(len(grounds), p=weights / weights.sum())]
    scene = _recoloured(_cut_from(ground, rng), rng, 1.5)
    view = ground.view
    if rng.random() < 0.2:
        scene = _in_glare(scene, _any_of(flowers, rng), rng)
        view = UNLABELLED
    if rng.random() < 0.12:
        _draw_duckweed(scene, rng)
    if rng.random() < 0.25:
        _draw_blades(scene, rng)
        view = UNLABELLED
    if rng.random() < 0.25:
        _draw_glints(scene, rng)
    if rng.random() < 0.4:
        scene += np.float32(rng.uniform(0, 1.5)) * (
            scene - cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.6, 2))
        )
    pasted = []
    is_busy = rng.random() < 0.7
    for _ in range(rng.integers(5) * is_busy):
        kind = _any_of(decoys, rng)
        place = (*rng.uniform(0, SCENE_PX, 2), _side(rng))
        _paste(scene, _any_of(kind, rng), place, rng)
        pasted.append(place)
    places: list[tuple[float, ...]] = []
    for _ in range(rng.integers(1, 5) * is_busy):
        place = (*rng.uniform(10, SCENE_PX - 10, 2), _side(rng))
        if all(np.hypot(place[0] - x, place[1] - y) > _FLOWERS_APART_PX for x, y, _ in places):
            flower = _any_of(flowers, rng)
            _paste(scene, flower, place, rng, is_whole=is_blur(flower))
            places.append(place)
    return RiceScene(
        _photographed(scene, rng), np.reshape(places, (-1, 3)), np.reshape(pasted + places, (-1, 3)), view
    )


def without_anthers(flower: Pixels, rng: np.random.Generator) -> Pixels | None:
    """Return a flower with its white specks painted over by what lies near, or None if it has few."""
    white = flower.min(axis=2)
    bright = flower.max(axis=2)
    raised = cv2.morphologyEx(white, cv2.MORPH_TOPHAT, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)))
    specks = (raised > rng.uniform(28, 42)) & (white > 0.62 * bright) & (bright > 110)
    holes = cv2.dilate(specks.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    if holes.mean() < 0.08 or is_blur(flower):
        return None
    painted = cv2.inpaint(flower, holes, 3, cv2.INPAINT_TELEA).astype(np.float32)
    detail = painted - cv2.GaussianBlur(painted, (0, 0), 4)
    # Paint is smooth, so the holes get the detail of their surroundings, and all detail is strengthened.
    gain = rng.uniform(1, 2.2)
    painted += (gain - 1) * detail
    bare = holes > 0
    for shift in rng.integers(-18, 19, (12, 2)):
        filled = bare & ~np.roll(holes > 0, shift, (0, 1))
        painted[filled] += gain * np.roll(detail, shift, (0, 1))[filled]
        bare &= ~filled
    return np.asarray(painted.clip(0, 255), np.uint8)


def is_blur(flower: Pixels) -> bool:
    """Return whether a patch is a few pixels from inside a panicle, enlarged until no anther shows."""
    return bool(np.abs(np.diff(flower[..., :3].astype(np.int16), 2, axis=1)).mean() < _LEAST_DETAIL)


def look_alike(grounds: Sequence[Ground], flower: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a piece of any ground in the colours of a flower."""
    side = rng.integers(30, SCENE_PX // 2)
    piece = _cut_from(_any_of(grounds, rng), rng)[:side, :side]
    return (255 * _in_colours_of(piece, flower)).astype(np.uint8)


def _in_colours_of(pixels: Floats, flower: Pixels) -> Floats:
    """Give each band the histogram that it has in a flower."""
    shares = np.linspace(0, 1, 17)
    own, theirs = (
        np.quantile(picture[::3, ::3], shares, axis=(0, 1)).T for picture in (pixels, flower / 255)
    )
    bands = [np.interp(pixels[..., band], own[band], theirs[band]) for band in range(3)]
    return np.dstack(bands).astype(np.float32)


def _in_glare(scene: Floats, flower: Pixels, rng: np.random.Generator) -> Floats:
    """Give a part of the ground a flower's colours, or overexpose it. It may be out of focus too."""
    lit = cv2.GaussianBlur(scene, (0, 0), np.exp(rng.uniform(-1.2, 0.9)))
    if rng.random() < 0.5:
        lit = _in_colours_of(np.asarray(lit), flower)
    else:
        lit = (lit * np.float32(rng.uniform(0.6, 1) / (lit[..., 1].mean() + 0.02))).clip(0, 1)
    noise = cv2.resize(rng.normal(size=(4, 4)), (SCENE_PX, SCENE_PX), interpolation=cv2.INTER_CUBIC)
    cover = (rng.uniform(2, 30) * (noise + 0.2)).clip(0, 1).astype(np.float32)[..., None]
    return np.asarray(scene + cover * (lit - scene), np.float32)


def _any_of(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _side(rng: np.random.Generator) -> float:
    return float(np.exp(rng.triangular(*np.log([_PASTED_PX[0], 64, _PASTED_PX[1]]))))


def _cut_from(ground: Ground, rng: np.random.Generator) -> Floats:
    picture = _any_of(ground.pictures, rng)
    scale = np.exp(rng.uniform(*np.log(ground.scales)))
    # Oblique views and stretched pictures differ in their two directions.
    sides = SCENE_PX / scale * np.exp(rng.normal(0, 0.12, 2))
    rows, columns = np.minimum(sides, picture.shape[:2]).astype(int)
    top, left = rng.integers(np.subtract(picture.shape[:2], (rows, columns)) + 1)
    method = cv2.INTER_AREA if scale < 0.4 or rng.random() < 0.6 else cv2.INTER_LINEAR
    cut = cv2.resize(
        picture[top : top + rows, left : left + columns], (SCENE_PX, SCENE_PX), interpolation=method
    )
    turned = np.rot90(cut[:: rng.choice([1, -1])], int(rng.integers(4)))
    return np.ascontiguousarray(turned, np.float32) / np.float32(255)


def _recoloured(pixels: Floats, rng: np.random.Generator, strength: float) -> Floats:
    grey = pixels.mean(axis=2, keepdims=True)
    coloured = grey + np.float32(np.exp(rng.normal(-0.03, 0.16 * strength))) * (pixels - grey)
    gains = np.exp(rng.normal(0, 0.13 * strength) + rng.normal(0, 0.035 * strength, 3)).astype(np.float32)
    return np.asarray(coloured.clip(0, 1) ** np.float32(np.exp(rng.normal(0, 0.12 * strength))) * gains)


def _paste(
    scene: Floats, patch: Pixels, place: Sequence[float], rng: np.random.Generator, *, is_whole: bool = False
) -> None:
    """Paste a patch at any angle with a soft round edge, or upright with its own square one."""
    x, y, side = place
    size = np.round(side * np.exp(rng.normal(0, 0.1, 2))).astype(int)
    small = cv2.resize(patch[:: rng.choice([1, -1])], size.tolist(), interpolation=cv2.INTER_AREA)
    pixels = _recoloured(small.astype(np.float32) / np.float32(255), rng, 1)
    # A blur has no surroundings to fade into. If it faded, any bright haze in a frame would pass for it.
    is_square = is_whole or rng.random() < 0.25
    if not is_square and rng.random() < 0.6:
        # A real panicle stands in the light of the leaves around it.
        rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        around = cv2.getRectSubPix(scene[..., 1].copy(), size.tolist(), (x, y))
        pixels *= np.clip((around.mean() + 0.1) / (rim[:, 1].mean() + 0.1), 0.75, 1.4)
    across, down = (np.abs(np.linspace(-1, 1, count, dtype=np.float32)) for count in size)
    power = rng.uniform(2, 5)
    reach = (across**power + down[:, None] ** power) ** (1 / power)
    cover = np.ones_like(reach) if is_square else ((1 - reach) / rng.uniform(0.08, 0.4)).clip(0, 1)
    angle = 90 * rng.integers(4) if is_square else rng.uniform(0, 360)
    move = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), float(angle), 1)
    move[:, 2] += (x, y) - (size - 1) / 2
    if is_square:
        move = move.round()
    layer = np.dstack([pixels * cover[..., None], cover]).astype(np.float32)
    placed = cv2.warpAffine(layer, move, (SCENE_PX, SCENE_PX), flags=cv2.INTER_CUBIC)
    scene *= 1 - placed[..., 3:]
    scene += placed[..., :3]


def _draw_blades(scene: Floats, rng: np.random.Generator) -> None:
    """Draw tufts of grass, from near or far, some of whose blades shine."""
    canvas = (255 * scene).clip(0, 255).astype(np.uint8)
    width = np.exp(rng.uniform(-0.7, 1.5))
    green = np.array([rng.uniform(90, 185), 200, rng.uniform(30, 130)])
    along = np.linspace(0, 1, 8)
    lean = rng.uniform(0, 2 * np.pi)
    fan = rng.uniform(0.3, 2.5)
    for foot in rng.uniform(0, SCENE_PX, (rng.integers(3, 8 + int(20 / width)), 2)) @ [1, 1j]:
        for _ in range(rng.integers(4, 16)):
            spine = (along + 1j * rng.normal(0, 0.2) * along**2) * width * rng.uniform(8, 40)
            edge = np.concatenate([spine, (spine + 1j * width * np.sin(np.pi * along**0.7))[::-1]])
            edge = foot + edge * np.exp(1j * rng.normal(lean, fan))
            colour = green * rng.uniform(0.25, 1.2) + 130 * rng.random() * (rng.random() < 0.15)
            corners = np.round(16 * np.column_stack([edge.real, edge.imag])).astype(np.int32)
            cv2.fillPoly(canvas, [corners], colour.clip(0, 255).tolist(), cv2.LINE_AA, 4)
    scene[:] = canvas / np.float32(255)


def _draw_duckweed(scene: Floats, rng: np.random.Generator) -> None:
    """Draw rafts of small fronds, green to pale and brown, in the scene's darker parts."""
    canvas = (255 * scene).clip(0, 255).astype(np.uint8)
    radius = rng.uniform(0.8, 3)
    tint = np.array([rng.uniform(130, 220), 200, rng.uniform(60, 160)])
    for middle in rng.uniform(0, SCENE_PX, (rng.integers(3, 12), 2)):
        for spot in rng.normal(middle, rng.uniform(5, 25, 2), (rng.integers(15, 110), 2)):
            colour = (tint * rng.uniform(0.4, 1.15) * rng.normal(1, 0.06, 3)).clip(0, 255).tolist()
            size = round(16 * radius * rng.uniform(0.6, 1.3))
            cv2.circle(canvas, (16 * spot).astype(int).tolist(), size, colour, -1, cv2.LINE_AA, 4)
    is_low = scene[..., 1] < np.quantile(scene[::4, ::4, 1], rng.uniform(0.4, 1))
    scene[is_low] = canvas[is_low] / np.float32(255)


def _draw_glints(scene: Floats, rng: np.random.Generator) -> None:
    """Scatter white points, as the sun makes on water, mud and dew."""
    points = np.zeros(scene.shape[:2], np.float32)
    for middle in rng.uniform(0, SCENE_PX, (rng.integers(2, 9), 2)):
        spots = rng.normal(middle, rng.uniform(4, 35, 2), (rng.integers(5, 90), 2)).astype(int) % SCENE_PX
        points[tuple(spots.T)] = rng.uniform(0.3, 1, len(spots))
    blur = rng.uniform(0.4, 0.9)
    shine = (cv2.GaussianBlur(points, (0, 0), blur) * 2 * np.pi * blur**2 * rng.uniform(0.5, 1.3)).clip(0, 1)
    scene += shine[..., None] * (1 - scene)


def _photographed(scene: Floats, rng: np.random.Generator) -> Floats:
    """Pass a scene through a random camera. Its faults are milder, as the frames are shrunk by half."""
    camera = Camera.random(rng)
    camera = replace(
        camera,
        blur=0.7 * camera.blur,
        coarse=camera.coarse**0.6,
        shift=0.6 * camera.shift,
        jpeg=camera.jpeg and (camera.jpeg + 100) / 2,
    )
    return camera.photograph(scene.clip(0, 1), rng).clip(0, 1)
