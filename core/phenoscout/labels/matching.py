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
"""Leaves are scored down to this confidence: average precision needs the whole precision-recall curve."""
CONFIDENCES = (0.5, 0.75)
"""Precision and recall are reported at these confidences."""
_MATCH_IOU = 0.5
_SLIVER_SHARE = 0.2
"""A leaf with less than this share of itself inside its area is ignored: it is neither hit nor miss."""


@dataclass(frozen=True)
class Counts:
    """This counts the outlines with at least this confidence, and the `hits` among them.

    A hit matches a labelled leaf with an IoU of at least 0.5.
    """

    confidence: float
    hits: int
    outlines: int | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class LeafScores:
    """These are COCO's mask AP and AP50 over `leaves` labelled leaves, and counts at fixed confidences.

    None means unknown, as in the scores of one kind of leaf: a false outline belongs to no kind.
    """

    leaves: int
    ap: float | None
    ap50: float | None
    counts: list[Counts]


@dataclass(frozen=True)
class AreaMatches:
    """This holds a model's outlines in one area, and how they overlap its labels.

    `demanded` marks the labels that count, which are all but slivers. `ious` has the IoU of each pair of
    label and outline that might match.
    """

    area: Area
    shapes: NDArray[np.object_]
    confidences: NDArray[np.float64]
    demanded: NDArray[np.bool_]
    ious: dict[tuple[int, int], float]


def outline_patch(
    detector: LeafDetector, patch: Patch, grid: Grid, confidence: float
) -> list[tuple[shapely.Geometry, float]]:
    """Return the outlines of a patch's leaves on the map, with their confidences."""
    leaves = Segmenter(detector, confidence).leaves_in(patch)
    return list(zip(outlines_of(leaves, grid), (leaf.confidence for leaf in leaves), strict=True))


def outline_sample(detector: LeafDetector, sample: Sample) -> AreaMatches:
    """Outline the leaves in a labelled area, and compare them with its labels."""
    return compare(sample.area, outline_patch(detector, sample.blanked(), sample.grid, CURVE_CONFIDENCE))


def compare(area: Area, found: Sequence[tuple[shapely.Geometry, float]]) -> AreaMatches:
    """Measure how found outlines overlap an area's labels, by their exact shapes within the area."""
    whole = np.array([label.shape for label in area.labels], object)
    true = shapely.intersection(whole, area.outline)
    shapes = np.array([shape for shape, _ in found], object)
    labels, outlines = shapely.STRtree(shapes).query(true)
    shared = shapely.area(shapely.intersection(true[labels], shapes[outlines]))
    ious = shared / (shapely.area(true[labels]) + shapely.area(shapes[outlines]) - shared)
    pairs = zip(labels.tolist(), outlines.tolist(), ious.round(6).tolist(), strict=True)
    return AreaMatches(
        area=area,
        shapes=shapes,
        confidences=np.array([confidence for _, confidence in found], float),
        demanded=shapely.area(true) >= _SLIVER_SHARE * shapely.area(whole),
        ious={(label, outline): iou for label, outline, iou in pairs if iou >= _MATCH_IOU},
    )


def score_leaves(
    results: Sequence[AreaMatches], only: Callable[[Area, Label], bool] | None = None
) -> LeafScores:
    """Score the outlines of all the areas together. With `only`, give just the recall of those leaves."""
    wanted = [
        bool(demanded and (only is None or only(result.area, label)))
        for result in results
        for label, demanded in zip(result.area.labels, result.demanded, strict=True)
    ]
    leaves = sum(wanted)
    counts = []
    if not leaves:
        confidences = np.concatenate([[], *(result.confidences for result in results)])
        for least in CONFIDENCES:
            made = int((confidences >= least).sum())
            counts.append(Counts(least, hits=0, outlines=made, precision=0.0 if made else None, recall=None))
        return LeafScores(0, ap=None, ap50=None, counts=counts)
    scoring = _Scoring(results, wanted)
    images = [image for image in scoring.evalImgs if image]
    counted = ~np.concatenate([image["dtIgnore"][0] for image in images]).astype(bool)
    scores = np.concatenate([image["dtScores"] for image in images])[counted]
    matched = np.concatenate([image["dtMatches"][0] for image in images])[counted] > 0
    for least in CONFIDENCES:
        hits = int(matched[scores >= least].sum())
        total = None if only else int((scores >= least).sum())
        precision = hits / total if total else None
        counts.append(Counts(least, hits, outlines=total, precision=precision, recall=hits / leaves))
    if only:
        return LeafScores(leaves, ap=None, ap50=None, counts=counts)
    precisions = scoring.eval["precision"]
    return LeafScores(leaves, ap=float(precisions.mean()), ap50=float(precisions[0].mean()), counts=counts)


class _Scoring(COCOeval):  # type: ignore[misc]
    """This runs COCO's evaluation on the IoUs that `compare` measured.

    COCO's matching is quadratic in a picture's leaves, so each cluster of shapes that might match is given to
    it as one picture.
    """

    def __init__(self, results: Sequence[AreaMatches], wanted: Sequence[bool]) -> None:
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
        # COCO ignores a crowd, and any outline that matches it.
        labels = [{"iscrowd": float(not is_wanted)} for is_wanted in wanted]
        outlines = [{"score": score} for score in confidences]
        with contextlib.redirect_stdout(io.StringIO()):
            true = _as_coco(labels, 1, clusters)
            found = _as_coco(outlines, len(wanted) + 1, clusters)
            super().__init__(true, found, "bbox")
            self.params.areaRng = [[0, 2]]
            self.params.maxDets = [first_outline]
            self.evaluate()
            self.accumulate()

    def computeIoU(self, image: int, category: int) -> NDArray[np.float64]:
        """Return the IoU of each outline (rows, most confident first) with each label of a cluster."""
        found = sorted(self._dts[image, category], key=lambda annotation: -annotation["score"])
        true = self._gts[image, category]
        return np.array([[self._ious.get((t["id"], f["id"]), 0.0) for t in true] for f in found])


def _as_coco(annotations: Sequence[dict[str, float]], first_id: int, clusters: Sequence[int]) -> COCO:
    """Return a COCO dataset of annotations with ids from `first_id`, each in the picture of its cluster."""
    coco = COCO()
    coco.dataset = {
        "categories": [{"id": 1}],
        "images": [{"id": cluster} for cluster in set(clusters)],
        "annotations": [
            {**annotation, "id": number, "image_id": clusters[number], "category_id": 1, "area": 1}
            for number, annotation in enumerate(annotations, first_id)
        ],
    }
    coco.createIndex()
    return coco
