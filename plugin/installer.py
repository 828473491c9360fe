"""This module sets up the core's environment under the QGIS profile, adds extras, and reports on it."""

from __future__ import annotations

import json
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from qgis.core import Qgis, QgsProcessingFeedback
from qgis.PyQt.QtCore import QT_VERSION_STR

from . import core_link, systems
from .installation import Choices, Installation
from .proxy import proxy_variables, without_passwords

_ONE_AT_A_TIME = threading.Lock()
_ABOUT = (
    f"{systems.LOAD_CHECK}; import importlib.util, sys; "
    "print('Core', phenoscout.__version__, '- Python', sys.version.split()[0], "
    "'- GDAL', rasterio.__gdal_version__, '- ONNX Runtime', onnxruntime.__version__, "
    "'- PyTorch', bool(importlib.util.find_spec('torch')))"
)
"""This script loads the core's libraries, and prints their versions."""
_SELF_CHECK = (
    "import tempfile, phenoscout as p\n"
    "with tempfile.TemporaryDirectory() as folder:\n"
    "    field = p.simulate_field(folder, width_m=0.5, length_m=0.5)\n"
    "    found = p.measure_leaves(field.ortho, folder + '/leaves.gpkg', dsm=field.dsm).leaves\n"
    "print('Self-check:', found, 'leaves found of', field.leaves)\n"
    "raise SystemExit(found < field.leaves / 4)"
)
"""This script measures a small simulated field, and fails if it finds under a quarter of the leaves."""


def set_up(choices: Choices, feedback: QgsProcessingFeedback) -> None:
    """Install or update the core, and check it. An environment that the user named is only checked.

    Until the check passes, the plugin's own environment counts as absent.
    """
    with _installation(choices, feedback, "w") as work:
        if core_link.own_python():
            work.say(f"Only checking {core_link.python()}, which was named as the environment to use.")
            core_link.check_version(feedback)
        else:
            work.install_core()
            if choices.build != "CPU" and systems.this_system().torch_gb:
                work.install_extra("torch", 60)
        work.step("Loading the libraries", 85, [core_link.python(), "-c", _ABOUT])
        work.step("Measuring a small simulated field", 92, [core_link.python(), "-c", _SELF_CHECK])
    if not core_link.own_python():
        _choices_file().write_text(json.dumps(asdict(choices)), encoding="utf-8")
        core_link.stamp().write_text(core_link.core_id(), encoding="utf-8")
    feedback.setProgress(100)


def add_extra(extra: str, feedback: QgsProcessingFeedback) -> None:
    """Add PyTorch, SAM or Dask to the plugin's own environment. Indexes that were saved since win."""
    choices = Choices(**json.loads(_choices_file().read_text(encoding="utf-8")))
    saved = {name: value for name in ("index", "torch_index") if (value := core_link.setting(name))}
    with _installation(replace(choices, **saved), feedback, "a") as work:
        work.install_extra(extra, 0)


def _choices_file() -> Path:
    return core_link.home() / "choices.json"


@contextmanager
def _installation(choices: Choices, feedback: QgsProcessingFeedback, mode: str) -> Iterator[Installation]:
    """Open the set-up's log in this mode, after any other installation has ended."""
    core_link.home().mkdir(parents=True, exist_ok=True)
    with _ONE_AT_A_TIME, (core_link.home() / "setup.log").open(mode, encoding="utf-8") as log:
        core_link.cool_down()  # It would run the old core, and on Windows it holds the files.
        yield Installation(choices, feedback, log)


def is_busy() -> bool:
    """Tell whether the environment is being changed."""
    return _ONE_AT_A_TIME.locked()


def diagnostics() -> str:
    """Return the versions, settings and set-up log for a bug report.

    It starts no program, and holds no password.
    """
    log = core_link.home() / "setup.log"
    lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else ["None has run."]
    report = [
        f"Phenoscout plugin {core_link.version()}: {core_link.problem() or 'ready'}",
        f"QGIS {Qgis.version()}, Qt {QT_VERSION_STR}, Python {platform.python_version()}, "
        f"{platform.platform()}",
        f"The core's Python: {core_link.python()}",
        f"Proxy: {proxy_variables().get('https_proxy', 'none')}",
        *(f"{label}: {core_link.setting(name) or 'default'}" for name, label in core_link.SETTINGS.items()),
        "Last set-up:",
        *lines,
    ]
    return without_passwords("\n".join(report))
