"""What `deliver` writes, read back by code that isn't ours."""

import json
import shutil
import warnings
from pathlib import Path

import geopandas
import numpy as np
import PIL.Image
import pyogrio
import pypdfium2
import pyproj
import pytest
import shapely
from isoxml.converter.np_grid import to_numpy_array
from isoxml.util.isoxml_io import isoxml_from_path
from lxml import etree

import phenoscout
from phenoscout import errors
from phenoscout.ground import WGS84, reprojected
from tests import farm, garden
from tests.farm import box, crop
from tests.test_cli import run
from tests.test_sprayer_files import FIELD, FOCUS, FORBIDDEN, POND, SICK, turned

# The cell at (0, 3) is in the higher class. An edit sprays the cell at (4, 0), and spares that at (2, 1).
HIGH = turned(box(0, 30, 10, 40))
ADDED = turned(box(40, 0, 50, 10))
SPARED = turned(box(20, 10, 30, 20))
WANTED = {250: HIGH, 220: ADDED, 200: FOCUS - HIGH - SPARED - FORBIDDEN}
NAMES = {
    "customer": "=1+1",
    "farm": "<b>& $x$",
    "field_name": "Müller 水田",
    "operator": "水" * 40,
    "product": 'A "B" -- C',
}
SHAPEFILES = {
    "deere": ["Rx"],
    "trimble": ["AgData/Prescriptions", "AgGPS/Prescriptions"],
    "mueller": ["SHP"],
}


def edit(path, change):
    """Change the layer in place, as a GIS does. `change` takes its frame, and may return another."""
    record = {"PHENOSCOUT": json.dumps(phenoscout.read_record(path))}
    cells = geopandas.read_file(path, layer="prescription")
    changed = change(cells)
    pyogrio.write_dataframe(
        cells if changed is None else changed, path, "prescription", layer_metadata=record
    )
    return path


def at(cells, shape):
    point = reprojected(shape.centroid, farm.CRS, pyproj.CRS(cells.crs))
    return cells.index[cells.distance(point) == 0][0]


def set_at(shape, **values):
    def change(cells):
        for name, value in values.items():
            cells.loc[at(cells, shape), name] = value

    return change


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planned")
    leaves = [
        (turned(shape), values)
        for x in range(6)
        for y in range(4)
        for shape, values in crop(
            10 * x, 10 * y, 10, ((x, y) in SICK) * (90 if y == 3 else 18), 100 - 99 * ((x, y) == (5, 3))
        )
    ]
    return phenoscout.prescribe_spray(
        farm.write_leaves(folder / "l.gpkg", leaves, FIELD, crs=pyproj.CRS(32632)),
        folder / "s.gpkg",
        field=farm.write_layer(folder / "North.gpkg", [FIELD]),
        cell_m=10,
        direction_deg=20,
        rate_l_ha=200,
        threshold=15,
        rates="45:250",
        dose=0.8,
        label_range="0.8-1",
        unknown="skip",
        exclude=farm.write_layer(folder / "pond.gpkg", [POND]),
        exclude_buffer_m=1,
    ).output


@pytest.fixture
def spray_map(planned, tmp_path):
    return shutil.copy(planned, tmp_path / "s.gpkg")


@pytest.fixture(scope="module")
def stick(planned, tmp_path_factory):
    """Every terminal's files for the edited map, in which the pond, too, was given a rate."""
    folder = tmp_path_factory.mktemp("stick")
    path = shutil.copy(planned, folder / "s.gpkg")
    edit(path, set_at(ADDED, rate_l_ha=220))
    edit(path, set_at(turned(box(27, 17, 29, 19)), rate_l_ha=0))
    edit(path, lambda cells: cells.assign(rate_l_ha=cells.rate_l_ha.where(cells.decision != "excluded", 200)))
    for terminal in ("isoxml", *SHAPEFILES, "agras"):
        options = {"water_l_ha": 20} if terminal == "agras" else {}
        if terminal in ("isoxml", "agras"):
            options["pdf"] = folder / f"{terminal}.pdf"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            phenoscout.deliver_map(
                path,
                terminal=terminal,
                to=folder / terminal,
                uncalibrated=True,
                adviser="Ödön",
                **NAMES,
                **options,
            )
        assert any("The exclusion wins" in str(warning.message) for warning in caught)
    return folder


