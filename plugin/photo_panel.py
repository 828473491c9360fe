"""The Photo tab shows the photo behind a point, with its leaves' outlines and their lesions."""

from __future__ import annotations

from contextlib import suppress

from qgis.core import QgsFeature, QgsVectorLayer
from qgis.gui import QgisInterface, QgsMapToolIdentifyFeature
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QLabel, QPushButton, QVBoxLayout, QWidget

from .layer_picker import LayerPicker
from .picture_view import PictureView, PictureWindow


class PhotoPanel(QWidget):
    """This panel follows the selection of a layer `photos`, and has a tool that selects with one click."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._canvas = iface.mapCanvas()
        self._layer: QgsVectorLayer | None = None
        self.picker = LayerPicker(("photo_id", "picture", "pixel_mm", "di_pct"))
        self.pick = QPushButton("Click on a point to see its photo")
        self.view = PictureView()
        self.large = PictureWindow(iface.mainWindow())
        self.note = QLabel()
        self.note.setWordWrap(True)
        self.note.setTextFormat(Qt.TextFormat.PlainText)
        layout = QVBoxLayout(self)
        for widget in (self.picker, self.pick, self.view, self.note):
            layout.addWidget(widget)
        self._tool = QgsMapToolIdentifyFeature(self._canvas)
        self._tool.featureIdentified[QgsFeature].connect(self._select)
        self.pick.clicked.connect(lambda: self._canvas.setMapTool(self._tool))
        self.picker.currentIndexChanged.connect(self._follow)
        self._follow()

    def stop(self) -> None:
        """Take the tool off the map, and close the photo's window."""
        self.large.close()
        self._canvas.unsetMapTool(self._tool)

    def _select(self, photo: QgsFeature) -> None:
        if self._layer is not None:
            self._layer.selectByIds([photo.id()])
            self.large.open_with(self.view.pixmap, self.note.text())

    def _follow(self) -> None:
        if self._layer is not None:
            with suppress(RuntimeError, TypeError):  # It has been removed from the project.
                self._layer.selectionChanged.disconnect(self._show)
        self._layer = self.picker.layer()
        self._tool.setLayer(self._layer)
        self.pick.setEnabled(self._layer is not None)
        if self._layer is None:
            self.stop()
        else:
            self._layer.selectionChanged.connect(self._show)
        self._show()

    def _show(self) -> None:
        photo = None if self._layer is None else next(self._layer.getSelectedFeatures(), None)
        if photo is None:
            self.view.load(None)
            self.note.setText("Open the result of 'Measure spot photos'." if self._layer is None else "")
            return
        self.view.load(self._layer, "photo", photo["photo_id"])
        if photo["flags"]:
            self.note.setText(f"{photo['picture']} doesn't count: {photo['flags'].replace('_', ' ')}.")
        else:
            self.note.setText(
                f"{photo['picture']}: {photo['n_diseased']} of {photo['n_leaves']} leaves have a lesion. "
                "Those are outlined in yellow, and their lesions are ringed."
            )
