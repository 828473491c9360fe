"""Each panicle is counted once, wherever it lies, and a camera's own false alarms are learned."""

import datetime

import numpy as np
import pandas
import pytest
from PIL import Image

import phenoscout
from evaluation import rice_canopies
from phenoscout import errors
from phenoscout.cameras.pictures import resized
from phenoscout.heading.flowering import date_flowering
from phenoscout.models import flower_model
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from tests import paddy


@pytest.fixture(scope="module")
def starter():
    return FlowerModel(starter_path("flowers"))


def day(number):
    return datetime.date(2026, 8, number)


def test_tiles_leave_no_seams(starter, monkeypatch):
    pixels = resized(np.array(paddy.frames()[7][1]), 384, 256)
    whole = starter.peaks(pixels, 64, 0.5)
    monkeypatch.setattr(flower_model, "_TILE_CELLS", 5)
    tiled = starter.peaks(pixels, 64, 0.5)
    assert len(whole.points) == 14
    assert tiled.chances == pytest.approx(whole.chances, abs=1e-3)
    assert tiled.points == pytest.approx(whole.points, abs=0.5)


def test_a_picture_with_small_panicles_is_enlarged(starter):
    frame = np.array(paddy.frames()[7][1])
    large, small = (
        starter.peaks(resized(frame, 6 * side, 4 * side), side, 0.5).points / side for side in (64, 48)
    )
    assert np.linalg.norm(small[:, None] - large, axis=2).min(axis=1).max() < 0.25
    assert len(small) >= 10


def test_the_count_doesnt_depend_on_where_the_frame_starts(data, starter):
    counts = rice_canopies.counts_when_shifted(starter, validation=True, seed=0)
    assert (np.ptp(counts) < 0.1 * np.mean(counts), np.mean(counts)) == (True, pytest.approx(25, abs=2))


def test_rice_before_heading_has_hardly_a_flower(data, starter):
    assert rice_canopies.before_heading(starter)["pct"] <= 0.5


def test_the_papers_method_and_a_stride_count_the_windows_of_a_grid(tmp_path):
    camera = paddy.camera(tmp_path / "a")
    ways = ({}, {"method": "paper"}, {"stride_px": 70})
    results = [
        phenoscout.estimate_heading(camera, tmp_path / f"{n}.gpkg", **way) for n, way in enumerate(ways)
    ]
    assert [result.cameras[0]["stride_px"] for result in results] == [None, 140, 70]
    assert [phenoscout.read_layer(one.output, "frames")["windows"][0] for one in results] == [24, 24, 77]
    assert {result.cameras[0]["heading_date"] for result in results} == {paddy.HEADING}


@pytest.fixture(scope="module")
def weedy(tmp_path_factory):
    """Beside the plot stand four plants that look in flower on most days. Its own panicles are real."""
    folder = tmp_path_factory.mktemp("cameras") / "weedy"
    for number, (time, frame) in enumerate(paddy.frames()):
        weeds = np.array(paddy.frames()[5 if number % 4 else 0][1])[::-1]
        paddy.save(folder / f"{time:%Y%m%d%H%M}.jpg", Image.fromarray(np.hstack([frame, weeds])))
    return folder


def test_false_alarms_are_learned_from_the_frames_before_any_flowers(weedy, tmp_path):
    plain = phenoscout.estimate_heading(weedy, tmp_path / "a.gpkg", method="paper")
    summary = phenoscout.estimate_heading(
        weedy, tmp_path / "b.gpkg", no_flowers_until="2026-08-03", report=tmp_path / "r.html"
    )
    (row,) = summary.cameras
    assert (row["heading_date"], row["no_flowers_until"], row["false_alarms"], row["flags"]) == (
        day(8),
        day(3),
        12,
        None,
    )
    before, after = (
        phenoscout.read_layer(one.output, "frames")["count"][12:].sum() for one in (plain, summary)
    )
    assert (before >= 15, after) == (True, 0)
    assert phenoscout.read_layer(summary.output, "frames")["count"][7] >= 10
    assert "before any flowers: 12" in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(errors.SettingError, match="the first frame is of 2026-08-01"):
        phenoscout.estimate_heading(weedy, tmp_path / "c.gpkg", no_flowers_until="2025-08-03")


def test_a_hard_series_of_real_patches_is_dated_without_a_flag(data, tmp_path):
    row = rice_canopies.date_hard_series(tmp_path, validation=True, seed=0)
    assert (abs(row["error_days"]) < 0.5, row["first_flower_error_days"], row["flags"]) == (True, 0, None)
    assert row["no_flowers_until"] == datetime.date(2013, 8, 19)


@pytest.mark.parametrize("seed", range(10))
def test_a_false_detection_now_and_then_moves_no_first_flowers_and_raises_no_flag(seed):
    times = [datetime.datetime(2026, 8, number, hour) for number in range(1, 25) for hour in (9, 11, 13, 15)]
    daily = np.zeros(24)
    daily[9:16] = [4, 8, 12, 14, 12, 8, 4]
    flowers = np.outer(daily, [0.25, 1, 0.6, 0.15]).round().ravel()
    chances = np.repeat(np.where(np.arange(24) < 13, 0.15, 0.35), 4)
    dating = date_flowering(times, flowers + (np.random.default_rng(seed).random(96) < chances), "corrected")
    assert (dating.heading_date, dating.flags) == (day(13), [])
    assert day(9) <= dating.first_flower_date <= day(10)


def test_drone_pictures_get_no_date_from_the_starter(data, tmp_path):
    summary = phenoscout.estimate_heading(data / "rice/uav_series", tmp_path / "h.gpkg", each_subfolder=True)
    assert {row["heading_date"] for row in summary.cameras} == {None}
    assert {row["flags"] for row in summary.cameras} <= {"too_coarse", "unfamiliar"}


def test_counts_need_no_pictures(tmp_path):
    counts = pandas.DataFrame({"time": pandas.date_range("2026-08-01 11:00", periods=13)})
    counts["count"] = [0, 0, 0, 0, 4, 9, 12, 9, 4, 0, 0, 0, 0]
    (row,) = phenoscout.estimate_heading(counts=counts, output=tmp_path / "h.gpkg").cameras
    assert row["heading_date"] == day(7)
    late = phenoscout.estimate_heading(counts=counts, output=tmp_path / "l.gpkg", no_flowers_until=day(6))
    assert "flowers_too_early" in late.cameras[0]["flags"]
