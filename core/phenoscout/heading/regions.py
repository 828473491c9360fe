"""Regions say which part of a camera's frames shows each plot. Each region gets a series of its own."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np
import shapely
from shapely import affinity

from phenoscout.cameras.pictures import read_header
from phenoscout.errors import PictureError, SkippedInputWarning, TableError, listed, warn
from phenoscout.heading.cache import Cache
from phenoscout.heading.counting import skip_reason
from phenoscout.heading.series import Frame, Series
from phenoscout.heading.tracking import THUMBNAIL_PX, Thumbnail, track
from phenoscout.heading.windows import ScaledPicture
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.vector.tables import Table, id_key, read_table

_SIDES = ("left", "top", "right", "bottom")
_SLACK = 0.01
"""A region may reach beyond the frame by this share of its long side, as when it was drawn by hand."""


@dataclass(frozen=True)
class Region:
    """A region is a plot's polygon in a camera's pixels, from the top left of the upright frame.

    `picture` is the frame that it was drawn on, if that is known. `where` names its row for messages.
    """

    camera: str
    plot: str
    shape: shapely.Geometry
    window_px: int | None
    stride_px: int | None
    picture: str
    where: str


def read_regions(path: Path) -> list[Region]:
    """Read a table with a row for each camera and plot."""
    table = read_table(path, "camera", "plot", "plot_id")
    cameras = table.columns[table.require("camera", "camera_id", "folder")]
    plots = table.columns[table.require("plot", "plot_id")]
    nothing = [None] * len(plots)
    windows, strides = (
        table.counts(column) if (column := table.find(name, f"{name}_px")) else nothing
        for name in ("window", "stride")
    )
    pictures = table.columns.get(table.find("picture") or "", [""] * len(plots))
    regions: dict[tuple[str, str], Region] = {}
    for row, shape in enumerate(_shapes(table)):
        key = (id_key(cameras[row]), id_key(plots[row]))
        if not all(key) or key in regions:
            raise table.error(row, "each camera and plot needs one row, which names both")
        window_px, stride_px = (
            None if size is None else round(size) for size in (windows[row], strides[row])
        )
        where = f"{path}, line {table.lines[row]}: plot {plots[row]}"
        regions[key] = Region(cameras[row], plots[row], shape, window_px, stride_px, pictures[row], where)
    return list(regions.values())


def split_into_regions(
    all_series: Sequence[Series], regions: Sequence[Region], cache: Cache, progress: ProgressCallback
) -> list[Series]:
    """Replace each camera's series with one for each of its regions. A camera without any stays whole."""
    names = {id_key(series.name) for series in all_series}
    for region in regions:
        if id_key(region.camera) not in names:
            cameras = listed((series.name for series in all_series), 10)
            raise TableError(
                f"{region.where} has the unknown camera '{region.camera}'. The cameras are named like their "
                f"folders: {cameras}."
            )
    split = []
    for series in all_series:
        if own := [region for region in regions if id_key(region.camera) == id_key(series.name)]:
            split += _split(series, own, cache, progress)
        else:
            warn(f"{series.name} has no region, so its whole frames are counted.", SkippedInputWarning)
            split.append(series)
    return split


def _shapes(table: Table) -> list[shapely.Geometry]:
    """Return each row's polygon, from its `wkt` or else from its four sides."""
    texts = table.columns.get(table.find("wkt") or "", [""] * len(table.lines))
    sides = [] if all(texts) else [table.numbers(table.require(side, "wkt"), -1e6, 1e6) for side in _SIDES]
    shapes = []
    for row, text in enumerate(texts):
        if text:
            shape = shapely.from_wkt(text, on_invalid="ignore")
            if shape is None or not np.isfinite(shapely.get_coordinates(shape)).all():
                raise table.error(row, "wkt must be a polygon, such as POLYGON ((0 0, 900 0, 700 500, 0 0))")
            shape = shapely.make_valid(shapely.force_2d(shape), method="structure")
        else:
            left, top, right, bottom = np.array([side[row] for side in sides], float)
            if not (left < right and top < bottom):
                raise table.error(row, "left must be less than right, and top less than bottom")
            shape = shapely.box(left, top, right, bottom)
        if not shape.area:
            raise table.error(row, "the region has no area. Give a polygon")
        # A GIS shows a picture that has no place with its rows running down from 0.
        shapes.append(affinity.scale(shape, 1, -1, origin=(0, 0)) if text and shape.centroid.y < 0 else shape)
    return shapes


