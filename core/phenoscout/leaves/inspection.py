"""Says what a raster is, and whether the leaf job can use it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from phenoscout.errors import PhenoscoutError, PhenoscoutWarning
from phenoscout.leaves.settings import check_pixel_size
from phenoscout.models.card import read_card, starter_path
from phenoscout.outputs import StrPath, as_paths
from phenoscout.raster.dsm import Dsm
from phenoscout.raster.file import RasterFile, bounded_cache
from phenoscout.raster.mosaic import Encoding, Mosaic, View, open_files


@dataclass
class RasterReport:
    """Facts about a raster. `problems` would stop the leaf job; `cautions` would not. None is unknown."""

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


def inspect_raster(
    raster: StrPath | Sequence[StrPath],
    *,
    bands: str | Sequence[str] | None = None,
    crs: str | None = None,
    pixel_size_mm: float | None = None,
    leaf_model: StrPath | None = None,
) -> RasterReport:
    """Describe a mosaic (one file, or one for each band) or a DSM, and list every reason it doesn't suit.

    Raises:
        PhenoscoutError: The file can't be read at all.
    """
    paths = as_paths(raster)
    card = read_card(Path(leaf_model or starter_path("leaves")), "leaves")
    with bounded_cache(), ExitStack() as stack:
        files = open_files(stack, paths, crs=crs, pixel_size_mm=pixel_size_mm)
        report = _header(files)
        with _noting(report):
            grid = files[0].grid
            width, height = grid.pixel_sides_m()
            report.crs, report.pixel_mm = grid.crs.name, (1000 * width, 1000 * height)
            report.extent_m = (width * report.columns, height * report.rows)
            if report.kind == "dsm":
                Dsm(files[0], grid)
            else:
                check_pixel_size(files, card.resolution_mm)
        if report.kind == "mosaic":
            with _noting(report):
                mosaic = Mosaic(files, bands=bands)
                report.bands, report.encoding = (
                    [role for file in mosaic.roles for role in file],
                    mosaic.encoding,
                )
                mosaic.require(card.bands)
                if not report.problems:
                    _ = View(mosaic, grid.resampled(card.resolution_mm), card.bands, card.composite).white
    report.suitable = not report.problems
    return report


def _header(files: list[RasterFile]) -> RasterReport:
    dataset, band_count = files[0].dataset, sum(file.dataset.count for file in files)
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
def _noting(report: RasterReport) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PhenoscoutWarning)
        try:
            yield
        except PhenoscoutError as error:
            report.problems.append(str(error))
    report.cautions += [str(warning.message) for warning in caught if warning.category is PhenoscoutWarning]
