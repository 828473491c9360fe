import datetime

import pytest
import shapely

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.cli.decision_summaries import describe_spray
from phenoscout.crops.crop import Crop
from phenoscout.spray import thresholds
from phenoscout.vector.reading import read_rows
from tests import farm
from tests.farm import box, crop


def threshold_on(*arguments):
    return thresholds.threshold_on(*arguments, Crop.read())


def sow(tmp_path, incidences, surveyed=None, **record):
    """A field of 10 m cells, drawn from north to south. None is a cell with ten healthy leaves."""
    rows = len(incidences)
    columns = len(incidences[0])
    leaves = [
        one
        for row, line in enumerate(incidences)
        for column, diseased in enumerate(line)
        for one in crop(
            10 * column, 10 * (rows - 1 - row), 10, diseased or 0, 10 if diseased is None else 100
        )
    ]
    field = box(0, 0, 10 * columns, 10 * rows)
    farm.write_leaves(tmp_path / "l.gpkg", leaves, surveyed or field, **record)
    farm.write_layer(tmp_path / "field.gpkg", [field])
    return tmp_path


def spray(folder, **options):
    defaults = {
        "field": folder / "field.gpkg",
        "cell_m": 10,
        "direction_deg": 0,
        "rate_l_ha": 200,
        "overwrite": True,
    }
    return phenoscout.prescribe_spray(folder / "l.gpkg", folder / "s.gpkg", **defaults | options)


def column(folder, name):
    return farm.column(folder / "s.gpkg", "prescription", name)


def drawn(folder):
    return "".join("#" if rate else "." for rate in column(folder, "rate_l_ha"))


@pytest.mark.parametrize(
    ("day", "wanted"),
    [
        ("07-31", [5, 15, 45, 45]),
        ("08-01", [15, 15, 45, 45]),
        ("08-15", [15, 15, 45, 45]),
        ("08-16", [45] * 4),
    ],
)
def test_the_german_table(day, wanted):
    assert [
        threshold_on(datetime.date.fromisoformat(f"2026-{day}"), None, n, None) for n in (1, 2, 3, 4)
    ] == wanted


@pytest.mark.parametrize(
    "text",
    [
        "until,threshold\n07-10,2.5\n08-01,9\n,30",
        "Until;Threshold %\n10.07.2025;2,5\n01.08.2025;9\n;30",
        None,
    ],
)
def test_a_users_table(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text or "")
    days = [datetime.date(2026, *day) for day in ((7, 10), (7, 11), (8, 2))]
    assert [threshold_on(day, path if text else "07-10:2.5,08-01:9,30", 1, None) for day in days] == [
        2.5,
        9,
        30,
    ]


@pytest.mark.parametrize("text", ["7,5", "31-07:5,45", "08-01:5,07-01:9,45", "06-01:5", "nan", "500", ""])
def test_a_doubtful_threshold_is_refused(text):
    with pytest.raises(PhenoscoutError, match="`threshold`"):
        threshold_on(datetime.date(2026, 7, 20), text, 1, None)


@pytest.mark.parametrize(
    ("text", "order", "wanted"),
    [
        ("until,threshold\n01-08,5\n01-09,15\n,45", "dmy", [5, 5, 15, 45]),
        ("until,threshold\n01.08.,5\n01.09.,15\n,45", "dmy", [5, 5, 15, 45]),
        ("until,threshold\n08/01,5\n09/01,15\n,45", "mdy", [5, 5, 15, 45]),
        ("until,threshold\n01/08/2026,5\n01/09/2026,15\n,45", "dmy", [5, 5, 15, 45]),
        ("01-08:5,01-09:15,45", "dmy", [5, 5, 15, 45]),
        ("07-31:5,08-15:15,45", "dmy", [5, 15, 45, 45]),
        ("from,threshold\n2026-06-01,5\n2026-08-01,15\n2026-09-02,45", None, [5, 15, 15, 45]),
        ("date,threshold\n,5\n2026-08-01,15", None, [5, 15, 15, 15]),
        ("date,threshold\n2026-08-01,5\n,15", None, [5, 5, 15, 15]),
    ],
)
def test_days_as_people_type_them(tmp_path, text, order, wanted):
    (path := tmp_path / "t.csv").write_text(text)
    days = [datetime.date(2026, *day) for day in ((7, 20), (8, 1), (9, 1), (9, 2))]
    assert [threshold_on(day, path if "\n" in text else text, 1, order) for day in days] == wanted


