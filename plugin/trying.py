"""'Try it here' measures the middle of the map view, so that a flight is judged before a long run."""

from __future__ import annotations

import html
from math import sqrt
from typing import Any

from qgis import core
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QTimer

from . import remembered
from .background import Background
from .likely_layers import is_mosaic

MAX_AREA_M2 = 10
TILE_PX = 704
"""Small tiles waste less around so small an area."""
_MARK = "phenoscout/tried"
_TITLE = "Try it here"


class Trying:
    """This runs the leaf job on the view, and shows its leaves and lesions in place of the last try's."""

    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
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
        self._area = _middle_of(seen, layer.crs())
        values = {"INPUT": layer.id(), "AREA": self._area, "TILE": TILE_PX, "OUTPUT": "TEMPORARY_OUTPUT"}
        values |= {
            name: model for name in ("LEAF_MODEL", "PIXEL_MODEL") if (model := remembered.recall(name))
        }
        self._say(f"Measuring up to {MAX_AREA_M2} m² of {layer.name()}…", core.Qgis.MessageLevel.Info)
        # QGIS announces the end of a task right after it, which would cover the verdict.
        self.background.run("leaves", values, lambda *ended: QTimer.singleShot(0, lambda: self._show(*ended)))

    def _show(self, results: dict[str, Any], remarks: list[str]) -> None:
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

    def _say(self, text: str, level: Any) -> None:
        bar = self._iface.messageBar()
        for item in bar.items():
            if item.title() == _TITLE:
                bar.popWidget(item)
        bar.pushMessage(_TITLE, html.escape(text), level, 0)


def _middle_of(extent: core.QgsRectangle, crs: core.QgsCoordinateReferenceSystem) -> core.QgsVectorLayer:
    """Return a layer with an extent, shrunk around its centre to `MAX_AREA_M2` if it is larger."""
    measure = core.QgsDistanceArea()
    measure.setSourceCrs(crs, core.QgsProject.instance().transformContext())
    measure.setEllipsoid(crs.ellipsoidAcronym())
    area_m2 = measure.measureArea(core.QgsGeometry.fromRect(extent))
    if area_m2 > MAX_AREA_M2:
        extent.scale(sqrt(MAX_AREA_M2 / area_m2))
    layer = core.QgsVectorLayer("Polygon", "the view", "memory")
    layer.setCrs(crs)
    feature = core.QgsFeature()
    feature.setGeometry(core.QgsGeometry.fromRect(extent))
    layer.dataProvider().addFeature(feature)
    return layer
