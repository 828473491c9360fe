"""A user's own polygons are measured as they are, in place of those that a leaf model would find."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from phenoscout.errors import AmbiguousInputWarning, LayerError, SkippedInputWarning, listed, warn
from phenoscout.ground import polygons_of
from phenoscout.leaves.blocks import NOT_CLASSED, Block
from phenoscout.leaves.classification import Classed
from phenoscout.leaves.layers import LEAVES, SCOUTED_FIELDS
from phenoscout.leaves.leaf_map import apart
from phenoscout.leaves.seams import LeafMask
from phenoscout.leaves.survey import Survey
from phenoscout.leaves.surveyed import surveyed_rows
from phenoscout.leaves.tiling import Tile
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.outlines import rasterise_mask
from phenoscout.vector.layers import Features, Source, layer_sizes, read_features
from phenoscout.vector.records import job_of
from phenoscout.vector.schema import Row, kept_fields

LONGEST_M = 2
_REACH_PX = 256
"""Pixels are classed in squares of this side, where those lie beyond a tile and hold a leaf."""
_SAMPLE_FIELDS = (*SCOUTED_FIELDS, "photo_id")
"""Later jobs take leaves with these fields for a sample."""

Task = tuple[Tile, list[int], NDArray[np.object_]]
"""A task is a tile, with the ids and the outlines of the leaves that belong to it."""


@dataclass(frozen=True)
class Outlines:
    """These are a user's leaves in the mosaic's CRS. `kept` has each one's own values, by its id."""

    shapes: NDArray[np.object_]
    kept: dict[int, dict[str, Any]]
    fields: dict[str, str]

    @classmethod
    def read(cls, source: Source, grid: Grid, area: shapely.Geometry | None) -> "Outlines":
        """Read the polygons that lie on the mosaic and in the area, and refuse any that can't be a leaf."""
        if source.layer is None and LEAVES.name in layer_sizes(source.path):
            source = replace(source, layer=LEAVES.name)
        features = read_features(source).to_crs(grid.crs, "the mosaic")
        shapes = features.shapes
        numbers = np.array(features.feature_ids)
        is_seen = shapely.intersects(grid.footprint(grid.box), shapes)
        if not is_seen.any():
            raise source.misplaced("the mosaic")
        if not is_seen.all():
            warn(
                f"{(~is_seen).sum():,} features of {source.path} lie off the mosaic, or have no shape, and "
                f"are left out: {listed(numbers[~is_seen], 10)}.",
                SkippedInputWarning,
            )
        if area is not None:
            is_seen &= shapely.intersects(area, shapely.point_on_surface(shapes))
        rows = np.flatnonzero(is_seen)
        _require_leaf_sized(source, shapes[rows], numbers[rows], grid)
        _warn_of_duplicates(source, shapes[rows], numbers[rows])
        columns = _kept_columns(features)
        has_ids = _has_leaf_ids(features)
        ids = [row["leaf_id"] for row in features.rows] if has_ids else features.feature_ids
        kept = {ids[row]: {new: features.rows[row][old] for old, (new, _) in columns.items()} for row in rows}
        return cls(shapes[rows], kept, dict(columns.values()))

    def tasks(self, survey: Survey, tiles: Sequence[Tile]) -> Iterator[Task]:
        """Give each leaf to the one tile whose core is nearest to an inner point of it."""
        cores = shapely.STRtree([survey.grid.footprint(survey.tiling.core(tile)) for tile in tiles])
        rows = defaultdict(list)
        for row, nearest in enumerate(cores.nearest(shapely.point_on_surface(self.shapes)).tolist()):
            rows[nearest].append(row)
        ids = list(self.kept)
        for number, tile in enumerate(tiles):
            yield tile, [ids[row] for row in rows[number]], self.shapes[rows[number]]

    def with_own_values(self, block: Block) -> Block:
        """Return a block whose leaves have the user's columns too."""
        leaves: list[Row] = [(shape, {**row, **self.kept[row["leaf_id"]]}) for shape, row in block.leaves]
        return replace(block, leaves=leaves)