def assert_grid_is_right(rates, west, south, step_x, step_y, factor=1):
    """The first row of `rates` is the southernmost."""
    assert set(np.unique(rates).round(3)) == {0, *(factor * rate for rate in WANTED)}
    for rate, wanted in WANTED.items():
        rows, columns = np.nonzero(np.isclose(rates, factor * rate))
        x = west + columns * step_x
        y = south + rows * step_y
        squares = reprojected(shapely.box(x, y, x + step_x, y + step_y), WGS84, farm.CRS)
        assert not shapely.intersects(FORBIDDEN, squares).any()
        assert shapely.contains(wanted.buffer(0.02), shapely.centroid(squares)).all()
        assert shapely.area(squares).sum() > 0.92 * wanted.area


def text_of(path):
    (page,) = pypdfium2.PdfDocument(path)
    return " ".join(page.get_textpage().get_text_bounded().split())


def test_isoxml_has_the_edited_rates_and_the_names(stick):
    data, files = isoxml_from_path(stick / "isoxml/TASKDATA")
    (task,) = data.tasks
    (grid,) = task.grids
    corner = (
        grid.minimum_east_position,
        grid.minimum_north_position,
        grid.cell_east_size,
        grid.cell_north_size,
    )
    assert_grid_is_right(to_numpy_array(files[grid.filename], grid) / 1e4, *map(float, corner))
    root = etree.parse(stick / "isoxml/TASKDATA/TASKDATA.XML")

    def named(link, attribute="B"):
        return root.xpath(f"string(/*/*[@A = //TSK/{link}]/@{attribute})")

    assert [named("@C"), named("@D"), named("@E", "C")] == ["=1+1", "<b>& $x$", "Müller 水田"]
    assert [named("@F"), named("PAN/@A"), named("TZN/PDV/@C")] == ["水" * 32, 'A "B" -- C', 'Mix: A "B" -- C']
    assert root.xpath("//CAN/@C") == ["0.8 l/ha in 200 l/ha"]
    millilitres = sum(1000 * 0.8 * rate / 200 * zone.area / 1e4 for rate, zone in WANTED.items())
    assert int(root.xpath("string(//PAN/@C)")) == pytest.approx(millilitres, rel=0.05)


def test_isoxml_with_names_meets_the_schema(stick, data):
    schema = etree.XMLSchema(file=str(data / "isoxml/ISO11783_TaskFile_V3-3.xsd"))
    assert schema.validate(etree.parse(stick / "isoxml/TASKDATA/TASKDATA.XML")), schema.error_log


@pytest.mark.parametrize(
    ("terminal", "folder"), [(t, f) for t, folders in SHAPEFILES.items() for f in folders]
)
def test_each_shapefile_has_the_edited_rates_and_the_names(stick, terminal, folder):
    (path,) = (stick / terminal / folder).glob("*.shp")
    zones = geopandas.read_file(path)
    assert (zones.crs, path.name.isascii(), path.name[:12]) == (WGS84, True, "UNCAL_Muller")
    zones = zones.to_crs(farm.CRS)
    assert set(zones.rate_l_ha) == {0, *WANTED}
    assert not shapely.get_num_interior_rings(zones.geometry.values).any()
    for rate, wanted in WANTED.items():
        assert zones[zones.rate_l_ha == rate].union_all().symmetric_difference(wanted).area < 0.2
    assert zones[zones.rate_l_ha > 0].union_all().intersection(FORBIDDEN).area < 1e-3
    assert (POND.buffer(1) - zones[zones.rate_l_ha == 0].union_all()).area < 1e-3
    first = zones.iloc[0]
    assert [first.customer, first.farm, first.field, first.operator] == [
        "=1+1",
        "<b>& $x$",
        "Müller 水田",
        "水" * 32,
    ]


def test_the_drone_gets_its_own_volume_by_the_world_file_and_the_true_boundary(stick):
    (path,) = (stick / "agras/DJI/Rx").glob("*.tif")
    step_x, _, _, step_y, x, y = map(float, path.with_suffix(".tfw").read_text().split())
    with PIL.Image.open(path) as picture:
        rates = np.array(picture)
        assert picture.tag_v2[33922][3:5] == pytest.approx((x - step_x / 2, y - step_y / 2), abs=1e-10)
    south = y + (len(rates) - 0.5) * step_y
    assert_grid_is_right(rates[::-1], x - step_x / 2, south, step_x, -step_y, factor=0.1)
    boundary = geopandas.read_file(stick / "agras/DJI/Shapefile" / f"{path.stem}.shp").to_crs(farm.CRS)
    assert boundary.union_all().hausdorff_distance(FIELD) < 0.002
    assert (boundary["name"][0], boundary.dose[0]) == ("Müller 水田", "0.8 l/ha in 20 l/ha")
    assert "needs a permit" in text_of(stick / "agras.pdf")


