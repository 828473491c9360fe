import numpy as np
import pyproj
import pytest
import shapely
from shapely import affinity

import phenoscout
from phenoscout import PhenoscoutError
from phenoscout.ground import reprojected
from phenoscout.vector.reading import read_rows
from tests import farm, garden
from tests.farm import box

CORNERS = [(0, 10), (6, 10), (6, 0), (0, 0)]
CRSS = [farm.CRS, "EPSG:4326", "EPSG:3857", "+proj=tmerc +lon_0=9 +units=us-ft +ellps=WGS84"]


def grid(tmp_path, crs=farm.CRS, **options):
    phenoscout.lay_out_grid(tmp_path / "g.gpkg", **options)
    rows = read_rows(tmp_path / "g.gpkg", "plots")
    return [(reprojected(shape, pyproj.CRS(crs), farm.CRS), values) for shape, values in rows]


@pytest.mark.parametrize(
    ("order", "numbers"),
    [
        ("rows", [[1, 2, 3], [4, 5, 6]]),
        ("rows-serpentine", [[1, 2, 3], [6, 5, 4]]),
        ("columns", [[1, 3, 5], [2, 4, 6]]),
        ("columns-serpentine", [[1, 4, 5], [2, 3, 6]]),
    ],
)
def test_plots_are_numbered_from_the_first_corner(tmp_path, order, numbers):
    rows = grid(
        tmp_path,
        corners=farm.write_layer(tmp_path / "c.gpkg", shapely.points(CORNERS)),
        rows=2,
        columns=3,
        order=order,
    )
    at = {(round(shape.centroid.x), round(shape.centroid.y, 1)): values["plot_id"] for shape, values in rows}
    assert [[at[x, y] for x in (1, 3, 5)] for y in (7.5, 2.5)] == numbers


@pytest.mark.parametrize("crs", CRSS)
def test_the_buffer_is_true_metres(tmp_path, crs):
    points = shapely.get_coordinates(reprojected(shapely.points(CORNERS), farm.CRS, pyproj.CRS(crs)))
    text = " ".join(f"{x:.10f},{y:.10f}" for x, y in points)
    rows = grid(
        tmp_path, crs, corners=text, corners_crs=str(crs), rows=2, columns=3, buffer_m=0.25, first_id=101
    )
    assert rows[0][0].bounds == pytest.approx((0.25, 5.25, 1.75, 9.75), abs=0.001)
    assert (rows[0][1]["plot_id"], rows[0][1]["area_m2"]) == (101, pytest.approx(1.5 * 4.5, rel=1e-4))


@pytest.mark.parametrize("crs", CRSS)
@pytest.mark.parametrize("direction_deg", [30, None])
def test_cells_are_true_squares_along_the_driving_direction(tmp_path, crs, direction_deg):
    field = affinity.rotate(box(0, 0, 20.3, 45), -30, (0, 0))
    layer = farm.write_layer(tmp_path / "f.gpkg", [field], crs=crs)
    rows = grid(tmp_path, crs, field=layer, cell_m=10, direction_deg=direction_deg)
    assert affinity.rotate(rows[0][0], 30, (0, 0)).bounds == pytest.approx((0, 35, 10, 45), abs=0.005)
    assert [shape.area for shape, _ in rows] == pytest.approx([100, 103] * 4 + [50, 51.5], rel=0.001)
    assert np.sum([values["area_m2"] for _, values in rows]) == pytest.approx(field.area, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"corners": "0,0 6,0 0,10 6,10"}, "cross"),
        ({"corners": "0,0 6,0 6,10"}, "four points"),
        ({"corners": "0,0 0,0 0,0 0,0"}, "cross, repeat"),
        ({"crs": None}, "`crs"),
        ({"corners": "0,500 6,500 6,0 0,0", "crs": "EPSG:4326"}, "true CRS"),
        ({"buffer_m": 1}, "leaves nothing"),
        ({"rows": 1000, "columns": 1000}, "`columns` must be between 1 and 250"),
        ({"rows": None}, "Give either"),
    ],
)
def test_mistakes(tmp_path, options, words):
    good = {"corners": CORNERS, "crs": "EPSG:3857", "rows": 2, "columns": 3}
    with pytest.raises(phenoscout.PhenoscoutError, match=words):
        phenoscout.lay_out_grid(tmp_path / "g.gpkg", **good | options)
    assert not list(tmp_path.iterdir())


def test_too_many_cells_are_refused(tmp_path):
    with pytest.raises(phenoscout.PhenoscoutError, match="larger `cell_m`"):
        grid(tmp_path, field=farm.write_layer(tmp_path / "f.gpkg", [box(0, 0, 1000, 1000)]), cell_m=0.1)


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"plot_length_m": 4, "plot_width_m": 1.5}, (0.25, 0.5, 1.75, 4.5)),
        ({"buffer_ends_m": 1, "buffer_m": 0.1}, (0.1, 1, 1.9, 4)),
        ({"plot_length_m": 4, "buffer_ends_m": 0.5, "buffer_sides_m": 0.2}, (0.2, 1, 1.8, 4)),
    ],
)
@pytest.mark.parametrize("is_long_in_row", [False, True])
def test_a_plots_length_lies_along_its_long_side(tmp_path, options, first, is_long_in_row):
    corners = [(0, 0), (0, 10), (6, 10), (6, 0)] if is_long_in_row else [(0, 0), (6, 0), (6, 10), (0, 10)]
    rows, columns = (3, 2) if is_long_in_row else (2, 3)
    origin = np.array([500_000, 5_700_000])
    layout = {"corners": (origin + corners).tolist(), "crs": "EPSG:32632", "rows": rows, "columns": columns}
    plots = phenoscout.read_layer(phenoscout.lay_out_grid(tmp_path / "g.gpkg", **layout, **options).output)
    assert plots.geometry[0].bounds - np.tile(origin, 2) == pytest.approx(first, abs=0.005)
    with pytest.raises(PhenoscoutError, match=r"`plot_width_m` is 3 m, but .* only 2\.00 m"):
        phenoscout.lay_out_grid(tmp_path / "h.gpkg", **layout, plot_width_m=3)


def test_blocks_are_numbered_in_hundreds_and_the_preview_shows_them(tmp_path, ortho):
    corners = shapely.get_coordinates(garden.rectangle(0, 0, 0.8, 0.6))[:4].tolist()
    layout = {"corners": corners, "crs": garden.UTM, "rows": 4, "columns": 2, "order": "rows-serpentine"}
    grid = phenoscout.lay_out_grid(
        tmp_path / "g.gpkg", **layout, block_size=4, preview=tmp_path / "g.svg", ortho=ortho
    )
    plots = phenoscout.read_layer(grid.output)
    assert plots["plot_id"].tolist() == [101, 102, 103, 104, 201, 202, 203, 204]
    assert plots.loc[6, ["row", "column"]].tolist() == [4, 2]
    drawing = (tmp_path / "g.svg").read_text(encoding="utf-8")
    assert (drawing.count("<image"), all(f">{number}<" in drawing for number in plots["plot_id"])) == (
        1,
        True,
    )
