"""The built plugin, in real QGIS."""

import json
import os
import shutil
import sys
import typing
from pathlib import Path

import pytest
import rasterio

import phenoscout
from evaluation.qgis_installs import PREFIXES, Qgis, program
from evaluation.trials import trial
from phenoscout.vector.reading import read_rows
from tests import farm, garden, trials
from tests.test_cli import COMMANDS, JOBS

DAY = "2026-07-20"
NOT_IN_DIALOGS = {"--json", "--overwrite", "--dry-run"}
CHAINS = ("incidence_map", "mosaic_to_spray", "photos_to_spray", "add_counts", "scouts_round")


@pytest.fixture(scope="module", params=PREFIXES)
def prefix(request):
    if not program(PREFIXES[request.param]):
        reason = f"There is no QGIS in {PREFIXES[request.param]}; .ci/run shows how to install it."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return PREFIXES[request.param]


def once(name):
    """Run a long test in one QGIS only. The desktop's test, and the short ones, run in both."""
    return pytest.mark.parametrize("prefix", [name], indirect=True, scope="module")


@pytest.fixture(scope="module")
def qgis(prefix, plugin_zip, tmp_path_factory):
    return Qgis(prefix, tmp_path_factory.mktemp("qgis")).install(plugin_zip)


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """A flight in a folder with an awkward name, and what the core makes of it without QGIS."""
    folder = tmp_path_factory.mktemp("field") / "-Rüben 甜菜"
    flight = phenoscout.simulate_field(folder, width_m=2, length_m=1, focus_radius_m=0.3)
    leaves = phenoscout.measure_leaves(flight.ortho, folder / "leaves.gpkg", dsm=flight.dsm, date=DAY).output
    phenoscout.summarise_plots(
        leaves, folder / "plots.gpkg", plots=flight.truth, plots_layer="plots", id_field="plot_id"
    )
    phenoscout.prescribe_spray(
        leaves, folder / "spray.gpkg", field=flight.truth, field_layer="plots", cell_m=1, rate_l_ha=200
    )
    return folder


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_same(path, wanted, layer):
    rows = list(read_rows(path, layer))
    assert rows
    assert rows == list(read_rows(wanted, layer))


def run_the_chain(qgis, field, folder, environment=None):
    plots = f"{field}/truth.gpkg|layername=plots"
    leaves = folder / "leaves.gpkg"
    for name, layer, parameters in (
        ("leaves", "leaves", {"INPUT": field / "ortho.tif", "DSM": field / "dsm.tif", "DATE": DAY}),
        ("plots", "plots", {"INPUT": leaves, "PLOTS": plots, "ID": "plot_id"}),
        ("spray", "prescription", {"INPUT": leaves, "FIELD": plots, "CELL": 1, "RATE": 200}),
    ):
        succeeded(
            qgis.process(f"phenoscout:{name}", environment, **parameters, OUTPUT=folder / f"{name}.gpkg")
        )
        assert_same(folder / f"{name}.gpkg", field / f"{name}.gpkg", layer)


def run_the_model(qgis, field, folder, environment=None):
    names = qgis.script("save_model", folder / "chain.model3")
    outputs = {name: folder / f"model-{step}.gpkg" for step, name in names.items()}
    inputs = {
        "ortho": field / "ortho.tif",
        "dsm": field / "dsm.tif",
        "plots": f"{field}/truth.gpkg|layername=plots",
    }
    succeeded(qgis.process(folder / "chain.model3", environment, **inputs, **outputs))
    assert_same(folder / "model-plots.gpkg", field / "plots.gpkg", "plots")
    assert_same(folder / "model-spray.gpkg", field / "spray.gpkg", "prescription")


def choices_of(hint):
    literals = [part for part in (hint, *typing.get_args(hint)) if typing.get_origin(part) is typing.Literal]
    return typing.get_args(literals[0]) if literals else ()


