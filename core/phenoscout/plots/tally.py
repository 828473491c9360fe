"""The leaves in each of many shapes are added up in one pass, and in bounded memory."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import LayerError
from phenoscout.ground import inner_points
from phenoscout.incidence.clusters import Quadrats
from phenoscout.incidence.shares import Numbers, ratio, wilson_pct
from phenoscout.leaves.layers import TRAITS
from phenoscout.leaves.quality import FAULTS, faults_among
from phenoscout.plots.counting import VARIANTS, Counting
from phenoscout.plots.leaf_file import Chunk, LeafFile
from phenoscout.progress import Progress, ProgressCallback

Members = tuple[NDArray[np.int_], dict[str, Numbers]]
"""Members give, for each leaf in a shape, the shape's index and the leaf's fields."""


def surveyed_pct(file: LeafFile, shapes: NDArray[np.object_], *, weighted: bool = False) -> Numbers:
    """Return the share of each shape that was seen, or if `weighted` that its quadrats stand for."""
    if file.photos:
        return file.photos.coverage(shapes)["represented_pct" if weighted else "surveyed_pct"]
    seen = sum(_areas_by_quality(file, shapes, weighted=weighted).values(), np.zeros(len(shapes)))
    return np.nan_to_num(100 * ratio(seen, shapely.area(shapes))).round(4).clip(0, 100)


def unreadable_pct(file: LeafFile, shapes: NDArray[np.object_]) -> dict[str, Numbers]:
    """Return the share of each shape's surveyed ground that can't be read, and the share with each fault."""
    if file.photos:
        shares = file.photos.coverage(shapes)
        return {name: shares[name] for name in ("unreadable_pct", *FAULTS)}
    if not file.judged:
        return {name: np.full(len(shapes), np.nan) for name in ("unreadable_pct", *FAULTS)}
    areas = _areas_by_quality(file, shapes, weighted=file.scouted)
    nothing = np.zeros(len(shapes))

    def share(faults: Collection[str]) -> Numbers:
        faulty = (area for quality, area in areas.items() if set(faults_among(quality)) & set(faults))
        return (100 * ratio(sum(faulty, nothing), sum(areas.values(), nothing))).round(4)

    return {"unreadable_pct": share(FAULTS)} | {fault: share([fault]) for fault in FAULTS}


def _areas_by_quality(file: LeafFile, shapes: NDArray[np.object_], *, weighted: bool) -> dict[str, Numbers]:
    """Return, for each verdict on the picture, the surveyed area of each shape that has it."""
    tree = shapely.STRtree(shapes)
    seen: dict[str, Numbers] = defaultdict(lambda: np.zeros(len(shapes)))
    for pieces, weights, own in file.ground_chunks():
        piece, shape = tree.query(pieces)
        areas = shapely.area(shapely.intersection(pieces[piece], shapes[shape]))
        if weighted:
            areas = areas * weights[piece]
        qualities = own[piece]
        for quality in np.unique(qualities).tolist():
            np.add.at(seen[quality], shape[qualities == quality], areas[qualities == quality])
    return seen


def tally(
    file: LeafFile, shapes: NDArray[np.object_], counting: Counting, progress: ProgressCallback
) -> dict[str, Numbers]:
    """Return counts, mean traits and incidences, each as a column with a value for every shape.

    NaN is unknown.
    """
    sums: dict[str, Numbers] = defaultdict(lambda: np.zeros(len(shapes)))
    members = _members(file, shapes, counting, progress)
    if counting.sample:
        members = _sampled(members, counting.sample, counting.seed)
    quadrats = Quadrats()
    for index, leaves in members:
        diseased = counting.is_diseased(leaves)
        weight = leaves.get("weight", np.ones(len(index)))
        weighted: dict[str, NDArray[np.bool_] | Numbers] = {
            "leaves": np.ones(len(index)),
            "di_pct": diseased,
            **{name: leaves[trait] >= least for name, (trait, least) in VARIANTS.items()},
            **{trait: np.nan_to_num(leaves[trait]) for trait in TRAITS},
            **{f"with {trait}": np.isfinite(leaves[trait]) for trait in TRAITS},
        }
        columns = {name: weight * values for name, values in weighted.items()}
        for name, values in (columns | {"n_leaves": np.ones(len(index)), "n_diseased": diseased}).items():
            sums[name] += np.bincount(index, values, len(shapes))
        if file.is_sample:
            quadrats.add(index, leaves["quadrat"], weight, diseased)
    seen_pct = surveyed_pct(file, shapes)
    result = {
        "n_leaves": sums["n_leaves"],
        "n_diseased": sums["n_diseased"],
        **unreadable_pct(file, shapes),
        **{trait: ratio(sums[trait], sums[f"with {trait}"]) for trait in TRAITS},
        **{name: ratio(100 * sums[name], sums["leaves"]) for name in ("di_pct", *VARIANTS)},
    }
    leaves_worth = sums["n_leaves"]
    if file.is_sample:
        result["n_quadrats"], leaves_worth = quadrats.worth(seen_pct / 100)
        result["represented_pct"] = surveyed_pct(file, shapes, weighted=True)
    result["effective_leaves"] = leaves_worth
    diseased_worth = leaves_worth * (result["di_pct"] / 100).clip(0, 1)
    result["di_low_pct"], result["di_high_pct"] = wilson_pct(diseased_worth, leaves_worth)
    return {name: np.where(seen_pct, v, np.nan) for name, v in result.items()} | {"surveyed_pct": seen_pct}


def counted_leaves(
    file: LeafFile, counting: Counting, progress: ProgressCallback
) -> Iterator[tuple[Chunk, NDArray[np.bool_]]]:
    """Yield the leaves chunk by chunk, with which of them count.

    A leaf without a severity is neither healthy nor diseased, and doesn't.
    """
    done = 0
    for chunk in file.leaf_chunks():
        progress(Progress("Counting leaves", done, file.leaves.count))
        done += len(chunk.shapes)
        is_small = chunk.columns["area_cm2"] < counting.min_leaf_cm2
        counted = np.isfinite(chunk.columns["ds_cover_pct"]) & ~is_small
        if np.isnan(chunk.columns["lesions"][counted]).any():
            raise LayerError(
                f"Some leaves of {file.path} have a severity but no count of lesions, "
                "and would pass for healthy. Fill it in, or delete those leaves."
            )
        yield chunk, counted
    progress(Progress("Counting leaves", done, done))


def _members(
    file: LeafFile, shapes: NDArray[np.object_], counting: Counting, progress: ProgressCallback
) -> Iterator[Members]:
    """Yield the leaves that count, chunk by chunk, with the shape that each lies in.

    A photo's leaves all lie at its centre, since its bearing may be wrong.
    """
    tree = shapely.STRtree(shapes)
    shapely.prepare(shapes)
    for chunk, counted in counted_leaves(file, counting, progress):
        columns = chunk.columns
        if file.photos:
            index, is_readable = file.photos.index_of(columns["photo_id"])
            points = file.photos.points[index]
            counted &= is_readable
            columns = columns | file.photos.as_sample(index)
        else:
            points = inner_points(chunk.shapes, file.crs)
        leaf, shape = tree.query(points)
        kept = counted[leaf] & shapely.contains(shapes[shape], points[leaf])
        yield shape[kept], {name: values[leaf[kept]] for name, values in columns.items()}


def _sampled(members: Iterable[Members], size: int, seed: int) -> Iterator[Members]:
    """Yield a random sample of up to `size` leaves from each shape.

    It is a bottom-k sample: the leaves with the lowest hashes of their id and the seed.
    """
    kept: list[Members] = []
    for new in members:
        kept.append(new)
        if sum(len(index) for index, _ in kept[1:]) > len(kept[0][0]):
            kept = [_lowest_hashes(kept, size, seed)]
    if kept:
        yield _lowest_hashes(kept, size, seed)


def _lowest_hashes(parts: list[Members], size: int, seed: int) -> Members:
    """Merge the `parts`, and keep the `size` leaves of each shape whose hashes are lowest."""
    index = np.concatenate([part[0] for part in parts])
    leaves = {name: np.concatenate([part[1][name] for part in parts]) for name in parts[0][1]}
    # The mixing steps of SplitMix64 (Steele et al. 2014).
    hashes = leaves["leaf_id"].astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    order = np.lexsort((hashes, index))
    rank_in_shape = np.arange(len(order)) - np.searchsorted(index[order], index[order])
    chosen = order[rank_in_shape < size]
    return index[chosen], {name: values[chosen] for name, values in leaves.items()}
