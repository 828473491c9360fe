"""`rank`: its model against lme4 and against analyses that can be worked out by hand, and its refusals."""

import datetime
import re
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas
import pypdfium2
import pytest
from scipy import optimize, stats

import phenoscout
from evaluation.trials import trial
from phenoscout import errors
from phenoscout.cli.trial_summaries import describe_ranking
from tests.trials import as_layer, by_variety


def blocks_only(**options):
    return trial(**options).drop(columns=["row", "column"])


@pytest.mark.parametrize(
    ("name", "terms", "heritability"),
    [
        ("john.alpha", "(1|rep:block)", 0.803),
        ("gilmour.serpentine", "(1|row) + (1|col)", 0.733),
        ("kempton.slatehall", "(1|rep:row) + (1|rep:col)", 0.887),
    ],
)
def test_real_trials_give_what_lme4_gives(rank, data, name, terms, heritability):
    summary = rank(data / f"trials/{name}.csv")
    ours = by_variety(summary)
    theirs = pandas.read_csv(data / f"trials/{name}_lme4.csv").set_index("gen").loc[ours.index]
    assert summary.statistics.model == f"yield ~ gen + rep + {terms}"
    assert ours["adjusted_mean"].tolist() == pytest.approx(theirs["adjusted_mean"].tolist(), rel=1e-4)
    assert ours["se"].tolist() == pytest.approx(theirs["se"].tolist(), rel=1e-3)
    assert summary.statistics.heritability == {"": pytest.approx(heritability, abs=5e-4)}
    assert summary.ranking[0]["variety"] == theirs["adjusted_mean"].idxmax()


def test_complete_blocks_give_the_textbook_analysis_of_variance(rank):
    plots = blocks_only()
    table = plots.pivot(index="variety", columns="rep", values="yield").to_numpy()
    error = np.square(table - table.mean(0) - table.mean(1)[:, None] + table.mean()).sum() / 22
    f_value = 3 * table.mean(1).var(ddof=1) / error
    summary = rank(plots, best="low", checks="V01, V02")
    rows = by_variety(summary)
    assert rows["adjusted_mean"].tolist() == pytest.approx(table.mean(1))
    assert rows["rank"].tolist() == stats.rankdata(table.mean(1)).tolist()
    assert rows["se"].tolist() == pytest.approx([(error / 3) ** 0.5] * 12)
    against = (table[0].mean() - table[1:3].mean(), (error / 3 + error / 6) ** 0.5)
    assert rows.loc["V00", ["vs_checks", "vs_checks_se"]].tolist() == pytest.approx(against)
    assert summary.statistics.lsd == pytest.approx(stats.t.ppf(0.975, 22) * (2 * error / 3) ** 0.5)
    wanted = {"term": "variety", "f": f_value, "df": 11, "error_df": 22, "p": stats.f.sf(f_value, 11, 22)}
    assert summary.statistics.tests == [pytest.approx(wanted)]
    assert rank(plots).statistics.heritability[""] == pytest.approx(1 - 1 / f_value, rel=1e-3)


def test_a_treatment_is_tested_against_its_main_plots(rank):
    random = np.random.default_rng(1)
    table = random.normal(size=(4, 2, 5)) + 2 * random.normal(size=(4, 2, 1)) + np.outer([0, 1], range(5))
    rep, treatment, variety = np.indices(table.shape).reshape(3, -1)
    plots = pandas.DataFrame({"rep": rep, "treatment": treatment, "variety": variety, "yield": table.ravel()})
    plots = plots.assign(row=2 * rep + treatment, column=np.hstack([random.permutation(5) for _ in range(8)]))
    main = table.mean(2)
    main_error = 5 * np.square(main - main.mean(0) - main.mean(1)[:, None] + main.mean()).sum() / 3
    cells = table.mean(0)
    error = np.square(table - main[..., None] - cells + cells.mean(1)[:, None]).sum() / 24
    interaction = 4 * np.square(cells - cells.mean(0) - cells.mean(1)[:, None] + cells.mean()).sum() / 4
    summary = rank(plots)
    tests = {test["term"]: (test["f"], test["error_df"]) for test in summary.statistics.tests}
    assert tests == {
        "variety": pytest.approx((8 * cells.mean(0).var(ddof=1) / error, 24), rel=2e-3),
        "treatment": pytest.approx((20 * main.mean(0).var(ddof=1) / main_error, 3), rel=2e-3),
        "variety:treatment": pytest.approx((interaction / error, 24), rel=2e-3),
    }
    firsts = [(row["treatment"], row["variety"]) for row in summary.ranking if row["rank"] == 1]
    assert firsts == [(str(number), str(row.argmax())) for number, row in enumerate(cells)]