def test_the_provider_has_every_command_flag_choice_and_default(qgis):
    algorithms = qgis.script("describe")
    assert algorithms.keys() == {*COMMANDS, *CHAINS, "setup"}
    assert [
        one["label"] for own in algorithms.values() for one in own["options"] if "--" in one["label"]
    ] == []
    for name, command in COMMANDS.items():
        options = algorithms[name]["options"]
        hints = typing.get_type_hints(JOBS[name])
        flags = {next((o for o in p.opts if o.startswith("--")), ""): p for p in command.params}
        # `grid --crs` goes with typed corners, which are a layer here.
        wanted = flags.keys() - NOT_IN_DIALOGS - ({"--crs"} if name == "grid" else set())
        # QGIS asks before it replaces a file, but not before it writes into a folder.
        # Charts are replaced along with the result that they show.
        if any(o["type"] == "folderDestination" and o["name"] != "CHARTS" for o in options):
            wanted.add("--overwrite")
        assert {flag for option in options for flag in option["flags"]} == wanted, name
        assert algorithms[name]["help"]
        for option in (option for option in options if option["flags"][0]):
            theirs = flags[option["flags"][0]]
            assert option["default"] == (None if theirs.required else theirs.default), (name, option)
            # A column that can be picked from a list or typed is required in neither place.
            has_two_places = [other["flags"] for other in options].count(option["flags"]) > 1
            optional = (has_two_places or not theirs.required) and theirs.default is None
            # A required layer's picker may be empty, or it would open on any layer. The run checks it.
            optional |= option["type"] == "source"
            # Processing names a temporary OUTPUT itself, where the command line may derive a name.
            has_own_name = name in ("explain", "heading") and option["name"] == "OUTPUT"
            assert option["optional"] == optional or has_own_name, (name, option)
            assert tuple(option["choices"] or ()) == choices_of(hints[theirs.name]), (name, option)


def test_qgis_process_gives_what_the_core_gives(qgis, field, tmp_path):
    run_the_chain(qgis, field, tmp_path)


def test_a_model_chains_the_outputs(qgis, field, tmp_path):
    run_the_model(qgis, field, tmp_path)


def test_the_one_dialog_scouts_the_cells_that_it_sprays(qgis, field, tmp_path):
    truth = field / "truth.gpkg"
    leaves = tmp_path / "leaves.gpkg"
    spray = tmp_path / "spray.gpkg"
    inputs = {"INPUT": field / "ortho.tif", "FIELD": f"{truth}|layername=plots", "DATE": DAY}
    succeeded(
        qgis.process(
            "phenoscout:mosaic_to_spray", **inputs, CELL=1, RATE=200, SAMPLE=10, LEAVES=leaves, OUTPUT=spray
        )
    )
    scouted = phenoscout.measure_leaves(
        field / "ortho.tif",
        tmp_path / "s.gpkg",
        area=truth,
        area_layer="plots",
        sample=10,
        cell_m=1,
        date=DAY,
    ).output
    assert_same(leaves, scouted, "leaves")
    assert len(list(read_rows(spray, "prescription"))) == 2


@pytest.mark.slow
@once("conda")
def test_the_trial_algorithms_run_with_picked_bands(qgis, field, tmp_path):
    with rasterio.open(field / "ortho.tif") as ortho:
        garden.write(tmp_path / "o.tif", ortho.read([5, 3, 4, 1, 2]), transform=ortho.transform)
    boundary = f"{field}/truth.gpkg|layername=plots"
    succeeded(qgis.process("phenoscout:grid", FIELD=boundary, CELL=1, OUTPUT=tmp_path / "grid.gpkg"))
    assert "doesn't suit" in succeeded(qgis.process("phenoscout:inspect", INPUT=tmp_path / "o.tif"))
    shared = {"PLOTS": tmp_path / "grid.gpkg", "ID": "plot_id"}
    bands = {"RED": 2, "GREEN": 5, "BLUE": 4, "NIR": 1}
    dates = [tmp_path / "a.gpkg", tmp_path / "b.gpkg"]
    succeeded(
        qgis.process(
            "phenoscout:canopy", INPUT=tmp_path / "o.tif", DATE=DAY, OUTPUT=dates[0], **shared, **bands
        )
    )
    succeeded(
        qgis.process(
            "phenoscout:canopy", INPUT=field / "ortho.tif", DATE="2026-07-30", OUTPUT=dates[1], **shared
        )
    )
    picked, named = (farm.column(path, "canopy", "ndvi") for path in dates)
    assert picked == pytest.approx(named)
    succeeded(
        qgis.process(
            "phenoscout:season",
            INPUT=dates,
            TRAIT="ndvi",
            OUTPUT=tmp_path / "s.gpkg",
            REPORT=tmp_path / "r.html",
        )
    )
    assert farm.column(tmp_path / "s.gpkg", "season", "audpc") == pytest.approx([10 * ndvi for ndvi in named])
    assert "2 plots on 2 dates" in (tmp_path / "r.html").read_text(encoding="utf-8")
    trial().to_csv(tmp_path / "trial.csv", index=False)
    files = {"OUTPUT": tmp_path / "ranking.gpkg", "CHARTS": tmp_path / "charts"}
    log = succeeded(
        qgis.process("phenoscout:rank", INPUT=tmp_path / "trial.csv", TRAIT="yield", BEST=0, **files)
    )
    assert ("Heritability" in log, (tmp_path / "charts/field.pdf").exists()) == (True, True)
    wanted = phenoscout.rank_varieties(trial(), tmp_path / "wanted.gpkg", trait="yield", best="high")
    assert farm.column(files["OUTPUT"], "ranking", "variety") == [row["variety"] for row in wanted.ranking]
    sites = [tmp_path / f"{name}.gpkg" for name in ("north", "south")]
    for seed, path in enumerate(sites):
        plots = trial(seed=seed)
        trials.as_layer(plots.assign(height=2 * plots["yield"], row=plots["row"] + 20 * seed)).to_file(path)
    inputs = {"INPUT": sites[0], "SITES": sites[1], "TRAIT": "yield;height", "BEST": 0}
    succeeded(qgis.process("phenoscout:rank", **inputs, OUTPUT=tmp_path / "both.gpkg"))
    rows = zip(
        *(farm.column(tmp_path / "both.gpkg", "by_site", name) for name in ("trait", "site")), strict=True
    )
    assert set(rows) == {(trait, site) for trait in ("yield", "height") for site in ("north", "south")}


