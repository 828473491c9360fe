"""This module adds the menu, its button in the toolbar, the panel, and the notice that a set-up is due."""

from __future__ import annotations

from typing import Any

from qgis import processing
from qgis.core import Qgis, QgsMapLayer
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QPushButton, QTabWidget

from . import algorithms, core_link, installer, loading
from .curve_panel import CurvePanel, HeadingPanel
from .farm_panel import FarmPanel
from .label_panel import LabelPanel
from .manual import Manual
from .menu import Menu, Steps
from .photo_panel import PhotoPanel
from .records import file_of, record_of
from .region_dialog import RegionDialog
from .review_panel import ReviewPanel
from .setup_dialog import SetupDialog
from .threshold_panel import ThresholdPanel
from .trying import Trying

_SETTLING_MS = 300


class Desktop:
    """This class owns every part of the plugin that needs QGIS's main window."""

    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
        window = iface.mainWindow()
        self.setup = SetupDialog(window)
        self.curves = CurvePanel()
        self.threshold = ThresholdPanel(self._open)
        self.farm = FarmPanel(iface, self._open)
        self.photo = PhotoPanel(iface)
        self.review = ReviewPanel(self._open, self.threshold.picker.layer)
        self.heading = HeadingPanel()
        self.labels = LabelPanel(iface, self._open)
        self.trying = Trying(iface, self._warm_up)
        self.manual = Manual(window)
        self.regions = RegionDialog(window, self._open)
        self.tabs = QTabWidget()
        self._panels: dict[str, Any] = {
            "Farm": self.farm,
            "Threshold": self.threshold,
            "Photo": self.photo,
            "Review": self.review,
            "Labels": self.labels,
            "Season": self.curves,
            "Heading": self.heading,
        }
        for title, panel in self._panels.items():
            self.tabs.addTab(panel, title)
        self._made: set[str] = set()
        loading.listeners.append(self._note_made)
        self.dock = QgsDockWidget("Phenoscout", window)
        self.dock.setObjectName("PhenoscoutPanel")
        self.dock.setWidget(self.tabs)
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()

        self.menu = Menu(iface, self._steps())
        self.actions = self.menu.actions
        self.actions["Try it here"].hovered.connect(self._warm_up)
        self.menu.popup.aboutToShow.connect(self._warm_up)
        self._said: dict[str, bool] = {}
        algorithms.listeners.append(self._note_said)
        if reason := core_link.problem():
            notice = iface.messageBar().createMessage("Phenoscout", reason.partition(". ")[0] + ".")
            button = QPushButton("Set up…")
            notice.layout().addWidget(button)
            button.clicked.connect(self.setup.show)
            button.clicked.connect(notice.dismiss)
            iface.messageBar().pushWidget(notice, Qgis.MessageLevel.Info, 0)

    def remove(self) -> None:
        """Stop the running tasks, and take the menu, the panel and the set-up dialog out of QGIS."""
        loading.listeners.remove(self._note_made)
        algorithms.listeners.remove(self._note_said)
        for part in (self.setup, self.photo):
            part.stop()
        for runner in (self.farm, self.threshold, self.review, self.labels, self.trying):
            runner.background.stop()
        core_link.cool_down()
        self.menu.remove()
        self._iface.removeDockWidget(self.dock)
        for widget in (self.dock, self.setup, self.manual, self.regions):
            widget.deleteLater()

    def _steps(self) -> dict[str, Steps]:
        """Return the menu's steps, under a heading for each kind of user."""
        return {
            "Mapping disease": {
                "Incidence map…": lambda: self._open("incidence_map"),
                "Try it here": self._try,
                "Review leaves…": self._review,
                "Teach it your field…": self._teach,
            },
            "Advising on sprays": {
                "Start a farm…": lambda: self._open("farm"),
                "This week's list": self._show_farm,
                "Plan spot photos…": lambda: self._open("plan"),
                "From spot photos to spray map…": lambda: self._open("photos_to_spray"),
                "From orthomosaic to spray map…": lambda: self._open("mosaic_to_spray"),
                "Write the scout's round…": lambda: self._open("scouts_round", self._with_map("INPUT")),
                "Add counts…": lambda: self._remake("add_counts"),
                "Change the spray map…": lambda: self._remake("spray"),
                "Deliver the spray map…": lambda: self._open("deliver", self._with_map("INPUT")),
            },
            "Running trials": {
                "Sum up leaves by plot…": lambda: self._open("plots"),
                "Follow plots through the season…": lambda: self._open("season"),
                "Rank varieties…": lambda: self._open("rank"),
            },
            "Dating rice": {
                "Find heading dates…": lambda: self._open("heading"),
                "Draw rice plots on a frame…": self.regions.show,
                "Correct the rice model…": lambda: self._open("sort"),
            },
            "": {
                "Show the panel": lambda: self.dock.setUserVisible(True),
                "Run the demo…": lambda: self._open("demo"),
                "Set up…": self.setup.show,
                "Help": self.manual.start,
            },
        }

    def _note_said(self, said: dict[str, bool]) -> None:
        self._said = said

    def _tidy_log(self, dialog: Any, succeeded: bool) -> None:
        """Leave in a dialog's log only what Phenoscout said, without Processing's dumps of the parameters."""
        if succeeded:
            dialog.clearLog()
            for text, is_warning in self._said.items():
                (dialog.pushWarning if is_warning else dialog.pushInfo)(text)

    def _note_made(self, layer: QgsMapLayer) -> None:
        """Note a layer that an algorithm has made. The panels may get it a moment later."""
        self._made.add(layer.id())
        QTimer.singleShot(_SETTLING_MS, self._show_made)

    def _show_made(self) -> None:
        """Open the panel on the first tab that has one of the layers that were just made."""
        panel = next(
            (panel for panel in self._panels.values() if panel.picker.currentData() in self._made), None
        )
        if self.photo.picker.currentData() in self._made:
            loading.move_to_top(self.photo.picker.currentData())
        self._made.clear()
        if panel:
            self.tabs.setCurrentWidget(panel)
            self.dock.setUserVisible(True)
            panel.setFocus()

    def _show_farm(self) -> None:
        self.tabs.setCurrentWidget(self.farm)
        self.dock.setUserVisible(True)

    def _with_map(self, name: str) -> dict[str, Any]:
        """Return the panel's spray map as the value of a parameter, if it has one."""
        layer = self.threshold.picker.layer()
        return {} if layer is None else {name: layer.id()}

    def _remake(self, algorithm: str) -> None:
        """Open a dialog that makes the panel's spray map again, into its own file."""
        layer = self.threshold.picker.layer()
        self._open(algorithm, {} if layer is None else {"INPUT": layer.id(), "OUTPUT": file_of(layer)})

    def _review(self) -> None:
        """Open the dialog that draws a review, of the leaves of the panel's spray map if it has one."""
        layer = self.threshold.picker.layer()
        path = None if layer is None else record_of(layer, "spray").get("source", {}).get("path")
        self._open("review", {"INPUT": path} if path else {})

    def _warm_up(self) -> None:
        """Have the core loaded while the user is still choosing a step."""
        if not installer.is_busy():
            core_link.warm_up()

    def _try(self) -> None:
        if core_link.problem():
            self.setup.show()
        else:
            self.trying.start()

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
            self.dialog.algorithmFinished.connect(
                lambda succeeded, _, dialog=self.dialog: self._tidy_log(dialog, succeeded)
            )
            self.dialog.show()
