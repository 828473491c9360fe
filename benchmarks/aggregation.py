"""Time and peak memory of `plots` and `spray` on a million leaves: `python -m benchmarks.aggregation`.

The leaves are made up, but have staircase outlines of about as many corners as measured ones. Needs Linux.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely
from affine import Affine

import phenoscout
from benchmarks.memory import watch_phenoscout
from phenoscout.leaves.layers import LEAVES, SURVEYED, TRAITS
from phenoscout.raster.outlines import outlines
from phenoscout.vector.geopackage import GeoPackage

CRS = "EPSG:32632"
CORNER = np.array([564_000, 5_710_000])
LEAVES_A_M2 = 100
_BATCH = 50_000
_TILE_M = 1.68


def write_leaves(path: Path, count: int) -> int:
    """Return the number of corners of each leaf."""
    side_m = np.sqrt(count / LEAVES_A_M2)
    rng = np.random.default_rng(0)
    package = GeoPackage(path, pyproj.CRS(CRS), [LEAVES, SURVEYED])
    steps = np.append(np.arange(0, side_m, _TILE_M), side_m)
    starts, ends = (CORNER + np.stack(np.meshgrid(s, s), -1).reshape(-1, 2) for s in (steps[:-1], steps[1:]))
    tiles = shapely.box(*starts.T, *ends.T)
    good = dict.fromkeys(SURVEYED.fields) | {"pixel_mm": 2.5, "quality": "good"}
    package.append(
        SURVEYED, ((shapely.MultiPolygon([tile]), good | {"area_m2": tile.area}) for tile in tiles)
    )
    disc = np.hypot(*(np.indices((44, 44)) - 21.5)) < 21
    outline = shapely.get_coordinates(outlines(disc.astype(np.int32), Affine.scale(0.0025))[1])
    for first in range(0, count, _BATCH):
        places = CORNER + rng.uniform(0, side_m, (_BATCH, 1, 2))
        shapes = shapely.multipolygons(shapely.polygons(places + outline)[:, None])
        columns = {trait: rng.uniform(0, 50, _BATCH) for trait in TRAITS}
        columns |= {"leaf_id": first + np.arange(_BATCH), "lesions": rng.poisson(0.05, _BATCH)}
        pyogrio.raw.write(
            path, shapely.to_wkb(shapes), list(columns.values()), list(columns), layer=LEAVES.name, crs=CRS,
            geometry_type="MultiPolygon", append=True,
        )  # fmt: skip
    return len(outline)


def main() -> None:
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            leaves, plots, output = (Path(name, f"{stem}.gpkg") for stem in ("leaves", "plots", "out"))
            corners = write_leaves(leaves, count)
            square = CORNER + np.sqrt(count / LEAVES_A_M2) * np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
            phenoscout.lay_out_grid(plots, corners=square.tolist(), crs=CRS, rows=count // 25_000, columns=25)
            print(f"{count:,} leaves of {corners} corners, {leaves.stat().st_size / 1e6:,.0f} MB")
            jobs = {
                "plots": ("plots", "--plots", plots, "--id", "plot_id", "--variants"),
                "plots --sample 100": ("plots", "--plots", plots, "--id", "plot_id", "--sample", 100),
                "spray": ("spray", "--field", plots, "--cell", 3, "--rate", 200, "--threshold", 5),
            }
            for label, arguments in jobs.items():
                seconds, (peak_mb, *_) = watch_phenoscout(*arguments, leaves, "-o", output)
                print(f"  {label}: {seconds:.1f} s, {peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
