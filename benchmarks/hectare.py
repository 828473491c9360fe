"""A hectare, a tenth of it, and scouting it: `python -m benchmarks.hectare WORK`. Needs 2 GB of disk."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import rasterio

from benchmarks.canopy import closed_canopy, virtual
from benchmarks.memory import watch_phenoscout
from benchmarks.release import COMMIT, released_python

JOBS = {
    "a tenth": (0.1, ()),
    f"a tenth at {COMMIT}": (0.1, ()),
    "a hectare, scouted": (1, ("--sample=100", "--cell=12")),
    "a hectare": (1, ()),
}


def area_errors(output: Path) -> np.ndarray:
    """By what share the area of each of the first outlines differs from that of its pixels."""
    leaves = pyogrio.read_dataframe(output, "leaves", columns=["plan_area_cm2"], max_features=200_000)
    scale = pyproj.Proj(leaves.crs).get_factors(*leaves[:1].to_crs(4326).total_bounds[:2]).areal_scale
    return 1e4 * leaves.area / scale / leaves.plan_area_cm2 - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    folder = closed_canopy(work)
    rates = {}
    for name, (hectares, options) in JOBS.items():
        mosaic, dsm = (
            virtual(folder / f"{n}.tif", work / f"{n}.vrt", 100 * hectares**0.5) for n in ("rgb", "dsm")
        )
        output = work / "hectare.gpkg"
        python = released_python(work) if COMMIT in name else sys.executable
        seconds, peaks = watch_phenoscout(
            "leaves", mosaic, "--dsm", dsm, "-o", output, *options, python=python
        )
        with rasterio.open(mosaic) as dataset:
            rates[name] = seconds / (dataset.width * dataset.height)
        errors = area_errors(output)
        print(
            f"{name}: {seconds:.0f} s, {output.stat().st_size / 1e6:.0f} MB written, peaks "
            f"{[round(mb) for mb in peaks]} MB; outlines' areas are off by {errors.mean():+.2%} on average, "
            f"and {abs(errors).max():.2%} at most",
            flush=True,
        )
        output.unlink()
    print(f"Time a pixel, hectare over tenth: {rates['a hectare'] / rates['a tenth']:.3f}")
    print(f"Scouting is {rates['a hectare'] / rates['a hectare, scouted']:.1f} times as fast")


if __name__ == "__main__":
    main()
