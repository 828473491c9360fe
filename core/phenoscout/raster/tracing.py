"""Traces the rings around every label of a picture at once, along the pixels' sides.

GDAL's polygoniser gives the same shapes, but would add nearly a tenth to a survey (`benchmarks.numerics`).
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Rings:
    """These closed rings lie one after another, by label and by polygon, with each shell before its holes.

    `x` and `y` count pixels from the picture's top left corner, and `ring` numbers each point's ring.
    `polygons` and `labels` have an entry for each ring.
    """

    x: Indices
    y: Indices
    ring: Indices
    polygons: Indices
    labels: Indices

    @property
    def is_corner(self) -> NDArray[np.bool_]:
        """Return at which points of traced rings they start, turn or end."""
        x, y = self.x, self.y
        turns = (x[:-2] != x[2:]) & (y[:-2] != y[2:]) | (self.ring[:-2] != self.ring[2:])
        return np.pad(turns, 1, constant_values=True)

    def only(self, points: Indices | NDArray[np.bool_]) -> "Rings":
        """Return the rings through these of their points."""
        return replace(self, x=self.x[points], y=self.y[points], ring=self.ring[points])

    def shapes(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.object_]:
        """Return the multipolygon of each label, in rising order, with the points moved to `x` and `y`."""
        by_ring = run_starts(self.ring)
        by_polygon = run_starts(self.polygons)
        by_label = run_starts(self.labels[by_polygon])
        offsets = (
            np.append(by_ring, len(self.x)),
            np.append(by_polygon, len(by_ring)),
            np.append(by_label, len(by_polygon)),
        )
        points = np.column_stack([x, y]).astype(float)
        return np.asarray(shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, offsets))


def run_starts(values: NDArray[np.generic]) -> Indices:
    """Return the index at which each run of equal values starts."""
    return np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)


def trace(labels: NDArray[np.int32]) -> Rings:
    """Return the rings around the labels above 0, of which there must be one, with a point at every step.

    A polygon's pixels join at their sides. No ring touches itself, so the shapes are valid.
    """
    framed = np.pad(labels, 1).ravel()
    width = labels.shape[1] + 2
    pixel, side, following, polygon = _edges(framed, width)
    label = framed[pixel].astype(np.intp)
    order, starts = _walk(following, polygon, label)
    firsts = order[starts]
    ends = np.append(starts[1:], len(order))
    closed = np.insert(order, ends, firsts)
    # An edge starts at the corner of its pixel that comes before it, clockwise.
    corners = pixel[closed] + np.array([-width - 1, -width, 0, -1])[side[closed]]
    y = corners // width
    ring = np.repeat(np.arange(len(starts)), ends - starts + 1)
    return Rings(corners - y * width, y, ring, polygon[firsts], label[firsts])


def _edges(framed: NDArray[np.int32], width: int) -> tuple[Indices, Indices, Indices, Indices]:
    """Return each edge's pixel, its side of that pixel, the edge that follows it, and its polygon.

    An edge is a side of a labelled pixel, beyond which the label differs. The sides 0 to 3 are the top,
    right, bottom and left. Edges run clockwise around their pixel, and are listed by side, in reading order.
    """
    above, before = (np.flatnonzero(framed[step:] != framed[:-step]) for step in (width, 1))
    by_side = [at.compress(framed[at] > 0) for at in (above + width, before, above, before + 1)]
    pixel = np.concatenate(by_side)
    side = np.repeat(np.arange(4), [len(at) for at in by_side])
    edges = np.arange(len(pixel))
    edge_at = np.empty(4 * len(framed), np.int32)
    edge_at[4 * pixel + side] = edges

    # An edge leads straight on, round the corner to the diagonal pixel, or to the next side of its own.
    steps = np.array([1, width, -1, -width])
    ahead = pixel + steps[side]
    diagonal = ahead + steps[side - 1]
    goes_on, goes_round = (framed[at] == framed[pixel] for at in (ahead, diagonal))
    round_the_corner = 4 * diagonal + (side - 1) % 4
    onwards = np.where(goes_round, round_the_corner, 4 * ahead + side)
    following = edge_at[np.where(goes_on, onwards, 4 * pixel + (side + 1) % 4)].astype(np.intp)

    # The two ends of a run of pixels belong to one polygon, which ties each hole to its shell.
    across = edges.copy()
    across[side == 1], across[side == 3] = edges[side == 3], edges[side == 1]
    _, polygon = csgraph.connected_components(_links(following, across), connection="strong")

    # Where two pixels of one polygon meet at a corner, its rings cross over, or one would touch itself.
    pinches = np.flatnonzero(goes_round & ~goes_on)
    opposite = edge_at[round_the_corner[pinches]]
    is_own = polygon[opposite] == polygon[pinches]
    following[pinches[is_own]] = opposite[is_own]
    return pixel, side, following, polygon


def _walk(following: Indices, polygon: Indices, label: Indices) -> tuple[Indices, Indices]:
    """Return the edges in the order of their rings, and the place in that order at which each ring starts."""
    count, ring = csgraph.connected_components(_links(following), connection="strong")
    edges = np.arange(len(ring))
    firsts = np.full(count, len(ring))
    np.minimum.at(firsts, ring, edges)
    # A ring's first edge is the top of its highest pixel, so a shell's comes before those of its holes.
    shells = np.full(count, len(ring))
    np.minimum.at(shells, polygon[firsts], firsts)
    firsts = firsts[np.lexsort((firsts, shells[polygon[firsts]], label[firsts]))]
    # With each ring's end tied to the next one's start, one walk puts all the edges in order.
    edges[firsts] = np.roll(firsts, -1)
    order = csgraph.breadth_first_order(_links(edges[following]), firsts[0], return_predecessors=False)
    return order.astype(np.intp), run_starts(ring[order])


def _links(*targets: Indices) -> sparse.csr_array:
    """Return the graph in which node n leads to entry n of each of `targets`."""
    ends = np.column_stack(targets).ravel().astype(np.int32)
    starts = np.arange(0, len(ends) + 1, len(targets), dtype=np.int32)
    return sparse.csr_array((np.ones(len(ends)), ends, starts), (len(targets[0]),) * 2)
