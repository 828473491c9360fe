"""This module adds the menu, the panel, and the notice that a set-up is due."""

from __future__ import annotations

from typing import Any

from qgis import processing
from qgis.core import Qgis
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QPushButton, QTabWidget

from . import core_link
from .curve_panel import CurvePanel, HeadingPanel
from .label_panel import LabelPanel
from .setup_dialog import SetupDialog
from .threshold_panel import ThresholdPanel

_MENU = "&Phenoscout"


class Desktop:
    """This class owns every part of the plugin that needs QGIS's main window."""

    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
        window = iface.mainWindow()
        self.setup = SetupDialog(window)
        self.curves = CurvePanel()
        self.threshold = ThresholdPanel()
        self.heading = HeadingPanel()
        self.labels = LabelPanel(iface, self._open)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.curves, "Season")
        self.tabs.addTab(self.threshold, "Threshold")
        self.tabs.addTab(self.heading, "Heading")
        self.tabs.addTab(self.labels, "Labels")
        self.dock = QgsDockWidget("Phenoscout", window)
        self.dock.setObjectName("PhenoscoutPanel")
        self.dock.setWidget(self.tabs)
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()

        self.actions = []
        for text, act in (
            ("From orthomosaic to spray map…", lambda: self._open("mosaic_to_spray")),
            ("Run the demo…", lambda: self._open("demo")),
            ("Show the panel", lambda: self.dock.setUserVisible(True)),
            ("Teach it your field…", self._teach),
            ("Set up…", self.setup.show),
        ):
            action = QAction(QIcon(str(core_link.PLUGIN / "icon.svg")), text, window)
            action.triggered.connect(lambda _checked, act=act: act())
            iface.addPluginToMenu(_MENU, action)
            self.actions.append(action)
        if reason := core_link.problem():
            notice = iface.messageBar().createMessage("Phenoscout", reason.partition(". ")[0] + ".")
            button = QPushButton("Set up…")
            notice.layout().addWidget(button)
            button.clicked.connect(self.setup.show)
            button.clicked.connect(notice.dismiss)
            iface.messageBar().pushWidget(notice, Qgis.MessageLevel.Info, 0)

    def remove(self) -> None:
        """Stop the running tasks, and take the menu, the panel and the set-up dialog out of QGIS."""
        self.setup.stop()
        self.labels.stop()
        for action in self.actions:
            self._iface.removePluginMenu(_MENU, action)
        self._iface.removeDockWidget(self.dock)
        for widget in (*self.actions, self.dock, self.setup):
            widget.deleteLater()

    def _teach(self) -> None:
        """Show the Labels tab, and open the dialog that drafts labels."""
        self.tabs.setCurrentWidget(self.labels)
        self.dock.setUserVisible(True)
        self._open("draft")

    def _open(self, algorithm: str, values: dict[str, Any] | None = None) -> None:
        """Open an algorithm's dialog with these values, or the set-up if the core can't run."""
        if core_link.problem():
            self.setup.show()
        elif Qgis.versionInt() >= 40200:
            # There the dialog is a dock, which loses its Python half and its signals if it is only shown.
            processing.execAlgorithmDialog(f"phenoscout:{algorithm}", values or {})
        else:
            self.dialog = processing.createAlgorithmDialog(f"phenoscout:{algorithm}", values or {})
            self.dialog.show()
