"""From a scouting map to the scout, and back to a second map."""

import shutil
from itertools import permutations

import geopandas
import gpxpy
import numpy as np
import openpyxl
import pyogrio
import pypdfium2
import pytest
import rasterio
import shapely

import phenoscout
from phenoscout import errors
from phenoscout.spray.walking import walking_order
from tests import farm, garden
from tests.farm import box
from tests.test_cli import run
from tests.test_delivery import edit
from tests.test_spray import column, drawn, sow, spray

SEEN = [0, 0, 1, 1, 2, 3, 4, 6, 8, 10, 12, 14]
"""The scout counts three times as much."""


@pytest.fixture(scope="module")
def scouted(tmp_path_factory):
    folder = sow(tmp_path_factory.mktemp("round"), [SEEN])
    spray(folder, threshold=15)
    edit(folder / "s.gpkg", lambda cells: cells.assign(to_count=True))
    phenoscout.deliver_map(folder / "s.gpkg", round=folder, field_name="<b>& =1+1")
    for path in folder.glob("*_round.*"):
        path.rename(folder / f"round{path.suffix}")
    return folder


@pytest.fixture
def folder(scouted, tmp_path):
    return shutil.copytree(scouted, tmp_path / "moved")


def counted(folder, **others):
    """The round as the scout brings it back. `others` are the other diseases, by cell from the west."""
    points = geopandas.read_file(folder / "round.gpkg", layer="round")
    cells = (points.geometry.x // 10).astype(int)
    return points.assign(
        cercospora=[3 * SEEN[cell] for cell in cells],
        **{name: [by_cell[cell] for cell in cells] for name, by_cell in others.items()},
    )


def again(folder, **options):
    return phenoscout.prescribe_spray(folder / "s.gpkg", folder / "s.gpkg", overwrite=True, **options)


def test_every_form_of_the_round_has_the_same_points_in_order_and_no_answer(scouted):
    points = geopandas.read_file(scouted / "round.gpkg", layer="round")
    assert points.point.tolist() == list(range(1, 13))
    assert points.geometry.distance(points.geometry.shift()).sum() + points.geometry[0].distance(
        points.geometry[11]
    ) == pytest.approx(220)
    assert set(points.dropna(axis=1)) == {"point", "leaves", "lon", "lat", "date", "geometry"}
    degrees = points.to_crs(4326).get_coordinates().to_numpy()
    gpx = gpxpy.parse((scouted / "round.gpx").read_text(encoding="utf-8"))
    assert gpx.name == "Scout's round: <b>& =1+1"
    for route in (gpx.waypoints, gpx.routes[0].points):
        assert np.array([(p.longitude, p.latitude) for p in route]) == pytest.approx(degrees, abs=1e-7)
    kml = geopandas.read_file(scouted / "round.kml")
    assert kml.get_coordinates().to_numpy() == pytest.approx(degrees, abs=1e-7)
    assert kml["Name"].tolist() == [point.name for point in gpx.waypoints] == list(map(str, range(1, 13)))
    assert len({point.description for point in gpx.waypoints}) == 1
    (page,) = pypdfium2.PdfDocument(scouted / "round.pdf")
    text = " ".join(page.get_textpage().get_text_bounded().split())
    assert f"12 {degrees[11, 1]:.6f}, {degrees[11, 0]:.6f}" in text
    assert ("each of 100 plants" in text, "no heart leaves" in text, "%" in text) == (True, True, False)


def test_the_walk_is_nearly_the_shortest():
    for seed in range(5):
        places = np.random.default_rng(seed).uniform(0, 100, (8, 2))
        tours = np.array([(0, *rest) for rest in permutations(range(1, 8))])
        ours = walking_order(shapely.points(places), box(0, 0, 100, 100))
        lengths = np.linalg.norm(
            np.diff(places[np.vstack([ours, tours])[:, [*range(8), 0]]], axis=1), axis=2
        ).sum(axis=1)
        assert (sorted(ours), lengths[0] < 1.06 * lengths.min()) == (list(range(8)), True)


def returned_as(form, folder):
    points = counted(folder)
    if form == "the workbook":
        book = openpyxl.load_workbook(path := folder / "round.xlsx")
        for row, count in enumerate(points.cercospora, 2):
            book.active.cell(row, 3, count)
        book.save(path)
    elif form == "typed from paper":
        (path := folder / "c.csv").write_text(
            points[["point", "cercospora", "leaves"]].to_csv(index=False, sep=";")
        )
    elif form == "the map as a Shapefile":
        cells = geopandas.read_file(folder / "s.gpkg", layer="prescription")
        with pytest.warns((UserWarning, RuntimeWarning)):
            cells.assign(counted_pct=3.0 * np.array(SEEN)).to_file(path := folder / "c.shp")
    elif form == "long names in a Shapefile":
        with pytest.warns((UserWarning, RuntimeWarning)):
            points[["leaves", "geometry"]].assign(diseased_leaves=points.cercospora).to_file(
                path := folder / "c.shp"
            )
    else:
        pyogrio.write_dataframe(
            points.drop(columns=["date", "counted_on"]).to_crs(4326), path := folder / f"c.{form}"
        )
    return path


@pytest.mark.parametrize(
    "form",
    [
        "gpkg",
        "shp",
        "geojson",
        "the workbook",
        "typed from paper",
        "the map as a Shapefile",
        "long names in a Shapefile",
    ],
)
def test_counts_come_back_in_any_form_with_nothing_retyped(folder, form):
    summary = again(folder, calibrate=returned_as(form, folder))
    assert column(folder, "counted_pct") == pytest.approx([3 * seen for seen in SEEN])
    assert (summary.threshold_pct, drawn(folder)[:4], drawn(folder)[7:]) == (15, "....", "#####")


def test_the_map_as_a_shapefile_without_counts_is_not_read_as_counts(folder):
    with pytest.warns((UserWarning, RuntimeWarning)):
        geopandas.read_file(folder / "s.gpkg", layer="prescription").to_file(folder / "c.shp")
    with pytest.raises(errors.TableError, match="holds no counts"):
        again(folder, calibrate=folder / "c.shp")


def test_counts_typed_into_the_map_itself_are_read(folder):
    edit(folder / "s.gpkg", lambda cells: cells.assign(counted_pct=3.0 * np.array(SEEN)))
    summary = phenoscout.prescribe_spray(
        folder / "l.gpkg", folder / "new.gpkg", like=folder / "s.gpkg", calibrate=folder / "s.gpkg"
    )
    assert summary.calibration.counts == 12


def test_a_round_of_another_flight_is_refused(folder):
    sow(folder / "..", [SEEN], date="2026-08-10")
    with pytest.raises(errors.TableError, match="counts of 2026-07-20"):
        phenoscout.prescribe_spray(
            folder / "../l.gpkg", folder / "new.gpkg", like=folder / "s.gpkg", calibrate=counted(folder)
        )


@pytest.mark.filterwarnings("ignore:At 12 of 12 counts")
def test_other_diseases_add_to_the_spots_and_stay_through_a_second_run(folder):
    summary = again(folder, calibrate=counted(folder, mildew=[10] * 12, rust=[6] * 12))
    assert (drawn(folder), column(folder, "unseen_pct")) == ("#" * 12, pytest.approx([16] * 12, abs=2))
    assert summary.verdict.di_pct == pytest.approx(3 * np.mean(SEEN) + 16, abs=3)
    again(folder, threshold=16)
    assert drawn(folder) == "#" * 12


def test_other_diseases_at_one_point_are_sprayed_there(folder):
    with pytest.warns(errors.CalibrationWarning, match="At 1 of 12 counts"):
        again(folder, calibrate=counted(folder, ramularia=[36] + [None] * 11))
    assert (drawn(folder)[:3], column(folder, "di_pct")[0] > 15) == ("#..", True)


def test_counts_without_other_diseases_say_so(folder):
    summary = again(folder, calibrate=returned_as("typed from paper", folder))
    assert any("no column for mildew, Ramularia or rust" in note for note in summary.limits)


def test_a_cell_whose_own_count_reaches_the_threshold_is_never_skipped(folder):
    points = counted(folder)
    points.loc[points.geometry.x.idxmin(), "cercospora"] = 15
    again(folder, calibrate=points)
    assert (column(folder, "di_pct")[0] < 15, column(folder, "reason")[0]) == (True, "counted")


def test_a_round_with_counts_is_not_blanked(folder):
    files = phenoscout.deliver_map(folder / "s.gpkg", round=folder).files
    phenoscout.deliver_map(folder / "s.gpkg", round=folder, overwrite=True)
    pyogrio.write_dataframe(counted(folder), files[0], "round")
    with pytest.raises(errors.OutputError, match="counts that would be lost"):
        phenoscout.deliver_map(folder / "s.gpkg", round=folder, overwrite=True)


def test_a_second_run_keeps_the_ground_the_counts_and_the_settings(folder):
    ditch = farm.write_layer(folder / "ditch.gpkg", [box(109.9, -5, 130, 15)])
    always = farm.write_layer(folder / "always.gpkg", [box(0, 0, 10, 10), shapely.Point(115, 5)])
    again(folder, calibrate=counted(folder), exclude=ditch, always=always, buffer_m=1, rate_l_ha=150)
    assert (drawn(folder)[:3], drawn(folder)[-3:], column(folder, "reason")[0]) == ("#..", "#..", "always")
    for path in (ditch, always, folder / "field.gpkg"):
        path.unlink()
    result = run("spray", folder / "s.gpkg", "-o", folder / "s.gpkg", "--overwrite", "--threshold", 30)
    assert "spray always, the counts, cell 10, rate 150, direction 0, buffer 1" in result.stdout
    assert (column(folder, "reason").count("buffer"), max(column(folder, "rate_l_ha"))) == (1, 150)
    again(folder, buffer_m=0)
    assert "buffer" not in column(folder, "reason")


def test_the_map_that_is_replaced_serves_when_no_field_is_given(folder):
    summary = phenoscout.prescribe_spray(folder / "l.gpkg", folder / "s.gpkg", threshold=90, overwrite=True)
    assert (summary.taken_over["cell_m"], drawn(folder)) == (10, "." * 12)


def test_the_next_flight_takes_the_settings_and_the_lesson_but_not_the_day_or_the_counts(folder, tmp_path):
    taught = again(folder, calibrate=counted(folder), threshold="07-31:5,12").verdict
    sow(tmp_path, [SEEN], date="2026-08-03")
    alone = spray(tmp_path).verdict
    summary = phenoscout.prescribe_spray(tmp_path / "l.gpkg", tmp_path / "next.gpkg", like=folder / "s.gpkg")
    assert (summary.threshold_pct, summary.calibration, summary.limits[0][:12]) == (12, None, "UNCALIBRATED")
    assert phenoscout.read_layer(summary.output).counted_pct.isna().all()
    assert 1.3 * alone.di_pct < summary.verdict.di_pct == pytest.approx(taught.di_pct, rel=0.2)
    assert summary.verdict.di_high_pct > 1.3 * taught.di_high_pct
    assert phenoscout.prescribe_spray(summary.output, tmp_path / "again.gpkg").verdict == summary.verdict


@pytest.mark.parametrize("other", [{"model": "b"}, {"date": "2026-09-20"}])
def test_a_lesson_holds_neither_for_another_model_nor_for_long(folder, tmp_path, other):
    again(folder, calibrate=counted(folder))
    sow(tmp_path, [SEEN], **{"date": "2026-08-03"} | other)
    later = phenoscout.prescribe_spray(tmp_path / "l.gpkg", tmp_path / "next.gpkg", like=folder / "s.gpkg")
    assert later.verdict.di_pct == spray(tmp_path).verdict.di_pct


def test_edits_are_not_lost_to_a_second_run(folder):
    edit(folder / "s.gpkg", lambda cells: cells.assign(rate_l_ha=210.0))
    with pytest.raises(errors.OutputError, match="12 edited cells that would be lost"):
        again(folder)


def test_a_map_whose_leaves_are_gone_says_what_to_give(tmp_path):
    spray(sow(tmp_path, [SEEN]))
    (tmp_path / "l.gpkg").unlink()
    with pytest.raises(errors.LayerError, match=r"l\.gpkg, which is gone.*`like`"):
        again(tmp_path)


@pytest.mark.filterwarnings("ignore:At 1 of 12 counts")
def test_a_second_run_with_nothing_changed_gives_the_same_map_even_with_counts_on_excluded_ground(folder):
    first = again(folder, calibrate=counted(folder, rust=[72] + [0] * 11), exclude=box(-5, -5, 10.1, 15))
    before = column(folder, "di_high_pct")
    assert (again(folder).verdict, column(folder, "di_high_pct")) == (first.verdict, before)


def test_numbers_from_paper_keep_their_places_when_the_cells_change(folder):
    paper = returned_as("typed from paper", folder)
    again(folder, calibrate=paper)
    again(folder, calibrate=paper, direction_deg=180)
    assert column(folder, "counted_pct")[::-1] == [3 * seen for seen in SEEN]


def test_a_second_round_has_new_numbers_and_its_counts_add_to_the_first(tmp_path):
    first = spray(sow(tmp_path, [[3] * 8] * 4))
    rounds = []
    for name in ("first.csv", "second.csv"):
        files = phenoscout.deliver_map(first.output, round=tmp_path).files
        rounds.append(points := geopandas.read_file(files[0], layer="round"))
        assert sorted(filter(None, column(tmp_path, "point"))) == points.point.tolist()
        points[["point", "leaves"]].assign(cercospora=4).to_csv(tmp_path / name, index=False)
        summary = again(tmp_path, calibrate=tmp_path / name)
    both = geopandas.pd.concat(rounds)
    assert both.point.tolist() == list(range(1, len(both) + 1))
    assert summary.calibration.counts == both.geometry.nunique() == len(both)


def test_a_round_never_leads_into_a_ditch(tmp_path):
    spray(sow(tmp_path, [SEEN]), exclude=box(-5, -5, 85, 15))
    cells = phenoscout.read_layer(tmp_path / "s.gpkg")
    assert cells.decision[cells.to_count].tolist().count("excluded") == 0 < cells.to_count.sum()


def test_slips_in_typing_up_the_round_are_named(folder):
    points = counted(folder)[["point", "cercospora", "leaves"]]
    with pytest.raises(errors.TableError, match="points 5 more than once"):
        again(folder, calibrate=points.replace({"point": {6: 5}}))
    with pytest.warns(errors.SkippedInputWarning, match="are left out: 6. Write 0"):
        again(folder, calibrate=points.assign(cercospora=points.cercospora.mask(points.point == 6)))


def test_a_later_exclusion_keeps_the_earlier_distance(folder):
    again(folder, exclude=shapely.LineString([(5, -9), (5, 19)]), exclude_buffer_m=2)
    summary = again(folder, exclude=shapely.LineString([(55, -9), (55, 19)]))
    assert 1e4 * summary.decided_ha["excluded"] == pytest.approx(80, rel=0.01)


def test_the_scouts_file_has_the_boundary_and_a_background_with_north_up(scouted, tmp_path):
    """The picture covers only the field's west, and is red in the north and blue in the south."""
    picture = np.zeros((3, 20, 60), np.uint8) + 20
    picture[0, :10] = picture[2, 10:] = 250
    transform = garden.Affine(1, 0, 0, 0, -1, 15)
    ortho = garden.write(tmp_path / "o.tif", picture, crs=farm.CRS.to_wkt(), transform=transform)
    path = phenoscout.deliver_map(scouted / "s.gpkg", round=tmp_path, ortho=ortho).files[0]
    assert geopandas.read_file(path, layer="boundary").area.tolist() == pytest.approx([1200])
    with rasterio.open(path) as background:
        strongest = [colour[:3].argmax() for colour in background.sample([(30, 8), (30, 2), (100, 5)])]
    assert (strongest, path.stat().st_size < 1e6) == ([0, 2, 1], True)
