"""A farm through its weeks. Its fields are 60 by 40 m, and each has twelve places to count."""

import datetime
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from unittest import mock

import geopandas
import numpy as np
import openpyxl
import pandas
import pypdfium2
import pytest
import shapely
from isoxml.util.isoxml_io import isoxml_from_path
from lxml import etree
from scipy.special import expit, logit

import phenoscout
from evaluation import next_visits
from phenoscout import errors
from phenoscout.crops.crop import Crop
from phenoscout.ground import WGS84, reprojected
from phenoscout.incidence.growth import Growth
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.quality import Quality
from tests import farm
from tests.farm import box
from tests.test_cli import run
from tests.test_outputs import room_for
from tests.test_photos import STAND_INS, canopy, shoot

WEST = {"Mühle": 0, "=<b>": 200, "Heath": 400}
PLACES = [(x, y) for x in (7, 22, 38, 53) for y in (7, 20, 33)]
DITCH = shapely.LineString([(-10, -1), (70, -1)])


def layer(shapes, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=farm.CRS)


def fields():
    return layer(
        [box(west, 0, west + 60, 40) for west in WEST.values()], name=list(WEST), customer=list("ABC")
    )


def counts(day, **diseased):
    """Each field gets a number for all its places, or a function of the place."""
    rows = []
    for name, west in WEST.items():
        own = diseased.get({"Mühle": "mill", "=<b>": "odd"}.get(name, "heath"))
        for x, y in PLACES * (own is not None):
            place = reprojected(shapely.Point(west + x, y), farm.CRS, WGS84)
            rows.append((place.x, place.y, f"2026-07-{day:02}", 100, own(x, y) if callable(own) else own))
    return pandas.DataFrame(rows, columns=["lon", "lat", "date", "leaves", "cercospora"])


def keep(path, **options):
    return {own["name"]: own for own in phenoscout.keep_farm(path, **options).fields}


def rows_of(path):
    with closing(sqlite3.connect(path)) as database:
        names = ("fields", "visits", "photos", "counts", "sprays", "exclusions")
        return {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names}


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def map_of(path, own):
    return phenoscout.read_layer(path.parent / own["map"], "prescription").to_crs(farm.CRS)


@pytest.fixture(scope="module")
def first_week(tmp_path_factory):
    """Mühle is over the threshold, the odd name has a focus in its west, and Heath is clean."""
    path = tmp_path_factory.mktemp("farm") / "farm.gpkg"
    ground = {"fields": fields(), "exclude": layer([DITCH]), "exclude_buffer_m": 5}
    phenoscout.keep_farm(path, **ground, rate_l_ha=200, cell_m=5, tramlines=layer([shapely.Point(0, 20)]))
    week = counts(7, mill=12, odd=lambda x, y: 9 * (x + y < 20), heath=0)
    phenoscout.keep_farm(path, counts=week.assign(leaves=300, cercospora=3 * week["cercospora"]))
    return path.parent


@pytest.fixture
def path(first_week, tmp_path):
    return shutil.copytree(first_week, tmp_path / "Hof") / "farm.gpkg"


def test_a_new_farm_knows_nothing_of_its_fields(tmp_path):
    pond = layer([box(20, 10, 30, 20)], name=[None])
    with pytest.warns(errors.AmbiguousInputWarning, match="taken for obstacles"):
        keep(tmp_path / "f.gpkg", fields=pandas.concat([fields(), pond]), rate_l_ha=200)
    listed = phenoscout.read_layer(tmp_path / "f.gpkg").set_index("name")
    assert listed[["date", "di_pct", "verdict", "threshold_pct", "next_visit"]].isna().all(axis=None)
    assert (set(listed["action"]), set(listed["treatments"]), listed.crs) == ({"visit"}, {0}, farm.CRS)
    assert listed["area_ha"].to_dict() == pytest.approx({"Mühle": 0.23, "=<b>": 0.24, "Heath": 0.24})
    assert listed["customer"]["Heath"] == "C"


