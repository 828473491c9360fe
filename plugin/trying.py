"""'Try it here' measures the middle of the map view, so that a flight is judged before a long run."""

from __future__ import annotations

import html
from collections.abc import Callable
from math import ceil, floor, sqrt
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis import core
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QTimer

from . import remembered
from .background import Background
from .likely_layers import is_mosaic

MAX_AREA_M2 = 10
_MARGIN_M = 0.15
"""The leaves at the area's edge are seen whole within this."""
_MARK = "phenoscout/tried"
_TITLE = "Try it here"


class Trying:
    """This runs the leaf job on the view, and shows its leaves and lesions in place of the last try's.

    One try is often followed by another, so each ends with a call of `warm_up`.
    """

    def __init__(self, iface: QgisInterface, warm_up: Callable[[], None]) -> None:
        self._iface = iface
        self._warm_up = warm_up
        self.background = Background()

    def start(self) -> None:
        """Measure the top mosaic in the view."""
        canvas = self._iface.mapCanvas()
        settings = canvas.mapSettings()
        for layer in canvas.layers():
            if isinstance(layer, core.QgsRasterLayer) and is_mosaic(layer):
                seen = settings.mapToLayerCoordinates(layer, canvas.extent()).intersect(layer.extent())
                if not seen.isEmpty():
                    break
        else:
            self._say("Show an orthomosaic in the map view first.", core.Qgis.MessageLevel.Warning)
            return
        middle, around = _middle_of(seen, layer.crs())
        self._area = _layer_of(middle, layer.crs())
        self._window = _window_of(layer, around)
        self._names = self._window.source(), f"{layer.name()}, in this view,"
        values = {"INPUT": self._window, "AREA": self._area, "OUTPUT": "TEMPORARY_OUTPUT"}
        values |= {
            name: model for name in ("LEAF_MODEL", "PIXEL_MODEL") if (model := remembered.recall(name))
        }
        self._say(f"Measuring up to {MAX_AREA_M2} m² of {layer.name()}…", core.Qgis.MessageLevel.Info)
        # QGIS announces the end of a task right after it, which would cover the verdict.
        self.background.run("leaves", values, lambda *ended: QTimer.singleShot(0, lambda: self._show(*ended)))

    def _show(self, results: dict[str, Any], remarks: list[str]) -> None:
        remarks = [remark.replace(*self._names) for remark in remarks]
        if not results:
            self._say(" ".join(remarks), core.Qgis.MessageLevel.Critical)
            return
        project = core.QgsProject.instance()
        project.removeMapLayers(
            [key for key, layer in project.mapLayers().items() if layer.customProperty(_MARK)]
        )
        for name in ("leaves", "lesions"):
            layer = core.QgsVectorLayer(f"{results['OUTPUT']}|layername={name}", f"{name.title()} (a try)")
            layer.setCustomProperty(_MARK, True)
            project.layerTreeRoot().insertLayer(0, project.addMapLayer(layer, False))
        rows = [
            line.split("  ")
            for line in results["SUMMARY"].splitlines()
            if line.startswith(("  With", "  Picture"))
        ]
        figures = [f"{': '.join(filter(None, map(str.strip, row)))}." for row in rows]
        level = core.Qgis.MessageLevel.Warning if remarks else core.Qgis.MessageLevel.Success
        self._say(" ".join([*figures, *remarks]), level)
        self._warm_up()

    def _say(self, text: str, level: Any) -> None:
        bar = self._iface.messageBar()
        for item in bar.items():
            if item.title() == _TITLE:
                bar.popWidget(item)
        bar.pushMessage(_TITLE, html.escape(text), level, 0)


def _middle_of(
    extent: core.QgsRectangle, crs: core.QgsCoordinateReferenceSystem
) -> tuple[core.QgsRectangle, core.QgsRectangle]:
    """Return an extent, shrunk around its centre to `MAX_AREA_M2` if it is larger, and the ground to read.

    That is never less than this area, since the size of the leaves is judged on it.
    """
    measure = core.QgsDistanceArea()
    measure.setSourceCrs(crs, core.QgsProject.instance().transformContext())
    measure.setEllipsoid(crs.ellipsoidAcronym())
    area_m2 = measure.measureArea(core.QgsGeometry.fromRect(extent))
    around = core.QgsRectangle(extent)
    around.scale(sqrt(MAX_AREA_M2 / area_m2))
    middle = around if area_m2 > MAX_AREA_M2 else extent
    return middle, around.buffered(_MARGIN_M * sqrt(extent.area() / area_m2))


def _window_of(layer: core.QgsRasterLayer, extent: core.QgsRectangle) -> core.QgsRasterLayer:
    """Return a VRT of a mosaic's file within an extent, or a mosaic that is no file as it is.

    The whole mosaic's tiles would cover several times as much ground as a try measures.
    """
    source = Path(layer.source())
    if not source.is_file() or not (dataset := gdal.Open(str(source))):
        return layer
    to_pixels = gdal.InvGeoTransform(dataset.GetGeoTransform())
    xs, ys = (extent.xMinimum(), extent.xMaximum()), (extent.yMinimum(), extent.yMaximum())
    columns, rows = zip(*(gdal.ApplyGeoTransform(to_pixels, x, y) for x in xs for y in ys))
    left, top = max(floor(min(columns)), 0), max(floor(min(rows)), 0)
    right, bottom = min(ceil(max(columns)), dataset.RasterXSize), min(ceil(max(rows)), dataset.RasterYSize)
    if right <= left or bottom <= top:
        return layer
    path = core.QgsProcessingUtils.generateTempFilename("view.vrt")
    gdal.Translate(path, dataset, format="VRT", srcWin=[left, top, right - left, bottom - top])
    window = core.QgsRasterLayer(path, layer.name(), "gdal", core.QgsRasterLayer.LayerOptions(False))
    window.setCrs(layer.crs())
    return window


def _layer_of(extent: core.QgsRectangle, crs: core.QgsCoordinateReferenceSystem) -> core.QgsVectorLayer:
    layer = core.QgsVectorLayer("Polygon", "the view", "memory")
    layer.setCrs(crs)
    feature = core.QgsFeature()
    feature.setGeometry(core.QgsGeometry.fromRect(extent))
    layer.dataProvider().addFeature(feature)
    return layer
