"""Drives the real QGIS window as a user would, and leaves screenshots and notes.json in the test's folder."""

import json
import os
import time
import traceback
from pathlib import Path

from qgis import processing, utils
from qgis.core import QgsProcessingContext, QgsProject, QgsRasterLayer, QgsVectorLayer, QgsVectorLayerUtils
from qgis.PyQt.QtCore import QDate, QDateTime, QEventLoop, Qt, QTime, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QPushButton

folder = Path(os.environ["PHENOSCOUT_TEST_FOLDER"])
notes = {}
iface = utils.iface
project = QgsProject.instance()


def pause(seconds):
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def wait_for(condition):
    """Return the longest time for which the window did not respond."""
    started = time.monotonic()
    longest = 0
    while not condition():
        assert time.monotonic() < started + 200, "Timed out"
        before = time.monotonic()
        pause(0.05)
        longest = max(longest, time.monotonic() - before)
    return longest


def shoot(name, widget):
    pause(0.3)
    wait_for(lambda: not iface.mapCanvas().isDrawing())
    iface.messageBar().clearWidgets()
    pause(0.3)
    widget.grab().save(str(folder / f"{name}.png"))


def show_only(*layers):
    for node in project.layerTreeRoot().findLayers():
        node.setItemVisibilityChecked(node.layer() in layers)
    extent = layers[0].extent()
    extent.scale(1.05)
    iface.mapCanvas().setExtent(extent)
    iface.mapCanvas().refresh()


def layer_with(field):
    return next(
        (
            one
            for one in project.mapLayers().values()
            if isinstance(one, QgsVectorLayer) and field in one.fields().names()
        ),
        None,
    )


def set_up(desktop):
    notes["notice"] = [item.text() for item in iface.messageBar().items() if item.title() == "Phenoscout"]
    (button,) = (
        b
        for item in iface.messageBar().items()
        for b in item.findChildren(QPushButton)
        if "Set up" in b.text()
    )
    button.click()
    shoot("setup", desktop.setup)
    desktop.setup.fields["python"].setText(os.environ["PHENOSCOUT_TEST_PYTHON"])
    desktop.setup.start.click()
    wait_for(lambda: desktop.setup.task is None)
    desktop.setup.copy.click()
    notes["set-up"] = desktop.setup.status.text()
    notes["diagnostics"] = QApplication.clipboard().text()
    desktop.setup.close()


def days_given(dialog):
    day = dialog.mainWidget().wrappers["DATE"].parameterValue()
    return [day.toString()] if day and day.isValid() else []


def mosaic_to_spray(desktop, demo):
    from phenoscout_qgis.loading import show_true_colour

    ortho = QgsRasterLayer(str(demo / "ortho.tif"), "Mosaic")
    dsm = QgsRasterLayer(str(demo / "dsm.tif"), "DSM")
    field = QgsVectorLayer(f"{demo}/truth.gpkg|layername=plots", "Field")
    show_true_colour(ortho)
    for layer in (dsm, ortho, field):
        project.addMapLayer(layer)
    desktop.actions[0].trigger()
    dialog = desktop.dialog
    dialog.resize(1000, 840)
    notes["days given at first"] = days_given(dialog) + [
        name
        for algorithm in ("leaves", "spray")
        for name in days_given(processing.createAlgorithmDialog(f"phenoscout:{algorithm}"))
    ]
    day = QDateTime(QDate(2026, 7, 28), QTime(0, 0))
    values = {
        "INPUT": ortho,
        "DSM": dsm,
        "FIELD": field,
        "CELL": 0.75,
        "RATE": 200,
        "DATE": day,
        "MIN_LEAVES": 15,
    }
    context = QgsProcessingContext()
    context.setProject(project)
    for name, value in values.items():
        dialog.mainWidget().wrappers[name].setParameterValue(value, context)
    shoot("dialog", dialog)
    dialog.runButton().click()
    notes["longest freeze"] = wait_for(lambda: layer_with("decision") and layer_with("lesions"))
    shoot("log", dialog)
    dialog.close()
    spray = layer_with("decision")
    leaves = layer_with("lesions")
    notes["legend"] = [item.label() for item in spray.renderer().legendSymbolItems()]
    notes["alias"] = spray.attributeAliases()["rate_l_ha"]
    notes["sprayed_m2"] = sum(cell["area_m2"] for cell in spray.getFeatures() if cell["rate_l_ha"])
    show_only(leaves, ortho)
    shoot("leaves", iface.mainWindow())
    show_only(spray, ortho)


