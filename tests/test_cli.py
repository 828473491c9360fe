import inspect
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from affine import Affine
from typer.testing import CliRunner

import phenoscout
from phenoscout import interface
from phenoscout.cli import reporting
from phenoscout.cli.app import app
from phenoscout.cli.commands import build_command
from phenoscout.cli.leaf_summaries import describe_leaves
from phenoscout.models.card import starter_path
from tests import garden
from tests.garden import write

RGB = garden.photograph()
HEIGHTS = np.ones((1, *garden.SHAPE), np.float32)
JOBS = {
    "demo": phenoscout.run_demo,
    "inspect": phenoscout.inspect_raster,
    "leaves": phenoscout.measure_leaves,
    "plan": phenoscout.plan_flight,
    "farm": phenoscout.keep_farm,
    "photos": phenoscout.measure_photos,
    "review": phenoscout.review_leaves,
    "train_review": phenoscout.train_on_review,
    "grid": phenoscout.lay_out_grid,
    "plots": phenoscout.summarise_plots,
    "canopy": phenoscout.measure_canopy,
    "season": phenoscout.follow_season,
    "rank": phenoscout.rank_varieties,
    "spray": phenoscout.prescribe_spray,
    "deliver": phenoscout.deliver_map,
    "simulate": phenoscout.simulate_field,
    "heading": phenoscout.estimate_heading,
    "explain": phenoscout.explain_picture,
    "sort": phenoscout.sort_windows,
    "draft": phenoscout.draft_labels,
    "export": phenoscout.export_labels,
    "train_leaves": phenoscout.train_leaves,
    "train_pixels": phenoscout.train_pixels,
    "evaluate_leaves": phenoscout.evaluate_leaves,
    "evaluate_pixels": phenoscout.evaluate_pixels,
    "train_flowers": phenoscout.train_flowers,
    "evaluate_flowers": phenoscout.evaluate_flowers,
}
COMMANDS = {name.replace(" ", "_"): build_command(name) for name in interface.COMMANDS}


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    whole = write(folder / "ok.tif").read_bytes()
    (folder / "truncated.tif").write_bytes(whole[: len(whole) // 2])
    (folder / "text.tif").write_text("<html>Not found</html>")
    write(folder / "no_crs.tif", RGB, crs=None)
    write(folder / "no_place.tif", RGB, crs=None, transform=None)
    write(folder / "wrong_crs.tif", RGB, crs="EPSG:4326")
    write(folder / "five.tif", np.concatenate([RGB, RGB[:2]]), photometric="rgb")
    write(folder / "empty.tif", 0 * RGB, nodata=0)
    write(folder / "coarse.tif", RGB, transform=garden.TRANSFORM @ Affine.scale(8))
    write(folder / "far_dsm.tif", HEIGHTS, transform=Affine.translation(500, 0) @ garden.TRANSFORM)
    write(
        folder / "feet_dsm.tif",
        HEIGHTS,
        crs=(feet := "+proj=utm +zone=32 +units=ft"),
        transform=garden.covering(feet),
    )
    return folder


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.tif"], "no file absent.tif"),
        (["truncated.tif"], "truncated.tif is not a raster, or is damaged or cut short"),
        (["text.tif"], "text.tif is not a raster"),
        (["no_crs.tif"], "--crs"),
        (["wrong_crs.tif"], "--crs"),
        (["no_place.tif"], "--pixel-size"),
        (["five.tif"], "give it a preset: metashape (blue,green,red,rededge,nir)"),
        (["five.tif", "--bands", "red,green,blue"], "names 3 bands, but five.tif has 5"),
        (["five.tif", "--bands", "red,red,green,blue,nir"], "Two bands are called red"),
        (["ok.tif", "--bands", "red,green,purple"], "'purple'"),
        (["far_dsm.tif"], "no colour mosaic"),
        (["ok.tif", "ok.tif"], "one file for each band"),
        (["empty.tif"], "is empty"),
        (["coarse.tif"], "too coarse"),
        (["ok.tif", "--dsm", "far_dsm.tif"], "lies somewhere else"),
        (["ok.tif", "--dsm", "ok.tif"], "is a picture"),
        (["ok.tif", "--dsm", "feet_dsm.tif"], "--dsm-unit"),
        (["ok.tif", "--area", "text.tif"], "not a vector layer"),
        (["ok.tif", "--date", "03/04/2026"], "YYYY-MM-DD"),
        (["ok.tif", "--confidence", "50"], "between 0.01 and 1"),
        (["ok.tif", "--resolution", "0.0025"], "between 0.25 and 8"),
        (["ok.tif", "--resolution", "nan"], "between 0.25 and 8"),
        (["ok.tif", "--crs", "UTM"], "not a known CRS"),
        (["ok.tif", "--leaf-model", "text.tif"], "not a Phenoscout model"),
        (["ok.tif", "--leaf-model", starter_path("pixels")], "is a model for pixels"),
        (["ok.tif", "--preview", "p.jpg"], "must end in .png"),
    ],
)
def test_a_mistake_gets_one_message_and_the_earlier_output_survives(
    mistakes, tmp_path, monkeypatch, arguments, words
):
    monkeypatch.chdir(mistakes)
    output = tmp_path / "leaves.gpkg"
    output.write_text("earlier")
    result = run("leaves", *arguments, "-o", output, "--overwrite")
    (message,) = result.stderr.splitlines()
    assert words in message
    assert (result.exit_code, result.stdout, output.read_text()) == (1, "", "earlier")
    assert list(tmp_path.iterdir()) == [output]


