"""Matches outlines with labelled leaves, and scores them as COCO does."""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from phenoscout.labels.areas import Area, Label
from phenoscout.labels.samples import Sample
from phenoscout.leaves.segmentation import Segmenter, outlines_of
from phenoscout.models.protocols import LeafDetector
from phenoscout.raster.grid import Grid
from phenoscout.raster.mosaic import Patch

CURVE_CONFIDENCE = 0.05
"""Average precision needs the whole precision-recall curve, so doubtful leaves are let through."""
CONFIDENCES = (0.5, 0.75)
_MATCH_IOU = 0.5
_SLIVER_SHARE = 0.2
"""A leaf with less of itself than this inside its area is neither demanded nor counted."""


@dataclass(frozen=True)
class Counts:
    """Outlines with at least this confidence, and how many of them meet a leaf at an IoU of a half."""

    confidence: float
    hits: int
    outlines: int | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class LeafScores:
    """COCO's mask AP and AP50. None is unknown: a false outline belongs to no kind of leaf."""

    leaves: int
    ap: float | None
    ap50: float | None
    counts: list[Counts]


@dataclass(frozen=True)
class Outlined:
    """A model's outlines in one area. `ious` has each pair of label and outline that might match."""

    area: Area
    shapes: NDArray[np.object_]
    confidences: NDArray[np.float64]
    demanded: NDArray[np.bool_]
    ious: dict[tuple[int, int], float]


def find_leaves(
    detector: LeafDetector, patch: Patch, grid: Grid, confidence: float
) -> list[tuple[shapely.Geometry, float]]:
    """The outlines of a patch's leaves on the map, with their confidences."""
    leaves = Segmenter(detector, confidence).leaves_in(patch)
    return list(zip(outlines_of(leaves, grid), (leaf.confidence for leaf in leaves), strict=True))


def outline_sample(detector: LeafDetector, sample: Sample) -> Outlined:
    """What the detector finds in a labelled area."""
    return compare(sample.area, find_leaves(detector, sample.blanked(), sample.grid, CURVE_CONFIDENCE))


def compare(area: Area, found: Sequence[tuple[shapely.Geometry, float]]) -> Outlined:
    """Overlaps are those of the exact shapes, within the area."""
    whole = np.array([label.shape for label in area.labels], object)
    true = shapely.intersection(whole, area.outline)
    shapes = np.array([s for s, _ in found], object)
    ours, theirs = shapely.STRtree(shapes).query(true)
    shared = shapely.area(shapely.intersection(true[ours], shapes[theirs]))
    ious = shared / (shapely.area(true[ours]) + shapely.area(shapes[theirs]) - shared)
    pairs = zip(ours.tolist(), theirs.tolist(), ious.round(6).tolist(), strict=True)
    return Outlined(
        area,
        shapes,
        np.array([confidence for _, confidence in found], float),
        shapely.area(true) >= _SLIVER_SHARE * shapely.area(whole),
        {(label, outline): iou for label, outline, iou in pairs if iou >= _MATCH_IOU},
    )


def score_leaves(
    results: Sequence[Outlined], only: Callable[[Area, Label], bool] | None = None
) -> LeafScores:
    """With `only`, the recall of those leaves."""
    wanted = [
        bool(demanded and (only is None or only(result.area, label)))
        for result in results
        for label, demanded in zip(result.area.labels, result.demanded, strict=True)
    ]
    if not (leaves := sum(wanted)):
        confidences = np.concatenate([[], *(result.confidences for result in results)])
        made = [int((confidences >= least).sum()) for least in CONFIDENCES]
        return LeafScores(
            0,
            None,
            None,
            [Counts(c, 0, n, 0.0 if n else None, None) for c, n in zip(CONFIDENCES, made, strict=True)],
        )
    scoring = _Scoring(results, wanted)
    images = [image for image in scoring.evalImgs if image]
    counted = ~np.concatenate([image["dtIgnore"][0] for image in images]).astype(bool)
    scores = np.concatenate([image["dtScores"] for image in images])[counted]
    matched = np.concatenate([image["dtMatches"][0] for image in images])[counted] > 0
    counts = []
    for least in CONFIDENCES:
        hits = int(matched[scores >= least].sum())
        total = None if only else int((scores >= least).sum())
        counts.append(Counts(least, hits, total, hits / total if total else None, hits / leaves))
    if only:
        return LeafScores(leaves, None, None, counts)
    precisions = scoring.eval["precision"]
    return LeafScores(leaves, float(precisions.mean()), float(precisions[0].mean()), counts)


class _Scoring(COCOeval):  # type: ignore[misc]
    """COCO's matching is quadratic in a picture's leaves. So each cluster that might match is one picture."""

    def __init__(self, results: Sequence[Outlined], wanted: Sequence[bool]) -> None:
        self._ious: dict[tuple[int, int], float] = {}
        first_label = 1
        first_outline = len(wanted) + 1
        for result in results:
            self._ious |= {(first_label + a, first_outline + b): iou for (a, b), iou in result.ious.items()}
            first_label = first_label + len(result.demanded)
            first_outline = first_outline + len(result.shapes)
        pairs = np.array(list(self._ious), int).reshape(-1, 2).T
        links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(first_outline,) * 2)
        clusters = connected_components(links, directed=False)[1].tolist()
        confidences = [float(score) for result in results for score in result.confidences]
        sides = []
        with contextlib.redirect_stdout(io.StringIO()):
            for first, notes in (
                (1, [{"iscrowd": float(not counts)} for counts in wanted]),
                (len(wanted) + 1, [{"score": score} for score in confidences]),
            ):
                sides.append(coco := COCO())
                coco.dataset = {
                    "categories": [{"id": 1}],
                    "images": [{"id": cluster} for cluster in set(clusters)],
                    "annotations": [
                        {**note, "id": number, "image_id": clusters[number], "category_id": 1, "area": 1}
                        for number, note in enumerate(notes, first)
                    ],
                }
                coco.createIndex()
            super().__init__(*sides, "bbox")
            self.params.areaRng = [[0, 2]]
            self.params.maxDets = [first_outline]
            self.evaluate()
            self.accumulate()

    def computeIoU(self, image: int, category: int) -> NDArray[np.float64]:
        found = sorted(self._dts[image, category], key=lambda note: -note["score"])
        true = self._gts[image, category]
        return np.array([[self._ious.get((t["id"], f["id"]), 0.0) for t in true] for f in found])
