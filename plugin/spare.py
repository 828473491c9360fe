"""A spare process loads the core ahead of time, and then waits for one command.

Each command still has a process of its own, so cancelling it and freeing its memory stay simple.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from . import child

IDLE_S = 600
"""A spare that gets no command for this long is ended."""
_SCRIPT = """
import gc, json, runpy, sys
import phenoscout, phenoscout.cli.app, phenoscout.cli.commands, pyogrio
phenoscout.measure_leaves
gc.freeze()
if line := sys.stdin.readline():
    sys.argv[1:] = json.loads(line)
    runpy.run_module("phenoscout", run_name="__main__")
"""
"""If QGIS ends, so does the input, and with it the spare."""


class Spare:
    """This keeps at most one waiting process. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: child.Process | None = None
        self._made_with: tuple[Path, Mapping[str, str]] | None = None
        self._timer: threading.Timer | None = None

    def prepare(self, python: Path, environment: Mapping[str, str]) -> None:
        """See that a process waits. If none can be started, the next command will say why."""
        with self._lock, suppress(child.Failed):
            process = self._take(python, environment)
            self._process = process or child.start([python, "-c", _SCRIPT], environment, listens=True)
            self._made_with = python, environment
            self._timer = threading.Timer(IDLE_S, self.dismiss)
            self._timer.daemon = True
            self._timer.start()

    def start(self, python: Path, environment: Mapping[str, str], arguments: Sequence[str]) -> child.Process:
        """Start a command of the core: in the waiting process, or else in a new one."""
        process = self._take(python, environment)
        if process and process.stdin:
            with suppress(OSError):
                with process.stdin:
                    process.stdin.write(json.dumps(list(arguments)) + "\n")
                return process
        return child.start([python, "-m", "phenoscout", *arguments], environment)

    def dismiss(self) -> None:
        """End the waiting process, if there is one."""
        self._take(None, {})

    def _take(self, python: Path | None, environment: Mapping[str, str]) -> child.Process | None:
        """Hand over the waiting process if it is alive, and of this Python and environment. End any other."""
        with self._lock:
            process, self._process = self._process, None
            if self._timer:
                self._timer.cancel()
            if process and (self._made_with != (python, environment) or process.poll() is not None):
                with process:
                    child.stop(process)
                return None
            return process
