"""Runs a program, and takes its time and its peak memory. Needs Linux."""

import subprocess
import sys
import time
from pathlib import Path

import psutil


def watched(*command: object) -> tuple[float, list[float]]:
    """Run a program. Return its seconds, and the peak MB of each of its processes, the first one's first."""
    started = time.monotonic()
    peaks = {}
    process = psutil.Popen([str(part) for part in command], stdout=sys.stderr)
    while True:
        try:
            if process.wait(0.1):
                raise subprocess.CalledProcessError(process.returncode, command)
            return time.monotonic() - started, list(peaks.values())
        except psutil.TimeoutExpired:
            pass
        for member in (process, *process.children(recursive=True)):
            try:
                lines = Path(f"/proc/{member.pid}/status").read_text().splitlines()
            except OSError:
                continue
            for line in lines:
                if line.startswith("VmHWM"):
                    peaks[member.pid] = int(line.split()[1]) * 1024 / 1e6


def watch_phenoscout(*arguments: object, python: object = sys.executable) -> tuple[float, list[float]]:
    return watched(python, "-m", "phenoscout", *arguments, "--overwrite")
