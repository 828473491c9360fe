"""`rank` over sites and years."""

import datetime

import numpy as np
import pandas
import pytest
from scipy import stats

import phenoscout
from evaluation.trials import at_sites, two_factors
from phenoscout import errors
from tests import trials
from tests.trials import by_variety


def in_blocks(**options):
    return at_sites(**options).drop(columns=["row", "column"])


def mean_square(table):
    """That of the interaction of a table's rows and columns."""
    left = table - table.mean(0) - table.mean(1)[:, None] + table.mean()
    return np.square(left).sum() / (len(table) - 1) / (table.shape[1] - 1)


def f_tests(summary):
    return {test["term"]: test for test in summary.statistics.tests}


def test_six_counties(rank, data):
    path = data / "trials/besag.met.csv"
    with pytest.raises(errors.TableError, match="`site_column='county'`"):
        rank(path)
    assert rank(path, site_column="county").statistics.heritability == {"": pytest.approx(0.73, abs=0.005)}


def test_each_site_has_its_own_lsd(rank, data):
    summary = rank(data / "trials/acorsi.grayleafspot.csv", "y", "low")
    lsds = [site.lsd for site in summary.statistics.sites.values()]
    assert (min(lsds), max(lsds)) == pytest.approx((0.024, 0.175), abs=5e-4)
    assert "`transform='arcsine'`" in summary.limits[-1]


@pytest.mark.parametrize("named", [None, "env", ["env", "year"]])
def test_sites_and_years_are_found_together(rank, data, named):
    summary = rank(data / "trials/shaw.oats.csv", site_column=named)
    assert summary.statistics.model == "yield ~ gen + env:year + (1|gen:env) + (1|gen:year)"
    assert (len(summary.statistics.sites), summary.ranking[0]["variety"]) == (6, "M")


def test_complete_blocks_at_every_site_give_the_textbook_analysis(rank):
    plots = in_blocks()
    means = plots.pivot_table("yield", "variety", "site").to_numpy()
    tables = [own.pivot_table("yield", "variety", "rep").to_numpy() for _, own in plots.groupby("site")]
    errors_of_sites = np.array([mean_square(table) for table in tables])
    interaction = mean_square(means)
    f_value = 4 * means.mean(1).var(ddof=1) / interaction
    summary = rank(plots)
    statistics = summary.statistics
    assert [site.variances["error"] for site in statistics.sites.values()] == pytest.approx(errors_of_sites)
    assert by_variety(summary)["adjusted_mean"].tolist() == pytest.approx(means.mean(1))
    assert statistics.lsd == pytest.approx(stats.t.ppf(0.975, 33) * (2 * interaction / 4) ** 0.5)
    assert statistics.heritability[""] == pytest.approx(1 - 1 / f_value, rel=1e-4)
    assert statistics.site_interaction_variance == pytest.approx(interaction - errors_of_sites.mean() / 3)
    tests = f_tests(summary)
    assert (tests["variety"]["f"], tests["variety:site"]["f"]) == pytest.approx(
        (f_value, 3 * interaction / errors_of_sites.mean())
    )
    written = phenoscout.read_layer(summary.output, "by_site")
    assert written.pivot_table("adjusted_mean", "variety", "site").to_numpy() == pytest.approx(means)


def test_a_variety_that_missed_the_richest_site_is_not_punished(rank):
    plots = in_blocks()
    plots.loc[plots["site"] == "S4", "yield"] += 100
    whole = by_variety(rank(plots))
    rows = by_variety(rank(plots[(plots["site"] != "S4") | (plots["variety"] != "V03")]))
    assert rows.loc["V03", ["n_sites", "flags"]].tolist() == [3, "missing_sites"]
    assert rows["adjusted_mean"]["V03"] == pytest.approx(whole["adjusted_mean"]["V03"], abs=2)
    assert rows["mean"]["V03"] < whole["mean"]["V03"] - 20


