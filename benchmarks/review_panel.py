"""Seconds from a verdict to the next leaf, in each QGIS: `python -m benchmarks.review_panel LEAVES`.

LEAVES is a file of measured leaves, such as the demo's.
"""

import sys
import tempfile
from pathlib import Path

import phenoscout
from evaluation.qgis_installs import PREFIXES, Qgis, program
from tools import build_plugin


def main() -> None:
    for name, prefix in PREFIXES.items():
        if not program(prefix):
            print(f"{name}: there is no QGIS in {prefix}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            review = phenoscout.review_leaves(sys.argv[1], Path(folder, "review.gpkg")).output
            qgis = Qgis(prefix, Path(folder)).install(build_plugin.build(Path(folder), {}))
            seconds = qgis.script("judge_leaves", review, PHENOSCOUT_TEST_WIDGETS=1)
        print(f"{name}: {max(seconds):.3f} s, the slowest of {len(seconds)}")


if __name__ == "__main__":
    main()
