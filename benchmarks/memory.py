"""Peak memory and time of `phenoscout leaves` on a mosaic and one ten times as large. Needs Linux.

Run it as `python -m benchmarks.memory`. Both mosaics repeat one simulated closed canopy.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rasterio
from rasterio.windows import Window

import phenoscout

REPEATS = ((3, 3), (9, 10))


def repeated(source: Path, target: Path, down: int, across: int) -> Path:
    with rasterio.open(source) as small:
        values, (rows, columns) = small.read(), small.shape
        with rasterio.open(
            target, "w", **small.profile | {"height": down * rows, "width": across * columns}
        ) as large:
            large.descriptions, large.scales = small.descriptions, small.scales
            for top in range(0, down * rows, rows):
                for left in range(0, across * columns, columns):
                    large.write(values, window=Window(left, top, columns, rows))
    return target


def peak_mb_and_seconds(*arguments: object) -> tuple[float, float]:
    started = time.monotonic()
    # Linux hands a parent's peak down to its child, so the job is started by a small process between.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "phenoscout", *map(str, arguments)]
    return int(subprocess.check_output(command)) * 1024 / 1e6, time.monotonic() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, peaks = Path(name), []
        field = phenoscout.simulate_field(folder, width_m=1.92, length_m=1.92, growth=1)
        for down, across in REPEATS:
            ortho = repeated(field.ortho, folder / "o.tif", down, across)
            dsm = repeated(field.dsm, folder / "d.tif", down, across)
            outputs = ("-o", folder / "leaves.gpkg", "--classes", folder / "classes.tif", "--overwrite")
            peak_mb, seconds = peak_mb_and_seconds("leaves", ortho, "--dsm", dsm, *outputs)
            peaks.append(peak_mb)
            print(f"{down * across * 1.92**2:.0f} m²: {peak_mb:.0f} MB, {seconds:.0f} s", flush=True)
        print(f"Peak memory, large over small: {peaks[1] / peaks[0]:.3f} ({os.cpu_count()} cores)")


if __name__ == "__main__":
    main()
