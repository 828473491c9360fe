"""A user's own outlines, and a script's own models."""

import os
import threading

import geopandas
import numpy as np
import pytest
import shapely

import phenoscout
from phenoscout import Sighting
from phenoscout.errors import (
    AmbiguousInputWarning,
    GeoreferenceError,
    LayerError,
    ModelError,
    SettingError,
    SkippedInputWarning,
)
from phenoscout.vector.reading import read_rows
from tests import garden
from tests.stand_ins import ColourClassifier, ColourDetector

DISCS = [
    shapely.Point(garden.WEST + x, garden.NORTH - y).buffer(radius, 64) for x, y, radius in garden.LEAVES
]
SMALL_TILES = {"tile_px": 96, "overlap_px": 16}


def outlines(shapes=DISCS, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=garden.UTM)


def measure(ortho, layer, **options):
    return garden.measure(ortho, leaf_model=None, outlines=layer, **options)


@pytest.mark.parametrize("options", [{}, SMALL_TILES, SMALL_TILES | {"workers": 2}])
def test_outlines_are_measured_whole_and_keep_their_columns(ortho, tmp_path, options):
    layer = outlines(name=["a", "=b", "c"], confidence=[0.1, 0.2, 0.3], lesions=[7, 8, 9]).to_crs(4326)
    layer.to_file(tmp_path / "sam.gpkg")
    with pytest.warns(AmbiguousInputWarning, match="lesions_1"):
        rows = measure(ortho, tmp_path / "sam.gpkg", **options)
    garden.assert_true_leaves(rows)
    kept = [(fields["name"], fields["confidence"], fields["lesions_1"]) for _, fields in rows]
    assert kept == [("a", 0.1, 7), ("=b", 0.2, 8), ("c", 0.3, 9)]
    assert garden.surveyed_m2(tmp_path) == pytest.approx(0.48, rel=0.002)


def test_outlines_get_a_slope_and_go_on_to_plots(ortho, tmp_path):
    east, _ = garden.ground_metres()
    dsm = garden.write(tmp_path / "dsm.tif", np.sqrt(3, dtype=np.float32) * east[None].astype(np.float32))
    rows = measure(ortho, outlines(), dsm=dsm)
    assert [row["area_cm2"] / row["plan_area_cm2"] for _, row in rows] == pytest.approx([2] * 3, rel=0.01)
    plots = phenoscout.summarise_plots(tmp_path / "leaves.gpkg", tmp_path / "p.gpkg", cell_m=1, min_leaves=1)
    assert plots.means["di_pct"] == pytest.approx(100 / 3)


def test_our_own_leaves_measure_the_same_as_outlines(demo, tmp_path):
    folder = demo[0]
    again = phenoscout.measure_leaves(
        folder / "ortho.tif", tmp_path / "again.gpkg", dsm=folder / "dsm.tif", outlines=folder / "leaves.gpkg"
    )
    first, second = (
        phenoscout.read_layer(path).set_index("leaf_id").sort_index()
        for path in (folder / "leaves.gpkg", again.output)
    )
    assert list(first.columns) == list(second.columns)
    assert list(first["confidence"]) == list(second["confidence"])
    assert list(second["plan_area_cm2"]) == pytest.approx(list(first["plan_area_cm2"]), rel=0.05)
    assert ((first["lesions"] > 0) == (second["lesions"] > 0)).mean() > 0.98


def test_an_outline_on_the_void_or_off_the_mosaic_is_no_healthy_leaf(tmp_path):
    mask = np.full(garden.SHAPE, 255, np.uint8)
    mask[:, :110] = 0
    ortho = garden.write(tmp_path / "ortho.tif", mask=mask)
    with pytest.warns(SkippedInputWarning, match="1 features .* lie off the mosaic"):
        rows = measure(ortho, outlines([*DISCS, garden.rectangle(5, 5, 5.1, 5.1)]))
    assert [(row["lesions"], row["truncated"]) for _, row in rows] == [(None, True), (1, False), (0, False)]


def test_the_same_leaf_twice_is_named(ortho):
    with pytest.warns(AmbiguousInputWarning, match="1 features .* lie mostly inside another: 4"):
        measure(ortho, outlines([*DISCS, DISCS[0].buffer(-0.04)]))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"outlines": garden.rectangle(0, 0, 3, 3)}, LayerError, "the limit for a leaf: 1. Give plots"),
        ({"outlines": garden.rectangle(9, 9, 9.1, 9.1)}, GeoreferenceError, "somewhere else"),
        ({"outlines": DISCS[0], "leaf_model": ColourDetector()}, SettingError, "Leave out `leaf_model`"),
        ({"outlines": DISCS[0], "sample": 10, "cell_m": 1}, SettingError, "`outlines`"),
    ],
)
def test_outlines_that_cant_be_leaves_are_refused(ortho, options, error, words):
    with pytest.raises(error, match=words):
        garden.measure(ortho, **{"leaf_model": None} | options)


class Spoiled(ColourDetector):
    def __init__(self, spoil):
        self.spoil = spoil

    def detect(self, patch, confidence):
        found = super().detect(patch, confidence)
        return self.spoil(found.labels, found.confidences) if patch.box.left else found


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda labels, scores: Sighting(labels[::2, ::2], scores), "in the patch's shape"),
        (lambda labels, scores: Sighting(labels / 2, scores), "as whole numbers"),
        (lambda labels, scores: Sighting(labels * 255, scores), "give each a confidence"),
        (lambda labels, scores: Sighting(labels, scores * 100), "each from 0 to 1"),
        (lambda labels, scores: labels, "must return a Sighting, not ndarray"),
    ],
)
def test_a_wrong_answer_is_refused_and_not_replayed_once_it_is_mended(ortho, spoil, words):
    with pytest.raises(ModelError, match=words):
        garden.measure(ortho, leaf_model=Spoiled(spoil), **SMALL_TILES)
    garden.assert_true_leaves(garden.measure(ortho, leaf_model=Spoiled(Sighting), **SMALL_TILES))


@pytest.mark.parametrize(
    ("spoil", "words"), [(lambda classes: classes[::2], "patch's shape"), (lambda c: c * 9, "no PixelClass")]
)
def test_a_classifiers_wrong_answer_is_refused(ortho, spoil, words):
    class Wrong(ColourClassifier):
        def classify(self, patch):
            return spoil(super().classify(patch))

    with pytest.raises(ModelError, match=words):
        garden.measure(ortho, pixel_model=Wrong())


def test_a_detector_of_a_script_runs_in_the_workers(ortho, tmp_path):
    class Signing(ColourDetector):
        def detect(self, patch, confidence):
            (tmp_path / f"{os.getpid()}.pid").touch()
            return super().detect(patch, confidence)

    garden.assert_true_leaves(garden.measure(ortho, leaf_model=Signing(), workers=2, **SMALL_TILES))
    assert {int(path.stem) for path in tmp_path.glob("*.pid")} - {os.getpid()}
    assert len(list(read_rows(tmp_path / "leaves.gpkg", "lesions"))) == 1


def test_a_detector_that_cant_be_copied_runs_here_and_is_refused_for_workers(ortho):
    detector = ColourDetector()
    detector.lock = threading.Lock()
    with pytest.raises(SettingError, match="can't be copied to the workers"):
        garden.measure(ortho, leaf_model=detector, workers=2)
    garden.assert_true_leaves(garden.measure(ortho, leaf_model=detector))
