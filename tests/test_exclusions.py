"""Excluded ground is never sprayed, and a map is of one field. The whole crop here is diseased."""

import pytest
import shapely

import phenoscout
from phenoscout import errors
from tests import farm
from tests.farm import box, crop

FIELD = box(0, 0, 60, 40)
POND = box(10, 10, 20, 20)
OTHER_POND = box(40, 20, 50, 30)
CORNERS = [(10, 10), (30, 10), (30, 30), (10, 30)]


@pytest.fixture(scope="module")
def leaves(tmp_path_factory):
    sick = [leaf for x in range(0, 60, 20) for y in (0, 20) for leaf in crop(x, y, 20, 60)]
    return farm.write_leaves(tmp_path_factory.mktemp("sick") / "l.gpkg", sick, FIELD)


@pytest.fixture
def layer(tmp_path):
    def write(name, /, *shapes, **columns):
        (path := tmp_path / f"{name}.gpkg").unlink(missing_ok=True)
        return farm.write_layer(path, list(shapes), **columns)

    return write


@pytest.fixture
def first(leaves, layer, tmp_path):
    def make(**options):
        defaults = {"field": layer("field", FIELD), "cell_m": 20, "rate_l_ha": 200, "overwrite": True}
        return phenoscout.prescribe_spray(leaves, tmp_path / "s.gpkg", **defaults | options)

    return make


def spared_m2(summary):
    return round(FIELD.area - 1e4 * summary.sprayed_ha)


def test_a_pond_that_was_added_to_the_file_is_excluded_and_none_is_dropped_unasked(first, layer, tmp_path):
    old = first(exclude=layer("ponds", POND)).output
    layer("ponds", OTHER_POND)
    with pytest.raises(errors.LayerError, match=r"100 m² more are excluded by .*ponds.gpkg"):
        phenoscout.deliver_map(old, terminal="deere", to=tmp_path / "usb", uncalibrated=True)
    new = phenoscout.prescribe_spray(old, tmp_path / "new.gpkg")
    assert spared_m2(new) == 200
    assert phenoscout.deliver_map(new.output, pdf=tmp_path / "s.pdf").sprayed_ha == pytest.approx(0.22)
    assert spared_m2(phenoscout.prescribe_spray(old, tmp_path / "none.gpkg", drop_exclusions=True)) == 0
    (tmp_path / "ponds.gpkg").write_text("Half a download")
    with pytest.raises(errors.LayerError, match="can't be read again"):
        phenoscout.prescribe_spray(old, tmp_path / "third.gpkg")


def test_exclusions_outlast_another_field_another_exclusion_and_their_own_file(first, layer, tmp_path):
    old = first(field=layer("west", box(0, 0, 20, 40)), exclude=layer("ponds", POND, OTHER_POND)).output
    (tmp_path / "ponds.gpkg").unlink()
    options = {"field": layer("whole", FIELD), "exclude": layer("pylon", box(0, 0, 5, 5))}
    second = phenoscout.prescribe_spray(old, tmp_path / "new.gpkg", **options)
    assert (spared_m2(second), second.taken_over["exclude"]) == (225, old)
    assert spared_m2(first(**options)) == 225
    assert spared_m2(first(**options, drop_exclusions=True)) == 25


@pytest.mark.parametrize(
    "lines",
    [
        [[*CORNERS, (10, 10)]],
        [[*CORNERS, (10, 11)]],
        [[*CORNERS, (10, 18)]],
        [[*CORNERS, (10, 9.5)]],
        [CORNERS[:3], [*CORNERS[2:], (10, 10)]],
        [CORNERS[:3], [(29.5, 30), (10, 30), (10, 10.5)]],
    ],
    ids=["ring", "open by 1 m", "open by 8 m", "walked too far", "two lines", "two tracks"],
)
def test_a_pond_drawn_as_a_line_is_excluded_inside(first, layer, lines):
    with pytest.warns(errors.AmbiguousInputWarning, match="enclose"):
        summary = first(exclude=layer("walk", *map(shapely.LineString, lines)), exclude_buffer_m=1)
    assert spared_m2(summary) == pytest.approx(22 * 22, abs=2)


def test_ditches_round_and_across_the_field_enclose_no_pond(first, layer):
    ditches = layer("ditches", shapely.LineString(FIELD.exterior), shapely.LineString([(30, 0), (30, 40)]))
    assert 1e4 * first(exclude=ditches, exclude_buffer_m=1).sprayed_ha == pytest.approx(2 * 28 * 38, abs=1)


def test_a_layer_of_several_fields_is_never_one_task(first, layer):
    fields = layer("fields", FIELD, box(60, 0, 160, 40), name=["Am Bach", "Wheat"], ha=[0.24, 0.4])
    with pytest.raises(errors.LayerError, match=r"several fields: Am Bach, Wheat.*`field_name`"):
        first(field=fields)
    with pytest.raises(errors.LayerError, match="no field called Hof"):
        first(field=fields, field_name="Hof")
    chosen = first(field=fields, field_name="am bach")
    assert (spared_m2(chosen), phenoscout.read_record(chosen.output)["field_name"]) == (0, "am bach")
    with pytest.raises(errors.LayerError, match="lie over 30 m apart"):
        first(field=layer("unnamed", FIELD, box(200, 0, 300, 40)))
    halves = layer("halves", box(0, 0, 20, 40), box(20, 0, 60, 40), name=["North"] * 2, ha=[0.08, 0.16])
    plots = layer("plots", box(0, 0, 20, 40), box(20, 0, 60, 40), plot_id=[1, 2])
    assert [spared_m2(first(field=parts)) for parts in (halves, plots)] == [0, 0]


def test_a_pond_that_is_drawn_over_the_boundarys_edge_is_left_out(first, layer):
    with pytest.warns(errors.AmbiguousInputWarning, match="taken for obstacles"):
        assert spared_m2(first(field=layer("both", FIELD, box(-2, 10, 8, 20)))) == 80
