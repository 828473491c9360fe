"""Spray maps from any layer or raster, and with several rates."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import phenoscout
from phenoscout import errors
from phenoscout.cli.decision_summaries import describe_spray
from tests import farm
from tests.farm import box
from tests.test_spray import column, drawn, sow, spray

NDRE = np.array([0.5, 0.48, 0.46, 0.44, 0.42, 0.4, 0.38, 0.36, 0.34, 0.32, 0.3, 0.28])
FIELD = box(0, 0, 120, 10)
CELLS = [box(10 * n, 0, 10 * n + 10, 10) for n in range(12)]


def write_raster(path, bands, pixel_m=0.5, names=None, **profile):
    """Each band has one value for each cell. The raster has a margin of one cell."""
    planes = np.pad(np.array(bands)[:, None], ((0, 0), (1, 1), (1, 1)), "edge")
    planes = (
        planes.repeat(round(10 / pixel_m), 1)
        .repeat(round(10 / pixel_m), 2)
        .astype(profile.pop("dtype", "float32"))
    )
    count, rows, columns = planes.shape
    transform = Affine(pixel_m, 0, -10, 0, -pixel_m, 20)
    with rasterio.open(
        path, "w", "GTiff", columns, rows, count, farm.CRS.to_wkt(), transform, planes.dtype, **profile
    ) as file:
        file.write(planes)
        if names:
            file.descriptions = names
    return path


def decide(source, folder, **options):
    defaults = {
        "field": farm.write_layer(folder / "field.gpkg", [FIELD]),
        "cell_m": 10,
        "direction_deg": 0,
        "rate_l_ha": 200,
    }
    return phenoscout.prescribe_spray(source, folder / "s.gpkg", overwrite=True, **defaults | options)


def source_as(form, folder):
    nir = 0.2 * (1 + NDRE) / (1 - NDRE)
    light = [0 * nir + 0.04, 0 * nir + 0.1, 0 * nir + 0.05, 0 * nir + 0.2, nir]
    match form:
        case "one band":
            return write_raster(folder / "n.tif", [NDRE]), {}
        case "a named band":
            return write_raster(folder / "n.tif", [1 - NDRE, NDRE], names=["ndvi", "NDRE"]), {}
        case "a numbered band":
            return write_raster(folder / "n.tif", [1 - NDRE, NDRE]), {"value": "2", "spray_if": "below"}
        case "10 m pixels":
            return write_raster(folder / "n.tif", [NDRE], pixel_m=10), {}
        case "a mosaic":
            return write_raster(folder / "n.tif", light), {"bands": "metashape"}
        case "canopy":
            plots = farm.write_layer(folder / "p.gpkg", CELLS, plot=list(range(12)))
            mosaic = write_raster(folder / "n.tif", light)
            return phenoscout.measure_canopy(
                mosaic, folder / "c.gpkg", plots=plots, id_field="plot", bands="metashape"
            ).output, {}
        case "polygons in degrees":
            return farm.write_layer(folder / "n.shp", CELLS, crs="EPSG:4326", NDRE=NDRE.tolist()), {}
        case "a frame":
            return geopandas.GeoDataFrame({"ndre": NDRE}, geometry=CELLS, crs=farm.CRS), {}
        case "a table of points":
            points = geopandas.GeoSeries(shapely.centroid(CELLS), crs=farm.CRS).to_crs(4326)
            lines = [f"{p.x};{p.y};{value}".replace(".", ",") for p, value in zip(points, NDRE, strict=True)]
            (folder / "n.csv").write_text("\n".join(["lon;lat;ndre", *lines]))
            return folder / "n.csv", {}


@pytest.mark.parametrize(
    "form",
    [
        "one band", "a named band", "a numbered band", "10 m pixels", "a mosaic", "canopy", "polygons in "
        "degrees",
        "a frame",
    ],
)  # fmt: skip
def test_any_source_gives_the_same_map_and_never_says_incidence(tmp_path, form):
    source, options = source_as(form, tmp_path)
    summary = decide(source, tmp_path, **{"value": "ndre", "threshold": 0.35} | options)
    assert (drawn(tmp_path), column(tmp_path, "value")) == ("........####", pytest.approx(NDRE, abs=0.003))
    cells = phenoscout.read_layer(tmp_path / "s.gpkg")
    assert "incidence" not in describe_spray(summary).lower()
    assert (summary.threshold_pct, [name for name in cells if name.startswith("di_")]) == (None, [])


def test_a_table_of_points_gives_each_value_with_an_interval_that_decides(tmp_path):
    decide(source_as("a table of points", tmp_path)[0], tmp_path, value="ndre", threshold=0.35)
    cells = phenoscout.read_layer(tmp_path / "s.gpkg")
    assert cells.value.tolist() == pytest.approx(NDRE, abs=0.02)
    assert ((cells.value_low < NDRE) & (cells.value_high > NDRE)).all()
    assert (cells.rate_l_ha > 0).tolist() == (cells.value_low <= 0.35).tolist()
    assert (drawn(tmp_path)[:4], drawn(tmp_path)[8:]) == ("....", "####")


def test_a_second_run_of_a_value_needs_nothing_retyped(tmp_path):
    source, options = source_as("a mosaic", tmp_path)
    decide(source, tmp_path, value="ndre", threshold=0.35, **options)
    phenoscout.prescribe_spray(tmp_path / "s.gpkg", tmp_path / "s.gpkg", threshold=0.31, overwrite=True)
    assert drawn(tmp_path) == "..........##"


@pytest.mark.parametrize("void", [np.nan, -9999])
def test_ground_without_a_value_is_unknown_and_sprayed(tmp_path, void):
    values = np.where(np.arange(12) == 1, void, NDRE)
    for source in (
        write_raster(tmp_path / "n.tif", [values]),
        farm.write_layer(tmp_path / "n.gpkg", CELLS, ndre=values.tolist()),
    ):
        decide(source, tmp_path, value="ndre", threshold=0.35)
        assert (column(tmp_path, "decision")[:3], drawn(tmp_path)) == (
            ["skip", "unknown", "skip"],
            ".#......####",
        )


def test_a_plot_whose_picture_cannot_show_spots_is_never_skipped(tmp_path):
    layer = farm.write_layer(
        tmp_path / "p.gpkg", CELLS, di_pct=[0.0] * 11 + [9.0], flags=["blurred", "few_leaves"] + [""] * 10
    )
    with pytest.warns(errors.PictureQualityWarning):
        decide(layer, tmp_path, value="di_pct", threshold=5, unknown="skip")
    assert (column(tmp_path, "decision")[:3], drawn(tmp_path)) == (
        ["unknown", "unknown", "skip"],
        "#..........#",
    )


def test_ground_far_from_every_point_is_unknown(tmp_path):
    places = [shapely.Point(x, y) for x in range(2, 60, 6) for y in (2, 8)]
    layer = farm.write_layer(tmp_path / "p.gpkg", places, severity=[point.x / 10 for point in places])
    with pytest.warns(errors.SprayMapWarning, match="no point is near"):
        summary = decide(layer, tmp_path, value="severity", threshold=4)
    assert (drawn(tmp_path)[:2], drawn(tmp_path)[4:], column(tmp_path, "decision")[8:]) == (
        "..",
        "#" * 8,
        ["unknown"] * 4,
    )
    assert any("rests on 6 points" in note for note in summary.limits)


def test_points_with_no_pattern_do_not_clear_the_ground_between_them(tmp_path):
    places = [shapely.Point(x, 5) for x in range(5, 120, 20)]
    decide(
        farm.write_layer(tmp_path / "p.gpkg", places, severity=[1.0, 7.0, 0.0, 8.0, 2.0, 7.0]),
        tmp_path,
        value="severity",
        threshold=6,
    )
    assert drawn(tmp_path)[1::2] == "#" * 6


COUNTED = [0, 1, 2, 4, 6, 9, 13, 18, 24, 31, 39, 48]


def counts_in(folder, counted=COUNTED):
    lines = [f"{n},{c}" for n, c in enumerate(counted, 1)]
    (counts := folder / "c.csv").write_text("\n".join(["cell,counted_pct", *lines]))
    return counts


@pytest.mark.parametrize("sign", [1, -1])
def test_counts_calibrate_a_value_in_either_direction(tmp_path, sign):
    source = write_raster(tmp_path / "n.tif", [sign * NDRE])
    first = decide(source, tmp_path, value="1", threshold=sign * 0.4, spray_if="above")
    assert (first.verdict.verdict, first.verdict.di_pct) == ("count", None)
    summary = phenoscout.prescribe_spray(
        first.output, first.output, calibrate=counts_in(tmp_path), date="2026-08-03", overwrite=True
    )
    assert (summary.threshold_pct, drawn(tmp_path)[:2], drawn(tmp_path)[7:]) == (15, "..", "#####")
    assert column(tmp_path, "di_pct") == pytest.approx(COUNTED, abs=8)


@pytest.mark.filterwarnings("ignore:The map misses the counts")
def test_a_value_that_says_nothing_of_the_counts_clears_no_cell(tmp_path):
    counts = counts_in(tmp_path, [0, 30, 2, 40, 1, 0, 25, 0, 35, 1, 0, 20])
    decide(write_raster(tmp_path / "n.tif", [NDRE]), tmp_path, value="ndre", calibrate=counts, threshold=15)
    assert drawn(tmp_path) == "#" * 12


@pytest.mark.parametrize("next_week", [NDRE, NDRE - 0.15])
def test_last_weeks_counts_never_pass_for_those_of_a_raster_with_the_same_name(tmp_path, next_week):
    source = write_raster(tmp_path / "n.tif", [NDRE])
    decide(source, tmp_path, value="ndre", calibrate=counts_in(tmp_path), date="2026-07-06")
    write_raster(source, [next_week])
    later = phenoscout.prescribe_spray(
        source, tmp_path / "later.gpkg", value="ndre", like=tmp_path / "s.gpkg", date="2026-07-13"
    )
    assert (later.calibration, later.limits[0][:12], later.threshold_pct) == (None, "UNCALIBRATED", 5)
    assert later.saving_pct <= 100 * drawn(tmp_path).count(".") / 12 * (next_week is NDRE)


def test_a_map_made_again_from_a_changed_raster_leaves_its_counts_behind(tmp_path):
    source = write_raster(tmp_path / "n.tif", [NDRE])
    decide(source, tmp_path, value="ndre", calibrate=counts_in(tmp_path), date="2026-07-06")
    write_raster(source, [NDRE - 0.15])
    with pytest.warns(errors.SprayMapWarning, match="has changed"):
        later = phenoscout.prescribe_spray(tmp_path / "s.gpkg", tmp_path / "later.gpkg", date="2026-07-13")
    assert (later.calibration, later.saving_pct) == (None, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"value": None}, "holds no measured leaves.*`value`"),
        ({"threshold": None}, "No table of thresholds holds"),
        ({"threshold": "07-31:5,45"}, "No table of thresholds holds"),
        ({"value": "1"}, "may raise band 1 or lower it"),
        ({"value": "3"}, "no band '3'"),
        ({"field": box(5000, 0, 5100, 10)}, "somewhere else"),
        ({"rates": "0.3:250"}, "low doses breed resistance"),
        ({"rates": "0.3:100", "dose": 1, "label_range": "0,8-1,2"}, "100 l/ha gives a dose of 0.5"),
        ({"rates": "0.3:350", "label_range": "150-300"}, "350 l/ha is over the label's 300"),
        ({"label_range": "0.8-1.2"}, "give its `dose` too"),
        ({"rates": "250"}, "must pair"),
        ({"rates": "0.3:250,0.3:300"}, "a start of its own"),
        ({"cell_m": None}, "Give `cell_m`"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(phenoscout.PhenoscoutError, match=words):
        decide(
            write_raster(tmp_path / "n.tif", [NDRE]),
            tmp_path,
            **{"value": "ndre", "threshold": 0.35} | options,
        )
    assert {path.name for path in tmp_path.iterdir()} == {"n.tif", "field.gpkg"}


def test_a_rendered_picture_of_an_index_is_refused(tmp_path):
    picture = write_raster(tmp_path / "n.tif", [255 * NDRE] * 3, dtype="uint8", photometric="rgb")
    with pytest.raises(errors.BandError, match="coloured picture"):
        decide(picture, tmp_path, value="1", threshold=90, spray_if="below")


def test_rates_step_up_with_the_class_and_unknown_ground_gets_the_base_rate(tmp_path):
    summary = spray(
        sow(tmp_path, [[0, 10, 18, 19, 45, None]]), threshold=22, rates="45:300,25:250", label_range="200-300"
    )
    assert column(tmp_path, "rate_l_ha") == [0, 200, 250, 250, 300, 200]
    assert (summary.litres, summary.saved_litres) == pytest.approx((12, 2), rel=1e-3)
    source = write_raster(tmp_path / "n.tif", [NDRE])
    decide(source, tmp_path, value="ndre", threshold=0.35, rates="0.31:250", label_range="200-300")
    assert column(tmp_path, "rate_l_ha")[7:] == [0, 200, 200, 250, 250]


def test_a_threshold_on_another_scale_than_the_value_is_not_taken_quietly(tmp_path):
    source = write_raster(tmp_path / "n.tif", [10_000 * NDRE], dtype="int16")
    with pytest.raises(errors.SettingError, match="stored scaled"):
        decide(source, tmp_path, value="ndre", threshold=0.35)
    with pytest.warns(errors.SprayMapWarning, match="outside that"):
        decide(source, tmp_path, value="1", threshold=0.35, spray_if="below")