def test_the_list_has_the_most_urgent_first_and_each_fields_own_verdict(path):
    listed = keep(path, date="2026-07-08", table=path.with_name("list.xlsx"), report=path.with_name("l.html"))
    assert [(name, own["action"]) for name, own in listed.items()] == [
        ("Mühle", "spray"),
        ("=<b>", "patches"),
        ("Heath", "wait"),
    ]
    alone = phenoscout.prescribe_spray(
        counts(7, heath=0).assign(leaves=300),
        path.with_name("alone.gpkg"),
        field=fields()[2:],
        cell_m=5,
        rate_l_ha=200,
    )
    assert listed["Heath"]["di_high_pct"] == pytest.approx(alone.verdict.di_high_pct, rel=0.1)
    assert listed["Mühle"]["di_pct"] == pytest.approx(12, abs=1)
    assert listed["Mühle"]["spray_ha"] == pytest.approx(60 * 36 / 1e4, rel=0.01)
    cell = openpyxl.load_workbook(path.with_name("list.xlsx")).active["B3"]
    assert (cell.value, cell.data_type) == ("=<b>", "s")
    page = path.with_name("l.html").read_text(encoding="utf-8")
    assert ("=&lt;b&gt;" in page, "<b>" in page, page.count("<figure>")) == (True, False, 3)


def test_an_overdue_field_moves_up_the_list(path):
    before = keep(path, counts=counts(14, odd=4), sprayed="Mühle:2026-07-14", date="2026-07-14")
    assert [own["action"] for own in before.values()] == ["count", "wait", "wait"]
    heath = keep(path, date=before["Heath"]["next_visit"] + datetime.timedelta(2))["Heath"]
    assert (heath["action"], heath["notes"]) == ("visit", "It is 2 days overdue.")
    assert heath["urgency"] < before["Heath"]["urgency"] or heath["urgency"] == 2


def test_a_spray_moves_the_threshold_and_week_two_keeps_the_ditch(path):
    mill = keep(path, sprayed="mühle:2026-07-08")["Mühle"]
    assert (mill["treatments"], mill["threshold_pct"], mill["verdict"]) == (1, 15, "wait")
    assert mill["next_visit"] == datetime.date(2026, 7, 15)
    mill = keep(path, counts=counts(21, mill=25), report=path.with_name("l.html"))["Mühle"]
    cells = map_of(path, mill)
    assert (mill["action"], set(cells["threshold_pct"][cells["rate_l_ha"] > 0])) == ("spray", {15})
    assert cells[cells["rate_l_ha"] > 0].distance(DITCH).min() == pytest.approx(5, abs=0.05)
    assert (
        keep(path, sprayed="Mühle:2026-07-22", report=path.with_name("l.html"))["Mühle"]["threshold_pct"]
        == 45
    )
    assert path.with_name("l.html").read_text(encoding="utf-8").count('class="spray"') == 2


@pytest.mark.parametrize("whole_field", [False, True])
def test_ground_that_was_skipped_stays_untreated(path, whole_field):
    before = map_of(path, keep(path)["=<b>"])
    was_skipped = before["rate_l_ha"] == 0
    keep(path, sprayed="=<b>:2026-07-08", whole_field=whole_field)
    week = counts(21, odd=8)
    own = keep(path, counts=week.assign(leaves=500, cercospora=40))["=<b>"]
    cells = map_of(path, own)
    assert 0.5 < was_skipped.mean() < 0.9
    assert (own["treatments"], own["threshold_pct"], own["verdict"]) == (1, 15, "wait")
    assert list(cells["threshold_pct"]) == list(np.where(was_skipped & (not whole_field), 5, 15))
    assert own["action"] == ("wait" if whole_field else "patches")
    assert whole_field or (cells["rate_l_ha"][was_skipped] == 200).all()
    again = phenoscout.prescribe_spray(path.parent / own["map"], path.with_name("again.gpkg"), rate_l_ha=300)
    assert list(phenoscout.read_layer(again.output)["threshold_pct"]) == list(cells["threshold_pct"])


def test_a_spray_that_was_deleted_in_a_gis_is_undone_and_the_users_additions_stay(path):
    keep(path, sprayed="Mühle:2026-07-08", counts=counts(21, mill=10))
    layer([shapely.Point(1, 1)], what=["gate"]).to_file(path, layer="mine")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM sprays")
        database.execute("ALTER TABLE counts ADD COLUMN scout TEXT DEFAULT 'Ida'")
    with pytest.raises(errors.LayerError, match=r"was edited.*Mühle.*Run `phenoscout farm`"):
        phenoscout.deliver_map(path, pdf=path.with_name("s.pdf"))
    mill = keep(path)["Mühle"]
    assert (mill["treatments"], mill["threshold_pct"], mill["action"]) == (0, 5, "spray")
    assert list(phenoscout.read_layer(path, "mine")["what"]) == ["gate"]
    assert set(phenoscout.read_layer(path, "counts")["scout"]) == {"Ida"}
    assert len(list(path.parent.glob("*/2026-07-21/*"))) == 2


