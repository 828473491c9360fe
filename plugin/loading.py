"""Opens results in the project with the style, and the field aliases, that their files carry."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsContrastEnhancement,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
)

_WHITE_REFLECTANCE = 0.3
DEMO_LAYERS = {
    "ortho.tif": "Mosaic",
    "leaves.gpkg": "Leaves",
    "season.gpkg": "Season",
    "spray.gpkg": "Spray map",
}
"""The files of a simulated field that open, if it has them."""


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if isinstance(layer, QgsRasterLayer):
            show_true_colour(layer)
        else:
            layer.loadDefaultStyle()
        layer.triggerRepaint()


_stylers: list[_Styler] = []
"""QGIS owns each, but its Python half must be kept alive too."""


def style_when_loaded(path: str, context: QgsProcessingContext) -> None:
    """Processing opens layers without their default style."""
    if context.willLoadLayerOnCompletion(path):
        _stylers.append(_Styler())
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(_stylers[-1])


def open_simulated(folder: str, context: QgsProcessingContext, *, measured: bool) -> None:
    """Open a simulated mosaic, and what was `measured` on it."""
    for key, (file, name) in enumerate(list(DEMO_LAYERS.items())[: None if measured else 1]):
        details = QgsProcessingContext.LayerDetails(name, context.project(), name)
        details.forceName, details.layerSortKey = True, key
        context.addLayerToLoadOnCompletion(path := str(Path(folder) / file), details)
        style_when_loaded(path, context)


def show_true_colour(layer: QgsRasterLayer) -> None:
    """A simulated mosaic's bands start with blue, and keep their colours only under one stretch."""
    renderer = layer.renderer()
    if renderer.type() == "multibandcolor":
        renderer.setRedBand(3)
        renderer.setBlueBand(1)
        for colour in ("Red", "Green", "Blue"):
            stretch = QgsContrastEnhancement(layer.dataProvider().dataType(1))
            stretch.setContrastEnhancementAlgorithm(
                stretch.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
            )
            stretch.setMinimumValue(0)
            stretch.setMaximumValue(_WHITE_REFLECTANCE)
            getattr(renderer, f"set{colour}ContrastEnhancement")(stretch)
        layer.brightnessFilter().setGamma(1.5)
