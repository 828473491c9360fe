"""Camera folders and mosaics for the rice tests."""

import datetime
from functools import cache

import numpy as np
from PIL import ExifTags, Image

from phenoscout.simulation.paddy import paddy_frames
from phenoscout.vector.reading import read_rows

FIRST = datetime.date(2026, 8, 1)
HEADING = datetime.date(2026, 8, 8)


@cache
def frames():
    """The 11 o'clock frame of 17 days."""
    return [(time, image) for time, image in paddy_frames(FIRST, 17, HEADING, 5) if time.hour == 11]


def save(path, image=None, *, taken=None, edited=None, gps=None, turned=False):
    exif = Image.Exif()
    image = image or frames()[7][1]
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    if edited:
        exif[ExifTags.Base.DateTime] = edited
    if gps:
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(enumerate(gps, 1))
    if turned:
        exif[ExifTags.Base.Orientation] = 6
        image = image.transpose(Image.Transpose.ROTATE_90)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=92, exif=exif)
    return path


def camera(folder, **exif):
    for time, image in frames():
        save(folder / f"{time:%Y%m%d%H%M}.jpg", image, **exif)
    return folder


def table(path, layer):
    return [values for _, values in read_rows(path, layer)]


def plot_picture(headed, seed, side=96):
    """Green noise, with yellow specks once it has headed."""
    rng = np.random.default_rng(seed)
    pixels = rng.uniform(0.3, 1, (side // 4, side // 4, 1)) * (60, 150, 50)
    pixels[rng.random(pixels.shape[:2]) < 0.15 * headed] = (230, 200, 60)
    return pixels.astype(np.uint8).repeat(4, axis=0).repeat(4, axis=1)
