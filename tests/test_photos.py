"""From a folder of photos to their points and leaves. The stand-in models know the drawn leaves."""

import datetime
import shutil
from contextlib import nullcontext
from unittest import mock

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import ExifTags, Image

import phenoscout
from phenoscout import errors
from phenoscout.cameras.optics import read_optics
from phenoscout.ground import WGS84, Frame, reprojected
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.quality import Quality
from phenoscout.photos.class_canvas import ClassCanvas
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.simulation.spot_photos import save_photo
from tests import farm, garden
from tests.stand_ins import ColourClassifier, ColourDetector, colour_classes
from tests.test_cli import run

STAND_INS = {"leaf_model": ColourDetector(), "pixel_model": ColourClassifier()}
PITCH_PX = 40
PIXEL_MM = 2.5


def canopy(diseased=lambda row, column: False, side=20, radius_px=15):
    """A square of round leaves, 100 to the square metre. A diseased one has a spot."""
    picture = np.full((side * PITCH_PX, side * PITCH_PX, 3), garden.SOIL, np.uint8)
    for row, column in np.ndindex(side, side):
        centre = column * PITCH_PX + PITCH_PX // 2, row * PITCH_PX + PITCH_PX // 2
        cv2.circle(picture, centre, radius_px, garden.LEAF, -1)
        if diseased(row, column):
            cv2.circle(picture, centre, 4, garden.LESION, -1)
    return picture


def shoot(path, x, y, pixels=None, pixel_mm=PIXEL_MM, number=1, **tags):
    path.parent.mkdir(exist_ok=True, parents=True)
    place = reprojected(shapely.Point(x, y), farm.CRS, WGS84)
    save_photo(path, canopy() if pixels is None else pixels, place, number, pixel_mm, **tags)
    return path


def retag(path, change=None, xmp=None, to=None):
    """Save a photo again, with its EXIF changed by a function, or with other XMP."""
    with Image.open(path) as image:
        image.load()
        exif = image.getexif()
        for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
            exif.get_ifd(directory)
        if change:
            change(exif)
        stored = image.info["xmp"]
        image.save(to or path, exif=exif.tobytes(), xmp=xmp(stored) if xmp else stored, quality=95)


def measure(folder, **options):
    """A drawing has no real detail, so its quality is judged only for the real models."""
    as_good = mock.patch.object(Judge, "__call__", return_value=Quality(2.5, 2.5, ()))
    with nullcontext() if "leaf_model" in options else as_good:
        summary = phenoscout.measure_photos(
            folder / "in", folder / "p.gpkg", overwrite=True, **STAND_INS | options
        )
    return summary, phenoscout.read_layer(folder / "p.gpkg", "photos").set_index("picture")


def test_a_photo_is_placed_scaled_and_measured_only_around_its_centre(tmp_path):
    """Only the outer leaves are diseased in one photo, and every other leaf in the next."""
    shoot(tmp_path / "in/a.jpg", 0, 0, canopy(lambda row, column: max(abs(row - 9.5), abs(column - 9.5)) > 8))
    shoot(tmp_path / "in/day/B.JPG", 20, 0, canopy(lambda row, column: (row + column) % 2))
    summary, photos = measure(tmp_path)
    assert photos.to_crs(farm.CRS).get_coordinates().to_numpy() == pytest.approx(
        np.array([[0, 0], [20, 0]]), abs=0.01
    )
    assert photos.pixel_mm.tolist() == pytest.approx([PIXEL_MM] * 2, rel=0.001)
    assert photos.di_pct.tolist() == pytest.approx([0, 50], abs=1)
    assert (100 <= photos.n_leaves["day/B.JPG"] <= 135, 133 <= photos.n_leaves["a.jpg"] <= 200) == (
        True,
        True,
    )
    assert (photos.di_low_pct["day/B.JPG"] < 41, 3 < photos.di_high_pct["a.jpg"] < 12) == (True, True)
    leaves = phenoscout.read_layer(summary.output, "leaves")
    assert (leaves.leaf_id.is_unique, len(leaves)) == (True, summary.leaves)
    assert leaves.area.median() == pytest.approx(np.pi * (15 * PIXEL_MM / 1000) ** 2, rel=0.08)
    assert photos.time["a.jpg"] == datetime.datetime(2026, 7, 28, 9, 0, 9)
    assert set(leaves.date.astype(str)) == {"2026-07-28"}


