"""Ground that can't show a young spot is told from the pixels, and is never taken for healthy."""

import warnings

import numpy as np
import pytest
from typer.testing import CliRunner

import phenoscout
from evaluation import faults
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.cli.app import app
from phenoscout.leaves.judging import Judge
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.mosaic import Patch
from phenoscout.vector.reading import read_rows
from tests import farm, garden, photo_field

ALL_FAULTS = faults.EVERYDAY | faults.SEVERE


def judged(colours, pixel_mm=2.5, valid=None):
    values = colours.transpose(2, 0, 1).astype(np.float32)
    valid = np.ones(colours.shape[:2], bool) if valid is None else valid
    patch = Patch(photo_field.whole(colours), values, valid, stored=values * valid)
    return Judge(VISIBLE, False, pixel_mm, pixel_mm, natural_colours=True)(patch)


@pytest.mark.parametrize("growth", [0.6, 1])
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("as it is", "good"),
        ("a stop darker", "good"),
        ("10 % bluer", "good"),
        ("half in shadow", "good"),
        ("JPEG 90", "blurred_colour"),
        ("JPEG 95, 4:2:2", "blurred_colour"),
        ("blur of 1 px", "blurred"),
        ("enlarged twice", "blurred"),
        ("enlarged twice, by repeating", "blurred"),
        ("30 % haze", "hazy"),
        ("60 % haze", "hazy"),
        ("twice as green", "odd_colours"),
        ("noise of 8 in 255", "noisy"),
        ("six stops darker", "noisy"),
        ("three stops brighter", "burnt"),
        ("red and blue swapped", "odd_colours"),
        ("bands 20 px apart", "bands_apart"),
    ],
)
def test_each_fault_is_named(fault, verdict, growth):
    assert verdict in judged(ALL_FAULTS[fault](photo_field.picture(growth=growth))).verdict.split(",")


@pytest.mark.parametrize("share", [0.4, 0.75, 0.9])
def test_no_haze_is_so_thick_that_it_passes_for_bare_ground(share):
    assert "hazy" in judged(faults.hazy(photo_field.picture(growth=1), share)).faults


def test_a_cast_is_named_when_it_turns_brown_soil_green():
    colours = photo_field.picture()
    is_soil = colours[..., 1] < colours[..., 0]
    colours[is_soil] = faults.cast(colours[is_soil], (1.15, 1, 0.72))
    assert judged(colours).verdict == "good"
    assert judged(ALL_FAULTS["30 % bluer"](colours)).verdict == "odd_colours"


def test_the_detail_is_that_of_the_pixels_which_the_picture_really_had():
    fine = photo_field.picture(1)
    assert judged(fine, 1.25).detail_mm == 1.25
    assert judged(faults.enlarged(fine, 4), 1.25).detail_mm == pytest.approx(5, rel=0.25)
    compressed = judged(faults.jpeg(fine, 92), 1.25)
    assert (compressed.detail_mm, compressed.verdict) == (1.25, "good")
    assert 2 < compressed.colour_detail_mm < 3.5


def test_the_edge_of_the_void_is_no_detail():
    valid = np.indices((512, 512)).sum(axis=0) % 128 < 90
    assert judged(faults.blurred(photo_field.picture(), 1), valid=valid).faults[0] == "blurred"


def spray(leaves, folder, **options):
    field = garden.write_layer(folder / "field.gpkg", [garden.rectangle(0, 0, 1.28, 1.28)])
    options = {
        "cell_m": 0.64,
        "direction_deg": 0,
        "rate_l_ha": 200,
        "threshold": 100,
        "min_leaves": 5,
    } | options
    phenoscout.prescribe_spray(leaves, folder / "spray.gpkg", field=field, overwrite=True, **options)
    cells = sorted(read_rows(folder / "spray.gpkg", "prescription"), key=lambda row: row[0].centroid.x)
    return [(values["decision"], values["flags"], values["rate_l_ha"]) for _, values in cells]


@pytest.fixture(scope="module")
def half_blurred(tmp_path_factory):
    colours = photo_field.picture()
    colours[:, 256:] = faults.blurred(colours, 1.2)[:, 256:]
    return photo_field.write(tmp_path_factory.mktemp("half") / "o.tif", colours)


