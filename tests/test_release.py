"""What a release promises. The files in format_1 are never made again."""

import dataclasses
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import phenoscout
from phenoscout import errors
from phenoscout.models.flower_model import FlowerModel
from phenoscout.models.loading import load_detector, load_pixel_classifier
from phenoscout.vector.reading import read_rows
from tests import garden, labelled
from tests.test_cli import COMMANDS
from tools.environment import PROJECT

STORED = Path(__file__).with_name("format_1")
PAGES = [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")]


def interface():
    """Each public name, with its parameters, fields or flags. A parameter by position has its number."""
    names = {f"errors.{name}": [] for name in vars(errors)}
    for name in phenoscout.__all__:
        if inspect.isfunction(value := getattr(phenoscout, name)):
            parameters = enumerate(inspect.signature(value).parameters.values())
            names[name] = [p.name if p.kind == p.KEYWORD_ONLY else f"{n}:{p.name}" for n, p in parameters]
        else:
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else []
            names[name] = [*dir(value), *(field.name for field in fields)]
    for name, command in COMMANDS.items():
        names[f"command {name.replace('_', ' ')}"] = [
            flag for p in command.params for flag in (*p.opts, *p.secondary_opts)
        ]
    return names


def test_what_the_released_manual_shows_stays_or_has_its_upgrade_step():
    now = interface()
    steps = (PROJECT / "CHANGELOG.md").read_text(encoding="utf-8")
    released = json.loads(Path(__file__).with_name("released_manual.json").read_text())
    assert released.keys() <= now.keys()
    lost = {
        member for name, members in released.items() for member in members.split() if member not in now[name]
    }
    assert {member for member in lost if not re.search(rf"`[^`]*{member}`", steps)} == set()


def test_todays_manual_shows_only_flags_that_its_commands_have():
    now = interface()
    lines = [line for page in PAGES for line in page.read_text(encoding="utf-8").splitlines()]
    names = "|".join(name.replace("_", " ") for name in COMMANDS)
    calls = re.findall(rf"(?:phenoscout |run\.py |`)({names}) ([^`\n#]*)", "\n".join(lines))
    shown = {(name, flag) for name, rest in calls for flag in re.findall(r"--[a-z-]+", rest)}
    assert len(shown) > 80
    assert {(name, flag) for name, flag in shown if flag not in now[f"command {name}"]} == set()


def test_leaves_of_format_1_open_whole_and_are_counted(tmp_path):
    leaves = shutil.copy(STORED / "leaves.gpkg", tmp_path)
    garden.assert_true_leaves(sorted(read_rows(Path(leaves), "leaves"), key=lambda row: row[0].area))
    assert phenoscout.read_record(leaves)["settings"]["resolution_mm"] == 2.5
    layer = garden.write_layer(tmp_path / "p.gpkg", [labelled.EVERYWHERE])
    plots = phenoscout.summarise_plots(
        leaves, tmp_path / "plots.gpkg", plots=layer, id_field="number", min_leaves=1
    )
    assert (plots.means["di_pct"], plots.means["surveyed_pct"]) == pytest.approx((100 / 3, 100))
    assert "unreadable_pct" not in plots.means
    assert "weren't judged" in plots.limits[-1]


def test_plots_of_format_1_join_a_season_of_todays(tmp_path):
    layer, later = garden.write_layer(tmp_path / "p.gpkg", [labelled.EVERYWHERE]), tmp_path / "later.gpkg"
    leaves, earlier = (shutil.copy(STORED / name, tmp_path) for name in ("leaves.gpkg", "plots.gpkg"))
    with pytest.warns(phenoscout.PhenoscoutWarning, match="is dated 2026-07-20"):
        phenoscout.summarise_plots(
            leaves, later, plots=layer, id_field="number", min_leaves=1, date="2026-07-30"
        )
    phenoscout.follow_season([earlier, later], tmp_path / "s.gpkg", trait="di_pct")
    assert next(read_rows(tmp_path / "s.gpkg", "season"))[1]["audpc"] == pytest.approx(10 * 100 / 3)


@pytest.mark.parametrize("method", ["svm", "plsda"])
def test_pixel_models_of_format_1_find_the_lesion(ortho, method):
    garden.assert_true_leaves(garden.measure(ortho, pixel_model=STORED / f"{method}.safetensors"))


@pytest.mark.parametrize("engine", ["int8", "float"])
def test_networks_of_format_1_load_and_run(tmp_path, engine):
    """They have the starters' tensors, filled with one value so that they take no room."""
    shutil.unpack_archive(STORED / "networks.zip", tmp_path)
    box = phenoscout.Box(0, 0, 64, 64)
    patch = phenoscout.Patch(box, np.full((3, 64, 64), 0.5, np.float32), np.ones(box.shape, bool))
    assert load_detector(tmp_path / "leaves.safetensors", engine).detect(patch, 0.6).labels.max() == 0
    chances = load_pixel_classifier(tmp_path / "pixels.safetensors", engine).chances(patch)
    assert chances == pytest.approx(np.full((4, 64, 64), 0.25), abs=1e-3)
    (chance,) = FlowerModel(tmp_path / "flowers.safetensors").chances([np.zeros((64, 64, 3), np.uint8)])
    assert chance == pytest.approx(0.5, abs=0.01)


def test_the_manuals_examples_run_and_print_what_it_says(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    page = (PROJECT / "docs/scripting.md").read_text(encoding="utf-8")
    examples, names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    assert len(examples) >= 3
    for example in examples:
        exec(example, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"# Prints (.*)", example)


def test_the_manuals_links_lead_somewhere():
    for page in [*PAGES, PROJECT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor.removesuffix("-1") in slugs, f"{page.name}: {file}#{anchor}"


def test_the_wheel_measures_leaves_away_from_the_checkout(demo, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}"]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if name.startswith("phenoscout/")}
    source = [path.relative_to(PROJECT / "core") for path in (PROJECT / "core").rglob("*") if path.is_file()]
    assert packed == {path.as_posix() for path in source if "__pycache__" not in path.parts}
    code = "import sys, phenoscout as p; print(p.__file__, p.measure_leaves(*sys.argv[1:]).leaves, sep='\\n')"
    place, leaves = subprocess.check_output(
        [sys.executable, "-c", code, demo[0] / "ortho.tif", "l.gpkg"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    ).splitlines()
    assert Path(place).is_relative_to(tmp_path)
    assert int(leaves) == len(list(read_rows(demo[0] / "leaves.gpkg", "leaves")))
