"""Each leaf gets its verdict, and lesions that agree with it."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from phenoscout.classes import PixelClass
from phenoscout.leaves.classification import Classed
from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.leaves.settings import LeafSettings
from phenoscout.models.protocols import LeafJudge, PixelClassifier
from phenoscout.raster.tracing import Indices

Mask = NDArray[np.bool_]

DISEASED_FROM = 0.5
"""A leaf is diseased from this `disease_chance` up."""
_LEAST_TISSUE_SHARE = 0.3
"""This much of an outline is taken for tissue, or one stray pixel on soil would make a dead leaf."""


@dataclass(frozen=True)
class Verdicts:
    """These are each leaf's chance of disease and number of lesions, and where its tissue and lesions are.

    `diseased` has the flat indices of the lesions' pixels. A chance is NaN from a model that only classes
    pixels, and for an outline that holds no leaf tissue.
    """

    chances: NDArray[np.float64]
    lesions: NDArray[np.float64]
    tissue: Mask
    diseased: Indices


def judge_leaves(
    classifier: PixelClassifier, leaves: LeafMap, pixels: Classed, pixel_area_m2: float, min_lesion_mm2: float
) -> Verdicts:
    """Judge the leaves. A healthy one has no lesion, and a diseased one has one of the default size."""
    spotted = pixels.classes == PixelClass.DISEASED.value
    tissue = spotted | (pixels.classes == PixelClass.HEALTHY.value)
    spots = np.flatnonzero(spotted)
    spots = spots[leaves.labels.take(spots) > 0]
    chances = np.full(leaves.count, np.nan)
    if classifier.card.judges_leaves:
        judge = cast(LeafJudge, classifier)
        tissue_px = leaves.sums(tissue)
        # A leaf that is dead all over has no spot that stands out, and no speck or glint is that large.
        dead_shares = leaves.sums_at(spots) / np.maximum(tissue_px, _LEAST_TISSUE_SHARE * leaves.sizes)
        by_spots = judge.disease_chance(leaves.sums(judge.odds(pixels.evidence)), 1000 * pixel_area_m2**0.5)
        chances = np.where(tissue_px > 0, np.maximum(by_spots, dead_shares).round(4), np.nan)
        is_diseased = chances >= DISEASED_FROM
        spots = spots[is_diseased[leaves.labels.take(spots) - 1]]
        _, firsts = _lesions_among(spots, leaves.labels, pixel_area_m2, LeafSettings.min_lesion_mm2)
        if (spotless := is_diseased & (leaves.sums_at(firsts) == 0)).any():
            added = _likeliest_spots(leaves, spotless, pixels.evidence, pixel_area_m2)
            tissue.put(added, True)
            spots = np.union1d(spots, added)
    diseased, firsts = _lesions_among(spots, leaves.labels, pixel_area_m2, min_lesion_mm2)
    return Verdicts(chances, leaves.sums_at(firsts), tissue, diseased)


def keep_lesions(diseased: Mask, pixel_area_m2: float, min_lesion_mm2: float) -> Mask:
    """Return the mask of the 8-connected clusters of at least `min_lesion_mm2` in plan."""
    _, clusters = cv2.connectedComponents(diseased.view(np.uint8), connectivity=8)
    large = _are_lesions(np.bincount(clusters.ravel()), pixel_area_m2, min_lesion_mm2)
    large[0] = False
    return large.take(np.asarray(clusters))


def _are_lesions(sizes_px: Indices, pixel_area_m2: float, min_lesion_mm2: float) -> Mask:
    # The slack keeps a projection's scale error from deciding about a cluster right on the limit.
    return sizes_px * pixel_area_m2 * 1e6 >= 0.99 * min_lesion_mm2


def _lesions_among(
    spots: Indices, labels: NDArray[np.int32], pixel_area_m2: float, min_lesion_mm2: float
) -> tuple[Indices, Indices]:
    """Return the pixels of `spots` that make lesions, and one pixel of each. A lesion ends with its leaf."""
    width = labels.shape[1] + 1
    places = spots + spots // labels.shape[1]  # A spare column parts the end of a row from the next row.
    owners = labels.take(spots)
    wanted = places + np.array([[1], [width - 1], [width], [width + 1]])
    found = np.searchsorted(places[:-1], wanted)
    touches = (places[found] == wanted) & (owners[found] == owners)
    links = sparse.coo_array((touches[touches], (np.nonzero(touches)[1], found[touches])), (len(spots),) * 2)
    count, clusters = csgraph.connected_components(links, directed=False)
    large = _are_lesions(np.bincount(clusters), pixel_area_m2, min_lesion_mm2)
    members = np.empty(count, np.intp)
    members[clusters] = spots
    return spots[large[clusters]], members[large]


def _likeliest_spots(
    leaves: LeafMap, wanted: Mask, evidence: NDArray[np.uint8], pixel_area_m2: float
) -> Indices:
    """Return the pixels of the smallest lesion around the strongest evidence of each wanted leaf."""

    def lesions(diseased: Mask) -> Mask:
        return keep_lesions(diseased, pixel_area_m2, LeafSettings.min_lesion_mm2)

    pixels = []
    for label in (np.flatnonzero(wanted) + 1).tolist():
        at = leaves.window(label)
        room = lesions(leaves.labels[at] == label)
        spot = np.zeros(room.shape, bool)
        if room.any():
            spot.flat[np.where(room, evidence[at].astype(int), -1).argmax()] = True
            while not lesions(spot).any():
                spot = room & cv2.dilate(spot.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        rows, columns = np.nonzero(spot)
        pixels.append(np.ravel_multi_index((rows + at[0].start, columns + at[1].start), evidence.shape))
    return np.concatenate(pixels)
