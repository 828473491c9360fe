"""Training, evaluating and explaining flower models, and the starter on real patches."""

import datetime
import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

import phenoscout
from evaluation import flowers
from phenoscout.heading.explanation import heat_over
from phenoscout.heading.scores import score_boxes
from phenoscout.label_formats.boxes import read_boxes
from phenoscout.models.card import read_model, starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.progress import ignore_progress
from phenoscout.training.flower_examples import from_boxes
from tests import garden, paddy
from tests.paddy import plot_picture

BOXES = [(20, 20, 60, 60), (140, 100, 180, 140), (260, 180, 300, 220)]


@pytest.fixture(scope="module")
def starter():
    return FlowerModel(starter_path("flowers"))


@pytest.fixture(scope="module")
def boxed(tmp_path_factory):
    """Pictures with chequered squares, which the starter has never seen, as COCO and as Pascal VOC."""
    folder = tmp_path_factory.mktemp("boxed")
    coco = {"images": [], "annotations": []}
    for number in range(8):
        pixels = plot_picture(False, number, 320)[:240]
        objects = ""
        for left, top, right, bottom in BOXES:
            pixels[top:bottom, left:right] = 255 * ((np.indices((40, 40)) // 20).sum(axis=0) % 2)[..., None]
            coco["annotations"].append({"image_id": number, "category_id": 3, "bbox": [left, top, 40, 40]})
            corners = (
                f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
            )
            objects += f"<object><name>square</name><bndbox>{corners}</bndbox></object>"
        paddy.save(folder / f"images/{number}.png", Image.fromarray(pixels))
        coco["images"].append(
            {"id": number, "file_name": f"C:\\work\\{number}.png", "width": 320, "height": 240}
        )
        (folder / f"{number}.xml").write_text(
            f"<annotation><filename>{number}.png</filename>{objects}</annotation>"
        )
    (folder / "coco.json").write_text(json.dumps(coco | {"categories": [{"id": 3, "name": "square"}]}))
    return folder


def test_coco_and_voc_give_the_same_windows_and_negatives_touch_no_box(boxed):
    coco = read_boxes(boxed / "coco.json", None)
    voc = read_boxes(boxed, None)
    assert [(p.path, p.boxes.tolist()) for p in coco] == [(p.path, p.boxes.tolist()) for p in voc]
    examples = list(from_boxes(coco, 40, 40, np.random.default_rng(0), ignore_progress))
    whites = {(example.flower, int((example.pixels[..., 0] == 255).sum())) for example in examples}
    assert (whites, len(examples)) == ({(True, 800), (False, 0)}, 8 * 9)


@pytest.mark.slow
def test_a_model_learns_boxes_and_the_search_finds_their_size(boxed, tmp_path):
    summary = phenoscout.train_flowers(boxed / "coco.json", tmp_path / "m.safetensors", epochs=20)
    assert (summary.flowers, summary.window_px, summary.validation.flowers, summary.validation.f1) == (
        21,
        40,
        3,
        1,
    )
    assert summary.before.mistakes > summary.validation.mistakes == 0
    found = phenoscout.evaluate_flowers(boxed, model=summary.output, search=True)
    assert len(found.trials) == 16
    assert found.scores.f1 == max(trial["f1"] for trial in found.trials) > 0.6
    assert (
        found.scores.f1 > phenoscout.evaluate_flowers(boxed, window_px=found.trials[0]["window_px"]).scores.f1
    )


def test_the_intersection_ratio_is_of_the_window():
    true = np.array([[0, 0, 100, 100], [500, 0, 510, 10]], float)
    windows = np.array([[10, 10, 30, 30], [90, 0, 110, 20], [91, 0, 111, 20], [500, 0, 520, 20]], float)
    scores = score_boxes([(true, windows), (true[:0], windows[:1])])
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((2 / 5, 1 / 2, 4 / 9))


@pytest.fixture
def patches(tmp_path):
    for number in range(12):
        name = "Flower" if number % 2 else "non-flower"
        paddy.save(
            tmp_path / f"patches/{name}/{number}.jpg", Image.fromarray(plot_picture(number % 2, number))
        )
    return tmp_path / "patches"


@pytest.mark.slow
def test_the_papers_preset_is_resnet_50_from_imagenet_for_three_epochs(patches, tmp_path):
    summary = phenoscout.train_flowers(patches, tmp_path / "m.safetensors", preset="paper", validation_pct=0)
    model = FlowerModel(summary.output)
    assert (summary.steps, model.side_px, read_model(summary.output).weights["head.weight"].shape) == (
        3 * 12 // 4,
        224,
        (1, 2048),
    )
    assert model.card.training_data[-1]["name"] == "timm/resnet50.a1_in1k"
    assert phenoscout.evaluate_flowers(patches, model=summary.output).scores.flowers == 6
    with pytest.raises(phenoscout.PhenoscoutError, match="Choose the `preset`"):
        phenoscout.train_flowers(patches, tmp_path / "n.safetensors", start=summary.output)


def test_bad_labels_are_refused_before_training(boxed, patches, tmp_path):
    def refused(source, words, **options):
        with pytest.raises(phenoscout.PhenoscoutError, match=words):
            phenoscout.train_flowers(source, tmp_path / "m.safetensors", **options)

    refused(boxed, "has the classes square", label="panicle")
    refused(patches / "Flower", "is not under")
    refused(patches, "Each kind needs 5", validation_pct=50, epochs=1)
    refused(patches, "is a model for pixels", start=starter_path("pixels"))
    (tmp_path / "c.json").write_text("{}")
    refused(tmp_path / "c.json", "not COCO")
    (tmp_path / "c.json").write_text((boxed / "coco.json").read_text())
    refused(tmp_path / "c.json", "holds 0 of that name")
    (patches / "Flower").rename(patches / "other")
    refused(patches, "both of its subfolders")


def test_drone_mosaics_train_a_model_and_get_their_dates(tmp_path):
    headed = {1: 4, 2: 6, 3: 7}
    ortho = []
    for day in range(1, 11):
        pixels = np.hstack([plot_picture(day >= first, 10 * day + plot) for plot, first in headed.items()])
        if day == 2:
            pixels[:, -60:] = 0
        ortho.append(garden.write(tmp_path / f"ortho_2026-08-{day:02}.tif", pixels.transpose(2, 0, 1)))
    plots = garden.write_layer(
        tmp_path / "p.gpkg", [garden.rectangle(n * 0.24, 0, (n + 1) * 0.24, 0.24) for n in range(3)]
    )
    shared = {"id_field": "fid", "output": tmp_path / "h.gpkg"}
    with pytest.raises(phenoscout.PhenoscoutError, match="train flowers --observed"):
        phenoscout.estimate_heading(ortho, cameras=plots, **shared)
    (observed := tmp_path / "o.csv").write_text("plot,heading_date\n1,2026-08-04\n2,2026-08-06")
    options = {"plots": plots, "id_field": "fid", "observed": observed, "epochs": 12, "validation_pct": 0}
    with pytest.warns(phenoscout.PhenoscoutWarning, match="are left out: 3"):
        model = phenoscout.train_flowers(ortho, tmp_path / "m.safetensors", **options).output
    summary = phenoscout.estimate_heading(
        ortho, cameras=plots, model=model, report=tmp_path / "r.html", **shared
    )
    assert [row["heading_date"] for row in summary.cameras] == [
        datetime.date(2026, 8, d) for d in headed.values()
    ]
    assert summary.skipped == {"not_covered": 1}
    assert summary.limits[0].startswith("Not checked")
    observed.write_text(observed.read_text() + "\n3,2026-08-09")
    scored = phenoscout.evaluate_flowers(summary.output, observed=observed, report=tmp_path / "e.html")
    assert (scored.learned, scored.mean_error_days) == (["1", "2"], 2)

    for day in range(1, 9):
        paddy.save(tmp_path / f"plot/2026080{day}.png", Image.fromarray(plot_picture(day >= 5, day)))
    (row,) = phenoscout.estimate_heading(tmp_path / "plot", tmp_path / "p2.gpkg", model=model).cameras
    assert (row["heading_date"], row["stride_px"]) == (datetime.date(2026, 8, 5), 32)


def test_grad_cam_is_brightest_on_the_panicle(starter, tmp_path):
    bare, flowering = (np.array(paddy.frames()[day][1]) for day in (0, 7))
    top, left = np.unravel_index(flowering[..., 2].reshape(4, 140, 6, 140).max(axis=(1, 3)).argmax(), (4, 6))
    window = bare[:220, :220].copy()
    window[:120, 100:] = flowering[140 * top + 10 :, 140 * left + 10 :][:120, :120]
    heat = starter.grad_cam(window)
    assert torch.tensor(heat).view(2, 2, 2, 2).sum(dim=(1, 3)).argmax() == 1
    result = phenoscout.explain_picture(paddy.save(tmp_path / "a.jpg"), tmp_path / "a.png")
    assert (result.detections, result.windows) == (pytest.approx(14, abs=2), 24)
    assert Image.open(result.output).width == 1200


def test_the_drawn_heat_leans_to_no_corner(data, starter):
    windows = [np.rot90(window, turns).copy() for window in flowers.patches(True)[0] for turns in (0, 2)]
    heat = np.mean([heat_over(window, starter) for window in windows], axis=0)
    assert ndimage.center_of_mass(heat) == pytest.approx((31.5, 31.5), abs=3)


def test_the_starter_knows_real_flowers_by_more_than_colour(data, starter):
    scores = flowers.patch_scores(starter)
    assert scores["real patches"]["f1"] >= 0.98
    for kind in (
        "negatives with a flower's mean and spread",
        "negatives with a flower's histogram",
        "beet rows_south.tif",
        "beet seedlings.tif",
        "beet trays",
    ):
        assert scores[f"false alarms, {kind}"]["pct"] <= 5
    assert scores["false alarms, panicles after flowering"]["pct"] <= 2
    assert "Not validated on a whole real series" in starter.card.limits


def test_frames_of_real_patches_follow_the_kinmaze_counts(data, tmp_path):
    with pytest.warns(phenoscout.PhenoscoutWarning, match="640 counts .* match no frame"):
        series = flowers.composed_series(tmp_path, validation=False, on_grid=True, every=6)
    assert (series["date"], series["frames"]) == ("2013-08-26", 128)
    assert series["r"] >= 0.9


def test_the_demo_dates_its_cameras(demo):
    dates = [row["heading_date"] for row in paddy.table(demo[0] / "heading.gpkg", "heading")]
    assert dates == ["2026-08-20", "2026-08-22", "2026-08-25"]
