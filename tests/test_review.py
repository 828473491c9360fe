"""A review, from the draw to corrected plots and maps. The model's errors and the reviewer are made up."""

import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas
import pytest
import shapely
from affine import Affine
from selenium.webdriver import ActionChains, Keys

import phenoscout
from evaluation import review as made_up
from phenoscout import errors
from phenoscout.incidence.error_rates import ErrorRates
from phenoscout.incidence.estimate import each_by_itself
from phenoscout.incidence.links import Camera
from phenoscout.models.card import replace_card, starter_path
from phenoscout.vector.reading import read_rows
from tests import garden
from tests.test_cli import run
from tests.test_photos import canopy, measure, retag, shoot

WEST, SOUTH = made_up.CORNER
FIELD = shapely.box(WEST, SOUTH, WEST + 10, SOUTH + 10)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The folder of a flight with a true 30 % and its review, and which leaves are diseased and flagged."""
    folder = tmp_path_factory.mktemp("review")
    _, is_diseased, is_flagged = made_up.write_flight(folder / "l.gpkg", 30, seed=1)
    pixels = np.random.default_rng(0).integers(40, 200, (3, 1000, 1000), np.uint8)
    garden.write(folder / "o.tif", pixels, transform=Affine(0.01, 0, WEST, 0, -0.01, SOUTH + 10))
    phenoscout.review_leaves(
        folder / "l.gpkg", folder / "r.gpkg", pictures=folder / "o.tif", page=folder / "r.html"
    )
    return folder, is_diseased, is_flagged


@pytest.fixture
def folder(drawn, tmp_path):
    return shutil.copytree(drawn[0], tmp_path / "moved")


@pytest.fixture
def judge(drawn, folder):
    """Give the first so many leaves their true verdict, or all the same one."""

    def give(count=None, verdict=None):
        leaf_ids = phenoscout.read_layer(folder / "r.gpkg").leaf_id[:count]
        verdicts = verdict or np.where(drawn[1][leaf_ids], "diseased", "Healthy ")
        table = pandas.DataFrame({"leaf_id": leaf_ids, "verdict": verdicts})
        return phenoscout.review_leaves(folder / "r.gpkg", folder / "r.gpkg", verdicts=table)

    return give


def plots(folder, leaves="l.gpkg", **options):
    phenoscout.summarise_plots(
        folder / leaves,
        folder / "p.gpkg",
        plots=FIELD,
        id_field="fid",
        review=folder / "r.gpkg",
        overwrite=True,
        **options,
    )
    return phenoscout.read_layer(folder / "p.gpkg").iloc[0]


def spray(folder, **options):
    defaults = {"field": FIELD, "cell_m": 5, "rate_l_ha": 200, "review": folder / "r.gpkg", "overwrite": True}
    phenoscout.prescribe_spray(folder / "l.gpkg", folder / "s.gpkg", **defaults | options)
    return phenoscout.read_layer(folder / "s.gpkg")


def test_the_sample_is_spread_has_both_kinds_and_hides_the_answer(drawn):
    folder, _, is_flagged = drawn
    sample = phenoscout.read_layer(folder / "r.gpkg", "review")
    assert (list(sample), sample.leaf_id.nunique(), sample.verdict.isna().all()) == (
        ["number", "leaf_id", "verdict", "geometry"],
        100,
        True,
    )
    assert 35 <= is_flagged[sample.leaf_id].sum() <= 45
    assert 4 <= is_flagged[sample.leaf_id[:20]].sum() <= 12
    quarters = (sample.centroid.get_coordinates() - made_up.CORNER) // 5
    assert quarters.value_counts().between(12, 38).tolist() == [True] * 4
    assert "lesion" not in (folder / "r.html").read_text(encoding="utf-8").partition("const leaves")[0]


def test_rates_that_can_be_worked_out_by_hand():
    """Of the flagged fifth, half is diseased and a tenth no leaf. Of the rest, a twentieth is diseased."""
    rates = ErrorRates(
        np.array([0.2, 0.8]), np.array([True, False]), np.array([[25, 20, 5, 0], [2, 56, 0, 2]])
    )
    assert (rates.false_alarms[0], rates.misses[0]) == pytest.approx((0.08 / 0.84, 0.04 / 0.14))
    camera = Camera(Camera.expected(in_view=True))
    found = each_by_itself(np.array([2000.0, 0]), np.full(2, 10_000.0), camera, rates.evidence(camera))
    assert found.median == pytest.approx([100 * 0.14 / 0.98, 0], abs=1.5)


@pytest.mark.parametrize("true_pct", [5, 15, 45])
def test_corrected_incidence_is_unbiased_and_its_interval_holds(true_pct):
    (figures,) = made_up.trials(true_pct, (100,), seeds=30).values()
    assert (abs(figures["bias"]) < 2, figures["held_pct"] >= 90) == (True, True)


@pytest.mark.filterwarnings("ignore:The misses may be anything")
def test_plots_and_spray_are_corrected_and_a_second_run_keeps_the_review(drawn, folder, judge):
    summary = judge()
    assert summary.false_alarms.low_pct < 10 < summary.false_alarms.high_pct
    assert summary.misses.low_pct < 30 < summary.misses.high_pct
    plot = plots(folder)
    assert plot.uncorrected_di_pct == pytest.approx(100 * drawn[2].mean())
    assert plot.di_pct == pytest.approx(summary.incidence.pct, abs=3)
    assert plot.di_low_pct < 100 * drawn[1].mean() < plot.di_high_pct
    assert plot.di_high_pct - plot.di_low_pct > 10
    cells = spray(folder, threshold=45)
    assert cells.di_pct.max() - cells.di_pct.min() > 1.2 * np.ptp(cells.uncorrected_di_pct)
    assert (cells.deciding_pct > cells.di_pct).all()
    again = phenoscout.prescribe_spray(folder / "s.gpkg", folder / "again.gpkg", threshold=40)
    assert phenoscout.read_layer(again.output).di_pct.tolist() == cells.di_pct.tolist()
    with pytest.raises(errors.SettingError, match="Leave out `rule`"):
        plots(folder, at_least=2)


def test_an_unfinished_review_serves_with_a_warning_or_says_how_many_it_needs(folder, judge):
    assert judge(5).misses is None
    with pytest.raises(errors.LayerError, match=r"5 of its 100 leaves are judged.*Judge at least 20"):
        plots(folder)
    with pytest.warns(errors.ReviewWarning, match="Only 60 of"):
        judge(60)
    with pytest.warns(errors.ReviewWarning, match="Only 60 of"):
        assert plots(folder).di_low_pct < 30


@pytest.mark.parametrize("verdict", ["healthy", "not a leaf"])
def test_a_review_that_finds_no_disease_brings_incidence_near_zero(folder, judge, verdict):
    assert judge(verdict=verdict).obstacle is None
    assert plots(folder).di_pct < 2
    assert (spray(folder, threshold=15).decision == "skip").all()
    assert phenoscout.read_layer(folder / "s.gpkg", "verdict").di_pct[0] < 2


@pytest.mark.filterwarnings("ignore::phenoscout.errors.ReviewWarning")
@pytest.mark.parametrize(("verdicts", "true_pct"), [("diseased", 100), (["diseased", "healthy"] * 50, 50)])
def test_verdicts_count_even_if_the_models_flags_say_nothing_of_them(folder, judge, verdicts, true_pct):
    judge(verdict=verdicts)
    assert plots(folder).di_pct == pytest.approx(true_pct, abs=15)


def test_a_review_of_unsure_leaves_corrects_nothing(folder, judge):
    assert "are unsure" in judge(verdict="unsure").obstacle
    assert run("review", folder / "r.gpkg", "-o", folder / "r.gpkg").exit_code == 0
    with pytest.raises(errors.LayerError, match="are unsure"):
        plots(folder)


@pytest.mark.filterwarnings("ignore::phenoscout.errors.ReviewWarning")
def test_a_review_of_other_leaves_is_refused_and_verdicts_are_never_lost(folder, judge):
    judge()
    made_up.write_flight(folder / "other.gpkg", 30, seed=2)
    with pytest.raises(errors.LayerError, match="review of other leaves"):
        plots(folder, "other.gpkg")
    with pytest.raises(errors.OutputError, match="verdicts that would be lost"):
        phenoscout.review_leaves(folder / "other.gpkg", folder / "r.gpkg", overwrite=True)
    with pytest.raises(errors.LayerError, match="has the verdict 'sick'"):
        judge(verdict="sick")
    with pytest.raises(errors.TableError, match="not of the review"):
        phenoscout.review_leaves(
            folder / "r.gpkg",
            folder / "r.gpkg",
            verdicts=pandas.DataFrame({"leaf_id": [9999], "verdict": "healthy"}),
        )
    before = phenoscout.read_layer(folder / "r.gpkg")
    phenoscout.review_leaves(folder / "l.gpkg", folder / "r.gpkg", size=120, pictures=folder / "o.tif")
    after = phenoscout.read_layer(folder / "r.gpkg")
    assert (len(after), after[:100].equals(before), after.verdict[100:].isna().all()) == (120, True, True)


@pytest.mark.filterwarnings("ignore::phenoscout.errors.ReviewWarning")
def test_a_review_never_clears_a_flag_on_the_picture(folder, judge):
    judge()
    leaves = folder / "l.gpkg"
    ground = phenoscout.read_layer(leaves, "surveyed").assign(quality="blurred")
    ground.to_file(leaves, layer="surveyed")
    with pytest.warns(errors.PictureQualityWarning):
        cells = spray(folder, threshold=90, unknown="skip")
    assert (set(cells.decision), set(cells.rate_l_ha)) == ({"unknown"}, {200})
    with pytest.raises(errors.LayerError, match="a review can't help"):
        phenoscout.review_leaves(leaves, folder / "new.gpkg")


def test_each_picture_shows_its_own_leaf_of_a_turned_photo(tmp_path):
    path = shoot(tmp_path / "in/a.jpg", 0, 0, canopy(lambda row, column: row < 9 and column % 2))
    retag(path, xmp=lambda text: text.replace(b'YawDegree="+0.00"', b'YawDegree="+65.00"'))
    photos = measure(tmp_path)[0].output
    phenoscout.review_leaves(photos, tmp_path / "r.gpkg", size=20)
    lesions = phenoscout.read_layer(photos, "leaves").set_index("leaf_id").lesions
    has_spot = {}
    for _, row in read_rows(tmp_path / "r.gpkg", "pictures"):
        picture = cv2.imdecode(np.frombuffer(row["jpeg"], np.uint8), cv2.IMREAD_COLOR_RGB)
        red, green, _ = picture[picture.shape[0] // 2, picture.shape[1] // 2]
        has_spot[row["leaf_id"]] = int(red > green)
    assert (has_spot, set(has_spot.values())) == (lesions[list(has_spot)].to_dict(), {0, 1})


def test_the_page_takes_keys_keeps_them_and_downloads_them_in_a_real_browser(folder, browser, tmp_path):
    browser.get((folder / "r.html").as_uri())
    browser.find_element("tag name", "body").send_keys("dHnuh", Keys.LEFT, "d")
    browser.refresh()
    assert browser.find_element("id", "place").text == "Leaf 6 of 100. 5 judged."
    assert browser.execute_script("return document.getElementById('leaf').naturalHeight") > 600
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    browser.find_element("id", "save").click()
    for _ in range(200):
        if (tmp_path / "verdicts.csv").exists():
            break
        time.sleep(0.05)
    phenoscout.review_leaves(folder / "l.gpkg", folder / "r.gpkg", verdicts=tmp_path / "verdicts.csv")
    verdicts = phenoscout.read_layer(folder / "r.gpkg").verdict.dropna().tolist()
    assert verdicts == ["diseased", "healthy", "not_a_leaf", "unsure", "diseased"]


def press(browser, keys):
    browser.find_element("tag name", "body").send_keys(keys)
    return browser.find_element("id", "place").text


def test_two_tabs_keep_each_others_verdicts_and_lead_to_what_is_left(folder, browser):
    page = (folder / "r.html").as_uri()
    browser.get(page)
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(page)
    press(browser, Keys.RIGHT + "h" * 60)
    browser.switch_to.window(first)
    assert press(browser, "d") == "Leaf 62 of 100. 61 judged."
    assert browser.find_element("id", "said").text == "Leaf 1: diseased. Change it"
    assert browser.find_element("tag name", "code").text.startswith('phenoscout review "r.gpkg" -o "r.gpkg"')


def test_a_double_click_and_a_space_judge_one_leaf(folder, browser):
    browser.get((folder / "r.html").as_uri())
    button = browser.find_element("css selector", "[value=healthy]")
    ActionChains(browser).double_click(button).send_keys(" ").perform()
    assert browser.find_element("id", "place").text == "Leaf 2 of 100. 1 judged."


def test_a_page_shows_its_own_review_and_a_correction_made_there(folder, browser, judge):
    browser.get((folder / "r.html").as_uri())
    press(browser, "dd")
    judge(1, "healthy")
    phenoscout.review_leaves(folder / "r.gpkg", folder / "r.gpkg", page=folder / "r.html")
    browser.refresh()
    assert browser.execute_script("return leaves.slice(0, 2).map(verdictOf)") == ["healthy", "diseased"]
    options = {"pictures": folder / "o.tif", "page": folder / "r.html"}
    with pytest.raises(errors.OutputError, match=r"r\.html exists"):
        phenoscout.review_leaves(folder / "l.gpkg", folder / "twin.gpkg", **options)
    phenoscout.review_leaves(folder / "l.gpkg", folder / "twin.gpkg", overwrite=True, **options)
    browser.refresh()
    assert browser.find_element("id", "place").text == "Leaf 1 of 100. 0 judged."


def test_an_older_download_a_column_of_notes_and_another_file_lose_nothing(folder, judge):
    review = folder / "r.gpkg"
    with closing(sqlite3.connect(review)) as database:
        database.execute("ALTER TABLE review ADD COLUMN notes TEXT DEFAULT 'hail?'")
    judge(2, "diseased")
    with pytest.warns(errors.ReviewWarning, match="leaves numbered 1, 2, and may be an older download"):
        assert judge(3, "healthy").verdicts == {"diseased": 2, "healthy": 1}
    phenoscout.review_leaves(review, review, size=110, pictures=folder / "o.tif")
    table = phenoscout.read_layer(review)
    assert set(table.notes[:100]) == {"hail?"}
    corrected = phenoscout.review_leaves(
        review, review, verdicts=table[:1].assign(verdict="unsure"), overwrite=True
    )
    assert corrected.verdicts == {"unsure": 1, "diseased": 1, "healthy": 1}
    (folder / "mine.html").write_text("My own page")
    with pytest.raises(errors.OutputError, match=r"mine\.html exists"):
        phenoscout.review_leaves(review, review, page=folder / "mine.html")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::phenoscout.errors.ReviewWarning")
def test_verdicts_teach_the_pixel_model_to_stop_its_false_alarms(demo, tmp_path):
    """The starter is made to take the faintest doubt for disease."""
    jumpy = shutil.copy(starter_path("pixels"), tmp_path / "jumpy.safetensors")
    card = phenoscout.read_card(jumpy)
    replace_card(
        jumpy,
        replace(
            card,
            settings=card.settings | {"chance_offset": 6},
        ),
    )
    review = phenoscout.review_leaves(demo[0] / "leaves.gpkg", tmp_path / "r.gpkg").output
    sample = phenoscout.read_layer(review)
    spots = phenoscout.read_layer(demo[0] / "truth.gpkg", "lesions").union_all()
    sample["verdict"] = np.where(sample.intersects(spots), "diseased", "healthy")
    phenoscout.review_leaves(review, review, verdicts=sample)
    trained = phenoscout.train_on_review(review, tmp_path / "mine.safetensors", start=jumpy, steps=120)
    assert trained.before.false_alarms >= 5
    assert trained.after.total <= trained.before.total / 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::phenoscout.errors.ReviewWarning")
def test_a_model_that_is_no_better_is_not_kept(demo, tmp_path):
    """The reviewer agrees with the starter, so there is nothing to gain."""
    review = phenoscout.review_leaves(demo[0] / "leaves.gpkg", tmp_path / "r.gpkg").output
    sample = phenoscout.read_layer(review)
    lesions = phenoscout.read_layer(demo[0] / "leaves.gpkg").set_index("leaf_id").lesions
    sample["verdict"] = np.where(lesions[sample.leaf_id] > 0, "diseased", "healthy")
    phenoscout.review_leaves(review, review, verdicts=sample)
    with pytest.warns(phenoscout.PhenoscoutWarning, match="the old one is kept"):
        trained = phenoscout.train_on_review(review, tmp_path / "mine.safetensors", steps=1)
    assert trained.output.read_bytes() == starter_path("pixels").read_bytes()


def test_verdicts_cant_teach_a_network_that_judges_no_leaves(tmp_path):
    older = Path(__file__).parent / "format_2/pixels.safetensors"
    with pytest.raises(phenoscout.PhenoscoutError, match="judges no leaves"):
        phenoscout.train_on_review(tmp_path / "r.gpkg", tmp_path / "mine.safetensors", start=older)
