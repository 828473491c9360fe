"""GeoParquet in and out, against GeoPandas's own reader and writer."""

import geopandas
import pandas
import pytest

import phenoscout
from phenoscout.errors import LayerError
from tests import farm, garden


@pytest.fixture
def leaves(tmp_path):
    crops = [*farm.crop(0, 0, 3, diseased=10), *farm.crop(3, 0, 3, diseased=40)]
    return farm.write_leaves(tmp_path / "leaves.gpkg", crops, farm.box(0, 0, 6, 3))


def plots():
    boxes = [farm.box(0, 0, 3, 3), farm.box(3, 0, 6, 3)]
    return geopandas.GeoDataFrame({"plot": [7, 8], "variety": ["甜菜", None]}, geometry=boxes, crs=farm.CRS)


@pytest.mark.parametrize(
    "saved", [{}, {"geometry_encoding": "geoarrow"}, {"write_covering_bbox": True, "compression": "zstd"}]
)
def test_plots_come_from_geoparquet_and_their_results_go_to_it(leaves, tmp_path, saved):
    plots().to_crs(4326).to_parquet(layer := tmp_path / "plots.parquet", **saved)
    table = tmp_path / "result.parquet"
    phenoscout.summarise_plots(leaves, tmp_path / "p.gpkg", plots=layer, id_field="plot", table=table)
    result = geopandas.read_parquet(table)
    assert (list(result["plot"]), list(result["di_pct"])) == ([7, 8], [10, 40])
    assert (result["variety"][0], list(result["variety"].isna())) == ("甜菜", [False, True])
    assert result.crs == farm.CRS
    assert list(result.area) == pytest.approx([9, 9])
    assert list(result.columns) == list(phenoscout.read_layer(tmp_path / "p.gpkg").columns)


def test_leaves_go_to_geoparquet_with_their_nulls(ortho, tmp_path):
    rows = garden.measure(ortho, table=tmp_path / "leaves.parquet", date="2026-07-20")
    table = geopandas.read_parquet(tmp_path / "leaves.parquet").sort_values("plan_area_cm2")
    assert table.crs.to_epsg() == 32632
    assert list(table.geometry) == [shape for shape, _ in rows]
    assert (list(table["lesions"]), table["slope_deg"].isna().all()) == ([0, 1, 0], True)
    assert {str(day) for day in table["date"]} == {"2026-07-20"}


@pytest.mark.parametrize("kind", ["no shapes", "cut short"])
def test_what_is_no_geoparquet_is_refused(leaves, tmp_path, kind):
    path = tmp_path / "plots.parquet"
    if kind == "no shapes":
        pandas.DataFrame({"plot": [7]}).to_parquet(path)
    else:
        plots().to_parquet(path)
        path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(LayerError, match="is no GeoParquet file, or is damaged"):
        phenoscout.summarise_plots(leaves, tmp_path / "p.gpkg", plots=path, id_field="plot")
