"""Draws sheets of labelled areas, with a model's hits and misses on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from phenoscout.classes import PixelClass
from phenoscout.drawing import plain_text
from phenoscout.labels.matching import CONFIDENCES, AreaMatches
from phenoscout.labels.samples import Sample
from phenoscout.raster.bands import VISIBLE

MAX_PANELS = 12
_SIDE_PX = 640
_HIT = "#00e5ff"
_MISS = "#ff2d55"
_FALSE = "#ffe600"
_OTHER = "#ffffff"
LEAF_LEGEND = {"Leaf found": _HIT, "Leaf missed": _MISS, "False outline": _FALSE}
PIXEL_LEGEND = {"Lesion found": _HIT, "Lesion missed": _MISS, "False lesion": _FALSE, "Other mistake": _OTHER}


@dataclass(frozen=True)
class Panel:
    """A panel is a picture (rows, columns, 3), and for each colour the rings to draw, in its pixels."""

    title: str
    picture: NDArray[np.float32]
    rings: Mapping[str, list[NDArray[np.float64]]] = field(default_factory=dict)


def shown(count: int) -> set[int]:
    """Return which of `count` areas get a panel: an even spread, with no regard to their scores."""
    return set(np.linspace(0, count - 1, min(count, MAX_PANELS)).round().astype(int).tolist())


def leaf_panel(sample: Sample, result: AreaMatches, bands: Sequence[str]) -> Panel:
    """Return the panel of an area's found, missed and false leaves, at the default confidence."""
    sure = set(np.flatnonzero(result.confidences >= CONFIDENCES[0]).tolist())
    labels = sample.area.labels
    pairs = {label: outline for label, outline in result.ious if outline in sure}
    missed = [
        labels[n].shape & sample.area.outline
        for n in np.flatnonzero(result.demanded).tolist()
        if n not in pairs
    ]
    hits = list(pairs.values())
    false = list(sure - set(pairs.values()))
    to_pixels = ~sample.grid.transform_of(sample.patch.box)
    rings = {
        colour: [
            np.column_stack(to_pixels @ shapely.get_coordinates(ring).T)
            for ring in shapely.get_rings(shapely.get_parts(np.array(shapes, object)))
        ]
        for colour, shapes in ((_HIT, result.shapes[hits]), (_FALSE, result.shapes[false]), (_MISS, missed))
    }
    title = f"{sample.area.name}\n{len(hits)} found, {len(missed)} missed, {len(false)} false"
    return Panel(title, _picture(sample, bands)[:_SIDE_PX, :_SIDE_PX].copy(), rings)


def pixel_panel(sample: Sample, found: NDArray[np.uint8], bands: Sequence[str]) -> Panel:
    """Return the panel of an area's found, missed and false lesions. Only labelled pixels are judged."""
    picture = _picture(sample, bands)
    true = sample.classes()
    sick = true == PixelClass.DISEASED
    called = (found == PixelClass.DISEASED) & (true >= 0)
    wrong = (true >= 0) & (true != found)
    picture[wrong] = (picture[wrong] + to_rgb(_OTHER)) / 2
    for colour, where in ((_FALSE, called), (_MISS, sick), (_HIT, sick & called)):
        picture[where] = to_rgb(colour)
    return Panel(sample.area.name, picture[:_SIDE_PX, :_SIDE_PX].copy())


@plain_text()
def draw_panels(path: Path, panels: Sequence[Panel], legend: Mapping[str, str]) -> None:
    """Write the panels and their legend as one PNG file."""
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    side = max(14 / columns if columns > 1 else 9, 4)
    tall = min(max(panel.picture.shape[0] / panel.picture.shape[1] for panel in panels), 1.5)
    figure = Figure(figsize=(side * columns, (side * tall + 0.5) * rows + 0.5), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        height, width, _ = panel.picture.shape
        axes.imshow(panel.picture, extent=(0, width, height, 0), interpolation="nearest")
        for colour, rings in panel.rings.items():
            axes.add_collection(LineCollection(rings, colors=colour, linewidths=1), autolim=False)
        axes.set_title(panel.title, fontsize=10)
        axes.set_axis_off()
    keys = [Patch(facecolor=colour, edgecolor="black", label=text) for text, colour in legend.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    figure.savefig(path, dpi=100)


def _picture(sample: Sample, bands: Sequence[str]) -> NDArray[np.float32]:
    """Return a sample's picture (rows, columns, 3) from 0 to 1, in natural colours if it has them."""
    order = [bands.index(role) for role in VISIBLE] if set(VISIBLE) <= set(bands) else [0, 1, 2]
    picture = sample.patch.pixels[order].transpose(1, 2, 0)
    white = picture.max() if len(bands) > 3 else 1
    return np.asarray((picture / white).clip(0, 1))
