"""The project's layers are released while the core replaces their files, and are then loaded again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis import core
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QObject, Qt, QThread, pyqtSignal, pyqtSlot
from qgis.PyQt.QtXml import QDomDocument

from .layer_picker import PREVIEW_MARK


@dataclass
class _Released:
    """This remembers where a released layer came from. `mtime_ns` tells whether its file was replaced."""

    layer_id: str
    source: str
    provider: str
    path: Path
    mtime_ns: int


class _MainThread(QObject):
    """This object runs a function in the main thread, and waits for it.

    Algorithms run in the background, and layers may be changed only in the main thread.
    """

    asked = pyqtSignal()

    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__()
        self._work = work
        self._error: Exception | None = None

    def run(self) -> None:
        main = QCoreApplication.instance().thread()
        if QThread.currentThread() == main:
            self._work()
            return
        self.moveToThread(main)
        self.asked.connect(self._answer, Qt.ConnectionType.BlockingQueuedConnection)
        self.asked.emit()
        if self._error:
            raise self._error

    @pyqtSlot()  # type: ignore[untyped-decorator]
    def _answer(self) -> None:
        try:
            self._work()
        except Exception as error:
            self._error = error


@contextmanager
def reloading(outputs: Collection[str], context: core.QgsProcessingContext) -> Iterator[None]:
    """Release the layers of these files or folders while a job writes them, and reload them after it.

    A layer that is reloaded isn't opened a second time.
    """
    targets = {Path(output).resolve() for output in outputs if Path(output).exists()}
    project = context.project()
    if not targets or project is None:
        yield
        return
    released: list[_Released] = []
    _MainThread(lambda: released.extend(_release(project, targets))).run()
    try:
        yield
    finally:
        if released:
            _MainThread(lambda: _restore(project, released)).run()
    loaded = {one.path for one in released}
    waiting = context.layersToLoadOnCompletion()
    others = {source: details for source, details in waiting.items() if Path(source).resolve() not in loaded}
    context.setLayersToLoadOnCompletion(others)


def _release(project: core.QgsProject, targets: set[Path]) -> Iterator[_Released]:
    """Detach each layer from its file if that is a target or lies in one. Refuse one that is being edited."""
    paths = {layer.id(): path for layer in project.mapLayers().values() if (path := _path_of(layer))}
    paths = {key: path for key, path in paths.items() if targets & {path, path.parent}}
    for layer in map(project.mapLayer, paths):
        if isinstance(layer, core.QgsVectorLayer) and layer.isEditable():
            raise core.QgsProcessingException(
                f"{layer.name()} is being edited, and its file would be replaced. Stop editing it, or "
                "choose another name for the output."
            )
    for layer_id, path in paths.items():
        # The panel drops its preview when the map is released.
        if (layer := project.mapLayer(layer_id)) is not None:
            yield _Released(
                layer_id=layer_id,
                source=layer.source(),
                provider=layer.providerType(),
                path=path,
                mtime_ns=path.stat().st_mtime_ns,
            )
            layer.setOriginalXmlProperties(_layer_xml(layer))
            _set_source(layer, "", layer.providerType())
    # QGIS's pool of connections to a file outlives its layers until then.
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _restore(project: core.QgsProject, released: list[_Released]) -> None:
    """Attach released layers to their files again. A vector layer whose file is new takes its new style."""
    for one in released:
        if (layer := project.mapLayer(one.layer_id)) is not None:
            _set_source(layer, one.source, one.provider)
            is_new = one.path.stat().st_mtime_ns != one.mtime_ns
            # The legend says whether the map is calibrated, so the old one may be false.
            if is_new and one.provider == "ogr" and not layer.customProperty(PREVIEW_MARK):
                layer.loadDefaultStyle()
            layer.triggerRepaint()


def _path_of(layer: core.QgsMapLayer) -> Path | None:
    if layer.providerType() not in ("ogr", "gdal") or not layer.isValid():
        return None
    parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = Path(parts.get("path") or "").resolve()
    return path if path.is_file() else None


def _layer_xml(layer: core.QgsMapLayer) -> Any:
    """Return the XML that a project stores for the layer, in case it is saved during the job."""
    document = QDomDocument()
    element = document.createElement("maplayer")
    document.appendChild(element)
    layer.writeLayerXml(element, document, core.QgsReadWriteContext())
    return document.toString()


def _set_source(layer: core.QgsMapLayer, source: str, provider: str) -> None:
    layer.setDataSource(source, layer.name(), provider, core.QgsDataProvider.ProviderOptions())
