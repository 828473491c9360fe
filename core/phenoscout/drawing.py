"""Draws the parts that maps and charts share, and keeps users' text from being read as markup."""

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
    """Make matplotlib take text literally while a figure is drawn and saved.

    A dollar sign starts no formula, and a letter that the font lacks raises no warning.
    """
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def draw_shapes(axes: Axes, shapes_m: Sequence[shapely.Geometry], **style: object) -> PathCollection:
    """Draw polygons that are in metres to scale, and return their collection."""
    paths = []
    for shape in shapes_m:
        rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shape)))
        paths.append(Path.make_compound_path(*(Path(np.array(ring.coords), closed=True) for ring in rings)))
    collection = PathCollection(paths)
    collection.update({"edgecolor": "#444444", "linewidth": 0.3 if len(paths) < 3000 else 0, **style})
    axes.add_collection(collection)
    axes.autoscale_view()
    axes.set_aspect("equal")
    return collection
