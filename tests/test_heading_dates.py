"""From counts to dates."""

import datetime

import numpy as np
import openpyxl
import pytest

import phenoscout
from evaluation.heading_dates import FAULTS, count_series
from phenoscout.heading.flowering import date_flowering
from phenoscout.heading.rise import date_rise
from tests import paddy

SKEWED = [0, 0, 0, 4, 20, 30, 22, 12, 6, 4, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0]
"""It sums to 100, and passes 10, 50 and 90 on the 5th, 6th and 9th."""
BY_HOUR = {8: 0, 10: 1, 12: 2, 14: 0.5}


def august(day, hour=None):
    return datetime.date(2026, 8, day) if hour is None else datetime.datetime(2026, 8, day, hour)


def dated(daily=SKEWED, keep=lambda day, hour: True, false=0, method="corrected"):
    rows = [
        (august(day, hour), level * share + false)
        for day, level in enumerate(daily, 1)
        for hour, share in BY_HOUR.items()
        if keep(day, hour)
    ]
    return date_flowering(*zip(*rows, strict=True), method)


@pytest.mark.parametrize("name", ["manual", "windows"])
@pytest.mark.parametrize("method", ["corrected", "paper"])
def test_kinmaze_heads_on_the_papers_date_and_is_flagged(data, tmp_path, name, method):
    counts = data / f"rice/counts/kinmaze_{name}.csv"
    phenoscout.estimate_heading(
        None, tmp_path / "h.gpkg", counts=counts, method=method, transplanted="2013-05-30"
    )
    (row,) = paddy.table(tmp_path / "h.gpkg", "heading")
    assert (row["heading_date"], row["heading_doy"], row["days_after_transplanting"]) == (
        "2013-08-26",
        238,
        88,
    )
    assert row["flags"] == "starts_late,ends_early"


def test_a_whole_series_has_its_hand_worked_dates():
    dating = dated()
    assert (dating.date_10, dating.heading_date, dating.date_90) == (august(5), august(6), august(9))
    assert (dating.flags, dating.days[5]["progress_pct"]) == ([], pytest.approx(54))
    assert august(6) == dating.date_low < dating.date_high == august(7)


@pytest.mark.parametrize(
    "fault",
    [
        {"keep": lambda day, hour: day != 5},
        {"keep": lambda day, hour: day > 6 or hour > 12},
        {"keep": lambda day, hour: day > 6 or hour == 12},
        {"false": 4},
    ],
)
def test_a_fault_pulls_the_plain_sum_and_not_the_date(fault):
    assert dated(**fault).heading_date == august(6) < dated(**fault, method="paper").heading_date


@pytest.mark.parametrize("faults", FAULTS.values(), ids=FAULTS)
def test_noisy_series_are_dated_within_their_interval(faults):
    errors = []
    held = 0
    for seed in range(500, 520):
        times, counts, true = count_series(seed, faults)
        dating = date_flowering(times, counts, "corrected")
        held += (dating.date_low or true) <= true <= dating.date_high
        errors.append(abs((dating.heading_date - true).days))
    assert held >= 19
    assert np.mean(errors) < 0.8


@pytest.mark.parametrize("method", ["corrected", "paper"])
def test_no_flowering_gets_no_date(method):
    spike = [0] * 8 + [50] + [0] * 8
    datings = [
        dated([0] * 9, method=method),
        dated([0] * 9, false=3, method=method),
        dated(spike, method=method),
    ]
    datings += [
        date_flowering(*count_series(1, [fault], peak=0)[:2], method) for fault in ("trickle", "glints")
    ]
    assert [(dating.heading_date, dating.flags) for dating in datings] == [(None, ["no_flowering"])] * 5
    assert dated([9, 20]).flags == ["few_days"]


def test_a_cut_series_is_flagged_and_has_no_bound_where_it_is_at_its_height():
    late = dated(keep=lambda day, hour: day > 5)
    early = dated(keep=lambda day, hour: day < 7)
    assert (late.flags, late.date_low, early.flags, early.date_high) == (
        ["starts_late"],
        None,
        ["ends_early"],
        None,
    )
    assert dated(keep=lambda day, hour: day < 10).flags == ["ends_early"]