def test_a_new_exclusion_reaches_the_latest_map_and_an_edited_map_is_kept(path):
    old = path.parent / keep(path)["Mühle"]["map"]
    with closing(sqlite3.connect(old)) as database, database:
        for function in ("ST_IsEmpty", "ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY"):
            database.create_function(function, 1, lambda _: None)
        database.execute("UPDATE prescription SET rate_l_ha = 0 WHERE fid = 3")
    with pytest.warns(errors.SprayMapWarning, match="Mühle has a new map, without the 1 edited cells"):
        summary = phenoscout.keep_farm(path, exclude=layer([box(20, 20, 30, 30)]))
    assert (summary.maps, old.exists()) == (1, True)
    assert summary.fields[0]["spray_ha"] == pytest.approx((60 * 36 - 100) / 1e4, rel=0.01)


def card(folder, day, places=PLACES[::2], first=0, **tags):
    """A third of Mühle's leaves are diseased, and none of Heath's."""
    start = datetime.datetime(2026, 7, day, 9)
    pictures = {0: canopy(lambda row, column: (row + column) % 3 == 0, side=12), 400: canopy(side=12)}
    for west, picture in pictures.items():
        for number, (x, y) in enumerate(places, first + west):
            shoot(
                folder / f"{day}/DJI_{number}.JPG", west + x, y, picture, number=number, start=start, **tags
            )
    return folder


def add(path, folder, **options):
    with mock.patch.object(Judge, "__call__", return_value=Quality(2.5, 2.5, ())):
        return phenoscout.keep_farm(path, photos=folder, sample=50, **STAND_INS | options)


def test_a_card_is_shared_out_by_place_and_day_and_adding_it_twice_changes_nothing(path, tmp_path):
    folder = card(card(tmp_path / "card", 14), 21)
    shoot(folder / "yard.jpg", 130, 20)
    with pytest.warns(errors.SkippedInputWarning, match="1 photos lie outside every field.*yard.jpg"):
        summary = add(path, folder, counts=counts(22, mill=40))
    assert (summary.photos, summary.counts, summary.maps, summary.strays) == (24, 12, 4, ["yard.jpg"])
    photos = phenoscout.read_layer(path, "photos")
    means = photos.groupby(["name", photos["date"].dt.day])["di_pct"].mean().to_dict()
    wanted = {(name, day): pct for name, pct in (("Mühle", 33), ("Heath", 0)) for day in (14, 21)}
    assert means == pytest.approx(wanted, abs=3)
    mill = summary.fields[0]
    assert (mill["date"].day, mill["calibrated"], mill["di_pct"]) == (21, True, pytest.approx(40, abs=4))

    before = rows_of(path), files_under(path.with_name("farm-files"))
    copy = shutil.move(folder, tmp_path / "copy")
    with pytest.warns(errors.SkippedInputWarning, match="yard.jpg"):
        again = add(path, copy, counts=counts(22, mill=40), exclude=layer([DITCH]), exclude_buffer_m=5)
    assert (again.photos, again.counts, again.maps) == (0, 0, 0)
    assert rows_of(path) == before[0]
    assert files_under(path.with_name("farm-files")) == before[1]


def test_a_days_second_card_joins_its_first_and_the_folder_can_move(path, tmp_path):
    add(path, first := card(tmp_path / "first", 21))
    shutil.rmtree(first)
    path = shutil.move(path.parent, tmp_path / "elsewhere") / path.name
    mill = add(path, card(tmp_path / "second", 21, PLACES[1::2], first=50)).fields[0]
    photos = phenoscout.read_layer(path.parent / mill["photos"])
    assert (photos["site"].nunique(), photos["photo_id"].nunique()) == (12, 12)
    assert "rests on 12 photos" in " ".join(phenoscout.read_record(path.parent / mill["map"])["limits"])
    assert phenoscout.deliver_map(path, pdf=tmp_path / "s.pdf", only="Mühle").litres == pytest.approx(
        43.2, rel=0.01
    )


