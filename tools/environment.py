"""Set up `.venv` in the project's folder, with nothing but Python.

Until `.venv` exists, this module has to run in any Python from 3.9 on.
"""

from __future__ import annotations

import hashlib
import os
import site
import subprocess
import sys
import sysconfig
import venv
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from plugin import diagnosis, systems

PROJECT = Path(__file__).resolve().parents[1]
FOLDER = PROJECT / ".venv"
_SYSTEM = systems.this_system()
_LOCK = PROJECT / _SYSTEM.lock


def enter(script: str) -> None:
    """Return if this process runs in `.venv`. Otherwise make that if need be, and run the script there."""
    if Path(sys.prefix).resolve() == FOLDER.resolve():
        return
    if not ((FOLDER / "made").exists() and _python_in(FOLDER).exists()):
        _make_environment()
        (FOLDER / "made").touch()
    command = [str(_python_in(FOLDER)), script, *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    # The job replaces this process, so that Ctrl-C and a kill reach it and it can clean up.
    os.execv(command[0], command)


def install(extra: str) -> None:
    """Install the locked versions of the light set-up and of an extra into `.venv`.

    pip runs only for a new extra, or when pyproject.toml, the lock or the project's path has changed.
    """
    from tools.requirements import requirements

    state = (PROJECT / "pyproject.toml").read_bytes() + _LOCK.read_bytes() + os.fsencode(PROJECT)
    stamp = FOLDER / f"installed-{extra}-{hashlib.sha256(state).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(_announcement(extra), file=sys.stderr)
    pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:"]
    _run(*pip, f"--constraint={_LOCK}", *requirements()[extra], "editables", "hatchling")
    if extra in (systems.LIGHT, "dev"):
        _run(*pip, "--no-deps", "--no-build-isolation", "--editable", PROJECT)
        _link_relatively()
        _run(sys.executable, "-c", systems.LOAD_CHECK)
    stamp.touch()
    invalidate_caches()


def _link_relatively() -> None:
    """Point the editable install to `core/` by a relative path, and let this process import it.

    On Windows, Python 3.11 reads that file in the system's code page, and fails on a folder such as Müller.
    """
    packages = Path(sysconfig.get_path("purelib"))
    for link in packages.glob("*phenoscout.pth"):
        link.write_text(os.path.relpath(Path(sys.prefix).parent / "core", packages), encoding="ascii")
    site.addsitedir(str(packages))


def _announcement(extra: str) -> str:
    """Say what is about to be installed, and how large it is."""
    if extra == systems.LIGHT:
        return f"Setting up {FOLDER}, about 1.2 GB."
    torch_gb = 0 if find_spec("torch") else _SYSTEM.torch_gb or 0
    if extra == "dev":
        return f"Setting up {FOLDER} for the tests, with {systems.describe_extra('sam', torch_gb)}."
    text = f"This command needs {systems.describe_extra(extra, torch_gb)}. Adding that to {FOLDER}."
    if torch_gb and extra != "dask" and sys.platform == "linux":
        text += " Most of it is for NVIDIA cards; docs/installing.md says how to leave that out."
    return text


def _make_environment() -> None:
    """Make an empty `.venv`. If this Python has no wheels, uv finds or downloads one that has."""
    if systems.is_suitable_python(_SYSTEM):
        venv.create(FOLDER, with_pip=True, symlinks=os.name != "nt")
        return
    print("Some packages have no build for this Python. Fetching one that suits.", file=sys.stderr)
    with TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        python = _python_in(Path(folder))
        _run(python, "-m", "pip", "install", "--only-binary=:all:", f"--constraint={_LOCK}", "uv")
        options = ["--seed", "--clear", "--no-project", "--system-certs"]
        _run(python, "-m", "uv", "venv", *options, f"--python={_SYSTEM.python_request}", FOLDER)


def _python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _run(*command: object) -> None:
    """Run a step of the set-up with its output on stderr, and end with the cause if it fails."""
    done = subprocess.run(
        [str(part) for part in command], stdout=sys.__stderr__, stderr=subprocess.PIPE, errors="replace"
    )
    if done.returncode:
        sys.exit(f"{done.stderr}\nThe set-up failed. {diagnosis.cause_of(done.stderr)} Then run it again.")