@pytest.mark.parametrize(
    ("text", "order", "words"),
    [
        ("until,threshold\n01-08,5\n01-09,15\n,45", None, "`date_order='dmy'`"),
        ("01-08:5,01-09:15,45", None, "45 % with the month first, and 5 %"),
        ("08-01:5,45", "dmy", "45 % with the day first, and 5 %"),
        ("until,threshold\n01/08,5\n,45", None, "`date_order='dmy'`"),
        ("date,threshold\n2026-06-01,5\n2026-08-01,15\n2026-08-16,45", None, "'until' or to 'from'"),
        ("from,threshold\n2026-08-01,15", None, "no value for 2026-07-20"),
    ],
)
def test_days_that_could_be_misread_are_refused(tmp_path, text, order, words):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(PhenoscoutError, match=words):
        threshold_on(datetime.date(2026, 7, 20), path if "\n" in text else text, 1, order)


def test_a_day_that_fits_the_season_both_ways_is_warned_of():
    with pytest.warns(PhenoscoutWarning, match="`date_order='dmy'`"):
        assert threshold_on(datetime.date(2026, 7, 20), "07-08:5,45", 1, None) == 45


def test_decisions_and_totals(tmp_path):
    summary = spray(
        sow(tmp_path, [[0, 0, 0, 3, 60, None, 0, 0]], surveyed=box(0, 0, 77, 10)), min_surveyed_pct=60
    )
    assert column(tmp_path, "decision") == ["skip"] * 3 + ["spray", "spray", "unknown", "skip", "skip"]
    assert column(tmp_path, "reason")[3:6] == ["doubt", "threshold", "unknown"]
    assert (drawn(tmp_path), set(column(tmp_path, "calibrated"))) == ("...###..", {False})
    totals = (summary.sprayed_ha, summary.litres, summary.saved_litres, summary.saving_pct)
    assert totals == pytest.approx((0.03, 6, 10, 62.5), rel=1e-4)
    assert summary.decided_by == "5 % incidence (German thresholds for sugar beet)"
    assert summary.doubt_ha == {"doubt": pytest.approx(0.01, rel=1e-3)}
    assert "UNCALIBRATED" in summary.limits[0]
    assert "Not validated." in summary.limits


def test_a_cell_is_skipped_exactly_if_its_whole_interval_is_under_the_threshold(tmp_path):
    spray(sow(tmp_path, [[0, 0, 1, 2, 3, 4, 6, 8, 12, 30]]), threshold=15)
    cells = phenoscout.read_layer(tmp_path / "s.gpkg")
    assert (cells.rate_l_ha == 0).tolist() == (cells.di_high_pct < 15).tolist()
    assert cells.deciding_pct.tolist() == pytest.approx(cells.di_high_pct.tolist(), abs=1e-5)
    assert set(cells.reason.dropna()) == {"doubt", "threshold"}
    spray(tmp_path, threshold=15, upper_end=False)
    laxer = phenoscout.read_layer(tmp_path / "s.gpkg").deciding_pct
    assert ((cells.di_pct < laxer) & (laxer < cells.di_high_pct)).all()


