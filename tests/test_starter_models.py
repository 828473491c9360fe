"""The shipped models, through the real pipeline. The floors lie just under docs/accuracy.md's figures."""

from itertools import product

import numpy as np
import pytest
import rasterio
import shapely

import phenoscout
from evaluation import faults, leaf_accuracy, lesion_accuracy, real_pictures, unseen_fields
from evaluation.field_photos import FLIGHTS, one_by_one, photos_of
from evaluation.pictures import measure
from evaluation.verdicts import field_errors
from phenoscout.demo.comparison import compare_with_truth
from phenoscout.models.card import starter_path
from phenoscout.models.leaf_model import are_plants
from phenoscout.models.masks import label_leaves
from phenoscout.models.pixel_model import classes_by_hysteresis
from phenoscout.vector.reading import read_rows
from tests import garden


def test_the_demo_finds_most_leaves_and_measures_them_well(demo):
    folder, result = demo
    found = compare_with_truth(folder / "leaves.gpkg", folder / "truth.gpkg")
    assert f"{found.true_found:,} of {found.true_leaves:,}" in result.stdout
    assert "Not validated on real Cercospora" in result.stdout
    assert found.true_found > 0.6 * found.true_leaves
    assert found.measured_right > 0.8 * found.measured_leaves
    assert found.severity_r2 > 0.85
    assert found.matched_area_cm2[1] == pytest.approx(found.matched_area_cm2[0], rel=0.1)
    assert found.matched_slope_deg[1] == pytest.approx(found.matched_slope_deg[0], abs=4)


def test_the_demo_goes_on_to_plots_a_report_and_a_spray_map(demo):
    folder, _ = demo
    (focus,) = shapely.points(phenoscout.read_record(folder / "truth.gpkg")["foci"])
    cells = sorted(read_rows(folder / "spray.gpkg", "prescription"), key=lambda row: row[0].distance(focus))
    assert cells[0][1]["reason"] == "threshold"
    assert min(values["di_pct"] for _, values in cells[-4:]) < 2
    sickest = max(
        (values for _, values in read_rows(folder / "season.gpkg", "season")), key=lambda v: v["audpc"]
    )
    assert (sickest["n_dates"], str(sickest["peak_date"])) == (3, "2026-07-28")
    assert len((folder / "plots.csv").read_text(encoding="utf-8-sig").splitlines()) == 5
    assert "4 plots on 3 dates" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def corner(demo):
    with rasterio.open(demo[0] / "ortho.tif") as ortho:
        return ortho.read([3, 2, 1])[:, :, 400:1160]


def test_one_tile_gives_more_leaves_than_torchvisions_caps_allow(tmp_path, corner):
    assert (
        len(measure(garden.write(tmp_path / "o.tif", corner), with_masks=False, encoding="linear").fields)
        > 200
    )


def test_tiles_change_no_pixel_class_and_few_leaves(tmp_path, corner):
    ortho = garden.write(tmp_path / "o.tif", corner)
    whole, tiled = (measure(ortho, with_masks=False, encoding="linear", tile_px=side) for side in (768, 300))
    assert (whole.classes != tiled.classes).mean() < 1e-5
    assert len(tiled.fields) == pytest.approx(len(whole.fields), rel=0.06)


def test_the_number_type_does_not_change_what_the_models_find(tmp_path, corner):
    counts, shares = (
        measure(
            garden.write(tmp_path / "o.tif", values[:, :300, :300]), with_masks=False, encoding="linear"
        ).fields
        for values in (corner, (corner / 32768).astype(np.float32))
    )
    assert counts == shares
    assert counts


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (33, 5)])
def test_a_sliver_of_a_mosaic_is_surveyed(tmp_path, corner, shape):
    ortho = garden.write(tmp_path / "o.tif", corner[:, : shape[0], : shape[1]])
    assert measure(ortho, with_masks=False).classes.shape == shape


def test_a_second_mask_of_the_same_leaf_is_dropped_and_neighbours_share_no_pixel():
    boxes = np.array([[0, 0, 20, 20], [1, 1, 21, 21], [15, 0, 35, 20]], np.float32)
    found = label_leaves(
        boxes, np.float32([0.9, 0.8, 0.7]), np.ones((3, 28, 28), np.float32), np.ones((40, 40), bool)
    )
    assert found.confidences == pytest.approx([0.9, 0.7])
    assert np.bincount(found.labels.ravel())[1:].tolist() == [400, 300]


def test_doubt_alone_makes_no_lesion_but_a_sure_one_keeps_its_size():
    disease = np.array([[0.5, 0.5, 0.1, 0.5, 0.95, 0.5, 0.1]], np.float32)
    chances = np.stack([0 * disease, 1 - disease, disease, 0 * disease])
    assert classes_by_hysteresis(chances, extent=0.4, peak=0.9, spot_extent=0.85).tolist() == [
        [1, 1, 1, 2, 2, 2, 1]
    ]


