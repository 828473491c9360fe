"""Drives the real QGIS window as a user would, and leaves screenshots and notes.json in the test's folder."""

import faulthandler
import json
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

from qgis import processing, utils
from qgis.core import (
    QgsExpression,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QEventLoop, Qt, QTime, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDialogButtonBox, QDockWidget, QLineEdit, QPushButton, QTextEdit

folder = Path(os.environ["PHENOSCOUT_TEST_FOLDER"])
notes = {}
iface = utils.iface
project = QgsProject.instance()


def pause(seconds):
    # A dialog that waits for an answer would hang the test without a word.
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def wait_for(condition):
    """Return the longest time for which the window did not respond."""
    started = time.monotonic()
    longest = 0
    while not condition():
        assert time.monotonic() < started + float(os.environ.get("PHENOSCOUT_TEST_WAIT_S", 200)), "Timed out"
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


def shown_in(dialog):
    flags = QgsProcessingParameterDefinition.Flag
    definitions = dialog.algorithm().parameterDefinitions()
    return [one.name() for one in definitions if not one.flags() & (flags.FlagAdvanced | flags.FlagHidden)]


def log_of(dialog):
    return dialog.findChild(QTextEdit, "txtLog").toPlainText()


def incidence_map(desktop, demo):
    """Go from a mosaic, as QGIS opens it, to its map with the mouse alone."""
    ortho = project.addMapLayer(QgsRasterLayer(str(demo / "ortho.tif"), "Mosaic"))
    project.addMapLayer(QgsRasterLayer(str(demo / "dsm.tif"), "DSM"))
    show_only(ortho)
    clicks = []

    def click(widget, place=None):
        clicks.append(widget)
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place or widget.rect().center())

    def choose():
        menu = desktop.menu.popup
        menu.grab().save(str(folder / "menu.png"))
        click(menu, menu.actionGeometry(desktop.actions["Incidence map…"]).center())

    QTimer.singleShot(500, choose)
    click(desktop.menu.button)
    dialog = desktop.dialog
    shoot("incidence-dialog", dialog)
    click(dialog.runButton())
    wait_for(lambda: layer_with("di_pct") and layer_with("lesions"))
    shoot("incidence-log", dialog)
    log = log_of(dialog)
    click(dialog.buttonBox().button(QDialogButtonBox.StandardButton.Close))
    shoot("incidence", iface.mainWindow())
    notes["incidence"] = {
        "clicks": len(clicks),
        "cells": [cell["di_pct"] for cell in layer_with("di_pct").getFeatures()],
        "bands": ortho.renderer().usesBands(),
        "far out": [one.name() for one in project.layerTreeRoot().layerOrder() if one.isInScaleRange(500)],
        "caveats": log.count("Not validated"),
        "dicts": log.count("{"),
    }
    project.clear()


def a_week_of_the_farm(desktop):
    """Add a card and counts, look at the top field, deliver, and mark as sprayed. Every click is counted."""
    week = folder / "week"
    farm = project.addMapLayer(QgsVectorLayer(f"{week}/farm.gpkg|layername=fields", "Farm"))
    project.setCrs(farm.crs())
    show_only(farm)
    desktop.actions["This week's list"].trigger()
    panel = desktop.farm
    clicks = []

    def click(widget, place=None):
        clicks.append(widget)
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place or widget.rect().center())

    def choose(button, path):
        """Picking a file takes one click on it, and one on Open."""

        def accept():
            chooser = QApplication.activeModalWidget()
            name = chooser.findChild(QLineEdit, "fileNameEdit")
            name.setText(str(path))
            clicks.extend([path, chooser])
            QTest.keyClick(name, Qt.Key.Key_Return)

        QTimer.singleShot(700, accept)
        click(panel.buttons[button])
        wait_for(lambda: panel.background.task is None)

    def listed():
        rows = range(panel.table.rowCount())
        return [" ".join(panel.table.item(row, n).text().split()[0] for n in (0, 1)) for row in rows]

    choose("Add a card…", week / "card")
    choose("Add counts…", week / "counts.csv")
    notes["week"] = {"list": listed(), "ticked": panel._ticked()}
    shoot("farm", iface.mainWindow())
    click(panel.table.viewport(), panel.table.visualItemRect(panel.table.item(0, 1)).center())
    notes["week"]["opened"] = [one.name() for one in project.layerTreeRoot().layerOrder()[:2]]
    shoot("farm-field", iface.mainWindow())
    click(panel.buttons["Deliver…"])
    shoot("farm-deliver", desktop.dialog)
    # The terminal and the stick are last week's. The two clicks run the dialog and close it.
    run_dialog(desktop.dialog, TERMINAL=0, TO=str(week / "usb"))
    clicks.extend(["Run", "Close"])
    click(panel.buttons["Mark as sprayed…"])
    pause(0.3)
    click(panel.spraying.buttons.button(QDialogButtonBox.StandardButton.Ok))
    wait_for(lambda: panel.background.task is None)
    notes["week"] |= {"after": listed(), "clicks": len(clicks)}
    panel.table.selectRow(0)
    shoot("farm-sprayed", iface.mainWindow())
    wrappers = (dialog := processing.createAlgorithmDialog("phenoscout:deliver")).mainWidget().wrappers
    notes["week"]["stick"] = wrappers["TO"].parameterValue() == str(week / "usb")
    dialog.close()
    project.clear()


