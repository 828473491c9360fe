"""Outlines against the pixels that they enclose, and against GDAL's."""

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import assume, given
from hypothesis import strategies as st
from rasterio import features
from scipy import ndimage

from phenoscout.raster.grid import Box
from phenoscout.raster.outlines import exact_outlines, outlines, simple_outlines

IN_PIXELS = Box(0, 0, 1, 1), Affine.identity()


def patches(seed, smoothness, gaps):
    """Four labels and the ground, which touch, enclose each other, and leave slivers between them."""
    heights = ndimage.gaussian_filter(
        np.random.default_rng(seed).random((5, 50, 60)), smoothness, axes=(1, 2)
    )
    second, first = np.sort(heights, axis=0)[-2:]
    labels = (heights.argmax(axis=0) * (first - second >= gaps * heights.std())).astype(np.int32)
    assume(len(np.unique(labels)) == 5)
    return labels


PATCHES = st.builds(patches, st.integers(0, 1000), st.sampled_from([0, 1, 2, 4]), st.sampled_from([0, 0.2]))


@given(seed=st.integers(0, 1000), share=st.floats(0.2, 0.95))
def test_outlines_are_valid_and_exact_even_with_holes_islands_and_corners_that_touch(seed, share):
    mask = np.random.default_rng(seed).random((12, 9)) < share
    to_map = Affine(2, 0, 100, 0, -2, 500)
    (ours,) = exact_outlines(mask.astype(np.int32), Box(30, 40, 42, 49), to_map)
    rows, columns = np.nonzero(mask)
    west, north = to_map @ (columns + 40, rows + 30)
    pixels = shapely.union_all(shapely.box(west, north - 2, west + 2, north))
    assert isinstance(ours, shapely.MultiPolygon)
    assert ours.is_valid
    assert ours.equals(pixels)


@given(labels=PATCHES)
def test_the_outlines_of_labels_that_touch_are_gdals(labels):
    ours = outlines(3 * labels, Affine.identity())
    theirs = [(shapely.geometry.shape(shape), label) for shape, label in features.shapes(3 * labels)]
    assert list(ours) == [3, 6, 9, 12]
    for label, shape in ours.items():
        parts = [shapely.make_valid(part) for part, own in theirs if own == label]
        assert (shape.is_valid, len(shape.geoms)) == (True, len(parts))
        assert shape.equals(shapely.union_all(parts))


def test_a_picture_with_no_label_has_no_outline():
    assert outlines(np.zeros((3, 3), np.int32), Affine.identity()) == {}


@given(labels=PATCHES)
def test_simple_outlines_keep_their_area_and_never_overlap_though_made_apart(labels):
    halves = [(labels > 0) & (labels <= 2), labels > 2]
    shapes = np.concatenate([
        simple_outlines(labels * own, *IN_PIXELS, other) for own, other in (halves, halves[::-1])
    ])  # fmt: skip
    assert shapely.is_valid(shapes).all()
    assert shapely.area(shapes) == pytest.approx(np.bincount(labels.ravel())[1:], rel=0.01)
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum(), abs=1e-9)


@given(labels=PATCHES, seed=st.integers(0, 1000))
def test_an_untouched_pixel_stays_within_its_outline(labels, seed):
    untouched = np.random.default_rng(seed).random(labels.shape) < 0.05
    spots = outlines(labels * untouched, Affine.identity())
    shapes = simple_outlines(labels, *IN_PIXELS, untouched)
    assert all(shapes[label - 1].covers(spot) for label, spot in spots.items())


def test_a_disc_needs_a_fifth_of_its_corners_and_a_square_keeps_its_four():
    labels = (np.hypot(*np.indices((60, 90)) - 30.3) < 25).astype(np.int32)
    labels[5:25, 65:85] = 2
    exact = exact_outlines(labels, *IN_PIXELS)
    disc, square = simple_outlines(labels, *IN_PIXELS, labels < 0)
    assert shapely.get_num_coordinates(disc) < shapely.get_num_coordinates(exact[0]) / 5
    assert disc.hausdorff_distance(exact[0]) < 2
    assert shapely.get_coordinates(square).tolist() == [[65, 5], [85, 5], [85, 25], [65, 25], [65, 5]]


def test_an_outline_needs_no_point_where_two_neighbours_meet_on_its_straight_side():
    labels = np.ones((20, 20), np.int32)
    labels[10:, :8] = 2
    labels[10:, 8:] = 3
    shapes = simple_outlines(labels, *IN_PIXELS, labels < 0)
    assert shapely.get_num_coordinates(shapes).tolist() == [5, 5, 5]
    assert shapely.area(shapes).tolist() == [200, 80, 120]
