"""Faults in a picture can hide a young spot. This module names them, and words the warnings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

COARSEST_DETAIL_MM = 3.5
"""With coarser detail than this, half of the leaves with young spots may pass for healthy.

See docs/picture-quality.md.
"""
GOOD_DETAIL_MM = 2.8
"""A flight should aim for this detail, which leaves room for one that is a little worse."""
GOOD_JPEG_PIXEL_MM = 1.0
"""Through a camera's JPEG, which halves the colour, pixels of this size give that detail."""
GOOD = "good"
FAULTS = {
    "coarse": "the pixels are too coarse",
    "blurred": "the picture is blurred, or was enlarged from coarser pixels",
    "blurred_colour": "the colour has less detail than the brightness, as after JPEG",
    "noisy": "the picture is too dark or too noisy",
    "burnt": "the leaves are overexposed",
    "hazy": "haze or glare has washed out the colours",
    "odd_colours": "the colours are not those of a crop on soil, as with a strong cast or wrong `bands`",
    "bands_apart": "the bands are too far apart to be registered",
}
"""This gives the meaning of each flag that marks ground as unreadable."""
MAX_UNREADABLE_PCT = 20
"""A plot, a cell or a flight is flagged if more than this share of it is unreadable."""
NOTABLE_UNREADABLE_PCT = 5
"""A flight gets a warning if more than this share of it is unreadable."""


@dataclass(frozen=True)
class Quality:
    """A quality holds the detail and the faults of a piece of a picture.

    The detail is the pixel size of a sharp picture that shows as much, or None if it is unknown.
    """

    detail_mm: float | None
    colour_detail_mm: float | None
    faults: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """Return the faults joined by commas, or "good", as the field `quality` holds them."""
        return ",".join(self.faults) or GOOD


def main_faults(shares_pct: Mapping[str, float], unreadable_pct: float) -> list[str]:
    """Return the faults that account for a fair part of the unreadable ground.

    `shares_pct` has the share of the ground with each fault.
    """
    return [fault for fault, share in shares_pct.items() if share >= unreadable_pct / len(FAULTS)]


def unreadable_note(shares_pct: Mapping[str, float], unreadable_pct: float, pixel_mm: float) -> str:
    """Return a sentence that says how much ground is unreadable, and why.

    `shares_pct` has the share of the ground with each fault.
    """
    causes = [
        f"{pixel_mm:.1f} mm a pixel is too coarse" if fault == "coarse" else FAULTS[fault]
        for fault in main_faults(shares_pct, unreadable_pct)
    ]
    return f"Young spots can't be ruled out on {unreadable_pct:.0f} % of the ground: {'; '.join(causes)}."


def faults_among(flags: str | None) -> list[str]:
    """Return the picture's faults among the values of a `flags` or `quality` field."""
    return [flag for flag in (flags or "").split(",") if flag in FAULTS]


def median_mm(values: Iterable[float | None]) -> float | None:
    """Return the median of the details that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return round(float(np.median(known)), 2) if known else None
