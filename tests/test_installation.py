"""The locks, the light set-up, and the extras that it adds on demand."""

import json
import os
import pickle
import platform
import shutil
import subprocess
import sys
from importlib.metadata import distributions

import pytest
from packaging.utils import canonicalize_name
from uv import find_uv_bin

import phenoscout
from phenoscout import extras
from phenoscout.errors import MissingExtraError, PhenoscoutError
from phenoscout.models.card import read_model, save_model, starter_path
from plugin import systems
from plugin.systems import SYSTEMS
from tests import paddy
from tests.test_cli import run
from tools.lock import read_pins, resolve
from tools.requirements import PROJECT, requirements

MACS = sorted(name for name, system in SYSTEMS.items() if system.macos)


@pytest.mark.slow
@pytest.mark.parametrize("name", SYSTEMS)
def test_each_system_has_a_locked_wheel_of_every_package_for_each_of_its_pythons(name, downloads):
    system = SYSTEMS[name]
    lock = read_pins(PROJECT / system.lock)
    wanted = [*requirements()["sam"], *requirements()["dask"], "editables", "hatchling", "uv"]
    for python in system.pythons:
        resolved = resolve(system, python, wanted, lock, {})
        assert resolved.items() <= lock.items()
        assert ("torch" in resolved) == bool(system.torch_gb)


def test_the_tests_run_on_the_locked_versions():
    lock = read_pins(PROJECT / systems.this_system().lock)
    installed = {canonicalize_name(one.name): one.version.partition("+")[0] for one in distributions()}
    shared = lock.keys() & installed.keys()
    assert {"onnxruntime", "rasterio"} <= shared
    assert {name: installed[name] for name in shared} == {name: lock[name] for name in shared}


@pytest.mark.parametrize(
    ("kernel", "machine", "name", "suits"),
    [
        ("23.6.0 RELEASE_ARM64_T6000", "arm64", "macOS 14", True),
        ("25.1.0 RELEASE_ARM64_T8132", "x86_64", "macOS 14", False),
        ("22.6.0 RELEASE_ARM64_T8103", "x86_64", "macOS 13", False),
        ("24.0.0 RELEASE_X86_64", "x86_64", "Intel Mac", True),
    ],
)
def test_a_mac_is_known_by_its_kernel_even_under_rosetta(monkeypatch, kernel, machine, name, suits):
    answers = {"system": "Darwin", "release": kernel.split()[0], "version": kernel, "machine": machine}
    for function, answer in answers.items():
        monkeypatch.setattr(platform, function, lambda answer=answer: answer)
    assert systems.this_system() == SYSTEMS[name]
    assert systems.is_suitable_python(SYSTEMS[name]) == suits


@pytest.fixture
def without_extras(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)


@pytest.mark.usefixtures("without_extras")
def test_a_command_names_the_extra_that_it_lacks(tmp_path, ortho):
    starter = read_model(starter_path("pixels"))
    save_model(old := tmp_path / "old.safetensors", starter.card, starter.weights)
    gpkg = ["-o", tmp_path / "out.gpkg"]
    for extra, command in (
        ("torch", ["leaves", ortho, "--engine=float", *gpkg]),
        ("torch", ["leaves", ortho, "--pixel-model", old, *gpkg]),
        ("torch", ["train", "flowers", tmp_path, "--epochs=1", "-o", tmp_path / "new.safetensors"]),
        ("sam", ["draft", ortho, "--method=sam", *gpkg]),
        ("dask", ["leaves", ortho, "--scheduler=127.0.0.1:1", *gpkg]),
    ):
        error = json.loads(run(*command, "--json").stdout.splitlines()[-1])
        assert error["extra"] == extra
        assert f'pip install ".[{extra}]"' in error["message"]
    assert set(tmp_path.iterdir()) == {ortho, old}


