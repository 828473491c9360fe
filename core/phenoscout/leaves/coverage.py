"""The ground that a leaf job covers: an area, and for scouting the plots or cells to sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import GeoreferenceError, SettingError
from phenoscout.ground import polygons_of
from phenoscout.layout import clipped, square_cells
from phenoscout.leaves.scouting import Sampling
from phenoscout.raster.grid import Grid
from phenoscout.vector.boundaries import read_area
from phenoscout.vector.layers import Source, read_features


@dataclass(frozen=True)
class Ground:
    """What is surveyed, in the mosaic's CRS. With no `area` it is the whole mosaic."""

    area: shapely.Geometry | None
    cells: Sequence[shapely.Geometry]
    sampling: Sampling | None


@dataclass(frozen=True)
class Coverage:
    """The arguments of `measure_leaves` that say which ground it covers, and whether it only samples it."""

    area: Source | None
    plots: Source | None
    cell_m: float | None
    direction_deg: float | None
    sampling: Sampling | None

    @property
    def inputs(self) -> list[Path]:
        """The files of the area and of the plots."""
        return [source.path for source in (self.area, self.plots) if source]

    def check(self, *, class_map: bool) -> None:
        """Refuse options that don't go together, before anything is read."""
        has_cells = self.cell_m is not None
        if not self.sampling and (self.plots or has_cells):
            raise SettingError("--plots and --cell are for scouting. Give --sample too, or use --area.")
        if self.sampling and bool(self.plots) == has_cells:
            raise SettingError("--sample needs either the --plots to sample, or a --cell size.")
        if self.direction_deg is not None and not has_cells:
            raise SettingError("--direction turns the cells of --cell. Give that too, or leave it out.")
        if self.sampling and class_map:
            raise SettingError("--classes needs the whole mosaic to be read. Leave out it or --sample.")

    def on(self, grid: Grid) -> Ground:
        """Read the layers, and lay them on the mosaic's grid."""
        area = open_area(self.area, grid) if self.area else None
        cells = []
        if self.plots:
            cells = list(_plots_to_scout(self.plots, grid, area))
        elif self.cell_m is not None:
            cells = list(_cells_to_scout(grid, area, self.cell_m, self.direction_deg))
        return Ground(area, cells, self.sampling)

    def require_surveyed(self, surveyed_m2: float) -> None:
        """Refuse an area or plots of which nothing was seen."""
        if self.inputs and not surveyed_m2:
            raise GeoreferenceError(
                f"The area {self.inputs[0]} lies wholly in the mosaic's void. "
                "Check that they are of one field."
            )


def open_area(source: Source, grid: Grid) -> shapely.Geometry:
    """A layer's polygons as one shape, which must meet the mosaic."""
    area = read_area(source, grid.crs, "the mosaic")
    if not (area & grid.footprint(grid.box)).area:
        raise source.misplaced("the mosaic")
    return area


def _plots_to_scout(source: Source, grid: Grid, area: shapely.Geometry | None) -> NDArray[np.object_]:
    """Ground that two plots share goes to the first, so that no leaf is drawn twice."""
    shapes = read_features(source, with_columns=False).to_crs(grid.crs, "the mosaic").shapes
    if not shapely.intersects(shapes, grid.footprint(grid.box)).any():
        raise source.misplaced("the mosaic")
    apart = shapes.copy()
    for later, earlier in shapely.STRtree(shapes).query(shapes, "intersects").T:
        if earlier < later:
            apart[later] = polygons_of(apart[later] - shapes[earlier])
    return apart if area is None else clipped(apart, area)


def _cells_to_scout(
    grid: Grid, area: shapely.Geometry | None, cell_m: float, direction_deg: float | None
) -> NDArray[np.object_]:
    """The same cells as `spray` cuts, if `area` is its field."""
    layout = square_cells(grid.footprint(grid.box) if area is None else area, grid.crs, cell_m, direction_deg)
    return np.asarray(layout.frame.to_map(layout.shapes))
