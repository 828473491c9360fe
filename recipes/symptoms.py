"""Puts leaf spots on a scene's healthy tissue: real ones, grafted from other leaves, and drawn ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phenoscout.classes import PixelClass
from phenoscout.simulation.blade import Leaf
from phenoscout.simulation.disease import SPOT_DIAMETER_MM, symptoms
from phenoscout.simulation.texture import Floats, noise
from recipes.cutouts import as_picture, as_reflectance
from recipes.scene import DOUBTFUL, Photo, Scene, one_of

_SPOT_PX = (14, 1500)
"""A lesion is grafted if it has between these numbers of pixels."""
_SPOTS_A_LEAF = 8
"""No leaf gives more spots than this, or the few that are covered in them would give nearly all."""
_BROWN = 1.04
"""A grafted lesion has this much red for its green. A greener one may be a vein that was labelled wrongly."""
_LEAF_MM2 = 6000
_USUAL_GREEN = 0.5
_CENTRES = np.array([
    (0.76, 0.66, 0.54), (0.68, 0.64, 0.58), (0.8, 0.78, 0.7), (0.72, 0.55, 0.33), (0.7, 0.46, 0.24),
    (0.55, 0.4, 0.25), (0.5, 0.44, 0.32), (0.38, 0.26, 0.18),
])  # fmt: skip
"""A drawn spot's centre is tan, grey, white, ochre, orange or brown, on a leaf of `_USUAL_GREEN`."""
_RIMS = np.array(
    [(0.49, 0.33, 0.26), (0.4, 0.24, 0.24), (0.28, 0.2, 0.16), (0.55, 0.33, 0.2), (0.42, 0.37, 0.22)]
)


@dataclass(frozen=True)
class Spot:
    """A spot is a square picture of a real lesion, with the colour of the leaf around it.

    `cover` is 1 on the lesion, and fades to 0 across its halo.
    """

    picture: Floats
    cover: Floats
    leaf_colour: Floats
    diameter_px: float