def test_a_lone_spot_is_found_but_not_swollen_by_its_partly_filled_pixels():
    disease = np.zeros((9, 9), np.float32)
    disease[3:6, 3:6] = 0.6
    disease[4, 4] = 0.75
    chances = np.stack([0 * disease, 1 - disease, disease, 0 * disease])
    assert np.argwhere(
        classes_by_hysteresis(chances, extent=0.3, peak=0.7, spot_extent=0.85) == 2
    ).tolist() == [[4, 4]]


def test_the_cards_state_limits_sources_and_error_rates():
    leaves, pixels = (phenoscout.read_card(starter_path(task)) for task in ("leaves", "pixels"))
    for card in (leaves, pixels):
        assert "Cercospora" in card.limits
        assert card.training_data
        assert all(source["licence"] for source in card.training_data)
    assert 0 <= pixels.scores["false_alarm_pct"] < 5
    assert len(pixels.scores["detection limit, half of simulated spots found"]) == 3


def test_real_rows_are_covered_and_healthy(data):
    scores = leaf_accuracy.rows_south()
    assert scores["green_pixels_covered"]["pct"] >= 80
    assert scores["given_a_lesion"]["count"] <= 1


def test_real_seedlings(data):
    assert leaf_accuracy.seedlings()["ap50"] >= 0.65


def test_real_komatsuna(data):
    assert leaf_accuracy.komatsuna("test", 2.5)["ap50"] >= 0.75


@pytest.mark.slow
def test_real_lesions(data):
    scores = lesion_accuracy.coffee("test")
    assert scores["lesion_iou"] >= 0.70
    assert scores["severity_r2"] >= 0.85
    assert real_pictures.coffee_severity("test")["severity r2"] >= 0.85


@pytest.mark.parametrize("name", ["test/overcast_b", "test/sun"])
def test_real_healthy_beet_gets_few_lesions(data, name):
    assert real_pictures.false_alarms(real_pictures.beet(name))["given a lesion"]["pct"] <= 2


def test_real_grown_leaves_are_found(data):
    scores = real_pictures.outlines_of("test/overcast_b")
    assert scores["found"]["pct"] >= 80
    assert scores["outlined on green"]["pct"] >= 90


def test_real_spots_are_found_as_well_from_a_finer_flight(data):
    layout = real_pictures.laid("validation", swap_colours=False)
    for pixel_mm, fault in ((2.5, faults.unchanged), (1.25, real_pictures.camera_jpeg)):
        scores = real_pictures.spots_found(layout, pixel_mm, fault)
        assert min(scores["frogeye"]["pct"], scores["scorch"]["pct"]) >= 80
        assert scores["healthy"]["pct"] <= 2
        assert scores["lesion pixels on spots"]["pct"] >= 90


@pytest.mark.parametrize("flight", [FLIGHTS[0], FLIGHTS[2]], ids=str)
def test_real_leaves_of_an_orchard_that_was_never_seen(data, flight):
    scores = field_errors("orchard", "test", flight)
    assert scores["false_alarms"]["pct"] <= 4.5
    assert scores["misses"]["pct"] <= 7


def test_a_small_picture_by_itself_is_not_taken_for_one_leaf(data):
    paths = [path for path in photos_of("orchard", "validation") if path.parent.name == "healthy"][:25]
    areas_cm2 = [leaf["plan_area_cm2"] for leaf in one_by_one(paths, FLIGHTS[0]) if leaf]
    assert (len(areas_cm2) >= 24, max(areas_cm2) < 0.75 * 19.2**2) == (True, True)


def test_a_real_closed_canopy_is_outlined_leaf_by_leaf(data):
    scores = unseen_fields.canopy_outlines("healthy")
    assert scores["outlined cm2 in lumps"]["pct"] <= 15
    assert scores["ground cm2 in single leaves"]["pct"] >= 42
    assert scores["flagged"]["pct"] <= 3


def test_the_card_has_both_errors_of_each_source_with_and_without_jpeg():
    rows = phenoscout.read_card(starter_path("pixels")).scores["leaf verdicts"]
    sources = {row["source"] for row in rows}
    assert {(row["source"], row["jpeg"]) for row in rows} == set(product(sources, (False, True)))
    assert {row["source"] for row in rows if not row["learned"]} == {"orchard"}
    assert all(row["false_alarms"]["of"] > 40 for row in rows)
    assert {row["source"] for row in rows if not row["misses"]} == {"healthy beet"}


@pytest.mark.parametrize(
    ("leaves", "score", "is_plant"), [(30, 0.7, True), (30, 0.95, False), (5, 0.7, False)]
)
def test_a_doubtful_box_far_larger_than_the_leaves_around_is_a_plant(leaves, score, is_plant):
    boxes = np.float32([[0, 0, 50, 50]] + [[0, 0, 20, 20]] * leaves)
    assert are_plants(boxes, np.full(leaves + 1, score)).tolist() == [is_plant] + [False] * leaves
