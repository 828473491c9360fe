"""Several plots in one camera's frames, and a camera that is nudged."""

import datetime
import shutil

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from PIL import Image

import phenoscout
from evaluation import composed_frames
from phenoscout import errors
from phenoscout.cli.rice_summaries import describe_heading
from phenoscout.heading.tracking import track
from phenoscout.simulation.paddy import paddy_frames
from tests import paddy

HALVES = pandas.DataFrame(
    [("north", "=west", 0, 0, 840, 560), ("north", "east", 840, 0, 1680, 560)],
    columns=["camera", "plot", "left", "top", "right", "bottom"],
)
DAYS = [datetime.date(2026, 8, 6), datetime.date(2026, 8, 10)]


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """Two simulated plots side by side."""
    folder = tmp_path_factory.mktemp("cameras") / "north"
    for (time, west), (_, east) in zip(
        *(paddy_frames(paddy.FIRST, 16, day, day.day) for day in DAYS), strict=True
    ):
        if time.hour == 11:
            paddy.save(folder / f"{time:%Y%m%d%H%M}.jpg", Image.fromarray(np.hstack([west, east])))
    return folder


def heading(camera, tmp_path, regions=HALVES, **options):
    return phenoscout.estimate_heading(
        camera, tmp_path / "h.gpkg", regions=regions, overwrite=True, **options
    )


@pytest.mark.parametrize(("shift", "is_steady"), [(0, True), (0.03, True), (-0.03, False)])
def test_four_plots_of_real_patches_each_get_their_day(data, tmp_path, shift, is_steady):
    regions = composed_frames.four_plots(tmp_path / "camera", shift=shift, is_steady=is_steady)
    rows = heading(tmp_path / "camera", tmp_path, regions).cameras
    assert {row["plot"]: row["heading_date"].day for row in rows} == composed_frames.HEADING
    moves = {flag for row in rows for flag in (row["flags"] or "").split(",")} & {"moved", "view_changed"}
    assert moves == ({"moved"} if shift else set())


def test_each_plot_is_placed_on_the_map_and_compared_with_its_own_date(camera, tmp_path):
    squares = shapely.box([20, 0], 0, [30, 10], 10)
    plots = geopandas.GeoDataFrame(
        {"plot": ["east", "=west"], "variety": ["E", "W"]}, geometry=squares, crs=32632
    )
    regions = HALVES.assign(wkt=["POLYGON ((0 0, 840 0, 840 -560, 0 -560, 0 0))", ""], window=[None, 120])
    files = {"report": tmp_path / "r.html", "charts": tmp_path / "charts"}
    summary = heading(camera, tmp_path, regions, cameras=plots, transplanted="2026-06-01", **files)
    layer = phenoscout.read_layer(summary.output, "heading")
    assert layer[["plot", "variety", "window_px"]].to_numpy().tolist() == [
        ["=west", "W", 140],
        ["east", "E", 120],
    ]
    assert (layer["heading_date"].dt.date.tolist(), layer.total_bounds[0], summary.frames) == (DAYS, 0, 16)
    assert layer.geometry[1].equals(squares[0])
    assert "north: east   2026-08-10" in describe_heading(summary)
    assert "70 days after transplanting" in describe_heading(summary)
    assert sorted(path.name for path in files["charts"].glob("*.svg")) == [
        "1-north-west.svg",
        "2-north-east.svg",
        "all.svg",
    ]
    assert "north: =west" in (files["charts"] / "all.svg").read_text(encoding="utf-8")
    observed = pandas.DataFrame(
        {"camera": "north", "plot": ["east", "=west"], "heading_date": ["2026-08-09"] * 2}
    )
    assert phenoscout.evaluate_flowers(summary.output, observed=observed).errors_days == {
        "=west": -3,
        "east": 1,
    }
    assert heading(camera, tmp_path, regions, workers=2).cached == 16


