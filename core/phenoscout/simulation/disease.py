"""Simulates Cercospora leaf spot.

The spots are round, with a pale centre and a dark rim, and merge as the leaf dies.
"""

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import ndtri

from phenoscout.simulation.blade import Leaf, half_width_mm
from phenoscout.simulation.texture import Floats, noise

SPOT_DIAMETER_MM = (2.0, 5.0)
_MEAN_SPOT_MM2 = 10.2
_MAX_SPOT_COVER = 0.15
"""Beyond this share of the blade, further disease is tissue dying between the spots."""


def infect(leaf: Leaf, severity: float, rng: np.random.Generator) -> None:
    """Give the leaf spots and dead tissue over about `severity` (0 to 1) of its blade."""
    blade_mm2 = 0.72 * leaf.length_mm * leaf.width_mm
    count = rng.poisson(min(severity, _MAX_SPOT_COVER) * blade_mm2 / _MEAN_SPOT_MM2)
    u = (rng.beta(1.6, 1.6, count) * leaf.length_mm).astype(np.float32)
    v = rng.uniform(-0.95, 0.95, count) * half_width_mm(leaf, u)
    diameters = rng.uniform(*SPOT_DIAMETER_MM, count)
    leaf.spots = np.stack([u, v, diameters], axis=1).astype(np.float32)
    leaf.dead_share = float(np.clip((severity - _MAX_SPOT_COVER) / (1 - _MAX_SPOT_COVER), 0, 1))
    leaf.yellowing = float(np.clip(severity * rng.uniform(0, 1.2), 0, 0.5))


def symptoms(leaf: Leaf, u: Floats, v: Floats, colour: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return healthy `colour` with the leaf's disease painted over it, and which points are diseased."""
    diseased = np.zeros(len(u), bool)
    if not len(leaf.spots) and not leaf.dead_share:
        return colour, diseased
    rng = np.random.default_rng(leaf.seed)
    tone = rng.uniform(0.7, 1.35)
    centre = tone * np.array([0.20, 0.155, 0.105]) * rng.uniform(0.9, 1.1, 3)
    rim = tone * np.array([0.085, 0.04, 0.025]) * rng.uniform(0.8, 1.25, 3)
    colour = colour * np.array([1 + leaf.yellowing, 1 + 0.3 * leaf.yellowing, 1], np.float32)
    if leaf.photographed:
        # A photograph carries its own light and shade, which the spots must share.
        shade = np.clip(colour[:, 1] / 0.11, 0.15, 1.25)[:, None]
    else:
        shade = np.ones((len(u), 1), np.float32)
    if leaf.dead_share:
        decay = noise(u, v, leaf.width_mm / 1.5, leaf.seed + 5)
        diseased = decay + 0.2 * noise(u, v, 5, leaf.seed) > ndtri(1 - leaf.dead_share)
        blotch = np.clip(0.45 + 0.2 * noise(u, v, 9, leaf.seed + 6), 0, 1)[:, None]
        dead_colour = (rim + (centre * [1, 0.85, 0.6] - rim) * blotch) * shade
        colour = np.where(diseased[:, None], dead_colour, colour)
    if len(leaf.spots):
        reach = float(leaf.spots[:, 2].max()) / 2
        tree = scipy.spatial.cKDTree(leaf.spots[:, :2])
        distance, nearest = tree.query(np.stack([u, v], axis=1), distance_upper_bound=reach)
        radial = distance / np.append(leaf.spots[:, 2] / 2, 1)[nearest]
        spot = radial < 1
        rim_share = np.clip((radial[spot, None] - rng.uniform(0.4, 0.7)) * 5, 0, 1)
        colour[spot] = (centre + (rim - centre) * rim_share) * shade[spot]
        diseased |= spot
    return colour.astype(np.float32), diseased
