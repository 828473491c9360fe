"""Spray maps from photos and from a scout's counts, whose every figure is made up here."""

import geopandas
import numpy as np
import pytest
import shapely

import phenoscout
from evaluation.spot_photos import write_photo_file
from phenoscout import errors
from tests import farm

FIELD = farm.box(0, 0, 200, 120)
PLACES = 10.0 + 20 * np.indices((10, 6)).reshape(2, -1).T


def truth_pct(places):
    return 60 * 10 ** -np.square(np.hypot(*(places - (50, 60)).T) / 35)


def photos(path, places=PLACES, **columns):
    diseased = np.round(truth_pct(places)).astype(int)
    return write_photo_file(path, farm.CRS, places, np.full(len(places), 100), diseased, **columns)


def spray(source, folder, **options):
    field = geopandas.GeoSeries([FIELD], crs=farm.CRS)
    defaults = {"field": field, "cell_m": 5, "rate_l_ha": 200, "overwrite": True}
    summary = phenoscout.prescribe_spray(source, folder / "s.gpkg", **defaults | options)
    return summary, phenoscout.read_layer(summary.output)


def test_a_focus_is_sprayed_and_clean_ground_is_skipped(tmp_path):
    summary, cells = spray(photos(tmp_path / "p.gpkg"), tmp_path)
    true_pct = truth_pct(cells.centroid.get_coordinates().to_numpy())
    assert (cells.rate_l_ha[true_pct >= 5] == 200).all()
    assert (cells.rate_l_ha[cells.centroid.x > 130] == 0).mean() > 0.7
    assert np.abs(cells.seen_di_pct - true_pct).mean() < 2
    assert 0 < summary.left_out_error < 4
    assert any("60 photos about 20 m apart" in note and "under 28 m wide" in note for note in summary.limits)


@pytest.mark.parametrize("unknown", ["spray", "skip"])
def test_ground_at_an_unreadable_photo_or_far_from_any_is_unknown(tmp_path, unknown):
    places = PLACES[PLACES[:, 0] < 160]
    flags = np.where((places == (130, 50)).all(axis=1), "blurred", None)
    with pytest.warns(errors.PictureQualityWarning):
        _, cells = spray(photos(tmp_path / "p.gpkg", places, flags=flags), tmp_path, unknown=unknown)
    around = cells[cells.within(farm.box(119.9, 39.9, 140.1, 60.1))]
    far = cells[cells.centroid.x > 171]
    assert (set(around["flags"]), set(around.rate_l_ha), len(around)) == ({"blurred"}, {200}, 16)
    assert (set(far["flags"]), set(far.decision), far.di_pct.isna().all()) == (
        {"far_from_points"},
        {"unknown"},
        True,
    )
    assert cells["flags"][cells.centroid.x.between(141, 160)].isna().all()


def test_more_photos_of_the_same_leaves_do_not_narrow_the_interval(tmp_path):
    _, once = spray(photos(tmp_path / "once.gpkg"), tmp_path)
    sites = np.tile(np.arange(len(PLACES)), 3)
    _, thrice = spray(photos(tmp_path / "thrice.gpkg", PLACES[sites], site=sites), tmp_path)
    assert thrice.di_high_pct.tolist() == pytest.approx(once.di_high_pct.tolist())


def test_a_few_healthy_photos_do_not_clear_a_field(tmp_path):
    with pytest.warns(errors.SprayMapWarning, match="is unknown"):
        summary, cells = spray(photos(tmp_path / "p.gpkg", PLACES[-6:] + 1), tmp_path)
    assert (summary.verdict.verdict, set(cells.decision[cells.centroid.x < 155])) == ("count", {"unknown"})


def test_photos_are_calibrated_and_delivered_like_a_mosaic(tmp_path):
    first, _ = spray(photos(tmp_path / "p.gpkg"), tmp_path, exclude=farm.box(190, -5, 210, 130))
    points = geopandas.read_file(phenoscout.deliver_map(first.output, round=tmp_path).files[0], layer="round")
    points["cercospora"] = np.round(1.5 * truth_pct(points.get_coordinates().to_numpy()))
    second = phenoscout.prescribe_spray(first.output, tmp_path / "again.gpkg", calibrate=points)
    assert phenoscout.read_layer(second.output).di_pct.max() == pytest.approx(80, abs=15)
    delivery = phenoscout.deliver_map(second.output, terminal="isoxml", to=tmp_path, pdf=tmp_path / "s.pdf")
    assert (delivery.sprayed_ha, second.decided_ha["excluded"]) == pytest.approx(
        (second.sprayed_ha, 0.12), rel=0.001
    )


def test_a_scouts_counts_alone_give_a_map_of_every_disease(tmp_path):
    diseased = np.round(truth_pct(PLACES))
    counts = geopandas.GeoDataFrame(
        {
            "cercospora": diseased // 2,
            "mildew": diseased - diseased // 2,
            "leaves": 100,
            "date": "2026-07-28",
        },
        geometry=shapely.points(PLACES),
        crs=farm.CRS,
    )
    counts.to_file(tmp_path / "c.gpkg")
    summary, cells = spray(tmp_path / "c.gpkg", tmp_path)
    phenoscout.deliver_map(summary.output, terminal="isoxml", to=tmp_path)
    true_pct = truth_pct(cells.centroid.get_coordinates().to_numpy())
    assert (cells.rate_l_ha[true_pct >= 5] == 200).all()
    assert summary.verdict.di_low_pct < true_pct.mean() < summary.verdict.di_high_pct
    assert "UNCALIBRATED" not in (tmp_path / "TASKDATA/TASKDATA.XML").read_text() + summary.limits[0]


def test_plots_count_each_site_once_and_take_photos_as_clusters(tmp_path):
    """One of ten sites is wholly diseased, and has five photos."""
    sites = np.array([*range(10), 0, 0, 0, 0])
    source = write_photo_file(
        tmp_path / "p.gpkg", farm.CRS, PLACES[sites], np.full(14, 100), 100 * (sites == 0), site=sites
    )
    plots = farm.write_layer(
        tmp_path / "plots.gpkg", [farm.box(0, 0, 40, 100) | farm.box(0, 0, 20, 120)], n=[1]
    )
    phenoscout.summarise_plots(source, tmp_path / "o.gpkg", plots=plots, id_field="n")
    (plot,) = phenoscout.read_layer(tmp_path / "o.gpkg").itertuples()
    assert (plot.di_pct, plot.n_quadrats, plot.di_high_pct > 30) == (pytest.approx(10), 10, True)