@pytest.mark.parametrize(("seen", "verdict"), [(0, "wait"), (3, "count"), (40, "spray")])
def test_the_verdict_is_a_layer_and_the_first_line(tmp_path, seen, verdict):
    summary = spray(sow(tmp_path, [[seen] * 4] * 3))
    (row,) = phenoscout.read_layer(summary.output, "verdict").itertuples()
    assert (row.verdict, row.threshold_pct, row.geometry.area) == (verdict, 5, pytest.approx(1200))
    figures = f"{row.di_pct:.1f} % ({row.di_low_pct:.1f} to {row.di_high_pct:.1f})"
    how_many = f" {row.leaves_to_count:,.0f} leaves" * (verdict == "count")
    assert describe_spray(summary).splitlines()[0] == f"{figures}, threshold 5 %: {verdict}{how_many}"
    assert 100 * sum(column(tmp_path, "to_count")) == (summary.verdict.leaves_to_count or 500)


def test_without_counts_a_field_in_which_the_camera_sees_half_the_threshold_is_sprayed(tmp_path):
    summary = spray(sow(tmp_path, [[2, 3] * 3] * 4, false_alarm_pct=0.3))
    assert (summary.saving_pct, summary.verdict.verdict) == (0, "count")
    assert summary.verdict.di_high_pct > 2.5 / 0.4


def test_a_model_whose_false_alarms_reach_the_threshold_never_clears_a_field_by_them(tmp_path):
    summary = spray(sow(tmp_path, [[8] * 6], false_alarm_pct=15))
    assert (summary.saving_pct, summary.verdict.verdict) == (0, "count")


def test_a_field_is_not_told_to_wait_on_the_half_that_was_seen(tmp_path):
    assert spray(sow(tmp_path, [[0] * 8] * 4)).verdict.verdict == "wait"
    with pytest.warns(PhenoscoutWarning, match="is unknown"):
        summary = spray(tmp_path, field=box(0, 0, 160, 40))
    assert (summary.verdict.verdict, summary.verdict.di_high_pct < 5) == ("count", True)


def test_no_lone_cell_is_skipped_along_a_track(tmp_path):
    spray(sow(tmp_path, [[60], [0], [60], [0], [0], [60], [0]]), threshold=30)
    assert drawn(tmp_path) == "###..##"
    assert column(tmp_path, "reason")[:2] == ["threshold", "patch"]
    assert [figure >= 30 for figure in column(tmp_path, "deciding_pct")] == [
        c == "#" for c in drawn(tmp_path)
    ]


def test_unknown_cells_never_pass_as_healthy(tmp_path):
    sow(tmp_path, [[0, None, 0, 0]], surveyed=box(0, 0, 27, 10))
    for unknown, picture in (("spray", ".###"), ("skip", "....")):
        with pytest.warns(PhenoscoutWarning, match="75% of the field is unknown"):
            spray(tmp_path, unknown=unknown)
        assert (column(tmp_path, "decision"), drawn(tmp_path)) == (["skip"] + ["unknown"] * 3, picture)


@pytest.mark.parametrize(
    ("options", "picture"),
    [
        ({}, "..#......#.#"),
        ({"threshold": None, "treatment": 3}, "..#........#"),
        ({"buffer_m": 10}, ".###....####"),
        ({"buffer_m": 10.5}, "#####..#####"),
        ({"min_patch_m2": 200}, "####....####"),
    ],
)
def test_options(tmp_path, options, picture):
    spray(sow(tmp_path, [[0, 0, 90, 0, 0, 0, 0, 0, 0, 7, 0, 30]]), **{"threshold": 15} | options)
    assert drawn(tmp_path) == picture


def test_a_later_date_takes_its_threshold_and_warns_of_the_old_flight(tmp_path):
    with pytest.warns(PhenoscoutWarning, match="flight of 2026-07-20"):
        assert spray(sow(tmp_path, [[6, 45]]), date="2026-08-16").threshold_pct == 45
    assert drawn(tmp_path) == ".#"