def field_at_first():
    dialog = processing.createAlgorithmDialog("phenoscout:plan")
    layer = project.mapLayer(dialog.mainWidget().wrappers["FIELD"].parameterValue() or "")
    return layer and layer.name()


def try_it(desktop, ortho):
    show_only(ortho)
    iface.mapCanvas().zoomByFactor(0.4)
    pause(0.3)
    desktop.actions["Try it here"].trigger()
    wait_for(lambda: desktop.trying.background.task is None)
    pause(1)
    notes["tried"] = iface.messageBar().currentItem().text()
    iface.mainWindow().grab().save(str(folder / "try.png"))
    tried = [one for one in project.mapLayers().values() if "a try" in one.name()]
    notes["tried layers"] = sorted(one.name() for one in tried if len(one))
    project.removeMapLayers([one.id() for one in tried])


def time_tries(desktop, mosaic):
    """Each try is of other ground, a few seconds after the last. The first comes with no warning."""
    show_only(project.addMapLayer(QgsRasterLayer(mosaic, "Mosaic")))
    canvas = iface.mapCanvas()
    canvas.zoomByFactor(0.1)
    notes["seconds"] = []
    for _ in range(6):
        canvas.setCenter(QgsPointXY(canvas.center().x() + 2.3, canvas.center().y() + 1.7))
        pause(4)
        iface.messageBar().clearWidgets()
        started = time.monotonic()
        desktop.actions["Try it here"].trigger()
        wait_for(lambda: any("Picture" in item.text() for item in iface.messageBar().items()))
        notes["seconds"].append(time.monotonic() - started)


def current_tab(desktop):
    pause(0.6)
    return desktop.dock.isUserVisible() and desktop.tabs.tabText(desktop.tabs.currentIndex())


def review_correct_and_export(desktop, demo):
    """The reviewer knows the truth, and answers with the keyboard."""
    desktop.actions["Review leaves…"].trigger()
    run_dialog(desktop.dialog, SIZE=40)
    notes["tabs"].append(current_tab(desktop))
    panel = desktop.review
    spots = [one.geometry() for one in QgsVectorLayer(f"{demo}/truth.gpkg|layername=lesions").getFeatures()]
    leaves = sorted(panel.picker.layer().getFeatures(), key=lambda leaf: leaf["number"])
    keys = ["d" if any(spot.intersects(leaf.geometry()) for spot in spots) else "h" for leaf in leaves]
    pictures = set()
    for number, key in enumerate(keys):
        if number == keys.index("d"):
            shoot("review", iface.mainWindow())
        pictures.add(panel.view.pixmap.toImage().pixel(panel.view.pixmap.rect().center()))
        QTest.keyClick(panel, key)
    wait_for(lambda: panel.background.task is None)
    shoot("reviewed", iface.mainWindow())
    notes["review"] = {"keys": keys, "pictures": len(pictures), "result": panel.note.text()}
    panel.buttons["Correct the spray map…"].click()
    run_dialog(desktop.dialog)
    notes["corrected"] = log_of(desktop.dialog)

    desktop.tabs.setCurrentWidget(desktop.threshold)
    desktop.threshold.slider.setValue(2 * 30)
    desktop.threshold.apply.click()
    wait_for(lambda: desktop.threshold.background.task is None)
    shoot("deliver", desktop.dialog)
    files = {"TO": str(folder / "usb"), "PDF": str(folder / "sheet.pdf")}
    run_dialog(desktop.dialog, TERMINAL=1, UNCALIBRATED=True, FARM="=1+1", **files)
    wrappers = (dialog := processing.createAlgorithmDialog("phenoscout:deliver")).mainWidget().wrappers
    notes["carried over"] = [wrappers[name].parameterValue() for name in ("TERMINAL", "FARM")]
    dialog.close()
    count_and_calibrate(desktop)


