"""How well lesions are found on real coffee leaves."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from affine import Affine
from scipy import ndimage

from evaluation.pictures import DATA, labelled, measure, share, some_of
from phenoscout import PixelClass, evaluate_pixels

COFFEE_MM = 0.5
_DIAMETERS_MM = (2, 3, 4, 5, 10, np.inf)


def coffee(split: str, part: slice = slice(None), model: Path | None = None) -> dict:
    """Pixel for pixel: IoU over all the pictures' pixels, and r² of each picture's severity."""
    with some_of(DATA / "lesions" / split, part) as folder:
        result = evaluate_pixels(folder, model=model, pixel_size_mm=COFFEE_MM, resolution_mm=COFFEE_MM)
    lesions, healthy = (result.scores.classes[kind] for kind in ("diseased", "healthy"))
    return {
        "pictures": result.areas,
        "lesion_iou": round(lesions.iou, 3),
        "lesion_recall": round(lesions.recall, 3),
        "lesion_precision": round(lesions.precision, 3),
        "healthy_iou": round(healthy.iou, 3),
        "severity_r2": round(result.scores.severity_r2, 3),
    }


def coffee_recall(split: str, resolution_mm: float, part: slice = slice(None)) -> dict:
    """A labelled lesion is found if a diseased pixel lies on it. Its diameter is that of an equal disc."""
    diameters_mm = []
    hits = []
    for picture, labels in labelled(DATA / "lesions" / split, part):
        result = measure(picture, with_masks=False, pixel_size_mm=COFFEE_MM, resolution_mm=resolution_mm)
        scale = Affine.scale(COFFEE_MM / 1000 / result.classes_transform.a)
        columns, rows = scale @ (np.indices(labels.shape)[::-1] + 0.5)
        # The working grid is rounded to whole pixels, so it may stop short of the picture's last ones.
        classes = np.pad(result.classes, (0, 1), "edge")
        found = classes[rows.astype(int), columns.astype(int)] == PixelClass.DISEASED
        lesions, _ = ndimage.label(labels == PixelClass.DISEASED, np.ones((3, 3)))
        diameters_mm += list(2 * COFFEE_MM * np.sqrt(np.bincount(lesions.ravel())[1:] / np.pi))
        hits += list(np.bincount(lesions.ravel(), found.ravel())[1:] > 0)
    return recall_by_diameter(np.array(diameters_mm), np.array(hits))


def recall_by_diameter(diameters_mm: np.ndarray, hits: np.ndarray) -> dict:
    return {
        f"{low:g}-{high:g} mm": share(hits[inside].sum(), inside.sum())
        for low, high in pairwise(_DIAMETERS_MM)
        if (inside := (diameters_mm >= low) & (diameters_mm < high)).any()
    }
