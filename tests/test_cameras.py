"""Camera folders as people have them, through the starter model."""

import datetime
import shutil
import sqlite3
from contextlib import closing

import fiona
import pytest
import shapely
from PIL import Image

import phenoscout
from phenoscout.cameras.times import time_in_name
from phenoscout.heading import series
from phenoscout.vector.reading import read_rows
from tests import farm, paddy
from tests.paddy import save

Warned = phenoscout.PhenoscoutWarning


def frames_of(folder, **options):
    output = folder.with_suffix(".gpkg")
    phenoscout.estimate_heading(folder, output, overwrite=True, **options)
    return {row["picture"]: row for row in paddy.table(output, "frames")}


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("201308220804.jpg", "2013-08-22 08:04:00"),
        ("harvard_2009_06_30_120138.jpg", "2009-06-30 12:01:38"),
        ("J2B307_20240822_UAV4m.jpg", "2024-08-22 12:00:00"),
        ("PXL_20240822_093015123.jpg", "2024-08-22 09:30:15"),
        ("2013-08-22/08-04.jpg", "2013-08-22 08:04:00"),
        ("2013/08/22/0804.jpg", "2013-08-22 08:04:00"),
        ("2013-08-30/2013-08-22T08.04.05.jpg", "2013-08-22 08:04:05"),
        ("rice 2026-08-22 02.05.07 PM.jpg", "2026-08-22 14:05:07"),
        ("2026-08-22 at 9.05.07\N{NARROW NO-BREAK SPACE}AM.png", "2026-08-22 09:05:07"),
        ("20260822_1205am.jpg", "2026-08-22 00:05:00"),
        ("20260822_1205_pm.jpg", "2026-08-22 12:05:00"),
        ("20260822_205pm.jpg", "2026-08-22 14:05:00"),
        ("2026-08-22 2 p.m..jpg", "2026-08-22 14:00:00"),
        ("20260822_0905_ambient.jpg", "2026-08-22 09:05:00"),
        ("2026-08-22/pic_001/14.05.07[R][0@0][0].jpg", "2026-08-22 14:05:07"),
        ("2026-08-22/001/jpg/14/05/07[M][0@0][0].jpg", "2026-08-22 14:05:07"),
        ("2026-08-22/001/jpg/14/05.07[R].jpg", "2026-08-22 14:05:07"),
        ("2026-08-22/0001/14.05.07.jpg", "2026-08-22 14:05:07"),
        ("2026/08/22/14/05.jpg", "2026-08-22 14:05:00"),
        ("2026/08/22/14/05/07.jpg", "2026-08-22 14:05:07"),
        ("2026-08-22/14/IMG_1.jpg", "2026-08-22 12:00:00"),
        ("2026-08-22/cam_14-05-07.jpg", "2026-08-22 14:05:07"),
        ("14h05_2026-08-22.jpg", "2026-08-22 14:05:00"),
        ("2026-08-22/IMG_0905.jpg", "2026-08-22 12:00:00"),
        ("2026-08-22/20260822.jpg", "2026-08-22 12:00:00"),
        ("2026-08-22/plot_1-05.jpg", "2026-08-22 12:00:00"),
        ("IMG_2013.jpg", None),
        ("03-04-2013.jpg", None),
        ("20131322.jpg", None),
    ],
)
def test_times_in_names(name, time):
    found = time_in_name(name)
    assert (found and str(found[0])) == time


