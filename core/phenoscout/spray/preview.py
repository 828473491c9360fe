"""The preview is a picture of a spray map's incidence and decisions."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyproj
import shapely
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from phenoscout.drawing import draw_shapes, plain_text
from phenoscout.ground import Frame
from phenoscout.spray.legend import KINDS, kind_of
from phenoscout.spray.thresholds import Threshold
from phenoscout.vector.schema import Row


@plain_text()
def draw_prescription(
    path: Path, rows: Sequence[Row], crs: pyproj.CRS, threshold: Threshold, title: str, notes: Sequence[str]
) -> None:
    """Draw the incidence or value and the decisions side by side, with north up.

    Each cell to count has a ring.
    """
    shapes = np.array([shape for shape, _ in rows])
    shapes = Frame(crs, shapes).to_metres(shapes)
    left, bottom, right, top = shapely.total_bounds(shapes)
    height = float(np.clip(5 * (top - bottom) / (right - left), 2, 8))
    figure = Figure(figsize=(12, height + 2.2), layout="constrained")
    readings, decisions = figure.subplots(1, 2, sharex=True, sharey=True)
    column = "value" if threshold.value else "di_pct"
    known = np.array([None if values["flags"] else values[column] for _, values in rows], float)
    ramp = colormaps["YlOrRd_r" if threshold.below else "YlOrRd"].with_extremes(bad="#bbbbbb")
    drawn = draw_shapes(readings, list(shapes), array=np.ma.masked_invalid(known), cmap=ramp)
    if not threshold.value:
        drawn.set_clim(0, np.nanmax([*known, min(2 * threshold.level, 100)]))
    label = f"{threshold.value or 'Incidence (%)'}; grey is unknown or excluded"
    figure.colorbar(drawn, ax=readings, label=label, location="bottom", shrink=0.8)
    colours = {name: tuple(np.divide(kind.colour, 255)) for name, kind in KINDS.items()}
    kinds = [kind_of(values) for _, values in rows]
    draw_shapes(decisions, list(shapes), facecolor=[colours[kind] for kind in kinds])
    to_count = [bool(values["to_count"]) for _, values in rows]
    if any(to_count):
        places = shapely.get_coordinates(shapely.point_on_surface(shapes[to_count]))
        readings.scatter(*places.T, facecolors="white", edgecolors="black", s=18)
        title += ". Rings mark the cells to count"
    decisions.legend(
        handles=[
            Patch(facecolor=colours[k], edgecolor="#444444", label=KINDS[k].label)
            for k in KINDS
            if k in kinds
        ],
        loc="upper center",
        bbox_to_anchor=(0.5, -0.14),
        ncols=3,
        frameon=False,
    )
    readings.set(xlabel="Metres east", ylabel="Metres north")
    figure.suptitle(title)
    figure.supxlabel(textwrap.fill(" ".join(notes), 170), fontsize=9)
    figure.savefig(path, dpi=110)
