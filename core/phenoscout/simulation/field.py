"""A beet field: where its plants, weeds, straw and disease are. Any window of it can be drawn alone."""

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
_EMERGENCE = 0.95


@dataclass(frozen=True)
class Field:
    """Rows run north to south. Positions are millimetres east and south of the north-west corner."""

    width_m: float = 4.0
    length_m: float = 3.0
    growth: float = 0.6
    """0 is seedlings, about 0.6 separate rows, 1 a closed canopy."""
    sky: Sky = "sun"
    severity_pct: float = 15.0
    """The mean diseased share of a leaf at the centre of the focus."""
    focus_radius_m: float = 0.8
    """Severity falls to a tenth at this distance, and a hundred-fold more by 1.7 times it."""
    weeds_per_m2: float = 3.0
    straws_per_m2: float = 15.0
    seed: int = 0
    foci: int = 1
    trial: bool = False
    """Each plot's severity is scaled by its variety, treatment and block."""
    sun_elevation_deg: float | None = None

    def __post_init__(self) -> None:
        require_range("--width", self.width_m, 0.25, 200)
        require_range("--length", self.length_m, 0.25, 200)
        require_range("The field's area in square metres", self.width_m * self.length_m, 0, _LARGEST_M2)
        require_range("--growth", self.growth, 0, 1)
        require_range("--severity", self.severity_pct, 0, 100)
        require_range("--focus-radius", self.focus_radius_m, 0.05, 10_000)
        require_range("--weeds", self.weeds_per_m2, 0, 200)
        require_range("--straws", self.straws_per_m2, 0, 500)
        require_range("--seed", self.seed, 0, 2**31)
        require_range("--foci", self.foci, 1, 100)
        require_choice("--sky", self.sky, ("sun", "cloud"))
        if self.sun_elevation_deg is not None:
            require_range("--sun-elevation", self.sun_elevation_deg, 30, 90)

    @cached_property
    def foci_mm(self) -> list[tuple[float, float]]:
        """The centres of the disease foci. The first lies near the middle."""
        rng = np.random.default_rng([self.seed, 1])
        shares = np.vstack([rng.uniform(0.3, 0.7, 2), rng.random((self.foci - 1, 2))])
        return [(1000 * self.width_m * east, 1000 * self.length_m * south) for east, south in shares.tolist()]

    @property
    def plots(self) -> tuple[int, int]:
        """How many plots lie across and along the rows. They are numbered from the north-west."""
        return max(int(1000 * self.width_m / PLOT_MM[0]), 1), max(int(1000 * self.length_m / PLOT_MM[1]), 1)

    def severity_at(self, x_mm: float, y_mm: float) -> float:
        """The mean diseased share of the leaves of a plant."""
        distance_mm = min(np.hypot(x_mm - x, y_mm - y) for x, y in self.foci_mm)
        severity = self.severity_pct / 100 * 10 ** -((distance_mm / 1000 / self.focus_radius_m) ** 2)
        across, along = np.clip(np.floor_divide((x_mm, y_mm), PLOT_MM), 0, np.subtract(self.plots, 1))
        return float(
            severity * (susceptibility(int(along * self.plots[0] + across + 1)) if self.trial else 1)
        )

    def draw(self, left_mm: float, top_mm: float, shape: tuple[int, int], pixel_mm: float) -> Canvas:
        """Draw a window."""
        rng = np.random.default_rng([self.seed, 0])
        diffuse = rng.uniform(0.08, 0.16) if self.sky == "sun" else 1.0
        azimuth = rng.uniform(0.6, 2.5)
        elevation_deg = rng.uniform(45, 60)
        light = Light(azimuth, self.sun_elevation_deg or elevation_deg, diffuse)
        canvas = Canvas(left_mm, top_mm, shape, pixel_mm, light)
        draw_soil(canvas, random_soil_colour(rng), rng.uniform(0.7, 1.2), self.seed % 1000)
        leaves = list(
            self.leaves_near(left_mm, top_mm, left_mm + shape[1] * pixel_mm, top_mm + shape[0] * pixel_mm)
        )
        for leaf in sorted(leaves, key=lambda leaf: -leaf.height_mm):
            canvas.draw(leaf)
        return canvas

    def leaves_near(self, left_mm: float, top_mm: float, right_mm: float, bottom_mm: float) -> Iterator[Leaf]:
        """Everything that might lie in, or shade, a window. Only beet leaves have a `leaf_id`."""
        reach_mm = 3.3 * beet_size(self.growth)[0] + 150
        rows, places = self._cells
        for row, place in product(
            range(
                max(floor((left_mm - reach_mm) / ROW_SPACING_MM), 0),
                min(ceil((right_mm + reach_mm) / ROW_SPACING_MM), rows),
            ),
            range(
                max(floor((top_mm - reach_mm) / PLANT_SPACING_MM), 0),
                min(ceil((bottom_mm + reach_mm) / PLANT_SPACING_MM), places),
            ),
        ):
            yield from _cell(self, row, place)

    @property
    def _cells(self) -> tuple[int, int]:
        return ceil(1000 * self.width_m / ROW_SPACING_MM), ceil(1000 * self.length_m / PLANT_SPACING_MM)


@lru_cache(256)
def _cell(field: Field, row: int, place: int) -> list[Leaf]:
    """One plant and what lies on its share of the ground. Disease has its own random numbers, so
    that fields which differ only in severity have the same plants."""
    rng, sickness = (np.random.default_rng([field.seed, stream, row, place]) for stream in (2, 3))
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
            exposure = (1.5 - index / (count - 1)) * sickness.lognormal(-0.18, 0.6)
            infect(leaf, min(severity * exposure, 1), sickness)
    area_m2 = size.prod() / 1e6
    for _ in range(rng.poisson(field.weeds_per_m2 * area_m2)):
        x_mm, y_mm = corner + size * rng.random(2)
        leaves += weed(x_mm, y_mm, rng)
    for _ in range(rng.poisson(field.straws_per_m2 * area_m2)):
        x_mm, y_mm = corner + size * rng.random(2)
        leaves.append(straw(x_mm, y_mm, rng))
    return leaves
