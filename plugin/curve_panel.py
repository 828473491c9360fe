"""The curves of the selected plots through the season."""

from __future__ import annotations

from contextlib import suppress

from qgis.core import QgsFeatureRequest, QgsFieldProxyModel, QgsVectorLayer
from qgis.gui import QgsFieldComboBox
from qgis.PyQt.QtCore import QDate
from qgis.PyQt.QtWidgets import QFormLayout, QLabel, QWidget

from .chart import COLOURS, Chart, Curves
from .layer_picker import LayerPicker


class CurvePanel(QWidget):
    """Follows the selection in a layer `observations`."""

    def __init__(self) -> None:
        super().__init__()
        self.picker = LayerPicker(("plot_id", "date", "variety", "treatment", "block", "surveyed_pct"))
        self.trait, self.chart, self.note = QgsFieldComboBox(), Chart(), QLabel()
        self.trait.setFilters(QgsFieldProxyModel.Filter.Double)
        self.note.setWordWrap(True)
        form = QFormLayout(self)
        form.addRow("Season", self.picker)
        form.addRow("Trait", self.trait)
        form.addRow(self.chart)
        form.addRow(self.note)
        self._layer: QgsVectorLayer | None = None
        self.picker.currentIndexChanged.connect(self._follow)
        self.trait.fieldChanged.connect(self._draw)
        self._follow()

    def _follow(self) -> None:
        if self._layer is not None:
            with suppress(RuntimeError, TypeError):  # It has been removed from the project.
                self._layer.selectionChanged.disconnect(self._draw)
        self._layer = self.picker.layer()
        self.trait.setLayer(self._layer)
        if self._layer is not None:
            self._layer.selectionChanged.connect(self._draw)
            self.trait.setField("ds_cover_pct")
        self._draw()

    def _draw(self) -> None:
        layer, trait = self._layer, self.trait.currentField()
        if layer is None or not trait:
            self.chart.show_curves({})
            self.note.setText("Open the result of 'Follow plots through the season'.")
            return
        selected = list(dict.fromkeys(str(feature["plot_id"]) for feature in layer.getSelectedFeatures()))
        curves: Curves = {}
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
        for feature in layer.getFeatures(request) if selected else ():
            if (plot := str(feature["plot_id"])) in selected[: len(COLOURS)]:
                name = ", ".join(
                    [plot, *(feature[f] for f in ("variety", "treatment") if isinstance(feature[f], str))]
                )
                if isinstance(feature[trait], float) and isinstance(feature["date"], QDate):
                    curves.setdefault(name, []).append((feature["date"].toJulianDay(), feature[trait]))
        self.chart.show_curves(curves)
        shown = f"{len(curves)} of {len(selected)} selected plots are drawn."
        self.note.setText(shown if selected else "Select plots of this layer on the map.")
