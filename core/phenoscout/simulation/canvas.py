"""Draws leaves over the ground, highest on top, and lights them with cast shadows and glints."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from phenoscout.classes import PixelClass
from phenoscout.simulation import blade
from phenoscout.simulation.blade import Leaf
from phenoscout.simulation.disease import symptoms
from phenoscout.simulation.texture import Floats

MARGIN_MM = 120.0
"""Sky light at a point depends on the canopy this far around it."""


@dataclass(frozen=True)
class Light:
    """The light comes from the sun at this place and from the sky.

    `diffuse` is the sky's share, which is 1 under cloud.
    """

    azimuth: float
    elevation_deg: float
    diffuse: float

    @property
    def direction(self) -> Floats:
        """Return the unit vector towards the sun."""
        up = np.radians(self.elevation_deg)
        flat = np.cos(up) * np.array([np.cos(self.azimuth), np.sin(self.azimuth)])
        return np.append(flat, np.sin(up)).astype(np.float32)

    def on_slope(self, along_x: Floats, along_y: Floats, gloss: float = 0.0) -> tuple[Floats, Floats]:
        """Return the light on a surface with these gradients (1 when level), and its upward glint."""
        sun = self.direction
        halfway = np.add(sun, [0, 0, 1])
        halfway /= np.linalg.norm(halfway)
        normal_z = 1 / np.sqrt(1 + along_x**2 + along_y**2)
        facing = (sun[2] - along_x * sun[0] - along_y * sun[1]) * normal_z / sun[2]
        # Light that passes through the blade keeps its far side from going black.
        matt = np.maximum(facing, 0.12)
        specular = np.maximum((halfway[2] - along_x * halfway[0] - along_y * halfway[1]) * normal_z, 0)
        glint = gloss * ((1 - self.diffuse) * 0.4 * specular**90 + 0.045 * specular**14)
        soft = 0.35 * self.diffuse
        return (matt * (1 - soft) + soft * normal_z).astype(np.float32), glint.astype(np.float32)


class Canvas:
    """A canvas is a window of the field that leaves are drawn on. Its y axis runs down the rows."""

    def __init__(
        self, left_mm: float, top_mm: float, shape: tuple[int, int], pixel_mm: float, light: Light
    ) -> None:
        self.left_mm = left_mm
        self.top_mm = top_mm
        self.pixel_mm = pixel_mm
        self.light = light
        self.x = (left_mm + (np.arange(shape[1]) + 0.5) * pixel_mm).astype(np.float32)
        self.y = (top_mm + (np.arange(shape[0]) + 0.5) * pixel_mm).astype(np.float32)
        self.reflectance = np.zeros((*shape, 3), np.float32)
        self.shading = np.ones(shape, np.float32)
        self.glint = np.zeros(shape, np.float32)
        self.height_mm = np.zeros(shape, np.float32)
        self.stretch = np.ones(shape, np.float32)
        """Each pixel's stretch is its surface area over its plan area."""
        self.leaf_ids = np.zeros(shape, np.int32)
        self.classes = np.full(shape, PixelClass.SOIL, np.uint8)
        sun = light.direction
        self._shadow_px_per_mm = -sun[:2] / sun[2] / pixel_mm
        self._pad = int(np.abs(self._shadow_px_per_mm).max() * 600) + 2
        self._shadow_map = np.zeros((shape[0] + 2 * self._pad, shape[1] + 2 * self._pad), np.float32)

    def draw(self, leaf: Leaf) -> None:
        """Add a leaf, and its shadow, which may fall in the window even if the leaf lies outside."""
        rows, columns = self._footprint(leaf)
        x = (self.left_mm + (columns + 0.5) * self.pixel_mm).astype(np.float32)
        y = (self.top_mm + (rows + 0.5) * self.pixel_mm).astype(np.float32)
        u, v = leaf.from_field(x[None, :], y[:, None])
        near = np.nonzero((np.abs(v) < leaf.width_mm) & (u > -leaf.petiole_mm) & (u < leaf.length_mm))
        u = u[near]
        v = v[near]
        rows = rows[near[0]]
        columns = columns[near[1]]
        on = blade.covers(leaf, u, v)
        u = u[on]
        v = v[on]
        rows = rows[on]
        columns = columns[on]
        z, along, across = blade.surface(leaf, u, v)
        np.maximum.at(self._shadow_map.ravel(), self._shadow_map_index(rows, columns, z), z)

        seen = (rows >= 0) & (rows < len(self.y)) & (columns >= 0) & (columns < len(self.x))
        seen[seen] = z[seen] > self.height_mm[rows[seen], columns[seen]]
        if not seen.any():
            return
        u = u[seen]
        v = v[seen]
        along = along[seen]
        across = across[seen]
        at = (rows[seen], columns[seen])
        colour, diseased = blade.tissue(leaf, u, v)
        self.reflectance[at], spotted = symptoms(leaf, u, v, colour)
        self.height_mm[at] = z[seen]
        self.leaf_ids[at] = leaf.leaf_id
        self.stretch[at] = np.sqrt(1 + along**2 + across**2)
        self.classes[at] = np.where(diseased | spotted, PixelClass.DISEASED, leaf.kind)
        if leaf.photographed:
            self.shading[at] = 1
            self.glint[at] = 0
            return
        crinkle_u, crinkle_v = blade.crinkles(leaf, u, v)
        along = along + crinkle_u
        across = across + crinkle_v
        cos = float(np.cos(leaf.azimuth))
        sin = float(np.sin(leaf.azimuth))
        along_x = along * cos - across * sin
        along_y = along * sin + across * cos
        self.shading[at], glint = self.light.on_slope(along_x, along_y, leaf.gloss)
        self.glint[at] = np.where(spotted, 0.2 * glint, glint)

    def illumination(self) -> tuple[Floats, Floats]:
        """Return the light on each pixel (1 on open, level ground) and the glint that it adds."""
        rows, columns = np.indices(self.height_mm.shape, sparse=True)
        # Steep leaves leave pinholes in the shadow map.
        occluders = cv2.morphologyEx(self._shadow_map, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)).ravel()
        above = occluders[self._shadow_map_index(rows, columns, self.height_mm)] - self.height_mm
        sunlit = ndimage.uniform_filter((above < 4 + 3 * self.pixel_mm).astype(np.float32), 3)
        sky = np.ones_like(sunlit)
        for reach_mm, depth_mm in ((14, 60), (MARGIN_MM, 170)):
            odd_side_px = max(3, int(reach_mm / self.pixel_mm) | 1)
            around = ndimage.uniform_filter(self.height_mm, odd_side_px)
            sky *= 0.25 + 0.75 * np.exp(-np.maximum(around - self.height_mm, 0) / (depth_mm / 2))
        diffuse = self.light.diffuse
        scattered = np.where(self.classes == PixelClass.SOIL, 0, 0.07 * (1 - diffuse))
        direct = (1 - diffuse) * sunlit
        light = (direct + diffuse * sky) * self.shading + scattered * sky
        return light.astype(np.float32), self.glint * (direct + diffuse * sky)

    def picture(self) -> Floats:
        """Return the apparent red, green and blue reflectance, as (rows, columns, 3)."""
        light, glint = self.illumination()
        return self.reflectance * light[..., None] + glint[..., None]

    def _footprint(self, leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns that a leaf may cover, as far outside the window as shadows reach."""
        u = np.array([-leaf.petiole_mm, 0, 0, 0.5, 0.5, 1, 1], np.float32)
        u[1:] *= leaf.length_mm
        half = leaf.width_mm * (0.68 if leaf.cutout is None else 0.9)
        x, y = leaf.to_field(u, np.array([0, -1, 1, -1, 1, -1, 1], np.float32) * half)
        spans = []
        for edge, start, size in ((y, self.top_mm, len(self.y)), (x, self.left_mm, len(self.x))):
            cells = (edge - start) / self.pixel_mm
            first = max(int(cells.min()) - 3, -self._pad)
            stop = min(int(cells.max()) + 4, size + self._pad)
            spans.append(np.arange(first, stop))
        return spans[0], spans[1]

    def _shadow_map_index(self, rows: np.ndarray, columns: np.ndarray, z: Floats) -> np.ndarray:
        """Return where the sun's ray through each point meets the ground, as a shadow map index."""
        height, width = self._shadow_map.shape
        down = np.rint(z * self._shadow_px_per_mm[1]).astype(np.int32)
        across = np.rint(z * self._shadow_px_per_mm[0]).astype(np.int32)
        row = np.clip(rows + down + self._pad, 0, height - 1)
        column = np.clip(columns + across + self._pad, 0, width - 1)
        return np.asarray(row * width + column)
