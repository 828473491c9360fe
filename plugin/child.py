"""A child process runs apart from QGIS: with none of its libraries, no console, and a prompt cancel."""

from __future__ import annotations

import os
import queue
import signal
import subprocess  # nosec B404
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

Process = subprocess.Popen[str]

_DROPPED_PREFIXES = (
    "PYTHON",
    "PROJ_",
    "GDAL_",
    "GEOTIFF_",
    "CPL_",
    "QT_",
    "QGIS_",
    "VIRTUAL_ENV",
    "CONDA_",
    "__PYVENV",
)
"""A child gets no environment variable whose name starts with one of these."""
_SEARCH_PATHS = (
    "PATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
)
"""QGIS's folders are taken out of these environment variables."""
CERTIFICATE_PATHS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
"""These variables are dropped if they point into QGIS's folders, as OSGeo4W's do.

They would hide the system's certificates, and with those a company's own.
"""
_SYSTEM_ROOTS = {Path("/"), Path("/usr"), Path("/usr/local")}
"""These folders stay on the search paths even if QGIS is installed in them."""
_GRACE_S = 1.2
"""A child has this long to end by itself before it is killed."""
_POLL_S = 0.05
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Cancelled(Exception):
    """The user stopped the program."""


class Failed(Exception):
    """The program could not start, or ended badly. The message is for the user."""


def clean_environment(environment: Mapping[str, str], qgis_folders: Iterable[str]) -> dict[str, str]:
    """Return the environment without what points a child to QGIS's Python, GDAL, PROJ or certificates."""
    roots = {Path(folder) for folder in qgis_folders if folder} - _SYSTEM_ROOTS

    def is_in_qgis(path: str) -> bool:
        return "qgis" in path.lower() or bool(roots & {Path(path), *Path(path).parents})

    clean = {
        name: value
        for name, value in environment.items()
        if not name.upper().startswith(_DROPPED_PREFIXES)
        and not (name.upper() in CERTIFICATE_PATHS and is_in_qgis(value))
    }
    for name in (name for name in clean if name.upper() in _SEARCH_PATHS):
        clean[name] = os.pathsep.join(
            entry for entry in clean[name].split(os.pathsep) if entry and not is_in_qgis(entry)
        )
    return clean | {"PYTHONUTF8": "1", "PYTHONSAFEPATH": "1", "PYTHONUNBUFFERED": "1"}


def run(
    command: Sequence[object],
    environment: Mapping[str, str],
    on_line: Callable[[str], None],
    is_cancelled: Callable[[], bool],
) -> None:
    """Run a program to its end, and pass each line that it prints, on either stream, to `on_line`.

    Raise `Cancelled` if the user stops it, and `Failed` if it can't start or ends badly.
    """
    follow(start(command, environment), on_line, is_cancelled)


def start(command: Sequence[object], environment: Mapping[str, str], *, listens: bool = False) -> Process:
    """Start a program. One that `listens` can be written to."""
    try:
        return subprocess.Popen(  # nosec B603
            [str(part) for part in command],
            env=dict(environment),
            stdin=subprocess.PIPE if listens else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=_NO_WINDOW,
        )
    except OSError as error:
        raise Failed(f"{command[0]} can't be started: {error.strerror}.") from error


def follow(process: Process, on_line: Callable[[str], None], is_cancelled: Callable[[], bool]) -> None:
    """Do as `run` with a program that has been started."""
    lines: queue.Queue[str | None] = queue.Queue()
    threading.Thread(target=_read, args=(process.stdout, lines), daemon=True).start()
    last: deque[str] = deque(maxlen=15)
    try:
        while not is_cancelled():
            with suppress(queue.Empty):
                if (line := lines.get(timeout=_POLL_S)) is None:
                    break
                last.append(line)
                on_line(line)
        else:
            raise Cancelled
    except BaseException:
        stop(process)
        raise
    if status := process.wait():
        cause = "was killed, perhaps for lack of memory" if status < 0 else f"ended with status {status}"
        program = Path(cast("list[str]", process.args)[0])
        raise Failed("\n".join([f"{program.name} {cause}.", *last]))


def _read(stream: IO[str], lines: queue.Queue[str | None]) -> None:
    """Put each line of a stream on the queue, and then None to mark its end."""
    with stream:
        for line in stream:
            lines.put(line.rstrip())
    lines.put(None)


def stop(process: Process) -> None:
    """End the program and all that it started.

    It is asked to stop before it is killed, so that the core can remove its drafts. Windows has no way to
    ask. There an environment's launcher takes its Python with it, and the core's workers follow.
    """
    if sys.platform == "win32":
        process.kill()
    else:
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, request)
                process.wait(_GRACE_S)
    process.wait()
