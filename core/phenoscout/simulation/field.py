"""Lays out a beet field's plants, weeds, straw and disease, so that any window of it can be drawn alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import ceil, floor
from typing import Literal

import numpy as np

from phenoscout.errors import require_choice, require_range
from phenoscout.simulation.blade import Leaf
from phenoscout.simulation.canvas import Canvas, Light
from phenoscout.simulation.disease import infect
from phenoscout.simulation.ground import draw_soil, random_soil_colour, straw
from phenoscout.simulation.plants import Habit, beet_size, rosette, weed
from phenoscout.simulation.trial import PLOT_MM, susceptibility

Sky = Literal["sun", "cloud"]

ROW_SPACING_MM = 500
PLANT_SPACING_MM = 200
_LARGEST_M2 = 2000
IDS_PER_PLANT = 100
"""Each plant has this many leaf ids, so `leaf_id // IDS_PER_PLANT` identifies a leaf's plant."""
_EMERGENCE = 0.95


@dataclass(frozen=True)
class Field:
    """A simulated beet field follows wholly from these settings.

    Rows run north to south. Positions are millimetres east and south of the north-west corner.
    """

    width_m: float = 4.0
    length_m: float = 3.0
    growth: float = 0.6
    """A growth of 0 is seedlings, about 0.6 separate rows, and 1 a closed canopy."""
    sky: Sky = "sun"
    severity_pct: float = 15.0
    """This is the mean diseased share of a leaf at the centre of a focus."""
    focus_radius_m: float = 0.8
    """Severity falls to a tenth at this distance, and to about a thousandth at 1.7 times it."""
    weeds_per_m2: float = 3.0
    straws_per_m2: float = 15.0
    seed: int = 0
    foci: int = 1
    trial: bool = False
    """In a trial, each plot's severity is scaled by its variety, treatment and block."""
    sun_elevation_deg: float | None = None

    def __post_init__(self) -> None:
        require_range("`width_m`", self.width_m, 0.25, 200)
        require_range("`length_m`", self.length_m, 0.25, 200)
        require_range("The field's area in square metres", self.width_m * self.length_m, 0, _LARGEST_M2)
        require_range("`growth`", self.growth, 0, 1)
        require_range("`severity_pct`", self.severity_pct, 0, 100)
        require_range("`focus_radius_m`", self.focus_radius_m, 0.05, 10_000)
        require_range("`weeds_per_m2`", self.weeds_per_m2, 0, 200)
        require_range("`straws_per_m2`", self.straws_per_m2, 0, 500)
        require_range("`seed`", self.seed, 0, 2**31)
        require_range("`foci`", self.foci, 1, 100)
        require_choice("`sky`", self.sky, ("sun", "cloud"))
        if self.sun_elevation_deg is not None:
            require_range("`sun_elevation_deg`", self.sun_elevation_deg, 30, 90)

    @cached_property
    def foci_mm(self) -> list[tuple[float, float]]:
        """Return the centres of the disease foci. The first lies near the middle."""
        rng = np.random.default_rng([self.seed, 1])
        shares = np.vstack([rng.uniform(0.3, 0.7, 2), rng.random((self.foci - 1, 2))])
        return [(1000 * self.width_m * east, 1000 * self.length_m * south) for east, south in shares.tolist()]

    @property
    def plots(self) -> tuple[int, int]:
        """Return how many plots lie across and along the rows. They are numbered from the north-west."""
        across = max(int(1000 * self.width_m / PLOT_MM[0]), 1)
        along = max(int(1000 * self.length_m / PLOT_MM[1]), 1)
        return across, along

    def severity_at(self, x_mm: float, y_mm: float) -> float:
        """Return the mean diseased share (0 to 1) of the leaves of a plant at this position."""
        distance_mm = min(np.hypot(x_mm - x, y_mm - y) for x, y in self.foci_mm)
        severity = self.severity_pct / 100 * 10 ** -((distance_mm / 1000 / self.focus_radius_m) ** 2)
        if not self.trial:
            return float(severity)
        across, along = np.clip(np.floor_divide((x_mm, y_mm), PLOT_MM), 0, np.subtract(self.plots, 1))
        plot_id = int(along * self.plots[0] + across + 1)
        return float(severity * susceptibility(plot_id))

    def draw(self, left_mm: float, top_mm: float, shape: tuple[int, int], pixel_mm: float) -> Canvas:
        """Draw the window of `shape` pixels whose north-west corner is at `left_mm` and `top_mm`."""
        rng = np.random.default_rng([self.seed, 0])
        diffuse = rng.uniform(0.08, 0.16) if self.sky == "sun" else 1.0
        azimuth = rng.uniform(0.6, 2.5)
        elevation_deg = rng.uniform(45, 60)
        light = Light(azimuth, self.sun_elevation_deg or elevation_deg, diffuse)
        canvas = Canvas(left_mm, top_mm, shape, pixel_mm, light)
        draw_soil(canvas, random_soil_colour(rng), rng.uniform(0.7, 1.2), self.seed % 1000)
        right_mm = left_mm + shape[1] * pixel_mm
        bottom_mm = top_mm + shape[0] * pixel_mm
        leaves = self.leaves_near(left_mm, top_mm, right_mm, bottom_mm)
        for leaf in sorted(leaves, key=lambda leaf: -leaf.height_mm):
            canvas.draw(leaf)
        return canvas

    def leaves_near(self, left_mm: float, top_mm: float, right_mm: float, bottom_mm: float) -> Iterator[Leaf]:
        """Yield everything that might lie in, or shade, a window. Only beet leaves have a `leaf_id`."""
        reach_mm = 3.3 * beet_size(self.growth)[0] + 150
        rows, places = self._cells
        near_rows = range(
            max(floor((left_mm - reach_mm) / ROW_SPACING_MM), 0),
            min(ceil((right_mm + reach_mm) / ROW_SPACING_MM), rows),
        )
        near_places = range(
            max(floor((top_mm - reach_mm) / PLANT_SPACING_MM), 0),
            min(ceil((bottom_mm + reach_mm) / PLANT_SPACING_MM), places),
        )
        for row, place in product(near_rows, near_places):
            yield from _cell(self, row, place)

    @property
    def _cells(self) -> tuple[int, int]:
        """Return the number of rows, and of places for a plant in each."""
        return ceil(1000 * self.width_m / ROW_SPACING_MM), ceil(1000 * self.length_m / PLANT_SPACING_MM)