@pytest.mark.parametrize("seed", range(12))
def test_the_variances_are_the_most_likely_also_where_one_is_0(rank, seed):
    plots = trial(seed=seed, row=[0, 0.5, 20][seed % 3], column=[0, 3][seed % 2]).drop(index=[3, 17])
    fixed = pandas.get_dummies(plots[["variety", "rep"]].astype(str), dtype=float).to_numpy()[:, :-1]
    same = [np.equal.outer(*[plots[name].to_numpy()] * 2) for name in ("row", "column")]

    def deviance(variances):
        weights = np.linalg.inv(np.tensordot(variances, [*same, np.eye(len(plots))], 1))
        normal = fixed.T @ weights @ fixed
        left = plots["yield"] - fixed @ np.linalg.solve(normal, fixed.T @ weights @ plots["yield"])
        return np.linalg.slogdet(normal)[1] - np.linalg.slogdet(weights)[1] + left @ weights @ left

    least = optimize.minimize(lambda sd: deviance(sd**2), np.ones(3)).fun
    assert deviance(list(rank(plots).statistics.variances.values())) < least + 1e-3


def test_checks_link_the_blocks_of_an_unreplicated_trial(rank):
    """Block 2 is 10 better, as its checks show, so its entries are worse than they look."""
    rows = []
    for block, level in enumerate([0, 10, -6, 3], 1):
        noise = [0.1, -0.1, 0][block % 3]
        rows += [(block, "A", 1, level + 5 + noise), (block, "B", 1, level + 6 - noise)]
        rows += [(block, f"E{block}{n}", 0, level + n - block) for n in range(5)]
    summary = rank(pandas.DataFrame(rows, columns=["BLOCK", "accession_name", "CHECKS", "yield"]))
    rows = by_variety(summary)
    assert summary.statistics.model == "yield ~ accession_name + (1|BLOCK)"
    assert rows.index[rows["is_check"]].tolist() == ["A", "B"]
    assert rows.loc[["E14", "E24"], "vs_checks"].tolist() == pytest.approx([-2.5, -3.5], abs=0.02)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda plots: plots[plots["rep"] == 1], "one plot, and no check is repeated"),
        (lambda plots: plots.assign(rep=plots["variety"] < "V06"), "confounded with the replicates"),
        (lambda plots: plots.assign(block=plots["variety"] < "V06"), "confounded with the blocks"),
        (
            lambda plots: plots.assign(block=plots["variety"]).drop(columns="rep"),
            "confounded with the blocks",
        ),
        (lambda plots: plots.assign(**{"yield": 7}), "yield doesn't vary: it is 7"),
        (lambda plots: plots.assign(**{"yield": None}), "No variety .* has a value"),
        (lambda plots: plots[plots["variety"] == "V01"], "Only one variety"),
        (lambda plots: plots.assign(studyName=plots["variety"] < "V06"), "several trials"),
        (lambda plots: plots.assign(**{"yield": ["28.05", "01.06"] * 18}), "looks like days and months"),
        (lambda plots: plots.rename(columns={"variety": "Nom"}), "`variety_column` one of plot, Nom"),
        (lambda plots: plots.rename(columns={"yield": "t/ha"}), "no column 'yield'.*t/ha"),
        (lambda plots: plots.assign(**{"yield": ["987", "4,512"] * 18}), "thousands separator"),
        (lambda plots: blocks_only(varieties=2001, reps=2), "over the limit of 2,000"),
    ],
)
def test_what_cant_be_ranked_is_refused_by_its_cause(rank, tmp_path, change, words):
    with pytest.raises(errors.PhenoscoutError, match=words):
        rank(change(blocks_only()))
    assert not list(tmp_path.iterdir())


