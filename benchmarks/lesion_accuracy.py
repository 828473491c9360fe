"""How well lesions are found on real coffee leaves."""

from itertools import pairwise

import numpy as np
from affine import Affine
from scipy import ndimage

from benchmarks.pictures import DATA, labelled, measure, share
from phenoscout import PixelClass

COFFEE_MM = 0.5
_DIAMETERS_MM = (2, 3, 4, 5, 10, np.inf)


def coffee(split: str, part: slice = slice(None)) -> dict:
    """Pixel for pixel: IoU over all the pictures' pixels, and r² of each picture's severity."""
    both = either = 0
    severities = []
    for picture, labels in labelled(DATA / "lesions" / split, part):
        classes = measure(picture, with_masks=False, pixel_size_mm=COFFEE_MM, resolution_mm=COFFEE_MM).classes
        true, found = labels == PixelClass.DISEASED, classes == PixelClass.DISEASED
        both, either = both + (true & found).sum(), either + (true | found).sum()
        tissue = found.sum() + (classes == PixelClass.HEALTHY).sum()
        severities.append((100 * true.sum() / (labels > 0).sum(), 100 * found.sum() / tissue))
    true_pct, found_pct = np.transpose(severities)
    return {
        "pictures": len(severities),
        "lesion_iou": round(float(both / either), 3),
        "severity_r2": round(float(np.corrcoef(true_pct, found_pct)[0, 1] ** 2), 3),
        "severity_bias_points": round(float(np.mean(found_pct - true_pct)), 2),
    }


def coffee_recall(split: str, resolution_mm: float, part: slice = slice(None)) -> dict:
    """A labelled lesion is found if a diseased pixel lies on it. Its diameter is that of an equal disc."""
    diameters_mm, hits = [], []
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