@lru_cache(256)
def _cell(field: Field, row: int, place: int) -> list[Leaf]:
    """Return the leaves of one plant, and the weeds and straw on its share of the ground.

    Disease has its own random numbers, so that fields which differ only in severity have the same plants.
    """
    rng = np.random.default_rng([field.seed, 2, row, place])
    disease_rng = np.random.default_rng([field.seed, 3, row, place])
    corner = np.array([row * ROW_SPACING_MM, place * PLANT_SPACING_MM])
    size = np.array([ROW_SPACING_MM, PLANT_SPACING_MM])
    leaves = []
    if rng.random() < _EMERGENCE:
        x_mm, y_mm = corner + size / 2 + rng.normal(0, 15, 2)
        blade_mm, count = beet_size(field.growth)
        leaves = rosette(x_mm, y_mm, blade_mm * rng.uniform(0.85, 1.1), count, Habit(), rng)
        severity = field.severity_at(x_mm, y_mm)
        for index, leaf in enumerate(leaves):
            leaf.leaf_id = (row * 1000 + place) * IDS_PER_PLANT + index + 1
            # Older leaves have been exposed for longer. Both factors average 1.
            exposure = (1.5 - index / (count - 1)) * disease_rng.lognormal(-0.18, 0.6)
            infect(leaf, min(severity * exposure, 1), disease_rng)
    area_m2 = size.prod() / 1e6
    for _ in range(rng.poisson(field.weeds_per_m2 * area_m2)):
        x_mm, y_mm = corner + size * rng.random(2)
        leaves += weed(x_mm, y_mm, rng)
    for _ in range(rng.poisson(field.straws_per_m2 * area_m2)):
        x_mm, y_mm = corner + size * rng.random(2)
        leaves.append(straw(x_mm, y_mm, rng))
    return leaves
