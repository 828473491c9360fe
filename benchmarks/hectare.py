"""A hectare, a tenth of it, and scouting it: `python -m benchmarks.hectare WORK`. Needs 5 GB of disk."""

import argparse
from pathlib import Path

import rasterio

from benchmarks.canopy import closed_canopy, virtual
from benchmarks.memory import watch_phenoscout

JOBS = {"a tenth": (0.1, ()), "a hectare, scouted": (1, ("--sample=100", "--cell=12")), "a hectare": (1, ())}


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
        seconds, peaks = watch_phenoscout("leaves", mosaic, "--dsm", dsm, "-o", output, *options)
        with rasterio.open(mosaic) as dataset:
            rates[name] = seconds / (dataset.width * dataset.height)
        size_mb = output.stat().st_size / 1e6
        print(
            f"{name}: {seconds:.0f} s, {size_mb:.0f} MB written, peaks {[round(mb) for mb in peaks]} MB",
            flush=True,
        )
        output.unlink()
    print(f"Time a pixel, hectare over tenth: {rates['a hectare'] / rates['a tenth']:.3f}")
    print(f"Scouting is {rates['a hectare'] / rates['a hectare, scouted']:.1f} times as fast")


if __name__ == "__main__":
    main()
