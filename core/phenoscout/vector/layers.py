"""Reads polygon layers as users have them."""

from pathlib import Path

import fiona
import numpy as np
import pyproj
import shapely
from fiona.errors import FionaError
from shapely.geometry import shape

from phenoscout.errors import GeoreferenceError, LayerError
from phenoscout.ground import is_on_earth, parse_crs


def read_area(
    path: Path, crs: pyproj.CRS, *, layer: str | None = None, own_crs: str | None = None
) -> shapely.Geometry:
    """All the polygons of a layer as one shape in `crs`. `own_crs` replaces the CRS that the file states."""
    if not path.exists():
        raise LayerError(f"There is no file {path}. Check the path.")
    source = f"zip://{path.absolute()}" if path.suffix.lower() == ".zip" else path.absolute()
    try:
        with fiona.open(source, layer=_choose_layer(source, path, layer)) as features:
            stated = own_crs or features.crs_wkt
            shapes = [shape(feature.geometry) for feature in features if feature.geometry]
    except FionaError as error:
        raise LayerError(f"{path} is not a vector layer, or is damaged. Save it as a GeoPackage.") from error
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.force_2d(shapes))))
    area = shapely.union_all(parts[shapely.area(parts) > 0])
    if area.is_empty:
        raise LayerError(f"{path} holds no polygons. Draw the area as a polygon, not as lines or points.")
    if not stated:
        raise GeoreferenceError(f"{path} has no CRS. Name it, as in --area-crs EPSG:32632.")
    source_crs = parse_crs(stated)
    if source_crs == crs:
        return area
    if not is_on_earth(source_crs, *area.bounds[:2]) or source_crs.is_engineering or crs.is_engineering:
        raise GeoreferenceError(
            f"{path} is in {source_crs.name}, which doesn't fit its coordinates or can't be converted "
            f"to the mosaic's {crs.name}. Name its true CRS with --area-crs."
        )
    convert = pyproj.Transformer.from_crs(source_crs, crs, always_xy=True).transform
    moved = shapely.transform(area, lambda points: np.column_stack(convert(*points.T)))
    if not np.isfinite(moved.bounds).all():
        raise GeoreferenceError(
            f"{path} lies somewhere else than the mosaic. Check its CRS, or set it with --area-crs."
        )
    return shapely.make_valid(moved)


def _choose_layer(source: str | Path, path: Path, wanted: str | None) -> str:
    names = []
    for name in fiona.listlayers(source):
        with fiona.open(source, layer=name) as features:
            if any(kind in features.schema["geometry"] for kind in ("Polygon", "Unknown", "Collection")):
                names.append(str(name))
    if not names:
        raise LayerError(f"{path} holds no polygons. Draw the area as a polygon, not as lines or points.")
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    raise LayerError(f"{path} has the polygon layers {', '.join(names)}. Choose one with --area-layer.")
