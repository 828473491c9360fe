"""How well leaves are outlined."""

import contextlib
import io
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.pictures import DATA, Measured, labelled, masks_of, measure, read_labels, share
from phenoscout.leaves.settings import LeafSettings
from phenoscout.vector.geopackage import read_rows

CURVE_CONFIDENCE = 0.05
"""Average precision needs the whole precision-recall curve, so doubtful leaves are let through."""


def coco_scores(truths: list[list[np.ndarray]], results: list[Measured]) -> dict:
    """COCO mask AP, and the counts at IoU 0.5 for leaves that pass the default confidence."""

    def entry(image: int, mask: np.ndarray, **extra) -> dict:
        encoded = coco_mask.encode(np.asfortranarray(mask, np.uint8))
        return {"image_id": image, "category_id": 1, "segmentation": encoded, **extra}

    true = [entry(n, m, area=m.sum(), iscrowd=0) for n, masks in enumerate(truths) for m in masks]
    found = [
        entry(n, mask, score=fields["confidence"])
        for n, result in enumerate(results)
        for mask, fields in zip(result.masks, result.fields, strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "categories": [{"id": 1}],
            "images": [
                {"id": n, "height": m[0].shape[0], "width": m[0].shape[1]} for n, m in enumerate(truths)
            ],
            "annotations": [leaf | {"id": n} for n, leaf in enumerate(true, 1)],
        }
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(found), "segm")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    hits = np.concatenate([
        image["dtMatches"][0][np.array(image["dtScores"]) >= LeafSettings.confidence] > 0
        for image in scoring.evalImgs[: len(truths)]
    ])  # fmt: skip
    return {
        "ap50": round(float(scoring.stats[1]), 3),
        "ap": round(float(scoring.stats[0]), 3),
        "true_found": share(hits.sum(), len(true)),
        "outlines_right": share(hits.sum(), len(hits)),
    }


def seedlings() -> dict:
    mosaic, labels = DATA / "beet/test/seedlings.tif", DATA / "beet/test/seedlings_leaves.gpkg"
    truth = masks_of([shape for shape, _ in read_rows(labels, "leaves")], mosaic)
    return coco_scores([truth], [measure(mosaic, resolution_mm=1, confidence=CURVE_CONFIDENCE)])


def komatsuna(split: str, resolution_mm: float, part: slice = slice(None)) -> dict:
    """Only the central plant is labelled, so a neighbour's leaf counts against the model."""
    truths, results = [], []
    for picture, colours in labelled(DATA / "komatsuna" / split, part):
        ids = colours[..., :3].astype(np.int32) @ [1 << 16, 1 << 8, 1]
        truths.append([ids == number for number in np.unique(ids) if number])
        results.append(
            measure(picture, pixel_size_mm=1, resolution_mm=resolution_mm, confidence=CURVE_CONFIDENCE)
        )
    return coco_scores(truths, results)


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
