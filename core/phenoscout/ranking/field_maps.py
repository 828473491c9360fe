"""A trial's plots are mapped, to scale if they have shapes, and else by their rows and columns."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import pyproj
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from phenoscout.charts import WIDTH
from phenoscout.drawing import draw_shapes, label_shapes
from phenoscout.ground import Frame
from phenoscout.incidence.shares import Numbers
from phenoscout.ranking.findings import OUTLIER_RESIDUAL, is_outlier
from phenoscout.ranking.layout import positions
from phenoscout.ranking.trial import UNNAMED, Trial

Plots = Sequence[Mapping[str, Any]]

OUTLIER_RING: dict[str, Any] = {
    "s": 90,
    "facecolors": "none",
    "edgecolors": "#ffd21f",
    "linewidths": 1.6,
    "path_effects": [withStroke(linewidth=3.4, foreground="black")],
}
_MAX_TICKS = 16
_MAX_SITES = 24


def field_maps(
    trial: Trial, plots: Plots, label: str, shapes: NDArray[np.object_] | None, crs: pyproj.CRS
) -> Figure | None:
    """Map a trial, with its outliers ringed, or return None if the plots have no places."""
    if trial.sites:
        return _residuals_by_site(trial, plots, shapes, crs)
    field = _Field(trial, plots, shapes, crs)
    if not field.is_placed:
        return None
    is_tall = field.tallness > 2
    height = min(3 * field.tallness, 11) + 1.2 if is_tall else 3 * (min(8 * field.tallness, 5) + 0.5)
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    maps = {
        f"Values of {label}": trial.values,
        "Spatial trend": field.values_of("trend"),
        "Residual": field.values_of("residual"),
    }
    # The trend and the residuals share a scale, so that their sizes can be compared.
    largest = max(np.nanmax(np.abs(values)) for values in list(maps.values())[1:]) or 1
    panels = figure.subplots(*((1, 3) if is_tall else (3, 1)))
    for number, (axes, (title, values)) in enumerate(zip(panels, maps.items(), strict=True)):
        collection = field.draw(axes, title, values, largest if number else None, _MAX_TICKS)
        figure.colorbar(collection, ax=axes, shrink=0.8, location="bottom" if is_tall else "right")
    field.ring_outliers(panels[-1])
    if not trial.ids[0].startswith(UNNAMED):
        label_shapes(list(panels), field.shapes, trial.ids)
    return figure


def _residuals_by_site(
    trial: Trial, plots: Plots, shapes: NDArray[np.object_] | None, crs: pyproj.CRS
) -> Figure | None:
    """Map each site's residuals in their own standard errors, so that one scale serves all."""
    fields: dict[str, _Field] = {}
    for site, own in trial.plots_by_site().items():
        field = _Field(
            trial.at_one_site(own), [plots[n] for n in own], None if shapes is None else shapes[own], crs
        )
        if field.is_placed and np.isfinite(field.values_of("residual")).any() and len(fields) < _MAX_SITES:
            fields[site] = field
    if not fields:
        return None
    across = min(len(fields), 3 if len(fields) <= 12 else 4)
    down = ceil(len(fields) / across)
    figure = Figure(figsize=(WIDTH, min(3.6 * down, 12) + 0.8), layout="constrained")
    panels = figure.subplots(down, across, squeeze=False).ravel()
    for axes, (site, field) in zip(panels, fields.items(), strict=False):
        residuals = field.values_of("standardised_residual")
        collection = field.draw(axes, site[:30], residuals, OUTLIER_RESIDUAL, _MAX_TICKS // 2)
        field.ring_outliers(axes)
    for axes in panels[len(fields) :]:
        axes.set_axis_off()
    label = "Residual, in its standard errors"
    figure.colorbar(
        collection, ax=panels, location="bottom", shrink=0.5, label=label, extend="both", pad=0.02
    )
    return figure


class _Field:
    """A field has the `shapes` of one site's plots, if it `is_placed`."""

    def __init__(
        self, trial: Trial, plots: Plots, shapes: NDArray[np.object_] | None, crs: pyproj.CRS
    ) -> None:
        self._trial = trial
        self._plots = plots
        self._is_to_scale = shapes is not None
        self.shapes = self._cells() if shapes is None else Frame(crs, shapes).to_metres(shapes)
        self.is_placed = len(self.shapes) > 0

    @property
    def tallness(self) -> float:
        """Return the map's height as a share of its width."""
        left, bottom, right, top = shapely.total_bounds(self.shapes)
        tallness = (top - bottom) / (right - left)
        return float(tallness if self._is_to_scale else np.clip(tallness / 2, 0.2, 1))

    def values_of(self, name: str) -> Numbers:
        """Return one of the model's figures for each plot."""
        return np.array([plot[name] for plot in self._plots], float)

    def draw(
        self, axes: Axes, title: str, values: Numbers, reach: float | None, ticks: int
    ) -> PathCollection:
        """Colour the plots by values, which with a `reach` run that far to each side of 0."""
        scale = {"clim": (-reach, reach)} if reach else {}
        ramp = colormaps["RdBu_r" if reach else "YlOrRd"].with_extremes(bad="#bbbbbb")
        collection = draw_shapes(
            axes, list(self.shapes), array=np.ma.masked_invalid(values), cmap=ramp, **scale
        )
        axes.set(title=title, aspect="equal" if self._is_to_scale else "auto")
        if self._is_to_scale:
            axes.set_axis_off()
        else:
            self._mark_places(axes, ticks)
        return collection

    def ring_outliers(self, axes: Axes) -> None:
        """Draw a ring on each outlier."""
        outliers = self.shapes[[is_outlier(plot) for plot in self._plots]]
        axes.scatter(*shapely.get_coordinates(shapely.centroid(outliers)).T, **OUTLIER_RING, zorder=4)

    def _mark_places(self, axes: Axes, ticks: int) -> None:
        """Name some of the columns and rows along the sides of a map of cells."""
        for axis, factor, sign in ((axes.xaxis, "column", 1), (axes.yaxis, "row", -1)):
            levels = [str(level) for level in self._trial.levels[factor]]
            names = dict(sorted(zip(positions(levels), levels, strict=True)))
            shown = list(names)[:: len(names) // ticks + 1]
            axis.set_ticks([sign * (place + 0.5) for place in shown], [names[place][:8] for place in shown])
            axis.set_label_text(factor.title())
        axes.margins(0)

    def _cells(self) -> NDArray[np.object_]:
        """Return a square for each plot, with the first row on top, or none unless each has its own place."""
        places = [self._trial.levels.get(factor, [None]) for factor in ("column", "row")]
        if not all(map(all, places)) or len(set(zip(*places, strict=True))) < len(self._plots):
            return np.array([], object)
        x, y = map(positions, places)
        return np.asarray(shapely.box(x, -y - 1, x + 1, -y))
