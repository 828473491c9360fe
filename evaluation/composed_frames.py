"""Frames of a fixed camera, composed of real patches, in which it is known what flowers where and when."""

import datetime
from pathlib import Path

import numpy as np
import pandas
from PIL import Image

from evaluation.flowers import patches
from phenoscout.cameras.pictures import resized

SIDE = 140
FIRST = datetime.date(2026, 8, 1)
HEADING = {"A": 7, "B": 9, "C": 12, "D": 14}
"""Each plot heads on this day of August."""
DAYS = 20
_PLOT_TILES = (3, 4)
"""A plot is this many windows high and wide. Four of them fill the frame."""


def four_plots(
    folder: Path, *, shift: float = 0, is_steady: bool = True, validation: bool = False
) -> pandas.DataFrame:
    """Write two frames a day, and return the plots' regions.

    Midway the camera moves by `shift` of the frame, right and down. Unless the canopy `is_steady`, each frame
    has new leaves, which leaves only the patches' edges to follow it by.
    """
    flowers, others = ([resized(patch, SIDE, SIDE) for patch in kind] for kind in patches(validation))
    rng = np.random.default_rng(0)
    rows, columns = _PLOT_TILES
    corners = dict(zip(HEADING, [(0, 0), (0, columns), (rows, 0), (rows, columns)], strict=True))
    size = SIDE * np.array([2 * rows, 2 * columns])
    leaves = rng.integers(len(others), size=(2 * rows + 2, 2 * columns + 2))
    folder.mkdir(parents=True)
    for day in range(1, DAYS + 1):
        for hour, share in ((11, 1), (13, 0.6)):
            leaves = leaves if is_steady else rng.integers(len(others), size=leaves.shape)
            tiles = [[others[number] for number in line] for line in leaves]
            for plot, (top, left) in corners.items():
                count = round(9 * share * np.exp(-0.5 * ((day - HEADING[plot]) / 1.5) ** 2))
                for row, column in (
                    divmod(cell, columns) for cell in rng.permutation(rows * columns)[:count]
                ):
                    tiles[1 + top + row][1 + left + column] = flowers[rng.integers(len(flowers))]
            top, left = SIDE - (size * shift * (day > DAYS // 2)).round().astype(int)
            frame = np.vstack([np.hstack(line) for line in tiles])[top : top + size[0], left : left + size[1]]
            lit = (frame * rng.uniform(0.8, 1.1)).clip(0, 255).astype(np.uint8)
            Image.fromarray(lit).save(folder / f"202608{day:02}{hour}00.jpg", quality=90)
    boxes = [SIDE * np.array([left, top, left + columns, top + rows]) for top, left in corners.values()]
    return pandas.DataFrame(boxes, columns=["left", "top", "right", "bottom"]).assign(
        camera=folder.name, plot=list(corners)
    )
