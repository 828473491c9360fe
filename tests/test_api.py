"""The Python API: examples, data in memory, wrong types, and messages in a script's terms."""

import doctest
import inspect
import shutil
import sqlite3
import warnings
from contextlib import closing
from unittest.mock import create_autospec

import geopandas
import numpy as np
import pandas
import pytest
import shapely

import phenoscout
from phenoscout import errors, interface
from tests import garden, labelled
from tests.stand_ins import ColourClassifier, ColourDetector
from tests.test_release import STORED

FUNCTIONS = [name for name in phenoscout.__all__ if inspect.isfunction(getattr(phenoscout, name))]

SLOW = ("train_leaves", "train_flowers", "train_on_review")
STAND_INS = {"leaf_model": ColourDetector(), "pixel_model": ColourClassifier()}
WEST_HALF = garden.rectangle(0, 0, 0.3, 0.6)
EAST_HALF = garden.rectangle(0.3, 0, 0.8, 0.6)


@pytest.fixture
def leaves(tmp_path, ortho):
    garden.measure(ortho, date="2026-07-20")
    return tmp_path / "leaves.gpkg"


def halves():
    return geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=[WEST_HALF, EAST_HALF], crs=garden.UTM)


def plot_table(leaves, plots, frame=None):
    output = leaves.with_name("plots.gpkg")
    options = {"id_field": "name", "min_leaves": 1, "overwrite": True}
    phenoscout.summarise_plots(leaves if frame is None else frame, output, plots=plots, **options)
    return phenoscout.read_layer(output)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_documented(name):
    function = getattr(phenoscout, name)
    assert list(interface.parameter_help(function.__doc__)) == list(inspect.signature(function).parameters)


@pytest.mark.filterwarnings("ignore::phenoscout.PhenoscoutWarning")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in FUNCTIONS]
)
def test_every_functions_example_runs_in_the_demos_folder(name, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    text = getattr(phenoscout, name).__doc__
    # The demo has just run, and would take minutes to run again.
    monkeypatch.setattr(
        phenoscout, "run_demo", create_autospec(phenoscout.run_demo, return_value=demo[1].result)
    )
    if name == "train_leaves":  # Its export is slow, and has tests of its own.
        monkeypatch.setattr("phenoscout.models.export.add_graphs", lambda *_: None)
    example = doctest.DocTestParser().get_doctest(text, {"phenoscout": phenoscout}, name, None, 0)
    assert any(f"phenoscout.{name}(" in line.source for line in example.examples)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize(
    "as_given",
    [
        lambda frame: frame,
        lambda frame: frame.to_crs(4326),
        lambda frame: frame.set_index("name"),
        lambda frame: frame.rename_geometry("shape").assign(fid=["a", "a"], centre=frame.centroid),
    ],
)
def test_a_geodataframe_gives_what_its_file_gives(tmp_path, leaves, as_given):
    halves().to_file(tmp_path / "halves.gpkg")
    from_file = plot_table(leaves, tmp_path / "halves.gpkg")
    from_frame = plot_table(leaves, as_given(halves()))
    assert from_frame["n_leaves"].sum() == 3
    columns = ["name", "n_leaves", "di_pct"]
    pandas.testing.assert_frame_equal(from_frame[columns], from_file[columns])
    assert phenoscout.read_record(tmp_path / "plots.gpkg")["inputs"]["plots"]["path"] is None


def test_a_bare_geometry_is_in_the_mosaics_crs_unless_another_is_named(tmp_path, ortho):
    in_degrees = halves().to_crs(4326).geometry[0]
    for name, options in enumerate([{"area": WEST_HALF}, {"area": in_degrees, "area_crs": 4326}]):
        summary = phenoscout.measure_leaves(ortho, tmp_path / f"{name}.gpkg", **options, **STAND_INS)
        assert summary.surveyed_m2 == pytest.approx(0.18, rel=0.01)
    with pytest.raises(errors.GeoreferenceError, match=r"^The Polygon given as `area` lies.*`area_crs`"):
        phenoscout.measure_leaves(ortho, tmp_path / "far.gpkg", area=in_degrees, **STAND_INS)


def test_leaves_that_were_read_can_be_filtered_and_counted(leaves):
    frame = phenoscout.read_layer(leaves, "leaves")
    assert (len(frame), frame.crs, frame["slope_deg"].isna().all()) == (3, garden.UTM, True)
    everywhere = geopandas.GeoDataFrame({"name": ["all"]}, geometry=[labelled.EVERYWHERE], crs=garden.UTM)
    (plot,) = plot_table(leaves, everywhere, frame[frame["lesions"] == 0]).itertuples()
    assert (plot.n_leaves, plot.di_pct, plot.date) == (2, 0, pandas.Timestamp("2026-07-20"))
    with pytest.raises(errors.InputTypeError, match="read_layer"):
        plot_table(leaves, everywhere, halves())


def test_reprojected_leaves_with_an_edited_date_are_counted_where_and_when_they_are(leaves):
    frame = phenoscout.read_layer(leaves).to_crs(4326).assign(date=pandas.Timestamp("2026-08-01"))
    plots = plot_table(leaves, halves().assign(x=1).rename(columns={"x": 7}), frame)
    assert (plots["n_leaves"].tolist(), plots["di_pct"].tolist()) == ([1, 2], [0, 50])
    assert set(plots["date"]) == {pandas.Timestamp("2026-08-01")}


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda frame: frame.assign(lesions=frame["lesions"].where(frame["lesions"] == 0)), "no count of"),
        (lambda frame: pandas.concat([frame, frame]), "some leaves twice"),
        (lambda frame: frame.set_crs(None, allow_override=True), "lost its shapes or their CRS"),
    ],
)
def test_leaves_that_would_be_miscounted_are_refused(leaves, edit, words):
    with pytest.raises(errors.LayerError, match=words):
        plot_table(leaves, halves(), edit(phenoscout.read_layer(leaves)))


