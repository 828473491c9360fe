import os
import sqlite3
from contextlib import closing

import pytest

import phenoscout
from phenoscout import PhenoscoutWarning
from phenoscout.errors import OutputError
from phenoscout.vector.reading import read_rows
from tests import garden
from tests.garden import assert_true_leaves, measure
from tests.stand_ins import ColourClassifier, ColourDetector

SMALL = {"tile_px": 96, "overlap_px": 16}
TILES = 12


class Counted(ColourDetector):
    calls = 0

    def detect(self, patch, confidence):
        self.calls += 1
        return super().detect(patch, confidence)


def interrupt(ortho, after, **options):
    def cancel(progress):
        if progress.done == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure(ortho, progress=cancel, **SMALL | options)


@pytest.mark.parametrize("after", [1, 5, TILES])
def test_the_same_call_goes_on_and_no_tile_is_looked_at_twice(tmp_path, ortho, after):
    detector = Counted()
    whole = measure(ortho, tmp_path / "whole.gpkg", **SMALL)
    interrupt(ortho, after, leaf_model=detector)
    assert not (tmp_path / "leaves.gpkg").exists()
    assert measure(ortho, leaf_model=detector, **SMALL) == whole
    assert detector.calls == TILES
    assert garden.surveyed_m2(tmp_path) == pytest.approx(0.48, rel=0.002)
    assert {path.name for path in tmp_path.iterdir()} == {"ortho.tif", "whole.gpkg", "leaves.gpkg"}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE work SET data = substr(data, 1, 90) WHERE kind = 'block' AND number = 2",
        "UPDATE work SET data = NULL WHERE kind = 'prediction'",
        "UPDATE work SET number = 9 WHERE kind = 'block' AND number = 0",
        "UPDATE notes SET value = '{'",
    ],
)
def test_a_damaged_journal_costs_only_time(tmp_path, ortho, damage):
    whole = measure(ortho, tmp_path / "whole.gpkg", **SMALL)
    interrupt(ortho, 5)
    with closing(sqlite3.connect(tmp_path / "leaves.gpkg.resume", isolation_level=None)) as journal:
        journal.execute(damage)
    with pytest.warns(PhenoscoutWarning, match="measured again|starts afresh"):
        assert measure(ortho, **SMALL) == whole


def test_the_summary_says_how_much_was_taken_up_and_counts_it(tmp_path, ortho):
    interrupt(ortho, 7)
    models = {"leaf_model": ColourDetector(), "pixel_model": ColourClassifier()}
    summary = phenoscout.measure_leaves(ortho, tmp_path / "leaves.gpkg", encoding="gamma", **models, **SMALL)
    assert (summary.resumed_blocks, summary.leaves, summary.with_lesions) == (7, 3, 1)


def test_scouting_goes_on_too(tmp_path, ortho):
    options = {"sample": 2, "plots": garden.write_layer(tmp_path / "p.gpkg", halves())}
    whole = measure(ortho, tmp_path / "whole.gpkg", **options, **SMALL)
    interrupt(ortho, 1, **options)
    assert measure(ortho, **options, **SMALL) == whole != []


def halves():
    return [garden.rectangle(0, 0, 0.3, 0.6), garden.rectangle(0.3, 0, 0.8, 0.6)]


def test_a_changed_setting_is_noticed(ortho):
    interrupt(ortho, TILES, min_lesion_mm2=10_000)
    with pytest.warns(PhenoscoutWarning, match="differed in its settings"):
        assert_true_leaves(measure(ortho, **SMALL))


def test_a_changed_model_is_noticed(ortho):
    other = ColourDetector()
    other.fingerprint = "other"
    interrupt(ortho, 5, leaf_model=other)
    with pytest.warns(PhenoscoutWarning, match="differed in its models"):
        measure(ortho, **SMALL)


def test_a_changed_area_is_noticed(tmp_path, ortho):
    area = garden.write_layer(tmp_path / "a.gpkg", halves()[:1])
    interrupt(ortho, 5, area=area)
    area.unlink()
    with pytest.warns(PhenoscoutWarning, match="differed in its area"):
        assert_true_leaves(measure(ortho, area=garden.write_layer(area, halves()), **SMALL))


def test_a_mosaic_that_was_exported_again_at_the_same_size_is_noticed(tmp_path):
    ortho = garden.write(tmp_path / "o.tif", garden.photograph()[:, ::-1])
    interrupt(ortho, TILES)
    garden.write(ortho)
    with pytest.warns(PhenoscoutWarning, match="differed in its rasters"):
        assert_true_leaves(measure(ortho, **SMALL))


def test_a_second_run_on_one_output_is_refused_and_harms_nothing(ortho):
    def intrude(progress):
        if progress.done == 4:
            with pytest.raises(OutputError, match="Another run is writing"):
                measure(ortho, overwrite=True, **SMALL)
            intruded.append(progress)

    intruded = []
    assert_true_leaves(measure(ortho, progress=intrude, **SMALL))
    assert len(intruded) == 1


def test_after_a_full_disk_the_same_call_goes_on(tmp_path, ortho):
    resource = pytest.importorskip("resource")
    detector = Counted()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_up(progress):
        if progress.done == 5:
            resource.setrlimit(resource.RLIMIT_FSIZE, (8192, limits[1]))

    try:
        with pytest.raises(OutputError, match="room"):
            measure(ortho, leaf_model=detector, progress=fill_up, **SMALL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_true_leaves(measure(ortho, leaf_model=detector, **SMALL))
    assert detector.calls <= TILES + 1
    assert len(list(read_rows(tmp_path / "leaves.gpkg", "surveyed"))) == TILES


def test_a_strangers_file_of_the_journals_name_is_left_alone(tmp_path, ortho):
    journal = tmp_path / "leaves.gpkg.resume"
    content = os.urandom(5000)
    journal.write_bytes(content)
    with pytest.raises(OutputError, match="Delete it to start afresh"):
        measure(ortho)
    assert journal.read_bytes() == content
