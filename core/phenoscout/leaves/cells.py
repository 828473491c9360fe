"""The ground that a leaf job covers: an area, and for scouting the plots or cells to sample."""

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import SettingError
from phenoscout.ground import polygons_of
from phenoscout.layout import clipped, square_cells
from phenoscout.raster.grid import Grid
from phenoscout.vector.boundaries import read_area
from phenoscout.vector.layers import Source, read_features


def check_scouting(sample: int | None, *, plots: bool, cell: bool, direction: bool, classes: bool) -> None:
    """Before anything is read."""
    if sample is None and (plots or cell):
        raise SettingError("--plots and --cell are for scouting. Give --sample too, or use --area.")
    if sample is not None and plots == cell:
        raise SettingError("--sample needs either the --plots to sample, or a --cell size.")
    if direction and not cell:
        raise SettingError("--direction turns the cells of --cell. Give that too, or leave it out.")
    if sample is not None and classes:
        raise SettingError("--classes needs the whole mosaic to be read. Leave out it or --sample.")


def open_area(source: Source, grid: Grid) -> shapely.Geometry:
    """A layer's polygons as one shape, which must meet the mosaic."""
    area = read_area(source, grid.crs, "the mosaic")
    if not (area & grid.footprint(grid.box)).area:
        raise source.misplaced("the mosaic")
    return area


def plots_to_scout(source: Source, grid: Grid, area: shapely.Geometry | None) -> NDArray[np.object_]:
    """Ground that two plots share goes to the first, so that no leaf is drawn twice."""
    shapes = read_features(source, with_columns=False).to_crs(grid.crs, "the mosaic").shapes
    if not shapely.intersects(shapes, grid.footprint(grid.box)).any():
        raise source.misplaced("the mosaic")
    apart = shapes.copy()
    for later, earlier in shapely.STRtree(shapes).query(shapes, "intersects").T:
        if earlier < later:
            apart[later] = polygons_of(apart[later] - shapes[earlier])
    return apart if area is None else clipped(apart, area)


def cells_to_scout(
    grid: Grid, area: shapely.Geometry | None, cell_m: float, direction_deg: float | None
) -> NDArray[np.object_]:
    """The same cells as `spray` cuts, if `area` is its field."""
    layout = square_cells(grid.footprint(grid.box) if area is None else area, grid.crs, cell_m, direction_deg)
    return np.asarray(layout.frame.to_map(layout.shapes))
