"""Scores against labels."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import phenoscout
from phenoscout.labels.areas import Area, Label
from phenoscout.labels.matching import Counts, compare, score_leaves
from tests import garden, labelled
from tests.labelled import DISCS
from tests.stand_ins import ColourClassifier, ColourDetector


def as_boxes(boxes):
    return [shapely.box(x, y, x + width, y + height) for x, y, width, height in boxes]


def area_of(shapes):
    return Area("", "", None, None, shapely.box(-99, -99, 999, 999), [Label(one, "leaf") for one in shapes])


@given(st.integers(0, 10**6))
def test_average_precision_is_pycocotools_own(seed):
    """On rectangles, whose masks are their boxes. Each leaf has up to two rival outlines."""
    rng = np.random.default_rng(seed)
    results = []
    true = []
    found = []
    for image in range(3):
        boxes = rng.uniform([0, 0, 20, 20], [60, 60, 40, 40], (8, 4))
        guesses = boxes[rng.integers(8, size=12)] + rng.normal(0, 3, (12, 4))
        scores = rng.random(12)
        results.append(compare(area_of(as_boxes(boxes)), list(zip(as_boxes(guesses), scores, strict=True))))
        shared = {"image_id": image, "category_id": 1, "iscrowd": 0, "area": 1}
        true += [shared | {"bbox": list(box), "id": 8 * image + n} for n, box in enumerate(boxes, 1)]
        found += [shared | {"bbox": list(box), "score": s} for box, s in zip(guesses, scores, strict=True)]
    truth = COCO()
    images = [{"id": n} for n in range(3)]
    truth.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": true}
    truth.createIndex()
    theirs = COCOeval(truth, truth.loadRes(found), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    ours = score_leaves(results)
    assert [ours.ap, ours.ap50] == pytest.approx(theirs.stats[:2])


def test_a_closed_canopy_is_not_cut_off_at_cocos_hundred_outlines():
    shapes = as_boxes([(3 * n, 0, 2, 2) for n in range(300)])
    assert score_leaves([compare(area_of(shapes), [(shape, 0.9) for shape in shapes])]).ap == 1


def test_precision_and_recall_at_both_confidences():
    a, b, c, stray = as_boxes([(10 * n, 0, 5, 5) for n in range(4)])
    found = [(a, 0.9), (a, 0.8), (b, 0.6), (c, 0.3), (stray, 0.55)]
    assert score_leaves([compare(area_of([a, b, c]), found)]).counts == [
        Counts(0.5, 2, 4, 2 / 4, 2 / 3),
        Counts(0.75, 1, 2, 1 / 2, 1 / 3),
    ]


def test_scores_by_attributes_of_areas_and_of_leaves_with_an_overlay(ortho, tmp_path):
    """In the west, a leaf is labelled that isn't there. In the east, one isn't labelled."""
    path = tmp_path / "labels.gpkg"
    shapes = [DISCS[0], labelled.disc(0.1, 0.5, 0.05), DISCS[1]]
    labelled.add_layer(path, "leaves", shapes, stage=["early", "late", "early"])
    halves = [garden.rectangle(0, 0, 0.3, 0.6), garden.rectangle(0.3, 0, 0.8, 0.6)]
    labelled.add_layer(path, "areas", halves, light=["sun", "$cloud_$"])
    result = phenoscout.evaluate_leaves(
        path, ortho=ortho, model=ColourDetector(), by="Light, stage", overlay=tmp_path / "o.png"
    )
    rates = {name: (part.counts[0].precision, part.counts[0].recall) for name, part in result.parts.items()}
    assert rates == {
        "light $cloud_$": (0.5, 1),
        "light sun": (1, 0.5),
        "stage early": (None, 1),
        "stage late": (None, 0),
        "light $cloud_$, stage early": (None, 1),
        "light sun, stage early": (None, 1),
        "light sun, stage late": (None, 0),
    }
    with Image.open(tmp_path / "o.png") as overlay:
        assert min(overlay.size) > 200
    with pytest.raises(phenoscout.PhenoscoutError, match="'variety', which the labels lack"):
        phenoscout.evaluate_leaves(path, ortho=ortho, by="variety")


def test_the_confusion_of_pixels(tmp_path):
    mask = labelled.class_mask()
    soil, healthy, diseased = np.bincount(mask.ravel()).tolist()
    mask[:2] = phenoscout.PixelClass.DISEASED
    scores = phenoscout.evaluate_pixels(
        labelled.masks(tmp_path, mask),
        model=ColourClassifier(),
        pixel_size_mm=2.5,
        overlay=tmp_path / "o.png",
    ).scores
    assert scores.confusion == [[soil - 640, 0, 0, 0], [0, healthy, 0, 0], [640, 0, diseased, 0], [0] * 4]
    assert (scores.classes["diseased"].iou, scores.classes["other"].iou) == (
        diseased / (diseased + 640),
        None,
    )