def spots_of(photo: Photo) -> Iterator[Spot]:
    """Yield the largest brown lesions of a photograph that lie well within their leaf."""
    lesions, _ = ndimage.label(photo.classes == PixelClass.DISEASED)
    sizes = np.bincount(lesions.ravel())
    boxes = ndimage.find_objects(lesions)
    suitable = [n for n in np.argsort(-sizes) if n and _SPOT_PX[0] <= sizes[n] <= _SPOT_PX[1]]
    for number in suitable[:_SPOTS_A_LEAF]:
        box = boxes[number - 1]
        half = max(part.stop - part.start for part in box) * 3 // 4 + 4
        row, column = ((part.start + part.stop) // 2 for part in box)
        at = np.s_[max(row - half, 0) : row + half, max(column - half, 0) : column + half]
        is_healthy = photo.classes[at] == PixelClass.HEALTHY
        if is_healthy.shape != (2 * half,) * 2 or is_healthy.mean() < 0.3 or not photo.leaf_ids[at].all():
            continue
        red, green, _ = photo.pixels[at][lesions[at] == number].mean(axis=0)
        if red < _BROWN * green:
            continue
        diameter_px = 2 * np.sqrt(sizes[number] / np.pi)
        beyond = ndimage.distance_transform_edt(lesions[at] != number) / (2 + 0.25 * diameter_px)
        picture = photo.pixels[at].astype(np.float32) / np.float32(255)
        cover = (1 - beyond).clip(0, 1).astype(np.float32)
        yield Spot(picture, cover, np.median(picture[is_healthy], axis=0), diameter_px)


def add_spots(scene: Scene, donors: Sequence[Sequence[Spot]], rng: np.random.Generator) -> None:
    """Put a few spots, most often one, on some of the scene's leaves. `donors` has the spots of each crop."""
    places = scene.healthy_places()
    px_per_mm = scene.px_per_mm
    leaves = len(places) * 16 / px_per_mm**2 / _LEAF_MM2
    for _ in range(1 + rng.poisson(leaves * rng.uniform(0.1, 0.7)) if len(places) else 0):
        first = places[rng.integers(len(places))]
        crop = one_of(donors, rng) if donors and rng.random() < 0.6 else None
        usual_mm = 2 ** rng.uniform(1.1, 3)
        seed = int(rng.integers(1 << 20))
        for number in range(rng.geometric(0.55)):
            centre = (first + rng.normal(0, 18 * px_per_mm * bool(number), 2)).astype(int)
            diameter_px = max(usual_mm * rng.uniform(0.75, 1.3) * px_per_mm, 1.1 * scene.fine)
            if crop:
                _graft(scene, centre, one_of(crop, rng), 1.15 * diameter_px, rng)
            else:
                _draw(scene, centre, diameter_px, np.random.default_rng(seed), rng)


def _graft(
    scene: Scene, centre: NDArray[np.int_], spot: Spot, diameter_px: float, rng: np.random.Generator
) -> None:
    """The lesion keeps its own colour, in the leaf's light. Its halo takes on the leaf's."""
    reach = max(round(len(spot.picture) * diameter_px / spot.diameter_px / 2), 1)
    if not (near := _surroundings(scene, centre, reach)):
        return
    at, own, tissue, leaf_colour = near
    posed = np.rot90(np.dstack([spot.picture, spot.cover])[:: rng.choice([-1, 1])], int(rng.integers(4)))
    planes = cv2.resize(np.ascontiguousarray(posed), (2 * reach + 1,) * 2, interpolation=cv2.INTER_AREA)[own]
    cover = planes[..., 3:] * tissue[..., None]
    light = np.clip(leaf_colour[1] / spot.leaf_colour[1], 0.15, 2) * rng.uniform(0.85, 1.15)
    # Through a camera, a spot shares some of its leaf's tint.
    mismatch = (leaf_colour - light * spot.leaf_colour) * (1 - cover**2 * rng.uniform(0.6, 1))
    grafted = np.maximum(planes[..., :3] * light + mismatch, 0)
    scene.picture[at] += np.minimum(1.6 * cover, 1) * (grafted - scene.picture[at])
    _mark(scene, at, cover[..., 0] > 0.8 * cover.max(), cover[..., 0] > 0.45)


def _draw(
    scene: Scene,
    centre: NDArray[np.int_],
    diameter_px: float,
    kind: np.random.Generator,
    rng: np.random.Generator,
) -> None:
    """Draw a spot with a centre, a rim and perhaps a yellow halo. One leaf's spots are of one `kind`."""
    middle = _CENTRES[kind.integers(len(_CENTRES))] * kind.uniform(0.8, 1.15) * kind.uniform(0.96, 1.04, 3)
    rim = _RIMS[kind.integers(len(_RIMS))] * kind.uniform(0.8, 1.25) * kind.uniform(0.95, 1.05, 3)
    rim_from = kind.uniform(0.25, 0.8)
    halo = kind.uniform(0.3, 1) * (kind.random() < 0.3)
    depth = kind.uniform(0.7, 1.15)
    reach = int(1.2 * diameter_px) + 1
    if not (near := _surroundings(scene, centre, reach)):
        return
    at, own, tissue, leaf_colour = near
    radial = blob_distances(reach, diameter_px, rng.uniform(0, 0.16), rng)[own][..., None]
    radial[~tissue] = np.inf
    light = np.clip(leaf_colour[1] / _USUAL_GREEN, 0.15, 1.3)
    colour = light * (middle + (rim - middle) * ((radial - rim_from) * 4 + 0.5).clip(0, 1))
    picture = scene.picture[at]
    yellow = picture[..., 1:2] * np.array([1.12, 1.15, 0.4], np.float32)
    picture += halo * (2 - radial).clip(0, 1) ** 2 * (yellow - picture)
    picture += min(depth, 1) * ((1 - radial) * rng.uniform(3, 10) + 0.5).clip(0, 1) * (colour - picture)
    _mark(scene, at, radial[..., 0] < 1, radial[..., 0] < 1 + 0.7 * halo)


def blob_distances(reach: int, diameter_px: float, raggedness: float, rng: np.random.Generator) -> Floats:
    """Return a square of distances from its centre, in which an uneven oval of this diameter ends at 1."""
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    y, x = (np.asarray(axis + rng.uniform(-0.5, 0.5), np.float32) for axis in (y, x))
    angle = rng.uniform(0, np.pi)
    stretch = rng.uniform(1, 1.25)
    along = (x * np.cos(angle) + y * np.sin(angle)) / stretch
    across = (y * np.cos(angle) - x * np.sin(angle)) * stretch
    bumps = 1 + raggedness * noise(x, y, 0.9 * diameter_px, int(rng.integers(1 << 16)))
    return np.asarray(2 * np.hypot(along, across) / diameter_px * bumps.clip(0.4), np.float32)


def _surroundings(
    scene: Scene, centre: NDArray[np.int_], reach: int
) -> tuple[tuple[slice, slice], tuple[slice, slice], NDArray[np.bool_], Floats] | None:
    """Return `Scene.square`, the healthy tissue in it of the leaf at `centre`, and that tissue's colour."""
    if centre.min() < 0 or (centre >= scene.classes.shape).any():
        return None
    if scene.classes[tuple(centre)] != PixelClass.HEALTHY:
        return None
    at, own = scene.square(centre, reach)
    tissue = (scene.classes[at] == PixelClass.HEALTHY) & (scene.leaf_ids[at] == scene.leaf_ids[tuple(centre)])
    return at, own, tissue, scene.picture[at][tissue].mean(axis=0)


def _mark(scene: Scene, at: tuple[slice, slice], lesion: NDArray[np.bool_], halo: NDArray[np.bool_]) -> None:
    scene.classes[at][halo] = DOUBTFUL
    scene.classes[at][lesion] = PixelClass.DISEASED


def paint_disease(scene: Scene, dead_share: float, rng: np.random.Generator) -> None:
    """Paint simulated Cercospora on the scene's healthy tissue."""
    tissue = scene.classes == PixelClass.HEALTHY
    own_mm = 1 / scene.px_per_mm
    side_mm = len(tissue) * own_mm
    count = int(side_mm**2 * 10 ** rng.uniform(-3.7, -2.2)) + 1
    spots = np.column_stack([rng.uniform(0, side_mm, (count, 2)), rng.uniform(*SPOT_DIAMETER_MM, count)])
    leaf = Leaf(0, 0, 0, 100, rng.uniform(30, 150), (1, 1, 1), int(rng.integers(1 << 20)), photographed=True)
    leaf.spots = spots.astype(np.float32)
    leaf.dead_share = dead_share
    y_mm, x_mm = (np.argwhere(tissue).T.astype(np.float32) + 0.5) * np.float32(own_mm)
    painted, diseased = symptoms(leaf, x_mm, y_mm, as_reflectance(255 * scene.picture[tissue]))
    scene.picture[tissue] = as_picture(painted)
    scene.classes[tissue] = np.where(diseased, PixelClass.DISEASED, PixelClass.HEALTHY)