def test_other_doubts_are_flagged():
    assert dated(keep=lambda day, hour: day not in (5, 6)).flags == ["gaps"]
    assert dated(keep=lambda day, hour: not 13 < day < 19).flags == ["gaps"]
    assert dated(SKEWED[:6] + [0] * 8).flags == ["abrupt"]
    assert dated([0, 0, 0, 5, 30, 5, 2, 2, 2, 2, 2, 5, 30, 5, *[0] * 6]).flags == ["wide_interval"]
    assert dated(keep=lambda day, hour: day % 7 == 6).flags == ["few_days"]
    assert dated([*SKEWED, 20, 20, 0, 0]).flags == ["other_peaks"]
    assert dated([*SKEWED, 20, 20, 0, 0]).heading_date == august(6)
    assert "too_long" in dated([0] * 4 + [20] * 27).flags
    assert date_flowering([august(d, 3) for d in range(1, 21)], SKEWED, "corrected").flags == ["no_midday"]


def test_a_wet_lens_is_flagged_and_one_wild_frame_does_not_move_the_date():
    times, counts = zip(*ROWS, strict=True)
    wet = [count + 60 * (time.day in (11, 12)) for time, count in ROWS]
    assert "all_day" in date_flowering(times, wet, "corrected").flags
    for day in (1, 10, 17):
        wild = date_flowering([*times, august(day, 11)], [*counts, 900], "corrected")
        assert (wild.heading_date, wild.flags[-1]) == (august(6), "outliers")


def risen(values, days=None):
    return date_rise([august(day, 12) for day in days or range(1, len(values) + 1)], values, 20)


def test_a_rise_is_dated_at_half_its_height_above_its_base():
    dating = risen([10, 10, 10, 90, 90, 90], [1, 3, 5, 13, 15, 17])
    assert (dating.date_low, dating.heading_date, dating.date_high) == (august(6), august(9), august(13))
    assert dating.flags == ["gaps"]
    assert risen([0, 90, 0, 0, 0, 0, 0, 30, 70, 100, 100, 100, 95]).heading_date == august(9)


def test_a_rise_that_is_not_seen_whole_says_so():
    for flat in ([0] * 8, [100] * 8, [3, 5, 4, 8, 9, 10, 9], [0, 0, 0, 0, 90]):
        assert (risen(flat).heading_date, risen(flat).flags) == (None, ["no_rise"])
    assert risen([0, 0, 0, 90, 4, 30, 56, 60, 60, 60, 60]).flags == ["uneven"]
    assert risen([0, 0, 0, 4, 30, 0, 60, 60, 60]).flags == ["uneven"]
    assert risen([0, 0, 0, *[35] * 14, 90, 90, 90]).flags == ["wide_interval"]
    assert risen([40, 70, 100, 100, 100]).flags == ["starts_late"]
    assert (risen([0, 0, 0, 20, 40, 60]).flags, risen([0, 0, 0, 20, 40, 60]).date_high) == (
        ["ends_early"],
        None,
    )


def test_a_models_rise_allows_for_its_error_and_for_each_flights_light():
    def judged(values):
        return date_rise([august(day, 12) for day in range(1, len(values) + 1)], values, 20, by_model=True)

    dating = judged([0, 0, 80, 0, 0, 0, 0, 90, 90, 90, 20, 90, 90, 90])
    assert (dating.date_low, dating.heading_date, dating.date_high, dating.flags) == (
        august(5),
        august(8),
        august(11),
        [],
    )
    assert "uneven" in judged([0] * 7 + [90, 90, 90, 20, 20, 20, 90, 90, 90]).flags
    early = judged([0, 0, 0, 90, 90, 90, 90])
    assert (early.flags, early.date_low) == (["starts_late"], None)