@pytest.mark.slow
@once("debian")
def test_the_rice_algorithms(qgis, demo, tmp_path):
    folder = demo[0]
    output = tmp_path / "h.gpkg"
    model = tmp_path / "m.safetensors"
    cameras = {"CAMERAS": f"{folder}/heading.gpkg|layername=heading", "ID": "camera"}
    succeeded(
        qgis.process(
            "phenoscout:heading", INPUT=folder / "cameras", EACH_SUBFOLDER="true", **cameras, OUTPUT=output
        )
    )
    dates = [
        sorted(farm.column(path, "heading", "heading_date")) for path in (output, folder / "heading.gpkg")
    ]
    assert dates[0] == dates[1]
    assert qgis.script("styles", output)["h"]["symbols"] == [1]
    assert qgis.script("shown_by", output, "2026-08-19", "2026-08-22", "2026-09-30") == [0, 2, 3]
    (observed := tmp_path / "o.csv").write_text("camera,heading_date\nearly,2026-08-21")
    assert "bias -1.0" in succeeded(
        qgis.process("phenoscout:evaluate_flowers", HEADING=output, OBSERVED=observed)
    )
    options = {"INPUT": folder / "cameras/early", "OBSERVED": observed, "EPOCHS": 1, "WINDOW": 500}
    succeeded(qgis.process("phenoscout:train_flowers", **options, OUTPUT=model))
    picture = folder / "cameras/early/202608201100.jpg"
    assert "of 2" in succeeded(
        qgis.process("phenoscout:explain", INPUT=picture, MODEL=model, OUTPUT=tmp_path / "e.png")
    )


def test_selections_filters_and_memory_layers(qgis, field):
    answers = qgis.script("layers_of_every_kind", field)
    assert "my plots holds no polygons" in answers.pop("nothing selected")
    assert answers == {"selection": [2], "filter": [1], "memory": ["é", "=1+1"]}


def test_a_failure_shows_the_cores_message_and_the_field_to_change(qgis, field, tmp_path):
    result = qgis.process("phenoscout:deliver", INPUT=field / "spray.gpkg", TERMINAL=0, TO=tmp_path)
    assert result.returncode
    assert "is not what a scout would count" in result.stderr
    assert "'Write sprayer files without ground counts'" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_rerun_replaces_and_reloads_a_loaded_map_but_the_command_line_is_refused(qgis, field, tmp_path):
    answers = qgis.script("rerun_onto_a_loaded_map", field, tmp_path)
    assert "open in another program" in answers.pop("command line")
    assert "is being edited" in answers.pop("while edited")
    assert answers == {"rerun": [90], "after a failure": [90], "layers": 1}


