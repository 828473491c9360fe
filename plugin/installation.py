"""An installation puts locked packages into the plugin's own environment, with uv."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from qgis.core import QgsProcessingFeedback

from . import child, core_link, diagnosis, systems
from .proxy import proxy_variables, without_passwords

TORCH_INDEXES = {
    "CPU": "https://download.pytorch.org/whl/cpu",
    "NVIDIA GPU": "https://download.pytorch.org/whl/cu130",
}
"""The build for CUDA 13.0 runs on cards from the GTX 16 and RTX 20 series to the RTX 50."""
ORDINARY_INDEX = "ordinary"
"""Given as the PyTorch index, this word takes PyTorch from where the other packages come."""
_LIGHT_GB = 1.5
_TORCH_GB = {"CPU": 0.9, "NVIDIA GPU": 5.5}
_TORCH_FOLDER = f"{'Lib' if os.name == 'nt' else 'lib/*'}/site-packages/torch"


@dataclass(frozen=True)
class Choices:
    """These are the user's choices of a set-up. They are saved, and also hold for the extras added later."""

    build: str
    index: str
    torch_index: str
    interpreter: str

    @property
    def torch_source(self) -> str:
        """Return the index to take PyTorch from, or an empty string for the ordinary one.

        PyPI's build is the only one for Macs, and is that for the processor on Windows.
        """
        is_on_pypi = sys.platform == "darwin" or (sys.platform == "win32" and self.build == "CPU")
        source = self.torch_index or (ORDINARY_INDEX if is_on_pypi else TORCH_INDEXES[self.build])
        return "" if source == ORDINARY_INDEX else source


class Installation:
    """An installation runs uv, which builds the environment, and downloads a Python if none suits."""

    def __init__(self, choices: Choices, feedback: QgsProcessingFeedback, log: IO[str]) -> None:
        self._choices = choices
        self._feedback = feedback
        self._log = log
        self._home = core_link.home()
        self._system = systems.this_system()
        self._lock = core_link.PLUGIN / self._system.lock
        self._index = [f"--index-url={choices.index}"] if choices.index else []
        self._variables = core_link.environment() | {
            "UV_CACHE_DIR": str(self._home / "downloads"),
            "UV_PYTHON_INSTALL_DIR": str(self._home / "python"),
            "UV_SYSTEM_CERTS": "1",
            "UV_HTTP_TIMEOUT": "300",
            "NO_COLOR": "1",
        }

    def say(self, line: str) -> None:
        """Show a line, and keep it in the log."""
        line = without_passwords(line)
        print(line, file=self._log, flush=True)
        self._feedback.pushConsoleInfo(line)

    def step(
        self, text: str, percent: int, command: Sequence[object], variables: dict[str, str] | None = None
    ) -> None:
        """Run a program, and name the cause if it fails."""
        self._feedback.setProgressText(text)
        self._feedback.setProgress(percent)
        print(text, file=self._log)
        try:
            child.run(command, variables or self._variables, self.say, self._feedback.isCanceled)
        except child.Failed as error:
            output = without_passwords(str(error))
            raise child.Failed(
                f"{text} failed. {diagnosis.cause_of(output)} Then run it again.\n{output}"
            ) from error

    def install_core(self) -> None:
        """Make a new environment with the core, and with all that it needs to measure."""
        if not core_link.python().exists():
            self._require_room(_LIGHT_GB)
        core_link.stamp().unlink(missing_ok=True)
        python = self._choices.interpreter or self._system.python_request
        options = ["--clear", "--no-project", f"--python={python}"]
        self.step("Making the environment", 5, [self._uv(), "venv", *options, self._home / "environment"])
        self._install("Installing the libraries", 10, _requirements(systems.LIGHT))
        options = ["--no-deps", "--reinstall-package=phenoscout", "--no-binary=phenoscout"]
        self._install("Installing Phenoscout", 50, [*options, core_link.PLUGIN])

    def install_extra(self, extra: str, percent: int) -> None:
        """Install an extra, and say how large it is."""
        lacks_torch = extra != "dask" and not any((self._home / "environment").glob(_TORCH_FOLDER))
        source = self._choices.torch_source if lacks_torch else ""
        torch_gb = _TORCH_GB[self._choices.build] if source else lacks_torch * (self._system.torch_gb or 0)
        self._require_room(torch_gb)
        text = f"Installing {systems.describe_extra(extra, torch_gb)}"
        if source:
            # PyTorch's index may lack the locked versions of what it depends on, so those come next.
            self._install(text, percent, ["--no-deps", "torch", "torchvision"], source)
        self._install(text, percent, _requirements(extra))

    def _install(self, text: str, percent: int, arguments: Sequence[object], index: str = "") -> None:
        """Install the locked versions of packages, from wheels alone."""
        command = [self._uv(), "pip", "install", f"--python={core_link.python()}"]
        command += [f"--index-url={index}"] if index else self._index
        # uv would cut a constraint's path at a space, so it gets the path as an address.
        locks = [f"--{kind}={self._lock.as_uri()}" for kind in ("constraints", "build-constraints")]
        self.step(text, percent, [*command, *locks, "--only-binary=:all:", *arguments])

    def _require_room(self, needed_gb: float) -> None:
        if shutil.disk_usage(self._home).free < needed_gb * 1e9:
            raise child.Failed(
                f"This needs {needed_gb:g} GB free in {self._home}. Make room, and run it again."
            )

    def _uv(self) -> str:
        """Return the path of the locked uv, which QGIS's pip installs. If that fails, any uv serves."""
        (requirement,) = re.findall(r"^uv==.*", self._lock.read_text(encoding="utf-8"), re.MULTILINE)
        tools = self._home / requirement.replace("==", "-")
        search = os.pathsep.join([str(tools / "bin"), str(tools / "Scripts")])
        if found := shutil.which("uv", path=search):
            return found
        try:
            pip = [_qgis_python(), "-m", "pip", "install", "--upgrade", "--only-binary=:all:", *self._index]
            # This one step is QGIS's own Python, so it keeps QGIS's variables, except for certificates.
            own = {name: value for name, value in os.environ.items() if name not in child.CERTIFICATE_PATHS}
            variables = self._variables | own | proxy_variables()
            self.step("Fetching uv", 1, [*pip, f"--target={tools}", requirement], variables)
        except child.Failed as error:
            if found := shutil.which("uv"):
                return found
            if "No module named pip" in str(error):
                raise child.Failed(
                    "QGIS's Python has no pip. Install python3-pip, or uv, and run the set-up again."
                ) from error
            raise
        return shutil.which("uv", path=search) or "uv"


def _requirements(extra: str) -> list[str]:
    """Return the packages of the light set-up or of an extra, which the build took from pyproject.toml."""
    return list(json.loads((core_link.PLUGIN / "requirements.json").read_text(encoding="utf-8"))[extra])


def _qgis_python() -> Path:
    """Find the interpreter of QGIS's Python. On Windows and macOS, `sys.executable` is QGIS itself."""
    prefix = Path(sys.prefix)
    beside = Path(sys.executable).parent
    places = (prefix / "python.exe", prefix / "bin/python3", beside / "bin/python3", beside / "python")
    for place in places:
        if place.is_file():
            return place
    raise child.Failed("QGIS's own Python can't be found. Install uv, and run the set-up again.")
