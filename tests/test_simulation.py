import numpy as np
import pytest
import rasterio
import shapely

import phenoscout
from phenoscout.errors import OutputError, SettingError
from phenoscout.simulation.field import Field
from phenoscout.vector.reading import read_rows


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return phenoscout.simulate_field(tmp_path_factory.mktemp("field"), width_m=1, length_m=1, severity_pct=3)


def test_the_files_suit_the_leaf_job_without_options(field):
    report = phenoscout.inspect_raster(field.ortho)
    assert (report.suitable, report.bands) == (True, ["blue", "green", "red", "rededge", "nir"])
    assert report.extent_m == pytest.approx((1, 1), rel=0.001)
    assert phenoscout.inspect_raster(field.dsm).suitable


def test_true_leaves_lie_where_the_mosaic_is_green_and_the_dsm_high(field):
    shapes, fields = zip(*read_rows(field.truth, "leaves"), strict=True)
    large = [shape for shape in shapes if shape.area > 0.002]
    points = shapely.get_coordinates(shapely.point_on_surface(large))
    with rasterio.open(field.ortho) as ortho, rasterio.open(field.dsm) as dsm:
        _, _, red, _, nir = np.array(list(ortho.sample(points)), float).T
        heights_m = np.array(list(dsm.sample(points))) - np.percentile(dsm.read(), 5)
    assert len(large) > 20
    assert np.median((nir - red) / (nir + red)) > 0.6
    assert (heights_m > 0.02).mean() > 0.9
    assert sum(f["plan_area_cm2"] for f in fields) == pytest.approx(
        1e4 * shapely.area(shapes).sum(), rel=0.01
    )


def test_spots_are_2_to_5_mm_and_lie_on_their_leaves(field):
    leaves = {fields["leaf_id"]: shape for shape, fields in read_rows(field.truth, "leaves")}
    spots = [(point, f) for point, f in read_rows(field.truth, "lesions") if f["leaf_id"] in leaves]
    assert len(spots) > 100
    assert all(2 <= fields["diameter_mm"] <= 5 for _, fields in spots)
    assert np.mean([leaves[fields["leaf_id"]].distance(point) < 0.003 for point, fields in spots]) > 0.99


def test_a_window_drawn_alone_matches_the_same_ground_drawn_whole():
    whole = Field(1, 1).draw(0, 0, (200, 200), 4)
    part = Field(1, 1).draw(400, 200, (100, 100), 4)
    assert (whole.leaf_ids[50:150, 100:] == part.leaf_ids).all()
    assert part.leaf_ids.any()


def test_growth_runs_from_seedlings_to_a_closed_canopy():
    young, middle, old = ((Field(1, 1, g).draw(0, 0, (125, 125), 8).leaf_ids > 0).mean() for g in (0, 0.6, 1))
    assert young < 0.03 < middle < 0.8 < old


def test_a_healthy_field_has_no_spots_and_a_seed_repeats(tmp_path):
    one, two = (
        phenoscout.simulate_field(tmp_path / n, width_m=0.5, length_m=0.4, severity_pct=0) for n in "ab"
    )
    assert one.lesions == 0 < one.leaves
    assert one.ortho.read_bytes() == two.ortho.read_bytes()


def test_limits_and_existing_files_are_refused(field):
    with pytest.raises(SettingError, match="area"):
        phenoscout.simulate_field(field.ortho.parent, width_m=100, length_m=100)
    with pytest.raises(OutputError, match="`overwrite=True`"):
        phenoscout.simulate_field(field.ortho.parent)
