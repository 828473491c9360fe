"""Flights are made up whose model errs at known rates, and are reviewed."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely

from phenoscout.incidence.error_rates import VERDICTS, ErrorRates
from phenoscout.incidence.estimate import each_by_itself
from phenoscout.incidence.links import Camera
from phenoscout.leaves.layers import LEAVES, SURVEYED
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.review_file import STRATA
from phenoscout.progress import ignore_progress
from phenoscout.review.sampling import draw_sample
from phenoscout.vector.geopackage import GeoPackage

CRS = pyproj.CRS("EPSG:32632")
CORNER = np.array([564_000, 5_710_000])
SIDE_M = 10
N_LEAVES = 5000
FALSE_ALARMS = 0.1
MISSES = 0.3


def write_flight(path: Path, true_pct: float, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write leaves whose disease rises eastwards. Return their x, and which are diseased and flagged."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(0.05, SIDE_M - 0.05, (N_LEAVES, 2))
    is_diseased = rng.random(N_LEAVES) < true_pct / 100 * (0.25 + 1.5 * places[:, 0] / SIDE_M)
    is_flagged = rng.random(N_LEAVES) < np.where(is_diseased, 1 - MISSES, FALSE_ALARMS)
    lesions = is_flagged * rng.integers(1, 3, N_LEAVES)
    package = GeoPackage(path, CRS, [LEAVES, SURVEYED])
    ground = shapely.MultiPolygon([shapely.box(*CORNER, *(CORNER + SIDE_M))])
    package.append(SURVEYED, [(ground, dict.fromkeys(SURVEYED.fields) | {"quality": "good"})])
    values = {"leaf_id": np.arange(N_LEAVES), "lesions": lesions, "ds_cover_pct": 1.0 * lesions}
    values |= dict.fromkeys(("area_cm2", "plan_area_cm2"), np.full(N_LEAVES, 64.0))
    shapes = shapely.multipolygons(
        shapely.box(*(CORNER + places - 0.04).T, *(CORNER + places + 0.04).T)[:, None]
    )
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), list(values.values()), list(values), layer="leaves", crs=CRS.to_wkt(),
        geometry_type="MultiPolygon", append=True,
    )  # fmt: skip
    settings = {"resolution_mm": 10, "confidence": 0.5, "min_lesion_mm2": 3}
    settings |= {"lesion_resolution_mm": 10, "scales_chosen": False}
    package.record("leaves", {"date": "2026-07-20", "inputs": {"dsm": None}, "settings": settings})
    return places[:, 0], is_diseased, is_flagged


def trials(true_pct: float, sizes: tuple[int, ...], seeds: int) -> dict[int, dict[str, float]]:
    """For each size of review, the figures of the whole field and of its two halves, over so many flights."""
    results: dict[int, list] = {size: [] for size in sizes}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            x, is_diseased, is_flagged = write_flight(path := Path(folder, "l.gpkg"), true_pct, seed)
            sample = draw_sample(LeafFile(path), max(sizes), seed, ignore_progress)
        parts = np.array([x >= 0, x < SIDE_M / 2, x >= SIDE_M / 2])
        leaves, flagged, diseased = (
            (parts & mask).sum(axis=1) * 1.0 for mask in (True, is_flagged, is_diseased)
        )
        truth = 100 * diseased / leaves
        for size in sizes:
            verdicts = np.where(is_diseased[sample.leaf_ids[:size]], "diseased", "healthy")
            tally = Counter(zip(sample.strata, verdicts, strict=False))
            counts = np.array([[tally[name, verdict] for verdict in VERDICTS] for name in STRATA])
            rates = ErrorRates(
                np.array(list(sample.shares.values())), np.array(list(STRATA.values())), counts
            )
            camera = Camera(Camera.expected(in_view=True))
            found = each_by_itself(flagged, leaves, camera, rates.evidence(camera))
            low, high = found.low, found.high
            is_held = (low <= truth) & (truth <= high)
            figures = (
                found.median[0] - truth[0],
                100 * is_held[0],
                100 * is_held[1:].mean(),
                (high - low)[0],
            )
            results[size].append(figures)
    names = ("bias", "held_pct", "halves_held_pct", "width")
    return {
        size: dict(zip(names, np.mean(rows, axis=0).round(1).tolist(), strict=True))
        for size, rows in results.items()
    }
