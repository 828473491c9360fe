import fiona
import numpy as np
import openpyxl
import pyproj
import pytest
import shapely

from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.ground import WGS84, reprojected
from tests import farm
from tests.test_spray import column, drawn, sow, spray

SEEN = list(range(0, 24, 2))
COUNTED = [3 * seen for seen in SEEN]
CENTRES = shapely.points([(5 + 10 * n, 5) for n in range(12)])


def counts_as(form, folder):
    path = folder / "c.csv"
    if form == "cells":
        path.write_text("cell_id,incidence\n" + "\n".join(f"{n:03},{c}" for n, c in enumerate(COUNTED, 1)))
    elif form == "leaves":
        path.write_text(
            "x;y;diseased;leaves\n"
            + "\n".join(f"{p.x};5,0;{c // 2};50" for p, c in zip(CENTRES, COUNTED, strict=True))
        )
    elif form == "degrees":
        points = reprojected(CENTRES, farm.CRS, WGS84)
        path.write_text(
            "Lat,Lon,Counted %\n"
            + "\n".join(f"{p.y},{p.x},{c}%" for p, c in zip(points, COUNTED, strict=True))
        )
    elif form == "points":
        return farm.write_layer(folder / "c.gpkg", CENTRES, crs=pyproj.CRS(3857), di_pct=COUNTED)
    else:
        spray(folder, table=(path := folder / "c.xlsx"))
        sheet = (book := openpyxl.load_workbook(path)).active
        for row, counted in enumerate(COUNTED, 2):
            sheet.cell(row, [cell.value for cell in sheet[1]].index("counted_pct") + 1, counted)
        book.save(path)
    return path


@pytest.mark.parametrize("form", ["cells", "leaves", "degrees", "points", "our table"])
def test_counts_in_any_form_put_the_map_on_the_scouts_scale(tmp_path, form):
    sow(tmp_path, [[*SEEN, 0, 8]])
    summary = spray(tmp_path, calibrate=counts_as(form, tmp_path), threshold=25)
    assert column(tmp_path, "counted_pct") == [*COUNTED, None, None]
    assert column(tmp_path, "seen_di_pct") == pytest.approx([*SEEN, 0, 8])
    assert column(tmp_path, "di_pct")[13] == pytest.approx(24, abs=9)
    assert (drawn(tmp_path)[:2], drawn(tmp_path)[4:12], drawn(tmp_path)[13]) == ("..", "#" * 8, "#")
    assert set(column(tmp_path, "calibrated")) == {True}
    assert (summary.calibration.cv_error < 7, summary.calibration.raw_error) == (True, pytest.approx(22))


@pytest.mark.parametrize(
    ("counted", "words"),
    [
        ([""] * 12, "holds no counts"),
        ([c / 100 for c in COUNTED], "may be shares"),
        ([*COUNTED[:11], 140], "line 13"),
    ],
)
def test_counts_that_cannot_be_read_are_refused(tmp_path, counted, words):
    (path := tmp_path / "c.csv").write_text(
        "cell,incidence\n" + "\n".join(f"{n},{c}" for n, c in enumerate(counted, 1))
    )
    with pytest.raises(PhenoscoutError, match=words):
        spray(sow(tmp_path, [SEEN]), calibrate=path)


@pytest.mark.parametrize(
    ("seen", "counted", "verdict", "saving_pct"),
    [
        (3, [0, 0, 1, 0, 0], "wait", 100),
        (3, [7, 9, 5, 8, 6], "spray", 0),
        (0, [7, 9, 5, 8, 6], "spray", 0),
    ],
)
def test_five_counts_settle_an_even_field_whatever_the_camera_saw(
    tmp_path, seen, counted, verdict, saving_pct
):
    summary = spray(sow(tmp_path, [[seen] * 6] * 4), calibrate=write_counts(tmp_path, counted))
    assert (summary.verdict.verdict, summary.saving_pct) == (verdict, saving_pct)
    assert summary.verdict.di_low_pct <= np.mean(counted) <= summary.verdict.di_high_pct


def test_counts_that_contradict_the_pictures_leave_nothing_skipped(tmp_path):
    counts = write_counts(tmp_path, [count + 6 for count in COUNTED[::-1]])
    with pytest.warns(PhenoscoutWarning, match="more than their own mean does"):
        summary = spray(sow(tmp_path, [SEEN]), calibrate=counts)
    assert (summary.saving_pct, summary.verdict.verdict) == (0, "spray")
    assert summary.calibration.cv_error > 10


def test_the_filled_in_table_holds_for_cells_that_are_numbered_otherwise(tmp_path):
    counts = counts_as("our table", sow(tmp_path, [[*SEEN, 3, 5]]))
    spray(tmp_path, calibrate=counts, direction_deg=180)
    assert column(tmp_path, "counted_pct")[::-1] == [*COUNTED, None, None]