def test_sites_without_replicates_are_each_a_replicate(rank):
    plots = in_blocks(sites=1, reps=4)
    farms = rank(plots.assign(site=plots["rep"], rep=1))
    assert farms.statistics.lsd == pytest.approx(rank(plots).statistics.lsd)
    assert "no replicates" in farms.limits[0]


@pytest.mark.parametrize("clean", [["S1"], ["S1", "S2", "S3"]])
def test_a_site_without_disease_is_left_out(rank, clean):
    plots = in_blocks()
    is_clean = plots["site"].isin(clean)
    wanted = by_variety(rank(plots[~is_clean]))
    plots.loc[is_clean, "yield"] = 0
    with pytest.warns(errors.DesignWarning, match="is left out. yield doesn't vary"):
        rows = by_variety(rank(plots))
    assert rows[["adjusted_mean", "mean"]].to_numpy() == pytest.approx(
        wanted[["adjusted_mean", "mean"]].to_numpy()
    )


def test_treatments_at_several_sites_are_tested_against_the_sites(rank):
    plots = pandas.concat(two_factors(["treatment"], seed=site).assign(site=site) for site in range(4))
    plots["yield"] += np.random.default_rng(0).normal(0, 3, (4, 6))[plots["site"], plots["variety"]]
    plots["yield"] += np.random.default_rng(1).normal(0, 3, (4, 3))[plots["site"], plots["treatment"]]
    tests = f_tests(rank(plots))
    for factor in ("variety", "treatment"):
        means = plots.pivot_table("yield", factor, "site").to_numpy()
        wanted = (4 * means.mean(1).var(ddof=1) / mean_square(means), 3 * (len(means) - 1))
        assert (tests[factor]["f"], tests[factor]["error_df"]) == pytest.approx(wanted, rel=1e-3)


def test_a_long_export_keeps_its_sites_apart(rank):
    plots = in_blocks()
    export = plots.rename(columns={"yield": "value", "site": "location"}).assign(trait="yield")
    export["timestamp"] = export["location"].str.replace("S", "2026-07-0")
    assert rank(export).ranking == rank(plots).ranking


def test_dates_of_several_years_are_days_of_each_year(rank):
    plots = in_blocks(sites=2, varieties=4)
    years = plots["site"].map({"S1": 2025, "S2": 2026})
    days = plots["variety"].str[1:].astype(int) * 3 + plots.index % 2
    plots["heading"] = [datetime.date(year, 8, 10 + day) for year, day in zip(years, days, strict=True)]
    summary = rank(plots, "heading", "low")
    assert summary.ranking[0]["adjusted_mean"] == pytest.approx(222.5, abs=0.5)
    assert [row["adjusted_date"].year for row in summary.by_site] == [2025] * 4 + [2026] * 4


def test_each_input_is_a_site_with_its_own_headings(rank, tmp_path):
    plots = in_blocks(sites=2)
    paths = [tmp_path / "north.csv", tmp_path / "south.csv"]
    for path, (_, own), heading in zip(paths, plots.groupby("site"), ("rep", "Block"), strict=True):
        own.drop(columns="site").rename(columns={"rep": heading}).to_csv(path)
    summary = rank(paths)
    assert (summary.ranking, list(summary.statistics.sites)) == (rank(plots).ranking, ["north", "south"])
    with pytest.raises(errors.TableError, match="hold the same plots"):
        rank(paths[:1] * 2)
    with pytest.raises(errors.SettingError, match="one for each"):
        rank(paths, field_book=plots)


@pytest.mark.filterwarnings("ignore:Flagged")
def test_the_seasons_of_two_sites_are_ranked_together(rank, tmp_path):
    seasons = []
    for site, varieties, yellow in (
        ("Ashby", "ABCBCA", [2, 9, 20, 12, 23, 3]),
        ("Brigg", "CABABC", [30, 4, 9, 6, 12, 26]),
    ):
        (folder := tmp_path / site).mkdir()
        days = ("2026-07-01", "2026-07-11")
        flights = [
            trials.fly(folder, day, [80] * 6, (n + 1) * np.array(yellow)) for n, day in enumerate(days)
        ]
        book = pandas.DataFrame({"plot": range(101, 107), "variety": list(varieties), "rep": list("111222")})
        seasons.append(
            phenoscout.follow_season(flights, folder / "season.gpkg", field_book=book, column_column="none")
        )
    summary = rank([season.output for season in seasons], "audpc", "low", report=tmp_path / "r.html")
    wanted = np.mean([by_variety(season)["adjusted_mean"] for season in seasons], axis=0)
    assert by_variety(summary)["adjusted_mean"].tolist() == pytest.approx(wanted)
    assert phenoscout.read_layer(summary.output, "plots")["site"].tolist() == ["Ashby"] * 6 + ["Brigg"] * 6


