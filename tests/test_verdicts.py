"""A leaf is judged as a whole, and its lesions agree with that verdict."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import phenoscout
from phenoscout import PixelClass
from phenoscout.leaves.classification import Classed, judge_leaf
from phenoscout.leaves.traits import measure_traits
from phenoscout.models.loading import load_pixel_classifier

SURE = 200
"""This much evidence, in one pixel, makes any leaf diseased."""
MM2 = 1e-6


@pytest.fixture(scope="module")
def model():
    return load_pixel_classifier(None)


def leaf():
    mask = np.pad(np.ones((10, 10), bool), 2)
    return mask, Classed.without_evidence(mask.astype(np.uint8))


def judged(model, mask, pixels, pixel_area_m2=MM2):
    chance, classes = judge_leaf(model, mask, pixels, pixel_area_m2)
    return chance, measure_traits(mask, classes, None, pixel_area_m2, 3), classes


def test_a_healthy_leaf_has_no_lesion_whatever_its_pixels_and_its_neighbour(model):
    mask, pixels = leaf()
    pixels.classes[4:7, 4:7] = PixelClass.DISEASED
    pixels.evidence[~mask] = SURE
    chance, traits, _ = judged(model, mask, pixels)
    assert chance == 0.09
    assert (traits.lesions, traits.ds_cover_pct, traits.healthy_cm2) == (0, 0, pytest.approx(1))
    assert (pixels.classes == PixelClass.DISEASED).sum() == 9, "The tile's own classes must stay."


def test_a_leaf_that_is_dead_all_over_is_diseased_though_no_spot_stands_out(model):
    mask, pixels = leaf()
    pixels.classes[3:] = PixelClass.DISEASED
    chance, traits, _ = judged(model, mask, pixels)
    assert (chance, traits.ds_cover_pct) == (0.9, 90)


def test_a_diseased_leaf_keeps_its_lesions(model):
    mask, pixels = leaf()
    pixels.classes[4:7, 4:7] = PixelClass.DISEASED
    pixels.evidence[5, 5] = SURE
    chance, traits, _ = judged(model, mask, pixels)
    assert chance > 0.95
    assert (traits.lesions, traits.ds_cover_pct) == (1, 9)


@pytest.mark.parametrize(("pixel_mm", "lesion_px"), [(2.5, 1), (1, 4), (0.5, 16)])
def test_a_diseased_leaf_with_no_diseased_pixel_gets_a_lesion_at_its_evidence(model, pixel_mm, lesion_px):
    mask, pixels = leaf()
    pixels.evidence[2, 2] = SURE
    _, traits, classes = judged(model, mask, pixels, pixel_mm**2 * MM2)
    assert (traits.lesions, traits.ds_cover_pct, classes[2, 2]) == (1, lesion_px, PixelClass.DISEASED)


def test_an_outline_on_soil_is_neither_healthy_nor_diseased(model):
    mask, pixels = leaf()
    pixels.classes[:] = PixelClass.SOIL
    pixels.evidence[5, 5] = SURE
    chance, traits, _ = judged(model, mask, pixels)
    assert (chance, traits.lesions) == (None, None)


def test_the_odds_of_a_leafs_pixels_add_up(model):
    """The code 112 stands for even odds, and a pixel of 2 mm counts twice."""
    slope, offset = (model.card.settings[name] for name in ("chance_slope", "chance_offset"))
    assert model.disease_chance(np.full(3, 112), 2) == pytest.approx(
        expit(slope * np.log(3 * 2) + offset), abs=1e-4
    )


def test_incidence_and_severity_agree_with_the_chance(demo):
    leaves = phenoscout.read_layer(demo[0] / "leaves.gpkg").dropna(subset="lesions")
    is_diseased = leaves.disease_chance >= 0.5
    assert leaves.disease_chance.between(0, 1).all()
    assert 0 < is_diseased.mean() < 1
    assert ((leaves.lesions > 0) == is_diseased).all()
    assert ((leaves.ds_cover_pct > 0) == is_diseased).all()
    assert set(phenoscout.read_layer(demo[0] / "leaves.gpkg", "lesions").leaf_id) == set(
        leaves.leaf_id[is_diseased]
    )


@pytest.mark.parametrize("engine", ["int8", "float"])
def test_the_pixel_model_of_release_0_2_finds_lesions_and_gives_no_chance(demo, tmp_path, engine):
    stored = Path(__file__).parent / "format_2/pixels.safetensors"
    found = phenoscout.measure_leaves(
        demo[0] / "ortho.tif", tmp_path / "l.gpkg", pixel_model=stored, engine=engine
    )
    true = phenoscout.read_layer(demo[0] / "truth.gpkg", "leaves").query("plan_area_cm2 >= 10")
    assert found.with_lesions / found.scored == pytest.approx((true.ds_cover_pct > 0).mean(), abs=0.1)
    assert phenoscout.read_layer(found.output).disease_chance.isna().all()
