"""The preview draws leaf outlines and lesions over the mosaic, for checking a result by eye."""

from pathlib import Path

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from phenoscout.classes import CLASS_COLOURS, PixelClass
from phenoscout.drawing import plain_text
from phenoscout.leaves.layers import LEAVES, LESIONS
from phenoscout.leaves.survey import Survey
from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.vector.reading import read_rows

_SIDE_PX = 700
_OUTLINE_COLOURS = ("#00e5ff", "#ffffff", "#ffe600", "#ff8a00", "#7aa5ff", "#b3ffcc")


@plain_text()
def draw_preview(path: Path, survey: Survey, package: Path, around: Box) -> None:
    """Draw the ground at `around` twice: as the model saw it, and with what was written to `package`."""
    grid = survey.grid
    top, left = (
        max(min(start, size - _SIDE_PX), 0) for start, size in zip(around[:2], grid.box.shape, strict=True)
    )
    box = Box(top, left, min(top + _SIDE_PX, grid.box.bottom), min(left + _SIDE_PX, grid.box.right))
    transform = grid.transform_of(box)
    rows, columns = box.shape
    leaves = list(read_rows(package, LEAVES.name, grid.footprint(box).bounds))
    lesions = [shape for shape, _ in read_rows(package, LESIONS.name, grid.footprint(box).bounds)]
    diseased = sum(bool(fields["lesions"]) for _, fields in leaves)
    picture = survey.view.patch(box).pixels.transpose(1, 2, 0).clip(0, 1)
    marked = picture.copy()
    on_lesions = rasterise_mask(shapely.GeometryCollection(lesions), box.shape, transform)
    marked[on_lesions] = np.divide(CLASS_COLOURS[PixelClass.DISEASED], 255)

    if columns > 1.3 * rows:
        size = (14.0, 28 * rows / columns + 0.9)
        panel_grid = (2, 1)
    else:
        size = (min(18, 24 * columns / rows + 1), min(9 * rows / columns, 12) + 0.9)
        panel_grid = (1, 2)
    figure = Figure(figsize=size, layout="constrained")
    plain, overlay = figure.subplots(*panel_grid)
    for axes, image in ((plain, picture), (overlay, marked)):
        axes.imshow(image, extent=(0, columns, rows, 0), interpolation="nearest")
        axes.set_axis_off()
    for number, (shape, _) in enumerate(leaves):
        rings = [
            np.column_stack(~transform @ shapely.get_coordinates(ring).T)
            for ring in shapely.get_rings(shape.geoms)
        ]
        colour = _OUTLINE_COLOURS[number % len(_OUTLINE_COLOURS)]
        overlay.add_collection(LineCollection(rings, colors=colour, linewidths=0.9), autolim=False)
    width_m, height_m = np.multiply((columns, rows), grid.pixel_sides_m())
    part = "" if box == grid.box else ", the part with the most leaves"
    plain.set_title(f"{survey.rasters.mosaic.files[0].path.name}: {width_m:.2f} by {height_m:.2f} m{part}")
    overlay.set_title(f"{len(leaves)} leaves, {diseased} with lesions (magenta)")
    figure.savefig(path, dpi=110)
