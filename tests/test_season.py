import datetime
import re
import shutil

import numpy as np
import openpyxl
import pytest

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.season.progress_curves import crossing
from phenoscout.season.smoothing import smoothed
from phenoscout.vector.reading import read_rows
from tests import farm
from tests.farm import box, crop

DAYS = ["2026-07-01", "2026-07-11", "2026-07-31"]
CURVES = [(0, 10, 30), (0, 10, 50), (0, 2, 4), (0, 4, 4), (10, 50, 10), (10, 50, 14)]
"""Diseased leaves of 100, each with a severity of 100 %, so that incidence and severity are the same."""
BOOK = [
    ("plot", "variety", "block"),
    *((n + 1, ["=1+1", "<b>&", "$Müller$"][n // 2], n % 2 + 1) for n in range(6)),
]
AUDPC = [450, 650, 70, 100, 900, 940]


def fly(folder, day, diseased, name=None, surveyed=None, options=None, **record):
    leaves = [
        (shape, values | {"ds_cover_pct": 100 * values["lesions"]})
        for plot, count in enumerate(diseased)
        for shape, values in crop(10 * plot, 0, 10, count)
    ]
    name = name or day
    file = farm.write_leaves(
        folder / f"l{name}.gpkg", leaves, surveyed or box(0, 0, 60, 10), date=day, **record
    )
    layer = farm.write_layer(
        folder / f"p{name}.gpkg", [box(10 * n, 0, 10 * n + 10, 10) for n in range(6)], Nr=[1, 2, 3, 4, 5, 6]
    )
    options = {"plots": layer, "id_field": "Nr", "variants": True} | (options or {})
    return phenoscout.summarise_plots(file, folder / f"{name}.gpkg", **options).output


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    return [fly(folder, day, diseased) for day, diseased in zip(DAYS, zip(*CURVES, strict=True), strict=True)]


def csv(path, rows, separator=",", end="\n", head="", encoding="utf-8"):
    path.write_bytes((head + end.join(separator.join(map(str, row)) for row in rows) + end).encode(encoding))
    return path


def season(tmp_path, flights, book=BOOK, **options):
    book = csv(tmp_path / "book.csv", book) if isinstance(book, list) else book
    defaults = {"field_book": book, "until_peak": True, "overwrite": True}
    return phenoscout.follow_season(flights, tmp_path / "s.gpkg", **defaults | options)


def column(tmp_path, name, layer="season"):
    return farm.column(tmp_path / "s.gpkg", layer, name)


def test_curves_in_any_order_of_files(tmp_path, flights):
    season(tmp_path, flights[::-1])
    assert column(tmp_path, "audpc") == pytest.approx(AUDPC)
    assert column(tmp_path, "audpc_to_peak") == pytest.approx([*AUDPC[:4], 1300, 1300])
    assert column(tmp_path, "leaf_area_cm2_days") == pytest.approx([3000] * 6)
    assert column(tmp_path, "flags") == [None] * 4 + ["falls"] * 2
    assert column(tmp_path, "crossing")[::2] == ["crossed", "not_reached", "before_first_date"]
    assert [str(day) for day in column(tmp_path, "crossing_date")[::2]] == ["2026-07-06", "None", "None"]
    assert column(tmp_path, "di_pct", "observations") == pytest.approx(np.ravel(CURVES))
    assert column(tmp_path, "Nr") == column(tmp_path, "plot_id") == [1, 2, 3, 4, 5, 6]


def test_a_curve_that_ends_unseen_has_not_been_shown_to_stay_under():
    assert crossing(np.array([0.0, 10]), np.array([1, np.nan]), 5) == (None, None)
    assert crossing(np.array([0.0, 10]), np.array([np.nan, 9]), 5) == (None, None)


def test_the_ranking_goes_by_the_area_or_by_that_until_the_peak(tmp_path, flights):
    with pytest.warns(PhenoscoutWarning, match="fall: 2.*`until_peak=True`"):
        ranking = season(tmp_path, flights, until_peak=False).ranking
    assert [(row["rank"], row["variety"], row["audpc"], row["flags"]) for row in ranking] == [
        (1, "<b>&", 85, None),
        (2, "=1+1", 550, None),
        (3, "$Müller$", 920, "falls"),
    ]
    assert [row["adjusted_mean"] for row in ranking] == pytest.approx([85, 550, 920])
    held = season(tmp_path, flights).ranking[2]
    assert (held["adjusted_mean"], held["audpc"]) == pytest.approx((1300, 920))


def test_varieties_are_ranked_within_each_treatment(tmp_path, flights):
    book = [
        ("id", "genotype", "treatment", "rep"),
        *zip(range(1, 7), "AABBAB", "xxxxyy", "111211", strict=True),
    ]
    ranking = season(tmp_path, flights, book).ranking
    assert [(row["treatment"], row["variety"], row["n_plots"], row["audpc"]) for row in ranking] == [
        ("x", "B", 2, 85), ("x", "A", 2, 550), ("y", "A", 1, 900), ("y", "B", 1, 940),
    ]  # fmt: skip
    assert [row["rank"] for row in ranking[:2]] == [1, 2]


def workbook(path):
    sheet = (book := openpyxl.Workbook()).active
    for row in [("Trial 2026",), (), *BOOK[:3], (), *BOOK[3:]]:
        sheet.append(row)
    for (cell,) in sheet["B4:B5"]:
        cell.data_type = "s"
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


@pytest.mark.parametrize(
    "save",
    [
        lambda path: csv(path, BOOK, ";", "\r\n", "Trial 2026;;\r\n;;\r\n", "utf-8-sig"),
        lambda path: csv(path, BOOK, "\t", "\r"),
        lambda path: csv(
            path,
            [(" Plot ", "VARIETY", "Block"), *((f"{n:03}", f" {v}", f"{b}.0") for n, v, b in BOOK[:0:-1])],
        ),
        workbook,
    ],
)
def test_a_field_book_as_people_save_it(tmp_path, flights, save):
    assert (
        season(tmp_path, flights, save(tmp_path / "saved.csv")).ranking == season(tmp_path, flights).ranking
    )


def test_unmatched_rows_and_plots_are_listed(tmp_path, flights):
    with pytest.warns(PhenoscoutWarning) as caught:
        summary = season(tmp_path, flights, [*BOOK[:-1], ("6b", "X", 2), (99, "X", 1)])
    assert (summary.unmatched_rows, summary.unmatched_plots) == (["6b", "99"], ["6"])
    assert "match no plot: plot 6b, 99" in str(caught[0].message)
    # As in `rank`, `missing_plots` is for plots with no value. An unmatched plot shows in `n_plots`.
    assert summary.ranking[-1]["flags"] == "falls"
    assert [row["n_plots"] for row in summary.ranking] == [2, 2, 1]


@pytest.mark.parametrize(
    ("book", "words"),
    [
        ([*BOOK, ("003", "X", 1)], "line 8: plot 003 is also on line 4"),
        ([("plot", "variety", "Rep", "Replicate"), (1, "X", 1, 1), (2, "X", 1, 2)], "both Replicate and Rep"),
        ([("plot", "variety"), ("a", "X")], "`id_column`"),
        ([("number", "variety"), (1, "X")], "no row of headings"),
    ],
)
@pytest.mark.filterwarnings("ignore:These plots have no row")
def test_mistakes_in_the_field_book(tmp_path, flights, book, words):
    with pytest.raises(PhenoscoutError, match=words):
        season(tmp_path, flights, book)


def test_an_unread_treatment_and_a_failed_lookup_are_noticed(tmp_path, flights):
    book = [
        ("plot", "variety", "block", "Fungicide"),
        *zip(range(1, 7), [*"AABB", "#N/A", "#REF!"], "111111", "010101", strict=True),
    ]
    with pytest.warns(PhenoscoutWarning) as caught:
        summary = season(tmp_path, flights, book)
    assert [(row["variety"], row["rank"]) for row in summary.ranking] == [("A", None), ("B", None)]
    assert summary.columns == {"variety": "variety", "treatment": None, "block": "block"}
    assert [
        "no variety" in str(caught[0].message),
        "`treatment_column='Fungicide'`" in str(caught[-1].message),
    ] == [
        True,
        True,
    ]


def test_renumbered_plots_are_refused(tmp_path, flights):
    shapes = [box(10 * n, 0, 10 * n + 10, 10) for n in range(6)]
    layer = farm.write_layer(tmp_path / "swapped.gpkg", shapes, Nr=[2, 1, 3, 4, 5, 6])
    with pytest.raises(PhenoscoutError, match="elsewhere than on another date: 2, 1"):
        season(tmp_path, [*flights, fly(tmp_path, "2026-08-10", [60] * 6, options={"plots": layer})])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": "b"}, "model for leaves: stand-in a in"),
        ({"dsm": {"path": "dsm.tif"}}, "DSM: none in .*; used in"),
        ({"options": {"at_least": 5}}, "diseased leaf: 1 or more lesions"),
    ],
)
def test_methods_are_not_mixed_silently(tmp_path, flights, change, words):
    mixed = [*flights, fly(tmp_path, "2026-08-10", [60] * 6, **change)]
    with pytest.raises(PhenoscoutError, match=words):
        season(tmp_path, mixed)
    with pytest.warns(PhenoscoutWarning, match="not measured alike"):
        season(tmp_path, mixed, allow_mixed=True)
    assert all("mixed_methods" in flags for flags in column(tmp_path, "flags", "ranking"))


def test_dates_must_be_there_and_differ(tmp_path, flights):
    with pytest.raises(PhenoscoutError, match="Give each date once"):
        season(tmp_path, [*flights, shutil.copy(flights[0], tmp_path / "again.gpkg")])
    with pytest.raises(PhenoscoutError, match="plots --date"):
        season(tmp_path, [*flights, fly(tmp_path, None, [0] * 6, "undated")])


@pytest.mark.filterwarnings("ignore:Flagged")
def test_a_missed_last_date_gives_no_area_until_a_second_flight_fills_it(tmp_path, flights):
    last = [count for *_, count in CURVES]
    west, east = (
        fly(tmp_path, DAYS[2], last, n, box(*x)) for n, x in (("w", (0, 0, 50, 10)), ("e", (50, 0, 60, 10)))
    )
    with pytest.warns(PhenoscoutWarning, match="no ds_cover_pct .*: 1"):
        season(tmp_path, [*flights[:2], west])
    assert (column(tmp_path, "audpc")[5], column(tmp_path, "flags")[5]) == (None, "missing_dates")
    season(tmp_path, [*flights[:2], west, east])
    assert column(tmp_path, "audpc") == pytest.approx(AUDPC)


def scores(tmp_path, form):
    days = [datetime.date.fromisoformat(day) + datetime.timedelta(1) for day in DAYS]
    rows = [
        (n, f"{day:{form}}", f"{curve[d] + 2},0")
        for n, curve in enumerate(CURVES, 1)
        for d, day in enumerate(days)
    ]
    return csv(tmp_path / "scores.csv", [("Plot", "Date", "Severity (%)"), *rows], ";")


def test_agreement_with_experts_who_score_two_points_higher(tmp_path, flights):
    everything, low = season(tmp_path, flights, scores=scores(tmp_path, "%d.%m.%Y")).agreement
    for row, values in (
        (everything, np.ravel(CURVES)),
        (low, np.array([v for v in np.ravel(CURVES) if v < 38])),
    ):
        wanted = {
            "n": len(values),
            "r2": 1,
            "bias": -2,
            "concordance": 2 * values.var() / (2 * values.var() + 4),
        }
        assert {name: row[name] for name in wanted} == pytest.approx(wanted)


def test_dates_that_could_be_either_way_round_need_an_option(tmp_path, flights):
    path = scores(tmp_path, "%d/%m/%Y")
    with pytest.raises(PhenoscoutError, match="`date_order"):
        season(tmp_path, flights, scores=path)
    assert season(tmp_path, flights, scores=path, date_order="dmy").agreement[0]["n"] == 18


def test_the_report_stands_alone_and_names_stay_text(tmp_path, flights):
    season(
        tmp_path,
        flights,
        scores=scores(tmp_path, "%F"),
        report=tmp_path / "r.html",
        table=tmp_path / "t.xlsx",
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 7
    assert ("&lt;b&gt;&amp;" in page, "<b>" in page, "Not validated." in page) == (True, False, True)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert book.sheetnames == ["observations", "season", "ranking", "agreement"]
    assert (book["ranking"]["A3"].value, book["ranking"]["A3"].data_type) == ("=1+1", "s")
    season(tmp_path, flights, table=tmp_path / "t.csv")
    assert [len((tmp_path / f"t{n}.csv").read_bytes().splitlines()) for n in ("", "-season", "-ranking")] == [
        19,
        7,
        4,
    ]


@pytest.mark.parametrize("dates", [1, 3, 5, 9])
def test_the_trend_follows_a_line_through_replicates(dates):
    x = np.repeat(np.arange(dates) * 7.0, 4)
    steps, fitted = smoothed(x, 2 * x + np.tile([-1, 1], 2 * dates))
    assert fitted == pytest.approx(2 * steps, abs=0.3)
    assert (len(steps) > dates) == (dates >= 5)


def test_the_trend_is_loess():
    """The values are those of statsmodels' `lowess`, with a span of 0.75 and no robust iterations."""
    _, fitted = smoothed(np.array([0, 7, 15, 21, 30, 41.0]), np.array([0, 1, 5, 14, 20, 22.0]))
    assert fitted[[10, 40]] == pytest.approx([1.175562, 12.190143])


@pytest.mark.filterwarnings("ignore::phenoscout.PhenoscoutWarning")
def test_real_soybeans_ripen(tmp_path, data):
    folder = data / "mosaics/season"
    results = []
    for path in sorted(folder.glob("*.tif")):
        results.append(tmp_path / f"{path.stem}.gpkg")
        phenoscout.measure_canopy(
            path, results[-1], plots=folder / "plots.geojson", id_field="fid", date=path.stem
        )
    summary = season(tmp_path, results, None, trait="cover_pct", report=tmp_path / "r.html")
    assert (summary.plots, len(summary.dates)) == (40, 3)
    cover = np.reshape(
        [values["cover_pct"] for _, values in read_rows(tmp_path / "s.gpkg", "observations")], (40, 3)
    )
    assert cover[:, 0].mean() > cover[:, 2].mean() + 20


def test_full_width_ids_dates_and_numbers_read_like_plain_ones(tmp_path, flights):
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    rows = [("plot", "date", "severity"), *((n, DAYS[1], c[1] + 0.5) for n, c in enumerate(CURVES, 1))]
    scores = csv(tmp_path / "scores.csv", [[str(cell).translate(wide) for cell in row] for row in rows])
    season(tmp_path, flights, scores=scores)
    assert (column(tmp_path, "n", "agreement")[0], column(tmp_path, "bias", "agreement")[0]) == (6, -0.5)
