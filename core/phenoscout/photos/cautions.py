"""These warnings name the photos that don't count, and a scale that the leaves contradict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from phenoscout.crops.crop import Crop
from phenoscout.errors import HeightWarning, PictureQualityWarning, SkippedInputWarning, listed, warn
from phenoscout.leaves.photo_layers import PHOTO_FAULTS
from phenoscout.leaves.quality import FAULTS, GOOD_JPEG_PIXEL_MM
from phenoscout.photos.judging import flag_counts
from phenoscout.vector.geopackage import Row

_CURES = {
    "untagged": "Give a table of --places.",
    "no_height": "Give --height. A recorded height may be missing, or under the crop where the ground falls.",
    "no_lens": "Give --focal-length or --pixel-size.",
    "other_day": "Keep one flight in a folder.",
    "small_leaves": "If the ground falls away there, give --dem.",
    "blurred": "Hover for each photo, with the shutter that `phenoscout plan` gives.",
}
_FLOWN_TOO_HIGH = ("too_high", "blurred_colour")


def warn_of_photos(rows: Sequence[Row]) -> None:
    """Warn once for each flag, with its photos and the cure."""
    for flag, count in flag_counts(rows).items():
        flagged = [values for _, values in rows if flag in (values["flags"] or "").split(",")]
        names = listed((values["picture"] for values in flagged), 5)
        problem = f"{count:,} of {len(rows):,} photos don't count, as {PHOTO_FAULTS[flag]} ({flag}): {names}."
        cure = _height_to_fly(flagged) if flag in _FLOWN_TOO_HIGH else _CURES.get(flag, "")
        is_of_picture = flag in FAULTS or flag in _FLOWN_TOO_HIGH
        warn(f"{problem} {cure}".strip(), PictureQualityWarning if is_of_picture else SkippedInputWarning)


def _height_to_fly(photos: Sequence[Mapping[str, Any]]) -> str:
    pixel_mm = np.median([photo["pixel_mm"] for photo in photos])
    need = f"Their pixels are {pixel_mm:.1f} mm, and through JPEG young spots need {GOOD_JPEG_PIXEL_MM:g} mm."
    metres_per_mm = [photo["height_m"] / photo["pixel_mm"] for photo in photos if photo["height_m"]]
    if not metres_per_mm:
        return need
    height_m = np.median(metres_per_mm) * GOOD_JPEG_PIXEL_MM
    return f"{need} With this camera, fly {height_m:.1f} m above the crop."


def scale_note(leaf_cm2: float | None, crop: Crop) -> list[str]:
    """Return a note on leaves too small or too large for the crop, if they are, and warn of it."""
    least, most = crop.leaf_cm2
    if leaf_cm2 is None or least <= leaf_cm2 <= most:
        return []
    risk = "higher than they say, and young spots may be lost" if leaf_cm2 < least else "lower than they say"
    note = (
        f"The typical leaf measures {leaf_cm2:,.0f} cm², where {crop.name} has {least:g} to {most:g}. "
        f"The photos may have been taken {risk}."
    )
    warn(f"{note} Check --height, --crop-height and the terrain.", HeightWarning)
    return [note]
