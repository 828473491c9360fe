"""How a layer's GeoPackage was made."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from osgeo import gdal
from qgis import core


def record_of(layer: core.QgsVectorLayer, job: str) -> dict[str, Any]:
    """From the file's metadata. It is empty for another job's file, and for an exported copy."""
    ogr = core.QgsProviderRegistry.instance().providerMetadata("ogr")
    path = ogr.decodeUri(layer.source()).get("path", "")
    if layer.providerType() == "ogr" and path.lower().endswith(".gpkg"):
        # QGIS's own SQL connection never closes the file, so that no job could replace it.
        with suppress(RuntimeError):
            dataset = gdal.OpenEx(path, gdal.OF_VECTOR)
            for index in range(dataset.GetLayerCount() if dataset else 0):
                if text := dataset.GetLayer(index).GetMetadataItem("PHENOSCOUT"):
                    record = json.loads(text)
                    return dict(record) if record.get("job") == job else {}
    return {}


def layers_of_file(layer: core.QgsVectorLayer) -> dict[str, core.QgsVectorLayer]:
    """The project's layers from the same file, by their names in it."""
    decode, own = core.QgsProviderRegistry.instance().decodeUri, {}
    for other in core.QgsProject.instance().mapLayers().values():
        parts = decode("ogr", other.source())
        if other.providerType() == "ogr" and parts["path"] == decode("ogr", layer.source())["path"]:
            # A draft that is opened by its path alone shows its first layer.
            own[parts.get("layerName") or "leaves"] = other
    return own