def test_the_record_lists_the_edits_and_the_product_is_the_same_for_a_drone(stick):
    boom, drone = (
        json.loads(next((stick / name).glob("*.json")).read_bytes()) for name in ("deere", "agras")
    )
    edits = sorted((e["planned_l_ha"], e["rate_l_ha"], round(e["area_m2"])) for e in boom["edits"])
    assert edits == [(0, 220, 100), (200, 0, 91)]
    litres = sum(rate * zone.area / 1e4 for rate, zone in WANTED.items())
    assert (boom["litres"], drone["litres"]) == pytest.approx((litres, litres / 10), rel=1e-3)
    assert [boom["product_amount"], drone["product_amount"]] == pytest.approx(
        [litres * 0.8 / 200] * 2, rel=1e-3
    )


@pytest.mark.filterwarnings("ignore:.*The exclusion wins")
def test_the_sheet_is_one_page_that_says_it_all(stick):
    text = text_of(stick / "isoxml.pdf")
    for words in (
        "UNCALIBRATED", "=1+1", "<b>& $x$", "Müller", "Ödön", "15 % incidence, for 2026-07-20", "Flown on "
        "2026-07-20",
        "0.8 l/ha in 200 l/ha", "16.3 litres", "44 m² of it NOT sprayed: a cell has too few leaves", "100 m² "
        "from 0 to 220 l/ha",
        "Spray 250 l/ha: 100 m²", "10 m", "Not validated.",
    ):  # fmt: skip
        assert words in text
    assert str(phenoscout.deliver_map(stick / "s.gpkg", round=stick / "round").verdict) in text
    assert pypdfium2.PdfDocument(stick / "isoxml.pdf").get_metadata_value("Title") == "Spray map: Müller 水田"


def test_the_sheet_shows_the_zones_on_the_picture_with_north_up(spray_map, tmp_path):
    """The picture is red in the north and blue in the south, and is in another CRS."""
    picture = np.zeros((3, 200, 200), np.uint8) + 20
    picture[0, :100] = picture[2, 100:] = 250
    ortho = garden.write(
        tmp_path / "o.tif", picture, crs=farm.CRS.to_wkt(), transform=garden.Affine(1, 0, -60, 0, -1, 110)
    )
    phenoscout.deliver_map(spray_map, pdf=tmp_path / "s.pdf", ortho=ortho)
    page = (
        pypdfium2.PdfDocument(tmp_path / "s.pdf")[0]
        .render(rev_byteorder=True)
        .to_numpy()[200:650, :, :3]
        .astype(int)
    )

    def middle_of(colour, within):
        return np.argwhere(np.abs(page - colour).max(axis=-1) < within).mean(axis=0)

    red, blue, high = middle_of((204, 16, 16), 8), middle_of((16, 16, 204), 8), middle_of((141, 19, 11), 12)
    pond = middle_of((0, 114, 178), 3)
    assert red[0] < blue[0]
    wanted = np.subtract(HIGH.centroid.coords[0], POND.centroid.coords[0])
    drawn = (high - pond)[::-1] * (1, -1)
    assert drawn / np.hypot(*drawn) == pytest.approx(wanted / np.hypot(*wanted), abs=0.06)


