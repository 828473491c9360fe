import csv

import numpy as np
import openpyxl
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.incidence.shares import wilson_pct
from phenoscout.vector import reading
from phenoscout.vector.reading import read_rows
from tests import farm
from tests.farm import box, crop, leaf

TWO = [box(0, 0, 10, 10), box(10, 0, 20, 10)]


def plots(tmp_path, leaves, shapes=TWO, surveyed=None, layer=None, **options):
    for name in ("l.gpkg", "p.gpkg"):
        (tmp_path / name).unlink(missing_ok=True)
    file = farm.write_leaves(tmp_path / "l.gpkg", leaves, surveyed or box(0, 0, 20, 10))
    layer = layer or farm.write_layer(tmp_path / "p.gpkg", shapes, name=list("abcd"[: len(shapes)]))
    defaults = {"id_field": "name", "min_leaves": 1, "overwrite": True}
    phenoscout.summarise_plots(file, tmp_path / "out.gpkg", plots=layer, **defaults | options)
    return [values for _, values in read_rows(tmp_path / "out.gpkg", "plots")]


def test_means_and_incidence(tmp_path):
    leaves = [
        leaf(1, 1, 0, area_cm2=50),
        leaf(2, 1, 6, area_cm2=70, slope_deg=30, lesion_mean_cm2=0.2),
        leaf(3, 1, 0, area_cm2=90, slope_deg=40),
        leaf(4, 1, 2, area_cm2=110, lesion_mean_cm2=0.4),
        leaf(5, 1, None),
    ]
    first, second = plots(tmp_path, leaves + crop(10, 0, 10, 10))
    wanted = {
        "n_leaves": 4,
        "di_pct": 50,
        "area_cm2": 80,
        "lesions": 2,
        "slope_deg": 35,
        "lesion_mean_cm2": 0.3,
    }
    assert {name: first[name] for name in wanted} == pytest.approx(wanted)
    assert (str(first["date"]), first["surveyed_pct"], first["flags"], second["slope_deg"]) == (
        "2026-07-20",
        100,
        None,
        None,
    )
    assert (second["di_low_pct"], second["di_pct"], second["di_high_pct"]) == pytest.approx(
        (5.523, 10, 17.437), abs=0.001
    )


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_interval_is_wilsons(leaves, share):
    diseased = round(share * leaves)
    interval = binomtest(diseased, leaves).proportion_ci(method="wilson")
    assert np.ravel(wilson_pct(np.array([diseased]), np.array([leaves]))) == pytest.approx(
        np.multiply(interval, 100), abs=1e-4
    )


def test_rules_variants_and_least_size(tmp_path):
    pairs = [(0, 0), (1, 0.2), (5, 1), (9, 5), (10, 9.9), (24, 10), (25, 25), (30, 60)]
    leaves = [leaf(1 + n, 1, c, ds_cover_pct=ds, area_cm2=10 * n) for n, (c, ds) in enumerate(pairs)]
    (row,) = plots(tmp_path, leaves, TWO[:1], variants=True, rule="severity", at_least=5)
    assert [row[f"di_c{n}_pct"] * 8 / 100 for n in (1, 5, 10, 25)] == [7, 6, 4, 2]
    assert [row[f"di_ds{n}_pct"] * 8 / 100 for n in (1, 5, 10, 25)] == [6, 5, 3, 2]
    assert row["n_diseased"] == 5
    assert plots(tmp_path, leaves, TWO[:1], min_leaf_cm2=30)[0]["n_leaves"] == 5


def test_a_leaf_on_a_border_counts_once_and_by_a_point_inside_it(tmp_path):
    hook = box(9, 4, 12, 6) - box(9.5, 4.5, 13, 5.5)
    assert hook.centroid.x > 10
    rows = plots(tmp_path, [leaf(10, 2), leaf(15, 2), (hook, leaf(0, 0, 3)[1])])
    assert (sum(row["n_leaves"] for row in rows), rows[0]["n_diseased"]) == (3, 1)


def test_overlapping_plots_each_count_their_own(tmp_path):
    rows = plots(tmp_path, [leaf(1, 1), leaf(6, 1), leaf(12, 1), leaf(13, 1)], [TWO[0], box(5, 0, 15, 10)])
    assert [row["n_leaves"] for row in rows] == [2, 3]


def test_no_leaves_differs_from_not_seen(tmp_path):
    shapes = [*TWO, box(15, 0, 25, 10), box(30, 0, 40, 10)]
    with pytest.warns(PhenoscoutWarning, match="Flagged"):
        rows = plots(tmp_path, crop(0, 0, 10, 1, 49) + crop(15, 0, 5, 0, 0), shapes, min_leaves=50)
    assert [(row["n_leaves"], row["di_pct"] is None, row["surveyed_pct"], row["flags"]) for row in rows] == [
        (49, False, 100, "few_leaves"),
        (0, True, 100, "few_leaves"),
        (0, True, 50, "few_leaves,partly_surveyed"),
        (None, True, 0, "not_surveyed"),
    ]
    assert rows[1]["di_low_pct"] is rows[1]["di_high_pct"] is rows[1]["area_cm2"] is None


