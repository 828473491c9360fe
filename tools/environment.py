"""Set up `.venv` in the project's folder, with nothing but Python."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]


def ready_python(extra: str = "") -> Path:
    """Install the project into `.venv` if need be, and return that environment's interpreter.

    pip runs only for a new `extra`, or when pyproject.toml or the project's path has changed.
    """
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Phenoscout needs Python 3.11 or newer.")
    folder = PROJECT / ".venv"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = hashlib.sha256((PROJECT / "pyproject.toml").read_bytes() + os.fsencode(PROJECT)).hexdigest()
    stamp = folder / f"installed-{extra}-{wanted[:16]}"
    if not stamp.exists():
        print(f"Setting up {folder}. PyTorch is large, so the first time takes minutes.", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        requirement = f".[{extra}]" if extra else "."
        install = [str(python), "-m", "pip", "install", "--editable", requirement]
        if subprocess.run(install, cwd=PROJECT, stdout=sys.stderr).returncode:
            sys.exit("The set-up failed; pip says why above. Run the same command again to go on.")
        stamp.touch()
    return python