@pytest.mark.parametrize("unknown", ["spray", "skip"])
def test_a_cell_that_cant_be_read_is_never_skipped(half_blurred, tmp_path, unknown):
    with pytest.warns(
        PhenoscoutWarning, match="can't be ruled out on 50 % of the ground: the picture is blurred"
    ):
        summary = phenoscout.measure_leaves(half_blurred, tmp_path / "l.gpkg")
    assert summary.unreadable_m2 == pytest.approx(1.28**2 / 2, rel=0.01)
    good, poor = (values for _, values in read_rows(summary.output, "surveyed"))
    assert (good["quality"], good["pixel_mm"], good["detail_mm"]) == ("good", 2.5, 2.5)
    assert (poor["quality"], poor["pixel_mm"]) == ("blurred", 2.5)
    with pytest.warns(PhenoscoutWarning, match="2 cells, 5.% of the field, can't show young spots"):
        cells = spray(summary.output, tmp_path, unknown=unknown)
    assert cells == [("skip", None, 0)] * 2 + [("unknown", "blurred", 200)] * 2


def test_scouted_ground_is_judged_too(tmp_path):
    ortho = photo_field.write(tmp_path / "o.tif", faults.jpeg(photo_field.picture(), 90))
    with pytest.warns(PhenoscoutWarning, match="as after JPEG"):
        phenoscout.measure_leaves(ortho, tmp_path / "l.gpkg", sample=5, cell_m=2)
    assert set(farm.column(tmp_path / "l.gpkg", "surveyed", "quality")) == {"blurred_colour"}


def test_a_coarse_resolution_hides_spots_as_a_coarse_flight_does(tmp_path):
    ortho = photo_field.write(tmp_path / "o.tif", photo_field.picture())
    with pytest.warns(PhenoscoutWarning, match="5.0 mm a pixel is too coarse"):
        phenoscout.measure_leaves(ortho, tmp_path / "l.gpkg", resolution_mm=5)


def test_inspect_says_how_low_to_fly_and_a_flight_at_that_height_is_good(tmp_path):
    high = photo_field.write(tmp_path / "high.tif", faults.jpeg(photo_field.picture(), 92))
    report = phenoscout.inspect_raster(high, height_m=10)
    assert (report.shows_young_spots, report.faults_pct) == (False, {"blurred_colour": 100})
    assert 4 <= report.fly_at_m <= 6
    words = CliRunner().invoke(app, ["inspect", str(high), "--height=10"]).stdout
    assert f"fly no higher than {report.fly_at_m:g} m" in words
    assert "It suits" not in words
    low = photo_field.write(tmp_path / "low.tif", faults.jpeg(photo_field.picture(1), 92), 1.25)
    assert phenoscout.inspect_raster(low).shows_young_spots


def plots_on(day, folder, **options):
    leaves = farm.write_leaves(
        folder / f"l{day}.gpkg",
        farm.crop(0, 0, 2, 10),
        farm.box(0, 0, 2, 2),
        date=f"2026-07-{day}",
        **options,
    )
    layer = farm.write_layer(folder / f"layer{day}.gpkg", [farm.box(0, 0, 2, 2)], plot=[1])
    return phenoscout.summarise_plots(leaves, folder / f"p{day}.gpkg", plots=layer, id_field="plot").output


def test_a_poor_flight_is_flagged_and_not_silently_compared_with_a_good_one(tmp_path):
    good = plots_on(10, tmp_path)
    with pytest.warns(PhenoscoutWarning, match="Flagged hazy: plot 1. Young spots may be hidden"):
        poor = plots_on(20, tmp_path, quality="hazy")
    assert [farm.column(path, "plots", "unreadable_pct") for path in (good, poor)] == [[0], [100]]
    with pytest.raises(PhenoscoutError, match=r"On 2026-07-20 the pictures can't show young spots \(hazy\)"):
        phenoscout.follow_season([good, poor], tmp_path / "s.gpkg")
    with warnings.catch_warnings(action="ignore", category=PhenoscoutWarning):
        phenoscout.follow_season([good, poor], tmp_path / "s.gpkg", allow_mixed=True)
    assert "mixed_methods" in farm.column(tmp_path / "s.gpkg", "season", "flags")[0]