def test_a_trial_that_was_not_randomised_is_flagged_or_refused(rank):
    plots = trial(width=12).assign(column=lambda plots: plots["variety"])
    with pytest.warns(errors.DesignWarning, match="keeps to one column"):
        assert set(by_variety(rank(plots))["flags"]) == {"not_randomised"}
    with pytest.raises(errors.DesignError, match="not randomised"):
        rank(plots, column_column="column")
    assert rank(plots, column_column="none").statistics.model == "yield ~ variety + rep"


def test_values_without_error_get_no_standard_errors(rank):
    plots = blocks_only().assign(**{"yield": lambda plots: plots["variety"].str[1:].astype(int) // 2})
    with pytest.warns(errors.DesignWarning, match="fits every plot exactly"):
        summary = rank(plots)
    assert [(row["rank"], row["se"]) for row in summary.ranking[:3]] == [(1, None), (1, None), (3, None)]
    assert (summary.statistics.lsd, summary.statistics.tests) == (None, [])
    assert "1. V10" in describe_ranking(summary)


def test_samples_of_one_plot_are_no_replicates(rank):
    plots = trial()
    samples = pandas.concat([plots.assign(**{"yield": plots["yield"] + step}) for step in (-1, 1)])
    with pytest.warns(errors.AmbiguousInputWarning, match="72 rows .* 36 plots"):
        twice = rank(samples)
    assert twice.statistics.lsd == pytest.approx(rank(plots).statistics.lsd)


@pytest.mark.parametrize("factor", ["variety", "rep"])
def test_na_is_no_level(rank, factor):
    plots = trial().astype({factor: str}).assign(treatment="NA", check=["-"] * 36)
    wanted = rank(plots.iloc[2:]).ranking
    plots.loc[:1, factor] = "NA"
    with pytest.warns(errors.SkippedInputWarning, match=f"no {factor}, and are not ranked: 101, 102"):
        assert rank(plots).ranking == wanted
    assert {(row["treatment"], row["is_check"]) for row in wanted} == {(None, False)}


def test_the_treatments_of_one_variety_are_ranked(rank):
    plots = trial()
    summary = rank(plots.assign(treatment=plots["variety"], variety="Lisanna"))
    assert summary.ranking == [row | {"blup": None} for row in rank(plots).ranking]
    assert (summary.statistics.heritability, summary.statistics.findings[0][:21]) == (
        {},
        "The treatments differ",
    )


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"plot": [101, *range(101, 136)]}, {}, "stand for several varieties.*: 101"),
        ({"check": ["Check", "Candidate"] * 18}, {}, "Every variety seems"),
        ({}, {"field_book": trial(seed=1)[["plot", "yield"]]}, "has a yield too"),
    ],
)
def test_what_may_be_a_slip_gets_a_warning(rank, change, options, words):
    with pytest.warns(errors.AmbiguousInputWarning, match=words):
        rank(trial().assign(**change), **options)


def test_rows_that_start_again_in_each_replicate_are_nested(rank):
    summary = rank(trial(varieties=24).assign(row=lambda plots: (plots["row"] - 1) % 6))
    assert summary.statistics.model == "yield ~ variety + rep + (1|rep:row) + (1|rep:column)"


