"""Real pictures go through camera faults and `measure_leaves`, at its defaults."""

import csv
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from PIL import Image
from rasterio.errors import NotGeoreferencedWarning
from scipy import ndimage

import phenoscout
from evaluation import faults
from evaluation.laid_out import FINE_MM, SICK, Layout, lay_out
from evaluation.lesion_accuracy import COFFEE_MM
from evaluation.pictures import DATA, labelled, share
from phenoscout.leaves.quality import faults_among
from phenoscout.raster.outlines import rasterise_labels, rasterise_mask
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.reading import read_rows
from phenoscout.vector.schema import Layer

HEALTHY = {
    "test": ["test/sun", "test/sun_coarse", "test/overcast_a", "test/overcast_b", "test/overcast_c"],
    "validation": ["train/sun", "train/sun_coarse", "train/overcast_d"],
}
_HELD_FROM_COLUMN = {"train/sun": 1680, "train/sun_coarse": 1000}
_CRS = "EPSG:32632"
_WEST = 564_000
_NORTH = 5_710_000
_PART_SHARE = 0.25
"""A leaf is cut up if two outlines each cover this much. It is joined if one covers most of two leaves."""
models: dict[str, Path] = {}
"""Options that name other models than the starters."""


@dataclass
class Picture:
    """Colours (rows, columns, 3), which of them are not void, and their place."""

    colours: np.ndarray
    valid: np.ndarray
    transform: Affine
    crs: str = _CRS

    @classmethod
    def read(cls, path: Path, first_column: int = 0) -> "Picture":
        with rasterio.open(path) as dataset:
            colours = dataset.read([1, 2, 3]).transpose(1, 2, 0)[:, first_column:]
            valid = dataset.dataset_mask()[:, first_column:] > 0
            transform = dataset.transform @ Affine.translation(first_column, 0)
            return cls(colours, valid, transform, dataset.crs)

    @classmethod
    def placed(cls, colours: np.ndarray, pixel_mm: float) -> "Picture":
        transform = Affine(pixel_mm / 1000, 0, _WEST, 0, -pixel_mm / 1000, _NORTH)
        return cls(colours, np.ones(colours.shape[:2], bool), transform)

    def through(self, fault: Callable[[np.ndarray], np.ndarray]) -> "Picture":
        """A camera sees no void, so the nearest colours stand in for it."""
        nearest = ndimage.distance_transform_edt(~self.valid, return_distances=False, return_indices=True)
        return Picture(fault(self.colours[tuple(nearest)]), self.valid, self.transform, self.crs)

    def write(self, path: Path) -> Path:
        planes = np.vstack([self.colours.transpose(2, 0, 1), 255 * self.valid[None].astype(np.uint8)])
        size = dict(zip(("count", "height", "width"), planes.shape, strict=True))
        place = {"crs": self.crs, "transform": self.transform}
        with rasterio.open(path, "w", dtype="uint8", photometric="RGB", alpha="YES", **size, **place) as file:
            file.write(planes)
        return path


@dataclass
class Result:
    """What a user gets: leaves, the cells of a spray map, and the mask of the lesions."""

    shapes: list
    fields: list[dict]
    cells: list[tuple[shapely.Geometry, dict]]
    lesions: np.ndarray
    summary: phenoscout.LeafSummary

    def numbers(self, shape: tuple[int, int], transform: Affine) -> np.ndarray:
        """Each pixel's outline, from 1."""
        return rasterise_labels(self.shapes, shape, transform) if self.shapes else np.zeros(shape, np.int32)

    @property
    def is_diseased(self) -> np.ndarray:
        return np.array([bool(fields["lesions"]) for fields in self.fields], bool)

    @property
    def unreadable_cells(self) -> dict:
        return unreadable_among(self.cells)


def unreadable_among(cells: list[tuple[shapely.Geometry, dict]]) -> dict:
    reasons = [faults_among(values["flags"]) for _, values in cells if values["surveyed_pct"]]
    return share(sum(map(bool, reasons)), len(reasons)) | dict(Counter(r for own in reasons for r in own))


