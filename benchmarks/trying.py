"""Times *Try it here* in QGIS, today and in release 0.2: `python -m benchmarks.trying WORK`.

The clock runs from the menu's action to the verdict in the message bar. Each try measures 10 m² of a large
simulated closed canopy.
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.canopy import closed_canopy, virtual
from benchmarks.release import COMMIT, versions
from evaluation.qgis_installs import PREFIXES, Qgis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work.absolute()
    mosaic = virtual(closed_canopy(work) / "rgb.tif", work / "try.vrt", 50)
    medians = {}
    for version, python in versions(work).items():
        project = work / COMMIT if version == COMMIT else Path(__file__).parents[1]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            subprocess.run([python, "-m", "tools.build_plugin", "--output", folder], cwd=project, check=True)
            notes = (
                Qgis(PREFIXES["conda"], folder)
                .install(next(folder.glob("*.zip")))
                .desktop(
                    folder,
                    PHENOSCOUT_PYTHON="",
                    PHENOSCOUT_TEST_PYTHON=python,
                    PHENOSCOUT_TEST_DEMO=work,
                    PHENOSCOUT_TEST_ONLY_TRIES_OF=mosaic,
                )
            )
        if notes["errors"]:
            raise SystemExit(notes["errors"][0])
        first, *later = notes["seconds"]
        medians[version] = statistics.median(later)
        print(
            f"{version}: the first try takes {first:.1f} s, and the next five {medians[version]:.2f} s, "
            f"from {min(later):.1f} to {max(later):.1f}"
        )
    print(f"A try takes {medians['today'] / medians[COMMIT]:.2f} times as long")


if __name__ == "__main__":
    main()
