from collections import Counter

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image

import phenoscout
from evaluation.canopy_heights import height_errors_m
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.plots import pixel_means
from phenoscout.vector.reading import read_rows
from tests import garden

TRANSFORM = garden.TRANSFORM @ Affine.scale(8)
SOIL = (150, 120, 90)
GREEN = (50, 150, 50)
YELLOW = (200, 180, 40)
PLOT = garden.rectangle(0, 0, 2, 1)


def stripes(soil, green, yellow, dtype=np.uint8):
    """Two metres by one: half soil, four tenths green, a tenth yellow."""
    row = np.repeat(np.array([soil, green, yellow], dtype), [50, 40, 10], axis=0)
    return np.tile(row.T[:, None], (1, 50, 1))


def canopy(tmp_path, picture=None, shapes=(PLOT,), **options):
    picture = stripes(SOIL, GREEN, YELLOW) if picture is None else picture
    ortho = garden.write(tmp_path / "o.tif", picture, transform=TRANSFORM)
    layer = garden.write_layer(tmp_path / "p.gpkg", shapes)
    phenoscout.measure_canopy(ortho, tmp_path / "c.gpkg", plots=layer, id_field="fid", **options)
    return [values for _, values in read_rows(tmp_path / "c.gpkg", "canopy")]


def heights(path, values, scale=1):
    return garden.write(
        path, np.asarray(values, np.float32), transform=TRANSFORM @ Affine.scale(scale), nodata=-9999
    )


@pytest.mark.parametrize("window_px", [1024, 17])
def test_cover_share_heights_and_indices(tmp_path, monkeypatch, window_px):
    monkeypatch.setattr(pixel_means, "WINDOW_PX", window_px)
    dsm = heights(tmp_path / "dsm.tif", stripes([100], [100.6], [100.6], float))
    dtm = heights(tmp_path / "dtm.tif", np.full((1, 10, 20), 100), scale=5)
    (row,) = canopy(tmp_path, dsm=dsm, dtm=dtm, date="2026-07-01")
    wanted = {
        "surveyed_pct": 100,
        "cover_pct": 50,
        "ds_cover_pct": 20,
        "height_m": 0.3,
        "plant_height_m": 0.6,
    }
    wanted |= {"ngrdi": 0.5 * -30 / 270 + 0.4 * 0.5 + 0.1 * -20 / 380, "exg": 0.4 * 0.8 + 0.1 * 120 / 420}
    wanted |= {"gli": 0.4 * 0.5 + 0.1 * 0.2, "vari": 0.5 * -30 / 180 + 0.4 * 100 / 150 + 0.1 * -20 / 340}
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=1e-4)
    assert (row["flags"], str(row["date"]), "ndvi" in row) == (None, "2026-07-01", False)


def test_a_camera_without_blue_goes_by_ndvi(tmp_path):
    picture = stripes((0.15, 0.2, 0.22, 0.25), (0.1, 0.05, 0.3, 0.45), (0.12, 0.15, 0.4, 0.6), np.float32)
    (row,) = canopy(tmp_path, picture, bands="sequoia", mask_soil=True)
    wanted = {"cover_pct": 50, "ds_cover_pct": 20, "ndvi": 0.8 * 0.8 + 0.2 * 0.6, "ndre": 0.2}
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=1e-4)


def test_the_blurred_edge_of_a_green_row_is_not_disease(tmp_path):
    soil = np.array([200, 170, 140])
    green = np.array([110, 130, 40])
    ramp = np.linspace(soil, green, 100).astype(np.uint8)
    assert canopy(tmp_path, np.tile(ramp.T[:, None], (1, 50, 1)))[0]["ds_cover_pct"] == 0


def test_void_and_absent_ground_are_unknown_not_bare(tmp_path):
    picture = stripes((0, 0, 0), GREEN, GREEN)
    with pytest.warns(PhenoscoutWarning, match="Flagged"):
        rows = canopy(tmp_path, picture, [PLOT, garden.rectangle(1, 0, 5, 1), garden.rectangle(9, 0, 10, 1)])
    assert [(row["surveyed_pct"], row["cover_pct"], row["flags"]) for row in rows] == [
        (50, 100, "partly_surveyed"),
        (25, 100, "partly_surveyed"),
        (0, None, "not_surveyed"),
    ]


