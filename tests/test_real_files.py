"""Other people's awkward files, through a whole job."""

import numpy as np
import pytest
import rasterio
import shapely

import phenoscout
from phenoscout.errors import BandError, GeoreferenceError
from phenoscout.vector.reading import read_rows
from phenoscout.vector.tables import read_table
from tests import garden


def whole_canopy(tmp_path, ortho, **options):
    with rasterio.open(ortho) as dataset:
        plot = garden.write_layer(
            tmp_path / "p.gpkg", [shapely.box(*dataset.bounds)], crs=dataset.crs.to_wkt()
        )
    options = {"plots": plot, "id_field": "number", "min_surveyed_pct": 0, "overwrite": True} | options
    phenoscout.measure_canopy(ortho, tmp_path / "c.gpkg", **options)
    return next(read_rows(tmp_path / "c.gpkg", "canopy"))[1]


@pytest.mark.filterwarnings("ignore:Flagged little_cover")
@pytest.mark.parametrize("name", ["five_band_float.tif", "six_band_uint16.tif"])
def test_unnamed_bands_are_asked_for_and_then_give_their_index(data, tmp_path, name):
    ortho = data / "mosaics" / name
    with pytest.raises(BandError, match="`bands`, or give it a preset"):
        whole_canopy(tmp_path, ortho)
    (tmp_path / "p.gpkg").unlink()
    with rasterio.open(ortho) as dataset:
        red, nir = dataset.read([3, 5], masked=True).astype(float)
    found = whole_canopy(tmp_path, ortho, bands="metashape")
    assert found["ndvi"] == pytest.approx(((nir - red) / (nir + red)).mean(), abs=1e-4)
    assert found["surveyed_pct"] == pytest.approx(100 * red.count() / red.size, abs=0.1)


def test_an_untagged_alpha_band_is_the_void(data, tmp_path):
    with rasterio.open(ortho := data / "mosaics/untagged_alpha.tif") as dataset:
        shown_pct = 100 * (dataset.read(4) > 0).mean()
    assert shown_pct < 90
    assert whole_canopy(tmp_path, ortho)["surveyed_pct"] == pytest.approx(shown_pct, abs=0.1)


@pytest.mark.filterwarnings("ignore:No leaves were found", "ignore:Young spots can't be ruled out")
def test_a_mosaic_with_no_place_is_surveyed_once_it_has_a_pixel_size(data, tmp_path):
    ortho = data / "mosaics/no_crs_uint16.tif"
    output = tmp_path / "l.gpkg"
    with pytest.raises(GeoreferenceError, match="`pixel_size_mm`"):
        phenoscout.measure_leaves(ortho, output)
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open(ortho) as dataset:
        shown_px = (dataset.read(4) > 0).sum()
    summary = phenoscout.measure_leaves(ortho, output, pixel_size_mm=2.5)
    assert summary.surveyed_m2 == pytest.approx(shown_px * 0.0025**2, rel=0.001)


def test_glints_are_no_holes_in_a_mosaic_whose_nodata_is_white(data, tmp_path):
    folder = data / "mosaics"
    phenoscout.measure_canopy(
        folder / "lettuce.tif", tmp_path / "c.gpkg", plots=folder / "lettuce_plots.geojson", id_field="fid"
    )
    plots = [fields for _, fields in read_rows(tmp_path / "c.gpkg", "canopy")]
    assert [fields["surveyed_pct"] for fields in plots] == pytest.approx([100] * 6, abs=0.01)


def test_a_field_book_with_carriage_returns_has_all_its_rows(data):
    path = data / "mosaics/field_book_cr_line_ends.csv"
    theirs = np.genfromtxt(path.read_text().splitlines(), delimiter=",", names=True)
    table = read_table(path, "plot")
    assert len(theirs) > 100
    assert np.array_equal(np.array(table.numbers("Yield", 0, 1e4), float), theirs["Yield"], equal_nan=True)
