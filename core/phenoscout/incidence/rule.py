"""One rule decides every cell: it is skipped only if it is known, and is surely under the threshold."""

import numpy as np

from phenoscout.incidence.levels import Interval
from phenoscout.incidence.pattern import Grid
from phenoscout.incidence.shares import Numbers

_DECIMALS = 6


def sprayed_up_to(estimate: Interval, counted: Numbers, *, upper_end: bool = True) -> Numbers:
    """Return the highest threshold at which each cell is sprayed. It is infinite if the cell is unknown.

    That is the upper end of its 95 % interval, or else its one-sided 95 % bound. If more was `counted` in the
    cell itself, it is that.
    """
    bound = estimate.high if upper_end else estimate.at_most
    return np.where(np.isnan(bound), np.inf, np.fmax(bound, counted)).round(_DECIMALS)


def without_lone_gaps(grid: Grid, figures: Numbers) -> Numbers:
    """Raise the figures so that, at any threshold, no single cell is skipped along a sprayed track.

    A boom can't close and open again within one cell. The tracks run along the grid's columns.
    """
    is_open = grid.areas > 0
    at = grid.rows[is_open] + 1, grid.columns[is_open]
    track = np.full((grid.rows.max() + 3, grid.columns.max() + 1), np.nan)
    track[at] = figures[is_open]
    lesser_neighbour = np.fmin(track[at[0] - 1, at[1]], track[at[0] + 1, at[1]])
    raised = figures.copy()
    raised[is_open] = np.fmax(figures[is_open], lesser_neighbour)
    return raised
