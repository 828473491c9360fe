"""Round leaves of two sizes on a lattice, found by their colour. No evidence of the models' accuracy."""

import numpy as np
import pytest
import shapely

import phenoscout
from phenoscout import PhenoscoutWarning
from phenoscout.errors import SettingError
from phenoscout.incidence.clusters import Quadrats
from phenoscout.vector.reading import read_rows
from tests import garden

SIDE_M = 6
PITCH_PX = 60
SMALL_PX = 6
LARGE_PX = 27
HEALTHY = garden.rectangle(3.6, 3, 6, 6)


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """Half the leaves are large. Those within 1.5 m of one point are diseased."""
    rng = np.random.default_rng(0)
    count = SIDE_M * 400 // PITCH_PX
    radii = rng.permutation(np.tile([SMALL_PX, LARGE_PX], count**2 // 2)).reshape(count, count)
    diseased = np.hypot(*(np.indices(radii.shape) - 14)) < 10
    distance = np.tile(np.hypot(*(np.indices((PITCH_PX, PITCH_PX)) - PITCH_PX / 2)), radii.shape)
    spread = np.ones((PITCH_PX, PITCH_PX), int)
    kinds = (distance < np.kron(radii, spread)).astype(int) + (distance < 3 * np.kron(diseased, spread))
    picture = np.array([garden.SOIL, garden.LEAF, garden.LESION], np.uint8)[kinds].transpose(2, 0, 1)
    return garden.write(
        tmp_path_factory.mktemp("field") / "o.tif", picture, tiled=True
    ), 100 * diseased.mean()


def scout(field, tmp_path, **options):
    return garden.measure(field[0], tmp_path / "leaves.gpkg", overwrite=True, **options)


def plot_rows(tmp_path, layer):
    output = tmp_path / "plots.gpkg"
    phenoscout.summarise_plots(
        tmp_path / "leaves.gpkg", output, plots=layer, id_field="number", overwrite=True
    )
    return [values for _, values in read_rows(output, "plots")]


@pytest.fixture
def whole(tmp_path):
    return garden.write_layer(tmp_path / "whole.gpkg", [garden.rectangle(0, 0, SIDE_M, SIDE_M)])


def test_a_sample_is_small_spread_and_made_of_whole_leaves(tmp_path, field, whole):
    shapes, fields = zip(*scout(field, tmp_path, sample=100, plots=whole), strict=True)
    assert 100 <= len(fields) <= 109
    assert garden.surveyed_m2(tmp_path) < 0.08 * SIDE_M**2
    assert len({round(leaf["plan_area_cm2"], 3) for leaf in fields}) == 2
    assert not any(leaf["truncated"] for leaf in fields)
    places = shapely.get_coordinates(shapely.centroid(shapes)) - (garden.WEST, garden.NORTH)
    assert len(np.unique(places // 2, axis=0)) == 9
    assert sum(leaf["weight"] for leaf in fields) == pytest.approx(1600, rel=0.2)


@pytest.mark.slow
def test_draws_favour_no_size_and_their_intervals_hold_the_truth(tmp_path, field, whole):
    large = []
    rows = []
    for seed in range(25):
        large += [
            v["plan_area_cm2"] > 50 for _, v in scout(field, tmp_path, sample=100, plots=whole, seed=seed)
        ]
        rows += plot_rows(tmp_path, whole)
    assert np.mean(large) == pytest.approx(0.5, abs=0.025)
    assert np.mean([row["di_pct"] for row in rows]) == pytest.approx(field[1], abs=2.5)
    assert sum(row["di_low_pct"] <= field[1] <= row["di_high_pct"] for row in rows) >= 23
    assert len({row["di_pct"] for row in rows}) > 10
    assert {row["flags"] for row in rows} == {None}


def test_a_plot_with_few_leaves_is_counted_in_full(tmp_path, field):
    plot = garden.write_layer(tmp_path / "p.gpkg", [garden.rectangle(0.3, 0.3, 1.2, 0.9)])
    rows = scout(field, tmp_path, sample=100, plots=plot)
    assert len(rows) == 6 * 4
    assert [fields["weight"] for _, fields in rows] == pytest.approx([1] * 24)


def test_spray_takes_the_cells_that_were_scouted(tmp_path, field, whole):
    scout(field, tmp_path, sample=60, cell_m=3, area=whole)
    options = {"field": whole, "threshold": 30, "rate_l_ha": 200}
    phenoscout.prescribe_spray(tmp_path / "leaves.gpkg", tmp_path / "s.gpkg", cell_m=3, **options)
    cells = sorted(read_rows(tmp_path / "s.gpkg", "prescription"), key=lambda row: -row[1]["di_pct"])
    assert [(cell["di_pct"] > 30, cell["flags"]) for _, cell in cells] == [(True, None)] + [(False, None)] * 3
    assert cells[0][0].contains(garden.rectangle(2, 2, 2.1, 2.1))
    assert all(cell["n_quadrats"] >= 11 and cell["n_leaves"] >= 58 for _, cell in cells)
    with pytest.warns(PhenoscoutWarning) as warned:
        phenoscout.prescribe_spray(tmp_path / "leaves.gpkg", tmp_path / "fine.gpkg", cell_m=1, **options)
    assert any("too few quadrats" in str(warning.message) for warning in warned)
    assert "skip" not in {cell["decision"] for _, cell in read_rows(tmp_path / "fine.gpkg", "prescription")}


def test_a_cell_with_one_sharp_focus_is_not_skipped_but_a_healthy_one_is(tmp_path, field):
    """The focus covers a ninth of the western cell, and none of the eastern one."""
    boundary = garden.write_layer(tmp_path / "f.gpkg", [garden.rectangle(0, 3, 3, 6), HEALTHY])
    options = {
        "field": boundary,
        "cell_m": 3,
        "direction_deg": 0,
        "threshold": 25,
        "rate_l_ha": 200,
        "overwrite": True,
    }
    for seed in range(8):
        scout(field, tmp_path, sample=100, cell_m=3, direction_deg=0, area=boundary, seed=seed)
        summary = phenoscout.prescribe_spray(tmp_path / "leaves.gpkg", tmp_path / "s.gpkg", **options)
        cells = sorted(read_rows(summary.output, "prescription"), key=lambda row: row[0].centroid.x)
        assert [cell["decision"] for _, cell in cells] == ["spray", "skip"]
        assert cells[1][1]["n_quadrats"] >= 30
    assert "1 cells are skipped on a sample. A focus of about" in " ".join(summary.limits)


def test_a_sample_too_small_to_rule_out_the_threshold_is_sprayed(tmp_path, field):
    healthy = garden.write_layer(tmp_path / "f.gpkg", [HEALTHY])
    scout(field, tmp_path, sample=60, plots=healthy)
    options = {"field": healthy, "cell_m": 3, "threshold": 5, "rate_l_ha": 200}
    summary = phenoscout.prescribe_spray(tmp_path / "leaves.gpkg", tmp_path / "s.gpkg", **options)
    ((_, cell),) = read_rows(summary.output, "prescription")
    assert (cell["seen_di_pct"], cell["decision"], cell["reason"]) == (0, "spray", "doubt")


@pytest.mark.filterwarnings("ignore:Flagged partly_surveyed")
def test_a_plot_that_was_half_scouted_or_half_flown_is_flagged(tmp_path, field, whole):
    scout(
        field,
        tmp_path,
        sample=100,
        plots=garden.write_layer(tmp_path / "a.gpkg", [garden.rectangle(0, 0, 3, 6)]),
    )
    (row,) = plot_rows(tmp_path, whole)
    assert (row["flags"], row["represented_pct"]) == ("partly_surveyed", pytest.approx(50))
    beyond = garden.write_layer(tmp_path / "b.gpkg", [garden.rectangle(0, 0, 12, 6)])
    scout(field, tmp_path, sample=100, plots=beyond)
    (row,) = plot_rows(tmp_path, beyond)
    assert (row["flags"], row["represented_pct"]) == ("partly_surveyed", pytest.approx(50, abs=8))


def worth(diseased, seen_share=0.0):
    """Of 20 quadrats with 10 leaves each."""
    quadrats = Quadrats()
    quadrats.add(np.zeros(200, int), np.arange(200) // 10, np.ones(200), diseased)
    return quadrats.worth(np.array([seen_share]))[1][0]


def test_leaves_that_are_alike_within_quadrats_count_for_about_one_each():
    patchy = np.arange(200) < 100
    even = np.arange(200) % 2 == 0
    assert worth(patchy) == pytest.approx(19 * (1.972 / 2.093) ** 2, rel=0.001)
    assert worth(even) == worth(np.zeros(200, bool)) == pytest.approx(200 / (1 + 0.2 * 9))
    assert worth(patchy, seen_share=1) == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": 100}, "needs either"),
        ({"cell_m": 3}, "Give `sample` too"),
        ({"sample": 0, "cell_m": 3}, "`sample`"),
        ({"sample": 9, "cell_m": 3, "classes": "c.tif"}, "needs the whole mosaic"),
    ],
)
def test_options_that_do_not_go_together_are_refused(ortho, options, message):
    with pytest.raises(SettingError, match=message):
        garden.measure(ortho, **options)