def test_photos_that_dont_count_hide_no_earlier_verdict(path, tmp_path):
    with pytest.warns(errors.SkippedInputWarning, match="oblique"):
        listed = keep(path, photos=card(tmp_path / "card", 9, tilt_deg=40), **STAND_INS)
    mill = listed["Mühle"]
    assert (mill["action"], mill["date"].day, mill["notes"]) == ("spray", 7, "No photo of 2026-07-09 counts.")


def test_a_killed_run_leaves_the_farm_as_it_was_and_the_next_goes_on(path, tmp_path):
    counts(14, mill=20, odd=3, heath=1).to_csv(table := tmp_path / "c.csv")
    before = path.read_bytes()
    script = "import os, sys, phenoscout as p; p.keep_farm(sys.argv[1], counts=sys.argv[2], progress=lambda s: s.done == 2 and os._exit(9))"  # noqa: E501
    assert subprocess.run([sys.executable, "-c", script, path, table]).returncode == 9
    assert path.read_bytes() == before
    assert {own["date"].day for own in keep(path, counts=table).values()} == {14}
    assert {own.name for own in path.parent.iterdir()} == {"farm.gpkg", "farm-files"}


@pytest.mark.parametrize("room_bytes", [50_000, 170_000])
def test_a_full_disk_leaves_the_farm_as_it_was(path, tmp_path, room_bytes):
    counts(14, mill=20).to_csv(table := tmp_path / "c.csv")
    before = files_under(path.parent)
    with room_for(room_bytes), pytest.raises(errors.PhenoscoutError, match="room"):
        keep(path, counts=table)
    assert files_under(path.parent).items() >= before.items()
    assert keep(path)["Mühle"]["date"].day == 7


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sprayed": "Mill:2026-07-08"}, "no field called 'Mill'. It has =<b>, Heath, Mühle"),
        ({"sprayed": "Heath"}, "a field and a day"),
        ({"sprayed": "Heath:2062-07-08"}, "far ahead"),
        ({"counts": counts(14, mill=3).drop(columns="date")}, "line 2: the count has no day"),
        (
            {"counts": counts(14, mill=9).assign(lat=lambda t: t["lat"] + (t.index == 3))},
            "line 5: a count that",
        ),
        ({"counts": counts(14, mill=3).drop(columns=["lon", "lat"])}, "must say where each count is"),
        ({"fields": layer([box(30, 0, 90, 40)], name=["Next"])}, "overlap"),
        ({"fields": layer([box(600, 0, 690, 40)], nr=[1])}, "`id_field`: nr"),
        ({"exclude": layer([DITCH.offset_curve(20)])}, "has no width"),
        ({"exclude": layer([box(9000, 0, 9010, 10)])}, "somewhere else"),
        ({"threshold": "high"}, "`threshold` must be"),
        ({"rate_l_ha": 0}, "`rate_l_ha` must be"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(path, options, words):
    before = files_under(path.parent)
    with pytest.raises(errors.PhenoscoutError, match=words):
        keep(path, **options)
    assert files_under(path.parent) == before


def test_a_farm_is_never_written_over_another_file(path):
    with pytest.raises(errors.LayerError, match="Give the output of `phenoscout farm`"):
        keep(path.parent / keep(path)["Heath"]["map"], fields=fields(), rate_l_ha=200)
    with pytest.raises(errors.SettingError, match="A new farm needs `rate_l_ha`"):
        keep(path.with_name("new.gpkg"), fields=fields())


def test_the_due_fields_go_on_one_stick_with_one_pdf_and_both_products(path, tmp_path, data):
    mix = [
        "--product",
        "One",
        "--dose",
        1,
        "--second-product",
        "Two",
        "--second-dose",
        2,
        "--second-dose-unit",
        "kg",
    ]
    files = ["--terminal", "isoxml", "--to", tmp_path, "--pdf", tmp_path / "week.pdf", "--language", "de"]
    result = run("deliver", path, *files, *mix)
    assert "for Mühle, =<b>" in result.stdout
    schema = etree.XMLSchema(file=str(data / "isoxml/ISO11783_TaskFile_V3-3.xsd"))
    assert schema.validate(etree.parse(tmp_path / "TASKDATA/TASKDATA.XML"))
    amounts = [
        int(own.get("C")) for own in etree.parse(tmp_path / "TASKDATA/TASKDATA.XML").findall("TSK[1]/PAN")
    ]
    tasks, grids = isoxml_from_path(tmp_path / "TASKDATA")
    assert ([task.designator for task in tasks.tasks], len(grids)) == (
        ["2026-07-07 Mühle", "2026-07-07 =<b>"],
        2,
    )
    assert amounts == pytest.approx([216, 432], rel=0.02)  # The task's grid loses a strip at the edge.
    totals, mill, _ = (
        page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(tmp_path / "week.pdf")
    )
    assert "Mühle 5 0,22 43,2 0,216 0,432" in totals
    assert all(words in mill for words in ("Schwelle 5 %: behandeln", "One + Two", "2 kg/ha", "Einfahrt"))
    assert not {"the", "of", "on", "Spray", "is"} & set(mill.split())

    keep(path, sprayed="Mühle:2026-07-08", counts=counts(14, odd=30))
    summary = phenoscout.deliver_map(path, terminal="isoxml", to=tmp_path)
    assert (summary.fields, summary.replaced) == (["=<b>"], ["2026-07-07 =<b>"])
    assert len(isoxml_from_path(tmp_path / "TASKDATA")[1]) == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"second_product": "Two", "second_dose": 2, "second_label_range": "0.5-1"},
            "Of Two.*over the label's 1",
        ),
        ({"second_product": "Two"}, "`second_dose`"),
        ({"only": "Mill"}, "no field called"),
        ({"field_name": "Heath"}, "Choose one with `only`"),
    ],
)
def test_a_delivery_that_cant_be_right_writes_nothing(path, tmp_path, options, words):
    with pytest.raises(errors.SettingError, match=words):
        phenoscout.deliver_map(path, terminal="deere", to=tmp_path / "usb", product="One", dose=1, **options)
    assert not (tmp_path / "usb").exists()


