"""A photo is a file with its time, place and scale, or with the reasons why it can't be used."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyproj
import shapely

from phenoscout.cameras.optics import Optics, read_optics
from phenoscout.cameras.pictures import read_header
from phenoscout.errors import PictureError
from phenoscout.ground import WGS84, Frame, reprojected


@dataclass(eq=False)
class Photo:
    """A photo has a number from 1, and a `name` that is its path within the folder.

    `degrees` is its place in WGS 84, and `height_m` the camera's height above the leaves. `flags` say why it
    can't be used, and `doubts` which of the sources of its scale disagree.
    """

    number: int
    path: Path
    name: str
    optics: Optics | None = None
    time: datetime.datetime | None = None
    degrees: shapely.Point | None = None
    height_m: float | None = None
    pixel_mm: float | None = None
    flags: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, number: int, path: Path, folder: Path) -> "Photo":
        """Return a photo with what its own tags say."""
        photo = cls(number, path.absolute(), path.relative_to(folder).as_posix())
        try:
            header = read_header(path)
            photo.optics = read_optics(path)
        except PictureError:
            photo.flags = ["damaged"]
            return photo
        photo.time = datetime.datetime.fromisoformat(header.taken) if header.taken else None
        if header.longitude is not None:
            photo.degrees = shapely.Point(header.longitude, header.latitude)
        return photo

    def frame(self, crs: pyproj.CRS) -> Frame:
        """Return a frame whose origin is the photo's centre, and whose y axis runs to its top edge."""
        yaw_deg = self.optics.yaw_deg if self.optics else None
        return Frame(crs, reprojected(self.degrees, WGS84, crs), yaw_deg or 0)


def utm_crs(photos: Sequence[Photo]) -> pyproj.CRS:
    """Return the UTM zone of the photos' middle, and refuse photos of which none has a place."""
    places = shapely.get_coordinates([photo.degrees for photo in photos if photo.degrees])
    if not len(places):
        raise PictureError(
            f"None of the {len(photos):,} photos has a place in its tags. Turn on the camera's GPS, copy the "
            "photos without a messenger app, or give a table of `places`."
        )
    longitude, latitude = np.median(places, axis=0)
    return pyproj.CRS((32600 if latitude >= 0 else 32700) + int((longitude + 180) // 6) % 60 + 1)
