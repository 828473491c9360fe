"""Simulates training scenes: drawn and photographed leaves, grown as rosettes on varied ground."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phenoscout.classes import PixelClass
from phenoscout.simulation.blade import Cutout, Leaf
from phenoscout.simulation.canvas import Canvas, Light
from phenoscout.simulation.disease import infect
from phenoscout.simulation.ground import draw_soil, random_soil_colour, straw
from phenoscout.simulation.plants import Habit, beet_size, rosette, weed
from phenoscout.simulation.texture import noise
from recipes.cutouts import as_picture
from recipes.materials import Materials
from recipes.scene import Scene

FINE = 2
"""Scenes are drawn this many times finer than they are seen, which mixes edge pixels as a camera does."""
_YELLOWING = (2.6, 0.9, 0.2)
"""A fully yellow leaf gains this much in red, green and blue, as a share of its colour when green."""


def simulated_scene(
    materials: Materials,
    side_px: int,
    rng: np.random.Generator,
    *,
    coarse_share: float,
    beet_share: float = 0.72,
    diseased_share: float = 0.3,
    dying_share: float = 0.0,
) -> Scene:
    """Simulate a square of beet at any stage, or of another rosette crop.

    `diseased_share` of the squares are sick, and `coarse_share` of them have the large pixels in which leaves
    are outlined. `dying_share` of grown beet has many dead or yellow leaves.
    """
    is_coarse = rng.random() < coarse_share
    beet = rng.random() < beet_share
    if beet:
        growth = rng.choice(
            [rng.uniform(0, 0.2), rng.uniform(0.3, 0.7), rng.uniform(0.7, 1)], p=[0.3, 0.26, 0.44]
        )
        blade_mm, count = beet_size(growth)
        count = max(2, round(count * rng.uniform(0.7, 1.1)))
        if is_coarse:
            pixel_mm = (1.1 + 4 * growth) * rng.uniform(0.75, 1.3)
        else:
            pixel_mm = rng.uniform(0.8, 1.5) if growth < 0.2 or rng.random() < 0.5 else rng.uniform(1.5, 3.2)
    else:
        count = int(rng.integers(2, 9))
        blade_mm = rng.uniform(7, 14) * count
        pixel_mm = rng.uniform(0.6, 1.4) + 0.1 * count * rng.random()
        pixel_mm *= rng.uniform(1.2, 2) if is_coarse else 1
    sunny = rng.random() < (0.62 if beet else 0.15)
    light = Light(
        azimuth=rng.uniform(0, 6.3),
        elevation_deg=rng.uniform(38, 70),
        diffuse=rng.uniform(0.03, 0.25) if sunny else rng.uniform(0.6, 1),
    )
    canvas = Canvas(0, 0, (side_px * FINE,) * 2, pixel_mm / FINE, light)
    side_mm = side_px * pixel_mm
    draw_ground(canvas, materials, side_mm, rng, plain=rng.random() < (0.05 if beet else 0.65))
    if beet:
        _draw_weeds(canvas, materials.weeds, side_mm, growth, rng)

    habit = _beet_habit(rng) if beet else _smooth_habit(rng)
    photographed = rng.random() < (0.5 if beet else 0.3)
    is_beet_photo = beet and rng.random() < 0.8
    photos = materials.other_leaves
    if is_beet_photo:
        # A cut-out that is much enlarged is blurred.
        photos = [leaf for leaf in materials.beet_leaves if leaf.inside.shape[1] > 0.6 * blade_mm / pixel_mm]
    severity = 10 ** rng.uniform(-2.8, -0.4) if rng.random() < diseased_share else 0
    dying = beet and growth > 0.3 and rng.random() < dying_share
    if dying:
        severity = rng.uniform(0.1, 0.7)
    potted = not beet and rng.random() < 0.6
    spacing_mm = min(blade_mm * rng.uniform(1.9, 3.4), rng.uniform(260, 380))
    if beet and growth > 0.7 and rng.random() < 0.6:
        # The rows have closed.
        spacing_mm = blade_mm * rng.uniform(1.1, 1.4)
    elif rng.random() < (0.1 if beet else 0.4):
        # A plant that stands alone has no neighbours to vouch for it.
        spacing_mm = max(spacing_mm, side_mm * rng.uniform(0.35, 0.6))
    tint = rng.uniform(0.7, 1.25) * rng.uniform([0.7, 0.9, 0.8], [1.1, 1.1, 1.6])
    leaves: list[Leaf] = []
    in_rows = rng.uniform(1, 1.6) if beet else 1
    spacings_mm = spacing_mm * np.array([in_rows, 1 / in_rows])
    steps = [np.arange(-0.5, side_mm / spacing + 0.5) for spacing in spacings_mm]
    for place in np.stack(np.meshgrid(*steps), -1).reshape(-1, 2) + rng.uniform(-0.5, 0.5, 2):
        if rng.random() < 0.88:
            x_mm, y_mm = place * spacings_mm + rng.normal(0, 0.1, 2) * spacing_mm
            leaves += rosette(x_mm, y_mm, blade_mm * rng.uniform(0.75, 1.15), count, habit, rng)
            if potted:
                canvas.draw(_plug(x_mm, y_mm, rng))
    for number, leaf in enumerate(leaves, 1):
        leaf.leaf_id = number
        if photographed and photos:
            _apply_cutout(leaf, photos[int(rng.integers(len(photos)))], tint, rng)
            leaf.photographed = is_beet_photo
            leaf.gloss = leaf.gloss / 2
        if dying and rng.random() < 0.15:
            leaf.colour = tuple(np.multiply(leaf.colour, 1 + np.multiply(_YELLOWING, rng.uniform(0.3, 1))))
        if severity:
            infect(leaf, min(severity * rng.lognormal(0, 0.9), 1), rng)
    for leaf in sorted(leaves, key=lambda leaf: -leaf.height_mm):
        canvas.draw(leaf)
    return Scene(as_picture(canvas.picture()), canvas.leaf_ids, canvas.classes, pixel_mm, FINE)


def _apply_cutout(leaf: Leaf, photo: Cutout, tint: NDArray[np.float64], rng: np.random.Generator) -> None:
    """Give a simulated leaf the look of a photographed one, mirrored at random and tinted."""
    rows, columns = photo.inside.shape
    if rng.random() < 0.5:
        photo = Cutout(
            photo.reflectance[::-1], photo.inside[::-1], photo.diseased[::-1], rows - 1 - photo.midrib_row
        )
    leaf.cutout = photo
    leaf.colour = tuple(tint * rng.uniform(0.85, 1.15))
    leaf.width_mm = (leaf.width_mm + leaf.length_mm * rows / columns) / 2
    leaf.petiole_mm *= 0.8


def _beet_habit(rng: np.random.Generator) -> Habit:
    """Return a random habit of sugar beet."""
    green = rng.uniform(0.06, 0.15)
    return Habit(
        colour=(green * rng.uniform(0.35, 0.78), green, green * rng.uniform(0.12, 0.5)),
        breadth=rng.uniform(0.45, 0.72),
        stalk=rng.uniform(0.15, 0.7),
        ruffle=rng.uniform(0.02, 0.1),
        crinkle=rng.uniform(0.3, 1.4),
        gloss=rng.uniform(0.3, 1.3),
        rib_contrast=rng.uniform(0.25, 0.9),
        cotyledon_breadth=rng.uniform(0.25, 0.45),
    )


def _smooth_habit(rng: np.random.Generator) -> Habit:
    """Return a random habit of rosettes with round, smooth leaves, as in brassicas."""
    green = 0.015 * 10 ** rng.uniform(0, 1)
    return replace(
        _beet_habit(rng),
        colour=(green * rng.uniform(0.25, 0.7), green, green * rng.uniform(0.12, 0.6)),
        breadth=rng.uniform(0.65, 0.95),
        widest=rng.uniform(0.42, 0.62),
        pointedness=rng.uniform(0.45, 0.6),
        ruffle=rng.uniform(0, 0.03),
        crinkle=rng.uniform(0.05, 0.5),
        gloss=rng.uniform(0, 0.6),
        rib_contrast=rng.uniform(0.1, 0.6),
        cotyledon_breadth=rng.uniform(1.0, 1.5),
        cotyledon_notch=rng.uniform(0, 0.2),
    )


def draw_ground(
    canvas: Canvas, materials: Materials, side_mm: float, rng: np.random.Generator, plain: bool
) -> None:
    """Draw real or simulated soil, or a `plain` bench, with litter and straw on it."""
    seed = int(rng.integers(1 << 16))
    side = len(canvas.x)
    if plain:
        cloud = 1 + rng.uniform(0, 0.2) * noise(canvas.x[None], canvas.y[:, None], rng.uniform(40, 300), seed)
        canvas.reflectance[:] = cloud[..., None] * rng.uniform(0.15, 0.8) * rng.uniform(0.9, 1.1, 3)
    elif materials.soils and rng.random() < 0.7:
        soil = materials.soils[int(rng.integers(len(materials.soils)))]
        span = int(side_mm * rng.uniform(0.7, 1.4))
        rows, columns = (rng.integers(size) + np.arange(span) for size in soil.shape[:2])
        mirrored = soil[np.ix_(_mirror(rows, soil.shape[0]), _mirror(columns, soil.shape[1]))]
        level = np.array(random_soil_colour(rng)) / mirrored.mean(axis=(0, 1))
        if rng.random() >= 0.6:
            level = np.full(3, level[0])
        for band in range(3):
            plane = Image.fromarray(mirrored[..., band]).resize((side, side), Image.Resampling.BILINEAR)
            canvas.reflectance[..., band] = np.asarray(plane) * level[band]
    else:
        draw_soil(canvas, random_soil_colour(rng), rng.uniform(0.3, 1.5), seed)
    for _ in range(rng.poisson(4 if plain else 0.7)):
        canvas.draw(_litter(rng.uniform(0, side_mm), rng.uniform(0, side_mm), side_mm, rng))
    for _ in range(rng.poisson(rng.choice([0.5, 12]))):
        canvas.draw(straw(rng.uniform(0, side_mm), rng.uniform(0, side_mm), rng))


def _draw_weeds(
    canvas: Canvas, photos: Sequence[Cutout], side_mm: float, growth: float, rng: np.random.Generator
) -> None:
    """Draw weeds, which grow with the crop. They have no leaf number, so the network learns to skip them."""
    for _ in range(rng.poisson(rng.choice([1.5, 6]))):
        x_mm, y_mm = rng.uniform(0, side_mm, 2)
        if photos and rng.random() < 0.4:
            photo = photos[int(rng.integers(len(photos)))]
            scale = rng.uniform(0.5, 1 + growth)
            width_mm, length_mm = np.multiply(photo.inside.shape, scale)
            azimuth = rng.uniform(0, 6.3)
            plant = Leaf(x_mm, y_mm, azimuth, length_mm, width_mm, colour=(1, 1, 1), seed=0, cutout=photo)
            plant.photographed = True
            plant.height_mm = rng.uniform(4, 25)
            leaves = [plant]
        else:
            leaves = weed(x_mm, y_mm, rng, size=rng.uniform(1, 1 + 2 * growth))
        for leaf in leaves:
            canvas.draw(leaf)


def _plug(x_mm: float, y_mm: float, rng: np.random.Generator) -> Leaf:
    """Return the round pot or plug that a plant under glass grows from."""
    side_mm = rng.uniform(20, 50)
    tone = 10 ** rng.uniform(-2.2, -0.4)
    colour = (tone * rng.uniform(0.95, 1.3), tone, tone * rng.uniform(0.7, 1.1))
    seed = int(rng.integers(1 << 20))
    left_mm = x_mm - side_mm / 2
    plug = Leaf(left_mm, y_mm, azimuth=0, length_mm=side_mm, width_mm=side_mm, colour=colour, seed=seed)
    return replace(plug, kind=PixelClass.OTHER, height_mm=2.2, widest=0.5, pointedness=0.5, crinkle=0.4)


def _litter(x_mm: float, y_mm: float, side_mm: float, rng: np.random.Generator) -> Leaf:
    """Return a stone, pot, marker or hose: leaf-sized, but not green, and often straight-sided."""
    red = rng.uniform(0.95, 1.5)
    blue = rng.uniform(0.6, 1.3)
    if rng.random() < 0.35:
        hue = [(0.4, 2), (5, 1.5), (4, 0.3), (0.3, 1.2)][rng.integers(4)]
        red, blue = hue * rng.uniform(0.7, 1.3, 2)
    tone = 10 ** rng.uniform(-2, -0.4)
    length = side_mm * rng.uniform(0.05, 0.5)
    return Leaf(
        x_mm,
        y_mm,
        azimuth=rng.uniform(0, 6.3),
        length_mm=length,
        width_mm=length * rng.uniform(0.1, 1),
        colour=(min(tone * red, 0.6), tone, min(tone * blue, 0.6)),
        seed=int(rng.integers(1 << 20)),
        kind=PixelClass.OTHER,
        height_mm=2.5,
        pointedness=rng.choice([0.02, 0.5]),
        widest=0.5,
        crinkle=rng.uniform(0, 0.6),
        gloss=rng.uniform(0, 0.5),
    )


def _mirror(index: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """Reflect indices that run past `size` back into it."""
    return np.asarray(size - 1 - np.abs(index % (2 * size - 2) - (size - 1)))