def test_the_rounds_of_a_farm_come_back_as_a_folder(path, tmp_path):
    add(path, card(tmp_path / "card", 21))
    with pytest.raises(errors.SettingError, match="ground counts of Mühle"):
        phenoscout.deliver_map(path, terminal="deere", to=tmp_path, only="Mühle")
    assert "Mühle" in phenoscout.deliver_map(path, round=tmp_path / "phone", language="de").fields
    (sheet,) = (tmp_path / "phone").glob("Muhle*.pdf")
    assert not {"the", "of", "on"} & set(
        pypdfium2.PdfDocument(sheet)[0].get_textpage().get_text_range().split()
    )
    book = openpyxl.load_workbook(sheet.with_suffix(".xlsx"))
    for (cell,) in book.active["C2:C6"]:
        cell.value = 35
    book.save(sheet.with_suffix(".xlsx"))
    summary = phenoscout.keep_farm(path, counts=tmp_path / "phone")
    assert (summary.counts, summary.maps, summary.fields[0]["calibrated"]) == (5, 1, True)


def test_a_crop_is_written_as_it_is_read(tmp_path):
    Crop.read().write(tmp_path / "crop.toml")
    assert Crop.read(tmp_path / "crop.toml") == Crop.read()


def test_a_field_that_is_known_exactly_is_safe_until_a_steady_rise_meets_the_threshold():
    start = datetime.date(2026, 7, 1)
    threshold_pct = 100 * expit(logit(0.01) + 0.1 * 10.5)
    safe = Growth(0.1, 0.1).last_safe_day
    assert safe(start, 1, 1, lambda _: threshold_pct).day == 11
    assert safe(start, 1, 2, lambda _: threshold_pct).day == 5
    assert safe(start, 1, 1, lambda day: threshold_pct if day.day < 9 else 45).day == 29
    assert safe(start, 9, 9, lambda _: threshold_pct).day == 2


def test_few_real_fields_cross_the_threshold_before_their_next_visit(data):
    scores = next_visits.scores()
    for way in ("next_visit", "at the shipped rates"):
        assert scores[way]["crossed before the visit"] <= 0.1 * scores[way]["fields"]
        assert scores[way]["visits"] < 1.3 * scores["every seven days"]["visits"]
