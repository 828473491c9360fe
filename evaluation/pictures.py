"""The public data sets, and the real pipeline run on one picture."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.errors import NotGeoreferencedWarning

import phenoscout
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.vector.reading import read_rows

DATA = Path(os.environ.get("PHENOSCOUT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass
class Measured:
    """Leaves as masks on the picture's own pixels, and classes on the working pixels."""

    masks: list[np.ndarray]
    fields: list[dict]
    classes: np.ndarray
    classes_transform: Affine


def read_labels(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image)


def labelled(folder: Path, part: slice = slice(None)) -> list[tuple[Path, np.ndarray]]:
    """Each picture of `images/` with its array from `labels/`."""
    pictures = sorted((folder / "images").glob("*.jpg"))[part]
    return [(path, read_labels(folder / "labels" / f"{path.stem}.png")) for path in pictures]


@contextmanager
def some_of(folder: Path, part: slice) -> Iterator[Path]:
    """A folder of masks with only these of the pictures."""
    with tempfile.TemporaryDirectory() as copy:
        for name in ("images", "labels"):
            Path(copy, name).mkdir()
            for path in sorted((folder / name).iterdir())[part]:
                shutil.copy(path, Path(copy, name))
        yield Path(copy)


def masks_of(shapes: list, picture: Path, pixel_size_mm: float | None = None) -> list[np.ndarray]:
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(picture) as dataset,
    ):
        size = dataset.shape
        transform = dataset.transform
    if pixel_size_mm:
        transform = Affine.scale(pixel_size_mm / 1000) @ Affine(1, 0, 0, 0, -1, size[0])
    return [rasterise_mask(shape, size, transform) for shape in shapes]


def measure(picture: Path, *, with_masks: bool = True, **options) -> Measured:
    """Run `measure_leaves` as a user would, and read back what it wrote."""
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=phenoscout.PhenoscoutWarning),
    ):
        leaves = Path(folder, "leaves.gpkg")
        classes = Path(folder, "classes.tif")
        phenoscout.measure_leaves(picture, leaves, classes=classes, **options)
        rows = list(read_rows(leaves, "leaves"))
        shapes = [shape for shape, _ in rows if with_masks]
        with rasterio.open(classes) as dataset:
            return Measured(
                masks_of(shapes, picture, options.get("pixel_size_mm")),
                [fields for _, fields in rows],
                dataset.read(1),
                dataset.transform,
            )


def share(count: int, total: int) -> dict:
    """A rate never goes without its counts."""
    return {
        "count": int(count),
        "of": int(total),
        "pct": round(100 * int(count) / total, 1) if total else None,
    }
