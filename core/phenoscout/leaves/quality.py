"""What can keep a picture from showing a young spot, and how to say so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

COARSEST_DETAIL_MM = 3.5
"""Past this, half of the leaves with young spots may pass for healthy; see docs/picture-quality.md."""
GOOD_DETAIL_MM = 2.8
"""What to fly for. It leaves room for a flight that is a little worse."""
GOOD = "good"
FAULTS = {
    "coarse": "the pixels are too coarse",
    "blurred": "the picture is blurred, or was enlarged from coarser pixels",
    "blurred_colour": "the colour has less detail than the brightness, as after JPEG",
    "noisy": "the picture is too dark or too noisy",
    "burnt": "the leaves are overexposed",
    "hazy": "haze or glare has washed out the colours",
    "odd_colours": "the colours are not those of a crop on soil, as with a strong cast or wrong --bands",
    "bands_apart": "the bands are too far apart to be registered",
}
"""Why ground can't be read: each flag, and its meaning."""
MOST_UNREADABLE_PCT = 20
"""Of a plot, a cell or a flight, before it is flagged."""
NOTABLE_UNREADABLE_PCT = 5
"""Of a flight, before a warning."""


@dataclass(frozen=True)
class Quality:
    """The detail is the pixel size of a sharp picture that shows as much. None is unknown."""

    detail_mm: float | None
    colour_detail_mm: float | None
    faults: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """As the field `quality` holds it."""
        return ",".join(self.faults) or GOOD


def main_faults(shares_pct: Mapping[str, float], unreadable_pct: float) -> list[str]:
    """Those that account for a fair part of the unreadable ground, from the share with each fault."""
    return [fault for fault, share in shares_pct.items() if share >= unreadable_pct / len(FAULTS)]


def unreadable_note(shares_pct: Mapping[str, float], unreadable_pct: float, pixel_mm: float) -> str:
    """For a warning. `shares_pct` has the share of the ground with each fault."""
    causes = [
        f"{pixel_mm:.1f} mm a pixel is too coarse" if fault == "coarse" else FAULTS[fault]
        for fault in main_faults(shares_pct, unreadable_pct)
    ]
    return f"Young spots can't be ruled out on {unreadable_pct:.0f} % of the ground: {'; '.join(causes)}."


def faults_among(flags: str | None) -> list[str]:
    """Those of a `flags` or `quality` field that are about the picture."""
    return [flag for flag in (flags or "").split(",") if flag in FAULTS]


def median_mm(values: Iterable[float | None]) -> float | None:
    """Of the details that are known."""
    known = [value for value in values if value is not None]
    return round(float(np.median(known)), 2) if known else None
