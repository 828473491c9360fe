"""What differs between operating systems: paths, processes and open files.

`.ci/wine` also runs these in Windows Python, in the light set-up.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import phenoscout
from phenoscout.errors import OutputError
from phenoscout.outputs import staged
from phenoscout.vector.reading import read_rows
from plugin import child
from plugin.spare import Spare
from tests import garden

TILE_PX = 288
ON_WINDOWS = os.name == "nt"


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    field = phenoscout.simulate_field(
        tmp_path_factory.mktemp("os") / "-Rüben 甜菜 #1", width_m=3, length_m=1.5
    )
    alone = field.ortho.with_name("alone.gpkg")
    phenoscout.measure_leaves(field.ortho, alone, dsm=field.dsm, tile_px=TILE_PX, workers=1)
    rows = list(read_rows(alone, "leaves"))
    assert len(rows) > field.leaves / 2
    return field, rows


def leaves_command(field, output, *options):
    inputs = [field.ortho, "--dsm", field.dsm, f"--tile={TILE_PX}"]
    return [sys.executable, "-m", "phenoscout", "leaves", "--json", *inputs, "-o", output, *options]


def as_the_plugin_does(command, is_cancelled=lambda events: False):
    """Run a command through the plugin's child-process code, and return its JSON lines."""
    events = []

    def on_line(line):
        if line.startswith("{"):
            events.append(json.loads(line))

    child.run(command, child.clean_environment(os.environ, []), on_line, lambda: is_cancelled(events))
    return events


@contextmanager
def held_open(path):
    script = "import sys; file = open(sys.argv[1], 'rb'); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as holder:
        holder.stdout.readline()
        yield


