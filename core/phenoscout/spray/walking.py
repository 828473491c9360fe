"""The cells to count are put in the order of a short walk."""

import numpy as np
import shapely
from numpy.typing import NDArray


def walking_order(points_m: NDArray[np.object_], field_m: shapely.Geometry) -> NDArray[np.int_]:
    """Return the points' indices along a short round, which starts at the one nearest to the field's edge.

    The round goes to the nearest point each time, and is then shortened by 2-opt (Croes 1958).
    """
    if not len(points_m):
        return np.zeros(0, int)
    # Rounded distances break ties alike, in whichever frame the points are given.
    distances = shapely.distance(points_m[:, None], points_m).round(2)
    edge = shapely.multilinestrings(shapely.get_exterior_ring(shapely.get_parts(field_m)))
    order = [int(shapely.distance(points_m, edge).round(2).argmin())]
    while len(order) < len(points_m):
        left = np.setdiff1d(np.arange(len(points_m)), order)
        order.append(int(left[distances[order[-1], left].argmin()]))
    tour = np.array(order)
    while True:
        following = np.roll(tour, -1)
        legs = distances[tour, following]
        crossed = distances[np.ix_(tour, tour)] + distances[np.ix_(following, following)]
        gains = np.triu(legs[:, None] + legs - crossed, 2).round(2)
        if not gains.max() > 0:
            return tour
        first, last = np.unravel_index(gains.argmax(), gains.shape)
        tour[first + 1 : last + 1] = tour[first + 1 : last + 1][::-1]