def test_a_photo_that_cannot_tell_two_percent_from_five_is_read_on(tmp_path):
    shoot(tmp_path / "in/a.jpg", 0, 0, canopy(lambda row, column: row % 6 == 3 and column % 5 == 2, side=30))
    _, photos = measure(tmp_path)
    assert (400 <= photos.n_leaves["a.jpg"] <= 500, photos.di_pct["a.jpg"]) == (
        True,
        pytest.approx(3.3, abs=1),
    )


def test_leaves_lie_by_the_yaw_but_count_at_the_centre(tmp_path):
    """The top half of the photo is diseased, and its top edge points east."""
    path = shoot(tmp_path / "in/a.jpg", 0.2, 0, canopy(lambda row, column: row < 10))
    retag(path, xmp=lambda text: text.replace(b'YawDegree="+0.00"', b'YawDegree="+90.00"'))
    summary, _ = measure(tmp_path)
    leaves = phenoscout.read_layer(summary.output, "leaves").to_crs(farm.CRS)
    assert ((leaves.centroid.x > 0.2) == (leaves.lesions > 0)).all()
    plots = farm.write_layer(
        tmp_path / "plots.gpkg", [farm.box(-3, -3, 0, 3), farm.box(0, -3, 3, 3)], n=[1, 2]
    )
    with pytest.warns(errors.FlaggedPlotWarning):
        phenoscout.summarise_plots(summary.output, tmp_path / "o.gpkg", plots=plots, id_field="n")
    assert farm.column(tmp_path / "o.gpkg", "plots", "n_leaves") == [None, len(leaves)]


def test_bad_photos_are_listed_with_the_reason_and_have_no_incidence(tmp_path):
    folder = tmp_path / "in"
    for number in range(3):
        shoot(folder / f"good{number}.jpg", 0, 20 * number)
    shoot(folder / "oblique.jpg", 20, 0, tilt_deg=40)
    shoot(folder / "too_high.jpg", 40, 0, pixel_mm=10)
    shoot(folder / "few_leaves.jpg", 60, 0, canopy(radius_px=0))
    shoot(folder / "small_leaves.jpg", 80, 0, canopy(radius_px=7))
    shoot(folder / "too_small.jpg", 100, 0, canopy(side=2))
    shoot(folder / "other_day.jpg", 120, 0, number=200_000)
    shoot(folder / "no_colour.jpg", 140, 0, canopy()[..., 1])
    retag(shoot(folder / "untagged.jpg", 0, 0), lambda exif: exif.get_ifd(ExifTags.IFD.GPSInfo).clear())
    retag(shoot(folder / "no_lens.jpg", 160, 0), lambda exif: exif.get_ifd(ExifTags.IFD.Exif).pop(41989))
    retag(shoot(folder / "no_height.jpg", 180, 0), xmp=lambda text: b"<not xml")
    cut = shoot(folder / "damaged.jpg", 200, 0)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    shoot(folder / "damaged black.jpg", 220, 0, 0 * canopy())
    (folder / "damaged text.jpg").write_text("Not found")
    (folder / "notes.txt").write_text("A stray file")
    with pytest.warns(errors.PhenoscoutWarning) as caught:
        summary, photos = measure(tmp_path)
    bad = photos[~photos.index.str.startswith("good")]
    assert bad["flags"].tolist() == [name.removesuffix(".jpg").split()[0] for name in bad.index]
    assert (len(bad), bad.di_pct.isna().all(), summary.readable) == (13, True, 3)
    assert sum("With this camera, fly 10.0 m above the crop" in str(w.message) for w in caught) == 1


