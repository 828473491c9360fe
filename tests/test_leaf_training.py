"""`train leaves`, for a few steps at a time."""

import numpy as np
import psutil
import pytest
import torch
import torchvision
from safetensors.torch import save_file
from scipy import ndimage

import phenoscout
from phenoscout import PhenoscoutError
from phenoscout.models import export
from phenoscout.models.card import read_model, starter_path
from phenoscout.training import leaf_job
from phenoscout.training.leaf_plan import make_plan
from phenoscout.training.strategies import Picture, TrainingSet
from tests import garden, labelled
from tests.labelled import DISCS

pytestmark = pytest.mark.filterwarnings("ignore::phenoscout.PhenoscoutWarning")


@pytest.fixture
def quick_export(monkeypatch):
    """Quantising on a dozen pictures takes minutes, and matters only where accuracy is tested."""
    monkeypatch.setattr(leaf_job, "_CALIBRATION_PICTURES", 1)


@pytest.fixture
def train(tmp_path):
    folder = labelled.masks(tmp_path / "masks", names="abc")

    def run(name="m", **options):
        options = {"pixel_size_mm": 2.5, "batch": 1, "validation_pct": 0} | options
        return phenoscout.train_leaves(folder, tmp_path / f"{name}.safetensors", **options)

    return run


def small_picture():
    picture = garden.photograph()[:, ::4, ::4].copy()
    return Picture(picture, labelled.leaf_ids()[::4, ::4].astype(np.int32), np.array([0, 0, 1, 0], bool))


@pytest.mark.parametrize(
    ("strategy", "labelled_ones"), [("I", 0), ("II", 200), ("III", 500), ("IV", 5000), ("V", 10_000)]
)
def test_strategies_mix_as_in_the_paper_and_their_masks_lie_on_the_leaves(strategy, labelled_ones):
    pictures = TrainingSet([small_picture()], strategy, 10_000, 128, seed=0)
    assert sum(map(pictures.is_labelled, range(10_000))) == labelled_ones
    for index in range(6):
        (red, green, blue), target = pictures.example(index)
        plant = torch.maximum(red, green) > blue + 0.1
        masked = target["masks"].any(dim=0) > 0
        assert (plant & masked).sum() / (plant | masked).sum() > 0.9
        on_lesion = (target["masks"] * (red > green + 0.2)).sum(dim=(1, 2)) > 10
        assert (target["labels"][on_lesion] == 2).all()


def test_a_pasted_picture_has_70_to_140_leaves():
    pictures = TrainingSet([small_picture()], "I", 100, 128, seed=0)
    counts = {int(pictures.pasted(number).ids.max()) for number in range(12)}
    assert 70 <= min(counts) < max(counts) <= 140


def test_the_papers_preset():
    plan = make_plan("paper")
    assert (plan.rois, plan.anchors, plan.steps, plan.learning_rate) == (256, 512, 50 * 500, 1e-3)


def test_fine_tuning_betters_the_starter_on_held_out_leaves(train, tmp_path):
    """The labels leave out each leaf's rim, which the starter can't know."""
    ids = labelled.leaf_ids()
    labelled.masks(
        tmp_path / "masks", (ids * ndimage.binary_erosion(ids, iterations=5)).astype(np.uint8), "abc"
    )
    run = train(steps=30, validation_pct=30, patience=0, learning_rate=2e-3)
    assert run.after.ap > run.before.ap + 0.05
    assert (run.leaves, run.after.leaves, run.curves.exists()) == (6, 3, True)
    again = phenoscout.evaluate_leaves(run.output.parent / "masks", model=run.output, pixel_size_mm=2.5)
    assert again.scores.ap == pytest.approx(run.after.ap, abs=0.02)
    sources = phenoscout.read_card(run.output).training_data
    assert sources[1:] == phenoscout.read_card(starter_path("leaves")).training_data


