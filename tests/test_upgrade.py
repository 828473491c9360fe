"""Every kind of GeoPackage that releases 0.1 and 0.2 wrote. format_1/make.py describes their field."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import phenoscout
from phenoscout.errors import LayerError
from phenoscout.results.opening import read_result
from phenoscout.vector.records import FORMAT_VERSION, write_record
from tests import farm

pytestmark = pytest.mark.filterwarnings("ignore::phenoscout.PhenoscoutWarning")
STORED = Path(__file__).with_name("format_1")
INCIDENCE = [16, 32, 48, 64, 80, 96]
LEAVES = "leaves-2026-07-20.gpkg"
PLOTS = {"plots": "layout.geojson", "id_field": "plot", "min_leaves": 5}
only_0_2 = pytest.mark.parametrize("old", ["0.2"], indirect=True)


@pytest.fixture(params=["0.1", "0.2"])
def old(request, tmp_path, monkeypatch):
    """The working folder holds a release's files, none of which a job may change."""
    shutil.unpack_archive(STORED / f"release-{request.param}.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.gpkg") if path.stem != "review"}
    yield list(before)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_every_layer_opens_whole_and_every_record_is_upgraded(old):
    assert len(old) >= 13
    for path in old:
        with closing(sqlite3.connect(path)) as database:
            for (name,) in database.execute("SELECT table_name FROM gpkg_contents").fetchall():
                if name not in ("layer_styles", "background"):
                    rows = database.execute(f'SELECT * FROM "{name}"')
                    shape = len(rows.fetchall()), len(rows.description) - 1
                    assert phenoscout.read_layer(path, name).shape == shape, (path.name, name)
        stored = phenoscout.read_record(path)
        upgraded = read_result(path, stored["job"]).record
        assert (stored["format_version"], upgraded["format_version"]) == (1, FORMAT_VERSION)
        assert stored.keys() <= upgraded.keys()


def test_a_newer_format_is_refused(old):
    newer = Path(shutil.copy(LEAVES, "newer.gpkg"))
    write_record(newer, "leaves", phenoscout.read_record(newer) | {"format_version": FORMAT_VERSION + 1})
    with pytest.raises(LayerError, match="written by a newer Phenoscout"):
        phenoscout.summarise_plots(newer, "p.gpkg", **PLOTS)


def test_leaves_are_counted_by_plot_and_by_an_old_grid(old):
    phenoscout.summarise_plots(LEAVES, "p.gpkg", **PLOTS)
    phenoscout.summarise_plots(LEAVES, "g.gpkg", plots="grid.gpkg", id_field="plot_id", min_leaves=5)
    assert farm.column(Path("p.gpkg"), "plots", "di_pct") == INCIDENCE
    assert sorted(farm.column(Path("g.gpkg"), "plots", "di_pct")) == INCIDENCE


def test_a_sample_keeps_its_weights(old):
    phenoscout.summarise_plots("sample.gpkg", "p.gpkg", **PLOTS)
    leaves = phenoscout.read_layer("sample.gpkg")
    wanted = 100 * leaves["weight"][leaves["lesions"] > 0].sum() / leaves["weight"].sum()
    plots = phenoscout.read_layer("p.gpkg")
    assert plots["n_quadrats"].min() > 0
    assert plots["di_pct"].mean() == pytest.approx(wanted, abs=3)


def test_old_plots_join_a_season_with_todays(old):
    phenoscout.summarise_plots(LEAVES, "today.gpkg", **PLOTS)
    phenoscout.follow_season(["plots-2026-07-10.gpkg", "today.gpkg"], "s.gpkg", trait="di_pct")
    assert farm.column(Path("s.gpkg"), "season", "audpc") == pytest.approx([7.5 * pct for pct in INCIDENCE])


def test_a_season_is_ranked_and_its_bare_plot_doesnt_pass_for_healthy(old):
    phenoscout.rank_varieties("season.gpkg", "r.gpkg", trait="peak", best="low")
    ranking = phenoscout.read_layer("r.gpkg").set_index("variety")
    assert ranking["rank"].fillna(0).to_dict() == {"A": 1, "B": 2, "C": 0}
    assert "lost_canopy" in ranking["flags"]["C"]


