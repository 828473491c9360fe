"""A picture's real detail is measured from its steps, the differences between neighbouring pixels."""

from functools import lru_cache
from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

Floats = NDArray[np.float32]

_REFERENCE_WAVE_MM = 30
"""Waves of this length, and of up to twice that, survive any camera that shows leaves."""
_MIN_REFERENCE_WAVE_PX = 4
"""The reference waves are at least this many pixels long, however coarse the picture is."""
_BANDS_PER_OCTAVE = 2.5
_FADED = 0.65
"""Contrast counts as faded below this share of that of the reference waves."""
_PIXELS_PER_WAVE = 3
"""In a sharp picture, contrast has faded at waves that are this many pixels long."""
_MIN_TEXTURE_SHARE = 0.1


def faded_detail_mm(steps: Floats, pixel_mm: float) -> float:
    """Return the pixel size of a sharp picture whose contrast fades as that of `steps` does.

    It is 0 if the contrast doesn't fade. Plants and soil are made of edges, whose steps are equally strong at
    all wavelengths.
    """
    length, starts, frequencies = _bands(steps.shape[1], pixel_mm)
    power = np.square(np.abs(fft.rfft(steps, length))).sum(axis=0)
    amplitude = np.sqrt(np.add.reduceat(power, starts) / np.diff(starts, append=len(power)))
    faded = np.flatnonzero(amplitude < _FADED * amplitude[0])
    if not faded.size:
        return 0
    around = [faded[0], faded[0] - 1]
    fades_at = np.interp(_FADED * amplitude[0], amplitude[around], frequencies[around])
    return 1 / (_PIXELS_PER_WAVE * float(fades_at))


@lru_cache(64)
def _bands(line_px: int, pixel_mm: float) -> tuple[int, NDArray[np.intp], NDArray[np.float64]]:
    """Return the length of the transform, the first term of each band of waves, and each band's frequency."""
    shortest = max(_REFERENCE_WAVE_MM, _MIN_REFERENCE_WAVE_PX * pixel_mm)
    count = ceil(_BANDS_PER_OCTAVE * np.log2(shortest / (2 * pixel_mm)))
    edges = np.append(0.5 / shortest, np.geomspace(1 / shortest, 0.5 / pixel_mm, count + 1))
    length = fft.next_fast_len(max(line_px, round(8 * shortest / pixel_mm)), real=True)
    return (
        length,
        np.searchsorted(fft.rfftfreq(length, pixel_mm), edges[:-1]),
        np.sqrt(edges[1:] * edges[:-1]),
    )


def is_textured(steps: Floats, valid_px: int) -> bool:
    """Return whether enough pixels differ from their neighbour for the picture to be a photograph.

    A photograph changes from most pixels to the next. A drawing, or a flat fill, doesn't.
    """
    sizes = np.abs(steps)
    return bool(np.count_nonzero(sizes > 1e-3 * sizes.max(initial=0)) > _MIN_TEXTURE_SHARE * valid_px)


def repeats(steps: Floats) -> float:
    """Estimate how many times each pixel of a textured picture is repeated.

    Nearest-neighbour enlarging repeats pixels, and leaves steps that look sharp.
    """
    sizes = np.abs(steps).sum(axis=0)
    around = np.asarray(cv2.dilate(sizes[None], np.ones((1, 9), np.uint8)))[0]
    return float(np.count_nonzero(around) / np.count_nonzero(sizes > 0.25 * around))
