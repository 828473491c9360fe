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
DRAFT_LAYERS = {"areas": "Areas", "leaves": "Leaf labels", "pixels": "Pixel samples", "clicks": "Clicks"}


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
        _open(str(Path(folder) / file), name, key, context)


def open_draft(path: str, context: QgsProcessingContext) -> None:
    """Open all of a draft's layers in place of its first."""
    if context.willLoadLayerOnCompletion(path):
        context.setLayersToLoadOnCompletion(
            {k: v for k, v in context.layersToLoadOnCompletion().items() if k != path}
        )
        for key, (layer, name) in enumerate(DRAFT_LAYERS.items()):
            _open(f"{path}|layername={layer}", name, key, context)


def _open(source: str, name: str, key: int, context: QgsProcessingContext) -> None:
    details = QgsProcessingContext.LayerDetails(name, context.project(), name)
    details.forceName = True
    details.layerSortKey = key
    context.addLayerToLoadOnCompletion(source, details)
    style_when_loaded(source, context)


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
