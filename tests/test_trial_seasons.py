"""Seasons of breeders' trials: lost plots, neutral traits, field books of other programs, and pictures."""

import base64
import datetime
import io
import re

import numpy as np
import openpyxl
import pandas
import pytest
from PIL import Image

import phenoscout
from evaluation.trials import trial
from phenoscout import errors
from phenoscout.cli.trial_summaries import describe_season
from tests import trials

pytestmark = pytest.mark.filterwarnings("ignore:Flagged")

DAYS = ("2026-07-01", "2026-07-11", "2026-07-21")
BOOK = pandas.DataFrame(
    {"plot": range(101, 110), "variety": list("ABCBCACAB"), "rep": np.repeat([1, 2, 3], 3)}
)
YELLOW = np.array([1, 20, 30, 22, 34, 2, 28, 3, 25])
LAST_COVER = [70, 80, 60, 80, 70, 0, 60, 4, 70]
"""A has the least yellow, but two of its three plots are gone by the last date."""


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    covers = ([80] * 9, [80] * 9, LAST_COVER)
    with pytest.warns(errors.FlaggedPlotWarning, match="little_cover"):
        return [trials.fly(folder, day, covers[n], n * YELLOW) for n, day in enumerate(DAYS)]


@pytest.fixture
def season(tmp_path, flights):
    def run(dates=2, **options):
        options = {"field_book": BOOK, "overwrite": True} | options
        return phenoscout.follow_season(flights[:dates], tmp_path / "s.gpkg", **options)

    return run


def ranks(summary, column="rank"):
    return {row["variety"]: row[column] for row in summary.ranking}


def rank(path, trait, **options):
    return phenoscout.rank_varieties(
        path, path.with_name("r.gpkg"), trait=trait, best="low", overwrite=True, **options
    )


def test_a_variety_is_never_ranked_on_its_survivors(season, flights):
    with pytest.warns(
        errors.FlaggedPlotWarning, match="lost their canopy: 106, 108.*not ranked: A.*`lost_as_disease"
    ):
        summary = season(3)
    assert ranks(summary) == {"B": 1, "C": 2, "A": None}
    plots = phenoscout.read_layer(summary.output, "season")
    assert plots["lost_date"].dropna().dt.day.to_dict() == {5: 21, 7: 21}
    for path, trait, options in (
        (summary.output, "audpc", {}),
        (summary.output, "ds_cover_pct", {"date": DAYS[2]}),
        (flights[2], "ds_cover_pct", {"field_book": BOOK}),
    ):
        with pytest.warns(errors.FlaggedPlotWarning, match="not ranked: A"):
            assert ranks(rank(path, trait, **options)) == {"B": 1, "C": 2, "A": None}
    assert ranks(rank(flights[2], "cover_pct", field_book=BOOK))["A"] == 1


def test_a_loss_counts_as_disease_only_if_the_user_says_so(season, flights):
    summary = season(3, lost_as_disease=True)
    areas = phenoscout.read_layer(summary.output, "season")["audpc"]
    assert areas[5] == pytest.approx(10 * 2 + 5 * 100)
    assert ranks(summary, "adjusted_mean") == pytest.approx(
        ranks(rank(summary.output, "audpc"), "adjusted_mean")
    )
    counted = rank(flights[2], "ds_cover_pct", field_book=BOOK, lost_as_disease=True)
    assert ranks(counted, "adjusted_mean")["A"] == pytest.approx((2 + 100 + 100) / 3, abs=0.1)
    with pytest.raises(errors.SettingError, match="severity or incidence, not cover_pct"):
        season(3, trait="cover_pct", lost_as_disease=True)


def test_cover_is_no_disease_and_its_fall_gives_maturity(season, tmp_path):
    with pytest.warns(errors.DesignWarning, match="`best='high'`"):
        assert ranks(season(3, trait="cover_pct"))["A"] == 1
    summary = season(3, trait="cover_pct", best="high", falls_to=40, report=tmp_path / "r.html")
    assert ranks(summary) == {"B": 1, "C": 2, "A": 3}
    words = describe_season(summary) + re.sub(r'"data:[^"]*"', "", summary.report.read_text(encoding="utf-8"))
    assert not re.search("disease|AUDPC|incidence", words.replace(str(tmp_path), ""), re.IGNORECASE)
    plots = phenoscout.read_layer(summary.output, "season")
    assert ("falls" not in summary.flagged, plots["crossing_date"][5].date()) == (
        True,
        datetime.date(2026, 7, 16),
    )
    with (
        pytest.warns(errors.FlaggedPlotWarning, match="before or after the days"),
        pytest.raises(errors.DesignError),
    ):
        rank(summary.output, "crossing_date")


