"""Drafts, from tiles and from clicks."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.vector.reading import read_rows
from tests import garden, labelled
from tests.labelled import DISCS
from tests.stand_ins import ColourClassifier, ColourDetector


def draft(ortho, **options):
    models = {"leaf_model": ColourDetector(), "pixel_model": ColourClassifier()}
    return phenoscout.draft_labels(ortho, ortho.with_name("labels.gpkg"), **models | options).output


def assert_outlines(path, wanted):
    shapes = sorted((shape for shape, _ in read_rows(path, "leaves")), key=shapely.area)
    assert len(shapes) == len(wanted)
    assert all((a & b).area / (a | b).area > 0.9 for a, b in zip(shapes, wanted, strict=True))


def test_a_draft_counts_only_once_it_is_accepted_and_can_move_with_its_mosaic(tmp_path):
    (first := tmp_path / "first").mkdir()
    path = draft(garden.write(first / "ortho.tif"), tiles=1, tile_px=320)
    assert_outlines(path, DISCS)
    rows = [fields for layer in ("leaves", "areas", "pixels") for _, fields in read_rows(path, layer)]
    assert {fields["status"] for fields in rows} == {"model-labelled"}
    path = shutil.move(first, tmp_path / "second") / path.name
    with pytest.raises(PhenoscoutError, match="still model-labelled"):
        phenoscout.evaluate_leaves(path)
    drafted = phenoscout.evaluate_pixels(path, model=ColourClassifier(), with_drafts=True)
    assert drafted.labelled_by == ["model-labelled"]
    assert [scores.iou for scores in drafted.scores.classes.values()] == [1, 1, 1, None]
    with closing(sqlite3.connect(path)) as database, database:
        # GeoPackage's index triggers name these, though no shape changes.
        for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
            database.create_function(f"ST_{name}", 1, lambda shape: 0)
        for layer in ("leaves", "areas"):
            database.execute(f"UPDATE {layer} SET status = 'accepted'")
    accepted = phenoscout.evaluate_leaves(path, model=ColourDetector())
    assert (accepted.labelled_by, accepted.scores.ap50) == (["the user's"], 1)


def test_tiles_differ_and_have_plants(tmp_path):
    """Of 20 tiles, 15 are alike. One is shaded, one is yellow, and three are bare."""
    tiles = np.full((20, 64, 64, 3), garden.SOIL, np.uint8)
    tiles[3:, 16:48, 16:48] = garden.LEAF
    tiles[7] = tiles[7] // 3
    tiles[12, 16:48, 16:48] = (160, 180, 20)
    ortho = garden.write(tmp_path / "o.tif", np.hstack(tiles).transpose(2, 0, 1))
    areas = read_rows(draft(ortho, tiles=3, tile_px=64), "areas")
    chosen = {int((shape.centroid.x - garden.WEST) / 0.16) for shape, _ in areas}
    assert (len(chosen), chosen & {0, 1, 2, 7, 12}) == (3, {7, 12})


def test_a_leaf_that_is_mostly_lesion_is_drafted_as_damaged(tmp_path):
    picture = garden.photograph()
    picture[:, labelled.leaf_ids() == 1] = np.array(garden.LESION)[:, None]
    path = draft(garden.write(tmp_path / "o.tif", picture), tiles=1, tile_px=320)
    rows = sorted(read_rows(path, "leaves"), key=lambda row: row[0].area)
    assert [fields["class"] for _, fields in rows] == ["damaged", "leaf", "leaf"]


def test_each_clicked_leaf_is_outlined_once_and_a_click_on_soil_is_reported(ortho, tmp_path):
    clicks = shapely.centroid([DISCS[0], DISCS[2], DISCS[2], labelled.disc(0.1, 0.5, 0.01)])
    with pytest.warns(PhenoscoutWarning, match="No leaf was found at the points 4"):
        path = draft(ortho, points=garden.write_layer(tmp_path / "p.gpkg", clicks))
    assert_outlines(path, DISCS[::2])


def test_clicks_off_the_mosaic_are_refused(ortho, tmp_path):
    with pytest.raises(PhenoscoutError, match="the mosaic"):
        draft(ortho, points=garden.write_layer(tmp_path / "p.gpkg", [labelled.disc(50, 50, 1).centroid]))


def test_sam_outlines_the_leaf_around_a_clicked_lesion_and_the_rest_of_a_tile(ortho, tmp_path, downloads):
    points = garden.write_layer(tmp_path / "p.gpkg", [DISCS[1].centroid])
    path = draft(ortho, method="sam", points=points, tiles=1, tile_px=320)
    assert_outlines(path, DISCS)
    assert {fields["drafted_by"] for _, fields in read_rows(path, "leaves")} == {"facebook/sam2.1-hiera-tiny"}
