"""A picture view shows a JPEG that one of our GeoPackages holds, as large as there is room for."""

from __future__ import annotations

import sqlite3
from contextlib import closing, suppress
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QPainter, QPixmap
from qgis.PyQt.QtWidgets import QDialog, QLabel, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from .records import file_of

_LEAST_WIDTH_PX = 800
_SCROLL_BARS = QSize(24, 24)
_QUERIES = {
    "photo": "SELECT jpeg FROM overlays WHERE photo_id = ?",
    "leaf": "SELECT jpeg FROM pictures WHERE leaf_id = ?",
    "window": "SELECT jpeg FROM pictures WHERE number = ?",
}


class PictureView(QWidget):
    """This widget draws `pixmap`, which is null while there is nothing to show."""

    def __init__(self) -> None:
        super().__init__()
        self.pixmap = QPixmap()
        self.setMinimumSize(320, 60)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def load(self, layer: QgsVectorLayer | None, kind: str = "", number: int = 0) -> None:
        """Show the photo, leaf or window of this number from a layer's file, or nothing."""
        self.pixmap = QPixmap()
        if layer is not None:
            with suppress(sqlite3.Error), closing(sqlite3.connect(file_of(layer))) as database:
                for (jpeg,) in database.execute(_QUERIES[kind], [number]).fetchall():
                    self.pixmap.loadFromData(jpeg)
        self.update()

    def paintEvent(self, event: Any) -> None:
        if not self.pixmap.isNull():
            scaled = self.pixmap.scaled(
                self.size(), Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            QPainter(self).drawPixmap(
                (self.width() - scaled.width()) // 2, (self.height() - scaled.height()) // 2, scaled
            )


class PictureWindow(QDialog):
    """This window shows a picture with every pixel, since a young spot is only two or three wide."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.picture = QLabel()
        area = QScrollArea()
        area.setWidget(self.picture)
        area.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(area)

    def open_with(self, pixmap: QPixmap, title: str) -> None:
        """Show a picture at its own size, or enlarged if it is small. What the screen can't hold scrolls."""
        if pixmap.isNull():
            self.close()
            return
        if pixmap.width() < _LEAST_WIDTH_PX:
            pixmap = pixmap.scaledToWidth(_LEAST_WIDTH_PX, Qt.TransformationMode.SmoothTransformation)
        self.picture.setPixmap(pixmap)
        self.picture.adjustSize()
        self.setWindowTitle(title)
        if not self.isVisible():
            self.resize(pixmap.size().boundedTo(0.9 * self.screen().availableSize()) + _SCROLL_BARS)
        self.show()
        self.raise_()
