"""Opens photographs the right way up, and reads what their headers say."""

import datetime
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from phenoscout.errors import LabelError, PictureError

Pixels = NDArray[np.uint8]
"""A picture's pixels are indexed by row, column and band: red, green and blue."""
SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".hif")
MAX_PIXELS = 150_000_000

pi_heif.register_heif_opener(thumbnails=False)


@dataclass(frozen=True)
class Header:
    """A header tells a picture's size, and when and where it was taken.

    The sides are the long and the short one, whichever way up it is. `taken` is by the camera's own clock.
    """

    long_px: int
    short_px: int
    taken: str | None
    longitude: float | None
    latitude: float | None


def files_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the pictures in a folder and its subfolders, and the other files.

    Hidden files count as neither.
    """
    if not folder.is_dir():
        raise PictureError(f"There is no folder {folder}. Check the path.")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith((".", "@eaDir", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    pictures = [path for path in files if path.suffix.lower() in SUFFIXES]
    return pictures, [path for path in files if path.suffix.lower() not in SUFFIXES]


def find_named(names: Sequence[str], labels: Path) -> list[Path]:
    """Find the pictures that a file or folder of labels names.

    They are sought beside the labels and below, wherever they were when they were labelled. If the labels
    are in a folder `annotations`, as CVAT and COCO have them, its parent is searched.
    """
    folder = labels.parent if labels.is_file() else labels
    if folder.resolve().name.lower() == "annotations":
        folder = folder.resolve().parent
    found = defaultdict(list)
    paths = []
    for picture in files_under(folder)[0]:
        found[picture.name].append(picture)
    for name in names:
        named = PureWindowsPath(name)
        ending = f"/{named.as_posix().lstrip('/')}"
        files = [file for file in found[named.name] if f"/{file.resolve().as_posix()}".endswith(ending)]
        files = files or found[named.name]
        if not files and Path(name).is_absolute() and Path(name).is_file():
            files = [Path(name)]
        # The subset is in the name of the labels, and masks often have their pictures' names.
        for parent in (labels.stem.partition("_")[2].lower(), "images"):
            files = [file for file in files if file.parent.name.lower() == parent] or files
        if len(files) != 1:
            raise LabelError(
                f"{labels} names the picture {name}, and {folder} holds {len(files)} of that name. "
                "Put it there, or in a subfolder, once."
            )
        paths += files
    return paths


def read_header(path: Path) -> Header:
    """Read a picture's size, and its time and place from EXIF.

    The tag DateTime is not read, because it is the time of the last edit.
    """
    with opened(path) as image:
        exif = image.getexif()
        taken = None
        place = (None, None)
        shot = exif.get_ifd(ExifTags.IFD.Exif)
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        with suppress(ValueError):
            text = shot.get(ExifTags.Base.DateTimeOriginal) or shot.get(ExifTags.Base.DateTimeDigitized)
            taken = datetime.datetime.strptime(str(text)[:19], "%Y:%m:%d %H:%M:%S").isoformat()
        with suppress(KeyError, TypeError, ValueError):
            tag = ExifTags.GPS
            east = _degrees(gps[tag.GPSLongitude]) * {"E": 1, "W": -1}[gps[tag.GPSLongitudeRef][:1]]
            north = _degrees(gps[tag.GPSLatitude]) * {"N": 1, "S": -1}[gps[tag.GPSLatitudeRef][:1]]
            # A receiver with no fix writes zeros.
            if abs(east) <= 180 and abs(north) <= 90 and (east or north):
                place = (float(east), float(north))  # type: ignore[assignment]
        return Header(max(image.size), min(image.size), taken, *place)


def upright_size(path: Path) -> tuple[int, int]:
    """Return a picture's width and height once it is turned by its EXIF."""
    with opened(path) as image:
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if is_turned else image.size


def read_pixels(path: Path, scale: float = 1, *, upright: bool = True) -> Pixels:
    """Read a picture at `scale` times its size, turned by its EXIF unless `upright` is false.

    A JPEG is decoded at a fraction of its size where that will do.
    """
    with opened(path) as image:
        size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
        drafted = image.draft("RGB", size)
        box = drafted[1] if drafted else None
        small = image.convert("RGB").resize(size, Image.Resampling.BILINEAR, box)
        return np.array(ImageOps.exif_transpose(small) if upright else small)


@dataclass(frozen=True)
class Centre:
    """This is the square at a picture's centre, `rim` (across, down) within the edges of a decoded image.

    Most of it is never looked at, so only the parts that are asked for become arrays.
    """

    image: Image.Image
    rim: tuple[int, int] = (0, 0)

    @classmethod
    def read(cls, path: Path, side_px: int, scale: float) -> "Centre":
        """Read the square of up to `side_px`, unturned, at `scale` times its size."""
        with opened(path) as image:
            image.load()
            rim = max(image.width - side_px, 0) // 2, max(image.height - side_px, 0) // 2
            centre = cls(image if image.mode == "RGB" else image.convert("RGB"), rim)
            if scale == 1:
                return centre
            pixels = centre.part(0, 0, *centre.shape)
        size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        return cls(Image.fromarray(cv2.resize(pixels, size, interpolation=method)))

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of rows and columns."""
        return self.image.height - 2 * self.rim[1], self.image.width - 2 * self.rim[0]

    def part(self, top: int, left: int, bottom: int, right: int) -> Pixels:
        """Return the pixels of a box that lies within the square."""
        across, down = self.rim
        return np.asarray(self.image.crop((left + across, top + down, right + across, bottom + down)))

    def thinned(self, step_px: int) -> Pixels:
        """Return about one pixel in `step_px` along each side."""
        rows, columns = self.shape
        box = (*self.rim, self.rim[0] + columns, self.rim[1] + rows)
        size = -(-columns // step_px), -(-rows // step_px)
        return np.asarray(self.image.resize(size, Image.Resampling.NEAREST, box))


def read_mask(path: Path) -> tuple[NDArray[np.int64], bool]:
    """Read a mask as one integer for each pixel, and return also whether those are colours.

    The integer is the pixel's index, its grey, or its colour as 0xRRGGBB. A transparent pixel is 0.
    """
    with opened(path) as image:
        if len(image.getbands()) == 1:
            return np.array(image, np.int64), False
        pixels = np.array(image.convert("RGBA"), np.int64)
    colours = pixels[..., :3] * (pixels[..., 3:] > 0)
    coloured = bool(np.ptp(colours, axis=-1).any())
    return np.asarray(colours @ [1 << 16, 1 << 8, 1] if coloured else colours[..., 0], np.int64), coloured


def resized(pixels: Pixels, columns: int, rows: int) -> Pixels:
    """Resize a picture with the filter that `read_pixels` uses."""
    return np.array(Image.fromarray(pixels).resize((columns, rows), Image.Resampling.BILINEAR))


def _degrees(angle: Sequence[float]) -> Any:
    """Convert EXIF's degrees, minutes and seconds to degrees."""
    return np.array(angle, float) @ [1, 1 / 60, 1 / 3600]


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open a picture, and turn any failure to decode it into a `PictureError`."""
    if not path.is_file():
        raise PictureError(f"{path} is not a file. Give the path of one picture.")
    too_large = PictureError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Cut it into parts.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except PictureError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        raise PictureError(f"{path} is not a picture, or is damaged or cut short. Copy it again.") from error
