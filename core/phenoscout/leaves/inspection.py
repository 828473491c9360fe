"""An inspection says what a raster is, and whether the leaf job can use it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from phenoscout.api.public import public
from phenoscout.errors import (
    PhenoscoutError,
    PhenoscoutWarning,
    PictureQualityWarning,
    require_range,
    warn,
)
from phenoscout.leaves.judging import Judge
from phenoscout.leaves.quality import (
    FAULTS,
    GOOD_DETAIL_MM,
    MAX_UNREADABLE_PCT,
    NOTABLE_UNREADABLE_PCT,
    median_mm,
    unreadable_note,
)
from phenoscout.leaves.scales import lesion_pixel_mm
from phenoscout.leaves.settings import check_pixel_size
from phenoscout.models.card import Card, read_card, starter_path
from phenoscout.outputs import StrPath
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.file import RasterFile, bounded_cache
from phenoscout.raster.flight import Flight, Rasters
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Encoding, Mosaic
from phenoscout.raster.view import View

_PIECES = 40


@dataclass
class RasterReport:
    """A report holds the facts about a raster, with None for those that are unknown.

    `problems` would stop the leaf job; `cautions` would not.
    """

    path: Path
    kind: Literal["mosaic", "dsm"]
    columns: int
    rows: int
    band_count: int
    dtype: str
    nodata: str | None
    bands: list[str] | None = None
    encoding: Encoding | None = None
    crs: str | None = None
    pixel_mm: tuple[float, float] | None = None
    extent_m: tuple[float, float] | None = None
    problems: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    suitable: bool = False
    detail_mm: float | None = None
    """This is the pixel size of a sharp picture that shows as much detail in brightness."""
    colour_detail_mm: float | None = None
    unreadable_pct: float | None = None
    """This share of some scattered pieces of ground couldn't show a young spot."""
    faults_pct: dict[str, float] = field(default_factory=dict)
    """This gives, for each fault, the share of the judged ground that has it."""
    shows_young_spots: bool | None = None
    fly_at_pct: float | None = None
    """At this share of the flight's height, the same camera and export would show young spots."""
    fly_at_m: float | None = None


@public
def inspect_raster(
    raster: StrPath | Sequence[StrPath],
    *,
    bands: str | Sequence[str] | None = None,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    leaf_model: StrPath | None = None,
    height_m: float | None = None,
) -> RasterReport:
    """Say what a raster is, whether it suits, and whether it could show young spots.

    The report lists every reason why the raster doesn't suit, not only the first.

    Args:
        raster: A mosaic, or one file for each of its bands, or a DSM.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        crs: The mosaic's true CRS, such as EPSG:32632.
        pixel_size_mm: The side of a pixel, for a picture that has no place on the map.
        leaf_model: A leaf model to use instead of the starter.
        height_m: The height of this flight above the crop. With it, the height to fly is given in metres.

    Raises:
        PhenoscoutError: The file can't be read at all.

    Examples:
        >>> report = phenoscout.inspect_raster("ortho.tif")
        >>> report.suitable, report.shows_young_spots, report.bands[:3]
        (True, True, ['blue', 'green', 'red'])
    """
    if height_m is not None:
        require_range("`height_m`", height_m, 0.1, 1000)
    card = read_card(Path(leaf_model or starter_path("leaves")), "leaves")
    with bounded_cache(), ExitStack() as stack:
        files = Flight(ortho=raster, crs=crs, pixel_size_mm=pixel_size_mm).open_files(stack)
        report = _report_from_header(files)
        with _collecting_problems(report):
            grid = files[0].grid
            width, height = grid.pixel_sides_m()
            report.crs = grid.crs.name
            report.pixel_mm = (1000 * width, 1000 * height)
            report.extent_m = (width * report.columns, height * report.rows)
            if report.kind == "dsm":
                Dsm(files[0], grid)
            else:
                check_pixel_size(files, card.resolution_mm)
        if report.kind == "mosaic":
            with _collecting_problems(report):
                mosaic = Mosaic(files, bands=bands)
                report.bands = [role for file in mosaic.roles for role in file]
                report.encoding = mosaic.encoding
                mosaic.require(card.bands)
                if not report.problems:
                    _judge(report, mosaic, card, height_m)
    report.suitable = not report.problems
    return report


def _judge(report: RasterReport, mosaic: Mosaic, leaf_card: Card, height_m: float | None) -> None:
    """Judge scattered pieces of the ground, and put the picture's quality into `report`.

    They are judged as `leaves` would with the starter pixel model.
    """
    card = read_card(starter_path("pixels")).reading(leaf_card.bands)
    pixel_mm = lesion_pixel_mm(card, mosaic)
    rasters = Rasters(mosaic, mosaic.files[0].grid.resampled(pixel_mm), pixel_mm)
    view = View(mosaic, rasters.grid, card.bands, card.composite)
    judge = Judge.of(rasters, card)
    _ = view.white  # It refuses an empty mosaic.
    corners = dict.fromkeys(
        (box.top // judge.piece_px, box.left // judge.piece_px) for box, _ in view.samples
    )
    square = Box(0, 0, judge.piece_px, judge.piece_px)
    pieces = (square.moved(row * judge.piece_px, column * judge.piece_px) for row, column in corners)
    patches = map(view.patch, islice(pieces, _PIECES))
    judged = [(judge(patch), int(patch.valid.sum())) for patch in patches]
    pct_per_px = 100 / sum(size for _, size in judged)
    for fault in FAULTS:
        faulty_px = sum(size for quality, size in judged if fault in quality.faults)
        if faulty_px:
            report.faults_pct[fault] = round(pct_per_px * faulty_px, 1)
    report.unreadable_pct = round(pct_per_px * sum(size for quality, size in judged if quality.faults), 1)
    report.shows_young_spots = report.unreadable_pct <= MAX_UNREADABLE_PCT
    report.detail_mm = median_mm(quality.detail_mm for quality, _ in judged)
    report.colour_detail_mm = median_mm(quality.colour_detail_mm for quality, _ in judged)
    if detail_mm := report.colour_detail_mm or report.detail_mm:
        report.fly_at_pct = round(100 * GOOD_DETAIL_MM / detail_mm)
        if height_m is not None:
            report.fly_at_m = round(height_m * GOOD_DETAIL_MM / detail_mm, 1)
    if report.unreadable_pct > NOTABLE_UNREADABLE_PCT:
        warn(
            unreadable_note(report.faults_pct, report.unreadable_pct, judge.finest_mm), PictureQualityWarning
        )


def _report_from_header(files: list[RasterFile]) -> RasterReport:
    dataset = files[0].dataset
    band_count = sum(file.dataset.count for file in files)
    return RasterReport(
        path=files[0].path,
        kind="dsm" if band_count == 1 and dataset.dtypes[0].startswith("float") else "mosaic",
        columns=dataset.width,
        rows=dataset.height,
        band_count=band_count,
        dtype=dataset.dtypes[0],
        nodata=None if dataset.nodata is None else f"{dataset.nodata:g}",
    )


@contextmanager
def _collecting_problems(report: RasterReport) -> Iterator[None]:
    """Catch our errors as the report's `problems`, and our warnings as its `cautions`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PhenoscoutWarning)
        try:
            yield
        except PhenoscoutError as error:
            report.problems.append(str(error))
    report.cautions += [
        str(warning.message) for warning in caught if issubclass(warning.category, PhenoscoutWarning)
    ]