def test_a_frame_guards_its_file_and_is_refused_once_that_has_changed(leaves, ortho):
    frame = phenoscout.read_layer(leaves)
    with pytest.raises(errors.OutputError, match="one of the inputs"):
        phenoscout.summarise_plots(frame, leaves, plots=halves(), id_field="name", overwrite=True)
    garden.measure(ortho, date="2026-08-20", overwrite=True)
    with pytest.raises(errors.LayerError, match="has changed since"):
        plot_table(leaves, halves(), frame)


def test_a_file_whose_layers_were_reprojected_apart_is_refused(leaves):
    phenoscout.read_layer(leaves, "surveyed").to_crs(25832).to_file(leaves, layer="surveyed")
    with pytest.raises(errors.LayerError, match="differ in CRS"):
        plot_table(leaves, halves())


def test_a_warning_points_to_the_callers_line(tmp_path):
    bare = garden.write(tmp_path / "bare.tif", garden.photograph()[:, 180:, :100])
    with pytest.warns(errors.NoLeavesWarning) as caught:
        phenoscout.measure_leaves(bare, tmp_path / "l.gpkg", encoding="gamma", **STAND_INS)
    assert caught.pop(errors.NoLeavesWarning).filename == __file__


def test_a_season_takes_frames_for_its_plots_and_its_field_book(tmp_path, leaves):
    dates = []
    for day in ("2026-07-20", "2026-07-30"):
        with warnings.catch_warnings(action="ignore", category=errors.DateWarning):
            phenoscout.summarise_plots(
                leaves, tmp_path / f"{day}.gpkg", plots=halves(), id_field="name", min_leaves=1, date=day
            )
        dates.append(phenoscout.read_layer(tmp_path / f"{day}.gpkg"))
    book = pandas.DataFrame({"name": ["west", "east"], "variety": ["Ä", "007"]}).set_index("name")
    with pytest.warns(errors.DesignWarning, match="Each variety has one plot"):
        phenoscout.follow_season(dates, tmp_path / "s.gpkg", field_book=book, trait="di_pct")
    season = phenoscout.read_layer(tmp_path / "s.gpkg", "season")
    assert season["variety"].tolist() == ["Ä", "007"]
    assert season["audpc"].tolist() == pytest.approx(10 * dates[0]["di_pct"])


def test_a_spray_map_takes_shapes_and_a_table_of_thresholds(tmp_path, leaves):
    steps = pandas.DataFrame({"until": ["07-10", "07-31"], "threshold_pct": [5, 20]})
    pond = garden.rectangle(0, 0, 0.2, 0.2)
    with warnings.catch_warnings(action="ignore", category=errors.ModelWarning):
        summary = phenoscout.prescribe_spray(
            leaves,
            tmp_path / "map.gpkg",
            field=WEST_HALF | EAST_HALF,
            exclude=[pond, geopandas.GeoSeries([pond], crs=garden.UTM)],
            threshold=steps,
            cell_m=np.float32(1),
            rate_l_ha=np.int64(200),
            min_leaves=1,
        )
    assert (summary.threshold_pct, 1e4 * summary.sprayed_ha) == pytest.approx((20, 0.48 - 0.04), rel=0.01)