def rerun(desktop):
    """Onto the map that is loaded, while the panel previews it."""
    desktop.threshold.slider.setValue(2 * 20)
    desktop.threshold.on_map.click()
    spray = desktop.threshold.picker.layer()
    values = {"INPUT": layer_with("lesions"), "FIELD": project.mapLayersByName("Field")[0], "CELL": 0.75}
    (dialog := processing.createAlgorithmDialog("phenoscout:spray")).show()
    run_dialog(dialog, **values, RATE=200, THRESHOLD="45", OUTPUT=spray.source().partition("|")[0])
    maps = [one for one in project.mapLayers().values() if "spray" in one.name().lower()]
    notes["rerun"] = {
        "layers": len(maps),
        "thresholds": sorted({cell["threshold_pct"] for cell in spray.getFeatures()}),
        "panel": desktop.threshold.value.text(),
        "previews": len([one for one in project.mapLayers().values() if "What if" in one.name()]),
    }


def use_the_panel(desktop, demo):
    desktop.actions[2].trigger()
    desktop.tabs.setCurrentWidget(desktop.threshold)
    notes["at 5"] = desktop.threshold.figures.text()
    shoot("spray", iface.mainWindow())
    desktop.threshold.slider.setValue(2 * 45)
    notes["at 45"] = desktop.threshold.figures.text()
    notes["over_45_m2"] = sum(
        cell["area_m2"]
        for cell in layer_with("decision").getFeatures()
        if cell["decision"] == "unknown" or cell["di_pct"] >= 45
    )
    shoot("threshold", iface.mainWindow())
    notes["previews"] = [len(project.mapLayersByName("What if: 45 % (preview only)"))]
    desktop.threshold.on_map.click()
    notes["previews"].append(len(project.mapLayersByName("What if: 45 % (preview only)")))

    rerun(desktop)

    season = project.addMapLayer(QgsVectorLayer(f"{demo}/season.gpkg|layername=observations", "Season"))
    desktop.tabs.setCurrentWidget(desktop.curves)
    season.selectByExpression("plot_id IN (3, 4)")
    notes["curves"] = {
        name: [value for _, value in curve] for name, curve in desktop.curves.chart.curves.items()
    }
    show_only(season)
    shoot("season", iface.mainWindow())
    project.clear()
    pause(0.3)
    notes["after clearing"] = [desktop.curves.chart.curves, desktop.threshold.slider.isEnabled()]


def heading(desktop, demo):
    dialog = processing.createAlgorithmDialog(
        "phenoscout:heading",
        {"INPUT": str(demo / "cameras"), "EACH_SUBFOLDER": True, "CAMERA_TABLE": str(demo / "cameras.csv")},
    )
    dialog.show()
    dialog.runButton().click()
    wait_for(lambda: layer_with("heading_date"))
    dialog.close()
    layer = layer_with("heading_date")
    desktop.tabs.setCurrentWidget(desktop.heading)
    layer.selectAll()
    curves = desktop.heading.chart.curves
    notes["heading"] = {name: [len(curve), round(curve[-1][1])] for name, curve in curves.items()}
    layer.selectByExpression("camera = 'early'")
    show_only(layer)
    iface.mapCanvas().zoomByFactor(1.4)
    shoot("heading", iface.mainWindow())
    opened = iface.addVectorLayer(f"{demo}/heading.gpkg|layername=heading", "Opened", "ogr")
    notes["timed"] = [one.temporalProperties().isActive() for one in (layer, opened)]
    project.clear()


def run_dialog(dialog, **values):
    context = QgsProcessingContext()
    context.setProject(project)
    for name, value in values.items():
        dialog.mainWidget().wrappers[name].setParameterValue(value, context)
    finished = []
    dialog.algorithmFinished.connect(lambda done, results: finished.append(results))
    dialog.runButton().click()
    wait_for(lambda: finished)
    pause(0.5)
    shoot(f"{dialog.algorithm().name()}-log", dialog)
    dialog.close()
    return finished[0]


