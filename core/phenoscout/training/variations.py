"""Augments a user's own training pictures with a random camera, as the starters' were."""

from dataclasses import replace

import numpy as np

from phenoscout.raster.composite import HEADROOM
from phenoscout.simulation.camera import Camera
from phenoscout.simulation.texture import Floats


def through_a_camera(composite: Floats, rng: np.random.Generator) -> Floats:
    """Return a composite (bands, rows, columns) as a random camera would see it. Its void stays black."""
    camera = Camera.random(rng)
    # A composite has been exposed already, so little of a change in the light would reach it.
    camera = replace(camera, stops=camera.stops / 4, shadow=camera.shadow / 2)
    picture = camera.photograph(composite.transpose(1, 2, 0), rng).transpose(2, 0, 1)
    return np.ascontiguousarray(np.minimum(picture, HEADROOM) * composite.any(axis=0), np.float32)