def test_a_sticks_tasks_stay_and_its_files_are_replaced_only_on_request(qgis, field, tmp_path):
    (task := tmp_path / "TASKDATA/TASKDATA.XML").parent.mkdir()
    task.write_text('<ISO11783_TaskData><TSK A="TSK1" B="Lime" G="1"/></ISO11783_TaskData>')
    options = {"INPUT": field / "spray.gpkg", "TERMINAL": 0, "UNCALIBRATED": "true", "TO": tmp_path}
    succeeded(qgis.process("phenoscout:deliver", **options))
    assert "'Replace files of the same names" in qgis.process("phenoscout:deliver", **options).stderr
    succeeded(qgis.process("phenoscout:deliver", **options, OVERWRITE="true"))
    assert (task.read_text().count("<TSK"), "Lime" in task.read_text()) == (2, True)
    (tmp_path / "ortho.tif").write_text("a real flight")
    assert "ortho.tif exists" in qgis.process("phenoscout:simulate", OUTPUT=tmp_path).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"RATE": 200}, "Give 'Day of the flight'"),
        ({"RATE": 200, "DATE": DAY, "FIELD": ""}, "Choose a layer as 'Field boundary'"),
        ({"RATE": 0, "DATE": DAY}, "'Rate of tank mix (l/ha)' must be"),
    ],
)
def test_a_mistake_is_refused_before_the_leaves_are_measured(qgis, field, tmp_path, options, words):
    inputs = {"INPUT": field / "ortho.tif", "FIELD": f"{field}/truth.gpkg|layername=plots", "CELL": 1}
    outputs = {"LEAVES": tmp_path / "l.gpkg", "OUTPUT": tmp_path / "s.gpkg"}
    result = qgis.process("phenoscout:mosaic_to_spray", **inputs | options, **outputs)
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_cancel_leaves_no_process_and_no_file(qgis, tmp_path):
    answer = qgis.script("cancel", tmp_path)
    assert ("Cancelled" in answer["error"], answer["left"], list(tmp_path.iterdir())) == (True, [], [])


def test_results_carry_a_style_for_every_feature_and_aliases(qgis, field):
    answers = qgis.script("styles", *(field / f"{name}.gpkg" for name in ("leaves", "plots", "spray")))
    assert [layer["symbols"] for layer in answers.values()] == [[1]] * 3
    assert answers["leaves"]["aliases"]["area_cm2"] == "Leaf area (cm²)"
    assert {name for layer in answers.values() for name, alias in layer["aliases"].items() if not alias} == {
        "fid"
    }


def test_without_a_working_core_the_plugin_says_what_to_do(qgis, field):
    def message(python):
        return qgis.process(
            "phenoscout:inspect", {"PHENOSCOUT_PYTHON": python}, INPUT=field / "ortho.tif"
        ).stderr

    assert "not set up yet. Choose Plugins > Phenoscout > Set up" in message("")
    assert "There is no Python at" in message("absent")
    assert "has no Phenoscout" in message(qgis.prefix / "bin/python3")
    home = qgis.profile / "phenoscout"
    (home / "environment/bin").mkdir(parents=True)
    (home / "environment/bin/python").symlink_to(sys.executable)
    (home / "installed.txt").write_text("the hash of another core")
    assert "its core is still the old one" in message("")
    shutil.rmtree(home)


def test_the_proxy_is_passed_on_and_its_password_is_not_reported(qgis):
    proxy, diagnostics = qgis.script("diagnostics_behind_a_proxy")
    assert proxy == "http://me:p%40ss@localhost:3128"
    assert "Proxy: http://***@localhost:3128" in diagnostics


def incidence_by_cell(demo, folder):
    phenoscout.summarise_plots(demo / "leaves.gpkg", folder / "cells.gpkg", cell_m=1, min_leaves=1)
    return farm.column(folder / "cells.gpkg", "plots", "di_pct")