def count_and_calibrate(desktop):
    desktop.actions["Write the scout's round…"].trigger()
    run_dialog(desktop.dialog)
    count_in_the_form(path := next((folder / "round").glob("*.gpkg")))
    desktop.actions["Add counts…"].trigger()
    shoot("counts", desktop.dialog)
    shown = shown_in(desktop.dialog)
    run_dialog(desktop.dialog, CALIBRATE=str(path))
    spray_map = desktop.threshold.picker.layer()
    cells = list(spray_map.getFeatures())
    notes["counts"] = {
        "shown": shown,
        "counted": [cell["counted_pct"] for cell in cells if cell["counted_pct"]],
        "maps": [one.name() for one in project.mapLayers().values() if one.source() == spray_map.source()],
    }
    iface.setActiveLayer(desktop.threshold.picker.layer())
    notes["field at first"] = [field_at_first()]
    project.removeMapLayer(project.mapLayersByName("Field")[0])
    notes["field at first"].append(field_at_first())


def count_in_the_form(path):
    layer = project.addMapLayer(QgsVectorLayer(f"{path}|layername=round", "Round"))
    layer.startEditing()
    point = next(layer.getFeatures())
    form = iface.getFeatureForm(layer, point)
    form.show()
    form.attributeForm().changeAttribute("cercospora", 101)
    too_many = (
        not form.attributeForm().currentFormFeature().isValid()
        or not QgsVectorLayerUtils.validateAttribute(
            layer, form.attributeForm().currentFormFeature(), layer.fields().indexOf("cercospora")
        )[0]
    )
    form.attributeForm().changeAttribute("cercospora", 12)
    shoot("form", form)
    form.accept()
    layer.commitChanges()
    counted = layer.getFeature(point.id())
    notes["form"] = [
        too_many,
        counted["cercospora"],
        bool(counted["mildew"]),
        counted["counted_on"] == QDate.currentDate(),
    ]
    day_after_the_flight = {layer.fields().indexOf("counted_on"): QDate(2026, 7, 29)}
    layer.dataProvider().changeAttributeValues({point.id(): day_after_the_flight})
    project.removeMapLayer(layer)


def photos_to_spray(desktop, demo):
    field = project.addMapLayer(QgsVectorLayer(f"{demo}/farm/truth.gpkg|layername=field", "Field"))
    desktop.actions["From spot photos to spray map…"].trigger()
    desktop.dialog.resize(1000, 700)
    notes["shown for photos"] = shown_in(desktop.dialog)
    notes["cell carried over"] = desktop.dialog.mainWidget().wrappers["CELL"].parameterValue()
    shoot("photos-dialog", desktop.dialog)
    run_dialog(desktop.dialog, INPUT=str(demo / "farm/photos"), FIELD=field, CELL=3, SAMPLE=25)
    photos = desktop.photo.picker.layer()
    notes["photos on top"] = project.layerTreeRoot().layerOrder()[0] == photos
    show_only(layer_with("decision"), photos)
    desktop.tabs.setCurrentWidget(desktop.photo)
    desktop.photo.pick.click()
    pause(0.5)
    worst = max(photos.getFeatures(), key=lambda photo: photo["di_pct"])
    on_map = iface.mapCanvas().mapSettings().layerToMapCoordinates(photos, worst.geometry().asPoint())
    spot = iface.mapCanvas().getCoordinateTransform().transform(on_map)
    QTest.mouseClick(iface.mapCanvas().viewport(), Qt.MouseButton.LeftButton, pos=spot.toQPointF().toPoint())
    shoot("photo", desktop.photo.large)
    width = desktop.photo.large.width()
    desktop.photo.large.close()
    shoot("photos", iface.mainWindow())
    notes["photo"] = [
        desktop.photo.note.text().startswith(worst["picture"]),
        width >= 800,
    ]
    desktop.actions["Help"].trigger()
    shoot("help", desktop.manual)
    notes["help"] = desktop.manual.browser.toPlainText()[:4]
    desktop.manual.close()
    project.clear()


