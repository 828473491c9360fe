"""The flower model is scored on real patches, and on series composed of them."""

import itertools
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

import phenoscout
from evaluation.pictures import DATA, share
from phenoscout.cameras.pictures import read_pixels, resized
from phenoscout.heading.scores import score_patches
from phenoscout.heading.tables import read_counts
from phenoscout.heading.windows import ScaledPicture, SlidingWindow
from phenoscout.label_formats.patches import patches_under
from phenoscout.models.flower_model import FlowerModel

KINMAZE = DATA / "rice/counts/kinmaze_manual.csv"
_SIDE = 140
_ROWS = 8
_COLUMNS = 12


def patches(validation: bool) -> tuple[list, list]:
    """Flowers and others. The recipe keeps every eighth training patch out."""
    listed = patches_under(DATA / "rice/patches" / ("train" if validation else "test"))
    listed = listed[:: 8 if validation else 1]
    return tuple([read_pixels(path) for path, kind in listed if kind == flower] for flower in (True, False))


def with_moments_of(patch: np.ndarray, other: np.ndarray) -> np.ndarray:
    standard = (patch - patch.mean(axis=(0, 1))) / patch.std(axis=(0, 1))
    return (standard * other.std(axis=(0, 1)) + other.mean(axis=(0, 1))).clip(0, 255).astype(np.uint8)


def with_histogram_of(patch: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Harder than matching the moments. Training recolours its own patches in this way too."""
    channels = []
    for own, theirs in zip(patch.transpose(2, 0, 1), other.transpose(2, 0, 1), strict=True):
        counts = np.bincount(own.ravel())
        channels.append(np.quantile(theirs, (counts.cumsum() - counts / 2) / own.size)[own])
    return np.dstack(channels).astype(np.uint8)


def old_panicles(validation: bool) -> list:
    """Windows of drone tiles after flowering that are over 15 % panicle, by the authors' masks."""
    tiles = (DATA / "rice/panicles").glob("train/FSF1E_0054*.jpg" if validation else "test/*.jpg")
    windows = []
    for path in sorted(tiles):
        pixels = read_pixels(path)
        mask = np.array(Image.open(path.with_name(f"{path.stem}_mask.png"))) > 0
        for top, left in itertools.product((0, len(pixels) - _SIDE), repeat=2):
            part = np.s_[top : top + _SIDE, left : left + _SIDE]
            if mask[part].mean() > 0.15:
                windows.append(pixels[part])
    return windows


def patch_scores(model: FlowerModel, validation: bool = False) -> dict:
    def detected(windows: list) -> dict:
        return share((model.chances(windows) >= 0.5).sum(), len(windows))

    flowers, others = patches(validation)
    truth = [True] * len(flowers) + [False] * len(others)
    scores = {"real patches": asdict(score_patches(truth, model.chances(flowers + others) >= 0.5))}
    for name, recolour in (("mean and spread", with_moments_of), ("histogram", with_histogram_of)):
        pairs = [(other, flowers[number % len(flowers)]) for number, other in enumerate(others)]
        scores[f"false alarms, negatives with a flower's {name}"] = detected([recolour(*p) for p in pairs])
    scores["flowers found with a negative's histogram"] = detected(
        [with_histogram_of(*pair) for pair in zip(flowers, others, strict=False)]
    )
    scores["false alarms, panicles after flowering"] = detected(old_panicles(validation))
    for picture in () if validation else ("rows_south.tif", "seedlings.tif", "trays"):
        path = DATA / "beet/test" / picture
        windows = []
        for pixels in map(read_pixels, sorted(path.iterdir()) if path.is_dir() else [path]):
            windows += ScaledPicture(pixels, pixels.shape[:2]).windows(SlidingWindow(_SIDE, _SIDE // 2))[1]
        scores[f"false alarms, beet {picture}"] = detected(windows)
    return scores


def composed_series(folder: Path, validation: bool, on_grid: bool, every: int = 1) -> dict:
    """A frame for each Kinmaze count, of negatives and that many flowers, on or off the windows' grid."""
    flowers, others = ([resized(p, _SIDE, _SIDE) for p in kind] for kind in patches(validation))
    rng = np.random.default_rng(0)
    camera = folder / "kinmaze"
    camera.mkdir(parents=True)
    for time, row in read_counts(KINMAZE, None, None)[0].usable[::every]:
        tiles = rng.integers(len(others), size=(_ROWS, _COLUMNS))
        frame = np.vstack([np.hstack([others[number] for number in line]) for line in tiles])
        for cell in rng.permutation(_ROWS * _COLUMNS)[: int(row.count)]:
            corner = np.multiply(divmod(cell, _COLUMNS), _SIDE) + (0 if on_grid else rng.integers(-70, 71, 2))
            top, left = np.clip(corner, 0, np.subtract(frame.shape[:2], _SIDE))
            frame[top : top + _SIDE, left : left + _SIDE] = flowers[rng.integers(len(flowers))]
        Image.fromarray(frame).save(camera / f"{time:%Y%m%d%H%M}.jpg", quality=90)
    (dated,) = phenoscout.estimate_heading(camera, folder / "heading.gpkg").cameras
    (agreement,) = phenoscout.evaluate_flowers(
        folder / "heading.gpkg", panicles=KINMAZE
    ).correlations.values()
    return {"date": str(dated["heading_date"]), "r": round(agreement["r"], 3), "frames": agreement["frames"]}