ROWS = [(august(day, hour), int(2 * n * s)) for day, n in enumerate(SKEWED, 1) for hour, s in BY_HOUR.items()]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("time,count", "{0:%Y-%m-%dT%H:%M},{1}"),
        ("\ufeffCamera 1\n\nTime;Flowers", "{0:%d.%m.%Y %H:%M};{1},0"),
        ("Date\tTime\tn", "{0:%m/%d/%Y}\t{0:%I:%M:%S %p}\t{1}"),
        ("timestamp,image,windows", "{0:%Y%m%d%H%M},{0:%H}.jpg,{1}"),
        ("time,count", "{0:%Y:%m:%d %H:%M:%S},{1}"),
        ("time,count", "{0:%Y-%m-%dT%H:%M:%S}+09:00,{1}"),
        ("workbook", ""),
    ],
)
def test_count_tables_as_people_save_them(tmp_path, header, line):
    path = tmp_path / ("c.csv" if line else "c.xlsx")
    if line:
        path.write_text("\n".join([header, *(line.format(*row) for row in reversed(ROWS))]), encoding="utf-8")
    else:
        workbook = openpyxl.Workbook()
        for row in [("time", "count"), *ROWS]:
            workbook.active.append(row)
        workbook.save(path)
    phenoscout.estimate_heading(None, tmp_path / "h.gpkg", counts=path)
    frames = paddy.table(tmp_path / "h.gpkg", "frames")
    assert [(row["time"], row["count"]) for row in frames] == [(str(time), count) for time, count in ROWS]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,a,b\n2026-08-01 10:00,1,2", "`count_column` one of: a, b"),
        ("time,count\n03/04/2026 10:00,1", "`date_order"),
        ("time,count\n2026-08-01 10:00,-1", "line 2: count must be a number"),
        ('time,count\n2026-08-01 10:00,"1,200"\n2026-08-01 11:00,900', "thousands separator"),
        ("date,time,count\n2026-08-01,noon,1", "not a time of day"),
        ("time,count\n1970-01-01 10:00,1\n2026-08-01 10:00,1", "reset clock"),
        (
            "camera,time,count\na,2026-08-01 10:00,1\nA,2026-08-01 11:00,1",
            "'A' may be the same camera as 'a'",
        ),
        ("site,time,count\na,2026-08-01 10:00,1\nb,2026-08-01 10:00,2", "column of cameras with `id_field`"),
        ("time,count\n2026-08-01 10:00,", "1 with no count"),
    ],
)
def test_a_doubtful_count_table_is_refused(tmp_path, text, words):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(phenoscout.PhenoscoutError, match=words):
        phenoscout.estimate_heading(None, tmp_path / "h.gpkg", counts=tmp_path / "c.csv")
    assert not (tmp_path / "h.gpkg").exists()


def test_a_total_row_is_no_camera(tmp_path):
    (tmp_path / "c.csv").write_text("camera,time,count\na,2026-08-01 10:00,1\nTotal,,1")
    with pytest.warns(phenoscout.PhenoscoutWarning, match="have no time, and are left out: 3"):
        summary = phenoscout.estimate_heading(None, tmp_path / "h.gpkg", counts=tmp_path / "c.csv")
    assert [row["camera"] for row in summary.cameras] == ["a"]


def test_names_stay_text_and_results_are_compared_with_observations(tmp_path):
    lines = [f"=1+1,{time},{count}" for time, count in ROWS] + [f"<b>$x$,{time},0" for time, _ in ROWS]
    (counts := tmp_path / "c.csv").write_text("\n".join(["camera,time,count", *lines]))
    (observed := tmp_path / "o.csv").write_text("camera,heading date\n=1+1,2026-08-08\n<b>$x$,2026-08-08")
    output = tmp_path / "h.gpkg"
    extras = {"report": tmp_path / "r.html", "table": tmp_path / "t.xlsx"}
    phenoscout.estimate_heading(None, output, counts=counts, **extras)
    page = extras["report"].read_text(encoding="utf-8")
    assert "&lt;b&gt;$x$: no date" in page
    assert "<b>" not in page
    workbook = openpyxl.load_workbook(extras["table"])
    assert (workbook.sheetnames, workbook["daily"]["A2"].data_type) == (["heading", "daily", "frames"], "s")

    counts.write_text(
        "\n".join(["camera,time,count", *(f"=1+1,{time},{200 - 3 * n}" for time, n in ROWS[:16])])
    )
    result = phenoscout.evaluate_flowers(output, observed=observed, panicles=counts)
    assert (result.errors_days, result.mean_error_days, result.bias_days) == (
        {"=1+1": -2, "<b>$x$": None},
        2,
        -2,
    )
    assert result.correlations == {"=1+1": {"r": pytest.approx(-1), "frames": 16}}