@pytest.mark.usefixtures("without_extras")
def test_an_intel_mac_is_told_that_it_has_no_pytorch(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(PhenoscoutError, match="no build for an Intel Mac"):
        extras.require_extra("sam", "Drafting")


def test_a_missing_extra_survives_the_way_back_from_a_worker():
    error = pickle.loads(pickle.dumps(MissingExtraError("Training", "torch")))
    assert (error.extra, str(error)) == ("torch", str(MissingExtraError("Training", "torch")))


def test_onnx_runtime_keeps_no_identifier_for_telemetry(tmp_path, ortho):
    """With telemetry on, it writes one into the home folder."""
    (home := tmp_path / "home").mkdir()
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    command = [sys.executable, "-m", "phenoscout", "leaves", ortho, "-o", tmp_path / "l.gpkg", "--workers=2"]
    subprocess.run(command, env=variables | {"HOME": str(home)}, check=True, capture_output=True)
    assert [path for path in home.rglob("*") if "onnx" in str(path.relative_to(home)).lower()] == []


@pytest.mark.slow
def test_the_readmes_first_command_sets_up_lightly_and_adds_what_a_command_needs(demo, tmp_path, downloads):
    clone = tmp_path / "Rüben clone"
    for name in ("core", "locks", "plugin", "tools"):
        shutil.copytree(PROJECT / name, clone / name)
    for name in ("LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(PROJECT / name, clone)

    def phenoscout_run(*arguments, **variables):
        command = [sys._base_executable, clone / "tools/run.py", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    flight = ["leaves", demo[0] / "ortho.tif", "--dsm", demo[0] / "dsm.tif", "--overwrite", "-o", "l.gpkg"]
    assert "about 1.2 GB" in phenoscout_run(*flight)
    ours, theirs = (
        phenoscout.read_layer(path, "leaves") for path in (tmp_path / "l.gpkg", demo[0] / "leaves.gpkg")
    )
    assert ours.lesions.equals(theirs.lesions)
    for command in (
        ["heading", paddy.camera(tmp_path / "camera"), "-o", "h.gpkg"],
        ["explain", next((tmp_path / "camera").glob("*.jpg")), "-o", "e.png"],
        ["draft", demo[0] / "ortho.tif", "--tiles=3", "-o", "labels.gpkg"],
        ["export", "labels.gpkg", "--with-drafts", "-o", "coco"],
        ["evaluate", "leaves", "labels.gpkg", "--with-drafts"],
        ["train", "pixels", "labels.gpkg", "--with-drafts", "--method=plsda", "-o", "p.safetensors"],
    ):
        assert '"event": "result"' in (said := phenoscout_run(*command, "--json")), said
    train = ["train", "leaves", "labels.gpkg", "--with-drafts", "-o", "l.safetensors"]
    said = phenoscout_run(*train, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))
    assert "This command needs PyTorch (about" in said
    assert "The set-up failed. The index has no ready-made build" in said
    assert not list(clone.glob(".venv/**/site-packages/torch"))
    assert sum(path.lstat().st_size for path in (clone / ".venv").rglob("*")) < 1.2e9

    said = phenoscout_run(*flight, "--scheduler=unknown://")
    assert "This command needs Dask (about" in said
    assert "No Dask scheduler answers" in said
    shutil.rmtree(clone)


@pytest.mark.slow
@pytest.mark.parametrize("name", MACS)
def test_a_macs_older_versions_find_the_same_leaves_here(name, demo, tmp_path, downloads):
    others = [SYSTEMS[other] for other in ("Linux", *MACS[: MACS.index(name)])]
    tested = {pin for system in others for pin in read_pins(PROJECT / system.lock).items()}
    if read_pins(PROJECT / SYSTEMS[name].lock).items() <= tested:
        pytest.skip("Each of its versions is tested with another system's lock.")
    uv = [find_uv_bin(), "--quiet", "--system-certs"]
    subprocess.run([*uv, "venv", f"--python={sys._base_executable}", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    install = [*uv, "pip", "install", f"--python={python}", f"--constraints={SYSTEMS[name].lock}"]
    subprocess.run([*install, *requirements()[systems.LIGHT]], cwd=PROJECT, check=True)
    subprocess.run([*install, "--no-deps", "."], cwd=PROJECT, check=True)
    plots = [demo[0] / "truth.gpkg", "--plots-layer=plots", "--id=plot_id"]
    field = [demo[0] / "truth.gpkg", "--field-layer=plots", "--cell=0.75", "--rate=200", "--min-leaves=15"]
    for command, *options in (
        [
            "leaves",
            demo[0] / "ortho.tif",
            "--dsm",
            demo[0] / "dsm.tif",
            "--date=2026-07-28",
            "--preview=p.png",
        ],
        ["plots", "leaves.gpkg", "--plots", *plots],
        ["spray", "leaves.gpkg", "--field", *field],
        ["heading", paddy.camera(tmp_path / "camera"), "--report=report.html"],
    ):
        arguments = [command, *options, f"--output={command}.gpkg"]
        subprocess.run([python, "-m", "phenoscout", *arguments], cwd=tmp_path, check=True)
    delivering = ["deliver", "spray.gpkg", "--uncalibrated", "--terminal=isoxml", "--to=stick"]
    subprocess.run([python, "-m", "phenoscout", *delivering], cwd=tmp_path, check=True)
    for file, layer, column, tolerance in (
        ("plots.gpkg", "plots", "n_leaves", 0.03),
        ("plots.gpkg", "plots", "ds_cover_pct", 0.05),
        ("spray.gpkg", "prescription", "rate_l_ha", 0),
    ):
        ours, theirs = (phenoscout.read_layer(folder / file, layer)[column] for folder in (tmp_path, demo[0]))
        assert ours.tolist() == pytest.approx(theirs.tolist(), rel=tolerance, abs=0.05), column
    shutil.rmtree(tmp_path / "env")