@pytest.mark.parametrize(
    ("options", "pixel_mm"),
    [
        ({"crop_height_m": 5.4}, 2),
        ({"height_m": 20}, 2),
        ({"height_m": 21, "crop_height_m": 1}, 2),
        ({"pixel_size_mm": 2}, 2),
        ({"focal_length_mm": 2 * 382}, 1.25),
    ],
)
@pytest.mark.filterwarnings("ignore:The typical leaf")
def test_options_set_the_scale(tmp_path, options, pixel_mm):
    """The photo was taken 25 m above a crop of 0.4 m, with a lens of 382 mm."""
    shoot(tmp_path / "in/a.jpg", 0, 0)
    assert measure(tmp_path, **options)[0].pixel_mm == pytest.approx(pixel_mm, rel=0.002)


def test_a_terrain_model_corrects_the_height_above_the_take_off_point(tmp_path):
    for number, x in enumerate((5, 15, 500)):
        shoot(tmp_path / f"in/{x}.jpg", x, 5, number=number)
    transform = Affine(10, 0, 0, 0, -10, 10)
    with rasterio.open(
        tmp_path / "in/t.tif", "w", "GTiff", 2, 1, 1, farm.CRS.to_wkt(), transform, "float32"
    ) as dem:
        dem.write(np.array([[[100, 105]]], np.float32))
    with pytest.warns(errors.PhenoscoutWarning, match="started at 100.0 m|no_height"):
        _, photos = measure(tmp_path, dem=tmp_path / "in/t.tif")
    assert photos.height_m[["5.jpg", "15.jpg"]].tolist() == pytest.approx([25, 20], abs=0.03)
    assert photos["flags"]["500.jpg"] == "no_height"
    with pytest.warns(errors.SkippedInputWarning):
        _, photos = measure(tmp_path, dem=tmp_path / "in/t.tif", take_off_m=102)
    assert photos.height_m["5.jpg"] == pytest.approx(27, abs=0.03)


def test_leaves_of_an_unlikely_size_say_that_the_scale_is_wrong(tmp_path):
    shoot(tmp_path / "in/a.jpg", 0, 0)
    with (
        pytest.warns(errors.HeightWarning, match="recorded height is far above the one that you gave"),
        pytest.warns(errors.HeightWarning, match="typical leaf measures 7 cm².*higher than they say"),
    ):
        summary, _ = measure(tmp_path, height_m=10)
    assert "typical leaf" in summary.limits[-1]