def test_dates_are_ranked_and_a_plot_that_never_headed_bars_its_variety(rank):
    plots = blocks_only(varieties=4)
    days = {"V00": 3, "V01": 1, "V02": 9, "V03": 5}
    offsets = plots["variety"].map(days) + (plots["rep"] - 2) * plots["variety"].map(days) // 9
    plots["heading_date"] = [f"{10 + offset}.08.2026" for offset in offsets]
    plots.loc[plots.index[plots["variety"] == "V01"][0], ["heading_date", "flags"]] = ["", "no_flowering"]
    with pytest.warns(errors.FlaggedPlotWarning, match="not ranked: V01"):
        ranking = rank(plots, "heading_date", "low").ranking
    assert [(row["variety"], row["flags"]) for row in ranking][::3] == [
        ("V00", None),
        ("V01", "no_date,missing_plots"),
    ]
    assert (ranking[2]["adjusted_date"], ranking[2]["adjusted_mean"]) == (
        datetime.date(2026, 8, 19),
        pytest.approx(231),
    )


def test_a_long_export_is_ranked_on_the_day_that_is_chosen(rank):
    plots = trial().rename(columns={"plot": "plot_id", "variety": "germplasmName", "column": "range"})
    records = [
        plots.drop(columns="yield").assign(
            trait=trait,
            value=plots["yield"] * factor,
            timestamp=f"{day} 10:31:07.123-05:00",
            location=plots["rep"].map("51.5{}; -0.12".format),
        )
        for trait, day, factor in (
            ("height", "2026-07-01", 1),
            ("height", "2026-07-20", 2),
            ("ears", "2026-07-20", 3),
        )
    ]
    export = pandas.concat(records)
    with pytest.raises(errors.SettingError, match=r"height 2026-07-01, height 2026-07-20.*`date`"):
        rank(export, "height")
    wanted = by_variety(rank(trial()))["adjusted_mean"]
    for factor, summary in ((2, rank(export, "height", date="2026-07-20")), (3, rank(export, "ears"))):
        assert by_variety(summary)["adjusted_mean"].tolist() == pytest.approx((factor * wanted).tolist())


def test_the_files_of_a_layer_whose_trait_is_in_the_field_book(rank, tmp_path):
    plots = trial(row=4).replace({"V00": "=1+1", "V01": "<b>&$x$"})
    plots.loc[5, "yield"] += 25
    layer = as_layer(plots)[["plot", "row", "column", "geometry"]]
    files = {"report": tmp_path / "r.html", "table": tmp_path / "r.xlsx", "charts": tmp_path / "charts"}
    summary = rank(layer, field_book=plots.drop(columns=["row", "column"]).iloc[::-1], **files)
    assert summary.statistics.lsd == pytest.approx(rank(plots).statistics.lsd)
    rank(layer, field_book=plots.drop(columns=["row", "column"]))
    assert phenoscout.read_layer(tmp_path / "r.gpkg")["rank"].tolist() == list(range(1, 13))
    written = phenoscout.read_layer(tmp_path / "r.gpkg", "plots")
    assert (written["flags"].dropna().to_dict(), written.geometry[5].equals(layer.geometry[5])) == (
        {5: "outlier"},
        True,
    )
    means = written["variety"].map(by_variety(summary)["adjusted_mean"])
    assert (means + written["trend"] + written["residual"]).tolist() == pytest.approx(plots["yield"].tolist())

    page = files["report"].read_text(encoding="utf-8")
    assert (re.findall(r'(?:src|href)="(.{14})', page), "<b>" in page) == (["data:image/png"] * 4, False)
    texts = {
        name: list(ElementTree.parse(files["charts"] / f"{name}.svg").getroot().itertext())
        for name in ("adjusted-means", "field")
    }
    assert any(text.endswith(". <b>&$x$") for text in texts["adjusted-means"])
    assert texts["field"].count("136") == 3
    assert (
        "=1+1"
        in pypdfium2.PdfDocument(files["charts"] / "adjusted-means.pdf")[0].get_textpage().get_text_range()
    )
    book = openpyxl.load_workbook(files["table"])
    assert {cell.data_type for cell in book["ranking"]["A"]} == {"s"}
    assert [cell.value for cell in book["plots"][2]][:5] == [101, plots["variety"][0], 1, 1, 1]
