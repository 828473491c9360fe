"""Time and peak memory of `spray` on 160 ha with 4,000 photos: `python -m benchmarks.large_map`."""

import tempfile
from pathlib import Path

import geopandas
import numpy as np
import shapely

import phenoscout
from benchmarks.memory import watch_phenoscout
from evaluation.made_up_fields import Field, foci
from evaluation.spot_photos import write_photo_file
from phenoscout.simulation.photo_flight import CORNER, CRS

SIZE_M = (1600, 1000)


def main() -> None:
    rng = np.random.default_rng(0)
    field = Field(SIZE_M, foci(SIZE_M, rng), rng)
    places_m, _ = field.points(20)
    leaves = np.full(len(places_m), 100)
    with tempfile.TemporaryDirectory() as name:
        photos, outline, first, second = (Path(name, f"{stem}.gpkg") for stem in ("p", "field", "a", "b"))
        write_photo_file(
            photos, CRS, places_m + CORNER, leaves, rng.binomial(leaves, field.flagged(places_m))
        )
        geopandas.GeoSeries([shapely.box(*CORNER, *np.add(CORNER, SIZE_M))], crs=CRS).to_file(outline)
        options = ("--field", outline, "--cell", 6, "--rate", 200)
        seconds, (peak_mb, *_) = watch_phenoscout("spray", photos, *options, "-o", first)
        cells = phenoscout.read_layer(first)
        print(
            f"{len(places_m):,} photos, {len(cells):,} cells: {seconds:.0f} s, {peak_mb:.0f} MB", flush=True
        )
        points = cells[cells.to_count]
        found = rng.binomial(100, field.truth(points.centroid.get_coordinates().to_numpy() - CORNER))
        points[["lon", "lat"]].assign(leaves=100, cercospora=found).to_csv(counts := Path(name, "counts.csv"))
        seconds, (peak_mb, *_) = watch_phenoscout("spray", first, "--calibrate", counts, "-o", second)
        print(f"With {len(points)} counts: {seconds:.0f} s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
