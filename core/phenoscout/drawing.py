"""Maps and charts, in which users' text stays text."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path


@contextmanager
def plain_text() -> Iterator[None]:
    """While drawing and saving: a dollar sign starts no formula, and a rare letter raises no warning."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def draw_shapes(axes: Axes, shapes_m: Sequence[shapely.Geometry], **style: object) -> PathCollection:
    """Polygons in metres, drawn to scale."""
    paths = [
        Path.make_compound_path(*(Path(np.array(ring.coords), closed=True) for ring in rings))
        for rings in (
            shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shape))) for shape in shapes_m
        )
    ]
    collection = PathCollection(paths)
    collection.update({"edgecolor": "#444444", "linewidth": 0.3 if len(paths) < 3000 else 0, **style})
    axes.add_collection(collection)
    axes.autoscale_view()
    axes.set_aspect("equal")
    return collection