def teach(desktop, demo):
    """Draft, delete a leaf and click it back, draw one, accept, train, and measure with the new model."""
    from phenoscout_qgis.loading import show_true_colour

    show_true_colour(ortho := QgsRasterLayer(str(demo / "ortho.tif"), "Mosaic"))
    project.addMapLayer(ortho)
    project.setCrs(ortho.crs())
    desktop.actions[3].trigger()
    run_dialog(desktop.dialog, INPUT=ortho, TILES=2, TILE=160, OUTPUT=str(folder / "labels.gpkg"))
    leaves, clicks = (project.mapLayersByName(name)[0] for name in ("Leaf labels", "Clicks"))
    panel = desktop.labels

    def press(start):
        next(button for text, button in panel.buttons.items() if text.startswith(start)).click()

    press("Next area")
    shoot("drafts", iface.mainWindow())
    seen = iface.mapCanvas().extent()
    inside = [leaf for leaf in leaves.getFeatures() if seen.contains(leaf.geometry().boundingBox())]
    lost = max(inside, key=lambda leaf: leaf["confidence"])
    leaves.deleteFeature(lost.id())
    press("Click on")
    spot = iface.mapCanvas().getCoordinateTransform().transform(lost.geometry().centroid().asPoint())
    QTest.mouseClick(iface.mapCanvas().viewport(), Qt.MouseButton.LeftButton, pos=spot.toQPointF().toPoint())
    wait_for(lambda: len(clicks))
    press("Outline the")
    wait_for(lambda: panel.task is None)
    (back,) = (leaf.geometry() for leaf in leaves.editBuffer().addedFeatures().values())
    overlap = back.intersection(lost.geometry()).area() / back.combine(lost.geometry()).area()
    notes["clicked"] = [panel.note.text(), len(clicks), overlap > 0.7]
    drawn = QgsVectorLayerUtils.createFeature(leaves, back.centroid().buffer(0.01, 4))
    notes["drawn"] = [drawn["class"], drawn["status"]]
    press("Accept this")
    shoot("labels", iface.mainWindow())
    press("Accept this")
    notes["accepted"] = panel.note.text()
    press("Save and train a leaf")
    model = str(folder / "mine.safetensors")
    notes["trained"] = run_dialog(desktop.dialog, STEPS=3, OUTPUT=model)["SUMMARY"]
    (areas,) = project.mapLayersByName("Areas")
    values = {"INPUT": ortho, "AREA": areas, "LEAF_MODEL": model, "OUTPUT": str(folder / "mine.gpkg")}
    (dialog := processing.createAlgorithmDialog("phenoscout:leaves")).show()
    run_dialog(dialog, **values)
    project.clear()


def simulate():
    dialog = processing.createAlgorithmDialog("phenoscout:simulate", {"WIDTH": 0.5, "LENGTH": 0.5})
    dialog.show()
    dialog.runButton().click()
    wait_for(project.mapLayers)
    notes["simulated"] = [
        (layer.name(), layer.renderer().redBand()) for layer in project.mapLayers().values()
    ]
    dialog.close()


def main():
    errors = notes["errors"] = []
    utils.showException = lambda *error, **_: errors.append("".join(traceback.format_exception(*error[:3])))
    try:
        iface.mainWindow().resize(1300, 680)
        iface.mainWindow().findChild(QDockWidget, "Browser").hide()
        desktop = utils.plugins["phenoscout_qgis"].desktop
        demo = Path(os.environ["PHENOSCOUT_TEST_DEMO"])
        set_up(desktop)
        mosaic_to_spray(desktop, demo)
        use_the_panel(desktop, demo)
        heading(desktop, demo)
        teach(desktop, demo)
        simulate()
        notes["reloaded"] = (
            utils.unloadPlugin("phenoscout_qgis")
            and utils.loadPlugin("phenoscout_qgis")
            and utils.startPlugin("phenoscout_qgis")
        )
        pause(0.3)
    except Exception:
        errors.append(traceback.format_exc())
        QApplication.primaryScreen().grabWindow(0).save(str(folder / "failure.png"))
    (folder / "notes.json").write_text(json.dumps(notes))
    os._exit(0)


QTimer.singleShot(1000, main)
