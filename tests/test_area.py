import shutil

import numpy as np
import pyproj
import pytest
import shapely

from phenoscout.errors import GeoreferenceError, LayerError
from tests.garden import NORTH, UTM, WEST, measure, rectangle, surveyed_m2, write_layer

AREA = rectangle(0.35, 0.28, 0.8, 0.6)
"""It holds the middle of the second leaf, but not all of it."""


def in_degrees(shape):
    convert = pyproj.Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform
    return shapely.transform(shape, lambda points: np.column_stack(convert(*points.T)))


def zipped(folder):
    (folder / "shp").mkdir()
    write_layer(folder / "shp/a.shp", [AREA])
    return shutil.make_archive(folder / "a", "zip", folder / "shp")


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda folder: write_layer(folder / "a.gpkg", [AREA]), id="GeoPackage"),
        pytest.param(lambda folder: write_layer(folder / "a.shp", [AREA]), id="Shapefile"),
        pytest.param(zipped, id="zipped"),
        pytest.param(
            lambda f: write_layer(f / "a.geojson", [in_degrees(AREA)], crs="EPSG:4326"), id="GeoJSON"
        ),
        pytest.param(lambda folder: write_layer(folder / "a.gpkg", [shapely.force_3d(AREA, 150)]), id="Z"),
        pytest.param(
            lambda f: write_layer(f / "a.gpkg", [shapely.MultiPolygon([AREA]), AREA]), id="overlapping"
        ),
    ],
)
def test_a_leaf_of_the_area_is_whole_and_the_same_as_without_it(tmp_path, ortho, save):
    everywhere = measure(ortho, tmp_path / "all.gpkg", tile_px=96, overlap_px=32)
    assert measure(ortho, area=save(tmp_path), tile_px=96, overlap_px=32) == [everywhere[1]]
    assert surveyed_m2(tmp_path) == pytest.approx(AREA.area, rel=0.002)


def test_a_self_crossing_ring_keeps_both_lobes(tmp_path, ortho):
    bow = shapely.Polygon([(WEST + x, NORTH - y) for x, y in ((0, 0), (0.8, 0.3), (0.8, 0), (0, 0.3))])
    assert len(measure(ortho, area=write_layer(tmp_path / "a.gpkg", [bow]))) == 2
    assert surveyed_m2(tmp_path) == pytest.approx(0.12, rel=0.002)


def test_one_of_several_layers_must_be_chosen(tmp_path, ortho):
    write_layer(tmp_path / "a.gpkg", [rectangle(0, 0, 1, 1)], layer="farm")
    area = write_layer(tmp_path / "a.gpkg", [AREA], layer="trial")
    with pytest.raises(LayerError, match=r"farm, trial.*`area_layer`"):
        measure(ortho, area=area)
    assert len(measure(ortho, area=area, area_layer="trial")) == 1


@pytest.mark.parametrize(
    ("name", "crs"), [("a.shp", None), ("a.gpkg", "EPSG:4326"), ("a.gpkg", "EPSG:32633")]
)
def test_a_missing_or_wrong_crs_is_named_and_can_be_set(tmp_path, ortho, name, crs):
    area = write_layer(tmp_path / name, [AREA], crs=crs)
    with pytest.raises(GeoreferenceError, match="`area_crs"):
        measure(ortho, area=area)
    assert len(measure(ortho, area=area, area_crs=UTM)) == 1


@pytest.mark.parametrize("shapes", [[], [AREA.centroid], [AREA.boundary]])
def test_a_layer_without_polygons_is_refused(tmp_path, ortho, shapes):
    with pytest.raises(LayerError, match="no polygons"):
        measure(ortho, area=write_layer(tmp_path / "a.gpkg", shapes))
