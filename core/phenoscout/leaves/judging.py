"""A piece of ground is judged from its pixels on whether it could show a young spot.

A file's tags don't tell. docs/picture-quality.md has the method, and the measurements behind the limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from phenoscout.leaves.detail import Floats, faded_detail_mm, is_textured, repeats
from phenoscout.leaves.quality import COARSEST_DETAIL_MM, FAULTS, Quality
from phenoscout.models.card import Card
from phenoscout.raster.bands import VISIBLE
from phenoscout.raster.flight import Rasters
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch

Mask = NDArray[np.bool_]

_PIECE_MM = 640
_MIN_PIECE_PX = 128
_LINE_STEP_PX = 4
_MIN_VALID_PX = 1000
_MIN_CROP_SHARE = 0.02
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_MAX_NOISE = 0.035
"""A picture is noisy if the noise in its colour passes this share of the crop's green."""
_COARSEST_STEP = 1 / 32
"""A picture is too dark if its stored levels lie further apart than this share of the crop's green."""
_LIGHTEST_BLACK = 0.75
"""A picture is hazy if its darkest pixels are lighter than this share of the crop's green."""
_MAX_BURNT_SHARE = 0.25
_MAX_BLUE_TO_RED = 1.15
_MAX_GREEN_TO_RED = 1.25
"""The light is too green if even the reddest pixels, of soil and glints, have this much green for red."""
_MIN_SATURATION = 0.03
_MIN_BAND_CORRELATION = 0.15


@dataclass(frozen=True)
class _Lines:
    """These are some rows, or columns, of a patch, with the steps between their neighbouring pixels.

    `colours` are gamma-coded, and have the shape (3, lines, pixels).
    """

    colours: Floats
    has_step: Mask
    steps: Floats
    brightness: Floats

    @classmethod
    def of(cls, stored: Floats, valid: Mask, bands: Sequence[int], is_linear: bool) -> "_Lines":
        colours = np.maximum(stored[:, ::_LINE_STEP_PX][bands], 0)
        if is_linear:
            colours = np.sqrt(colours)
        has_step = valid[::_LINE_STEP_PX, 1:] & valid[::_LINE_STEP_PX, :-1]
        steps = np.diff(colours) * has_step
        brightness = np.einsum("b,blp->lp", _LUMA, steps)
        return cls(colours[..., 1:], has_step, steps, brightness)

    @property
    def redness(self) -> Floats:
        """Return the steps of the colour that parts a spot from its leaf, which JPEG calls Cr."""
        return np.asarray(self.steps[0] - self.brightness)

    def sample(self, values: Floats) -> Floats:
        """Return a regular sample of the valid pixels of `values`, whose shape is (..., lines, pixels)."""
        flat = values[..., ::_LINE_STEP_PX].reshape(*values.shape[:-2], -1)
        return flat.compress(self.has_step[:, ::_LINE_STEP_PX].ravel(), axis=-1)


@dataclass(frozen=True)
class Judge:
    """A judge measures the detail of a patch, and finds the faults that would hide a young spot.

    The patches have the bands `roles` and pixels of `pixel_mm`, and come from a source with pixels of
    `source_mm`. Only a model that takes its exposure from green leaves needs `natural_colours`.
    """

    roles: tuple[str, ...]
    is_linear: bool
    pixel_mm: float
    source_mm: float
    natural_colours: bool

    @classmethod
    def of(cls, rasters: Rasters, card: Card) -> "Judge":
        """Return the judge of what the pixel model with this card can read in these rasters."""
        return cls(
            roles=card.bands,
            is_linear=rasters.mosaic.encoding == "linear",
            pixel_mm=rasters.pixel_mm,
            source_mm=round(max(rasters.mosaic.pixel_sides_mm), 2),
            natural_colours=card.composite.white == "crop",
        )

    @property
    def finest_mm(self) -> float:
        """Return the finest detail that a patch can have, which is the coarser of the two pixel sizes."""
        return max(self.pixel_mm, self.source_mm)

    @property
    def is_coarse(self) -> bool:
        """Return whether the pixels are too large to show a young spot, however sharp they are."""
        return self.finest_mm > COARSEST_DETAIL_MM

    @property
    def piece_px(self) -> int:
        """Return the side of a piece of ground that is judged as one."""
        return max(round(_PIECE_MM / self.pixel_mm), _MIN_PIECE_PX)

    def pieces(self, box: Box, side_px: int | None = None) -> list[Box]:
        """Split `box` into pieces of about equal size, none wider than `side_px`, or else than `piece_px`."""
        side_px = side_px or self.piece_px
        rows, columns = (
            pairwise(np.linspace(start, stop, ceil((stop - start) / side_px) + 1, dtype=int).tolist())
            for start, stop in zip(box[:2], box[2:], strict=True)
        )
        return [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(rows, columns)]

    def __call__(self, patch: Patch) -> Quality:
        """Return the quality of a patch. Of the detail along rows and along columns, the worse counts."""
        faults = {"coarse": self.is_coarse}
        unmeasured = Quality(None, None, _fault_names(faults))
        if np.count_nonzero(patch.valid) < _MIN_VALID_PX or min(patch.box.shape) <= _LINE_STEP_PX:
            return unmeasured
        if patch.stored is None:
            raise ValueError("A patch can be judged only if it was read with its stored values.")
        has_colour = set(VISIBLE) <= set(self.roles)
        bands = [self.roles.index(role) for role in VISIBLE] if has_colour else [0, 1, 2]
        rows = _Lines.of(patch.stored, patch.valid, bands, self.is_linear)
        columns = _Lines.of(patch.stored.swapaxes(1, 2), patch.valid.T, bands, self.is_linear)
        both = (rows, columns)
        is_photograph = all(is_textured(lines.brightness, int(lines.has_step.sum())) for lines in both)
        if not (is_photograph or self.natural_colours):
            return unmeasured

        repeated_mm = self.pixel_mm * min(repeats(lines.brightness) for lines in both) if is_photograph else 0
        faded_mm = max(faded_detail_mm(lines.brightness, self.pixel_mm) for lines in both)
        detail_mm = max(self.finest_mm, repeated_mm, faded_mm)
        # Coarse pixels are not called blurred as well, unless they clearly are.
        blur_limit_mm = 1.25 * self.finest_mm if faults["coarse"] else COARSEST_DETAIL_MM
        faults["blurred"] = detail_mm > blur_limit_mm
        colour_mm = None
        if has_colour and (pixels := rows.sample(rows.colours)).size:
            crop = _crop_mask(pixels)
            faults["hazy"] = is_photograph and _is_hazy(pixels, crop)
            if crop.mean() > _MIN_CROP_SHARE:
                colour_mm = max(detail_mm, *(faded_detail_mm(lines.redness, self.pixel_mm) for lines in both))
                is_explained = detail_mm > COARSEST_DETAIL_MM and colour_mm < 1.5 * detail_mm
                faults["blurred_colour"] = colour_mm > COARSEST_DETAIL_MM and not is_explained
                faults |= _exposure_faults(pixels, crop, rows.sample(rows.redness)[crop])
            if self.natural_colours:
                faults |= {
                    "odd_colours": _has_odd_colours(pixels, crop),
                    "bands_apart": _are_misregistered(rows.steps),
                }
        return Quality(round(detail_mm, 2), colour_mm and round(colour_mm, 2), _fault_names(faults))


