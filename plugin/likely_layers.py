"""QGIS opens a dialog on the first layer of the right type. These functions find the one that is meant."""

from __future__ import annotations

from collections.abc import Callable

from qgis import core, utils

from .records import record_of

_JOBS_THAT_DRAW_GROUND = (None, "grid", "simulate")


def likely_mosaic() -> str | None:
    """Return the id of a raster that has colours, and so is no DSM."""
    return _first(lambda layer: isinstance(layer, core.QgsRasterLayer) and is_mosaic(layer))


def likely_ground() -> str | None:
    """Return the id of a layer of polygons that may be a field or its plots, and is none of our results."""

    def suits(layer: core.QgsMapLayer) -> bool:
        return (
            isinstance(layer, core.QgsVectorLayer)
            and layer.geometryType() == core.QgsWkbTypes.GeometryType.PolygonGeometry
            and record_of(layer).get("job") in _JOBS_THAT_DRAW_GROUND
            and not {"decision", "leaf_id"} & set(layer.fields().names())
        )

    return _first(suits)


def is_mosaic(layer: core.QgsRasterLayer) -> bool:
    """Tell whether a raster is a file with colours, and no base map from a tile server."""
    return bool(layer.providerType() == "gdal" and layer.bandCount() >= 3)


def _first(suits: Callable[[core.QgsMapLayer], bool]) -> str | None:
    """Return the id of the active layer if it suits, or else of the topmost one that does."""
    if utils.iface is None:
        return None
    layers = [utils.iface.activeLayer(), *core.QgsProject.instance().layerTreeRoot().layerOrder()]
    return next((layer.id() for layer in layers if layer is not None and suits(layer)), None)
