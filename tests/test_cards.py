"""What is really on a camera's card: any maker's tags, several cameras, and several flights and fields."""

import datetime
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import phenoscout
from phenoscout import errors
from phenoscout.cameras.optics import read_optics
from tests import farm
from tests.test_cli import run
from tests.test_photos import canopy, measure, retag, shoot

TAG = ExifTags.Base
A_DAY = 9600
"""Photos are numbered 9 s apart."""
SICK = canopy(lambda row, column: (row + column) % 2)


def packet(body="", **attributes):
    tags = " ".join(f'any:{name}="{value}"' for name, value in attributes.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:any="any" {tags}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def optics(tmp_path, xmp=b"", main=None, **shot):
    """A picture of 400 by 300 pixels. A lens of 43 mm is 497 pixels long."""
    exif = Image.Exif()
    exif.update({TAG[name]: value for name, value in (main or {}).items()})
    exif.get_ifd(ExifTags.IFD.Exif).update({TAG[name]: value for name, value in shot.items()})
    Image.new("RGB", (400, 300)).save(tmp_path / "a.jpg", exif=exif, xmp=xmp)
    return read_optics(tmp_path / "a.jpg")


def with_laser(path, range_m, status="Normal"):
    laser = f'drone-dji:LRFStatus="{status}" drone-dji:LRFTargetDistance="{range_m}" drone-dji:Rel'
    retag(path, xmp=lambda text: text.replace(b"drone-dji:Rel", laser.encode()))


SKYDIO = """<any:CameraOrientationNED rdf:parseType="Resource">
<any:Pitch>-50</any:Pitch></any:CameraOrientationNED>
<any:VehicleOrientationNED any:Pitch="-90"/>"""


@pytest.mark.parametrize(
    ("xmp", "height_m", "tilt_deg"),
    [
        (packet(RelativeAltitude="+7.5", GimbalPitchDegree="-50", Pitch="0"), 7.5, 40),
        (packet(GimbalPitchDegree="+0.00", GimbalRollDegree="+0.00", GimbalYawDegree="+0.00"), None, None),
        (packet(GimbalPitchDegree="+0.00", GimbalRollDegree="+0.00", GimbalYawDegree="+12.00"), None, 90),
        (packet("<any:CameraPitchDegree>-50</any:CameraPitchDegree>", AboveGroundAltitude="15/2"), 7.5, 40),
        (packet(SKYDIO), None, 40),
        (packet(Pitch="0", Roll="40", AboveGroundAltitude="1/0"), None, 40),
    ],
    ids=["DJI", "Mini 2", "level", "Parrot", "Skydio", "Pix4D"],
)
def test_every_makers_height_and_tilt(tmp_path, xmp, height_m, tilt_deg):
    for found in (optics(tmp_path, xmp), optics(tmp_path, main={"XMLPacket": xmp})):
        assert (found.height_m, found.tilt_deg) == pytest.approx((height_m, tilt_deg))


def test_djis_maker_note_gives_the_tilt_that_an_editor_dropped(tmp_path):
    note = struct.pack("<HHHIfHHIf", 2, 9, 11, 1, -50, 10, 11, 1, 30)
    found = optics(tmp_path, main={"Make": "DJI"}, MakerNote=note)
    assert (found.tilt_deg, found.yaw_deg) == (40, 30)


@pytest.mark.parametrize(
    ("make", "times", "is_in_doubt"), [("DJI", 2, False), ("Apple", 1, False), ("Other", 1, True)]
)
def test_a_digital_zoom_counts_only_where_the_lens_is_known_to_lack_it(tmp_path, make, times, is_in_doubt):
    found = optics(tmp_path, main={"Make": make}, FocalLengthIn35mmFilm=43, DigitalZoomRatio=2)
    assert (round(found.focal_px / times), found.is_lens_in_doubt) == (497, is_in_doubt)


@pytest.mark.parametrize(("width_px", "focal_px"), [(4000, 800), (400, None)])
def test_a_photo_that_an_editor_shrank_never_passes_for_finer(tmp_path, width_px, focal_px):
    """The sensor has 4,000 pixels on 22.3 mm."""
    sensor = {"FocalLength": 44.6, "FocalPlaneXResolution": 4000 / 2.23, "FocalPlaneResolutionUnit": 3}
    found = optics(tmp_path, main={"Software": "An editor"}, ExifImageWidth=width_px, **sensor)
    assert found.focal_px == pytest.approx(focal_px)


@pytest.mark.parametrize("options", [{}, {"pixel_size_mm": 2.5}, {"height_m": 25}])
def test_a_lasers_longer_range_wins_and_is_named(tmp_path, options):
    """The record says 25 m, and so 2.5 mm."""
    with_laser(shoot(tmp_path / "in/a.jpg", 0, 0), 37.5)
    with pytest.warns(errors.PhenoscoutWarning) as caught:
        _, photos = measure(tmp_path, **options)
    assert (photos.pixel_mm.item(), photos["flags"].item()) == (pytest.approx(3.75, rel=0.002), "too_high")
    assert "laser's range and the height disagree" in str(caught[0].message)


def test_a_laser_serves_where_the_record_is_under_the_crop_but_not_when_it_failed(tmp_path):
    with_laser(shoot(tmp_path / "in/a.jpg", 0, 0, pixel_mm=-1), 25)
    with_laser(shoot(tmp_path / "in/b.jpg", 20, 0), 1200, "TooFar")
    assert measure(tmp_path)[1].pixel_mm.tolist() == pytest.approx([2.5, 2.5], rel=0.002)


def test_a_table_of_altitudes_is_named(tmp_path):
    shoot(tmp_path / "in/a.jpg", 0, 0)
    (places := tmp_path / "ppk.csv").write_text("image,latitude,longitude,height\na.jpg,51.5,9.9,187.4")
    with pytest.raises(errors.TableError, match=r"column 'height'.*187.4 m.*altitude"):
        measure(tmp_path, places=places, height_m=25)


def test_of_one_shot_only_the_finest_colour_photo_counts_and_the_rest_get_no_advice(tmp_path):
    shoot(tmp_path / "in/1_Z.jpg", 0, 0, SICK)
    for name, lens_mm, pixels in (("1_W", 24, canopy()), ("1_MS_G", 900, canopy()[..., 1])):
        path = shoot(tmp_path / f"in/{name}.jpg", 0.3, 0, pixels)
        retag(path, lambda exif, mm=lens_mm: exif.get_ifd(ExifTags.IFD.Exif).update({41989: mm}))
    summary, _ = measure(tmp_path)
    assert (summary.flagged, summary.readable, round(summary.di_pct, -1)) == ({"twin": 2}, 1, 50)


def test_heic_is_read_and_every_other_file_is_counted(tmp_path):
    """The HEIC file is of `canopy`, with every other row diseased."""
    shoot(tmp_path / "in/a.jpg", 20, 0, SICK)
    shutil.copy(Path(__file__).with_name("canopy.heic"), tmp_path / "in/b.HEIC")
    for name in ("a.DNG", "c.DNG", "log.MRK"):
        (tmp_path / "in" / name).touch()
    with pytest.warns(errors.SkippedInputWarning, match=r"These pictures aren't read: c\.DNG"):
        summary, photos = measure(tmp_path, sample=50)
    assert (photos.di_pct["b.HEIC"], summary.unread) == (
        pytest.approx(50, abs=8),
        ["a.DNG", "c.DNG", "log.MRK"],
    )
    assert "2 DNG, 1 MRK" in run("photos", tmp_path / "in", "-o", tmp_path / "q.gpkg", "--sample", 1).stdout


@pytest.mark.parametrize("days", [1, 7])
def test_two_flights_over_one_field_are_kept_apart(tmp_path, days):
    for number in range(3):
        shoot(tmp_path / f"in/clean{number}.jpg", 20 * number, 0, number=number - days * A_DAY)
    for number in range(2):
        shoot(tmp_path / f"in/sick{number}.jpg", 20 * number + 8, 5, SICK, number=number)
    first = datetime.date(2026, 7, 28 - days)
    with pytest.warns(errors.SkippedInputWarning, match=rf"2 flights: {first} \(3\), 2026-07-28 \(2\)"):
        latest, earlier = (measure(tmp_path, sample=50, date=day)[0] for day in (None, first))
    assert (str(latest.date), round(latest.di_pct, -1), latest.flagged) == (
        "2026-07-28",
        50,
        {"other_day": 3},
    )
    assert (earlier.date, earlier.di_pct, earlier.flagged) == (first, 0, {"other_day": 2})
    with pytest.raises(errors.PictureError, match="No photo is of 2026-07-01"):
        measure(tmp_path, date="2026-07-01")


def test_two_fields_of_one_card_are_never_averaged(tmp_path):
    for number in range(6):
        x, y = 20 * (number % 3), 20 * (number // 3)
        shoot(tmp_path / f"in/a{number}.jpg", x, y, number=number - A_DAY)
        shoot(tmp_path / f"in/b{number}.jpg", x + 600, y, SICK, number=number)
    summary, _ = measure(tmp_path, sample=50)
    assert (summary.di_pct, np.round(summary.fields_di_pct, -1).tolist()) == (None, [0, 50])
    field = farm.write_layer(tmp_path / "f.gpkg", [farm.box(590, -10, 650, 30)])
    spray = phenoscout.prescribe_spray(
        summary.output, tmp_path / "s.gpkg", field=field, cell_m=10, rate_l_ha=200
    )
    assert phenoscout.read_layer(spray.output).seen_di_pct.min() > 40


def test_a_flight_whose_leaves_are_all_too_small_for_its_record_does_not_count(tmp_path):
    shoot(tmp_path / "in/a.jpg", 0, 0, pixel_mm=1.25)
    with pytest.warns(errors.PhenoscoutWarning):
        assert measure(tmp_path)[0].flagged == {"small_leaves": 1}
