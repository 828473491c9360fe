"""The sample of leaves to review is stratified by the model's answer, and spread over the field."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from phenoscout.errors import LayerError
from phenoscout.ground import Frame
from phenoscout.incidence.shares import Numbers
from phenoscout.leaves.quality import faults_among
from phenoscout.plots.counting import Counting
from phenoscout.plots.leaf_file import LeafFile
from phenoscout.plots.review_file import STRATA
from phenoscout.plots.tally import counted_leaves
from phenoscout.progress import ProgressCallback

_MAX_CANDIDATES = 200_000
"""Of more leaves than this, a random part stands for all."""
_NEIGHBOURS = 30
_NEAR_SHARE = 0.35
"""This share of the unflagged leaves, those with the most flagged neighbours, are the likeliest misses."""
_EFFORT = np.array([0.22, 0.18, 0.35, 0.25])
"""The strata get these shares of the sample, as far as their leaves go."""
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Sample:
    """A sample lists leaf ids in the order of their review, each with its stratum.

    Any first part of it is a sample too. `shares` has each stratum's share of all the `leaves` that can be
    read.
    """

    leaf_ids: list[int]
    strata: list[str]
    shares: dict[str, float]
    leaves: int


def draw_sample(file: LeafFile, size: int, seed: int, progress: ProgressCallback) -> Sample:
    """Draw up to `size` leaves. A larger sample with the same seed starts with the same ones."""
    rng = np.random.default_rng(seed)
    leaf_ids, lesions, weights, x, y = _candidates(file, rng, progress)
    places_m = shapely.get_coordinates(Frame(file.crs, points := shapely.points(x, y)).to_metres(points))
    tree = KDTree(places_m)
    _, near = tree.query(places_m, k=range(1, min(_NEIGHBOURS, len(x)) + 1))
    suspicion = (lesions[near] > 0).mean(axis=1) + 1e-6 * rng.random(len(x))
    is_near = (
        suspicion > np.quantile(suspicion[lesions == 0], 1 - _NEAR_SHARE)
        if not lesions.all()
        else lesions < 0
    )
    stratum = np.select([lesions == 1, lesions > 1, is_near], [0, 1, 2], 3)
    # Leaves that are close in a k-d tree's order are close on the ground.
    members = [tree.indices[stratum[tree.indices] == number] for number in range(len(STRATA))]
    draws = [_spread(own, weights[own], rng.random()) for own in members]
    shuffling = np.random.default_rng([seed, 1])
    taken = np.zeros(len(STRATA))
    is_left = np.array([len(own) > 0 for own in members])
    chosen: list[int] = []
    while len(chosen) < size and is_left.any():
        # The stratum furthest behind comes next, with enough chance that the order gives nothing away.
        number = int(
            np.argmin(np.where(is_left, (taken + 3 * shuffling.random(len(taken))) / _EFFORT, np.inf))
        )
        if (index := next(draws[number], None)) is None:
            is_left[number] = False
        else:
            chosen.append(index)
            taken[number] += 1
    names = list(STRATA)
    shares = np.bincount(stratum, weights, len(names)) / weights.sum()
    return Sample(
        leaf_ids=leaf_ids[chosen].astype(int).tolist(),
        strata=[names[number] for number in stratum[chosen]],
        shares=dict(zip(names, shares.tolist(), strict=True)),
        leaves=len(x),
    )


def _spread(members: NDArray[np.int_], weights: Numbers, start: float) -> Iterator[int]:
    """Yield each member once, with a chance by its weight, in an order that is evenly spread."""
    ends = np.cumsum(weights) / (weights.sum() or 1)
    spread = np.searchsorted(ends, (start + _GOLDEN * np.arange(min(3 * len(members), 10_000))) % 1)
    yield from dict.fromkeys([*members[spread.clip(max=len(members) - 1)].tolist(), *members.tolist()])


def _candidates(file: LeafFile, rng: np.random.Generator, progress: ProgressCallback) -> Numbers:
    """Return the id, lesions, weight, x and y of the leaves that count, on ground that can be read."""
    faulty = [
        shape
        for shapes, _, qualities in (() if file.photos else file.ground_chunks())
        for shape, quality in zip(shapes, qualities, strict=True)
        if faults_among(quality)
    ]
    unreadable = shapely.STRtree(faulty)
    parts = [np.zeros((5, 0))]
    for chunk, is_kept in counted_leaves(file, Counting(), progress):
        columns = chunk.columns
        is_kept &= rng.random(len(is_kept)) * file.leaves.count < _MAX_CANDIDATES
        if file.photos:
            index, is_readable = file.photos.index_of(columns["photo_id"])
            is_kept &= is_readable
            columns = columns | file.photos.as_sample(index)
        kept = np.flatnonzero(is_kept & (shapely.area(chunk.shapes) > 0))
        points = shapely.centroid(chunk.shapes[kept])
        is_clear = ~np.isin(np.arange(len(kept)), unreadable.query(points, "intersects")[0])
        weights = columns.get("weight", np.ones(len(is_kept)))
        table = [
            columns["leaf_id"][kept],
            columns["lesions"][kept],
            weights[kept],
            *shapely.get_coordinates(points).T,
        ]
        parts.append(np.array(table)[:, is_clear])
    candidates = np.hstack(parts)
    if not candidates.size:
        raise LayerError(
            f"{file.path} has no leaves on ground whose picture can show young spots. A reviewer would see "
            "the same pixels, so a review can't help: fly lower."
        )
    return candidates
