"""Simulates cloddy soil and the crop residue that lies on it."""

import numpy as np

from phenoscout.classes import PixelClass
from phenoscout.simulation.blade import Colour, Leaf
from phenoscout.simulation.canvas import Canvas
from phenoscout.simulation.texture import bumps, noise


def random_soil_colour(rng: np.random.Generator) -> Colour:
    """Return the reflectance of a random soil between dark, wet loam and pale, dry loess."""
    red = rng.uniform(0.08, 0.26)
    warmth = rng.uniform(0.35, 1.1)
    return red, red * (1 - 0.32 * warmth), red * (1 - 0.6 * warmth)


def draw_soil(canvas: Canvas, colour: Colour, roughness: float, seed: int) -> None:
    """Cover the canvas with soil; a `roughness` of 1 is a coarse seedbed."""
    x = canvas.x[None, :]
    y = canvas.y[:, None]
    along_x, along_y = np.zeros((2, *canvas.shading.shape), np.float32)
    for step, (size_mm, steepness) in enumerate(((4.3, 0.1), (11.0, 0.15), (37.0, 0.17))):
        height, slope_x, slope_y = bumps(x, y, size_mm, seed + step)
        clod = np.clip(height * 2, 0.3, 1.6) * steepness * roughness
        along_x += clod * slope_x
        along_y += clod * slope_y
    canvas.shading[:] = canvas.light.on_slope(along_x, along_y)[0]
    moisture = 1 + 0.07 * noise(x, y, 410, seed + 3) + 0.07 * noise(x, y, 17, seed + 4)
    canvas.reflectance[:] = moisture[..., None] * np.asarray(colour, np.float32)


def straw(x_mm: float, y_mm: float, rng: np.random.Generator) -> Leaf:
    """Return a random piece of last year's crop."""
    tone = rng.uniform(0.18, 0.42)
    return Leaf(
        x_mm,
        y_mm,
        azimuth=rng.uniform(0, 2 * np.pi),
        length_mm=rng.uniform(15, 130),
        width_mm=rng.uniform(2.5, 8),
        colour=(tone, tone * rng.uniform(0.78, 0.9), tone * rng.uniform(0.42, 0.65)),
        seed=int(rng.integers(1 << 20)),
        kind=PixelClass.OTHER,
        height_mm=rng.uniform(2, 6),
        pointedness=0.1,
        fold=-0.5,
    )
