"""A leaf is judged as a whole, and its lesions agree with that verdict."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

import phenoscout
from phenoscout import PixelClass
from phenoscout.leaves.classification import Classed
from phenoscout.leaves.leaf_map import LeafMap
from phenoscout.leaves.lesions import judge_leaves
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
    leaves = LeafMap(mask.astype(np.int32), 1)
    verdicts = judge_leaves(model, leaves, pixels, pixel_area_m2, 3)
    traits = vars(measure_traits(leaves, verdicts, None, pixel_area_m2))
    lesions = np.zeros(mask.shape, bool)
    lesions.put(verdicts.diseased, True)
    return verdicts.chances[0], SimpleNamespace(**{name: own[0] for name, own in traits.items()}), lesions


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
    _, traits, lesions = judged(model, mask, pixels, pixel_mm**2 * MM2)
    assert (traits.lesions, traits.ds_cover_pct, lesions[2, 2]) == (1, lesion_px, True)


def test_an_outline_on_soil_is_neither_healthy_nor_diseased(model):
    mask, pixels = leaf()
    pixels.classes[:] = PixelClass.SOIL
    pixels.evidence[5, 5] = SURE
    chance, traits, _ = judged(model, mask, pixels)
    assert np.isnan([chance, traits.lesions, traits.ds_cover_pct, traits.ds_area_pct]).all()
    assert judged(model, mask, pixels, 1e-4)[1].plan_area_cm2 == 100


def test_a_patch_of_disease_over_two_leaves_is_judged_and_counted_on_each_by_itself(model):
    """The patch is a U. Its arms lie on the first leaf, and join only on the second."""
    labels = np.repeat(np.arange(1, 4, dtype=np.int32), 100).reshape(30, 10)
    pixels = Classed.without_evidence(np.ones(labels.shape, np.uint8))
    pixels.classes[6:12, [2, 6]] = pixels.classes[11, 2:7] = pixels.classes[25, 2:7] = PixelClass.DISEASED
    pixels.evidence[[8, 11], 2] = SURE
    verdicts = judge_leaves(model, LeafMap(labels, 3), pixels, MM2, 3)
    assert verdicts.lesions.tolist() == [2, 1, 0]


def test_the_odds_of_a_leafs_pixels_add_up(model):
    """The code 112 stands for even odds, and a pixel of 2 mm counts twice."""
    slope, offset = (model.card.settings[name] for name in ("chance_slope", "chance_offset"))
    assert model.disease_chance(model.odds(np.full((1, 3), 112, np.uint8)).sum(), 2) == pytest.approx(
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