def measure_outlines(survey: Survey, tile: Tile, ids: Sequence[int], shapes: NDArray[np.object_]) -> Block:
    """Measure a tile's leaves, each on all the pixels inside it, and judge the tile's picture."""
    core = survey.tiling.core(tile)
    leaves = [_mask_of(leaf_id, shape, survey.grid) for leaf_id, shape in zip(ids, shapes, strict=True)]
    box = core.hull(*(leaf.box for leaf in leaves))
    pixels = survey.pixel_view.patch(survey.classifier.context(core))
    seen = pixels.part(core).valid
    classed = Classed.without_evidence(np.full(box.shape, NOT_CLASSED, np.uint8))
    if leaves or survey.class_map:
        classed[core.within(box)] = survey.class_mapper.classify(core, pixels)
    for part in box.split(_REACH_PX):
        wanted = [own for leaf in leaves if (own := leaf.box.overlap(part)) and own.overlap(core) != own]
        if wanted:
            needed = Box.hull(*wanted)
            classed[needed.within(box)] = survey.class_mapper.classify(needed)
    traits: dict[int, Mapping[str, Any]] = {}
    lesions = []
    for group in apart(leaves, box):
        measured = survey.measurer.rows([leaves[index] for index in group], box, classed)
        traits |= {fields["leaf_id"]: fields for _, fields in measured.leaves}
        lesions += measured.lesions
    rows: list[Row] = [
        (polygons_of(shape), {**traits[leaf_id], "confidence": None})
        for leaf_id, shape in zip(ids, shapes, strict=True)
    ]
    qualities = {piece: survey.judge(pixels.part(piece)) for piece in survey.judge.pieces(core)}
    ground = surveyed_rows(survey.grid, core, seen, qualities, survey.judge.source_mm, survey.area)
    return Block(core, rows, ground, survey.for_class_map(classed.classes, box, core), lesions)


def _mask_of(leaf_id: int, shape: shapely.Geometry, grid: Grid) -> LeafMask:
    """Return the pixels whose centres lie in a polygon, or for a sliver those that it touches."""
    box = grid.box_around(shape.bounds).padded(1)
    mask = rasterise_mask(shape, box.shape, grid.transform_of(box))
    if not mask.any():
        mask = rasterise_mask(shape, box.shape, grid.transform_of(box), touched=True)
    return LeafMask(leaf_id, box, mask, confidence=1, cut=False)


def _require_leaf_sized(
    source: Source, shapes: NDArray[np.object_], numbers: NDArray[np.int_], grid: Grid
) -> None:
    metres_per_unit = max(grid.pixel_sides_m()) / abs(grid.transform.determinant) ** 0.5
    left, bottom, right, top = shapely.bounds(shapes).T
    is_long = np.maximum(right - left, top - bottom) * metres_per_unit > LONGEST_M
    if is_long.any():
        raise LayerError(
            f"These features of {source.path} span over {LONGEST_M} m, the limit for a leaf: "
            f"{listed(numbers[is_long], 10)}. Give plots or a field as `area`."
        )


def _warn_of_duplicates(source: Source, shapes: NDArray[np.object_], numbers: NDArray[np.int_]) -> None:
    """Warn of polygons that lie mostly in another, as SAM's masks of a plant and its leaves do."""
    one, other = shapely.STRtree(shapes).query(shapes, "intersects")
    one, other = one[one != other], other[one != other]
    shared = shapely.area(shapely.intersection(shapes[one], shapes[other]))
    if (twice := np.unique(one[shared > shapely.area(shapes[one]) / 2])).size:
        warn(
            f"{twice.size:,} features of {source.path} lie mostly inside another: "
            f"{listed(numbers[twice], 10)}. Each counts as a leaf, so delete those that show the same one.",
            AmbiguousInputWarning,
        )


def _has_leaf_ids(features: Features) -> bool:
    """Return whether the layer has a `leaf_id` that gives each leaf a number of its own."""
    ids = {row.get("leaf_id") for row in features.rows} - {None}
    return features.fields.get("leaf_id") == "int64" and len(ids) == len(features.rows)


def _kept_columns(features: Features) -> Mapping[str, tuple[str, str]]:
    """Return the name and type under which each of the user's columns is kept.

    A confidence fills our own field. Measures that we made of the same polygons are replaced.
    """
    theirs = dict(features.fields)
    adopted = {"confidence": ("confidence", "float")} if theirs.get("confidence") == "float" else {}
    dropped = [*adopted, "leaf_id"] if _has_leaf_ids(features) else list(adopted)
    ours = [*LEAVES.fields, *_SAMPLE_FIELDS]
    if job_of(features.source.path):
        dropped = ours
    others = {name: kind for name, kind in theirs.items() if name not in dropped}
    return adopted | kept_fields(others, ours, features.source.path)
