import datetime

import pytest
import shapely

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.spray.thresholds import threshold_on
from phenoscout.vector.geopackage import read_rows
from tests import farm
from tests.farm import box, crop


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
    with pytest.raises(PhenoscoutError, match="--threshold"):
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
        ("until,threshold\n01-08,5\n01-09,15\n,45", None, "--date-order"),
        ("01-08:5,01-09:15,45", None, "45 % with the month first, and 5 %"),
        ("08-01:5,45", "dmy", "45 % with the day first, and 5 %"),
        ("until,threshold\n01/08,5\n,45", None, "--date-order"),
        ("date,threshold\n2026-06-01,5\n2026-08-01,15\n2026-08-16,45", None, "'until' or to 'from'"),
        ("from,threshold\n2026-08-01,15", None, "no value for 2026-07-20"),
    ],
)
def test_days_that_could_be_misread_are_refused(tmp_path, text, order, words):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(PhenoscoutError, match=words):
        threshold_on(datetime.date(2026, 7, 20), path if "\n" in text else text, 1, order)


def test_a_day_that_fits_the_season_both_ways_is_warned_of():
    with pytest.warns(PhenoscoutWarning, match="--date-order"):
        assert threshold_on(datetime.date(2026, 7, 20), "07-08:5,45", 1, None) == 45


def test_decisions_and_totals(tmp_path):
    summary = spray(
        sow(tmp_path, [[0, 4, 5, 60, None, 0]], surveyed=box(0, 0, 57, 10) - box(40, 0, 40.1, 1)),
        min_surveyed_pct=60,
    )
    assert column(tmp_path, "decision") == ["skip", "skip", "spray", "spray", "unknown", "skip"]
    assert column(tmp_path, "rate_l_ha") == [0, 0, 200, 200, 200, 0]
    assert set(column(tmp_path, "calibrated")) == {False}
    totals = (summary.sprayed_ha, summary.litres, summary.saved_litres, summary.saving_pct)
    assert totals == pytest.approx((0.03, 6, 6, 50), rel=1e-4)
    assert "UNCALIBRATED" in summary.limits[0]
    assert "Not validated." in summary.limits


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
        ({"date": "2026-07-27", "treatment": 2}, "..#........#"),
        ({"threshold": 55}, "..#........."),
        ({"upper_end": True}, "..#...#..#.#"),
        ({"buffer_m": 10}, ".###....####"),
        ({"buffer_m": 10.5}, "#####..#####"),
        ({"min_patch_m2": 200}, "####....####"),
    ],
)
def test_options(tmp_path, options, picture):
    spray(sow(tmp_path, [[0, 0, 60, 0, 0, 0, 2, 0, 0, 8, 0, 20]]), **options)
    assert drawn(tmp_path) == picture


def test_a_later_date_takes_its_threshold_and_warns_of_the_old_flight(tmp_path):
    with pytest.warns(PhenoscoutWarning, match="flight of 2026-07-20"):
        assert spray(sow(tmp_path, [[44, 45]]), date="2026-08-16").threshold_pct == 45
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
        ({"threshold": 3}, "gives 3 % of healthy leaves a lesion"),
        ({"isoxml": "stick"}, "`uncalibrated=True`"),
        ({"shapefile": "rates.shp"}, "`uncalibrated=True`"),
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


def test_skipping_a_thin_but_clearly_diseased_cell_is_warned_of(tmp_path):
    with pytest.warns(PhenoscoutWarning, match="clearly diseased: 6"):
        spray(sow(tmp_path, [[0] * 5 + [60]], surveyed=box(0, 0, 55, 10)), unknown="skip")
