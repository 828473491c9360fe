"""Results open in the project with the style, and the field aliases, that their files carry."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .records import file_of, record_of
from .true_colour import show_mosaic_of, show_true_colour

DEMO_LAYERS = {
    "ortho.tif": "Mosaic",
    "leaves.gpkg": "Leaves",
    "season.gpkg": "Season",
    "spray.gpkg": "Spray map",
}
"""These files of the demo open under these names. A simulated field opens only the first."""
DRAFT_LAYERS = {"areas": "Areas", "leaves": "Leaf labels", "pixels": "Pixel samples", "clicks": "Clicks"}
"""This maps each layer of a draft to its name in the project."""
_CLOSE_UP_SCALE = 40
_TITLES = {
    "plan": "Photo points",
    "photos": "Photos",
    "leaves": "Leaves",
    "review": "Review",
    "plots": "Plots",
    "canopy": "Canopy",
    "spray": "Spray map",
}
"""The result of each of these jobs is named by this title, with its field and day."""
listeners: list[Callable[[QgsMapLayer], None]] = []
"""These functions are called with each layer that an algorithm has made."""


class _Styler(QgsProcessingLayerPostProcessorInterface):
    is_close_up = False

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if isinstance(layer, QgsRasterLayer):
            show_true_colour(layer)
        else:
            layer.loadDefaultStyle()
            layer.setName(_name_of(layer))
            if record := record_of(layer, "leaves"):
                show_mosaic_of(record)
        if self.is_close_up:
            layer.setMinimumScale(_CLOSE_UP_SCALE)
            layer.setScaleBasedVisibility(True)
        layer.triggerRepaint()
        for listener in listeners:
            listener(layer)


def _name_of(layer: QgsVectorLayer) -> str:
    """Return a name that says what a result is, of which field and of which day."""
    record = record_of(layer)
    if record.get("job") == "rank":
        return f"{'Residuals' if layer.isSpatial() else 'Ranking'}: {record['settings']['trait']}"
    if record.get("job") == "farm":
        return f"Farm: {Path(file_of(layer)).stem}"
    if not (title := _TITLES.get(record.get("job", ""))):
        return str(layer.name())
    if record["job"] == "plots" and record["settings"].get("cell_m"):
        return f"Incidence map {record.get('date') or ''}".strip()
    if layer.source().endswith("layername=lesions"):
        title = "Lesions"
    inputs = record["inputs"] if isinstance(record["inputs"], dict) else {"field": record["inputs"][0]}
    sources = [inputs.get(name) for name in ("field", "area", "plots", "folder", "leaves")] + inputs.get(
        "ortho", []
    )
    paths = [source["path"] for source in sources if source and source["path"]]
    field = record.get("field_name") or (Path(paths[0]).stem if paths else "")
    return f"{title}: {field} {record.get('date') or ''}".strip(": ")


_stylers: list[_Styler] = []
"""This list keeps the Python half of each styler alive. QGIS owns the other half."""


def style_when_loaded(path: str, context: QgsProcessingContext) -> None:
    """Have a layer styled once Processing has opened it, which it does without the default style."""
    if context.willLoadLayerOnCompletion(path):
        _stylers.append(_Styler())
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(_stylers[-1])


def open_result(path: str, context: QgsProcessingContext) -> None:
    """Have a GeoPackage styled and named as it opens, with its lesions or its ranking above it."""
    style_when_loaded(path, context)
    if context.willLoadLayerOnCompletion(path) and QgsVectorLayer(f"{path}|layername=lesions").isValid():
        _open(f"{path}|layername=lesions", "Lesions", 1, context)
    # Processing opens a file's first layer with shapes, which for a ranking is that of the plots.
    if context.willLoadLayerOnCompletion(path):
        first = QgsVectorLayer(path)
        if record_of(first, "rank") and first.isSpatial():
            _open(f"{path}|layername=ranking", "Ranking", 1, context)


def show_only_close_up(path: str, context: QgsProcessingContext) -> None:
    """Have a file's leaves and lesions drawn only where they are outlines, so that they hide no map."""
    for source in (path, f"{path}|layername=lesions"):
        if context.willLoadLayerOnCompletion(source):
            style_when_loaded(source, context)
            _stylers[-1].is_close_up = True
            context.layerToLoadOnCompletionDetails(source).layerSortKey = 1 + (source != path)


def open_simulated(folder: str, context: QgsProcessingContext, *, measured: bool) -> None:
    """Open a simulated mosaic, and with `measured` also the demo's results on it."""
    layers = list(DEMO_LAYERS.items())
    if not measured:
        layers = layers[:1]
    for sort_key, (file, name) in enumerate(layers):
        if Path(folder, file).exists():
            _open(str(Path(folder) / file), name, sort_key, context)


def open_windows(folder: str, context: QgsProcessingContext) -> None:
    """Open the list of a folder of sorted windows, for the review panel."""
    _open(f"{Path(folder, 'windows.gpkg')}|layername=windows", "Rice windows", 0, context)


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


def move_to_top(layer_id: str) -> None:
    """Draw a layer over the others of its group. Processing opens its results in no fixed order."""
    if (node := QgsProject.instance().layerTreeRoot().findLayer(layer_id)) is not None:
        node.parent().insertChildNode(0, node.clone())
        node.parent().removeChildNode(node)
