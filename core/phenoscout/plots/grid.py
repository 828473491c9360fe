"""The grid job lays out trial plots or square cells, and writes them as a layer."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, get_args

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput
from phenoscout.charts import PREVIEW_SUFFIXES
from phenoscout.errors import GeoreferenceError, LayerError, SettingError, require_choice, require_range
from phenoscout.ground import is_on_earth, parse_crs, polygons_of
from phenoscout.layout import SLIVER_M2, Layout, Order, square_cells, trial_plots, trimmed
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress
from phenoscout.raster.flight import Flight
from phenoscout.vector.boundaries import read_boundary
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.records import describe_file
from phenoscout.vector.schema import Layer
from phenoscout.vector.styles import OUTLINE_STYLE, with_ids

Corners: TypeAlias = LayerInput | Sequence[tuple[float, float]]

GRID = Layer(
    "plots",
    "MultiPolygon",
    {"plot_id": "int64", "row": "int", "column": "int", "area_m2": "float"},
    with_ids(OUTLINE_STYLE, "plot_id"),
)


@dataclass(frozen=True)
class GridSummary:
    """This summary says how many plots or cells were written, and how large they are."""

    output: Path
    plots: int
    median_area_m2: float


@public
def lay_out_grid(
    output: StrPath,
    *,
    corners: Corners | None = None,
    rows: int | None = None,
    columns: int | None = None,
    order: Order = "rows",
    field: LayerInput | None = None,
    cell_m: float | None = None,
    direction_deg: float | None = None,
    buffer_m: float = 0.0,
    buffer_ends_m: float | None = None,
    buffer_sides_m: float | None = None,
    plot_length_m: float | None = None,
    plot_width_m: float | None = None,
    first_id: int = 1,
    block_size: int | None = None,
    preview: StrPath | None = None,
    ortho: StrPath | Sequence[StrPath] | None = None,
    bands: str | Sequence[str] | None = None,
    crs: str | None = None,
    corners_layer: str | None = None,
    corners_crs: str | None = None,
    field_layer: str | None = None,
    field_crs: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> GridSummary:
    """Lay out trial plots between four corners, or square cells over a field.

    It writes the layer `plots`. Give `corners`, `rows` and `columns`, or else `field` and `cell_m`.

    Args:
        output: The GeoPackage to write.
        corners: A layer, or points as "X,Y X,Y X,Y X,Y". They are the start and the end of the first row, and
            then go on round the trial.
        rows: The number of rows of plots.
        columns: The number of plots in a row.
        order: The order in which the plots are numbered.
        field: The field's boundary.
        cell_m: The side of a cell.
        direction_deg: The driving direction, from true north. The default is the field's long side.
        buffer_m: Take this much off every side of each plot.
        buffer_ends_m: Take this much off each short side of a trial plot, in place of `buffer_m`.
        buffer_sides_m: Take this much off each long side of a trial plot, in place of `buffer_m`.
        plot_length_m: The length of a trial plot, without the alley. It lies in the middle of its share.
        plot_width_m: The width of a trial plot, without the gap to its neighbours.
        first_id: The number of the first plot.
        block_size: After this many plots the numbers start at the next hundred: 101, 102, then 201, 202.
        preview: Also draw the plots with their numbers, to this PNG, SVG or PDF file.
        ortho: The mosaic to draw the preview over.
        bands: Its bands in order, or a preset, if the file doesn't name them.
        crs: The CRS of corners that are typed, such as EPSG:32632.
        corners_layer: Which layer of `corners` to read, if the file has several.
        corners_crs: The true CRS of `corners`.
        field_layer: Which layer of `field` to read, if the file has several.
        field_crs: The true CRS of `field`.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> corners = [(500000, 5700000), (500020, 5700000), (500020, 5700010), (500000, 5700010)]
        >>> grid = phenoscout.lay_out_grid("grid.gpkg", corners=corners, crs="EPSG:32632", rows=2, columns=4)
        >>> grid.plots, round(grid.median_area_m2)
        (8, 25)
    """
    require_suffix(Path(output), ".gpkg")
    require_choice("`order`", order, get_args(Order))
    require_range("`buffer_m`", buffer_m, 0, 100)
    require_range("`first_id`", first_id, 0, 1e9)
    inputs = [Path(path) for path in (corners, field) if isinstance(path, str | Path) and _is_path(path)]
    if preview:
        require_suffix(Path(preview), *PREVIEW_SUFFIXES)
    elif ortho:
        raise SettingError("`ortho` is only drawn behind the plots, so it needs `preview`.")
    sizes = {
        "plot_length_m": plot_length_m,
        "plot_width_m": plot_width_m,
        "buffer_ends_m": buffer_ends_m,
        "buffer_sides_m": buffer_sides_m,
    }
    given = [name for name, size in sizes.items() if size is not None]
    for name in given:
        require_range(f"`{name}`", sizes[name] or 0, 0, 1000)
    with staged(
        [Path(output), *as_paths(preview)], inputs=[*inputs, *as_paths(ortho)], overwrite=overwrite
    ) as drafts:
        if corners is not None and rows is not None and columns is not None and not (field or cell_m):
            points, system = _corners(corners, corners_layer, corners_crs or crs)
            layout = trial_plots(points, system, rows, columns, order)
            if given:
                ends_m, sides_m = (
                    buffer_m if size is None else size for size in (buffer_ends_m, buffer_sides_m)
                )
                layout = trimmed(layout, (plot_length_m, plot_width_m), (ends_m, sides_m))
        elif field and cell_m is not None and corners is None and not (rows or columns):
            if given:
                raise SettingError(f"`{given[0]}` is for trial plots. Square cells take `buffer_m`.")
            boundary = read_boundary(Source(Path(field), "field", field_layer, field_crs or crs))
            system = boundary.crs
            layout = square_cells(boundary.shapes[0], system, cell_m, direction_deg)
        else:
            raise SettingError("Give either `corners`, `rows` and `columns`, or `field` and `cell_m`.")
        progress(Progress("Writing plots", 0, 1))
        layout = layout if given else _shrunk(layout, buffer_m)
        areas_m2 = shapely.area(layout.shapes)
        ids = _numbers(len(areas_m2), first_id, block_size)
        values = zip(ids, layout.rows + 1, layout.columns + 1, areas_m2, strict=True)
        package = GeoPackage(drafts[Path(output)], system, [GRID])
        package.append(GRID, (
            (polygons_of(shape), dict(zip(GRID.fields, row, strict=True)))
            for shape, row in zip(layout.frame.to_map(layout.shapes), values, strict=True)
        ))  # fmt: skip
        settings = {"rows": rows, "columns": columns, "order": order, "cell_m": cell_m}
        settings |= {"direction_deg": direction_deg, "buffer_m": buffer_m, **sizes, "block_size": block_size}
        named = {
            name: describe_file(value)["path"] if isinstance(value, Path) else value
            for name, value in (("corners", corners), ("field", field))
        }
        package.record("grid", {"inputs": named, "settings": settings})
        if preview:
            from phenoscout.plots.preview import draw_plots

            with ExitStack() as stack:
                mosaic = Flight(ortho=ortho, bands=bands).open(stack).mosaic if ortho else None
                draw_plots(
                    drafts[Path(preview)], layout.frame.to_map(layout.shapes), list(ids), system, mosaic
                )
    return GridSummary(Path(output), len(areas_m2), float(np.median(areas_m2)))


def _numbers(count: int, first_id: int, block_size: int | None) -> NDArray[np.int_]:
    """Number the plots in their order. Blocks of 100 plots or more are numbered in thousands."""
    if block_size is None:
        return first_id + np.arange(count)
    require_range("`block_size`", block_size, 1, count)
    step = max(100, 10 ** len(str(block_size)))
    block, place = np.divmod(np.arange(count), block_size)
    return np.asarray((step + 1 if first_id == 1 else first_id) + step * block + place)


def _shrunk(layout: Layout, buffer_m: float) -> Layout:
    """Take `buffer_m` off every side of each plot, and drop the plots of which nothing is left."""
    if not buffer_m:
        return layout
    shapes = shapely.buffer(layout.shapes, -buffer_m, join_style="mitre")
    kept = shapely.area(shapes) > SLIVER_M2
    if not kept.any():
        raise SettingError(
            f"A buffer of {buffer_m:g} m leaves nothing of the plots. Give a smaller `buffer_m`."
        )
    return replace(layout, shapes=shapes[kept], rows=layout.rows[kept], columns=layout.columns[kept])


def _is_path(corners: object) -> bool:
    """Return whether `corners` names a file, and isn't typed coordinates."""
    if isinstance(corners, Path):
        return True
    return isinstance(corners, str) and bool(re.search(r"[^\d\s.,;+-]", corners))


