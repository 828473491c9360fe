"""Leaves are outlined in pixels that suit their size, and lesions are judged in the finest."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy import ndimage

import phenoscout
from phenoscout.models.architectures import COMPACT_MASK_RCNN
from phenoscout.models.leaf_model import LeafModel
from phenoscout.vector.reading import read_rows
from tests import garden, labelled
from tests.stand_ins import ColourClassifier, card, colour_classes


class DiscFinder(LeafModel):
    """Finds the garden's leaves by their colour, and notes the size of the pictures that it gets."""

    fingerprint = "discs"

    def __init__(self, **settings):
        self.card = replace(card("leaves"), architecture=COMPACT_MASK_RCNN, settings=settings)
        self.widths = []

    def find_masks(self, picture, confidence):
        self.widths.append(picture.shape[2])
        return self.discs(ndimage.label(colour_classes(picture) > 0)[0])

    def discs(self, labels):
        places = ndimage.find_objects(labels)
        boxes = np.array([(c.start, r.start, c.stop, r.stop) for r, c in places], np.float32).reshape(-1, 4)
        disc = (14.5 - np.hypot(*(np.indices((28, 28)) - 13.5))).clip(0, 1).astype(np.float32)
        return boxes, np.full(len(boxes), 0.9, np.float32), np.tile(disc, (len(boxes), 1, 1))


class FineClassifier(ColourClassifier):
    card = replace(card("pixels"), settings={"finest_mm": 1})


def flown(folder, pixel_mm, shrunk=1):
    """The garden, with a speck of 2 mm on its first leaf. `shrunk` makes all of it that much smaller."""
    transform = Affine(pixel_mm / 1000, 0, garden.WEST, 0, -pixel_mm / 1000, garden.NORTH)
    shape = (round(600 / pixel_mm), round(800 / pixel_mm))
    picture = garden.photograph(transform=transform, shape=shape)
    east, south = garden.ground_metres(transform=transform, shape=shape)
    picture[:, (abs(east - 0.16) < 0.001) & (abs(south - 0.15) < 0.001)] = np.array(garden.LESION)[:, None]
    return garden.write(
        folder / f"{pixel_mm}-{shrunk}.tif", picture, transform=transform @ Affine.scale(1 / shrunk)
    )


def measure(ortho, finder, classifier=None, **options):
    output = ortho.with_suffix(".gpkg")
    classifier = classifier or FineClassifier()
    summary = phenoscout.measure_leaves(ortho, output, leaf_model=finder, pixel_model=classifier, **options)
    rows = sorted((fields for _, fields in read_rows(output, "leaves")), key=lambda row: row["area_cm2"])
    return (summary.resolution_mm, summary.lesion_resolution_mm), rows


def test_a_fine_flight_shows_a_speck_though_its_leaves_are_outlined_coarsely(tmp_path):
    finder = DiscFinder(leaf_px=35)
    scales, rows = measure(flown(tmp_path, 0.5), finder, classes=tmp_path / "c.tif")
    assert (scales, finder.widths[-1]) == ((5, 1), 160)
    assert [row["lesions"] for row in rows] == [1, 1, 0]
    true_cm2 = [1e4 * np.pi * radius**2 for _, _, radius in garden.LEAVES]
    assert [row["area_cm2"] for row in rows] == pytest.approx(true_cm2, rel=0.04)
    with rasterio.open(tmp_path / "c.tif") as classes:
        assert classes.shape == (600, 800)


def test_smaller_leaves_get_finer_outlines(tmp_path):
    """The middle leaf's area is that of a square of 177 mm, and a quarter of that is 35 pixels of 1.25 mm."""
    assert measure(flown(tmp_path, 4, shrunk=4), DiscFinder(leaf_px=35))[0] == (1.25, 1)


def test_a_given_resolution_serves_both(tmp_path):
    finder = DiscFinder(leaf_px=35)
    scales, rows = measure(flown(tmp_path, 0.5), finder, resolution_mm=2.5)
    assert (scales, finder.widths) == ((2.5, 2.5), [320])
    assert [row["lesions"] for row in rows] == [0, 1, 0]


@pytest.mark.parametrize(
    ("settings", "classifier", "scales"),
    [
        ({}, ColourClassifier, (2.5, 2.5)),
        ({}, FineClassifier, (2.5, 1)),
        ({"leaf_px": 35}, ColourClassifier, (5, 2.5)),
    ],
)
def test_a_model_of_a_fixed_scale_runs_at_its_cards(tmp_path, settings, classifier, scales):
    assert measure(flown(tmp_path, 1), DiscFinder(**settings), classifier())[0] == scales


def test_chosen_scales_are_one_method_and_a_given_one_is_another(tmp_path):
    layer = garden.write_layer(tmp_path / "p.gpkg", [labelled.EVERYWHERE])

    def plots(day, pixel_mm, **options):
        measure(ortho := flown(tmp_path, pixel_mm), DiscFinder(leaf_px=35), date=f"2026-07-{day}", **options)
        output = tmp_path / f"{day}.gpkg"
        phenoscout.summarise_plots(
            ortho.with_suffix(".gpkg"), output, plots=layer, id_field="number", min_leaves=1
        )
        return output

    chosen = [plots(10, 2.5), plots(20, 1)]
    phenoscout.follow_season(chosen, tmp_path / "s.gpkg")
    assert next(read_rows(tmp_path / "s.gpkg", "season"))[1]["n_dates"] == 2
    with pytest.raises(phenoscout.PhenoscoutError, match=r"resolution_mm: chosen in .*; 2 in"):
        phenoscout.follow_season([*chosen, plots(30, 2, resolution_mm=2)], tmp_path / "t.gpkg")