def test_a_messy_folder_gives_the_clean_ones_counts_and_date(tmp_path):
    clean = phenoscout.estimate_heading(paddy.camera(tmp_path / "clean"), tmp_path / "clean.gpkg")
    folder = tmp_path / "-caméra 田"
    for number, (time, image) in enumerate(paddy.frames()):
        image = image.resize((1680, 1120), Image.Resampling.LANCZOS) if number == 16 else image
        taken = f"{time:%Y:%m:%d %H:%M:%S}"
        path = folder / f"day {number}" / "IMG_1.JPG"
        save(path, image, taken=taken, edited="2026:12:01 00:00:00", turned=number % 2)
    whole = shutil.copy(folder / "day 7/IMG_1.JPG", folder / "day 7/IMG_1 (copy).JPG").read_bytes()
    plain = save(folder / "202608081300.jpg").read_bytes()
    (folder / "202608081300.jpg").write_bytes(plain[: len(plain) // 2])
    (folder / "202608081301.jpg").touch()
    (folder / "._IMG_1.JPG").write_bytes(whole[:100])
    (folder / "notes.txt").write_text("rain")
    picture = paddy.frames()[7][1]
    save(folder / "202608071500.jpg", paddy.frames()[6][1])
    save(folder / "202608082300.jpg", picture.point(lambda value: value // 12))
    save(folder / "202608082330.jpg", picture.convert("L"))
    save(folder / "202608080900.jpg", Image.new("RGB", picture.size, "white"))
    save(folder / "202608081000.jpg", picture.crop((0, 0, 400, 400)))
    save(folder / "no time.jpg", edited="2026:08:08 12:00:00")
    save(folder / "reset.jpg", taken="1970:01:01 00:03:00")
    save(folder / "old.jpg", taken="2015:01:01 00:03:00")
    save(folder / "202608081400.jpg", taken="2026:08:01 14:00:00")
    with pytest.warns(Warned, match="months away"):
        messy = phenoscout.estimate_heading(folder, tmp_path / "messy.gpkg")
    once = ("blank", "other_shape", "no_time", "clock_reset", "other_season", "times_differ")
    assert messy.skipped == {"damaged": 2, "night": 2, "duplicate": 2, **dict.fromkeys(once, 1)}
    assert (messy.frames, messy.rescaled, messy.other_files) == (17, 1, 1)
    assert messy.cameras[0]["heading_date"] == clean.cameras[0]["heading_date"] == paddy.HEADING
    counts = [[day["count"] for day in paddy.table(one.output, "daily")] for one in (clean, messy)]
    assert counts[1] == pytest.approx(counts[0], abs=1)


def test_frames_with_no_hour_are_all_counted_though_their_files_are_of_one_size(tmp_path):
    for number in (3, 7, 9):
        save(tmp_path / f"a/2026-08-08/IMG_{number}.bmp", paddy.frames()[number][1])
    with pytest.warns(Warned, match="3 pictures share their day with others, but have no hour"):
        assert [row["skipped"] for row in frames_of(tmp_path / "a").values()] == [None] * 3


@pytest.mark.parametrize("name", ["thumbnails/{}.jpg", "{}_small.jpg", "0_{}.jpg"])
def test_thumbnails_never_set_the_size(tmp_path, name):
    for time, image in paddy.frames()[6:9]:
        save(tmp_path / f"a/{time:%Y%m%d%H%M}.jpg", image)
        save(tmp_path / "a" / name.format(f"{time:%Y%m%d%H%M}"), image.resize((420, 280)))
    rows = frames_of(tmp_path / "a").values()
    assert (
        sorted((row["skipped"] or "", row["windows"]) for row in rows)
        == [("", 24)] * 3 + [("thumbnail", None)] * 3
    )


def test_a_damaged_answer_in_the_cache_is_worked_out_again(tmp_path):
    save(tmp_path / "a/202608081100.jpg")
    first = frames_of(tmp_path / "a")
    for damage in ("substr(answer, 1, 20)", "'[]'", "x'fffe'"):
        with closing(sqlite3.connect(tmp_path / "a.cache", isolation_level=None)) as cache:
            cache.execute(f"UPDATE answers SET answer = {damage}")
        assert frames_of(tmp_path / "a") == first


def test_exif_against_the_name_needs_a_choice(tmp_path):
    save(tmp_path / "a/202608081100.jpg", taken="2026:07:08 11:00:00")
    with pytest.raises(phenoscout.PhenoscoutError, match="`time_source='exif'` or `time_source='name'`"):
        frames_of(tmp_path / "a")
    times = [frames_of(tmp_path / "a", time_source=s)["202608081100.jpg"]["time"] for s in ("exif", "name")]
    assert times == ["2026-07-08 11:00:00", "2026-08-08 11:00:00"]
    save(tmp_path / "a/202608081100.jpg", taken="1970:01:01 11:00:00")
    with pytest.warns(Warned, match="reset clock"):
        assert frames_of(tmp_path / "a")["202608081100.jpg"]["time"] == times[1]


def test_real_cameras(data, tmp_path):
    names = sorted(path.name for path in (data / "cameras").iterdir())
    for name in names:
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(data / "cameras" / name, tmp_path / "in" / name)
    frames = frames_of(tmp_path / "in", each_subfolder=True)
    assert [(frames[name]["time"], frames[name]["skipped"]) for name in names] == [
        ("2008-05-30 15:56:01", "too_small"),
        ("2008-10-22 16:28:39", None),
        (None, "no_time"),
        ("2009-06-30 12:01:38", None),
        (None, "no_time"),
    ]
    (place,) = (shape for shape, _ in read_rows(tmp_path / "in.gpkg", "heading") if shape)
    assert (place.x, place.y) == pytest.approx((11.885127, 43.467448))


def test_an_interrupted_run_goes_on_and_a_daily_run_reads_only_new_pictures(tmp_path, monkeypatch):
    folder = paddy.camera(tmp_path / "a")
    output = tmp_path / "h.gpkg"
    opened = []

    def interrupt(progress):
        if (progress.stage, progress.done) == ("Counting", 5):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        phenoscout.estimate_heading(folder, output, progress=interrupt)
    assert phenoscout.estimate_heading(folder, output).cached == 5
    new = save(folder / "202608181100.jpg")
    changed = save(folder / "202608011100.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", lambda path, real=Image.open: opened.append(path) or real(path))
        assert phenoscout.estimate_heading(folder, output, overwrite=True).cached == 16
    assert set(opened) == {new, changed}
    assert phenoscout.estimate_heading(folder, output, overwrite=True, stride_px=139).cached == 0
    output.with_suffix(".cache").write_text("damaged " * 100)
    with pytest.raises(phenoscout.PhenoscoutError, match="Delete it"):
        phenoscout.estimate_heading(folder, output, overwrite=True)


def test_a_table_gives_each_camera_its_place_window_and_age(tmp_path):
    folders = [
        paddy.camera(tmp_path / "007"),
        paddy.camera(tmp_path / "b", gps=("S", (1, 30, 0), "W", (2, 15, 0))),
    ]
    (table := tmp_path / "c.csv").write_text(
        "Camera;Variety;Lon;Lat;Window;Stride;Transplanted\n7;Kinmaze;139,5;35,7;140;70;30.05.2026\nb;;;;;;"
    )
    phenoscout.estimate_heading(
        folders, tmp_path / "h.gpkg", cameras=table, window_px=170, transplanted="2026-08-01"
    )
    names = ("camera", "Variety", "window_px", "stride_px", "days_after_transplanting")
    rows = [
        (shape.coords[0], *map(row.get, names)) for shape, row in read_rows(tmp_path / "h.gpkg", "heading")
    ]
    assert rows == [((139.5, 35.7), "007", "Kinmaze", 140, 70, 70), ((-2.25, -1.5), "b", None, 170, None, 7)]
    assert {row["windows"] for row in paddy.table(tmp_path / "h.gpkg", "frames")} == {11 * 7, 4 * 3}


def test_plots_make_polygons_and_no_place_makes_a_table(tmp_path):
    folder = paddy.camera(tmp_path / "a")
    plots = farm.write_layer(
        tmp_path / "p.gpkg", [farm.box(0, 0, 2, 3), farm.box(2, 0, 4, 3)], plot=["a", "b"]
    )
    with pytest.warns(Warned, match="have no pictures: b"):
        phenoscout.estimate_heading(folder, tmp_path / "h.gpkg", cameras=plots)
    assert [shapely.area(shape) for shape, _ in read_rows(tmp_path / "h.gpkg", "heading")] == [6]
    frames_of(folder)
    with fiona.open(tmp_path / "a.gpkg", layer="heading") as layer:
        assert (layer.schema["geometry"], layer.schema["properties"]["heading_date"]) == ("None", "date")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pictures": "absent"}, "no file or folder absent"),
        ({"pictures": None}, "`counts`"),
        ({"pictures": "empty"}, "no JPEG"),
        ({"pictures": ["a", "empty/a"]}, "Two folders are called a"),
        ({"pictures": "a/202608081100.jpg"}, "one folder of pictures"),
        ({"each_subfolder": True}, "no subfolders"),
        ({"stride_px": 1}, "`stride_px` must be between 18"),
        ({"window_px": 900}, "smaller than the window"),
        ({"transplanted": datetime.date(2027, 1, 1)}, "can't have been transplanted"),
        ({"cameras": "other.csv"}, "Name each camera like its folder"),
        ({"cameras": "metres.csv"}, "`cameras_crs"),
        ({"model": series.__file__}, "not a Phenoscout model"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a/202608081100.jpg")
    (tmp_path / "empty/a").mkdir(parents=True)
    (tmp_path / "other.csv").write_text("camera,window\nz,100")
    (tmp_path / "metres.csv").write_text("camera,x,y\na,500000,4000000")
    with pytest.raises(phenoscout.PhenoscoutError, match=words):
        phenoscout.estimate_heading(**{"pictures": "a", "output": "h.gpkg"} | options)
    assert not (tmp_path / "h.gpkg").exists()
