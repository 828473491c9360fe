"""Draws the picture on which leaf models are fitted to 8-bit integers. All of it is simulated."""

import tempfile

import numpy as np
import rasterio
from PIL import Image

import phenoscout
from phenoscout.models.tuning import CALIBRATION
from phenoscout.raster.composite import Composite, white_level

QUARTERS = [
    ({"growth": 1.0, "sky": "sun", "severity_pct": 30}, [3, 2, 1], 1.3),
    ({"growth": 0.8, "sky": "cloud", "severity_pct": 0}, [3, 2, 1], 0.9),
    ({"growth": 0.4, "sky": "sun", "severity_pct": 5, "weeds_per_m2": 20}, [3, 2, 1], 1.1),
    ({"growth": 0.7, "sky": "sun", "severity_pct": 10}, [4, 5, 2], 1.0),
]
"""The field, the bands and the exposure."""


def quarter(seed: int, field: dict, bands: list[int], exposure: float) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        simulated = phenoscout.simulate_field(folder, width_m=1, length_m=1, seed=seed, **field)
        with rasterio.open(simulated.ortho) as ortho:
            values = ortho.read(bands)[:, 20:180, 20:180].astype(np.float32)
    return Composite().apply(values * exposure, white_level(values), linear=True).clip(0, 1)


if __name__ == "__main__":
    a, b, c, d = (quarter(seed, *settings) for seed, settings in enumerate(QUARTERS, 50))
    pixels = (255 * np.block([[a, b], [c, d]])).round().astype(np.uint8)
    Image.fromarray(pixels.transpose(1, 2, 0)).save(CALIBRATION, optimize=True)
