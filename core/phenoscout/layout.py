"""Lays out trial plots and square cells, in true metres."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.errors import SettingError, require_range
from phenoscout.ground import Frame, polygons_of

Order = Literal["rows", "columns", "rows-serpentine", "columns-serpentine"]

MAX_CELLS = 250_000
_THINNEST = 0.1
"""A last row or column narrower than this share of a cell goes to its neighbour."""
_EDGE_M = 2
_LEAST_SHARE = 0.1
SLIVER_M2 = 1e-4
"""A piece smaller than this is what rounding leaves where two edges should meet."""


@dataclass(frozen=True)
class Layout:
    """A layout holds plots or cells in the order of their numbers, in the metres of `frame`.

    Rows and columns count from 0.
    """

    frame: Frame
    shapes: NDArray[np.object_]
    rows: NDArray[np.int_]
    columns: NDArray[np.int_]


def trial_plots(
    corners: NDArray[np.float64], crs: pyproj.CRS, rows: int, columns: int, order: Order
) -> Layout:
    """Lay out plots between four corners. The first row runs from the first corner to the second."""
    require_range("`rows`", rows, 1, MAX_CELLS)
    require_range("`columns`", columns, 1, MAX_CELLS // rows)
    outline = shapely.Polygon(corners)
    frame = Frame(crs, outline)
    outline = frame.to_metres(outline)
    if not outline.is_valid or not outline.area > max(0.999999 * outline.convex_hull.area, SLIVER_M2):
        raise SettingError(
            "The corners cross, repeat or bend inwards. Give them in order round the trial: the start of "
            "the first row, its end, and then the other two."
        )
    lines, length = (rows, columns) if order.startswith("rows") else (columns, rows)
    line, place = np.divmod(np.arange(lines * length), length)
    if order.endswith("serpentine"):
        place = np.where(line % 2, length - 1 - place, place)
    row, column = (line, place) if order.startswith("rows") else (place, line)
    across = (column[:, None, None] + np.array([[0], [1], [1], [0]])) / columns
    down = (row[:, None, None] + np.array([[0], [0], [1], [1]])) / rows
    a, b, c, d = shapely.get_coordinates(outline)[:4]
    points = (a + (b - a) * across) * (1 - down) + (d + (c - d) * across) * down
    return Layout(frame, shapely.polygons(points), row, column)


def trimmed(
    layout: Layout, size_m: tuple[float | None, float | None], buffers_m: tuple[float, float]
) -> Layout:
    """Cut each trial plot to a length and a width about its middle, and then buffer its ends and its sides.

    A plot's length runs along the longer side of its share of the trial, or else from row to row.
    """
    a, b, c, d = shapely.get_coordinates(layout.shapes).reshape(-1, 5, 2).transpose(1, 0, 2)[:4]
    shares = np.hypot(*np.array([d - a + c - b, b - a + c - d]).transpose(2, 0, 1)) / 2
    is_long_in_row = shares[1].mean() > 1.001 * shares[0].mean()
    kept = []
    for name, share, size, buffer in zip(
        ("length", "width"), shares[::-1] if is_long_in_row else shares, size_m, buffers_m, strict=True
    ):
        if size is not None and size > 1.01 * share.min():
            raise SettingError(
                f"`plot_{name}_m` is {size:g} m, but the corners leave each plot only {share.min():.2f} m. "
                "Check the corners, `rows` and `columns`."
            )
        left = (share if size is None else np.minimum(size, share)) - 2 * buffer
        if left.min() < 0.01:
            raise SettingError(f"Nothing is left of the plots' {name}. Give a smaller buffer.")
        kept.append((left / share)[:, None, None])
    down, across = kept[::-1] if is_long_in_row else kept
    across = 0.5 + across * np.array([[-0.5], [0.5], [0.5], [-0.5]])
    down = 0.5 + down * np.array([[-0.5], [-0.5], [0.5], [0.5]])
    a, b, c, d = (corner[:, None] for corner in (a, b, c, d))
    points = (a + (b - a) * across) * (1 - down) + (d + (c - d) * across) * down
    return replace(layout, shapes=shapely.polygons(points))


def square_cells(
    field: shapely.Geometry, crs: pyproj.CRS, cell_m: float, direction_deg: float | None
) -> Layout:
    """Lay out square cells, clipped to the field.

    Columns run along the bearing `direction_deg`, or else the field's long side, and start at the field's
    left edge.
    """
    require_range("`cell_m`", cell_m, 0.1, 1000)
    if direction_deg is not None:
        require_range("`direction_deg`", direction_deg, 0, 360)
    bearing_deg = _longest_side_deg(field, crs) if direction_deg is None else direction_deg
    frame = Frame(crs, field, bearing_deg)
    outline = frame.to_metres(field)
    left, bottom, right, top = outline.bounds
    rows, columns = (max(int(np.ceil(side / cell_m - _THINNEST)), 1) for side in (top - bottom, right - left))
    if outline.area / cell_m**2 > MAX_CELLS or rows * columns > 8 * MAX_CELLS:
        raise SettingError(
            f"Cells of {cell_m:g} m over {right - left:,.0f} by {top - bottom:,.0f} m are too many (the "
            f"limit is {MAX_CELLS:,}). Give a larger `cell_m`, or one field at a time."
        )
    row, column = np.divmod(np.arange(rows * columns), columns)
    x = left + cell_m * np.arange(columns + 1)
    y = top - cell_m * np.arange(rows + 1)
    x[-1] = max(x[-1], right)
    y[-1] = min(y[-1], bottom)
    shapes = clipped(shapely.box(x[column], y[row + 1], x[column + 1], y[row]), outline)
    kept = shapely.area(shapes) > SLIVER_M2
    return Layout(frame, shapes[kept], row[kept], column[kept])


def photo_points(layout: Layout, allowed: shapely.Geometry, spacing_m: float) -> NDArray[np.object_]:
    """Return a point in each square cell, up one column and down the next, clear of the edge of `allowed`.

    It is the middle of what is left of the cell. A cell of which little is left gets none.
    """
    parts = clipped(layout.shapes, allowed.buffer(-min(_EDGE_M, spacing_m / 8)))
    order = np.lexsort((np.where(layout.columns % 2, layout.rows, -layout.rows), layout.columns))
    parts = parts[order][
        shapely.area(parts[order]) >= min(_LEAST_SHARE * spacing_m**2, shapely.area(parts).max())
    ]
    parts = parts[~shapely.is_empty(parts)]
    centres = shapely.centroid(parts)
    return np.asarray(np.where(shapely.contains(parts, centres), centres, shapely.point_on_surface(parts)))


def clipped(shapes: NDArray[np.object_], area: shapely.Geometry) -> NDArray[np.object_]:
    """Return the part of each shape that is inside `area`. Only those on its edge need cutting."""
    shapely.prepare(area)
    inside = shapely.contains(area, shapes)
    meeting = shapely.intersects(area, shapes)
    parts = np.where(inside, shapes, np.array([shapely.Polygon()]))
    for index in np.flatnonzero(meeting & ~inside):
        parts[index] = polygons_of(shapes[index] & area)
    return parts


def _longest_side_deg(field: shapely.Geometry, crs: pyproj.CRS) -> float:
    """Return the bearing of the long side of the smallest rectangle around the field."""
    rectangle = shapely.oriented_envelope(Frame(crs, field).to_metres(field))
    east, north = max(np.diff(shapely.get_coordinates(rectangle)[:3], axis=0), key=np.linalg.norm)
    return float((np.degrees(np.arctan2(east, north)) + 45) % 180 - 45)