def test_each_command_has_the_options_and_defaults_of_its_function():
    assert COMMANDS.keys() == JOBS.keys()
    for name, job in JOBS.items():
        options = {
            option.name: inspect.Parameter.empty if option.required else option.default
            for option in COMMANDS[name].params
            if option.name != "as_json"
        }
        parameters = inspect.signature(job).parameters
        assert options == {key: value.default for key, value in parameters.items() if key != "progress"}


def test_help_and_import_do_not_load_torch():
    arguments = [sys.executable, "-X", "importtime", "-m", "phenoscout", "leaves", "--help"]
    result = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "rasterio" in imported
    assert "torch" not in imported


def test_the_version_loads_no_library_of_a_job():
    arguments = [sys.executable, "-X", "importtime", "-m", "phenoscout", "--version"]
    result = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True)
    assert result.stdout == f"phenoscout {phenoscout.__version__}\n"
    assert "numpy" not in result.stderr


@pytest.mark.parametrize("command", ["", "train", *interface.COMMANDS])
def test_help_shows_no_python_types(command):
    result = run(*command.split(), "--help")
    assert (result.exit_code, re.findall(r"<\w.*>|`", result.stdout)) == (0, [])


def test_one_small_leaf_is_summed_up_as_such():
    summary = phenoscout.LeafSummary("l.gpkg", 2.5, [], 1, leaf_area_m2=0.0031, lesion_resolution_mm=2.5)
    assert "Wrote 1 leaf to" in describe_leaves(summary)
    assert "31.0 cm²" in describe_leaves(summary)


def test_json_lines_carry_progress_warnings_and_the_result(tmp_path, ortho):
    result = run("leaves", ortho, "-o", tmp_path / "l.gpkg", "--json", "--resolution", 4, "--confidence", 1)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [event["event"] for event in events] == ["warning", "progress", "progress", "warning", "result"]
    assert events[2] == {
        "event": "progress",
        "stage": "Measuring leaves",
        "done": 1,
        "total": 1,
        "seconds_left": 0,
    }
    assert events[-1]["surveyed_m2"] == pytest.approx(0.48, rel=0.01)


def test_json_lines_carry_an_error(tmp_path):
    result = run("inspect", tmp_path / "absent.tif", "--json")
    assert (result.exit_code, json.loads(result.stdout)["event"]) == (1, "error")


def test_inspect_lists_every_reason(tmp_path):
    result = run("inspect", write(tmp_path / "o.tif", np.concatenate([RGB, RGB]), crs=None))
    assert all(words in result.stdout for words in ("doesn't suit", "--crs", "--bands", "320 by 240"))


def test_the_demo_names_its_stages_where_it_cannot_draw_a_bar(demo):
    stages = demo[1].stderr.splitlines()
    assert {f"Part {number} of 6: Measuring leaves" for number in (1, 2, 3)} <= set(stages)
    assert stages[-1].startswith("Part 6 of 6")


def test_the_bar_shows_a_stage_that_comes_again(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with reporting._progress_bar(names_stages=False) as report:
        for stage in ("Measuring", "Counting", "Measuring"):
            capsys.readouterr()
            report(phenoscout.Progress(stage, 1, 7))
    assert "Measuring" in capsys.readouterr().err
