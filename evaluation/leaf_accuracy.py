"""How well leaves are outlined."""

from pathlib import Path

import numpy as np

import phenoscout
from evaluation.pictures import DATA, measure, read_labels, share, some_of


def scored(labels: Path, **options) -> dict:
    """What `evaluate leaves` gives, with the counts at the default confidence."""
    scores = phenoscout.evaluate_leaves(labels, **options).scores
    counts = scores.counts[0]
    return {
        "ap50": round(scores.ap50, 3),
        "ap": round(scores.ap, 3),
        "true_found": share(counts.hits, scores.leaves),
        "outlines_right": share(counts.hits, counts.outlines),
    }


def seedlings() -> dict:
    mosaic = DATA / "beet/test/seedlings.tif"
    labels = DATA / "beet/test/seedlings_leaves.gpkg"
    return scored(labels, ortho=mosaic, whole=True, resolution_mm=1)


def komatsuna(split: str, resolution_mm: float | None, part: slice = slice(None), **options) -> dict:
    """Only the central plant is labelled, so a neighbour's leaf counts against the model."""
    with some_of(DATA / "komatsuna" / split, part) as folder:
        return scored(folder, pixel_size_mm=1, resolution_mm=resolution_mm, **options)


def healthy_rows(mosaic: Path, green: np.ndarray | None = None) -> dict:
    """Leaves of healthy beet with default settings: how many got a lesion, and how much green they cover."""
    result = measure(mosaic)
    scores = {"given_a_lesion": share(sum(bool(f["lesions"]) for f in result.fields), len(result.fields))}
    if green is not None:
        scores["green_pixels_covered"] = share((np.any(result.masks, axis=0) & green).sum(), green.sum())
    return scores


def rows_south() -> dict:
    green = read_labels(DATA / "beet/test/rows_south_beet.png") > 0
    return healthy_rows(DATA / "beet/test/rows_south.tif", green)
