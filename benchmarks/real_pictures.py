"""The starters on real pictures, through camera faults: `python -m benchmarks.real_pictures [PART ...]`.

Every figure comes from `measure_leaves` at its defaults. Settings are chosen with `--validation`.
"""

import argparse
import csv
import json
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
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
from benchmarks import faults
from benchmarks.laid_out import FINE_MM, SICK, Layout, lay_out
from benchmarks.lesion_accuracy import COFFEE_MM
from benchmarks.pictures import DATA, labelled, share
from phenoscout.leaves.quality import faults_among
from phenoscout.raster.outlines import rasterise_labels, rasterise_mask
from phenoscout.vector.geopackage import GeoPackage, Layer, read_rows

CASES = DATA.with_name("cases") / "pictures"
HEALTHY = {
    "test": ["test/sun", "test/sun_coarse", "test/overcast_a", "test/overcast_b", "test/overcast_c"],
    "validation": ["train/sun", "train/sun_coarse", "train/overcast_d"],
}
OUTLINED = {"test": ["test/overcast_b", "test/overcast_c"], "validation": ["train/overcast_d"]}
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


def healthy_beet(split: str) -> Iterator[tuple[str, dict]]:
    sun, *others = HEALTHY[split]
    for name in others:
        yield name, false_alarms(beet(name))
    for name, fault in faults.EVERYDAY.items():
        yield f"{sun}, {name}", false_alarms(beet(sun).through(fault))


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
            [shape for shape, _ in read_rows(layer, None)], green.shape, picture.transform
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


def grown_beet(split: str) -> Iterator[tuple[str, dict]]:
    for name in HEALTHY[split]:
        yield name, outlines_of(name)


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


def real_spots(split: str) -> Iterator[tuple[str, dict]]:
    for note, swap in (("", False), (", colours swapped", True)):
        yield f"2.5 mm{note}", spots_found(laid(split, swap_colours=swap), 2.5)
        yield f"1.25 mm, JPEG 92{note}", spots_found(laid(split, swap_colours=swap), 1.25, camera_jpeg)


def pixel_sizes(split: str) -> Iterator[tuple[str, dict]]:
    layout = laid(split, swap_colours=False)
    for pixel_mm in (1, 1.25, 2, 3, 3.4, 4, 5):
        yield f"{pixel_mm} mm", spots_found(layout, pixel_mm)
    for pixel_mm in (1, 1.5, 1.75, 2, 2.5):
        yield f"{pixel_mm} mm, JPEG 92", spots_found(layout, pixel_mm, camera_jpeg)


def degraded_spots(split: str) -> Iterator[tuple[str, dict]]:
    for name, fault in list((faults.EVERYDAY | faults.SEVERE).items())[1:]:
        yield name, spots_found(laid(split, swap_colours=False), 2.5, fault)


def incidence_and_decisions(picture: Picture) -> dict:
    """The field is 70 % diseased, so a threshold of 35 % is the hardest that it must pass."""
    result = survey(picture)
    skipped = [not values["flags"] and values["deciding_pct"] < 35 for _, values in result.cells]
    return {
        "incidence": share(result.is_diseased.sum(), len(result.fields)),
        "unreadable cells": result.unreadable_cells,
        "wrongly skipped cells": share(sum(skipped), len(skipped)),
    }


def young_spots(split: str) -> Iterator[tuple[str, dict]]:
    """Simulated, and the same for both splits: young Cercospora is fainter than any real spots at hand."""
    for path in sorted(CASES.glob("*.tif")):
        yield path.name, incidence_and_decisions(Picture.read(path))
    sharp = Picture.read(CASES / "sharp.tif")
    for name, fault in list((faults.EVERYDAY | faults.SEVERE).items())[1:]:
        yield f"sharp.tif, {name}", incidence_and_decisions(sharp.through(fault))
    for pixel_mm in (3, 3.4, 4, 5):
        size = [round(side * 1000 * sharp.transform.a / pixel_mm) for side in sharp.valid.shape[::-1]]
        colours = np.array(Image.fromarray(sharp.colours).resize(size, Image.Resampling.LANCZOS))
        yield f"sharp.tif, at {pixel_mm} mm", incidence_and_decisions(Picture.placed(colours, pixel_mm))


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


def severity(split: str) -> Iterator[tuple[str, dict]]:
    yield "coffee", coffee_severity(split)


def good_pictures(split: str) -> Iterator[tuple[str, dict]]:
    """These good pictures are in no other part. The demo is simulated."""
    yield "1 mm rows", false_alarms(beet("test/rows_south" if split == "test" else "train/rows_north"))
    with tempfile.TemporaryDirectory() as folder:
        cells = list(read_rows(phenoscout.run_demo(folder).spray.output, "prescription"))
    yield "demo", {"unreadable cells": unreadable_among(cells)}


PARTS = {
    part.__name__: part
    for part in (
        healthy_beet, grown_beet, real_spots, severity, good_pictures,
        pixel_sizes, degraded_spots, young_spots,
    )
}  # fmt: skip


def described(value: object) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    others = {name: count for name, count in value.items() if name not in ("count", "of", "pct")}
    return f"{value['count']}/{value['of']} ({value['pct']} %){f' {others}' if others else ''}"


def run_parts(description: str, parts: dict[str, Callable], *, with_work: bool = False) -> None:
    """Print the scores of the parts that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    if with_work:
        parser.add_argument("work", type=Path, help="keep slow steps here, and reuse them")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--validation", action="store_true", help="use the data that settings are chosen on")
    for option in ("--leaf-model", "--pixel-model"):
        parser.add_argument(option, type=Path, help="instead of the starter")
    arguments = parser.parse_args()
    models.update(leaf_model=arguments.leaf_model, pixel_model=arguments.pixel_model)
    work = [arguments.work] if with_work else []
    for part in arguments.parts or parts:
        print(f"== {part}")
        for name, scores in parts[part]("validation" if arguments.validation else "test", *work):
            print(f"{name}: {'; '.join(f'{key} {described(v)}' for key, v in scores.items())}", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, PARTS)
