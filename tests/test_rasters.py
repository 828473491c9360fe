"""A mosaic as users really save it gives the leaves of the clean file."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from rasterio.enums import ColorInterp

import phenoscout
from phenoscout.errors import BandError, GeoreferenceError
from phenoscout.raster import file as raster_file
from phenoscout.raster.composite import Composite
from tests import garden
from tests.garden import TRANSFORM, assert_true_leaves, measure, write

RGB = garden.photograph()
RED, GREEN, BLUE = RGB
OTHER = np.full_like(RED, 77)
FEET = "+proj=tmerc +lon_0=9.5 +lat_0=51 +ellps=WGS84 +units=us-ft"
NO_EPSG = "+proj=laea +lon_0=8 +lat_0=50 +ellps=WGS84"
VOID = np.zeros(garden.SHAPE, bool)
VOID[140:, :100] = True
SEEN_M2 = 0.48 - 0.0625


@pytest.mark.parametrize("crs", [garden.UTM, "EPSG:4326", "EPSG:3857", "EPSG:31467", FEET, NO_EPSG])
def test_areas_are_true_in_any_crs_and_the_output_keeps_it(tmp_path, crs):
    # Fine pixels, so that the discs' own jagged edges take no part of the 1 %.
    transform = garden.covering(crs, shape := (720, 960))
    picture = garden.photograph(crs, transform, shape)
    assert_true_leaves(measure(write(tmp_path / "o.tif", picture, crs=crs, transform=transform)), crs)


@pytest.mark.parametrize(
    ("transform", "shape"),
    [
        pytest.param(TRANSFORM @ Affine.scale(0.4), (600, 800), id="finer"),
        pytest.param(TRANSFORM @ Affine.scale(0.55, 1.15), (209, 582), id="not square"),
        pytest.param(TRANSFORM @ Affine(1, 0, 0, 0, -1, 240), (240, 320), id="south up"),
        pytest.param(
            TRANSFORM @ Affine.rotation(30) @ Affine.translation(-20, -180), (420, 440), id="rotated"
        ),
    ],
)
def test_any_pixel_shape_and_direction(tmp_path, transform, shape):
    picture = garden.photograph(transform=transform, shape=shape)
    assert_true_leaves(measure(write(tmp_path / "o.tif", picture, transform=transform)))


@pytest.mark.parametrize(
    ("values", "profile"),
    [
        pytest.param(RGB.astype(np.uint16) * 128, {}, id="32768 is 1"),
        pytest.param(RGB.astype(np.float32) / 255, {}, id="0 to 1"),
        pytest.param(
            (RGB * np.reshape([10, 20, 40], (3, 1, 1)) + 5000).astype(np.uint16),
            {"attributes": {"scales": [0.1, 0.05, 0.025], "offsets": [-500, -250, -125]}},
            id="scale and offset",
        ),
        pytest.param(RGB, {"tiled": True, "blockxsize": 64, "blockysize": 64}, id="tiled"),
        pytest.param(RGB, {"bigtiff": "yes", "interleave": "band"}, id="BigTIFF"),
        pytest.param(RGB, {"compress": "jpeg", "jpeg_quality": 95}, id="JPEG"),
    ],
)
def test_any_number_type_and_layout(tmp_path, values, profile):
    assert_true_leaves(measure(write(tmp_path / "o.tif", values, **profile)))


def test_a_vrt(tmp_path, ortho):
    rasterio.shutil.copy(ortho, tmp_path / "o.vrt", driver="VRT")
    assert_true_leaves(measure(tmp_path / "o.vrt"))


def test_a_wide_striped_file_is_decoded_once_and_keeps_its_void(tmp_path, monkeypatch):
    monkeypatch.setattr(raster_file, "_CACHE_BYTES", 200_000)
    stages = []
    ortho = write(tmp_path / "o.tif", mask=~VOID, compress="lzw")
    assert_true_leaves(measure(ortho, progress=lambda progress: stages.append(progress.stage)))
    assert stages[0] == "Tiling o.tif"
    assert garden.surveyed_m2(tmp_path) == pytest.approx(SEEN_M2, rel=0.002)


def voided(fill, dtype=np.uint8):
    return np.where(VOID, np.reshape(fill, (-1, 1, 1)), RGB.astype(float)).astype(dtype)


GREEN_VOID = voided(garden.LEAF)
WITH_ALPHA = np.concatenate([GREEN_VOID, 255 * ~VOID[None]]).astype(np.uint8)


@pytest.mark.parametrize(
    ("values", "profile"),
    [
        pytest.param(WITH_ALPHA, {"photometric": "rgb", "alpha": "yes"}, id="alpha"),
        pytest.param(WITH_ALPHA, {"photometric": "minisblack"}, id="untagged alpha"),
        pytest.param(GREEN_VOID, {"mask": ~VOID}, id="mask band"),
        pytest.param(voided(0), {}, id="undeclared black"),
        pytest.param(voided(0), {"nodata": 0}, id="0"),
        pytest.param(voided(255), {"nodata": 255}, id="255"),
        pytest.param(voided(65535, np.uint16), {"nodata": 65535}, id="65535"),
        pytest.param(voided(-10000, np.float32), {"nodata": -10000}, id="-10000"),
        pytest.param(voided(-10000, np.float32), {}, id="undeclared -10000"),
        pytest.param(voided(np.nan, np.float32), {"nodata": np.nan}, id="NaN"),
    ],
)
def test_nothing_is_found_or_surveyed_in_the_void(tmp_path, values, profile):
    assert_true_leaves(measure(write(tmp_path / "o.tif", values, **profile)))
    assert garden.surveyed_m2(tmp_path) == pytest.approx(SEEN_M2, rel=0.002)


def test_a_saturated_channel_or_a_glint_is_no_hole(tmp_path):
    values = np.where(RGB == 180, 255, RGB).astype(np.uint8)
    values[:, 60:64, 60:64] = 255
    rows = measure(write(tmp_path / "o.tif", values, nodata=255))
    assert_true_leaves(rows)
    assert shapely.get_num_interior_rings(rows[0][0].geoms[0]) == 0
    assert garden.surveyed_m2(tmp_path) == pytest.approx(0.48, rel=0.001)


def test_a_leaf_cut_by_the_void_or_the_edge_is_marked(tmp_path):
    values = RGB[:, :, :290].copy()
    values[:, :, :50] = 0
    rows = measure(write(tmp_path / "o.tif", values, nodata=0))
    assert {fields["lesions"]: fields["truncated"] for _, fields in rows} == {0: True, 1: False}
    assert sum(fields["truncated"] for _, fields in rows) == 2


@pytest.mark.parametrize(
    ("planes", "names", "bands"),
    [
        ([BLUE, GREEN, RED, OTHER, OTHER], None, "blue,green,red,rededge,nir"),
        ([BLUE, GREEN, RED, OTHER, OTHER, OTHER], None, "metashape"),
        ([RED, GREEN, BLUE, OTHER, OTHER, np.full_like(RED, 255)], None, "odm"),
        ([OTHER, BLUE, RED, GREEN], None, ["skip", "Blue", "Red", "Green"]),
        ([BLUE, GREEN, RED, OTHER, OTHER], ["Blue-444", "Green", "Red", "Red edge", "NIR"], None),
        ([BLUE, GREEN, RED], ["blue", "green", "red"], None),
        ([RED, GREEN, BLUE, OTHER, OTHER], ["red", "green", "blue", "", ""], "rgb"),
    ],
)
def test_the_option_and_descriptions_beat_colour_tags(tmp_path, planes, names, bands):
    attributes = {"descriptions": names} if names else {}
    ortho = write(tmp_path / "o.tif", np.stack(planes), attributes=attributes, photometric="rgb")
    assert_true_leaves(measure(ortho, bands=bands))


def test_a_list_beats_descriptions_with_a_warning(tmp_path):
    ortho = write(tmp_path / "o.tif", RGB[::-1], attributes={"descriptions": ["red", "green", "blue"]})
    with pytest.warns(phenoscout.PhenoscoutWarning, match="are named red, green, blue"):
        assert_true_leaves(measure(ortho, bands="blue,green,red"))


@pytest.mark.parametrize(
    ("count", "names", "preset", "words"),
    [
        (4, ["Red", "Green", "NIR", "RedEdge"], "sequoia", "are named red, green, nir, rededge"),
        (5, ["", "", "", "NIR", ""], "metashape", "are named nothing"),
        (10, None, "metashape", "has 10 bands"),
        (5, None, "sequoia", "has 5 bands"),
        (5, None, "rgb", "has 5 bands"),
        (4, None, "odm", "names 5 bands"),
    ],
)
def test_a_preset_that_contradicts_the_file_is_refused(tmp_path, count, names, preset, words):
    attributes = {"descriptions": names} if names else {}
    ortho = write(tmp_path / "o.tif", np.stack([OTHER] * count), attributes=attributes)
    with pytest.raises(BandError, match=words):
        measure(ortho, bands=preset)


def test_a_preset_that_contradicts_the_names_of_band_files_is_refused(tmp_path):
    files = [write(tmp_path / f"{name}.tif", OTHER[None]) for name in ("blue", "green", "red")]
    with pytest.raises(BandError, match="are named blue, green, red"):
        measure(files, bands="rgb")


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_an_untagged_white_margin_is_void(tmp_path, dtype, white):
    values = np.where(VOID, white, RGB / 255 * white).astype(dtype)
    assert_true_leaves(measure(write(tmp_path / "o.tif", values)))
    assert garden.surveyed_m2(tmp_path) == pytest.approx(SEEN_M2, rel=0.002)


def test_a_white_glint_in_a_mosaic_with_no_white_margin_is_no_hole(tmp_path):
    values = RGB.copy()
    values[:, 180:220, 20:60] = 255
    measure(write(tmp_path / "o.tif", values))
    assert garden.surveyed_m2(tmp_path) == pytest.approx(0.48, rel=0.002)


def test_colour_tags_give_the_order_of_three_bands(tmp_path):
    tags = {"colorinterp": [ColorInterp.blue, ColorInterp.green, ColorInterp.red]}
    assert_true_leaves(measure(write(tmp_path / "o.tif", RGB[::-1], attributes=tags)))


def test_one_file_for_each_band(tmp_path):
    planes = {"nir": OTHER, "red edge": OTHER, "blue": BLUE, "red": RED, "green": GREEN}
    files = [
        write(tmp_path / f"Red Farm_reflectance_{name}.tif", plane[None]) for name, plane in planes.items()
    ]
    assert_true_leaves(measure(files))


def test_a_missing_crs_can_be_supplied(tmp_path):
    ortho = write(tmp_path / "o.tif", RGB, crs=None)
    with pytest.raises(GeoreferenceError, match="`crs"):
        measure(ortho)
    assert_true_leaves(measure(ortho, crs=garden.UTM))


def test_a_picture_with_no_place_is_measured_from_its_pixel_size(tmp_path):
    rows = measure(write(tmp_path / "o.tif", RGB, crs=None, transform=None), pixel_size_mm=2.5)
    assert rows[0][1]["plan_area_cm2"] == pytest.approx(np.pi * 8**2, rel=0.01)
    assert rows[0][0].centroid.coords[0] == pytest.approx((0.16, 0.6 - 0.15), abs=0.002)


def test_a_camera_without_blue_is_told_so(tmp_path):
    with pytest.raises(BandError, match="needs a blue band"):
        measure(write(tmp_path / "o.tif", np.stack([GREEN, RED, OTHER, OTHER])), bands="sequoia")


def test_the_composite_follows_equation_1():
    bands = np.array([0.05, 0.1, 0.025], np.float32).reshape(3, 1, 1)
    assert Composite().apply(bands, 0.2, linear=True).ravel() == pytest.approx(
        np.power([0.25, 0.5, 0.125], 0.7)
    )
    assert Composite("pixel").apply(bands, 0.2, linear=True).ravel() == pytest.approx(
        np.power([0.5, 1, 0.25], 0.7)
    )
    assert Composite().apply(bands, 0.2, linear=False).ravel() == pytest.approx([0.25, 0.5, 0.125])


def test_inspect_describes_a_mosaic_and_a_dsm(tmp_path, ortho):
    report = phenoscout.inspect_raster(ortho)
    assert (report.suitable, report.bands, report.encoding) == (True, ["red", "green", "blue"], "gamma")
    assert (*report.pixel_mm, *report.extent_m) == pytest.approx((2.5, 2.5, 0.8, 0.6), rel=0.001)
    dsm = phenoscout.inspect_raster(write(tmp_path / "dsm.tif", np.ones((1, 9, 9), np.float32)))
    assert (dsm.kind, dsm.suitable) == ("dsm", True)


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("five_band_float.tif", "`bands`"),
        ("no_crs_uint16.tif", "no CRS"),
        ("soy_ortho.tif", "too coarse"),
    ],
)
def test_real_awkward_mosaics_are_diagnosed(data, name, problem):
    report = phenoscout.inspect_raster(data / "mosaics" / name)
    assert not report.suitable
    assert problem in " ".join(report.problems)


def test_a_real_untagged_alpha_band_is_recognised(data):
    assert phenoscout.inspect_raster(data / "mosaics/untagged_alpha.tif").bands[-1] == "alpha"