def test_untagged_tiffs_from_a_pole_take_their_places_from_a_table(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("a", "b"):
        Image.fromarray(canopy()).save(folder / f"{name}.tif")
    with pytest.raises(errors.PictureError, match="`places`"):
        measure(tmp_path)
    (places := tmp_path / "places.csv").write_text(
        "File;Lat;Lon;Height\nC:\\pole\\A.TIF;51,5;9,9;2,5\nb;51,5002;9,9;"
    )
    _, photos = measure(tmp_path, places=places, height_m=2, focal_length_mm=38.25)
    assert photos.pixel_mm.tolist() == pytest.approx([2.5, 2], rel=0.002)
    assert photos.to_crs(farm.CRS).geometry.y.tolist() == pytest.approx([0, 22.25], abs=0.05)


def test_a_tiff_has_its_tags_read_too(tmp_path):
    jpeg = shoot(tmp_path / "a.jpg", 0, 0)
    (tmp_path / "in").mkdir()
    with Image.open(jpeg) as image:
        exif = image.getexif()
        exif[ExifTags.Base.XMLPacket] = image.info["xmp"]
        Image.fromarray(canopy()).save(tmp_path / "in/a.tif", exif=exif)
    assert measure(tmp_path)[0].pixel_mm == pytest.approx(PIXEL_MM, rel=0.001)


def test_photos_that_overlap_are_one_site_but_a_long_series_is_not(tmp_path):
    for number in range(7):
        shoot(tmp_path / f"in/{number}.jpg", 0.9 * number, 0)
    summary, photos = measure(tmp_path, sample=20)
    assert (photos.site.tolist(), summary.sites) == ([1, 1, 1, 2, 2, 2, 3], 3)


def test_an_interrupted_run_goes_on_and_gives_the_same(tmp_path):
    for number in range(4):
        shoot(
            tmp_path / f"in/{number}.jpg", 20 * number, 0, canopy(lambda row, column, n=number: row % 4 < n)
        )
    _, whole = measure(tmp_path, sample=30)

    def stop(progress):
        if progress.done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure(tmp_path, sample=30, progress=stop)
    summary, resumed = measure(tmp_path, sample=30)
    assert (summary.resumed_photos, resumed.equals(whole)) == (2, True)
    assert not list(tmp_path.glob("*.resume"))


def test_workers_give_what_one_process_gives_and_a_blurred_photo_is_no_healthy_point(demo, tmp_path):
    (folder := tmp_path / "in").mkdir()
    first, second, *_ = sorted((demo[0] / "farm/photos").iterdir())
    shutil.copy(first, folder)
    with Image.open(second) as image:
        blurred = Image.fromarray(cv2.GaussianBlur(np.array(image), (0, 0), 3))
        blurred.save(folder / second.name, exif=image.info["exif"], xmp=image.info["xmp"], quality=92)
    tables = []
    for workers in (1, 2):
        with pytest.warns(errors.PictureQualityWarning, match="blurred"):
            tables.append(measure(tmp_path, leaf_model=None, pixel_model=None, workers=workers, sample=30)[1])
    assert tables[0].equals(tables[1])
    assert (tables[0].di_pct.isna().tolist(), "blurred" in tables[0]["flags"].iloc[1]) == (
        [False, True],
        True,
    )


def test_real_dji_photos_agree_on_the_ground_and_are_too_high(data, tmp_path):
    result = run("photos", data / "photos/beach", "-o", tmp_path / "p.gpkg")
    assert (result.exit_code, "With this camera, fly 2.3 m above the crop" in result.stderr) == (0, True)
    photos = phenoscout.read_layer(tmp_path / "p.gpkg", "photos")
    assert set(photos["flags"]) == {"too_high"}
    # Its sensor is 6.17 mm wide, behind a lens of 3.61 mm.
    assert photos.pixel_mm[0] == pytest.approx(39.7 * 6.17 / 3.61 / 4, rel=0.02)
    assert ground_misfit_m(data / "photos/beach", photos.iloc[:2]) < 3
    assert read_optics(data / "photos/banana/DJI_0220.JPG").focal_px == pytest.approx(1913.33, abs=0.01)


def ground_misfit_m(folder, pair):
    """The median distance between where two photos put the same features."""
    pictures = [cv2.imread(str(folder / name), cv2.IMREAD_REDUCED_GRAYSCALE_4) for name in pair.picture]
    (first, first_keys), (second, second_keys) = (
        cv2.SIFT.create(2000).detectAndCompute(p, None) for p in pictures
    )
    matches = [
        a for a, b in cv2.BFMatcher().knnMatch(first_keys, second_keys, 2) if a.distance < 0.6 * b.distance
    ]
    assert len(matches) > 30
    places = [[first[m.queryIdx].pt for m in matches], [second[m.trainIdx].pt for m in matches]]
    on_map = []
    for photo, picture, at in zip(pair.itertuples(), pictures, places, strict=True):
        metres = (np.array(at) - np.divide(picture.shape[::-1], 2)) * (1, -1) * 4 * photo.pixel_mm / 1000
        on_map.append(Frame(pair.crs, photo.geometry, photo.yaw_deg).to_map(shapely.points(metres)))
    return np.median(shapely.distance(*on_map))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent"], "no folder absent"),
        (["empty"], "holds no JPEG or TIFF"),
        (["in", "--height", "0"], "--height must be"),
        (["in", "--sample", "0"], "--sample must be"),
        (["in", "--height", "5", "--pixel-size", "1"], "Give one of them"),
        (["in", "--take-off", "5"], "Give --dem"),
        (["in", "--places", "other.csv"], "names none of the photos"),
        (["in", "--places", "twice.csv"], "line 3: a is listed twice"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    shoot(tmp_path / "in/a.jpg", 0, 0)
    (tmp_path / "empty").mkdir()
    (tmp_path / "other.csv").write_text("picture,lon,lat\nb,9.9,51.5")
    (tmp_path / "twice.csv").write_text("picture,lon,lat\na,9.9,51.5\na,9.9,51.6")
    result = run("photos", *arguments, "-o", "p.gpkg")
    assert (result.exit_code, words in result.stderr, list(tmp_path.glob("p.gpkg*"))) == (1, True, [])


def test_a_plan_snakes_over_the_field_and_keeps_off_an_obstacle(tmp_path):
    field = farm.write_layer(tmp_path / "f.gpkg", [farm.box(0, 0, 60, 100)], crs="EPSG:4326")
    pylon = farm.write_layer(tmp_path / "o.gpkg", [shapely.Point(30, 50)])
    plan = phenoscout.plan_flight(
        tmp_path / "plan.gpkg",
        field=field,
        exclude=pylon,
        exclude_buffer_m=15,
        focal_length_mm=72.12,
        image_width_px=4800,
    )
    points = phenoscout.read_layer(tmp_path / "plan.gpkg").to_crs(farm.CRS)
    assert (plan.photos, points.distance(shapely.Point(30, 50)).min() > 15) == (14, True)
    assert np.sign(points.geometry.y.diff()[1:]).round().tolist().count(-1) in range(3, 6)
    assert points.geometry.x.round(-1).tolist() == [10] * 5 + [30] * 4 + [50] * 5
    assert (plan.height_m, plan.missed_focus_m, plan.batteries) == pytest.approx((10, 28.28, 1), rel=0.001)
    assert (1 / plan.shutter_s, plan.minutes) == pytest.approx((600, (plan.route_m / 5 + 14 * 5) / 60))
    kml = geopandas.read_file(tmp_path / "plan.kml").to_crs(farm.CRS)
    assert kml.distance(points).max() < 0.01
    assert (tmp_path / "plan.csv").read_text(encoding="utf-8-sig").splitlines()[0] == "point,lon,lat"


def test_a_plan_from_a_sample_photo_warns_of_flying_low_and_of_wide_gaps(data, tmp_path):
    field = farm.write_layer(tmp_path / "f.gpkg", [farm.box(0, 0, 300, 200)])
    photo = data / "photos/beach/DJI_0020.JPG"
    result = run("plan", "--field", field, "--spacing", 60, "--photo", photo, "-o", tmp_path / "p.gpkg")
    assert all(
        words in result.stderr for words in ("2.3 m above the crop is low", "Wires", "downwash", "unknown")
    )
    assert all(words in result.stdout for words in ("on 1 battery", "under 85 m wide", "no mission"))


def test_windows_that_overlap_are_classed_once_and_as_the_whole_is():
    class Counting(ColourClassifier):
        seen = 0

        def classify(self, patch):
            self.seen += patch.valid.size
            return super().classify(patch)

    pixels = canopy(lambda row, column: row % 2).transpose(2, 0, 1).astype(np.float32)
    whole = Patch(Box(0, 0, 800, 800), pixels, np.ones((800, 800), bool))
    canvas = ClassCanvas(classifier := Counting())
    for box in Box(200, 200, 600, 600), Box(0, 200, 400, 600), Box(0, 0, 600, 400), Box(50, 50, 99, 99):
        assert (canvas.classes(whole.part(box)).classes == colour_classes(whole.part(box).pixels)).all()
    assert classifier.seen == 400 * 400 + 232 * 400 + 600 * 232
