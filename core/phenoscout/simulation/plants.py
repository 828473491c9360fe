"""Simulates rosettes of sugar beet, and weeds."""

from dataclasses import dataclass

import numpy as np

from phenoscout.simulation.blade import Colour, Leaf

_GOLDEN_ANGLE = 2.4


@dataclass(frozen=True)
class Habit:
    """A habit says how a variety looks. The defaults are sugar beet."""

    colour: Colour = (0.058, 0.115, 0.028)
    breadth: float = 0.62
    """This is the blade's width over its length."""
    stalk: float = 0.45
    """This is the petiole's length over the blade's."""
    widest: float = 0.42
    pointedness: float = 0.6
    ruffle: float = 0.07
    crinkle: float = 0.9
    gloss: float = 0.9
    rib_contrast: float = 0.7
    cotyledon_breadth: float = 0.33
    cotyledon_notch: float = 0.0


def beet_size(growth: float) -> tuple[float, int]:
    """Return the longest blade in mm and the number of leaves, from seedling (0) to closed canopy (1)."""
    return 28 + 192 * growth, round(3.5 + 16 * growth**0.8)


def rosette(
    x_mm: float, y_mm: float, blade_mm: float, count: int, habit: Habit, rng: np.random.Generator
) -> list[Leaf]:
    """Return one plant's leaves, oldest first. Old leaves lie low and far out; young ones stand on top."""
    start = rng.uniform(0, 2 * np.pi)
    young_plant = count <= 8
    leaves = []
    for index in range(count):
        youth = index / max(count - 1, 1)
        cotyledon = young_plant and index < 2
        size = 1 - 0.62 * youth**1.8
        azimuth = start + index * _GOLDEN_ANGLE
        if young_plant and index < 4:
            # The first leaves come in opposite pairs.
            azimuth = start + np.pi * (index % 2 + index // 2 / 2)
            if cotyledon:
                size = rng.uniform(0.75, 1) if count <= 4 else rng.uniform(0.3, 0.6)
            else:
                size = rng.uniform(0.45, 1) if count <= 4 else 1
        length = blade_mm * size * rng.uniform(0.8, 1.12)
        breadth = habit.cotyledon_breadth if cotyledon else habit.breadth * rng.uniform(0.72, 1.2)
        tint = rng.uniform(0.85, 1.15) * (1 + 0.25 * youth)
        red, green, blue = habit.colour
        leaves.append(
            Leaf(
                x_mm + rng.normal(0, 0.015 * blade_mm),
                y_mm + rng.normal(0, 0.015 * blade_mm),
                azimuth=azimuth + rng.normal(0, 0.2),
                length_mm=length,
                width_mm=length * breadth,
                colour=(red * tint * rng.uniform(0.88, 1.12 + 0.15 * youth), green * tint, blue * tint),
                seed=int(rng.integers(1 << 20)),
                petiole_mm=length * habit.stalk * (1.25 - youth) * rng.uniform(0.6, 1.3) + 1,
                petiole_width_mm=1.2 + length * rng.uniform(0.035, 0.06),
                height_mm=blade_mm * (0.2 + 0.85 * youth + rng.uniform(0, 0.2)),
                rise=rng.uniform(0.1, 0.6) + 0.3 * youth,
                droop=rng.uniform(0.1, 0.55),
                roll=rng.normal(0, 0.22),
                fold=rng.uniform(-0.15, 0.6) * (0.4 + 0.6 * min(habit.crinkle, 1)),
                bend=rng.normal(0, 0.1),
                widest=float(np.clip(habit.widest + rng.normal(0, 0.05) + 0.1 * cotyledon, 0.25, 0.72)),
                pointedness=habit.pointedness * rng.uniform(0.8, 1.2),
                notch=habit.cotyledon_notch * cotyledon,
                ruffle=habit.ruffle * min(length / 90, 1) * (not cotyledon),
                crinkle=habit.crinkle * min(length / 70, 1) * rng.uniform(0.5, 1.3) * (not cotyledon),
                gloss=habit.gloss * rng.uniform(0.6, 1.3),
                rib_contrast=habit.rib_contrast * (0.3 if cotyledon else rng.uniform(0.6, 1.2)),
            )
        )
    return leaves


def weed(x_mm: float, y_mm: float, rng: np.random.Generator, size: float = 1.0) -> list[Leaf]:
    """Return the leaves of a tuft of grass or of a broad-leaved weed. At `size` 1 it is a seedling."""
    tone = rng.uniform(0.08, 0.15)
    colour = (tone * rng.uniform(0.45, 0.75), tone, tone * rng.uniform(0.2, 0.5))
    if rng.random() < 0.5:
        breadth = rng.uniform(0.04, 0.08)
        grass = Habit(colour, breadth, stalk=0, ruffle=0, crinkle=0, cotyledon_breadth=0.06)
        blades = rosette(x_mm, y_mm, size * rng.uniform(30, 90), int(rng.integers(3, 10)), grass, rng)
        for leaf in blades:
            leaf.bend = rng.normal(0, 0.3)
            leaf.petiole_mm = 0
            leaf.height_mm = leaf.height_mm / 3
        return blades
    breadth = rng.uniform(0.35, 0.8)
    broad = Habit(colour, breadth, ruffle=1.5, crinkle=0.2, gloss=0.2, rib_contrast=0.2)
    return rosette(x_mm, y_mm, size * rng.uniform(5, 13), int(rng.integers(2, 12)), broad, rng)
