"""`rank` tests each factor against its own error, and pools no rows on a guess."""

import numpy as np
import pandas
import pytest

from evaluation.trials import subsampled, trial, two_factors
from phenoscout import errors
from tests.trials import by_variety


def f_tests(summary):
    return {test["term"]: (test["f"], test["df"], test["error_df"]) for test in summary.statistics.tests}


@pytest.mark.parametrize(
    ("name", "options", "wanted"),
    [
        ("yates.oats", {"treatment_column": "nitro"}, (1.485, 2, 10)),
        ("yates.oats", {"treatment_column": "nitro", "row_column": "none"}, (1.485, 2, 10)),
        ("gomez.stripplot", {"treatment_column": "nitro"}, (7.653, 5, 10)),
        ("grover.rcb.subsample", {"trait": "tiller", "sample_column": "unit"}, (7.51, 8, 24)),
    ],
)
def test_published_trials_get_the_test_of_their_analysis_of_variance(rank, data, name, options, wanted):
    assert f_tests(rank(data / f"trials/{name}.csv", **options))["variety"] == pytest.approx(wanted, rel=1e-3)


@pytest.mark.parametrize(
    ("main", "terms"),
    [
        (["variety"], "(1|rep:variety)"),
        (["treatment"], "(1|rep:treatment)"),
        (["variety", "treatment"], "(1|rep:variety) + (1|rep:treatment)"),
    ],
)
def test_the_layout_shows_the_main_plots_and_without_it_both_are_allowed_for(rank, main, terms):
    plots = two_factors(main, main_sd=3)
    fixed = "yield ~ variety * treatment + rep"
    assert rank(plots).statistics.model == f"{fixed} + {terms}"
    unmapped = rank(plots.drop(columns=["row", "column"]))
    assert unmapped.statistics.model == f"{fixed} + (1|rep:variety) + (1|rep:treatment)"
    for factor in main:
        means = plots.pivot_table("yield", factor, "rep").to_numpy()
        df = len(means) - 1
        error = np.square(means - means.mean(0) - means.mean(1)[:, None] + means.mean()).sum() / (2 * df)
        wanted = (3 * means.mean(1).var(ddof=1) / error, df, 2 * df)
        assert [f_tests(own)[factor] for own in (unmapped, rank(plots))] == [
            pytest.approx(wanted, rel=1e-3)
        ] * 2


def test_a_fully_randomised_factorial_has_no_main_plots(rank):
    plots = trial(varieties=24)
    numbers = plots["variety"].str[1:].astype(int)
    model = rank(plots.assign(variety=numbers // 3, treatment=numbers % 3)).statistics.model
    assert model.startswith("yield ~ variety * treatment + rep + (1|row) + ")


def test_long_rows_are_fitted_within_their_main_plots(rank):
    plots = trial(varieties=16, reps=6, row=3)
    plots = plots.assign(treatment=plots["rep"] % 2, rep=(plots["rep"] + 1) // 2)
    terms = "(1|rep:treatment) + (1|rep:treatment:row) + (1|rep:treatment:column)"
    assert rank(plots).statistics.model.endswith(terms)


@pytest.mark.parametrize(("factors", "term"), [(["column"], "column"), (["rep", "column"], "rep:column")])
def test_columns_are_nested_in_replicates_where_the_fit_shows_it(rank, factors, term):
    plots = trial(varieties=24, column=0)
    lines = plots.groupby(factors).ngroup()
    plots["yield"] += np.random.default_rng(0).normal(0, 4, lines.max() + 1)[lines]
    assert rank(plots).statistics.model.endswith(f"(1|row) + (1|{term})")


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("option", ["site_column", "treatment_column", "sample_column"])
def test_a_column_that_tells_repeats_apart_is_named_and_each_advice_works(rank, option, with_ids):
    plots = subsampled().assign(score=lambda plots: plots["yield"].round() % 5)
    if with_ids:
        plots["id"] = plots.index
    with pytest.raises(
        errors.TableError, match=f"0 has 4 rows in rep 0.*differ in plant\\..*`{option}='plant'`"
    ):
        rank(plots)
    means = plots.groupby("variety")["yield"].mean().tolist()
    summary = rank(plots, **{option: "plant"})
    rows = sorted(summary.over_treatments or summary.ranking, key=lambda row: row["variety"])
    assert [row["adjusted_mean"] for row in rows] == pytest.approx(means)


def test_samples_count_as_their_plots_mean(rank):
    plots = subsampled()
    means = plots.groupby(["rep", "variety"], as_index=False)["yield"].mean()
    assert f_tests(rank(plots, sample_column="plant"))["variety"] == pytest.approx(
        f_tests(rank(means))["variety"]
    )


def test_naming_the_samples_pools_no_treatments(rank):
    plots = pandas.concat([subsampled(seed=dose).assign(dose=dose) for dose in (0, 60)])
    with pytest.raises(errors.TableError, match=r"with the same plant.*`treatment_column='dose'`"):
        rank(plots, sample_column="plant")
    assert rank(plots, sample_column="plant", treatment_column="dose").plots == 64


def test_a_repeat_needs_an_id_or_a_check_or_the_users_word(rank):
    plots = trial().drop(columns=["plot", "row", "column"])
    plots = pandas.concat([plots, plots[:1].assign(**{"yield": 50})], ignore_index=True)
    variety = plots["variety"][0]
    with pytest.raises(errors.TableError, match=f"{variety} has 2 rows in rep 1: lines 2, 38. No column"):
        rank(plots)
    for summary in (
        rank(plots.assign(plot=plots.index)),
        rank(plots, checks=variety),
        rank(plots, sample_column="none"),
    ):
        assert by_variety(summary)["n_plots"][variety] == 4


def test_replicates_under_an_unknown_heading_are_named(rank):
    plots = trial().rename(columns={"rep": "Bloc"})
    with pytest.raises(errors.TableError, match="`rep_column='Bloc'`"):
        rank(plots)
    assert "Bloc" in rank(plots, rep_column="Bloc").statistics.model
    assert "rep" not in rank(trial(), rep_column="none").statistics.model


@pytest.mark.parametrize("code", [-9999, -999.9, -99, -9, 9999, -32768])
def test_a_code_is_no_value(rank, code):
    plots = trial()
    wanted = rank(plots.assign(**{"yield": plots["yield"].mask(plots.index == 4)})).ranking
    plots.loc[4, "yield"] = code
    with pytest.warns(errors.SkippedInputWarning, match=f"{float(code)} is taken as a code.*: 6"):
        assert rank(plots).ranking == wanted


@pytest.mark.parametrize(("value", "shift"), [(999, 948), (-9, -58), (99, 0)])
def test_a_value_that_only_looks_like_a_code_is_kept(rank, value, shift):
    plots = trial()
    plots["yield"] += shift
    plots.loc[4, "yield"] = value
    assert set(by_variety(rank(plots))["n_plots"]) == {3}


def test_a_code_is_not_averaged_into_a_plots_records(rank):
    export = trial().rename(columns={"yield": "value"}).assign(trait="yield")
    assert rank(pandas.concat([export, export[:3].assign(value=-9)])).ranking == rank(trial()).ranking