@pytest.mark.parametrize(
    "as_given",
    [lambda planes: planes, lambda planes: planes.transpose(1, 2, 0), lambda planes: planes / 255],
)
def test_an_array_gives_its_leaves_in_its_own_pixels(as_given):
    found = phenoscout.find_leaves(as_given(garden.photograph()), 2.5, **STAND_INS).sort_values("area_cm2")
    discs = sorted(garden.LEAVES, key=lambda leaf: leaf[2])
    assert shapely.get_coordinates(found.centroid) == pytest.approx(400 * np.array(discs)[:, :2], abs=0.5)
    assert found["area_cm2"].tolist() == pytest.approx(
        [1e4 * np.pi * disc[2] ** 2 for disc in discs], rel=0.02
    )
    assert (found["lesions"].sum(), found.crs) == (1, None)


def test_masked_pixels_of_an_array_are_left_out():
    picture = np.ma.masked_array(garden.photograph())
    picture[:, :, 120:] = np.ma.masked
    assert 0 < phenoscout.find_leaves(picture, 2.5, **STAND_INS).total_bounds[2] <= 120


@pytest.mark.parametrize("shape", [(240, 320), (0, 240, 320), (3, 8, 320), (1, 3, 240, 320)])
def test_an_array_that_is_no_picture_is_refused(shape):
    with pytest.raises(errors.PictureError, match="rows, columns, bands"):
        phenoscout.find_leaves(np.ones(shape), 2.5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"area": pandas.DataFrame({"x": [1]})}, "`area` must be a path, a GeoDataFrame, .* not DataFrame"),
        ({"confidence": "0.5"}, "`confidence` must be a number, not str"),
        ({"tile_px": 512.5}, "`tile_px` must be a whole number, not float"),
        ({"bands": [1, 2, 3]}, "Each of `bands` must be text, not int"),
        ({"dsm": np.ones((2, 2))}, "`dsm` must be a path or None, not ndarray"),
        ({"overwrite": "no"}, "`overwrite` must be True or False, not str"),
        ({"leaf_model": 7}, "`leaf_model` must be a path, a LeafDetector or None, not int"),
        ({"tile": 512}, "unexpected keyword argument 'tile'"),
    ],
)
def test_a_wrong_type_gets_our_own_error(tmp_path, ortho, options, words):
    with pytest.raises(errors.InputTypeError, match=words):
        phenoscout.measure_leaves(ortho, tmp_path / "l.gpkg", **options)


def test_paths_may_come_from_a_generator(tmp_path, ortho):
    assert phenoscout.measure_leaves(tmp_path.glob("*.tif"), tmp_path / "l.gpkg", **STAND_INS).leaves == 3


def test_errors_and_warnings_name_keywords_but_leave_paths_alone(tmp_path, ortho):
    with pytest.raises(errors.SettingError, match=r"^`min_lesion_mm2` must be between"):
        garden.measure(ortho, min_lesion_mm2=-1)
    (taken := tmp_path / "--tile.gpkg").touch()
    with pytest.raises(errors.OutputError, match=r"--tile\.gpkg exists.*`overwrite=True`"):
        garden.measure(ortho, taken)
    with pytest.warns(errors.NoLeavesWarning, match="check `bands`, and look at a `preview`"):
        garden.measure(garden.write(tmp_path / "bare.tif", garden.photograph()[:, 180:, :100]))


def test_a_layer_that_a_file_lacks_is_named_with_those_that_it_has(leaves):
    with pytest.raises(errors.LayerError, match=r"no layer 'plots'\. It has leaves, surveyed"):
        phenoscout.read_layer(leaves, "plots")


def test_a_trait_that_an_older_file_lacks_is_unknown(tmp_path):
    """To a later release with a new trait, today's files look like this one."""
    older = shutil.copy(STORED / "leaves.gpkg", tmp_path / "older.gpkg")
    with closing(sqlite3.connect(older, isolation_level=None)) as database:
        database.execute("ALTER TABLE leaves DROP COLUMN lesion_mean_cm2")
    plots = plot_table(older, halves())
    assert (plots["n_leaves"].sum(), plots["lesion_mean_cm2"].isna().all()) == (3, True)
