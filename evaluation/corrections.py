"""A user who is always right corrects a flower model on one camera's frames. It is scored on others."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import phenoscout
from evaluation import rice_canopies
from evaluation.flowers import patches
from evaluation.pictures import DATA
from evaluation.rice_canopies import SIDE, paste, spots
from phenoscout.cameras.pictures import read_pixels, resized
from phenoscout.heading.detection import detect
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.models.flower_model import FlowerModel

_SIZE_PX = (1120, 840)
_FLOWERS = 5
_DECOYS = 12


@dataclass(frozen=True)
class Camera:
    """A camera sees `weeds` among the old panicles, and its lens has this `blur`, in pixels, and haze."""

    weeds: bool = False
    blur: float = 0


CAMERAS = {
    "like the starter's": Camera(),
    "with weeds": Camera(weeds=True),
    "with a misted lens": Camera(blur=2.2),
    "with both": Camera(weeds=True, blur=2.2),
}


def frames(folder: Path, camera: Camera, half: int, validation: bool, count: int, seed: int) -> dict:
    """Write frames from one half of the patches, and return the middles of each one's flowers.

    The weeds are sunlit apple foliage, of which the starter has seen none.
    """
    rng = np.random.default_rng([seed, half])
    flowers, old = rice_canopies.materials(validation)
    orchard = sorted(DATA.glob(f"field_leaves/{'validation' if validation else 'test'}/orchard/*/*"))
    weeds = [read_pixels(path)[:SIDE, :SIDE] for path in orchard] if camera.weeds else old
    leaves = [resized(patch, SIDE, SIDE) for patch in patches(validation)[1]]
    flowers, old, weeds, leaves = (kind[half::2] for kind in (flowers, old, weeds, leaves))
    folder.mkdir(parents=True)
    truth = {}
    for number in range(count):
        tiles = rng.integers(len(leaves), size=np.array(_SIZE_PX[::-1]) // SIDE)
        frame = np.vstack([np.hstack([leaves[n] for n in line]) for line in tiles])
        places = spots(_SIZE_PX, rng)
        for kind, place in zip([flowers] * _FLOWERS + [old, weeds] * _DECOYS, places, strict=False):
            paste(frame, kind[rng.integers(len(kind))], place, rng)
        if camera.blur:
            frame = (0.65 * cv2.GaussianBlur(frame, (0, 0), camera.blur) + 50).astype(np.uint8)
        name = f"202608{number % 30 + 1:02}{10 + number // 30}00.jpg"
        Image.fromarray(frame).save(folder / name, quality=92)
        truth[name] = places[:_FLOWERS]
    return truth


def mistakes(model: Path, folder: Path, truth: dict) -> tuple[int, int]:
    """The false alarms and the misses. A panicle that is counted twice is a false alarm too."""
    flowers = FlowerModel(model)
    sliding = SlidingWindow.for_model(flowers.card, SIDE, None)
    counted = found = 0
    for name, middles in truth.items():
        shot = ScaledPicture(read_pixels(folder / name, flowers.side_px / SIDE), _SIZE_PX)
        boxes = detect(flowers, shot, sliding, 0.5).boxes
        counted += len(boxes)
        found += sum(_shows(boxes[:, :2], middle).any() for middle in middles)
    return counted - found, _FLOWERS * len(truth) - found


def by_sorting(folder: Path, truth: dict, start: Path, size: int) -> Path:
    """Sort windows, and move the wrong ones. Those that show a piece of a flower are deleted."""
    windows = phenoscout.sort_windows(
        folder, folder.with_name(f"windows-{size}"), model=start, size=size
    ).output
    for row in phenoscout.read_layer(windows / "windows.gpkg", "windows").itertuples():
        offset = np.abs(truth[row.picture] - (row.left + SIDE / 2, row.top + SIDE / 2)).max(axis=1).min()
        path = windows / row.sorted_as / row.file
        if 0.4 * SIDE < offset < 0.75 * SIDE:
            path.unlink()
        else:
            path.rename(windows / ("flower" if offset < SIDE / 2 else "other") / row.file)
    return windows


def by_boxes(folder: Path, truth: dict, pictures: int) -> Path:
    """Box the flowers of the first pictures, as COCO."""
    names = list(truth)[:pictures]
    coco = {
        "images": [
            {"id": n, "file_name": name, "width": _SIZE_PX[0], "height": _SIZE_PX[1]}
            for n, name in enumerate(names)
        ],
        "categories": [{"id": 1, "name": "flower"}],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": [*(middle - SIDE / 2).tolist(), SIDE, SIDE]}
            for n, name in enumerate(names)
            for middle in truth[name]
        ],
    }
    (folder / "boxes.json").write_text(json.dumps(coco))
    return folder / "boxes.json"


def _shows(corners: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return (np.abs(corners + SIDE / 2 - middle) < SIDE / 2).all(axis=1)