def write_counts(folder, counted, *days):
    """A count of each cell for each of the `days`, which are pairs of a date and a factor."""
    lines = [f"{n},{factor * c},{day}" for day, factor in days or [("", 1)] for n, c in enumerate(counted, 1)]
    (path := folder / "c.csv").write_text("\n".join(["cell,counted_pct,date", *lines]))
    return path


def test_a_count_from_before_the_flight_is_taken_to_have_grown_since(tmp_path):
    sow(tmp_path, [[2] * 12])
    fresh, old = (
        spray(tmp_path, calibrate=write_counts(tmp_path, [3] * 12, (day, 1))).verdict
        for day in ("2026-07-20", "2026-07-13")
    )
    assert (fresh.verdict, old.verdict != "wait") == ("wait", True)
    assert old.di_pct / fresh.di_pct == pytest.approx(np.exp(7 * 0.09), rel=0.25)


@pytest.mark.parametrize("day", ["2026-06-28", "28.06.2026", "2026-08-10", "2025-07-20"])
def test_counts_of_another_flight_are_refused(tmp_path, day):
    with pytest.raises(PhenoscoutError, match=r"counts of 202.-0.-.0?8?, over 7 days from .* 2026-07-20"):
        spray(sow(tmp_path, [SEEN]), calibrate=write_counts(tmp_path, COUNTED, (day, 1)))


def test_a_layer_of_counts_is_dated_too(tmp_path):
    counts = farm.write_layer(tmp_path / "c.gpkg", CENTRES, incidence=COUNTED, date=["2026-06-28"] * 12)
    with pytest.raises(PhenoscoutError, match="counts of 2026-06-28"):
        spray(sow(tmp_path, [SEEN]), calibrate=counts)


def test_of_a_seasons_counts_those_nearest_to_the_flight_are_used(tmp_path):
    counts = write_counts(tmp_path, COUNTED, ("2026-06-28", 0.1), ("2026-07-14", 0.5), ("2026-07-23", 1))
    with pytest.warns(PhenoscoutWarning, match="counts of 2026-06-28.*Those 12 are left out"):
        spray(sow(tmp_path, [SEEN]), calibrate=counts)
    assert column(tmp_path, "counted_pct") == COUNTED


def test_dated_counts_for_an_undated_flight_are_warned_of(tmp_path):
    counts = write_counts(tmp_path, COUNTED, ("2026-06-28", 1))
    with pytest.warns(PhenoscoutWarning, match="flight has no date"):
        spray(sow(tmp_path, [SEEN], date=None), calibrate=counts, threshold=15)


def test_shares_under_a_heading_in_percent_are_refused_as_shares(tmp_path):
    with pytest.raises(PhenoscoutError, match="shares of 1"):
        spray(sow(tmp_path, [SEEN]), calibrate=write_counts(tmp_path, COUNTED, ("", 0.01)))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_table_with_typed_counts_is_not_blanked(tmp_path, suffix):
    table = counts_as("our table", sow(tmp_path, [SEEN]))
    if suffix == ".csv":
        rows = openpyxl.load_workbook(table).active.values
        (table := tmp_path / "c.csv").write_text(
            "\n".join(";".join(str(v or "") for v in row) for row in rows)
        )
    before = table.read_bytes()
    with pytest.raises(PhenoscoutError, match="counts that would be lost"):
        spray(tmp_path, table=table)
    assert table.read_bytes() == before


@pytest.mark.parametrize("heading", ["counted_pct", "incidence_pct", "incidence", "counted", "diseased"])
def test_counts_under_any_heading_that_is_read_are_not_blanked(tmp_path, heading):
    (table := tmp_path / "c.csv").write_text(f"cell_id,{heading}\n1,12")
    with pytest.raises(PhenoscoutError, match="counts that would be lost"):
        spray(sow(tmp_path, [SEEN]), table=table)


def test_a_map_with_typed_counts_is_not_blanked(tmp_path):
    spray(sow(tmp_path, [SEEN]))
    with fiona.open(tmp_path / "s.gpkg", "a", layer="prescription") as layer:
        with fiona.open(tmp_path / "s.gpkg", layer="prescription") as cells:
            cell = next(iter(cells))
        layer.write({"geometry": cell.geometry, "properties": {**cell.properties, "counted_pct": 7.0}})
    with pytest.raises(PhenoscoutError, match="1 counts that would be lost"):
        spray(tmp_path)


def test_counts_that_came_from_another_file_may_be_replaced(tmp_path):
    sow(tmp_path, [SEEN])
    for factor in (1, 1.1):
        spray(tmp_path, calibrate=write_counts(tmp_path, COUNTED, ("", factor)), table=tmp_path / "t.csv")
    spray(tmp_path, table=tmp_path / "t.csv")
    assert set(column(tmp_path, "counted_pct")) == {None}
