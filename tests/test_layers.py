"""Boundaries and plots in the formats, and with the oddities, that users bring."""

import json
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
import shapely

import phenoscout
from phenoscout import PhenoscoutWarning
from phenoscout.errors import LayerError
from phenoscout.ground import WGS84, reprojected
from phenoscout.vector.reading import read_rows
from tests import farm
from tests.farm import box

FIELD = box(0, 0, 40, 30)
POND = box(10, 10, 20, 15)


def degrees(shape):
    return shapely.get_coordinates(reprojected(shape, farm.CRS, WGS84)).tolist()


def placemark(shape):
    points = f"<coordinates>{' '.join(f'{x},{y},0' for x, y in degrees(shape))}</coordinates>"
    ring = f"<Polygon><outerBoundaryIs><LinearRing>{points}</LinearRing></outerBoundaryIs></Polygon>"
    return f"<Placemark><name>North</name>{ring if shape.area else f'<Point>{points}</Point>'}</Placemark>"


def kml(folder, *folders):
    body = "".join(
        f"<Folder><name>{n}</name>{''.join(map(placemark, f))}</Folder>" for n, f in enumerate(folders)
    )
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    (path := folder / "doc.kml").write_text(text)
    return path


def zipped(path, name, *files, inner=""):
    with ZipFile(path := path / name, "w") as archive:
        for file in files:
            archive.write(file, f"{inner}{file.name}")
            archive.writestr(f"__MACOSX/{inner}._{file.name}", "resource fork")
    return path


def polygon(kind, *rings):
    lines = [
        f'<LSG A="{2 if n else 1}">'
        + "".join(f'<PNT A="2" C="{y}" D="{x}"/>' for x, y in degrees(r))
        + "</LSG>"
        for n, r in enumerate(rings)
    ]
    return f'<PLN A="{kind}">{"".join(lines)}</PLN>'


def task_data(folder, *fields, external=False):
    (folder := folder / "TASKDATA").mkdir()
    body = "".join(f'<PFD A="PFD{n}" C="Field {n}">{field}</PFD>' for n, field in enumerate(fields, 1))
    if external:
        (folder / "PFD00001.xml").write_text(f"<XFC>{body}</XFC>")
        body = '<XFR A="PFD00001" B="1"/>'
    (path := folder / "TASKDATA.XML").write_text(f"<ISO11783_TaskData>{body}</ISO11783_TaskData>")
    return path


def shapefile(folder, **columns):
    return farm.write_layer(folder / "b.shp", [FIELD], **columns)


def geojson(folder, *features):
    rows = [{"type": "Feature", "geometry": shape, "properties": values} for shape, values in features]
    (path := folder / "p.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": rows}))
    return path


def ring(shape, closed=True):
    return {"type": "Polygon", "coordinates": [degrees(shape)[: None if closed else -1]]}


def nested(shape):
    return {"type": "GeometryCollection", "geometries": [shape]}


def field_m2(folder, field, **options):
    phenoscout.lay_out_grid(folder / "g.gpkg", field=field, cell_m=10, direction_deg=0, **options)
    return sum(farm.column(folder / "g.gpkg", "plots", "area_m2"))


FORMATS = {
    "KML": lambda f: kml(f, [FIELD]),
    "KML with a folder of pins": lambda f: kml(f, [FIELD.centroid], [FIELD]),
    "KMZ": lambda f: zipped(f, "f.kmz", kml(f, [FIELD])),
    "ISOXML": lambda f: task_data(f, polygon(1, FIELD) + polygon(10, POND)),
    "ISOXML in several files": lambda f: task_data(f, polygon(1, FIELD), external=True),
    "ISOXML folder": lambda f: task_data(f, polygon(1, FIELD)).parent,
    "ISOXML zip": lambda f: zipped(f, "t.zip", task_data(f, polygon(1, FIELD)), inner="TASKDATA/"),
    "zipped folder": lambda f: zipped(f, "f.ZIP", *shapefile(f).parent.glob("b.*"), inner="Farm/North/"),
    "open ring": lambda f: geojson(f, (ring(FIELD, closed=False), {})),
    "nested collections": lambda f: geojson(f, (nested(nested(nested(ring(FIELD)))), {})),
    "drawn twice": lambda f: farm.write_layer(f / "f.gpkg", [FIELD, FIELD.buffer(-0.01)]),
}


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_a_boundary_is_read_in_any_form(tmp_path, save):
    assert field_m2(tmp_path, save(tmp_path)) == pytest.approx(1200, rel=1e-3)


@pytest.mark.parametrize(
    ("save", "area_m2"),
    [
        (lambda f: farm.write_layer(f / "f.gpkg", [POND, FIELD]), 1150),
        (lambda f: farm.write_layer(f / "f.gpkg", [shapely.MultiPolygon([FIELD, POND])]), 1150),
        (lambda f: farm.write_layer(f / "f.gpkg", [FIELD, FIELD, POND, POND]), 1150),
        (lambda f: farm.write_layer(f / "f.gpkg", [FIELD, box(-0.01, 0, 10, 5)]), 1150),
        (lambda f: farm.write_layer(f / "f.gpkg", [FIELD, POND, box(12, 12, 14, 14)]), 1154),
        (lambda f: kml(f, [FIELD, POND]), 1150),
        (lambda f: task_data(f, polygon(1, FIELD) + polygon(1, POND)), 1150),
        (lambda f: task_data(f, polygon(1, FIELD) + polygon(3, box(-10, 0, 10, 5))), 1150),
    ],
)
def test_a_polygon_inside_the_field_is_an_obstacle(tmp_path, save, area_m2):
    with pytest.warns(PhenoscoutWarning, match="obstacles"):
        assert field_m2(tmp_path, save(tmp_path)) == pytest.approx(area_m2, rel=1e-3)


