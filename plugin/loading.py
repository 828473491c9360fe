"""Results open in the project with the style, and the field aliases, that their files carry."""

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
"""These files of the demo open under these names. A simulated field opens only the first."""
DRAFT_LAYERS = {"areas": "Areas", "leaves": "Leaf labels", "pixels": "Pixel samples", "clicks": "Clicks"}
"""This maps each layer of a draft to its name in the project."""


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
"""This list keeps the Python half of each styler alive. QGIS owns the other half."""


def style_when_loaded(path: str, context: QgsProcessingContext) -> None:
    """Have a layer styled once Processing has opened it, which it does without the default style."""
    if context.willLoadLayerOnCompletion(path):
        _stylers.append(_Styler())
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(_stylers[-1])


def open_simulated(folder: str, context: QgsProcessingContext, *, measured: bool) -> None:
    """Open a simulated mosaic, and with `measured` also the demo's results on it."""
    layers = list(DEMO_LAYERS.items())
    if not measured:
        layers = layers[:1]
    for sort_key, (file, name) in enumerate(layers):
        _open(str(Path(folder) / file), name, sort_key, context)


def open_draft(path: str, context: QgsProcessingContext) -> None:
    """Open all of a draft's layers in place of its first."""
    if context.willLoadLayerOnCompletion(path):
        waiting = context.layersToLoadOnCompletion()
        others = {source: details for source, details in waiting.items() if source != path}
        context.setLayersToLoadOnCompletion(others)
        for sort_key, (layer, name) in enumerate(DRAFT_LAYERS.items()):
            _open(f"{path}|layername={layer}", name, sort_key, context)


def _open(source: str, name: str, sort_key: int, context: QgsProcessingContext) -> None:
    details = QgsProcessingContext.LayerDetails(name, context.project(), name)
    details.forceName = True
    details.layerSortKey = sort_key
    context.addLayerToLoadOnCompletion(source, details)
    style_when_loaded(source, context)


def show_true_colour(layer: QgsRasterLayer) -> None:
    """Show a simulated mosaic in its true colours.

    Its bands start with blue, and keep their colours only if all have the same stretch.
    """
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