def test_a_site_given_as_a_treatment_gets_advice(rank):
    with pytest.warns(errors.AmbiguousInputWarning, match="`site_column='site'`"):
        assert len(rank(in_blocks(), treatment_column="site").ranking) == 48


def test_the_error_over_sites_is_never_under_that_of_the_plots(rank):
    """The checks differ alike at both sites, which says nothing of how well a line's one plot is known."""
    noise = np.random.default_rng(0).normal(size=(4, 2))
    checks = [(block, name, 50 + noise[block, n]) for block in range(4) for n, name in enumerate("AB")]
    lines = {site: [(n % 4, f"{site}{n}", 45 + n) for n in range(12)] for site in "NS"}
    rows = [(site, *row) for site in "NS" for row in checks + lines[site]]
    summary = rank(pandas.DataFrame(rows, columns=["site", "block", "variety", "yield"]), checks="A,B")
    (at_its_site,) = (row["vs_checks_se"] for row in summary.by_site if row["variety"] == "N5")
    assert by_variety(summary)["vs_checks_se"]["N5"] >= 0.9 * at_its_site


def test_files_of_places_with_a_column_of_years_are_as_one_table(rank):
    plots = in_blocks(sites=6)
    numbers = plots["site"].str[1:].astype(int)
    plots = plots.assign(site=numbers % 3, year=2025 + numbers // 4)
    summary = rank([own.drop(columns="site") for _, own in plots.groupby("site")])
    assert summary.statistics.model.endswith("(1|variety:site) + (1|variety:year)")
    assert summary.statistics.lsd == pytest.approx(rank(plots).statistics.lsd, rel=1e-4)


def test_one_field_book_serves_sites_whose_plot_numbers_start_again(rank):
    plots = in_blocks()
    book = plots.drop(columns="yield").iloc[::-1]
    assert rank(plots[["site", "plot", "yield"]], field_book=book).ranking == rank(plots).ranking


def test_the_years_of_a_perennial_may_be_its_samples(rank):
    plots = in_blocks(sites=1).drop(columns="site")
    years = pandas.concat(plots.assign(year=year, **{"yield": plots["yield"] + year}) for year in (1, 2))
    assert rank(years, sample_column="year").statistics.lsd == pytest.approx(rank(plots).statistics.lsd)


def test_sites_under_an_unknown_heading_are_noticed_in_any_layout(rank):
    plots = at_sites().rename(columns={"site": "farm"})
    with pytest.raises(errors.TableError, match="`site_column='farm'`"):
        rank(plots[plots["row"] <= 4].drop(columns=["rep", "plot"]))
    numbered_through = plots.assign(rep=plots["farm"] + plots["rep"].astype(str)).drop(
        columns=["row", "column"]
    )
    with pytest.warns(errors.AmbiguousInputWarning, match="into 4 groups.*`site_column='farm'`"):
        rank(numbered_through)


def test_a_name_that_is_spelt_in_two_ways_gets_a_warning(rank):
    plots = in_blocks(sites=2)
    with pytest.warns(errors.AmbiguousInputWarning, match="site is written as 'S1', 's1'"):
        rank(plots.replace({"S2": "s1"}))
    north, south = (own for _, own in plots.groupby("site"))
    with pytest.warns(errors.AmbiguousInputWarning, match="variety is written as 'V01', 'v01'"):
        rank([north, south.replace({"V01": "v01"})])
