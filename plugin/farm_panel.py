"""The Farm tab is the adviser's week: add a card, see the list, look at a field, deliver, and mark sprays."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis import core
from qgis.gui import QgisInterface
from qgis.PyQt import QtWidgets as widgets
from qgis.PyQt.QtCore import QDate, Qt, QUrl
from qgis.PyQt.QtGui import QColor, QDesktopServices

from . import remembered
from .background import Background
from .chart import Chart, Curves
from .layer_picker import LayerPicker
from .records import file_of, record_of

_DUE = ("spray", "patches")
_HEADINGS = ("Field", "To do", "Incidence", "Threshold")
_COUNT_FILES = "Tables and layers (*.csv *.xlsx *.gpkg *.shp *.geojson *.kml *.parquet)"


class SprayDialog(widgets.QDialog):
    """This dialog asks when some fields were sprayed, and whether by their maps."""

    def __init__(self, parent: widgets.QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Mark as sprayed")
        self.names = widgets.QLabel()
        self.names.setWordWrap(True)
        self.names.setTextFormat(Qt.TextFormat.PlainText)
        self.day = widgets.QDateEdit()
        self.day.setCalendarPopup(True)
        self.day.setDisplayFormat("yyyy-MM-dd")
        self.whole = widgets.QCheckBox("The whole of each field, and not by its map")
        kinds = widgets.QDialogButtonBox.StandardButton
        self.buttons = widgets.QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        form = widgets.QFormLayout(self)
        form.addRow(self.names)
        form.addRow("Sprayed on", self.day)
        form.addRow(self.whole)
        form.addRow(self.buttons)


class FarmPanel(widgets.QWidget):
    """This panel shows a farm's list. Its ticked rows, at first the due ones, are delivered or marked."""

    def __init__(self, iface: QgisInterface, open_dialog: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__()
        self._canvas = iface.mapCanvas()
        self._open_dialog = open_dialog
        self._fields: list[core.QgsFeature] = []
        self._opened: list[str] = []
        self.background = Background()
        self.picker = LayerPicker(("urgency", "action", "next_visit", "field_id"))
        self.table = widgets.QTableWidget(0, len(_HEADINGS))
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.setSelectionBehavior(widgets.QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(widgets.QAbstractItemView.SelectionMode.SingleSelection)
        self.table.setEditTriggers(widgets.QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setMinimumWidth(380)
        self.height_m = widgets.QDoubleSpinBox()
        self.height_m.setRange(0, 500)
        self.height_m.setDecimals(1)
        self.height_m.setSpecialValueText("Photos' height: as recorded, over level ground")
        self.height_m.setPrefix("Photos' height above the crop: ")
        self.height_m.setSuffix(" m")
        self.height_m.setToolTip("After missions that followed the terrain, give the height that they kept.")
        self.height_m.setValue(float(remembered.recall("CARD_HEIGHT") or 0))
        self.chart = Chart()
        self.chart.setMinimumHeight(150)
        self.note = widgets.QLabel()
        self.note.setWordWrap(True)
        self.note.setTextFormat(Qt.TextFormat.PlainText)
        self.spraying = SprayDialog(self)
        self.spraying.accepted.connect(self._record_sprays)
        steps = {
            "Add a card…": self._add_card,
            "Add counts…": self._add_counts,
            "Print the list": self._print,
            "Deliver…": self._deliver,
            "Mark as sprayed…": self._ask_for_sprays,
            "Change the farm…": lambda: self._open_dialog("farm", {"FARM": self._path()}),
        }
        self.buttons = {text: widgets.QPushButton(text) for text in steps}
        grid = widgets.QGridLayout()
        for number, (text, step) in enumerate(steps.items()):
            self.buttons[text].clicked.connect(lambda _checked, step=step: step())
            grid.addWidget(self.buttons[text], *divmod(number, 3))
        layout = widgets.QVBoxLayout(self)
        layout.addWidget(self.picker)
        layout.addLayout(grid)
        layout.addWidget(self.height_m)
        layout.addWidget(self.table, 3)
        layout.addWidget(self.chart, 1)
        layout.addWidget(self.note)
        self.picker.currentIndexChanged.connect(self._read)
        self.table.itemSelectionChanged.connect(self._show_field)
        self._read()

    def _path(self) -> str:
        layer = self.picker.layer()
        return "" if layer is None else file_of(layer)

    def _read(self) -> None:
        layer = self.picker.layer()
        self._fields = (
            [] if layer is None else sorted(layer.getFeatures(), key=lambda own: own["urgency"] or 0)
        )
        self.table.setRowCount(0)
        self.table.setRowCount(len(self._fields))
        self.chart.hide()
        for button in self.buttons.values():
            button.setEnabled(layer is not None and self.background.task is None)
        if layer is None:
            if self.background.task is None:
                self.note.setText("Open a farm's layer 'fields', or choose 'Start a farm'.")
            return
        self._day = QDate.fromString(record_of(layer, "farm").get("date", ""), "yyyy-MM-dd")
        self.note.setText(
            f"This is the list of {self._day.toString('d MMM yyyy')}. Click on a field to see it."
        )
        rules = layer.renderer().rootRule().children() if layer.renderer().type() == "RuleRenderer" else []
        for row, own in enumerate(self._fields):
            rule = next((rule for rule in rules if f"'{own['action']}'" in rule.filterExpression()), None)
            for column, text in enumerate(_cells_of(own, rule.label() if rule else str(own["action"]))):
                self.table.setItem(row, column, widgets.QTableWidgetItem(text))
            is_due = own["action"] in _DUE
            self.table.item(row, 0).setCheckState(
                Qt.CheckState.Checked if is_due else Qt.CheckState.Unchecked
            )
            if rule:
                self.table.item(row, 1).setData(Qt.ItemDataRole.DecorationRole, QColor(rule.symbol().color()))
        self.table.resizeColumnsToContents()

    def _ticked(self) -> list[str]:
        rows = range(self.table.rowCount())
        ticked = [row for row in rows if self.table.item(row, 0).checkState() == Qt.CheckState.Checked]
        if not ticked:
            self.note.setText("No field is ticked.")
        return [self._fields[row]["name"] for row in ticked]

    def _show_field(self) -> None:
        """Open the selected field's map and photos in place of the last one's, and draw its curve."""
        self._close_field()
        rows = self.table.selectionModel().selectedRows()
        if not rows or (layer := self.picker.layer()) is None:
            return
        own = self._fields[rows[0].row()]
        for column, name, title in (("map", "prescription", "Spray map"), ("photos", "photos", "Photos")):
            if own[column]:
                source = f"{Path(self._path()).parent / own[column]}|layername={name}"
                if (part := core.QgsVectorLayer(source, f"{title}: {own['name']}")).isValid():
                    self._opened.append(core.QgsProject.instance().addMapLayer(part, False).id())
                    core.QgsProject.instance().layerTreeRoot().insertLayer(0, part)
        self._canvas.zoomToFeatureIds(layer, [own.id()])
        visits = self._entries("visits", own)
        curves: Curves = {
            title: [(visit["date"].toJulianDay(), visit[name]) for visit in visits]
            for title, name in (("Incidence (%)", "di_pct"), ("Threshold (%)", "threshold_pct"))
        }
        self.chart.show_curves(curves, [one["date"].toJulianDay() for one in self._entries("sprays", own)])
        self.chart.setVisible(bool(visits))
        self.note.setText(_about(own))

    def _entries(self, name: str, own: core.QgsFeature) -> list[core.QgsFeature]:
        layer = core.QgsVectorLayer(f"{self._path()}|layername={name}")
        return [one for one in layer.getFeatures() if one["field_id"] == own["field_id"]]

    def _close_field(self) -> None:
        """Take the last field's layers out of the project, except one that is being edited."""
        project = core.QgsProject.instance()
        layers = filter(None, map(project.mapLayer, self._opened))
        self._opened = []
        project.removeMapLayers([layer.id() for layer in layers if not layer.isEditable()])

    def _run(self, values: dict[str, Any], then: Callable[[], object] = lambda: None) -> None:
        def done(results: dict[str, Any], remarks: list[str]) -> None:
            self._read()
            added = [line for line in results.get("SUMMARY", "").splitlines() if line.startswith("Added ")]
            self.note.setText(
                "\n".join([*added, *remarks[:4], *["…"] * bool(remarks[4:])]) or self.note.text()
            )
            self.note.setToolTip(Qt.convertFromPlainText("\n".join(remarks)))
            if results:
                then()

        self._close_field()
        self.background.run("farm", {"FARM": self._path(), **values}, done)
        self._read()
        self.note.setText("Working. The bar at the foot of the window shows how far it is.")

    def _add_card(self) -> None:
        start = remembered.recall("CARD") or ""
        if folder := widgets.QFileDialog.getExistingDirectory(
            self, "The card, or its folder of photos", start
        ):
            remembered.remember("CARD", folder)
            remembered.remember("CARD_HEIGHT", self.height_m.value())
            models = {name: remembered.recall(name) for name in ("LEAF_MODEL", "PIXEL_MODEL")}
            self._run({"PHOTOS": folder, "HEIGHT": self.height_m.value() or None, **models})

    def _add_counts(self) -> None:
        path, _ = widgets.QFileDialog.getOpenFileName(
            self, "Counts", str(Path(self._path()).parent), _COUNT_FILES
        )
        if path:
            self._run({"COUNTS": path})

    def _print(self) -> None:
        page = self._path()[: -len(".gpkg")] + "-list.html"
        self._run({"REPORT": page}, lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(page)))

    def _deliver(self) -> None:
        if names := self._ticked():
            sheets = remembered.lasting_path(f"sheets-{self._day.toString('yyyy-MM-dd')}.pdf")
            self._open_dialog(
                "deliver", {"INPUT": self.picker.currentData(), "ONLY": "\n".join(names), "PDF": sheets}
            )

    def _ask_for_sprays(self) -> None:
        if names := self._ticked():
            self.spraying.names.setText(", ".join(names))
            self.spraying.day.setDate(self._day)
            self.spraying.whole.setChecked(False)
            self.spraying.open()

    def _record_sprays(self) -> None:
        day = self.spraying.day.date().toString("yyyy-MM-dd")
        sprays = "\n".join(f"{name}:{day}" for name in self._ticked())
        self._run({"SPRAYED": sprays, "WHOLE_FIELD": self.spraying.whole.isChecked()})


def _cells_of(own: core.QgsFeature, action: str) -> list[str]:
    if not own["date"]:
        return [own["name"], action]
    if own["action"] == "wait":
        action += f" until {own['next_visit'].toString('d MMM')}"
    return [own["name"], action, f"{own['di_pct']:.1f} %", f"{own['threshold_pct']:g} %"]


def _about(own: core.QgsFeature) -> str:
    sentences = [own["notes"] or ""]
    if own["date"]:
        figures = f"{own['di_pct']:.1f} % ({own['di_low_pct']:.1f} to {own['di_high_pct']:.1f})"
        basis = "" if own["calibrated"] else ", uncalibrated"
        sentences.insert(0, f"{own['name']} had {figures} on {own['date'].toString('d MMM')}{basis}.")
    return " ".join(sentences).strip()
