"""Time-lapse videos, Unix times in names, and folders of several seasons."""

import datetime

import cv2
import numpy as np
import pytest
from PIL import Image

import phenoscout
from phenoscout import errors
from tests import paddy


def film(path, frames):
    """As a Brinno writes it: Motion JPEG in AVI."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft.avi")
    writer = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*"MJPG"), 10, (840, 560))
    for frame in frames:
        writer.write(np.array(frame)[..., ::-1].copy())
    writer.release()
    return draft.rename(path)


def images():
    return [image for _, image in paddy.frames()]


def heading(source, tmp_path, **options):
    summary = phenoscout.estimate_heading(source, tmp_path / "h.gpkg", overwrite=True, **options)
    return summary.cameras[0], phenoscout.read_layer(summary.output, "frames")


def test_a_video_is_dated_like_its_pictures(tmp_path):
    video = film(tmp_path / "Süd 100%d.AVI", images())
    with pytest.raises(errors.SettingError, match=r"`interval_minutes`.*`video_start="):
        heading(video, tmp_path)
    row, frames = heading(video, tmp_path, video_start="2026-08-01 11:00", interval_minutes=1440)
    assert (row["camera"], row["heading_date"], row["flags"]) == ("Süd 100%d", paddy.HEADING, None)
    assert frames["time"].tolist() == [str(time) for time, _ in paddy.frames()]


def test_a_cameras_videos_follow_each_other_unless_their_names_have_times(tmp_path):
    film(tmp_path / "a/TLC9.AVI", images()[:3])
    film(tmp_path / "a/TLC10.AVI", images()[3:5])
    film(tmp_path / "a/Z_20260805_0900.AVI", images()[5:7])
    _, frames = heading(
        tmp_path / "a", tmp_path, video_start="2026-08-01T12:00", interval_minutes=240, video_hours="8-16"
    )
    assert [time[8:13] for time in frames["time"]] == [
        "01 12",
        "01 16",
        "02 08",
        "02 12",
        "02 16",
        "05 09",
        "05 13",
    ]


def test_a_video_that_skips_its_nights_gets_no_date_without_its_hours(tmp_path):
    video = film(tmp_path / "a.avi", images())
    row, _ = heading(video, tmp_path, video_start="2026-08-01T08:00", interval_minutes=240)
    assert (row["heading_date"], row["flags"]) == (None, "daylight_at_night")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"video_start": "2026-08-01"}, "a day and a time"),
        ({"video_hours": "16-8"}, "first and last time"),
        ({"interval_minutes": 0}, "must be between"),
    ],
)
def test_a_wrong_timing_is_refused(tmp_path, options, words):
    with pytest.raises(errors.SettingError, match=words):
        heading(film(tmp_path / "a.avi", images()[:2]), tmp_path, **{"interval_minutes": 60} | options)


def test_a_file_that_is_no_video_is_refused(tmp_path):
    (tmp_path / "a.avi").write_bytes(b"RIFF")
    with pytest.raises(errors.PictureError, match=r"a\.avi is not a video"):
        heading(tmp_path / "a.avi", tmp_path, video_start="2026-08-01T08:00", interval_minutes=60)


@pytest.mark.parametrize(("hours_east", "digits"), [(9, ""), (-6, "123"), (0, "")])
def test_unix_times_become_local_by_the_daylight(tmp_path, hours_east, digits):
    zone = datetime.timezone(datetime.timedelta(hours=hours_east))
    times = [datetime.datetime(2026, 8, 1, hour, tzinfo=zone) for hour in range(0, 24, 3)]
    for time, image in zip(times, images(), strict=False):
        picture = image if 6 <= time.hour <= 18 else Image.new("RGB", image.size, (20, 20, 20))
        paddy.save(tmp_path / f"a/cam_{time.timestamp():.0f}{digits}.jpg", picture)
    _, frames = heading(tmp_path / "a", tmp_path)
    assert frames["time"].tolist() == [f"{time:%Y-%m-%d %H:%M:%S}" for time in times]


def test_a_zone_near_the_date_line_gets_a_warning(tmp_path):
    paddy.save(tmp_path / "a/1785535200.jpg")
    with pytest.warns(errors.DateWarning, match="UTC-10. That is near the date line"):
        heading(tmp_path / "a", tmp_path)


def test_exif_wins_over_a_unix_time_of_another_day(tmp_path):
    paddy.save(tmp_path / "a/1785538800.jpg", taken="2026:08:01 08:00:00")
    assert heading(tmp_path / "a", tmp_path)[1]["time"].tolist() == ["2026-08-01 08:00:00"]


def test_sort_takes_every_season(tmp_path):
    for year in (2025, 2026):
        for time, image in paddy.frames()[6:9]:
            paddy.save(tmp_path / f"a/{year}{time:%m%d%H%M}.jpg", image)
    folder = phenoscout.sort_windows(tmp_path / "a", tmp_path / "w", size=60).output
    assert set(phenoscout.read_layer(folder / "windows.gpkg", "windows")["picture"].str[:4]) == {
        "2025",
        "2026",
    }
