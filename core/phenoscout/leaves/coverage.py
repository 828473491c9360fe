"""A leaf job covers an area, and for scouting it samples the plots or cells in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import GeoreferenceError, SettingError
from phenoscout.ground import polygons_of
from phenoscout.layout import clipped, square_cells
from phenoscout.leaves.given_outlines import Outlines
from phenoscout.leaves.scouting import Sampling
from phenoscout.raster.grid import Grid
from phenoscout.vector.boundaries import read_area
from phenoscout.vector.layers import Source, read_features


@dataclass(frozen=True)
class Ground:
    """The ground is what a survey covers, in the mosaic's CRS. With no `area` it is the whole mosaic."""

    area: shapely.Geometry | None
    cells: Sequence[shapely.Geometry]
    sampling: Sampling | None
    outlines: Outlines | None


@dataclass(frozen=True)
class Coverage:
    """These arguments of `measure_leaves` say which ground it covers, and which leaves on it."""

    area: Source | None
    plots: Source | None
    cell_m: float | None
    direction_deg: float | None
    sampling: Sampling | None
    outlines: Source | None

    @property
    def inputs(self) -> list[Path]:
        """Return the files of the area, the plots and the outlines."""
        return [source.path for source in (self.area, self.plots, self.outlines) if source]

    def check(self, *, class_map: bool) -> None:
        """Refuse options that don't go together, before anything is read."""
        has_cells = self.cell_m is not None
        if not self.sampling and (self.plots or has_cells):
            raise SettingError("`plots` and `cell_m` are for sampling. Give `sample` too, or use `area`.")
        if self.sampling and bool(self.plots) == has_cells:
            raise SettingError("`sample` needs either the `plots` to sample, or a `cell_m` size.")
        if self.direction_deg is not None and not has_cells:
            raise SettingError("`direction_deg` turns the cells of `cell_m`. Give that too, or leave it out.")
        if self.sampling and self.outlines:
            raise SettingError("Every one of the `outlines` is measured. Leave out `sample`.")
        if self.sampling and class_map:
            raise SettingError("`classes` needs the whole mosaic to be read. Leave out it or `sample`.")

    def on(self, grid: Grid) -> Ground:
        """Read the layers, and lay them on the mosaic's grid."""
        area = open_area(self.area, grid) if self.area else None
        cells = []
        if self.plots:
            cells = list(_plots_to_scout(self.plots, grid, area))
        elif self.cell_m is not None:
            cells = list(_cells_to_scout(grid, area, self.cell_m, self.direction_deg))
        outlines = Outlines.read(self.outlines, grid, area) if self.outlines else None
        return Ground(area, cells, self.sampling, outlines)

    def require_surveyed(self, surveyed_m2: float) -> None:
        """Refuse an area or plots of which nothing was seen."""
        if self.inputs and not surveyed_m2:
            raise GeoreferenceError(
                f"The area {self.inputs[0]} lies wholly in the mosaic's void. "
                "Check that they are of one field."
            )


def open_area(source: Source, grid: Grid) -> shapely.Geometry:
    """Read a layer's polygons as one shape, and refuse it if it misses the mosaic."""
    area = read_area(source, grid.crs, "the mosaic")
    if not (area & grid.footprint(grid.box)).area:
        raise source.misplaced("the mosaic")
    return area


def _plots_to_scout(source: Source, grid: Grid, area: shapely.Geometry | None) -> NDArray[np.object_]:
    """Read the plots, clipped to `area`.

    Ground that two plots share goes to the first, so that no leaf is sampled twice.
    """
    shapes = read_features(source, with_columns=False).to_crs(grid.crs, "the mosaic").shapes
    if not shapely.intersects(shapes, grid.footprint(grid.box)).any():
        raise source.misplaced("the mosaic")
    disjoint = shapes.copy()
    for later, earlier in shapely.STRtree(shapes).query(shapes, "intersects").T:
        if earlier < later:
            disjoint[later] = polygons_of(disjoint[later] - shapes[earlier])
    return disjoint if area is None else clipped(disjoint, area)


def _cells_to_scout(
    grid: Grid, area: shapely.Geometry | None, cell_m: float, direction_deg: float | None
) -> NDArray[np.object_]:
    """Cut `area`, or else the mosaic, into cells. They are the cells of `spray` if `area` is its field."""
    field = grid.footprint(grid.box) if area is None else area
    layout = square_cells(field, grid.crs, cell_m, direction_deg)
    return np.asarray(layout.frame.to_map(layout.shapes))
