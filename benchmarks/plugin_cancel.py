"""Seconds from Cancel until a job has ended, in each QGIS: `python -m benchmarks.plugin_cancel`."""

import tempfile
from pathlib import Path

from evaluation.qgis_installs import PREFIXES, Qgis, program
from tools import build_plugin

RUNS = 3


def main() -> None:
    for name, prefix in PREFIXES.items():
        if not program(prefix):
            print(f"{name}: there is no QGIS in {prefix}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            qgis = Qgis(prefix, Path(folder)).install(build_plugin.build(Path(folder), {}))
            runs = [qgis.script("cancel", Path(folder, "field")) for _ in range(RUNS)]
        slowest = max(run["seconds"] for run in runs)
        left = sum(len(run["left"]) for run in runs)
        print(f"{name}: {slowest:.2f} s, the slowest of {RUNS}; {left} processes left")


if __name__ == "__main__":
    main()
