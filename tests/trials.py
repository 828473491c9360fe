"""Layers of made-up trials, and results of `canopy` for their plots."""

import datetime

import geopandas
import numpy as np
import pandas
import shapely

import phenoscout
from tests import garden


def as_layer(plots):
    shapes = shapely.box(plots["column"], 3 * plots["row"], plots["column"] + 1, 3 * plots["row"] + 3)
    return geopandas.GeoDataFrame(plots, geometry=shapes, crs=garden.UTM)


def fly(folder, day, cover, yellow):
    """Plots 101 and up lie side by side. Each has this percent of cover, and of that this much yellow."""
    picture = np.empty((3, 100, 40 * len(cover)), np.uint8)
    picture[:] = np.reshape((120, 100, 80), (3, 1, 1))
    for plot, (covered, share) in enumerate(zip(cover, yellow, strict=True)):
        pixels = picture[:, :, 40 * plot : 40 * plot + 40].reshape(3, -1)
        pixels[:, : round(40 * covered)] = np.reshape((40, 140, 30), (3, 1))
        pixels[:, : round(0.4 * covered * share)] = np.reshape((170, 160, 20), (3, 1))
        picture[:, :, 40 * plot : 40 * plot + 40] = pixels.reshape(3, 100, 40)
    ortho = garden.write(folder / f"{datetime.date.fromisoformat(day):%Y%m%d}.tif", picture)
    shapes = [garden.rectangle(0.1 * plot, 0, 0.1 * plot + 0.1, 0.25) for plot in range(len(cover))]
    numbers = np.arange(len(cover))
    plots = geopandas.GeoDataFrame(
        {"plot_id": numbers + 101, "row": 1, "column": numbers}, geometry=shapes, crs=garden.UTM
    )
    return phenoscout.measure_canopy(ortho, folder / f"{day}.gpkg", plots=plots, id_field="plot_id").output


def by_variety(summary):
    return pandas.DataFrame(summary.ranking).set_index("variety").sort_index()