def test_a_hole_that_is_drawn_as_one_needs_no_warning(tmp_path):
    assert field_m2(tmp_path, task_data(tmp_path, polygon(1, FIELD, POND))) == pytest.approx(1150, rel=1e-3)


def test_a_pin_on_the_field_is_not_passed_over_in_silence(tmp_path):
    with pytest.warns(PhenoscoutWarning, match="points and lines"):
        assert field_m2(tmp_path, kml(tmp_path, [FIELD, FIELD.centroid])) >= 1199


def without(path, suffix):
    path.with_suffix(suffix).unlink()
    return path


@pytest.mark.parametrize(
    ("save", "words"),
    [
        (lambda f: without(shapefile(f), ".shx"), "lacks b.shx"),
        (lambda f: zipped(f, "f.zip", shapefile(f)), "lacks b.shx"),
        (lambda f: shutil.copy(shapefile(f), f / "f.zip"), "damaged"),
        (lambda f: farm.write_layer(f / "f.gpkg", [FIELD, FIELD.buffer(-2)]), "obstacles or parts"),
        (lambda f: task_data(f, polygon(1, FIELD), polygon(1, POND)), "Field 1, Field 2.*`field_layer`"),
        (lambda f: task_data(f, polygon(1, FIELD.centroid)), "too few points"),
        (lambda f: task_data(f, "<PLN"), "damaged task data"),
        (lambda f: geojson(f, (ring(FIELD), {}), (ring(POND.centroid), {})), "no shape.*: 1"),
        (lambda f: geojson(f, ({"type": "Polygon", "coordinates": [[[9, np.nan]] * 4]}, {})), "p.geojson"),
    ],
)
def test_a_boundary_that_cannot_be_read_is_refused_with_the_cause(tmp_path, save, words):
    with pytest.raises(LayerError, match=words):
        field_m2(tmp_path, save(tmp_path))


def test_one_field_of_task_data_is_chosen_by_name(tmp_path):
    fields = task_data(tmp_path, polygon(1, FIELD), polygon(1, POND))
    assert field_m2(tmp_path, fields, field_layer="Field 2") == pytest.approx(50, rel=1e-3)


def plot_rows(folder, plots):
    leaves = farm.write_leaves(folder / "l.gpkg", farm.crop(0, 0, 30, 5), box(0, 0, 99, 99))
    options = {"plots": plots, "id_field": "plot", "min_leaves": 1, "table": folder / "t.xlsx"}
    phenoscout.summarise_plots(leaves, folder / "o.gpkg", **options)
    return [values for _, values in read_rows(folder / "o.gpkg", "plots")]


def test_columns_of_any_type_are_kept(tmp_path):
    first = {"entry": 101, "rows": [1, 2], "at": "12:30:00", "tag": {"a": 1}, "code": 123456789012345678}
    first |= {"sown": "2026-04-02", "check": True, "on": [True, False], "": 4}
    plots = geojson(tmp_path, (ring(FIELD), {"plot": 1} | first), (ring(POND), {"plot": 2, "entry": "check"}))
    one, other = plot_rows(tmp_path, plots)
    assert [one["entry"], other["entry"], one["at"], one["unnamed"]] == ["101", "check", "12:30:00", 4]
    assert [json.loads(one[name]) for name in ("rows", "tag", "on")] == [[1, 2], {"a": 1}, [True, False]]
    assert (one["code"], one["sown"], one["check"]) == (123456789012345678, "2026-04-02", True)
    assert {other[name] for name in ("rows", "at", "code", "sown", "check")} == {None}


def named_shapefile(folder, encoding, stated):
    path = shapefile(folder, plot=[1], variety=["@" * 6])
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    table[29] = 0
    path.with_suffix(".dbf").write_bytes(table.replace(b"@" * 6, "Rübe".encode(encoding).ljust(6)))
    path.with_suffix(".cpg").unlink(missing_ok=True)
    if stated:
        path.with_suffix(".cpg").write_text(stated)
    return path


@pytest.mark.parametrize(("encoding", "stated"), [("utf-8", ""), ("cp1252", "1252")])
def test_a_shapefiles_names_are_right(tmp_path, encoding, stated):
    assert plot_rows(tmp_path, named_shapefile(tmp_path, encoding, stated))[0]["variety"] == "Rübe"


def test_an_unknown_encoding_is_asked_for_only_where_the_text_is_needed(tmp_path):
    path = named_shapefile(tmp_path, "cp1252", "")
    assert field_m2(tmp_path, path) == pytest.approx(1200, rel=1e-3)
    with pytest.raises(LayerError, match=r"\.cpg"):
        plot_rows(tmp_path, path)
