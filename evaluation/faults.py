"""Camera faults for the benchmarks, made with SciPy and Pillow, apart from the camera that training uses."""

import io
from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage

GAMMA = 2.2


def as_bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def unchanged(picture: np.ndarray) -> np.ndarray:
    return picture


def bands_apart(picture: np.ndarray, px: float, varying: bool = False) -> np.ndarray:
    """Red moves right, and blue down and left. A varying shift turns round from west to east."""
    rows, columns = np.indices(picture.shape[:2], float)
    reach = px * (np.cos(np.pi * columns / columns.max()) if varying else 1)
    moved = picture.copy()
    for band, (down, right) in ((0, (0, 1)), (2, (0.8, -0.6))):
        places = [rows - down * reach, columns - right * reach]
        moved[..., band] = as_bytes(
            ndimage.map_coordinates(picture[..., band], places, float, mode="nearest")
        )
    return moved


def jpeg(picture: np.ndarray, quality: int, sampling: str = "4:2:0") -> np.ndarray:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=sampling)
    return np.array(Image.open(file))


def lit(picture: np.ndarray, stops: float | np.ndarray) -> np.ndarray:
    return as_bytes(picture * 2 ** (stops / GAMMA))


def half_in_shadow(picture: np.ndarray) -> np.ndarray:
    """Two stops darker, with a hard edge."""
    return lit(picture, -2.0 * (np.arange(picture.shape[1]) >= picture.shape[1] / 2)[:, None])


def cast(picture: np.ndarray, gains: tuple[float, float, float]) -> np.ndarray:
    return as_bytes(picture * np.array(gains))


def blurred(picture: np.ndarray, px: float) -> np.ndarray:
    return as_bytes(ndimage.gaussian_filter(picture.astype(float), (px, px, 0)))


def enlarged(picture: np.ndarray, times: float, method=Image.Resampling.BILINEAR) -> np.ndarray:
    image = Image.fromarray(picture)
    small = image.resize([round(side / times) for side in image.size], Image.Resampling.BOX)
    return np.array(small.resize(image.size, method))


def hazy(picture: np.ndarray, share: float) -> np.ndarray:
    return as_bytes(255 * ((1 - share) * (picture / 255) ** GAMMA + share) ** (1 / GAMMA))


def noisy(picture: np.ndarray, spread: float) -> np.ndarray:
    return as_bytes(picture + np.random.default_rng(0).normal(0, spread, picture.shape))


EVERYDAY = {
    "as it is": unchanged,
    "bands 0.5 px apart": partial(bands_apart, px=0.5),
    "bands 1.2 px apart": partial(bands_apart, px=1.2),
    "bands 2 px apart": partial(bands_apart, px=2),
    "bands up to 2 px apart, varying": partial(bands_apart, px=2, varying=True),
    "JPEG 90": partial(jpeg, quality=90),
    "a stop darker": partial(lit, stops=-1),
    "a stop brighter": partial(lit, stops=1),
    "10 % warmer": partial(cast, gains=(1.1, 1, 0.9)),
    "10 % bluer": partial(cast, gains=(0.9, 1, 1.1)),
    "half in shadow": half_in_shadow,
}
"""What any flight may have."""

SEVERE = {
    "JPEG 75": partial(jpeg, quality=75),
    "JPEG 95, 4:2:2": partial(jpeg, quality=95, sampling="4:2:2"),
    "blur of 0.6 px": partial(blurred, px=0.6),
    "blur of 1 px": partial(blurred, px=1),
    "blur of 2 px": partial(blurred, px=2),
    "enlarged twice": partial(enlarged, times=2),
    "enlarged twice, by repeating": partial(enlarged, times=2, method=Image.Resampling.NEAREST),
    "bands 20 px apart": partial(bands_apart, px=20),
    "10 % haze": partial(hazy, share=0.1),
    "30 % haze": partial(hazy, share=0.3),
    "60 % haze": partial(hazy, share=0.6),
    "noise of 8 in 255": partial(noisy, spread=8),
    "six stops darker": partial(lit, stops=-6),
    "three stops brighter": partial(lit, stops=3),
    "30 % bluer": partial(cast, gains=(0.7, 1, 1.3)),
    "25 % greener": partial(cast, gains=(0.9, 1.15, 0.9)),
    "50 % greener": partial(cast, gains=(0.8, 1.2, 0.8)),
    "twice as green": partial(cast, gains=(0.6, 1.2, 0.6)),
    "red and blue swapped": lambda picture: picture[..., ::-1],
}
"""What may hide young spots. Each must be read rightly, or flagged."""