def test_the_sample_is_seeded_fair_and_the_same_in_any_chunks(tmp_path, monkeypatch):
    leaves = crop(0, 0, 10, 300, 1000) + crop(10, 0, 10, 6, 60)
    draws = [plots(tmp_path, leaves, sample=100, seed=seed) for seed in range(8)]
    assert {(rows[0]["n_leaves"], rows[1]["n_leaves"], rows[1]["di_pct"]) for rows in draws} == {
        (100, 60, 10)
    }
    shares = [rows[0]["di_pct"] for rows in draws]
    assert len(set(shares)) > 3
    assert np.mean(shares) == pytest.approx(30, abs=4)
    monkeypatch.setattr(reading, "_CHUNK", 70)
    assert plots(tmp_path, leaves, sample=100, seed=3) == draws[3]
    assert plots(tmp_path, leaves)[0]["n_leaves"] == 1000


def test_the_layers_own_columns_are_kept_from_another_crs_and_stay_text(tmp_path):
    columns = {"name": ["=1+1", "<b>&"], "fid": [7, 7], "Date": ["May", "June"], "geom": ["x", "y"]}
    layer = farm.write_layer(tmp_path / "p.geojson", TWO, crs="EPSG:4326", **columns)
    for table in ("t.csv", "t.xlsx"):
        with pytest.warns(PhenoscoutWarning, match="'Date' .* is kept as 'Date_1'"):
            rows = plots(tmp_path, [leaf(1, 1), leaf(11, 1, 1)], layer=layer, table=tmp_path / table)
    assert [[row[name] for name in ("name", "fid", "Date_1", "geom", "di_pct")] for row in rows] == [
        ["=1+1", 7, "May", "x", 0],
        ["<b>&", 7, "June", "y", 100],
    ]
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx")["plots"]["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert [(row["name"], row["slope_deg"]) for row in csv.DictReader(file)] == [
            ("'=1+1", ""),
            ("<b>&", ""),
        ]


@pytest.mark.parametrize(
    ("shapes", "columns", "words"),
    [
        (TWO, {"name": ["7", "007"]}, "repeats the name 7"),
        (TWO, {"name": ["7", " "]}, "name is empty in 1 of the plots"),
        (TWO, {"plot": [1, 2]}, "no field 'name'.*plot, fid"),
        ([box(500, 500, 510, 510)], {"name": ["a"]}, "lies somewhere else.*`plots_crs"),
        (TWO, {"name": ["a", "b"], "crs": "EPSG:32632", "declared": "EPSG:4326"}, "can't be in.*`plots_crs"),
        (
            TWO,
            {"name": ["a", "b"], "crs": "EPSG:32632", "declared": "EPSG:32633"},
            "somewhere else.*`plots_crs",
        ),
        ([shapely.Point(1, 1)], {"name": ["a"]}, "holds no polygons"),
    ],
)
def test_mistakes_in_the_plot_layer(tmp_path, shapes, columns, words):
    with pytest.raises(PhenoscoutError, match=words):
        plots(tmp_path, [leaf(1, 1)], layer=farm.write_layer(tmp_path / "bad.gpkg", shapes, **columns))
    assert not (tmp_path / "out.gpkg").exists()


def test_an_option_mends_the_wrong_crs(tmp_path):
    layer = farm.write_layer(tmp_path / "bad.gpkg", TWO[:1], crs="EPSG:32632", declared="EPSG:4326")
    assert (
        plots(tmp_path, [leaf(1, 1)], layer=layer, plots_crs="EPSG:32632", id_field="fid")[0]["n_leaves"] == 1
    )


def test_an_exported_copy_of_the_leaves_is_read_with_a_warning(tmp_path):
    wanted = plots(tmp_path, crop(0, 0, 10, 3, date="2026-07-20"), TWO[:1])
    for name in ("leaves", "surveyed"):
        meta, _, shapes, values = pyogrio.raw.read(tmp_path / "l.gpkg", name)
        pyogrio.raw.write(
            tmp_path / "copy.gpkg",
            shapes,
            values,
            meta["fields"],
            layer=name,
            crs=meta["crs"],
            geometry_type="MultiPolygon",
        )
    with pytest.warns(PhenoscoutWarning, match="doesn't record which models"):
        phenoscout.summarise_plots(
            tmp_path / "copy.gpkg", tmp_path / "again.gpkg", plots=tmp_path / "p.gpkg", id_field="name"
        )
    assert [values for _, values in read_rows(tmp_path / "again.gpkg", "plots")] == wanted


def test_the_output_of_another_job_is_refused(tmp_path):
    plots(tmp_path, [leaf(1, 1)], TWO[:1])
    with pytest.raises(PhenoscoutError, match="written by `phenoscout plots`"):
        phenoscout.summarise_plots(
            tmp_path / "out.gpkg", tmp_path / "x.gpkg", plots=tmp_path / "p.gpkg", id_field="name"
        )