def _split(
    series: Series, regions: Sequence[Region], cache: Cache, progress: ProgressCallback
) -> list[Series]:
    """Return a series for each of one camera's regions, which moves along with the camera."""
    usable = series.usable
    size_px = next(filter(None, (_size_of(frame) for _, frame in usable)), None)
    if not size_px:
        return [replace(series, plot=region.plot) for region in regions]
    shapes = [_on_the_frame(region, series, size_px) for region in regions]
    scale = THUMBNAIL_PX / max(size_px)

    def thumbnail(done: int, frame: Frame) -> Thumbnail | None:
        progress(Progress(f"Following {series.name}", done, len(usable)))
        return _thumbnail(frame, scale, cache)

    followed = track((time, thumbnail(done, frame)) for done, (time, frame) in enumerate(usable))
    shifts = {frame.name: shift / scale for (_, frame), shift in zip(usable, followed.shifts, strict=True)}
    flags = ["moved"] * bool(followed.shifts.any()) + ["view_changed"] * followed.is_broken
    last_read = _LastRead()
    split = []
    for number, (region, shape) in enumerate(zip(regions, shapes, strict=True)):
        start = shifts[_drawn_on(region, series).name]
        frames = []
        for frame in series.frames:
            moved = affinity.translate(shape, *(shifts.get(frame.name, start) - start).round())
            read = partial(last_read.within, frame.key, frame.read, moved)
            frames.append(replace(frame, key=f"{frame.key} {moved.wkt}", read=read))
        own = replace(series, frames=frames, other_files=0 if number else series.other_files)
        split.append(
            replace(
                own,
                plot=region.plot,
                region=shape,
                sizes_px=(region.window_px, region.stride_px),
                flags=flags,
            )
        )
    return split


class _LastRead:
    """This keeps the frame that was read last, which the camera's other regions ask for next."""

    def __init__(self) -> None:
        self._last: tuple[str, float, ScaledPicture] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _LastRead, ()

    def within(
        self, key: str, read: Callable[[float], ScaledPicture], region: shapely.Geometry, scale: float
    ) -> ScaledPicture:
        if not self._last or self._last[:2] != (key, scale):
            self._last = (key, scale, read(scale))
        return replace(self._last[2], region=region)


def _size_of(frame: Frame) -> tuple[int, int] | None:
    try:
        return frame.read(0.125).size_px
    except PictureError:
        return None


def _drawn_on(region: Region, series: Series) -> Frame:
    """Return the frame that a region was drawn on, which by default is the first."""
    ending = f"/{PureWindowsPath(region.picture).as_posix()}"
    for _, frame in series.usable:
        if not region.picture or f"/{frame.name}".endswith(ending):
            return frame
    raise TableError(
        f"{region.where} was drawn on {region.picture}, which is no usable frame of {series.name}. "
        "Name another picture."
    )


def _on_the_frame(region: Region, series: Series, size_px: tuple[int, int]) -> shapely.Geometry:
    """Return a region at the size of the camera's frames, and refuse one that reaches beyond them."""
    path = _drawn_on(region, series).path
    scale = max(size_px) / read_header(path).long_px if region.picture and path else 1
    shape = affinity.scale(region.shape, scale, scale, origin=(0, 0))
    frame = shapely.box(0, 0, *size_px)
    if not (frame.buffer(_SLACK * max(size_px), join_style="mitre").covers(shape) and (shape & frame).area):
        left, top, right, bottom = shape.bounds
        raise TableError(
            f"{region.where} runs from ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f}), off the frame "
            f"of {size_px[0]} by {size_px[1]} pixels. Give pixels from the frame's top left corner."
        )
    return shape & frame


def _thumbnail(frame: Frame, scale: float, cache: Cache) -> Thumbnail | None:
    """Return a frame's thumbnail, or None if it is damaged, dark or blank."""

    def encoded() -> str:
        shot = frame.read(scale)
        if skip_reason(shot):
            return ""
        jpeg = cv2.imencode(
            ".jpg", cv2.cvtColor(shot.pixels, cv2.COLOR_RGB2GRAY), [cv2.IMWRITE_JPEG_QUALITY, 80]
        )
        return base64.b64encode(jpeg[1].tobytes()).decode()

    try:
        text = cache.get_or_compute(["thumbnail", frame.key], encoded)
    except PictureError:
        return None
    jpeg = np.frombuffer(base64.b64decode(text), np.uint8)
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.uint8) if text else None
