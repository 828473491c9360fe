"""Plot heights on the real soybean flight are held against exactextract's."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from exactextract import exact_extract
from shapely.geometry import mapping

import phenoscout
from evaluation.pictures import DATA
from phenoscout.vector.reading import read_rows


def height_errors_m() -> np.ndarray:
    """Ours minus the difference of exactextract's two means, each on its raster's own grid."""
    ortho, dsm, dtm = (DATA / f"mosaics/soy_{name}.tif" for name in ("ortho", "dsm", "dtm"))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "canopy.gpkg")
        plots = DATA / "mosaics/soy_plots.geojson"
        phenoscout.measure_canopy(ortho, output, plots=plots, id_field="plot_id", dsm=dsm, dtm=dtm)
        rows = list(read_rows(output, "canopy"))
    features = [{"type": "Feature", "geometry": mapping(shape), "properties": {}} for shape, _ in rows]
    means = []
    for path in (dsm, dtm):
        with rasterio.open(path) as raster:
            means.append([plot["properties"]["mean"] for plot in exact_extract(raster, features, "mean")])
    return np.array([values["height_m"] for _, values in rows]) - np.subtract(*means)