@pytest.mark.slow
@once("debian")
def test_a_week_of_the_farm_takes_twelve_clicks(prefix, plugin_zip, demo, tmp_path):
    """`benchmarks.farm --qgis` does the same in the newer QGIS."""
    (folder := Path(os.environ.get("PHENOSCOUT_SCREENSHOTS", tmp_path), "farm")).mkdir(exist_ok=True)
    (week := folder / "week").mkdir()
    adviser = demo[0] / "adviser"
    shutil.copytree(adviser / "card", week / "card", ignore=shutil.ignore_patterns("*[13579].JPG"))
    shutil.copy(adviser / "counts-2026-07-28.csv", week / "counts.csv")
    phenoscout.keep_farm(week / "farm.gpkg", fields=adviser / "fields.gpkg", rate_l_ha=200)
    setting = {
        "PHENOSCOUT_PYTHON": "",
        "PHENOSCOUT_TEST_PYTHON": sys.executable,
        "PHENOSCOUT_TEST_DEMO": demo[0],
    }
    notes = (
        Qgis(prefix, tmp_path).install(plugin_zip).desktop(folder, **setting, PHENOSCOUT_TEST_ONLY_THE_WEEK=1)
    )
    assert notes["errors"] == []
    due = sorted(notes["week"].pop("ticked"))
    assert (due, len(list(week.glob("usb/*.json")))) == (["Church", "Mill"], 2)
    top = notes["week"]["list"][0].split()[0]
    assert sorted(notes["week"].pop("list")[:2]) == ["Church Spray", "Mill Spray"]
    assert {"Church Wait", "Mill Wait"} < set(notes["week"].pop("after"))
    assert notes["week"] == {"opened": [f"Photos: {top}", f"Spray map: {top}"], "clicks": 12, "stick": True}


@pytest.mark.slow
def test_the_desktop_from_set_up_to_the_panel(prefix, plugin_zip, demo, tmp_path):
    (folder := Path(os.environ.get("PHENOSCOUT_SCREENSHOTS", tmp_path), prefix.name)).mkdir(exist_ok=True)
    trials.as_layer(trial()).to_file(folder / "trial.gpkg")
    trains = prefix == PREFIXES["conda"]  # That is long, and the core's work, so one QGIS does it.
    notes = (
        Qgis(prefix, tmp_path)
        .install(plugin_zip)
        .desktop(
            folder,
            PHENOSCOUT_PYTHON="",
            PHENOSCOUT_TEST_PYTHON=sys.executable,
            PHENOSCOUT_TEST_DEMO=demo[0],
            PHENOSCOUT_TEST_NO_TRAINING="" if trains else "1",
        )
    )
    assert notes["errors"] == []
    assert notes["incidence"].pop("cells") == pytest.approx(incidence_by_cell(demo[0], tmp_path))
    assert notes["incidence"] == {
        "clicks": 4,
        "bands": [3, 2, 1],
        "far out": ["Incidence map", "DSM", "Mosaic"],
        "caveats": 1,
        "dicts": 0,
    }
    assert notes["counts"] == {
        "shown": ["CALIBRATE", "INPUT", "OUTPUT"],
        "counted": [12],
        "maps": notes["names"][2:],
    }
    assert notes["field at first"] == ["Field", None]
    assert notes["simulated"] == [["Mosaic", 3]]
    assert (notes["notice"], notes["set-up"]) == (["Phenoscout is not set up yet."], "Phenoscout is ready.")
    assert "Self-check:" in notes["diagnostics"]
    assert notes["legend"][1:3] == ["Spray, disease (uncalibrated)", "Spray, in doubt"]
    assert (notes["rules met"], notes["alias"]) == ([1], "Tank mix (l/ha)")
    cells = [values for _, values in read_rows(demo[0] / "spray.gpkg", "prescription")]
    assert notes["sprayed_m2"] == pytest.approx(sum(cell["area_m2"] for cell in cells if cell["rate_l_ha"]))
    assert notes["over_45_m2"] < notes["sprayed_m2"]
    assert f"Sprayed: {notes['sprayed_m2']:.1f} m²" in notes["at 5"]
    assert notes["at 5"].startswith(phenoscout.read_record(demo[0] / "spray.gpkg")["verdict_line"])
    assert [text == notes["at 5"] for text in notes["edited"]] == [False, True]
    assert f"Sprayed: {notes['over_45_m2']:.1f} m²" in notes["at 45"]
    assert notes["days given at first"] == []
    shared = ["FIELD", "CELL", "RATE", "EXCLUDE", "EXCLUDE_BUFFER", "OUTPUT", "INPUT", "LEAVES"]
    assert (set(notes["shown at first"]), set(notes["shown for photos"])) == (
        {*shared, "DATE"},
        {*shared, "HEIGHT"},
    )
    assert ("good enough to show young spots" in notes["tried"], notes["tried layers"]) == (
        True,
        ["Leaves (a try)", "Lesions (a try)"],
    )
    assert notes["names"] == [f"{title}: Field 2026-07-28" for title in ("Leaves", "Lesions", "Spray map")]
    assert (notes["tabs"], notes["kept in"]) == (["Threshold", "Review"], str(folder))
    verdicts = farm.column(folder / "review.gpkg", "review", "verdict")
    assert ([verdict[0] for verdict in verdicts], notes["review"]["pictures"] > 35) == (
        notes["review"]["keys"],
        True,
    )
    assert (
        "Misses, of diseased leaves" in notes["review"]["result"],
        notes["corrected"].count("Corrected by a review of 40") == 1,
    ) == (True, True)
    delivered = json.loads(next((folder / "usb").glob("*.json")).read_bytes())
    assert (delivered["terminal"], delivered["map"]["threshold"]) == ("deere", "30 % incidence")
    assert any("Corrected by a review" in note for note in delivered["map"]["limits"])
    assert (notes["carried over"], notes["cell carried over"]) == ([1, "=1+1"], 0.75)
    assert notes["form"] == [True, 12, False, True]
    assert (notes["photo"], notes["photos on top"], notes["help"]) == ([True, True], True, "QGIS")
    assert notes["classes"] == ["Soil", "Healthy", "Diseased", "Other"]
    assert notes["rerun"] == {"layers": 1, "thresholds": [45], "panel": "45 % incidence", "previews": 0}
    severities = farm.column(demo[0] / "season.gpkg", "observations", "ds_cover_pct")
    assert notes["curves"] == {"3": severities[6:9], "4": severities[9:]}
    assert notes["heading"] == {
        "early, 20 Aug": [20, 100],
        "middle, 22 Aug": [20, 100],
        "late, 25 Aug": [20, 100],
    }
    assert notes["regions"] == {"2": [20, True], "3": [20, True]}
    assert notes["region curves"] == ["north: 2, 20 Aug", "north: 3, 20 Aug"]
    assert (notes["windows tab"], notes["to train on"]) == ("Review", "rice-windows")
    verdicts = farm.column(folder / "rice-windows/windows.gpkg", "windows", "verdict")
    assert verdicts == ["flower", "other", "unsure", "flower"]
    assert notes["ranked"] == [["Ranking: yield", 12], ["Residuals: yield", 36], ["Trial", 36]]
    assert notes["clicked"] == ["Leaves added: 1.", 0, True]
    assert notes["drawn"] == ["leaf", "accepted"]
    assert "areas 2 of 2" in notes["accepted"]
    assert {values["status"] for _, values in read_rows(folder / "labels.gpkg", "leaves")} == {"accepted"}
    if trains:
        assert "for 3 steps" in notes["trained"]
        assert phenoscout.read_record(folder / "mine.gpkg")["models"]["leaves"]["name"] == "mine"
    assert len(list(read_rows(folder / "mine.gpkg", "leaves"))) > 10
    assert notes["timed"] == [True, True]
    assert (notes["previews"], notes["after clearing"], notes["reloaded"]) == ([1, 0], [{}, False], True)


