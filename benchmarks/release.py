"""Release 0.2, taken from git, so that a benchmark can run it beside today's code. Needs a shell."""

import compileall
import io
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

COMMIT = "2006aba"


def released_python(work: Path) -> Path:
    """A program that acts as this Python, but imports the release, whose files lie beside it."""
    folder = work.absolute() / COMMIT
    if not (python := folder / "python").exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        compileall.compile_dir(folder / "core", quiet=1)
        core, ours = (shlex.quote(str(path)) for path in (folder / "core", sys.executable))
        python.write_text(f'#!/bin/sh\nPYTHONPATH={core} exec {ours} "$@"\n')
        python.chmod(0o755)
    return python


def versions(work: Path) -> dict[str, object]:
    return {"today": sys.executable, COMMIT: released_python(work)}
