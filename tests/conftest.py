import os
import pickle
import shutil
from types import SimpleNamespace
from unittest import mock

import pytest
from filelock import FileLock
from hypothesis import settings
from typer.testing import CliRunner

import phenoscout
from evaluation.pictures import DATA
from phenoscout.cli import simulation_summaries as summaries
from phenoscout.cli.app import app
from tests import garden
from tools import build_plugin

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slowest tests, as CI does")


def pytest_collection_modifyitems(config, items):
    # The first process makes the demo. The others start further down the list, and so don't wait for it.
    # Its tests in QGIS are the longest, so they come first.
    items.sort(key=lambda item: 2 if "demo" not in item.fixturenames else "prefix" not in item.fixturenames)
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip("It is slow; give --slow."))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        reason = f"The real data are not in {DATA}; set PHENOSCOUT_DATA."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return DATA


@pytest.fixture
def downloads():
    if not (os.environ.get("CI") or os.environ.get("PHENOSCOUT_DOWNLOADS")):
        pytest.skip("It downloads a published model or packages; set PHENOSCOUT_DOWNLOADS=1.")


@pytest.fixture
def browser(tmp_path):
    if not (driver := shutil.which("chromedriver")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "There is no chromedriver; .ci/run installs one."
        )
    from selenium import webdriver  # The tests under Wine run without it.

    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def ortho(tmp_path):
    return garden.write(tmp_path / "ortho.tif")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder, and its exit status, output and result. Only one test process runs it."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared
    folder = shared / "demo"
    outcome = shared / "demo.pickle"
    with FileLock(shared / "demo.lock"):
        if not outcome.exists():
            with mock.patch.object(summaries, "describe_demo", wraps=summaries.describe_demo) as describe:
                run = CliRunner().invoke(app, ["demo", str(folder)], catch_exceptions=False)
            said = {key: getattr(run, key) for key in ("exit_code", "stdout", "stderr")}
            outcome.write_bytes(pickle.dumps(SimpleNamespace(**said, result=describe.call_args.args[0])))
    return folder, pickle.loads(outcome.read_bytes())


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    return build_plugin.build(tmp_path_factory.mktemp("dist"), {})


@pytest.fixture
def rank(tmp_path):
    def run(plots, trait="yield", best="high", **options):
        return phenoscout.rank_varieties(
            plots, tmp_path / "r.gpkg", trait=trait, best=best, overwrite=True, **options
        )

    return run