def survey(picture: Picture, *, cell_m: float = 1) -> Result:
    """`leaves`, and then `spray` over the whole picture at 5 %, with no least number of leaves."""
    with (
        tempfile.TemporaryDirectory() as name,
        warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning),
    ):
        folder = Path(name)
        ortho = picture.write(folder / "ortho.tif")
        summary = phenoscout.measure_leaves(ortho, folder / "leaves.gpkg", **models)
        field = Layer("field", "Polygon", {})
        with rasterio.open(ortho) as dataset:
            package = GeoPackage(folder / "field.gpkg", dataset.crs, [field])
            package.append(field, [(shapely.box(*dataset.bounds), {})])
        options = {"cell_m": cell_m, "rate_l_ha": 200, "threshold": 5, "min_leaves": 1, "direction_deg": 0}
        spray = phenoscout.prescribe_spray(
            summary.output, folder / "spray.gpkg", field=package.path, **options
        )
        rows = list(read_rows(summary.output, "leaves"))
        spots = shapely.GeometryCollection([shape for shape, _ in read_rows(summary.output, "lesions")])
        lesions = rasterise_mask(spots, picture.valid.shape, picture.transform)
        cells = list(read_rows(spray.output, "prescription"))
    return Result([shape for shape, _ in rows], [fields for _, fields in rows], cells, lesions, summary)


def beet(name: str) -> Picture:
    return Picture.read(DATA / f"beet/{name}.tif", _HELD_FROM_COLUMN.get(name, 0))


def false_alarms(picture: Picture) -> dict:
    result = survey(picture)
    return {
        "given a lesion": share(result.is_diseased.sum(), len(result.fields)),
        "unreadable cells": result.unreadable_cells,
    }


def green_pixels(picture: Picture) -> np.ndarray:
    """By a plain rule: more green than red or blue."""
    red, green, blue = picture.colours.transpose(2, 0, 1)
    return picture.valid & (green > red) & (green > blue)


def shared_areas(ours: np.ndarray, theirs: np.ndarray, count: int) -> np.ndarray:
    """The pixels that each of their numbers shares with each of our `count`. Both include 0."""
    pairs = theirs.astype(np.int64).ravel() * (count + 1) + ours.ravel()
    return np.bincount(pairs, minlength=(int(theirs.max()) + 1) * (count + 1)).reshape(-1, count + 1)


def outlines_of(name: str) -> dict:
    """Against the model-labelled leaves, and against the green."""
    picture = beet(name)
    result = survey(picture)
    green = green_pixels(picture)
    ours = result.numbers(green.shape, picture.transform)
    scores = {
        "green outlined": share((green & (ours > 0)).sum(), green.sum()),
        "outlined on green": share((green & (ours > 0)).sum(), (ours > 0).sum()),
    }
    if (layer := DATA / f"beet/{name}_leaves.gpkg").exists():
        labels = rasterise_labels(
            [shape for shape, _ in read_rows(layer, "leaves")], green.shape, picture.transform
        )
        shared = shared_areas(ours, labels, len(result.shapes))
        own = shared.sum(axis=1)[1:, None]
        found = shared.sum(axis=0)[1:]
        shared = shared[1:, 1:]
        mostly = shared > own / 2
        scores |= {
            "found": share((shared >= 0.5 * (own + found - shared)).any(axis=1).sum(), len(own)),
            "cut up": share(((shared >= _PART_SHARE * own).sum(axis=1) > 1).sum(), len(own)),
            "joined": share((mostly & (mostly.sum(axis=0) > 1)).any(axis=1).sum(), len(own)),
        }
    return scores | {"outlined at mm": result.summary.resolution_mm}


