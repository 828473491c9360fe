"""The leaf job's settings have their defaults and limits here."""

from collections.abc import Sequence
from dataclasses import dataclass

from phenoscout.errors import ModelWarning, RasterError, SettingError, require_range, warn
from phenoscout.models.architectures import FEATURE_METHODS
from phenoscout.models.card import Card
from phenoscout.raster.file import RasterFile

FINEST_MM = 0.25
COARSEST_MM = 8.0


@dataclass(frozen=True)
class LeafSettings:
    """These settings bear on the result, besides the inputs and models.

    Leaves are outlined at `resolution_mm`.
    """

    resolution_mm: float
    confidence: float = 0.5
    min_lesion_mm2: float = 3.0
    tile_px: int = 1280
    overlap_px: int = 96

    def __post_init__(self) -> None:
        require_range("`resolution_mm`", self.resolution_mm, FINEST_MM, COARSEST_MM)
        require_range("`confidence`", self.confidence, 0.01, 1)
        require_range("`min_lesion_mm2`", self.min_lesion_mm2, 0, 10_000)
        require_range("`tile_px`", self.tile_px, 96, 2048)
        require_range("`overlap_px`", self.overlap_px, 16, self.tile_px // 3)


def check_pixel_size(files: Sequence[RasterFile], resolution_mm: float) -> None:
    """Refuse a mosaic whose pixels are too coarse to show leaves, or too fine to be true."""
    sides_mm = [1000 * side for file in files for side in file.grid.pixel_sides_m()]
    if max(sides_mm) > COARSEST_MM * 1.01:
        raise RasterError(
            f"{files[0].path} has pixels of {max(sides_mm):,.0f} mm, too coarse to show leaves (the limit is "
            f"{COARSEST_MM:g} mm). Fly lower, for about 2.5 mm, or measure whole plots with "
            "`phenoscout canopy`."
        )
    if min(sides_mm) < resolution_mm / 50:
        raise RasterError(
            f"{files[0].path} claims pixels of {min(sides_mm):.2g} mm, which no drone gives. "
            "Its CRS is probably wrong: name the true one with `crs`."
        )


def check_pixel_model(card: Card, resolution_mm: float, *, has_dsm: bool) -> None:
    """Refuse a pixel model that lacks its DSM, and warn of one that learned at another resolution.

    PLS-DA and an SVM learn at one resolution, and may have learned heights.
    """
    if card.needs_dsm and not has_dsm:
        raise SettingError(f"The pixel model {card.name} reads heights too. Give the flight's `dsm`.")
    if card.architecture in FEATURE_METHODS and not 0.8 <= resolution_mm / card.resolution_mm <= 1.25:
        warn(
            f"The pixel model learned at {card.resolution_mm:g} mm a pixel, and this run is at "
            f"{resolution_mm:g}. Train it again with `resolution_mm={resolution_mm:g}`.",
            ModelWarning,
        )
