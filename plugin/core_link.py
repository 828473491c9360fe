"""This module finds the core's environment, and runs its commands."""

from __future__ import annotations

import configparser
import hashlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingFeedback, QgsSettings

from . import child
from .proxy import proxy_variables
from .spare import Spare

PLUGIN = Path(__file__).parent
SETTINGS = {
    "python": "Use this environment's Python instead",
    "index": "Package index",
    "torch_index": "PyTorch index",
    "interpreter": "Python to build on (version or path)",
}
"""This maps each saved setting to its label in the set-up dialog."""
_CURE = "Choose Plugins > Phenoscout > Set up, or run phenoscout:setup."
_SPARE = Spare()


class MissingExtra(child.Failed):
    """A command needs PyTorch, SAM or Dask, and the environment lacks it."""

    def __init__(self, message: str, extra: str) -> None:
        super().__init__(message)
        self.extra = extra


def setting(name: str) -> str:
    """Return the saved value of one of `SETTINGS`, or an empty string for the default."""
    return str(QgsSettings().value(f"phenoscout/{name}", "") or "").strip()


def home() -> Path:
    """Return the folder that the set-up installs into.

    It lies outside the plugin's folder, which an update deletes.
    """
    return Path(QgsApplication.qgisSettingsDirPath()) / "phenoscout"


def python_in(environment: Path) -> Path:
    """Return the interpreter of a virtual or conda environment, or where it would be."""
    places = ("Scripts/python.exe", "python.exe") if os.name == "nt" else ("bin/python",)
    candidates = [environment / place for place in places]
    return next((path for path in candidates if path.exists()), candidates[0])


def own_python() -> Path | None:
    """Return the interpreter of the environment that the user named, or None."""
    named = os.environ.get("PHENOSCOUT_PYTHON") or setting("python")
    if not named:
        return None
    path = Path(named.strip('"')).expanduser()
    return python_in(path) if path.is_dir() else path


def python() -> Path:
    """Return the interpreter that runs the core."""
    return own_python() or python_in(home() / "environment")


def stamp() -> Path:
    """Return the file that holds the `core_id` of the last set-up that passed its self-check."""
    return home() / "installed.txt"


@cache
def core_id() -> str:
    """Return a hash of the core that this plugin carries."""
    digest = hashlib.sha256()
    for path in sorted(
        [PLUGIN / "pyproject.toml", *(PLUGIN / "locks").iterdir(), *(PLUGIN / "core").rglob("*")]
    ):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def version() -> str:
    """Return the plugin's version, which is also that of its core."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(PLUGIN / "metadata.txt", encoding="utf-8")
    return metadata["general"]["version"]


def problem() -> str | None:
    """Say why the core can't run, or return None if no reason shows without starting it."""
    if own_python():
        if not python().is_file():
            return f"There is no Python at {python()}. Correct PHENOSCOUT_PYTHON, or the set-up's setting."
        return None
    if not (stamp().exists() and python().exists()):
        return f"Phenoscout is not set up yet. {_CURE}"
    if stamp().read_text(encoding="utf-8") != core_id():
        return f"The plugin was updated, and its core is still the old one. {_CURE}"
    return None


def environment() -> dict[str, str]:
    """Return the environment variables for a child process, with QGIS's proxy."""
    bundles = [str(folder) for folder in Path(sys.executable).parents if folder.suffix == ".app"]
    folders = [QgsApplication.prefixPath(), sys.prefix, os.environ.get("OSGEO4W_ROOT", ""), *bundles]
    return child.clean_environment(os.environ, folders) | proxy_variables()


def warm_up() -> None:
    """Have a process load the core, if that is set up, so that the next command starts at once."""
    if not problem():
        _SPARE.prepare(python(), environment())


def cool_down() -> None:
    """End the process that `warm_up` started, if no command has taken it."""
    _SPARE.dismiss()


def check_version(feedback: QgsProcessingFeedback) -> None:
    """Refuse a user's own environment that lacks the core, or has an older one."""
    lines: list[str] = []
    script = "from importlib.metadata import version; print(version('phenoscout'))"
    cure = f'Install this plugin\'s core there: "{python()}" -m pip install "{PLUGIN}"'
    try:
        child.run([python(), "-c", script], environment(), lines.append, feedback.isCanceled)
    except child.Failed as error:
        raise child.Failed(f"{python()} has no Phenoscout. {cure}") from error
    found = "".join(lines[-1:])
    if _version_numbers(found) < _version_numbers(version()):
        raise child.Failed(f"{python()} has Phenoscout {found}, and the plugin needs {version()}. {cure}")


def _version_numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(".") if part.isdigit()]


def run_command(
    name: str,
    arguments: Sequence[str],
    feedback: QgsProcessingFeedback,
    reword: Callable[[str], str],
    warn: Callable[[str], None],
) -> dict[str, Any]:
    """Run a command, and return its result. Its messages go through `reword`, and its warnings to `warn`."""
    if reason := problem():
        raise child.Failed(reason)
    if own_python():
        check_version(feedback)
    events: dict[str, dict[str, Any]] = {}

    def on_line(line: str) -> None:
        event: dict[str, Any] = {}
        with suppress(ValueError):
            event = json.loads(line) if line.startswith('{"event"') else {}
        if "message" in event:
            event["message"] = reword(event["message"])
        if event.get("event") == "progress":
            _show_progress(event, events.get("progress", {}), feedback)
        elif event.get("event") == "warning":
            warn(event["message"])
        events[event.get("event", "")] = event

    try:
        process = _SPARE.start(python(), environment(), [*name.split(), "--json", *arguments])
        child.follow(process, on_line, feedback.isCanceled)
    except child.Failed as error:
        failure = events.get("error", {"message": str(error)})
        if "extra" in failure:
            raise MissingExtra(failure["message"], failure["extra"]) from error
        raise child.Failed(failure["message"]) from error
    if "result" not in events:
        raise child.Failed(f"{python()} gave no result. Check that it is a Python with Phenoscout.")
    return events["result"]


def _show_progress(event: dict[str, Any], last: dict[str, Any], feedback: QgsProcessingFeedback) -> None:
    """Show a progress event in QGIS.

    QGIS logs every change of the text, so the text changes only with the stage or the minutes left.
    """
    minutes = round((event["seconds_left"] or 0) / 60)
    if minutes > 30:
        minutes = 10 * round(minutes / 10)
    event["text"] = event["stage"] + (f": about {minutes} min left" if minutes else "")
    if event["text"] != last.get("text"):
        feedback.setProgressText(event["text"])
    feedback.setProgress(100 * event["done"] / max(event["total"], 1))