def _fault_names(faults: dict[str, bool]) -> tuple[str, ...]:
    return tuple(fault for fault in FAULTS if faults.get(fault))


def _percentile(values: Floats, pct: float) -> float:
    """Return the value of the nearest rank. On a few thousand, NumPy's own takes ten times as long."""
    return float(np.sort(values)[round(pct / 100 * (len(values) - 1))])


def _crop_mask(pixels: Floats) -> Mask:
    """Return which pixels are lit and green. Even under haze or a cast, leaves have more green than red."""
    red, green, blue = pixels
    return np.asarray((green > 0.5 * green.mean()) & (green > 1.02 * red) & (2 * green > 1.04 * (red + blue)))


def _exposure_faults(pixels: Floats, crop: Mask, redness_steps: Floats) -> dict[str, bool]:
    """Return whether the picture is noisy, and whether it is overexposed."""
    green = np.sort(pixels[1, crop])
    level = float(green[len(green) // 2])
    # A quarter of a normal distribution lies within 0.32 of its standard deviations.
    noise = _percentile(np.abs(redness_steps), 25) / 0.32 / np.sqrt(2)
    # In a dark picture, one step of the stored numbers is as large as a spot's contrast.
    gaps = np.diff(green)
    has_few_levels = gaps.any() and gaps[gaps > 0].min() > _COARSEST_STEP * level
    return {
        "noisy": bool(noise > _MAX_NOISE * level or has_few_levels),
        "burnt": bool((green >= 0.99 * pixels.max()).mean() > _MAX_BURNT_SHARE),
    }


def _is_hazy(pixels: Floats, crop: Mask) -> bool:
    """Return whether even the darkest pixels are nearly as light as the leaves. Bare ground is never hazy."""
    red, green, blue = pixels
    if crop.mean() <= _MIN_CROP_SHARE:
        # Thick haze leaves nothing green enough to be taken for crop, but green still leads.
        crop = (green > red) & (green > blue)
    if crop.mean() <= _MIN_CROP_SHARE:
        return False
    return bool(_percentile(pixels.min(axis=0), 1) > _LIGHTEST_BLACK * _percentile(green[crop], 50))


def _has_odd_colours(pixels: Floats, crop: Mask) -> bool:
    """Return whether the colours can't be those of a crop on soil.

    Soil is brown or grey, leaves are not blue, and a picture of them is neither all grey nor all green.
    """
    red, green, blue = pixels
    lit = green > 0.5 * green.mean()
    soil = ~crop & lit
    is_green = lit.any() and (green > _MAX_GREEN_TO_RED * red)[lit].mean() > 0.995
    is_grey = _percentile(np.ptp(pixels, axis=0), 99) < _MIN_SATURATION * green.mean()
    parts = [soil] if soil.mean() > 0.2 else []
    if crop.mean() > 0.2:
        # Under a cast, soil can pass for crop. The greenest quarter is still leaves.
        greenness = green / (red + blue + 1e-9)
        parts.append(crop & (greenness >= _percentile(greenness[crop], 75)))
    return bool(is_grey or is_green) or any(
        blue[part].sum() > _MAX_BLUE_TO_RED * red[part].sum() for part in parts
    )


def _are_misregistered(steps: Floats) -> bool:
    """Return whether the edges of red or blue fail to correlate with those of green.

    In register, red and blue step where green does, whether up or down.
    """
    changes = np.diff(np.abs(steps.reshape(3, -1)))
    gram = changes @ changes.T
    norms = np.sqrt(gram.diagonal())
    return bool((gram[1] < _MIN_BAND_CORRELATION * norms[1] * norms).any())