def test_excluded_ground_wins_over_every_option(tmp_path):
    ditch = shapely.LineString([(15, -50), (15, 50)])
    layers = [
        farm.write_layer(tmp_path / "d.gpkg", [ditch], crs="EPSG:4326"),
        farm.write_layer(tmp_path / "w.gpkg", [box(31, -9, 60, 20)]),
    ]
    summary = spray(
        sow(tmp_path, [[90] * 4]), exclude=layers, exclude_buffer_m=1, buffer_m=50, min_patch_m2=1e4
    )
    rows = list(read_rows(tmp_path / "s.gpkg", "prescription"))
    assert min(shape.distance(ditch) for shape, values in rows if values["rate_l_ha"]) >= 1
    assert {values["rate_l_ha"] for _, values in rows if values["decision"] == "excluded"} == {0}
    assert (summary.decided_ha["excluded"], summary.sprayed_ha) == pytest.approx((0.012, 0.028), rel=0.002)
    assert summary.saving_pct == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"crop": "absent.toml"}, "is no crop's file"),
        ({"calibrate": "c.csv", "uncalibrated": True}, "not both"),
        ({"exclude": "line.gpkg"}, "`exclude_buffer_m`"),
        ({"exclude": "far.gpkg"}, "somewhere else.*`exclude_crs"),
        ({"field": "far.gpkg"}, "somewhere else.*`field_crs"),
        ({"rate_l_ha": 0}, "`rate_l_ha`"),
        ({"exclude_buffer_m": 5}, "Give `exclude`"),
        ({"exclude": ["far.gpkg"] * 3, "exclude_layer": ["a", "b"]}, "once for each"),
        ({"threshold": 9, "treatment": 2}, "`treatment`"),
    ],
)
def test_mistakes_write_nothing(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(sow(tmp_path, [[0, 50]], false_alarm_pct=3))
    farm.write_layer(tmp_path / "line.gpkg", [shapely.LineString([(0, 0), (9, 9)])])
    farm.write_layer(tmp_path / "far.gpkg", [box(9000, 0, 9010, 10)])
    before = set(tmp_path.rglob("*"))
    with pytest.raises(PhenoscoutError, match=words):
        spray(tmp_path, **options)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    "pond",
    [
        shapely.MultiPolygon([box(1, 1, 6, 6), box(4, 4, 9, 9)]),
        shapely.Polygon([(1, 1), (6, 1), (6, 6), (4, 6), (4, 4), (9, 4), (9, 9), (1, 9)]),
    ],
)
def test_ground_that_an_exclusion_covers_twice_is_excluded(tmp_path, pond):
    spray(sow(tmp_path, [[90]]), exclude=farm.write_layer(tmp_path / "p.gpkg", [pond]), min_leaves=1)
    rows = read_rows(tmp_path / "s.gpkg", "prescription")
    assert [values["rate_l_ha"] for shape, values in rows if shape.contains(shapely.Point(5, 5))] == [0]


def test_several_layers_of_one_file_are_all_excluded(tmp_path):
    for name, west in (("ponds", 0), ("ditches", 20)):
        farm.write_layer(tmp_path / "w.gpkg", [box(west - 0.01, -1, west + 10.01, 11)], layer=name)
    sow(tmp_path, [[90] * 3])
    for files in (1, 2):
        summary = spray(tmp_path, exclude=[tmp_path / "w.gpkg"] * files, exclude_layer=["ponds", "ditches"])
        assert summary.sprayed_ha == pytest.approx(0.01, rel=0.01)


def test_an_exclusion_that_was_cut_short_is_refused(tmp_path):
    path = farm.write_layer(
        tmp_path / "w.shp", [box(n, 1, n + 1, 2) for n in (1, 3, 5, 7)], name=list("abcd")
    )
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(PhenoscoutError, match="no shape that `exclude` can use: 2, 3"):
        spray(sow(tmp_path, [[90]]), exclude=path)


def test_a_thin_but_clearly_diseased_cell_is_sprayed_whatever_the_policy(tmp_path):
    spray(sow(tmp_path, [[0] * 5 + [60]], surveyed=box(0, 0, 55, 10)), unknown="skip")
    assert (column(tmp_path, "decision")[5], drawn(tmp_path)[5]) == ("unknown", "#")