def mosaic_to_spray(desktop, demo):
    from phenoscout_qgis.true_colour import show_true_colour

    ortho = QgsRasterLayer(str(demo / "ortho.tif"), "Mosaic")
    dsm = QgsRasterLayer(str(demo / "dsm.tif"), "DSM")
    field = QgsVectorLayer(f"{demo}/truth.gpkg|layername=plots", "Field")
    show_true_colour(ortho)
    for layer in (dsm, ortho, field):
        project.addMapLayer(layer)
    desktop.actions["From orthomosaic to spray map…"].trigger()
    dialog = desktop.dialog
    dialog.resize(1000, 700)
    notes["shown at first"] = shown_in(dialog)
    try_it(desktop, ortho)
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
    notes["tabs"] = [current_tab(desktop)]
    notes["names"] = sorted(one.name() for one in project.mapLayers().values() if ":" in one.name())
    notes["kept in"] = str(Path(spray.source().partition("|")[0]).parent)
    notes["legend"] = [item.label() for item in spray.renderer().legendSymbolItems()]
    notes["alias"] = spray.attributeAliases()["rate_l_ha"]
    notes["rules met"] = drawn_by_one_rule(spray)
    notes["sprayed_m2"] = sum(cell["area_m2"] for cell in spray.getFeatures() if cell["rate_l_ha"])
    show_only(leaves, *project.mapLayersByName(notes["names"][1]), ortho)
    shoot("leaves", iface.mainWindow())
    show_only(spray, ortho)


def drawn_by_one_rule(layer):
    """The number of the legend's rules that each cell meets."""
    context = layer.createExpressionContext()
    rules = [QgsExpression(rule.filterExpression()) for rule in layer.renderer().rootRule().children()]
    met = set()
    for cell in layer.getFeatures():
        context.setFeature(cell)
        met.add(sum(bool(rule.evaluate(context)) for rule in rules))
    return list(met)


def rerun(desktop):
    """Onto the map that is loaded, while the panel previews it."""
    desktop.threshold.slider.setValue(2 * 20)
    desktop.threshold.on_map.click()
    spray = desktop.threshold.picker.layer()
    values = {"INPUT": layer_with("lesions"), "FIELD": project.mapLayersByName("Field")[0], "CELL": 0.75}
    (dialog := processing.createAlgorithmDialog("phenoscout:spray")).show()
    run_dialog(
        dialog, **values, RATE=200, MIN_LEAVES=15, THRESHOLD="45", OUTPUT=spray.source().partition("|")[0]
    )
    maps = [one for one in project.mapLayers().values() if "spray" in one.name().lower()]
    notes["rerun"] = {
        "layers": len(maps),
        "thresholds": sorted({cell["threshold_pct"] for cell in spray.getFeatures()}),
        "panel": desktop.threshold.value.text(),
        "previews": len([one for one in project.mapLayers().values() if "What if" in one.name()]),
    }


def use_the_panel(desktop, demo):
    notes["at 5"] = desktop.threshold.figures.text()
    shoot("spray", iface.mainWindow())
    spray = layer_with("decision")
    cell = next(cell for cell in spray.getFeatures() if cell["rate_l_ha"])
    notes["edited"] = []
    for rate in (0, cell["rate_l_ha"]):
        spray.startEditing()
        spray.changeAttributeValue(cell.id(), spray.fields().indexOf("rate_l_ha"), rate)
        spray.commitChanges()
        notes["edited"].append(desktop.threshold.figures.text())
    desktop.threshold.slider.setValue(2 * 45)
    notes["at 45"] = desktop.threshold.figures.text()
    notes["over_45_m2"] = sum(
        cell["area_m2"]
        for cell in layer_with("decision").getFeatures()
        if cell["decision"] == "unknown" or cell["deciding_pct"] >= 45
    )
    shoot("threshold", iface.mainWindow())
    notes["previews"] = [len(project.mapLayersByName("What if: 45 % (preview only)"))]
    desktop.threshold.on_map.click()
    notes["previews"].append(len(project.mapLayersByName("What if: 45 % (preview only)")))

    rerun(desktop)
    review_correct_and_export(desktop, demo)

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