def test_canopy_is_ranked_and_sprayed(old):
    ranked = phenoscout.rank_varieties("canopy.gpkg", "r.gpkg", trait="cover_pct", best="high")
    assert [row["variety"] for row in ranked.ranking] == ["A", "B", "C"]
    covers = sorted(phenoscout.read_layer("canopy.gpkg")["cover_pct"])
    options = {"field": "field.geojson", "cell_m": 0.5, "rate_l_ha": 200, "threshold": sum(covers[1:3]) / 2}
    spray = phenoscout.prescribe_spray("canopy.gpkg", "s.gpkg", value="cover_pct", **options)
    assert spray.sprayed_ha * 1e4 == pytest.approx(0.5, rel=0.01)


def test_a_spray_map_is_delivered_as_it_was_decided(old):
    cells = phenoscout.read_layer("spray.gpkg")
    options = {
        "terminal": "isoxml",
        "to": "stick",
        "pdf": "sheet.pdf",
        "round": "phone",
        "uncalibrated": True,
    }
    delivered = phenoscout.deliver_map("spray.gpkg", **options)
    assert delivered.sprayed_ha * 1e4 == pytest.approx(
        cells["area_m2"][cells["rate_l_ha"] > 0].sum(), rel=0.01
    )
    record = json.loads(next(Path("stick").glob("*.json")).read_bytes())
    assert (record["map"]["threshold"], record["edits"]) == ("40 % incidence", [])


def test_a_spray_map_is_made_again_with_its_threshold_and_its_pond(old):
    again = phenoscout.prescribe_spray("spray.gpkg", "again.gpkg")
    cells = phenoscout.read_layer("again.gpkg", "prescription")
    assert again.threshold_pct == 40
    assert cells["area_m2"][cells["decision"] == "excluded"].sum() == pytest.approx(0.25, rel=0.01)
    assert sorted(cells["seen_di_pct"].dropna())[:5] == INCIDENCE[:5]
    assert phenoscout.read_record("again.gpkg")["format_version"] == FORMAT_VERSION


def test_a_draft_is_exported(old):
    leaves = len(phenoscout.read_layer("draft.gpkg", "leaves"))
    assert phenoscout.export_labels("draft.gpkg", "coco", with_drafts=True).leaves == leaves > 0


def test_heading_dates_are_evaluated(old):
    (day,) = phenoscout.read_layer("heading.gpkg")["heading_date"]
    Path("seen.csv").write_text("camera,heading_date\nnorth,2026-08-01")
    assert phenoscout.evaluate_flowers("heading.gpkg", observed="seen.csv").bias_days == day.day - 1


@only_0_2
def test_blurred_photos_clear_none_of_their_plan(old):
    field = phenoscout.read_layer("plan.gpkg").buffer(10).union_all().convex_hull
    phenoscout.prescribe_spray("photos.gpkg", "s.gpkg", field=field, cell_m=5, rate_l_ha=200)
    cells = phenoscout.read_layer("s.gpkg", "prescription")
    assert (set(cells["decision"]), set(cells["rate_l_ha"])) == ({"unknown"}, {200})
    assert {"blurred", "blurred_colour"} <= set(cells["flags"])


@only_0_2
def test_a_review_is_taken_up(old):
    before = phenoscout.read_layer("review.gpkg")
    phenoscout.review_leaves(LEAVES, "review.gpkg", size=20, page="review.html")
    assert list(phenoscout.read_layer("review.gpkg")["leaf_id"]) == list(before["leaf_id"])
    assert phenoscout.read_record("review.gpkg")["key"] in Path("review.html").read_text(encoding="utf-8")


@only_0_2
def test_a_round_is_counted_and_calibrates_its_map(old):
    counted = shutil.copy(next(Path("round").glob("*.gpkg")), "counted.gpkg")
    points = phenoscout.read_layer(counted, "round").assign(cercospora=60)
    points.to_file(counted, layer="round")
    spray = phenoscout.prescribe_spray("spray.gpkg", "s.gpkg", calibrate=counted)
    assert spray.calibration.counts == len(points)