def draw(shape, rate):
    def change(cells):
        drawn = geopandas.GeoDataFrame({"rate_l_ha": [rate]}, geometry=[shape], crs=farm.CRS).to_crs(
            cells.crs
        )
        return geopandas.pd.concat([cells, drawn])

    return change


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (set_at(ADDED, rate_l_ha=-200), "negative: cell 23"),
        (set_at(ADDED, rate_l_ha=np.nan), "empty: cell 23"),
        (set_at(ADDED, rate_l_ha=20_000), "not between 1 and 5,000: cell 23"),
        (set_at(ADDED, rate_l_ha=100), "dose of 0.4, which is under the label's 0.8.*resistance: cell 23"),
        (set_at(ADDED, rate_l_ha=300), "over the label's 1: cell 23"),
        (set_at(ADDED, decision="spray"), "decision was changed, but not the rate: cell 23"),
        (set_at(HIGH, decision="skip"), "decision was changed, but not the rate: cell 1"),
        (set_at(ADDED, geometry=None), "no shape: cell 23"),
        (draw(turned(box(42, 2, 44, 4)), 200), r"zones overlap: cell 23, feature \d+"),
        (draw(turned(box(70, 2, 74, 4)), 200), r"outside the field would be sprayed: feature \d+"),
        (lambda cells: cells.drop(columns="rate_l_ha"), "lost its fields rate_l_ha"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused_by_name(spray_map, tmp_path, change, words):
    edit(spray_map, change)
    with pytest.raises(errors.LayerError, match=words):
        phenoscout.deliver_map(
            spray_map, terminal="trimble", to=tmp_path / "usb", pdf=tmp_path / "s.pdf", uncalibrated=True
        )
    assert list(tmp_path.iterdir()) == [spray_map]


def test_deleted_and_redrawn_cells_are_recorded_and_the_exclusion_outlives_its_row(spray_map, tmp_path):
    """The two cells with the pond are drawn anew as one, and another is deleted."""
    both = turned(box(0, 10, 10, 30))
    edit(spray_map, lambda cells: cells[~cells.cell_id.isin([1, 7, 13])])
    edit(spray_map, draw(both, 200))
    with pytest.warns(errors.SprayMapWarning) as caught:
        summary = phenoscout.deliver_map(spray_map, terminal="deere", to=tmp_path, uncalibrated=True)
    assert ["The exclusion wins" in str(caught[0].message), "100.0 m²" in str(caught[1].message)] == [
        True
    ] * 2
    assert [(e.change, round(e.area_m2)) for e in summary.edits] == [("drawn", 180), ("deleted", 100)]
    zones = geopandas.read_file(summary.files[0]).to_crs(farm.CRS)
    assert zones[zones.rate_l_ha > 0].union_all().symmetric_difference(FOCUS - HIGH - FORBIDDEN).area < 0.2


def test_a_frame_that_a_script_edited_is_delivered(spray_map, tmp_path):
    cells = phenoscout.read_layer(spray_map)
    cells["rate_l_ha"] = np.where(cells.decision == "excluded", 0, 200)
    summary = phenoscout.deliver_map(cells, pdf=tmp_path / "s.pdf")
    assert 1e4 * summary.sprayed_ha == pytest.approx((FIELD - POND.buffer(1)).area, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Say what to deliver"),
        (["--terminal", "deere"], "--to"),
        (["--terminal", "deere", "--to", "usb"], "--uncalibrated"),
        (["--terminal", "agras", "--to", "usb", "--uncalibrated"], "--water"),
        (["--pdf", "s.png"], "must end in .pdf"),
        (["--pdf", "s.pdf", "--dose", "0.5"], "under the label's 0.8"),
        (["--pdf", "s.pdf", "--dose", "-1"], "--dose must be"),
        (["--pdf", "s.pdf", "--label-range", "much"], "--label-range must be"),
        (["--pdf", "s.pdf", "--farm", "x" * 101], "limit is 100"),
        (["--pdf", "new/s.pdf", "--ortho", "absent.tif"], "no file absent.tif"),
    ],
)
def test_a_mistake_writes_nothing(spray_map, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    result = run("deliver", spray_map, *arguments)
    assert (result.exit_code, words in result.stderr, list(tmp_path.iterdir())) == (1, True, [spray_map])


def test_fields_with_names_in_other_scripts_get_files_of_their_own(spray_map, tmp_path):
    options = {"terminal": "deere", "to": tmp_path / "Rx", "uncalibrated": True}
    for name in ("水田", "畑", "../x"):
        phenoscout.deliver_map(spray_map, field_name=name, **options)
    assert len(list((tmp_path / "Rx").glob("*.shp"))) == 3
    with pytest.raises(errors.OutputError, match="exists"):
        phenoscout.deliver_map(spray_map, field_name="畑", **options)


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_map_of_an_earlier_release_is_delivered_with_its_edits(tmp_path, release):
    """Each was calibrated by that release, and sprays the eastern five of twelve cells of 100 m²."""
    folder = shutil.copytree(Path(__file__).with_name("format_1") / f"spray-{release}", tmp_path / "stored")
    edit(folder / "spray.gpkg", set_at(box(0, 0, 10, 10), rate_l_ha=200))
    summary = phenoscout.deliver_map(
        folder / "spray.gpkg", terminal="deere", to=tmp_path, pdf=tmp_path / "s.pdf", round=tmp_path
    )
    assert [(e.cell_id, e.rate_l_ha) for e in summary.edits] == [(1, 200)]
    assert (1e4 * summary.sprayed_ha, summary.verdict) == (pytest.approx(600, rel=1e-3), None)
    assert "12 cells counted" in text_of(tmp_path / "s.pdf")
    with pytest.warns(errors.SprayMapWarning, match="1 edited cells"):
        again = phenoscout.prescribe_spray(folder / "spray.gpkg", tmp_path / "again.gpkg")
    assert (again.threshold_pct, again.calibration.counts) == (15, 12)
    assert phenoscout.read_record(again.output)["settings"]["upper_end"]