def _corners(corners: Corners, layer: str | None, crs: str | None) -> tuple[NDArray[np.float64], pyproj.CRS]:
    """Return the four corners and their CRS, from a layer or from coordinates."""
    if isinstance(corners, str | Path) and _is_path(corners):
        features = read_features(Source(Path(corners), "corners", layer, crs), "any", with_columns=False)
        points = np.array(list(dict.fromkeys(map(tuple, shapely.get_coordinates(features.shapes)))))
        if len(points) != 4:
            raise LayerError(
                f"{corners} has {len(points)} corners. Give four points, or one four-sided polygon."
            )
        return points, features.crs
    try:
        numbers = re.split(r"[\s,;]+", corners.strip()) if isinstance(corners, str) else corners
        points = np.array(numbers, float).reshape(4, 2)
    except ValueError as error:
        raise SettingError('`corners` must be four points, as "X,Y X,Y X,Y X,Y", or a layer.') from error
    if crs is None:
        raise GeoreferenceError("The corners have no CRS. Name it, as in `crs='EPSG:32632'`.")
    system = parse_crs(crs).to_2d()
    if not np.isfinite(points).all() or not all(is_on_earth(system, x, y) for x, y in points):
        raise GeoreferenceError(f"The corners can't be in {system.name}. Name their true CRS with `crs`.")
    return points, system
