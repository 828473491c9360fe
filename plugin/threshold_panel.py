"""The Threshold tab previews a spray map at another threshold, and applies it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis import core
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QCheckBox, QFormLayout, QLabel, QPushButton, QSlider, QWidget

from .background import Background
from .layer_picker import PREVIEW_MARK, LayerPicker
from .records import file_of, record_of

_STEPS_PER_PCT = 2
"""The slider has this many steps in one percent."""
_IS_DECIDED = "\"decision\" IN ('spray', 'skip')"
_IS_EDITED = "coalesce(attribute('planned_l_ha') <> \"rate_l_ha\", FALSE)"
_COLOURS = {
    "Spray, disease": "213,94,0,255",
    "Spray, in doubt": "245,220,110,255",
    "Skip": "204,235,220,255",
    "Unknown": "150,150,150,255",
    "Excluded": "0,114,178,255",
}


class ThresholdPanel(QWidget):
    """This panel shows what a layer `prescription` would spray at the threshold on its slider.

    `open_dialog` opens an algorithm's dialog, given its name and its first values.
    """

    def __init__(self, open_dialog: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__()
        self._open_dialog = open_dialog
        self.background = Background()
        self.apply = QPushButton("Apply and export…")
        self.apply.clicked.connect(self._apply)
        self.picker = LayerPicker(
            ("decision", "di_pct", "deciding_pct", "area_m2", "threshold_pct", "calibrated")
        )
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.value = QLabel()
        self.figures = QLabel()
        self.slider.setRange(1, 100 * _STEPS_PER_PCT)
        self.figures.setWordWrap(True)
        self.figures.setTextFormat(Qt.TextFormat.PlainText)
        self.on_map = QCheckBox("Show on the map")
        self.on_map.setChecked(True)
        form = QFormLayout(self)
        form.addRow("Spray map", self.picker)
        form.addRow("Threshold", self.value)
        for widget in (self.slider, self.on_map, self.apply, self.figures):
            form.addRow(widget)
        self._preview_id = ""
        self._saved_pct = 0.0
        self._watched: set[str] = set()
        self._record: dict[str, Any] = {}
        self.picker.currentIndexChanged.connect(self._read_map)
        self.slider.valueChanged.connect(self._follow_slider)
        self.on_map.toggled.connect(self._follow_slider)
        self._read_map()

    def _read_map(self) -> None:
        self._drop_preview()
        layer = self.picker.layer()
        self._record = record_of(layer, "spray") if layer is not None else {}
        self.slider.setEnabled(bool(self._record))
        self.apply.setEnabled(bool(self._record))
        if layer is None or not self._record:
            self.figures.setText(
                "Open the GeoPackage that 'Make a spray map' wrote, with a threshold of incidence."
            )
            return
        if layer.id() not in self._watched:
            self._watched.add(layer.id())
            layer.afterCommitChanges.connect(self._read_map)
        self._saved_pct = self._record["threshold"]["level"]
        self.slider.blockSignals(True)
        self.slider.setValue(round(self._saved_pct * _STEPS_PER_PCT))
        self.slider.blockSignals(False)
        self._show_figures(self._saved_pct)

    def _follow_slider(self) -> None:
        if self._record:
            threshold = self.slider.value() / _STEPS_PER_PCT
            self._show_figures(threshold)
            if self.on_map.isChecked():
                self._show_preview(threshold)
            else:
                self._drop_preview()

    def _apply(self) -> None:
        """Make the map again if the slider has moved, and then open the dialog that delivers it."""
        if (layer := self.picker.layer()) is None:
            return
        layer_id = layer.id()

        def export(results: dict[str, Any], remarks: list[str]) -> None:
            self._read_map()
            self.figures.setText("\n\n".join([*remarks, self.figures.text()]))
            if results:
                self._open_dialog("deliver", {"INPUT": layer_id})

        if self.slider.value() == round(self._saved_pct * _STEPS_PER_PCT):
            self._open_dialog("deliver", {"INPUT": layer_id})
            return
        values = {
            "INPUT": layer_id,
            "THRESHOLD": str(self.slider.value() / _STEPS_PER_PCT),
            "OUTPUT": file_of(layer),
        }
        self._drop_preview()
        self.apply.setEnabled(False)
        self.figures.setText("Making the map again…")
        self.background.run("spray", values, export)

    def _is_sprayed(self, threshold: float) -> str:
        """Return an expression for the sprayed cells. At the map's own threshold, that is what was saved.

        At another, the figure that the core stored decides. Unknown and edited cells keep their rates.
        """
        as_saved = 'coalesce("rate_l_ha" > 0, FALSE)'
        if threshold == self._saved_pct:
            return as_saved
        return f'if({_IS_DECIDED} AND NOT {_IS_EDITED}, "deciding_pct" >= {threshold}, {as_saved})'

    def _cells(self, expression: str) -> list[core.QgsFeature]:
        """Return the cells that an expression selects, but for excluded ground, which is never sprayed."""
        request = core.QgsFeatureRequest().setFilterExpression(
            f"\"decision\" IS NOT 'excluded' AND {expression}"
        )
        layer = self.picker.layer()
        return [] if layer is None else list(layer.getFeatures(request))

    def _show_figures(self, threshold: float) -> None:
        settings = self._record["settings"]
        is_preview = threshold != self._saved_pct
        measure = core.QgsDistanceArea()
        if (layer := self.picker.layer()) is not None and layer.crs().isValid():
            measure.setSourceCrs(layer.crs(), core.QgsProject.instance().transformContext())
            measure.setEllipsoid(layer.crs().ellipsoidAcronym())
        open_m2 = sum(measure.measureArea(cell.geometry()) for cell in self._cells("TRUE"))
        sprayed_m2 = litres = 0.0
        for cell in self._cells(self._is_sprayed(threshold)):
            area_m2 = measure.measureArea(cell.geometry())
            sprayed_m2 += area_m2
            litres += area_m2 / 1e4 * (cell["rate_l_ha"] or settings["rate_l_ha"])
        area = f"{sprayed_m2 / 1e4:,.2f} ha" if open_m2 > 1000 else f"{sprayed_m2:,.1f} m²"
        lines = [f"Sprayed: {area} ({100 * sprayed_m2 / (open_m2 or 1):.0f} %), {litres:,.2f} litres."]
        if not is_preview:
            lines.insert(0, self._record.get("verdict_line", ""))
        else:
            if settings["buffer_m"] or settings["min_patch_m2"]:
                lines.append("That is without the map's buffer around foci and its smallest patch.")
            lines.append(f"This is a preview. The map keeps {self._saved_pct:g} % until you apply it.")
        self.value.setText(f"{threshold:g} % incidence")
        self.figures.setText("\n\n".join(filter(None, [*lines, self._record["limits"][0]])))

    def _show_preview(self, threshold: float) -> None:
        project = core.QgsProject.instance()
        if (layer := self.picker.layer()) is None:
            return
        if (preview := project.mapLayer(self._preview_id)) is None:
            preview = layer.clone()
            preview.setCustomProperty(PREVIEW_MARK, True)
            preview.setReadOnly(True)
            self._preview_id = project.addMapLayer(preview, False).id()
            project.layerTreeRoot().insertLayer(0, preview)
        sprayed = f"if(\"di_pct\" >= {threshold}, 'Spray, disease', 'Spray, in doubt')"
        decided = f"if({self._is_sprayed(threshold)}, {sprayed}, 'Skip')"
        kind = f'if({_IS_DECIDED}, {decided}, title("decision"))'
        categories = [
            core.QgsRendererCategory(
                name, core.QgsFillSymbol.createSimple({"color": colour, "outline_width": "0.1"}), name
            )
            for name, colour in _COLOURS.items()
        ]
        preview.setRenderer(core.QgsCategorizedSymbolRenderer(kind, categories))
        preview.setName(f"What if: {threshold:g} % (preview only)")
        preview.triggerRepaint()

    def _drop_preview(self) -> None:
        preview_id = self._preview_id
        self._preview_id = ""
        if core.QgsProject.instance().mapLayer(preview_id):
            core.QgsProject.instance().removeMapLayer(preview_id)