def rice_plots(desktop, demo):
    """Draw two plots on a frame, date them, and judge some windows."""
    camera = shutil.copytree(
        demo / "cameras/early", folder / "cameras/north", ignore=shutil.ignore_patterns("*[359]00.jpg")
    )
    plots = project.addMapLayer(QgsVectorLayer(f"{demo}/truth.gpkg|layername=plots", "Plots"))
    desktop.actions["Draw rice plots on a frame…"].trigger()
    dialog = desktop.regions
    dialog.folder.setFilePath(str(camera))
    dialog.plots.setLayer(plots)
    pause(0.3)
    for plot, corners in ((2, [(1, 1), (422, 559)]), (3, [(418, 1), (839, 1), (839, 559), (418, 559)])):
        plots.selectByExpression(f"plot_id = {plot}")
        for button, corner in [
            *((Qt.MouseButton.LeftButton, c) for c in corners),
            (Qt.MouseButton.RightButton, (9, 9)),
        ]:
            QTest.mouseClick(dialog.canvas, button, pos=dialog.canvas.on_screen(*corner).toPoint())
    shoot("regions", dialog)
    dialog.find_dates.click()
    dialog.close()
    run_dialog(desktop.dialog)
    layer = layer_with("heading_date")
    notes["regions"] = {
        row["plot"]: [row["heading_date"].day(), row.geometry().area() > 0] for row in layer.getFeatures()
    }
    layer.selectAll()
    notes["region curves"] = sorted(desktop.heading.chart.curves)

    desktop.actions["Correct the rice model…"].trigger()
    run_dialog(desktop.dialog, INPUT=str(camera), SIZE=4)
    notes["windows tab"] = current_tab(desktop)
    shoot("windows", iface.mainWindow())
    for key in "fouf":
        QTest.keyClick(desktop.review, key)
    desktop.review.buttons["Train a flower model…"].click()
    notes["to train on"] = Path(desktop.dialog.mainWidget().wrappers["INPUT"].parameterValue()).name
    desktop.dialog.close()
    project.clear()


def rank(desktop):
    plots = project.addMapLayer(QgsVectorLayer(str(folder / "trial.gpkg"), "Trial"))
    desktop.actions["Rank varieties…"].trigger()
    run_dialog(desktop.dialog, INPUT=plots, TRAIT="yield", BEST=0)
    notes["ranked"] = sorted([one.name(), len(one)] for one in project.mapLayers().values())
    project.setCrs(plots.crs())
    show_only(layer_with("residual"))
    shoot("residuals", iface.mainWindow())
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
    from phenoscout_qgis.true_colour import show_true_colour

    show_true_colour(ortho := QgsRasterLayer(str(demo / "ortho.tif"), "Mosaic"))
    project.addMapLayer(ortho)
    project.setCrs(ortho.crs())
    desktop.actions["Teach it your field…"].trigger()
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
    wait_for(lambda: panel.background.task is None)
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
    if os.environ.get("PHENOSCOUT_TEST_NO_TRAINING"):
        desktop.dialog.close()
    else:
        notes["trained"] = run_dialog(desktop.dialog, STEPS=3, OUTPUT=model)["SUMMARY"]
    (areas,) = project.mapLayersByName("Areas")
    values = {"INPUT": ortho, "AREA": areas, "OUTPUT": str(folder / "mine.gpkg")}
    (dialog := processing.createAlgorithmDialog("phenoscout:leaves")).show()
    run_dialog(dialog, **values, CLASSES=str(folder / "classes.tif"))
    classes = QgsRasterLayer(str(folder / "classes.tif"))
    notes["classes"] = [one.label for one in classes.renderer().classes()]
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
        project.setPresetHomePath(str(folder))
        project.cleared.connect(lambda: project.setPresetHomePath(str(folder)))
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        set_up(desktop)
        if os.environ.get("PHENOSCOUT_TEST_ONLY_THE_WEEK"):
            a_week_of_the_farm(desktop)
            return
        if mosaic := os.environ.get("PHENOSCOUT_TEST_ONLY_TRIES_OF"):
            time_tries(desktop, mosaic)
            return
        incidence_map(desktop, demo)
        mosaic_to_spray(desktop, demo)
        use_the_panel(desktop, demo)
        photos_to_spray(desktop, demo)
        heading(desktop, demo)
        rice_plots(desktop, demo)
        rank(desktop)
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
    finally:
        (folder / "notes.json").write_text(json.dumps(notes))
        os._exit(0)


QTimer.singleShot(1000, main)
