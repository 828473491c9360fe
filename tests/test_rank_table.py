"""What a breeder's table has: BLUPs, letters, percent of the checks, several traits and findings."""

import itertools

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import phenoscout
from evaluation.trials import trial, two_factors
from phenoscout import errors
from phenoscout.cli.app import app
from phenoscout.ranking.comparison import letter_groups
from tests.trials import by_variety


def in_blocks(**options):
    return trial(**options).drop(columns=["row", "column"])


def test_blups_are_those_of_lme4(rank, data):
    blups = by_variety(rank(data / "trials/john.alpha.csv"))["blup"][:3]
    assert blups.tolist() == pytest.approx([4.980701, 4.484479, 3.694954], rel=1e-5)


def test_in_complete_blocks_a_blup_is_the_mean_shrunk_by_the_heritability(rank):
    summary = rank(in_blocks(), checks="V00")
    rows = by_variety(summary)
    means = rows["adjusted_mean"][1:]
    wanted = means.mean() + summary.statistics.heritability[""] * (means - means.mean())
    assert rows["blup"].tolist() == pytest.approx([np.nan, *wanted], nan_ok=True)
    assert rows["pct_of_checks"].tolist() == pytest.approx(100 * rows["mean"] / rows["mean"]["V00"])
    assert summary.statistics.cv_pct == pytest.approx(100 * 3**0.5 * rows["se"]["V00"] / rows["mean"].mean())


def test_figures_that_would_mean_nothing_are_left_out(rank):
    plots = in_blocks(varieties=7)
    summary = rank(plots.assign(**{"yield": plots["yield"] - 49}), checks="V00")
    assert (summary.statistics.heritability, summary.statistics.cv_pct) == ({}, None)
    assert {(row["blup"], row["pct_of_checks"]) for row in summary.ranking} == {(None, None)}


@given(st.integers(0, 10**6), st.integers(2, 9))
def test_two_varieties_share_a_letter_exactly_if_they_are_alike(seed, count):
    upper = np.triu(np.random.default_rng(seed).random((count, count)) < 0.6)
    alike = upper | upper.T | np.eye(count, dtype=bool)
    letters = letter_groups(alike)
    assert [[bool(set(first) & set(second)) for second in letters] for first in letters] == alike.tolist()


def test_letters_and_words_follow_the_lsd(rank):
    summary = rank(in_blocks(), best="low")
    lsd = summary.statistics.lsd
    for first, second in itertools.combinations(summary.ranking, 2):
        is_alike = second["adjusted_mean"] - first["adjusted_mean"] <= lsd
        assert bool(set(first["letters"]) & set(second["letters"])) == is_alike
    best, *near = [row["variety"] for row in summary.ranking if "a" in row["letters"]]
    assert (
        summary.statistics.findings[1]
        == f"{best} is first, but these can't be told from it: {', '.join(near)}."
    )
    assert letter_groups(np.eye(53, dtype=bool)) is None


def test_no_pair_differs_unless_the_test_finds_a_difference(rank):
    summary = rank(in_blocks(varieties=40, variety=0))
    assert summary.ranking[0]["adjusted_mean"] - summary.ranking[-1]["adjusted_mean"] > summary.statistics.lsd
    assert {row["letters"] for row in summary.ranking} == {"a"}
    assert "finds no difference" in summary.statistics.findings[0]


def test_means_over_treatments_are_the_ranking_of_the_main_plots(rank):
    plots = two_factors(["variety"], varieties=10, main_sd=2)
    plots["yield"] += plots["variety"]
    wanted = rank(plots.groupby(["rep", "variety"], as_index=False)["yield"].mean())
    summary = rank(plots)
    written = phenoscout.read_layer(summary.output, "over_treatments")
    for name in ("adjusted_mean", "se", "blup"):
        assert written[name].tolist() == pytest.approx([row[name] for row in wanted.ranking], rel=1e-4)
    statistics = summary.statistics
    assert (statistics.lsd_over_treatments, statistics.heritability[""]) == pytest.approx(
        (wanted.statistics.lsd, wanted.statistics.heritability[""]), rel=1e-4
    )
    lacking = rank(plots[(plots["variety"] != 9) | (plots["treatment"] != 0)]).over_treatments[-1]
    assert (lacking["variety"], lacking["rank"], lacking["flags"]) == ("9", None, "missing_treatments")


@pytest.mark.parametrize(
    ("name", "forward", "back"),
    [
        ("arcsine", lambda pct: np.arcsin((pct / 100) ** 0.5), lambda angle: 100 * np.sin(angle) ** 2),
        ("logit", lambda pct: np.log(pct / (100 - pct)), lambda odds: 100 / (1 + np.exp(-odds))),
        ("sqrt", np.sqrt, np.square),
        ("log", np.log, np.exp),
    ],
)
def test_a_transformed_trait_is_tested_on_its_scale_and_taken_back(rank, name, forward, back):
    plots = in_blocks(varieties=30, variety=5)
    plots["rust"] = 100 / (1 + np.exp(-(plots["yield"] - 60) / 4))
    assert "`transform='arcsine'`" in rank(plots, "rust").limits[-1]
    summary = rank(plots, "rust", transform=name)
    by_hand = rank(plots.assign(rust=forward(plots["rust"])), "rust")
    assert summary.statistics.tests == [pytest.approx(by_hand.statistics.tests[0])]
    assert by_variety(summary)["adjusted_mean"].tolist() == pytest.approx(
        back(by_variety(by_hand)["adjusted_mean"])
    )
    plots.loc[:1, "rust"] = [0, 100]
    means = by_variety(rank(plots, "rust", transform=name))["adjusted_mean"]
    assert means.between(0, 100).all()


def test_a_transformation_that_doesnt_suit_is_refused(rank):
    with pytest.raises(errors.SettingError, match="percentages from 0 to 100, but plot runs from 101"):
        rank(in_blocks(), "plot", transform="arcsine")


def test_an_outlier_is_named_by_where_it_grew(rank):
    plots = trial().drop(columns="plot")
    plots.loc[5, "yield"] += 25
    assert f": {plots['variety'][5]} in row 2, column 2. Look" in rank(plots).limits[0]


def test_several_traits_go_in_one_run(rank, tmp_path):
    plots = trial().assign(**{"rust %": trial(seed=1)["yield"]})
    plots.to_csv(tmp_path / "t.csv")
    files = ["-o", "a.gpkg", "--report", "a.html", "--table", "a.csv", "--charts", "charts"]
    paths = [part if part.startswith("-") else str(tmp_path / part) for part in ("t.csv", *files)]
    options = [
        "--trait=yield",
        "--best=high",
        "--transform=none",
        "--trait=rust %",
        "--best=low",
        "--transform=logit",
    ]
    printed = CliRunner().invoke(app, ["rank", *paths, *options]).output
    assert ("By yield, with the highest" in printed, "By rust %, with the lowest" in printed) == (True, True)
    singly = rank(plots).ranking + rank(plots, "rust %", "low", transform="logit").ranking
    table = pandas.read_csv(tmp_path / "a.csv")
    assert table[["trait", "variety"]].to_numpy().tolist() == [
        [row["trait"], row["variety"]] for row in singly
    ]
    assert sorted(path.name for path in tmp_path.glob("a*.csv")) == ["a-plots.csv", "a-tests.csv", "a.csv"]
    assert (tmp_path / "charts/2-rust-residuals.svg").exists()
    with pytest.raises(errors.SettingError, match="once for each of the 2"):
        rank(plots, ["yield", "rust %"], ["high"] * 3)
