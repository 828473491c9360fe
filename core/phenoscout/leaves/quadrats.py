"""Scouting looks at quadrats: squares of one lattice, spread over a cell, each as likely as any other."""

from collections.abc import Iterator

import numpy as np
import shapely

from phenoscout.raster.grid import Box, Grid

QUADRAT_PX = 128
"""A quadrat with this side holds about ten grown leaves.

Many small quadrats tell more of a patchy disease than a few large ones.
"""
MIN_QUADRATS = 12
QUADRATS_TO_FIND_A_FOCUS = 30
"""Of this many quadrats, three fall on a focus that covers a tenth of the cell."""

_R2_STEPS = 1.324717957244746 ** -np.arange(1.0, 3.0)
"""These steps make Roberts' (2018) R2 sequence, whose points lie evenly however many are taken."""
_DRAWS_AT_ONCE = 256
_DRAWS_PER_SQUARE = 8


def quadrats(cell: shapely.Geometry, grid: Grid, side_px: int, seed: tuple[int, int]) -> Iterator[Box]:
    """Yield each square that shares ground with `cell`, once, in an order whose start is well spread."""
    whole = grid.box_around(cell.bounds).padded(0, side_px)
    shape = np.array(whole.shape) // side_px
    start = np.random.default_rng(seed).random(2)
    taken = set()
    shapely.prepare(cell)
    for first in range(0, _DRAWS_PER_SQUARE * int(shape.prod()), _DRAWS_AT_ONCE):
        points = (start + np.arange(first, first + _DRAWS_AT_ONCE)[:, None] * _R2_STEPS) % 1
        for row, column in (points * shape).astype(int).tolist():
            if (row, column) not in taken:
                taken.add((row, column))
                square = Box(0, 0, side_px, side_px).moved(
                    whole.top + row * side_px, whole.left + column * side_px
                )
                if cell.intersects(grid.footprint(square.padded(-1))):
                    yield square
