"""The exports, read back by code that isn't ours."""

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from isoxml.converter.np_grid import to_numpy_array
from isoxml.util.isoxml_io import isoxml_from_path
from lxml import etree
from shapely import affinity

import phenoscout
from phenoscout.ground import WGS84, reprojected
from tests import farm
from tests.farm import box, crop

# An L that no flip or turn maps onto itself, in a turned field with a notch, a pond and an island.
SICK = [(0, 3), (0, 2), (0, 1), (0, 0), (1, 1), (1, 0), (2, 1), (2, 0)]


def turned(shape):
    return affinity.rotate(shape, -20, (0, 0))


FIELD = turned(box(0, 0, 60, 40) - box(52, 33, 60, 40) - box(23, 13, 26, 16))
POND = turned(shapely.Point(5, 20).buffer(1.5))
FOCUS = turned(shapely.union_all([box(10 * x, 10 * y, 10 * x + 10, 10 * y + 10) for x, y in SICK]))
FORBIDDEN = POND.buffer(0.999, quad_segs=64) | (box(-40, -50, 110, 70) - FIELD.buffer(0.001))
WANTED = FOCUS - FORBIDDEN


@pytest.fixture(scope="module", params=["EPSG:32632", "EPSG:4326"])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    leaves = [
        (turned(shape), values)
        for x in range(6)
        for y in range(4)
        for shape, values in crop(10 * x, 10 * y, 10, 100 * ((x, y) in SICK))
    ]
    phenoscout.prescribe_spray(
        farm.write_leaves(folder / "l.gpkg", leaves, FIELD, crs=pyproj.CRS(request.param)),
        folder / "s.gpkg",
        field=farm.write_layer(folder / "b& =1+1 -- the long name of a field.gpkg", [FIELD]),
        cell_m=10,
        direction_deg=20,
        rate_l_ha=200,
        min_leaves=10,
        exclude=farm.write_layer(folder / "pond.gpkg", [POND]),
        exclude_buffer_m=1,
        preview=folder / "map.png",
    )
    for terminal, stick in (("isoxml", folder), ("deere", folder / "deere")):
        phenoscout.deliver_map(folder / "s.gpkg", terminal=terminal, to=stick, uncalibrated=True)
    return folder


def test_isoxml_meets_the_schema(folder, data):
    schema = etree.XMLSchema(file=str(data / "isoxml/ISO11783_TaskFile_V3-3.xsd"))
    assert schema.validate(etree.parse(folder / "TASKDATA/TASKDATA.XML")), schema.error_log


def test_isoxml_has_the_right_rate_at_the_right_place(folder):
    task_data, files = isoxml_from_path(folder / "TASKDATA")
    (task,) = task_data.tasks
    (grid,) = task.grids
    values = to_numpy_array(files[grid.filename], grid)
    assert set(np.unique(values)) == {0, 2_000_000}
    rows, columns = np.nonzero(values)
    step_x = float(grid.cell_east_size)
    step_y = float(grid.cell_north_size)
    west = float(grid.minimum_east_position) + columns * step_x
    south = float(grid.minimum_north_position) + rows * step_y
    squares = reprojected(shapely.box(west, south, west + step_x, south + step_y), WGS84, farm.CRS)
    assert not shapely.intersects(FORBIDDEN, squares).any()
    assert shapely.contains(FOCUS.buffer(0.01), shapely.centroid(squares)).all()
    assert shapely.area(squares).sum() > 0.95 * WANTED.area

    zones = {zone.code: zone.process_data_variables[0] for zone in task.treatment_zones}
    for code in (task.out_of_field_treatment_zone_code, task.position_lost_treatment_zone_code):
        assert zones[code].process_data_value == 0
    assert zones[grid.treatment_zone_code].process_data_ddi == b"\x00\x01"
    (boundary,) = task_data.partfields[0].polygons
    shell, hole = ([(float(p.east), float(p.north)) for p in ring.points] for ring in boundary.line_strings)
    assert reprojected(shapely.Polygon(shell, [hole]), WGS84, farm.CRS).hausdorff_distance(FIELD) < 0.002
    assert task.designator == "UNCALIBRATED 2026-07-20 b& =1+1 "


def test_the_shapefile_has_the_right_rate_everywhere_and_no_holes(folder):
    meta, _, shapes, (rates, notes) = pyogrio.raw.read(
        next(folder.glob("deere/Rx/*.shp")), columns=["rate_l_ha", "note"]
    )
    assert (meta["crs"], list(meta["fields"]), set(rates)) == ("EPSG:4326", ["rate_l_ha", "note"], {0, 200})
    shapes = reprojected(shapely.from_wkb(shapes), WGS84, farm.CRS)
    assert not shapely.get_num_interior_rings(shapes).any()
    assert shapely.union_all(shapes[rates > 0]).symmetric_difference(WANTED).area < 0.2
    assert shapely.union_all(shapes[rates > 0]).intersection(FORBIDDEN).area < 1e-3
    assert (FIELD.buffer(40) - WANTED - shapely.union_all(shapes[rates == 0])).area < 0.2
    assert notes[0].startswith("UNCALIBRATED")
