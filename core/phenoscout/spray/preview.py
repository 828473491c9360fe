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
from phenoscout.spray.prescription import LEGEND
from phenoscout.vector.geopackage import Row


@plain_text()
def draw_prescription(
    path: Path, rows: Sequence[Row], crs: pyproj.CRS, title: str, notes: Sequence[str]
) -> None:
    """Draw the incidence and the decisions side by side, with north up.

    An uncalibrated map shows the numbers of the cells to count.
    """
    shapes = np.array([shape for shape, _ in rows])
    shapes = Frame(crs, shapes).to_metres(shapes)
    left, bottom, right, top = shapely.total_bounds(shapes)
    height = float(np.clip(5 * (top - bottom) / (right - left), 2, 8))
    figure = Figure(figsize=(12, height + 2.2), layout="constrained")
    incidence, decisions = figure.subplots(1, 2, sharex=True, sharey=True)
    known = np.array([None if values["flags"] else values["di_pct"] for _, values in rows], float)
    ramp = colormaps["YlOrRd"].with_extremes(bad="#bbbbbb")
    drawn = draw_shapes(incidence, list(shapes), array=np.ma.masked_invalid(known), cmap=ramp, clim=(0, 100))
    figure.colorbar(
        drawn, ax=incidence, label="Incidence (%); grey is unknown or excluded", location="bottom", shrink=0.8
    )
    colours = {kind: tuple(np.divide(colour, 255)) for kind, (_, colour) in LEGEND.items()}
    kinds = [(values["decision"], values["rate_l_ha"] > 0) for _, values in rows]
    draw_shapes(decisions, list(shapes), facecolor=[colours[kind] for kind in kinds])
    for shape, (_, values) in zip(shapes, rows, strict=True):
        if values["to_count"] and not values["calibrated"]:
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            incidence.text(
                *shape.point_on_surface().coords[0],
                values["cell_id"],
                size=7,
                ha="center",
                va="center",
                bbox=box,
            )
    decisions.legend(
        handles=[
            Patch(facecolor=colours[k], edgecolor="#444444", label=LEGEND[k][0]) for k in LEGEND if k in kinds
        ],
        loc="upper center",
        bbox_to_anchor=(0.5, -0.14),
        ncols=3,
        frameon=False,
    )
    incidence.set(xlabel="Metres east", ylabel="Metres north")
    figure.suptitle(title)
    figure.supxlabel(textwrap.fill(" ".join(notes), 170), fontsize=9)
    figure.savefig(path, dpi=110)