def spots_found(layout: Layout, pixel_mm: float, fault: Callable = faults.unchanged) -> dict:
    """A photograph is outlined if outlines that lie mostly on it cover half. Some show several leaves."""
    picture = Picture.placed(fault(layout.flown(pixel_mm)), pixel_mm)
    result = survey(picture)
    leaf_ids = layout.leaf_ids[2::4, 2::4]
    transform = Picture.placed(layout.picture, 4 * FINE_MM).transform
    shared = shared_areas(result.numbers(leaf_ids.shape, transform), leaf_ids, len(result.shapes))
    is_own = (shared > shared.sum(axis=0) / 2)[1:, 1:]
    is_outlined = (shared[1:, 1:] * is_own).sum(axis=1) >= shared[1:].sum(axis=1) / 2
    has_lesion = (is_own & result.is_diseased).any(axis=1)
    is_sick = np.isin(layout.kinds, SICK)
    scores = {
        kind: share((is_outlined & has_lesion)[layout.kinds == kind].sum(), (layout.kinds == kind).sum())
        for kind in SICK
    }
    size = result.lesions.shape[::-1]
    spots = np.array(Image.fromarray(layout.spots).resize(size, Image.Resampling.NEAREST))
    return scores | {
        "healthy": share(has_lesion[~is_sick].sum(), (~is_sick).sum()),
        "outlined": share(is_outlined.sum(), len(is_outlined)),
        "lesion pixels on spots": share((result.lesions & spots).sum(), result.lesions.sum()),
        "unreadable cells": result.unreadable_cells,
        "wrongly skipped cells": _wrongly_skipped(result, leaf_ids, transform, is_sick),
        "colour detail mm": _colour_detail_mm(picture),
    }


def _wrongly_skipped(result: Result, leaf_ids: np.ndarray, transform: Affine, is_sick: np.ndarray) -> dict:
    """Cells that would be skipped at a threshold of half their true incidence, the hardest that counts."""
    rows, columns = np.transpose(ndimage.center_of_mass(leaf_ids > 0, leaf_ids, range(1, len(is_sick) + 1)))
    centres = shapely.points(*(transform @ (columns, rows)))
    skipped = []
    for shape, values in result.cells:
        if (inside := shapely.contains(shape, centres)).sum() >= 15:
            skipped.append(not values["flags"] and values["deciding_pct"] < 100 * is_sick[inside].mean() / 2)
    return share(sum(skipped), len(skipped))


def _colour_detail_mm(picture: Picture) -> float | None:
    with tempfile.TemporaryDirectory() as folder:
        return phenoscout.inspect_raster(picture.write(Path(folder, "ortho.tif"))).colour_detail_mm


laid = cache(lay_out)


def camera_jpeg(colours: np.ndarray) -> np.ndarray:
    return faults.jpeg(colours, 92)


def coffee_severity(split: str, step: int = 1) -> dict:
    """Each picture through `leaves --pixel-size 0.5`. One with no leaf found has a severity of 0."""
    folder, part = ("test", slice(None, None, step)) if split == "test" else ("train", slice(None, None, 8))
    with (DATA / "lesions/stress.csv").open(encoding="utf-8") as file:
        rusted = {row["id"] for row in csv.DictReader(file) if row["rust"] == "1"}
    true = []
    measured = []
    has_rust = []
    outlined = 0
    with tempfile.TemporaryDirectory() as work, warnings.catch_warnings():
        warnings.simplefilter("ignore", phenoscout.PhenoscoutWarning)
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        for path, labels in labelled(DATA / "lesions" / folder, part):
            output = Path(work, "leaves.gpkg")
            phenoscout.measure_leaves(path, output, pixel_size_mm=COFFEE_MM, overwrite=True, **models)
            rows = [fields for _, fields in read_rows(output, "leaves")]
            diseased, healthy = (
                sum(fields[f"{kind}_cm2"] for fields in rows) for kind in ("diseased", "healthy")
            )
            true.append((labels == 2).sum() / (labels > 0).sum())
            measured.append(diseased / (diseased + healthy or 1))
            has_rust.append(path.stem in rusted)
            outlined += len(rows) == 1
    errors = np.subtract(measured, true)
    rust = np.array([true, measured])[:, has_rust]
    return {
        "severity r2": round(float(np.corrcoef(true, measured)[0, 1] ** 2), 3),
        "r2 about the 1:1 line": round(float(1 - np.mean(errors**2) / np.var(true)), 3),
        "rust leaves": rust.shape[1],
        "their r2": round(float(np.corrcoef(rust)[0, 1] ** 2), 3),
        "their mean severity, labelled and measured": (100 * rust.mean(axis=1)).round(2).tolist(),
        "outlined as one leaf": share(outlined, len(true)),
    }
