"""Draws the frames of a fixed camera over rice. No model learns from their panicles."""

import datetime
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE_PX = (840, 560)
_HOURS = {9: 0.25, 11: 1.0, 13: 0.6, 15: 0.15}
"""At each of these hours, this share of the day's panicles shows anthers."""
_PANICLES = 14
"""This many panicles flower on the day of heading."""
_SPREAD_DAYS = 1.6
_SPOT_PX = 140


def paddy_frames(
    first: datetime.date, days: int, heading: datetime.date, seed: int
) -> Iterator[tuple[datetime.datetime, Image.Image]]:
    """Yield four frames a day, each with its time.

    Flowering follows a bell curve around `heading`, on panicles that stand in their places. After its day, a
    panicle bends aside, stays without anthers, and slowly yellows.
    """
    rng = np.random.default_rng(seed)
    canopy = _with_leaves(Image.new("RGB", SIZE_PX, (12, 24, 12)), 500, rng)
    spots = (np.argwhere(np.ones(np.array(SIZE_PX) // _SPOT_PX)) + 0.5) * _SPOT_PX
    standing: list[tuple[np.ndarray, int, int]] = []
    for number in range(days):
        day = first + datetime.timedelta(number)
        today = round(_PANICLES * np.exp(-0.5 * ((day - heading).days / _SPREAD_DAYS) ** 2))
        old = canopy.copy()
        for spot, shape, emerged in standing:
            _draw_panicle(ImageDraw.Draw(old), spot, shape, number - emerged, has_anthers=False)
        # The frame's halves take turns, so that each heads on the same day as the whole.
        halves = [rng.permutation(half) for half in rng.permutation(np.split(spots, 2))]
        places = np.stack(halves, axis=1).reshape(-1, 2)[:today] + rng.uniform(-15, 15, (today, 2))
        new = list(zip(places, rng.integers(2**31, size=today).tolist(), strict=True))
        standing += [(spot + rng.uniform(-70, 70, 2), shape, number) for spot, shape in new]
        for hour, share in _HOURS.items():
            frame = old.copy()
            for place, (spot, shape) in enumerate(new):
                _draw_panicle(ImageDraw.Draw(frame), spot, shape, 0, has_anthers=place < round(today * share))
            lit = np.array(frame.filter(ImageFilter.GaussianBlur(0.8))) * rng.uniform(0.75, 1.1)
            taken = datetime.datetime.combine(day, datetime.time(hour))
            yield taken, Image.fromarray(lit.clip(0, 255).astype(np.uint8))


def open_water(rng: np.random.Generator) -> Image.Image:
    """Draw a frame of duckweed on the water between the leaves.

    Its clusters of pale specks look like a panicle to an untaught model.
    """
    water = rng.uniform(15, 120) * rng.uniform(0.85, 1.15, 3)
    image = Image.new("RGB", SIZE_PX, tuple(water.astype(int)))
    pen = ImageDraw.Draw(image)
    radius = rng.uniform(2, 6)
    green = rng.uniform(0.5, 1.1) * np.array([rng.uniform(110, 170), 170, 90])
    for raft in rng.uniform(0, SIZE_PX, (60, 2)):
        spread_px = rng.uniform(10, 60)
        fronds = round(rng.uniform(50, 900) / radius)
        for centre in rng.normal(raft, spread_px, (fronds, 2)):
            half = radius * rng.uniform(0.6, 1.3, 2)
            colour = green * rng.uniform(0.5, 1.2) * rng.normal(1, 0.07, 3)
            pen.ellipse(
                [*(centre - half), *(centre + half)],
                fill=tuple(colour.astype(int)),
                outline=tuple((water / 2).astype(int)),
            )
    image = _with_leaves(image, int(rng.integers(10, 60)), rng)
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 1.5)))


def _with_leaves(image: Image.Image, count: int, rng: np.random.Generator) -> Image.Image:
    """Draw `count` rice leaves on the image, and return it. Points are complex numbers, x + iy."""
    pen = ImageDraw.Draw(image)
    along = np.linspace(-1, 1, 15)
    for light in np.linspace(0.25, 1, count):
        middle = rng.uniform(-50, np.add(SIZE_PX, 50)) @ [1, 1j]
        turn = np.exp(1j * rng.uniform(0, np.pi))
        spine = rng.uniform(120, 260) * along + 1j * rng.uniform(-40, 40) * along**2
        width = 1j * rng.uniform(7, 14) * (1 - along**2)
        for side, shade in ((1, 1.0), (-1, 0.85)):
            edge = middle + turn * np.concatenate([spine, (spine + side * width)[::-1]])
            colour = light * shade * np.array([rng.uniform(75, 105), 165, 70])
            pen.polygon([(point.real, point.imag) for point in edge], tuple(colour.astype(int)))
    return image


def _draw_panicle(
    pen: ImageDraw.ImageDraw, centre: np.ndarray, shape: int, age_days: int, *, has_anthers: bool
) -> None:
    """Draw the panicle that has this number as its `shape`. Points are complex numbers, x + iy."""
    rng = np.random.default_rng(shape)
    middle = centre @ [1, 1j]
    turn = np.exp(1j * rng.uniform(0, np.pi))
    spikelets = (130, 15, (min(175 + 2 * age_days, 215), 215, 105), 5, 0.75)
    anthers = (32, 28, (250, 250, 235), 3, 0.95)
    for count, reach, colour, width, darkest in (spikelets, anthers)[: 1 + has_anthers]:
        for _ in range(count):
            along = rng.uniform(-1, 1)
            place = middle + turn * (42 * along + 1j * reach * rng.uniform(-1, 1) * np.sqrt(1.1 - along**2))
            tip = place + 8 * turn * np.exp(1j * rng.normal(0, 0.6))
            shaded = tuple((np.array(colour) * rng.uniform(darkest, 1)).astype(int))
            pen.line([(place.real, place.imag), (tip.real, tip.imag)], shaded, width)