@pytest.mark.slow
def test_a_broken_off_run_goes_on_to_the_same_weights_but_not_with_other_settings(
    train, tmp_path, monkeypatch
):
    monkeypatch.setattr(export, "add_graphs", lambda *_: None)  # Only the weights are compared.

    def break_off(step):
        if step.stage == "Training" and step.done >= 500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(steps=4, progress=break_off)
    with pytest.raises(PhenoscoutError, match="other labels or settings"):
        train(steps=4, seed=1)

    def check_mapped_files(step):
        """Windows refuses to replace a file that is mapped, so the next save would fail."""
        assert not [one.path for one in psutil.Process().memory_maps() if ".checkpoint" in one.path]

    resumed = train(steps=4, progress=check_mapped_files)
    whole = train("whole", steps=4)
    assert (resumed.resumed_at, whole.resumed_at, list(tmp_path.glob("*.checkpoint"))) == (2, 0, [])
    first, second, start = (
        read_model(path).weights for path in (resumed.output, whole.output, starter_path("leaves"))
    )
    if whole.device == "cpu":  # A GPU adds up gradients in an order that varies from run to run.
        assert all(np.allclose(first[name], second[name], atol=1e-6) for name in first)
    assert not all(np.allclose(first[name], start[name], atol=1e-6) for name in first)


@pytest.mark.slow
@pytest.mark.usefixtures("quick_export")
def test_any_three_bands_and_a_class_for_damaged_leaves(tmp_path):
    names = {"descriptions": ("nir", "green", "rededge")}
    ortho = garden.write(tmp_path / "o.tif", np.tile(garden.photograph(), 2), attributes=names)
    shapes = [*DISCS, *(labelled.disc(x + 0.8, y, radius) for x, y, radius in garden.LEAVES)]
    labels = labelled.polygons(tmp_path, shapes, **{"class": ["leaf", "damaged", "leaf"] * 2})
    model = tmp_path / "m.safetensors"
    options = {"ortho": ortho, "whole": True, "composite": "nir,green,rededge", "validation_pct": 0}
    assert phenoscout.train_leaves(labels, model, steps=1, **options).damaged == 2
    card = phenoscout.read_card(model)
    assert (card.bands, card.settings) == (names["descriptions"], {"damaged_class": 1})
    assert phenoscout.evaluate_leaves(labels, model=model, ortho=ortho, whole=True).scores.leaves == 6
    with pytest.raises(PhenoscoutError, match="nir"):
        garden.measure(garden.write(tmp_path / "rgb.tif"), leaf_model=model)


@pytest.mark.parametrize(
    ("backbone", "resnet", "preset"),
    [
        ("compact", "resnet18", "compact"),
        ("resnet50", "resnet50", "compact"),
        ("resnet101", "resnet101", "paper"),
    ],
)
@pytest.mark.slow
@pytest.mark.usefixtures("quick_export")
def test_every_backbone_trains_from_a_file_saves_loads_and_predicts(
    train, tmp_path, monkeypatch, backbone, resnet, preset
):
    if backbone != "resnet50":
        # Exports are slow. Other tests export the compact network, and ResNet-101 repeats ResNet-50's blocks.
        monkeypatch.setattr(export, "add_graphs", lambda *_: None)
    start = torchvision.models.get_model(resnet, zero_init_residual=True).state_dict()
    save_file(start, file := tmp_path / "resnet.safetensors")
    model = train(steps=2, backbone=backbone, weights=file, preset=preset).output
    weights = read_model(model).weights
    moved = {
        name: np.abs(weights[f"backbone.body.{name}"] - start[name].numpy()).max()
        for name in ("conv1.weight", "layer3.0.bn2.bias")
    }
    assert moved["conv1.weight"] == 0 < moved["layer3.0.bn2.bias"]
    ortho = garden.write(tmp_path / "o.tif", garden.photograph()[:, 28:92, 32:96])
    assert garden.measure(ortho, leaf_model=model, confidence=0.01)
    assert phenoscout.read_card(model).architecture == f"maskrcnn-{backbone}"


@pytest.mark.parametrize(
    "job",
    [
        lambda labels, model, **rest: phenoscout.train_leaves(
            labels, labels / "m.safetensors", start=model, **rest
        ),
        lambda labels, model, **rest: phenoscout.evaluate_leaves(labels, model=model, **rest),
        lambda labels, model, **rest: phenoscout.draft_labels(
            labels / "images/a.png", labels / "d.gpkg", leaf_model=model, **rest
        ),
    ],
    ids=["train", "evaluate", "draft"],
)
def test_a_damaged_model_or_one_for_another_task_is_refused_before_any_work(tmp_path, job):
    labels = labelled.masks(tmp_path)
    steps = []
    (cut := tmp_path / "cut.safetensors").write_bytes(starter_path("leaves").read_bytes()[:-1000])
    for model, message in ((cut, "damaged"), (starter_path("pixels"), "pixels")):
        with pytest.raises(PhenoscoutError, match=message):
            job(labels, model, pixel_size_mm=2.5, progress=steps.append)
    assert not steps
