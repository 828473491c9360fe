"""A few steps of the real training code, on simulated materials alone."""

import itertools
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import ndimage

from phenoscout.models.card import save_model
from phenoscout.models.leaf_network import build_leaf_network
from phenoscout.models.loading import load_detector, load_pixel_classifier
from phenoscout.models.pixel_network import PixelNetwork
from phenoscout.models.torch_engine import weights_of
from phenoscout.training import loop
from phenoscout.training.batches import LoaderSettings
from phenoscout.training.cutouts import cut_out
from phenoscout.training.loop import History, Schedule, optimise
from phenoscout.training.materials import Materials, Photo
from phenoscout.training.partial_labels import mask_rcnn_losses
from phenoscout.training.scene import UNLABELLED
from phenoscout.training.starter import starter_card
from phenoscout.training.starter_leaves import leaf_example, leaf_sources, train_leaf_network
from phenoscout.training.starter_pixels import pixel_example, pixel_sources, train_pixel_network
from tests import garden
from tests.stand_ins import colour_classes

RECIPE = tomllib.loads((Path(__file__).parents[1] / "recipes/starter.toml").read_text(encoding="utf-8"))


def test_the_loop_finds_a_minimum_and_resumes_from_its_checkpoint(tmp_path):
    calls = []

    def fit(steps):
        line = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.ones_(line.weight)

        def losses():
            calls.append(1)
            return {"distance": (line.weight - 3).square().sum()}

        return optimise(line, losses, Schedule(steps, 0.1), tmp_path / "checkpoint").weight.item()

    assert fit(400) == pytest.approx(3, abs=0.05)
    assert fit(410) == pytest.approx(3, abs=0.05)
    assert len(calls) == 410


def garden_materials():
    """The garden stands in for every kind of photograph."""
    picture = garden.photograph(shape=(300, 320))
    classes = colour_classes(picture.astype(float)).astype(np.uint8)
    photo = Photo(picture.transpose(1, 2, 0).copy(), ndimage.label(classes)[0], classes, 2.5)
    return Materials(beet=[photo], spotted=[photo], close_ups=[photo])


@pytest.mark.parametrize(
    ("sources", "example"), [(leaf_sources, leaf_example), (pixel_sources, pixel_example)]
)
def test_every_kind_of_scene_gives_examples_of_one_shape(sources, example):
    rng = np.random.default_rng(0)
    examples = [example(source.make(rng), rng) for source in sources(garden_materials())]
    assert len(examples) == 4
    assert len({tuple((part.shape, part.dtype) for part in parts) for parts in examples}) == 1
    assert all(0 < parts[0].max() <= 2 for parts in examples)


def test_unlabelled_plants_are_not_taught_as_background():
    """With nothing else in the picture, no anchor can be a false alarm."""
    torch.manual_seed(0)
    network = build_leaf_network()
    pictures = torch.rand(1, 3, 64, 64)
    boxes = torch.zeros(1, 1, 4)
    soil, plants = (
        mask_rcnn_losses(network, pictures, torch.full((1, 64, 64), number), boxes)
        for number in (0, UNLABELLED)
    )
    assert (soil["objectness"].item(), plants["objectness"].item()) == pytest.approx(
        (2 * np.log(2), 0), abs=0.1
    )
    assert soil["classes"] > 0 == plants["classes"]


def test_the_leaf_network_learns_saves_and_loads(tmp_path):
    network = build_leaf_network()
    before = network.roi_heads.mask_predictor.mask_fcn_logits.weight.detach().clone()
    trained = train_leaf_network(
        network, Materials(), Schedule(2, 0.1), LoaderSettings(2), tmp_path / "checkpoint"
    )
    assert (trained.roi_heads.mask_predictor.mask_fcn_logits.weight - before).abs().max() > 1e-3
    save_model(tmp_path / "m", starter_card(RECIPE, "leaves"), weights_of(trained))
    assert load_detector(tmp_path / "m").card.name == "starter-leaves"


def test_the_pixel_network_learns_saves_and_loads(tmp_path):
    fingerprints = set()
    for steps in (1, 2):
        trained = train_pixel_network(
            PixelNetwork(), garden_materials(), Schedule(steps, 0.1), LoaderSettings(4), tmp_path / "c"
        )
        save_model(tmp_path / "m", starter_card(RECIPE, "pixels"), weights_of(trained))
        fingerprints.add(load_pixel_classifier(tmp_path / "m").fingerprint)
    assert len(fingerprints) == 2


def test_a_cutout_lies_from_base_to_tip():
    inside, diseased = np.zeros((2, 100, 100), bool)
    inside[10:90, 40:60] = True
    diseased[10:20, 40:60] = True
    leaf = cut_out(np.full((100, 100, 3), 99, np.uint8), inside, diseased, base=(50, 90), tip=(50, 10))
    assert (leaf.inside.any(axis=1).sum(), leaf.inside.any(axis=0).sum()) == (20, 80)
    assert np.nonzero(leaf.diseased)[1].min() > 70


def drifting(tmp_path, schedule):
    """The loss pulls a weight from 0 to 10, but validation wants 2."""
    line = torch.nn.Linear(1, 1, bias=False)
    history = History()
    torch.nn.init.zeros_(line.weight)
    kept = optimise(
        line,
        lambda: {"distance": (line.weight - 10).square().sum()},
        schedule,
        tmp_path / "checkpoint",
        history=history,
        validate=lambda network: {"nearness": -abs(network.weight.item() - 2)},
    )
    return kept.weight.item(), history


def test_a_run_stops_early_and_keeps_its_best_weights(tmp_path):
    weight, history = drifting(tmp_path, Schedule(1000, 0.01, patience=2))
    assert (history.step, history.checks[history.best][0]) == (500, 300)
    assert weight == pytest.approx(2, abs=0.3)


def test_a_run_ends_with_its_time_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    _, history = drifting(tmp_path, Schedule(None, 0.01, minutes=2))
    assert 120 <= history.seconds < 125
