"""These warnings name the pictures that don't count, and a scale that is in doubt."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from phenoscout.crops.crop import Crop
from phenoscout.errors import HeightWarning, PictureQualityWarning, SkippedInputWarning, listed, warn
from phenoscout.leaves.photo_layers import PHOTO_FAULTS
from phenoscout.leaves.quality import FAULTS, GOOD_JPEG_PIXEL_MM
from phenoscout.photos.judging import flag_counts
from phenoscout.photos.photo import Photo
from phenoscout.photos.sorting import SET_ASIDE
from phenoscout.vector.schema import Row

_CURES = {
    "untagged": "Give a table of `places`.",
    "no_height": "Give `height_m`. A recorded one may be missing, or under the crop where the ground falls.",
    "no_lens": "Give `focal_length_mm` or `pixel_size_mm`.",
    "small_leaves": "If the ground falls away there, give `dem`. If they are that small, give `height_m`.",
    "blurred": "Hover for each photo, with the shutter that `phenoscout plan` gives.",
}
_FLOWN_TOO_HIGH = ("too_high", "blurred_colour")
_DOUBTS = {
    "laser": "the laser's range and the height disagree, and the larger is taken. On a slope, give `dem`",
    "lens": "the tags allow two focal lengths, as after a digital zoom, and the shorter is taken. "
    "If you know better, give `focal_length_mm`",
    "record": "the recorded height is far above the one that you gave, which is taken. "
    "Check that, since a scale that is too fine hides the spots",
}
_UNREAD_PICTURES = ".dng .cr2 .cr3 .nef .arw .raf .orf .rw2 .iiq .raw .gpr .avif .jxl .jp2 .gif"


def warn_of_photos(rows: Sequence[Row]) -> None:
    """Warn once for each flag, with its photos and the cure."""
    for flag, count in flag_counts(rows).items():
        if flag in SET_ASIDE:
            continue
        flagged = [values for _, values in rows if flag in (values["flags"] or "").split(",")]
        names = listed((values["picture"] for values in flagged), 5)
        problem = f"{count:,} of {len(rows):,} photos don't count, as {PHOTO_FAULTS[flag]} ({flag}): {names}."
        cure = _height_to_fly(flagged) if flag in _FLOWN_TOO_HIGH else _CURES.get(flag, "")
        is_of_picture = flag in FAULTS or flag in _FLOWN_TOO_HIGH
        warn(f"{problem} {cure}".strip(), PictureQualityWarning if is_of_picture else SkippedInputWarning)


def warn_of_doubts(photos: Sequence[Photo]) -> None:
    """Warn once for each pair of sources that disagree on the scale."""
    for doubt, words in _DOUBTS.items():
        names = [p.name for p in photos if doubt in p.doubts and set(p.flags).isdisjoint(SET_ASIDE)]
        if names:
            warn(f"In {len(names):,} of {len(photos):,} photos {words}: {listed(names, 5)}.", HeightWarning)


def warn_of_unread(others: Sequence[Path], read: Sequence[Path]) -> None:
    """Warn of pictures in formats that aren't read, unless the camera saved the same shot in one that is."""
    shots = {path.with_suffix("") for path in read}
    pictures = [path for path in others if path.suffix.lower() in _UNREAD_PICTURES.split()]
    if lost := [path.name for path in pictures if path.with_suffix("") not in shots]:
        warn(
            f"These pictures aren't read: {listed(lost, 5)}. Export them as JPEG, with their tags.",
            SkippedInputWarning,
        )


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
    warn(f"{note} Check `height_m`, `crop_height_m` and the terrain.", HeightWarning)
    return [note]
