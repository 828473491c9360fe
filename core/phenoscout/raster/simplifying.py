"""Leaves out the corners of a pixel outline that its pixels don't justify.

A chord may stand for a stretch of outline that stays under two pixels from it, if no corner of another
outline lies between the two. Such chords never cross, and neighbours keep the same points of a stretch that
they share. So shapes that didn't overlap still don't.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.raster.tracing import Indices, Rings, run_starts

Mask = NDArray[np.bool_]

AREA_TOLERANCE = 0.009
"""A shape's area changes by at most this share."""


def simplified(rings: Rings, labels: NDArray[np.int32], untouched: Mask) -> Rings:
    """Return the rings of `labels` with few of their points, by Douglas and Peucker's splitting of chords.

    No chord cuts into a pixel that is to stay `untouched`, so an outline is exact where it meets one.
    """
    is_fixed, crowding = _surroundings(rings, labels, untouched)
    points = np.flatnonzero(rings.is_corner | is_fixed | (crowding > 0))
    points = points[_from_fixed_points(rings.ring[points], is_fixed[points])]
    rings, is_fixed, crowding = rings.only(points), is_fixed[points], crowding[points]
    x, y = rings.x, rings.y
    place = y * (x.max() + 1) + x
    starts = run_starts(rings.ring)
    swept = np.append(0, np.cumsum(x[:-1] * y[1:] - x[1:] * y[:-1]))
    allowed = _allowed_errors(swept[np.append(starts[1:], len(x)) - 1] - swept[starts], rings.labels)
    is_chosen = np.zeros(place.max() + 1, bool)
    is_chosen[place[starts]] = True
    is_chosen[place[is_fixed]] = True
    is_fixed = is_chosen[place]

    # These three hold what is known of each chord, at its first point.
    ends = np.zeros(len(x), np.intp)
    farthest = np.zeros(len(x), np.intp)
    strays = np.zeros(len(x), bool)
    while True:
        kept = np.flatnonzero(is_chosen[place])
        first, last = kept[:-1], kept[1:]
        strays[first[last == first + 1]] = False
        new = np.flatnonzero((ends[first] != last) & (last > first + 1))
        ends[first] = last
        farthest[first[new]], strays[first[new]] = _examine(rings, place, crowding, first[new], last[new])
        is_split = strays[first]
        errors = x[first] * y[last] - x[last] * y[first] - (swept[last] - swept[first])
        is_split |= _worst_chords(errors, is_split, rings.ring[first], allowed)
        if not is_split.any():
            return _without_straights(rings.only(kept), is_fixed[kept])
        is_chosen[farthest[first[is_split]]] = True


def _surroundings(rings: Rings, labels: NDArray[np.int32], untouched: Mask) -> tuple[Mask, NDArray[np.uint8]]:
    """Return which points must be kept, and on which sides each is crowded.

    Bits 0 to 3 say that another stretch of outline passes one pixel to the right of a point, below it, to its
    left or above it.
    """
    framed = np.pad(labels, 2).ravel()
    width = labels.shape[1] + 4
    # A corner has the number of the pixel below it on the right.
    corners = (rings.y + 2) * width + rings.x + 2
    around = [framed[corners - back] for back in (0, 1, width + 1, width)]
    is_taken = cv2.dilate(np.pad(untouched, 2).view(np.uint8), np.ones((2, 2), np.uint8)).view(bool).ravel()
    touches = is_taken[corners]
    is_exact = touches & (rings.is_corner | ~np.roll(touches, 1) | ~np.roll(touches, -1))
    is_taken[corners] = True
    ways = np.zeros(len(corners), np.uint8)
    crowding = np.zeros(len(corners), np.uint8)
    for bit, step in enumerate((1, width, -1, -width)):
        is_way = around[bit] != around[bit - 1]
        ways += is_way
        crowding |= (is_taken[corners + step] & ~is_way).view(np.uint8) << bit
    return (ways > 2) | is_exact, crowding