def is_at_work(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_two_workers_in_a_child_process_write_the_same_leaves_under_any_name(flight, tmp_path):
    field, rows = flight
    output = tmp_path / "Größe 面積" / "Blätter 葉.gpkg"
    result = as_the_plugin_does(leaves_command(field, output, "--workers=2"))[-1]
    assert result["output"] == str(output)
    assert list(read_rows(output, "leaves")) == rows
    assert list(output.parent.iterdir()) == [output]


def test_cancelling_ends_every_worker_and_the_next_run_resumes(flight, tmp_path):
    field, rows = flight
    output = tmp_path / "Blätter 葉.gpkg"
    command = leaves_command(field, output, "--workers=2")
    earlier = set(psutil.Process().children(recursive=True))
    started = set()

    def after_two_blocks(events):
        if any(event.get("stage") == "Measuring leaves" and event["done"] >= 2 for event in events):
            started.update(set(psutil.Process().children(recursive=True)) - earlier)
        return bool(started)

    with pytest.raises(child.Cancelled):
        as_the_plugin_does(command, after_two_blocks)
    assert len(started) >= 3
    deadline = time.monotonic() + 30
    while any(map(is_at_work, started)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not output.exists()
    assert as_the_plugin_does(command)[-1]["resumed_blocks"] >= 2
    assert list(read_rows(output, "leaves")) == rows
    assert list(tmp_path.iterdir()) == [output]


def test_a_crash_is_reported_with_its_last_words():
    with pytest.raises(child.Failed, match=r"status 1\.\nMüller 甜菜"):
        as_the_plugin_does([sys.executable, "-c", "raise SystemExit('Müller 甜菜')"])


def test_a_console_that_lacks_a_paths_letters_still_gets_its_summary(tmp_path):
    ortho = garden.write(tmp_path / "甜菜.tif")
    command = [sys.executable, "-m", "phenoscout", "inspect", ortho]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert rb"\u751c" in done.stdout


def test_an_output_that_another_process_holds_is_refused_before_the_work(ortho):
    before = garden.measure(ortho)
    steps = []
    with held_open(ortho.with_name("leaves.gpkg")), pytest.raises(OutputError, match="open in another"):
        garden.measure(ortho, overwrite=True, progress=steps.append)
    assert not steps
    assert garden.measure(ortho, overwrite=True) == before


@pytest.mark.parametrize("suffix", [".gpkg", ".xlsx"] if ON_WINDOWS else [".gpkg"])
def test_an_output_that_is_opened_during_the_work_is_kept_and_so_is_the_new_one(tmp_path, suffix):
    output = tmp_path / f"result{suffix}"
    output.write_text("old")
    work = staged([output], overwrite=True)
    work.__enter__()[output].write_text("new")
    with held_open(output), pytest.raises(OutputError, match="in use by another program"):
        work.__exit__(None, None, None)
    assert output.read_text() == "old"
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["new", "old"]


def test_an_output_that_appears_during_the_work_is_kept_and_so_is_the_new_one(tmp_path):
    output = tmp_path / "result.csv"
    work = staged([output], overwrite=False)
    work.__enter__()[output].write_text("new")
    output.write_text("theirs")
    with pytest.raises(OutputError, match="made by another program meanwhile"):
        work.__exit__(None, None, None)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["new", "theirs"]


def test_a_job_leaves_none_of_its_files_open(tmp_path, ortho):
    """Windows refuses to rename a folder with an open file in it."""
    area = garden.write_layer(tmp_path / "area.gpkg", [garden.rectangle(0, 0, 0.8, 0.6)])
    garden.measure(ortho, area=area, classes=tmp_path / "classes.tif", preview=tmp_path / "preview.png")
    options = {"id_field": "number", "min_leaves": 1, "table": tmp_path / "plots.xlsx"}
    phenoscout.summarise_plots(tmp_path / "leaves.gpkg", tmp_path / "plots.gpkg", plots=area, **options)
    assert len(phenoscout.read_layer(tmp_path / "plots.gpkg", "plots")) == 1
    for path in list(tmp_path.iterdir()):
        assert path.is_file()
        path.unlink()
    if not ON_WINDOWS:
        assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@pytest.mark.skipif(ON_WINDOWS, reason="There the mode says nothing of the access list.")
def test_a_draft_lies_in_a_folder_with_ordinary_permissions(tmp_path):
    """On Windows, Python turns the mode 700 into an owner-only access list, which a moved file keeps."""
    (ordinary := tmp_path / "ordinary").mkdir()
    with staged([output := tmp_path / "result.csv"], overwrite=False) as drafts:
        drafts[output].touch()
        assert drafts[output].parent.stat().st_mode == ordinary.stat().st_mode


def lines_of(process):
    lines = []
    child.follow(process, lines.append, lambda: False)
    return lines


def test_a_spare_process_runs_one_command_and_the_next_gets_a_new_one(tmp_path):
    spare = Spare()
    python, variables = Path(sys.executable), child.clean_environment(os.environ, [])
    spare.prepare(python, variables)
    spare.prepare(python, variables)
    first = spare.start(python, variables, ["inspect", str(tmp_path / "Müller 甜菜.tif")])
    with pytest.raises(child.Failed, match=r"There is no file .*Müller 甜菜"):
        lines_of(first)
    second = spare.start(python, variables, ["--version"])
    assert lines_of(second) == [f"phenoscout {phenoscout.__version__}"]
    assert (first.args[1], second.args[1]) == ("-c", "-m")


@pytest.mark.parametrize("end", ["dismissed", "idle", "other variables", "QGIS ends"])
def test_a_spare_process_that_is_not_used_ends(monkeypatch, end):
    monkeypatch.setattr("plugin.spare.IDLE_S", 0.5 if end == "idle" else 600)
    spare = Spare()
    python, variables = Path(sys.executable), child.clean_environment(os.environ, [])
    spare.prepare(python, variables)
    waiting = spare._process
    if end == "dismissed":
        spare.dismiss()
    elif end == "other variables":
        lines_of(spare.start(python, variables | {"https_proxy": "other"}, ["--version"]))
    elif end == "QGIS ends":
        waiting.stdin.close()
    assert (waiting.wait(60) == 0) == (end == "QGIS ends")
    spare.dismiss()
