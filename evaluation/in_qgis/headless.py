"""Runs in QGIS's own Python: `headless.py FUNCTION ARGUMENT...` prints what the function returns."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from qgis import core
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QDateTime

has_widgets = "PHENOSCOUT_TEST_WIDGETS" in os.environ
app = QgsApplication([], has_widgets, os.environ["QGIS_CUSTOM_CONFIG_PATH"] + "/profiles/default")
app.initQgis()
sys.path.insert(0, str(Path(os.environ["QGIS_CUSTOM_CONFIG_PATH"], "profiles/default/python/plugins")))
plugin = __import__("phenoscout_qgis").classFactory(None)
plugin.initProcessing()


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.errors = []
        self.warnings = []

    def reportError(self, error, fatalError=False):
        self.errors.append(error)

    def pushWarning(self, warning):
        self.warnings.append(warning)


def run(algorithm, log=None, **parameters):
    if isinstance(algorithm, str):
        algorithm = app.processingRegistry().createAlgorithmById(f"phenoscout:{algorithm}")
    context = QgsProcessingContext()
    log = log or Log()
    context.setProject(QgsProject.instance())
    context.setInvalidGeometryCheck(core.QgsFeatureRequest.InvalidGeometryCheck.GeometrySkipInvalid)
    results, succeeded = algorithm.run(parameters, context, log)
    return results if succeeded else {"error": " ".join(log.errors)}


def describe():
    """For each algorithm, its options as the registered parameters have them."""
    algorithms = {}
    for algorithm in plugin.provider.algorithms():
        options = []
        for option in algorithm.command.options:
            parameter = algorithm.parameterDefinition(option.name)
            choices = getattr(option, "choices", None)
            default = parameter.defaultValue()
            if choices and isinstance(default, int):
                default = choices[default]
            options.append({
                "name": parameter.name(),
                "flags": option.flags,
                "type": parameter.type(),
                "label": parameter.description(),
                "advanced": bool(parameter.flags() & parameter.Flag.FlagAdvanced),
                "default": default if isinstance(default, (str, int, float)) else None,
                "choices": choices,
                "optional": bool(parameter.flags() & parameter.Flag.FlagOptional),
            })  # fmt: skip
        algorithms[algorithm.name()] = {"help": algorithm.shortHelpString(), "options": options}
    return algorithms


def layers_of_every_kind(folder):
    """Plot ids from a selection, a filter inside a GeoPackage, and a memory layer with awkward features."""
    folder = Path(folder)
    answers = {}
    inside = QgsVectorLayer(f"{folder}/truth.gpkg|layername=plots", "my plots")
    memory = QgsVectorLayer("Polygon?crs=EPSG:4326&field=plot_id:string&field=fid:string", "drawn", "memory")
    to_degrees = core.QgsCoordinateTransform(inside.crs(), memory.crs(), QgsProject.instance())
    for name, plot in zip(("é", "=1+1"), inside.getFeatures()):
        a, b, c, d, _ = (to_degrees.transform(point) for point in plot.geometry().asPolygon()[0])
        feature = core.QgsFeature(memory.fields())
        feature.setGeometry(core.QgsGeometry.fromPolygonXY([[a, c, b, d, a]]))
        feature.setAttributes([name, "same"])
        memory.dataProvider().addFeature(feature)
    filtered = inside.clone()
    filtered.setSubsetString("plot_id = 1")
    QgsProject.instance().addMapLayers([inside, memory, filtered])
    inside.selectByExpression("plot_id = 2")
    selection = core.QgsProcessingFeatureSourceDefinition(inside.id(), True)
    for kind, plots in (("selection", selection), ("filter", filtered), ("memory", memory)):
        result = run(
            "plots", INPUT=f"{folder}/leaves.gpkg", PLOTS=plots, ID="plot_id", OUTPUT="TEMPORARY_OUTPUT"
        )
        answers[kind] = result.get("error") or [
            f["plot_id"] for f in QgsVectorLayer(result["OUTPUT"]).getFeatures()
        ]
    inside.removeSelection()
    answers["nothing selected"] = run(
        "plots", INPUT=f"{folder}/leaves.gpkg", PLOTS=selection, ID="plot_id", OUTPUT="TEMPORARY_OUTPUT"
    )["error"]
    return answers


def rerun_onto_a_loaded_map(field, folder):
    from phenoscout_qgis import core_link

    output = f"{folder}/spray.gpkg"
    options = {"INPUT": f"{field}/leaves.gpkg", "FIELD": f"{field}/truth.gpkg|layername=plots", "CELL": 1}
    options["OUTPUT"] = output
    run("spray", **options, RATE=200)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(output, "Map"))

    def rates():
        return sorted({cell["rate_l_ha"] for cell in layer.getFeatures()} - {0})

    rates()
    command = [core_link.python(), "-m", "phenoscout", "grid", f"--field={output}.absent", "--cell=1"]
    answers = {
        "command line": subprocess.run(
            [*command, "--overwrite", "-o", output],
            env=core_link.environment(),
            capture_output=True,
            text=True,
        ).stderr
    }
    answers["rerun"] = run("spray", **options, RATE=90).get("error") or rates()
    run("spray", **options, RATE=0)
    answers["after a failure"] = rates()
    answers["layers"] = len(QgsProject.instance().mapLayers())
    layer.startEditing()
    answers["while edited"] = run("spray", **options, RATE=50)["error"]
    layer.rollBack()
    return answers


def save_model(path):
    """Leaves, chained into plots and spray."""
    source = core.QgsProcessingModelChildParameterSource
    model = core.QgsProcessingModelAlgorithm("chain")
    for definition in (
        core.QgsProcessingParameterRasterLayer("ortho"),
        core.QgsProcessingParameterRasterLayer("dsm"),
        core.QgsProcessingParameterFeatureSource("plots"),
    ):
        model.addModelParameter(definition, core.QgsProcessingModelParameter(definition.name()))
    given = source.fromModelParameter
    fixed = source.fromStaticValue
    leaves = source.fromChildOutput("leaves", "OUTPUT")
    steps = {
        "leaves": {"INPUT": given("ortho"), "DSM": given("dsm"), "DATE": fixed("2026-07-20")},
        "plots": {"INPUT": leaves, "PLOTS": given("plots"), "ID": fixed("plot_id")},
        "spray": {"INPUT": leaves, "FIELD": given("plots"), "CELL": fixed(1), "RATE": fixed(200)},
    }
    for name, inputs in steps.items():
        step = core.QgsProcessingModelChildAlgorithm(f"phenoscout:{name}")
        step.setChildId(name)
        for parameter, value in inputs.items():
            step.addParameterSources(parameter, [value])
        if name != "leaves":
            output = core.QgsProcessingModelOutput("result")
            output.setChildId(name)
            output.setChildOutputName("OUTPUT")
            step.setModelOutputs({"result": output})
        model.addChildAlgorithm(step)
    model.updateDestinationParameters()
    model.toFile(path)
    return {
        d.name().replace("_", ":").split(":")[0]: d.name() for d in model.destinationParameterDefinitions()
    }


def cancel(folder):
    """Cancel a long job once it reports progress."""
    log = Log()
    asked = []

    def stop_when_busy():
        while log.progress() == 0:
            time.sleep(0.05)
        asked.append(time.monotonic())
        log.cancel()

    threading.Thread(target=stop_when_busy, daemon=True).start()
    result = run("simulate", log, WIDTH=30, LENGTH=30, OUTPUT=folder)
    seconds = time.monotonic() - asked[0]
    commands = subprocess.check_output(["ps", "-ww", "-eo", "args"], text=True).splitlines()
    return {
        **result,
        "seconds": seconds,
        "left": [c for c in commands if "-m phenoscout" in c and folder in c],
    }


def styles(*paths):
    answers = {}
    for path in paths:
        layer = QgsVectorLayer(path)
        renderer = layer.renderer().clone()
        context = core.QgsRenderContext()
        renderer.startRender(context, layer.fields())
        drawn = []
        for feature in layer.getFeatures():
            context.expressionContext().setFeature(feature)
            drawn.append(len(renderer.symbolsForFeature(feature, context)))
        renderer.stopRender(context)
        answers[Path(path).stem] = {"symbols": sorted(set(drawn)), "aliases": layer.attributeAliases()}
    return answers


def shown_by(path, *days):
    """How many features the time controller shows during each day."""
    layer = QgsVectorLayer(path)
    counts = []
    # The constructor resets the time settings of the style. The desktop loads it afterwards, like this.
    layer.loadDefaultStyle()
    for day in days:
        start = QDateTime.fromString(day, "yyyy-MM-dd")
        span = core.QgsDateTimeRange(start, start.addDays(1), True, False)
        text = layer.temporalProperties().createFilterString(core.QgsVectorLayerTemporalContext(), span)
        counts.append(
            len(list(layer.getFeatures(core.QgsFeatureRequest().setFilterExpression(text or "TRUE"))))
        )
    return counts


def diagnostics_behind_a_proxy():
    """Only reads the settings: nothing connects to the proxy."""
    from phenoscout_qgis import core_link, installer

    settings = core.QgsSettings()
    values = {
        "Enabled": True,
        "Type": "HttpProxy",
        "Host": "localhost",
        "Port": 3128,
        "User": "me",
        "Password": "p@ss",
    }
    for name, value in values.items():
        settings.setValue(f"proxy/proxy{name}", value)
    core.QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    answer = [core_link.environment()["HTTPS_PROXY"], installer.diagnostics()]
    settings.remove("proxy")
    settings.sync()
    return answer


def judge_leaves(path):
    """The seconds that each verdict takes, until the next leaf is drawn."""
    from phenoscout_qgis.review_panel import ReviewPanel

    panel = ReviewPanel(print, lambda: None)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(f"{path}|layername=review"))
    panel.resize(500, 700)
    seconds = []
    for _ in range(len(layer) - 1):
        started = time.monotonic()
        panel.buttons["Healthy (H)"].click()
        panel.grab()
        seconds.append(time.monotonic() - started)
    assert panel.place.text().startswith(f"Leaf {len(layer)} of")
    return seconds


print("ANSWER", json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
# QGIS often crashes while Python tears its objects down.
os._exit(0)
