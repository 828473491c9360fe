"""The reports, printed on A4 by a real browser, and read back from the PDF."""

import base64
import datetime
import re

import numpy as np
import pandas
import pypdfium2
import pytest

import phenoscout
from evaluation.trials import trial
from tests import trials
from tests.test_heading_dates import ROWS

pytestmark = pytest.mark.filterwarnings("ignore::phenoscout.PhenoscoutWarning")
LONG = "AVarietyWithAVeryLongName" * 3


def printed(browser, page):
    """The text that lies on the paper."""
    browser.get(page.as_uri())
    pdf = base64.b64decode(
        browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})["data"]
    )
    page.with_suffix(".pdf").write_bytes(pdf)
    text = " ".join(
        " ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in pypdfium2.PdfDocument(pdf)
    )
    assert not re.findall(r"\b[a-z]+_[a-z_]+\b", text)
    return text


def test_a_long_ranking_prints_every_row_and_column(browser, tmp_path):
    plots = trial(varieties=80, width=10).replace({"V00": LONG})
    plots.loc[5, "yield"] = np.nan
    summary = phenoscout.rank_varieties(
        plots, tmp_path / "r.gpkg", trait="yield", best="high", checks="V01", report=tmp_path / "r.html"
    )
    text = printed(browser, tmp_path / "r.html")
    assert [row["variety"] for row in summary.ranking if row["variety"][:3] not in text] == []
    assert ("Raw mean Plots Flags" in text, "lacks plots" in text) == (True, True)


def test_a_season_prints_every_date_and_plot_in_words(browser, tmp_path):
    days = [str(datetime.date(2026, 7, 1) + datetime.timedelta(5 * n)) for n in range(7)]
    covers = [[80] * 6] * 6 + [[80] * 5 + [0]]
    flights = [trials.fly(tmp_path, day, covers[n], n * np.arange(2, 8)) for n, day in enumerate(days)]
    book = pandas.DataFrame(
        {"plot": range(101, 107), "variety": [LONG, "B", "C"] * 2, "rep": [1, 1, 1, 2, 2, 2]}
    )
    phenoscout.follow_season(flights, tmp_path / "s.gpkg", field_book=book, report=tmp_path / "r.html")
    gallery, _, table = printed(browser, tmp_path / "r.html").partition("All 6 plots")
    assert min(map(gallery.count, days)) >= 6
    assert all(words in table for words in ("101", "106", "Flags", "lost its canopy"))


def test_heading_dates_print_every_column(browser, tmp_path):
    late = [(LONG, time, count) for time, count in ROWS[len(ROWS) // 2 :]]
    counts = pandas.DataFrame([*(("a", *row) for row in ROWS), *late], columns=["camera", "time", "count"])
    phenoscout.estimate_heading(None, tmp_path / "h.gpkg", counts=counts, report=tmp_path / "r.html")
    text = printed(browser, tmp_path / "r.html")
    assert ("Days after transplanting" in text, "no flowering" in text) == (True, True)
