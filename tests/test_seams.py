from functools import cache

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from phenoscout.leaves.seams import Seams
from phenoscout.leaves.tiling import Tiling
from phenoscout.models.protocols import Sighting
from phenoscout.raster.grid import Box
from phenoscout.simulation.field import Field
from tests import garden
from tests.stand_ins import TruthDetector, renumbered


@cache
def closed_canopy():
    """True leaf ids of 3 by 3 m of simulated beet, at 5 mm a pixel. Leaves hide and split one another."""
    ids = Field(3, 3, growth=1, sky="cloud", severity_pct=0).draw(0, 0, (600, 600), 5).leaf_ids
    assert (ids > 0).mean() > 0.9
    return np.unique(ids, return_inverse=True)[1].astype(np.int32)


def longest_leaf_px(ids):
    return max(side.stop - side.start for at in ndimage.find_objects(ids) if at for side in at)


def settle(ids, tile_px, overlap_px, *, spoil=lambda seen, rng: seen, order=list):
    tiling = Tiling(Box(0, 0, *ids.shape), tile_px, overlap_px)

    def sight(tile):
        rng = np.random.default_rng(tile)
        return renumbered(spoil(ids[tiling.box(tile).within(tiling.extent)], rng), rng)

    seams = Seams(tiling, sight)
    return [leaf for tile in order(tiling) for leaf in seams.settle(tile)]


def pixels_of(leaf):
    rows, columns = np.nonzero(leaf.mask)
    return rows + leaf.box.top, columns + leaf.box.left


def whole_leaves(leaves, ids):
    """The true ids that some leaf matches with an IoU of 0.9."""
    sizes = np.bincount(ids.ravel())
    whole = set()
    for leaf in leaves:
        shared = np.bincount(ids[pixels_of(leaf)])
        best = shared.argmax()
        if best and shared[best] >= 0.9 * (sizes[best] + leaf.mask.sum() - shared[best]):
            whole.add(best)
    return whole


def careless(seen, rng):
    """Misses a tenth of the leaves, merges some pairs, and shifts every outline."""
    mapping = np.arange(seen.max() + 1)
    mapping[rng.random(len(mapping)) < 0.1] = 0
    merged = np.flatnonzero(rng.random(len(mapping) - 1) < 0.1) + 1
    mapping[merged] = mapping[merged - 1]
    return np.roll(mapping[seen], rng.integers(-2, 3, 2), (0, 1))


@settings(max_examples=15)
@given(top=st.integers(0, 80), left=st.integers(0, 80), tile_px=st.integers(128, 300))
def test_leaves_of_twice_the_overlap_come_out_once_and_whole_wherever_the_grid_falls(top, left, tile_px):
    ids = closed_canopy()[top:, left:]
    leaves = settle(ids, tile_px, longest_leaf_px(ids) // 2)
    true = len(np.setdiff1d(ids, [0]))
    whole = len(whole_leaves(leaves, ids))
    assert true > 800
    assert whole >= 0.995 * true
    assert len(leaves) - whole <= 0.005 * true


@settings(max_examples=6)
@given(tile_px=st.integers(96, 200), overlap_px=st.integers(16, 32))
def test_tiles_that_disagree_give_leaves_that_never_overlap_in_any_order(tile_px, overlap_px):
    ids = closed_canopy()[:400, :400]
    forwards = settle(ids, tile_px, overlap_px, spoil=careless)
    backwards = settle(ids, tile_px, overlap_px, spoil=careless, order=lambda tiles: list(tiles)[::-1])
    claims = np.zeros(ids.shape, int)
    for leaf in forwards:
        claims[pixels_of(leaf)] += 1
    assert claims.max() == 1
    assert len({leaf.leaf_id for leaf in forwards}) == len(forwards) > 300
    assert {(f.leaf_id, f.mask.tobytes()) for f in forwards} == {
        (b.leaf_id, b.mask.tobytes()) for b in backwards
    }


def test_a_leaf_longer_than_several_tiles_is_whole():
    ids = np.zeros((100, 500), np.int32)
    ids[40:60, 10:490] = 1
    (leaf,) = settle(ids, 100, 20)
    assert (leaf.mask.sum(), leaf.cut) == (20 * 480, False)


def test_a_leaf_whose_rest_the_next_tile_missed_is_marked_as_cut():
    tiling = Tiling(Box(0, 0, 100, 180), 100, 20)
    labels = np.zeros((2, 100, 100), np.int32)
    labels[0, 40:60, 50:] = 1
    seams = Seams(tiling, lambda tile: Sighting(labels[tile[1]], np.ones(1, np.float32)))
    assert [leaf.cut for tile in tiling for leaf in seams.settle(tile)] == [True]


@given(
    rows=st.integers(1, 400),
    columns=st.integers(1, 400),
    tile=st.integers(96, 150),
    overlap=st.integers(16, 32),
)
def test_cores_share_out_the_grid_exactly(rows, columns, tile, overlap):
    tiling = Tiling(Box(0, 0, rows, columns), tile, overlap)
    claims = np.zeros((rows, columns))
    for each in tiling:
        claims[tiling.core(each).within(tiling.extent)] += 1
        assert each in set(tiling.touching(tiling.core(each)))
    assert (claims == 1).all()


def test_the_job_writes_a_closed_canopy_as_valid_polygons_that_do_not_overlap(tmp_path):
    ids = closed_canopy()[:400, :400]
    ortho = garden.write(
        tmp_path / "ortho.tif", np.full((3, 400, 400), np.reshape(garden.LEAF, (3, 1, 1)), np.uint8)
    )
    rows = garden.measure(ortho, leaf_model=TruthDetector(ids), tile_px=160, overlap_px=48)
    shapes = [shape for shape, _ in rows]
    assert len(rows) == pytest.approx(len(np.setdiff1d(ids, [0])), rel=0.005)
    assert shapely.is_valid(shapes).all()
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum(), rel=1e-5)
    plan_m2 = [fields["plan_area_cm2"] / 1e4 for _, fields in rows]
    on_map = pyproj.Proj(garden.UTM)
    scale = on_map.get_factors(*on_map(garden.WEST, garden.NORTH, inverse=True)).areal_scale
    assert scale * sum(plan_m2) == pytest.approx((ids > 0).sum() * 0.0025**2, rel=1e-4)
    # The measures come from the pixels. A stored outline is simplified, and so is held only to 1 % of them.
    assert shapely.area(shapes) == pytest.approx(plan_m2, rel=0.01)