@pytest.mark.parametrize(
    "as_written",
    [
        lambda book: pandas.DataFrame({
            "plot_name": [f"2026_{plot}" for plot in book["plot"]], "plot_number": book["plot"],
            "accession_name": book["variety"], "block_number": book["rep"], "rep_number": book["rep"],
        }),
        lambda book: pandas.DataFrame({
            "ID": range(1, 10), "LOCATION": "A", "PLOT": book["plot"], "REP": book["rep"],
            "ENTRY": book["variety"].map(ord), "TREATMENT": book["variety"],
        }),
        lambda book: pandas.concat([
            book.rename(columns={"plot": "plot_id", "variety": "germplasmName"}).assign(trait=name, value=7)
            for name in ("height", "ears")
        ]),
    ],
    ids=["Breedbase", "FielDHub", "Field Book"],
)  # fmt: skip
def test_the_field_books_of_other_programs(season, as_written):
    assert season(field_book=as_written(BOOK)).ranking == season().ranking


def test_scores_of_1_to_9_are_not_taken_for_percent_silently(season, tmp_path):
    long = {"plot_id": BOOK["plot"], "timestamp": f"{DAYS[1]} 10:31:07.123-05:00"}
    scores = pandas.concat([
        pandas.DataFrame(long | {"trait": "Severity", "value": 1 + YELLOW // 5}),
        pandas.DataFrame(long | {"trait": "height", "value": 180}),
    ])  # fmt: skip
    with pytest.warns(errors.AmbiguousInputWarning, match="from 1 to 9.*`score_scale"):
        season(scores=scores)
    assert season(scores=scores, score_scale="percent").agreement[0]["bias"] > 10
    (row,) = season(scores=scores, score_scale="1-9", report=tmp_path / "r.html").agreement
    assert (row["n"], row["bias"], row["concordance"], row["spearman"] > 0.95) == (9, None, None, True)


def test_rows_and_columns_are_carried_and_numbers_stay_numbers(season, tmp_path):
    book = BOOK.assign(kg=["4,5", "", *"1234567"], seed=["007", *"12345678"])
    summary = season(field_book=book, table=tmp_path / "t.xlsx")
    for layer, repeats in (("season", 1), ("observations", 2)):
        assert (
            phenoscout.read_layer(summary.output, layer)["column"].tolist()
            == np.repeat(range(9), repeats).tolist()
        )
    first = dict(zip(*list(openpyxl.load_workbook(tmp_path / "t.xlsx")["season"].values)[:2], strict=True))
    assert [first[name] for name in ("plot_id", "block", "kg", "seed")] == [101, 1, 4.5, "007"]
    assert rank(summary.output, "kg").ranking[-1]["mean"] == pytest.approx((4.5 + 4 + 6) / 3)


def test_an_alpha_design_is_ranked_as_rank_would(tmp_path):
    plots = trial(row=3).rename(columns={"row": "Block", "rep": "Rep"}).drop(columns="column")
    plots["Block"] = (plots["Block"] - 1) % 3
    flights = [trials.fly(tmp_path, day, [100] * 36, n * plots["yield"]) for n, day in enumerate(DAYS[:2])]
    summary = phenoscout.follow_season(
        flights, tmp_path / "s.gpkg", field_book=plots, charts=tmp_path, checks=["V05"]
    )
    assert summary.statistics.model == "audpc ~ variety + Rep + (1|Rep:Block)"
    assert {(row["n_plots"], row["flags"]) for row in summary.ranking} == {(3, None)}
    assert re.findall(r"(V\d\d) .*  check$", describe_season(summary), re.MULTILINE) == ["V05"]
    wanted = ranks(
        phenoscout.rank_varieties(plots, tmp_path / "r.gpkg", trait="yield", best="low"), "adjusted_mean"
    )
    assert ranks(summary, "adjusted_mean") == pytest.approx(
        {name: 5 * mean for name, mean in wanted.items()}, abs=0.1
    )
    assert ranks(rank(summary.output, "audpc"), "se") == pytest.approx(ranks(summary, "se"))
    phenoscout.read_layer(summary.output, "observations").drop(columns="geometry").to_csv(tmp_path / "o.csv")
    assert rank(tmp_path / "o.csv", "ds_cover_pct", date=DAYS[1]).statistics.model.endswith(
        "rep + (1|rep:block)"
    )
    best = min(wanted, key=wanted.get)
    curves, panels = (
        (tmp_path / f"{name}.svg").read_text(encoding="utf-8") for name in ("curves", "varieties")
    )
    assert (f"{best} (best)" in curves, "V05 (check)" in curves, len(re.findall(r">V\d\d<", panels))) == (
        True,
        True,
        12,
    )


def test_the_report_shows_each_plot_on_each_date_with_the_lost_ones_first(season, tmp_path):
    page = season(3, lost_as_disease=True, report=tmp_path / "r.html").report.read_text(encoding="utf-8")
    found = re.findall(r'jpeg;base64,([^"]+)" alt="Plot (\d+) on ([\d-]+)"', page)
    assert (len(found), {plot for _, plot, _ in found[:6]}) == (27, {"106", "108"})
    for text, plot, day in found:
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(text))), float)[20:-20, 16:-16]
        cover = LAST_COVER[int(plot) - 101] if day == DAYS[2] else 80
        assert 100 * (pixels[..., 2] < 0.55 * pixels[..., 1]).mean() == pytest.approx(cover, abs=4)
