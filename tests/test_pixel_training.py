"""PLS-DA and the SVM."""

import numpy as np
import pytest

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.models.architectures import FEATURE_METHODS
from phenoscout.models.feature_model import standardised
from phenoscout.progress import ignore_progress
from phenoscout.training.pixel_fitting import Pixels, cross_validate, fit
from tests import garden, labelled


@pytest.mark.parametrize("method", FEATURE_METHODS)
@pytest.mark.parametrize("classes", [(1, 2), (0, 1, 2), (0, 1, 2, 3)])
def test_our_prediction_is_scikit_learns(method, classes):
    """The classes overlap widely, so that many pixels lie near a boundary."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(classes, 5000).astype(np.int8)
    features = (rng.normal(0, 0.5, (4, 6))[kinds] + rng.normal(size=(5000, 6))).astype(np.float32)
    ours, theirs = fit(Pixels(features, kinds, kinds)[np.arange(600)], method, 4)
    found = theirs.predict(standardised(features, ours.mean, ours.spread))
    wanted = found if method == "svm" else np.array(classes)[found.argmax(axis=1)]
    assert set(wanted) == set(classes)
    assert (ours.predict(features) == wanted).mean() >= 0.999


def test_cross_validation_gives_no_credit_for_knowing_a_polygon():
    """Each polygon has a colour of its own, and a class by chance."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 10)
    features = (rng.normal(size=(60, 8))[groups] + rng.normal(0, 0.01, (600, 8))).astype(np.float32)
    _, confusion = cross_validate(Pixels(features, 1 + groups % 2, groups), "svm", 5, 0, ignore_progress)
    assert confusion.sum() == 600
    assert confusion.trace() < 0.7 * 600


@pytest.mark.parametrize("method", FEATURE_METHODS)
def test_a_model_from_polygons_measures_the_garden(ortho, tmp_path, method):
    model = tmp_path / "m.safetensors"
    run = phenoscout.train_pixels(labelled.class_polygons(tmp_path), model, ortho=ortho, method=method)
    assert [scores.iou for scores in run.validation.classes.values()] == [1, 1, 1, None]
    assert phenoscout.read_card(model).scores["false_alarm_pct"] == 0
    garden.assert_true_leaves(garden.measure(ortho, pixel_model=model))


def test_a_model_from_masks_is_scored_on_masks(tmp_path):
    folder = labelled.masks(tmp_path, labelled.class_mask(), names="ab")
    model = tmp_path / "m.safetensors"
    phenoscout.train_pixels(folder, model, pixel_size_mm=2.5, method="plsda")
    scores = phenoscout.evaluate_pixels(folder, model=model, pixel_size_mm=2.5).scores
    assert [one.iou for one in scores.classes.values()] == [1, 1, 1, None]


def test_heights_tell_apart_what_colour_cant(tmp_path):
    """The lesion has the leaf's colour, and is steep."""
    picture = garden.photograph()
    is_lesion = labelled.class_mask() == phenoscout.PixelClass.DISEASED
    picture[:, is_lesion] = np.array(garden.LEAF)[:, None]
    east, _ = garden.ground_metres()
    heights = np.clip(east, 0.39, 0.45)[None].astype(np.float32)
    ortho = garden.write(tmp_path / "o.tif", picture)
    dsm = garden.write(tmp_path / "dsm.tif", heights)
    labels = labelled.add_layer(
        tmp_path / "c.gpkg",
        "pixels",
        [labelled.disc(x, y, 0.008) for x in (0.42, 0.35, 0.1) for y in (0.36, 0.38, 0.4)],
        label=np.repeat(["diseased", "healthy", "soil"], 3).tolist(),
    )
    model = tmp_path / "m.safetensors"
    with pytest.warns(PhenoscoutWarning, match="healthy pixels were taken for diseased"):
        phenoscout.train_pixels(labels, tmp_path / "flat.safetensors", ortho=ortho, features="bands")
    assert phenoscout.read_card(tmp_path / "flat.safetensors").scores["false_alarm_pct"] == 100
    run = phenoscout.train_pixels(labels, model, ortho=ortho, dsm=dsm, features="bands,dsm")
    assert run.validation.classes["diseased"].iou == 1
    assert garden.measure(ortho, pixel_model=model, dsm=dsm)[1][1]["lesions"] == 1
    with pytest.raises(PhenoscoutError, match="`dsm`"):
        garden.measure(ortho, tmp_path / "other.gpkg", pixel_model=model)


@pytest.mark.parametrize("kinds", [("healthy",), ("soil", "diseased")])
def test_labels_without_both_kinds_of_tissue_are_refused_before_a_pixel_is_read(ortho, tmp_path, kinds):
    steps = []
    with pytest.raises(PhenoscoutError, match=f"only the class.*{kinds[0]}"):
        phenoscout.train_pixels(
            labelled.class_polygons(tmp_path, kinds),
            tmp_path / "m.safetensors",
            ortho=ortho,
            progress=steps.append,
        )
    assert not steps
