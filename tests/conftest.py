import os

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from benchmarks.pictures import DATA
from phenoscout.cli.app import app
from tests import garden
from tools import build_plugin

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        reason = f"The real data are not in {DATA}; set PHENOSCOUT_DATA."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return DATA


@pytest.fixture
def downloads():
    if not (os.environ.get("CI") or os.environ.get("PHENOSCOUT_DOWNLOADS")):
        pytest.skip("It downloads a published model; set PHENOSCOUT_DOWNLOADS=1.")


@pytest.fixture
def ortho(tmp_path):
    return garden.write(tmp_path / "ortho.tif")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, CliRunner().invoke(app, ["demo", str(folder)], catch_exceptions=False)


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    return build_plugin.build(tmp_path_factory.mktemp("dist"), {})
