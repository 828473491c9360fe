"""Leaves, false alarms and spot recall on simulated fields. Training draws no `Field`, whatever the seed."""

from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import shapely
from scipy.spatial import KDTree

import phenoscout
from evaluation.faults import GAMMA, as_bytes
from evaluation.field_photos import Flight
from evaluation.lesion_accuracy import recall_by_diameter
from evaluation.pictures import measure, share
from evaluation.real_pictures import Picture, survey
from phenoscout.demo.comparison import SMALLEST_TRUE_CM2, compare_with_truth, match
from phenoscout.vector.reading import read_rows

_CAMERA_WHITE = 0.45
_ALONE_M = 0.015
STAGES = (("sun", 0.6), ("cloud", 0.6), ("sun", 1.0), ("cloud", 1.0))


def simulated(work: Path, **options) -> Path:
    """A simulated field's folder. One that is there from an earlier run is used again."""
    folder = work / "-".join(f"{name}={value}" for name, value in options.items())
    if not (folder / "truth.gpkg").exists():
        phenoscout.simulate_field(folder, **{"width_m": 2, "length_m": 2} | options)
    return folder


def true_leaves_in(folder: Path, shapes: list) -> list[np.ndarray]:
    """For each shape, the severities of its true leaves that show enough to be found."""
    rows = [
        row
        for row in read_rows(folder / "truth.gpkg", "leaves")
        if row[1]["plan_area_cm2"] >= SMALLEST_TRUE_CM2
    ]
    points = shapely.point_on_surface([shape for shape, _ in rows])
    severities = np.array([fields["ds_cover_pct"] for _, fields in rows])
    return [severities[shapely.contains(shape, points)] for shape in shapes]


def healthy_fields(work: Path, seed: int) -> dict:
    """Every outline that gets a lesion is a false alarm, whether or not it is a beet leaf."""
    scores = {}
    for number, (sky, growth) in enumerate(STAGES):
        folder = simulated(work, sky=sky, growth=growth, severity_pct=0, seed=seed + number)
        summary = phenoscout.measure_leaves(folder / "ortho.tif", folder / "leaves.gpkg", overwrite=True)
        found = compare_with_truth(folder / "leaves.gpkg", folder / "truth.gpkg")
        scores[f"{sky}, growth {growth}"] = {
            "given_a_lesion": share(summary.with_lesions, summary.scored),
            "true_found": share(found.true_found, found.true_leaves),
            "outlines_right": share(found.measured_right, found.measured_leaves),
        }
    alarms = [stage["given_a_lesion"] for stage in scores.values()]
    return scores | {"given_a_lesion": share(sum(a["count"] for a in alarms), sum(a["of"] for a in alarms))}


def diseased_field(work: Path, seed: int) -> dict:
    folder = simulated(work, severity_pct=40, focus_radius_m=0.6, seed=seed)
    phenoscout.measure_leaves(
        folder / "ortho.tif", folder / "leaves.gpkg", dsm=folder / "dsm.tif", overwrite=True
    )
    return asdict(compare_with_truth(folder / "leaves.gpkg", folder / "truth.gpkg"))


def young_spots(work: Path, seed: int, flight: Flight) -> dict:
    """Flags in a closed canopy: of the outlined leaves with a spot in view, and of its healthy twin."""
    flags = {"sick": [], "healthy": []}
    options = {"focus_radius_m": 100, "growth": 1, "resolution_mm": flight.pixel_mm, "seed": seed}
    for sky, (kind, severity_pct) in product(("sun", "cloud"), {"sick": 0.5, "healthy": 0}.items()):
        folder = simulated(work, sky=sky, severity_pct=severity_pct, **options)
        result = survey(photographed(folder / "ortho.tif").through(flight.camera))
        measured = list(zip(result.shapes, result.fields, strict=True))
        if severity_pct:
            true = list(read_rows(folder / "truth.gpkg", "leaves"))
            measured = [
                measured[ours] for own, ours, _ in match(true, measured) if true[own][1]["ds_cover_pct"]
            ]
        flags[kind] += [bool(fields["lesions"]) for _, fields in measured]
    return {kind: share(sum(own), len(own)) for kind, own in flags.items()}


def photographed(ortho: Path) -> Picture:
    """A simulated mosaic as an ordinary camera's 8-bit picture."""
    with rasterio.open(ortho) as dataset:
        reflectance = dataset.read([3, 2, 1]).transpose(1, 2, 0) * dataset.scales[0]
        colours = as_bytes(255 * (reflectance / _CAMERA_WHITE) ** (1 / GAMMA))
        return Picture(colours, np.ones(dataset.shape, bool), dataset.transform, dataset.crs)


def spot_recall(work: Path, seed: int, resolution_mm: float) -> dict:
    """A spot is found if a diseased pixel touches it. Only lone spots count: neighbours would flatter."""
    diameters_mm = []
    hits = []
    for sky in ("sun", "cloud"):
        folder = simulated(
            work, sky=sky, severity_pct=0.3, focus_radius_m=100, resolution_mm=resolution_mm, seed=seed
        )
        result = measure(folder / "ortho.tif", with_masks=False)
        rows, columns = np.nonzero(result.classes == phenoscout.PixelClass.DISEASED)
        diseased = KDTree(np.column_stack(result.classes_transform @ (columns + 0.5, rows + 0.5)))
        points, fields = zip(*read_rows(folder / "truth.gpkg", "lesions"), strict=True)
        centres = shapely.get_coordinates(points)
        sizes_mm = np.array([f["diameter_mm"] for f in fields])
        alone = KDTree(centres).query(centres, 2)[0][:, 1] > _ALONE_M
        diameters_mm += list(sizes_mm[alone])
        hits += list((1000 * diseased.query(centres)[0] <= (sizes_mm + resolution_mm) / 2)[alone])
    return recall_by_diameter(np.array(diameters_mm), np.array(hits))
