"""Correcting a flower model: sorted windows, boxes out as COCO and in as YOLO, and what is compared."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pandas
import pytest
from matplotlib.dates import num2date
from PIL import Image

import phenoscout
from evaluation import corrections
from phenoscout import errors
from phenoscout.cli.rice_summaries import describe_training
from phenoscout.heading import agreement_figures, figures
from phenoscout.heading.agreement import paired_counts
from phenoscout.heading.flowering import date_flowering
from phenoscout.heading.layers import Result
from phenoscout.heading.series import Series
from phenoscout.heading.sorted_windows import read_patches
from phenoscout.heading.stations import Station
from phenoscout.label_formats.boxes import read_boxes
from phenoscout.models.card import read_model, starter_path
from tests import paddy


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    return paddy.camera(tmp_path_factory.mktemp("cameras") / "north")


def test_windows_are_sorted_as_the_model_sees_them_and_verdicts_win(camera, tmp_path):
    folder = phenoscout.sort_windows(camera, tmp_path / "w", size=30).output
    listed = phenoscout.read_layer(folder / "windows.gpkg", "windows")
    assert (listed["chance"] - 0.5).abs().is_monotonic_increasing
    assert (listed["sorted_as"].value_counts().tolist(), listed["picture"].nunique() > 5) == ([15, 15], True)
    for row in listed.itertuples():
        window = np.array(Image.open(folder / ("flower" if row.chance >= 0.5 else "other") / row.file))
        assert (window == np.array(Image.open(camera / row.picture))[row.top :, row.left :][:140, :140]).all()

    first, second, third = listed.loc[listed["sorted_as"] == "flower", "file"][:3]
    (folder / "flower" / first).rename(folder / "other" / first)
    with closing(sqlite3.connect(folder / "windows.gpkg")) as database, database:
        database.executemany(
            "UPDATE windows SET verdict = ? WHERE file = ?", [("other", second), ("unsure", third)]
        )
    labels = {patch.path.name: patch.flower for patch in read_patches(folder)}
    assert (labels[first], labels[second], third in labels, sum(labels.values())) == (False, False, False, 12)
    with pytest.raises(errors.OutputError, match="may have sorted"):
        phenoscout.sort_windows(camera, folder, overwrite=True)
    with pytest.raises(errors.OutputError, match="taken for frames"):
        phenoscout.sort_windows(camera, camera / "w")
    shutil.copy(folder / "other" / first, folder / "flower")
    with pytest.raises(errors.LabelError, match="in both subfolders"):
        read_patches(folder)


def test_a_folder_is_explained_into_boxes_that_can_be_read_back(camera, tmp_path):
    folder = tmp_path / "frames"
    for path in sorted(camera.iterdir())[6:8]:
        paddy.save(folder / "day" / path.name, Image.open(path), turned=True)
    (folder / "cut.jpg").write_bytes(b"\xff\xd8")
    with pytest.warns(errors.SkippedInputWarning, match=r"cut\.jpg"):
        result = phenoscout.explain_picture(folder, tmp_path / "drawn", coco=tmp_path / "boxes.json")
    coco = json.loads((tmp_path / "boxes.json").read_bytes())
    assert (result.pictures, result.windows, len(list(result.output.iterdir()))) == (2, 48, 2)
    assert coco["images"][0] == {
        "id": 1,
        "file_name": "frames/day/202608071100.jpg",
        "width": 840,
        "height": 560,
    }
    with pytest.warns(errors.LabelWarning, match="agrees with its own mistakes"):
        scores = phenoscout.evaluate_flowers(
            tmp_path / "boxes.json", charts=tmp_path, report=tmp_path / "r.html"
        ).scores
    assert (scores.flowers, scores.f1) == (result.detections, 1)
    drawing = (tmp_path / "boxes.svg").read_text(encoding="utf-8")
    assert drawing.count("#ff2020") == drawing.count("#00b0ff") == result.detections + 1 > 10


@pytest.mark.parametrize(
    ("pictures", "labels", "names", "text"),
    [
        ("train/images", "train/labels", "data.yaml", "names:\n  0: leaf\n  1: flower\n"),
        ("images/val", "labels/val", "data.yaml", "names: [leaf, flower]"),
        ("obj", "obj", "obj/classes.txt", "leaf\nflower\n"),
    ],
)
def test_yolo_labels_as_programs_save_them(tmp_path, pictures, labels, names, text):
    for name in "ab":
        paddy.save(tmp_path / pictures / f"{name}.1.jpg", turned=True)
    (tmp_path / labels).mkdir(parents=True, exist_ok=True)
    (tmp_path / names).write_text(text)
    file = tmp_path / labels / "a.1.txt"
    file.write_text("1 0.5 0.25 0.1 0.1 0.93\r\n0 0.1 0.1 0.1 0.1\r\n1 0 0 0.5 0 0.25 0.5\r\n\r\n")
    first, second = read_boxes(tmp_path, "flower")
    assert first.boxes == pytest.approx(np.array([[378, 112, 462, 168], [0, 0, 420, 280]]))
    assert (len(second.boxes), first.read().shape) == (0, (560, 840, 3))
    misnamed = shutil.copy(file, file.with_name("b.1.jpg.txt"))
    with pytest.warns(errors.LabelWarning, match=r"match no picture: b\.1\.jpg\.txt\."):
        read_boxes(tmp_path, "flower")
    misnamed.unlink()
    file.write_text("1 420 140 84 56")
    with pytest.raises(errors.LabelError, match=r"a\.1\.txt, line 1, is not a class and a box in shares"):
        phenoscout.evaluate_flowers(tmp_path)


def test_kinmaze_has_no_latest_date_and_its_marker_is_on_the_curve(data, tmp_path):
    counts = data / "rice/counts"
    summary = phenoscout.estimate_heading(None, tmp_path / "h.gpkg", counts=counts / "kinmaze_windows.csv")
    (row,) = summary.cameras
    assert ("ends_early" in row["flags"], row["date_high"], row["first_flower_date"]) == (True, None, None)
    table = pandas.read_csv(counts / "kinmaze_windows.csv", parse_dates=["time"])
    dating = date_flowering(table["time"].tolist(), table["windows_over_threshold"].tolist(), "corrected")
    ends, shares = figures.progress_line(Result(Series("k"), Station("k"), None, dating), "flowering")
    half = figures.halfway(ends, shares)
    assert (np.interp(half, ends, shares), num2date(half + 0.5).date()) == (
        pytest.approx(50),
        row["heading_date"],
    )


def test_counts_are_drawn_by_day_with_their_changes(camera, tmp_path):
    summary = phenoscout.estimate_heading(camera, tmp_path / "h.gpkg")
    frames = phenoscout.read_layer(summary.output, "frames")
    assert summary.cameras[0]["first_flower_date"].day == 1 + (frames["count"] > 0).idxmax()
    frames.assign(count=2 * frames["count"] + 1)[["time", "count"]].to_csv(tmp_path / "c.csv", index=False)
    paired = paired_counts(
        summary.output, phenoscout.read_record(summary.output), tmp_path / "c.csv", None, None
    )
    detected, counted = agreement_figures.counts(paired, changes=True).axes[0].lines[1:]
    assert (
        counted.get_ydata().tolist()
        == (2 * detected.get_ydata()).tolist()
        == (2 * frames["count"].diff()[1:]).tolist()
    )
    phenoscout.evaluate_flowers(summary.output, panicles=tmp_path / "c.csv", charts=tmp_path / "charts")
    assert sorted(path.name for path in (tmp_path / "charts").glob("*.pdf")) == ["changes.pdf", "counts.pdf"]


def corrected(tmp_path, camera, lesson):
    """Return the summary of a correction, and the mistakes on other frames before and after it."""
    starter = starter_path("flowers")
    own, other = (tmp_path / name for name in ("own", "other"))
    truth, unseen = (
        corrections.frames(path, camera, half, True, 12, 0) for half, path in enumerate((own, other))
    )
    summary = phenoscout.train_flowers(lesson(own, truth), tmp_path / "m.safetensors")
    return summary, *(corrections.mistakes(model, other, unseen) for model in (starter, summary.output))


def test_a_correction_finds_flowers_that_were_missed(data, tmp_path):
    def sort(folder, truth):
        return corrections.by_sorting(folder, truth, starter_path("flowers"), 100)

    summary, before, after = corrected(tmp_path, corrections.CAMERAS["with a misted lens"], sort)
    assert (summary.kept, summary.steps, sum(after) < 0.7 * sum(before)) == ("new", 0, True)
    assert summary.validation.mistakes < summary.before.mistakes


def test_ten_flowers_in_two_pictures_are_checked_and_do_no_harm(data, tmp_path):
    summary, before, after = corrected(
        tmp_path, corrections.CAMERAS["with weeds"], partial(corrections.by_boxes, pictures=2)
    )
    assert (summary.validation.flowers, sum(after) <= sum(before)) == (10, True)


def test_a_model_that_is_no_better_is_not_kept(camera, tmp_path):
    """The windows are left as they were sorted, so the starter makes no mistake on them."""
    folder = phenoscout.sort_windows(camera, tmp_path / "w", size=40, stride_px=140).output
    summary = phenoscout.train_flowers(folder, tmp_path / "m.safetensors")
    kept, starter = (read_model(path).fingerprint for path in (summary.output, starter_path("flowers")))
    assert (summary.kept, kept) == ("start", starter)
    assert "holds the one that it started from" in describe_training(summary)
    for old, new in (("flower", "swap"), ("other", "flower"), ("swap", "other")):
        (folder / old).rename(folder / new)
    with pytest.warns(errors.LabelWarning, match="not swapped"):
        phenoscout.train_flowers(folder, tmp_path / "swapped.safetensors")
