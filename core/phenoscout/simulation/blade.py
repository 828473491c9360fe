"""Models the shape, relief and colour of one simulated leaf.

Lengths are millimetres as seen from above. A leaf's own axes are `u`, from the base of the blade
(0) to its tip (`length_mm`) with the petiole at negative `u`, and `v`, across from the midrib.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import PixelClass
from phenoscout.simulation.texture import Floats, bumps, noise

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Cutout:
    """A cutout is a photographed leaf, lying along the columns from its base (left) to its tip (right)."""

    reflectance: Floats
    inside: NDArray[np.bool_]
    diseased: NDArray[np.bool_]
    midrib_row: float


@dataclass
class Leaf:
    """This describes one leaf, or anything else flat and long: a grass blade, a straw, a stone."""

    x_mm: float
    y_mm: float
    azimuth: float
    length_mm: float
    width_mm: float
    colour: Colour
    seed: int
    leaf_id: int = 0
    kind: PixelClass = PixelClass.HEALTHY
    petiole_mm: float = 0.0
    petiole_width_mm: float = 3.0
    height_mm: float = 5.0
    rise: float = 0.0
    droop: float = 0.0
    roll: float = 0.0
    fold: float = 0.0
    bend: float = 0.0
    widest: float = 0.45
    pointedness: float = 0.6
    notch: float = 0.0
    ruffle: float = 0.0
    crinkle: float = 0.0
    gloss: float = 0.0
    rib_contrast: float = 0.0
    spots: Floats = field(default_factory=lambda: np.zeros((0, 3), np.float32))
    """Each row is a spot's u, v and diameter."""
    dead_share: float = 0.0
    yellowing: float = 0.0
    cutout: Cutout | None = None
    photographed: bool = False
    """If this is set, the colour comes with its own light and shade, so none is added."""

    def to_field(self, u: Floats, v: Floats) -> tuple[Floats, Floats]:
        """Convert points from the leaf's coordinates to the field's."""
        along = u + self.petiole_mm
        across = v + self._midrib_offset(u)
        cos = float(np.cos(self.azimuth))
        sin = float(np.sin(self.azimuth))
        x = self.x_mm + along * cos - across * sin
        y = self.y_mm + along * sin + across * cos
        return np.asarray(x), np.asarray(y)

    def from_field(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Convert points from the field's coordinates to the leaf's."""
        dx = x - np.float32(self.x_mm)
        dy = y - np.float32(self.y_mm)
        cos = np.float32(np.cos(self.azimuth))
        sin = np.float32(np.sin(self.azimuth))
        u = dx * cos + dy * sin - np.float32(self.petiole_mm)
        return u, dy * cos - dx * sin - self._midrib_offset(u)

    def _midrib_offset(self, u: Floats) -> Floats:
        """Return how far the bent midrib lies to the side of a straight one at `u`."""
        reach = self.length_mm + self.petiole_mm
        return np.float32(self.bend / reach) * (u + np.float32(self.petiole_mm)) ** 2


def half_width_mm(leaf: Leaf, u: Floats) -> Floats:
    """Return half the blade's width at `u`, before its margin is ruffled."""
    t = np.clip(u / np.float32(leaf.length_mm), 0, 1)
    offset = np.where(t < leaf.widest, (leaf.widest - t) / leaf.widest, (t - leaf.widest) / (1 - leaf.widest))
    return np.asarray(np.clip(1 - offset**2, 0, 1) ** leaf.pointedness * leaf.width_mm / 2, np.float32)


def covers(leaf: Leaf, u: Floats, v: Floats) -> NDArray[np.bool_]:
    """Return which points lie on the blade or the petiole."""
    petiole = (np.abs(v) < leaf.petiole_width_mm / 2) & (u > -leaf.petiole_mm) & (u < 0.15 * leaf.length_mm)
    petiole &= leaf.petiole_mm > 0
    if leaf.cutout is not None:
        return petiole | (_sample(leaf, leaf.cutout, leaf.cutout.inside, u, v, order=0) > 0)
    margin = 1 + leaf.ruffle * noise(u, np.sign(v) * 50, leaf.length_mm / 6, leaf.seed)
    margin += 0.07 * noise(u, np.sign(v) * 500, leaf.length_mm, leaf.seed + 1)
    blade = np.abs(v) < half_width_mm(leaf, u) * margin
    if leaf.notch:
        blade &= u < leaf.length_mm * (1 - leaf.notch) + 0.6 * np.abs(v)
    return petiole | blade


def surface(leaf: Leaf, u: Floats, v: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the height in mm and its gradient along u and v, without the crinkles that no DSM resolves."""
    blade_u = np.maximum(u, 0)
    stalk = leaf.height_mm / max(leaf.petiole_mm, 1.0) * 0.8
    ridge = np.hypot(v, np.float32(leaf.width_mm / 12))
    z = leaf.height_mm + stalk * np.minimum(u, 0) + leaf.roll * v + leaf.fold * ridge
    z += blade_u * (leaf.rise - leaf.droop * blade_u / leaf.length_mm)
    along = np.where(u < 0, min(stalk, 1.0), leaf.rise - 2 * leaf.droop * blade_u / leaf.length_mm)
    across = leaf.roll + leaf.fold * v / ridge
    return np.maximum(z, 2).astype(np.float32), along.astype(np.float32), across.astype(np.float32)


def crinkles(leaf: Leaf, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Return the gradient that blisters and a wavy margin add, which shows only in the shading."""
    _, fine_u, fine_v = bumps(u, v, 5 + leaf.width_mm / 8, leaf.seed + 2)
    _, wave_u, wave_v = bumps(u, v, leaf.width_mm / 1.8, leaf.seed + 3)
    wave = 0.03 + 0.35 * leaf.crinkle * np.abs(v) / leaf.width_mm
    return 0.2 * leaf.crinkle * fine_u + wave * wave_u, 0.2 * leaf.crinkle * fine_v + wave * wave_v


def tissue(leaf: Leaf, u: Floats, v: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the red, green and blue reflectance of points on the leaf, and which of them are diseased.

    Only a cutout's own disease counts here. `disease.symptoms` adds the simulated spots.
    """
    green = np.asarray(leaf.colour, np.float32)
    if leaf.cutout is not None:
        photo = leaf.cutout
        colour = np.stack([_sample(leaf, photo, photo.reflectance[..., i], u, v) for i in range(3)], -1)
        on_blade = _sample(leaf, photo, photo.inside, u, v, order=0) > 0
        colour = np.where(on_blade[:, None], colour, photo.reflectance[int(photo.midrib_row)].mean(0))
        return colour * green, _sample(leaf, photo, photo.diseased, u, v, order=0) > 0
    mottle = 1 + 0.06 * noise(u, v, leaf.width_mm / 2, leaf.seed + 4) + 0.03 * noise(u, v, 3, leaf.seed)
    colour = green * mottle[:, None]
    rib_mm = leaf.petiole_width_mm / 2 * np.clip(1 - u / leaf.length_mm, 0.12, 1)
    rib = np.exp(-((v / rib_mm) ** 4))
    phase = (u - 0.9 * np.abs(v)) / (leaf.length_mm / 6) + 0.1 * noise(u, v, leaf.width_mm / 2, leaf.seed)
    from_vein = (phase + 0.4 * (v > 0)) % 1 - 0.5  # The two halves' veins are staggered.
    veins = 0.4 * np.exp(-((from_vein * 16) ** 2))
    pale = green[1] * np.array([1.9, 2.3, 0.85], np.float32)
    colour += (pale - colour) * (leaf.rib_contrast * np.maximum(rib, veins))[:, None]
    return colour, np.zeros(len(u), bool)


def _sample(
    leaf: Leaf, photo: Cutout, plane: NDArray[np.generic], u: Floats, v: Floats, order: int = 1
) -> Floats:
    """Interpolate a plane of a cutout at points on the leaf."""
    rows, columns = photo.inside.shape
    at = [photo.midrib_row + v * (rows / leaf.width_mm), u * (columns / leaf.length_mm)]
    return np.asarray(ndimage.map_coordinates(plane, at, order=order, output=np.float32))
