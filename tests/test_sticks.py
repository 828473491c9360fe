"""A stick holds one current map of each field, and never loses another's."""

import numpy as np
import pytest
import shapely
from isoxml.util.isoxml_io import isoxml_from_path
from lxml import etree

import phenoscout
from phenoscout import errors
from tests import farm
from tests.farm import box, crop

TERMINALS = {"isoxml": {}, "trimble": {}, "agras": {"water_l_ha": 20}}
FOREIGN = """<ISO11783_TaskData VersionMajor="3" VersionMinor="3" ManagementSoftwareManufacturer="Other"
ManagementSoftwareVersion="1" DataTransferOrigin="2">
<PFD A="PFD1" C="North" D="400"/><XFR A="PDT00001" B="1"/>
<TSK A="TSK1" B="Lime" E="PFD1" G="1"/></ISO11783_TaskData>"""


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """North has two parts, and was flown twice. Its label allows 150 to 300 l/ha."""
    folder = tmp_path_factory.mktemp("maps")
    made = {}
    for key, name, west, day in (
        ("old", "North", 0, 20),
        ("new", "North", 0, 27),
        ("south", "South", 500, 20),
    ):
        field = shapely.MultiPolygon([box(west, 0, west + 10, 10), box(west + 20, 0, west + 30, 10)])
        leaves = crop(west, 0, 10, 60) + crop(west + 20, 0, 10, 60)
        made[key] = phenoscout.prescribe_spray(
            farm.write_leaves(folder / f"{key}-leaves.gpkg", leaves, field, date=f"2026-07-{day}"),
            folder / f"{key}.gpkg",
            field=farm.write_layer(folder / f"{key}-field.gpkg", [field]),
            field_name=name,
            cell_m=10,
            rate_l_ha=200,
            label_range="150-300",
        ).output
    return made


@pytest.fixture
def deliver(maps, tmp_path):
    def to_stick(key, terminal="isoxml", **options):
        defaults = {"dose": 1, "label_range": "0.5-1"} | TERMINALS.get(terminal, {})
        return phenoscout.deliver_map(
            maps[key], terminal=terminal, to=tmp_path, uncalibrated=True, **defaults | options
        )

    return to_stick


def held(stick):
    """The field and day of each map, after a check that no part of another is left."""
    if (stick / "TASKDATA").exists():
        data, grids = isoxml_from_path(stick / "TASKDATA")
        assert (
            len(list(stick.glob("TASKDATA/*.bin"))) == len(grids) == len(data.tasks) == len(data.partfields)
        )
        return {(task.designator[24:], task.designator[21:23]) for task in data.tasks}
    return {(path.stem[6:11], path.stem[-2:]) for path in stick.glob("*/**/*.*")}


@pytest.mark.parametrize("terminal", TERMINALS)
def test_a_newer_map_replaces_its_fields_and_no_other(deliver, tmp_path, terminal):
    deliver("old", terminal)
    deliver("south", terminal)
    assert len(deliver("new", terminal).replaced) == 1
    assert held(tmp_path) == {("North", "27"), ("South", "20")}
    with pytest.raises(errors.OutputError, match=r"exists.*overwrite"):
        deliver("old", terminal)
    with pytest.raises(errors.OutputError, match="another field that is called South"):
        deliver("old", terminal, field_name="South", overwrite=True)
    deliver("old", terminal, overwrite=True)
    assert held(tmp_path) == {("North", "20"), ("South", "20")}


def test_a_map_replaces_one_that_went_by_the_maps_own_name(deliver, tmp_path):
    deliver("old")
    deliver("new", field_name="By the wood")
    assert held(tmp_path) == {("By the w", "27")}


def test_other_programs_tasks_and_a_started_one_stay(deliver, tmp_path, data):
    (main := tmp_path / "TASKDATA/TASKDATA.XML").parent.mkdir()
    main.write_text(FOREIGN)
    main.with_name("PDT00001.XML").write_text('<XFC><PDT A="PDT1" B="Lime"/></XFC>')
    deliver("old")
    main.write_text(main.read_text().replace('G="1" H="1"', 'G="3" H="1"'))
    with pytest.warns(errors.SprayMapWarning, match="keeps the task 'UNCALIBRATED 2026-07-20 North'"):
        deliver("new", grid_type=1)
    root = etree.parse(main)
    assert (root.xpath("//TSK/@A"), root.xpath("//PDT/@A")) == (["TSK1", "TSK2", "TSK3"], ["PDT2"])
    schema = etree.XMLSchema(file=str(data / "isoxml/ISO11783_TaskFile_V3-3.xsd"))
    assert schema.validate(root), schema.error_log


def test_damaged_task_data_is_never_replaced(deliver, tmp_path):
    (main := tmp_path / "TASKDATA/TASKDATA.XML").parent.mkdir()
    main.write_text(FOREIGN[:200])
    with pytest.raises(errors.LayerError, match="damaged task data"):
        deliver("old", overwrite=True)
    assert main.read_text() == FOREIGN[:200]


def test_both_types_of_grid_have_the_same_rates_and_two_parts_are_one_polygon(deliver, tmp_path):
    grid = tmp_path / "TASKDATA/GRD00001.bin"
    deliver("old")
    rates = np.fromfile(grid, "<i4")
    deliver("old", grid_type=1, overwrite=True)
    root = etree.parse(tmp_path / "TASKDATA/TASKDATA.XML")
    of_zones = np.array([0, *map(int, root.xpath("//TZN/PDV/@B"))])
    assert (root.xpath("//GRD/@I"), set(rates)) == (["1"], {0, 2_000_000})
    assert (of_zones[np.fromfile(grid, np.uint8)] == rates).all()
    assert (len(root.xpath("//PLN")), root.xpath("//PLN/LSG/@A")) == (1, ["1", "1"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"water_l_ha": 2000}, "2000 l/ha is over the label's 300"),
        ({"water_l_ha": 20, "dose": 1}, "20 l/ha is under the label's 150"),
        ({"water_l_ha": 1, "dose": 2, "label_range": "2"}, "more product than the 1 l/ha"),
    ],
)
def test_the_rates_that_leave_are_held_against_the_label(maps, tmp_path, options, words):
    with pytest.raises(errors.PhenoscoutError, match=words):
        phenoscout.deliver_map(maps["old"], pdf=tmp_path / "s.pdf", **options)
    allowed = phenoscout.deliver_map(maps["old"], pdf=tmp_path / "s.pdf", water_l_ha=20, label_range="10-30")
    assert list(allowed.rates_ha) == [20]