def _from_fixed_points(ring: Indices, is_fixed: Mask) -> Indices:
    """Return the order in which each closed ring starts at a fixed point, if it has one.

    A ring's start is always kept, so anywhere else it would be a point too many.
    """
    starts = run_starts(ring)
    steps = np.arange(len(ring)) - starts[ring]
    turns = np.maximum.reduceat(steps * is_fixed, starts)
    lengths = np.maximum.reduceat(steps, starts)
    return np.asarray(starts[ring] + (steps + turns[ring]) % lengths[ring])


def _without_straights(rings: Rings, is_fixed: Mask) -> Rings:
    """Leave out the points at which a ring runs straight on.

    A fixed one stays on a slanting line, which rounding on the map would move off a neighbour's corner.
    """
    across, down = np.diff(rings.x), np.diff(rings.y)
    is_straight = (across[:-1] * down[1:] == across[1:] * down[:-1]) & (rings.ring[:-2] == rings.ring[2:])
    is_slanting = (across[1:] != 0) & (down[1:] != 0)
    return rings.only(~np.pad(is_straight & ~(is_slanting & is_fixed[1:-1]), 1))


def _allowed_errors(areas: Indices, labels: Indices) -> NDArray[np.float64]:
    """Share out each shape's tolerance among its rings. A hole's area is negative."""
    shares = abs(areas) / np.bincount(labels, abs(areas))[labels]
    return np.asarray(AREA_TOLERANCE * np.bincount(labels, areas)[labels] * shares)


def _examine(
    rings: Rings, place: Indices, crowding: NDArray[np.uint8], first: Indices, last: Indices
) -> tuple[Indices, Mask]:
    """Return the place of the point that is farthest from each chord, and whether the chord must be split."""
    counts = last - first - 1
    starts = np.cumsum(counts) - counts

    def spread(values: NDArray[np.generic]) -> Indices:
        return np.repeat(values, counts)

    at = np.arange(counts.sum()) + spread(first + 1 - starts)
    left, top = rings.x[first], rings.y[first]
    across, down = rings.x[last] - left, rings.y[last] - top
    is_loop = (across == 0) & (down == 0)
    across += is_loop
    crosses = rings.x[at] * spread(down) - rings.y[at] * spread(across) - spread(left * down - top * across)
    # The place settles a tie, so that neighbours choose the same point.
    most, farthest = np.divmod(np.maximum.reduceat(abs(crosses) << 32 | place[at], starts), 1 << 32)
    # The cross product with a corner that is one pixel off, across the chord's main direction, is this.
    one_off = np.maximum(abs(across), abs(down))
    strays = is_loop | (most >= 2 * one_off)

    # From a corner that is a whole pixel off, the next one towards the chord must be free.
    is_flat = abs(across) >= abs(down)
    towards = np.where(is_flat, np.where(across > 0, 1, 3), np.where(down > 0, 2, 0))
    off = np.flatnonzero((abs(crosses) >= spread(one_off)) & (crowding[at] > 0))
    chords = np.searchsorted(starts, off, "right") - 1
    sides = towards[chords] ^ 2 * (crosses[off] < 0)
    strays[chords[crowding[at[off]] >> sides & 1 > 0]] = True
    return farthest, strays


def _worst_chords(errors: Indices, is_split: Mask, ring: Indices, allowed: NDArray[np.float64]) -> Mask:
    """Return the chords that add most to the error in a ring's area, where that is over what is `allowed`.

    A ring waits until none of its chords `is_split` for another reason.
    """
    starts = run_starts(ring)
    totals = np.add.reduceat(errors, starts)
    is_off = (abs(totals) > allowed) & ~np.logical_or.reduceat(is_split, starts)
    blames = errors * np.sign(totals)[ring]
    return np.asarray(is_off[ring] & (blames == np.maximum.reduceat(blames, starts)[ring]))