def test_elevation_never_passes_for_height(tmp_path):
    with pytest.warns(PhenoscoutWarning, match="`dtm`"):
        (row,) = canopy(tmp_path, dsm=heights(tmp_path / "dsm.tif", np.full((1, 50, 100), 312.5)))
    assert (row["height_m"], row["elevation_m"]) == (None, 312.5)


def test_holes_and_another_datum_are_flagged(tmp_path):
    dsm = heights(tmp_path / "dsm.tif", stripes([-9999], [147], [147], float))
    with pytest.warns(PhenoscoutWarning, match="Flagged"):
        (row,) = canopy(tmp_path, dsm=dsm, dtm=heights(tmp_path / "dtm.tif", np.full((1, 50, 100), 100)))
    assert (row["height_m"], row["flags"]) == (47, "partial_height,unlikely_height")


def test_plots_elsewhere_are_refused(tmp_path):
    with pytest.raises(PhenoscoutError, match="somewhere else than the mosaic"):
        canopy(tmp_path, shapes=[garden.rectangle(9, 0, 10, 1)])


def test_real_heights_agree_with_exactextract(data):
    errors_m = height_errors_m()
    assert len(errors_m) == 15
    assert np.abs(errors_m).max() < 0.01


def test_the_real_layer_with_a_wrong_crs(data, tmp_path):
    with pytest.raises(PhenoscoutError, match="`plots_crs"):
        phenoscout.measure_canopy(
            data / "mosaics/soy_ortho.tif",
            tmp_path / "c.gpkg",
            plots=data / "mosaics/beet_plots_wrong_crs.gpkg",
            id_field="fid",
        )


@pytest.mark.parametrize("window_px", [1024, 17])
def test_height_percentiles_and_the_plant_mask(tmp_path, monkeypatch, window_px):
    monkeypatch.setattr(pixel_means, "WINDOW_PX", window_px)
    dsm = heights(tmp_path / "dsm.tif", np.tile(100 + np.arange(1, 101) / 100, (1, 50, 1)))
    dtm = heights(tmp_path / "dtm.tif", np.full((1, 50, 100), 100))
    files = {"mask": tmp_path / "mask.tif", "preview": tmp_path / "preview.png"}
    (row,) = canopy(tmp_path, shapes=[garden.rectangle(0, 0, 2, 0.5)], dsm=dsm, dtm=dtm, **files)
    assert [row[f"height_p{n}_m"] for n in (50, 90, 99)] == pytest.approx([0.5, 0.9, 0.99])
    with rasterio.open(files["mask"]) as mask:
        assert mask.read(1)[[0, 24, 25]].tolist() == [[0] * 50 + [1] * 50] * 2 + [[255] * 100]
    colours = Counter(
        map(tuple, np.array(Image.open(files["preview"]))[::4, ::4, :3].reshape(-1, 3).tolist())
    )
    assert colours[0, 230, 60] == pytest.approx(colours[70, 45, 30], rel=0.05)
    assert colours[0, 230, 60] > 1000


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("20180815", "2018-08-15"),
        ("PYT_2026-07-20_ortho", "2026-07-20"),
        ("03-04-2026", None),
        ("20260720_20260801", None),
    ],
)
def test_the_day_comes_from_the_name_if_that_is_plain(tmp_path, name, day):
    ortho = garden.write(tmp_path / f"{name}.tif", stripes(SOIL, GREEN, YELLOW), transform=TRANSFORM)
    options = {"plots": PLOT, "id_field": "fid", "overwrite": True}
    assert str(phenoscout.measure_canopy(ortho, tmp_path / "c.gpkg", **options).date) == str(day)
    assert (
        phenoscout.measure_canopy(ortho, tmp_path / "c.gpkg", date="2020-01-02", **options).date.year == 2020
    )