def test_tables_tell_apart_the_plots_of_one_camera_and_the_cameras_of_one_plot(camera, tmp_path):
    cameras = [camera, shutil.copytree(camera, tmp_path / "south")]
    regions = pandas.concat([HALVES.assign(plot=[1, 2]), HALVES.assign(camera="south", plot=[2, 1])])
    summary = heading(cameras, tmp_path, regions)
    frames = phenoscout.read_layer(summary.output, "frames")[["camera", "plot", "time", "count"]]
    again = phenoscout.estimate_heading(None, tmp_path / "again.gpkg", counts=frames).cameras
    assert {(row["camera"], row["plot"]): row["heading_date"] for row in again} == {
        ("north", "1"): DAYS[0],
        ("north", "2"): DAYS[1],
        ("south", "2"): DAYS[0],
        ("south", "1"): DAYS[1],
    }
    observed = regions[["camera", "plot"]].assign(heading_date=[f"2026-08-0{day}" for day in (6, 7, 8, 9)])
    result = phenoscout.evaluate_flowers(summary.output, observed=observed, panicles=frames, charts=tmp_path)
    assert result.errors_days == {"north: 1": 0, "north: 2": 3, "south: 2": -2, "south: 1": 1}
    assert result.correlations == {name: {"r": pytest.approx(1), "frames": 16} for name in result.errors_days}
    assert "south: 2" in (tmp_path / "dates.svg").read_text(encoding="utf-8")


def test_regions_belong_to_the_frame_that_they_were_drawn_on(camera, tmp_path):
    moved = tmp_path / "north"
    for path in sorted(camera.iterdir()):
        left = 0 if path.name < "20260808" else 280
        paddy.save(moved / path.name, Image.open(path).crop((left, 0, left + 1400, 560)))
    east = HALVES.iloc[1:].assign(left=560, right=1120, picture="202608151100.jpg")
    wanted = heading(camera, tmp_path, HALVES.iloc[1:].assign(right=1400)).output
    counts = phenoscout.read_layer(wanted, "frames")["count"].tolist()
    summary = heading(moved, tmp_path, east, workers=2)
    assert phenoscout.read_layer(summary.output, "frames")["count"].tolist() == pytest.approx(counts, abs=1)
    assert summary.cameras[0]["flags"] == "moved"


def test_a_camera_that_now_shows_something_else_is_flagged(camera, tmp_path):
    turned = shutil.copytree(camera, tmp_path / "north")
    for path in sorted(turned.iterdir())[8:]:
        paddy.save(path, Image.open(path).rotate(180))
    assert all("view_changed" in row["flags"] for row in heading(turned, tmp_path).cameras)


def test_noise_light_and_one_foggy_frame_are_no_move():
    rng = np.random.default_rng(0)
    scene = np.array(paddy.frames()[0][1].convert("L").resize((420, 280)), float)
    views = [np.roll(scene, (5, -9) if day > 12 else (0, 0), (0, 1)) for day in range(20)]
    views[4] = np.full_like(scene, 120)
    noisy = [
        (view * rng.uniform(0.5, 1.3) + rng.normal(0, 15, view.shape)).clip(0, 255).astype(np.uint8)
        for view in views
    ]
    followed = track((datetime.datetime(2026, 8, 1 + day), view) for day, view in enumerate(noisy))
    assert (followed.shifts.tolist(), followed.is_broken) == ([[0, 0]] * 13 + [[-9, 5]] * 7, False)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"right": [840, 2000]},
            r"line 3: plot east runs from \(840, 0\) to \(2000, 560\), off the frame of 1680 by 560",
        ),
        ({"bottom": 100}, "north: =west, of 840 by 100 pixels, is too small for a window of 140"),
        ({"camera": ["north", "south"]}, "unknown camera 'south'.*: north"),
        ({"plot": "east"}, "line 3: each camera and plot needs one row"),
        ({"top": 600}, "top less than bottom"),
        ({"wkt": "LINESTRING (0 0, 500 500)"}, "no area"),
        ({"wkt": "square"}, "must be a polygon"),
        ({"picture": "gone.jpg"}, "drawn on gone.jpg, which is no usable frame"),
    ],
)
def test_a_region_that_cant_serve_is_refused_by_name(camera, tmp_path, change, words):
    with pytest.raises(errors.PhenoscoutError, match=words):
        heading(camera, tmp_path, HALVES.assign(**change))
    assert not (tmp_path / "h.gpkg").exists()
