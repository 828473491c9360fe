"""A few steps of the real training code, on simulated materials alone."""

import itertools
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import ndimage

from phenoscout import PixelClass
from phenoscout.models.card import save_model
from phenoscout.models.leaf_network import build_leaf_network
from phenoscout.models.lesion_network import LesionNetwork
from phenoscout.models.loading import load_detector, load_pixel_classifier
from phenoscout.models.torch_engine import weights_of
from phenoscout.training import loop
from phenoscout.training.loop import History, Schedule, optimise
from recipes.batches import LoaderSettings
from recipes.colour_labels import field_classes
from recipes.cutouts import cut_out
from recipes.decoys import add_decoys
from recipes.materials import Materials
from recipes.partial_labels import mask_rcnn_losses
from recipes.pixel_losses import pixel_losses
from recipes.scene import UNLABELLED, Photo, Scene
from recipes.starter import starter_card
from recipes.starter_leaves import leaf_example, leaf_sources, train_leaf_network
from recipes.starter_pixels import pixel_example, pixel_sources, train_pixel_network
from recipes.symptoms import add_spots, spots_of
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
    square = Photo(photo.pixels[:, :300], photo.leaf_ids[:, :300], classes[:, :300], 0.6)
    spots = list(spots_of(spotted_leaf()))
    soil = np.full((80, 80, 3), (0.15, 0.1, 0.06), np.float32)
    return Materials(
        beet=[photo],
        field=[square],
        leaves=[[spotted_leaf()]],
        spots=[spots],
        close_ups=[photo],
        soils=[soil],
    )


def spotted_leaf():
    """A green square with one brown spot of 6 by 6 pixels."""
    pixels = np.full((120, 120, 3), (70, 130, 50), np.uint8)
    pixels[57:63, 57:63] = (150, 100, 60)
    inside = np.ones((120, 120), bool)
    return Photo(pixels, inside.astype(np.int32), field_classes(pixels, inside, sick=True), 0.6)


def green_scene():
    picture = np.full((160, 160, 3), (0.3, 0.5, 0.2), np.float32)
    return Scene(picture, np.ones((160, 160), np.int32), np.ones((160, 160), np.uint8), 1, 2)


def test_a_field_leafs_lesion_is_found_by_its_colour():
    lesion = spotted_leaf().classes == PixelClass.DISEASED
    assert lesion[57:63, 57:63].all()
    assert lesion.sum() == lesion[56:64, 56:64].sum()


@pytest.mark.parametrize("seed", range(8))
def test_a_spot_is_labelled_where_it_is_put_and_a_decoy_is_never_disease(seed):
    materials = garden_materials()
    spotted, decoyed, plain = green_scene(), green_scene(), green_scene()
    add_spots(spotted, materials.spots, np.random.default_rng(seed))
    add_decoys(decoyed, materials.soils, np.random.default_rng(seed))
    lesions = spotted.classes == PixelClass.DISEASED
    red, green, _ = spotted.picture[lesions].mean(axis=0)
    assert red > 0.9 * green
    assert (decoyed.picture != plain.picture).any()
    assert not (decoyed.classes == PixelClass.DISEASED).any()


def test_a_leaf_must_be_judged_by_its_own_lesion():
    """The left leaf has a spot at their border, and the right one's outline strays over it."""
    bags = torch.ones(1, 32, 32, dtype=torch.uint8)
    bags[..., 16:] = 2
    shares = torch.zeros(1, 4, 32, 32)
    shares[:, PixelClass.HEALTHY] = 255
    shares[0, :, 8, 13:16] = torch.tensor([0, 0, 255, 0])[:, None]

    def verdict_losses(row, column):
        scores = torch.zeros(1, 5, 32, 32)
        scores[:, -1] = -30
        scores[0, -1, row, column] = 10
        losses = pixel_losses(lambda _: scores, scores[:, :3], shares, bags, bags.roll(-1, 2).maximum(bags))
        return losses["missed_leaves"] > 1, losses["flagged_leaves"] > 1

    assert verdict_losses(8, 13) == (False, False)
    assert verdict_losses(8, 15) == (True, True)
    assert verdict_losses(25, 5) == (True, True)


@pytest.mark.parametrize(
    ("sources", "example"), [(leaf_sources, leaf_example), (pixel_sources, pixel_example)]
)
def test_every_kind_of_scene_gives_examples_of_one_shape(sources, example):
    rng = np.random.default_rng(0)
    examples = [example(source.vary(source.make(rng), rng), rng) for source in sources(garden_materials())]
    assert len(examples) == {leaf_sources: 6, pixel_sources: 5}[sources]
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
            LesionNetwork(), garden_materials(), Schedule(steps, 0.1), LoaderSettings(4), tmp_path / "c"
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