@pytest.mark.slow
@once("conda")
def test_a_full_set_up_after_a_failed_one(prefix, plugin_zip, field, tmp_path, downloads):
    qgis = Qgis(prefix, tmp_path / "Anna Müller").install(plugin_zip)
    alone = {"PHENOSCOUT_PYTHON": ""}
    (empty := tmp_path / "empty-index").mkdir()
    settings = {"INTERPRETER": Path(sys.executable).resolve(), "TORCH_INDEX": empty.as_uri()}
    failed = qgis.process("phenoscout:setup", alone, INDEX=empty.as_uri(), **settings)
    assert "failed. The index has no ready-made build" in failed.stderr
    assert "not set up yet" in qgis.process("phenoscout:inspect", alone, INPUT=field / "ortho.tif").stderr
    log = succeeded(qgis.process("phenoscout:setup", alone, **settings))
    assert "PyTorch False" in log
    assert "Self-check:" in log
    run_the_chain(qgis, field, tmp_path, alone)

    leaves = {"INPUT": field / "ortho.tif", "OUTPUT": tmp_path / "more.gpkg"}
    failed = qgis.process("phenoscout:leaves", alone, ENGINE=2, **leaves)
    assert "Installing PyTorch (about 0.9 GB) failed. The index has no" in failed.stderr
    added = qgis.process("phenoscout:leaves", alone, SCHEDULER="unknown://", **leaves)
    assert "Installing Dask" in added.stdout
    assert "No Dask scheduler answers" in added.stderr
    shutil.rmtree(qgis.profile / "phenoscout")
