"""Cases that can be worked out by hand, through real files. A pixel is 2.5 mm, or 0.0625 cm²."""

from itertools import pairwise

import numpy as np
import pytest
from affine import Affine

from phenoscout import PhenoscoutWarning, PixelClass
from tests import garden
from tests.stand_ins import ColourClassifier

EAST, SOUTH = garden.ground_metres()
LEAF = np.s_[40:120, 50:150]
LEAF_CM2 = 80 * 100 * 0.0625


def square_leaf(folder, lesions=(), heights_m=None, **options):
    picture = np.full((*garden.SHAPE, 3), garden.SOIL, np.uint8)
    picture[LEAF] = garden.LEAF
    for at in lesions:
        picture[at] = garden.LESION
    ortho = garden.write(folder / "ortho.tif", picture.transpose(2, 0, 1))
    if heights_m is not None:
        options["dsm"] = garden.write(folder / "dsm.tif", (150 + heights_m[None]).astype(np.float32))
    ((_, fields),) = garden.measure(ortho, **options)
    return fields


def assert_fields(fields, **expected):
    assert {name: fields[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_without_a_dsm_the_slope_is_null_and_the_area_is_the_plan_area(tmp_path):
    fields = square_leaf(tmp_path)
    assert_fields(fields, plan_area_cm2=LEAF_CM2, area_cm2=LEAF_CM2, healthy_cm2=LEAF_CM2, lesions=0)
    assert [fields[name] for name in ("slope_deg", "lesion_mean_cm2", "ds_cover_pct")] == [None, None, 0]


@pytest.mark.parametrize("uphill", [EAST, SOUTH, (EAST - SOUTH) / np.sqrt(2)])
def test_a_plane_tilted_60_degrees_doubles_the_area(tmp_path, uphill):
    fields = square_leaf(tmp_path, [np.s_[50:60, 60:70]], uphill * np.tan(np.radians(60)))
    assert_fields(fields, slope_deg=60, plan_area_cm2=LEAF_CM2, area_cm2=2 * LEAF_CM2, diseased_cm2=12.5)


def test_known_lesions(tmp_path):
    fields = square_leaf(tmp_path, [np.s_[50:60, 60:70], np.s_[80:90, 60:90]])
    assert_fields(fields, lesions=2, diseased_cm2=25, healthy_cm2=475, lesion_mean_cm2=12.5)
    assert_fields(fields, ds_cover_pct=5, ds_area_pct=5)


def test_a_lesion_on_the_steep_half_weighs_more_by_area_than_by_cover(tmp_path):
    fold = np.maximum(EAST - 0.25, 0) * np.tan(np.radians(60))
    fields = square_leaf(tmp_path, [np.s_[60:80, 120:140]], fold)
    assert_fields(fields, ds_cover_pct=5, ds_area_pct=100 * 50 / 750, area_cm2=750)


def test_a_lesion_across_four_tiles_is_one_lesion(tmp_path):
    fields = square_leaf(tmp_path, [np.s_[70:110, 70:110]], tile_px=96, overlap_px=16)
    assert_fields(fields, lesions=1, diseased_cm2=100, plan_area_cm2=LEAF_CM2)


@pytest.mark.parametrize(("second", "lesions"), [((61, 61), 1), ((62, 62), 2)])
def test_pixels_that_touch_at_a_corner_are_one_lesion(tmp_path, second, lesions):
    assert_fields(square_leaf(tmp_path, [(60, 60), second]), lesions=lesions, diseased_cm2=0.125)


def test_a_cluster_under_the_smallest_lesion_counts_as_healthy(tmp_path):
    fields = square_leaf(tmp_path, [(60, 60), np.s_[70, 70:72]], min_lesion_mm2=12.5)
    assert_fields(fields, lesions=1, diseased_cm2=0.125, healthy_cm2=LEAF_CM2 - 0.125)


@pytest.mark.parametrize("resolution_mm", [1, 2.5])
def test_two_millimetres_of_dsm_noise_add_under_five_percent(tmp_path, resolution_mm):
    noise_m = np.random.default_rng(0).normal(0, 0.002, garden.SHAPE)
    fields = square_leaf(tmp_path, heights_m=noise_m, resolution_mm=resolution_mm)
    assert 1 < fields["area_cm2"] / fields["plan_area_cm2"] < 1.05


@pytest.mark.parametrize("shift_px", [0, 2, 10])
def test_a_height_step_at_the_edge_does_not_blow_up_the_area(tmp_path, shift_px):
    heights_m = np.zeros(garden.SHAPE)
    heights_m[LEAF] = 0.3
    assert_fields(square_leaf(tmp_path, heights_m=np.roll(heights_m, shift_px, 1)), area_cm2=LEAF_CM2)


def test_a_wall_is_capped_at_70_degrees(tmp_path):
    assert_fields(square_leaf(tmp_path, heights_m=20 * EAST), slope_deg=70)


def test_a_leaf_with_no_tissue_has_unknown_severity_not_zero(tmp_path):
    class AllOther(ColourClassifier):
        def classify(self, patch):
            return np.full(patch.box.shape, PixelClass.OTHER)

    fields = square_leaf(tmp_path, pixel_model=AllOther())
    assert_fields(fields, plan_area_cm2=LEAF_CM2, healthy_cm2=0)
    assert [fields[name] for name in ("ds_cover_pct", "ds_area_pct", "lesions")] == [None] * 3


@pytest.mark.parametrize("resolution_mm", [1, 2.5])
def test_leaves_that_touch_each_keep_their_own_slope(tmp_path, resolution_mm):
    """A flat leaf lies 10 cm above one that is tilted by 60 degrees, and a narrow one is tilted by 45."""
    heights_m = np.select([EAST < 0.3, EAST < 0.325], [0.9, 0.4 + SOUTH], SOUTH * np.tan(np.radians(60)))
    ortho = garden.write(tmp_path / "ortho.tif")
    dsm = garden.write(tmp_path / "dsm.tif", (150 + heights_m[None]).astype(np.float32))
    leaves = [garden.rectangle(left, 0.1, right, 0.25) for left, right in pairwise([0.2, 0.3, 0.325, 0.45])]
    outlines = garden.write_layer(tmp_path / "outlines.gpkg", leaves)
    found = slopes(ortho, dsm, outlines=outlines, leaf_model=None, resolution_mm=resolution_mm)
    assert found == pytest.approx([45, 0, 60], abs=0.5)


def tilted_dsm(path, crs=garden.UTM, transform=garden.TRANSFORM, shape=garden.SHAPE, unit_m=1, **profile):
    heights_m = 150 + garden.ground_metres(crs, transform, shape)[0]
    return garden.write(
        path, (heights_m[None] / unit_m).astype(np.float32), crs=crs, transform=transform, **profile
    )


def slopes(ortho, dsm, **options):
    return [fields["slope_deg"] for _, fields in garden.measure(ortho, dsm=dsm, **options)]


@pytest.mark.parametrize("crs", [garden.UTM, "EPSG:4326", "EPSG:3857", "EPSG:25833"])
def test_a_dsm_on_another_grid_or_crs_is_warped(tmp_path, ortho, crs):
    dsm = tilted_dsm(tmp_path / "dsm.tif", crs, garden.covering(crs, (70, 90)), (70, 90))
    assert slopes(ortho, dsm) == pytest.approx([45] * 3, rel=0.01)


def test_a_dsm_in_feet_is_converted_if_it_says_so_or_the_user_does(tmp_path, ortho):
    tagged = tilted_dsm(tmp_path / "tagged.tif", unit_m=0.3048, attributes={"units": ["ft"]})
    plain = tilted_dsm(tmp_path / "plain.tif", unit_m=0.3048)
    assert slopes(ortho, tagged) == pytest.approx([45] * 3, rel=0.01)
    assert slopes(ortho, plain, dsm_unit="ft", overwrite=True) == pytest.approx([45] * 3, rel=0.01)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("hole", [-32767, -9999, np.nan])
def test_slope_is_null_over_a_large_hole_and_right_around_a_small_one(tmp_path, ortho, hole, declared):
    heights_m = np.where((EAST < 0.2) | (np.hypot(EAST - 0.66, SOUTH - 0.16) < 0.02), hole, 150 + EAST)
    dsm = garden.write(
        tmp_path / "dsm.tif", heights_m[None].astype(np.float32), nodata=hole if declared else None
    )
    with pytest.warns(PhenoscoutWarning, match="no slope for 1 of 3"):
        assert slopes(ortho, dsm) == [None, *[pytest.approx(45, rel=0.01)] * 2]


def test_slope_is_null_beyond_a_dsm_that_covers_a_part(tmp_path, ortho):
    dsm = tilted_dsm(tmp_path / "dsm.tif", transform=garden.TRANSFORM @ Affine.translation(110, 0))
    with pytest.warns(PhenoscoutWarning, match="no slope for 1 of 3"):
        assert slopes(ortho, dsm) == [None, *[pytest.approx(45, rel=0.01)] * 2]
